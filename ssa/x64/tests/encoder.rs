//! Encodes every form of every instruction with every register, and checks the bytes with `iced-x86`.

use phizz_passes::plant::{Bug, Plants};
use phizz_x64::encode::{
    AluOp, Asm, Assembler, Cc, Label, Mem, Rm, Rounding, ScanOp, ShiftOp, Size, SseOp, UnaryOp,
};
use phizz_x64::{Bank, Reg};

const SIZES: [Size; 4] = [Size::Byte, Size::Word, Size::Dword, Size::Qword];
const CONDITIONS: [Cc; 12] =
    [Cc::B, Cc::Ae, Cc::E, Cc::Ne, Cc::Be, Cc::A, Cc::P, Cc::Np, Cc::L, Cc::Ge, Cc::Le, Cc::G];
const ALU_OPS: [AluOp; 6] = [AluOp::Add, AluOp::Or, AluOp::And, AluOp::Sub, AluOp::Xor, AluOp::Cmp];
const IMMEDIATES: [i32; 9] = [0, 1, -1, 127, 128, -128, -129, i32::MAX, i32::MIN];
const FAR: i64 = 0x12_3456;

fn all(bank: Bank) -> impl Iterator<Item = Reg> {
    bank.numbered().iter().copied()
}

fn far_label(assembler: &mut Assembler) -> Label {
    assembler.label_at(FAR)
}

fn audit(code: impl IntoIterator<Item = Asm>) -> Result<(), String> {
    let mut assembler = Assembler::default();
    far_label(&mut assembler);
    code.into_iter().for_each(|asm| assembler.put(asm));
    assembler.audit().map_err(|objection| objection.message)
}

#[track_caller]
fn check(code: impl IntoIterator<Item = Asm>) {
    assert_eq!(audit(code), Ok(()));
}

fn addresses(displacements: &[i32], scales: &[u8]) -> Vec<Mem> {
    let indices = all(Bank::General).filter(|&index| index != Reg::Rsp);
    let indices: Vec<_> = indices
        .flat_map(|index| scales.iter().map(move |&scale| Some((index, scale))))
        .chain([None])
        .collect();
    let mut found = vec![Mem::Relative(far_label(&mut Assembler::default()), -9)];
    for base in all(Bank::General) {
        for &index in &indices {
            found.extend(displacements.iter().map(|&displacement| Mem::Based {
                base,
                index,
                displacement,
            }));
        }
    }
    found
}

/// Every register, every base, and an index that needs a prefix.
fn operands(bank: Bank) -> Vec<Rm> {
    let indexed = Mem::Based { base: Reg::Rbx, index: Some((Reg::R12, 2)), displacement: 300 };
    all(bank)
        .map(Rm::Reg)
        .chain(addresses(&[0], &[]).into_iter().chain([indexed]).map(Rm::Mem))
        .collect()
}

#[test]
fn the_audit_objects_to_wrong_bytes() {
    Plants::from_iter([Bug::ByteRegisterPrefix]).plant();
    assert!(audit([Asm::Set { cc: Cc::E, dst: Reg::Rsi }]).unwrap_err().ends_with("`sete dh`"));
}

#[test]
fn addressing_modes() {
    for mem in addresses(&IMMEDIATES, &[0, 1, 2, 3]) {
        check([
            Asm::Lea { size: Size::Qword, dst: Reg::R9, src: mem },
            Asm::Store { size: Size::Byte, dst: mem, src: Reg::Rax },
        ]);
    }
}

#[test]
fn register_and_operand() {
    for (size, dst, src) in SIZES.into_iter().flat_map(|s| {
        all(Bank::General)
            .flat_map(move |r| operands(Bank::General).into_iter().map(move |o| (s, r, o)))
    }) {
        check([
            Asm::Mov { size, dst, src },
            Asm::Test { size, lhs: src, rhs: dst },
            Asm::Exchange { size, reg: dst, other: src },
        ]);
        check([false, true].map(|signed| Asm::Extend { signed, size, dst, src }));
        check(ALU_OPS.map(|op| Asm::Alu { op, size, dst, src }));
        if let Rm::Mem(mem) = src {
            check([Asm::Store { size, dst: mem, src: dst }]);
            check(ALU_OPS.map(|op| Asm::AluStore { op, size, dst: mem, src: dst }));
        }
        if size >= Size::Dword {
            check([Asm::Imul { size, dst, src }]);
            check([ScanOp::Bsf, ScanOp::Bsr, ScanOp::Popcnt].map(|op| Asm::Scan {
                op,
                size,
                dst,
                src,
            }));
            check(CONDITIONS.map(|cc| Asm::Cmov { cc, size, dst, src }));
            check(IMMEDIATES.map(|imm| Asm::ImulImm { size, dst, src, imm }));
        }
    }
}

