//! Draws loop counters that run from one constant to another in a given number of trips.

use phizz_interpreter::arithmetic;
use phizz_ir::{Cond, Op, Type};

use crate::constants;
use crate::dice::Dice;

/// A loop that goes on while `counter cond limit`.
#[derive(Clone, Copy)]
pub(crate) struct Count {
    pub(crate) start: i128,
    pub(crate) step: i128,
    pub(crate) cond: Cond,
    pub(crate) limit: i128,
}

pub(crate) fn any_cond(dice: &mut Dice<'_, '_>) -> Cond {
    let conds =
        Op::ALL.iter().filter_map(|&op| if let Op::Compare(cond) = op { Some(cond) } else { None });
    dice.among(conds).expect("the table has comparisons")
}

impl Count {
    /// Draws a random start, step and test, and keeps them if a dry run ends after `trips` trips. The
    /// counter may wrap on the way.
    pub(crate) fn draw(
        dice: &mut Dice<'_, '_>,
        ty: Type,
        trips: usize,
        tests_old_value: bool,
    ) -> Count {
        let stride = dice.weighted(&[
            (68, Stride::Small),
            (14, Stride::Interesting),
            (18, Stride::Wrapping),
        ]);
        let first = usize::from(!tests_old_value);
        let is_on_time = |&Count { start, step, cond, limit }: &Count| {
            let stops_after =
                (first..=trips).find(|&trip| !holds(cond, ty, start + step * trip as i128, limit));
            // Wrapping is interesting only under an ordering test, so `ne` is rejected there.
            stops_after.is_some_and(|trip| trip + 1 >= trips)
                && !matches!((stride, cond), (Stride::Wrapping, Cond::Ne))
        };
        let mut attempt = || {
            let (start, step) = stride.draw(dice, ty);
            let limit = start + step * trips as i128 + dice.pick(&[0, 0, 1, -1]);
            Count { start, step, cond: any_cond(dice), limit }
        };
        let (first_attempt, others) = (attempt(), if stride == Stride::Wrapping { 12 } else { 2 });
        let mut attempts =
            [first_attempt].into_iter().chain(std::iter::repeat_with(attempt).take(others));
        let end = first_attempt.start + first_attempt.step * trips as i128;
        attempts.find(is_on_time).unwrap_or(Count { cond: Cond::Ne, limit: end, ..first_attempt })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Stride {
    Small,
    Interesting,
    /// The step is so large that the counter wraps within a few trips.
    Wrapping,
}

impl Stride {
    /// Draws a start and a step.
    fn draw(self, dice: &mut Dice<'_, '_>, ty: Type) -> (i128, i128) {
        let has_start = self == Stride::Wrapping || dice.chance(40);
        let start = if has_start { constants::interesting(dice, ty) } else { 0 };
        let step = match self {
            Stride::Small => dice.pick(&[1, 1, 1, -1, -1, 2, -3]),
            Stride::Interesting => constants::interesting(dice, ty),
            Stride::Wrapping => ty.mask() as i128 / 101 * dice.range(20..=80) as i128,
        };
        (start, step)
    }
}

pub(crate) fn holds(cond: Cond, ty: Type, a: i128, b: i128) -> bool {
    arithmetic::compare(cond, ty, a as u128 & ty.mask(), b as u128 & ty.mask())
}
