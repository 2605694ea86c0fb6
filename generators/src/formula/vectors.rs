//! Generates the operations that make vectors, move their lanes, and take them apart.

use phizz_ir::{Binary, Constant, Op, Reduction, Type, Value, VectorOp};

use super::Formula;
use crate::Feature;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Shuffle,
    /// A shuffle from a vector of another length.
    Resize,
    Insert,
    Splat,
    Build,
    Cast,
}

pub(super) const KINDS: [(usize, Kind); 6] = [
    (10, Kind::Shuffle),
    (3, Kind::Resize),
    (6, Kind::Insert),
    (3, Kind::Splat),
    (2, Kind::Build),
    (3, Kind::Cast),
];

#[derive(Clone, Copy)]
enum Mask {
    Random,
    Reverse,
    Broadcast,
    /// Each lane stays where it is, and comes from either vector.
    Blend,
    Interleave,
    EveryOther,
    /// A stretch of the two vectors in a row.
    Window,
}

impl Formula<'_, '_, '_> {
    pub(super) fn rearranged(&mut self, ty: Type, depth: usize) -> Value {
        match self.dice.weighted(&self.palette.vector_kinds) {
            Kind::Shuffle => {
                let sources = self.pair(ty, depth);
                self.shuffle(sources, ty)
            }
            Kind::Resize => {
                let count =
                    self.dice.pick(&[ty.lane_count().div_ceil(2), (2 * ty.lane_count()).min(16)]);
                let sources = self.pair(ty.lane().times(count).unwrap_or(ty), depth);
                self.shuffle(sources, ty)
            }
            Kind::Insert => {
                let (vector, lane) = (self.operand(ty, depth), self.of(ty.lane(), depth));
                let index = self.code.int(Type::I32, self.dice.below(ty.lane_count()) as i128);
                self.code.value(Op::Vector(VectorOp::Insert), ty, &[vector, lane, index])
            }
            Kind::Cast if let Some(other) = self.same_size(ty) => {
                let value = self.of(other, depth);
                let value = self.definite(value);
                self.code.bitcast(value, ty)
            }
            Kind::Splat | Kind::Cast => {
                let lane = self.of(ty.lane(), depth);
                self.code.value(Op::Vector(VectorOp::Splat), ty, &[lane])
            }
            Kind::Build => self.built(ty),
        }
    }

    pub(super) fn built(&mut self, ty: Type) -> Value {
        let lanes = Vec::from_iter(ty.lanes().map(|lane| self.operand(lane, 0)));
        self.code.vector(&lanes)
    }

    /// Draws another type with as many bits as `ty`.
    fn same_size(&mut self, ty: Type) -> Option<Type> {
        let (total, can_cast) = (ty.total_width(), |lane: Type| lane.width() <= 64);
        let cut = |&lane: &Type| match total / lane.width() {
            _ if !total.is_multiple_of(lane.width()) || !can_cast(lane) => None,
            1 => Some(lane),
            count => lane.times(count as usize).filter(|_| count <= 16),
        };
        let is_allowed = can_cast(ty.lane())
            && (self.palette.features.has(Feature::FloatFunctions)
                || !self.palette.features.has(Feature::Floats));
        self.dice.among(
            self.palette.types.iter().filter_map(cut).filter(|&other| other != ty && is_allowed),
        )
    }

    fn shuffle(&mut self, [a, b]: [Value; 2], ty: Type) -> Value {
        use Mask::*;
        let length = self.code.ty(a).lane_count();
        let (mask, start) = (
            self.dice
                .pick(&[Random, Random, Reverse, Broadcast, Blend, Interleave, EveryOther, Window]),
            self.dice.below(length),
        );
        let has_gaps = self.may_make_poison() && self.dice.chance(20);
        let index = |lane: usize| {
            let index = match mask {
                Random => self.dice.below(2 * length),
                Reverse => length - 1 - lane % length,
                Broadcast => start,
                Blend => lane + length * self.dice.below(2),
                Interleave => start / 2 * 2 + lane / 2 + length * (lane % 2),
                EveryOther => 2 * lane + start % 2,
                Window => start + lane,
            };
            let is_poison = has_gaps && self.dice.chance(25);
            let index = if is_poison {
                Constant::Poison
            } else {
                Constant::Int((index % (2 * length)) as u128)
            };
            self.code.function.constant(Type::I32, index)
        };
        let operands = Vec::from_iter([a, b].into_iter().chain((0..ty.lane_count()).map(index)));
        self.code.value(Op::Vector(VectorOp::Shuffle), ty, &operands)
    }

    /// Makes a `to` of `value`, which has another number of lanes.
    pub(super) fn reshape(&mut self, value: Value, to: Type) -> Value {
        let from = self.code.ty(value);
        let reshaped = match (from.is_vector(), to.is_vector()) {
            (true, true) => self.shuffle([value; 2], to.with_lane(from.lane())),
            (true, false) if self.dice.chance(60) => {
                self.code.extract(value, self.dice.below(from.lane_count()))
            }
            (true, false) => self.reduce(value),
            (false, _) => {
                self.code.value(Op::Vector(VectorOp::Splat), to.with_lane(from), &[value])
            }
        };
        self.convert(reshaped, to)
    }

    fn reduce(&mut self, vector: Value) -> Value {
        use Reduction::*;
        let lane = self.code.ty(vector).lane();
        let reduction = match lane.is_float() {
            true => self.dice.pick(&[Fadd, Fmul, Minimum, Maximum]),
            false => self.dice.pick(&[Add, Add, Mul, And, Or, Xor, Smin, Smax, Umin, Umax]),
        };
        let start = matches!(reduction, Fadd | Fmul).then(|| self.operand(lane, 0));
        self.code.value(
            Op::Reduce(reduction),
            lane,
            &Vec::from_iter(start.into_iter().chain([vector])),
        )
    }

    /// Adds up the lanes, each times an odd number of its own, so that exchanging two changes the sum.
    pub(super) fn weighted_sum(&mut self, vector: Value) -> Value {
        let ty = self.code.ty(vector);
        let weights = Vec::from_iter(
            (0..ty.lane_count()).map(|lane| self.code.int(ty.lane(), 2 * lane as i128 + 1)),
        );
        let weights = self.code.vector(&weights);
        let weighted = self.code.binary(Binary::Mul, vector, weights);
        self.code.value(Op::Reduce(Reduction::Add), ty.lane(), &[weighted])
    }
}
