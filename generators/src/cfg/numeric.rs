//! Generates the statements on floats and vectors, from [formulas](crate::formula) of the function's variables.
//!
//! Arithmetic on floats loses bits, and soon ends in an infinity or a NaN. So a variable's old value is mixed
//! into an integer before it is replaced, and the new one often starts afresh from the integers.

use phizz_ir::{Format, Op, Type, Value};

use super::function::Writer;
use super::lanes::Role;
use super::memory::WINDOW;
use crate::Feature;
use crate::formula::Formula;

#[derive(Clone, Copy)]
enum Kind {
    Update,
    Refresh,
    Special,
    Mix,
    /// A few operations on constants. Each is mixed in at once, before arithmetic can blur it.
    Constants,
    /// One operation twice, on constants that are nearly the same.
    Twins,
    /// An integer becomes a float, and then an integer again.
    RoundTrip,
    Store,
    Load,
    Print,
}

impl Writer<'_, '_, '_> {
    /// Calls `write` with a formula over the variables whose role is `role`, and one integer.
    fn formula_over<T>(
        &mut self,
        role: Role,
        write: impl FnOnce(&mut Formula<'_, '_, '_>) -> T,
    ) -> T {
        let integer = self.data_lane();
        let lanes =
            (0..self.lanes.len()).filter(|&lane| self.lanes[lane].role == role || lane == integer);
        let leaves = Vec::from_iter(lanes.map(|lane| self.get(lane)));
        self.formula_of(&leaves, write)
    }

    fn formula_of<T>(
        &mut self,
        leaves: &[Value],
        write: impl FnOnce(&mut Formula<'_, '_, '_>) -> T,
    ) -> T {
        let palette = self.plan.palette.as_ref().expect("the program has floats or vectors");
        write(&mut Formula { dice: self.dice, code: &mut self.code, palette, leaves })
    }

    pub(super) fn formula<T>(&mut self, write: impl FnOnce(&mut Formula<'_, '_, '_>) -> T) -> T {
        self.formula_over(Role::Numeric, write)
    }

    /// Returns `weight` if the function has a variable that is a float or a vector, and otherwise 0.
    pub(super) fn weigh_numeric(&self, weight: usize) -> usize {
        if self.plan.palette.is_some() && self.lanes.iter().any(|info| info.role == Role::Numeric) {
            weight
        } else {
            0
        }
    }

    pub(super) fn add_numeric_lane(&mut self, ty: Type) {
        let initial = self.formula(|formula| match formula.dice.below(10) {
            ..3 if ty.is_float() => formula.special(ty),
            ..8 => formula.leaf(ty),
            _ => formula.constant(ty),
        });
        // A variable that started as another would not be one of its own.
        let initial = self.code.value(Op::Copy, ty, &[initial]);
        self.add_lane(Role::Numeric, initial);
    }

    pub(super) fn add_numeric_lanes(&mut self, size: usize) {
        let count = if self.has(Feature::RegisterPressure) {
            self.dice.range(2..=18).min(size / 8)
        } else {
            self.dice.range(1..=2)
        };
        for index in 0..count {
            let palette = self.plan.palette.as_ref().expect("the program has floats or vectors");
            // A vector is many values to a compiler that splits it, so most of these are scalars.
            let ty = if index < 2 {
                palette.wide_type(self.dice)
            } else {
                palette.float_type(self.dice)
            };
            ty.into_iter().for_each(|ty| self.add_numeric_lane(ty));
        }
    }

    pub(super) fn numeric_statement(&mut self) {
        let lane = self
            .pick_lane(|_, info| info.role == Role::Numeric)
            .expect("the function has such a variable");
        let (ty, old) = (self.lanes[lane].ty, self.get(lane));
        let can_be_stored =
            self.has(Feature::Memory) && self.has(Feature::Bytes) && ty.bytes() <= WINDOW;
        let (memory, depth) = (3 * usize::from(can_be_stored), self.dice.pick(&[1, 1, 2, 2, 3]));
        let can_be_printed = self.has(Feature::Output) && self.has(Feature::FloatOutput);
        // Without conversions, printing is the only way to show all of a float.
        let printing = if self.has(Feature::FloatFunctions) { 1 } else { 8 };
        let shows_bits = ty.is_float() && self.has(Feature::FloatFunctions);
        let exact = |weight: usize| if shows_bits { weight } else { 0 };
        let new = match self.dice.weighted(&[
            (12, Kind::Update),
            (3, Kind::Refresh),
            (if ty.is_float() { 3 } else { 0 }, Kind::Special),
            (6, Kind::Mix),
            (exact(4), Kind::Constants),
            (exact(3), Kind::Twins),
            (exact(3), Kind::RoundTrip),
            (memory, Kind::Store),
            (memory, Kind::Load),
            (if can_be_printed { printing } else { 0 }, Kind::Print),
        ]) {
            Kind::Update => self.formula(|formula| formula.of(ty, depth)),
            Kind::Refresh => self.formula_over(Role::Data, |formula| formula.of(ty, depth - 1)),
            Kind::Special => self.formula_over(Role::Data, |formula| formula.special(ty)),
            Kind::Load => {
                let address = self.address(ty);
                let leaves = &[self.code.value(Op::Load, ty, &[address]), old];
                // An operation right after a load may take its operand straight from memory.
                let leaves = &leaves[..self.dice.range(1..=2)];
                self.formula_of(leaves, |formula| formula.of(ty, usize::from(depth < 3)))
            }
            Kind::Mix => {
                let other = self.dice.pick(&[ty, ty, self.plan.types[0]]);
                let value = self.formula(|formula| formula.of(other, depth));
                return self.mix(value);
            }
            Kind::Constants => {
                let values = self.formula(|formula| [(); 3].map(|()| formula.of_constants(ty)));
                return values.into_iter().for_each(|value| self.mix(value));
            }
            Kind::RoundTrip => {
                let integer = self.dice.pick(&self.plan.types);
                let start = self.variable(integer);
                let back = self.formula(|formula| {
                    let there = formula.convert(start, ty);
                    formula.convert(there, integer)
                });
                return self.mix(back);
            }
            Kind::Twins => {
                let values = self.formula(|formula| formula.near_twins(old));
                return values.into_iter().for_each(|value| self.mix(value));
            }
            // The bytes may be read back as an integer, so they must all be known.
            Kind::Store => {
                let (value, address) =
                    (self.formula(|formula| formula.definite(old)), self.address(ty));
                return self.code.effect(Op::Store, &[address, value]);
            }
            Kind::Print => return self.print_float(old),
        };
        if self.dice.chance(50) {
            self.mix(old);
        }
        self.set(lane, new);
    }

    /// Uses two floats again, just after a branch on their comparison.
    pub(super) fn revisit(&mut self, [lhs, rhs]: [Value; 2]) {
        if self.dice.chance(60) {
            self.mix(if self.code.function.is_constant(lhs) { rhs } else { lhs });
        }
        if self.dice.chance(50) {
            let holds = self.formula(|formula| formula.compare_floats(lhs, rhs));
            self.mix(holds);
        }
    }

    pub(super) fn numeric_condition(&mut self, depth: usize) -> Value {
        let float = self.pick_lane(|_, info| info.role == Role::Numeric && info.ty.is_float());
        match float.filter(|_| self.dice.chance(40)).map(|lane| self.get(lane)) {
            Some(value) => self.formula(|formula| formula.test_for_special(value)),
            None => self.formula(|formula| formula.of(Type::I1, depth)),
        }
    }

    fn print_float(&mut self, value: Value) {
        let (double, newline) =
            (self.convert(value, Type::F64), self.code.int(Type::I8, b'\n'.into()));
        self.code.effect(Op::Output(Format::Float), &[double]);
        self.code.effect(Op::Output(Format::Byte), &[newline]);
    }

    /// `value` if it is an integer, and otherwise an integer that stands for it.
    pub(super) fn as_integer(&mut self, value: Value) -> Value {
        if self.code.ty(value).is_int() {
            value
        } else {
            self.formula(|formula| formula.digest(value))
        }
    }
}
