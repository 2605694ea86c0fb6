//! Generates *chains*: a few operations in a row on one value.
//!
//! Any operation is about as likely as any other to come next, so every pair of them soon meets. Algebra that combines two is
//! usually right except at one end of a range. So the constants are near those ends and near each other, and a second operand is
//! often a relative of the first.

mod idiom;

use phizz_ir::{Binary, Cond, Division, FloatOp, Op, Pattern, Type, Unary, Value};

use super::Formula;
use crate::vocabulary::{derived_operation, dual, is_shift};
use crate::{Feature, constants};

#[derive(Clone, Copy)]
enum Link {
    Binary(Binary),
    Unary(Unary),
    Divide(Division),
    Derived,
    Float(FloatOp),
    Convert,
    /// A trip through another type and back.
    Detour,
    Compare,
    /// A `select`. If the value is not a condition, it is first compared.
    Choose,
    Idiom,
}

pub(crate) struct Chain<'f, 'a, 'data> {
    /// Its leaves are where the chain starts, another value of that type, and perhaps one of any type.
    pub(crate) formula: Formula<'f, 'a, 'data>,
    /// The values so far, from the start on.
    trail: Vec<Value>,
    /// The last constant, and its type.
    last: Option<(Type, i128)>,
    /// If the value has been converted, its new type and its old one. Constants then favour the ends of the old range.
    origin: Option<(Type, Type)>,
}

impl<'f, 'a, 'data> Chain<'f, 'a, 'data> {
    pub(crate) fn new(formula: Formula<'f, 'a, 'data>) -> Self {
        Chain { formula, trail: Vec::new(), last: None, origin: None }
    }

    /// Emits a new chain from the start. It may end in any type.
    pub(crate) fn value(&mut self) -> Value {
        let length = self.formula.dice.pick(&[2, 2, 2, 2, 3, 3, 3, 4, 1]);
        self.links(length)
    }

    /// Emits a short chain that ends in an `i1`.
    pub(crate) fn condition(&mut self) -> Value {
        let length = self.formula.dice.pick(&[1, 1, 2, 0]);
        let value = self.links(length);
        if self.ty(value) == Type::I1 { value } else { self.apply(Link::Compare, value) }
    }

    /// Emits a very short chain that ends in the type that it starts in.
    pub(crate) fn step(&mut self) -> Value {
        let (length, ty) = (self.formula.dice.pick(&[1, 1, 2]), self.ty(self.formula.leaves[0]));
        let value = self.links(length);
        self.formula.convert(value, ty)
    }

    /// Compares a chain with the same one from the other leaf.
    pub(crate) fn against_its_mirror(&mut self) -> Value {
        let length = self.formula.dice.pick(&[1, 1, 2]);
        let value = self.links(length);
        let mirrored = self.mirrored(value);
        self.compare([value, mirrored])
    }

    fn ty(&self, value: Value) -> Type {
        self.formula.code.ty(value)
    }

    fn links(&mut self, length: usize) -> Value {
        let (mut value, mut before) = (self.formula.leaves[0], None);
        self.trail = vec![value];
        let mut left = length;
        while left > 0 {
            let ty = self.ty(value);
            let link = match (before, self.formula.dice.below(10)) {
                (Some(Link::Idiom), 2..5) if ty.is_int() => Link::Compare,
                (Some(link), ..2) => link,
                (Some(Link::Binary(op)), 2) => Link::Binary(dual(op)),
                (Some(Link::Divide(_)), 2) => Link::Binary(Binary::Mul),
                _ => self.link_for(ty),
            };
            // An idiom is several operations already, so at most one link follows it.
            left = if let Link::Idiom = link { (left - 1).min(1) } else { left - 1 };
            value = self.apply(link, value);
            self.trail.push(value);
            before = Some(link).filter(|_| self.ty(value) == ty);
        }
        value
    }

