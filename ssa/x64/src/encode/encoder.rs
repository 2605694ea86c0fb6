//! Encodes instructions as bytes: prefixes, opcodes, ModRM, SIB and immediates.

use phizz_passes::plant::{Bug, planted};

use super::{Asm, Assembler, Label, Mem, Rm, ScanOp, Size};
use crate::{Bank, Reg};

const REX: u8 = 0x40;
const REX_W: u8 = 0x48;
pub(super) const OPERAND_SIZE_PREFIX: u8 = 0x66;
pub(super) const ESCAPE: u8 = 0x0F;

/// What the `reg` field of a ModRM byte holds.
#[derive(Clone, Copy)]
pub(super) enum Field {
    Reg(Reg),
    /// An extension of the opcode.
    Digit(u8),
}

/// An instruction with a ModRM byte.
pub(super) struct Encoding<'a> {
    /// A byte that goes before REX.
    pub(super) prefix: Option<u8>,
    pub(super) size: Size,
    /// The size of the `rm` operand, which differs from `size` in an extension.
    pub(super) rm_size: Size,
    pub(super) opcode: &'a [u8],
    pub(super) field: Field,
    pub(super) rm: Rm,
    pub(super) immediate: &'a [u8],
}

impl<'a> Encoding<'a> {
    pub(super) fn new(size: Size, opcode: &'a [u8], field: Field, rm: Rm) -> Encoding<'a> {
        let prefix = (size == Size::Word).then_some(OPERAND_SIZE_PREFIX);
        Encoding { prefix, size, rm_size: size, opcode, field, rm, immediate: &[] }
    }
}

/// Most opcodes come in pairs: one for bytes, and the next for the other sizes.
fn sized(size: Size, byte_opcode: u8) -> [u8; 1] {
    [byte_opcode + u8::from(size != Size::Byte)]
}

fn low(reg: Reg) -> u8 {
    reg as u8 & 7
}

fn high(reg: Reg) -> u8 {
    reg.number() >> 3
}

impl Assembler {
    pub fn put(&mut self, asm: Asm) {
        use Size::{Byte, Dword, Qword};
        self.log.push((self.code.len(), asm));
        match asm {
            Asm::Mov { size, dst, src } if dst.bank() == Bank::Xmm || src.is_xmm() => {
                self.move_float(size, dst, src)
            }
            Asm::Store { size, dst, src } if src.bank() == Bank::Xmm => {
                self.store_float(size, dst, src)
            }
            Asm::Sse { op, size, dst, src } => self.sse(op, size, dst, src),
            Asm::Fma { size, dst, lhs, rhs } => self.fma(size, dst, lhs, rhs),
            Asm::Mov { size, dst, src } => self.with_reg(size, &sized(size, 0x8A), dst, src),
            Asm::MovImm { dst, imm } => self.move_immediate(dst, imm),
            Asm::Store { size, dst, src } => {
                self.with_reg(size, &sized(size, 0x88), src, Rm::Mem(dst))
            }
            Asm::StoreImm { size, dst, imm } => {
                self.with_immediate(
                    size,
                    sized(size, 0xC6),
                    None,
                    Field::Digit(0),
                    Rm::Mem(dst),
                    imm,
                );
            }
            Asm::Extend { signed, size, dst, src } => self.extend(signed, size, dst, src),
            Asm::Lea { size, dst, src } => self.with_reg(size, &[0x8D], dst, Rm::Mem(src)),
            Asm::Alu { op, size, dst, src } => {
                self.with_reg(size, &sized(size, op as u8 * 8 + 2), dst, src)
            }
            Asm::AluStore { op, size, dst, src } => {
                self.with_reg(size, &sized(size, op as u8 * 8), src, Rm::Mem(dst))
            }
            Asm::Exchange { size, reg, other } => {
                self.with_reg(size, &sized(size, 0x86), reg, other)
            }
            Asm::AluImm { op, size, dst, imm } => {
                self.with_immediate(
                    size,
                    sized(size, 0x80),
                    Some(0x83),
                    Field::Digit(op as u8),
                    dst,
                    imm,
                );
            }
            Asm::Test { size, lhs, rhs } => self.with_reg(size, &sized(size, 0x84), rhs, lhs),
            Asm::TestImm { size, lhs, imm } => {
                self.with_immediate(size, sized(size, 0xF6), None, Field::Digit(0), lhs, imm);
            }
            Asm::Imul { size, dst, src } => self.with_reg(size, &[ESCAPE, 0xAF], dst, src),
            Asm::ImulImm { size, dst, src, imm } => {
                self.with_immediate(size, [0x69], Some(0x6B), Field::Reg(dst), src, imm);
            }
            Asm::Unary { op, size, operand } => {
                self.with_digit(size, &sized(size, 0xF6), op as u8, operand)
            }
            Asm::Shift { op, size, dst, count } => {
                let opcode = sized(size, if count.is_some() { 0xC0 } else { 0xD2 });
                let encoding = Encoding::new(size, &opcode, Field::Digit(op as u8), Rm::Reg(dst));
                self.encoding(Encoding { immediate: count.as_slice(), ..encoding });
            }
            Asm::Scan { op, size, dst, src } => {
                self.code.extend((op == ScanOp::Popcnt).then_some(0xF3));
                self.with_reg(size, &[ESCAPE, op as u8], dst, src);
            }
            Asm::SpreadSign(size) => {
                self.code.extend((size == Qword).then_some(REX_W).into_iter().chain([0x99]))
            }
            Asm::Set { cc, dst } => {
                self.with_digit(Byte, &[ESCAPE, 0x90 + cc as u8], 0, Rm::Reg(dst))
            }
            Asm::Cmov { cc, size, dst, src } => {
                self.with_reg(size, &[ESCAPE, 0x40 + cc as u8], dst, src)
            }
            // These default to 64 bits, so they need no REX.W.
            Asm::Push(reg) => self.with_reg_in_opcode(0, 0x50, reg),
            Asm::Pop(reg) => self.with_reg_in_opcode(0, 0x58, reg),
            Asm::JumpTo(reg) => self.with_digit(Dword, &[0xFF], 4, Rm::Reg(reg)),
            Asm::CallTo(reg) => self.with_digit(Dword, &[0xFF], 2, Rm::Reg(reg)),
            Asm::Jump(target) => self.relative(Some(0xEB), &[0xE9], target),
            Asm::JumpIf(cc, target) => {
                self.relative(Some(0x70 + cc as u8), &[ESCAPE, 0x80 + cc as u8], target)
            }
            Asm::Call(target) => self.relative(None, &[0xE8], target),
            Asm::Ret => self.code.push(0xC3),
            Asm::Ud2 => self.code.extend([ESCAPE, 0x0B]),
        }
    }

