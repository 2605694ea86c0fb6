//! Selects instructions for integer arithmetic, shifts, division and conversions.

use phizz_ir::{Binary, Conversion, Division, TrapKind, Type, Unary, Value};
use phizz_passes::plant::{Bug, planted};

use super::{Selector, exact_size, full_size, sign_extend};
use crate::encode::{AluOp, Cc, ScanOp, ShiftOp, Size, UnaryOp};
use crate::machine::{Inst, Move, Operand, Probe, Source, Test, VReg, read};
use crate::{Reg, RegSet};

impl Selector<'_> {
    pub(super) fn binary(&mut self, op: Binary, result: Value, mut lhs: Value, mut rhs: Value) {
        let alu = match op {
            Binary::Add => Some(AluOp::Add),
            Binary::Sub => Some(AluOp::Sub),
            Binary::And => Some(AluOp::And),
            Binary::Or => Some(AluOp::Or),
            Binary::Xor => Some(AluOp::Xor),
            Binary::Mul => None,
            Binary::Shl => return self.shift(ShiftOp::Shl, result, lhs, rhs),
            Binary::Lshr => return self.shift(ShiftOp::Shr, result, lhs, rhs),
            Binary::Ashr => return self.shift(ShiftOp::Sar, result, lhs, rhs),
            Binary::Rotl => return self.shift(ShiftOp::Rol, result, lhs, rhs),
            Binary::Rotr => return self.shift(ShiftOp::Ror, result, lhs, rhs),
        };
        let belongs_right =
            self.immediate(lhs).is_some() || self.absorbable_load(lhs, rhs).is_some();
        if op != Binary::Sub && belongs_right {
            std::mem::swap(&mut lhs, &mut rhs);
        }
        let size = full_size(self.ty(result));
        let rhs = self.absorb_load(rhs, lhs).unwrap_or_else(|| self.operand(rhs));
        let is_widened = matches!(rhs, Operand::Memory(_)) && planted(Bug::FusedLoadTooWide);
        let (size, lhs) = (if is_widened { Size::Qword } else { size }, self.vreg(lhs));
        self.finish(result, |dst| match alu {
            Some(op) => Inst::Alu { op, size, dst, lhs, rhs },
            None => Inst::Multiply { size, dst, lhs, rhs },
        });
    }

    fn shift(&mut self, op: ShiftOp, result: Value, value: Value, count: Value) {
        let ty = self.ty(result);
        if ty == Type::I1 {
            return self.copy(result, value);
        }
        let (size, src, last_bit) = (exact_size(ty), self.vreg(value), ty.width() as u8 - 1);
        if let Some(count) = self.number(count) {
            let count = Some(count as u8 & last_bit);
            return self.finish(result, |dst| Inst::Shift { op, size, dst, src, count });
        }
        let mut count = self.vreg(count);
        // The hardware reduces a count modulo 32 even for a narrower operand, so mask it here.
        if size < Size::Dword && !planted(Bug::NarrowShiftCount) {
            count = self.alu(AluOp::And, count, last_bit.into());
        }
        let into_cl = Move { to: Reg::Rcx.into(), from: read(count) };
        self.code.push(Inst::moves([into_cl], RegSet::of(&[Reg::Rcx])));
        self.finish(result, |dst| Inst::Shift { op, size, dst, src, count: None });
    }

    pub(super) fn unary(&mut self, op: Unary, result: Value, value: Value) {
        let (size, width) = (full_size(self.ty(value)), self.ty(value).width());
        let scan = |op, src, if_zero| move |dst| Inst::Scan { op, size, dst, src, if_zero };
        match op {
            Unary::Neg | Unary::Not => {
                let op = if op == Unary::Neg { UnaryOp::Neg } else { UnaryOp::Not };
                let src = self.vreg(value);
                self.finish(result, |dst| Inst::Unary { op, size, dst, src });
            }
            Unary::Popcnt => {
                let src = self.extended(value, false, size);
                self.finish(result, scan(ScanOp::Popcnt, src, None));
            }
            Unary::Ctz => {
                let (src, all) = (self.extended(value, false, size), self.constant(width.into()));
                self.finish(result, scan(ScanOp::Bsf, src, Some(all)));
            }
            Unary::Clz => {
                let (src, none) = (self.extended(value, false, size), self.constant(-1));
                let rhs = Operand::Value(self.define(scan(ScanOp::Bsr, src, Some(none))));
                let lhs = self.constant(i64::from(width) - 1);
                self.finish(result, |dst| Inst::Alu { op: AluOp::Sub, size, dst, lhs, rhs });
            }
        }
    }

    pub(super) fn divide(
        &mut self,
        op: Division,
        checked: bool,
        result: Value,
        lhs: Value,
        rhs: Value,
    ) {
        let (ty, signed) = (self.ty(result), op.is_signed());
        let size = full_size(ty);
        let dividend = if planted(Bug::DividendNotExtended) {
            self.vreg(lhs)
        } else {
            self.extended(lhs, signed, size)
        };
        let divisor = self.extended(rhs, signed, size);
        let is_zero =
            |lhs| Test { probe: Probe::Cmp, size, lhs, rhs: Operand::Immediate(0), cc: Cc::E };
        if checked {
            self.code.push(Inst::TrapIf { test: is_zero(divisor), kind: TrapKind::DivideByZero });
        }
        if checked && signed {
            // `(dividend ^ MIN) | !divisor` is zero only for MIN / -1.
            let (lhs, rhs) =
                (self.constant(sign_extend(ty, 1 << (ty.width() - 1))), Operand::Value(dividend));
            let lhs = self.define(|dst| Inst::Alu { op: AluOp::Xor, size, dst, lhs, rhs });
            let rhs = Operand::Value(self.define(|dst| Inst::Unary {
                op: UnaryOp::Not,
                size,
                dst,
                src: divisor,
            }));
            let either = self.define(|dst| Inst::Alu { op: AluOp::Or, size, dst, lhs, rhs });
            self.code.push(Inst::TrapIf { test: is_zero(either), kind: TrapKind::DivideOverflow });
        }
        let into_rax = Move { to: Reg::Rax.into(), from: read(dividend) };
        self.code.push(Inst::moves([into_rax], RegSet::of(&[Reg::Rax, Reg::Rdx])));
        self.code.push(Inst::Divide { signed, size, divisor });
        let answer =
            if matches!(op, Division::Sdiv | Division::Udiv) { Reg::Rax } else { Reg::Rdx };
        self.finish(result, |dst| Inst::copy(dst, Source::Location(answer.into())));
    }

    pub(super) fn convert(&mut self, op: Conversion, result: Value, value: Value) {
        if !matches!(op, Conversion::Zext | Conversion::Sext) {
            return self.copy(result, value);
        }
        let extended = self.extended(value, op == Conversion::Sext, Size::Qword);
        self.finish(result, |dst| Inst::copy(dst, read(extended)));
    }

    /// Returns a register whose low `size` bytes hold `value`, extended so that they have no junk.
    pub(super) fn extended(&mut self, value: Value, signed: bool, size: Size) -> VReg {
        let ty = self.ty(value);
        if let Some(number) = self.number(value) {
            return self.constant(if signed { number } else { number & ty.mask() as i64 });
        }
        let src = self.vreg(value);
        if ty == Type::I1 {
            let src = self.alu(AluOp::And, src, 1);
            let negate = |dst| Inst::Unary { op: UnaryOp::Neg, size: Size::Qword, dst, src };
            return if signed { self.define(negate) } else { src };
        }
        if exact_size(ty) >= size || ty == Type::I32 && !signed && planted(Bug::DroppedExtension) {
            return src;
        }
        self.define(|dst| Inst::Extend {
            signed,
            size: exact_size(ty),
            dst,
            src: Operand::Value(src),
        })
    }

    /// A 32-bit operation, which clears the upper half of its result.
    pub(super) fn alu(&mut self, op: AluOp, lhs: VReg, rhs: i32) -> VReg {
        self.define(|dst| Inst::Alu {
            op,
            size: Size::Dword,
            dst,
            lhs,
            rhs: Operand::Immediate(rhs),
        })
    }
}
