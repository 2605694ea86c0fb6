//! Computes what can be told of a float from its bits, with no arithmetic on floats.

use phizz_ir::{FloatClasses, FloatCond, FloatKind, FloatOp, Op, Operation};

use super::diagram::{Bit, Metered};
use super::words::{Word, constant, inverted, sign};
use crate::edit::floats::Step;

impl Metered<'_> {
    /// The result of `step` on operands of `kind`, if it only compares or moves their bits.
    pub(super) fn float(&mut self, step: Step, kind: FloatKind, operands: &[Word]) -> Option<Word> {
        let (a, b) = (&operands[0][..], &operands[operands.len() - 1][..]);
        let with_sign = |sign: Bit| [magnitude(a), &[sign]].concat();
        let op = match step {
            Step::Exact(Operation { op, .. }) if kind != FloatKind::F80 => op,
            Step::Excluding(_) if kind != FloatKind::F80 => return Some(a.to_vec()),
            _ => return None,
        };
        Some(match op {
            Op::Float(FloatOp::Neg) => with_sign(!sign(a)),
            Op::Float(FloatOp::Abs) => with_sign(Bit::NO),
            Op::Float(FloatOp::Copysign) => with_sign(sign(b)),
            Op::FloatClass => {
                vec![self.is_in(FloatClasses::from_bits_truncate(constant(b)? as u16), kind, a)?]
            }
            Op::FloatCompare(cond) => vec![self.compare_floats(cond, kind, a, b)?],
            _ => return None,
        })
    }

    /// Whether `float` is in one of `classes`. An `f80` may be in none.
    pub(super) fn is_in(
        &mut self,
        classes: FloatClasses,
        kind: FloatKind,
        float: &[Bit],
    ) -> Option<Bit> {
        (kind != FloatKind::F80).then_some(())?;
        let (fraction, exponent) = magnitude(float).split_at(kind.precision() as usize - 1);
        let has_fraction = self.any(fraction.iter().copied());
        let (is_large, is_finite) =
            (self.any(exponent.iter().copied()), self.any(inverted(exponent)));
        let has = |class: FloatClasses| Bit::of(classes.intersects(class));
        // The classes of each sign lie in order of size, away from the two zeros.
        let [zero, subnormal, normal, infinite] = [0, 1, 2, 3].map(|steps: u32| {
            let negative =
                FloatClasses::from_bits_retain(FloatClasses::NEGATIVE_ZERO.bits() >> steps);
            let positive =
                FloatClasses::from_bits_retain(FloatClasses::POSITIVE_ZERO.bits() << steps);
            self.choose(sign(float), has(negative), has(positive))
        });
        let nan = self.choose(
            sign(fraction),
            has(FloatClasses::QUIET_NAN),
            has(FloatClasses::SIGNALLING_NAN),
        );
        let (small, special) =
            (self.choose(has_fraction, subnormal, zero), self.choose(has_fraction, nan, infinite));
        let finite = self.choose(is_large, normal, small);
        Some(self.choose(is_finite, finite, special))
    }

    fn compare_floats(
        &mut self,
        cond: FloatCond,
        kind: FloatKind,
        a: &[Bit],
        b: &[Bit],
    ) -> Option<Bit> {
        let has = |outcome: FloatCond| Bit::of(cond as u8 & outcome as u8 != 0);
        let nans =
            [self.is_in(FloatClasses::NAN, kind, a)?, self.is_in(FloatClasses::NAN, kind, b)?];
        let sizes = self.bitwise(Self::or, magnitude(a), magnitude(b));
        let (differ, is_nonzero) = (self.differ(a, b), self.any(sizes));
        let is_smaller = self.compare(phizz_ir::Cond::Ult, magnitude(a), magnitude(b));
        let (signs_differ, is_nearer) = (self.xor(sign(a), sign(b)), self.xor(is_smaller, sign(a)));
        let is_less = self.choose(signs_differ, sign(a), is_nearer);
        let (is_unequal, unequal) = (
            self.and(differ, is_nonzero),
            self.choose(is_less, has(FloatCond::Olt), has(FloatCond::Ogt)),
        );
        let (is_unordered, ordered) =
            (self.any(nans), self.choose(is_unequal, unequal, has(FloatCond::Oeq)));
        Some(self.choose(is_unordered, has(FloatCond::Uno), ordered))
    }
}

fn magnitude(float: &[Bit]) -> &[Bit] {
    &float[..float.len() - 1]
}
