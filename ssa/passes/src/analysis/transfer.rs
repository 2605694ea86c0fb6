//! Transfer functions for ranges. Given the ranges of the operands, they bound an instruction's result
//! and say which edges a terminator can take.
//!
//! An unknown bit stands for either value, so whatever follows from a range holds however such bits are
//! chosen.

use phizz_ir::{Binary, Block, Conversion, Division, Edge, Function, Op, Type, Unary, Value};

use super::Range;
use crate::optimize::fold::fold;
use crate::plant::{Bug, planted};

/// The range of a result of type `ty`, or `None` if the instruction always traps or is undefined.
pub fn transfer(op: Op, ty: Type, operands: &[Range]) -> Option<Range> {
    Some(match (op, operands) {
        (Op::Pi(cond), &[a, b]) => a.given(cond, b)?,
        _ if let Some(bits) = fold_constants(op, ty, operands) => Range::only(ty, bits),
        (Op::Copy, &[a]) => a,
        (Op::Select, &[condition, a, b]) => {
            condition.constant().map_or_else(|| a.hull(b), |bit| if bit == 1 { a } else { b })
        }
        (Op::Compare(cond), &[a, b]) => {
            a.decide(cond, b).map_or(Range::full(ty), |holds| Range::only(ty, holds.into()))
        }
        (Op::Binary(op), &[a, b]) => binary(op, a, b).unwrap_or(Range::full(ty)),
        (Op::Unary(Unary::Neg), &[a]) if planted(Bug::NegationDropsMin) => {
            negated(a).intersect(Range::new(ty, ty.mask() / 2 + 2, ty.mask() / 2))?
        }
        (Op::Unary(Unary::Neg), &[a]) => negated(a),
        (Op::Unary(Unary::Not), &[a]) => Range::new(ty, !a.ends().1, !a.ends().0),
        (Op::Unary(_), _) => Range::new(ty, 0, ty.width().into()),
        (Op::Divide(op) | Op::DivideUnchecked(op), &[a, b]) => {
            divide(op, a, b.intersect(Range::nonzero(ty))?).unwrap_or(Range::full(ty))
        }
        (Op::Convert(Conversion::Trunc), &[a])
            if a.span() < ty.mask() || planted(Bug::TruncatedRange) =>
        {
            Range::new(ty, a.ends().0, a.ends().1)
        }
        (Op::Convert(conversion @ (Conversion::Zext | Conversion::Sext)), &[a]) => {
            let (least, greatest) = a.bounds(conversion == Conversion::Sext);
            Range::new(ty, fold(op, a.ty(), ty, &[least])?, fold(op, a.ty(), ty, &[greatest])?)
        }
        (Op::Alloc, _) => Range::nonzero(ty),
        _ => Range::full(ty),
    })
}

fn fold_constants(op: Op, ty: Type, operands: &[Range]) -> Option<u128> {
    let mut bits = [0; 3];
    let bits = bits.get_mut(..operands.len())?;
    for (bits, range) in bits.iter_mut().zip(operands) {
        *bits = range.constant()?;
    }
    fold(op, operands.first()?.ty(), ty, bits)
}

/// Calls `work` with the range of each operand, unless one has none. The usual cases need no list.
pub(crate) fn with_operand_ranges<T>(
    operands: &[Value],
    range: impl Fn(Value) -> Option<Range>,
    work: impl FnOnce(&[Range]) -> T,
) -> Option<T> {
    Some(match *operands {
        [a] => work(&[range(a)?]),
        [a, b] => work(&[range(a)?, range(b)?]),
        _ => work(&operands.iter().map(|&operand| range(operand)).collect::<Option<Vec<Range>>>()?),
    })
}

/// Each edge out of `block`, and whether it can be taken when the condition or selector lies in
/// `subject`.
pub(crate) fn possible_edges(
    function: &Function,
    block: Block,
    subject: Range,
) -> impl Iterator<Item = (Edge, bool)> {
    let terminator = function.terminator(block);
    let is_met = move |&case: &_| function.as_int(case).is_some_and(|bits| subject.contains(bits));
    let is_possible =
        move |index: usize| match (function.op(terminator), function.operands(terminator)) {
            (Op::Switch, [_, cases @ ..]) if index == 0 => {
                cases.iter().filter(|case| is_met(case)).count() as u128 <= subject.span()
            }
            (Op::Switch, operands) => is_met(&operands[index]),
            _ => subject.contains((index == 0).into()),
        };
    function
        .cfg()
        .out_edges(block)
        .iter()
        .enumerate()
        .map(move |(index, &edge)| (edge, is_possible(index)))
}

fn negated(a: Range) -> Range {
    Range::new(a.ty(), a.ends().1.wrapping_neg(), a.ends().0.wrapping_neg())
}

/// The range from `low` to `low + span`, or `None` if that would overlap itself.
fn arc(ty: Type, low: u128, span: u128) -> Option<Range> {
    (span <= ty.mask() || planted(Bug::SumNeverWraps))
        .then(|| Range::new(ty, low, low.wrapping_add(span)))
}

