//! Interval arithmetic for numbers of up to 64 bits, with both unsigned and signed bounds.
//!
//! Proofs rest on this arithmetic, so it shares no code with the compiler's range analysis. A test
//! checks it on every interval of a three-bit type.

use phizz_ir::{Binary, Cond, Conversion, Derived, Division, Flags, Op, Type, Unary};

/// The least and greatest values, inclusive.
pub(super) type Ends = (i128, i128);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Interval {
    ty: Type,
    /// The unsigned bounds, and then the signed bounds.
    views: [Ends; 2],
}

const UNSIGNED: bool = false;
const SIGNED: bool = true;

fn limits(ty: Type, is_signed: bool) -> Ends {
    let least = -(i128::from(is_signed) << (ty.width() - 1));
    (least, least + ty.mask() as i128)
}

impl Interval {
    pub(super) fn exists_for(ty: Type) -> bool {
        (1..=64).contains(&ty.width()) && !ty.is_float()
    }

    fn from_views(ty: Type, view: impl FnMut(bool) -> Ends) -> Interval {
        Interval { ty, views: [UNSIGNED, SIGNED].map(view) }
    }

    pub(super) fn full(ty: Type) -> Interval {
        Interval::from_views(ty, |is_signed| limits(ty, is_signed))
    }

    pub(super) fn only(ty: Type, bits: u128) -> Interval {
        Interval::wrapping(ty, (bits as i128, bits as i128))
    }

    pub(super) fn nonzero(ty: Type) -> Interval {
        Interval::wrapping(ty, (1, ty.mask() as i128))
    }

    /// An interval that contains every number from `least` to `most`, truncated to the type's width.
    pub(super) fn wrapping(ty: Type, (least, most): Ends) -> Interval {
        Interval::from_views(ty, |is_signed| {
            let all @ (min, max) = limits(ty, is_signed);
            let low = min + (least.wrapping_sub(min) & ty.mask() as i128);
            let span = most.checked_sub(least).filter(|&span| span <= max - low);
            span.map_or(all, |span| (low, low + span))
        })
    }

    pub(super) fn ends(self, is_signed: bool) -> Ends {
        self.views[usize::from(is_signed)]
    }

    pub(super) fn constant(self) -> Option<u128> {
        let (least, most) = self.ends(UNSIGNED);
        (least == most).then_some(least as u128)
    }

    pub(super) fn hull(self, other: Interval) -> Interval {
        Interval::from_views(self.ty, |is_signed| {
            let (ours, theirs) = (self.ends(is_signed), other.ends(is_signed));
            (ours.0.min(theirs.0), ours.1.max(theirs.1))
        })
    }

    /// Moves each bound that `other` exceeds to the type's limit, so an interval can widen only
    /// four times.
    pub(super) fn widened(self, other: Interval) -> Interval {
        Interval::from_views(self.ty, |is_signed| {
            let ((least, most), theirs) = (self.ends(is_signed), other.ends(is_signed));
            let (min, max) = limits(self.ty, is_signed);
            (if theirs.0 < least { min } else { least }, if theirs.1 > most { max } else { most })
        })
    }

    /// The intersection, or `None` if it is sure to be empty.
    pub(super) fn meet(self, other: Interval) -> Option<Interval> {
        let overlap = |a: Interval, b: Interval| {
            let both = Interval::from_views(a.ty, |is_signed| {
                let (ours, theirs) = (a.ends(is_signed), b.ends(is_signed));
                (ours.0.max(theirs.0), ours.1.min(theirs.1))
            });
            both.views.iter().all(|(least, most)| least <= most).then_some(both)
        };
        // The signed bounds may tighten the unsigned ones, and the other way round.
        let both = overlap(self, other)?;
        both.views.into_iter().map(|ends| Interval::wrapping(self.ty, ends)).try_fold(both, overlap)
    }

    /// Narrows `self` to the values `x` for which `x cond y` can hold with some `y` in `other`.
    pub(super) fn given(self, cond: Cond, other: Interval) -> Option<Interval> {
        let (mut left, is_signed) = (self, cond.is_signed());
        let ((least, most), theirs) = (self.ends(is_signed), other.ends(is_signed));
        left.views[usize::from(is_signed)] = match cond {
            Cond::Eq => return self.meet(other),
            Cond::Ne => return other.constant().map_or(Some(self), |bits| self.without(bits)),
            Cond::Slt | Cond::Ult => (least, theirs.1 - 1),
            Cond::Sle | Cond::Ule => (least, theirs.1),
            Cond::Sgt | Cond::Ugt => (theirs.0 + 1, most),
            Cond::Sge | Cond::Uge => (theirs.0, most),
        };
        self.meet(left)
    }

    /// Removes the value `bits`. This has an effect only if that value is a bound.
    pub(super) fn without(self, bits: u128) -> Option<Interval> {
        self.meet(Interval::from_views(self.ty, |is_signed| {
            let (least, most) = self.ends(is_signed);
            let gone = Interval::only(self.ty, bits).ends(is_signed).0;
            (least + i128::from(least == gone), most - i128::from(most == gone))
        }))
    }

