//! Generates comparisons that a range analysis must get exactly right.
//!
//! A value with only a few possible numbers goes through some operations. One of those numbers goes
//! through the same operations, and the two results are compared:
//!
//! ```text
//! x = (v & 1) + 5      x is 5 or 6
//! x * 3 == 6 * 3       a range for the product that misses 18 folds this to false
//! ```

use phizz_ir::{Binary, Cond, Conversion, Op, Type, Unary, Value};

use super::function::Writer;
use super::lanes::Recipe;
use crate::counting::any_cond;
use crate::{Feature, constants};

/// A value, and a constant expression that it sometimes equals.
type Pair = [Value; 2];

impl Writer<'_, '_, '_> {
    pub(super) fn test_of_a_range(&mut self) -> Recipe {
        let ty = self.wide_type();
        let spread =
            if self.dice.chance(45) { self.dice.below(ty.width() as usize - 2) } else { 0 };
        let mut pair = self.few_numbers(ty, spread);
        for _ in 0..self.dice.pick(&[1, 1, 2]) {
            pair = self.operate_on(pair, spread);
        }
        let cond = if self.dice.chance(40) { Cond::Eq } else { any_cond(self.dice) };
        Recipe::new(Op::Compare(cond), &pair)
    }

    /// The numbers are 2 to the power of `spread` apart.
    fn few_numbers(&mut self, ty: Type, spread: usize) -> Pair {
        let span = self.dice.pick(&[1, 3, 3]);
        let middle = match self.dice.chance(60) {
            true => constants::small(self.dice) * self.dice.pick(&[1, -1]),
            false => constants::interesting(self.dice, ty),
        };
        let low = middle - self.dice.range(0..=span as usize) as i128;
        self.numbers_from(ty, low << spread, span << spread)
    }

    /// Emits a value from `low` to `low + span`. The bits of `span` that are set must be next to each other.
    fn numbers_from(&mut self, ty: Type, low: i128, span: i128) -> Pair {
        let value = self.variable(ty);
        let offset = self.code.binary_with(Binary::And, value, span);
        let member = low + self.dice.pick(&[0, span, span & (span - 1), span & -span]);
        [self.code.binary_with(Binary::Add, offset, low), self.code.int(ty, member)]
    }

    fn operate_on(&mut self, pair: Pair, spread: usize) -> Pair {
        let (ty, other_type) = (self.code.ty(pair[0]), self.wide_type());
        let (op, others) = match self.dice.below(10) {
            0 | 1 if other_type != ty => {
                let widening = self.dice.pick(&[Conversion::Zext, Conversion::Sext]);
                let op = if other_type.width() < ty.width() { Conversion::Trunc } else { widening };
                return pair.map(|value| self.code.value(Op::Convert(op), other_type, &[value]));
            }
            2 => {
                let op = self.dice.pick(&[Unary::Neg, Unary::Not]);
                return pair.map(|value| self.code.unary(op, value));
            }
            3 | 4 if self.has(Feature::Division) => {
                let low = self.dice.pick(&[1, 2, 3, 7, -3, -6]);
                (Op::Divide(self.division_op()), self.numbers_from(ty, low, 1))
            }
            _ => {
                // A product is the hardest to bound.
                let op = match self.dice.below(8) {
                    0 | 1 => Binary::Mul,
                    2 | 3 if self.has(Feature::Shifts) => {
                        self.dice.pick(&[Binary::Shl, Binary::Lshr, Binary::Ashr])
                    }
                    _ => self.any_binary_op(),
                };
                let is_shift = matches!(op, Binary::Shl | Binary::Lshr | Binary::Ashr);
                let others = match self.dice.chance(60) {
                    // A longer shift to the right would make the numbers all one.
                    _ if is_shift && spread > 0 && self.dice.chance(70) => {
                        [self.code.int(ty, self.dice.range(1..=spread) as i128); 2]
                    }
                    true if is_shift => {
                        let least = self.dice.below(4) as i128;
                        self.numbers_from(ty, least, 1)
                    }
                    false if is_shift => {
                        [self.code.int(ty, constants::shift_count(self.dice, ty)); 2]
                    }
                    true => self.few_numbers(ty, 0),
                    false => [self.constant(ty); 2],
                };
                (Op::Binary(op), others)
            }
        };
        [0, 1].map(|side| self.code.value(op, ty, &[pair[side], others[side]]))
    }
}