    fn link_for(&mut self, ty: Type) -> Link {
        let Formula { dice, palette, .. } = &mut self.formula;
        let weigh = |feature: Feature, weight: usize| palette.features.weigh(feature, weight);
        let converts = usize::from(palette.types.iter().any(|&other| other != ty));
        if ty.is_float() {
            use FloatOp::*;
            let function = |weight: usize| weigh(Feature::FloatFunctions, weight);
            let rounding = dice.pick(&[Floor, Ceil, Trunc, Nearest]);
            return dice.weighted(&[
                (4, Link::Float(Add)),
                (4, Link::Float(Sub)),
                (4, Link::Float(Mul)),
                (4, Link::Float(Div)),
                (function(4), Link::Float(Neg)),
                (function(3), Link::Float(Abs)),
                (function(2), Link::Float(Sqrt)),
                (function(1), Link::Float(Fma)),
                (function(2), Link::Float(Copysign)),
                (function(2), Link::Float(Minimum)),
                (function(2), Link::Float(Maximum)),
                (function(4), Link::Float(rounding)),
                (function(6), Link::Convert),
                (function(2), Link::Detour),
                (6, Link::Compare),
                (4, Link::Choose),
                (12, Link::Idiom),
            ]);
        }
        use Binary::*;
        if ty == Type::I1 && !dice.chance(weigh(Feature::NarrowInts, 10)) {
            let logic = Link::Binary(dice.pick(&[And, Or, And, Or, Xor]));
            return dice.weighted(&[
                (5, logic),
                (2, Link::Unary(Unary::Not)),
                (4, Link::Convert),
                (4, Link::Choose),
            ]);
        }
        let (shifts, counts) = (weigh(Feature::Shifts, 1), weigh(Feature::BitCounts, 1));
        let divisions = if ty == Type::I1 { 0 } else { weigh(Feature::Division, 3) };
        dice.weighted(&[
            (5, Link::Binary(Add)),
            (5, Link::Binary(Sub)),
            (4, Link::Binary(Mul)),
            (5, Link::Binary(And)),
            (3, Link::Binary(Or)),
            (3, Link::Binary(Xor)),
            (4 * shifts, Link::Binary(Shl)),
            (3 * shifts, Link::Binary(Lshr)),
            (3 * shifts, Link::Binary(Ashr)),
            (shifts, Link::Binary(Rotl)),
            (shifts, Link::Binary(Rotr)),
            (4, Link::Unary(Unary::Neg)),
            (2, Link::Unary(Unary::Not)),
            (counts, Link::Unary(Unary::Clz)),
            (counts, Link::Unary(Unary::Ctz)),
            (counts, Link::Unary(Unary::Popcnt)),
            (3 * divisions / 2, Link::Divide(Division::Sdiv)),
            (divisions, Link::Divide(Division::Udiv)),
            (divisions, Link::Divide(Division::Srem)),
            (divisions, Link::Divide(Division::Urem)),
            (weigh(Feature::DerivedOperations, 8), Link::Derived),
            (9 * converts, Link::Convert),
            (2 * converts, Link::Detour),
            (10, Link::Compare),
            (3, Link::Choose),
            (if ty == Type::I1 { 0 } else { 22 }, Link::Idiom),
        ])
    }

    fn apply(&mut self, link: Link, value: Value) -> Value {
        let ty = self.ty(value);
        match link {
            Link::Binary(op) if is_shift(op) && self.formula.dice.chance(65) => {
                let count = self.shift_count(ty);
                self.formula.code.binary(op, value, count)
            }
            Link::Binary(op) => {
                let [a, b] = self.operands(value, if op == Binary::Sub { 45 } else { 25 });
                self.formula.code.binary(op, a, b)
            }
            Link::Unary(op) => self.formula.code.unary(op, value),
            Link::Divide(op) => self.divide(op, value),
            Link::Derived => {
                let (op, count) = derived_operation(self.formula.dice, Pattern::Int);
                let operands = Vec::from_iter((1..count).map(|_| self.partner(value)));
                self.formula.code.value(op, ty, &[&[value], &operands[..]].concat())
            }
            Link::Float(op) => self.float(op, value),
            Link::Convert => {
                let others = self.formula.palette.types.iter().filter(|&&other| other != ty);
                let other = self.formula.dice.among(others.copied()).unwrap_or(ty);
                self.recall_the_limits_of(ty, other);
                self.formula.convert(value, other)
            }
            Link::Detour => {
                let there = self.apply(Link::Convert, value);
                self.formula.convert(there, ty)
            }
            Link::Compare => {
                let operands = self.operands(value, 15);
                self.compare(operands)
            }
            Link::Choose => self.choose(value),
            Link::Idiom => self.idiom(value),
        }
    }

