//! Defines the general and the XMM registers, and their roles in the System V ABI.

use std::fmt;
use std::ops::{BitAnd, BitOr, Sub};

use phizz_ir::Type;
use phizz_ir::runtime::RESULT_REGISTERS;

/// A class of registers. Each value lives in one, and each is allocated by itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Bank {
    #[default]
    General,
    Xmm,
}

impl Bank {
    pub const ALL: [Bank; 2] = [Bank::General, Bank::Xmm];

    pub(crate) fn of(ty: Type) -> Bank {
        if ty.is_float() { Bank::Xmm } else { Bank::General }
    }

    /// Its registers, by their numbers in an encoding.
    pub fn numbered(self) -> &'static [Reg] {
        &Reg::ALL[16 * self as usize..][..16]
    }

    /// Those of its registers that can hold a value.
    pub fn registers(self) -> RegSet {
        match self {
            Bank::General => RegSet::GENERAL,
            Bank::Xmm => RegSet::XMM,
        }
    }

    pub(crate) fn arguments(self) -> &'static [Reg] {
        match self {
            Bank::General => &[Rdi, Rsi, Rdx, Rcx, R8, R9],
            Bank::Xmm => &[Xmm0, Xmm1, Xmm2, Xmm3, Xmm4, Xmm5, Xmm6, Xmm7],
        }
    }

    pub(crate) fn results(self) -> &'static [Reg; RESULT_REGISTERS] {
        match self {
            Bank::General => &[Rax, Rdx],
            Bank::Xmm => &[Xmm0, Xmm1],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reg {
    Rax,
    Rcx,
    Rdx,
    Rbx,
    Rsp,
    Rbp,
    Rsi,
    Rdi,
    R8,
    R9,
    R10,
    R11,
    R12,
    R13,
    R14,
    R15,
    Xmm0,
    Xmm1,
    Xmm2,
    Xmm3,
    Xmm4,
    Xmm5,
    Xmm6,
    Xmm7,
    Xmm8,
    Xmm9,
    Xmm10,
    Xmm11,
    Xmm12,
    Xmm13,
    Xmm14,
    Xmm15,
}

use Reg::*;

impl Reg {
    pub const ALL: [Reg; 32] = [
        Rax, Rcx, Rdx, Rbx, Rsp, Rbp, Rsi, Rdi, R8, R9, R10, R11, R12, R13, R14, R15, Xmm0, Xmm1,
        Xmm2, Xmm3, Xmm4, Xmm5, Xmm6, Xmm7, Xmm8, Xmm9, Xmm10, Xmm11, Xmm12, Xmm13, Xmm14, Xmm15,
    ];

    pub fn bank(self) -> Bank {
        Bank::ALL[self as usize / 16]
    }

    /// Its number in an encoding.
    pub fn number(self) -> u8 {
        self as u8 % 16
    }

    pub fn name(self) -> &'static str {
        const NAMES: [&str; 32] = [
            "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11",
            "r12", "r13", "r14", "r15", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6",
            "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15",
        ];
        NAMES[self as usize]
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct RegSet(u32);

impl RegSet {
    pub const EMPTY: RegSet = RegSet(0);
    /// Every register but the stack pointer.
    pub const ALL: RegSet = RegSet(!RegSet::of(&[Rsp]).0);
    pub const XMM: RegSet = RegSet(u32::MAX << Xmm0 as u32);
    pub const GENERAL: RegSet = RegSet(RegSet::ALL.0 & !RegSet::XMM.0);
    pub(crate) const CALLEE_SAVED: RegSet = RegSet::of(&[Rbx, Rbp, R12, R13, R14, R15]);
    pub(crate) const CALLER_SAVED: RegSet = RegSet(RegSet::ALL.0 & !RegSet::CALLEE_SAVED.0);

    #[inline]
    pub const fn of(regs: &[Reg]) -> RegSet {
        let (mut bits, mut rest) = (0, regs);
        while let [first, others @ ..] = rest {
            (bits, rest) = (bits | 1 << *first as u32, others);
        }
        RegSet(bits)
    }

    /// Those of its registers that are in `bank`.
    #[must_use]
    pub fn within(self, bank: Bank) -> RegSet {
        self & bank.registers()
    }

    pub fn contains(self, reg: Reg) -> bool {
        self.0 >> reg as u32 & 1 == 1
    }

    pub fn insert(&mut self, reg: Reg) {
        self.0 |= 1 << reg as u32;
    }

    pub fn remove(&mut self, reg: Reg) {
        self.0 &= !(1 << reg as u32);
    }

    pub fn count(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn first(self) -> Option<Reg> {
        Reg::ALL.get(self.0.trailing_zeros() as usize).copied()
    }

    pub fn iter(mut self) -> impl Iterator<Item = Reg> {
        std::iter::from_fn(move || {
            let first = self.first()?;
            self.0 &= self.0 - 1;
            Some(first)
        })
    }
}

impl BitAnd for RegSet {
    type Output = RegSet;
    fn bitand(self, other: RegSet) -> RegSet {
        RegSet(self.0 & other.0)
    }
}

impl BitOr for RegSet {
    type Output = RegSet;
    fn bitor(self, other: RegSet) -> RegSet {
        RegSet(self.0 | other.0)
    }
}

impl Sub for RegSet {
    type Output = RegSet;
    fn sub(self, other: RegSet) -> RegSet {
        RegSet(self.0 & !other.0)
    }
}

impl fmt::Debug for RegSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
