//! Generates operations that may trap and have an edge to a handler.
//!
//! Their results are unset in the handler, so they are read only along the regular edge.

use phizz_ir::{Binary, Block, Format, Op, TrapKind, Type, Value};

use super::function::Writer;
use super::lanes::Recipe;
use crate::Feature;

impl Writer<'_, '_, '_> {
    /// Ends the block with a check or a division that often fails, and continues along its regular edge.
    /// Returns the block that has the edge to `handler`.
    pub(super) fn attempt_check(&mut self, handler: Block) -> Block {
        let (recipe, results) = self.fragile_operation();
        self.part_from_fragile_operations();
        if self.has(Feature::Memory) && self.dice.chance(40) {
            self.store();
        }
        let (source, values) = self.attempt(&recipe, &results, handler);
        // It has passed once, so it cannot trap now.
        let again = (self.has(Feature::Redundancy) && self.dice.chance(30))
            .then(|| self.code.values(recipe.op, &results, &recipe.operands));
        values.into_iter().chain(again.into_iter().flatten()).for_each(|value| self.mix(value));
        source
    }

    /// Emits `recipe` with a handler of its own, which may try it again. Both paths then join, and the
    /// results are the Φs at the join.
    pub(super) fn attempt_and_recover(&mut self, recipe: &Recipe, types: &[Type]) -> Vec<Value> {
        let [mut handler, join] = [(); 2].map(|()| self.code.function.add_block());
        let merged = Vec::from_iter(types.iter().map(|&ty| self.code.function.add_value(ty)));
        merged.iter().for_each(|&value| _ = self.code.function.add_phi(join, value));
        let retries = !recipe.op.is_call() && self.has(Feature::Redundancy) && self.dice.chance(40);
        for is_last in [!retries, true].into_iter().take(1 + usize::from(retries)) {
            let (_, values) = self.attempt(recipe, types, handler);
            self.recover_to(join, values, types.is_empty());
            self.code.block = handler;
            if !is_last {
                handler = self.code.function.add_block();
            }
        }
        let fallbacks = Vec::from_iter(types.iter().map(|&ty| self.constant(ty)));
        self.recover_to(join, fallbacks, types.is_empty());
        self.code.block = join;
        merged
    }

    pub(super) fn recover_from_a_check(&mut self) {
        let (recipe, types) = self.fragile_operation();
        self.attempt_and_recover(&recipe, &types).into_iter().for_each(|value| self.mix(value));
    }

    /// Emits a branch to a `trap`, as a front end would for an assertion or a throw.
    pub(super) fn trap_sometimes(&mut self) {
        let [first, second] = [(); 2].map(|()| self.condition(0));
        let fails = self.code.binary(Binary::And, first, second);
        let [failure, onward] = [(); 2].map(|()| self.code.function.add_block());
        self.code.branch(fails, failure, onward);
        self.code.function.terminate(failure, Op::Trap(self.dice.pick(&TrapKind::ALL)), &[], &[]);
        self.code.block = onward;
    }

    /// Jumps to `join` with `values`. If there are no values, a printed mark shows which path was taken.
    fn recover_to(&mut self, join: Block, values: Vec<Value>, is_silent: bool) {
        if is_silent && self.has(Feature::Output) {
            let mark = self.constant(self.plan.types[0]);
            self.code.effect(Op::Output(Format::Line), &[mark]);
        }
        self.code.function.terminate_with_inputs(self.code.block, Op::Jump, &[], &[(join, values)]);
    }

    pub(super) fn attempt(
        &mut self,
        recipe: &Recipe,
        types: &[Type],
        handler: Block,
    ) -> (Block, Vec<Value>) {
        self.part_from_fragile_operations();
        let (values, regular) =
            (self.code.values(recipe.op, types, &recipe.operands), self.code.function.add_block());
        self.code.terminate(Op::Try, &[], &[regular, handler]);
        (std::mem::replace(&mut self.code.block, regular), values)
    }

    /// Starts a new block if this one has a fragile operation, since a `try` block may have only one.
    fn part_from_fragile_operations(&mut self) {
        let function = &self.code.function;
        if function.body(self.code.block).iter().any(|&inst| function.op(inst).is_fragile()) {
            let next = self.code.function.add_block();
            self.code.jump(next);
            self.code.block = next;
        }
    }

    /// Draws a division or a check that often traps, and returns it with its result types.
    pub(super) fn fragile_operation(&mut self) -> (Recipe, Vec<Type>) {
        let ty = self.wide_type();
        match self.has(Feature::Division) && self.dice.chance(50) {
            true => (self.fragile_division(ty), vec![ty]),
            false => (self.fragile_check(ty), Vec::new()),
        }
    }

    fn fragile_division(&mut self, ty: Type) -> Recipe {
        let dividend = if self.dice.chance(40) { self.input(ty) } else { self.variable(ty) };
        let divisor = match self.dice.below(4) {
            0 => self.input(ty),
            1 => self.constant(ty),
            _ => {
                let value = self.variable(ty);
                let low = self.code.binary_with(Binary::And, value, 3);
                self.code.binary_with(Binary::Sub, low, 1)
            }
        };
        Recipe::new(Op::Divide(self.division_op()), &[dividend, divisor])
    }

    fn fragile_check(&mut self, ty: Type) -> Recipe {
        if self.has(Feature::Pointers) && self.dice.chance(30) {
            let (condition, null, pointer) =
                (self.condition(0), self.code.int(Type::Ptr, 0), self.pointer());
            return Recipe::new(Op::CheckNonNull, &[self.code.select(condition, null, pointer)]);
        }
        let value = self.variable(ty);
        let index = self.code.binary_with(Binary::And, value, 7);
        Recipe::new(Op::CheckBounds, &[index, self.code.int(ty, self.dice.range(3..=8) as i128)])
    }
}