    fn divide(&mut self, op: Division, value: Value) -> Value {
        let (ty, may_trap) = (self.ty(value), self.formula.palette.features.has(Feature::Traps));
        let operands = match may_trap && self.formula.dice.chance(25) {
            true => self.operands(value, 40),
            false => [value, self.divisor(ty)],
        };
        self.divide_safely(op, operands)
    }

    /// Replaces a constant divisor that would trap, unless the program may trap and that takes one dividend.
    fn divide_safely(&mut self, op: Division, operands: [Value; 2]) -> Value {
        let (ty, may_trap) =
            (self.ty(operands[0]), self.formula.palette.features.has(Feature::Traps));
        let is_unfit = |bits: u128| bits == 0 || !may_trap && bits == ty.mask();
        let code = &mut self.formula.code;
        let is_unfit = code.function.as_int(operands[1]).is_some_and(is_unfit);
        let divisor = if is_unfit { code.int(ty, 3) } else { operands[1] };
        code.value(Op::Divide(op), ty, &[operands[0], divisor])
    }

    /// A division is special at an end of the range, and 0 would be of no use.
    fn divisor(&mut self, ty: Type) -> Value {
        if !self.formula.dice.chance(20) {
            return self.constant(ty);
        }
        let lowest = !((ty.mask() / 2) as i128);
        let number = self.formula.dice.pick(&[lowest, lowest, !lowest, -1]);
        self.remember(ty, number)
    }

    fn float(&mut self, op: FloatOp, value: Value) -> Value {
        use FloatOp::*;
        let operands = match op {
            Neg | Abs | Sqrt | Floor | Ceil | Trunc | Nearest => vec![value],
            Fma => [&self.operands(value, 25)[..], &[self.partner(value)]].concat(),
            Copysign => {
                let [magnitude, sign] = self.operands(value, 35);
                let is_given = self.formula.code.function.definition(sign).is_none();
                vec![magnitude, if is_given { sign } else { self.formula.definite(sign) }]
            }
            _ => self.operands(value, 35).into(),
        };
        self.formula.code.float_op(op, &operands)
    }

    fn compare(&mut self, [a, b]: [Value; 2]) -> Value {
        if self.ty(a).is_float() {
            return self.formula.compare_floats(a, b);
        }
        // Half of the comparisons that passes look for are equalities.
        match self.formula.dice.below(8) {
            0 => self.formula.code.compare(Cond::Eq, a, b),
            1 => self.formula.code.compare(Cond::Ne, a, b),
            _ => self.formula.compare_integers(a, b),
        }
    }

    /// The arms are often the numbers that were compared, as in a minimum, a clamp or an absolute value.
    fn choose(&mut self, value: Value) -> Value {
        let (condition, compared) = if self.ty(value) == Type::I1 {
            let number = self.trail.iter().copied().rfind(|&it| self.ty(it) != Type::I1);
            (value, [number.unwrap_or(value); 2])
        } else {
            let compared = self.operands(value, 15);
            (self.compare(compared), compared)
        };
        let mut arms = compared.map(|own| match self.formula.dice.below(10) {
            ..5 => own,
            5 => self.formula.negated(compared[0]),
            6 => self.constant(self.ty(own)),
            _ => self.partner(compared[0]),
        });
        self.formula.dice.shuffle(&mut arms);
        self.formula.code.select(condition, arms[0], arms[1])
    }

    /// `value` and a partner, which comes first `percent` times in a hundred.
    fn operands(&mut self, value: Value, percent: usize) -> [Value; 2] {
        let partner = self.partner(value);
        if self.formula.dice.chance(percent) { [partner, value] } else { [value, partner] }
    }

    /// Draws a second operand to go with `value`.
    fn partner(&mut self, value: Value) -> Value {
        let (ty, other) = (self.ty(value), self.formula.leaves[1]);
        let is_short = self.trail.len() <= 3;
        match self.formula.dice.range(if ty == Type::I1 { 11..=21 } else { 0..=21 }) {
            10 => self.companion(value),
            10..14 if is_short => self.mirrored(value),
            14..17 if let Some(sibling) = self.sibling(value) => sibling,
            14 | 15 if self.ty(other) == ty => other,
            20.. if self.ty(self.trail[0]) == ty => self.trail[0],
            17.. => {
                let code = &self.formula.code;
                let alike = self.trail.iter().copied().filter(|&earlier| code.ty(earlier) == ty);
                self.formula.dice.among(alike).unwrap_or(value)
            }
            _ => self.constant(ty),
        }
    }

