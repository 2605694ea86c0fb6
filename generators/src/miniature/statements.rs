//! Generates the statements of a miniature.

use phizz_ir::{Binary, Cond, Division, Format, Op, TrapKind, Type, Value};

use super::Writer;
use super::calls::Role;
use super::flow::Label;
use super::terms::Atom;
use crate::Feature;
use crate::counting::{any_cond, holds};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Assign,
    /// Each variable takes the value of the next.
    Shift,
    If,
    Loop,
    Switch,
    Try,
    Assume,
    Print,
    Check,
    Divide,
    Store,
    Load,
    Repoint,
    Call,
}

impl Writer<'_, '_, '_> {
    /// Chooses the few kinds of statement that this function has. Returns whether it needs memory.
    pub(super) fn choose_kinds(&mut self) -> bool {
        let traps = self.weigh(Feature::Traps, 1);
        for (percent, weight, kind) in [
            (100, 7, Kind::Assign),
            (25, 3, Kind::Shift),
            (75, 7, Kind::If),
            (self.weigh(Feature::Loops, 50), 8, Kind::Loop),
            (self.weigh(Feature::Switches, 15), 5, Kind::Switch),
            (self.weigh(Feature::Exceptions, 25 * traps), 6, Kind::Try),
            (self.weigh(Feature::Claims, 15), 3, Kind::Assume),
            (self.weigh(Feature::Output, 35), 4, Kind::Print),
            (35 * traps, 7, Kind::Check),
            (self.weigh(Feature::Division, 25), 5, Kind::Divide),
            (self.weigh(Feature::Calls, 45), 6, Kind::Call),
        ] {
            let weight = weight * self.dice.pick(&[1, 1, 3]);
            self.kinds.extend(self.dice.chance(percent).then_some((weight, kind)));
        }
        let has_memory = self.signature.params.contains(&Role::Pointer)
            || self.plan.has_memory() && self.dice.chance(35);
        if has_memory {
            let repoint = (self.weigh(Feature::Pointers, 3), Kind::Repoint);
            self.kinds.extend([(14, Kind::Store), (8, Kind::Load), repoint]);
            self.budget += self.budget.min(2);
        }
        has_memory
    }

    /// Writes up to `most` statements.
    pub(super) fn sequence(&mut self, most: usize) {
        for _ in 0..most {
            if self.budget == 0 || !self.is_open {
                return;
            }
            self.budget -= 1;
            self.statement();
        }
    }

    /// Writes the statements inside another. If there are any, the first is free, so that the last `if` has a body too.
    pub(super) fn body(&mut self, lengths: &[usize]) {
        let length = self.dice.pick(lengths);
        if length > 0 && self.budget == 0 {
            let is_plain = |&&(_, kind): &&(usize, Kind)| {
                !matches!(kind, Kind::If | Kind::Loop | Kind::Switch | Kind::Try)
            };
            let plain = Vec::from_iter(self.kinds.iter().filter(is_plain).copied());
            let kind = self.dice.weighted(&plain);
            return self.write(kind);
        }
        self.sequence(length);
    }

    fn statement(&mut self) {
        let kind = self.dice.weighted(&self.kinds);
        self.write(kind);
    }

    fn write(&mut self, kind: Kind) {
        match kind {
            Kind::Shift => self.shift_variables(),
            Kind::If => self.conditional(),
            Kind::Loop if self.loops.len() < 2 => self.counted_loop(),
            Kind::Switch => self.switch(),
            Kind::Try => self.try_and_catch(),
            Kind::Assume if !self.ranges.is_empty() => self.assume(),
            Kind::Print => {
                let value = if self.dice.chance(35) { self.truth() } else { self.unknown() };
                self.code.effect(Op::Output(Format::Line), &[value]);
            }
            Kind::Check => {
                self.check();
                // A check is there to keep some effect from happening.
                match self.dice.below(5) {
                    ..2 if !self.objects.is_empty() => self.store(),
                    0 | 2 if self.has(Feature::Output) => self.write(Kind::Print),
                    _ => {}
                }
            }
            Kind::Divide => self.divide(),
            Kind::Store => self.store(),
            Kind::Load => {
                let value = self.load();
                self.absorb(value);
            }
            Kind::Repoint => self.repoint(),
            Kind::Call if let Some(results) = self.call_something() => self.keep(results),
            Kind::Assign | Kind::Loop | Kind::Assume | Kind::Call => {
                let target = self.target();
                let old = self.variables[target];
                let first =
                    if self.is_unread(old) || self.dice.chance(50) { old } else { self.unknown() };
                self.variables[target] = self.term(first);
                self.latest = target;
            }
        }
    }

    /// How many of the variables may be assigned. The rest are counters.
    pub(super) fn assignable(&self) -> usize {
        self.variables.len() - self.loops.len()
    }

    pub(super) fn target(&mut self) -> usize {
        self.variable_among(self.assignable(), self.plan.ty).expect("the first is a number")
    }

    /// Assigns `value` to a variable, or combines the two.
    pub(super) fn absorb(&mut self, value: Value) {
        self.latest = self.target();
        let old = self.variables[self.latest];
        let is_replaced = !self.is_unread(old) && self.dice.chance(60);
        self.variables[self.latest] = if is_replaced { value } else { self.combine(old, value) };
    }

    fn keep(&mut self, results: Vec<Value>) {
        for result in results {
            match self.code.ty(result) {
                _ if self.dice.chance(10) => {}
                Type::Ptr => self.assign_pointer(result),
                _ => {
                    let number = self.code.resize(result, self.plan.ty, false);
                    self.absorb(number);
                }
            }
        }
    }

    /// The last variable takes the first one's value, or a number made from it.
    fn shift_variables(&mut self) {
        let (count, ty) = (self.assignable(), self.plan.ty);
        let numbers =
            Vec::from_iter((0..count).filter(|&it| self.code.ty(self.variables[it]) == ty));
        let (first, last) = (self.variables[numbers[0]], numbers[numbers.len() - 1]);
        let new =
            if self.dice.chance(50) { first } else { self.combine(first, self.variables[last]) };
        numbers.windows(2).for_each(|pair| self.variables[pair[0]] = self.variables[pair[1]]);
        (self.variables[last], self.latest) = (new, last);
    }

    fn conditional(&mut self) {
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

    fn switch(&mut self) {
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

    fn try_and_catch(&mut self) {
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
    fn assume(&mut self) {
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

    fn check(&mut self) {
        if self.has(Feature::Pointers) && !self.objects.is_empty() && self.dice.chance(30) {
            return self.check_for_null();
        }
        let length = match (self.length, self.dice.below(10)) {
            (Some(last), ..6) => last,
            (_, 1 | 2 | 6) => {
                Atom::Fixed(self.code.int(self.plan.ty, self.dice.range(1..=10) as i128))
            }
            _ => self.subject(),
        };
        self.length = Some(length);
        let length = self.read(length);
        let index = match self.dice.below(10) {
            0 => self.either_constant(),
            1..4 if !self.code.function.is_constant(length) => {
                self.code.int(self.plan.ty, self.dice.below(6) as i128)
            }
            _ => self.unknown(),
        };
        let index = match self.dice.chance(25) || index == length {
            true => {
                let distance = self.dice.pick(&self.constants[1..]);
                self.code.binary(Binary::Add, index, distance)
            }
            false => index,
        };
        for _ in 0..self.dice.pick(&[1, 1, 1, 1, 2]) {
            self.fragile(Op::CheckBounds, &[], &[index, length]);
        }
    }

    fn divide(&mut self) {
        use Division::*;
        let (ty, op) = (self.plan.ty, Op::Divide(self.dice.pick(&[Sdiv, Udiv, Srem, Urem])));
        let divisor = match self.has(Feature::Traps) {
            true if self.dice.chance(75) => self.unknown(),
            _ => self.code.int(ty, self.dice.pick(&[2, 3, 4, 7, -2, 10])),
        };
        let (operands, [safe, join]) = ([self.operand(), divisor], [(); 2].map(|()| self.label()));
        if !self.code.function.is_constant(divisor) && self.dice.chance(50) {
            let is_zero = self.code.compare_with(Cond::Eq, divisor, 0);
            self.terminate(Op::Branch, &[is_zero], &[join, safe]);
            self.enter(safe);
        }
        let quotient = self.fragile(op, &[ty], &operands)[0];
        self.keep(vec![quotient]);
        self.enter(join);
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
