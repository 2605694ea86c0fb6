//! Reads and spells the constants of floating-point types.

use phizz_ir::{FloatClasses, FloatKind, Type};

/// A `float` is written as the `double` with the same value, and in decimal only if that is exact.
pub fn spell_float(kind: FloatKind, bits: u128) -> String {
    let double = match kind {
        FloatKind::F16 => return format!("0xH{bits:04X}"),
        FloatKind::Bf16 => return format!("0xR{bits:04X}"),
        FloatKind::F80 => return format!("0xK{bits:020X}"),
        FloatKind::F128 => return format!("0xL{:032X}", bits.rotate_left(64)),
        // The hardware would make a signalling NaN quiet.
        FloatKind::F32 if kind.is(FloatClasses::NAN, bits) => {
            let payload = (bits & kind.fraction_mask()) << 29;
            ((bits & kind.sign_bit()) << 32 | FloatKind::F64.infinity() | payload) as u64
        }
        FloatKind::F32 => f64::from(f32::from_bits(bits as u32)).to_bits(),
        FloatKind::F64 => bits as u64,
    };
    let number = f64::from_bits(double);
    if number.abs() < 1e9 && (number * 64.0).fract() == 0.0 {
        format!("{number:?}")
    } else {
        format!("0x{double:016X}")
    }
}

/// A float is written as a `double`, or as its own bits after a letter that names its type.
pub fn read_float(text: &str, kind: FloatKind) -> Option<u128> {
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
