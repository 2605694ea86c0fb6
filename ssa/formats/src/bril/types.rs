//! Converts Bril's plain types and their literals to and from phizz IR.

use phizz_ir::{FloatClasses, FloatKind, Type};

/// A `char` is its code point. No other program has a use for this width, so it can be written as a `char`
/// again.
pub(super) const CHAR: Type = Type::Int(21);
/// A `char` in a program that is read to be run, since no register holds a [`CHAR`].
pub(super) const RUNNING_CHAR: Type = Type::I32;

const NAMES: [(&str, Type); 4] =
    [("int", Type::I64), ("bool", Type::I1), ("float", Type::F64), ("char", CHAR)];

pub(super) fn type_named(name: &str) -> Option<Type> {
    NAMES.iter().find(|row| row.0 == name).map(|row| row.1)
}

pub(super) fn name_of(ty: Type) -> Option<&'static str> {
    NAMES.iter().find(|row| row.1 == ty).map(|row| row.0)
}

pub(super) fn is_char(ty: Type) -> bool {
    matches!(ty, CHAR | RUNNING_CHAR)
}

/// Parses a literal, as the JSON writes it.
pub(super) fn parse_literal(ty: Type, text: &str) -> Option<u128> {
    match ty {
        Type::I64 => parse_int(text),
        Type::I1 => text.parse::<bool>().ok().map(u128::from),
        Type::F64 if text.contains(|c: char| c.is_ascii_digit()) => parse_float(text),
        _ if is_char(ty) => serde_json::from_str::<char>(text).ok().map(u128::from),
        _ => None,
    }
}

/// Parses an argument of `@main`.
pub(super) fn parse_argument(ty: Type, word: &str) -> Option<u128> {
    match ty {
        Type::F64 => parse_float(word),
        _ if is_char(ty) => word.parse::<char>().ok().map(u128::from),
        _ => parse_literal(ty, word),
    }
}

/// Writes an argument of `@main`, as the reference interpreter takes it. That takes no NaN, though phizz does.
pub fn argument(ty: Type, bits: u128) -> String {
    match ty {
        Type::I1 => (bits == 1).to_string(),
        Type::F64 if FloatKind::F64.is(FloatClasses::NAN, bits) => "NaN".to_owned(),
        Type::F64 => ty.format(bits).replace("inf", "Infinity"),
        _ if let Some(c) = char::from_u32(bits as u32).filter(|_| is_char(ty)) => c.to_string(),
        _ => ty.format(bits),
    }
}

fn parse_float(text: &str) -> Option<u128> {
    text.parse::<f64>().ok().map(|number| number.to_bits().into())
}

/// A number that is too large wraps, as the arithmetic that produced it should have.
fn parse_int(text: &str) -> Option<u128> {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    let digits =
        Some(digits.strip_suffix(".0").unwrap_or(digits)).filter(|digits| !digits.is_empty())?;
    let magnitude = digits.chars().try_fold(0_u64, |sum, digit| {
        Some(sum.wrapping_mul(10).wrapping_add(digit.to_digit(10)?.into()))
    })?;
    Some(if text.starts_with('-') { magnitude.wrapping_neg() } else { magnitude }.into())
}
