//! `conditions`: uses what a branch, a switch or a check has shown, in all the code that it dominates.
//!
//! For example, after `x < 5` has held, a test of `x < 10` is true, and after `x == 3` the uses of `x`
//! read 3. This is sound because an SSA value never changes after it is tested. A branch's fact holds
//! only where its *edge* dominates, since the edge's target may have other ways in.

use phizz_ir::{Block, Cond, Constant, Edge, FloatCond, Function, Inst, Op, Type, Value};

use super::settle::{Knowledge, Names, Settlement};
use crate::analysis::{Analyses, EdgeFacts, Fact, Range, Scheduler, Scoped};
use crate::meter::allow;
use crate::plant::{Bug, planted};
use crate::snapshot;

crate::rewrite_kinds! {
    KNOWN_OPERAND "known operand";
    SETTLED_TEST "settled test";
    SETTLED_CHECK "settled check";
    TESTED_DIVISOR "tested divisor";
    EXCLUDED_EDGE "excluded edge";
}

/// A set of the five ways in which two values can compare. They are either equal, or else less or
/// greater as signed numbers and, independently, less or greater as unsigned numbers.
#[derive(Clone, Copy)]
struct Orders(u8);

impl Orders {
    fn of(cond: Cond) -> Orders {
        let (equal, signed_less, unsigned_less, all) = (0b00001, 0b00110, 0b01010, 0b11111);
        let unsigned_less =
            if planted(Bug::OrderWithoutSign) { signed_less } else { unsigned_less };
        Orders(match cond {
            Cond::Eq => equal,
            Cond::Slt => signed_less,
            Cond::Sle => signed_less | equal,
            Cond::Ult => unsigned_less,
            Cond::Ule => unsigned_less | equal,
            _ => all ^ Orders::of(cond.negated()).0,
        })
    }
}

#[derive(Default)]
struct Context {
    ranges: Scoped<Value, Range>,
    orders: Scoped<(Value, Value), Orders>,
    /// The outcomes that comparing two floats can still have, as in the number of a [`FloatCond`].
    outcomes: Scoped<(Value, Value), u8>,
}

impl Knowledge for Context {
    fn range(&self, function: &Function, value: Value) -> Option<Range> {
        Some(self.ranges.get(value).unwrap_or(Range::of(function, value)))
    }

    fn decide(&self, function: &Function, cond: Cond, a: Value, b: Value) -> Option<bool> {
        if planted(Bug::NonNullIsUnequal)
            && matches!(cond, Cond::Eq | Cond::Ne)
            && matches!(function.as_constant(b), Some(Constant::Symbol(_)))
            && self.ranges.get(a).is_some_and(|range| !range.contains(0))
        {
            return Some(cond == Cond::Ne);
        }
        let by_order = self.orders.get((a, b)).and_then(|Orders(possible)| {
            let possible = possible & self.by_signs(function, a, b).0;
            match possible & Orders::of(cond).0 {
                0 => Some(false),
                holding => (holding == possible).then_some(true),
            }
        });
        by_order.or_else(|| self.range(function, a)?.decide(cond, self.range(function, b)?))
    }
}

impl Context {
    fn enter(&mut self, depth: usize, function: &Function, facts: &[Fact]) {
        self.ranges.enter(if planted(Bug::FactOutlivesArm) { usize::MAX } else { depth });
        self.orders.enter(depth);
        self.outcomes.enter(depth);
        facts.iter().for_each(|&fact| self.learn(function, fact));
        for &Fact { cond, lhs, rhs } in facts.iter().filter(|_| planted(Bug::LengthNeverNegative)) {
            if cond == Cond::Ult && !function.is_constant(lhs) && is_checked_length(function, rhs) {
                self.ranges.set(lhs, Range::new(function.ty(lhs), 0, function.ty(lhs).mask() / 2));
            }
        }
    }

