//! Generates a miniature's branches, handlers and returns.

use phizz_ir::{Binary, Op, TrapKind, Type, Value};

use super::Writer;
use super::flow::Label;
use super::statements::Kind;
use crate::Feature;
use crate::counting::{any_cond, holds};

impl Writer<'_, '_, '_> {
    pub(super) fn conditional(&mut self) {
        let [then, join] = [(); 2].map(|()| self.label());
        if self.dice.chance(50) {
            // The one arm may be no more than an edge out of a loop.
            match self.way_out_of_a_loop().filter(|_| self.dice.chance(25)) {
                Some(out) => self.branch([out, join]),
                None => self.branch([then, join]),
            }
        } else {
            let otherwise = self.label();
            self.branch([then, otherwise]);
            self.arm(otherwise, join);
        }
        self.arm(then, join);
        self.enter(join);
    }

    /// Writes the code at `start`, which goes on to `next` unless it leaves a loop or the function.
    fn arm(&mut self, start: Label, next: Label) {
        if !self.enter(start) {
            return;
        }
        let leaves = self.dice.chance(30);
        self.body(if leaves { &[0, 0, 1] } else { &[1, 1, 1, 2] });
        if leaves && self.is_open {
            match self.way_out_of_a_loop().filter(|_| self.dice.chance(55)) {
                Some(out) => self.jump(out),
                None if self.dice.chance(self.weigh(Feature::Traps, 20)) => self.trap(),
                None => self.leave(),
            }
        }
        self.jump(next);
    }

    pub(super) fn switch(&mut self) {
        let arms = Vec::from_iter((0..self.dice.range(2..=4)).map(|_| self.label()));
        let count = match self.has(Feature::JumpTables) && self.dice.chance(60) {
            true => (8 << self.dice.below(4)) + self.dice.pick(&[0, 0, 1, 2]) - self.dice.below(2),
            false => self.dice.range(1..=5),
        };
        let (selector, lowest) = (self.unknown(), self.constant());
        let lowest = self.code.function.as_int(lowest).expect("it is a constant") as i128;
        let (stride, has_gaps) = (self.dice.pick(&[1, 1, 1, 1, 2, 3]), self.dice.chance(40));
        let (mut operands, mut targets) = (vec![selector], vec![arms[0]]);
        for step in 0..count as i128 {
            if !has_gaps || !self.dice.chance(30) {
                operands.push(self.code.int(self.plan.ty, lowest + stride * step));
                targets.push(self.dice.pick(&arms[1..]));
            }
        }
        let join = self.label();
        self.terminate(Op::Switch, &operands, &targets);
        for (index, &arm) in arms.iter().enumerate() {
            let next = arms.get(index + 1).filter(|_| self.dice.chance(15));
            self.arm(arm, *next.unwrap_or(&join));
        }
        self.enter(join);
    }

    pub(super) fn try_and_catch(&mut self) {
        let [handler, join] = [(); 2].map(|()| self.label());
        let outer = self.handler.replace(handler);
        self.guarded_code();
        self.jump(join);
        self.handler = outer;
        self.arm(handler, join);
        self.enter(join);
    }

    /// A few statements, of which at least one may trap.
    fn guarded_code(&mut self) {
        self.body(&[0, 0, 1, 2]);
        if self.is_open && self.recursions > 0 && self.dice.chance(60) {
            return self.leave();
        }
        if self.is_open {
            match self.has(Feature::Calls) && self.dice.chance(60) {
                true => self.write(Kind::Call),
                false => self.check(),
            }
        }
        self.sequence(1);
    }

    /// Branches to `unreachable` on a comparison that the range of a value rules out.
    pub(super) fn assume(&mut self) {
        let (value, range) = self.ranges[self.dice.below(self.ranges.len())].clone();
        let (ty, cond) = (self.plan.ty, any_cond(self.dice));
        let bound =
            self.dice.pick(&[range.start() - 1, *range.start(), *range.end(), range.end() + 1]);
        let answer = holds(cond, ty, *range.start(), bound);
        if range.clone().all(|number| holds(cond, ty, number, bound) == answer) {
            let (test, ways) =
                (self.code.compare_with(cond, value, bound), [(); 2].map(|()| self.label()));
            self.terminate(Op::Branch, &[test], &ways);
            self.enter(ways[usize::from(answer)]);
            self.terminate(Op::Unreachable, &[], &[]);
            self.enter(ways[usize::from(!answer)]);
        }
    }

    pub(super) fn trap(&mut self) {
        let kind = self.dice.pick(&TrapKind::ALL);
        self.terminate(Op::Trap(kind), &[], &[]);
    }

    /// Returns from the function.
    pub(super) fn leave(&mut self) {
        if !self.signature.results.contains(&self.plan.ty) && !self.objects.is_empty() {
            for value in self.unread_numbers() {
                let address = self.pointer();
                self.code.effect(Op::Store, &[address, value]);
            }
        }
        let is_a_call = self.dice.chance(if self.recursions > 0 { 70 } else { 8 });
        let returned = is_a_call.then(|| self.call_alike()).flatten();
        if !self.is_open {
            return;
        }
        let mut results = Vec::new();
        for (index, ty) in self.signature.results.clone().into_iter().enumerate() {
            results.push(match (returned.as_ref().map(|it| it[index]), self.dice.below(10)) {
                (Some(result), ..4) => result,
                (Some(result), 4..8) if ty == self.plan.ty => {
                    let other = self.operand();
                    self.combine(result, other)
                }
                _ if ty == Type::Ptr => self.pointer(),
                _ if ty == Type::I1 => self.test(),
                _ => self.outcome(),
            });
        }
        self.allocations.iter().for_each(|&start| self.code.effect(Op::Free, &[start]));
        self.terminate(Op::Return, &results, &[]);
    }

    fn unread_numbers(&self) -> Vec<Value> {
        let is_wanted = |&it: &Value| self.code.ty(it) == self.plan.ty && self.is_unread(it);
        self.variables.iter().copied().filter(is_wanted).collect()
    }

    /// A number to return. It depends on each variable that has had no other use.
    fn outcome(&mut self) -> Value {
        let latest = self.variables[self.latest];
        let first = match self.dice.below(10) {
            ..4 if !self.objects.is_empty() => self.load(),
            0 | 4 if self.unread_numbers().is_empty() => self.constant(),
            1 | 5 => self.term(latest),
            2 | 6 | 7 => self.truth(),
            _ => latest,
        };
        let others = self.unread_numbers().into_iter().filter(|&other| other != first);
        others.fold(first, |sum, other| self.code.binary(Binary::Sub, sum, other))
    }
}
