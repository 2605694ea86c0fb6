//! `dce`: removes the instructions and branches that no effect depends on (Cytron, Ferrante, Rosen,
//! Wegman and Zadeck, "Efficiently Computing Static Single Assignment Form and the Control Dependence
//! Graph").
//!
//! Marking starts from every effect, and not only from those that lead to a return. So output inside an
//! endless loop stays, and so does an unused division that may trap. A load is needed only if its value
//! is.
//!
//! A branch is needed if it decides whether a needed instruction runs, or which input a needed Φ gets.
//! Any other branch becomes a jump, since all its ways meet again without doing anything. Every cycle
//! counts as needed, because removing an endless loop would change what the program does.

use cranelift_entity::{EntitySet, SecondaryMap};
use phizz_ir::{Block, Cfg, Edge, Effect, Function, Inst, Op, Value};
use smallvec::SmallVec;

use crate::analysis::{Analyses, Dominators, Loop, Loops, PostDominators, unreachable_blocks};
use crate::meter::{RewriteKind, allow};
use crate::plant::{Bug, planted};
use crate::update::Substitution;

crate::rewrite_kinds! {
    UNUSED_LOAD "unused load";
    UNUSED_BRANCH "unused branch";
}

type Controllers = SecondaryMap<Block, SmallVec<[Inst; 2]>>;

/// The instructions and values that have been found to be needed.
struct Marks {
    needed: EntitySet<Inst>,
    used: EntitySet<Value>,
    pending: Vec<Value>,
    /// For each block that holds nothing needed so far, the terminators that decide whether it runs.
    controllers: Controllers,
}

impl Marks {
    fn keep(&mut self, function: &Function, root: Inst) {
        self.mark(function, root);
        while let Some(value) = self.pending.pop() {
            let Some(inst) = function.definition(value).filter(|_| self.used.insert(value)) else {
                continue;
            };
            match function.memory_step(inst) {
                Some((before, after)) if after == value => self.pending.push(before),
                _ => self.mark(function, inst),
            }
        }
    }

    /// Marks `inst` and the terminators that it depends on, and queues their operands.
    fn mark(&mut self, function: &Function, inst: Inst) {
        let mut insts = SmallVec::<[Inst; 8]>::from_slice(&[inst]);
        while let Some(inst) = insts.pop() {
            let Some(block) = function.block_of(inst).filter(|_| self.needed.insert(inst)) else {
                continue;
            };
            self.pending.extend(function.operands(inst));
            insts.extend(self.controllers[block].drain(..));
            // A Φ's value depends on which edge is taken.
            if function.op(inst) == Op::Phi {
                insts.extend(
                    function.cfg().predecessors(block).map(|from| function.terminator(from)),
                );
            }
        }
    }
}

pub(super) fn run(function: &mut Function, analyses: &mut Analyses) {
    let (cfg, dominators) = (function.cfg(), analyses.dominators(function.cfg()));
    let mut marks = Marks {
        needed: EntitySet::with_capacity(function.inst_capacity()),
        used: EntitySet::with_capacity(function.value_capacity()),
        pending: Vec::new(),
        controllers: control_dependence(function, &dominators),
    };
    let skipped = if planted(Bug::InnerLoopAssumedToEnd) {
        inner_loops(cfg, &dominators)
    } else {
        Vec::new()
    };
    for &block in cfg.blocks() {
        let may_loop = cfg.out_edges(block).iter().any(|&edge| {
            dominators.is_retreating(cfg, edge) && !skipped.iter().any(|inner| inner.latch == edge)
        });
        if may_loop || !dominators.is_reachable(block) {
            marks.keep(function, function.terminator(block));
        }
    }
    function
        .insts()
        .filter(|&inst| is_root(function.op(inst)))
        .for_each(|root| marks.keep(function, root));
    // The meter is asked only about effects and branches. Whether a plain value goes follows from those.
    let is_fork = |inst: Inst| matches!(function.op(inst), Op::Branch | Op::Switch);
    for inst in function.insts().filter(|&inst| function.op(inst).takes_memory() || is_fork(inst)) {
        if !marks.needed.contains(inst) && !allow(kind(function.op(inst))) {
            marks.keep(function, inst);
        }
    }

    let (mut substitution, mut unused_forks) = (Substitution::default(), Vec::new());
    for inst in function.insts().filter(|&inst| !marks.needed.contains(inst)) {
        match function.op(inst) {
            Op::Jump => {}
            Op::Branch | Op::Switch => unused_forks.extend(function.block_of(inst)),
            _ => substitution.replace(function, inst, &[]),
        }
    }
    for &block in &unused_forks {
        let edges = function.cfg().out_edges(block);
        let exit = skipped.iter().map(|inner| inner.exit).find(|exit| edges.contains(exit));
        function.fold_to_edge(exit.unwrap_or(edges[0]));
    }
    substitution.apply(function);
    if !unused_forks.is_empty() {
        function.remove_blocks(&unreachable_blocks(function.cfg()));
    }
}

/// A loop that a planted bug takes to end, by its one back edge and an exit that every trip reaches.
struct InnerLoop {
    latch: Edge,
    exit: Edge,
}

fn inner_loops(cfg: &Cfg, dominators: &Dominators) -> Vec<InnerLoop> {
    let loops = Loops::of(cfg, dominators);
    let inner = |this: Loop| {
        let [latch] = loops.entries_and_latches(cfg, this).1[..] else { return None };
        let ends = [loops.header(this), cfg.source(latch)];
        let mut edges = ends.into_iter().flat_map(|block| cfg.out_edges(block));
        let &exit = edges.find(|&&edge| !loops.contains(this, cfg.target(edge)))?;
        Some(InnerLoop { latch, exit })
    };
    loops
        .all()
        .filter(|&this| loops.parent(this).is_some() && loops.is_innermost(this))
        .filter_map(inner)
        .collect()
}

/// A terminator controls the blocks from each of its successors up the post-dominator tree, until its ways meet again.
fn control_dependence(function: &Function, dominators: &Dominators) -> Controllers {
    let (cfg, mut controllers) = (function.cfg(), Controllers::new());
    let tree = PostDominators::of(cfg, dominators);
    for &block in dominators.preorder() {
        let terminator = function.terminator(block);
        for mut runner in cfg.successors(block).map(Some) {
            while let Some(controlled) = runner
                && runner != tree.immediate(block)
                && controllers[controlled].last() != Some(&terminator)
            {
                controllers[controlled].push(terminator);
                runner = tree.immediate(controlled);
            }
        }
    }
    controllers
}

fn is_root(op: Op) -> bool {
    match op {
        Op::Divide(_) if planted(Bug::DeadDivision) => false,
        Op::CheckBounds if planted(Bug::DeadBoundsCheck) => false,
        Op::Jump | Op::Branch | Op::Switch => false,
        Op::Call if planted(Bug::DeadCall) => false,
        _ => {
            op.is_terminator()
                || op == Op::Sync
                || matches!(op.effect(), Effect::Traps | Effect::Writes)
        }
    }
}

/// A correct pass drops only loads and branches. The other two kinds come from planted bugs, so they
/// are not declared.
fn kind(op: Op) -> RewriteKind {
    match op.effect() {
        _ if op.is_terminator() => UNUSED_BRANCH,
        Effect::Reads => UNUSED_LOAD,
        Effect::Traps => "unused check",
        _ => "unused effect",
    }
}
