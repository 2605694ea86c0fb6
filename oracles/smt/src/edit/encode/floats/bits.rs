//! Encodes what can be told of a float from its bits, with no arithmetic on floats.

use phizz_ir::{FloatClasses, FloatCond, FloatKind, FloatOp};
use z3::ast::{BV, Bool};

use crate::connectives::any_of;
use crate::edit::encode::{is_zero, number};
use crate::edit::floats::plain_nan;

#[derive(Clone)]
pub(super) struct Float {
    pub(super) kind: FloatKind,
    pub(super) bits: BV,
}

impl Float {
    pub(super) fn with(&self, bits: BV) -> Float {
        Float { kind: self.kind, bits }
    }

    pub(super) fn constant(&self, bits: u128) -> BV {
        number(bits, self.kind.width())
    }

    /// The sign bit in its place, with zeros below it.
    pub(super) fn sign(&self) -> BV {
        self.bits.bvand(self.constant(self.kind.sign_bit()))
    }

    pub(super) fn magnitude(&self) -> BV {
        self.bits.bvand(self.constant(self.kind.sign_bit() - 1))
    }

    pub(super) fn negated(&self) -> Float {
        self.with(self.bits.bvxor(self.constant(self.kind.sign_bit())))
    }

    pub(super) fn exponent(&self) -> BV {
        let top = self.kind.width() - 2;
        self.bits.extract(top, top + 1 - self.kind.exponent_width())
    }

    /// The bits after the point.
    pub(super) fn fraction(&self) -> BV {
        self.bits.extract(self.kind.precision() - 2, 0)
    }

    fn has_bit(&self, index: u32) -> Bool {
        !is_zero(&self.bits.extract(index, index))
    }

    pub(super) fn is_negative(&self) -> Bool {
        self.has_bit(self.kind.width() - 1)
    }

    pub(super) fn is_proper(&self) -> Bool {
        match self.kind {
            FloatKind::F80 => is_zero(&self.exponent()).xor(self.has_bit(63)),
            _ => Bool::from_bool(true),
        }
    }

    pub(super) fn is_zero(&self) -> Bool {
        is_zero(&self.magnitude())
    }

    pub(super) fn is_subnormal(&self) -> Bool {
        is_zero(&self.exponent()) & !is_zero(&self.fraction())
    }

    pub(super) fn is_finite(&self) -> Bool {
        !is_zero(&self.exponent().bvnot())
    }

    pub(super) fn is_infinite(&self) -> Bool {
        !self.is_finite() & is_zero(&self.fraction())
    }

    pub(super) fn is_nan(&self) -> Bool {
        !self.is_finite() & !is_zero(&self.fraction())
    }

    pub(super) fn is_signalling(&self) -> Bool {
        self.is_nan() & !self.has_bit(self.kind.precision() - 2)
    }

    /// Whether it is in one of `classes`, which are the bits of a [`FloatClasses`].
    pub(super) fn is_in(&self, classes: &BV) -> Bool {
        let has = |class: FloatClasses| {
            let index = class.bits().ilog2();
            !is_zero(&classes.extract(index, index))
        };
        let signed = |steps_from_zero: u32| {
            let negative = FloatClasses::NEGATIVE_ZERO.bits() >> steps_from_zero;
            let positive = FloatClasses::POSITIVE_ZERO.bits() << steps_from_zero;
            let [negative, positive] =
                [negative, positive].map(|class| has(FloatClasses::from_bits_retain(class)));
            self.is_negative().ite(&negative, &positive)
        };
        let rows = [
            (self.is_nan(), has(FloatClasses::QUIET_NAN)),
            (self.is_signalling(), has(FloatClasses::SIGNALLING_NAN)),
            (self.is_infinite(), signed(3)),
            (self.is_subnormal(), signed(1)),
            (self.is_zero(), signed(0)),
        ];
        rows.iter().fold(signed(2), |otherwise, (is_it, is_in)| is_it.ite(is_in, &otherwise))
    }

    /// An unsigned number that is in the order of the floats, where -0.0 is below 0.0.
    fn rank(&self) -> BV {
        self.is_negative().ite(&self.bits.bvnot(), &self.negated().bits)
    }

