//! Answers the questions about addresses whose answers may depend on where objects lie.

use phizz_ir::{Cond, Semantics};

use super::{Kind, Memory};

impl Memory<'_> {
    /// Whether `address` and `address + step` both lie in one object or at its end. The answer is
    /// `None` for a dead object, whose size is not kept, and for an address that belongs to no object.
    pub(crate) fn stays_in_bounds(&self, address: u64, step: i64) -> Option<bool> {
        let (object, offset) = self.split(address);
        match self.kind(object) {
            _ if step == 0 || address == 0 => Some(step == 0),
            None | Some(Kind::Dead) => None,
            Some(_) => {
                let bounds = 0..=self.objects[object].bytes.len() as i64;
                Some(bounds.contains(&offset) && bounds.contains(&offset.saturating_add(step)))
            }
        }
    }

    /// Whether comparing two addresses gives the same answer wherever their objects are.
    pub(crate) fn can_compare(&self, cond: Cond, a: u64, b: u64) -> bool {
        let (first, second) = (self.split(a), self.split(b));
        let is_plain = |(object, _)| self.kind(object).is_none();
        // A dead object, or the address just past an object's end, may coincide with another object.
        let is_inside = |(object, offset): (usize, i64)| {
            self.kind(object).is_some_and(|kind| kind != Kind::Dead)
                && (0..self.objects[object].bytes.len().max(1) as i64).contains(&offset)
        };
        let is_alone = |place: (usize, i64)| is_inside(place) && !self.objects[place.0].may_share;
        if self.module.semantics == Semantics::Phizz || is_plain(first) && is_plain(second) {
            let surely_differ = a == 0 || b == 0 || is_alone(first) && is_alone(second);
            return first.0 == second.0
                || is_plain(first) && is_plain(second)
                || matches!(cond, Cond::Eq | Cond::Ne) && surely_differ;
        }
        // The world has put its objects at fixed addresses.
        let is_fixed = |place: (usize, i64)| is_plain(place) || self.lent.contains(&place.0);
        if is_fixed(first) && is_fixed(second) {
            return true;
        }
        // In other formats an object may lie anywhere, so an address outside it may wrap or be null.
        let is_near = |(object, offset): (usize, i64)| {
            self.kind(object).is_some()
                && (0..=self.objects[object].bytes.len() as i64).contains(&offset)
        };
        match cond {
            Cond::Eq | Cond::Ne if a == 0 || b == 0 => is_near(first) || is_near(second),
            // The world keeps its objects well away from all others.
            Cond::Eq | Cond::Ne
                if [first, second].iter().any(|place| self.lent.contains(&place.0)) =>
            {
                is_near(first) && is_near(second)
            }
            Cond::Eq | Cond::Ne => first.0 == second.0 || is_alone(first) && is_alone(second),
            _ => {
                a == b
                    || !cond.is_signed() && first.0 == second.0 && is_near(first) && is_near(second)
            }
        }
    }
}
