//! Describes which registers, flags and memory a real instruction reads and writes.

use phizz_passes::plant::{Bug, planted};

use crate::encode::{AluOp, Asm, Cc, Mem, Rm, Size, SseOp, UnaryOp};
use crate::{Reg, RegSet};

#[derive(Clone, Copy, Default)]
pub(super) struct Effects {
    pub(super) reads: RegSet,
    pub(super) writes: RegSet,
    pub(super) loads: bool,
    pub(super) stores: bool,
    pub(super) condition: Option<Cc>,
    pub(super) sets_flags: bool,
    /// Whether it changes control flow or the stack pointer, so that nothing may move across it.
    pub(super) is_barrier: bool,
}

impl Effects {
    pub(super) fn of(asm: Asm) -> Effects {
        let (none, flags) =
            (Effects::default(), Effects { sets_flags: true, ..Effects::default() });
        let effects = match asm {
            Asm::Mov { size, dst, src } => none.read(src).write_part(dst, size),
            Asm::MovImm { dst, .. } => none.write(dst),
            Asm::Store { dst, src, .. } => none.read(src).write(dst),
            Asm::StoreImm { dst, .. } => none.write(dst),
            Asm::Extend { dst, src, .. } => none.read(src).write(dst),
            Asm::Lea { size, dst, src } => none.address(src).write_part(dst, size),
            Asm::Alu { op: AluOp::Cmp, dst, src, .. } => flags.read(src).read(dst),
            Asm::AluImm { op: AluOp::Cmp, dst, .. } => flags.read(dst),
            // A scan of zero leaves its destination unchanged, so that counts as read too.
            Asm::Alu { dst, src, .. } | Asm::Imul { dst, src, .. } | Asm::Scan { dst, src, .. } => {
                flags.read(src).update(dst)
            }
            Asm::AluStore { dst, src, .. } => flags.read(src).update(dst),
            Asm::AluImm { dst, .. } => flags.update(dst),
            Asm::Exchange { reg, other, .. } => none.update(reg).update(other),
            Asm::Test { lhs, rhs, .. } => flags.read(lhs).read(rhs),
            Asm::TestImm { lhs, .. } => flags.read(lhs),
            Asm::ImulImm { size, dst, src, .. } => flags.read(src).write_part(dst, size),
            Asm::Unary { op: UnaryOp::Not, operand, .. } => none.update(operand),
            Asm::Unary { op: UnaryOp::Neg, operand, .. } => flags.update(operand),
            Asm::Unary { operand, .. } => flags.read(operand).update(Reg::Rax).update(Reg::Rdx),
            Asm::Shift { dst, count: Some(_), .. } => flags.update(dst),
            Asm::Shift { dst, count: None, .. } => flags.read(Reg::Rcx).update(dst),
            Asm::SpreadSign(_) => none.read(Reg::Rax).write(Reg::Rdx),
            Asm::Set { cc, dst } => Effects { condition: Some(cc), ..none }.update(dst),
            Asm::Cmov { cc, dst, src, .. } => {
                Effects { condition: Some(cc), ..none }.read(src).update(dst)
            }
            Asm::Sse { op: SseOp::Compare, dst, src, .. } => flags.read(src).read(dst),
            Asm::Sse { op: SseOp::ToInt, dst, src, .. } => none.read(src).write(dst),
            // Even an operation with one operand keeps the upper bits of its destination.
            Asm::Sse { dst, src, .. } => none.read(src).update(dst),
            Asm::Fma { dst, lhs, rhs, .. } => none.read(lhs).read(rhs).update(dst),
            Asm::JumpIf(cc, _) => Effects { condition: Some(cc), is_barrier: true, ..none },
            Asm::Push(_)
            | Asm::Pop(_)
            | Asm::Jump(_)
            | Asm::JumpTo(_)
            | Asm::Call(_)
            | Asm::CallTo(_)
            | Asm::Ret
            | Asm::Ud2 => Effects { is_barrier: true, ..none },
        };
        let moves_stack = effects.writes.contains(Reg::Rsp) && !planted(Bug::FrameReleasedEarly);
        Effects { is_barrier: effects.is_barrier || moves_stack, ..effects }
    }

    fn address(mut self, address: Mem) -> Effects {
        if let Mem::Based { base, index, .. } = address {
            self.reads.insert(base);
            index.into_iter().for_each(|(index, _)| self.reads.insert(index));
        }
        self
    }

    fn read(self, operand: impl Into<Rm>) -> Effects {
        match operand.into() {
            Rm::Reg(reg) => Effects { reads: self.reads | RegSet::of(&[reg]), ..self },
            Rm::Mem(address) => Effects { loads: true, ..self.address(address) },
        }
    }

    fn write(self, operand: impl Into<Rm>) -> Effects {
        match operand.into() {
            Rm::Reg(reg) => Effects { writes: self.writes | RegSet::of(&[reg]), ..self },
            Rm::Mem(address) => Effects { stores: true, ..self.address(address) },
        }
    }

    fn update(self, operand: impl Into<Rm> + Copy) -> Effects {
        self.read(operand).write(operand)
    }

    /// A narrow result keeps the rest of its register.
    fn write_part(self, reg: Reg, size: Size) -> Effects {
        if size < Size::Dword { self.update(reg) } else { self.write(reg) }
    }
}

/// The conditions that `code` tests before it first sets the flags.
pub(super) fn conditions(code: &[Asm]) -> impl Iterator<Item = Cc> {
    code.iter()
        .map(|&asm| Effects::of(asm))
        .take_while(|effects| !effects.sets_flags)
        .filter_map(|effects| effects.condition)
}
