//! Ranges of integers, as arcs of the circle that a type's values wrap around (Navas, Schachte,
//! Søndergaard and Stuckey, "Signedness-Agnostic Program Analysis").
//!
//! An arc needs no sign, and the anti-range "not 0 to 5" is just the arc from 6 around to -1. A range
//! is never empty, so an operation whose result could be empty returns an `Option`.

use phizz_ir::{Cond, Constant, Function, Type, Value};

/// The numbers from `low` up to `high`, inclusive. It wraps if `high` is below `low`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    ty: Type,
    /// The width of `ty`, which nearly every operation needs.
    width: u8,
    low: u128,
    high: u128,
}

impl Range {
    #[inline]
    pub fn new(ty: Type, low: u128, high: u128) -> Range {
        Range::full(ty).with_ends(low, high)
    }

    /// Another range of the same type.
    #[inline]
    fn with_ends(self, low: u128, high: u128) -> Range {
        let mask = self.mask();
        let (low, high) =
            if high.wrapping_sub(low) & mask == mask { (0, mask) } else { (low, high) };
        Range { low: low & mask, high: high & mask, ..self }
    }

    #[inline]
    pub fn full(ty: Type) -> Range {
        Range { ty, width: ty.width() as u8, low: 0, high: ty.mask() }
    }

    #[inline]
    pub fn only(ty: Type, bits: u128) -> Range {
        Range { low: bits & ty.mask(), high: bits & ty.mask(), ..Range::full(ty) }
    }

    pub fn nonzero(ty: Type) -> Range {
        Range::new(ty, 1, ty.mask())
    }

    /// The range of `value` without any analysis, which is full unless the value is a constant.
    #[inline]
    pub fn of(function: &Function, value: Value) -> Range {
        let ty = function.ty(value);
        match function.as_constant(value) {
            Some(Constant::Int(bits)) => Range::only(ty, bits),
            Some(Constant::Symbol(_) | Constant::Slot(_)) => Range::nonzero(ty),
            _ => Range::full(ty),
        }
    }

    pub fn ty(self) -> Type {
        self.ty
    }

    pub fn ends(self) -> (u128, u128) {
        (self.low, self.high)
    }

    /// The size of the range minus one, which fits even when the range is full.
    #[inline]
    pub fn span(self) -> u128 {
        self.offset(self.high)
    }

    #[inline]
    fn mask(self) -> u128 {
        Type::Int(self.width).mask()
    }

    /// The bits to flip to turn signed order into unsigned order. There are none if `is_signed` is false.
    #[inline]
    fn bias(self, is_signed: bool) -> u128 {
        if is_signed { self.mask() / 2 + 1 } else { 0 }
    }

    #[inline]
    fn offset(self, bits: u128) -> u128 {
        bits.wrapping_sub(self.low) & self.mask()
    }

    #[inline]
    pub fn is_full(self) -> bool {
        self.span() == self.mask()
    }

    #[inline]
    pub fn constant(self) -> Option<u128> {
        (self.low == self.high).then_some(self.low)
    }

    #[inline]
    pub fn contains(self, bits: u128) -> bool {
        self.offset(bits) <= self.span()
    }

    #[inline]
    pub fn covers(self, other: Range) -> bool {
        self.is_full()
            || self
                .offset(other.low)
                .checked_add(other.span())
                .is_some_and(|end| end <= self.span())
    }

    /// The least and the greatest number in the range, in signed or unsigned order.
    #[inline]
    pub fn bounds(self, is_signed: bool) -> (u128, u128) {
        let bias = self.bias(is_signed);
        if self.low ^ bias <= self.high ^ bias && !self.is_full() {
            self.ends()
        } else {
            (bias, self.mask() ^ bias)
        }
    }

    /// The smallest range that covers both.
    pub fn hull(self, other: Range) -> Range {
        if self.covers(other) {
            return self;
        } else if other.covers(self) {
            return other;
        }
        let candidates =
            [self.with_ends(self.low, other.high), self.with_ends(other.low, self.high)];
        let covering = candidates
            .into_iter()
            .filter(|candidate| candidate.covers(self) && candidate.covers(other));
        covering.min_by_key(|candidate| candidate.span()).unwrap_or(Range::full(self.ty))
    }

    /// The smallest range that covers the numbers in both, or `None` if there are no such numbers.
    pub fn intersect(self, other: Range) -> Option<Range> {
        match (self.contains(other.low), other.contains(self.low)) {
            _ if other.covers(self) => Some(self),
            _ if self.covers(other) => Some(other),
            (true, true) => Some(if other.span() < self.span() { other } else { self }),
            (true, false) => Some(self.with_ends(other.low, self.high)),
            (false, true) => Some(self.with_ends(self.low, other.high)),
            (false, false) => None,
        }
    }

    /// Narrows the range to cover the numbers `x` for which `x cond y` holds with some `y` in `other`.
    pub fn given(self, cond: Cond, other: Range) -> Option<Range> {
        let ((least, greatest), min) =
            (other.bounds(cond.is_signed()), self.bias(cond.is_signed()));
        let max = self.mask() ^ min;
        let (low, high) = match cond {
            Cond::Eq => other.ends(),
            Cond::Ne if other.constant().is_some() => {
                (least.wrapping_add(1), least.wrapping_sub(1))
            }
            Cond::Ne => (min, max),
            Cond::Slt | Cond::Ult => (min, (greatest != min).then(|| greatest.wrapping_sub(1))?),
            Cond::Sle | Cond::Ule => (min, greatest),
            Cond::Sgt | Cond::Ugt => ((least != max).then(|| least.wrapping_add(1))?, max),
            Cond::Sge | Cond::Uge => (least, max),
        };
        self.intersect(self.with_ends(low, high))
    }

    /// The outcome of `x cond y`, if it is the same for every `x` in this range and `y` in `other`.
    pub fn decide(self, cond: Cond, other: Range) -> Option<bool> {
        if self.is_full() && other.is_full() {
            return None;
        }
        let [may_hold, may_fail] =
            [cond, cond.negated()].map(|cond| self.given(cond, other).is_some());
        (may_hold != may_fail).then_some(may_hold)
    }
}
