//! The optimizer's arithmetic on `f32` and `f64` constants. Like [the rest](super::fold), it shares no code with
//! the interpreter.
//!
//! It computes in `f64`, which has more than twice the precision of an `f32`. So rounding a sum, a product, a
//! quotient or a root a second time does no harm (Figueroa, "When Is Double Rounding Innocuous?").
//!
//! Arithmetic that gives a NaN is not folded. Its bits are free, and an analysis may rely on a folded value
//! while the instruction stays and makes another.

use std::cmp::Ordering;

use phizz_ir::{FloatCond, FloatConversion, FloatOp, Op, Type};

use crate::plant::{Bug, planted};

/// The result of an operation on floats whose first operand is a `from`, as a constant of type `to`.
pub(super) fn fold(op: Op, from: Type, to: Type, operands: &[u128]) -> Option<u128> {
    let operand = |index: usize| number(from, *operands.get(index)?);
    match op {
        Op::Float(FloatOp::Neg) if planted(Bug::NegatedBySubtraction) => {
            bits(to, 0.0 - operand(0)?)
        }
        Op::Float(op) if op.is_bitwise() => Some(with_sign(op, to, operands)),
        Op::Float(FloatOp::Fma) if to == Type::F32 => {
            let [a, b, c] = [operand(0)?, operand(1)?, operand(2)?].map(|it| it as f32);
            bits(to, a.mul_add(b, c).into())
        }
        Op::Float(op) => bits(to, arithmetic(op, operand(0)?, operand)?),
        Op::FloatCompare(cond) => Some(holds(cond, operand(0)?.partial_cmp(&operand(1)?)).into()),
        Op::FloatConvert(op) => convert(op, from, to, operands[0]),
        _ => None,
    }
}

/// The number that a constant of type `ty` stands for.
pub(crate) fn number(ty: Type, bits: u128) -> Option<f64> {
    match ty {
        Type::F32 => Some(f32::from_bits(bits as u32).into()),
        Type::F64 => Some(f64::from_bits(bits as u64)),
        _ => None,
    }
}

/// The constant of type `ty` that is nearest to `number`, unless that is a NaN.
pub(crate) fn bits(ty: Type, number: f64) -> Option<u128> {
    match ty {
        _ if number.is_nan() => None,
        Type::F32 => Some((number as f32).to_bits().into()),
        Type::F64 => Some(number.to_bits().into()),
        _ => None,
    }
}

/// Whether `cond` holds of two floats that compare as `order` says.
pub(super) fn holds(cond: FloatCond, order: Option<Ordering>) -> bool {
    use FloatCond::*;
    let Some(order) = order else { return matches!(cond, Uno | Ueq | Une | Ult | Ule | Ugt | Uge) };
    match cond {
        Oeq | Ueq => order.is_eq(),
        One | Une => order.is_ne(),
        Olt | Ult => order.is_lt(),
        Ole | Ule => order.is_le(),
        Ogt | Ugt => order.is_gt(),
        Oge | Uge => order.is_ge(),
        Ord | Uno => cond == Ord,
    }
}

/// The outcome of `cond`, if it is the same for each of the `possible` orders.
pub(super) fn decide(
    cond: FloatCond,
    possible: impl IntoIterator<Item = Option<Ordering>>,
) -> Option<bool> {
    let mut outcomes = possible.into_iter().map(|order| holds(cond, order));
    outcomes.next().filter(|&first| outcomes.all(|outcome| outcome == first))
}

fn with_sign(op: FloatOp, ty: Type, operands: &[u128]) -> u128 {
    let magnitude = ty.mask() >> 1;
    let sign = match op {
        FloatOp::Neg => !operands[0],
        FloatOp::Abs => 0,
        _ => operands[1],
    };
    operands[0] & magnitude | sign & !magnitude
}

fn arithmetic(op: FloatOp, a: f64, operand: impl Fn(usize) -> Option<f64>) -> Option<f64> {
    Some(match op {
        FloatOp::Add => a + operand(1)?,
        FloatOp::Sub => a - operand(1)?,
        FloatOp::Mul => a * operand(1)?,
        FloatOp::Div => a / operand(1)?,
        FloatOp::Rem => a % operand(1)?,
        FloatOp::Sqrt => a.sqrt(),
        FloatOp::Fma => a.mul_add(operand(1)?, operand(2)?),
        FloatOp::Floor => a.floor(),
        FloatOp::Ceil => a.ceil(),
        FloatOp::Trunc => a.trunc(),
        FloatOp::Nearest if planted(Bug::TiesRoundedAway) => a.round(),
        FloatOp::Nearest => a.round_ties_even(),
        FloatOp::Minimum | FloatOp::Maximum => {
            let b = operand(1)?;
            let is_tie = a.partial_cmp(&b)?.is_eq() && planted(Bug::FirstZeroIsLeast);
            if is_tie || a.total_cmp(&b).is_lt() == (op == FloatOp::Minimum) { a } else { b }
        }
        _ => return None,
    })
}

fn convert(op: FloatConversion, from: Type, to: Type, operand: u128) -> Option<u128> {
    let unused = 128 - if from.is_int() { from.width() } else { to.width() };
    match op {
        FloatConversion::Extend | FloatConversion::Narrow => bits(to, number(from, operand)?),
        FloatConversion::FromUnsigned => bits(to, rounded(to, operand)),
        FloatConversion::FromSigned => {
            let signed = (operand << unused) as i128 >> unused;
            bits(to, rounded(to, signed.unsigned_abs()).copysign(signed as f64))
        }
        FloatConversion::ToUnsigned => Some((number(from, operand)? as u128).min(to.mask())),
        FloatConversion::ToSigned => {
            let whole = number(from, operand)? as i128;
            Some(whole.clamp(i128::MIN >> unused, i128::MAX >> unused) as u128)
        }
    }
}

/// An integer may have more bits than an `f64` keeps, so it has to be rounded straight to `ty`.
fn rounded(ty: Type, integer: u128) -> f64 {
    match ty {
        Type::F32 if !planted(Bug::RoundedTwice) => (integer as f32).into(),
        _ => integer as f64,
    }
}
