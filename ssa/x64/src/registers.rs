//! Defines the general-purpose registers, and their roles in the System V ABI.

use std::fmt;
use std::ops::{BitAnd, BitOr, Sub};

/// A register. Its discriminant is its number in an encoding.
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
}

use Reg::*;

impl Reg {
    pub const ALL: [Reg; 16] =
        [Rax, Rcx, Rdx, Rbx, Rsp, Rbp, Rsi, Rdi, R8, R9, R10, R11, R12, R13, R14, R15];
    pub(crate) const ARGUMENTS: [Reg; 6] = [Rdi, Rsi, Rdx, Rcx, R8, R9];
    pub(crate) const RESULTS: [Reg; phizz_ir::runtime::RESULT_REGISTERS] = [Rax, Rdx];

    pub fn name(self) -> &'static str {
        const NAMES: [&str; 16] = [
            "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11",
            "r12", "r13", "r14", "r15",
        ];
        NAMES[self as usize]
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct RegSet(u16);

impl RegSet {
    pub const EMPTY: RegSet = RegSet(0);
    /// Every register but the stack pointer.
    pub const GENERAL: RegSet = RegSet(!RegSet::of(&[Rsp]).0);
    pub(crate) const CALLEE_SAVED: RegSet = RegSet::of(&[Rbx, Rbp, R12, R13, R14, R15]);
    pub(crate) const CALLER_SAVED: RegSet = RegSet(RegSet::GENERAL.0 & !RegSet::CALLEE_SAVED.0);

    pub const fn of(regs: &[Reg]) -> RegSet {
        match regs {
            [] => RegSet::EMPTY,
            [first, rest @ ..] => RegSet(1 << *first as u16 | RegSet::of(rest).0),
        }
    }

    pub fn contains(self, reg: Reg) -> bool {
        self.0 >> reg as u16 & 1 == 1
    }

    pub fn insert(&mut self, reg: Reg) {
        self.0 |= 1 << reg as u16;
    }

    pub fn remove(&mut self, reg: Reg) {
        self.0 &= !(1 << reg as u16);
    }

    pub fn count(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn first(self) -> Option<Reg> {
        Reg::ALL.get(self.0.trailing_zeros() as usize).copied()
    }

    pub fn iter(mut self) -> impl Iterator<Item = Reg> {
        std::iter::from_fn(move || self.first().inspect(|&reg| self.remove(reg)))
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
