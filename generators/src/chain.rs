//! Generates *chains*: a few operations in a row on one value, most of them with a constant.
//!
//! Algebra that combines two operations is usually right except at one end of a range. So the constants are near those
//! ends and near each other, and a chain starts at an argument, which [inputs can aim at](crate::inputs).

use phizz_ir::{Binary, Builder, Cond, Division, Op, Pattern, Type, Unary, Value};

use crate::counting::any_cond;
use crate::dice::Dice;
use crate::vocabulary::{derived_operation, dual};
use crate::{Feature, Features, constants};

#[derive(Clone, Copy)]
enum Link {
    Binary(Binary),
    Unary(Unary),
    Divide(Division),
    Derived,
    /// A trip through a narrower type and back.
    Narrow,
}

pub(crate) struct Chain<'c, 'a, 'data> {
    code: &'c mut Builder,
    dice: &'c mut Dice<'a, 'data>,
    features: Features,
    ty: Type,
    /// Where it starts, and a value that now and then takes the place of a constant.
    start: Value,
    other: Value,
    /// The constant of the last link.
    last: Option<i128>,
}

impl<'c, 'a, 'data> Chain<'c, 'a, 'data> {
    pub(crate) fn new(
        code: &'c mut Builder,
        dice: &'c mut Dice<'a, 'data>,
        features: Features,
        [start, other]: [Value; 2],
    ) -> Self {
        Chain { ty: code.ty(start), code, dice, features, start, other, last: None }
    }

    pub(crate) fn value(mut self) -> Value {
        let length = self.dice.pick(&[2, 2, 2, 3]);
        self.links(length)
    }

    /// Compares a short chain with something.
    pub(crate) fn condition(mut self) -> Value {
        let length = self.dice.pick(&[1, 1, 2]);
        let value = self.links(length);
        let (cond, zero) = (any_cond(self.dice), self.code.int(self.ty, 0));
        let (cond, other) = match self.dice.below(10) {
            ..3 => (self.dice.pick(&[Cond::Eq, Cond::Ne, cond]), zero),
            3..6 => (cond, self.dice.pick(&[self.start, self.other])),
            _ => (cond, self.constant(|_| true)),
        };
        self.code.compare(cond, value, other)
    }

    fn links(&mut self, length: usize) -> Value {
        let (mut value, mut link) = (self.start, self.link());
        for _ in 0..length {
            value = self.apply(link, value);
            link = match (link, self.dice.below(10)) {
                (_, ..2) => link,
                (Link::Binary(op), 2..5) => Link::Binary(dual(op)),
                _ => self.link(),
            };
        }
        value
    }

    fn link(&mut self) -> Link {
        use Binary::*;
        let weigh = |feature: Feature, weight: usize| self.features.weigh(feature, weight);
        let (shifts, divisions) = (weigh(Feature::Shifts, 2), weigh(Feature::Division, 2));
        self.dice.weighted(&[
            (4, Link::Binary(Add)),
            (4, Link::Binary(Sub)),
            (4, Link::Binary(Mul)),
            (2, Link::Binary(And)),
            (2, Link::Binary(Or)),
            (2, Link::Binary(Xor)),
            (shifts, Link::Binary(Shl)),
            (shifts, Link::Binary(Lshr)),
            (shifts, Link::Binary(Ashr)),
            (3, Link::Unary(Unary::Neg)),
            (2, Link::Unary(Unary::Not)),
            (2 * divisions, Link::Divide(Division::Sdiv)),
            (divisions, Link::Divide(Division::Udiv)),
            (divisions, Link::Divide(Division::Srem)),
            (divisions, Link::Divide(Division::Urem)),
            (weigh(Feature::DerivedOperations, 5), Link::Derived),
            (weigh(Feature::NarrowInts, 2), Link::Narrow),
        ])
    }

    fn apply(&mut self, link: Link, value: Value) -> Value {
        let ty = self.ty;
        match link {
            Link::Binary(op) if self.dice.chance(20) => self.code.binary(op, value, self.other),
            Link::Binary(op @ (Binary::Shl | Binary::Lshr | Binary::Ashr)) => {
                let same = self.last.filter(|last| (1..ty.width().into()).contains(last));
                let same = same.filter(|_| self.dice.chance(50));
                let count = same.unwrap_or_else(|| constants::shift_count(self.dice, ty));
                self.code.binary_with(op, value, *self.last.insert(count))
            }
            Link::Binary(op) => {
                let constant = self.constant(|_| true);
                let is_turned = op == Binary::Sub && self.dice.chance(50);
                let [lhs, rhs] = if is_turned { [constant, value] } else { [value, constant] };
                self.code.binary(op, lhs, rhs)
            }
            Link::Unary(op) => self.code.unary(op, value),
            Link::Divide(op) => {
                let may_trap = self.features.has(Feature::Traps);
                let divisor = self.constant(|bits| bits != 0 && (may_trap || bits != ty.mask()));
                self.code.value(Op::Divide(op), ty, &[value, divisor])
            }
            Link::Derived => {
                let (op, count) = derived_operation(self.dice, Pattern::Int);
                let operands = [value, self.constant(|_| true), self.constant(|_| true)];
                self.code.value(op, ty, &operands[..count])
            }
            Link::Narrow => {
                let types = [Type::I8, Type::I16, Type::I32].into_iter();
                let narrow = self.dice.among(types.filter(|it| it.width() < ty.width()));
                let part = self.code.resize(value, narrow.unwrap_or(Type::I1), false);
                self.code.resize(part, ty, self.dice.chance(50))
            }
        }
    }

    /// Draws a constant whose bits `is_allowed` accepts, or else 3.
    fn constant(&mut self, is_allowed: impl Fn(u128) -> bool) -> Value {
        let number = match (self.last, self.dice.below(10)) {
            (Some(last), ..4) => {
                self.dice.pick(&[last, last, last, -last, !last, last + 1, last - 1])
            }
            (_, 7..) => constants::extreme(self.dice, self.ty),
            (_, 6) => constants::boundary(self.dice, self.ty),
            _ => constants::interesting(self.dice, self.ty),
        };
        let bits = Some(number as u128 & self.ty.mask()).filter(|&bits| is_allowed(bits));
        let number = self.ty.to_number(bits.unwrap_or(3));
        self.code.int(self.ty, *self.last.insert(number))
    }
}
