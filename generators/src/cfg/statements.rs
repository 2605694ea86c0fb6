//! Generates the statements of a block, between its Φs and its terminator.

use phizz_ir::{Binary, Cond, Constant, Format, Op, Type, Value};

use super::conditions::Fact;
use super::function::Writer;
use super::lanes::{Lane, LaneInfo, Recipe, Role};
use crate::Feature;

#[derive(Clone, Copy)]
enum Kind {
    Update,
    Overwrite,
    Permute,
    Print,
    Store,
    Bracket,
    StackVariable,
    MovePointer,
    Call,
    Dead,
    Check,
    Unknown,
    Twins,
    Method,
    Catch,
    Throw,
    Range,
    Maze,
    Numeric,
    Cell,
    Chain,
    Guard,
    Fork,
    Spin,
    Retest,
    TightLoop,
}

/// So many of the first kinds are common in any program, and so are never its theme.
const PLAIN_KINDS: usize = 2;

impl Writer<'_, '_, '_> {
    pub(super) fn statement(&mut self) {
        let kinds = [
            (44, Kind::Update),
            (9, Kind::Overwrite),
            (self.weigh(Feature::Permutations, 9), Kind::Permute),
            (self.weigh(Feature::Output, 7), Kind::Print),
            (self.weigh(Feature::Memory, 12), Kind::Store),
            (self.weigh(Feature::Memory, 6), Kind::Bracket),
            (10 * self.stack_variables.len(), Kind::StackVariable),
            (self.weigh(Feature::Pointers, 8), Kind::MovePointer),
            (self.weigh(Feature::Calls, 12), Kind::Call),
            (self.weigh(Feature::DeadCode, 6), Kind::Dead),
            (self.weigh(Feature::Traps, 6), Kind::Check),
            (self.weigh(Feature::UnknownValues, 10), Kind::Unknown),
            (self.weigh(Feature::Twins, 6), Kind::Twins),
            (12 * self.instances.len(), Kind::Method),
            (self.weigh(Feature::Exceptions, 5), Kind::Catch),
            (if self.throws { 14 } else { 0 }, Kind::Throw),
            (self.weigh(Feature::Ranges, 12), Kind::Range),
            (self.weigh(Feature::Gotos, 2), Kind::Maze),
            (self.weigh_numeric(90), Kind::Numeric),
            (200 * self.cells.len(), Kind::Cell),
            (self.weigh(Feature::Chains, 30), Kind::Chain),
            (self.weigh(Feature::Guards, 22), Kind::Guard),
            (
                self.weigh(
                    Feature::Guards,
                    self.weigh(Feature::Memory, self.weigh(Feature::Bytes, 6)),
                ),
                Kind::Fork,
            ),
            (self.weigh(Feature::EndlessLoops, 10), Kind::Spin),
            (self.weigh(Feature::Guards, 10), Kind::Retest),
            (self.weigh(Feature::Guards, self.weigh(Feature::Loops, 10)), Kind::TightLoop),
        ];
        // A bug often needs several statements of a kind, close together. An even mix would seldom have those.
        let possible = kinds.iter().filter(|&&(weight, _)| weight > 0).skip(PLAIN_KINDS);
        let theme = possible.cycle().nth(self.dice.pick(&self.plan.themes));
        let kind = match theme {
            Some(&(_, kind)) if self.dice.chance(self.plan.theme_percent) => kind,
            _ => self.dice.weighted(&kinds),
        };
        // Each of these is a few instructions that try one combination out of very many.
        let is_a_probe = matches!(kind, Kind::Chain | Kind::Range | Kind::TightLoop);
        for _ in 0..if is_a_probe { self.dice.range(1..=4) } else { 1 } {
            self.write_statement(kind);
        }
    }

    fn write_statement(&mut self, kind: Kind) {
        match kind {
            Kind::Range => {
                let test = self.test_of_a_range();
                let holds = self.emit(Type::I1, test);
                self.mix(holds);
            }
            Kind::Chain => {
                let is_a_test = self.dice.chance(25);
                let value = self.chain(is_a_test);
                self.mix(value);
            }
            Kind::Guard => self.guarded_deed(),
            Kind::Fork => self.access_either_slot(),
            Kind::Retest => self.retest(),
            Kind::TightLoop => self.tight_loop(),
            Kind::Spin => self.spin(),
            Kind::Maze => self.maze(),
            Kind::Numeric => self.numeric_statement(),
            Kind::Update => self.update_lane(),
            Kind::Overwrite => self.overwrite_lane(),
            Kind::Permute => self.permute(),
            Kind::Print => {
                let format = self.dice.weighted(&[
                    (8, Format::Line),
                    (self.weigh(Feature::Bytes, 1), Format::Decimal),
                    (self.weigh(Feature::Bytes, 1), Format::Byte),
                ]);
                let ty = if format == Format::Byte {
                    Type::I8
                } else {
                    self.dice.pick(&self.plan.types)
                };
                let value = self.shallow_expression(ty);
                self.code.effect(Op::Output(format), &[value]);
            }
            Kind::Store => self.store(),
            Kind::Cell => self.use_cell(),
            Kind::Bracket => self.bracket(),
            Kind::StackVariable => self.use_stack_variable(),
            Kind::MovePointer => self.move_pointer(),
            Kind::Call => self.call_something(),
            Kind::Dead => {
                // An unused instruction tests whether a pass knows about its effect, so it is often a
                // division.
                let ty = self.wide_type();
                let may_trap = self.has(Feature::Division) && self.dice.chance(40);
                let recipe = if may_trap { self.division(ty, 0) } else { self.recipe(ty, 0) };
                self.emit(ty, recipe);
            }
            Kind::Unknown => self.use_unknown_value(),
            Kind::Twins if self.dice.chance(25) => {
                let ty = self.wide_type();
                let values = [self.variable(ty), self.operand(ty, 0)];
                let chosen = self.either(values);
                self.mix(chosen);
            }
            Kind::Twins => self.twins_that_meet(),
            Kind::Method => self.call_method(),
            Kind::Catch => self.recover_from_a_check(),
            Kind::Throw | Kind::Check if self.dice.chance(25) => self.trap_sometimes(),
            Kind::Check if self.has(Feature::Redundancy) && self.dice.chance(50) => {
                self.check_twice()
            }
            Kind::Check => self.check(),
            Kind::Throw => {
                let (recipe, types) = self.fragile_operation();
                self.code
                    .values(recipe.op, &types, &recipe.operands)
                    .into_iter()
                    .for_each(|value| self.mix(value));
                if let (Op::CheckBounds, &[lhs, rhs]) = (recipe.op, &recipe.operands[..]) {
                    self.build_on(Fact { cond: Cond::Ult, lhs, rhs });
                }
            }
        }
    }

    /// Emits a statement between two accesses of one address. An optimizer may merge the accesses only if
    /// the statement can neither see nor change that memory.
    fn bracket(&mut self) {
        let ty = self.dice.pick(&self.plan.types);
        let (address, first) = (self.address(ty), self.variable(ty));
        self.code.effect(Op::Store, &[address, first]);
        let between = self.dice.weighted(&[
            (2, Kind::Update),
            (3, Kind::Store),
            (self.weigh(Feature::Calls, 3), Kind::Call),
            (self.weigh(Feature::Traps, 8), Kind::Throw),
            (self.weigh(Feature::Exceptions, 3), Kind::Catch),
            (self.weigh(Feature::Twins, 1), Kind::Twins),
            (self.instances.len(), Kind::Method),
        ]);
        self.write_statement(between);
        if self.dice.chance(50) {
            let last = self.variable(ty);
            self.code.effect(Op::Store, &[address, last]);
        } else {
            let last = self.code.value(Op::Load, ty, &[address]);
            self.mix(last);
        }
    }

    pub(super) fn shallow_expression(&mut self, ty: Type) -> Value {
        let depth = usize::from(self.dice.chance(35));
        self.expression(ty, depth)
    }

    pub(super) fn update_lane(&mut self) {
        let lane = self.data_lane();
        let depth = self.dice.pick(&[1, 1, 1, 2, 2, 0, 3]);
        let value = self.expression(self.lanes[lane].ty, depth);
        self.mix_into(lane, value);
    }

    /// Mixes `value` into a lane, preferring one that is wide enough to keep all of its bits.
    pub(super) fn mix(&mut self, value: Value) {
        self.mix_except(None, value);
    }

    fn mix_except(&mut self, spared: Option<Lane>, value: Value) {
        let value = self.as_integer(value);
        let width = self.code.ty(value).width();
        let lane = self.pick_lane(|lane, info| {
            info.role == Role::Data && info.ty.width() >= width && Some(lane) != spared
        });
        let lane = lane.unwrap_or(0);
        let value = self.convert(value, self.lanes[lane].ty);
        self.mix_into(lane, value);
    }

    /// Mixes `value` into `lane` by an invertible operation, so that a change in either one shows.
    fn mix_into(&mut self, lane: Lane, value: Value) {
        let old = self.get(lane);
        let value = if value == old { self.constant(self.lanes[lane].ty) } else { value };
        let op = self.dice.pick(&[Binary::Add, Binary::Sub, Binary::Xor]);
        let operands = if self.dice.chance(25) { [value, old] } else { [old, value] };
        self.update(lane, Recipe::new(Op::Binary(op), &operands));
    }

    /// Overwrites a lane with an unrelated value. The old value is usually mixed into another lane first.
    fn overwrite_lane(&mut self) {
        let lane = self.data_lane();
        let ty = self.lanes[lane].ty;
        if !(self.has(Feature::DeadCode) && self.dice.chance(25)) {
            self.mix_except(Some(lane), self.get(lane));
        }
        if self.dice.chance(50) {
            let recipe = self.recipe(ty, 1);
            return self.update(lane, recipe);
        }
        let value = if self.dice.chance(55) { self.constant(ty) } else { self.variable(ty) };
        self.set(lane, value);
    }

    /// Assigns `value` to a lane unchanged, after mixing the lane's old value into the first lane.
    pub(super) fn assign(&mut self, value: Value) {
        let ty = self.code.ty(value);
        let fits =
            |lane: Lane, info: LaneInfo| lane > 0 && (info.role, info.ty) == (Role::of(ty), ty);
        let Some(lane) = self.pick_lane(fits) else { return self.mix(value) };
        self.mix_into_first(self.get(lane));
        self.set(lane, value);
    }

    fn mix_into_first(&mut self, value: Value) {
        let value = self.as_integer(value);
        let value = self.convert(value, self.lanes[0].ty);
        self.mix_into(0, value);
    }

    /// Rotates the values of some lanes of one type, or shifts each into the previous lane.
    pub(super) fn permute(&mut self) {
        let first = self
            .pick_lane(|_, info| matches!(info.role, Role::Data | Role::Numeric | Role::Pointer))
            .unwrap_or(0);
        let info = self.lanes[first];
        let mut ring = vec![first];
        for _ in 0..self.dice.pick(&[1, 1, 2, 3, 6]) {
            let next = self.pick_lane(|lane, other| {
                (other.ty, other.role) == (info.ty, info.role) && !ring.contains(&lane)
            });
            ring.extend(next);
        }
        let parked = if self.is_ssa() {
            self.get(first)
        } else {
            self.code.value(Op::Copy, info.ty, &[self.get(first)])
        };
        for pair in ring.windows(2) {
            self.set(pair[0], self.get(pair[1]));
        }
        let last = ring[ring.len() - 1];
        if info.role == Role::Data && self.dice.chance(35) {
            self.mix_into(last, parked);
        } else {
            self.set(last, parked);
        }
    }

    /// Emits a check that most inputs pass.
    fn check(&mut self) {
        if self.has(Feature::Pointers) && self.dice.chance(35) {
            let (first, second) = (self.condition(0), self.condition(0));
            let (is_null, null) =
                (self.code.binary(Binary::And, first, second), self.code.int(Type::Ptr, 0));
            let pointer = self.pointer();
            let pointer = if self.dice.chance(50) {
                pointer
            } else {
                self.code.select(is_null, null, pointer)
            };
            self.code.effect(Op::CheckNonNull, &[pointer]);
            let guarded = self.code.value(Op::Load, self.plan.types[0], &[pointer]);
            return self.mix(guarded);
        }
        let ty = self.wide_type();
        let index = match self.dice.chance(25) {
            true => self.code.int(ty, self.dice.range(11..=15) as i128),
            false => {
                let value = self.variable(ty);
                self.code.binary_with(Binary::And, value, 15)
            }
        };
        for _ in 0..self.dice.pick(&[1, 1, 2]) {
            let length = self.code.int(ty, self.dice.range(14..=17) as i128);
            self.code.effect(Op::CheckBounds, &[index, length]);
            if self.has(Feature::Claims) {
                self.exploit(Fact { cond: Cond::Ult, lhs: index, rhs: length });
            }
        }
    }

    /// Emits a check that often fails, and the same on an operand that may be a little different.
    fn check_twice(&mut self) {
        let (first, types) = self.fragile_operation();
        let unit = if self.has(Feature::Bytes) { 1 } else { 8 };
        let (mut second, distance) =
            (Recipe::new(first.op, &first.operands), unit << self.dice.below(20));
        let operand = &mut second.operands[self.dice.below(first.operands.len())];
        *operand = match self.code.ty(*operand) {
            _ if self.dice.chance(35) => *operand,
            Type::Ptr => self.code.offset(*operand, distance),
            _ => self.code.binary_with(Binary::Add, *operand, self.dice.pick(&[1, -1])),
        };
        let mut checks = [first, second];
        self.dice.shuffle(&mut checks);
        for Recipe { op, operands } in checks {
            self.code.values(op, &types, &operands).into_iter().for_each(|value| self.mix(value));
        }
    }

    /// Computes with unknown bits in a way that gives a fully known result.
    fn use_unknown_value(&mut self) {
        let Some((flag, lane)) = self.partly_set else { return };
        let ty = self.lanes[lane].ty;
        let value = match self.dice.below(5) {
            0 | 1 => {
                let (value, set) = (self.variable(ty), self.code.int(Type::I1, 1));
                self.set(lane, value);
                return self.set(flag, set);
            }
            2 if self.has(Feature::Memory) => self.bit_field(),
            3 => {
                let poison = self.code.function.constant(ty, Constant::Poison);
                let (known, never) = (self.variable(ty), self.code.int(Type::I1, 0));
                let (frozen, spoiled) = (
                    self.code.value(Op::Freeze, ty, &[known]),
                    self.code.binary(Binary::Add, known, poison),
                );
                self.code.select(never, spoiled, frozen)
            }
            _ => self.read_partly_set().expect("the function has such a lane"),
        };
        self.mix(value);
    }

    pub(super) fn read_partly_set(&mut self) -> Option<Value> {
        let (flag, lane) = self.partly_set?;
        let fallback = self.constant(self.lanes[lane].ty);
        // The verifier requires a variable that is read to be assigned somewhere, on any path.
        if !self.is_ssa() && self.code.function.definition(self.get(lane)).is_none() {
            return Some(fallback);
        }
        Some(self.code.select(self.get(flag), self.get(lane), fallback))
    }
}
