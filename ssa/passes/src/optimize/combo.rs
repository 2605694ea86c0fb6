//! `combo`: finds constants, unreachable code and congruent values in one optimistic analysis, so that
//! each helps to find the others (Click and Cooper, "Combining Analyses, Combining Optimizations").
//!
//! An edge counts as dead until its branch may take it, and a Φ merges only its live edges. An
//! operation on constants is a constant, and so are `x - y` and `x == y` when `x` and `y` are
//! congruent. Each cycle of the graph is iterated until nothing changes. The assumptions that survive
//! confirm themselves, so by induction they hold on every trip.

use std::cmp::Ordering;

use cranelift_entity::EntitySet;
use phizz_ir::{Binary, Block, Edge, Function, Inst, Op, Value};
use smallvec::SmallVec;

use super::fold::{compare, evaluate};
use super::fold_floats::decide;
use super::gvn::eliminate;
use crate::analysis::{Analyses, Numbering, Range, Scheduler, possible_edges, strongly_connected};
use crate::meter::allow;
use crate::plant::{Bug, planted};
use crate::snapshot;
use crate::update::Updater;

crate::rewrite_kinds! {
    EDGE_NEVER_TAKEN "edge never taken";
    CONSTANT_OR_CONGRUENT "constant or congruent";
}

/// A cycle that has not settled after this many rounds gets one last round, with no optimism.
const MOST_ROUNDS: usize = 24;

struct Combo<'a> {
    function: &'a mut Function,
    numbering: Numbering,
    live_edges: EntitySet<Edge>,
    reached: EntitySet<Block>,
}

pub(super) fn run(function: &mut Function, analyses: &mut Analyses) {
    let dominators = analyses.dominators(function.cfg());
    let components =
        strongly_connected(dominators.preorder(), |block| function.cfg().successors(block));
    let mut combo = Combo {
        numbering: Numbering::unstarted(function),
        live_edges: EntitySet::new(),
        reached: EntitySet::new(),
        function,
    };
    combo.reached.insert(combo.function.cfg().entry());
    let mut scheduler = Scheduler::default();
    for mut blocks in components.into_iter().rev() {
        blocks.sort_by_key(|&block| dominators.rank(block));
        let order = scheduler.all(combo.function, &blocks);
        let cfg = combo.function.cfg();
        let retreats = |edge: Edge| {
            dominators.is_retreating(cfg, edge)
                && (dominators.is_back_edge(cfg, edge) || !planted(Bug::CycleSweptOnce))
        };
        let is_cycle = blocks.iter().any(|&block| dominators.live_edges(cfg, block).any(retreats));
        combo.settle(&blocks, &order, is_cycle);
    }

    let (Combo { numbering, live_edges, reached, .. }, mut updater) = (combo, Updater::default());
    for block in reached.iter() {
        if !function.cfg().out_edges(block).iter().all(|&edge| live_edges.contains(edge))
            && allow(EDGE_NEVER_TAKEN)
        {
            updater.delete_edges(function, block, |edge| !live_edges.contains(edge));
        }
    }
    updater.commit(function, analyses);
    eliminate(function, &analyses.dominators(function.cfg()), &numbering, |_| {
        CONSTANT_OR_CONGRUENT
    });
}

impl Combo<'_> {
    /// Iterates over one strongly connected component. Every component that leads to it must already be
    /// settled.
    fn settle(&mut self, blocks: &[Block], order: &[Inst], is_cycle: bool) {
        let settled = self.numbering.mark();
        for _ in 0..MOST_ROUNDS {
            if !self.round(order) || !is_cycle {
                return;
            }
            self.numbering.forget_since(settled);
        }
        self.numbering.unnumber(self.function, order);
        for &block in blocks {
            for edge in snapshot(self.function.cfg().out_edges(block)) {
                self.take(edge);
            }
        }
        self.round(order);
    }

    /// Visits each reached instruction once, and returns whether anything changed.
    fn round(&mut self, order: &[Inst]) -> bool {
        let mut has_changed = false;
        for &inst in order {
            let Some(block) =
                self.function.block_of(inst).filter(|&block| self.reached.contains(block))
            else {
                continue;
            };
            if self.function.op(inst).is_terminator() {
                has_changed |= self.leave(block, inst) && !planted(Bug::LiveEdgeIsNoChange);
                continue;
            }
            let known = self.simplified(inst);
            has_changed |= self.numbering.visit(
                self.function,
                inst,
                known,
                |edge| self.live_edges.contains(edge),
                false,
            );
        }
        has_changed
    }

    fn leave(&mut self, block: Block, terminator: Inst) -> bool {
        let function = &*self.function;
        let edges: SmallVec<[Edge; 8]> =
            match (function.op(terminator), function.operands(terminator)) {
                (Op::Branch | Op::Switch, &[subject, ..])
                    if let Some(bits) = function.as_int(self.numbering.number(subject)) =>
                {
                    let edges =
                        possible_edges(function, block, Range::only(function.ty(subject), bits));
                    edges.filter_map(|(edge, is_possible)| is_possible.then_some(edge)).collect()
                }
                _ => snapshot(function.cfg().out_edges(block)),
            };
        edges.into_iter().filter(|&edge| self.take(edge)).count() > 0
    }

    /// Marks `edge` as live, and returns whether it was dead until now.
    fn take(&mut self, edge: Edge) -> bool {
        self.reached.insert(self.function.cfg().target(edge));
        self.live_edges.insert(edge)
    }

    /// The number of the result, if the numbers of the operands decide it.
    fn simplified(&mut self, inst: Inst) -> Option<Value> {
        let (function, number) = (&*self.function, |value: Value| self.numbering.number(value));
        let ty = function.ty(*function.data_results(inst).first()?);
        let bits = match (function.op(inst), function.operands(inst)) {
            _ if let Some(bits) =
                evaluate(function, inst, |operand| function.as_int(number(operand))) =>
            {
                bits
            }
            (Op::Binary(Binary::Sub | Binary::Xor), &[a, b]) if number(a) == number(b) => 0,
            (Op::Compare(cond), &[a, b]) if number(a) == number(b) => {
                (compare(cond, function.ty(a), 0, 0) || planted(Bug::CongruentIsTrue)).into()
            }
            (Op::FloatCompare(cond), &[a, b]) if number(a) == number(b) => {
                let unordered = (!planted(Bug::FloatEqualsItself)).then_some(None);
                decide(cond, [Some(Ordering::Equal)].into_iter().chain(unordered))?.into()
            }
            (Op::Binary(Binary::And | Binary::Or), &[a, b]) | (Op::Select, &[_, a, b])
                if number(a) == number(b) =>
            {
                return Some(number(a));
            }
            (Op::Select, &[condition, a, b]) => {
                return Some(number(if function.as_int(number(condition))? == 1 { a } else { b }));
            }
            _ => return None,
        };
        Some(self.function.int(ty, bits))
    }
}