#[test]
fn operand_and_immediate() {
    for (size, dst) in SIZES
        .into_iter()
        .flat_map(|size| operands(Bank::General).into_iter().map(move |dst| (size, dst)))
    {
        for imm in IMMEDIATES {
            check([Asm::TestImm { size, lhs: dst, imm }]);
            check(ALU_OPS.map(|op| Asm::AluImm { op, size, dst, imm }));
            if let Rm::Mem(dst) = dst {
                check([Asm::StoreImm { size, dst, imm }]);
            }
        }
        check([UnaryOp::Not, UnaryOp::Neg, UnaryOp::Div, UnaryOp::Idiv].map(|op| Asm::Unary {
            op,
            size,
            operand: dst,
        }));
    }
}

#[test]
fn one_register() {
    for dst in all(Bank::General) {
        for (size, op) in SIZES.into_iter().flat_map(|size| {
            [ShiftOp::Rol, ShiftOp::Ror, ShiftOp::Shl, ShiftOp::Shr, ShiftOp::Sar]
                .map(|op| (size, op))
        }) {
            check([Some(5), None].map(|count| Asm::Shift { op, size, dst, count }));
        }
        let constants =
            [0, 0x7FFF_FFFF, 0xFFFF_FFFF, 1 << 32, u64::MAX, !0x7FFF_FFFF, !0x8000_0000];
        check(constants.map(|imm| Asm::MovImm { dst, imm }));
        check(CONDITIONS.map(|cc| Asm::Set { cc, dst }));
        check([Asm::JumpTo(dst), Asm::CallTo(dst), Asm::Push(dst), Asm::Pop(dst)]);
    }
}

#[test]
fn floats() {
    use SseOp::*;
    let roundings = [Rounding::ToEven, Rounding::Down, Rounding::Up, Rounding::ToZero].map(Round);
    let ops = [Add, Sub, Mul, Div, Min, Max, And, Or, Xor, Sqrt, Resize, Compare];
    for size in [Size::Dword, Size::Qword] {
        for (xmm, general) in all(Bank::Xmm).zip(all(Bank::General)) {
            for src in operands(Bank::Xmm) {
                check(ops.into_iter().chain(roundings).map(|op| Asm::Sse {
                    op,
                    size,
                    dst: xmm,
                    src,
                }));
                check([Asm::Sse { op: ToInt, size, dst: general, src }]);
                check([xmm, general].map(|dst| Asm::Mov { size, dst, src }));
                check(all(Bank::Xmm).map(|lhs| Asm::Fma { size, dst: xmm, lhs, rhs: src }));
                if let Rm::Mem(dst) = src {
                    check([Asm::Store { size, dst, src: xmm }]);
                }
            }
            for src in operands(Bank::General) {
                check([
                    Asm::Sse { op: FromInt, size, dst: xmm, src },
                    Asm::Mov { size, dst: xmm, src },
                ]);
            }
        }
    }
}

#[test]
fn no_operand() {
    check([Asm::SpreadSign(Size::Dword), Asm::SpreadSign(Size::Qword), Asm::Ret, Asm::Ud2]);
}

#[test]
fn jumps_reach_their_labels_on_both_sides_of_the_short_range() {
    for offset in (-300..=300).chain([FAR, -FAR]) {
        let mut assembler = Assembler::default();
        let label = assembler.label_at(offset);
        let jumps = CONDITIONS.map(|cc| Asm::JumpIf(cc, label)).into_iter();
        jumps.chain([Asm::Jump(label), Asm::Call(label)]).for_each(|asm| assembler.put(asm));
        assert!(assembler.audit().is_ok(), "{offset}");
    }
}
