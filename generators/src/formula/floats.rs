//! Generates the operations on floats in a formula. Each works on vectors too.

use phizz_ir::{FloatCond, FloatOp, Op, Shape, Type, Unary, Value};

use super::Formula;
use crate::{Feature, Features, constants};

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Plain(FloatOp),
    /// One of a family of operations.
    Among(&'static [FloatOp]),
    Copysign,
    Choice,
    /// A choice between a value and the constant that it is compared with.
    Clamp,
    /// Arithmetic in another precision, between two conversions.
    Detour,
    /// One operation twice, each time with a constant, as invites reassociation.
    Chain,
    /// An operation on constants alone, for a compiler to fold.
    Constants,
}

pub(super) fn kinds(features: Features) -> [(usize, Kind); 19] {
    use FloatOp::*;
    let function = |weight: usize| features.weigh(Feature::FloatFunctions, weight);
    // Only a value that is never branched on can have a choice of results.
    let is_never_tested = features.has(Feature::Snippets) || features.has(Feature::Kernels);
    let free = if is_never_tested { features.weigh(Feature::FastMath, function(5)) } else { 0 };
    let odd = features.weigh(Feature::OddFloats, features.weigh(Feature::Snippets, 3));
    [
        (12, Kind::Plain(Add)),
        (10, Kind::Plain(Sub)),
        (10, Kind::Plain(Mul)),
        (7, Kind::Plain(Div)),
        (9, Kind::Choice),
        (9, Kind::Clamp),
        (7, Kind::Chain),
        (function(6), Kind::Constants),
        (function(6), Kind::Plain(Neg)),
        (function(5), Kind::Plain(Abs)),
        (function(3), Kind::Copysign),
        (function(2), Kind::Plain(Sqrt)),
        (function(2), Kind::Plain(Fma)),
        (function(4), Kind::Among(&[Floor, Ceil, Trunc, Nearest])),
        (function(4), Kind::Among(&[Minimum, Maximum])),
        (function(4), Kind::Detour),
        (
            features.weigh(Feature::DerivedOperations, function(1)),
            Kind::Among(&[Round, Canonicalize]),
        ),
        (free, Kind::Among(&[MulAdd, MinNum, MaxNum])),
        (odd, Kind::Plain(Rem)),
    ]
}

