//! Every form of every instruction, with every register, decoded by `iced-x86`.

use iced_x86::{Decoder, DecoderOptions, OpKind, Register};
use phizz_x64::Reg;
use phizz_x64::encode::{
    AluOp, Asm, Assembler, Cc, Label, Mem, Rm, ScanOp, ShiftOp, Size, UnaryOp,
};

const SIZES: [Size; 4] = [Size::Byte, Size::Word, Size::Dword, Size::Qword];
const CONDITIONS: [Cc; 10] =
    [Cc::B, Cc::Ae, Cc::E, Cc::Ne, Cc::Be, Cc::A, Cc::L, Cc::Ge, Cc::Le, Cc::G];
const IMMEDIATES: [i32; 9] = [0, 1, -1, 127, 128, -128, -129, i32::MAX, i32::MIN];

/// Where the one label is.
const FAR: i64 = 0x12_3456;

/// An operand, in terms that both sides can be put in.
#[derive(Debug, PartialEq)]
enum Operand {
    Register {
        number: usize,
        bytes: usize,
    },
    Memory {
        base: Option<usize>,
        index: Option<(usize, u32)>,
        displacement: i64,
        bytes: usize,
    },
    /// Cut to the size of the operation.
    Number(u64),
}

fn reg(reg: Reg, size: Size) -> Operand {
    Operand::Register { number: reg as usize, bytes: size as usize }
}

fn memory(mem: Mem, bytes: usize) -> Operand {
    match mem {
        Mem::Based { base, index, displacement } => Operand::Memory {
            base: Some(base as usize),
            index: index.map(|(index, scale)| (index as usize, 1 << scale)),
            displacement: displacement.into(),
            bytes,
        },
        Mem::Relative(_, by) => {
            Operand::Memory { base: None, index: None, displacement: FAR + i64::from(by), bytes }
        }
    }
}

fn rm(rm: Rm, size: Size) -> Operand {
    match rm {
        Rm::Reg(register) => reg(register, size),
        Rm::Mem(mem) => memory(mem, size as usize),
    }
}

fn number(imm: i32, size: Size) -> Operand {
    Operand::Number(imm as u64 & u64::MAX >> (64 - 8 * size as u32))
}

fn decode(code: &[u8]) -> (String, Vec<Operand>) {
    let instruction = Decoder::new(64, code, DecoderOptions::NONE).decode();
    assert_eq!(instruction.len(), code.len(), "{code:02x?} is not one instruction");
    let number_of = |register: Register| {
        assert!(
            !(Register::AH..=Register::BH).contains(&register),
            "{code:02x?} names {register:?}"
        );
        register.full_register().number()
    };
    let operand = |index| match instruction.op_kind(index) {
        OpKind::Register => {
            let register = instruction.op_register(index);
            Operand::Register { number: number_of(register), bytes: register.size() }
        }
        OpKind::Memory => Operand::Memory {
            base: Some(instruction.memory_base()).filter(|base| base.is_gpr64()).map(number_of),
            index: Some(instruction.memory_index())
                .filter(|index| index.is_gpr64())
                .map(|index| (number_of(index), instruction.memory_index_scale())),
            displacement: instruction.memory_displacement64() as i64,
            bytes: instruction.memory_size().size(),
        },
        OpKind::NearBranch64 => Operand::Number(instruction.near_branch64()),
        OpKind::Immediate8to16 => Operand::Number(instruction.immediate(index) & 0xFFFF),
        OpKind::Immediate8to32 => Operand::Number(instruction.immediate(index) & 0xFFFF_FFFF),
        _ => Operand::Number(instruction.immediate(index)),
    };
    (
        format!("{:?}", instruction.mnemonic()).to_lowercase(),
        (0..instruction.op_count()).map(operand).collect(),
    )
}

fn far_label(assembler: &mut Assembler) -> Label {
    assembler.label_at(FAR)
}

#[track_caller]
fn check<const N: usize>(asm: Asm, mnemonic: impl ToString, operands: [Operand; N]) {
    let mut assembler = Assembler::default();
    far_label(&mut assembler);
    assembler.put(asm);
    assert_eq!(
        decode(&assembler.finish()),
        (mnemonic.to_string().to_lowercase(), operands.into()),
        "{asm:?}"
    );
}

