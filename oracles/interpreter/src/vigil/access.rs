//! Checks an access of memory against the promises that are in force.

use std::ops::Range;

use phizz_ir::{Access, Acts, ScopeTag, TypeTag};

use super::exclusive::Clash;
use super::tags::Basis;
use super::{Unwritten, Vigil, Vigils, owner};
use crate::Stop;
use crate::memory::Memory;
use crate::unknown::Val;

const KEPT_APART: &str = "accesses the same memory in two ways that `!noalias` keeps apart";

/// Whether a load may have what it read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Validity {
    Valid,
    /// It broke a promise about aliasing. Passes move such loads to where they did not run before, so in
    /// an edit it yields poison, and is not undefined.
    Poison,
}

impl Vigil<'_> {
    /// Whether the call may forbid this access, and whether it surely does.
    fn forbids(
        &self,
        object: usize,
        basis: Basis,
        access: Access,
        memory: &Memory<'_>,
    ) -> (bool, bool) {
        if self.conduct.never.contains(Acts::REACH_UP) && self.callers_slots.contains(&object) {
            return (true, true);
        }
        let is_spared = |way: &Option<usize>| {
            let conduct = self.conduct;
            way.map_or(conduct.spares_other, |index| conduct.spares_through(index)).contains(access)
        };
        let ways = self.ways(basis, Some(object), memory);
        (ways.iter().any(is_spared), ways.iter().all(is_spared))
    }
}

impl<'a> Vigils<'a> {
    /// Checks an access of `size` bytes, which are in bounds.
    pub(crate) fn access(
        &mut self,
        (pointer, size): (&Val, u64),
        access: Access,
        memory: &Memory<'_>,
    ) -> Result<Validity, Stop> {
        if self.has_read_only_tags
            && access == Access::WRITE
            && self.tags.chain(pointer.tag).any(|link| link.is_read_only)
        {
            return Err(Stop::Undefined(
                "writes through a pointer that was captured only to be read",
            ));
        }
        let is_watched = self.is_watching() || self.scopes.is_in_call();
        let Some((object, _)) = owner(pointer, memory).filter(|_| is_watched) else {
            return Ok(Validity::Valid);
        };
        let bytes = pointer.bits as u64..pointer.bits as u64 + size;
        let clash = self.scopes.record_for_calls(&bytes, access);
        let in_scopes = self.settle(clash, KEPT_APART)?;
        self.track_initialization(pointer, &bytes, access)?;
        if !memory.is_constant(object) {
            self.check_permission(pointer, object, access, memory)?;
        }
        let (mut tag, mut clash) = (pointer.tag, Clash::None);
        for exclusive in self.exclusives.iter_mut().rev().filter(|it| it.object == object) {
            let basis = self.tags.climb(&mut tag, exclusive.call);
            clash = clash.max(exclusive.record(&bytes, access, basis));
            self.contested.extend(exclusive.is_contested().then_some(object));
        }
        const WHAT: &str = "reaches the memory of a `noalias` parameter in another way";
        if clash == Clash::WithWrite && access == Access::WRITE {
            return Err(Stop::Undefined(WHAT));
        }
        Ok(self.settle(clash, WHAT)?.max(in_scopes))
    }

    /// Checks an access against the type that its `!tbaa` claims.
    pub(crate) fn access_as(
        &mut self,
        bytes: &Range<u64>,
        access: Access,
        tag: &'a TypeTag,
    ) -> Result<Validity, Stop> {
        let clash = self.types.record(bytes, access, tag);
        self.settle(clash, "accesses the same memory as two types, against `!tbaa`")
    }

    /// Checks an access in the call with the serial `call` against its alias scopes.
    pub(crate) fn access_in(
        &mut self,
        call: u64,
        bytes: &Range<u64>,
        access: Access,
        tag: &'a ScopeTag,
    ) -> Result<Validity, Stop> {
        let clash = self.scopes.record(call, bytes, access, tag);
        self.settle(clash, KEPT_APART)
    }

    fn settle(&self, clash: Clash, what: &'static str) -> Result<Validity, Stop> {
        self.judge(clash != Clash::None, self.is_cautious && clash == Clash::WithWrite, what)?;
        Ok(if clash == Clash::WithWrite { Validity::Poison } else { Validity::Valid })
    }

