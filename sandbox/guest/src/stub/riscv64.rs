//! Encodes the stub's instructions for RISC-V 64.

use super::{Assembler, emit};
use crate::layout::CONTEXT;
use crate::registers::Registers;

/// This is `t3`. A linker's stub may destroy it, so ours may too.
const BASE: u32 = 28;
const RA: u32 = 1;
const A0: u32 = 10;

const LD: u32 = 0x3003;
const SD: u32 = 0x3023;
/// This bit makes either of those move a float register.
const FLOAT: u32 = 0x04;

pub(super) struct Riscv64;

fn load(code: &mut Vec<u8>, class: u32, register: u32, base: u32, offset: u32) {
    emit(code, offset << 20 | base << 15 | register << 7 | LD | class);
}

fn store(code: &mut Vec<u8>, class: u32, register: u32, base: u32, offset: u32) {
    emit(code, offset >> 5 << 25 | register << 20 | base << 15 | (offset & 31) << 7 | SD | class);
}

fn transfer(code: &mut Vec<u8>, access: fn(&mut Vec<u8>, u32, u32, u32, u32)) {
    for register in 0..32 {
        access(code, FLOAT, register, BASE, Registers::FLOAT + 16 * register);
        if register != BASE {
            access(code, 0, register, BASE, 8 * register);
        }
    }
}

fn jump_to(code: &mut Vec<u8>, register: u32) {
    emit(code, register << 15 | 0x67); // jalr
}

impl Assembler for Riscv64 {
    fn set(&self, code: &mut Vec<u8>, register: usize, value: u32) {
        let register = register as u32;
        emit(code, (value + 0x800) & !0xFFF | register << 7 | 0x37); // lui
        emit(code, value << 20 | register << 15 | register << 7 | 0x13); // addi
    }

    fn load(&self, code: &mut Vec<u8>, register: usize, base: usize, offset: u32) {
        load(code, 0, register as u32, base as u32, offset);
    }

    fn store(&self, code: &mut Vec<u8>, register: usize, base: usize, offset: u32) {
        store(code, 0, register as u32, base as u32, offset);
    }

    fn add(&self, code: &mut Vec<u8>, register: usize, addend: usize) {
        emit(code, (addend << 20 | register << 15 | register << 7) as u32 | 0x33);
    }

    fn jump(&self, code: &mut Vec<u8>, address: u64) {
        self.set(code, BASE as usize, address as u32);
        jump_to(code, BASE);
    }

    fn system_call(&self, code: &mut Vec<u8>) {
        emit(code, 0x73);
    }

    fn ret(&self, code: &mut Vec<u8>) {
        jump_to(code, RA);
    }

    fn save(&self, code: &mut Vec<u8>) {
        self.set(code, BASE as usize, CONTEXT as u32);
        transfer(code, store);
        emit(code, 0x0020_2073 | A0 << 7); // frrm a0
        store(code, 0, A0, BASE, Registers::CONTROL);
    }

    fn resume(&self, code: &mut Vec<u8>) {
        load(code, 0, A0, BASE, Registers::CONTROL);
        emit(code, 0x0020_1073 | A0 << 15); // fsrm a0
        transfer(code, load);
        load(code, 0, BASE, BASE, Registers::PC);
        jump_to(code, BASE);
    }
}
