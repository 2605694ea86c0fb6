//! Encodes the stub's instructions for AArch64.

use super::{Assembler, emit};
use crate::layout::CONTEXT;
use crate::registers::Registers;

/// A linker's veneer may destroy this register, so the stub may too.
const BASE: u32 = 17;
const SP: u32 = 31;

const STR_X: u32 = 0xF900_0000;
const STR_Q: u32 = 0x3D80_0000;
/// This bit turns a store into a load.
const LOAD: u32 = 1 << 22;

pub(super) struct Aarch64;

fn indirect(code: &mut Vec<u8>, opcode: u32, register: u32, base: u32, offset: u32) {
    let scale = if opcode & !LOAD == STR_Q { 16 } else { 8 };
    emit(code, opcode | (offset / scale) << 10 | base << 5 | register);
}

fn access(code: &mut Vec<u8>, opcode: u32, register: u32, offset: u32) {
    indirect(code, opcode, register, BASE, offset);
}

fn transfer(code: &mut Vec<u8>, direction: u32) {
    for register in 0..32 {
        access(code, STR_Q | direction, register, Registers::FLOAT + 16 * register);
        if register != BASE && register != SP {
            access(code, STR_X | direction, register, 8 * register);
        }
    }
}

fn jump_to_base(code: &mut Vec<u8>) {
    emit(code, 0xD61F_0000 | BASE << 5); // br
}

impl Assembler for Aarch64 {
    fn set(&self, code: &mut Vec<u8>, register: usize, value: u32) {
        emit(code, 0x5280_0000 | (value & 0xFFFF) << 5 | register as u32); // movz
        emit(code, 0x72A0_0000 | (value >> 16) << 5 | register as u32); // movk, lsl 16
    }

    fn load(&self, code: &mut Vec<u8>, register: usize, base: usize, offset: u32) {
        indirect(code, STR_X | LOAD, register as u32, base as u32, offset);
    }

    fn store(&self, code: &mut Vec<u8>, register: usize, base: usize, offset: u32) {
        indirect(code, STR_X, register as u32, base as u32, offset);
    }

    fn add(&self, code: &mut Vec<u8>, register: usize, addend: usize) {
        emit(code, 0x8B00_0000 | (addend << 16 | register << 5 | register) as u32);
    }

    fn jump(&self, code: &mut Vec<u8>, address: u64) {
        self.set(code, BASE as usize, address as u32);
        jump_to_base(code);
    }

    fn system_call(&self, code: &mut Vec<u8>) {
        emit(code, 0xD400_0001);
    }

    fn ret(&self, code: &mut Vec<u8>) {
        emit(code, 0xD65F_03C0);
    }

    fn save(&self, code: &mut Vec<u8>) {
        self.set(code, BASE as usize, CONTEXT as u32);
        transfer(code, 0);
        emit(code, 0x9100_03E0); // mov x0, sp
        access(code, STR_X, 0, 8 * SP);
        emit(code, 0xD53B_4400); // mrs x0, fpcr
        access(code, STR_X, 0, Registers::CONTROL);
    }

    fn resume(&self, code: &mut Vec<u8>) {
        access(code, STR_X | LOAD, 0, Registers::CONTROL);
        emit(code, 0xD51B_4400); // msr fpcr, x0
        access(code, STR_X | LOAD, 0, 8 * SP);
        emit(code, 0x9100_001F); // mov sp, x0
        transfer(code, LOAD);
        access(code, STR_X | LOAD, BASE, Registers::PC);
        jump_to_base(code);
    }
}