    pub(super) fn compare(&self, cond: FloatCond, other: &Float) -> Bool {
        let has = |outcome: FloatCond| Bool::from_bool(cond as u8 & outcome as u8 != 0);
        let is_equal = self.bits.eq(&other.bits) | self.is_zero() & other.is_zero();
        let unequal =
            self.rank().bvult(other.rank()).ite(&has(FloatCond::Olt), &has(FloatCond::Ogt));
        let ordered = is_equal.ite(&has(FloatCond::Oeq), &unequal);
        (self.is_nan() | other.is_nan()).ite(&has(FloatCond::Uno), &ordered)
    }

    /// The result of one of the exact minima and maxima, which may be any NaN where it is a NaN.
    pub(super) fn extreme(&self, op: FloatOp, other: &Float) -> BV {
        let (a, b) = (&self.bits, &other.bits);
        let is_less = self.rank().bvult(other.rank());
        let wants_less = matches!(op, FloatOp::Minimum | FloatOp::MinimumNum);
        let ordered = if wants_less { is_less.ite(a, b) } else { is_less.ite(b, a) };
        let (for_own_nan, for_other_nan) =
            if matches!(op, FloatOp::Minimum | FloatOp::Maximum) { (a, b) } else { (b, a) };
        self.is_nan().ite(for_own_nan, &other.is_nan().ite(for_other_nan, &ordered))
    }

    /// The number rounded toward zero and held to an integer's range, and whether it was in that range.
    pub(super) fn truncated(&self, width: u32, is_signed: bool) -> (BV, Bool) {
        let (point, exponent_width) = (self.kind.precision() - 1, self.kind.exponent_width());
        let (wide, bias) = (width + point + exponent_width, (1 << (exponent_width - 1)) - 1);
        let exponent = self.exponent().zero_ext(width + point);
        let significand = number(1, wide - point).concat(self.fraction());
        let shifted = significand.bvshl(exponent.bvsub(number(bias, wide)));
        let size = exponent
            .bvult(number(bias, wide))
            .ite(&number(0, width), &shifted.extract(width + point - 1, point));
        let most = (u128::MAX >> (128 - width)) >> u32::from(is_signed);
        let deepest = if is_signed { most + 1 } else { 0 };
        let limit = self.is_negative().ite(&number(deepest, width), &number(most, width));
        let fits = self.is_finite()
            & exponent.bvult(number(bias + u128::from(width), wide))
            & size.bvule(&limit);
        let held = fits.ite(&size, &self.is_nan().ite(&number(0, width), &limit));
        (self.is_negative().ite(&held.bvneg(), &held), fits)
    }
}

/// The NaN that arithmetic on `operands` makes.
pub(super) fn nan_from(operands: &[Float], kind: FloatKind) -> BV {
    let [signalling, quiet] = [true, false].map(|it| number(plain_nan(kind, it), kind.width()));
    any_of(&Vec::from_iter(operands.iter().map(Float::is_signalling))).ite(&signalling, &quiet)
}

/// Whether `op` gives a NaN. For `fma` that is any operand's doing, or the product's, or the sum's.
pub(super) fn makes_nan(op: FloatOp, operands: &[Float]) -> Bool {
    let (a, b) = (&operands[0], &operands[operands.len().min(2) - 1]);
    let is_bad_product = || a.is_zero() & b.is_infinite() | a.is_infinite() & b.is_zero();
    let are_opposed = || a.is_negative().xor(b.is_negative());
    let is_invalid = match op {
        FloatOp::MinimumNum | FloatOp::MaximumNum => return a.is_nan() & b.is_nan(),
        FloatOp::Add => a.is_infinite() & b.is_infinite() & are_opposed(),
        FloatOp::Sub => a.is_infinite() & b.is_infinite() & !are_opposed(),
        FloatOp::Mul => is_bad_product(),
        FloatOp::Div => a.is_zero() & b.is_zero() | a.is_infinite() & b.is_infinite(),
        FloatOp::Rem => a.is_infinite() | b.is_zero(),
        FloatOp::Sqrt => a.is_negative() & !a.is_zero(),
        FloatOp::Fma => {
            let (is_huge, c) = (a.is_infinite() | b.is_infinite(), &operands[2]);
            is_bad_product() | is_huge & c.is_infinite() & are_opposed().xor(c.is_negative())
        }
        _ => Bool::from_bool(false),
    };
    operands.iter().fold(is_invalid, |so_far, operand| so_far | operand.is_nan())
}
