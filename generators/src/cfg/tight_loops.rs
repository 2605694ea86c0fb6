//! Generates a loop of one block that has two or three effects, whose operands mostly do not change.
//!
//! A pass may move such an effect out of its loop only if the others cannot tell. In a larger loop, some other always can.

use phizz_ir::{Binary, Block, Cond, Op, Type, Value};

use super::function::Writer;
use super::lanes::Recipe;
use crate::Feature;

impl Writer<'_, '_, '_> {
    pub(super) fn tight_loop(&mut self) {
        let (ty, trips) = (self.wide_type(), self.dice.range(2..=3));
        self.frequency *= trips;
        let effects = Vec::from_iter((0..self.dice.range(2..=3)).filter_map(|_| self.effect(ty)));
        self.frequency /= trips;
        let zero = self.code.int(ty, 0);
        let (header, counter) = self.open_loop(zero);
        let mut results = Vec::new();
        for (Recipe { op, mut operands }, types) in effects {
            let place =
                self.dice.among((0..operands.len()).filter(|&it| self.code.ty(operands[it]) == ty));
            if let Some(place) = place.filter(|_| self.dice.chance(50)) {
                operands[place] = self.code.binary(Binary::Add, operands[place], counter);
            }
            results.extend(self.code.values(op, &types, &operands));
        }
        let next = self.code.binary_with(Binary::Add, counter, 1);
        let goes_on = self.code.compare_with(Cond::Ult, next, trips as i128);
        self.close_loop(header, goes_on, next);
        results.into_iter().for_each(|result| self.mix(result));
    }

    /// Emits the operands of a load, a store, a check or a call, and returns it with the types of its results.
    fn effect(&mut self, ty: Type) -> Option<(Recipe, Vec<Type>)> {
        let has_memory = self.has(Feature::Memory);
        match self.dice.below(8) {
            ..2 if self.has(Feature::Calls) => self.direct_call(),
            ..5 if self.has(Feature::Traps) => Some(self.fragile_operation()),
            5 if has_memory => {
                let operands = [self.address(ty), self.variable(ty)];
                Some((Recipe::new(Op::Store, &operands), Vec::new()))
            }
            _ => has_memory.then(|| (Recipe::new(Op::Load, &[self.address(ty)]), vec![ty])),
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
