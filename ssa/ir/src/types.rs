//! Defines the types of values, and converts between their bits and written numbers.

use std::fmt;

use crate::FloatKind;
use crate::text::parse_number;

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
    Float(FloatKind),
    /// A vector of 1 to [`Type::MAX_LANES`] lanes.
    Vector(Lane, u8),
}

/// The type of each lane of a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Lane {
    Int(u8),
    Float(FloatKind),
}

impl Type {
    pub const I1: Type = Type::Int(1);
    pub const I8: Type = Type::Int(8);
    pub const I16: Type = Type::Int(16);
    pub const I32: Type = Type::Int(32);
    pub const I64: Type = Type::Int(64);
    pub const F32: Type = Type::Float(FloatKind::F32);
    pub const F64: Type = Type::Float(FloatKind::F64);
    pub const MAX_WIDTH: u8 = 128;
    pub const MAX_LANES: u8 = 64;

    /// The number of bits in a value, or in each lane of a vector.
    #[inline]
    pub fn width(self) -> u32 {
        match self {
            Type::Int(width) | Type::Vector(Lane::Int(width), _) => width.into(),
            Type::Ptr => 64,
            Type::Mem => 0,
            Type::Float(kind) | Type::Vector(Lane::Float(kind), _) => kind.width(),
        }
    }

    /// The number of bits in all the lanes together.
    #[inline]
    pub fn total_width(self) -> u32 {
        self.width() * self.lane_count() as u32
    }

    /// The number of bytes that a load or a store touches.
    #[inline]
    pub fn bytes(self) -> u32 {
        self.total_width().div_ceil(8)
    }

    /// A mask of all the bits of a value, or of a lane.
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

    pub fn is_float(self) -> bool {
        matches!(self, Type::Float(_))
    }

    pub fn is_vector(self) -> bool {
        matches!(self, Type::Vector(..))
    }

    /// The format of a float, or of each lane of a vector of floats.
    pub fn float_kind(self) -> Option<FloatKind> {
        if let Type::Float(kind) = self.lane() { Some(kind) } else { None }
    }

    /// The type of each lane. Any other type counts as its own only lane.
    #[inline]
    pub fn lane(self) -> Type {
        match self {
            Type::Vector(Lane::Int(width), _) => Type::Int(width),
            Type::Vector(Lane::Float(kind), _) => Type::Float(kind),
            scalar => scalar,
        }
    }

    #[inline]
    pub fn lane_count(self) -> usize {
        if let Type::Vector(_, count) = self { count.into() } else { 1 }
    }

    /// The type of each lane in turn.
    pub fn lanes(self) -> impl ExactSizeIterator<Item = Type> + Clone {
        std::iter::repeat_n(self.lane(), self.lane_count())
    }

    /// A vector of `count` of this type, if there is such a type.
    pub fn times(self, count: usize) -> Option<Type> {
        let lane = match self {
            Type::Int(width) => Lane::Int(width),
            Type::Float(kind) => Lane::Float(kind),
            _ => return None,
        };
        let count = u8::try_from(count).ok().filter(|count| (1..=Type::MAX_LANES).contains(count));
        Some(Type::Vector(lane, count?))
    }

    /// The type with the shape of this one and with `lane` in each lane. For a scalar that is `lane` itself.
    #[inline]
    #[must_use]
    pub fn with_lane(self, lane: Type) -> Type {
        match self {
            Type::Vector(_, count) => lane.lane().times(count.into()).unwrap_or(lane),
            _ => lane,
        }
    }

    /// The integer type with the same shape and width.
    #[must_use]
    pub fn as_bits(self) -> Type {
        self.with_lane(Type::Int(self.width() as u8))
    }

    /// Whether engines that make machine code support the type, or each of its lanes.
    pub fn fits_register(self) -> bool {
        match self.lane() {
            Type::Int(width) => matches!(width, 1 | 8 | 16 | 32 | 64),
            Type::Float(kind) => matches!(kind, FloatKind::F32 | FloatKind::F64),
            _ => true,
        }
    }

    /// The type that is written as `name`.
    pub fn from_name(name: &str) -> Option<Type> {
        let number = |digits: &str| digits.parse::<u8>().ok().filter(|_| !digits.starts_with('+'));
        match (name, name.split_once('x')) {
            ("ptr", _) => Some(Type::Ptr),
            ("mem", _) => Some(Type::Mem),
            (_, Some((lane, count))) => Type::from_name(lane)?.times(number(count)?.into()),
            _ if let Some(digits) = name.strip_prefix('i') => {
                number(digits).filter(|width| (1..=Type::MAX_WIDTH).contains(width)).map(Type::Int)
            }
            _ => FloatKind::ALL.into_iter().find(|kind| kind.name() == name).map(Type::Float),
        }
    }

    /// Writes `bits` as a decimal integer or as a float, so that [`parse`](Type::parse) reads it back.
    pub fn format(self, bits: u128) -> String {
        match self.float_kind() {
            Some(kind) => kind.format(bits),
            None => self.to_number(bits).to_string(),
        }
    }

    /// The bits of a written number, if it suits the type.
    pub fn parse(self, text: &str) -> Option<u128> {
        match self.float_kind() {
            Some(kind) => kind.parse(text),
            None => parse_number(text).and_then(|(sign, size)| self.from_number(sign, size)),
        }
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
            Type::Float(kind) => f.write_str(kind.name()),
            Type::Vector(_, count) => write!(f, "{}x{count}", self.lane()),
        }
    }
}
