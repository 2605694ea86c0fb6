//! Generates a loop of one block that has two or three effects, of which one has operands that do not change.
//!
//! A pass may move such an effect out of its loop only if the others cannot tell. In a larger loop, some other always can.

use phizz_ir::{Binary, Block, Cond, Op, Type, Value};

use super::function::Writer;
use super::lanes::Recipe;
use crate::Feature;

#[derive(Clone, Copy)]
enum Effect {
    Load,
    Store,
    Check,
    Call,
}

impl Effect {
    /// The effects that this one may not always pass.
    fn obstacles(self) -> &'static [Effect] {
        use Effect::*;
        match self {
            Load => &[Store, Call, Call],
            Check => &[Check, Check, Check, Store, Call],
            Store | Call => &[Load, Store, Check, Call],
        }
    }

    fn feature(self) -> Feature {
        match self {
            Effect::Load | Effect::Store => Feature::Memory,
            Effect::Check => Feature::Traps,
            Effect::Call => Feature::Calls,
        }
    }
}

impl Writer<'_, '_, '_> {
    pub(super) fn tight_loop(&mut self) {
        use Effect::*;
        let Some(mover) = self.any_effect(&[Load, Load, Check, Check, Check, Check, Store, Call])
        else {
            return;
        };
        let (ty, trips) = (self.wide_type(), self.dice.range(2..=3));
        // Each comes with whether it depends on the counter, which keeps it in the loop.
        let mut kinds = vec![(mover, false)];
        for _ in 0..self.dice.pick(&[1, 1, 2]) {
            let place = if self.dice.chance(75) { 0 } else { kinds.len() };
            if let Some(obstacle) = self.any_effect(mover.obstacles()) {
                kinds.insert(place, (obstacle, self.dice.chance(75)));
            }
        }
        self.frequency *= trips;
        let effects = Vec::from_iter(
            kinds.into_iter().filter_map(|(kind, varies)| Some((self.effect(kind, ty)?, varies))),
        );
        self.frequency /= trips;
        let zero = self.code.int(ty, 0);
        let (header, counter) = self.open_loop(zero);
        let mut results = Vec::new();
        for ((Recipe { op, mut operands }, types), varies) in effects {
            let is_number = |&index: &usize| {
                let own = self.code.ty(operands[index]);
                own.is_int() && own != Type::I1
            };
            if let Some(place) = (0..operands.len()).find(is_number).filter(|_| varies) {
                let step = self.code.resize(counter, self.code.ty(operands[place]), false);
                operands[place] = self.code.binary(Binary::Add, operands[place], step);
            }
            results.extend(self.code.values(op, &types, &operands));
        }
        let next = self.code.binary_with(Binary::Add, counter, 1);
        let goes_on = self.code.compare_with(Cond::Ult, next, trips as i128);
        self.close_loop(header, goes_on, next);
        results.into_iter().for_each(|result| self.mix(result));
    }

    fn any_effect(&mut self, effects: &[Effect]) -> Option<Effect> {
        let possible = Vec::from_iter(effects.iter().copied().filter(|it| self.has(it.feature())));
        self.dice.among(possible.into_iter())
    }

    /// Emits the operands of an effect, and returns it with the types of its results.
    fn effect(&mut self, kind: Effect, ty: Type) -> Option<(Recipe, Vec<Type>)> {
        match kind {
            Effect::Call => self.direct_call(),
            Effect::Check => Some(self.fragile_operation()),
            Effect::Store => {
                let operands = [self.address(ty), self.variable(ty)];
                Some((Recipe::new(Op::Store, &operands), Vec::new()))
            }
            Effect::Load => Some((Recipe::new(Op::Load, &[self.address(ty)]), vec![ty])),
        }
    }

    /// Starts a loop with one Φ, and returns its header and that Φ's value.
    pub(super) fn open_loop(&mut self, start: Value) -> (Block, Value) {
        let (ty, function) = (self.code.ty(start), &mut self.code.function);
        let (header, counter) = (function.add_block(), function.add_value(ty));
        function.add_phi(header, counter);
        function.terminate_with_inputs(self.code.block, Op::Jump, &[], &[(header, vec![start])]);
        self.code.block = header;
        (header, counter)
    }

    pub(super) fn close_loop(&mut self, header: Block, goes_on: Value, next: Value) {
        let exit = self.code.function.add_block();
        let ways = [(header, vec![next]), (exit, Vec::new())];
        self.code.function.terminate_with_inputs(self.code.block, Op::Branch, &[goes_on], &ways);
        self.code.block = exit;
    }
}
