//! Selects instructions for conversions to and from floats.
//!
//! The hardware converts only signed integers, and gives the least one for whatever is out of range. So
//! unsigned 64-bit numbers take a detour, and each bound is put in with a conditional move.

use phizz_ir::{FloatConversion, Type, Value};
use phizz_passes::plant::{Bug, planted};

use super::floats::ucomis;
use super::{Selector, exact_size};
use crate::Bank;
use crate::encode::{AluOp, Cc, ShiftOp, Size, SseOp};
use crate::machine::{Inst, Operand, Probe, Test, VReg, read};

const TWO_TO_THE_63: f64 = (1_u64 << 63) as f64;

impl Selector<'_> {
    pub(super) fn convert_float(&mut self, op: FloatConversion, result: Value, value: Value) {
        use FloatConversion::*;
        match op {
            Extend | Narrow => self.float_unary(SseOp::Resize, result, value),
            FromUnsigned if self.ty(value) == Type::I64 && !planted(Bug::UnsignedAsSigned) => {
                self.unsigned_word_to_float(result, value)
            }
            FromSigned | FromUnsigned => {
                let src = self.extended(value, op == FromSigned, Size::Qword);
                let size = exact_size(self.ty(result));
                self.finish(result, |dst| Inst::FloatUnary { op: SseOp::FromInt, size, dst, src });
            }
            ToSigned | ToUnsigned => {
                let width =
                    if planted(Bug::SaturatedTooWide) { 64 } else { self.ty(result).width() };
                let (ty, float) = (self.ty(value), self.vreg(value));
                let integer = if op == ToSigned {
                    self.float_to_signed(ty, float, width)
                } else {
                    self.float_to_unsigned(ty, float, width)
                };
                self.finish(result, |dst| Inst::copy(dst, read(integer)));
            }
        }
    }

    /// A number with its top bit set is halved, converted and doubled. Its lowest bit is kept, so that it is
    /// rounded as the whole number would be.
    fn unsigned_word_to_float(&mut self, result: Value, value: Value) {
        let (size, src) = (Size::Qword, self.vreg(value));
        let lhs =
            self.define(|dst| Inst::Shift { op: ShiftOp::Shr, size, dst, src, count: Some(1) });
        let rhs = Operand::Value(self.alu(AluOp::And, src, 1));
        let halved = self.define(|dst| Inst::Alu { op: AluOp::Or, size, dst, lhs, rhs });
        let is_large =
            Test { probe: Probe::Cmp, size, lhs: src, rhs: Operand::Immediate(0), cc: Cc::L };

        let (op, size) = (SseOp::FromInt, exact_size(self.ty(result)));
        let [whole, half] = [src, halved]
            .map(|src| self.define_in(Bank::Xmm, |dst| Inst::FloatUnary { op, size, dst, src }));
        let doubled = self.sse(SseOp::Add, size, half, half);
        self.choose_float(result, is_large, read(doubled), read(whole));
    }

    fn float_to_signed(&mut self, ty: Type, float: VReg, width: u32) -> VReg {
        let (least, greatest) = (i64::MIN >> (64 - width), i64::MAX >> (64 - width));
        let mut integer = self.truncated(ty, float);
        for (cc, limit, instead) in
            [(Cc::Ae, -(least as f64), greatest), (Cc::B, least as f64, least), (Cc::P, 0.0, 0)]
        {
            let (test, instead) = (self.against(ty, float, cc, limit), self.constant(instead));
            integer = self.pick(test, instead, integer);
        }
        integer
    }

    fn float_to_unsigned(&mut self, ty: Type, float: VReg, width: u32) -> VReg {
        let mut integer = self.truncated(ty, float);
        if width == 64 {
            let top_bit = self.float_constant(ty, TWO_TO_THE_63);
            let rest = self.sse(SseOp::Sub, exact_size(ty), float, top_bit);
            let (lhs, rhs) = (self.truncated(ty, rest), Operand::Value(self.constant(i64::MIN)));
            let large =
                self.define(|dst| Inst::Alu { op: AluOp::Or, size: Size::Qword, dst, lhs, rhs });
            integer = self.pick(ucomis(exact_size(ty), float, top_bit, Cc::Ae), large, integer);
        }
        // A NaN counts as below zero.
        for (cc, limit, instead) in [(Cc::Ae, (1_u128 << width) as f64, -1), (Cc::B, 0.0, 0)] {
            let (test, instead) = (self.against(ty, float, cc, limit), self.constant(instead));
            integer = self.pick(test, instead, integer);
        }
        integer
    }

    fn truncated(&mut self, ty: Type, src: VReg) -> VReg {
        self.define(|dst| Inst::FloatUnary { op: SseOp::ToInt, size: exact_size(ty), dst, src })
    }

    fn against(&mut self, ty: Type, float: VReg, cc: Cc, limit: f64) -> Test {
        ucomis(exact_size(ty), float, self.float_constant(ty, limit), cc)
    }

    fn float_constant(&mut self, ty: Type, number: f64) -> VReg {
        let bits =
            if ty == Type::F32 { (number as f32).to_bits().into() } else { number.to_bits() };
        self.constant_in(Bank::Xmm, bits as i64)
    }
}
