//! Generates *formulas*: expressions of any type of number, scalar or vector, over some given values.
//!
//! A formula is defined on every input. A NaN's bits are free, so wherever a float's bits could decide
//! anything else, a NaN is first replaced by a fixed one.

mod chain;
mod floats;
mod integers;
mod vectors;

pub(crate) use chain::Chain;
use phizz_ir::{Builder, FloatConversion, FloatKind, Op, Type, Value};

use crate::dice::Dice;
use crate::{Feature, Features, constants};

/// The types and the odds that some formulas share. As in swarm testing, most kinds of operation are left
/// out, so that the rest meet more often.
#[derive(Clone)]
pub(crate) struct Palette {
    pub(crate) features: Features,
    /// The scalar types. There is an integer among them, and no `i1`.
    pub(crate) types: Vec<Type>,
    integer_kinds: Vec<(usize, integers::Kind)>,
    float_kinds: Vec<(usize, floats::Kind)>,
    vector_kinds: Vec<(usize, vectors::Kind)>,
    /// The percentage of values that are computed in another type and then converted.
    conversions: usize,
    /// The percentage of vectors that come from moving lanes about.
    rearrangements: usize,
    /// The percentage of second operands that are related to the first.
    relatives: usize,
    /// The percentage of pairs of floats that are both negated.
    negations: usize,
}

pub(crate) struct Formula<'f, 'a, 'data> {
    pub(crate) dice: &'f mut Dice<'a, 'data>,
    pub(crate) code: &'f mut Builder,
    pub(crate) palette: &'f Palette,
    /// The values to compute with. There is at least one, and none is a pointer.
    pub(crate) leaves: &'f [Value],
}

/// Keeps a few of `all`, or now and then every one.
fn a_few<T: Copy>(dice: &mut Dice<'_, '_>, all: &[(usize, T)]) -> Vec<(usize, T)> {
    match dice.pick(&[2, 3, 3, 4, 6, 0]) {
        0 => all.to_vec(),
        count => (0..count).map(|_| (1, dice.weighted(all))).collect(),
    }
}

impl Palette {
    /// `integers` are the program's integer types.
    pub(crate) fn draw(dice: &mut Dice<'_, '_>, features: Features, integers: &[Type]) -> Palette {
        let mut types = Vec::from_iter(integers.iter().copied().filter(|&ty| ty != Type::I1));
        if features.has(Feature::FloatFunctions) {
            types.extend(dice.pick::<&[Type]>(&[
                &[Type::F32],
                &[Type::F64],
                &[Type::F32, Type::F64],
            ]));
        } else if features.has(Feature::Floats) {
            types.push(Type::F64);
        }
        if features.has(Feature::OddFloats) && features.has(Feature::Snippets) {
            types.push(Type::Float(dice.pick(&[
                FloatKind::F16,
                FloatKind::Bf16,
                if features.has(Feature::X87Floats) { FloatKind::F80 } else { FloatKind::F128 },
                FloatKind::F128,
            ])));
        }
        Palette {
            features,
            types,
            integer_kinds: a_few(dice, &integers::kinds(features)),
            float_kinds: a_few(dice, &floats::kinds(features)),
            vector_kinds: a_few(dice, &vectors::KINDS),
            conversions: dice.pick(&[4, 4, 15, 35]),
            rearrangements: dice.pick(&[20, 40, 60]),
            relatives: dice.pick(&[10, 25, 50]),
            negations: dice.pick(&[0, 8, 35]),
        }
    }

    /// The same types, for chains that have these features.
    pub(crate) fn with(&self, features: Features) -> Palette {
        Palette { features, ..self.clone() }
    }

    pub(crate) fn float_type(&self, dice: &mut Dice<'_, '_>) -> Option<Type> {
        dice.among(self.types.iter().copied().filter(|ty| ty.is_float()))
    }

    /// Draws a type of vector. Most fill a 128-bit register, and the rest are shorter or longer.
    pub(crate) fn vector_type(&self, dice: &mut Dice<'_, '_>) -> Type {
        let lane = dice.pick(&self.types);
        let filling = (128 / lane.width() as usize).clamp(2, 16);
        let count = dice.pick(&[filling, filling, filling, filling, 2, 4, 4, 8, 3]);
        lane.times(count).expect("there is such a vector")
    }