fn name(op: impl std::fmt::Debug) -> String {
    format!("{op:?}")
}

fn addresses(displacements: &[i32], scales: &[u8]) -> Vec<Mem> {
    let indices = Reg::ALL.into_iter().filter(|&index| index != Reg::Rsp);
    let indices: Vec<_> = indices
        .flat_map(|index| scales.iter().map(move |&scale| Some((index, scale))))
        .chain([None])
        .collect();
    let mut all = vec![Mem::Relative(far_label(&mut Assembler::default()), -9)];
    for base in Reg::ALL {
        for &index in &indices {
            all.extend(displacements.iter().map(|&displacement| Mem::Based {
                base,
                index,
                displacement,
            }));
        }
    }
    all
}

/// Every register, every base, and an index that needs a prefix.
fn operands() -> Vec<Rm> {
    let indexed = Mem::Based { base: Reg::Rbx, index: Some((Reg::R12, 2)), displacement: 300 };
    Reg::ALL
        .map(Rm::Reg)
        .into_iter()
        .chain(addresses(&[0], &[]).into_iter().chain([indexed]).map(Rm::Mem))
        .collect()
}

#[test]
fn addressing_modes() {
    for mem in addresses(&IMMEDIATES, &[0, 1, 2, 3]) {
        check(
            Asm::Lea { size: Size::Qword, dst: Reg::R9, src: mem },
            "lea",
            [reg(Reg::R9, Size::Qword), memory(mem, 0)],
        );
        check(
            Asm::Store { size: Size::Byte, dst: mem, src: Reg::Rax },
            "mov",
            [memory(mem, 1), reg(Reg::Rax, Size::Byte)],
        );
    }
}

#[test]
fn register_and_operand() {
    for (size, dst, src) in SIZES.into_iter().flat_map(|s| {
        Reg::ALL.into_iter().flat_map(move |r| operands().into_iter().map(move |o| (s, r, o)))
    }) {
        let pair = || [reg(dst, size), rm(src, size)];
        check(Asm::Mov { size, dst, src }, "mov", pair());
        check(Asm::Test { size, lhs: src, rhs: dst }, "test", [rm(src, size), reg(dst, size)]);
        for op in [AluOp::Add, AluOp::Or, AluOp::And, AluOp::Sub, AluOp::Xor, AluOp::Cmp] {
            check(Asm::Alu { op, size, dst, src }, name(op), pair());
            if let Rm::Mem(mem) = src {
                check(
                    Asm::AluStore { op, size, dst: mem, src: dst },
                    name(op),
                    [rm(src, size), reg(dst, size)],
                );
            }
        }
        if let Rm::Mem(mem) = src {
            check(Asm::Store { size, dst: mem, src: dst }, "mov", [rm(src, size), reg(dst, size)]);
        }
        check(
            Asm::Exchange { size, reg: dst, other: src },
            "xchg",
            [rm(src, size), reg(dst, size)],
        );
        let (zero, sign) = match size {
            Size::Byte | Size::Word => ("movzx", "movsx"),
            Size::Dword => ("mov", "movsxd"),
            Size::Qword => ("mov", "mov"),
        };
        check(
            Asm::Extend { signed: false, size, dst, src },
            zero,
            [reg(dst, size.max(Size::Dword)), rm(src, size)],
        );
        check(
            Asm::Extend { signed: true, size, dst, src },
            sign,
            [reg(dst, Size::Qword), rm(src, size)],
        );
        if size >= Size::Dword {
            check(Asm::Imul { size, dst, src }, "imul", pair());
            for op in [ScanOp::Bsf, ScanOp::Bsr, ScanOp::Popcnt] {
                check(Asm::Scan { op, size, dst, src }, name(op), pair());
            }
            CONDITIONS.into_iter().for_each(|cc| {
                check(Asm::Cmov { cc, size, dst, src }, format!("cmov{cc:?}"), pair())
            });
            for imm in IMMEDIATES {
                check(
                    Asm::ImulImm { size, dst, src, imm },
                    "imul",
                    [reg(dst, size), rm(src, size), number(imm, size)],
                );
            }
        }
    }
}

