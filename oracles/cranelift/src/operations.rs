//! Translates the instructions of a block's body to Cranelift IR. An operation that can trap
//! becomes an explicit branch to a block that calls the runtime.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData, types};
use phizz_formats::clif::numeric::translate;
use phizz_ir::runtime::Service;
use phizz_ir::{Binary, Cond, Conversion, Division, Inst, Op, TrapKind, Type, Unary};

use super::lower::{Lowering, clif_type};

impl Lowering<'_> {
    pub(super) fn inst(&mut self, inst: Inst) {
        let function = self.function;
        let (op, results) = (function.op(inst), function.data_results(inst));
        if matches!(op, Op::Call | Op::CallIndirect) {
            let values = self.call(inst);
            return self.assign_all(results, &values);
        } else if let Some(value) = translate(self, function, inst) {
            return self.assign_all(results, &[value]);
        }
        let Some(&first) = function.data_operands(inst).first() else { return };
        let operands = self.read_all(function.data_operands(inst));
        match results {
            [result] => {
                let value = self.compute(op, function.ty(first), function.ty(*result), &operands);
                self.assign_all(results, &[value]);
            }
            _ => self.act(op, function.ty(first), &operands),
        }
    }

    /// `ty` is the type of the first operand.
    fn compute(&mut self, op: Op, ty: Type, result: Type, operands: &[clif::Value]) -> clif::Value {
        let value = match (op, operands) {
            (Op::Binary(op), &[a, b]) => self.binary(op, ty, a, b),
            (Op::Unary(op), &[a]) => self.unary(op, ty, a),
            (Op::Compare(cond), &[a, b]) => {
                let [a, b] = [a, b].map(|value| self.widen_bit(ty, cond.is_signed(), value));
                return self.builder.ins().icmp(condition_code(cond), a, b);
            }
            (Op::Divide(op), &[a, b]) => self.divide(op, true, ty, a, b),
            (Op::DivideUnchecked(op), &[a, b]) => self.divide(op, false, ty, a, b),
            (Op::Convert(op), &[a]) => {
                self.resize(ty, op == Conversion::Sext, clif_type(result), a)
            }
            (Op::Select, &[condition, a, b]) => return self.builder.ins().select(condition, a, b),
            (Op::Copy | Op::Freeze | Op::Pi(_), &[a, ..]) => return a,
            (Op::PtrAdd, &[a, b]) => self.builder.ins().iadd(a, b),
            (Op::Load, &[address]) => {
                self.builder.ins().load(clif_type(result), MemFlagsData::new(), address, 0)
            }
            (Op::Alloc, &[size]) => self.call_service(Service::Alloc, size),
            _ => unreachable!("`{}` with these operands does not verify", op.name()),
        };
        if result == Type::I1 { self.builder.ins().band_imm_u(value, 1) } else { value }
    }

    fn act(&mut self, op: Op, ty: Type, operands: &[clif::Value]) {
        match (op, operands) {
            (Op::Store, &[address, value]) => {
                self.builder.ins().store(MemFlagsData::new(), value, address, 0);
            }
            (Op::Free, &[address]) => {
                self.call_service(Service::Free, address);
            }
            (Op::Output(format), &[value]) => {
                let number = match ty.is_float() {
                    true => self.builder.ins().bitcast(types::I64, MemFlagsData::new(), value),
                    false => self.resize(ty, ty != Type::I1, types::I64, value),
                };
                self.call_service(Service::Output(format), number);
            }
            (Op::CheckBounds, &[index, length]) => {
                let outside =
                    self.builder.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, index, length);
                self.trap_if(outside, TrapKind::Bounds);
            }
            (Op::CheckNonNull, &[address]) => {
                let is_null = self.equals(address, 0);
                self.trap_if(is_null, TrapKind::Null);
            }
            _ => unreachable!("`{}` with these operands does not verify", op.name()),
        }
    }

    fn binary(&mut self, op: Binary, ty: Type, a: clif::Value, b: clif::Value) -> clif::Value {
        let ins = self.builder.ins();
        match op {
            Binary::Add => ins.iadd(a, b),
            Binary::Sub => ins.isub(a, b),
            Binary::Mul => ins.imul(a, b),
            Binary::And => ins.band(a, b),
            Binary::Or => ins.bor(a, b),
            Binary::Xor => ins.bxor(a, b),
            // A shift count is taken modulo the width, so for an `i1` it is always zero.
            _ if ty == Type::I1 => a,
            Binary::Shl => ins.ishl(a, b),
            Binary::Lshr => ins.ushr(a, b),
            Binary::Ashr => ins.sshr(a, b),
            Binary::Rotl => ins.rotl(a, b),
            Binary::Rotr => ins.rotr(a, b),
        }
    }

    fn unary(&mut self, op: Unary, ty: Type, a: clif::Value) -> clif::Value {
        let ins = self.builder.ins();
        match op {
            Unary::Neg => ins.ineg(a),
            Unary::Not => ins.bnot(a),
            Unary::Clz | Unary::Ctz if ty == Type::I1 => ins.bnot(a),
            Unary::Clz => ins.clz(a),
            Unary::Ctz => ins.ctz(a),
            Unary::Popcnt => ins.popcnt(a),
        }
    }

    fn divide(
        &mut self,
        op: Division,
        checked: bool,
        ty: Type,
        a: clif::Value,
        b: clif::Value,
    ) -> clif::Value {
        let [a, b] = [a, b].map(|value| self.widen_bit(ty, op.is_signed(), value));
        if checked {
            let by_zero = self.equals(b, 0);
            self.trap_if(by_zero, TrapKind::DivideByZero);
        }
        if checked && op.is_signed() {
            let (is_min, by_minus_one) =
                (self.equals(a, -1 << (ty.width() - 1)), self.equals(b, -1));
            let overflows = self.builder.ins().band(is_min, by_minus_one);
            self.trap_if(overflows, TrapKind::DivideOverflow);
        }
        let ins = self.builder.ins();
        match op {
            Division::Sdiv => ins.sdiv(a, b),
            Division::Udiv => ins.udiv(a, b),
            Division::Srem => ins.srem(a, b),
            Division::Urem => ins.urem(a, b),
        }
    }

    fn equals(&mut self, value: clif::Value, number: i64) -> clif::Value {
        self.builder.ins().icmp_imm_s(IntCC::Equal, value, number)
    }

    /// As a signed number, a set `i1` is -1.
    fn widen_bit(&mut self, ty: Type, signed: bool, value: clif::Value) -> clif::Value {
        if signed && ty == Type::I1 { self.builder.ins().ineg(value) } else { value }
    }

    fn resize(
        &mut self,
        from: Type,
        signed: bool,
        to: clif::Type,
        value: clif::Value,
    ) -> clif::Value {
        let value = self.widen_bit(from, signed, value);
        match to.bits().cmp(&clif_type(from).bits()) {
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Less => self.builder.ins().ireduce(to, value),
            std::cmp::Ordering::Greater if signed => self.builder.ins().sextend(to, value),
            std::cmp::Ordering::Greater => self.builder.ins().uextend(to, value),
        }
    }
}

fn condition_code(cond: Cond) -> IntCC {
    match cond {
        Cond::Eq => IntCC::Equal,
        Cond::Ne => IntCC::NotEqual,
        Cond::Slt => IntCC::SignedLessThan,
        Cond::Sle => IntCC::SignedLessThanOrEqual,
        Cond::Sgt => IntCC::SignedGreaterThan,
        Cond::Sge => IntCC::SignedGreaterThanOrEqual,
        Cond::Ult => IntCC::UnsignedLessThan,
        Cond::Ule => IntCC::UnsignedLessThanOrEqual,
        Cond::Ugt => IntCC::UnsignedGreaterThan,
        Cond::Uge => IntCC::UnsignedGreaterThanOrEqual,
    }
}
