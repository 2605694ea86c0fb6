//! `ranges`: narrows the ranges that `sccp` finds, and folds the values, checks and edges that they
//! decide.
//!
//! `sccp` widens a range in order to terminate, and this pass recovers some of what that loses. It also
//! narrows each Φ input by the test on its edge, and bounds a loop's counter by a test that every trip
//! passes. Each step turns true ranges into true ranges, so it is sound to stop after a few sweeps.

use cranelift_entity::EntitySet;
use phizz_ir::{Binary, Block, Edge, Function, Inst, Op, Value};

use super::sccp::Solution;
use super::settle::{Knowledge, Names};
use crate::analysis::{Analyses, Dominators, EdgeFacts, Fact, Range, possible_edges, transfer};
use crate::plant::{Bug, planted};

crate::rewrite_kinds! {
    RANGE_OF_ONE "range of one number";
    CHECK_IN_RANGE "check in range";
    DIVISOR_IN_RANGE "divisor in range";
    EDGE_OUT_OF_RANGE "edge out of range";
}

const SWEEPS: usize = 3;
/// How many dominators of a latch are searched for a counter's test, and how many copies are seen through.
const REACH: usize = 32;

pub(super) fn run(function: &mut Function, analyses: &mut Analyses) {
    let (facts, dominators) = (EdgeFacts::of(function), analyses.dominators(function.cfg()));
    let mut narrowing = Narrowing {
        function,
        solution: Solution::of(function, &dominators),
        dominators: &dominators,
        facts,
    };
    for sweep in 0..SWEEPS {
        if !narrowing.sweep(sweep == 0) {
            break;
        }
    }
    let names = Names {
        value: RANGE_OF_ONE,
        check: CHECK_IN_RANGE,
        division: DIVISOR_IN_RANGE,
        edge: EDGE_OUT_OF_RANGE,
    };
    narrowing.solution.settle(function, analyses, names);
}

struct Narrowing<'a> {
    function: &'a Function,
    dominators: &'a Dominators,
    facts: EdgeFacts,
    solution: Solution,
}

