//! Evaluates the operations on floats, on known operands, with IEEE 754's rounding to nearest.
//!
//! The hardware does the common work on `f32` and `f64`. A soft-float library does the rest, and the tests
//! hold it to the hardware. Where an operation allows several results this gives the plainest, and every
//! NaN that arithmetic makes is the positive quiet one. The machine adds the others.

use std::cmp::Ordering;

use phizz_ir::{FloatClasses, FloatConversion, FloatKind, FloatOp, Op, Type, with_soft_type};
use rustc_apfloat::ieee::Quad;
use rustc_apfloat::{Float, FloatConvert, Round, Status, StatusAnd};

use crate::arithmetic::signed;

/// Evaluates an operation that takes or gives a float. `from` is the type of the first operand, and operands
/// beyond its arity are ignored.
pub fn evaluate(op: Op, from: Type, to: Type, operands: [u128; 3]) -> u128 {
    let ([a, b, _], kind) = (operands, from.float_kind().or(to.float_kind()));
    let kind = kind.expect("the operation has a float");
    match op {
        Op::Float(op) => arithmetic(op, kind, operands),
        Op::FloatCompare(cond) => (cond as u8 & outcome(order(kind, a, b)) != 0).into(),
        Op::FloatClass => kind.is(FloatClasses::from_bits_retain(b as u16), a).into(),
        Op::FloatConvert(op) => convert(op, from, to, a).value,
        _ => unreachable!("`{}` is not an operation on floats", op.name()),
    }
}

/// Whether the result of `op` is the real number itself, with no rounding.
pub fn is_exact(op: Op, from: Type, to: Type, operands: [u128; 3]) -> bool {
    let status = match (op, from.float_kind()) {
        (Op::Float(op), Some(kind)) => {
            with_soft_type!(kind, Soft => soft::<Soft>(op, operands).status)
        }
        (Op::FloatConvert(op), _) => convert(op, from, to, operands[0]).status,
        _ => Status::OK,
    };
    !status.contains(Status::INEXACT)
}

/// Whether a float, once rounded toward zero, is a number that the integer type `to` has.
pub fn fits(op: FloatConversion, from: Type, to: Type, bits: u128) -> bool {
    !convert(op, from, to, bits).status.contains(Status::INVALID_OP)
}

/// How `a` compares with `b`, unless one is a NaN.
pub fn order(kind: FloatKind, a: u128, b: u128) -> Option<Ordering> {
    let rank = |bits: u128| {
        let magnitude = (bits & !kind.sign_bit()) as i128;
        let rank = if bits & kind.sign_bit() == 0 { magnitude } else { -magnitude };
        (magnitude as u128 <= kind.infinity()).then_some(rank)
    };
    Some(rank(a)?.cmp(&rank(b)?))
}

/// The bit for `order` in the number of a [`FloatCond`](phizz_ir::FloatCond).
fn outcome(order: Option<Ordering>) -> u8 {
    match order {
        Some(Ordering::Equal) => 1,
        Some(Ordering::Greater) => 2,
        Some(Ordering::Less) => 4,
        None => 8,
    }
}

/// Evaluates `$op` on the hardware's `$float`, whose bits are a `$bits`.
macro_rules! on_hardware {
    ($float:ty, $bits:ty, $op:expr, $operands:expr) => {{
        let [a, b, c] = $operands.map(|bits| <$float>::from_bits(bits as $bits));
        let result = match $op {
            FloatOp::Add => a + b,
            FloatOp::Sub => a - b,
            FloatOp::Mul => a * b,
            FloatOp::Div => a / b,
            FloatOp::Rem => a % b,
            FloatOp::Sqrt => a.sqrt(),
            FloatOp::Fma | FloatOp::MulAdd => a.mul_add(b, c),
            FloatOp::Floor => a.floor(),
            FloatOp::Ceil => a.ceil(),
            FloatOp::Trunc => a.trunc(),
            FloatOp::Nearest => a.round_ties_even(),
            FloatOp::Round => a.round(),
            _ => a,
        };
        u128::from(result.to_bits())
    }};
}

