//! Encodes the instructions that use XMM registers.
//!
//! A prefix says which size of float an instruction has. REX.W is set only for a 64-bit general register.

use phizz_passes::plant::{Bug, planted};

use super::encoder::{ESCAPE, Encoding, Field, OPERAND_SIZE_PREFIX, rex_prefix};
use super::{Assembler, Mem, Rm, Size, SseOp};
use crate::{Bank, Reg};

/// Added to the mode of a rounding, so that it does not count as inexact.
const NO_EXCEPTION: u8 = 8;

/// The prefix that makes an instruction work on one float.
fn scalar(size: Size) -> Option<u8> {
    Some(if size == Size::Qword { 0xF2 } else { 0xF3 })
}

impl Assembler {
    pub(super) fn move_float(&mut self, size: Size, dst: Reg, src: Rm) {
        let between_banks = Some(OPERAND_SIZE_PREFIX);
        match src {
            Rm::Mem(_) => self.escaped(scalar(size), Size::Dword, 0x10, dst, src),
            Rm::Reg(src) if dst.bank() == Bank::General => {
                let size = if planted(Bug::MovqAsMovd) { Size::Dword } else { size };
                self.escaped(between_banks, size, 0x7E, src, dst.into());
            }
            // `movaps` copies the whole register, and so does not wait for its old value.
            _ if src.is_xmm() => self.escaped(None, Size::Dword, 0x28, dst, src),
            _ => self.escaped(between_banks, size, 0x6E, dst, src),
        }
    }

    pub(super) fn store_float(&mut self, size: Size, dst: Mem, src: Reg) {
        self.escaped(scalar(size), Size::Dword, 0x11, src, dst.into());
    }

    pub(super) fn sse(&mut self, op: SseOp, size: Size, dst: Reg, src: Rm) {
        let is_double = size == Size::Qword;
        let (prefix, opcode) = match op {
            SseOp::Add => (scalar(size), 0x58),
            SseOp::Sub => (scalar(size), 0x5C),
            SseOp::Mul => (scalar(size), 0x59),
            SseOp::Div => (scalar(size), 0x5E),
            SseOp::Min => (scalar(size), 0x5D),
            SseOp::Max => (scalar(size), 0x5F),
            SseOp::Sqrt => (scalar(size), 0x51),
            SseOp::Resize => (scalar(size), 0x5A),
            SseOp::And => (None, 0x54),
            SseOp::Or => (None, 0x56),
            SseOp::Xor => (None, 0x57),
            SseOp::Compare => (is_double.then_some(OPERAND_SIZE_PREFIX), 0x2E),
            SseOp::FromInt => return self.escaped(scalar(size), Size::Qword, 0x2A, dst, src),
            SseOp::ToInt => return self.escaped(scalar(size), Size::Qword, 0x2C, dst, src),
            SseOp::Round(mode) => {
                let opcode = [ESCAPE, 0x3A, 0x0A + u8::from(is_double)];
                return self.encoding(Encoding {
                    prefix: Some(OPERAND_SIZE_PREFIX),
                    immediate: &[mode as u8 + NO_EXCEPTION],
                    ..Encoding::new(Size::Dword, &opcode, Field::Reg(dst), src)
                });
            }
        };
        self.escaped(prefix, Size::Dword, opcode, dst, src);
    }

    /// `vfmadd231ss` or `vfmadd231sd`. Its VEX prefix holds the third register, and what the other prefixes
    /// and the escape bytes would say. The bits of registers are inverted there.
    pub(super) fn fma(&mut self, size: Size, dst: Reg, lhs: Reg, rhs: Rm) {
        let (three_byte_vex, map_0f38, prefix_66) = (0xC4, 0b10, 0b01);
        let encoding = Encoding::new(size, &[0xB9], Field::Reg(dst), rhs);
        let rex = rex_prefix(&encoding).unwrap_or(0);
        self.code.extend([
            three_byte_vex,
            (!rex & 0b111) << 5 | map_0f38,
            (rex & 0b1000) << 4 | (!lhs.number() & 0b1111) << 3 | prefix_66,
        ]);
        self.after_prefixes(&encoding);
    }

    /// `integer_size` is that of the general register, if the instruction has one.
    fn escaped(&mut self, prefix: Option<u8>, integer_size: Size, opcode: u8, reg: Reg, rm: Rm) {
        let opcode = [ESCAPE, opcode];
        self.encoding(Encoding {
            prefix,
            ..Encoding::new(integer_size, &opcode, Field::Reg(reg), rm)
        });
    }
}
