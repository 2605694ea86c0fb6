//! Checks the encoder, by decoding its bytes with `iced-x86` and comparing the result with the
//! instruction that was meant.

use iced_x86::{Decoder, DecoderOptions, Instruction, OpKind, Register};

use super::{Asm, Assembler, Label, Mem, Rm, Size, SseOp};
use crate::{Bank, Objection, Reg};

const XMM_BYTES: usize = 16;

/// An operand in a form that both an intended and a decoded instruction can be converted to.
#[derive(PartialEq)]
enum Operand {
    /// A register. `number` is `None` for one that the back end never uses, such as `ah`.
    Register {
        number: Option<usize>,
        bytes: usize,
    },
    Memory {
        base: Option<usize>,
        index: Option<(usize, u32)>,
        displacement: i64,
        bytes: usize,
    },
    /// An immediate, truncated to the size of the operation, or a jump's target.
    Number(u64),
}

impl Assembler {
    /// Finishes the code, and reports the first instruction whose bytes decode to something else.
    pub fn audit(mut self) -> Result<(), Objection> {
        let ends = self.log.iter().skip(1).map(|&(start, _)| start).chain([self.code.len()]);
        let ends: Vec<usize> = ends.collect();
        self.link();
        for (&(start, asm), end) in self.log.iter().zip(ends) {
            let decoded =
                Decoder::with_ip(64, &self.code[start..], start as u64, DecoderOptions::NONE)
                    .decode();
            let (mnemonic, operands) = self.meaning(asm);
            let is_wrong = |&(index, meant): &(u32, &Operand)| {
                index >= decoded.op_count() || operand(&decoded, index) != *meant
            };
            let site = match (0..).zip(&operands).find(is_wrong) {
                _ if !format!("{:?}", decoded.mnemonic()).eq_ignore_ascii_case(&mnemonic) => {
                    "opcode"
                }
                Some((_, Operand::Register { .. })) => "register operand",
                Some((_, Operand::Memory { .. })) => "memory operand",
                Some((_, Operand::Number(_))) => "immediate operand",
                None if decoded.len() != end - start => "length",
                None => continue,
            };
            let message = format!(
                "{asm:?} is encoded as {:02x?}, which is `{decoded}`",
                &self.code[start..end]
            );
            return Err(Objection { site, message });
        }
        Ok(())
    }

    fn meaning(&self, asm: Asm) -> (String, Vec<Operand>) {
        let name = |op: &dyn std::fmt::Debug| format!("{op:?}");
        let target = |label: Label| vec![Operand::Number(self.offset(label) as u64)];
        let rm = |rm: Rm, size: Size| match rm {
            Rm::Reg(register) => reg(register, size),
            Rm::Mem(mem) => self.memory(mem, size as usize),
        };
        match asm {
            Asm::Mov { size, dst, src } => {
                (move_mnemonic(size, dst, src), vec![reg(dst, size), rm(src, size)])
            }
            Asm::Sse { op, size, dst, src } => {
                let source = match (op, src) {
                    (SseOp::FromInt, _) => rm(src, Size::Qword),
                    (_, Rm::Mem(mem)) if op.is_packed() => self.memory(mem, XMM_BYTES),
                    _ => rm(src, size),
                };
                let mut operands = vec![reg(dst, Size::Qword), source];
                if let SseOp::Round(mode) = op {
                    operands.push(Operand::Number(8 | mode as u64));
                }
                (sse_mnemonic(op, size), operands)
            }
            Asm::Fma { size, dst, lhs, rhs } => (
                format!("vfmadd231{}", scalar(size)),
                vec![reg(dst, size), reg(lhs, size), rm(rhs, size)],
            ),
            Asm::MovImm { dst, imm } => {
                let size = if imm >> 32 == 0 { Size::Dword } else { Size::Qword };
                ("mov".into(), vec![reg(dst, size), Operand::Number(imm)])
            }
            Asm::Store { size, dst, src } => {
                (move_mnemonic(size, src, dst.into()), vec![rm(Rm::Mem(dst), size), reg(src, size)])
            }
            Asm::StoreImm { size, dst, imm } => {
                ("mov".into(), vec![rm(Rm::Mem(dst), size), number(imm, size)])
            }
            Asm::Extend { signed, size, dst, src } => {
                let (mnemonic, wide) = match (signed, size) {
                    (false, Size::Byte | Size::Word) => ("movzx", Size::Dword),
                    (true, Size::Byte | Size::Word) => ("movsx", Size::Qword),
                    (true, Size::Dword) => ("movsxd", Size::Qword),
                    _ => ("mov", size),
                };
                (mnemonic.into(), vec![reg(dst, wide), rm(src, size)])
            }
            Asm::Lea { size, dst, src } => {
                ("lea".into(), vec![reg(dst, size), self.memory(src, 0)])
            }
            Asm::Alu { op, size, dst, src } => (name(&op), vec![reg(dst, size), rm(src, size)]),
            Asm::AluStore { op, size, dst, src } => {
                (name(&op), vec![rm(Rm::Mem(dst), size), reg(src, size)])
            }
            Asm::Exchange { size, reg: own, other } => {
                ("xchg".into(), vec![rm(other, size), reg(own, size)])
            }
            Asm::AluImm { op, size, dst, imm } => {
                (name(&op), vec![rm(dst, size), number(imm, size)])
            }
            Asm::Test { size, lhs, rhs } => ("test".into(), vec![rm(lhs, size), reg(rhs, size)]),
            Asm::TestImm { size, lhs, imm } => {
                ("test".into(), vec![rm(lhs, size), number(imm, size)])
            }
            Asm::Imul { size, dst, src } => ("imul".into(), vec![reg(dst, size), rm(src, size)]),
            Asm::ImulImm { size, dst, src, imm } => {
                ("imul".into(), vec![reg(dst, size), rm(src, size), number(imm, size)])
            }
            Asm::Unary { op, size, operand } => (name(&op), vec![rm(operand, size)]),
            Asm::Shift { op, size, dst, count } => {
                let count =
                    count.map_or(reg(Reg::Rcx, Size::Byte), |count| Operand::Number(count.into()));
                (name(&op), vec![reg(dst, size), count])
            }
            Asm::Scan { op, size, dst, src } => (name(&op), vec![reg(dst, size), rm(src, size)]),
            Asm::SpreadSign(size) => {
                (if size == Size::Qword { "cqo" } else { "cdq" }.into(), Vec::new())
            }
            Asm::Set { cc, dst } => (format!("set{cc:?}"), vec![reg(dst, Size::Byte)]),
            Asm::Cmov { cc, size, dst, src } => {
                (format!("cmov{cc:?}"), vec![reg(dst, size), rm(src, size)])
            }
            Asm::Push(register) => ("push".into(), vec![reg(register, Size::Qword)]),
            Asm::Pop(register) => ("pop".into(), vec![reg(register, Size::Qword)]),
            Asm::Jump(label) => ("jmp".into(), target(label)),
            Asm::JumpIf(cc, label) => (format!("j{cc:?}"), target(label)),
            Asm::JumpTo(register) => ("jmp".into(), vec![reg(register, Size::Qword)]),
            Asm::Call(label) => ("call".into(), target(label)),
            Asm::CallTo(register) => ("call".into(), vec![reg(register, Size::Qword)]),
            Asm::Ret | Asm::Ud2 => (name(&asm), Vec::new()),
        }
    }

