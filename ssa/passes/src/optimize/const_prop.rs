//! `const-prop`: replaces an instruction by its result, where constants decide that result.
//!
//! It handles operands that are all constant (`2 + 3`), neutral and absorbing constants (`x + 0`,
//! `x * 0`), repeated operands (`x - x`), and checks that cannot fail. An operation that would trap is
//! kept, so the trap still happens. The pass is pessimistic: it assumes nothing about a loop's Φ until
//! every other input is known.

use std::cmp::Ordering;

use phizz_ir::{Binary, Cond, Constant, FloatCond, Function, Inst, Op, Type, Value};

use super::fold::{compare, folded, is_safe_constant};
use super::fold_floats::{decide, number};
use crate::analysis::{Analyses, Scheduler, reverse_postorder};
use crate::meter::{RewriteKind, allow};
use crate::plant::{Bug, planted};
use crate::update::Substitution;

crate::rewrite_kinds! {
    FOLDED_ARITHMETIC "folded arithmetic";
    FOLDED_COMPARISON "folded comparison";
    FOLDED_DIVISION "folded division";
    CONSTANT_COPY "constant copy";
    CONSTANT_PHI "constant Φ";
    NEUTRAL_OR_ABSORBING_CONSTANT "neutral or absorbing constant";
    REPEATED_OPERAND "repeated operand";
    DECIDED_SELECT "decided select";
    DECIDED_COMPARISON "decided comparison";
    CHECK_THAT_PASSES "check that passes";
    SAFE_DIVISOR "safe divisor";
}

pub(super) fn run(function: &mut Function, _: &mut Analyses) {
    let mut order = Scheduler::default().all(function, &reverse_postorder(function.cfg()));
    let mut substitution = Substitution::default();
    loop {
        let before = order.len();
        order.retain(|&inst| !simplify(function, inst, &mut substitution));
        // Only a Φ can read something that comes later in the order.
        let is_ready = |&inst: &Inst| constant_phi(function, inst, &mut substitution).is_some();
        if order.len() == before || !order.iter().any(is_ready) {
            return substitution.apply(function);
        }
    }
}

/// Returns the constant, if `inst` is a Φ whose inputs are only that constant and the Φ itself.
fn constant_phi(function: &Function, inst: Inst, substitution: &mut Substitution) -> Option<Value> {
    if function.op(inst) != Op::Phi {
        return None;
    }
    let inputs = function.operands(inst).iter().map(|&input| substitution.resolve(input));
    let mut others = inputs.filter(|&input| input != function.result(inst));
    others.next().filter(|&first| function.is_constant(first) && others.all(|input| input == first))
}

/// Simplifies `inst`, and returns whether it was removed.
fn simplify(function: &mut Function, inst: Inst, substitution: &mut Substitution) -> bool {
    substitution.update(function, inst);
    let phi = constant_phi(function, inst, substitution).map(|value| (value, CONSTANT_PHI));
    if check_passes(function, inst) && allow(CHECK_THAT_PASSES) {
        substitution.replace(function, inst, &[]);
    } else if let Some((value, kind)) =
        phi.or_else(|| computed(function, inst)).or_else(|| identity(function, inst))
        && allow(kind)
    {
        substitution.replace(function, inst, &[value]);
    } else if let (Op::Divide(op), &[dividend, divisor]) =
        (function.op(inst), function.data_operands(inst))
        && is_safe_constant(function, op, divisor)
        && allow(SAFE_DIVISOR)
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
        (Op::CheckBounds, &[index, length]) => {
            function.as_int(index).zip(function.as_int(length)).is_some_and(|(index, length)| {
                index < length || index == length && planted(Bug::BoundInclusive)
            })
        }
        (Op::CheckNonNull, &[address]) => {
            matches!(function.as_constant(address), Some(Constant::Symbol(_) | Constant::Slot(_)))
        }
        _ => false,
    }
}

