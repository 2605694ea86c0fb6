//! Defines the operations that LLVM and Cranelift have, and that could be written in basic operations.
//!
//! With them a program can be read, edited and written out again without changing its instructions. The
//! interpreter runs them directly, and every other engine [expands](crate::Module::expanded) them first.

use crate::{Binary, Flags, FloatOp, Op};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Derived {
    Smin,
    Smax,
    Umin,
    Umax,
    Abs,
    Bswap,
    Bitrev,
    Smulhi,
    Umulhi,
    Fshl,
    Fshr,
    Noundef,
    SaddSat,
    UaddSat,
    SsubSat,
    UsubSat,
    SaddOverflows,
    UaddOverflows,
    SsubOverflows,
    UsubOverflows,
    SmulOverflows,
    UmulOverflows,
}

impl Derived {
    /// For an overflow test, the operation that it tests and the promise that an overflow would break.
    pub fn overflow(self) -> Option<(Binary, Flags)> {
        Some(match self {
            Derived::SaddOverflows => (Binary::Add, Flags::NSW),
            Derived::UaddOverflows => (Binary::Add, Flags::NUW),
            Derived::SsubOverflows => (Binary::Sub, Flags::NSW),
            Derived::UsubOverflows => (Binary::Sub, Flags::NUW),
            Derived::SmulOverflows => (Binary::Mul, Flags::NSW),
            Derived::UmulOverflows => (Binary::Mul, Flags::NUW),
            _ => return None,
        })
    }
}

impl Op {
    /// Whether every engine accepts this operation without expanding it.
    pub fn is_basic(self) -> bool {
        use FloatOp::*;
        !matches!(
            self,
            Op::Derived(_)
                | Op::FloatClass
                | Op::Float(Round | MulAdd | Canonicalize)
                | Op::Float(MinNum | MaxNum | MinimumNum | MaximumNum)
        )
    }
}