    /// An interval for the result of `op`, where that is not poison because of its `flags`.
    pub(super) fn promised(op: Op, flags: Flags, ty: Type, operands: &[Interval]) -> Interval {
        let views = [(Flags::NUW, UNSIGNED), (Flags::NSW, SIGNED)];
        let unwrapped = views.into_iter().filter_map(|(promise, is_signed)| {
            flags.contains(promise).then_some(())?;
            let ((least, most), (min, max)) =
                (unwrapped(op, is_signed, operands)?, limits(ty, is_signed));
            (least.max(min) <= most.min(max))
                .then(|| Interval::wrapping(ty, (least.max(min), most.min(max))))
        });
        unwrapped.fold(Interval::of(op, ty, operands), |all, next| all.meet(next).unwrap_or(all))
    }

    /// Whether all operands in these intervals keep `promise` of `op`.
    pub(super) fn keep(op: Op, promise: Flags, ty: Type, operands: &[Interval]) -> bool {
        let is_signed = promise == Flags::NSW;
        let (min, max) = limits(ty, is_signed);
        matches!(promise, Flags::NSW | Flags::NUW)
            && unwrapped(op, is_signed, operands)
                .is_some_and(|(least, most)| min <= least && most <= max)
    }

    /// An interval for the result of `op`, given the intervals of its operands.
    pub(super) fn of(op: Op, ty: Type, operands: &[Interval]) -> Interval {
        let in_view = |is_signed: bool| {
            let ends = result_ends(op, is_signed, operands);
            ends.map_or(Interval::full(ty), |ends| Interval::wrapping(ty, ends))
        };
        match (op, operands) {
            (Op::Select, &[condition, a, b]) => {
                condition.constant().map_or(a.hull(b), |bit| if bit == 1 { a } else { b })
            }
            _ => in_view(UNSIGNED).meet(in_view(SIGNED)).unwrap_or(Interval::full(ty)),
        }
    }
}

/// The bounds of an operation that is monotone in each operand, found from the four corners.
fn corners(a: Ends, b: Ends, op: fn(i128, i128) -> Option<i128>) -> Option<Ends> {
    let all = [op(a.0, b.0)?, op(a.0, b.1)?, op(a.1, b.0)?, op(a.1, b.1)?];
    Some((all.into_iter().min()?, all.into_iter().max()?))
}

/// The bounds of the exact result, if `op` is one whose promise not to wrap is about that.
fn unwrapped(op: Op, is_signed: bool, operands: &[Interval]) -> Option<Ends> {
    use Binary::{Add, Mul, Sub};
    matches!(op, Op::Binary(Add | Sub | Mul) | Op::Convert(Conversion::Trunc)).then_some(())?;
    result_ends(op, is_signed, operands)
}

