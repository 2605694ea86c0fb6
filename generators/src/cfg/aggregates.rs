//! Generates variables that live in stack slots, either alone or as members of nested structs and arrays.
//!
//! These give `mem2reg` and `sroa` something to promote.

use phizz_ir::{Binary, Division, Layout, Members, Op, Type, Value};

use super::function::Writer;
use crate::Feature;

#[derive(Clone, Copy)]
pub(super) struct Array {
    start: Value,
    element: Type,
    length: u32,
}

impl Writer<'_, '_, '_> {
    pub(super) fn add_stack_variables(&mut self) {
        let is_aggregate = self.has(Feature::Aggregates);
        for _ in 0..if is_aggregate { 1 } else { self.dice.range(1..=2) } {
            let scalars = if is_aggregate { self.dice.range(2..=4) } else { 1 };
            let layout = self.layout(scalars);
            let start = self.code.slot(layout.size);
            self.add_members(start, &layout);
        }
        // A variable index stops a pass from splitting the aggregate, so most functions use none.
        if self.dice.chance(65) {
            self.arrays.clear();
        }
    }

    /// Draws a type that holds at most `scalars` scalars.
    fn layout(&mut self, scalars: usize) -> Layout {
        if scalars == 1 {
            return Layout::scalar(self.dice.pick(&self.plan.types));
        }
        let members = self.dice.range(2..=scalars);
        let layout = if self.dice.chance(40) {
            Layout::array(self.layout(scalars / members), members as u32)
        } else {
            Layout::structure(
                (0..members).map(|index| self.layout((scalars + index) / members)).collect(),
            )
        };
        layout.expect("it is small")
    }

    fn add_members(&mut self, start: Value, layout: &Layout) {
        match layout.members {
            Members::Scalar(ty) => {
                let initial = self.operand(ty, 0);
                self.code.effect(Op::Store, &[start, initial]);
                self.stack_variables.push((start, ty));
            }
            Members::Array { ref element, length }
                if let Members::Scalar(element) = element.members =>
            {
                self.arrays.push(Array { start, element, length });
            }
            _ => {}
        }
        for (member, offset) in (0..).map_while(|index| layout.member(index)) {
            let address = self.displace(start, offset);
            self.add_members(address, member);
        }
    }

    fn element(&mut self, Array { start, element, length }: Array) -> (Value, Type) {
        let (value, count) = (self.variable(Type::I64), self.code.int(Type::I64, length.into()));
        let index = match self.has(Feature::Division) {
            true => self.code.value(Op::Divide(Division::Urem), Type::I64, &[value, count]),
            false => self.code.binary_with(Binary::And, value, (length - 1).into()),
        };
        if self.has(Feature::Traps) {
            self.code.effect(Op::CheckBounds, &[index, count]);
        }
        let offset = self.code.binary_with(Binary::Mul, index, element.bytes().into());
        (self.step(start, offset), element)
    }

    /// Reads a stack variable, and usually also writes all of it or some of its bytes.
    pub(super) fn use_stack_variable(&mut self) {
        let (slot, ty) =
            match self.dice.among(self.arrays.iter().copied()).filter(|_| self.dice.chance(50)) {
                Some(array) => self.element(array),
                None => self.dice.pick(&self.stack_variables),
            };
        let old = self.code.value(Op::Load, ty, &[slot]);
        self.mix(old);
        let narrower = self
            .dice
            .among(self.plan.types.iter().copied().filter(|other| other.bytes() < ty.bytes()));
        let stored = narrower.filter(|_| self.dice.chance(15)).unwrap_or(ty);
        if self.dice.chance(75) {
            let value = self.shallow_expression(stored);
            let is_inside = self.has(Feature::Aggregates) && self.dice.chance(60);
            let address =
                self.displace(slot, if is_inside { ty.bytes() - stored.bytes() } else { 0 });
            self.code.effect(Op::Store, &[address, value]);
        }
    }
}
