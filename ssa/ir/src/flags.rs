//! Defines the flags that an instruction may carry, such as `nsw`, and how they are written.

use std::fmt;

use crate::{Binary, Conversion, Derived, Division, FloatConversion, Op, Reduction, Unary};

bitflags::bitflags! {
    /// A set of flags. A compiler may always drop any of them.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u16 {
        /// A shift's count is below the width, or a converted float fits the integer type.
        const BOUNDED = 1;
        /// No unsigned wrap.
        const NUW = 1 << 1;
        /// No signed wrap.
        const NSW = 1 << 2;
        const EXACT = 1 << 3;
        const DISJOINT = 1 << 4;
        /// The operand is not negative.
        const NNEG = 1 << 5;
        const NONZERO = 1 << 6;
        const INBOUNDS = 1 << 7;
        /// No operand or result is a NaN.
        const NNAN = 1 << 8;
        /// No operand or result is infinite.
        const NINF = 1 << 9;
        /// The sign of a zero does not matter.
        const NSZ = 1 << 10;
        /// A division may become a product with the reciprocal.
        const ARCP = 1 << 11;
        /// It may be fused with another operation, and so not be rounded.
        const CONTRACT = 1 << 12;
        /// It may be approximated.
        const AFN = 1 << 13;
        /// It may be rewritten as if floats were real numbers.
        const REASSOC = 1 << 14;
    }
}

impl Flags {
    pub const NONE: Flags = Flags::empty();
    /// The flags that let a compiler rewrite an expression into one that rounds differently.
    pub const REWRITES: Flags =
        Flags::ARCP.union(Flags::CONTRACT).union(Flags::AFN).union(Flags::REASSOC);
    /// The flags that allow several results. Each of the others is a *promise*: a claim about the operands
    /// that makes the result poison where it is false.
    pub const LIBERTIES: Flags = Flags::REWRITES.union(Flags::NSZ);
    pub const FAST_MATH: Flags = Flags::LIBERTIES.union(Flags::NNAN).union(Flags::NINF);

    #[must_use]
    pub fn promises(self) -> Flags {
        self - Flags::LIBERTIES
    }

    /// The flag that is written as `word`.
    pub fn from_word(word: &str) -> Option<Flags> {
        let is_lower_case = word.bytes().all(|byte| byte.is_ascii_lowercase());
        let mut named = Flags::all().iter_names().filter(|_| is_lower_case);
        named.find(|(name, _)| name.eq_ignore_ascii_case(word)).map(|(_, flag)| flag)
    }

    /// The word for each flag.
    pub fn words(self) -> impl Iterator<Item = String> {
        self.iter_names().map(|(name, _)| name.to_ascii_lowercase())
    }

    /// Every subset, from the empty one up.
    pub fn subsets(self) -> impl Iterator<Item = Flags> + Clone {
        let all = self.bits();
        let next = move |&bits: &u16| (bits != all).then(|| bits.wrapping_sub(all) & all);
        std::iter::successors(Some(0), next).map(Flags::from_bits_retain)
    }
}

/// An operation together with its flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operation {
    pub op: Op,
    pub flags: Flags,
}

impl From<Op> for Operation {
    #[inline]
    fn from(op: Op) -> Operation {
        op.with(Flags::NONE)
    }
}

impl Op {
    #[inline]
    pub const fn with(self, flags: Flags) -> Operation {
        Operation { op: self, flags }
    }

    pub fn allowed_flags(self) -> Flags {
        use FloatConversion::*;
        let wraps = Flags::NUW | Flags::NSW;
        match self {
            Op::Binary(Binary::Add | Binary::Sub | Binary::Mul) => wraps,
            Op::Convert(Conversion::Trunc) => wraps,
            Op::Binary(Binary::Shl) => Flags::BOUNDED | wraps,
            Op::Binary(Binary::Lshr | Binary::Ashr) => Flags::BOUNDED | Flags::EXACT,
            Op::Binary(Binary::Or) => Flags::DISJOINT,
            Op::DivideUnchecked(Division::Sdiv | Division::Udiv) => Flags::EXACT,
            Op::Convert(Conversion::Zext) | Op::FloatConvert(FromUnsigned) => Flags::NNEG,
            Op::Derived(Derived::Abs) => Flags::NSW,
            Op::Unary(Unary::Clz | Unary::Ctz) => Flags::NONZERO,
            Op::PtrAdd => Flags::INBOUNDS,
            Op::FloatConvert(ToSigned | ToUnsigned) => Flags::BOUNDED,
            Op::Float(_) | Op::FloatCompare(_) | Op::FloatConvert(Extend | Narrow) => {
                Flags::FAST_MATH
            }
            Op::Reduce(Reduction::Fadd | Reduction::Fmul) => Flags::FAST_MATH,
            Op::Reduce(Reduction::Minimum | Reduction::Maximum) => Flags::FAST_MATH,
            // These speak of the result, and mean nothing unless that is a float.
            Op::Select => Flags::FAST_MATH,
            _ => Flags::NONE,
        }
    }

    /// This operation with each set of promises about integers or addresses that it may make, but the
    /// empty one.
    pub fn promised_forms(self) -> impl Iterator<Item = Operation> + Clone {
        let sets = (self.allowed_flags() - Flags::FAST_MATH).subsets().skip(1);
        sets.map(move |flags| self.with(flags)).filter(|operation| operation.is_valid())
    }
}

impl Operation {
    /// Whether the operation allows these flags. A shift that makes any promise must be bounded.
    pub fn is_valid(self) -> bool {
        self.op.allowed_flags().contains(self.flags) && self.flags.contains(self.implied())
    }

    /// The flags that go without saying.
    fn implied(self) -> Flags {
        let has_others = !(self.flags - Flags::BOUNDED).is_empty();
        self.op.allowed_flags() & if has_others { Flags::BOUNDED } else { Flags::NONE }
    }

    /// Whether every engine accepts this without expanding it.
    pub fn is_basic(self) -> bool {
        self.flags.is_empty() && self.op.is_basic()
    }

    /// Reads a name such as `add.nuw.nsw`. The result may not be [valid](Operation::is_valid).
    pub fn from_name(mut name: &str) -> Option<Operation> {
        let mut flags = Flags::NONE;
        while let Some((rest, word)) = name.rsplit_once('.')
            && let Some(flag) = Flags::from_word(word)
        {
            (name, flags) = (rest, flags | flag);
        }
        let op = match Op::from_name(name)? {
            Op::Divide(division) if !flags.is_empty() => Op::DivideUnchecked(division),
            op => op,
        };
        Some(op.with(flags | op.with(flags).implied()))
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A division that makes a promise is always unchecked, so its name does not say that.
        f.write_str(match self.op {
            Op::DivideUnchecked(division) if !self.flags.is_empty() => Op::Divide(division).name(),
            op => op.name(),
        })?;
        (self.flags - self.implied()).words().try_for_each(|word| write!(f, ".{word}"))
    }
}