#[test]
fn operand_and_immediate() {
    for (size, dst) in
        SIZES.into_iter().flat_map(|size| operands().into_iter().map(move |dst| (size, dst)))
    {
        for imm in IMMEDIATES {
            let pair = || [rm(dst, size), number(imm, size)];
            check(Asm::TestImm { size, lhs: dst, imm }, "test", pair());
            for op in [AluOp::Add, AluOp::Or, AluOp::And, AluOp::Sub, AluOp::Xor, AluOp::Cmp] {
                check(Asm::AluImm { op, size, dst, imm }, name(op), pair());
            }
            if let Rm::Mem(dst) = dst {
                check(Asm::StoreImm { size, dst, imm }, "mov", pair());
            }
        }
        for op in [UnaryOp::Not, UnaryOp::Neg, UnaryOp::Div, UnaryOp::Idiv] {
            check(Asm::Unary { op, size, operand: dst }, name(op), [rm(dst, size)]);
        }
        if let Rm::Reg(register) = dst {
            check(Asm::Push(register), "push", [rm(dst, Size::Qword)]);
            check(Asm::Pop(register), "pop", [rm(dst, Size::Qword)]);
        }
    }
}

#[test]
fn one_register() {
    for dst in Reg::ALL {
        for (size, op) in SIZES.into_iter().flat_map(|size| {
            [ShiftOp::Rol, ShiftOp::Ror, ShiftOp::Shl, ShiftOp::Shr, ShiftOp::Sar]
                .map(|op| (size, op))
        }) {
            check(
                Asm::Shift { op, size, dst, count: Some(5) },
                name(op),
                [reg(dst, size), Operand::Number(5)],
            );
            check(
                Asm::Shift { op, size, dst, count: None },
                name(op),
                [reg(dst, size), reg(Reg::Rcx, Size::Byte)],
            );
        }
        for imm in [
            0,
            0x7FFF_FFFF,
            0xFFFF_FFFF,
            0x1_0000_0000,
            u64::MAX,
            0xFFFF_FFFF_8000_0000,
            0xFFFF_FFFF_7FFF_FFFF,
        ] {
            let size = if imm >> 32 == 0 { Size::Dword } else { Size::Qword };
            check(Asm::MovImm { dst, imm }, "mov", [reg(dst, size), Operand::Number(imm)]);
        }
        CONDITIONS.into_iter().for_each(|cc| {
            check(Asm::Set { cc, dst }, format!("set{cc:?}"), [reg(dst, Size::Byte)])
        });
        check(Asm::JumpTo(dst), "jmp", [reg(dst, Size::Qword)]);
        check(Asm::CallTo(dst), "call", [reg(dst, Size::Qword)]);
    }
}

#[test]
fn no_operand() {
    check(Asm::SpreadSign(Size::Dword), "cdq", []);
    check(Asm::SpreadSign(Size::Qword), "cqo", []);
    check(Asm::Ret, "ret", []);
    check(Asm::Ud2, "ud2", []);
}

#[test]
fn jumps_reach_their_labels_on_both_sides_of_the_short_range() {
    for offset in (-135..=135).chain([FAR, -FAR]) {
        let conditional = CONDITIONS.map(|cc| (format!("j{cc:?}").to_lowercase(), Some(cc)));
        for (mnemonic, cc) in
            conditional.into_iter().chain([("jmp".to_owned(), None), ("call".to_owned(), None)])
        {
            let mut assembler = Assembler::default();
            let label = assembler.label_at(offset);
            assembler.put(cc.map_or(
                if mnemonic == "jmp" { Asm::Jump(label) } else { Asm::Call(label) },
                |cc| Asm::JumpIf(cc, label),
            ));
            assert_eq!(
                decode(&assembler.finish()),
                (mnemonic, vec![Operand::Number(offset as u64)])
            );
        }
    }
}