    /// The orders that the signs of `a` and `b` allow. If `a` is not negative and is less than `b` as
    /// signed, then it is also less as unsigned.
    fn by_signs(&self, function: &Function, a: Value, b: Value) -> Orders {
        let unless = |value: Value, conds: [Cond; 2]| {
            let range = self.range(function, value);
            let zero = Range::only(function.ty(value), 0);
            match range.and_then(|range| range.decide(Cond::Sge, zero)) {
                Some(true) => !(Orders::of(conds[0]).0 & Orders::of(conds[1]).0),
                _ => u8::MAX,
            }
        };
        Orders(unless(a, [Cond::Slt, Cond::Ugt]) & unless(b, [Cond::Sgt, Cond::Ult]))
    }

    /// Learns from a fact that gives the result of a comparison of floats.
    fn learn_of_floats(
        &mut self,
        function: &Function,
        Fact { cond, lhs, rhs }: Fact,
    ) -> Option<()> {
        let test = function.definition(lhs)?;
        let (Op::FloatCompare(tested), &[a, b]) = (function.op(test), function.operands(test))
        else {
            return None;
        };
        let shown = match (cond, function.as_int(rhs)?) {
            (Cond::Eq, 1) => tested,
            (Cond::Eq, _) if planted(Bug::UnorderedForgotten) => {
                FloatCond::from_outcomes(tested.negated() as u8 & FloatCond::Ord as u8)?
            }
            (Cond::Eq, _) => tested.negated(),
            _ => return None,
        };
        for (pair, shown) in [((a, b), shown), ((b, a), shown.swapped())] {
            self.outcomes.set(pair, self.outcomes.get(pair).unwrap_or(u8::MAX) & shown as u8);
        }
        Some(())
    }

    fn decide_floats(&self, cond: FloatCond, a: Value, b: Value) -> Option<bool> {
        let possible = self.outcomes.get((a, b))?;
        match possible & cond as u8 {
            0 => Some(false),
            holding => (holding == possible).then_some(true),
        }
    }

    fn learn(&mut self, function: &Function, fact: Fact) {
        self.learn_of_floats(function, fact);
        for Fact { cond, lhs, rhs } in
            fact.both_ways().into_iter().filter(|fact| !function.is_constant(fact.lhs))
        {
            let ranges = self.range(function, lhs).zip(self.range(function, rhs));
            if let Some(range) = ranges
                .and_then(|(own, other)| own.given(cond, other))
                .filter(|range| !range.is_full())
            {
                self.ranges.set(lhs, range);
            }
            let known = self.orders.get((lhs, rhs)).map_or(u8::MAX, |known| known.0);
            self.orders.set((lhs, rhs), Orders(known & Orders::of(cond).0));
        }
    }

    /// Whether anything has been learned about the operands of `inst`. Folding plain constants is left
    /// to other passes.
    fn bears_on(&self, function: &Function, inst: Inst) -> bool {
        let operands = function.data_operands(inst);
        operands.iter().any(|&operand| self.ranges.get(operand).is_some())
            || matches!(*operands, [a, b] if self.orders.get((a, b)).is_some() || self.outcomes.get((a, b)).is_some())
    }

    fn substitute(&self, function: &mut Function, inst: Inst, index: usize) {
        if let Some(range) = self.ranges.get(function.operands(inst)[index])
            && let Some(bits) = range.constant()
            && allow(KNOWN_OPERAND)
        {
            let constant = function.int(range.ty(), bits);
            function.set_operand(inst, index, constant);
        }
    }
}

/// Whether some bounds check has `value` as its length. A constant does not count.
fn is_checked_length(function: &Function, value: Value) -> bool {
    let checks =
        |inst: Inst| function.op(inst) == Op::CheckBounds && function.operands(inst)[1] == value;
    !function.is_constant(value) && function.insts().any(checks)
}