    /// Asks each call in progress, but stops at one that has allowed the same access before. Otherwise
    /// deep recursion would take quadratic time.
    fn check_permission(
        &mut self,
        pointer: &Val,
        object: usize,
        access: Access,
        memory: &Memory<'_>,
    ) -> Result<(), Stop> {
        const WHAT: [&str; 2] = [
            "reads memory that its attributes rule out",
            "writes memory that its attributes rule out",
        ];
        let (mut tag, which) = (pointer.tag, usize::from(access == Access::WRITE));
        let (mut last, mut cleared) = (None, 0);
        for index in (0..self.open.len()).rev() {
            let (serial, first_own) = (self.open[index].serial, self.open[index].first_own);
            let basis = self.tags.climb(&mut tag, serial);
            if last.replace(tag) != Some(tag) {
                cleared = match self.tags.link_mut(tag) {
                    Some(link) => std::mem::replace(&mut link.cleared[which], serial),
                    None if basis == Basis::Unknown => 0,
                    None => std::mem::replace(&mut self.record_mut(object).cleared[which], serial),
                };
            }
            if serial <= cleared || !memory.is_older(object, first_own) {
                break;
            }
            let (may_break, is_sure) = self.open[index].forbids(object, basis, access, memory);
            self.judge(may_break, is_sure, WHAT[which])?;
        }
        Ok(())
    }

    /// Whether one of the world's functions could surely make this access, anywhere in the object.
    pub(crate) fn would_allow(&self, pointer: &Val, access: Access, memory: &Memory<'_>) -> bool {
        let Some((object, _)) = owner(pointer, memory) else { return false };
        let (mut tag, span) = (pointer.tag, memory.span(object));
        let mut concerned =
            self.open.iter().rev().take_while(|vigil| memory.is_older(object, vigil.first_own));
        let is_permitted = concerned.all(|vigil| {
            !vigil.forbids(object, self.tags.climb(&mut tag, vigil.serial), access, memory).0
        });
        let mut tag = pointer.tag;
        let mut exclusives = self.exclusives.iter().rev().filter(|it| it.object == object);
        let is_based =
            exclusives.all(|it| self.tags.climb(&mut tag, it.call) == Basis::Param(it.param));
        let is_barred = match access {
            Access::WRITE => self.tags.chain(pointer.tag).any(|link| link.is_read_only),
            _ => self.unwritten.iter().any(|it| span.contains(&it.bytes.start)),
        };
        // What a call's scopes keep from it depends on accesses that are yet to come.
        is_permitted && is_based && !is_barred && !(self.is_cautious && self.scopes.is_in_call())
    }

    /// Whether a read of the whole object might have broken a `noalias` promise, at any time so far.
    pub(crate) fn is_contested(&self, object: usize) -> bool {
        self.contested.contains(&object)
    }

    pub(crate) fn free(&mut self, pointer: &Val, memory: &Memory<'_>) -> Result<(), Stop> {
        let Some((object, _)) = owner(pointer, memory) else { return Ok(()) };
        let (span, mut tag) = (memory.span(object), pointer.tag);
        self.access((pointer, span.end - span.start), Access::WRITE, memory)?;
        let mut concerned =
            self.open.iter().rev().take_while(|vigil| memory.is_older(object, vigil.first_own));
        concerned.try_for_each(|vigil| {
            let ways = vigil.ways(self.tags.climb(&mut tag, vigil.serial), Some(object), memory);
            let is_forbidden = |way: &Option<usize>| {
                vigil.conduct.never.contains(Acts::FREE)
                    || way.is_some_and(|index| vigil.conduct.param(index).is_never_freed)
            };
            let (may_break, is_sure) =
                (ways.iter().any(is_forbidden), ways.iter().all(is_forbidden));
            self.judge(may_break, is_sure, "frees an object, against `nofree`")
        })
    }

    fn track_initialization(
        &mut self,
        pointer: &Val,
        bytes: &Range<u64>,
        access: Access,
    ) -> Result<(), Stop> {
        let is_touched = |it: &Unwritten| it.bytes.start < bytes.end && bytes.start < it.bytes.end;
        if access == Access::READ {
            // The attribute says nothing of a read through another pointer.
            let may_be_based = |it: &Unwritten| {
                let basis = self.tags.climb(&mut { pointer.tag }, it.call);
                basis == Basis::Unknown || basis == Basis::Param(it.param)
            };
            return match self.unwritten.iter().any(|it| is_touched(it) && may_be_based(it)) {
                true => {
                    Err(Stop::Undecided("reads bytes before it writes them, against `initializes`"))
                }
                false => Ok(()),
            };
        }
        for touched in Vec::from_iter(self.unwritten.extract_if(.., |it| is_touched(it))) {
            let rest = [touched.bytes.start..bytes.start, bytes.end..touched.bytes.end];
            let rest = rest.into_iter().filter(|rest| !rest.is_empty());
            self.unwritten.extend(rest.map(|bytes| Unwritten { bytes, ..touched }));
        }
        Ok(())
    }
}
