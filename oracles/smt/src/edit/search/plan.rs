//! Matches the original's stack slots with the edit's.
//!
//! A slot that stays private needs no counterpart. One that the world gets to see must be the same
//! object on both sides, which is sound because the original may put its slot where the edit does.
//! The search matches two slots when it first finds both shown, and then starts again.

use rustc_hash::FxHashMap;

use crate::edit::object::{FIRST_MATCHED_SLOT, Object, Role};

#[derive(Default)]
pub(super) struct Plan {
    matched: FxHashMap<Object, Object>,
}

impl Plan {
    /// Whether neither slot is matched yet, and the original's can take any address that the edit's can.
    pub(super) fn can_match([old, new]: [Object; 2]) -> bool {
        [old, new].iter().all(|slot| slot.is_slot() && slot.number < FIRST_MATCHED_SLOT)
            && old.size == new.size
            && old.low_zeros <= new.low_zeros
            && (old.role != Role::Variable || new.role == Role::Variable)
    }

    pub(super) fn add(&mut self, [old, new]: [Object; 2]) {
        let both = Object { number: FIRST_MATCHED_SLOT + self.matched.len() as u32, ..new };
        self.matched.extend([(old, both), (new, both)]);
    }

    /// The object that stands for `slot`.
    pub(super) fn object(&self, slot: Object) -> Object {
        self.matched.get(&slot).copied().unwrap_or(slot)
    }
}
