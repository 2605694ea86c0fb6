//! Draws the numbers at which compilers tend to go wrong: small ones, the ends of ranges, and those near
//! a power of two.

use phizz_ir::Type;

use crate::dice::Dice;

#[derive(Clone, Copy)]
enum Kind {
    Small,
    Boundary,
    NearPowerOfTwo,
    Random,
}

/// Draws a number for a value of type `ty`. The caller keeps only its low bits.
pub(crate) fn interesting(dice: &mut Dice<'_, '_>, ty: Type) -> i128 {
    let width = ty.width() as usize;
    match dice.weighted(&[
        (5, Kind::Small),
        (3, Kind::Boundary),
        (2, Kind::NearPowerOfTwo),
        (2, Kind::Random),
    ]) {
        Kind::Small => small(dice),
        Kind::Boundary => boundary(dice, ty),
        Kind::NearPowerOfTwo => (1_i128 << dice.below(width))
            .wrapping_sub(dice.pick(&[0, 0, 1]))
            .wrapping_mul(dice.pick(&[1, 1, 1, -1])),
        Kind::Random => random(dice),
    }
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