impl Narrowing<'_> {
    fn range(&self, value: Value) -> Option<Range> {
        self.solution.range(self.function, value)
    }

    /// Narrows each value once, and returns whether anything changed.
    fn sweep(&mut self, is_first: bool) -> bool {
        let (function, mut has_narrowed) = (self.function, false);
        let mut narrowed = EntitySet::with_capacity(function.value_capacity());
        for place in 0..self.solution.order.len() {
            let inst = self.solution.order[place];
            let Some(block) =
                function.block_of(inst).filter(|_| self.solution.is_reached(function, inst))
            else {
                continue;
            };
            if let (Op::Branch | Op::Switch, &[subject, ..]) =
                (function.op(inst), function.operands(inst))
            {
                let edges = self.range(subject).map(|range| possible_edges(function, block, range));
                for (edge, _) in edges.into_iter().flatten().filter(|(_, is_possible)| !is_possible)
                {
                    has_narrowed |= self.solution.executable.remove(edge);
                }
            }
            let &[result] = function.data_results(inst) else { continue };
            let old = self.solution.ranges[result];
            let found = if function.op(inst) == Op::Phi {
                self.merge(inst, block)
            } else if is_first || function.operands(inst).iter().any(|&it| narrowed.contains(it)) {
                self.solution.evaluate(function, inst, result)
            } else {
                // The last sweep has already seen these operands.
                continue;
            };
            let new = old.zip(found).and_then(|(old, found)| old.intersect(found));
            if new != old {
                self.solution.ranges[result] = new;
                has_narrowed |= narrowed.insert(result);
            }
        }
        has_narrowed
    }

    fn merge(&self, phi: Inst, block: Block) -> Option<Range> {
        let cfg = self.function.cfg();
        let edges = cfg
            .in_edges(block)
            .iter()
            .copied()
            .filter(|&edge| self.solution.executable.contains(edge));
        let is_back = |&edge: &Edge| self.dominators.is_back_edge(cfg, edge);
        let (mut back, forward) =
            (edges.clone().filter(is_back), edges.filter(|edge| !is_back(edge)));
        let input = |edge: Edge| self.input(phi, edge);
        let start = forward.filter_map(input).reduce(Range::hull)?;
        let later = back.clone().filter_map(input).reduce(Range::hull);
        let all = later.map_or(start, |later| start.hull(later));
        match (back.next(), back.next()) {
            (Some(latch), None) if let Some(bound) = self.counter(phi, start, latch) => {
                all.intersect(bound)
            }
            _ => Some(all),
        }
    }

    fn input(&self, phi: Inst, edge: Edge) -> Option<Range> {
        let input = self.function.phi_input(phi, edge);
        let other_edge = self.function.cfg().out_edges(self.function.cfg().source(edge))[0];
        let facts = self.facts.on(if planted(Bug::TestOfOtherEdge) { other_edge } else { edge });
        self.given(self.range(input)?, input, facts.iter().copied())
    }

    /// Narrows `range`, the range of `value`, by those of `facts` that are about that value.
    fn given(
        &self,
        range: Range,
        value: Value,
        facts: impl Iterator<Item = Fact>,
    ) -> Option<Range> {
        let origin = self.origin(value);
        let mut about =
            facts.flat_map(Fact::both_ways).filter(|fact| self.origin(fact.lhs) == origin);
        about.try_fold(range, |range, fact| range.given(fact.cond, self.range(fact.rhs)?))
    }

    /// Follows copies and πs back to the original value.
    fn origin(&self, value: Value) -> Value {
        let function = self.function;
        let source = |&value: &Value| {
            function
                .definition(value)
                .filter(|&inst| matches!(function.op(inst), Op::Copy | Op::Pi(_)))
                .map(|inst| function.operands(inst)[0])
        };
        std::iter::successors(Some(value), source).take(REACH).last().unwrap_or(value)
    }

    /// Bounds a Φ that steps by a constant. It guesses that the counter stays between `start` and its
    /// limit, and keeps the guess only if one more trip cannot leave that range. For example, an `i8`
    /// that counts up while `i <= 127` wraps around, so it gets no useful bound.
    fn counter(&self, phi: Inst, start: Range, latch: Edge) -> Option<Range> {
        let (function, cfg, ty) = (self.function, self.function.cfg(), start.ty());
        let (counter, next) = (function.result(phi), self.origin(function.phi_input(phi, latch)));
        let stepping = function.definition(next)?;
        let (op @ Op::Binary(Binary::Add | Binary::Sub), &[from, by]) =
            (function.op(stepping), function.operands(stepping))
        else {
            return None;
        };
        let is_swapped = op.swapped().is_some() && function.is_constant(from);
        let (from, by) = if is_swapped { (by, from) } else { (from, by) };
        let by = Range::only(ty, function.as_int(by).filter(|_| self.origin(from) == counter)?);
        let step = |range: Range| transfer(op, ty, &[range, by]);

        let on_the_way =
            std::iter::successors(Some(cfg.source(latch)), |&block| self.dominators.idom(block))
                .take_while(|&block| block != cfg.target(latch));
        let passed: Vec<Edge> = on_the_way
            .take(REACH)
            .filter_map(|block| self.dominators.dominating_edge(cfg, block))
            .chain([latch])
            .collect();
        let facts = || passed.iter().flat_map(|&edge| self.facts.on(edge)).copied();
        let after_a_trip =
            |range: Range| self.given(step(self.given(range, counter, facts())?)?, next, facts());

        let (low, high) = after_a_trip(Range::full(ty))?.ends();
        let goes_up = ty.to_number(step(Range::only(ty, 0))?.constant()?) > 0;
        let guess = start.hull(if goes_up {
            Range::new(ty, start.ends().0, high)
        } else {
            Range::new(ty, low, start.ends().1)
        });
        (after_a_trip(guess).is_none_or(|after| guess.covers(after))
            || planted(Bug::CounterNeverWraps))
        .then_some(guess)
    }
}
