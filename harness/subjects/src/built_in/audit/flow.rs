//! Audits each analysis of control flow against its definition, stated in terms of plain reachability.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use phizz_ir::text::Names;
use phizz_ir::{Block, Cfg, Function, Inst, Module, Op, Value};
use phizz_passes::analysis::{
    Dominators, Frequencies, Intervals, LiveCheck, Liveness, Loops, PostDominators, Region, Shape,
    Structure, Uses, last_blocks,
};

use super::{Audited, Contradiction};

/// The definitions take quadratic time, so a function with more blocks or values is left out.
const MOST_BLOCKS: usize = 500;
const MOST_VALUES: usize = 5_000;

pub(super) fn audit(module: &Module, function: &Function) -> Audited {
    let cfg = function.cfg();
    if cfg.blocks().len() > MOST_BLOCKS || function.value_capacity() > MOST_VALUES {
        return Ok(());
    }
    let dominators = Dominators::of(cfg);
    let loops = Loops::of(cfg, &dominators);
    let graph =
        Graph { module, function, cfg, blocks: dominators.preorder(), dominators: &dominators };
    graph.post_dominators()?;
    graph.loops(&loops)?;
    graph.intervals()?;
    graph.structure(&loops)?;
    graph.frequencies(&loops)?;
    graph.live_check()?;
    graph.live_ranges()
}

struct Graph<'a> {
    module: &'a Module,
    function: &'a Function,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    /// The reachable blocks.
    blocks: &'a [Block],
}

