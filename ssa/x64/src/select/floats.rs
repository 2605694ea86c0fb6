//! Selects instructions for arithmetic on floats, and for comparing and choosing them.
//!
//! A float lives in the low bits of an XMM register. No sequence here branches, so a choice between two
//! floats is a conditional move in general registers.

use phizz_ir::{FloatCond, FloatOp, Value};
use phizz_passes::plant::{Bug, planted};

use super::conditions::low_bit;
use super::{Selector, exact_size};
use crate::Bank;
use crate::encode::{AluOp, Cc, Rounding, Size, SseOp};
use crate::machine::{Inst, Operand, Place, Probe, Source, Test, VReg, read};

impl Selector<'_> {
    pub(super) fn float(&mut self, op: FloatOp, result: Value, operands: &[Value]) {
        let size = exact_size(self.ty(result));
        let sign = 1_i64 << (self.ty(result).width() - 1);
        match (op, operands) {
            (FloatOp::Add, &[a, b]) => self.float_arithmetic(SseOp::Add, result, a, b),
            (FloatOp::Sub, &[a, b]) => self.float_arithmetic(SseOp::Sub, result, a, b),
            (FloatOp::Mul, &[a, b]) => self.float_arithmetic(SseOp::Mul, result, a, b),
            (FloatOp::Div, &[a, b]) => self.float_arithmetic(SseOp::Div, result, a, b),
            (FloatOp::Minimum, &[a, b]) => self.extreme(SseOp::Min, result, a, b),
            (FloatOp::Maximum, &[a, b]) => self.extreme(SseOp::Max, result, a, b),
            (FloatOp::Sqrt, &[a]) => self.float_unary(SseOp::Sqrt, result, a),
            (FloatOp::Floor, &[a]) => self.float_unary(SseOp::Round(Rounding::Down), result, a),
            (FloatOp::Ceil, &[a]) => self.float_unary(SseOp::Round(Rounding::Up), result, a),
            (FloatOp::Trunc, &[a]) => self.float_unary(SseOp::Round(Rounding::ToZero), result, a),
            (FloatOp::Nearest, &[a]) => self.float_unary(SseOp::Round(Rounding::ToEven), result, a),
            (FloatOp::Fma, &[a, b, c]) => {
                let (factors, addend) = ([self.vreg(a), self.vreg(b)], self.vreg(c));
                self.finish(result, |dst| Inst::Fma { size, dst, factors, addend });
            }
            (FloatOp::Neg, &[a]) => {
                let negated = if planted(Bug::NegationBySubtraction) {
                    self.with_constant(SseOp::Sub, 0, a)
                } else {
                    self.with_constant(SseOp::Xor, sign, a)
                };
                self.finish(result, |dst| Inst::copy(dst, read(negated)));
            }
            (FloatOp::Abs, &[a]) => {
                let magnitude = self.with_constant(SseOp::And, !sign, a);
                self.finish(result, |dst| Inst::copy(dst, read(magnitude)));
            }
            (FloatOp::Copysign, &[a, b]) => {
                let lhs = self.with_constant(SseOp::And, !sign, a);
                let rhs = Operand::Value(self.with_constant(SseOp::And, sign, b));
                let merge = |dst| Inst::FloatBinary { op: SseOp::Or, size, dst, lhs, rhs };
                if size == Size::Qword && planted(Bug::CopysignNarrowed) {
                    let resize = |size, src| {
                        move |dst| Inst::FloatUnary { op: SseOp::Resize, size, dst, src }
                    };
                    let merged = self.define_in(Bank::Xmm, merge);
                    let narrowed = self.define_in(Bank::Xmm, resize(Size::Qword, merged));
                    return self.finish(result, resize(Size::Dword, narrowed));
                }
                self.finish(result, merge);
            }
            _ => unreachable!("{op:?} is expanded or refused before the back end"),
        }
    }

    fn float_arithmetic(&mut self, op: SseOp, result: Value, mut lhs: Value, mut rhs: Value) {
        if matches!(op, SseOp::Add | SseOp::Mul) && self.absorbable_load(lhs, rhs).is_some() {
            std::mem::swap(&mut lhs, &mut rhs);
        }
        let rhs = self.absorb_load(rhs, lhs).unwrap_or_else(|| Operand::Value(self.vreg(rhs)));
        let (size, lhs) = (exact_size(self.ty(result)), self.vreg(lhs));
        self.finish(result, |dst| Inst::FloatBinary { op, size, dst, lhs, rhs });
    }

    pub(super) fn float_unary(&mut self, op: SseOp, result: Value, value: Value) {
        let (size, src) = (exact_size(self.ty(value)), self.vreg(value));
        self.finish(result, |dst| Inst::FloatUnary { op, size, dst, src });
    }

    /// Combines the constant `bits` with `value`. A load is never absorbed, since a bitwise instruction would
    /// read more than the float.
    fn with_constant(&mut self, op: SseOp, bits: i64, value: Value) -> VReg {
        let load = planted(Bug::LoadWidened).then(|| self.absorb_load(value, value));
        let rhs = load.flatten().unwrap_or_else(|| Operand::Value(self.vreg(value)));
        let (size, lhs) = (exact_size(self.ty(value)), self.constant_in(Bank::Xmm, bits));
        self.define_in(Bank::Xmm, |dst| Inst::FloatBinary { op, size, dst, lhs, rhs })
    }

    /// `minsd` and `maxsd` give their second operand if the two are zeros, or if either is a NaN. Doing both
    /// orders gives both zeros, whose signs can then be merged. A NaN comes from adding the operands.
    fn extreme(&mut self, op: SseOp, result: Value, lhs: Value, rhs: Value) {
        let (size, lhs, rhs) = (exact_size(self.ty(result)), self.vreg(lhs), self.vreg(rhs));
        let first = self.sse(op, size, lhs, rhs);
        if planted(Bug::BareMinimum) {
            return self.finish(result, |dst| Inst::copy(dst, read(first)));
        }
        let second = self.sse(op, size, rhs, lhs);
        let merge = if op == SseOp::Min { SseOp::Or } else { SseOp::And };
        let (number, nan) =
            (self.sse(merge, size, first, second), self.sse(SseOp::Add, size, lhs, rhs));
        self.choose_float(result, ucomis(size, lhs, rhs, Cc::P), read(nan), read(number));
    }

    pub(super) fn sse(&mut self, op: SseOp, size: Size, lhs: VReg, rhs: VReg) -> VReg {
        let rhs = Operand::Value(rhs);
        self.define_in(Bank::Xmm, |dst| Inst::FloatBinary { op, size, dst, lhs, rhs })
    }

    pub(super) fn choose_float(
        &mut self,
        result: Value,
        test: Test,
        then: Source<Place>,
        otherwise: Source<Place>,
    ) {
        let [then, otherwise] =
            [then, otherwise].map(|from| self.define(|dst| Inst::copy(dst, from)));
        let chosen = self.pick(test, then, otherwise);
        self.finish(result, |dst| Inst::copy(dst, read(chosen)));
    }

    pub(super) fn compare_floats(
        &mut self,
        cond: FloatCond,
        result: Value,
        lhs: Value,
        rhs: Value,
    ) {
        let test = self.float_comparison(cond, lhs, rhs);
        self.finish(result, |dst| Inst::Set { dst, test });
    }

    /// To the flags, a NaN looks both less and equal. So four conditions need their operands swapped, and two
    /// need the parity flag as well.
    pub(super) fn float_comparison(&mut self, cond: FloatCond, lhs: Value, rhs: Value) -> Test {
        use FloatCond::*;
        let (cc, parity) = match cond {
            Olt | Ole | Ugt | Uge => return self.float_comparison(cond.swapped(), rhs, lhs),
            Ogt => (Cc::A, None),
            Oge => (Cc::Ae, None),
            Ult => (Cc::B, None),
            Ule => (Cc::Be, None),
            One => (Cc::Ne, None),
            Ueq => (Cc::E, None),
            Ord => (Cc::Np, None),
            Uno => (Cc::P, None),
            Oeq => (Cc::E, Some((AluOp::And, Cc::Np))),
            Une => (Cc::Ne, Some((AluOp::Or, Cc::P))),
        };
        let test = ucomis(exact_size(self.ty(lhs)), self.vreg(lhs), self.vreg(rhs), cc);
        let Some((op, cc)) = parity.filter(|_| !planted(Bug::ParityIgnored)) else { return test };
        let [lhs, rhs] =
            [test, Test { cc, ..test }].map(|test| self.define(|dst| Inst::Set { dst, test }));
        let rhs = Operand::Value(rhs);
        low_bit(self.define(|dst| Inst::Alu { op, size: Size::Dword, dst, lhs, rhs }))
    }
}

pub(super) fn ucomis(size: Size, lhs: VReg, rhs: VReg, cc: Cc) -> Test {
    Test { probe: Probe::Ucomis, size, lhs, rhs: Operand::Value(rhs), cc }
}
