//! `cond-eval`: Firm's conditional evaluation. Where constants that come in through Φs decide a branch or a switch,
//! the way that brings them gets a copy of the code up to it, which ends in a jump.
//!
//! Unlike `forward-branches` it takes switches, and follows a Φ back through earlier joins; it knows nothing of
//! earlier tests. A loop's header is left alone, since a copy would be a second way in.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use phizz_ir::{Block, Edge, Function, Inst, Op, Value};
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

/// Instructions and cases, for one copy.
const MOST_COPIED: usize = 40;

/// Blocks that jump to each other, of which the last forks, and the way that it goes.
type Thread = (Vec<Block>, usize);

struct Search<'a> {
    function: &'a Function,
    dominators: &'a Dominators,
    scheduler: Scheduler,
    orders: SecondaryMap<Block, Vec<Inst>>,
    known: FxHashMap<Value, u128>,
    /// The edges into each thread's first block that take it.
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
    /// Tries each way into `block`, which leads on through `later`.
    fn extend(&mut self, block: Block, later: &[Block], size: usize) {
        let (function, cfg) = (self.function, self.function.cfg());
        let size = size
            + function.phis(block).len()
            + function.body(block).len()
            + cfg.out_edges(block).len();
        // Then it may read what a later block defined on the trip before, which in the copy would be this trip's.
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

    /// Which edge the last of `blocks` takes, if coming in by `edge` decides that.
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
                let bits = evaluate(function, inst, |operand| known.get(&operand).copied());
                known.extend(bits.map(|bits| (function.result(inst), bits)));
            }
            edge = function.cfg().out_edges(block)[0];
        }
        let subject = function.operands(function.terminator(last))[0];
        let subject = Range::only(function.ty(subject), *known.get(&subject)?);
        let way =
            possible_edges(function, last, subject).position(|(_, is_possible)| is_possible)?;
        // In a cycle with two entries it may lead back into the thread, whose copy is right for one trip only.
        let next = function.cfg().successors(last).nth(way)?;
        (!blocks[1..].contains(&next)).then_some(way)
    }
}
