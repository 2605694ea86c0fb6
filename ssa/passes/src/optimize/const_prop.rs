//! `const-prop`: an instruction whose result constants decide is replaced by that result.
//!
//! That covers all-constant operands, neutral and absorbing ones, an operand that occurs twice, and
//! checks that cannot fail. An operation that would trap stays. The pass is pessimistic: it knows
//! nothing of a loop's Φ until every input is known.

use phizz_ir::{Binary, Cond, Constant, Function, Inst, Op, Type, Value};
use smallvec::SmallVec;

use super::fold::{compare, fold, is_safe_divisor};
use super::phi_simplify::only_input;
use super::substitution::Substitution;
use crate::analysis::{Analyses, Scheduler, reverse_postorder};

pub(super) fn run(function: &mut Function, _: &mut Analyses) {
    let mut scheduler = Scheduler::default();
    let mut order: Vec<Inst> = Vec::with_capacity(function.inst_capacity());
    for block in reverse_postorder(function.cfg()) {
        order.extend(function.phis(block));
        order.extend(scheduler.order(function, block));
    }

    let mut substitution = Substitution::default();
    loop {
        order.retain(|&inst| !simplify(function, inst, &mut substitution));
        // Only a Φ can read something that comes later in the order.
        if !order.iter().any(|&inst| constant_phi(function, inst, &mut substitution).is_some()) {
            return substitution.apply(function);
        }
    }
}

fn constant_phi(function: &Function, inst: Inst, substitution: &mut Substitution) -> Option<Value> {
    if function.op(inst) != Op::Phi {
        return None;
    }
    only_input(function, inst, substitution).filter(|&input| function.is_constant(input))
}

/// Whether `inst` is gone.
fn simplify(function: &mut Function, inst: Inst, substitution: &mut Substitution) -> bool {
    substitution.update(function, inst);
    if check_passes(function, inst) {
        substitution.replace(function, inst, &[]);
    } else if let Some(value) =
        constant_phi(function, inst, substitution).or_else(|| result_of(function, inst))
    {
        substitution.replace(function, inst, &[value]);
    } else if let (Op::Divide(op), &[dividend, divisor]) =
        (function.op(inst), function.data_operands(inst))
        && function
            .as_int(divisor)
            .is_some_and(|bits| is_safe_divisor(op, function.ty(divisor), bits))
    {
        let block = function.block_of(inst).expect("the instruction is in a block");
        let result = function.add_version(function.result(inst));
        function.append(block, Op::DivideUnchecked(op), &[dividend, divisor], &[result]);
        substitution.replace(function, inst, &[result]);
    }
    substitution.is_removed(inst)
}

fn check_passes(function: &Function, inst: Inst) -> bool {
    match (function.op(inst), function.data_operands(inst)) {
        (Op::CheckBounds, &[index, length]) => function
            .as_int(index)
            .zip(function.as_int(length))
            .is_some_and(|(index, length)| index < length),
        (Op::CheckNonNull, &[address]) => {
            matches!(function.as_constant(address), Some(Constant::Symbol(_) | Constant::Slot(_)))
        }
        _ => false,
    }
}

/// An existing value or a constant that equals the result of `inst`.
fn result_of(function: &mut Function, inst: Inst) -> Option<Value> {
    let (op, ty) = (function.op(inst), function.ty(*function.data_results(inst).first()?));
    let operands = function.data_operands(inst);
    let known: Option<SmallVec<[u128; 3]>> = operands.iter().map(|&v| function.as_int(v)).collect();
    if let Some(bits) =
        known.and_then(|known| fold(op, function.ty(*operands.first()?), ty, &known))
    {
        return Some(function.int(ty, bits));
    }
    match (op, operands) {
        (Op::Copy, &[source]) if function.is_constant(source) => Some(source),
        (Op::Freeze, &[source]) if function.as_int(source).is_some() => Some(source),
        (Op::PtrAdd, &[base, offset]) if function.as_int(offset) == Some(0) => Some(base),
        (Op::Select, &[_, then, otherwise]) if then == otherwise => Some(then),
        (Op::Select, &[condition, then, otherwise]) => function
            .as_int(condition)
            .map(|condition| if condition == 1 { then } else { otherwise }),
        (Op::Compare(cond), &[a, b]) => decided_comparison(function, cond, a, b)
            .map(|holds| function.int(Type::I1, holds.into())),
        (Op::Binary(Binary::Sub | Binary::Xor), &[a, b]) if a == b => Some(function.int(ty, 0)),
        (Op::Binary(Binary::And | Binary::Or), &[a, b]) if a == b => Some(a),
        (Op::Binary(binary), &[a, b]) => with_constant(function, binary, a, b)
            .or_else(|| op.swapped().and_then(|_| with_constant(function, binary, b, a))),
        _ => None,
    }
}

/// `value op constant`, where the constant is neutral or absorbing.
fn with_constant(function: &Function, op: Binary, value: Value, constant: Value) -> Option<Value> {
    use Binary::*;
    let (ty, bits) = (function.ty(constant), function.as_int(constant)?);
    match op {
        Add | Sub | Or | Xor if bits == 0 => Some(value),
        Shl | Lshr | Ashr | Rotl | Rotr if bits % u128::from(ty.width()) == 0 => Some(value),
        Mul if bits == 1 => Some(value),
        And if bits == ty.mask() => Some(value),
        Mul | And if bits == 0 => Some(constant),
        Or if bits == ty.mask() => Some(constant),
        _ => None,
    }
}

fn decided_comparison(function: &Function, cond: Cond, a: Value, b: Value) -> Option<bool> {
    let ty = function.ty(a);
    if a == b {
        return Some(compare(cond, ty, 0, 0));
    }
    if matches!(cond, Cond::Eq | Cond::Ne) {
        return None;
    }
    // An ordering that agrees at both ends of the type's range agrees everywhere between.
    let bound = function.as_int(b)?;
    let lowest = if cond.is_signed() { ty.mask() / 2 + 1 } else { 0 };
    let [low, high] = [lowest, !lowest & ty.mask()].map(|end| compare(cond, ty, end, bound));
    (low == high).then_some(low)
}
