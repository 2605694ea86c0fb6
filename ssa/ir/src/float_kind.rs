//! Describes how each kind of float lays out its bits, and converts between those and written numbers.

use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, FloatConvert};

use crate::text::parse_number;

/// A binary floating-point format. From the top, it has a sign, an exponent and a fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum FloatKind {
    F16,
    /// The upper half of an `f32`.
    Bf16,
    F32,
    F64,
    /// The x87's format, which also stores the bit before the point.
    F80,
    F128,
}

bitflags::bitflags! {
    /// A set of the ten classes of floats, numbered as LLVM numbers them.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct FloatClasses: u16 {
        const SIGNALLING_NAN = 1;
        const QUIET_NAN = 1 << 1;
        const NEGATIVE_INFINITY = 1 << 2;
        const NEGATIVE_NORMAL = 1 << 3;
        const NEGATIVE_SUBNORMAL = 1 << 4;
        const NEGATIVE_ZERO = 1 << 5;
        const POSITIVE_ZERO = 1 << 6;
        const POSITIVE_SUBNORMAL = 1 << 7;
        const POSITIVE_NORMAL = 1 << 8;
        const POSITIVE_INFINITY = 1 << 9;

        const NAN = Self::SIGNALLING_NAN.bits() | Self::QUIET_NAN.bits();
        const INFINITY = Self::NEGATIVE_INFINITY.bits() | Self::POSITIVE_INFINITY.bits();
        const NORMAL = Self::NEGATIVE_NORMAL.bits() | Self::POSITIVE_NORMAL.bits();
        const SUBNORMAL = Self::NEGATIVE_SUBNORMAL.bits() | Self::POSITIVE_SUBNORMAL.bits();
        const ZERO = Self::NEGATIVE_ZERO.bits() | Self::POSITIVE_ZERO.bits();
    }
}

/// Evaluates `$body` with `$soft` as the name of `rustc_apfloat`'s type for `$kind`.
#[macro_export]
macro_rules! with_soft_type {
    ($kind:expr, $soft:ident => $body:expr) => {
        $crate::with_soft_type!($kind, $soft, $body;
            F16 Half, Bf16 BFloat, F32 Single, F64 Double, F80 X87DoubleExtended, F128 Quad)
    };
    ($kind:expr, $soft:ident, $body:expr; $($variant:ident $ty:ident),*) => {
        match $kind {
            $($crate::FloatKind::$variant => {
                type $soft = ::rustc_apfloat::ieee::$ty;
                $body
            })*
        }
    };
}

impl FloatKind {
    pub const ALL: [FloatKind; 6] = {
        use FloatKind::*;
        [F16, Bf16, F32, F64, F80, F128]
    };

    pub fn name(self) -> &'static str {
        ["f16", "bf16", "f32", "f64", "f80", "f128"][self as usize]
    }

    #[inline]
    pub fn width(self) -> u32 {
        [16, 16, 32, 64, 80, 128][self as usize]
    }

    pub fn exponent_width(self) -> u32 {
        [5, 8, 8, 11, 15, 15][self as usize]
    }

    /// The number of significant bits, counting the one before the point.
    pub fn precision(self) -> u32 {
        [11, 8, 24, 53, 64, 113][self as usize]
    }

    pub fn sign_bit(self) -> u128 {
        1 << (self.width() - 1)
    }

    pub fn exponent_mask(self) -> u128 {
        self.sign_bit() - (self.sign_bit() >> self.exponent_width())
    }

    /// The bits after the point.
    pub fn fraction_mask(self) -> u128 {
        (1 << (self.precision() - 1)) - 1
    }

    /// The bit of the fraction that is set in a quiet NaN and clear in a signalling one.
    pub fn quiet_bit(self) -> u128 {
        1 << (self.precision() - 2)
    }

    pub fn infinity(self) -> u128 {
        self.sign_bit() - 1 - self.fraction_mask()
    }

    /// The positive quiet NaN with no payload.
    pub fn nan(self) -> u128 {
        self.infinity() | self.quiet_bit()
    }

    /// The greatest finite number.
    pub fn largest(self) -> u128 {
        self.sign_bit() - 1 - (self.sign_bit() >> self.exponent_width())
    }

    pub fn least_normal(self) -> u128 {
        self.sign_bit() >> self.exponent_width() | (self.fraction_mask() + 1)
    }

    /// Whether `bits` is a proper encoding. Only an `f80` has others, whose leading bit does not suit their
    /// exponent.
    pub fn is_proper(self, bits: u128) -> bool {
        self != FloatKind::F80 || (bits & self.exponent_mask() != 0) == (bits >> 63 & 1 == 1)
    }

    /// The one class that `bits` belongs to.
    pub fn class(self, bits: u128) -> FloatClasses {
        let (exponent, fraction) = (bits & self.exponent_mask(), bits & self.fraction_mask());
        let steps_from_zero = match (exponent, fraction) {
            (0, 0) => 0,
            (0, _) => 1,
            _ if exponent != self.exponent_mask() => 2,
            (_, 0) => 3,
            _ if fraction & self.quiet_bit() == 0 => return FloatClasses::SIGNALLING_NAN,
            _ => return FloatClasses::QUIET_NAN,
        };
        FloatClasses::from_bits_retain(match bits & self.sign_bit() {
            0 => FloatClasses::POSITIVE_ZERO.bits() << steps_from_zero,
            _ => FloatClasses::NEGATIVE_ZERO.bits() >> steps_from_zero,
        })
    }

    /// Whether `bits` belongs to one of `classes`.
    pub fn is(self, classes: FloatClasses, bits: u128) -> bool {
        classes.intersects(self.class(bits))
    }

    /// The bits of the float that is nearest to `number`.
    pub fn nearest(self, number: f64) -> u128 {
        let double = Double::from_bits(number.to_bits().into());
        with_soft_type!(self, Soft => FloatConvert::<Soft>::convert(double, &mut false).value.to_bits())
    }

    /// Reads a decimal number, `inf` or `nan`, each with an optional `-`, or the bits themselves after `0x`.
    pub fn parse(self, text: &str) -> Option<u128> {
        let (sign, magnitude) = text.strip_prefix('-').map_or((0, text), |m| (self.sign_bit(), m));
        let is_decimal = |byte: u8| byte.is_ascii_digit() || b".eE+-".contains(&byte);
        Some(match magnitude {
            "inf" => sign | self.infinity(),
            "nan" => sign | self.nan(),
            _ if text.starts_with("0x") => {
                Some(parse_number(text)?.1).filter(|bits| bits >> 1 < self.sign_bit())?
            }
            // The standard parser is the stricter one, so it decides what is a number.
            _ if magnitude.bytes().all(is_decimal) && text.parse::<f64>().is_ok() => {
                with_soft_type!(self, Soft => text.parse::<Soft>().ok()?.to_bits())
            }
            _ => return None,
        })
    }

    /// Writes `bits` so that [`parse`](FloatKind::parse) gives them back.
    pub fn format(self, bits: u128) -> String {
        let sign = if bits & self.sign_bit() == 0 { "" } else { "-" };
        let double: Double =
            with_soft_type!(self, Soft => Soft::from_bits(bits).convert(&mut false).value);
        let double = f64::from_bits(double.to_bits() as u64);
        let short = match self {
            _ if double.is_nan() => format!("{sign}nan"),
            FloatKind::F16 | FloatKind::Bf16 | FloatKind::F32 => format!("{:?}", double as f32),
            _ => format!("{double:?}"),
        };
        if self.parse(&short) == Some(bits) { short } else { format!("{bits:#x}") }
    }
}
