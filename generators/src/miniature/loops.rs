//! Generates a miniature's loops. Each has a counter that its statements can read, and that ends it within a few trips.

use std::ops::RangeInclusive;

use phizz_ir::{Binary, Cond, Op, Type, Value};

use super::Writer;
use super::flow::Label;
use crate::Feature;
use crate::counting::{Count, any_cond, holds};

/// The most trips of a loop whose count is not a constant.
const MOST_TRIPS: usize = 12;

#[derive(Clone, Copy)]
pub(super) struct Loop {
    latch: Label,
    exit: Label,
    trips: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Test {
    AtTheTop,
    BeforeTheStep,
    AfterTheStep,
}

/// A loop goes on while `counter cond limit`.
struct Counter {
    start: Value,
    step: (Binary, i128),
    cond: Cond,
    limit: Value,
    /// The most trips that it makes, and the numbers that the body can see if they are few.
    trips: usize,
    range: Option<RangeInclusive<i128>>,
}

impl Writer<'_, '_, '_> {
    pub(super) fn counted_loop(&mut self) {
        let test = self.dice.pick(&[
            Test::AtTheTop,
            Test::AtTheTop,
            Test::AfterTheStep,
            Test::AfterTheStep,
            Test::BeforeTheStep,
        ]);
        let counter = match self.dice.below(10) {
            ..3 => None,
            3..8 => (0..8).find_map(|_| self.counter_between_ranges(test)),
            _ => Some(self.counter_from_anywhere(test)),
        };
        let mut counter = counter.unwrap_or_else(|| self.constant_counter(test));
        if counter.step.0 == Binary::Add && self.dice.chance(25) {
            counter.step = (Binary::Sub, -counter.step.1);
        }
        let (index, written, ranges) = (self.variables.len(), self.written(), self.ranges.len());
        self.variables.push(counter.start);
        let [latch, exit] = [(); 2].map(|()| self.label());
        let header = self.enter_header();
        if test == Test::AtTheTop {
            let body = self.label();
            self.test_counter(&counter, self.variables[index], [body, exit]);
            self.enter(body);
        }
        self.ranges.extend(counter.range.clone().map(|range| (self.variables[index], range)));
        self.loops.push(Loop { latch, exit, trips: counter.trips });
        self.body(&[1, 2, 2, 3, 4]);
        self.cost += (self.written() - written) * self.frequency();
        self.loops.pop();
        self.ranges.truncate(ranges);
        if self.enter(latch) {
            let (old, (op, step)) = (self.variables[index], counter.step);
            self.variables[index] = self.code.binary_with(op, old, step);
            match test {
                Test::AtTheTop => self.jump(header),
                Test::BeforeTheStep => self.test_counter(&counter, old, [header, exit]),
                Test::AfterTheStep => {
                    self.test_counter(&counter, self.variables[index], [header, exit])
                }
            }
        }
        let is_left = self.enter(exit);
        let last = self.variables.split_off(index.min(self.variables.len()));
        if is_left && self.dice.chance(30) {
            self.absorb(last[0]);
        }
    }

    fn written(&self) -> usize {
        self.code.function.inst_capacity()
    }

    /// How many times the current block can run in one call.
    pub(super) fn frequency(&self) -> usize {
        self.loops.iter().map(|open| open.trips + 1).product()
    }

    /// Where a `break` or a `continue` goes.
    pub(super) fn way_out_of_a_loop(&mut self) -> Option<Label> {
        let Loop { latch, exit, .. } = self.dice.among(self.loops.iter().copied())?;
        Some(self.dice.pick(&[exit, exit, latch]))
    }

    fn test_counter(&mut self, counter: &Counter, value: Value, [onward, exit]: [Label; 2]) {
        let (cond, ways) = match self.dice.chance(25) {
            true => (counter.cond.negated(), [exit, onward]),
            false => (counter.cond, [onward, exit]),
        };
        let test = match self.dice.chance(15) {
            true => self.code.compare(cond.swapped(), counter.limit, value),
            false => self.code.compare(cond, value, counter.limit),
        };
        self.terminate(Op::Branch, &[test], &ways);
    }

    fn constant_counter(&mut self, test: Test) -> Counter {
        let is_long = self.loops.is_empty() && self.dice.chance(12);
        let (ty, trips) = (self.plan.ty, self.dice.range(if is_long { 8..=40 } else { 1..=5 }));
        let Count { start, step, cond, limit } =
            Count::draw(self.dice, ty, trips, test != Test::AfterTheStep);
        let [start, limit] = [start, limit].map(|number| self.code.int(ty, number));
        Counter { start, step: (Binary::Add, step), cond, limit, trips, range: None }
    }

    /// Draws a start and a limit that have a few numbers each, and tries the loop on every pair of those.
    fn counter_between_ranges(&mut self, test: Test) -> Option<Counter> {
        let ty = self.plan.ty;
        let mut ends = [(); 2].map(|()| {
            let number = self.dice.pick(&[0, 0, 0, 1, 1, -1, 2, 4, 8, -3]);
            (self.code.int(ty, number), number..=number)
        });
        for _ in 0..self.dice.pick(&[1, 1, 1, 2]) {
            ends[self.dice.below(2)] = self.dice.among(self.ranges.iter())?.clone();
        }
        let [(start, starts), (limit, limits)] = ends;
        let (step, cond) = (self.dice.pick(&[1, 1, 1, -1, -1, -1, 2, -2]), any_cond(self.dice));
        let (mut trips, mut seen) = (0, starts.clone());
        for (first, bound) in starts.flat_map(|it| limits.clone().map(move |bound| (it, bound))) {
            let count = dry_run(ty, test, Count { start: first, step, cond, limit: bound })?;
            let last = first + step * (count as i128 - 1).max(0);
            (trips, seen) = (trips.max(count), last.min(*seen.start())..=last.max(*seen.end()));
        }
        let step = (Binary::Add, step);
        (trips > 2).then_some(Counter { start, step, cond, limit, trips, range: Some(seen) })
    }

    /// Draws one of the loops that are short wherever they start.
    fn counter_from_anywhere(&mut self, test: Test) -> Counter {
        let (ty, start, most) = (self.plan.ty, self.unknown(), self.plan.most);
        let count = if self.dice.chance(50) { self.count() } else { self.code.int(ty, most) };
        let (step, cond, limit) = match self.dice.below(4) {
            0 if self.has(Feature::Shifts) => {
                ((Binary::Lshr, (ty.width() / 4).into()), Cond::Ne, self.code.int(ty, 0))
            }
            1 | 2 if test != Test::AfterTheStep => {
                let cond = self.dice.pick(&[Cond::Slt, Cond::Ult, Cond::Ne]);
                ((Binary::Add, 1), cond, self.code.binary(Binary::Add, start, count))
            }
            _ => ((Binary::Add, 1), self.dice.pick(&[Cond::Ult, Cond::Ule]), count),
        };
        Counter { start, step, cond, limit, trips: most as usize + 2, range: None }
    }
}

/// How many times the body of a loop runs, unless that is too many.
fn dry_run(ty: Type, test: Test, Count { start, step, cond, limit }: Count) -> Option<usize> {
    let stops = |steps: usize| !holds(cond, ty, start + step * steps as i128, limit);
    match test {
        Test::AtTheTop => (0..=MOST_TRIPS).find(|&trips| stops(trips)),
        Test::BeforeTheStep => (1..=MOST_TRIPS).find(|&trips| stops(trips - 1)),
        Test::AfterTheStep => (1..=MOST_TRIPS).find(|&trips| stops(trips)),
    }
}
