//! Lists the operations on floats. The [table](crate::Op::info) says what each does.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Sqrt,
    Fma,
    MulAdd,
    Neg,
    Abs,
    Copysign,
    Floor,
    Ceil,
    Trunc,
    Nearest,
    Round,
    Minimum,
    Maximum,
    MinNum,
    MaxNum,
    MinimumNum,
    MaximumNum,
    Canonicalize,
}

impl FloatOp {
    /// Whether it changes only the sign bit. Such an operation keeps a NaN's payload and never flushes.
    pub fn is_bitwise(self) -> bool {
        matches!(self, FloatOp::Neg | FloatOp::Abs | FloatOp::Copysign)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatConversion {
    Extend,
    Narrow,
    FromSigned,
    FromUnsigned,
    ToSigned,
    ToUnsigned,
}

/// A comparison of floats. Its number is the set of outcomes for which it holds: 1 for equal, 2 for greater,
/// 4 for less, and 8 for *unordered*, which is when an operand is a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatCond {
    Oeq = 1,
    Ogt,
    Oge,
    Olt,
    Ole,
    One,
    Ord,
    Uno,
    Ueq,
    Ugt,
    Uge,
    Ult,
    Ule,
    Une,
}

impl FloatCond {
    pub const ALL: [FloatCond; 14] = {
        use FloatCond::*;
        [Oeq, Ogt, Oge, Olt, Ole, One, Ord, Uno, Ueq, Ugt, Uge, Ult, Ule, Une]
    };

    /// The condition that holds for this set of outcomes, unless it is empty or full.
    pub fn from_outcomes(outcomes: u8) -> Option<FloatCond> {
        FloatCond::ALL.get(usize::from(outcomes).checked_sub(1)?).copied()
    }

    /// The condition that holds of `(b, a)` when this one holds of `(a, b)`.
    #[must_use]
    pub fn swapped(self) -> FloatCond {
        let outcomes = self as usize;
        FloatCond::ALL[(outcomes & 9 | outcomes << 1 & 4 | outcomes >> 1 & 2) - 1]
    }

    /// The condition that holds exactly when this one does not.
    #[must_use]
    pub fn negated(self) -> FloatCond {
        FloatCond::ALL[(self as usize ^ 15) - 1]
    }
}