    /// Draws another unknown of the type of `value`. If that has been converted, so is this one.
    fn companion(&mut self, value: Value) -> Value {
        let (ty, leaves) = (self.ty(value), self.formula.leaves);
        let is_plain = self.ty(leaves[1]) == ty && self.formula.dice.chance(80);
        if is_plain { leaves[1] } else { self.stranger(ty) }
    }

    /// Converts a leaf other than the start to `ty`.
    fn stranger(&mut self, ty: Type) -> Value {
        let leaf = self.formula.dice.pick(&self.formula.leaves[1..]);
        self.formula.convert(leaf, ty)
    }

    fn recall_the_limits_of(&mut self, from: Type, to: Type) {
        self.origin = Some((to, from)).filter(|_| from != Type::I1 && from != to);
    }

    /// The operation and the operands that made `value`, unless that was made before the chain.
    fn making_of(&self, value: Value) -> Option<(Op, Vec<Value>)> {
        let function = &self.formula.code.function;
        let inst = function.definition(value).filter(|_| !self.formula.leaves.contains(&value))?;
        Some((function.op(inst), function.operands(inst).to_vec()))
    }

    /// Computes `value` again with the two leaves exchanged.
    fn mirrored(&mut self, value: Value) -> Value {
        let leaves = self.formula.leaves;
        if let Some(index) = leaves[..2].iter().position(|&leaf| leaf == value) {
            return leaves[1 - index];
        }
        let Some((op, mut operands)) = self.making_of(value) else { return value };
        // A divisor was chosen to be safe, and so stays.
        let changed = if matches!(op, Op::Divide(_)) { 1 } else { operands.len() };
        operands[..changed].iter_mut().for_each(|operand| *operand = self.mirrored(*operand));
        let ty = self.ty(value);
        self.formula.code.value(op, ty, &operands)
    }

    /// Does something like what made `value`, to the same operand.
    fn sibling(&mut self, value: Value) -> Option<Value> {
        let (op, operands) = self.making_of(value)?;
        let source =
            operands.into_iter().find(|&it| !self.formula.code.function.is_constant(it))?;
        let link = match op {
            Op::Binary(op) => Link::Binary(self.formula.dice.pick(&[op, dual(op)])),
            Op::Float(op) => Link::Float(op),
            Op::Compare(_) | Op::FloatCompare(_) => Link::Compare,
            Op::Convert(_) | Op::FloatConvert(_) => return Some(self.companion(value)),
            _ => return None,
        };
        Some(self.apply(link, source))
    }

    fn shift_count(&mut self, ty: Type) -> Value {
        let (dice, width) = (&mut *self.formula.dice, i128::from(ty.width()));
        let count = match (self.last, dice.below(10)) {
            (Some((_, last @ 1..64)), ..5) => dice.pick(&[last, last, width - last]),
            (_, 5 | 6) => dice.pick(&[1, 1, width - 1, width - 1, 8, 16, width / 2]),
            (_, 7 | 8) => dice.below(width as usize) as i128,
            _ => constants::shift_count(dice, ty),
        };
        self.remember(ty, count)
    }

    fn constant(&mut self, ty: Type) -> Value {
        let dice = &mut *self.formula.dice;
        let origin = self.origin.filter(|&(own, _)| own == ty && dice.chance(50));
        let number = match self.last.filter(|_| dice.chance(30)) {
            _ if let Some((_, from)) = origin => match from.is_int() && ty.is_int() {
                true => constants::boundary(dice, from),
                false => constants::converted(from, constants::critical(dice, from) as u128, ty),
            },
            Some((own, last)) if own == ty || own.is_int() && ty.is_int() => {
                constants::related(dice, ty, last)
            }
            _ => constants::critical(dice, ty),
        };
        self.remember(ty, number)
    }

    fn remember(&mut self, ty: Type, number: i128) -> Value {
        let bits = number as u128 & ty.mask();
        self.last = Some((ty, if ty.is_int() { ty.to_number(bits) } else { number }));
        self.formula.code.int(ty, number)
    }
}
