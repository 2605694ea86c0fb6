//! Draws the numbers at which compilers tend to go wrong: small ones, the ends of ranges, and those near
//! a power of two.

use phizz_ir::{FloatConversion, FloatKind, Op, Type};

use crate::dice::Dice;

#[derive(Clone, Copy)]
enum Kind {
    Small,
    Boundary,
    NearPowerOfTwo,
    Random,
    Immediate,
}

/// Draws a number for a value of type `ty`. The caller keeps only its low bits. For a float, it is the bits.
pub(crate) fn interesting(dice: &mut Dice<'_, '_>, ty: Type) -> i128 {
    if let Some(kind) = ty.float_kind() {
        return float(dice, kind) as i128;
    }
    let width = ty.width() as usize;
    match dice.weighted(&[
        (5, Kind::Small),
        (3, Kind::Boundary),
        (2, Kind::NearPowerOfTwo),
        (2, Kind::Random),
        (8 * usize::from(dice.favours_immediates), Kind::Immediate),
    ]) {
        Kind::Small => small(dice),
        Kind::Boundary => boundary(dice, ty),
        Kind::NearPowerOfTwo => (1_i128 << dice.below(width))
            .wrapping_sub(dice.pick(&[0, 0, 1]))
            .wrapping_mul(dice.pick(&[1, 1, 1, -1])),
        Kind::Random => random(dice),
        Kind::Immediate => immediate(dice),
    }
}

/// Like [`interesting`], but most are numbers for which some law of algebra is special.
pub(crate) fn critical(dice: &mut Dice<'_, '_>, ty: Type) -> i128 {
    if let Some(kind) = ty.float_kind() {
        let simple = dice.pick(&[0.0, 0.0, 0.0, 1.0, 1.0, 2.0, 0.5, f64::INFINITY]);
        let simple = kind.nearest(simple) | dice.pick(&[0, 0, kind.sign_bit()]);
        return match dice.below(20) {
            ..10 => simple,
            10 | 11 => kind.nearest(dice.below(8) as f64 - 3.5),
            _ => float(dice, kind),
        } as i128;
    }
    let power = 1_i128 << dice.below(ty.width() as usize);
    match dice.below(10) {
        ..3 => dice.pick(&[0, 0, 1, 1, -1, 2]),
        3 => extreme(dice, ty),
        4 => boundary(dice, ty),
        5 | 6 => dice.pick(&[power, power, power.wrapping_sub(1), power.wrapping_neg()]),
        _ => interesting(dice, ty),
    }
}

/// Draws a number that algebra may combine with `known`, such as its opposite, or the mask that a shift by it leaves.
pub(crate) fn related(dice: &mut Dice<'_, '_>, ty: Type, known: i128) -> i128 {
    if let Some(kind) = ty.float_kind() {
        return known ^ dice.pick(&[0, kind.sign_bit()]) as i128;
    }
    let kept = (ty.mask() >> (known & 63)) as i128;
    match known {
        2..64 if dice.chance(40) => dice.pick(&[1 << known, (1 << known) - 1, -1 << known, kept]),
        _ => {
            let near = known.wrapping_add(dice.pick(&[1, -1]));
            dice.pick(&[known, known, known, known.wrapping_neg(), !known, near, near])
        }
    }
}

/// The number of type `to` that is nearest to these bits of a `from`. Integers are taken as signed.
pub(crate) fn converted(from: Type, bits: u128, to: Type) -> i128 {
    use FloatConversion::*;
    let op = match (from.is_float(), to.is_float()) {
        (false, false) => return from.to_number(bits & from.mask()),
        (false, true) => FromSigned,
        (true, false) => ToSigned,
        (true, true) if from == to => return bits as i128,
        (true, true) => {
            if from.width() < to.width() {
                Extend
            } else {
                Narrow
            }
        }
    };
    phizz_interpreter::float::evaluate(Op::FloatConvert(op), from, to, [bits & from.mask(), 0, 0])
        as i128
}

/// Draws a number of type `ty` that is halfway between two floats of this `kind`, or just beside that.
pub(crate) fn tie(dice: &mut Dice<'_, '_>, ty: Type, kind: FloatKind) -> u128 {
    let (bits, length) = match ty.float_kind() {
        Some(own) => {
            let near = converted(Type::Float(kind), float(dice, kind), ty) as u128;
            (near, own.precision())
        }
        None => {
            let any = dice.below(ty.width() as usize) as u32;
            let top =
                dice.pick(&[ty.width() - 1, ty.width() - 1, ty.width().saturating_sub(2), any]);
            (1 << top | u128::from(dice.bits()) & !(!0 << top), top + 1)
        }
    };
    let Some(half) = length.checked_sub(kind.precision() + 1) else { return bits };
    ((bits >> half | 1) << half).wrapping_add_signed(dice.pick(&[0, 1, -1]))
}

/// Draws a number that a machine has a special way to encode, or one that is next to such a number.
fn immediate(dice: &mut Dice<'_, '_>) -> i128 {
    let field = 1_i128 << dice.pick(&[12, 11, 12, 5, 6, 7, 8, 9, 13, 16, 20, 24, 31, 32]);
    let number = match dice.below(4) {
        0 => field,
        1 => (i128::from(dice.bits()) % field) << dice.pick(&[12, 12, 8, 16, 20, 32, 48]),
        2 => {
            let period = dice.pick(&[64, 32, 16, 8, 4]);
            let run = (1_u64 << dice.range(1..=period - 1)) - 1;
            let repeated = (0..64).step_by(period).fold(0, |bits, at| bits | run << at);
            (repeated.rotate_left(dice.below(period) as u32) as i64).into()
        }
        _ => (0..4).fold(0, |high, _| {
            let any = dice.bits() as u16;
            high << 16 | i128::from(dice.pick(&[0, u16::MAX, any]))
        }),
    };
    number * dice.pick(&[1, 1, -1]) + dice.pick(&[0, 0, 0, -1, 1])
}

