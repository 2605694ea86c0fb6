//! Checks that calls in progress keep the promises of their attributes, which make up their
//! [`Conduct`]. A *vigil* is the watch kept on one call for one set of attributes.
//!
//! An attribute restricts the pointer that an access goes through, but the interpreter knows only the
//! object that it touches. So a breach is certain only if every route to that object is forbidden. For
//! example, if one object is passed both as a `readonly` parameter and as a plain one, a write to it
//! may be legal. Such a run of the original is undecided, and the edit gets the benefit of the doubt.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use phizz_ir::{Access, Acts, Conduct, Escapes, FuncId, Type};
use smallvec::SmallVec;

use crate::Stop;
use crate::memory::{Kind, Memory};
use crate::unknown::Val;

/// A call that is about to start.
pub(crate) struct Call<'c> {
    pub(crate) callee: FuncId,
    /// How many calls enclose this one.
    pub(crate) depth: usize,
    pub(crate) arguments: &'c [(Type, Val)],
    /// The object numbers of the caller's slots.
    pub(crate) callers_slots: Range<usize>,
}

struct Vigil<'a> {
    conduct: &'a Conduct,
    /// Vigils are numbered in the order that they begin.
    serial: u64,
    callee: FuncId,
    depth: usize,
    /// Objects from this one on were made during the call.
    first_own: usize,
    callers_slots: Range<usize>,
    /// Each parameter that points to an object, and that object.
    routes: SmallVec<[(usize, usize); 4]>,
    returned: Option<Val>,
    /// The escapes forbidden to pointer arguments that belong to no object. Those arguments cannot
    /// be told apart, so they share one set.
    withholds_unplaced: Escapes,
    /// What this call and its enclosing calls forbid, taken together.
    all_never: Acts,
    all_spare_hidden: Access,
}

/// What is known of one object.
#[derive(Clone, Copy, Default)]
struct Record {
    /// Whether the object's address has been stored in memory or converted to an integer.
    has_escaped: bool,
    /// For reads and for writes, the serial up to which all vigils are known to allow the access.
    cleared: [u64; 2],
}

#[derive(Default)]
pub(crate) struct Vigils<'a> {
    /// Whether a possible breach makes the run undecided. This is set for a run of the original.
    pub(crate) is_cautious: bool,
    open: Vec<Vigil<'a>>,
    begun: u64,
    records: Vec<Record>,
    /// For each function, how many vigils forbid entering it.
    barred: SecondaryMap<FuncId, u32>,
    /// The address ranges that `initializes` still requires to be written, each with its call's depth.
    unwritten: Vec<(usize, Range<u64>)>,
}

impl Vigil<'_> {
    fn routes_to(&self, object: usize) -> impl Iterator<Item = usize> + Clone {
        self.routes.iter().filter(move |route| route.1 == object).map(|route| route.0)
    }
}

