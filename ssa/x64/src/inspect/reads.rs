//! Looks in finished code for a read that is wider than the program's loads, by decoding it with `iced-x86`.
//!
//! This is quick, and only a hint. Which instruction came from which load is not known, so each function's reads are
//! matched to its loads by width.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};
use phizz_ir::runtime::OBJECT_ALIGNMENT;
use phizz_ir::{Function, Module, Op};

use crate::encode::Mem;
use crate::{Compiled, Reg};

/// How a function's code addresses its stack slots.
#[derive(Clone)]
pub(crate) struct Slots {
    base: Register,
    offsets: Range<i64>,
}

impl Slots {
    /// The slots lie at `start`. What follows them is the back end's own.
    pub(crate) fn of(function: &Function, start: Mem) -> Slots {
        let sizes =
            function.slots().map(|(_, size)| size.max(1).next_multiple_of(OBJECT_ALIGNMENT));
        let bytes: u32 = sizes.sum();
        let Mem::Based { base, displacement, .. } = start else {
            unreachable!("a frame has a base")
        };
        let (base, start) =
            (if base == Reg::Rbp { Register::RBP } else { Register::RSP }, i64::from(displacement));
        Slots { base, offsets: start..start + i64::from(bytes) }
    }
}

pub fn has_extra_reads(module: &Module, Compiled { executable, slots, .. }: &Compiled) -> bool {
    let code = &executable.code[..executable.code.len() - executable.table_bytes];
    let starts = executable.entries.values().map(|&start| start as usize);
    let ranges = starts.clone().zip(starts.skip(1).chain([code.len()]));
    module.functions.values().zip(slots).zip(ranges).any(|((function, slots), (start, end))| {
        let decoder = Decoder::with_ip(64, &code[start..end], start as u64, DecoderOptions::NONE);
        let (mut reads, mut loads) =
            (reads(decoder, slots, executable.code.len()), loads(function));
        [&mut reads, &mut loads]
            .into_iter()
            .for_each(|widths| widths.sort_unstable_by(|a, b| b.cmp(a)));
        reads.len() > loads.len() || reads.iter().zip(loads).any(|(&read, load)| read > load)
    })
}

fn loads(function: &Function) -> Vec<usize> {
    let loads = function.insts().filter(|&inst| function.op(inst) == Op::Load);
    loads.map(|load| function.ty(function.result(load)).bytes() as usize).collect()
}

/// The width of each read of the program's own memory. That leaves out spills, arguments, constants and jump tables.
fn reads(mut decoder: Decoder<'_>, slots: &Slots, code_bytes: usize) -> Vec<usize> {
    let (mut widths, mut instruction) = (Vec::new(), Instruction::default());
    while decoder.can_decode() {
        decoder.decode_out(&mut instruction);
        let (base, offset) =
            (instruction.memory_base(), instruction.memory_displacement64() as i64);
        let is_the_programs = || match base {
            Register::RIP => !(0..code_bytes as i64).contains(&offset),
            _ => base != slots.base || slots.offsets.contains(&offset),
        };
        if instruction.mnemonic() == Mnemonic::Jmp && instruction.op0_kind() == OpKind::Register {
            widths.pop();
        } else if is_the_programs() && reads_memory(&instruction) {
            widths.push(instruction.memory_size().size());
        }
    }
    widths
}

fn reads_memory(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    // An operand that the instruction lacks counts as a register.
    let kinds = [
        instruction.op0_kind(),
        instruction.op1_kind(),
        instruction.op2_kind(),
        instruction.op3_kind(),
    ];
    let Some(index) = kinds.iter().position(|&kind| kind == OpKind::Memory) else {
        return false;
    };
    match instruction.mnemonic() {
        Lea => false,
        Mov | Movd | Movq | Movss | Movsd | Movaps | Movups => index > 0,
        _ => true,
    }
}