pub(super) fn run(function: &mut Function, analyses: &mut Analyses) {
    let (facts, dominators) = (EdgeFacts::of(function), analyses.dominators(function.cfg()));
    let names = Names {
        value: SETTLED_TEST,
        check: SETTLED_CHECK,
        division: TESTED_DIVISOR,
        edge: EXCLUDED_EDGE,
    };
    let mut walk = Walk {
        context: Context::default(),
        settlement: Settlement::new(names),
        scheduler: Scheduler::default(),
    };
    let mut leaked = Vec::new();
    for &block in dominators.preorder() {
        let depth = dominators.depth(block);
        walk.context.enter(depth, function, facts.on_entry(function.cfg(), &dominators, block));
        leaked.iter().for_each(|&fact| walk.context.learn(function, fact));
        walk.block(function, block);
        if planted(Bug::GuardOutlivesArm) {
            leaked.extend(asserted_equality(function, &facts, block));
        }
        for edge in snapshot(function.cfg().out_edges(block)) {
            walk.context.enter(depth + 1, function, facts.on(edge));
            walk.phi_inputs(function, edge);
        }
    }
    walk.settlement.apply(function, analyses);
}

/// The equality with a constant that the branch of `block` asserts, by trapping where it does not hold.
fn asserted_equality(function: &Function, facts: &EdgeFacts, block: Block) -> Option<Fact> {
    let &[a, b] = function.cfg().out_edges(block) else { return None };
    let traps = |edge: Edge| {
        matches!(function.op(function.terminator(function.cfg().target(edge))), Op::Trap(_))
    };
    let (passed, _) = [(a, b), (b, a)].into_iter().find(|&(_, failed)| traps(failed))?;
    facts.on(passed).iter().flat_map(|fact| fact.both_ways()).find(|fact| {
        fact.cond == Cond::Eq && function.ty(fact.lhs) != Type::I1 && function.is_constant(fact.rhs)
    })
}

struct Walk {
    context: Context,
    settlement: Settlement,
    scheduler: Scheduler,
}

impl Walk {
    /// Visits a block. An operation with no effect may run before any check in its block, so those are
    /// visited first and learn nothing from the checks.
    fn block(&mut self, function: &mut Function, block: Block) {
        let (effects, others): (Vec<Inst>, Vec<Inst>) = self
            .scheduler
            .order(function, block)
            .into_iter()
            .partition(|&inst| function.op(inst).takes_memory());
        let checks_hold = !function.forks_memory(block) && !function.catches(block);
        others.into_iter().for_each(|inst| self.inst(function, inst));
        for inst in effects {
            let fact = Fact::passed(function, inst).filter(|_| checks_hold);
            if let Some(fact) = fact.filter(|_| planted(Bug::CheckSettlesItself)) {
                self.context.learn(function, fact);
            }
            self.inst(function, inst);
            if let Some(fact) = fact {
                self.context.learn(function, fact);
            }
        }
        self.inst(function, function.terminator(block));
    }

    fn inst(&mut self, function: &mut Function, inst: Inst) {
        if !self.context.bears_on(function, inst) {
            return;
        }
        let outcome = match (function.op(inst), function.operands(inst)) {
            (Op::Compare(cond), &[a, b]) => self.context.decide(function, cond, a, b),
            (Op::FloatCompare(cond), &[a, b]) => self.context.decide_floats(cond, a, b),
            _ => None,
        };
        let outcome = outcome.map(|holds| Range::only(Type::I1, holds.into()));
        self.settlement.consider(function, inst, outcome, &self.context);
        match outcome {
            Some(outcome) => self.context.ranges.set(function.result(inst), outcome),
            None => (0..function.operands(inst).len())
                .for_each(|index| self.context.substitute(function, inst, index)),
        }
    }

    fn phi_inputs(&self, function: &mut Function, edge: Edge) {
        for phi in snapshot(function.phis(function.cfg().target(edge))) {
            self.context.substitute(function, phi, function.cfg().position(edge));
        }
    }
}
