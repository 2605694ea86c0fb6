//! Generates the expressions of a snippet, from the root down, in the current [`Style`](super::Style).

use phizz_ir::{Binary, Division, Op, Pattern, Type, Value};

use super::Writer;
use super::style::Kind;
use crate::counting::any_cond;
use crate::vocabulary::{derived_operation, guarded_promise};
use crate::{Feature, constants};

#[derive(Clone, Copy)]
enum Operand {
    Leaf,
    Constant,
    Deeper,
}

#[derive(Clone, Copy)]
enum Condition {
    Comparison,
    Logic,
    ShortCircuit,
    BesidePoison,
    Overflow,
}

impl Writer<'_, '_, '_> {
    pub(super) fn expression(&mut self, ty: Type, depth: usize) -> Value {
        if depth == 0 {
            return self.leaf(ty);
        }
        let value = if ty == Type::I1 {
            self.condition(depth - 1)
        } else if self.dice.chance(self.style.conversions) {
            let other = self.other_type(ty, false);
            let value = self.expression(other, depth - 1);
            self.code.resize(value, ty, self.dice.chance(50))
        } else {
            self.operation(ty, depth - 1)
        };
        // Sometimes reuse the value. Most rewrites assume a single use, and some are wrong without it.
        self.scope.extend(self.dice.chance(15).then_some(value));
        value
    }

    fn leaf(&mut self, ty: Type) -> Value {
        let alike = self.scope.iter().copied().filter(|&value| self.code.ty(value) == ty);
        match if self.dice.chance(self.style.subject) {
            alike.clone().next()
        } else {
            self.dice.among(alike)
        } {
            Some(value) => value,
            None if ty == Type::I1 => self.condition(0),
            None => {
                let source = if self.dice.chance(self.style.subject) {
                    self.scope[0]
                } else {
                    self.dice.pick(&self.scope)
                };
                self.code.resize(source, ty, self.dice.chance(50))
            }
        }
    }

    pub(super) fn operand(&mut self, ty: Type, depth: usize) -> Value {
        let [leaf, constant, deeper] = self.style.operands;
        match self.dice.weighted(&[
            (leaf, Operand::Leaf),
            (constant, Operand::Constant),
            (deeper, Operand::Deeper),
        ]) {
            Operand::Leaf => self.leaf(ty),
            Operand::Constant => self.constant(ty),
            Operand::Deeper => self.expression(ty, depth),
        }
    }

    fn constant(&mut self, ty: Type) -> Value {
        let number = match self.dice.among(self.numbers.iter()).filter(|_| self.dice.chance(40)) {
            Some(&known) => self.dice.pick(&[
                known,
                known,
                known + 1,
                known - 1,
                -known,
                !known,
                known / 2,
                1 << (known & 63),
            ]),
            None => constants::interesting(self.dice, ty),
        };
        self.numbers.push(ty.to_number(number as u128 & ty.mask()));
        self.code.int(ty, number)
    }

    /// Emits two operands. The second may be the first again, or the same computation with at most one
    /// operand changed.
    fn pair(&mut self, ty: Type, depth: usize) -> [Value; 2] {
        let depth_of_first = if self.dice.chance(80) { depth } else { 0 };
        let first = self.expression(ty, depth_of_first);
        if !self.dice.chance(self.style.twins) {
            return [first, self.operand(ty, depth)];
        }
        let function = &self.code.function;
        let is_total = |&inst: &_| {
            matches!(
                function.op(inst),
                Op::Binary(_) | Op::Convert(_) | Op::Compare(_) | Op::Derived(_)
            )
        };
        let Some(inst) =
            function.definition(first).filter(is_total).filter(|_| self.dice.chance(75))
        else {
            return [first; 2];
        };
        let (op, mut operands) = (function.op(inst), function.operands(inst).to_vec());
        if self.dice.chance(if operands.len() > 1 { 85 } else { 50 }) {
            let index = self.dice.below(operands.len());
            operands[index] = self.operand(self.code.ty(operands[index]), 0);
        }
        [first, self.code.value(op, ty, &operands)]
    }

    fn condition(&mut self, depth: usize) -> Value {
        let own = self.code.ty(self.scope[0]);
        let ty = if self.dice.chance(self.style.conversions) {
            self.dice.weighted(&self.types)
        } else {
            own
        };
        let logic = if depth > 0 { 5 } else { 0 };
        match self.dice.weighted(&[
            (16, Condition::Comparison),
            (logic, Condition::Logic),
            (logic / 2, Condition::ShortCircuit),
            (self.features.weigh(Feature::Promises, logic / 2), Condition::BesidePoison),
            (self.features.weigh(Feature::DerivedOperations, 1), Condition::Overflow),
        ]) {
            Condition::Comparison => {
                let [a, b] = if depth == 0 && self.dice.chance(self.style.plain_conditions) {
                    [self.leaf(ty), self.constant(ty)]
                } else {
                    self.pair(ty, depth)
                };
                self.code.compare(any_cond(self.dice), a, b)
            }
            Condition::Logic => {
                let [a, b] = self.pair(Type::I1, depth);
                self.code.binary(
                    self.dice.pick(&[
                        Binary::And,
                        Binary::Or,
                        Binary::And,
                        Binary::Or,
                        Binary::Xor,
                    ]),
                    a,
                    b,
                )
            }
            // A `select` acts as `&&` or `||`, and stops the poison that `and` and `or` would let through.
            Condition::ShortCircuit => {
                let ([a, b], decided) = (self.pair(Type::I1, depth), self.dice.chance(50));
                let answer = self.code.int(Type::I1, decided.into());
                if decided {
                    self.code.select(a, answer, b)
                } else {
                    self.code.select(a, b, answer)
                }
            }
            Condition::BesidePoison => self.condition_beside_poison(ty, depth),
            Condition::Overflow => {
                let ((op, _), operands) =
                    (derived_operation(self.dice, Pattern::Is(Type::I1)), self.pair(ty, depth));
                self.code.value(op, Type::I1, &operands)
            }
        }
    }

    /// Emits `broken || test`, where `test` is poison whenever a promise is broken. A `select` or a
    /// `freeze` keeps that poison out of the answer.
    fn condition_beside_poison(&mut self, ty: Type, depth: usize) -> Value {
        let Some([is_broken, other, value]) = self.promise(ty, depth) else {
            return self.condition(0);
        };
        let (cond, frozen) = (any_cond(self.dice), self.dice.below(3));
        let value = if frozen == 1 { self.code.value(Op::Freeze, ty, &[value]) } else { value };
        let test = self.code.compare(cond, value, other);
        let test = if frozen == 2 { self.code.value(Op::Freeze, Type::I1, &[test]) } else { test };
        if frozen > 0 {
            return self.code.binary(Binary::Or, is_broken, test);
        }
        let truth = self.code.int(Type::I1, 1);
        self.code.select(is_broken, truth, test)
    }

    /// Emits an operation with a promise. Returns whether the promise is broken, a fallback, and the result.
    fn promise(&mut self, ty: Type, depth: usize) -> Option<[Value; 3]> {
        use Binary::*;
        let op = self.dice.pick(&[Add, Sub, Mul, Or, Xor, Shl, Lshr]);
        let (operands, fallback) = (self.pair(ty, depth), self.operand(ty, 0));
        guarded_promise(&mut self.code, self.dice, op, operands, fallback)
    }

    fn operation(&mut self, ty: Type, depth: usize) -> Value {
        let (op, operands) = match self.dice.weighted(&self.style.kinds) {
            Kind::Binary(op @ (Binary::Shl | Binary::Lshr | Binary::Ashr | Binary::Rotl))
                if self.dice.chance(65) =>
            {
                let (value, count) =
                    (self.expression(ty, depth), self.dice.below(ty.width() as usize) as i128);
                let count = self.dice.pick(&[count, count, count % 4, i128::from(ty.width()) - 1]);
                self.numbers.push(count);
                (Op::Binary(op), vec![value, self.code.int(ty, count)])
            }
            Kind::Binary(op) => {
                let [a, b] = self.pair(ty, depth);
                (Op::Binary(op), if self.dice.chance(15) { vec![b, a] } else { vec![a, b] })
            }
            Kind::Unary(op) => (Op::Unary(op), vec![self.expression(ty, depth)]),
            Kind::Select => {
                let inner = if self.dice.chance(self.style.plain_conditions) { 0 } else { depth };
                let (condition, mut arms) = (
                    self.expression(Type::I1, 1 + inner),
                    [self.expression(ty, depth), self.operand(ty, depth)],
                );
                self.dice.shuffle(&mut arms);
                (Op::Select, vec![condition, arms[0], arms[1]])
            }
            Kind::Divide => self.division(ty, depth),
            Kind::Derived => {
                let ((op, count), [a, b]) =
                    (derived_operation(self.dice, Pattern::Int), self.pair(ty, depth));
                (op, [a, b, self.operand(ty, 0)][..count].to_vec())
            }
            Kind::Promise => match self.promise(ty, depth) {
                Some(choice) => (Op::Select, choice.to_vec()),
                None => (Op::Freeze, vec![self.expression(ty, depth)]),
            },
        };
        self.code.value(op, ty, &operands)
    }

    fn division(&mut self, ty: Type, depth: usize) -> (Op, Vec<Value>) {
        let op = self.dice.pick(&[Division::Sdiv, Division::Udiv, Division::Srem, Division::Urem]);
        let [dividend, mut divisor] = self.pair(ty, depth);
        let is_safe = |bits: u128| bits != 0 && bits != ty.mask();
        while !self.features.has(Feature::Traps)
            && !self.code.function.as_int(divisor).is_some_and(is_safe)
        {
            divisor = if self.dice.chance(90) { self.constant(ty) } else { self.code.int(ty, 3) };
        }
        (Op::Divide(op), vec![dividend, divisor])
    }
}