fn arithmetic(op: FloatOp, kind: FloatKind, operands @ [a, b, _]: [u128; 3]) -> u128 {
    use FloatOp::*;
    let (sign, is_nan) = (kind.sign_bit(), |bits: u128| kind.is(FloatClasses::NAN, bits));
    let bits = match (op, kind) {
        (Neg, _) => return a ^ sign,
        (Abs, _) => return a & !sign,
        (Copysign, _) => return a & !sign | b & sign,
        (MinNum | MaxNum | MinimumNum | MaximumNum, _) if is_nan(a) => b,
        (MinNum | MaxNum | MinimumNum | MaximumNum, _) if is_nan(b) => a,
        (Minimum | Maximum | MinNum | MaxNum | MinimumNum | MaximumNum, _) => {
            let wants_less = matches!(op, Minimum | MinNum | MinimumNum);
            match order(kind, a, b).map(|order| order.then((b & sign).cmp(&(a & sign)))) {
                Some(order) if order.is_lt() == wants_less => a,
                Some(_) => b,
                None => kind.nan(),
            }
        }
        (_, FloatKind::F32) => on_hardware!(f32, u32, op, operands),
        (_, FloatKind::F64) => on_hardware!(f64, u64, op, operands),
        _ => with_soft_type!(kind, Soft => soft::<Soft>(op, operands).value),
    };
    if is_nan(bits) { kind.nan() } else { bits }
}

/// Evaluates an operation that may round. Any other gives its first operand.
fn soft<F: Float>(op: FloatOp, operands: [u128; 3]) -> StatusAnd<u128> {
    let [a, b, c] = operands.map(F::from_bits);
    let whole = |round: Round| Status::OK.and(a.round_to_integral(round).value);
    let result = match op {
        FloatOp::Add => a + b,
        FloatOp::Sub => a - b,
        FloatOp::Mul => a * b,
        FloatOp::Div => a / b,
        FloatOp::Rem => a.c_fmod(b),
        FloatOp::Sqrt => square_root(a),
        FloatOp::Fma | FloatOp::MulAdd => a.mul_add(b, c),
        FloatOp::Floor => whole(Round::TowardNegative),
        FloatOp::Ceil => whole(Round::TowardPositive),
        FloatOp::Trunc => whole(Round::TowardZero),
        FloatOp::Nearest => whole(Round::NearestTiesToEven),
        FloatOp::Round => whole(Round::NearestTiesToAway),
        _ => Status::OK.and(a),
    };
    result.map(F::to_bits)
}

/// The library has no square root. Newton's method gets close, and Tuckerman's test settles the last bit: `y`
/// is the rounded root of `x` exactly when `x` lies above `y` times the float below it, and at or below `y`
/// times the float above it.
fn square_root<F: Float>(number: F) -> StatusAnd<F> {
    if number.is_negative() && !number.is_zero() {
        return Status::INVALID_OP.and(F::NAN);
    } else if !number.is_finite_non_zero() {
        return Status::OK.and(number);
    }
    // Scaling into [1, 4) keeps every product below from overflowing or vanishing.
    let half_exponent = number.ilogb().div_euclid(2);
    let x = number.scalbn(-2 * half_exponent);
    let mut y = (0..8).fold(x, |y, _| (y + (x / y).value).value.scalbn(-1));
    let is_below_x = |a: F, b: F| a.mul_add(b, -x).value < F::ZERO;
    while is_below_x(y, y.next_up().value) {
        y = y.next_up().value;
    }
    while !is_below_x(y, y.next_down().value) {
        y = y.next_down().value;
    }
    let status = if y.mul_add(y, -x).value.is_zero() { Status::OK } else { Status::INEXACT };
    status.and(y.scalbn(half_exponent))
}

fn convert(op: FloatConversion, from: Type, to: Type, bits: u128) -> StatusAnd<u128> {
    // Every other format fits in this one, so going through it rounds only once.
    let widened = |kind: FloatKind| -> Quad {
        with_soft_type!(kind, Soft => Soft::from_bits(bits).convert(&mut false).value)
    };
    match (from.float_kind().map(widened), to.float_kind()) {
        (Some(number), Some(kind)) if number.is_nan() => Status::OK.and(kind.nan()),
        (Some(number), Some(kind)) => {
            with_soft_type!(kind, Soft => number.convert(&mut false).map(Soft::to_bits))
        }
        (Some(number), None) => truncated(number, to, op == FloatConversion::ToSigned),
        (None, Some(kind)) if op == FloatConversion::FromSigned => {
            with_soft_type!(kind, Soft => Soft::from_i128(signed(from, bits)).map(Soft::to_bits))
        }
        (None, Some(kind)) => {
            with_soft_type!(kind, Soft => Soft::from_u128(bits).map(Soft::to_bits))
        }
        (None, None) => unreachable!("a conversion has a float"),
    }
}

