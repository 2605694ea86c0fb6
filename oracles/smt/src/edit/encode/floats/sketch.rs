//! Encodes arithmetic that rounds as uninterpreted functions, which obey a few laws.
//!
//! That is enough wherever the two sides round the same numbers, and it costs next to nothing. The laws are
//! those that optimizers rely on most: of signs, of zeros and ones, and of the order of operands. Each function
//! here gives the result where that is not a NaN.

use phizz_ir::{FloatKind, FloatOp};
use z3::ast::{BV, Bool};

use super::bits::Float;
use crate::edit::encode::{apply, is_zero};

pub(super) fn arithmetic(op: FloatOp, operands: &[Float]) -> BV {
    match (op, operands) {
        (FloatOp::Add, [a, b]) => sum(a, b),
        (FloatOp::Sub, [a, b]) => sum(a, &b.negated()),
        (FloatOp::Mul, [a, b]) => product(a, b),
        (FloatOp::Div, [a, b]) => quotient(a, b),
        (FloatOp::Fma, [a, b, c]) => {
            let ([low, high], sign) = (sorted(a.magnitude(), b.magnitude()), sign_of(a, b));
            unknown("fma", a, &[&low.bvor(sign), &high, &c.bits])
        }
        (FloatOp::Sqrt | FloatOp::Rem, [a, ..]) => {
            let bits = Vec::from_iter(operands.iter().map(|operand| &operand.bits));
            signed(a, &unknown(&format!("{op:?}"), a, &bits), a.sign())
        }
        (_, [a, ..]) => signed(a, &unknown(&format!("{op:?}"), a, &[&a.bits]), a.sign()),
        (_, []) => unreachable!("an operation has an operand"),
    }
}

/// A float of the kind of `like`, of which it is known only that it is no NaN.
fn unknown(name: &str, like: &Float, arguments: &[&BV]) -> BV {
    some_number(&format!("{name}.{}", like.kind.name()), like.kind, arguments)
}

pub(super) fn some_number(name: &str, kind: FloatKind, arguments: &[&BV]) -> BV {
    let any = Float { kind, bits: apply(name, arguments, kind.width()) };
    (any.is_nan() | !any.is_proper()).ite(&any.constant(0), &any.bits)
}

fn signed(like: &Float, size: &BV, sign: BV) -> BV {
    like.with(size.clone()).magnitude().bvor(sign)
}

fn sign_of(a: &Float, b: &Float) -> BV {
    a.sign().bvxor(b.sign())
}

fn sorted(a: BV, b: BV) -> [BV; 2] {
    let is_sorted = a.bvule(&b);
    [is_sorted.ite(&a, &b), is_sorted.ite(&b, &a)]
}

fn first_of(cases: &[(Bool, BV)], otherwise: BV) -> BV {
    cases.iter().rfold(otherwise, |later, (holds, result)| holds.ite(result, &later))
}

fn sum(a: &Float, b: &Float) -> BV {
    let [low, high] = sorted(a.bits.clone(), b.bits.clone());
    let two = a.with(a.constant(a.kind.nearest(2.0)));
    let cases = [
        (a.bits.eq(&b.bits), product(a, &two)),
        (a.bits.eq(b.negated().bits), a.constant(0)),
        (a.is_zero() | b.is_infinite(), b.bits.clone()),
        (b.is_zero() | a.is_infinite(), a.bits.clone()),
    ];
    first_of(&cases, unknown("sum", a, &[&low, &high]))
}

fn product(a: &Float, b: &Float) -> BV {
    let ([low, high], one) =
        (sorted(a.magnitude(), b.magnitude()), a.constant(a.kind.nearest(1.0)));
    let cases = [
        (a.is_zero() | a.is_infinite() | b.magnitude().eq(&one), a.bits.clone()),
        (b.is_zero() | b.is_infinite() | a.magnitude().eq(&one), b.bits.clone()),
    ];
    signed(a, &first_of(&cases, unknown("product", a, &[&low, &high])), sign_of(a, b))
}

fn quotient(a: &Float, b: &Float) -> BV {
    // The exponent of a power of two's reciprocal is the opposite one. The greatest has none that is normal.
    let one = b.constant(b.kind.nearest(1.0));
    let reciprocal = b.with(one.bvadd(&one).bvsub(b.magnitude()).bvor(b.sign()));
    let is_exact = is_zero(&b.fraction())
        & !is_zero(&b.exponent())
        & b.is_finite()
        & !is_zero(&reciprocal.exponent());
    let size = unknown("quotient", a, &[&a.magnitude(), &b.magnitude()]);
    is_exact.ite(&product(a, &reciprocal), &signed(a, &size, sign_of(a, b)))
}

pub(super) fn resized(float: &Float, to: FloatKind) -> BV {
    let name = format!("{}.to.{}", float.kind.name(), to.name());
    let size = Float { kind: to, bits: some_number(&name, to, &[&float.magnitude()]) };
    let size = size.with(size.magnitude());
    float.is_negative().ite(&size.negated().bits, &size.bits)
}
