//! Generates a *run*: one statement several times over, on neighbouring elements.
//!
//! Each copy is written from the same random bytes, so that they come out alike. A few bytes may be changed
//! for some of the copies, which makes those nearly alike.

use arbitrary::Unstructured;
use phizz_ir::{Op, Value};

use super::Writer;
use super::arrays::Base;
use crate::dice::Dice;
use crate::formula::Formula;

/// More than one statement can use.
const SCRIPT_BYTES: usize = 200;

impl Writer<'_, '_, '_> {
    pub(super) fn run(&mut self) {
        let ty = self.element_type();
        let filling = (128 / ty.width() as usize).min(8);
        let count = self.dice.pick(&[filling, filling, 4, 4, 8, filling + 1]);
        let loose_sum = self.loose_sum(ty).filter(|_| self.dice.chance(50));
        let sources = Vec::from_iter((0..self.dice.range(1..=2)).map(|_| {
            let element = if self.dice.chance(80) { ty } else { self.element_type() };
            let base = if loose_sum.is_some() { self.tame_base(ty) } else { self.base(element) };
            (base, self.order(count))
        }));
        let target = (loose_sum.is_none() && self.dice.chance(75))
            .then(|| (self.base(ty), self.order(count)));
        let (script, depth) = (
            self.dice.spawn(SCRIPT_BYTES),
            if loose_sum.is_some() { 0 } else { self.dice.pick(&[1, 1, 2, 2, 3]) },
        );
        let (period, twist) =
            (self.dice.pick(&[2, count]), self.dice.chance(30).then(|| self.dice.below(24)));
        let (shared, has_constants) = (self.dice.pick(&self.leaves), self.dice.chance(50));
        let stores_at_once = self.dice.chance(60);

        let mut values: Vec<Value> = Vec::new();
        for lane in 0..count {
            let mut leaves =
                Vec::from_iter(sources.iter().map(|(base, order)| self.load_at(base, order[lane])));
            if loose_sum.is_some() {
                values.push(leaves[0]);
                continue;
            }
            leaves.extend_from_within(..);
            leaves.push(if has_constants { self.formula().constant(ty) } else { shared });
            let mut script = script.clone();
            if let Some(at) = twist.filter(|_| lane % period == 1) {
                script[at] ^= 0x80;
            }
            let mut bytes = Unstructured::new(&script);
            let dice = &mut Dice::new(&mut bytes);
            values.push(
                Formula { dice, code: &mut self.code, palette: self.palette, leaves: &leaves }
                    .of(ty, depth),
            );
            if let Some((base, order)) = target.as_ref().filter(|_| stores_at_once) {
                self.store_at(base, order[lane], values[lane]);
            }
        }
        if let Some((base, order)) = target.as_ref().filter(|_| !stores_at_once) {
            order
                .iter()
                .zip(&values)
                .for_each(|(&index, &value)| self.store_at(base, index, value));
        }
        // A lane that is also used alone must be taken out of the vector again.
        let alone = self.dice.pick(&values);
        self.results.extend(self.dice.chance(25).then_some(alone));
        if target.is_none() || self.dice.chance(15) {
            let fold = loose_sum.unwrap_or_else(|| self.fold(ty));
            let total = values.into_iter().reduce(|total, term| self.apply(fold, total, term));
            self.results.extend(total);
        }
    }

    /// The index that each of `count` statements uses.
    fn order(&mut self, count: usize) -> Vec<usize> {
        let start = self.dice.pick(&[0, 0, 0, 1, 4]);
        let mut order = Vec::from_iter(start..start + count);
        match self.dice.below(16) {
            0 => order.reverse(),
            1 => self.dice.shuffle(&mut order),
            2 => order.swap(0, count - 1),
            _ => {}
        }
        order
    }

    fn load_at(&mut self, base: &Base, index: usize) -> Value {
        let address = self.address_at(base, index);
        self.code.value(Op::Load, base.element, &[address])
    }

    fn store_at(&mut self, base: &Base, index: usize, value: Value) {
        let address = self.address_at(base, index);
        self.code.effect(Op::Store, &[address, value]);
    }
}
