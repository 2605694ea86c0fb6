//! Generates the operations on floats in a formula. Each works on vectors too.

use phizz_ir::{FloatCond, FloatOp, Op, Shape, Type, Unary, Value};

use super::Formula;
use crate::{Feature, Features};

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Plain(FloatOp),
    /// One of a family of operations.
    Among(&'static [FloatOp]),
    Copysign,
    Choice,
    /// Arithmetic in another precision, between two conversions.
    Detour,
}

pub(super) fn kinds(features: Features) -> [(usize, Kind); 16] {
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
        (function(6), Kind::Plain(Neg)),
        (function(4), Kind::Plain(Abs)),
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
                let sign =
                    if self.code.function.is_constant(sign) { sign } else { self.definite(sign) };
                self.code.float_op(FloatOp::Copysign, &[magnitude, sign])
            }
            Kind::Choice => self.choice(ty, depth),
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

    fn apply(&mut self, op: FloatOp, ty: Type, depth: usize) -> Value {
        let Shape::Fixed { operands: patterns, .. } = Op::Float(op).shape() else {
            unreachable!("it has a fixed shape")
        };
        let mut operands = if patterns.len() == 1 {
            vec![self.of(ty, depth)]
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

    pub(super) fn compare_floats(&mut self, a: Value, b: Value) -> Value {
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
        self.code.float_compare(self.dice.pick(&FloatCond::ALL), a, b)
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