/// Rounds toward zero and saturates.
fn truncated(number: Quad, ty: Type, is_signed: bool) -> StatusAnd<u128> {
    let most = if is_signed { ty.mask() / 2 } else { ty.mask() };
    let limit = match (number.is_negative(), is_signed) {
        (false, _) => most,
        (true, true) => most + 1,
        (true, false) => 0,
    };
    let StatusAnd { status, value: magnitude } = number.abs().to_u128(128);
    let status = if magnitude > limit { Status::INVALID_OP } else { status };
    let held = magnitude.min(limit);
    status.and(if number.is_negative() { held.wrapping_neg() & ty.mask() } else { held })
}

#[cfg(test)]
mod tests {
    use rustc_apfloat::ieee::{Double, Single};

    use super::*;

    /// Numbers near the edges of every class, with random ones between.
    fn sample(kind: FloatKind, random: &mut fastrand::Rng) -> u128 {
        let edges = [
            0,
            kind.least_normal(),
            kind.nearest(0.5),
            kind.nearest(1.0),
            kind.nearest(2.5),
            kind.infinity(),
        ];
        let bits = match random.u8(..4) {
            0 => random.u128(..),
            1 => kind.nearest(random.f64() * 8.0),
            _ => edges[random.usize(..edges.len())].wrapping_add_signed(random.i128(-2..3)),
        };
        bits & (kind.sign_bit() - 1) | if random.bool() { kind.sign_bit() } else { 0 }
    }

    #[test]
    fn the_soft_arithmetic_agrees_with_the_hardware() {
        use FloatOp::*;
        let mut random = fastrand::Rng::with_seed(1);
        for op in [Add, Sub, Mul, Div, Rem, Sqrt, Fma, Floor, Ceil, Trunc, Nearest, Round] {
            for kind in [FloatKind::F32, FloatKind::F64].repeat(3000) {
                let operands = [(); 3].map(|()| sample(kind, &mut random));
                let soft = match kind {
                    FloatKind::F32 => soft::<Single>(op, operands).value,
                    _ => soft::<Double>(op, operands).value,
                };
                let soft = if kind.is(FloatClasses::NAN, soft) { kind.nan() } else { soft };
                assert_eq!(soft, arithmetic(op, kind, operands), "{op:?} of {operands:x?}");
            }
        }
    }

    #[test]
    fn the_conversions_agree_with_the_hardware() {
        use FloatConversion::*;
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let (bits, int) =
                (sample(FloatKind::F64, &mut random), random.i64(..) >> random.u32(..64));
            let bits = if random.bool() { bits } else { (int as f64).to_bits().into() };
            let number = f64::from_bits(bits as u64);
            let of_double = |op, to| convert(op, Type::F64, to, bits).value;
            assert_eq!(of_double(ToSigned, Type::I32), (number as i32 as u32).into());
            assert_eq!(of_double(ToSigned, Type::I64), (number as i64 as u64).into());
            assert_eq!(of_double(ToUnsigned, Type::I8), (number as u8).into());
            assert_eq!(of_double(ToUnsigned, Type::Int(128)), number as u128);
            assert!(
                number.is_nan() || of_double(Narrow, Type::F32) == (number as f32).to_bits().into()
            );
            let of_int = |op| convert(op, Type::I64, Type::F32, (int as u64).into()).value;
            assert_eq!(of_int(FromSigned), (int as f32).to_bits().into());
            assert_eq!(of_int(FromUnsigned), (int as u64 as f32).to_bits().into());
        }
    }

    /// An `f64` has over twice the precision of these, so rounding its root again does no harm.
    #[test]
    fn every_square_root_of_a_16_bit_float_is_the_hardware_s() {
        for kind in [FloatKind::F16, FloatKind::Bf16] {
            for bits in 0..=kind.infinity() {
                let double =
                    convert(FloatConversion::Extend, Type::Float(kind), Type::F64, bits).value;
                let root = kind.nearest(f64::from_bits(double as u64).sqrt());
                assert_eq!(arithmetic(FloatOp::Sqrt, kind, [bits; 3]), root, "{bits:#x}");
            }
        }
    }
}
