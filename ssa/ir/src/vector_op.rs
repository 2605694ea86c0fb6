//! Lists the operations that only vectors have. Most other operations apply to a vector lane by lane.

use crate::{Binary, Conversion, Derived, FloatOp, Op};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VectorOp {
    Build,
    Splat,
    Extract,
    Insert,
    Shuffle,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    Add,
    Mul,
    And,
    Or,
    Xor,
    Smin,
    Smax,
    Umin,
    Umax,
    Fadd,
    Fmul,
    Minimum,
    Maximum,
}

impl Reduction {
    /// The operation that joins each lane to the result so far.
    pub fn step(self) -> Op {
        match self {
            Reduction::Add => Op::Binary(Binary::Add),
            Reduction::Mul => Op::Binary(Binary::Mul),
            Reduction::And => Op::Binary(Binary::And),
            Reduction::Or => Op::Binary(Binary::Or),
            Reduction::Xor => Op::Binary(Binary::Xor),
            Reduction::Smin => Op::Derived(Derived::Smin),
            Reduction::Smax => Op::Derived(Derived::Smax),
            Reduction::Umin => Op::Derived(Derived::Umin),
            Reduction::Umax => Op::Derived(Derived::Umax),
            Reduction::Fadd => Op::Float(FloatOp::Add),
            Reduction::Fmul => Op::Float(FloatOp::Mul),
            Reduction::Minimum => Op::Float(FloatOp::Minimum),
            Reduction::Maximum => Op::Float(FloatOp::Maximum),
        }
    }
}

impl Op {
    /// Whether it may be given vectors, and then makes each lane of its result from the same lane of each
    /// operand. The condition of a `select` may also be one `i1` for all the lanes.
    pub fn is_lanewise(self) -> bool {
        match self {
            Op::Binary(_) | Op::Unary(_) | Op::Compare(_) | Op::DivideUnchecked(_) => true,
            Op::Convert(op) => !matches!(op, Conversion::PtrToInt | Conversion::IntToPtr),
            Op::Float(_) | Op::FloatCompare(_) | Op::FloatConvert(_) | Op::FloatClass => true,
            Op::Derived(_) | Op::Select | Op::Copy | Op::Freeze => true,
            _ => false,
        }
    }
}
