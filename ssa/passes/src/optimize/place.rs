//! `place`: moves each operation with no effect to its cheapest block (Click, "Global Code Motion /
//! Global Value Numbering").
//!
//! Such an operation is correct in any block that its operands dominate and that dominates its uses. It
//! goes to the one that is [expected to run](Frequencies) least often, and among equals to the latest.
//! It does not sink to an equally frequent block if that would [keep two more values alive](LiveCheck).
//! An operation that nothing uses is removed.

use std::cell::LazyCell;

use cranelift_entity::{EntitySet, SecondaryMap};
use phizz_ir::{Block, Effect, Function, Inst, Op, Value, side_table};

use crate::analysis::{
    Analyses, Dominators, Frequencies, LiveCheck, Loops, Scheduler, Uses, unreachable_blocks,
};
use crate::meter::allow;
use crate::plant::{Bug, planted};
use crate::update::home;

crate::rewrite_kinds! {
    PLACED_EARLIER "placed earlier";
    PLACED_LATER "placed later";
}

/// A block counts as cheaper than another only if its frequency is below this fraction of the other's.
const CHEAPER: f64 = 0.99;
/// The most steps that a search takes up a chain of ever cheaper dominators.
const MOST_STEPS: usize = 32;
/// The liveness check takes quadratic space, so it is not used in a function with more instructions.
const MOST_CHECKED: usize = 2_000;

/// The dominator tree, with links that skip ahead.
struct Tree<'a> {
    dominators: &'a Dominators,
    frequencies: Frequencies,
    /// A dominator, at a distance that makes any climb logarithmic (Myers, "An Applicative Random-Access Stack").
    skips: SecondaryMap<Block, Block>,
    /// The nearest dominator that is cheaper.
    cheaper: SecondaryMap<Block, Option<Block>>,
}

pub(super) fn run(function: &mut Function, analyses: &mut Analyses) {
    function.remove_blocks(&unreachable_blocks(function.cfg()));
    let (cfg, dominators) = (function.cfg(), analyses.dominators(function.cfg()));
    let tree = Tree::of(function, &dominators, &analyses.loops(cfg));
    let order = Scheduler::default().all(function, dominators.preorder());
    let mut earliest: SecondaryMap<Value, Option<Block>> = side_table(function.value_capacity());
    for &inst in order.iter().filter(|&&inst| floats(function.op(inst))) {
        let homes = function
            .operands(inst)
            .iter()
            .filter_map(|&operand| earliest[operand].or_else(|| home(function, operand)));
        earliest[function.result(inst)] =
            homes.chain([cfg.entry()]).max_by_key(|&block| dominators.depth(block));
    }

    let mut latest: SecondaryMap<Value, Option<Block>> = side_table(function.value_capacity());
    for &phi in order.iter().filter(|&&inst| function.op(inst) == Op::Phi) {
        let edges = function.block_of(phi).into_iter().flat_map(|block| cfg.in_edges(block));
        edges
            .zip(function.operands(phi))
            .for_each(|(&edge, &input)| tree.reach(&mut latest[input], cfg.source(edge)));
    }
    let liveness = LazyCell::new(|| (LiveCheck::of(cfg, &dominators), Uses::of(function, &order)));
    // Sinking an operation shortens one live range, but lengthens that of each operand that was dead by then.
    let adds_pressure = |inst: Inst, to: Block| {
        let is_fixed =
            |&&operand: &&Value| earliest[operand].is_none() && !function.is_constant(operand);
        let fixed = || function.operands(inst).iter().filter(is_fixed);
        let mut revived =
            fixed().filter(|&&operand| !liveness.0.is_live_in(function, &liveness.1, operand, to));
        order.len() <= MOST_CHECKED
            && fixed().count() > 1
            && revived.next().is_some_and(|first| revived.any(|other| other != first))
    };
    let (mut moves, mut unused) = (Vec::new(), EntitySet::<Inst>::new());
    for &inst in order.iter().rev().filter(|&&inst| function.op(inst) != Op::Phi) {
        let mut block = function.block_of(inst).expect("it is in a block");
        if floats(function.op(inst)) {
            let Some((early, late)) =
                earliest[function.result(inst)].zip(latest[function.result(inst)])
            else {
                unused.insert(inst);
                continue;
            };
            let best = tree.cheapest(early, late);
            // If a user has moved earlier, this operation must follow, so the meter is not asked.
            let is_allowed = || match dominators.dominates(block, best) {
                true => {
                    (tree.is_cheaper(best, block) || !adds_pressure(inst, best))
                        && allow(PLACED_LATER)
                }
                false => allow(PLACED_EARLIER),
            };
            if best != block && (!dominators.dominates(block, late) || is_allowed()) {
                moves.push((inst, best));
                block = best;
            }
        }
        function.operands(inst).iter().for_each(|&operand| tree.reach(&mut latest[operand], block));
    }
    moves.reverse();
    function.remove_insts(|inst| unused.contains(inst));
    function.move_insts(&moves);
}

fn floats(op: Op) -> bool {
    let is_free =
        op.effect() == Effect::None || op.effect() == Effect::Pinned && planted(Bug::PinnedFloats);
    is_free && !op.is_terminator() && !matches!(op, Op::Phi | Op::Sync | Op::Freeze)
}

impl<'a> Tree<'a> {
    fn of(function: &Function, dominators: &'a Dominators, loops: &Loops) -> Tree<'a> {
        let mut tree = Tree {
            dominators,
            frequencies: Frequencies::of(function, loops),
            skips: SecondaryMap::with_default(function.cfg().entry()),
            cheaper: SecondaryMap::new(),
        };
        for (block, idom) in
            dominators.preorder().iter().filter_map(|&block| Some((block, dominators.idom(block)?)))
        {
            let [near, far] = [tree.skips[idom], tree.skips[tree.skips[idom]]];
            let is_even =
                dominators.depth(idom) + dominators.depth(far) == 2 * dominators.depth(near);
            tree.skips[block] = if is_even { far } else { idom };
            let mut above =
                std::iter::successors(Some(idom), |&above| tree.cheaper[above]).take(MOST_STEPS);
            tree.cheaper[block] = above.find(|&above| tree.is_cheaper(above, block));
        }
        tree
    }

    fn is_cheaper(&self, block: Block, other: Block) -> bool {
        self.frequencies.of_block(block) < CHEAPER * self.frequencies.of_block(other)
    }

    /// Moves `common` up until it dominates `block` too.
    fn reach(&self, common: &mut Option<Block>, block: Block) {
        let common = common.get_or_insert(block);
        while !self.dominators.dominates(*common, block) {
            let skip =
                Some(self.skips[*common]).filter(|&skip| !self.dominators.dominates(skip, block));
            *common =
                skip.or(self.dominators.idom(*common)).expect("the entry dominates every block");
        }
    }

    fn cheapest(&self, early: Block, late: Block) -> Block {
        let candidates =
            std::iter::successors(Some(late), |&block| self.cheaper[block]).take(MOST_STEPS);
        candidates
            .take_while(|&block| self.dominators.dominates(early, block))
            .last()
            .unwrap_or(late)
    }
}
