//! Global value numbering by optimistic iteration (Simpson, "Value-Driven Redundancy Elimination").
//!
//! The first round assumes that each loop's Φ keeps its initial value. Later rounds separate the values
//! that turn out to differ. Values that still share a number at the end are equal on every trip. For
//! example, two counters that both start at 0 and step by 1 get one number.
//!
//! Two values with one number are equal wherever the definition of one dominates that of the other. A
//! memory state is numbered by what memory holds, so two loads can match across an effect that writes
//! nothing.

use std::hash::{Hash, Hasher};

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::{PackedOption, ReservedValue};
use indexmap::IndexMap;
use phizz_ir::{
    Block, Conversion, Edge, Effect, FloatClasses, Function, Inst, Op, Type, Value, side_table,
};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::{Dominators, Scheduler};
use crate::plant::{Bug, planted};

/// The most optimistic rounds to try. A chain of Φs that copy each other needs a round for each link.
/// Past this limit, numbering starts again and assumes nothing about loops.
const MOST_ROUNDS: usize = 16;

/// Everything that decides what an instruction yields.
#[derive(PartialEq, Eq)]
pub struct Expression {
    pub op: Op,
    /// The result type. Two loads or conversions of the same operand may differ in nothing else.
    pub ty: Type,
    /// Φs with the same inputs agree only if they are in the same block.
    pub block: Option<Block>,
    pub operands: SmallVec<[Value; 4]>,
}

impl Clone for Expression {
    /// A `SmallVec` would clone its items one by one.
    fn clone(&self) -> Expression {
        Expression { operands: SmallVec::from_slice(&self.operands), ..*self }
    }
}

impl Hash for Expression {
    /// The rest seldom tells two expressions apart, and costs more to hash than to compare.
    fn hash<H: Hasher>(&self, state: &mut H) {
        (std::mem::discriminant(&self.op), self.block).hash(state);
        self.operands.iter().for_each(|operand| operand.hash(state));
    }
}

impl Expression {
    #[inline]
    pub fn new(mut op: Op, ty: Type, values: impl IntoIterator<Item = Value>) -> Expression {
        let mut operands: SmallVec<[Value; 4]> = SmallVec::new();
        values.into_iter().for_each(|value| operands.push(value));
        if op == Op::Convert(Conversion::Sext) && planted(Bug::ConversionSign) {
            op = Op::Convert(Conversion::Zext);
        }
        if let Some(swapped) = op.swapped().or(planted(Bug::EverythingCommutes)
            .then_some(op)
            .filter(|op| matches!(op, Op::Binary(_))))
            && operands[0] > operands[1]
        {
            op = swapped;
            operands.swap(0, 1);
        }
        Expression { op, ty, block: None, operands }
    }
}

/// The number of each value. A number is itself a value: the first member of its class.
pub struct Numbering {
    numbers: SecondaryMap<Value, PackedOption<Value>>,
    table: IndexMap<Expression, Value, FxBuildHasher>,
    /// Whether memory never forks. If it does, an effect that is scheduled first may not run first.
    effects_are_ordered: bool,
}

impl Numbering {
    pub fn of(function: &Function, dominators: &Dominators) -> Numbering {
        let order = Scheduler::default().all(function, dominators.preorder());
        Numbering::in_order(function, dominators, &order)
    }

    /// `order` holds the [scheduled](Scheduler::all) instructions of the dominator tree's preorder.
    pub(crate) fn in_order(
        function: &Function,
        dominators: &Dominators,
        order: &[Inst],
    ) -> Numbering {
        let cfg = function.cfg();
        let edges = dominators.preorder().iter().flat_map(|&block| cfg.out_edges(block)).copied();
        let inputs = |edge: Edge| {
            function.phis(cfg.target(edge)).iter().map(move |&phi| function.phi_input(phi, edge))
        };
        // One round reaches the next only through these values. Once they keep their numbers, all do.
        let retreating = edges.filter(|&edge| dominators.is_retreating(cfg, edge));
        let mut carried =
            Vec::from_iter(retreating.flat_map(inputs).map(|input| (input, None.into())));

        let mut numbering = Numbering::unstarted(function);
        for round in 1..=MOST_ROUNDS {
            let has_changed = numbering.round(function, dominators, order, true);
            let mut will_change = round == MOST_ROUNDS;
            for (input, number) in &mut carried {
                will_change |= std::mem::replace(number, numbering.numbers[*input]) != *number;
            }
            if !(has_changed && will_change) || planted(Bug::OptimismUnchecked) {
                return numbering;
            }
        }
        numbering.numbers.clear();
        numbering.round(function, dominators, order, false);
        numbering
    }

    /// An empty numbering, for an analysis that [visits](Numbering::visit) the instructions itself.
    pub(crate) fn unstarted(function: &Function) -> Numbering {
        let effects_are_ordered = !function.forks_memory_anywhere();
        let table = IndexMap::with_capacity_and_hasher(function.inst_capacity(), FxBuildHasher);
        Numbering { numbers: side_table(function.value_capacity()), table, effects_are_ordered }
    }

    pub(crate) fn mark(&self) -> usize {
        self.table.len()
    }

    /// Drops the expressions that were added since `mark`, by a round that proved too optimistic.
    pub(crate) fn forget_since(&mut self, mark: usize) {
        self.table.truncate(mark);
    }

    pub(crate) fn unnumber(&mut self, function: &Function, insts: &[Inst]) {
        insts
            .iter()
            .flat_map(|&inst| function.results(inst))
            .for_each(|&result| self.numbers[result] = None.into());
    }

    pub fn number(&self, value: Value) -> Value {
        self.numbers[value].expand().unwrap_or(value)
    }

    pub fn find(&self, expression: &Expression) -> Option<Value> {
        self.table.get(expression).copied()
    }

