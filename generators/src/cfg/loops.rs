//! Generates the code that starts, steps and tests the counter of a counted loop.

use phizz_ir::{Binary, Cond, Op, Type, Value};

use super::function::{Layout, Writer};
use super::lanes::{Lane, Recipe, Role};
use crate::counting::Count;

/// How one loop counts: it goes on while `counter cond limit`.
#[derive(Clone, Copy)]
pub(super) struct Counting {
    step: i128,
    cond: Cond,
    /// A constant limit. If this is `None`, the limit is in its lane.
    limit: Option<i128>,
    /// Whether a test at the bottom sees the counter as it was before the step.
    tests_old_value: bool,
}

impl Writer<'_, '_, '_> {
    /// Adds the lanes for a counter and its limit.
    pub(super) fn add_counter(&mut self) -> (Lane, Lane) {
        let ty = self.wide_type();
        let zero = self.code.int(ty, 0);
        (self.add_lane(Role::Counter, zero), self.add_lane(Role::Counter, zero))
    }

    pub(super) fn start_loop(&mut self, layout: &mut Layout, id: usize) {
        let shape = layout.shape.loops[id];
        let (counter, limit) = layout.counters[shape.depth];
        let ty = self.lanes[counter].ty;
        let tests_old_value = shape.tests_first || self.dice.chance(35);
        // Sometimes the data decides the trip count, which may then be zero.
        let variable_trips = self.dice.chance(40).then(|| {
            let mask = (1 << (shape.trips + 1).ilog2()) - 1;
            Recipe::new(Op::Binary(Binary::And), &[self.variable(ty), self.code.int(ty, mask)])
        });
        let (start, counting) = match variable_trips {
            Some(trips) if self.dice.chance(50) => {
                self.update(limit, trips);
                let cond = self.dice.pick(&[Cond::Slt, Cond::Ult, Cond::Sle]);
                (Some(0), Counting { step: 1, cond, limit: None, tests_old_value })
            }
            Some(trips) => {
                self.update(counter, trips);
                let cond = self.dice.pick(&[Cond::Sgt, Cond::Sge]);
                (None, Counting { step: -1, cond, limit: Some(0), tests_old_value })
            }
            None => {
                let trips = if shape.tests_first && self.dice.chance(3) { 0 } else { shape.trips };
                let Count { start, step, cond, limit } =
                    Count::draw(self.dice, ty, trips, tests_old_value);
                (Some(start), Counting { step, cond, limit: Some(limit), tests_old_value })
            }
        };
        if let Some(start) = start {
            let start = self.code.int(ty, start);
            self.set(counter, start);
        }
        layout.countings[id] = Some(counting);
    }

    /// Emits the loop's test. If it tests for leaving instead of continuing, `targets` are swapped.
    pub(super) fn test_counter(
        &mut self,
        layout: &Layout,
        id: usize,
        targets: &mut [usize],
    ) -> Value {
        let (counter, limit) = layout.counters[layout.shape.loops[id].depth];
        let counting = layout.countings[id].expect("the preheader comes first");
        let limit = counting
            .limit
            .map_or(self.get(limit), |limit| self.code.int(self.lanes[counter].ty, limit));
        let mut cond = counting.cond;
        if self.dice.chance(30) {
            cond = cond.negated();
            targets.swap(0, 1);
        }
        let recipe = match self.dice.chance(20) {
            true => Recipe::new(Op::Compare(cond.swapped()), &[limit, self.get(counter)]),
            false => Recipe::new(Op::Compare(cond), &[self.get(counter), limit]),
        };
        self.emit(Type::I1, recipe)
    }

    pub(super) fn step_counter(&mut self, layout: &Layout, id: usize) {
        let (counter, _) = layout.counters[layout.shape.loops[id].depth];
        self.add_to_lane(counter, layout.countings[id].expect("the preheader comes first").step);
    }

    pub(super) fn step_and_test_counter(
        &mut self,
        layout: &Layout,
        id: usize,
        targets: &mut [usize],
    ) -> Value {
        let tests_old_value = layout.countings[id].is_some_and(|counting| counting.tests_old_value);
        let early = tests_old_value.then(|| self.test_counter(layout, id, targets));
        self.step_counter(layout, id);
        early.unwrap_or_else(|| self.test_counter(layout, id, targets))
    }
}
