//! `cond-eval`: jump threading, as in Firm's conditional evaluation.
//!
//! Suppose that a block branches on `phi [a: 1], [b: %x]`. The edge from `a` always goes the same way,
//! so it gets its own copy of the code up to the branch, and that copy ends in a jump. Every path still
//! runs the same operations.
//!
//! Unlike `forward-branches`, this pass handles switches and follows a Φ back through earlier joins,
//! but it knows nothing about earlier tests. It leaves loop headers alone, since a copy would give the
//! loop a second entry.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use phizz_ir::{Block, Cond, Edge, Function, Inst, Op, Unary, Value};
use rustc_hash::FxHashMap;

use super::fold::evaluate;
use crate::analysis::{Analyses, Dominators, Range, Scheduler, possible_edges};
use crate::meter::allow;
use crate::plant::{Bug, planted};
use crate::update::Updater;

crate::rewrite_kinds! {
    DECIDED_BY_A_PHI "decided by a Φ";
    DECIDED_BY_AN_EARLIER_PHI "decided by an earlier Φ";
}

/// The most instructions and outgoing edges that one copy may have.
const MOST_COPIED: usize = 40;

/// A chain of blocks that ends in a branch or a switch, and the index of the edge that it will take.
type Thread = (Vec<Block>, usize);

struct Search<'a> {
    function: &'a Function,
    dominators: &'a Dominators,
    scheduler: Scheduler,
    orders: SecondaryMap<Block, Vec<Inst>>,
    known: FxHashMap<Value, u128>,
    /// For each thread, the edges into its first block that are known to follow it.
    threads: BTreeMap<Thread, Vec<Edge>>,
}

pub(super) fn run(function: &mut Function, analyses: &mut Analyses) {
    let dominators = analyses.dominators(function.cfg());
    let (scheduler, orders, known, threads) = Default::default();
    let mut search =
        Search { function, dominators: &dominators, scheduler, orders, known, threads };
    for &block in dominators.preorder() {
        let terminator = function.terminator(block);
        if matches!(function.op(terminator), Op::Branch | Op::Switch)
            && !function.is_constant(function.operands(terminator)[0])
        {
            search.extend(block, &[], 0);
        }
    }
    let mut updater = Updater::default();
    for ((blocks, way), edges) in search.threads {
        updater.grow(function, &blocks, edges[0]).thread(function, &blocks, &edges[1..], way);
    }
    updater.commit(function, analyses);
}

impl Search<'_> {
    /// Tries to thread each edge into `block`. `later` holds the blocks that follow it, up to the
    /// branch.
    fn extend(&mut self, block: Block, later: &[Block], size: usize) {
        let (function, cfg) = (self.function, self.function.cfg());
        let size = size
            + function.phis(block).len()
            + function.body(block).len()
            + cfg.out_edges(block).len();
        // Around a loop, `block` may read what a later block defined on the previous trip. In the copy
        // it would wrongly get this trip's value.
        let goes_round = later.iter().any(|&later| self.dominators.dominates(later, block));
        if size > MOST_COPIED
            || goes_round
            || cfg.in_edges(block).iter().any(|&edge| self.dominators.is_back_edge(cfg, edge))
        {
            return;
        }
        self.orders[block] = self.scheduler.order(function, block);
        let blocks = [&[block], later].concat();
        let has_choice = |&block: &Block| cfg.in_edges(block).len() > 1;
        for edge in self.dominators.live_edges(cfg, block) {
            let kind = if later.iter().any(has_choice) {
                DECIDED_BY_AN_EARLIER_PHI
            } else {
                DECIDED_BY_A_PHI
            };
            match self.way(edge, &blocks) {
                Some(way) if blocks.iter().any(has_choice) && allow(kind) => {
                    self.threads.entry((blocks.clone(), way)).or_default().push(edge)
                }
                None if function.op(function.terminator(cfg.source(edge))) == Op::Jump => {
                    self.extend(cfg.source(edge), &blocks, size)
                }
                _ => {}
            }
        }
    }

    /// The index of the edge that the last of `blocks` takes, if entering by `edge` decides it.
    fn way(&mut self, mut edge: Edge, blocks: &[Block]) -> Option<usize> {
        let (function, known, last) = (self.function, &mut self.known, *blocks.last()?);
        if !planted(Bug::StalePhiInput) {
            known.clear();
        }
        for &block in blocks {
            for &phi in function.phis(block) {
                let input = function.phi_input(phi, edge);
                let bits = function.as_int(input).or_else(|| known.get(&input).copied());
                known.extend(bits.map(|bits| (function.result(phi), bits)));
            }
            for &inst in &self.orders[block] {
                let bits = misjudged_complement(function, inst, known)
                    .or_else(|| evaluate(function, inst, |operand| known.get(&operand).copied()));
                known.extend(bits.map(|bits| (function.result(inst), bits)));
            }
            edge = function.cfg().out_edges(block)[0];
        }
        let subject = function.operands(function.terminator(last))[0];
        let subject = Range::only(function.ty(subject), *known.get(&subject)?);
        let way =
            possible_edges(function, last, subject).position(|(_, is_possible)| is_possible)?;
        // In a cycle with two entries, that edge may lead back into the thread, whose copy is right for
        // one trip only.
        let next = function.cfg().successors(last).nth(way)?;
        (!blocks[1..].contains(&next)).then_some(way)
    }
}

/// The wrong outcome that a planted bug gives `not x == C`, which is that of `x != C`.
fn misjudged_complement(
    function: &Function,
    test: Inst,
    known: &FxHashMap<Value, u128>,
) -> Option<u128> {
    planted(Bug::ComplementIsNegation).then_some(())?;
    let (Op::Compare(cond @ (Cond::Eq | Cond::Ne)), &[lhs, rhs]) =
        (function.op(test), function.operands(test))
    else {
        return None;
    };
    let not = function.definition(lhs).filter(|&it| function.op(it) == Op::Unary(Unary::Not))?;
    let are_equal = *known.get(&function.operands(not)[0])? == function.as_int(rhs)?;
    Some((are_equal == (cond == Cond::Ne)).into())
}