/// The bounds of the result before it wraps, from the operands' signed or unsigned bounds. It is
/// `None` if those bounds tell nothing.
fn result_ends(op: Op, is_signed: bool, operands: &[Interval]) -> Option<Ends> {
    let (first, last) = (operands[0], operands[operands.len() - 1]);
    let (a, b, width) = (first.ends(is_signed), last.ends(is_signed), first.ty.width().into());
    let counts = match last.ends(UNSIGNED) {
        (least, most) if least / width == most / width => (least % width, most % width),
        _ => (0, width - 1),
    };
    let every_bit_used = || (1 << (128 - (a.1 | b.1).leading_zeros())) - 1;
    match (op, is_signed) {
        (Op::Binary(Binary::Add) | Op::PtrAdd, _) => corners(a, b, i128::checked_add),
        (Op::Binary(Binary::Sub), _) => corners(a, b, i128::checked_sub),
        (Op::Binary(Binary::Mul), _) => corners(a, b, i128::checked_mul),
        (Op::Binary(Binary::Shl), _) => corners(a, counts, |a, count| a.checked_mul(1 << count)),
        (Op::Binary(Binary::Lshr), UNSIGNED) | (Op::Binary(Binary::Ashr), SIGNED) => {
            corners(a, counts, |a, count| Some(a >> count))
        }
        (Op::Binary(Binary::And), UNSIGNED) => Some((0, a.1.min(b.1))),
        (Op::Binary(Binary::Or), UNSIGNED) => Some((a.0.max(b.0), every_bit_used())),
        (Op::Binary(Binary::Xor), UNSIGNED) => Some((0, every_bit_used())),
        (Op::Derived(Derived::Smin), SIGNED) | (Op::Derived(Derived::Umin), UNSIGNED) => {
            Some((a.0.min(b.0), a.1.min(b.1)))
        }
        (Op::Derived(Derived::Smax), SIGNED) | (Op::Derived(Derived::Umax), UNSIGNED) => {
            Some((a.0.max(b.0), a.1.max(b.1)))
        }
        (Op::Derived(Derived::Abs), SIGNED) => Some((0, a.0.abs().max(a.1.abs()))),
        (Op::Unary(Unary::Neg), _) => Some((-a.1, -a.0)),
        (Op::Unary(Unary::Not), _) => Some((!a.1, !a.0)),
        (Op::Unary(Unary::Clz | Unary::Ctz | Unary::Popcnt), _) => Some((0, width)),
        (Op::Compare(cond), _) => {
            let may_hold = |cond: Cond| i128::from(first.given(cond, last).is_some());
            Some((1 - may_hold(cond.negated()), may_hold(cond))).filter(|ends| ends.0 <= ends.1)
        }
        (Op::Convert(Conversion::Zext), UNSIGNED)
        | (Op::Convert(Conversion::Sext), SIGNED)
        | (Op::Convert(Conversion::Trunc), _) => Some(a),
        (Op::Divide(op) | Op::DivideUnchecked(op), _)
            if op.is_signed() == is_signed && last.ends(UNSIGNED).0 > 0 =>
        {
            let most = b.0.abs().max(b.1.abs()) - 1;
            match op {
                Division::Srem | Division::Urem => Some((a.0.clamp(-most, 0), a.1.clamp(0, most))),
                _ if b.0 > 0 || b.1 < 0 => corners(a, b, i128::checked_div),
                _ => None,
            }
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::super::term::compute;
    use super::*;

    const I3: Type = Type::Int(3);

    fn holds(interval: Interval, bits: u128) -> bool {
        interval.hull(Interval::only(interval.ty, bits)) == interval
    }

    /// Every wrapping range of three-bit numbers, with its members.
    fn arcs() -> Vec<(Interval, Vec<u128>)> {
        let arc = |(least, most)| {
            let numbers = (least..=most).map(|number| number as u128 & 7);
            (Interval::wrapping(I3, (least, most)), numbers.collect())
        };
        (0..8)
            .flat_map(|least| (least..least + 8).map(move |most| (least, most)))
            .map(arc)
            .collect()
    }

    fn check(op: Op, (a, x): (Interval, u128), (b, y): (Interval, u128)) {
        let wider = Type::Int(a.ty.width().min(62) as u8 + 2);
        let (ty, count) = match op {
            Op::Binary(_) | Op::Divide(_) | Op::DivideUnchecked(_) => (a.ty, 2),
            Op::Derived(Derived::Smin | Derived::Smax | Derived::Umin | Derived::Umax) => (a.ty, 2),
            Op::Unary(_) | Op::Derived(Derived::Abs) => (a.ty, 1),
            Op::Compare(_) => (Type::I1, 2),
            Op::Convert(Conversion::Trunc) => (Type::Int(2), 1),
            Op::Convert(Conversion::Zext | Conversion::Sext) if wider != a.ty => (wider, 1),
            _ => return,
        };
        let Some(bits) = compute(op.into(), a.ty, ty, &[x, y][..count]) else { return };
        assert!(holds(Interval::of(op, ty, &[a, b][..count]), bits), "{op:?} {a:?} {b:?} {x} {y}");
        let may_wrap =
            matches!(op, Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl));
        for promise in [Flags::NSW, Flags::NUW].into_iter().filter(|_| may_wrap) {
            let is_right = match compute(op.with(promise), a.ty, ty, &[x, y]) {
                Some(_) => holds(Interval::promised(op, promise, ty, &[a, b]), bits),
                None => !Interval::keep(op, promise, ty, &[a, b]),
            };
            assert!(is_right, "{op:?} {promise:?} {a:?} {b:?} {x} {y}");
        }
        if let (Op::Compare(cond), 1) = (op, bits) {
            assert!(a.given(cond, b).is_some_and(|left| holds(left, x)), "{op:?} {a:?} {b:?}");
        }
    }

    #[test]
    fn no_result_of_three_bits_is_left_out() {
        let members =
            || arcs().into_iter().flat_map(|(arc, all)| all.into_iter().map(move |x| (arc, x)));
        for (a, b) in members().flat_map(|a| members().map(move |b| (a, b))) {
            assert!(holds(a.0.widened(b.0), a.1) && holds(a.0.widened(b.0), b.1));
            Op::ALL.iter().for_each(|&op| check(op, a, b));
        }
    }

    #[test]
    fn nor_is_any_near_the_limits_of_64_bits() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut member = || {
            let mut near =
                || (random.i128(-2..3) << [0, 6, 62, 63][random.usize(..4)]) + random.i128(-2..3);
            let mut three = [near(), near(), near()];
            three.sort_unstable();
            (Interval::wrapping(Type::I64, (three[0], three[2])), u128::from(three[1] as u64))
        };
        for _ in 0..20_000 {
            let (a, b) = (member(), member());
            Op::ALL.iter().for_each(|&op| check(op, a, b));
        }
    }
}