    /// Draws a float or a vector, if the program has either.
    pub(crate) fn wide_type(&self, dice: &mut Dice<'_, '_>) -> Option<Type> {
        let has_vectors = self.features.has(Feature::Vectors);
        let float = self.float_type(dice).filter(|_| !has_vectors || dice.chance(50));
        float.or_else(|| has_vectors.then(|| self.vector_type(dice)))
    }
}

impl Formula<'_, '_, '_> {
    /// A value of type `ty`, from up to `depth` levels of operations.
    pub(crate) fn of(&mut self, ty: Type, depth: usize) -> Value {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(ty) };
        if ty.is_vector() && self.dice.chance(self.palette.rearrangements) {
            self.rearranged(ty, depth)
        } else if ty.lane() == Type::I1 {
            self.condition(ty, depth)
        } else if let Some(vector) = self
            .vector_leaf()
            .filter(|_| !ty.is_vector() && self.dice.chance(self.palette.rearrangements))
        {
            let vector = self.of(self.code.ty(vector).with_lane(ty), depth);
            self.convert(vector, ty)
        } else if self.dice.chance(self.palette.conversions) {
            let other = self.sibling(ty);
            let value = self.of(other, depth);
            self.convert(value, ty)
        } else if ty.float_kind().is_some() {
            self.float_operation(ty, depth)
        } else {
            self.integer_operation(ty, depth)
        }
    }

    /// Whether a lane may be poison. In a snippet it is only returned, so that is still defined.
    fn may_make_poison(&self) -> bool {
        self.palette.features.has(Feature::Snippets) && self.palette.features.has(Feature::Promises)
    }

    /// Draws a type with the same shape as `ty`.
    fn sibling(&mut self, ty: Type) -> Type {
        ty.with_lane(self.dice.pick(&self.palette.types))
    }

    fn vector_leaf(&mut self) -> Option<Value> {
        self.dice.among(self.leaves.iter().copied().filter(|&leaf| self.code.ty(leaf).is_vector()))
    }

    pub(crate) fn leaf(&mut self, ty: Type) -> Value {
        let alike = self.leaves.iter().copied().filter(|&leaf| self.code.ty(leaf) == ty);
        match self.dice.among(alike).filter(|_| !self.dice.chance(self.palette.conversions / 2)) {
            Some(leaf) => leaf,
            None if ty.is_vector() && self.vector_leaf().is_none() => self.built(ty),
            None => {
                let other = self.dice.pick(self.leaves);
                self.convert(other, ty)
            }
        }
    }

    pub(crate) fn constant(&mut self, ty: Type) -> Value {
        if ty.is_vector() && self.dice.chance(50) {
            let lanes = Vec::from_iter(ty.lanes().map(|lane| self.constant(lane)));
            return self.code.vector(&lanes);
        }
        // An infinity or a NaN would swallow whatever it meets, so most floats in the code are tame.
        let number = match ty.float_kind() {
            Some(kind) if self.dice.chance(35) => constants::tame_float(self.dice, kind) as i128,
            Some(kind) if self.dice.chance(25) => self.dice.pick(&[0, 0, kind.sign_bit()]) as i128,
            _ => constants::interesting(self.dice, ty),
        };
        self.code.int(ty, number)
    }

    fn operand(&mut self, ty: Type, depth: usize) -> Value {
        match self.dice.below(10) {
            ..4 => self.leaf(ty),
            4..7 => self.constant(ty),
            _ => self.of(ty, depth),
        }
    }

    /// Two operands. The second is often the first, or one that the first was made from, so that they cancel.
    fn pair(&mut self, ty: Type, depth: usize) -> [Value; 2] {
        let first = self.of(ty, depth);
        let relative = self.dice.chance(self.palette.relatives).then(|| self.relative(first));
        let second = relative.unwrap_or_else(|| self.operand(ty, depth));
        let pair = if self.dice.chance(20) { [second, first] } else { [first, second] };
        if ty.float_kind().is_none() || !self.dice.chance(self.palette.negations) {
            return pair;
        }
        pair.map(
            |value| if self.code.function.is_constant(value) { value } else { self.negated(value) },
        )
    }

    fn relative(&mut self, value: Value) -> Value {
        let function = &self.code.function;
        // The operands of a leaf may not be available here.
        let made = function.definition(value).filter(|_| !self.leaves.contains(&value));
        let parts = made.map_or(&[][..], |inst| function.operands(inst)).iter().copied();
        let alike = parts.filter(|&part| function.ty(part) == function.ty(value));
        self.dice.among(alike.chain([value])).expect("it is its own relative")
    }

    /// Compares two numbers of type `ty`. Returns the answer, and the numbers.
    fn comparison(&mut self, ty: Type, depth: usize) -> (Value, [Value; 2]) {
        let [a, b] = self.pair(ty, depth);
        (
            if ty.float_kind().is_some() {
                self.compare_floats(a, b)
            } else {
                self.compare_integers(a, b)
            },
            [a, b],
        )
    }

    /// An `i1`, or a vector of them.
    fn condition(&mut self, ty: Type, depth: usize) -> Value {
        if depth > 0 && self.dice.chance(25) {
            return self.logic(ty, depth);
        }
        let like_a_leaf = self.code.ty(self.dice.pick(self.leaves)).lane();
        let compared =
            if like_a_leaf == Type::I1 { self.sibling(ty) } else { ty.with_lane(like_a_leaf) };
        self.comparison(compared, depth).0
    }

    /// A `select`. It often chooses between what it compares, as a minimum or a clamp does.
    fn choice(&mut self, ty: Type, depth: usize) -> Value {
        let (condition, mut arms) = if self.dice.chance(50) {
            self.comparison(ty, depth)
        } else {
            let shape = if self.dice.chance(20) { Type::I1 } else { ty.with_lane(Type::I1) };
            (self.of(shape, depth.max(1)), self.pair(ty, depth))
        };
        if self.dice.chance(30) {
            arms[1] =
                if self.dice.chance(50) { self.negated(arms[0]) } else { self.operand(ty, 0) };
        }
        self.dice.shuffle(&mut arms);
        self.code.select(condition, arms[0], arms[1])
    }

    /// Makes a `to` of `value`, in one of the ways that there are.
    pub(crate) fn convert(&mut self, value: Value, to: Type) -> Value {
        use FloatConversion::*;
        let (from, is_signed) = (self.code.ty(value), self.dice.chance(60));
        if from == to {
            return value;
        } else if from.with_lane(Type::I1) != to.with_lane(Type::I1) {
            return self.reshape(value, to);
        }
        let op = match (from.float_kind(), to.float_kind()) {
            (None, None) => return self.code.resize(value, to, is_signed),
            _ if !self.palette.features.has(Feature::FloatFunctions) => {
                return self.by_comparing(value, to);
            }
            (Some(_), Some(_)) if from.width() == to.width() => {
                let wider = self.convert(value, to.with_lane(Type::F32));
                return self.convert(wider, to);
            }
            (Some(_), Some(_)) if from.width() < to.width() => Extend,
            (Some(_), Some(_)) => Narrow,
            _ if from.width() == to.width() && from.width() <= 64 && self.dice.chance(25) => {
                let value = self.definite(value);
                return self.code.bitcast(value, to);
            }
            (Some(_), None) if to.lane() == Type::I1 => return self.by_comparing(value, to),
            (Some(_), None) => [ToUnsigned, ToSigned][usize::from(is_signed)],
            (None, Some(_)) => [FromUnsigned, FromSigned][usize::from(is_signed)],
        };
        self.code.value(Op::FloatConvert(op), to, &[value])
    }

    /// Chooses between two constants by testing `value`, which needs no conversion.
    fn by_comparing(&mut self, value: Value, to: Type) -> Value {
        let (from, arms) = (self.code.ty(value), [self.constant(to), self.constant(to)]);
        let bound = self.constant(from);
        let holds = if from.float_kind().is_some() {
            self.compare_floats(value, bound)
        } else {
            self.compare_integers(value, bound)
        };
        if to.lane() == Type::I1 { holds } else { self.code.select(holds, arms[0], arms[1]) }
    }

    /// An integer that changes whenever `value` does, as far as the program's features allow.
    pub(crate) fn digest(&mut self, value: Value) -> Value {
        let ty = self.code.ty(value);
        let bits = match ty.float_kind() {
            Some(_) if !self.palette.features.has(Feature::FloatFunctions) => {
                self.by_comparing(value, ty.with_lane(Type::I64))
            }
            Some(_) => {
                let definite = self.definite(value);
                self.code.bitcast(definite, ty.as_bits())
            }
            None => value,
        };
        if ty.is_vector() { self.weighted_sum(bits) } else { bits }
    }
}
