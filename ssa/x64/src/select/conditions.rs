//! Selects instructions for comparisons, and for the branches, selects, checks and switches that use them.

use phizz_ir::{Binary, Cond, Op, TrapKind, Type, Value};
use phizz_passes::meter::allow;
use phizz_passes::plant::{Bug, planted};

use super::{
    CONSTANT_MOVED_TO_THE_RIGHT, FUSED_COMPARISON, FUSED_MASK, Selector, exact_size, full_size,
};
use crate::encode::{Cc, Size};
use crate::machine::{Inst, Operand, Probe, Test, VReg};

impl Selector<'_> {
    pub(super) fn compare(&mut self, cond: Cond, result: Value, lhs: Value, rhs: Value) {
        let test = self.comparison(cond, lhs, rhs);
        self.finish(result, |dst| Inst::Set { dst, test });
    }

    pub(super) fn choose(
        &mut self,
        result: Value,
        condition: Value,
        then: Value,
        otherwise: Value,
    ) {
        let (size, test) = (full_size(self.ty(result)), self.test_of(condition));
        if self.ty(result).is_float() {
            let [then, otherwise] = [then, otherwise].map(|value| self.source(value));
            return self.choose_float(result, test, then, otherwise);
        }
        let (then, otherwise) = (self.vreg(then), self.vreg(otherwise));
        self.finish(result, |dst| Inst::Select { size, dst, test, then, otherwise });
    }

    pub(super) fn check_bounds(&mut self, index: Value, length: Value) {
        let test = self.comparison(Cond::Uge, index, length);
        self.code.push(Inst::TrapIf { test, kind: TrapKind::Bounds });
    }

    pub(super) fn check_non_null(&mut self, address: Value) {
        let (lhs, rhs) = (self.vreg(address), Operand::Immediate(0));
        let test = Test { probe: Probe::Cmp, size: Size::Qword, lhs, rhs, cc: Cc::E };
        self.code.push(Inst::TrapIf { test, kind: TrapKind::Null });
    }

    pub(super) fn switch(&mut self, selector: Value, cases: &[Value]) -> Inst {
        Inst::Switch {
            selector: self.extended(selector, true, Size::Qword),
            cases: cases.iter().filter_map(|&case| self.number(case)).collect(),
            temporaries: [self.fresh(), self.fresh()],
        }
    }

    /// A test that passes when `condition` is 1. A comparison is repeated at each use, which costs
    /// less than keeping its result.
    pub(super) fn test_of(&mut self, condition: Value) -> Test {
        match self.producer(condition) {
            Some((Op::Compare(cond), &[lhs, rhs])) if allow(FUSED_COMPARISON) => {
                self.comparison(cond, lhs, rhs)
            }
            Some((Op::FloatCompare(cond), &[lhs, rhs])) if allow(FUSED_COMPARISON) => {
                self.float_comparison(cond, lhs, rhs)
            }
            _ => low_bit(self.vreg(condition)),
        }
    }

    /// Returns a general register that holds `then` if `test` passes, and else `otherwise`.
    pub(super) fn pick(&mut self, test: Test, then: VReg, otherwise: VReg) -> VReg {
        self.define(|dst| Inst::Select { size: Size::Qword, dst, test, then, otherwise })
    }

    fn comparison(&mut self, cond: Cond, lhs: Value, rhs: Value) -> Test {
        if self.immediate(lhs).is_some()
            && self.immediate(rhs).is_none()
            && allow(CONSTANT_MOVED_TO_THE_RIGHT)
        {
            return self.comparison(
                if planted(Bug::SwappedCompare) { cond } else { cond.swapped() },
                rhs,
                lhs,
            );
        }
        let (size, cc) = (exact_size(self.ty(lhs)), condition_code(cond));
        if self.ty(lhs) == Type::I1 {
            let [lhs, rhs] = [lhs, rhs].map(|bit| self.extended(bit, cond.is_signed(), size));
            return Test { probe: Probe::Cmp, size, lhs, rhs: Operand::Value(rhs), cc };
        }
        // `test x, mask` sets the same flags as comparing `x & mask` with zero.
        if self.number(rhs) == Some(0)
            && let Some((Op::Binary(Binary::And), &[value, mask])) = self.producer(lhs)
            && let Some(mask) = self.immediate(mask)
            && allow(FUSED_MASK)
        {
            return Test {
                probe: Probe::Test,
                size,
                lhs: self.vreg(value),
                rhs: Operand::Immediate(mask),
                cc,
            };
        }
        Test { probe: Probe::Cmp, size, lhs: self.vreg(lhs), rhs: self.operand(rhs), cc }
    }
}

/// A test that passes when the lowest bit of `lhs` is set.
pub(super) fn low_bit(lhs: VReg) -> Test {
    Test { probe: Probe::Test, size: Size::Byte, lhs, rhs: Operand::Immediate(1), cc: Cc::Ne }
}

fn condition_code(cond: Cond) -> Cc {
    match cond {
        Cond::Eq => Cc::E,
        Cond::Ne => Cc::Ne,
        Cond::Slt => Cc::L,
        Cond::Sle => Cc::Le,
        Cond::Sgt => Cc::G,
        Cond::Sge => Cc::Ge,
        Cond::Ult => Cc::B,
        Cond::Ule => Cc::Be,
        Cond::Ugt => Cc::A,
        Cond::Uge => Cc::Ae,
    }
}
