//! Generates a loop that has no effect, and that never ends on some inputs.
//!
//! Its counter has only a few states, so the interpreter soon sees it come round. Deleting such a loop changes nothing else.

use phizz_ir::{Binary, Cond};

use super::function::Writer;

impl Writer<'_, '_, '_> {
    pub(super) fn spin(&mut self) {
        let (ty, is_stuck) = (self.wide_type(), self.rare_condition());
        let [zero, one] = [0, 1].map(|number| self.code.int(ty, number));
        // An odd counter that moves by two never comes to zero.
        let start = self.code.select(is_stuck, one, zero);
        let is_nested = self.dice.chance(50);
        let outer = is_nested.then(|| self.open_loop(zero));
        let (header, counter) = self.open_loop(start);
        let sum = self.code.binary_with(Binary::Add, counter, self.dice.pick(&[2, -2, 6]));
        let next = self.code.binary_with(Binary::And, sum, self.dice.pick(&[7, 3, 1]));
        let goes_on =
            if self.dice.chance(30) { is_stuck } else { self.code.compare(Cond::Ne, next, zero) };
        self.close_loop(header, goes_on, next);
        if let Some((header, counter)) = outer {
            let next = self.code.binary(Binary::Add, counter, one);
            let goes_on = self.code.compare_with(Cond::Slt, next, self.dice.pick(&[2, 3]));
            self.close_loop(header, goes_on, next);
        } else if self.dice.chance(25) {
            self.mix(next);
        }
    }
}
