//! Says how simple a number is, and proposes simpler ones.

use phizz_ir::{FloatClasses, FloatKind, Type};

/// No number has a greater [`magnitude`].
pub(crate) const MAX_MAGNITUDE: usize = 129;

/// Roughly how many bits it takes to state the number.
pub(crate) fn magnitude(ty: Type, bits: u128) -> usize {
    if let Some(kind) = ty.float_kind() {
        return float_magnitude(kind, bits).min(MAX_MAGNITUDE);
    }
    let number = ty.to_number(bits);
    significant_bits(number.unsigned_abs()) + usize::from(number < 0)
}

fn significant_bits(number: u128) -> usize {
    (128 - number.leading_zeros()) as usize
}

fn float_magnitude(kind: FloatKind, bits: u128) -> usize {
    /// An infinity counts as a power of two that is this far from 1.0.
    const INFINITE: u128 = 16;
    let exponent =
        |bits: u128| (bits & kind.exponent_mask()) >> kind.exponent_mask().trailing_zeros();
    let fraction =
        (kind.precision() - 1).saturating_sub((bits & kind.fraction_mask()).trailing_zeros());
    let scale = match kind.class(bits) {
        class if FloatClasses::ZERO.contains(class) => 0,
        class if (FloatClasses::INFINITY | FloatClasses::NAN).contains(class) => INFINITE,
        _ => 1 + exponent(bits).abs_diff(exponent(kind.nearest(1.0))),
    };
    significant_bits(scale) + fraction as usize + usize::from(bits & kind.sign_bit() != 0)
}

/// Lists some numbers that are simpler than `bits`, with the simplest first.
pub(crate) fn simpler(ty: Type, bits: u128) -> Vec<u128> {
    if let Some(kind) = ty.float_kind() {
        return simpler_floats(kind, bits);
    }
    let number = ty.to_number(bits);
    let candidates = [
        0,
        1,
        2,
        -1,
        number >> 32,
        number & 0xFFFF_FFFF,
        number & 0xFF,
        number / 16,
        number / 2,
        number.wrapping_neg(),
    ];
    let is_simpler =
        |&other: &i128| other.unsigned_abs() <= number.unsigned_abs() && other != number;
    candidates.into_iter().filter(is_simpler).map(|other| other as u128 & ty.mask()).collect()
}

fn simpler_floats(kind: FloatKind, bits: u128) -> Vec<u128> {
    let plain = [0.0, -0.0, 1.0, -1.0, 2.0, 0.5, 3.0, 1.5].map(|number| kind.nearest(number));
    let cut = |kept: u32| bits & !(kind.fraction_mask() >> kept);
    let own = [
        kind.infinity(),
        kind.nan(),
        bits & !kind.sign_bit(),
        kind.nearest(1.0) | bits & (kind.sign_bit() | kind.fraction_mask()),
    ];
    let mut candidates = [&plain[..], &own, &[0, 1, 4, kind.precision() / 2].map(cut)].concat();
    candidates.retain(|&other| float_magnitude(kind, other) < float_magnitude(kind, bits));
    candidates.sort_by_key(|&other| (float_magnitude(kind, other), other));
    candidates.dedup();
    candidates
}
