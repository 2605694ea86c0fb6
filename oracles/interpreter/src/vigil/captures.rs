//! Checks `captures`. A copy of a pointer that outlives a call, against the call's promise, is poison.
//!
//! Passes may not agree with that in every detail, so a run of the original that makes such a copy is
//! undecided.

use phizz_ir::{Escapes, Type};

use super::{Tag, Vigil, Vigils, owner};
use crate::memory::{Kind, Memory};
use crate::unknown::Val;
use crate::{Stop, Uncertainty};

/// A copy of a pointer in memory, which must be gone when a call ends.
pub(super) struct Leak {
    call: u64,
    address: u64,
    pointer: Val,
}

impl Vigils<'_> {
    /// Records that `pointer` is stored at `target`, or is converted to an integer if there is no
    /// target.
    pub(crate) fn escape(
        &mut self,
        pointer: &Val,
        target: Option<u64>,
        memory: &Memory<'_>,
    ) -> Result<(), Stop> {
        let owner = owner(pointer, memory);
        let slot = target
            .and_then(|target| memory.object_at(target))
            .filter(|&(_, kind)| kind == Kind::Slot);
        let how = if target.is_some() { Escapes::ELSEWHERE } else { Escapes::BITS };
        let outlives = |vigil: &&Vigil<'_>| {
            let mut objects = [owner, slot].into_iter().flatten();
            pointer.tag != Tag::default()
                && objects.all(|(object, _)| memory.is_older(object, vigil.first_own))
        };
        for vigil in self.open.iter().rev().take_while(outlives) {
            if self.is_captured(vigil, pointer, how, memory)? {
                let address = target.ok_or(Stop::Undecided(BREACH))?;
                self.leaks.push(Leak { call: vigil.serial, address, pointer: *pointer });
            }
        }
        if let Some((object, _)) = owner {
            self.record_mut(object).has_escaped = true;
        }
        Ok(())
    }

    /// Poisons the copies that the call with this serial leaves behind.
    pub(super) fn spoil_leaks(&mut self, serial: u64, memory: &mut Memory<'_>) {
        for Leak { address, pointer, .. } in self.leaks.extract_if(.., |leak| leak.call == serial) {
            let stored = memory.load(address, Type::Ptr);
            if stored.is_ok_and(|stored| stored == pointer && stored.tag == pointer.tag) {
                memory.spoil(address..address + u64::from(Type::Ptr.bytes()), Uncertainty::Poison);
            }
        }
    }

    /// Whether a call in progress forbids `pointer` to escape in all of these ways.
    pub(crate) fn withhold(&self, pointer: &Val, how: Escapes, memory: &Memory<'_>) -> bool {
        let object = owner(pointer, memory).map(|(object, _)| object);
        self.open.iter().any(|vigil| {
            let ways =
                vigil.ways(self.tags.climb(&mut { pointer.tag }, vigil.serial), object, memory);
            ways.into_iter()
                .flatten()
                .any(|index| vigil.conduct.param(index).withholds.contains(how))
        })
    }

    /// Whether this escape surely breaks the promise of `vigil`'s call.
    pub(super) fn is_captured(
        &self,
        vigil: &Vigil<'_>,
        pointer: &Val,
        how: Escapes,
        memory: &Memory<'_>,
    ) -> Result<bool, Stop> {
        let basis = self.tags.climb(&mut { pointer.tag }, vigil.serial);
        let ways = vigil.ways(basis, owner(pointer, memory).map(|(object, _)| object), memory);
        let is_forbidden = |way: &Option<usize>| {
            way.map(|index| vigil.conduct.param(index)).is_some_and(|param| {
                param.withholds.intersects(how) && (how == Escapes::BITS || !param.lends_reading)
            })
        };
        if self.is_cautious && ways.iter().any(is_forbidden) {
            return Err(Stop::Undecided(BREACH));
        }
        // Null and other plain numbers lead to no object, so nothing is captured.
        Ok(ways.iter().all(is_forbidden) && owner(pointer, memory).is_some())
    }
}

const BREACH: &str = "lets a pointer out, against `captures`";
