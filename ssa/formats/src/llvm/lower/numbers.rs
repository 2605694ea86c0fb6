//! Works out the bits of a number that is written in LLVM IR.

use phizz_ir::Type;
use phizz_llvm::{Value, read_float};

use super::types::{Parts, Ty};

/// The bits of each scalar of `value`, if it is a number that suits `ty`. As in LLVM, an integer that
/// does not fit keeps its low bits.
pub(super) fn bits(value: &Value, ty: &Ty) -> Option<Vec<u128>> {
    match (value, &ty.parts) {
        (Value::Number(text), &Parts::Scalar(Type::Float(kind))) => {
            Some(vec![read_float(text, kind)?])
        }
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
