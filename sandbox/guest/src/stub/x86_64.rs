//! Encodes the stub's instructions for x86-64.

use super::Assembler;
use crate::layout::{CONTEXT, STUB};
use crate::registers::Registers;

/// The opcodes that move a general register and a vector register, and the extension that moves MXCSR.
const STORES: (u8, u8, u8) = (0x89, 0x11, 3);
const LOADS: (u8, u8, u8) = (0x8B, 0x10, 2);

/// The x87 unit's control word and status word follow MXCSR.
const X87_CONTROL: u32 = Registers::CONTROL + 4;
const RSP: usize = 4;

pub(super) struct X86_64;

/// Appends an instruction whose memory operand is the absolute address of `offset` in the context.
fn access(code: &mut Vec<u8>, opcode: &[u8], register: u8, offset: u32) {
    code.extend(opcode);
    code.extend([(register & 7) << 3 | 0x04, 0x25]);
    code.extend((CONTEXT as u32 + offset).to_le_bytes());
}

/// Appends a move of a word. Both registers must be among the first eight, and `base` not `rsp`.
fn indirect(code: &mut Vec<u8>, opcode: u8, register: usize, base: usize, offset: u32) {
    code.extend([0x48, opcode, 0x80 | (register << 3 | base) as u8]);
    code.extend(offset.to_le_bytes());
}

fn transfer(code: &mut Vec<u8>, (mov, movups, mxcsr): (u8, u8, u8)) {
    for register in 0..16 {
        let (rex, index) = (0x40 | register >> 3 << 2, u32::from(register));
        access(code, &[rex | 0x08, mov], register, 8 * index);
        access(code, &[rex, 0x0F, movups], register, Registers::FLOAT + 16 * index);
    }
    access(code, &[0x0F, 0xAE], mxcsr, Registers::CONTROL);
}

impl Assembler for X86_64 {
    fn set(&self, code: &mut Vec<u8>, register: usize, value: u32) {
        code.extend([0x40 | register as u8 >> 3, 0xB8 | register as u8 & 7]);
        code.extend(value.to_le_bytes());
    }

    fn load(&self, code: &mut Vec<u8>, register: usize, base: usize, offset: u32) {
        indirect(code, LOADS.0, register, base, offset);
    }

    fn store(&self, code: &mut Vec<u8>, register: usize, base: usize, offset: u32) {
        indirect(code, STORES.0, register, base, offset);
    }

    fn add(&self, code: &mut Vec<u8>, register: usize, addend: usize) {
        code.extend([0x48, 0x03, 0xC0 | (register << 3 | addend) as u8]);
    }

    fn jump(&self, code: &mut Vec<u8>, address: u64) {
        let next = STUB + code.len() as u64 + 5;
        code.push(0xE9);
        code.extend((address.wrapping_sub(next) as u32).to_le_bytes());
    }

    fn system_call(&self, code: &mut Vec<u8>) {
        code.extend([0x0F, 0x05]);
    }

    fn ret(&self, code: &mut Vec<u8>) {
        code.push(0xC3);
    }

    fn save(&self, code: &mut Vec<u8>) {
        transfer(code, STORES);
        access(code, &[0xD9], 7, X87_CONTROL); // fnstcw
        access(code, &[0xDD], 7, X87_CONTROL + 2); // fnstsw
        self.set(code, RSP, CONTEXT as u32 + 8 * (Registers::X86_FLAGS as u32 + 1));
        code.push(0x9C); // pushfq
    }

    fn resume(&self, code: &mut Vec<u8>) {
        code.extend([0xFC, 0xDB, 0xE3]); // cld, fninit
        access(code, &[0xD9], 5, X87_CONTROL); // fldcw
        transfer(code, LOADS);
        access(code, &[0xFF], 4, Registers::PC); // jmp
    }

    fn push_x87(&self, code: &mut Vec<u8>) {
        access(code, &[0xDB], 5, Registers::FLOAT); // fld
    }
}
