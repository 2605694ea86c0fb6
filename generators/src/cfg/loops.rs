//! The counters of counted loops.

use phizz_ir::{Binary, Cond, Op, Type, Value};

use super::function::{Layout, Writer};
use super::lanes::{Lane, Recipe, Role};
use crate::constants;

/// How one loop counts: it goes on while `counter cond limit`.
#[derive(Clone, Copy)]
pub(super) struct Counting {
    step: i128,
    cond: Cond,
    /// If there is none, the limit is in its lane.
    limit: Option<i128>,
    /// Whether a test at the bottom sees the counter as it was before the step.
    tests_old_value: bool,
}

impl Writer<'_, '_, '_> {
    /// The lanes for a counter and its limit.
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
        // A trip count that the data decides may be zero.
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
                let (start, counting) = self.constant_counting(ty, trips, tests_old_value);
                (Some(start), counting)
            }
        };
        if let Some(start) = start {
            let start = self.code.int(ty, start);
            self.set(counter, start);
        }
        layout.countings[id] = Some(counting);
    }

    /// Any start, step and test will do if a dry run ends on time, wrapping or not.
    fn constant_counting(
        &mut self,
        ty: Type,
        trips: usize,
        tests_old_value: bool,
    ) -> (i128, Counting) {
        let start = if self.dice.chance(40) { constants::interesting(self.dice, ty) } else { 0 };
        let step = if self.dice.chance(15) {
            constants::interesting(self.dice, ty)
        } else {
            self.dice.pick(&[1, 1, 1, -1, -1, 2, -3])
        };
        let end = start + step * trips as i128;
        let (cond, limit) = (self.any_cond(), end + self.dice.pick(&[0, 0, 1, -1]));
        let first = usize::from(!tests_old_value);
        let stops_after =
            (first..=trips).find(|&trip| !holds(cond, ty, start + step * trip as i128, limit));
        let is_on_time = stops_after.is_some_and(|trip| trip + 1 >= trips);
        let (cond, limit) = if is_on_time { (cond, limit) } else { (Cond::Ne, end) };
        (start, Counting { step, cond, limit: Some(limit), tests_old_value })
    }

    /// The condition for going on. `targets` are swapped if it is the condition for leaving.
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

fn holds(cond: Cond, ty: Type, a: i128, b: i128) -> bool {
    let [a, b] = [a, b].map(|number| number as u128 & ty.mask());
    let order = if cond.is_signed() { ty.to_number(a).cmp(&ty.to_number(b)) } else { a.cmp(&b) };
    match cond {
        Cond::Eq => order.is_eq(),
        Cond::Ne => order.is_ne(),
        Cond::Slt | Cond::Ult => order.is_lt(),
        Cond::Sle | Cond::Ule => order.is_le(),
        Cond::Sgt | Cond::Ugt => order.is_gt(),
        Cond::Sge | Cond::Uge => order.is_ge(),
    }
}