fn signed_bounds(a: Range) -> [i128; 2] {
    let ((least, greatest), unused) = (a.bounds(true), 128 - a.ty().width());
    [least, greatest].map(|bits| (bits << unused) as i128 >> unused)
}

/// The range of an operation that is monotone in each signed operand, and so has its extremes at the
/// four corners.
fn from_corners(a: Range, b: Range, op: fn(i128, i128) -> Option<i128>) -> Option<Range> {
    let ([a0, a1], [b0, b1]) = (signed_bounds(a), signed_bounds(b));
    let mut corners = [op(a0, b0)?, op(a0, b1)?, op(a1, b0)?, op(a1, b1)?];
    if planted(Bug::ProductByEnds) {
        [corners[1], corners[2]] = [corners[0], corners[3]];
    }
    corners.sort_unstable();
    arc(a.ty(), corners[0] as u128, corners[3].abs_diff(corners[0]))
}

/// The range of a binary operation, or `None` if nothing is known about it.
fn binary(op: Binary, a: Range, b: Range) -> Option<Range> {
    let (ty, (a_least, a_greatest), (b_least, b_greatest)) =
        (a.ty(), a.bounds(false), b.bounds(false));
    let every_bit_used = u128::MAX.unbounded_shr((a_greatest | b_greatest).leading_zeros());
    let count = || Some((b.constant()? % u128::from(ty.width())) as u32);
    match op {
        Binary::Add => {
            arc(ty, a.ends().0.wrapping_add(b.ends().0), a.span().checked_add(b.span())?)
        }
        Binary::Sub => binary(Binary::Add, a, negated(b)),
        Binary::Mul => from_corners(a, b, i128::checked_mul),
        Binary::And => Some(Range::new(ty, 0, a_greatest.min(b_greatest))),
        Binary::Or => Some(Range::new(ty, a_least.max(b_least), every_bit_used)),
        Binary::Xor if planted(Bug::XorByCorners) => xor_of_corners(a, b),
        Binary::Xor => Some(Range::new(ty, 0, every_bit_used)),
        Binary::Shl => binary(Binary::Mul, a, Range::only(ty, 1 << count()?)),
        Binary::Lshr if planted(Bug::ShiftedEndsSwapped) && signed_bounds(a)[1] < 0 => {
            Some(Range::new(ty, a_greatest >> count()?, a_least >> count()?))
        }
        Binary::Lshr => Some(count().map_or(Range::new(ty, 0, a_greatest), |count| {
            Range::new(ty, a_least >> count, a_greatest >> count)
        })),
        Binary::Ashr if planted(Bug::LongerShiftIsLess) && b_greatest < ty.width().into() => {
            let [least, greatest] = signed_bounds(a);
            Some(Range::new(ty, (least >> b_greatest) as u128, (greatest >> b_least) as u128))
        }
        Binary::Ashr => {
            let ([least, greatest], count) = (signed_bounds(a), count()?);
            Some(Range::new(ty, (least >> count) as u128, (greatest >> count) as u128))
        }
        Binary::Rotl | Binary::Rotr => None,
    }
}

/// The wrong range that a planted bug gives an exclusive or. It tries each operand only with its varying
/// bits all clear and all set.
fn xor_of_corners(a: Range, b: Range) -> Option<Range> {
    let [[a0, a1], [b0, b1]] = [a, b].map(|range| {
        let (least, greatest) = range.bounds(false);
        let varying = u128::MAX.unbounded_shr((least ^ greatest).leading_zeros());
        [least & !varying, greatest | varying]
    });
    let corners = [a0 ^ b0, a0 ^ b1, a1 ^ b0, a1 ^ b1];
    Some(Range::new(a.ty(), *corners.iter().min()?, *corners.iter().max()?))
}

fn divide(op: Division, a: Range, b: Range) -> Option<Range> {
    let (ty, (a_least, a_greatest), (b_least, b_greatest)) =
        (a.ty(), a.bounds(false), b.bounds(false));
    match (op, signed_bounds(a), signed_bounds(b)) {
        (Division::Udiv, ..) => {
            Some(Range::new(ty, a_least / b_greatest, a_greatest / b_least.max(1)))
        }
        (Division::Urem, ..) => Some(Range::new(ty, 0, a_greatest.min(b_greatest - 1))),
        (Division::Sdiv, _, [least, greatest]) if least > 0 || greatest < 0 => {
            from_corners(a, b, i128::checked_div)
        }
        (Division::Sdiv, ..) => None,
        (Division::Srem, [least, greatest], divisors) => {
            let most = (divisors[0].unsigned_abs().max(divisors[1].unsigned_abs()) - 1) as i128;
            Some(Range::new(ty, least.clamp(-most, 0) as u128, greatest.clamp(0, most) as u128))
        }
    }
}