/// A value that equals an instruction's result, and the kind of rewrite that found it.
type Rewrite = (Value, RewriteKind);

/// The result of an instruction whose operands are all numbers.
fn computed(function: &mut Function, inst: Inst) -> Option<Rewrite> {
    let kind = match function.op(inst) {
        Op::Compare(_) | Op::FloatCompare(_) => FOLDED_COMPARISON,
        Op::Divide(_) | Op::DivideUnchecked(_) => FOLDED_DIVISION,
        Op::Copy => CONSTANT_COPY,
        _ => FOLDED_ARITHMETIC,
    };
    Some((folded(function, inst)?, kind))
}

/// The result of an instruction that some of its operands decide.
fn identity(function: &mut Function, inst: Inst) -> Option<Rewrite> {
    let (op, ty) = (function.op(inst), function.ty(*function.data_results(inst).first()?));
    Some(match (op, function.data_operands(inst)) {
        (Op::Copy, &[source]) if function.is_constant(source) => (source, CONSTANT_COPY),
        (Op::Freeze, &[source]) if function.as_int(source).is_some() => (source, CONSTANT_COPY),
        (Op::PtrAdd, &[base, offset]) if function.as_int(offset) == Some(0) => {
            (base, NEUTRAL_OR_ABSORBING_CONSTANT)
        }
        (Op::Select, &[_, then, otherwise]) if are_the_same(function, then, otherwise) => {
            (then, REPEATED_OPERAND)
        }
        (Op::Select, &[condition, then, otherwise]) => {
            (if function.as_int(condition)? == 1 { then } else { otherwise }, DECIDED_SELECT)
        }
        (Op::Compare(cond), &[a, b]) => {
            let holds = decided_comparison(function, cond, a, b)?;
            (function.int(Type::I1, holds.into()), DECIDED_COMPARISON)
        }
        (Op::FloatCompare(cond), &[a, b]) => {
            let holds = decided_float_comparison(function, cond, a, b)
                .or_else(|| decided_float_comparison(function, cond.swapped(), b, a))?;
            (function.int(Type::I1, holds.into()), DECIDED_COMPARISON)
        }
        (Op::Binary(Binary::Sub | Binary::Xor), &[a, b]) if a == b => {
            (function.int(ty, 0), REPEATED_OPERAND)
        }
        (Op::Binary(Binary::And | Binary::Or), &[a, b]) if a == b => (a, REPEATED_OPERAND),
        (Op::Binary(binary), &[a, b]) => {
            let commutes = op.swapped().is_some()
                || binary == Binary::Sub && planted(Bug::SubtractionCommutes);
            let mirrored = with_constant(function, binary, b, a).filter(|_| commutes);
            (with_constant(function, binary, a, b).or(mirrored)?, NEUTRAL_OR_ABSORBING_CONSTANT)
        }
        _ => return None,
    })
}

/// The result of `value op constant`, if the constant is neutral or absorbing.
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

/// The outcome of comparing a float with itself, with an infinity or with a NaN, if it is always the same.
fn decided_float_comparison(
    function: &Function,
    cond: FloatCond,
    a: Value,
    b: Value,
) -> Option<bool> {
    if a == b {
        return decide(cond, [Some(Ordering::Equal), None]);
    }
    let bound = as_float(function, b).filter(|bound| !bound.is_finite())?;
    let of_a_number = 0.0_f64.partial_cmp(&bound);
    if planted(Bug::BelowInfinity) {
        return decide(cond, [of_a_number]);
    }
    decide(cond, [of_a_number, bound.partial_cmp(&bound), None])
}

fn as_float(function: &Function, value: Value) -> Option<f64> {
    number(function.ty(value), function.as_int(value)?)
}

fn are_the_same(function: &Function, a: Value, b: Value) -> bool {
    let are_equal = || as_float(function, a).is_some_and(|a| Some(a) == as_float(function, b));
    a == b || planted(Bug::SelectOfZeros) && are_equal()
}
