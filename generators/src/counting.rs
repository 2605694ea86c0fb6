//! Counters that run between constants.

use phizz_ir::{Cond, Op, Type};

use crate::constants;
use crate::dice::Dice;

const TESTS_TRIED: usize = 3;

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
    /// Any start, step and test will do if a dry run ends on time, wrapping or not.
    pub(crate) fn draw(
        dice: &mut Dice<'_, '_>,
        ty: Type,
        trips: usize,
        tests_old_value: bool,
    ) -> Count {
        let start = if dice.chance(40) { constants::interesting(dice, ty) } else { 0 };
        let step = match dice.weighted(&[(70, 0), (15, 1), (15, 2)]) {
            0 => dice.pick(&[1, 1, 1, -1, -1, 2, -3]),
            1 => constants::interesting(dice, ty),
            // It wraps within a few trips.
            _ => (ty.mask() as i128 / dice.range(3..=7) as i128) * dice.pick(&[1, -1]),
        };
        let end = start + step * trips as i128;
        let first = usize::from(!tests_old_value);
        let is_on_time = |&(cond, limit): &(Cond, i128)| {
            let stops_after =
                (first..=trips).find(|&trip| !holds(cond, ty, start + step * trip as i128, limit));
            stops_after.is_some_and(|trip| trip + 1 >= trips)
        };
        let mut tests = (0..TESTS_TRIED).map(|_| (any_cond(dice), end + dice.pick(&[0, 0, 1, -1])));
        let (cond, limit) = tests.find(is_on_time).unwrap_or((Cond::Ne, end));
        Count { start, step, cond, limit }
    }
}

fn holds(cond: Cond, ty: Type, a: i128, b: i128) -> bool {
    let [a, b] = [a, b].map(|number| number as u128 & ty.mask());
    let order = if cond.is_signed() { ty.to_number(a).cmp(&ty.to_number(b)) } else { a.cmp(&b) };
    match cond {
        Cond::Eq => order.is_eq(),
        Cond::Ne => order.is_ne(),
        Cond::Slt | Cond::Ult => order.is_lt(),
        Cond::Sle | Cond::Ule => order.is_le(),
        Cond::Sgt | Cond::Ugt => order.is_gt(),
        Cond::Sge | Cond::Uge => order.is_ge(),
    }
}
