//! Defines the types of values, and converts between their bits and written numbers.

use std::fmt;

/// The type of a value. Integers have no sign; operations do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Type {
    /// An integer of 1 to [`Type::MAX_WIDTH`] bits.
    Int(u8),
    /// A 64-bit address.
    Ptr,
    /// The state of memory and output, in graph form.
    Mem,
}

impl Type {
    pub const I1: Type = Type::Int(1);
    pub const I8: Type = Type::Int(8);
    pub const I16: Type = Type::Int(16);
    pub const I32: Type = Type::Int(32);
    pub const I64: Type = Type::Int(64);
    pub const MAX_WIDTH: u8 = 128;

    /// The number of bits in a value.
    #[inline]
    pub fn width(self) -> u32 {
        match self {
            Type::Int(width) => width.into(),
            Type::Ptr => 64,
            Type::Mem => 0,
        }
    }

    /// The number of bytes that a load or a store touches.
    #[inline]
    pub fn bytes(self) -> u32 {
        self.width().div_ceil(8)
    }

    /// A mask of all the type's bits.
    #[inline]
    pub fn mask(self) -> u128 {
        // A table is faster than a 128-bit shift, and the interpreter needs a mask at every step.
        static MASKS: [u128; 256] = {
            let (mut masks, mut width) = ([u128::MAX; 256], 0);
            while width < 128 {
                masks[width] = (1 << width) - 1;
                width += 1;
            }
            masks
        };
        MASKS[self.width() as usize]
    }

    pub fn is_int(self) -> bool {
        matches!(self, Type::Int(_))
    }

    /// Whether engines that make machine code support the type.
    pub fn fits_register(self) -> bool {
        !matches!(self, Type::Int(width) if !matches!(width, 1 | 8 | 16 | 32 | 64))
    }

    /// The number that `bits` is written as: signed, except that an `i1` is 0 or 1.
    pub fn to_number(self, bits: u128) -> i128 {
        match self.width() {
            0 | 1 => bits as i128,
            width => (bits << (128 - width)) as i128 >> (128 - width),
        }
    }

    /// The bits of a written number, if it fits the type either signed or unsigned.
    pub fn from_number(self, negative: bool, magnitude: u128) -> Option<u128> {
        let limit = if negative { self.mask() / 2 + 1 } else { self.mask() };
        let bits = if negative { magnitude.wrapping_neg() } else { magnitude };
        (magnitude <= limit).then_some(bits & self.mask())
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Int(width) => write!(f, "i{width}"),
            Type::Ptr => f.write_str("ptr"),
            Type::Mem => f.write_str("mem"),
        }
    }
}
