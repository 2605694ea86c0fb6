//! The optimizer's arithmetic on constants. It deliberately shares no code with the interpreter, so
//! that one mistake cannot hide in both. A test compares the two.

use phizz_ir::{Binary, Cond, Conversion, Division, Function, Inst, Op, Type, Unary, Value};

use super::fold_floats;
use crate::plant::{Bug, planted};

/// The result of `op` on constants, the first of type `from`, as a constant of type `to`. It is `None` if
/// the operation would trap, is undefined, is not arithmetic, or makes a NaN.
pub fn fold(op: Op, from: Type, to: Type, operands: &[u128]) -> Option<u128> {
    let op =
        if planted(Bug::WordsFoldedAsSigned) && from == Type::I64 { as_signed(op) } else { op };
    let bits = match (op, operands) {
        (Op::Binary(op), &[a, b]) => binary(op, from, a, b),
        (Op::Unary(op), &[a]) => unary(op, from, a),
        (Op::Compare(cond), &[a, b]) => compare(cond, from, a, b).into(),
        (Op::Divide(op) | Op::DivideUnchecked(op), &[a, b]) => divide(op, from, a, b)?,
        (Op::Convert(Conversion::Sext), &[a]) if is_negative(from, a) => a | !from.mask(),
        (Op::Convert(_) | Op::Bitcast | Op::Copy | Op::Pi(_), &[a, ..]) => a,
        (Op::Select, &[1, chosen, _] | &[_, _, chosen]) => chosen,
        _ => fold_floats::fold(op, from, to, operands)?,
    };
    Some(bits & to.mask())
}

/// The result of `inst`, if each operand is either a constant or `known`.
pub(crate) fn evaluate(
    function: &Function,
    inst: Inst,
    known: impl Fn(Value) -> Option<u128>,
) -> Option<u128> {
    let (operands, &result) = (function.data_operands(inst), function.data_results(inst).first()?);
    let mut bits = [0; 3];
    let bits = bits.get_mut(..operands.len())?;
    for (bits, &operand) in bits.iter_mut().zip(operands) {
        *bits = function.as_int(operand).or_else(|| known(operand))?;
    }
    fold(function.op(inst), function.ty(*operands.first()?), function.ty(result), bits)
}

/// The constant that `inst` yields, if all its operands are numbers.
pub(crate) fn folded(function: &mut Function, inst: Inst) -> Option<Value> {
    evaluate(function, inst, |_| None)
        .map(|bits| function.int(function.ty(function.result(inst)), bits))
}

/// The signed operation that planted bugs mistake an unsigned one for.
pub(super) fn as_signed(op: Op) -> Op {
    match op {
        Op::Compare(Cond::Ult) => Op::Compare(Cond::Slt),
        Op::Compare(Cond::Ule) => Op::Compare(Cond::Sle),
        Op::Compare(Cond::Ugt) => Op::Compare(Cond::Sgt),
        Op::Compare(Cond::Uge) => Op::Compare(Cond::Sge),
        Op::Divide(Division::Udiv) => Op::Divide(Division::Sdiv),
        Op::Divide(Division::Urem) => Op::Divide(Division::Srem),
        Op::Binary(Binary::Lshr) => Op::Binary(Binary::Ashr),
        _ => op,
    }
}

/// The identity of `op`: the right operand that leaves the left one unchanged.
pub(super) fn identity(op: Binary, ty: Type) -> u128 {
    match op {
        Binary::Mul => 1,
        Binary::And => ty.mask(),
        _ => 0,
    }
}

fn sign_bit(ty: Type) -> u128 {
    1 << (ty.width() - 1)
}

fn is_negative(ty: Type, bits: u128) -> bool {
    bits & sign_bit(ty) != 0
}

fn binary(op: Binary, ty: Type, a: u128, b: u128) -> u128 {
    let count = || (b % u128::from(ty.width())) as u32;
    let rest = || (ty.width() - count()) % ty.width();
    match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a << count(),
        Binary::Ashr if is_negative(ty, a) && !planted(Bug::FoldWithoutSign) => {
            !((a ^ ty.mask()) >> count())
        }
        Binary::Lshr | Binary::Ashr => a >> count(),
        Binary::Rotl => a << count() | a >> rest(),
        Binary::Rotr => a >> count() | a << rest(),
    }
}

fn unary(op: Unary, ty: Type, a: u128) -> u128 {
    match op {
        Unary::Neg => a.wrapping_neg(),
        Unary::Not => !a,
        Unary::Clz => (ty.width() - a.checked_ilog2().map_or(0, |top| top + 1)).into(),
        Unary::Ctz => (a | !ty.mask()).trailing_zeros().into(),
        Unary::Popcnt => a.count_ones().into(),
    }
}

pub(super) fn compare(cond: Cond, ty: Type, a: u128, b: u128) -> bool {
    // Flipping the sign bit turns signed order into unsigned order.
    let bias = if cond.is_signed() { sign_bit(ty) } else { 0 };
    let order = (a ^ bias).cmp(&(b ^ bias));
    match cond {
        Cond::Eq => order.is_eq(),
        Cond::Ne => order.is_ne(),
        Cond::Slt | Cond::Ult => order.is_lt(),
        Cond::Sle | Cond::Ule => order.is_le(),
        Cond::Sgt | Cond::Ugt => order.is_gt(),
        Cond::Sge | Cond::Uge => order.is_ge(),
    }
}

/// Whether dividing by `divisor` succeeds for every dividend. Being non-zero is not enough when
/// the division is signed, because MIN / -1 overflows.
fn is_safe_divisor(op: Division, ty: Type, divisor: u128) -> bool {
    divisor != 0 && (!op.is_signed() || divisor != ty.mask() || planted(Bug::MinOverMinusOne))
}

pub(super) fn is_safe_constant(function: &Function, op: Division, divisor: Value) -> bool {
    function.as_int(divisor).is_some_and(|bits| is_safe_divisor(op, function.ty(divisor), bits))
}

fn divide(op: Division, ty: Type, a: u128, b: u128) -> Option<u128> {
    if !is_safe_divisor(op, ty, b) && (b == 0 || a == sign_bit(ty)) {
        return None;
    }
    let negate_if =
        |negative: bool, bits: u128| if negative { bits.wrapping_neg() & ty.mask() } else { bits };
    let [a_negative, b_negative] = [a, b].map(|bits| op.is_signed() && is_negative(ty, bits));
    let (a, b) = (negate_if(a_negative, a), negate_if(b_negative, b));
    Some(match op {
        Division::Sdiv | Division::Udiv => negate_if(a_negative != b_negative, a / b),
        Division::Srem if a_negative != b_negative && planted(Bug::RemainderFloored) => {
            negate_if(b_negative, (b - a % b) % b)
        }
        Division::Srem | Division::Urem => negate_if(a_negative, a % b),
    })
}