    fn offset(&self, label: Label) -> i64 {
        self.labels[label.0 as usize].expect("every label is bound")
    }

    fn memory(&self, mem: Mem, bytes: usize) -> Operand {
        let (base, index, displacement) = match mem {
            Mem::Based { base, index, displacement } => {
                (Some(base as usize), index, displacement.into())
            }
            Mem::Relative(label, by) => (None, None, self.offset(label) + i64::from(by)),
        };
        let index = index.map(|(index, scale)| (index as usize, 1 << scale));
        Operand::Memory { base, index, displacement, bytes }
    }
}

fn scalar(size: Size) -> &'static str {
    if size == Size::Qword { "sd" } else { "ss" }
}

fn move_mnemonic(size: Size, reg: Reg, other: Rm) -> String {
    let suffix = match (reg.bank(), other) {
        (Bank::General, _) if !other.is_xmm() => "",
        (Bank::Xmm, Rm::Mem(_)) => scalar(size),
        (Bank::Xmm, _) if other.is_xmm() => "aps",
        _ if size == Size::Qword => "q",
        _ => "d",
    };
    format!("mov{suffix}")
}

fn sse_mnemonic(op: SseOp, size: Size) -> String {
    let suffix = scalar(size);
    match op {
        _ if op.is_packed() => format!("{op:?}ps"),
        SseOp::Round(_) => format!("round{suffix}"),
        SseOp::Resize if size == Size::Qword => "cvtsd2ss".to_owned(),
        SseOp::Resize => "cvtss2sd".to_owned(),
        SseOp::FromInt => format!("cvtsi2{suffix}"),
        SseOp::ToInt => format!("cvtt{suffix}2si"),
        SseOp::Compare => format!("ucomi{suffix}"),
        _ => format!("{op:?}{suffix}"),
    }
}

fn reg(reg: Reg, size: Size) -> Operand {
    let bytes = if reg.bank() == Bank::Xmm { XMM_BYTES } else { size as usize };
    Operand::Register { number: Some(reg.number().into()), bytes }
}

fn number(imm: i32, size: Size) -> Operand {
    Operand::Number(imm as u64 & u64::MAX >> (64 - 8 * size as u32))
}

fn operand(instruction: &Instruction, index: u32) -> Operand {
    let number_of = |register: Register| {
        let is_high_byte = (Register::AH..=Register::BH).contains(&register);
        (register.is_gpr() && !is_high_byte || register.is_xmm())
            .then(|| register.full_register().number())
    };
    let immediate = instruction.try_immediate(index).unwrap_or(0);
    match instruction.op_kind(index) {
        OpKind::Register => {
            let register = instruction.op_register(index);
            Operand::Register { number: number_of(register), bytes: register.size() }
        }
        OpKind::Memory => Operand::Memory {
            base: number_of(instruction.memory_base()),
            index: number_of(instruction.memory_index())
                .map(|index| (index, instruction.memory_index_scale())),
            displacement: instruction.memory_displacement64() as i64,
            bytes: instruction.memory_size().size(),
        },
        OpKind::NearBranch64 => Operand::Number(instruction.near_branch64()),
        OpKind::Immediate8to16 => Operand::Number(immediate & 0xFFFF),
        OpKind::Immediate8to32 => Operand::Number(immediate & 0xFFFF_FFFF),
        _ => Operand::Number(immediate),
    }
}