    /// Appends a few bytes, which takes less time than calling `memcpy` would.
    fn bytes(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.code.push(byte));
    }

    fn move_immediate(&mut self, dst: Reg, imm: u64) {
        if let Ok(zero_extended) = u32::try_from(imm) {
            self.with_reg_in_opcode(0, 0xB8, dst);
            self.code.extend(zero_extended.to_le_bytes());
        } else if let Ok(sign_extended) = i32::try_from(imm as i64) {
            self.with_immediate(
                Size::Qword,
                [0xC7],
                None,
                Field::Digit(0),
                Rm::Reg(dst),
                sign_extended,
            );
        } else {
            self.with_reg_in_opcode(REX_W, 0xB8, dst);
            self.code.extend(imm.to_le_bytes());
        }
    }

    /// A write to 32 bits of a register clears the rest, so zero extension needs no REX.W.
    fn extend(&mut self, signed: bool, from: Size, dst: Reg, src: Rm) {
        let opcode: &[u8] = match (signed, from) {
            (false, Size::Byte) => &[ESCAPE, 0xB6],
            (false, Size::Word) => &[ESCAPE, 0xB7],
            (true, Size::Byte) => &[ESCAPE, 0xBE],
            (true, Size::Word) => &[ESCAPE, 0xBF],
            (true, Size::Dword) => &[0x63],
            (false, Size::Dword) | (_, Size::Qword) => &[0x8B],
        };
        let size = if signed { Size::Qword } else { from.max(Size::Dword) };
        self.encoding(Encoding {
            rm_size: from,
            ..Encoding::new(size, opcode, Field::Reg(dst), src)
        });
    }

    fn relative(&mut self, short_opcode: Option<u8>, opcode: &[u8], target: Label) {
        if let Some((opcode, distance)) = short_opcode.zip(self.short_distance(target)) {
            return self.code.extend([opcode, distance as u8]);
        }
        self.bytes(opcode);
        self.distance(target, self.code.len() as i64 + 4);
    }

    fn with_reg_in_opcode(&mut self, rex: u8, opcode: u8, reg: Reg) {
        if rex | high(reg) != 0 {
            self.code.push(REX | rex | high(reg));
        }
        self.code.push(opcode + low(reg));
    }

    fn with_reg(&mut self, size: Size, opcode: &[u8], reg: Reg, rm: Rm) {
        self.encoding(Encoding::new(size, opcode, Field::Reg(reg), rm));
    }