impl Formula<'_, '_, '_> {
    pub(super) fn float_operation(&mut self, ty: Type, depth: usize) -> Value {
        match self.dice.weighted(&self.palette.float_kinds) {
            Kind::Plain(op) => self.apply(op, ty, depth),
            Kind::Among(family) => {
                let op = self.dice.pick(family);
                self.apply(op, ty, depth)
            }
            Kind::Copysign => {
                let [magnitude, sign] = self.pair(ty, depth);
                let is_safe = sign == magnitude || self.code.function.is_constant(sign);
                let sign = if is_safe { sign } else { self.definite(sign) };
                self.code.float_op(FloatOp::Copysign, &[magnitude, sign])
            }
            Kind::Choice => self.choice(ty, depth),
            Kind::Clamp => self.clamp(ty, depth),
            Kind::Chain => {
                let (op, start) =
                    (self.dice.pick(&[FloatOp::Add, FloatOp::Mul]), self.of(ty, depth));
                (0..2).fold(start, |so_far, _| {
                    let constant = self.constant(ty);
                    self.code.float_op(op, &[so_far, constant])
                })
            }
            Kind::Constants => self.of_constants(ty),
            Kind::Detour => {
                let other =
                    ty.with_lane(if ty.lane() == Type::F64 { Type::F32 } else { Type::F64 });
                let [a, b] = self.pair(ty, depth).map(|operand| self.convert(operand, other));
                let b = if self.dice.chance(30) { self.constant(other) } else { b };
                let op = self.dice.pick(&[FloatOp::Add, FloatOp::Sub, FloatOp::Mul, FloatOp::Div]);
                let result = if self.dice.chance(20) { a } else { self.code.float_op(op, &[a, b]) };
                self.convert(result, ty)
            }
        }
    }

    fn clamp(&mut self, ty: Type, depth: usize) -> Value {
        use FloatCond::*;
        // Passes know most of a float that was an integer: it is no NaN, and no negative zero.
        let integer = self.dice.among(self.palette.types.iter().copied().filter(|ty| ty.is_int()));
        let source = integer.filter(|_| self.dice.chance(65)).map_or(ty, |it| ty.with_lane(it));
        let value = self.of(source, depth);
        let [value, bound] = [self.convert(value, ty), self.constant(ty)];
        let cond = self.dice.pick(&[Olt, Ogt, Olt, Ogt, Ole, Oge]);
        let is_within = self.code.float_compare(cond, value, bound);
        self.code.select(is_within, value, bound)
    }

    /// A zero, an infinity or a NaN that is known only when the program runs. Arithmetic seldom makes one.
    pub(crate) fn special(&mut self, ty: Type) -> Value {
        let kind = ty.float_kind().expect("it is a float");
        let [first, second] = [(); 2].map(|()| {
            let magnitude = self.dice.pick(&[0, 0, 0, kind.infinity(), kind.nan()]);
            self.code.function.int(ty, magnitude | self.dice.pick(&[0, kind.sign_bit()]))
        });
        let other = if self.dice.chance(50) { second } else { self.leaf(ty) };
        let condition = self.of(Type::I1, 1);
        self.code.select(condition, first, other)
    }

    /// Compares `value` with a zero or an infinity, as a guard before a division does.
    pub(crate) fn test_for_special(&mut self, value: Value) -> Value {
        use FloatCond::*;
        let (ty, bound) = (self.code.ty(value), self.dice.pick(&[0.0, 0.0, -0.0, f64::INFINITY]));
        let bound = self.code.float(ty, bound);
        self.code.float_compare(
            self.dice.pick(&[Oeq, Oeq, Une, Une, Olt, Ogt, Ole, Oge]),
            value,
            bound,
        )
    }

    /// Two operations on `value` that differ only in the sign or the last bit of a constant.
    pub(crate) fn near_twins(&mut self, value: Value) -> [Value; 2] {
        use FloatOp::*;
        let ty = self.code.ty(value);
        let kind = ty.float_kind().expect("it is a float");
        let bits = if self.dice.chance(40) { 0 } else { constants::float(self.dice, kind) };
        let other = if self.dice.chance(70) {
            bits ^ kind.sign_bit()
        } else {
            constants::neighbour(self.dice, kind, bits)
        };
        let op = self.dice.pick(&[Add, Mul, Mul, Div, Copysign, Minimum, Maximum]);
        [bits, other].map(|bits| {
            let constant = self.code.function.int(ty, bits);
            self.code.float_op(op, &[value, constant])
        })
    }

    /// Folders go wrong at ties, at zeros, and between a number and its opposite.
    pub(crate) fn of_constants(&mut self, ty: Type) -> Value {
        use FloatOp::*;
        let kind = ty.float_kind().expect("it is a float");
        let bits = match self.dice.below(3) {
            0 => kind.nearest(self.dice.pick(&[0.0, -0.0])),
            1 => kind.nearest(self.dice.below(8) as f64 - 3.5),
            _ => constants::float(self.dice, kind),
        };
        let [own, opposite] =
            [bits, bits ^ kind.sign_bit()].map(|it| self.code.function.int(ty, it));
        match self.dice.below(4) {
            0 => self
                .code
                .float_op(self.dice.pick(&[Neg, Abs, Sqrt, Floor, Ceil, Trunc, Nearest]), &[own]),
            1 => {
                self.code.float_op(self.dice.pick(&[Add, Mul, Minimum, Maximum]), &[own, opposite])
            }
            2 => {
                let condition = self.of(ty.with_lane(Type::I1), 1);
                self.code.select(condition, own, opposite)
            }
            _ => {
                // An integer that is halfway between two floats, or just beside that.
                let power = 1_i128 << self.dice.range(54..=62);
                let near_tie = power + (power >> kind.precision()) + self.dice.pick(&[-1, 0, 1]);
                let integer = self.code.int(ty.with_lane(Type::I64), near_tie);
                self.convert(integer, ty)
            }
        }
    }

    fn apply(&mut self, op: FloatOp, ty: Type, depth: usize) -> Value {
        let Shape::Fixed { operands: patterns, .. } = Op::Float(op).shape() else {
            unreachable!("it has a fixed shape")
        };
        let mut operands = if patterns.len() == 1 {
            let operand = self.of(ty, depth);
            vec![if self.dice.chance(15) { self.negated(operand) } else { operand }]
        } else {
            self.pair(ty, depth).into()
        };
        operands.extend((patterns.len() == 3).then(|| self.operand(ty, depth)));
        self.code.float_op(op, &operands)
    }

    pub(super) fn negated(&mut self, value: Value) -> Value {
        let ty = self.code.ty(value);
        match ty.float_kind() {
            None => self.code.unary(Unary::Neg, value),
            Some(_)
                if self.palette.features.has(Feature::FloatFunctions) && self.dice.chance(70) =>
            {
                self.code.float_op(FloatOp::Neg, &[value])
            }
            Some(_) => {
                let zero = self.code.float(ty, self.dice.pick(&[0.0, -0.0]));
                self.code.float_op(FloatOp::Sub, &[zero, value])
            }
        }
    }

    pub(crate) fn compare_floats(&mut self, a: Value, b: Value) -> Value {
        use FloatCond::*;
        let (features, ty) = (self.palette.features, self.code.ty(a));
        if features.has(Feature::DerivedOperations)
            && features.has(Feature::FloatFunctions)
            && self.dice.chance(8)
        {
            // Whether a NaN signals is free too, so a test takes both kinds or neither.
            let classes = self.dice.below(256) << 2 | self.dice.pick(&[0, 3]);
            let classes = self.code.int(ty.with_lane(Type::I16), classes as i128);
            return self.code.value(Op::FloatClass, ty.with_lane(Type::I1), &[a, classes]);
        }
        // Source languages have six comparisons, and `!`.
        let conds =
            self.dice.pick::<&[FloatCond]>(&[&[Oeq, Une, Olt, Ole, Ogt, Oge], &FloatCond::ALL]);
        let holds = self.code.float_compare(self.dice.pick(conds), a, b);
        if self.dice.chance(12) { self.code.unary(Unary::Not, holds) } else { holds }
    }

    /// `value`, with a fixed number in place of a NaN, so that all its bits are known.
    pub(crate) fn definite(&mut self, value: Value) -> Value {
        let ty = self.code.ty(value);
        let Some(kind) = ty.float_kind() else { return value };
        let (is_nan, stand_in) = (
            self.code.float_compare(FloatCond::Uno, value, value),
            self.code.function.int(ty, kind.nearest(1234.5)),
        );
        self.code.select(is_nan, stand_in, value)
    }
}