impl<'a> Vigils<'a> {
    pub(crate) fn new(is_cautious: bool) -> Vigils<'a> {
        Vigils { is_cautious, ..Vigils::default() }
    }

    #[inline]
    pub(crate) fn is_watching(&self) -> bool {
        !self.open.is_empty()
    }

    pub(crate) fn check_entry(&self, callee: FuncId) -> Result<(), Stop> {
        if self.barred[callee] > 0 {
            Err(Stop::Undefined("recurses, against `norecurse`"))
        } else {
            Ok(())
        }
    }

    pub(crate) fn begin(&mut self, conduct: &'a Conduct, call: &Call<'_>, memory: &Memory<'_>) {
        let pointers = call
            .arguments
            .iter()
            .enumerate()
            .filter(|(_, (ty, value))| *ty == Type::Ptr && value.is_known());
        let mut routes: SmallVec<[(usize, usize); 4]> = SmallVec::new();
        for (index, address) in pointers.map(|(index, (_, value))| (index, value.bits as u64)) {
            routes.extend(memory.object_at(address).map(|(object, _)| (index, object)));
            let moved = |range: &Range<i64>| {
                address.wrapping_add_signed(range.start)..address.wrapping_add_signed(range.end)
            };
            self.unwritten.extend(
                conduct.param(index).initializes.iter().map(|range| (call.depth, moved(range))),
            );
        }
        let returned =
            conduct.params.iter().zip(call.arguments).find(|(param, _)| param.is_returned);
        let (never, spares_hidden) = self
            .open
            .last()
            .map(|outer| (outer.all_never, outer.all_spare_hidden))
            .unwrap_or_default();
        let unplaced = call.arguments.iter().enumerate().filter(|&(index, (ty, _))| {
            *ty == Type::Ptr && routes.iter().all(|route| route.0 != index)
        });
        let withholds_unplaced =
            unplaced.map(|(index, _)| conduct.param(index).withholds).collect();
        self.begun += 1;
        self.barred[call.callee] += u32::from(conduct.never.contains(Acts::RECURSE));
        self.open.push(Vigil {
            conduct,
            serial: self.begun,
            callee: call.callee,
            depth: call.depth,
            first_own: memory.object_count(),
            callers_slots: call.callers_slots.clone(),
            routes,
            withholds_unplaced,
            returned: returned.map(|(_, &(_, value))| value),
            all_never: never | conduct.never,
            all_spare_hidden: spares_hidden | conduct.spares_hidden,
        });
    }

    /// Ends the vigils of the call at `depth`, which is returning `results`.
    pub(crate) fn end(
        &mut self,
        depth: usize,
        results: &[(Type, Val)],
        memory: &Memory<'_>,
    ) -> Result<(), Stop> {
        if self.unwritten.iter().any(|&(own, _)| own == depth) {
            return Err(Stop::Undecided("returns with bytes unwritten, against `initializes`"));
        }
        while let Some(vigil) = self.open.pop_if(|vigil| vigil.depth == depth) {
            self.barred[vigil.callee] -= u32::from(vigil.conduct.never.contains(Acts::RECURSE));
            if let (Some(argument), [(_, result)]) = (vigil.returned, results) {
                const WHAT: &str = "returns something else than its `returned` argument";
                self.judge(argument != *result, argument.is_known() && result.is_known(), WHAT)?;
            }
            for (_, pointer) in results.iter().filter(|(ty, _)| *ty == Type::Ptr) {
                self.check_capture(&vigil, owner(pointer, memory), Escapes::RESULT)?;
                let Some((object, _)) = owner(pointer, memory) else { continue };
                let (is_old, is_shared) =
                    (object < vigil.first_own, self.record(object).has_escaped);
                if vigil.conduct.never.contains(Acts::SHARE_RESULT)
                    && (is_old || is_shared && self.is_cautious)
                {
                    return Err(Stop::Undecided(
                        "returns a pointer that others have, against `noalias`",
                    ));
                }
            }
        }
        Ok(())
    }

    pub(crate) fn access(
        &mut self,
        bytes: Range<u64>,
        access: Access,
        memory: &Memory<'_>,
    ) -> Result<(), Stop> {
        let Some((object, kind)) = memory.object_at(bytes.start) else { return Ok(()) };
        self.track_initialization(&bytes, access)?;
        let (record, which) = (self.record(object), usize::from(access == Access::WRITE));
        let concerned =
            |vigil: &&Vigil<'_>| vigil.serial > record.cleared[which] && object < vigil.first_own;
        for vigil in
            self.open.iter().rev().take_while(concerned).filter(|_| !memory.is_constant(object))
        {
            let conduct = vigil.conduct;
            if conduct.never.contains(Acts::REACH_UP) && vigil.callers_slots.contains(&object) {
                return Err(Stop::Undefined("touches its caller's slot, in a `tail` call"));
            }
            let other = self.has_other_way(vigil, object, kind).then_some(conduct.spares_other);
            let ways =
                vigil.routes_to(object).map(|index| conduct.spares_through(index)).chain(other);
            let mut forbidden = ways.map(|spared| spared.contains(access));
            let what = [
                "reads memory that its attributes rule out",
                "writes memory that its attributes rule out",
            ];
            self.judge(forbidden.clone().any(|it| it), forbidden.all(|it| it), what[which])?;
        }
        self.record_mut(object).cleared[which] = self.begun;
        Ok(())
    }

    pub(crate) fn free(&mut self, address: u64, memory: &Memory<'_>) -> Result<(), Stop> {
        let Some((object, kind)) = memory.object_at(address) else { return Ok(()) };
        self.access(address..address, Access::WRITE, memory)?;
        self.open.iter().rev().take_while(|vigil| object < vigil.first_own).try_for_each(|vigil| {
            let mut forbidden =
                vigil.routes_to(object).map(|index| vigil.conduct.param(index).is_never_freed);
            let is_banned = vigil.conduct.never.contains(Acts::FREE);
            let may_break = is_banned || forbidden.clone().any(|it| it);
            let is_sure =
                is_banned || !self.has_other_way(vigil, object, kind) && forbidden.all(|it| it);
            self.judge(may_break, is_sure, "frees an object, against `nofree`")
        })
    }

    /// Checks an effect on hidden state: an allocation, a `free` or output.
    pub(crate) fn touch_hidden(&self) -> Result<(), Stop> {
        let spared = self.open.last().map(|vigil| vigil.all_spare_hidden).unwrap_or_default();
        self.judge(
            !spared.is_empty(),
            spared.contains(Access::WRITE),
            "has an effect that its attributes rule out",
        )
    }

    /// Checks that the calls in progress allow the program to end.
    pub(crate) fn depart(&self) -> Result<(), Stop> {
        let never = self.open.last().map(|vigil| vigil.all_never).unwrap_or_default();
        let spared = self.open.last().map(|vigil| vigil.all_spare_hidden).unwrap_or_default();
        self.judge(never.contains(Acts::STAY), true, "ends the program, against `willreturn`")?;
        self.judge(
            spared.contains(Access::WRITE),
            true,
            "ends the program, which its attributes rule out",
        )
    }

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
            [owner, slot].iter().flatten().all(|&(object, _)| object < vigil.first_own)
        };
        self.open
            .iter()
            .rev()
            .take_while(outlives)
            .try_for_each(|vigil| self.check_capture(vigil, owner, how))?;
        if let Some((object, _)) = owner.filter(|&(object, _)| !self.record(object).has_escaped) {
            *self.record_mut(object) = Record { has_escaped: true, ..Record::default() };
        }
        Ok(())
    }

    /// A pointer that escapes in breach of `captures` is undefined only when it is used. That is
    /// not tracked, so the run is undecided.
    fn check_capture(
        &self,
        vigil: &Vigil<'_>,
        owner: Option<(usize, Kind)>,
        how: Escapes,
    ) -> Result<(), Stop> {
        const WHAT: &str = "lets a pointer out, against `captures`";
        let Some((object, kind)) = owner else {
            return self.judge(vigil.withholds_unplaced.contains(how), false, WHAT);
        };
        let mut forbidden =
            vigil.routes_to(object).map(|index| vigil.conduct.param(index).withholds.contains(how));
        let may_break = forbidden.clone().any(|it| it);
        let is_sure = !self.has_other_way(vigil, object, kind) && forbidden.all(|it| it);
        if may_break && (is_sure || self.is_cautious) {
            return Err(Stop::Undecided(WHAT));
        }
        Ok(())
    }

    fn track_initialization(&mut self, bytes: &Range<u64>, access: Access) -> Result<(), Stop> {
        let is_touched = |range: &Range<u64>| range.start < bytes.end && bytes.start < range.end;
        let touched: Vec<(usize, Range<u64>)> =
            self.unwritten.extract_if(.., |(_, range)| is_touched(range)).collect();
        for (depth, range) in touched {
            if access == Access::READ {
                return Err(Stop::Undecided(
                    "reads bytes before it writes them, against `initializes`",
                ));
            }
            let rest = [range.start..bytes.start, bytes.end..range.end];
            self.unwritten
                .extend(rest.into_iter().filter(|rest| !rest.is_empty()).map(|rest| (depth, rest)));
        }
        Ok(())
    }

    /// Whether the call can have the object's address other than as an argument.
    fn has_other_way(&self, vigil: &Vigil<'_>, object: usize, kind: Kind) -> bool {
        matches!(kind, Kind::Symbol(_))
            || self.record(object).has_escaped
            || vigil.routes_to(object).next().is_none()
    }

    fn judge(&self, may_break: bool, is_sure: bool, what: &'static str) -> Result<(), Stop> {
        match may_break {
            true if is_sure => Err(Stop::Undefined(what)),
            true if self.is_cautious => Err(Stop::Undecided(what)),
            _ => Ok(()),
        }
    }

    fn record(&self, object: usize) -> Record {
        self.records.get(object).copied().unwrap_or_default()
    }

    fn record_mut(&mut self, object: usize) -> &mut Record {
        self.records.resize(self.records.len().max(object + 1), Record::default());
        &mut self.records[object]
    }
}

fn owner(pointer: &Val, memory: &Memory<'_>) -> Option<(usize, Kind)> {
    memory.object_at(pointer.bits as u64).filter(|_| pointer.is_known())
}
