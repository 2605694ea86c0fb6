//! Generates small branches whose arm does one thing, as `if (p) *p = x;` does.
//!
//! Passes flatten, merge and learn from such arms. They go wrong when what holds inside one is taken to hold outside it.

use phizz_ir::{Binary, Block, Cond, Division, Format, Op, TrapKind, Type, Value};

use super::function::Writer;
use super::lanes::{Recipe, Role};
use crate::Feature;
use crate::counting::any_cond;

#[derive(Clone, Copy)]
enum Kind {
    Store,
    Print,
    Check,
    Assertion,
    Load,
    Division,
}

impl Writer<'_, '_, '_> {
    pub(super) fn guarded_deed(&mut self) {
        let ty = self.wide_type();
        match self.dice.weighted(&[
            (self.weigh(Feature::Memory, 6), Kind::Store),
            (self.weigh(Feature::Output, 1), Kind::Print),
            (self.weigh(Feature::Traps, 8), Kind::Check),
            (self.weigh(Feature::Traps, 8), Kind::Assertion),
            (self.weigh(Feature::Memory, 4), Kind::Load),
            (1, Kind::Division),
        ]) {
            Kind::Store => {
                let variable = self.dice.among(self.stack_variables.iter().copied());
                let (address, ty) = variable.unwrap_or_else(|| (self.address(ty), ty));
                let value = self.operand(ty, 0);
                self.now_and_then(|writer| writer.code.effect(Op::Store, &[address, value]));
            }
            Kind::Print => {
                let value = self.variable(ty);
                self.now_and_then(|writer| writer.code.effect(Op::Output(Format::Line), &[value]));
            }
            Kind::Check => {
                let (Recipe { op, operands }, types) = self.fragile_operation();
                self.now_and_then(|writer| drop(writer.code.values(op, &types, &operands)));
            }
            Kind::Assertion => self.guarded_assertion(ty),
            Kind::Load => self.guarded_load(ty),
            Kind::Division if self.has(Feature::Division) => {
                let (dividend, raw) = (self.variable(ty), self.variable(ty));
                let divisor = self.code.binary_with(Binary::And, raw, 3);
                let is_safe = self.code.compare_with(Cond::Ne, divisor, 0);
                let op = self.dice.pick(&[Op::Divide, Op::DivideUnchecked])(Division::Udiv);
                self.only_if(is_safe, ty, Recipe::new(op, &[dividend, divisor]));
            }
            Kind::Division => self.update_lane(),
        }
    }

    /// Emits `deed` under a condition, and perhaps again under another.
    fn now_and_then(&mut self, deed: impl Fn(&mut Self)) {
        for _ in 0..self.dice.pick(&[1, 1, 2]) {
            let condition = self.condition(0);
            let [arm, join] = self.fork(condition);
            self.code.block = arm;
            deed(self);
            self.code.jump(join);
            self.code.block = join;
        }
    }

    /// Ends the block with a branch, and returns the targets for true and for false.
    fn fork(&mut self, condition: Value) -> [Block; 2] {
        let [then, otherwise] = [(); 2].map(|()| self.code.function.add_block());
        self.code.branch(condition, then, otherwise);
        [then, otherwise]
    }

    /// Traps in one arm unless a comparison holds, and then uses what was compared past the join.
    fn guarded_assertion(&mut self, ty: Type) {
        let cond = if self.dice.chance(60) { Cond::Eq } else { any_cond(self.dice) };
        let (lhs, rhs) = (self.input(ty), self.operand(ty, 0));
        let is_negated = self.dice.chance(50);
        self.now_and_then(|writer| {
            let test =
                writer.code.compare(if is_negated { cond.negated() } else { cond }, lhs, rhs);
            let ways = writer.fork(test);
            let failure = ways[usize::from(!is_negated)];
            writer.code.function.terminate(failure, Op::Trap(TrapKind::User), &[], &[]);
            writer.code.block = ways[usize::from(is_negated)];
        });
        let used = if self.dice.chance(30) { self.code.compare(cond, lhs, rhs) } else { lhs };
        self.mix(used);
    }

    /// Loads through a pointer that is null, or far out of bounds, unless the condition holds.
    fn guarded_load(&mut self, ty: Type) {
        let (is_safe, address) = (self.condition(0), self.address(ty));
        let address =
            if self.has(Feature::Pointers) && self.has(Feature::Bytes) && self.dice.chance(50) {
                let null = self.code.int(Type::Ptr, 0);
                self.code.select(is_safe, address, null)
            } else {
                let [near, far] = [0, 512].map(|words| self.code.int(Type::I64, words));
                let index = self.code.select(is_safe, near, far);
                let offset = self.code.binary_with(Binary::Mul, index, 8);
                self.code.value(Op::PtrAdd, Type::Ptr, &[address, offset])
            };
        self.only_if(is_safe, ty, Recipe::new(Op::Load, &[address]));
    }

    /// Mixes in the result of an operation that is defined only where `is_safe` holds.
    fn only_if(&mut self, is_safe: Value, ty: Type, Recipe { op, operands }: Recipe) {
        let fallback = self.operand(ty, 0);
        let [arm, other] = self.fork(is_safe);
        self.code.block = arm;
        let value = self.code.value(op, ty, &operands);
        let merged = self.meet([(arm, value), (other, fallback)]);
        self.mix(merged);
    }

    /// Branches on a comparison, and in each arm compares the same two values in another way.
    pub(super) fn retest(&mut self) {
        let float = self.pick_lane(|_, info| info.role == Role::Numeric && info.ty.is_float());
        let [lhs, rhs] = match float.filter(|_| self.dice.chance(75)).map(|lane| self.get(lane)) {
            Some(value) => {
                let ty = self.code.ty(value);
                self.formula(|formula| [formula.special(ty), value])
            }
            None => {
                let ty = self.wide_type();
                [self.input(ty), self.operand(ty, 0)]
            }
        };
        let test = |writer: &mut Self| match writer.code.ty(lhs).is_float() {
            true => writer.formula(|formula| formula.compare_floats(lhs, rhs)),
            false => writer.code.compare(any_cond(writer.dice), lhs, rhs),
        };
        let condition = test(self);
        let arms = self.fork(condition).map(|arm| {
            self.code.block = arm;
            (arm, test(self))
        });
        let merged = self.meet(arms);
        self.mix(merged);
    }

    /// Reads or writes one of two slots, through a pointer that a `select` or a Φ chooses. A slot may have no other use.
    pub(super) fn access_either_slot(&mut self) {
        let ty = self.wide_type();
        let slots = [(); 2].map(|()| {
            let variables = self.stack_variables.iter().filter(|variable| variable.1 == ty);
            let known = self.dice.among(variables).filter(|_| self.dice.chance(40));
            known.map(|variable| variable.0).unwrap_or_else(|| {
                let (slot, initial) = (self.code.slot(ty.bytes()), self.operand(ty, 0));
                self.code.effect(Op::Store, &[slot, initial]);
                slot
            })
        });
        let mut pointer = if self.dice.chance(35) {
            self.either(slots)
        } else {
            let condition = self.condition(0);
            self.code.select(condition, slots[0], slots[1])
        };
        if self.dice.chance(40) {
            let value = self.variable(ty);
            self.code.effect(Op::Store, &[pointer, value]);
            pointer = self.dice.pick(&slots);
        }
        let value = self.code.value(Op::Load, ty, &[pointer]);
        self.mix(value);
    }
}
