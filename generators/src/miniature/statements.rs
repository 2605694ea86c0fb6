//! Generates the statements of a miniature.

use phizz_ir::{Binary, Cond, Division, Format, Op, Type, Value};

use super::Writer;
use super::calls::Role;
use super::terms::Atom;
use crate::Feature;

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

    pub(super) fn write(&mut self, kind: Kind) {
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

    pub(super) fn check(&mut self) {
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
}