pub(crate) fn small(dice: &mut Dice<'_, '_>) -> i128 {
    dice.pick(&[1, 0, 2, -1, 3, 4, 5, 7, 8, -2, 10, 1, 0, 16, -3, 6, 13, -8, 100])
}

/// Draws a number at or next to an end of the signed or unsigned range of `ty`, or of a narrower immediate.
pub(crate) fn boundary(dice: &mut Dice<'_, '_>, ty: Type) -> i128 {
    let width = dice.pick(&[ty.width(), ty.width(), 32, 32, 16, 8]).min(ty.width());
    let half = 1_i128 << (width - 1);
    dice.pick(&[half, half, half.wrapping_neg(), half.wrapping_mul(2)])
        .wrapping_add(dice.pick(&[0, -1, 0, -1, 1, -2]))
}

/// Draws an end of the signed or the unsigned range of `ty` itself.
pub(crate) fn extreme(dice: &mut Dice<'_, '_>, ty: Type) -> i128 {
    let highest = (ty.mask() / 2) as i128;
    dice.pick(&[-1, !highest, highest, 0])
}

pub(crate) fn random(dice: &mut Dice<'_, '_>) -> i128 {
    i128::from(dice.bits() as i64 >> dice.pick(&[0, 0, 0, 24, 32, 48]))
}

/// Draws a shift count. Most are in range, and the rest are at or past the width of some type.
pub(crate) fn shift_count(dice: &mut Dice<'_, '_>, ty: Type) -> i128 {
    let width = i128::from(ty.width());
    if dice.chance(25) {
        return dice.pick(&[width - 1, width, width + 1, width / 2, 0, 32, 33, 64, -1]);
    }
    dice.range(1..=(width as usize / 2).max(1)) as i128
}

#[derive(Clone, Copy)]
enum FloatSort {
    Tame,
    Zero,
    /// An end of a class: the least or greatest subnormal or normal number, or infinity.
    Edge,
    Nan,
    /// At or next to where a conversion or a rounding changes its answer.
    Threshold,
    Random,
}

pub(crate) fn float(dice: &mut Dice<'_, '_>, kind: FloatKind) -> u128 {
    let fraction = |dice: &mut Dice<'_, '_>| {
        (u128::from(dice.bits()) << 64 | u128::from(dice.bits())) & kind.fraction_mask()
    };
    let magnitude = match dice.weighted(&[
        (9, FloatSort::Tame),
        (4, FloatSort::Zero),
        (3, FloatSort::Edge),
        (2, FloatSort::Nan),
        (3, FloatSort::Threshold),
        (4, FloatSort::Random),
    ]) {
        FloatSort::Tame => return tame_float(dice, kind),
        FloatSort::Zero => 0,
        FloatSort::Edge if dice.chance(15) => {
            fraction(dice) >> dice.below(kind.precision() as usize)
        }
        // Here a narrower float ends.
        FloatSort::Edge if kind.width() > 32 && dice.chance(20) => {
            let narrow = FloatKind::F32;
            let end = dice.pick(&[narrow.largest(), narrow.least_normal(), 1]);
            neighbour(dice, kind, converted(Type::F32, end, Type::Float(kind)) as u128)
        }
        FloatSort::Edge => dice.pick(&[
            kind.infinity(),
            kind.infinity(),
            kind.largest(),
            kind.least_normal(),
            kind.fraction_mask(),
            1,
        ]),
        FloatSort::Nan => {
            dice.pick(&[kind.nan(), kind.nan(), kind.nan(), kind.nan() | 5, kind.infinity() | 5])
        }
        FloatSort::Threshold => {
            let precision = kind.precision() as i32;
            let power = dice.pick(&[
                -1,
                0,
                7,
                8,
                15,
                16,
                24,
                31,
                31,
                32,
                63,
                63,
                64,
                precision - 1,
                precision,
                -precision,
            ]);
            neighbour(dice, kind, kind.nearest(2_f64.powi(power)))
        }
        FloatSort::Random => {
            let reach = dice.pick(&[4, 4, 12, 70]);
            let scale = kind.nearest(2_f64.powi(dice.range(0..=2 * reach) as i32 - reach as i32));
            if scale == kind.infinity() { scale } else { scale | fraction(dice) }
        }
    };
    if dice.chance(45) { magnitude | kind.sign_bit() } else { magnitude }
}

/// Draws a float of modest size, on which arithmetic stays finite.
pub(crate) fn tame_float(dice: &mut Dice<'_, '_>, kind: FloatKind) -> u128 {
    kind.nearest(dice.pick(&[
        1.0, 2.0, -1.0, 0.5, 3.0, 1.0, 0.1, -2.0, 4.0, 1.5, 2.5, -0.5, 10.0, -3.0, 7.0, 0.25, -0.3,
    ]))
}

/// Draws `bits` itself, or the float just above or below it.
pub(crate) fn neighbour(dice: &mut Dice<'_, '_>, kind: FloatKind, bits: u128) -> u128 {
    let moved = bits.wrapping_add_signed(dice.pick(&[0, 0, 0, 1, -1])) & Type::Float(kind).mask();
    if kind.is_proper(moved) { moved } else { bits }
}