    /// The number of `expression`, which is `fresh` if it has none yet.
    pub fn intern(&mut self, expression: Expression, fresh: impl FnOnce() -> Value) -> Value {
        *self.table.entry(expression).or_insert_with(fresh)
    }

    /// Puts a new value in a class.
    pub fn set(&mut self, value: Value, number: Value) {
        self.numbers[value] = number.into();
    }

    /// The expression that `inst` computes or checks, if repeating it is sure to give the same outcome.
    /// A `freeze` has none, because each may choose a different value.
    pub fn expression(&self, function: &Function, inst: Inst) -> Option<Expression> {
        let op = function.op(inst);
        let operands = match op.effect() {
            _ if op.is_terminator()
                || matches!(op, Op::Phi | Op::Sync | Op::Freeze | Op::Copy | Op::Pi(_)) =>
            {
                return None;
            }
            Effect::None | Effect::Pinned => function.operands(inst),
            Effect::Reads if self.effects_are_ordered => function.operands(inst),
            Effect::Traps if function.is_caught(inst) && !planted(Bug::CaughtCheckPassed) => {
                return None;
            }
            Effect::Traps if self.effects_are_ordered || planted(Bug::ForkedCheckIsFirst) => {
                function.data_operands(inst)
            }
            Effect::Writes
                if planted(Bug::CallsShareNumber)
                    && op == Op::Call
                    && function.data_results(inst).len() == 1 =>
            {
                function.data_operands(inst)
            }
            _ => return None,
        };
        let operands = match op {
            Op::CheckNonNull if planted(Bug::FarCheckCoversBase) => {
                far_base(function, operands[0]).unwrap_or(operands)
            }
            _ => operands,
        };
        let are_zeros_one = planted(Bug::ZerosShareNumber);
        let number = |&operand: &Value| {
            let is_any_zero = are_zeros_one && is_float_zero(function, operand);
            if is_any_zero { Value::reserved_value() } else { self.number(operand) }
        };
        Some(Expression::new(op, function.ty(function.result(inst)), operands.iter().map(number)))
    }

    /// Numbers every instruction once, and returns whether any number changed.
    fn round(
        &mut self,
        function: &Function,
        dominators: &Dominators,
        order: &[Inst],
        is_optimistic: bool,
    ) -> bool {
        self.table.clear();
        let is_live = |edge: Edge| dominators.is_reachable(function.cfg().source(edge));
        order
            .iter()
            .filter(|&&inst| self.visit(function, inst, None, is_live, is_optimistic))
            .count()
            > 0
    }

    /// Numbers the results of `inst`, and returns whether any number changed. A caller that has already
    /// worked out the number of the data result passes it as `known`.
    pub(crate) fn visit(
        &mut self,
        function: &Function,
        inst: Inst,
        known: Option<Value>,
        is_live: impl Fn(Edge) -> bool,
        is_optimistic: bool,
    ) -> bool {
        let (op, step, mut has_changed) = (function.op(inst), function.memory_step(inst), false);
        for &result in function.results(inst) {
            let number = match (op, step, known) {
                (_, Some((before, after)), _) if after == result => {
                    if leaves_memory_alone(op) {
                        self.number(before)
                    } else {
                        after
                    }
                }
                (_, _, Some(known)) => known,
                (Op::Phi, ..) => self.number_phi(function, inst, &is_live, is_optimistic),
                (Op::Copy | Op::Pi(_), ..) => self.number(function.operands(inst)[0]),
                _ => self
                    .expression(function, inst)
                    .map_or(result, |expression| self.intern(expression, || result)),
            };
            has_changed |=
                std::mem::replace(&mut self.numbers[result], number.into()) != number.into();
        }
        has_changed
    }

    fn number_phi(
        &mut self,
        function: &Function,
        phi: Inst,
        is_live: impl Fn(Edge) -> bool,
        is_optimistic: bool,
    ) -> Value {
        let (result, block, unseen) =
            (function.result(phi), function.block_of(phi), Value::reserved_value());
        let input = |edge| {
            let input = function.phi_input(phi, edge);
            let is_unseen = is_optimistic
                && self.numbers[input].is_none()
                && function.definition(input).is_some();
            if is_unseen { unseen } else { self.number(input) }
        };
        let mut operands: SmallVec<[Value; 4]> = SmallVec::new();
        let edges = function.cfg().in_edges(block.expect("the Φ is in a block")).iter().copied();
        edges.filter(|&edge| is_live(edge)).for_each(|edge| operands.push(input(edge)));
        let mut seen = operands.iter().filter(|&&number| number != unseen);
        match seen.next() {
            Some(&first) if seen.all(|&number| number == first) => first,
            _ => {
                let block = block.filter(|_| !planted(Bug::PhisOfTwoBlocks));
                self.intern(
                    Expression { op: Op::Phi, ty: function.ty(result), block, operands },
                    || result,
                )
            }
        }
    }
}

/// The operand that `address` is a page or more past, which a planted bug takes for the address itself.
fn far_base(function: &Function, address: Value) -> Option<&[Value]> {
    let sum = function.definition(address).filter(|&it| function.op(it) == Op::PtrAdd)?;
    let (base, offset) = function.operands(sum).split_at(1);
    (function.as_int(offset[0])? as i64 >= 4096).then_some(base)
}

fn is_float_zero(function: &Function, value: Value) -> bool {
    let constant = function.ty(value).float_kind().zip(function.as_int(value));
    constant.is_some_and(|(kind, bits)| kind.is(FloatClasses::ZERO, bits))
}

fn leaves_memory_alone(op: Op) -> bool {
    op.effect() != Effect::Writes
        || matches!(op, Op::Output(_))
        || op == Op::Store && planted(Bug::LoadAcrossStore)
}
