//! Generates a miniature's numbers and conditions, from its few variables, constants and operations.

use phizz_ir::{Binary, Cond, Op, Type, Unary, Value};

use super::Writer;
use super::calls::Role;
use super::flow::Label;
use crate::counting::any_cond;
use crate::formula::{Chain, Formula};
use crate::{Feature, constants};

/// An operand that needs no instruction.
#[derive(Clone, Copy)]
pub(super) enum Atom {
    Variable(usize),
    /// A constant or a parameter.
    Fixed(Value),
}

#[derive(Clone, Copy)]
enum Term {
    Atom,
    Binary,
    Unary,
    Choice,
    Either,
    Truth,
    Chain,
}

impl Writer<'_, '_, '_> {
    pub(super) fn draw_vocabulary(&mut self) {
        use Binary::*;
        let (ty, shifts) = (self.plan.ty, self.weigh(Feature::Shifts, 1));
        let rare =
            [(3, And), (3, Mul), (2, Or), (2, Xor), (shifts, Shl), (shifts, Lshr), (shifts, Ashr)];
        self.operations = vec![Add, self.dice.pick(&[Add, Sub, Sub]), self.dice.weighted(&rare)];
        let small = constants::small(self.dice);
        let numbers = [
            0,
            self.dice.pick(&[1, 1, -1]),
            small,
            match self.dice.below(4) {
                0 => constants::related(self.dice, ty, small),
                1 => -constants::small(self.dice),
                _ => constants::critical(self.dice, ty),
            },
        ];
        self.constants = numbers.map(|number| self.code.int(ty, number)).into();
    }

    pub(super) fn constant(&mut self) -> Value {
        self.dice.pick(&self.constants)
    }

    /// Picks a variable of type `ty`, among the first `count`.
    pub(super) fn variable_among(&mut self, count: usize, ty: Type) -> Option<usize> {
        let (code, variables) = (&self.code, &self.variables);
        self.dice.among((0..count).filter(|&index| code.ty(variables[index]) == ty))
    }

    /// Whether `value` has been computed, and so far for nothing.
    pub(super) fn is_unread(&self, value: Value) -> bool {
        let function = &self.code.function;
        let bodies = function.cfg().blocks().iter().flat_map(|&block| function.body(block));
        function.definition(value).is_some()
            && !bodies.into_iter().any(|&inst| function.operands(inst).contains(&value))
    }

    /// Picks an operand that is no constant.
    pub(super) fn subject(&mut self) -> Atom {
        for _ in 0..2 {
            let atom = self.variable_or_parameter();
            if !self.code.function.is_constant(self.read(atom)) {
                return atom;
            }
        }
        Atom::Fixed(self.dice.pick(&self.parameters(Role::Number)))
    }

    /// It is often one that has just been compared or assigned.
    fn variable_or_parameter(&mut self) -> Atom {
        match (self.dice.below(10), self.compared) {
            (..3, Some([tested, _])) => tested,
            (3 | 4, _) => Atom::Variable(self.latest),
            (5 | 6, _) if !self.loops.is_empty() => Atom::Variable(self.variables.len() - 1),
            (7, _) => {
                let role = self.dice.pick(&[Role::Number, Role::Count]);
                let param = self.dice.among(self.parameters(role).into_iter());
                param.map_or(Atom::Variable(0), Atom::Fixed)
            }
            _ => {
                Atom::Variable(self.variable_among(self.variables.len(), self.plan.ty).unwrap_or(0))
            }
        }
    }

    fn atom(&mut self) -> Atom {
        if self.dice.chance(50) { Atom::Fixed(self.constant()) } else { self.subject() }
    }

    pub(super) fn read(&self, atom: Atom) -> Value {
        match atom {
            // It may be the counter of a loop that has ended.
            Atom::Variable(index) => *self.variables.get(index).unwrap_or(&self.variables[0]),
            Atom::Fixed(value) => value,
        }
    }

    /// A constant, a parameter or a variable.
    pub(super) fn operand(&mut self) -> Value {
        let atom = self.atom();
        self.read(atom)
    }

    /// A parameter or a variable.
    pub(super) fn unknown(&mut self) -> Value {
        let atom = self.subject();
        self.read(atom)
    }

    /// Applies one of the function's operations to `value` and `other`.
    pub(super) fn combine(&mut self, value: Value, other: Value) -> Value {
        let [a, b] = if self.dice.chance(12) { [other, value] } else { [value, other] };
        self.code.binary(self.dice.pick(&self.operations), a, b)
    }

    /// A number. It is made from `first`, unless that has had a use already.
    pub(super) fn term(&mut self, first: Value) -> Value {
        let may_ignore = usize::from(!self.is_unread(first));
        match self.dice.weighted(&[
            (6 * may_ignore, Term::Atom),
            (12, Term::Binary),
            (1, Term::Unary),
            (1, Term::Choice),
            (3 * may_ignore, Term::Either),
            (may_ignore, Term::Truth),
            (self.weigh(Feature::Chains, 2), Term::Chain),
        ]) {
            Term::Atom => self.operand(),
            Term::Binary => {
                let is_constant = self.code.function.is_constant(first);
                let other = if is_constant { self.unknown() } else { self.operand_besides(first) };
                self.combine(first, other)
            }
            Term::Unary => self.code.unary(self.dice.pick(&[Unary::Neg, Unary::Not]), first),
            Term::Choice => {
                let (condition, other) = (self.test(), self.operand_besides(first));
                self.code.select(condition, other, first)
            }
            Term::Either => self.either_constant(),
            Term::Truth => self.truth(),
            Term::Chain => {
                let ty = self.plan.ty;
                self.chain(first, |chain| {
                    let value = chain.value();
                    let bits = chain.formula.digest(value);
                    chain.formula.convert(bits, ty)
                })
            }
        }
    }

    /// A Φ of two constants.
    pub(super) fn either_constant(&mut self) -> Value {
        let first = self.constant();
        self.either(first, |writer| {
            let others = writer.constants.iter().copied().filter(|&other| other != first);
            writer.dice.among(others).expect("two of the constants differ")
        })
    }

    /// A Φ of `first`, and of what `second` computes in an arm of its own.
    fn either(&mut self, first: Value, second: impl FnOnce(&mut Self) -> Value) -> Value {
        let (condition, arm) = (self.test(), self.label());
        self.variables.push(first);
        let join = self.label();
        self.terminate(Op::Branch, &[condition], &[arm, join]);
        self.enter(arm);
        let second = second(self);
        self.variables.push(second);
        self.enter(join);
        self.variables.pop().expect("it has just been added")
    }

    /// An operand that is seldom `first` again, or 0, since little would be left to compute.
    fn operand_besides(&mut self, first: Value) -> Value {
        let other = self.operand();
        let is_dull = other == first || self.code.function.as_int(other) == Some(0);
        if is_dull { self.dice.pick(&self.constants[1..]) } else { other }
    }

    fn chain(
        &mut self,
        start: Value,
        write: impl FnOnce(&mut Chain<'_, '_, '_>) -> Value,
    ) -> Value {
        let (leaves, palette) = (&[start, self.unknown()], &self.plan.palette);
        write(&mut Chain::new(Formula { dice: self.dice, code: &mut self.code, palette, leaves }))
    }

    /// A test, as a number.
    pub(super) fn truth(&mut self) -> Value {
        let holds = self.test();
        self.code.resize(holds, self.plan.ty, false)
    }

    /// An `i1`. It often compares what the last one did.
    pub(super) fn test(&mut self) -> Value {
        self.test_again(25)
    }

    /// `percent` is how often it compares the same two things as the last test.
    fn test_again(&mut self, percent: usize) -> Value {
        let sides = match self.compared.filter(|_| self.dice.chance(percent)) {
            Some(sides) => sides,
            None => [self.subject(), self.atom()],
        };
        self.compared = Some(sides);
        let [mut lhs, mut rhs] = sides.map(|atom| self.read(atom));
        if lhs == rhs || self.code.function.is_constant(lhs) {
            (lhs, rhs) = (self.unknown(), self.constant());
        }
        let mut cond = any_cond(self.dice);
        match self.dice.below(20) {
            0 | 1 => {
                let mask = self.dice.pick(&[1, 1, 2, 3]);
                let wanted = self.code.int(self.plan.ty, self.dice.pick(&[0, 0, mask]));
                (lhs, rhs) = (self.code.binary_with(Binary::And, lhs, mask), wanted);
                cond = self.dice.pick(&[Cond::Eq, Cond::Ne]);
            }
            2 | 3 => {
                let other = self.operand_besides(lhs);
                lhs = self.combine(lhs, other);
            }
            4 if self.has(Feature::Chains) => return self.chain(lhs, |chain| chain.condition()),
            5 if self.has(Feature::Pointers) && !self.objects.is_empty() => {
                (lhs, rhs) = (self.pointer(), self.pointer());
                cond = self.dice.pick(&[Cond::Eq, Cond::Ne]);
            }
            6..10 => cond = self.dice.pick(&[Cond::Eq, Cond::Ne]),
            10 => (lhs, rhs) = (rhs, lhs),
            _ => {}
        }
        self.code.compare(cond, lhs, rhs)
    }

    /// Goes to one of `ways` by one test, or by a few that are joined as `&&` and `||` join them.
    pub(super) fn branch(&mut self, mut ways: [Label; 2]) {
        self.dice.shuffle(&mut ways);
        let mut condition = if self.dice.chance(8) {
            let flag = self.code.int(Type::I1, self.dice.below(2) as i128);
            self.either(flag, |writer| writer.test_again(30))
        } else {
            self.test()
        };
        for _ in 0..self.dice.weighted(&[(13, 0), (6, 1), (1, 2)]) {
            if self.dice.chance(30) {
                let (op, other) = (self.dice.pick(&[Binary::And, Binary::Or]), self.test_again(50));
                condition = self.code.binary(op, condition, other);
                continue;
            }
            let (mut early, onward) = (ways, self.label());
            early[self.dice.below(2)] = onward;
            self.terminate(Op::Branch, &[condition], &early);
            self.enter(onward);
            condition = self.test_again(50);
        }
        self.terminate(Op::Branch, &[condition], &ways);
    }
}