    fn with_digit(&mut self, size: Size, opcode: &[u8], digit: u8, rm: Rm) {
        self.encoding(Encoding::new(size, opcode, Field::Digit(digit), rm));
    }

    /// `short_opcode` is the variant that sign-extends a one-byte immediate, if there is one.
    fn with_immediate(
        &mut self,
        size: Size,
        opcode: [u8; 1],
        short_opcode: Option<u8>,
        field: Field,
        rm: Rm,
        imm: i32,
    ) {
        let is_short = i8::try_from(imm).is_ok()
            || u8::try_from(imm).is_ok() && planted(Bug::UnsignedByteImmediate);
        let (opcode, length) = match short_opcode {
            Some(short) if size != Size::Byte && is_short => ([short], 1),
            _ => (opcode, size.min(Size::Dword) as usize),
        };
        self.encoding(Encoding {
            immediate: &imm.to_le_bytes()[..length],
            ..Encoding::new(size, &opcode, field, rm)
        });
    }

    pub(super) fn encoding(&mut self, encoding: Encoding<'_>) {
        let (mut first, mut second) = (encoding.prefix, rex_prefix(&encoding));
        if encoding.size != Size::Word && planted(Bug::RexBeforePrefix) {
            std::mem::swap(&mut first, &mut second);
        }
        self.code.extend(first);
        self.code.extend(second);
        self.after_prefixes(&encoding);
    }

    pub(super) fn after_prefixes(&mut self, encoding: &Encoding<'_>) {
        self.bytes(encoding.opcode);
        let field = match encoding.field {
            Field::Reg(reg) => low(reg),
            Field::Digit(digit) => digit,
        };
        match encoding.rm {
            Rm::Reg(reg) => self.code.push(0b11 << 6 | field << 3 | low(reg)),
            Rm::Mem(Mem::Based { base, index, displacement }) => {
                self.based(field, base, index, displacement)
            }
            Rm::Mem(Mem::Relative(label, displacement)) => {
                self.code.push(field << 3 | 0b101);
                let rest =
                    if planted(Bug::ImmediateNotCounted) { 0 } else { encoding.immediate.len() };
                let end = self.code.len() + 4 + rest;
                self.distance(label, end as i64 - i64::from(displacement));
            }
        }
        self.bytes(encoding.immediate);
    }

    fn based(&mut self, field: u8, base: Reg, index: Option<(Reg, u8)>, displacement: i32) {
        // Mode 0 with rbp or r13 as the base means another addressing mode, so they need a displacement.
        let (mode, length) = match displacement {
            0 if low(base) != low(Reg::Rbp) => (0b00, 0),
            0 if base == Reg::R13 && planted(Bug::R13WithoutDisplacement) => (0b00, 0),
            -128..=127 => (0b01, 1),
            _ => (0b10, 4),
        };
        // The number of rsp and r12 means that a SIB byte follows. In that byte, index rsp means no index.
        if index.is_some() || base == Reg::Rsp || base == Reg::R12 && !planted(Bug::R12WithoutSib) {
            let (index, scale) = index.unwrap_or((Reg::Rsp, 0));
            self.code.extend([
                mode << 6 | field << 3 | low(Reg::Rsp),
                scale << 6 | low(index) << 3 | low(base),
            ]);
        } else {
            self.code.push(mode << 6 | field << 3 | low(base));
        }
        self.bytes(&displacement.to_le_bytes()[..length]);
    }
}

pub(super) fn rex_prefix(encoding: &Encoding<'_>) -> Option<u8> {
    // Without a prefix, the numbers of spl, bpl, sil and dil mean ah, ch, dh and bh.
    let forces_prefix = |reg: Reg, size: Size| {
        if size == Size::Byte && reg as u8 >= 4 && !planted(Bug::ByteRegisterPrefix) {
            REX
        } else {
            0
        }
    };
    let wide = if encoding.size == Size::Qword { REX_W } else { 0 };
    let field = match encoding.field {
        Field::Reg(reg) => high(reg) << 2 | forces_prefix(reg, encoding.size),
        Field::Digit(_) => 0,
    };
    let rm = match encoding.rm {
        Rm::Reg(reg) => high(reg) | forces_prefix(reg, encoding.rm_size),
        Rm::Mem(Mem::Based { base, index, .. }) => {
            high(base)
                | index
                    .filter(|_| !planted(Bug::IndexPrefix))
                    .map_or(0, |(index, _)| high(index) << 1)
        }
        Rm::Mem(Mem::Relative(..)) => 0,
    };
    Some(wide | field | rm).filter(|&bits| bits != 0).map(|bits| REX | bits)
}
