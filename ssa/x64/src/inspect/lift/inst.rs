//! Expresses the meaning of each machine instruction in IR.

use phizz_ir::{Binary, Block, Cond, Division, Op, Type, Unary, Value};

use super::{Lifter, Origin, convert, with_junk};
use crate::Reg;
use crate::encode::{AluOp, Cc, ScanOp, ShiftOp, Size, UnaryOp};
use crate::machine::{
    Address, Base, Cell, Inst, Location, Moves, Operand, Place, Probe, Source, Test, VReg,
};
use crate::resolve::register_or_slot;

fn int(size: Size) -> Type {
    Type::Int(8 * size as u8)
}

impl Lifter<'_> {
    pub(super) fn inst(&mut self, inst: &Inst, block: Block) {
        match *inst {
            Inst::Moves(ref moves) => self.moves(moves),
            Inst::Lea { dst, address } => {
                let address = self.address(address);
                self.write(dst, address);
            }
            Inst::Extend { signed, size, dst, src } => {
                let narrow = self.operand(src, size);
                let wide = convert(&mut self.code, narrow, Type::I64, signed);
                self.write(dst, wide);
            }
            // 64 bits are stored as a pointer, so that a stored address is still observed as one.
            Inst::Store { size, address, src } => {
                let (address, bits) = (self.address(address), self.operand(src, size));
                let value = convert(
                    &mut self.code,
                    bits,
                    if size == Size::Qword { Type::Ptr } else { int(size) },
                    false,
                );
                self.code.effect(Op::Store, &[address, value]);
            }
            Inst::Alu { op, size, dst, lhs, rhs } => self.two_address(alu(op), size, dst, lhs, rhs),
            Inst::Multiply { size, dst, lhs, rhs } => {
                self.two_address(Binary::Mul, size, dst, lhs, rhs)
            }
            Inst::Unary { op, size, dst, src } => {
                let (op, operand) = (
                    if op == UnaryOp::Neg { Unary::Neg } else { Unary::Not },
                    self.read(src, int(size)),
                );
                let result = self.code.value(Op::Unary(op), int(size), &[operand]);
                self.write(dst, result);
            }
            Inst::Shift { op, size, dst, src, count } => self.shift(op, size, dst, src, count),
            Inst::Scan { op, size, dst, src, if_zero } => self.scan(op, size, dst, src, if_zero),
            Inst::Divide { signed, size, divisor } => {
                // `rdx` is overwritten with the upper half of the dividend before the divisor is read.
                let upper = self.variable(Reg::Rdx);
                self.destroy(upper);
                let operands = [self.read(Reg::Rax, int(size)), self.read(divisor, int(size))];
                let ops = if signed {
                    [Division::Sdiv, Division::Srem]
                } else {
                    [Division::Udiv, Division::Urem]
                };
                let results =
                    ops.map(|op| self.code.value(Op::DivideUnchecked(op), int(size), &operands));
                [Reg::Rax, Reg::Rdx]
                    .into_iter()
                    .zip(results)
                    .for_each(|(reg, result)| self.write(reg, result));
            }
            Inst::FloatBinary { op, size, dst, lhs, rhs } => {
                self.float_binary(op, size, dst, lhs, rhs)
            }
            Inst::FloatUnary { op, size, dst, src } => self.float_unary(op, size, dst, src),
            Inst::Fma { size, dst, factors, addend } => self.fma(size, dst, factors, addend),
            Inst::Set { dst, test } => {
                let passes = self.test(test);
                let byte = convert(&mut self.code, passes, Type::I8, false);
                self.write(dst, byte);
            }
            Inst::Select { size, dst, test, then, otherwise } => {
                let passes = self.test(test);
                let otherwise = self.tie(dst, otherwise, size);
                let then = self.read(then, int(size));
                let result = self.code.select(passes, then, otherwise);
                self.write(dst, result);
            }
            Inst::TrapIf { test, kind } => {
                let (passes, [trap, onward]) =
                    (self.test(test), [(); 2].map(|()| self.code.function.add_block()));
                self.code.branch(passes, trap, onward);
                self.code.function.terminate(trap, Op::Trap(kind), &[], &[]);
                self.code.block = onward;
            }
            Inst::Call(callee) => self.call(callee),
            _ => self.terminator(inst, block),
        }
    }

    fn terminator(&mut self, inst: &Inst, block: Block) {
        let source = self.lowered.source;
        let (op, operands) = match *inst {
            Inst::Jump => (Op::Jump, Vec::new()),
            Inst::Branch(test) => (Op::Branch, vec![self.test(test)]),
            Inst::Switch { selector, ref cases, temporaries } => {
                temporaries
                    .map(|vreg| self.vreg(vreg))
                    .into_iter()
                    .for_each(|variable| self.destroy(variable));
                let selector = self.vreg(selector);
                (
                    Op::Switch,
                    [selector]
                        .into_iter()
                        .chain(cases.iter().map(|&case| self.code.int(Type::I64, case.into())))
                        .collect(),
                )
            }
            Inst::Return => {
                (Op::Return, self.signature.results().map(|reg| self.variable(reg)).collect())
            }
            Inst::Trap(kind) => (Op::Trap(kind), Vec::new()),
            _ => (Op::Unreachable, Vec::new()),
        };
        if matches!(op, Op::Branch | Op::Switch) {
            let original = source.terminator(block);
            self.note(
                operands[0],
                source.ty(source.operands(original)[0]),
                Origin::Subject(original),
            );
        }
        let targets: Vec<Block> =
            source.cfg().successors(block).map(|target| self.head(target)).collect();
        self.code.terminate(op, &operands, &targets);
    }

    fn moves(&mut self, moves: &Moves) {
        let mut values = Vec::with_capacity(moves.list.len());
        for &step in &moves.list {
            let ty = Type::Int(self.lowered.machine.width_of(step).bits() as u8);
            let value = match step.from {
                Source::Constant(bits) => self.code.int(ty, bits.into()),
                Source::Location(Place::Fixed(Location::Stack(Cell::Local(offset)))) => {
                    let address = self.address(Address::new(Base::Local(offset), 0));
                    self.code.value(Op::Load, ty, &[address])
                }
                Source::Location(place) => self.read(place, ty),
            };
            values.push(with_junk(&mut self.code, value));
        }
        moves.list.iter().zip(values).for_each(|(step, value)| self.write(step.to, value));
        for &scratch in
            moves.sequence.iter().flat_map(|&index| &self.lowered.sequences[index].scratch)
        {
            if let Ok(reg) = register_or_slot(scratch) {
                let variable = self.variable(reg);
                self.destroy(variable);
            }
        }
    }

    fn two_address(&mut self, op: Binary, size: Size, dst: VReg, lhs: VReg, rhs: Operand) {
        let (lhs, rhs) = (self.tie(dst, lhs, size), self.operand(rhs, size));
        let result = self.code.binary(op, lhs, rhs);
        self.write(dst, result);
    }

    /// The hardware keeps at least five bits of the count, so a narrow value can be shifted out entirely.
    fn shift(&mut self, op: ShiftOp, size: Size, dst: VReg, src: VReg, count: Option<u8>) {
        let (op, wide) = match op {
            ShiftOp::Rol => (Binary::Rotl, size),
            ShiftOp::Ror => (Binary::Rotr, size),
            ShiftOp::Shl => (Binary::Shl, size.max(Size::Dword)),
            ShiftOp::Shr => (Binary::Lshr, size.max(Size::Dword)),
            ShiftOp::Sar => (Binary::Ashr, size.max(Size::Dword)),
        };
        let value = self.tie(dst, src, size);
        let value = convert(&mut self.code, value, int(wide), op == Binary::Ashr);
        let count = match count {
            Some(count) => self.code.int(int(wide), count.into()),
            None => self.read(Reg::Rcx, int(wide)),
        };
        let count =
            self.code.binary_with(Binary::And, count, if size == Size::Qword { 63 } else { 31 });
        let shifted = self.code.binary(op, value, count);
        let result = convert(&mut self.code, shifted, int(size), false);
        self.write(dst, result);
    }

    fn scan(&mut self, op: ScanOp, size: Size, dst: VReg, src: VReg, if_zero: Option<VReg>) {
        let (ty, value) = (int(size), self.read(src, int(size)));
        let unary = match op {
            ScanOp::Popcnt => Unary::Popcnt,
            ScanOp::Bsf => Unary::Ctz,
            ScanOp::Bsr => Unary::Clz,
        };
        let mut result = self.code.value(Op::Unary(unary), ty, &[value]);
        if op == ScanOp::Bsr {
            result = self.code.binary_with(Binary::Xor, result, (ty.width() - 1).into());
        }
        self.write(dst, result);
        if let Some(if_zero) = if_zero {
            let (is_zero, instead) =
                (self.code.compare_with(Cond::Eq, value, 0), self.read(if_zero, ty));
            let result = self.code.select(is_zero, instead, result);
            self.write(dst, result);
        }
    }

    fn test(&mut self, Test { probe, size, lhs, rhs, cc }: Test) -> Value {
        let (lhs, rhs) = (self.read(lhs, int(size)), self.operand(rhs, size));
        if probe == Probe::Ucomis {
            return self.compare_floats(cc, size, lhs, rhs);
        }
        if probe == Probe::Test {
            let both = self.code.binary(Binary::And, lhs, rhs);
            return self.code.compare_with(condition(cc), both, 0);
        }
        self.code.compare(condition(cc), lhs, rhs)
    }

    /// Copies the first operand into the result's location before the second is read, as real code does.
    pub(super) fn tie(&mut self, dst: VReg, src: VReg, size: Size) -> Value {
        let whole = self.vreg(src);
        self.write(dst, whole);
        self.read(dst, int(size))
    }

    pub(super) fn operand(&mut self, operand: Operand, size: Size) -> Value {
        match operand {
            Operand::Value(vreg) => self.read(vreg, int(size)),
            Operand::Immediate(number) => self.code.int(int(size), number.into()),
            Operand::Memory(address) => {
                let address = self.address(address);
                self.code.value(Op::Load, int(size), &[address])
            }
        }
    }

    fn address(&mut self, Address { base, index, displacement }: Address) -> Value {
        let mut address = match base {
            Base::Value(vreg) => self.read(vreg, Type::Ptr),
            Base::Symbol(symbol) => self.code.address_of(symbol),
            Base::Local(offset) => self.code.offset(self.locals, offset.into()),
        };
        if let Some((index, scale)) = index {
            let index = self.vreg(index);
            let scaled = self.code.binary_with(Binary::Shl, index, scale.into());
            address = self.code.value(Op::PtrAdd, Type::Ptr, &[address, scaled]);
        }
        self.code.offset(address, displacement.into())
    }

    /// Copies the low bits of `place`, so that a later write to it does not change the result.
    pub(super) fn read(&mut self, place: impl Into<Place>, ty: Type) -> Value {
        let variable = self.variable(place);
        if ty == Type::I64 {
            self.code.value(Op::Copy, ty, &[variable])
        } else {
            convert(&mut self.code, variable, ty, false)
        }
    }

    /// Writes `place`. A 32-bit integer clears the upper bits, and any other narrow value leaves junk in them.
    pub(super) fn write(&mut self, place: impl Into<Place>, value: Value) {
        let wide = match self.code.ty(value) {
            Type::I32 => convert(&mut self.code, value, Type::I64, false),
            _ => with_junk(&mut self.code, value),
        };
        let variable = self.variable(place);
        self.code.assign(variable, Op::Copy, &[wide]);
    }
}

fn alu(op: AluOp) -> Binary {
    match op {
        AluOp::Add => Binary::Add,
        AluOp::Or => Binary::Or,
        AluOp::And => Binary::And,
        AluOp::Xor => Binary::Xor,
        AluOp::Sub | AluOp::Cmp => Binary::Sub,
    }
}

fn condition(cc: Cc) -> Cond {
    match cc {
        Cc::B => Cond::Ult,
        Cc::Ae => Cond::Uge,
        Cc::E => Cond::Eq,
        Cc::Ne => Cond::Ne,
        Cc::Be => Cond::Ule,
        Cc::A => Cond::Ugt,
        Cc::L => Cond::Slt,
        Cc::Ge => Cond::Sge,
        Cc::Le => Cond::Sle,
        Cc::G => Cond::Sgt,
        Cc::P | Cc::Np => unreachable!("only a comparison of floats is tested for parity"),
    }
}
