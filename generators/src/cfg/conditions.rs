//! Generates conditions that are sometimes true and sometimes false.
//!
//! Two random 64-bit values are almost never equal. So equality is tested only on values that can reach
//! it: a parameter, which the inputs steer, or a few masked bits.

use phizz_ir::{Binary, Cond, Division, Op, Pattern, Type, Unary, Value};

use super::function::Writer;
use super::lanes::{Recipe, Role};
use crate::counting::any_cond;
use crate::vocabulary::derived_operation;
use crate::{Feature, constants};

/// The fact that `lhs cond rhs` holds.
#[derive(Clone, Copy)]
pub(super) struct Fact {
    pub(super) cond: Cond,
    pub(super) lhs: Value,
    pub(super) rhs: Value,
}

/// What a compiler can learn on one edge out of a branch.
#[derive(Clone, Copy)]
pub(super) enum Lesson {
    Integers(Fact),
    /// Something of these floats, which were compared.
    Floats([Value; 2]),
}

impl Lesson {
    pub(super) fn on_other_edge(self) -> Lesson {
        match self {
            Lesson::Integers(fact) => Lesson::Integers(Fact { cond: fact.cond.negated(), ..fact }),
            Lesson::Floats(_) => self,
        }
    }
}

#[derive(Clone, Copy)]
enum Kind {
    Order,
    Bits,
    Input,
    Flag,
    Truth,
    Combined,
    Same,
    Correlated,
    Constant,
    Pointers,
    Overflow,
    Range,
    Counter,
    Numeric,
    Chain,
}