impl Graph<'_> {
    /// `is_right` says whether the analysis is right about a block, and `what` finishes "it is wrong about".
    fn hold(
        &self,
        analysis: &'static str,
        what: impl Fn(&Names<'_>) -> String,
        is_right: impl Fn(Block) -> bool,
    ) -> Audited {
        let Some(&block) = self.blocks.iter().find(|&&block| !is_right(block)) else {
            return Ok(());
        };
        let names = Names::new(self.module, self.function);
        let message = format!(
            "at {} of @{}, the analysis is wrong about {}",
            names.block(block),
            self.function.name,
            what(&names)
        );
        Err(Contradiction { analysis, message })
    }

    fn sources(&self, block: Block) -> impl Iterator<Item = Block> {
        self.cfg.predecessors(block).filter(|&source| self.dominators.is_reachable(source))
    }

    /// The blocks that lead to one of `goals` without passing one that is `avoided`.
    fn leading_to(
        &self,
        goals: impl IntoIterator<Item = Block>,
        avoided: impl Fn(Block) -> bool,
    ) -> EntitySet<Block> {
        let (mut found, mut pending) =
            (EntitySet::with_capacity(self.cfg.block_capacity()), Vec::from_iter(goals));
        while let Some(block) = pending.pop() {
            if !avoided(block) && found.insert(block) {
                pending.extend(self.sources(block));
            }
        }
        found
    }

    /// A graph is reducible if every edge that goes backward in the dominator tree's preorder leads to a dominator.
    fn is_reducible(&self) -> bool {
        let is_tame = |source: Block, block: Block| {
            self.dominators.rank(source) < self.dominators.rank(block)
                || self.dominators.dominates(block, source)
        };
        self.blocks.iter().all(|&block| self.sources(block).all(|source| is_tame(source, block)))
    }

    /// A post-dominator is on every way out.
    fn post_dominators(&self) -> Audited {
        const NAME: &str = "post-dominators";
        let (tree, last) = (PostDominators::of(self.cfg, self.dominators), last_blocks(self.cfg));
        let ends = self.leading_to(last.iter().copied(), |_| false);
        self.hold(NAME, |_| "how it ends".into(), |block| ends.contains(block))?;
        self.blocks.iter().try_for_each(|&later| {
            let escapes = self.leading_to(last.iter().copied(), |block| block == later);
            let what =
                |names: &Names<'_>| format!("whether every way out passes {}", names.block(later));
            self.hold(NAME, what, |block| {
                tree.post_dominates(later, block) != escapes.contains(block)
            })
        })
    }

    /// A loop is what its header dominates and is reached from.
    fn loops(&self, loops: &Loops) -> Audited {
        self.blocks.iter().try_for_each(|&header| {
            let members = self.leading_to(self.sources(header), |block| {
                !self.dominators.dominates(header, block)
            });
            let found = loops.all().find(|&this| loops.header(this) == header);
            self.hold(
                "loops",
                |names| format!("the loop of {}", names.block(header)),
                |block| {
                    found.is_some_and(|this| loops.contains(this, block)) == members.contains(block)
                        && found.is_some_and(|this| loops.blocks(this).contains(&block))
                            == members.contains(block)
                },
            )
        })
    }

    /// A block is in an interval that it does not head exactly when all its predecessors are.
    fn intervals(&self) -> Audited {
        const NAME: &str = "intervals";
        let (intervals, mut headers) = (Intervals::of(self.cfg), SecondaryMap::new());
        for interval in &intervals.levels[0] {
            interval.iter().for_each(|&block| headers[block] = Some(interval[0]));
        }
        self.hold(
            NAME,
            |_| "its interval".into(),
            |block| {
                let shared = self
                    .sources(block)
                    .map(|source| headers[source])
                    .reduce(|a, b| a.filter(|_| a == b));
                headers[block] == shared.flatten().or(Some(block))
            },
        )?;
        let is_right = intervals.is_reducible() == self.is_reducible();
        self.hold(NAME, |_| "whether the graph is reducible".into(), |_| is_right)
    }

    /// Each block is in the tree once, and each region has one entry and the edges that its shape says.
    fn structure(&self, loops: &Loops) -> Audited {
        let tree = Structure::of(self.cfg, self.dominators, loops);
        let blocks = self.region(&tree, tree.root)?;
        self.hold(
            "structure",
            |_| "its region".into(),
            |block| blocks.iter().filter(|&&other| other == block).count() == 1,
        )
    }

    /// Checks `region` and the regions inside it, and returns its blocks with the entry first.
    fn region(&self, tree: &Structure, region: Region) -> Result<Vec<Block>, Contradiction> {
        let shape = match tree.shape(region) {
            Shape::Block(block) => return Ok(vec![block]),
            shape => shape,
        };
        let parts: Vec<Vec<Block>> =
            tree.parts(region).map(|part| self.region(tree, part)).collect::<Result<_, _>>()?;
        let (blocks, count) = (parts.concat(), parts.len());
        let leads = |from: usize, to: usize| {
            self.sources(parts[to][0]).any(|source| parts[from].contains(&source))
        };
        let has_one_entry = blocks[1..]
            .iter()
            .all(|&block| self.sources(block).all(|source| blocks.contains(&source)));
        let has_its_shape = match shape {
            Shape::Sequence => {
                (1..count).all(|to| (0..to).all(|from| leads(from, to) == (from + 1 == to)))
            }
            Shape::IfThen | Shape::IfThenElse | Shape::Case => (1..count)
                .all(|to| (0..count).all(|from| from == to || leads(from, to) == (from == 0))),
            Shape::SelfLoop | Shape::While | Shape::NaturalLoop => {
                (0..count).any(|from| leads(from, 0))
            }
            Shape::Improper => !self.is_reducible(),
            Shape::Proper | Shape::Block(_) => true,
        };
        let what = |_: &Names<'_>| format!("the {shape:?} region that starts there");
        self.hold("structure", what, |block| block != blocks[0] || has_one_entry && has_its_shape)?;
        Ok(blocks)
    }

    /// As much flows into a block as its frequency.
    fn frequencies(&self, loops: &Loops) -> Audited {
        let frequencies = Frequencies::of(self.function, loops);
        self.hold(
            "frequencies",
            |_| "how often it runs".into(),
            |block| {
                let flows = self.cfg.in_edges(block).iter().map(|&edge| {
                    frequencies.of_block(self.cfg.source(edge)) * frequencies.probability(edge)
                });
                let inflow = if block == self.cfg.entry() { 1.0 } else { flows.sum() };
                (frequencies.of_block(block) / inflow - 1.0).abs() < 1e-6
            },
        )
    }

    /// A value is live where a path leads to a read and does not pass its definition.
    fn live_check(&self) -> Audited {
        let (function, cfg) = (self.function, self.cfg);
        let insts =
            Vec::from_iter(self.blocks.iter().flat_map(|&block| function.block_insts(block)));
        let mut readers = SecondaryMap::<Value, Vec<Block>>::new();
        for &block in self.blocks {
            let own = function.block_insts(block).filter(|&inst| function.op(inst) != Op::Phi);
            let own = own.flat_map(|inst| function.operands(inst)).copied();
            own.chain(cfg.out_edges(block).iter().flat_map(|&edge| function.phi_inputs(edge)))
                .for_each(|value| readers[value].push(block));
        }
        let mut users = SecondaryMap::<Value, Vec<Inst>>::new();
        for &inst in insts.iter().rev() {
            function.operands(inst).iter().for_each(|&operand| users[operand].push(inst));
        }
        let (check, uses) = (LiveCheck::of(cfg, self.dominators), Uses::of(function, &insts));
        for &inst in &insts {
            for &value in function.results(inst) {
                let what = |names: &Names<'_>| format!("the users of {}", names.operand(value));
                let is_right = uses.users(value) == users[value];
                self.hold("uses", what, |block| {
                    is_right || Some(block) != function.block_of(inst)
                })?;
                let live = self.leading_to(readers[value].iter().copied(), |block| {
                    Some(block) == function.block_of(inst)
                });
                let what = |names: &Names<'_>| format!("whether {} is live", names.operand(value));
                self.hold("liveness", what, |block| {
                    check.is_live_in(function, &uses, value, block) == live.contains(block)
                })?;
            }
        }
        Ok(())
    }

    /// Audits the [`Liveness`] that coalescing and priority-based allocation rely on. A range must hold
    /// exactly the points that write its variable, and those that reach a read with no write between.
    ///
    /// Both users have variables that are assigned many times, so here about three values share each variable.
    fn live_ranges(&self) -> Audited {
        let (function, cfg) = (self.function, self.cfg);
        let count = function.value_capacity().div_ceil(3);
        let (mut reads, mut writes) = (vec![Vec::new(); count], vec![Vec::new(); count]);
        let (mut liveness, mut ends) = (Liveness::new(cfg), SecondaryMap::new());
        // The block of each point. Points count from 1, and entering a block takes one.
        let mut blocks = vec![None];
        for &block in cfg.blocks() {
            liveness.enter(block);
            for inst in function.block_insts(block) {
                let point = liveness.advance() as usize;
                blocks.resize(point + 1, Some(block));
                ends[block] = point;
                for variable in function.results(inst).iter().map(|result| result.index() % count) {
                    liveness.write(variable);
                    writes[variable].push(point);
                }
                for variable in
                    function.operands(inst).iter().map(|operand| operand.index() % count)
                {
                    liveness.read(variable);
                    reads[variable].push(point);
                }
            }
        }
        let (ranges, mut previous) = (liveness.ranges(count), vec![false; blocks.len()]);
        for (variable, (range, mut pending)) in ranges.iter().zip(reads).enumerate() {
            // A search back from the reads stops at each write, because that is already marked.
            let mut is_live = vec![false; blocks.len()];
            pending.iter().chain(&writes[variable]).for_each(|&point| is_live[point] = true);
            while let Some(point) = pending.pop() {
                let entered = blocks[point].filter(|_| blocks[point - 1] != blocks[point]);
                let sources = entered.into_iter().flat_map(|block| cfg.predecessors(block));
                let before = sources
                    .map(|source| ends[source])
                    .chain(entered.is_none().then_some(point - 1));
                pending
                    .extend(before.filter(|&point| !std::mem::replace(&mut is_live[point], true)));
            }
            let points = || (0..blocks.len()).filter(|&point| is_live[point]);
            let overlaps =
                variable.checked_sub(1).is_some_and(|other| range.overlaps(&ranges[other]));
            if !range.pieces().iter().cloned().flatten().map(|point| point as usize).eq(points())
                || overlaps != points().any(|point| previous[point])
            {
                let message = format!("a live range in @{} is wrong", function.name);
                return Err(Contradiction { analysis: "live ranges", message });
            }
            previous = is_live;
        }
        Ok(())
    }
}
