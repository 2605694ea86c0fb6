//! Generates integer expressions. They are built from the root down, so every intermediate value is used.

use phizz_ir::{Binary, Cond, Conversion, Division, Op, Pattern, Type, Unary, Value};

use super::function::Writer;
use super::lanes::{Recipe, Role};
use crate::counting::any_cond;
use crate::formula::{Chain, Formula};
use crate::vocabulary::{derived_operation, dual, guarded_promise, is_shift};
use crate::{Feature, constants};

#[derive(Clone, Copy)]
enum Kind {
    Binary,
    Unary,
    Convert,
    Select,
    Divide,
    Load,
    Repeat,
    Algebra,
    Constant,
    Derived,
    Promise,
}

#[derive(Clone, Copy)]
enum Operand {
    Variable,
    Constant,
    Deeper,
}

impl Writer<'_, '_, '_> {
    /// Picks one of the program's types other than `i1`.
    pub(super) fn wide_type(&mut self) -> Type {
        self.dice
            .among(self.plan.types.iter().copied().filter(|&ty| ty != Type::I1))
            .expect("the first type is wide")
    }

    /// A value of type `ty`, from up to `depth` levels of new instructions.
    pub(super) fn expression(&mut self, ty: Type, depth: usize) -> Value {
        if !ty.is_int() {
            return self.formula(|formula| formula.of(ty, depth));
        } else if depth == 0 {
            return self.variable(ty);
        }
        let recipe = self.recipe(ty, depth - 1);
        self.emit(ty, recipe)
    }

    /// A constant, a variable or a subexpression.
    pub(super) fn operand(&mut self, ty: Type, depth: usize) -> Value {
        match self.dice.weighted(&[
            (4, Operand::Variable),
            (3, Operand::Constant),
            (3, Operand::Deeper),
        ]) {
            Operand::Variable => self.variable(ty),
            Operand::Constant => self.constant(ty),
            Operand::Deeper => self.expression(ty, depth),
        }
    }

    /// Picks an existing value, and converts it if it does not have type `ty`.
    pub(super) fn variable(&mut self, ty: Type) -> Value {
        if !ty.is_int() {
            return self.formula(|formula| formula.leaf(ty));
        } else if self.dice.chance(12)
            && let Some(earlier) = self.recall(|_, result| result == ty)
        {
            return self.code.function.result(earlier);
        }
        let wanted = if self.dice.chance(15) { Role::Counter } else { Role::Data };
        let matching = self.pick_lane(|_, info| info.ty == ty && info.role == wanted);
        let lane = matching.unwrap_or_else(|| self.data_lane());
        self.convert(self.get(lane), ty)
    }

    /// A parameter, which the caller's choice of arguments can steer.
    pub(super) fn input(&mut self, ty: Type) -> Value {
        let function = &self.code.function;
        let matching = self
            .dice
            .among(function.params().iter().copied().filter(|&param| function.ty(param) == ty));
        self.convert(matching.unwrap_or(function.params()[0]), ty)
    }

    /// A chain that starts at a parameter. If it `is_a_test`, it ends in an `i1`.
    pub(super) fn chain(&mut self, is_a_test: bool) -> Value {
        // A pure function lacks some of its program's features.
        self.plan.chain_palette.features = self.plan.features;
        let ty = self.wide_type();
        let (leaves, palette) = (&[(); 2].map(|()| self.input(ty)), &self.plan.chain_palette);
        let mut chain =
            Chain::new(Formula { dice: self.dice, code: &mut self.code, palette, leaves });
        if is_a_test { chain.condition() } else { chain.value() }
    }

    pub(super) fn convert(&mut self, value: Value, to: Type) -> Value {
        if self.code.ty(value) == to {
            return value;
        } else if !self.code.ty(value).is_int() || !to.is_int() {
            return self.formula(|formula| formula.convert(value, to));
        }
        let recipe = self.conversion(value, to);
        self.emit(to, recipe)
    }

    fn conversion(&mut self, value: Value, to: Type) -> Recipe {
        let op = match self.code.ty(value).width().cmp(&to.width()) {
            std::cmp::Ordering::Less => {
                Op::Convert(self.dice.pick(&[Conversion::Zext, Conversion::Sext]))
            }
            std::cmp::Ordering::Equal => Op::Copy,
            std::cmp::Ordering::Greater => Op::Convert(Conversion::Trunc),
        };
        Recipe::new(op, &[value])
    }

    /// Emits operands up to `depth` levels deep, and returns the root instruction without emitting it.
    pub(super) fn recipe(&mut self, ty: Type, depth: usize) -> Recipe {
        let kind = self.dice.weighted(&[
            (40, Kind::Binary),
            (5, Kind::Unary),
            (4 + self.weigh(Feature::NarrowInts, 8), Kind::Convert),
            (6, Kind::Select),
            (
                if ty == Type::I1 && !self.has(Feature::Traps) {
                    0
                } else {
                    self.weigh(Feature::Division, 9)
                },
                Kind::Divide,
            ),
            (self.weigh(Feature::Memory, 16), Kind::Load),
            (self.weigh(Feature::Redundancy, 16), Kind::Repeat),
            (self.weigh(Feature::Algebra, 24), Kind::Algebra),
            (3, Kind::Constant),
            (self.weigh(Feature::DerivedOperations, 12), Kind::Derived),
            (self.weigh(Feature::Promises, 6), Kind::Promise),
        ]);
        match kind {
            Kind::Repeat if let Some(recipe) = self.repeat(ty) => recipe,
            Kind::Binary | Kind::Repeat => self.binary(ty, depth),
            Kind::Algebra => self.algebra(ty),
            Kind::Unary => {
                let counts = self.weigh(Feature::BitCounts, 2);
                let ops = [
                    (1, Unary::Neg),
                    (1, Unary::Not),
                    (counts, Unary::Clz),
                    (counts, Unary::Ctz),
                    (counts, Unary::Popcnt),
                ];
                Recipe::new(Op::Unary(self.dice.weighted(&ops)), &[self.expression(ty, depth)])
            }
            Kind::Convert => {
                let other =
                    self.dice.among(self.plan.types.iter().copied().filter(|&other| other != ty));
                let value = match other.filter(|_| !self.dice.chance(30)) {
                    Some(other) if self.has(Feature::Algebra) && self.dice.chance(60) => {
                        let inner = self.simple_operation(other);
                        self.emit(other, inner)
                    }
                    Some(other) => self.expression(other, depth),
                    None => self.condition(depth),
                };
                self.conversion(value, ty)
            }
            Kind::Select => Recipe::new(
                Op::Select,
                &[
                    self.condition(depth.min(1).max(self.weigh(Feature::Algebra, 1))),
                    self.operand(ty, depth),
                    self.operand(ty, 0),
                ],
            ),
            Kind::Divide => self.division(ty, depth),
            Kind::Load => Recipe::new(Op::Load, &[self.address(ty)]),
            Kind::Constant => self.constant_expression(ty),
            Kind::Derived => {
                let (op, count) = derived_operation(self.dice, Pattern::Int);
                Recipe::new(
                    op,
                    &[self.expression(ty, depth), self.operand(ty, 0), self.operand(ty, 0)]
                        [..count],
                )
            }
            Kind::Promise => {
                let (op, operands) = (
                    self.dice.weighted(&self.plan.binary_ops),
                    [self.expression(ty, depth), self.operand(ty, 0)],
                );
                let fallback = self.operand(ty, 0);
                match guarded_promise(&mut self.code, self.dice, op, operands, fallback) {
                    // The copy keeps the `select` out of the history, since `vary` could expose its
                    // poison arm.
                    Some(choice) => {
                        Recipe::new(Op::Copy, &[self.code.value(Op::Select, ty, &choice)])
                    }
                    None => Recipe::new(Op::Freeze, &operands[..1]),
                }
            }
        }
    }

    fn binary(&mut self, ty: Type, depth: usize) -> Recipe {
        let op = self.dice.weighted(&self.plan.binary_ops);
        let lhs = self.expression(ty, depth);
        let rhs = if self.dice.chance(3) {
            lhs
        } else {
            self.right_operand(op, ty, depth.saturating_sub(1))
        };
        Recipe::new(Op::Binary(op), &if self.dice.chance(20) { [rhs, lhs] } else { [lhs, rhs] })
    }

    /// Applies one operation to `value` alone, so that an input that steers `value` also steers the result.
    pub(super) fn one_step_from(&mut self, value: Value) -> Value {
        let (ty, op) = (self.code.ty(value), self.dice.weighted(&self.plan.binary_ops));
        let recipe = match self.dice.chance(25) {
            true => Recipe::new(Op::Unary(self.dice.pick(&[Unary::Neg, Unary::Not])), &[value]),
            false => Recipe::new(Op::Binary(op), &[value, self.constant(ty)]),
        };
        self.emit(ty, recipe)
    }

    fn right_operand(&mut self, op: Binary, ty: Type, depth: usize) -> Value {
        if !is_shift(op) || self.dice.chance(40) {
            return self.operand(ty, depth);
        }
        let count = constants::shift_count(self.dice, ty);
        self.code.int(ty, count)
    }

    /// Picks uniformly among the binary operations that the program uses.
    pub(super) fn any_binary_op(&mut self) -> Binary {
        let present = self.plan.binary_ops.iter().filter(|&&(weight, _)| weight > 0);
        self.dice.among(present).expect("every program has `add`").1
    }

    /// Draws a single operation on existing values.
    fn simple_operation(&mut self, ty: Type) -> Recipe {
        match self.dice.below(10) {
            ..6 => {
                let op = self.any_binary_op();
                Recipe::new(Op::Binary(op), &[self.variable(ty), self.right_operand(op, ty, 0)])
            }
            6 => {
                let value = if self.dice.chance(50) { self.input(ty) } else { self.variable(ty) };
                Recipe::new(Op::Unary(self.dice.pick(&[Unary::Neg, Unary::Not])), &[value])
            }
            _ => self.recipe(ty, 0),
        }
    }

    /// Draws two related operations, such as `(x + y) - y`. Random operands would almost never cancel or
    /// combine.
    fn algebra(&mut self, ty: Type) -> Recipe {
        let inner = self.simple_operation(ty);
        let (inner_op, parts) = (inner.op, inner.operands.clone());
        let result = self.emit(ty, inner);
        let op = match (inner_op, self.dice.below(10)) {
            (Op::Unary(_), ..6) => return Recipe::new(inner_op, &[result]),
            (Op::Binary(op), ..4) => op,
            (Op::Binary(op), ..8) => dual(op),
            (_, 8) => {
                return Recipe::new(
                    Op::Unary(self.dice.pick(&[Unary::Neg, Unary::Not])),
                    &[result],
                );
            }
            _ => self.dice.weighted(&self.plan.binary_ops),
        };
        let part = if self.dice.chance(75) { parts[parts.len() - 1] } else { parts[0] };
        let other = if self.code.ty(part) == ty && self.dice.chance(70) {
            part
        } else {
            self.right_operand(op, ty, 0)
        };
        Recipe::new(
            Op::Binary(op),
            &if self.dice.chance(15) { [other, result] } else { [result, other] },
        )
    }

    /// Draws an operation on constants alone, to test constant folding.
    fn constant_expression(&mut self, ty: Type) -> Recipe {
        let [a, b] = [(); 2].map(|()| {
            let number = if self.dice.chance(30) {
                constants::extreme(self.dice, ty)
            } else {
                constants::interesting(self.dice, ty)
            };
            self.code.int(ty, number)
        });
        let other = self.dice.pick(&self.plan.types);
        match self.dice.below(8) {
            0 => Recipe::new(Op::Unary(self.dice.pick(&[Unary::Neg, Unary::Not])), &[a]),
            1 if self.has(Feature::BitCounts) => Recipe::new(
                Op::Unary(self.dice.pick(&[Unary::Clz, Unary::Ctz, Unary::Popcnt])),
                &[a],
            ),
            2 if self.has(Feature::Division) && ty != Type::I1 => {
                let op = self.division_op();
                Recipe::new(Op::Divide(op), &[a, self.constant_divisor(ty)])
            }
            3 => {
                let value = self.constant(other);
                self.conversion(value, ty)
            }
            _ => Recipe::new(Op::Binary(self.dice.weighted(&self.plan.binary_ops)), &[a, b]),
        }
    }

    pub(super) fn division_op(&mut self) -> Division {
        self.dice.pick(&[Division::Sdiv, Division::Udiv, Division::Srem, Division::Urem])
    }

    /// Draws a divisor that is never 0, and is -1 only if traps are allowed.
    fn constant_divisor(&mut self, ty: Type) -> Value {
        let is_extreme = self.has(Feature::Traps) && self.dice.chance(40);
        let number = if is_extreme {
            constants::extreme(self.dice, ty)
        } else {
            constants::interesting(self.dice, ty)
        };
        let is_safe = ![0, ty.mask()].contains(&(number as u128 & ty.mask()));
        let may_trap = self.has(Feature::Traps) && number != 0;
        self.code.int(ty, if is_safe || may_trap { number } else { 3 })
    }

    pub(super) fn division(&mut self, ty: Type, depth: usize) -> Recipe {
        let op = self.division_op();
        // An argument often takes extreme values such as MIN, which a computed value rarely does.
        let mut dividend =
            if self.dice.chance(25) { self.input(ty) } else { self.expression(ty, depth) };
        // An `i1` is either 0 or -1, so it is never a safe divisor.
        if ty == Type::I1 || self.has(Feature::Traps) && self.dice.chance(35) {
            let divisor = if self.dice.chance(40) { self.input(ty) } else { self.variable(ty) };
            return Recipe::new(Op::Divide(op), &[dividend, divisor]);
        }
        if !self.dice.chance(55) {
            return Recipe::new(Op::Divide(op), &[dividend, self.constant_divisor(ty)]);
        }
        let raw = self.variable(ty);
        let divisor = if self.dice.chance(50) {
            // A small positive divisor makes the quotient seldom zero.
            let masked = self.code.binary_with(Binary::And, raw, self.dice.pick(&[7, 0x3F]));
            self.code.binary_with(Binary::Add, masked, 1)
        } else {
            // The divisor may be -1, so the dividend is made odd, which rules out MIN.
            if op.is_signed() {
                dividend = self.code.binary_with(Binary::Or, dividend, 1);
            }
            let (is_zero, fallback) =
                (self.code.compare_with(Cond::Eq, raw, 0), self.code.int(ty, -1));
            self.code.select(is_zero, fallback, raw)
        };
        let op = if self.dice.chance(25) { Op::DivideUnchecked(op) } else { Op::Divide(op) };
        Recipe::new(op, &[dividend, divisor])
    }

    /// Repeats a dominating instruction, either exactly or with one thing changed.
    fn repeat(&mut self, ty: Type) -> Option<Recipe> {
        let earlier = self.recall(|op, result| result == ty && op != Op::Phi)?;
        let mut recipe =
            Recipe::new(self.code.function.op(earlier), self.code.function.operands(earlier));
        if self.dice.chance(45) {
            self.vary(&mut recipe);
        }
        Some(recipe)
    }

    /// Changes one thing in an instruction, in a way that cannot make it trap or be undefined.
    pub(super) fn vary(&mut self, Recipe { op, operands }: &mut Recipe) {
        match (*op, self.dice.below(3)) {
            (Op::Convert(Conversion::Zext), _) => *op = Op::Convert(Conversion::Sext),
            (Op::Convert(Conversion::Sext), _) => *op = Op::Convert(Conversion::Zext),
            (Op::Divide(Division::Sdiv), _) => *op = Op::Divide(self.division_op()),
            (Op::Divide(Division::Udiv), _) => *op = Op::Divide(Division::Urem),
            (Op::Select, _) => operands.swap(1, 2),
            (Op::Binary(_) | Op::Compare(_), 0) => operands.swap(0, 1),
            (Op::Binary(_) | Op::Compare(_), 1)
                if let Some(bits) = self.code.function.as_int(operands[1]) =>
            {
                operands[1] = self
                    .code
                    .int(self.code.ty(operands[1]), bits as i128 + self.dice.pick(&[1, -1]));
            }
            (Op::Binary(_), _) => *op = Op::Binary(self.dice.weighted(&self.plan.binary_ops)),
            (Op::Compare(_), _) => *op = Op::Compare(any_cond(self.dice)),
            _ => {}
        }
    }
}
