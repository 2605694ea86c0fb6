//! Works out the bits of a number that is written in LLVM IR.

use phizz_ir::{FloatKind, Type};
use phizz_llvm::Value;

use super::types::{Parts, Ty};

/// The bits of each scalar of `value`, if it is a number that suits `ty`. As in LLVM, an integer that
/// does not fit keeps its low bits.
pub(super) fn bits(value: &Value, ty: &Ty) -> Option<Vec<u128>> {
    match (value, &ty.parts) {
        (Value::Number(text), &Parts::Scalar(Type::Float(kind))) => Some(vec![float(text, kind)?]),
        (_, &Parts::Scalar(ty)) => Some(vec![integer(value, ty)?]),
        (_, Parts::Wide(parts)) => {
            let words = words(value, parts.len())?.into_iter().zip(ty.scalar_types());
            Some(words.map(|(word, ty)| u128::from(word) & ty.mask()).collect())
        }
        _ => None,
    }
}

pub(super) fn integer(value: &Value, ty: Type) -> Option<u128> {
    let bits = match *value {
        _ if !ty.is_int() => return None,
        Value::Int(number) => number as u128,
        _ => words(value, 2)?.into_iter().rfold(0, |high, word| high << 64 | u128::from(word)),
    };
    Some(bits & ty.mask())
}

/// The number that `bits` stands for as an index.
pub(super) fn signed(ty: Type, bits: u128) -> i64 {
    if ty == Type::I1 { -(bits as i64) } else { ty.to_number(bits) as i64 }
}

/// The lowest `count` words of an integer, lowest first.
fn words(value: &Value, count: usize) -> Option<Vec<u64>> {
    let text: &str = match value {
        Value::Int(number) => {
            return Some(
                (0..count).map(|index| (number >> (64 * index).min(127)) as u64).collect(),
            );
        }
        Value::Number(text) => text,
        _ => return None,
    };
    let (digits, radix) = match text.strip_prefix("u0x") {
        Some(digits) => (digits, 16),
        None => (text.strip_prefix('-').unwrap_or(text), 10),
    };
    let mut words = vec![0_u64; count];
    let mut multiply_add = |factor: u64, flip: u64, mut carry: u64| {
        words
            .iter_mut()
            .for_each(|word| (*word, carry) = (*word ^ flip).carrying_mul(factor, carry));
    };
    for digit in digits.chars() {
        multiply_add(radix.into(), 0, digit.to_digit(radix)?.into());
    }
    if text.starts_with('-') {
        multiply_add(1, u64::MAX, 1);
    }
    Some(words)
}

/// A float is written as a `double`, or as its own bits after a letter that names its type.
fn float(text: &str, kind: FloatKind) -> Option<u128> {
    let hexadecimal = |prefix: &str| u128::from_str_radix(text.strip_prefix(prefix)?, 16).ok();
    let double = || match hexadecimal("0x") {
        Some(bits) => u64::try_from(bits).ok(),
        None => text.parse().ok().map(f64::to_bits),
    };
    let bits = match kind {
        FloatKind::F64 => double()?.into(),
        FloatKind::F32 => narrowed(double()?, 8, 23)?,
        FloatKind::F16 => hexadecimal("0xH").or_else(|| narrowed(double()?, 5, 10))?,
        FloatKind::Bf16 => hexadecimal("0xR").or_else(|| narrowed(double()?, 8, 7))?,
        FloatKind::F80 if text.len() == 23 => hexadecimal("0xK")?,
        // The low word is written first.
        FloatKind::F128 if text.len() == 35 => hexadecimal("0xL")?.rotate_left(64),
        _ => return None,
    };
    Some(bits & Type::Float(kind).mask())
}

/// Converts a `double` to a format with these widths, if that loses nothing.
fn narrowed(double: u64, exponent_width: u32, fraction_width: u32) -> Option<u128> {
    let (sign, exponent, fraction) =
        (double >> 63, (double >> 52 & 0x7ff) as i64, double << 12 >> 12);
    let highest = (1_i64 << exponent_width) - 1;
    let (exponent, digits, extra_shift) = match exponent - 1023 + highest / 2 {
        _ if exponent == 0x7ff => (highest, fraction, 0),
        _ if exponent == 0 && fraction == 0 => (0, 0, 0),
        biased if biased >= highest => return None,
        biased @ 1.. => (biased, fraction, 0),
        subnormal => (0, fraction | 1 << 52, 1 - subnormal),
    };
    let shift = 52 - fraction_width + extra_shift as u32;
    let kept = digits.checked_shr(shift).filter(|kept| kept << shift == digits)?;
    Some(((sign << exponent_width | exponent as u64) << fraction_width | kept).into())
}
