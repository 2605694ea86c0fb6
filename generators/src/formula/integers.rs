//! Generates the operations on integers in a formula. Each works on vectors too.

use phizz_ir::{Binary, Division, Op, Pattern, Type, Unary, Value};

use super::Formula;
use crate::counting::any_cond;
use crate::vocabulary::derived_operation;
use crate::{Feature, Features};

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Binary(Binary),
    Shift(Binary),
    Unary(Unary),
    Divide,
    Derived,
    Choice,
    /// A condition, widened to 0 or 1, or to 0 or -1.
    Truth,
}

pub(super) fn kinds(features: Features) -> [(usize, Kind); 18] {
    let (shifts, counts) =
        (features.weigh(Feature::Shifts, 3), features.weigh(Feature::BitCounts, 1));
    [
        (12, Kind::Binary(Binary::Add)),
        (7, Kind::Binary(Binary::Sub)),
        (6, Kind::Binary(Binary::Mul)),
        (4, Kind::Binary(Binary::And)),
        (4, Kind::Binary(Binary::Or)),
        (4, Kind::Binary(Binary::Xor)),
        (shifts, Kind::Shift(Binary::Shl)),
        (shifts, Kind::Shift(Binary::Lshr)),
        (shifts, Kind::Shift(Binary::Ashr)),
        (1, Kind::Unary(Unary::Neg)),
        (1, Kind::Unary(Unary::Not)),
        (counts, Kind::Unary(Unary::Popcnt)),
        (counts, Kind::Unary(Unary::Clz)),
        (counts, Kind::Unary(Unary::Ctz)),
        (features.weigh(Feature::Division, 3), Kind::Divide),
        (features.weigh(Feature::DerivedOperations, 9), Kind::Derived),
        (8, Kind::Choice),
        (3, Kind::Truth),
    ]
}

impl Formula<'_, '_, '_> {
    pub(super) fn integer_operation(&mut self, ty: Type, depth: usize) -> Value {
        match self.dice.weighted(&self.palette.integer_kinds) {
            Kind::Shift(op) if self.dice.chance(70) => {
                let (value, count) = (self.of(ty, depth), self.dice.below(ty.width() as usize));
                self.code.binary_with(op, value, count as i128)
            }
            Kind::Binary(op) | Kind::Shift(op) => {
                let [a, b] = self.pair(ty, depth);
                self.code.binary(op, a, b)
            }
            Kind::Unary(op) => {
                let value = self.of(ty, depth);
                self.code.unary(op, value)
            }
            Kind::Divide => {
                let op = self.dice.pick(&[
                    Division::Udiv,
                    Division::Sdiv,
                    Division::Urem,
                    Division::Srem,
                ]);
                let (dividend, divisor) = (self.of(ty, depth), self.positive(ty));
                self.code.value(Op::DivideUnchecked(op), ty, &[dividend, divisor])
            }
            Kind::Derived => {
                let ((op, count), [a, b]) =
                    (derived_operation(self.dice, Pattern::Int), self.pair(ty, depth));
                let operands = [a, b, self.operand(ty, 0)];
                self.code.value(op, ty, &operands[..count])
            }
            Kind::Choice => self.choice(ty, depth),
            Kind::Truth => {
                let holds = self.of(ty.with_lane(Type::I1), depth.max(1));
                self.convert(holds, ty)
            }
        }
    }

    /// A divisor that is always safe.
    fn positive(&mut self, ty: Type) -> Value {
        let most = (ty.mask() / 2).min(127) as i128;
        if self.may_make_poison() || self.dice.chance(60) {
            return self.code.int(ty, self.dice.pick(&[3, 2, 4, 7, 10, 16]).min(most));
        }
        let raw = self.leaf(ty);
        let masked = self.code.binary_with(Binary::And, raw, most / 2);
        self.code.binary_with(Binary::Add, masked, 1)
    }

    pub(super) fn compare_integers(&mut self, a: Value, b: Value) -> Value {
        self.code.compare(any_cond(self.dice), a, b)
    }

    /// Joins two conditions.
    pub(super) fn logic(&mut self, ty: Type, depth: usize) -> Value {
        let [a, b] = [(); 2].map(|()| self.of(ty, depth));
        let [no, yes] = [0, 1].map(|truth| self.code.int(ty, truth));
        match self.dice.below(6) {
            0 => self.code.select(a, b, no),
            1 => self.code.select(a, yes, b),
            2 => self.code.unary(Unary::Not, a),
            _ => self.code.binary(self.dice.pick(&[Binary::And, Binary::Or, Binary::Xor]), a, b),
        }
    }
}