impl Writer<'_, '_, '_> {
    /// Emits a condition. If it is a new comparison, this also returns what is learnt when it is true.
    pub(super) fn branch_condition(&mut self) -> (Value, Option<Lesson>) {
        let before = self.code.function.body(self.code.block).last().copied();
        let condition = self.condition(1);
        if self.dice.chance(8) {
            self.mix(condition);
            return (condition, None);
        }
        let function = &self.code.function;
        let last =
            function.body(self.code.block).last().copied().filter(|&last| Some(last) != before);
        let lesson = last.and_then(|last| match (function.op(last), function.operands(last)) {
            (Op::Compare(cond), &[lhs, rhs])
                if function.result(last) == condition && function.ty(lhs).is_int() =>
            {
                Some(Lesson::Integers(Fact { cond, lhs, rhs }))
            }
            (Op::FloatCompare(_), &[lhs, rhs]) if function.result(last) == condition => {
                Some(Lesson::Floats([lhs, rhs]))
            }
            _ => None,
        });
        (condition, lesson)
    }

    pub(super) fn apply_lesson(&mut self, lesson: Lesson) {
        match lesson {
            Lesson::Integers(fact) => self.build_on(fact),
            Lesson::Floats(compared) => self.revisit(compared),
        }
    }

    /// Emits code that uses `fact`, just after the branch or the check that established it.
    pub(super) fn build_on(&mut self, fact: Fact) {
        if self.has(Feature::Claims) && self.dice.chance(60) {
            self.exploit(fact);
        } else if self.has(Feature::Redundancy) && self.dice.chance(20) {
            let cond = any_cond(self.dice);
            let test = self.comparison(cond, fact.lhs, fact.rhs);
            let holds = self.emit(Type::I1, test);
            self.mix(holds);
        }
    }

    /// Writes something that is defined only because `fact` holds.
    pub(super) fn exploit(&mut self, Fact { cond, lhs, rhs }: Fact) {
        let ty = self.code.ty(lhs);
        let is_non_zero =
            cond == Cond::Ugt || cond == Cond::Ne && self.code.function.as_int(rhs) == Some(0);
        // A later assignment could make the fact false, so neither instruction goes into the history.
        let value = if is_non_zero && self.has(Feature::Division) {
            let (op, dividend) =
                (self.dice.pick(&[Division::Udiv, Division::Urem]), self.variable(ty));
            self.code.value(Op::DivideUnchecked(op), ty, &[dividend, lhs])
        } else {
            self.code.value(Op::Pi(cond), ty, &[lhs, rhs])
        };
        self.mix(value);
    }

    pub(super) fn condition(&mut self, depth: usize) -> Value {
        let kind = self.dice.weighted(&[
            (26, Kind::Order),
            (22, Kind::Bits),
            (20, Kind::Input),
            (5, Kind::Flag),
            (if depth > 0 { self.weigh(Feature::Algebra, 16) } else { 0 }, Kind::Truth),
            (if depth > 0 { 8 } else { 0 }, Kind::Combined),
            (self.weigh(Feature::Redundancy, 7), Kind::Same),
            (self.weigh(Feature::Redundancy, 12), Kind::Correlated),
            (self.weigh(Feature::ConstantConditions, 12), Kind::Constant),
            (self.weigh(Feature::Pointers, self.weigh(Feature::Bytes, 4)), Kind::Pointers),
            (self.weigh(Feature::DerivedOperations, 6), Kind::Overflow),
            (self.weigh(Feature::Ranges, 35), Kind::Range),
            (if self.frequency > 1 { 8 } else { 0 }, Kind::Counter),
            (self.weigh_numeric(60), Kind::Numeric),
            (self.weigh(Feature::Chains, 20), Kind::Chain),
        ]);
        let ty = self.dice.pick(&self.plan.types);
        let recipe = match kind {
            Kind::Same if let Some(earlier) = self.recall(|_, result| result == Type::I1) => {
                return self.code.function.result(earlier);
            }
            Kind::Correlated
                if let Some(earlier) = self.recall(|op, _| matches!(op, Op::Compare(_))) =>
            {
                let mut recipe = Recipe::new(
                    self.code.function.op(earlier),
                    self.code.function.operands(earlier),
                );
                self.vary(&mut recipe);
                recipe
            }
            Kind::Pointers
                if let Some(lane) = self.pick_lane(|_, info| info.role == Role::Pointer) =>
            {
                // This stays out of the history, since `vary` could turn it into an ordering of two objects.
                let (cond, other) = (self.dice.pick(&[Cond::Eq, Cond::Ne]), self.pointer());
                return self.code.compare(cond, self.get(lane), other);
            }
            Kind::Numeric => {
                let depth = self.dice.range(1..=depth + 1);
                return self.numeric_condition(depth);
            }
            Kind::Chain => return self.chain(true),
            Kind::Flag => return self.variable(Type::I1),
            Kind::Range => self.test_of_a_range(),
            Kind::Counter
                if let Some(lane) = self.pick_lane(|_, info| info.role == Role::Counter) =>
            {
                self.bit_test_of(self.get(lane))
            }
            Kind::Bits | Kind::Counter => self.bit_test(),
            Kind::Overflow => {
                let (op, _) = derived_operation(self.dice, Pattern::Is(Type::I1));
                Recipe::new(op, &[self.variable(ty), self.operand(ty, 0)])
            }
            Kind::Input => {
                let (cond, mut input) = (any_cond(self.dice), self.input(ty));
                if self.dice.chance(25) {
                    input = self.one_step_from(input);
                }
                let other = if self.dice.chance(20) { self.input(ty) } else { self.constant(ty) };
                self.comparison(cond, input, other)
            }
            Kind::Combined | Kind::Truth if self.dice.chance(30) => {
                let is_flag = self.dice.chance(35);
                Recipe::new(
                    Op::Unary(Unary::Not),
                    &[if is_flag { self.variable(Type::I1) } else { self.condition(depth - 1) }],
                )
            }
            // Widen a condition and compare it with zero, as C does with one that is kept in an `int`.
            Kind::Truth => {
                let inner = self.condition(depth - 1);
                let (kept, cond) = (self.convert(inner, ty), self.dice.pick(&[Cond::Ne, Cond::Eq]));
                Recipe::new(Op::Compare(cond), &[kept, self.code.int(ty, 0)])
            }
            Kind::Combined => {
                let op = self.dice.pick(&[Binary::And, Binary::Or, Binary::Xor]);
                Recipe::new(Op::Binary(op), &[self.condition(depth - 1), self.condition(0)])
            }
            Kind::Constant => match self.dice.below(4) {
                0 => return self.constant(Type::I1),
                1 => Recipe::new(Op::Compare(any_cond(self.dice)), &[self.variable(ty); 2]),
                _ => Recipe::new(
                    Op::Compare(any_cond(self.dice)),
                    &[self.constant(ty), self.constant(ty)],
                ),
            },
            Kind::Order | Kind::Same | Kind::Correlated | Kind::Pointers => {
                self.ordering(ty, depth)
            }
        };
        self.emit(Type::I1, recipe)
    }

    /// Emits a condition that seldom holds, but that inputs can be aimed at.
    pub(super) fn rare_condition(&mut self) -> Value {
        if self.dice.chance(40) {
            let [first, second] = [(); 2].map(|()| self.condition(0));
            return self.code.binary(Binary::And, first, second);
        }
        let ty = self.wide_type();
        let (input, constant) = (self.input(ty), self.constant(ty));
        self.code.compare(Cond::Eq, input, constant)
    }

    /// Compares two values by order. Mixed values are about as often less as greater, so it goes both ways.
    fn ordering(&mut self, ty: Type, depth: usize) -> Recipe {
        let depth = if self.dice.chance(30) { depth } else { 0 };
        let lhs = self.expression(ty, depth);
        let other = self.variable(ty);
        if other != lhs && self.dice.chance(60) {
            let cond = self.dice.pick(&[
                Cond::Slt,
                Cond::Sle,
                Cond::Sgt,
                Cond::Sge,
                Cond::Ult,
                Cond::Ule,
                Cond::Ugt,
                Cond::Uge,
            ]);
            return self.comparison(cond, lhs, other);
        }
        let (cond, bound) = (
            self.dice.pick(&[Cond::Slt, Cond::Sle, Cond::Sgt, Cond::Sge]),
            constants::small(self.dice),
        );
        let bound = self.code.int(ty, bound);
        self.comparison(cond, lhs, bound)
    }

    fn bit_test(&mut self) -> Recipe {
        let ty = self.wide_type();
        let value = if self.dice.chance(25) { self.loaded(ty) } else { self.variable(ty) };
        self.bit_test_of(value)
    }

    fn bit_test_of(&mut self, value: Value) -> Recipe {
        let ty = self.code.ty(value);
        let position = if self.dice.chance(25) {
            self.dice.below(ty.width() as usize - 1)
        } else {
            self.dice.below(3)
        };
        let mask = self.dice.pick(&[1, 1, 3]) << position;
        let recipe = Recipe::new(Op::Binary(Binary::And), &[value, self.code.int(ty, mask)]);
        let bits = self.emit(ty, recipe);
        let wanted = self.code.int(ty, if self.dice.chance(30) { mask } else { 0 });
        let cond = self.dice.pick(&[Cond::Eq, Cond::Ne]);
        self.comparison(cond, bits, wanted)
    }

    fn comparison(&mut self, cond: Cond, lhs: Value, rhs: Value) -> Recipe {
        Recipe::new(Op::Compare(cond), &if self.dice.chance(15) { [rhs, lhs] } else { [lhs, rhs] })
    }
}
