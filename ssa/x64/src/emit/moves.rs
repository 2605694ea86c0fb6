//! Emits the steps of a resolved parallel move, with one instruction for each.

use phizz_ir::moves::{Location, Move, Source, Step, Width};

use super::Emitter;
use crate::Bank;
use crate::encode::{AluOp, Asm, Rm, Size, SseOp};
use crate::resolve::register_or_slot;

impl Emitter<'_> {
    pub(super) fn step(&mut self, step: Step) {
        let Move { to, from, width } = step.operands();
        let size = match width {
            Width::W8 => Size::Byte,
            Width::W16 => Size::Word,
            Width::W32 => Size::Dword,
            Width::W64 => Size::Qword,
            Width::W128 => unreachable!("vectors are split into lanes"),
        };
        let (to, from) = match (self.operand(to), from) {
            (to, Source::Location(from)) => (to, self.operand(from)),
            // Any other constant comes through a general register.
            (Rm::Reg(dst), Source::Constant(_)) if dst.bank() == Bank::Xmm => {
                return self.put(Asm::Sse { op: SseOp::Xor, size, dst, src: dst.into() });
            }
            (Rm::Reg(dst), Source::Constant(bits)) => {
                return self.put(Asm::MovImm { dst, imm: bits & width.mask() });
            }
            (Rm::Mem(dst), Source::Constant(bits)) => {
                return self.put(Asm::StoreImm { size, dst, imm: bits as i32 });
            }
        };
        self.put(match (step, to, from) {
            (Step::Mov(_), Rm::Reg(dst), src) => Asm::Mov { size, dst, src },
            (Step::Mov(_), Rm::Mem(dst), Rm::Reg(src)) => Asm::Store { size, dst, src },
            (Step::Xor(_), Rm::Reg(dst), src) if dst.bank() == Bank::Xmm => {
                Asm::Sse { op: SseOp::Xor, size, dst, src }
            }
            (Step::Xor(_), Rm::Reg(dst), src) => Asm::Alu { op: AluOp::Xor, size, dst, src },
            (Step::Xor(_), Rm::Mem(dst), Rm::Reg(src)) => {
                Asm::AluStore { op: AluOp::Xor, size, dst, src }
            }
            (Step::Swap(..), Rm::Reg(reg), other) | (Step::Swap(..), other, Rm::Reg(reg)) => {
                Asm::Exchange { size, reg, other }
            }
            (_, Rm::Mem(_), Rm::Mem(_)) => unreachable!("no step has two operands on the stack"),
        });
    }

    fn operand(&self, location: Location) -> Rm {
        register_or_slot(location)
            .map_or_else(|offset| self.frame.address(offset, None).into(), Rm::Reg)
    }
}
