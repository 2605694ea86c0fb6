//! Defines the real x86-64 instructions that the back end uses.
//!
//! The discriminants of the enums are the numbers that appear in the encodings.

use crate::{Bank, Reg};

/// A place in the code, or a fixed distance from its start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(pub(super) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Size {
    Byte = 1,
    Word = 2,
    Dword = 4,
    Qword = 8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mem {
    /// `base + (index << scale) + displacement`. The index is not `rsp`.
    Based { base: Reg, index: Option<(Reg, u8)>, displacement: i32 },
    /// A label plus a displacement, relative to the instruction pointer.
    Relative(Label, i32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rm {
    Reg(Reg),
    Mem(Mem),
}

impl Rm {
    pub fn is_xmm(self) -> bool {
        matches!(self, Rm::Reg(reg) if reg.bank() == Bank::Xmm)
    }
}

impl From<Reg> for Rm {
    fn from(reg: Reg) -> Rm {
        Rm::Reg(reg)
    }
}

impl From<Mem> for Rm {
    fn from(address: Mem) -> Rm {
        Rm::Mem(address)
    }
}

/// A condition code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cc {
    B = 2,
    Ae = 3,
    E = 4,
    Ne = 5,
    Be = 6,
    A = 7,
    P = 10,
    Np = 11,
    L = 12,
    Ge = 13,
    Le = 14,
    G = 15,
}

impl Cc {
    pub fn negated(self) -> Cc {
        match self {
            Cc::B => Cc::Ae,
            Cc::Ae => Cc::B,
            Cc::E => Cc::Ne,
            Cc::Ne => Cc::E,
            Cc::Be => Cc::A,
            Cc::A => Cc::Be,
            Cc::P => Cc::Np,
            Cc::Np => Cc::P,
            Cc::L => Cc::Ge,
            Cc::Ge => Cc::L,
            Cc::Le => Cc::G,
            Cc::G => Cc::Le,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AluOp {
    Add = 0,
    Or = 1,
    And = 4,
    Sub = 5,
    Xor = 6,
    Cmp = 7,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Not = 2,
    Neg = 3,
    Div = 6,
    Idiv = 7,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShiftOp {
    Rol = 0,
    Ror = 1,
    Shl = 4,
    Shr = 5,
    Sar = 7,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScanOp {
    Popcnt = 0xB8,
    Bsf = 0xBC,
    Bsr = 0xBD,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    ToEven = 0,
    Down = 1,
    Up = 2,
    ToZero = 3,
}

/// An operation on the float in the low bits of an XMM register. Its size is that of the float.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SseOp {
    Add,
    Sub,
    Mul,
    Div,
    /// The first operand if it is less than the second, and otherwise the second.
    Min,
    Max,
    And,
    Or,
    Xor,
    Sqrt,
    Round(Rounding),
    /// Converts a float of this size to the other size.
    Resize,
    /// Converts from a signed 64-bit integer.
    FromInt,
    /// Truncates to a signed 64-bit integer. A float that is out of range gives the least one.
    ToInt,
    /// `ucomiss` or `ucomisd`.
    Compare,
}

impl SseOp {
    /// Whether it works on whole registers, so that an operand in memory would be 16 aligned bytes.
    pub fn is_packed(self) -> bool {
        matches!(self, SseOp::And | SseOp::Or | SseOp::Xor)
    }
}

/// One instruction. An immediate is cut to the operand size, or sign-extended to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Asm {
    /// With 32 bits or more, either register may be an XMM register. So may that of a `Store`.
    Mov {
        size: Size,
        dst: Reg,
        src: Rm,
    },
    /// Sets all 64 bits, and leaves the flags alone.
    MovImm {
        dst: Reg,
        imm: u64,
    },
    Store {
        size: Size,
        dst: Mem,
        src: Reg,
    },
    StoreImm {
        size: Size,
        dst: Mem,
        imm: i32,
    },
    /// Extends `size` bytes to all 64 bits.
    Extend {
        signed: bool,
        size: Size,
        dst: Reg,
        src: Rm,
    },
    Lea {
        size: Size,
        dst: Reg,
        src: Mem,
    },
    Alu {
        op: AluOp,
        size: Size,
        dst: Reg,
        src: Rm,
    },
    /// `Alu`, with the result in memory.
    AluStore {
        op: AluOp,
        size: Size,
        dst: Mem,
        src: Reg,
    },
    Exchange {
        size: Size,
        reg: Reg,
        other: Rm,
    },
    AluImm {
        op: AluOp,
        size: Size,
        dst: Rm,
        imm: i32,
    },
    Test {
        size: Size,
        lhs: Rm,
        rhs: Reg,
    },
    TestImm {
        size: Size,
        lhs: Rm,
        imm: i32,
    },
    Imul {
        size: Size,
        dst: Reg,
        src: Rm,
    },
    ImulImm {
        size: Size,
        dst: Reg,
        src: Rm,
        imm: i32,
    },
    Unary {
        op: UnaryOp,
        size: Size,
        operand: Rm,
    },
    /// With no `count`, the count is in `cl`.
    Shift {
        op: ShiftOp,
        size: Size,
        dst: Reg,
        count: Option<u8>,
    },
    Scan {
        op: ScanOp,
        size: Size,
        dst: Reg,
        src: Rm,
    },
    /// `cdq` or `cqo`: fills `rdx` with the sign of `rax`.
    SpreadSign(Size),
    Set {
        cc: Cc,
        dst: Reg,
    },
    Cmov {
        cc: Cc,
        size: Size,
        dst: Reg,
        src: Rm,
    },
    Sse {
        op: SseOp,
        size: Size,
        dst: Reg,
        src: Rm,
    },
    /// Adds the product to `dst`, and rounds once.
    Fma {
        size: Size,
        dst: Reg,
        lhs: Reg,
        rhs: Rm,
    },
    Push(Reg),
    Pop(Reg),
    Jump(Label),
    JumpIf(Cc, Label),
    JumpTo(Reg),
    Call(Label),
    CallTo(Reg),
    Ret,
    Ud2,
}
