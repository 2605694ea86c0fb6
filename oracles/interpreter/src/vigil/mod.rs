//! Checks that calls in progress keep the promises of their attributes, which make up their
//! [`Conduct`]. A *vigil* is the watch kept on one call for one set of attributes.
//!
//! An attribute restricts the pointer that an access goes through, so each pointer carries a [`Tag`]. Where
//! that leaves a breach in doubt, a run of the original is undecided, and the edit gets the benefit.

mod access;
mod captures;
mod exclusive;
mod scopes;
mod tags;
mod types;

use std::ops::Range;

pub(crate) use access::Validity;
use captures::Leak;
use cranelift_entity::SecondaryMap;
use exclusive::Exclusive;
use phizz_ir::{Access, Acts, Conduct, Escapes, FuncId, ParamConduct, Type};
use rustc_hash::FxHashSet;
pub(crate) use scopes::ScopedCall;
use smallvec::SmallVec;
pub(crate) use tags::Tag;
use tags::{Basis, Tags};
use types::TypeHistory;

use crate::memory::{Kind, Memory};
use crate::unknown::Val;
use crate::{Stop, Uncertainty};

/// A call that is about to start.
pub(crate) struct Call<'c> {
    /// `None` for one of the world's functions.
    pub(crate) callee: Option<FuncId>,
    /// How many calls enclose this one.
    pub(crate) depth: usize,
    pub(crate) types: &'c [Type],
    /// The object numbers of the caller's slots.
    pub(crate) callers_slots: Range<usize>,
}

struct Vigil<'a> {
    conduct: &'a Conduct,
    /// Watched calls are numbered from 1, in the order that they begin.
    serial: u64,
    callee: Option<FuncId>,
    depth: usize,
    /// Objects from this one on were made during the call.
    first_own: usize,
    callers_slots: Range<usize>,
    /// The pointer arguments, each with its index.
    pointers: SmallVec<[(usize, Val); 2]>,
    returned: Option<Val>,
    /// What this call and its enclosing calls forbid, taken together.
    bans: Bans,
}

#[derive(Clone, Copy, Default)]
struct Bans {
    never: Acts,
    hidden: Access,
    other: Access,
}

/// What is known of one object.
#[derive(Clone, Copy, Default)]
struct Record {
    /// Whether the object's address has been stored in memory or converted to an integer.
    has_escaped: bool,
    /// For reads and for writes with no tag, the serial up to which all calls are known to allow them.
    cleared: [u64; 2],
}

#[derive(Default)]
pub(crate) struct Vigils<'a> {
    /// Whether a possible breach makes the run undecided. This is set for a run of the original.
    pub(crate) is_cautious: bool,
    open: Vec<Vigil<'a>>,
    begun: u64,
    tags: Tags,
    has_read_only_tags: bool,
    records: Vec<Record>,
    exclusives: Vec<Exclusive>,
    /// The objects that have been accessed past a `noalias` parameter.
    contested: FxHashSet<usize>,
    types: TypeHistory<'a>,
    pub(crate) scopes: scopes::ScopeHistory<'a>,
    leaks: Vec<Leak>,
    /// For each function, how many vigils forbid entering it.
    barred: SecondaryMap<FuncId, u32>,
    unwritten: Vec<Unwritten>,
}

/// Bytes that `initializes` still requires to be written.
struct Unwritten {
    bytes: Range<u64>,
    /// The depth and the serial of the call, and the index of the parameter.
    depth: usize,
    call: u64,
    param: usize,
}

impl Vigil<'_> {
    /// The parameters that a pointer to `object` may be based on, with `None` for none.
    fn ways(
        &self,
        basis: Basis,
        object: Option<usize>,
        memory: &Memory<'_>,
    ) -> SmallVec<[Option<usize>; 2]> {
        let leads_there = |(_, pointer): &&(usize, Val)| {
            basis == Basis::Unknown && owner(pointer, memory).map(|(own, _)| own) == object
        };
        let possible = self.pointers.iter().filter(leads_there).map(|&(index, _)| Some(index));
        possible.chain([if let Basis::Param(index) = basis { Some(index) } else { None }]).collect()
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

    /// Whether a promise about aliasing may keep some memory from the code that is running.
    pub(crate) fn may_hide_memory(&self) -> bool {
        !self.exclusives.is_empty() || self.scopes.is_in_call()
    }

    fn bans(&self) -> Bans {
        self.open.last().map(|vigil| vigil.bans).unwrap_or_default()
    }

    /// Whether a call in progress rules out any of `acts`.
    pub(crate) fn forbid(&self, acts: Acts) -> bool {
        self.bans().never.intersects(acts)
    }

    /// Whether the calls in progress let a function keep state of its own from one call to the next.
    pub(crate) fn allow_state(&self) -> bool {
        self.bans().hidden.is_empty() || self.bans().other.is_empty()
    }

    pub(crate) fn check_entry(&self, callee: FuncId) -> Result<(), Stop> {
        self.judge(self.barred[callee] > 0, true, "recurses, against `norecurse`")
    }

    /// Starts a vigil for each of `conducts`, and gives the pointers among `arguments` new tags.
    pub(crate) fn begin(
        &mut self,
        conducts: &[&'a Conduct],
        call: &Call<'_>,
        arguments: &mut [Val],
        memory: &Memory<'_>,
    ) {
        if conducts.is_empty() {
            return;
        }
        self.begun += 1;
        let mut pointers: SmallVec<[(usize, Val); 2]> = SmallVec::new();
        for (index, pointer) in arguments.iter_mut().enumerate() {
            if call.types[index] == Type::Ptr {
                pointer.tag = self.tags.derive(pointer.tag, self.begun, index);
                pointers.push((index, *pointer));
            }
        }
        for (index, pointer) in &pointers {
            let Some((object, _)) = owner(pointer, memory) else { continue };
            let params = conducts.iter().map(|conduct| conduct.param(*index));
            if params.clone().any(|param| param.is_exclusive) {
                self.exclusives.push(Exclusive::new(self.begun, *index, object));
            }
            let at = |offset: i64| (pointer.bits as u64).wrapping_add_signed(offset);
            let ranges = params.flat_map(|param| &param.initializes);
            self.unwritten.extend(ranges.map(|range| Unwritten {
                bytes: at(range.start)..at(range.end),
                depth: call.depth,
                call: self.begun,
                param: *index,
            }));
        }
        for &conduct in conducts {
            let (outer, mut params) = (self.bans(), conduct.params.iter().zip(&*arguments));
            if let Some(callee) = call.callee {
                self.barred[callee] += u32::from(conduct.never.contains(Acts::RECURSE));
            }
            self.open.push(Vigil {
                conduct,
                serial: self.begun,
                callee: call.callee,
                depth: call.depth,
                first_own: memory.object_count(),
                callers_slots: call.callers_slots.clone(),
                pointers: pointers.clone(),
                returned: params.find(|(param, _)| param.is_returned).map(|(_, &value)| value),
                bans: Bans {
                    never: outer.never | conduct.never,
                    hidden: outer.hidden | conduct.spares_hidden,
                    other: outer.other | conduct.spares_other,
                },
            });
        }
    }

    /// Ends the vigils of the call at `depth`, which is returning `results` of these `types`.
    pub(crate) fn end(
        &mut self,
        depth: usize,
        (types, results): (&[Type], &mut [Val]),
        memory: &mut Memory<'_>,
    ) -> Result<(), Stop> {
        for Unwritten { bytes, .. } in self.unwritten.extract_if(.., |it| it.depth == depth) {
            if self.is_cautious {
                return Err(Stop::Undecided("returns with bytes unwritten, against `initializes`"));
            }
            memory.spoil(bytes, Uncertainty::Undef);
        }
        let mut ended = None;
        while let Some(vigil) = self.close(depth, |param| param.dead_bytes, memory) {
            if let (Some(argument), [result]) = (vigil.returned, &*results) {
                const WHAT: &str = "returns something else than its `returned` argument";
                self.judge(argument != *result, argument.is_known() && result.is_known(), WHAT)?;
            }
            for (pointer, _) in results.iter_mut().zip(types).filter(|&(_, &ty)| ty == Type::Ptr) {
                if self.is_captured(&vigil, pointer, Escapes::RESULT, memory)? {
                    *pointer = Val::unknown(Type::Ptr, Uncertainty::Poison);
                }
                let is_own_slot = owner(pointer, memory).is_some_and(|(object, kind)| {
                    kind == Kind::Slot && !memory.is_older(object, vigil.first_own)
                });
                let is_banned = vigil.conduct.never.contains(Acts::DANGLE);
                self.judge(
                    is_own_slot && is_banned,
                    true,
                    "returns a dangling pointer, against `dereferenceable`",
                )?;
                let is_shared = owner(pointer, memory).is_some_and(|(object, _)| {
                    memory.is_older(object, vigil.first_own)
                        || self.is_cautious && self.record(object).has_escaped
                });
                if is_shared && vigil.conduct.never.contains(Acts::SHARE_RESULT) {
                    const WHAT: &str = "returns a pointer that others have, against `noalias`";
                    return Err(Stop::Undecided(WHAT));
                }
            }
            ended = Some(vigil.serial);
        }
        // Without this, a loop such as `p = next(p)` would make ever longer chains of tags.
        for result in results.iter_mut() {
            while let Some(link) = self.tags.link(result.tag)
                && ended.is_some_and(|serial| link.call >= serial)
                && !link.is_read_only
            {
                result.tag = link.parent;
            }
        }
        Ok(())
    }

    /// Ends the vigils of the call at `depth`, which an exception is leaving.
    pub(crate) fn unwind(&mut self, depth: usize, memory: &mut Memory<'_>) -> Result<(), Stop> {
        self.unwritten.retain(|it| it.depth != depth);
        let dead_bytes =
            |param: &ParamConduct| ParamConduct::UNSIZED * u64::from(param.dies_on_unwind);
        while let Some(vigil) = self.close(depth, dead_bytes, memory) {
            let is_banned = vigil.conduct.never.contains(Acts::UNWIND);
            self.judge(is_banned, true, "unwinds, against `nounwind`")?;
        }
        Ok(())
    }

    /// Removes the innermost vigil, if it is of the call at `depth`.
    fn close(
        &mut self,
        depth: usize,
        dead_bytes: fn(&ParamConduct) -> u64,
        memory: &mut Memory<'_>,
    ) -> Option<Vigil<'a>> {
        let vigil = self.open.pop_if(|vigil| vigil.depth == depth)?;
        if let Some(callee) = vigil.callee {
            self.barred[callee] -= u32::from(vigil.conduct.never.contains(Acts::RECURSE));
        }
        self.spoil_leaks(vigil.serial, memory);
        while self.exclusives.pop_if(|exclusive| exclusive.call == vigil.serial).is_some() {}
        for (index, pointer) in &vigil.pointers {
            let param = vigil.conduct.param(*index);
            let (start, bytes) = (pointer.bits as u64, dead_bytes(param));
            // With no size, this may be too much poison. Only the original can bear that.
            let can_bear = bytes < ParamConduct::UNSIZED || self.is_cautious || depth == 0;
            if pointer.is_known() && can_bear {
                memory.spoil(start..start.saturating_add(bytes), Uncertainty::Poison);
            }
            let is_only_read = param.lends_reading && param.withholds.contains(Escapes::RESULT);
            if let Some(link) = self.tags.link_mut(pointer.tag).filter(|_| is_only_read) {
                (link.is_read_only, self.has_read_only_tags) = (true, true);
            }
        }
        Some(vigil)
    }

    /// Checks an effect on hidden state: an allocation, a `free`, a volatile access or output.
    pub(crate) fn touch_hidden(&self) -> Result<(), Stop> {
        let spared = self.bans().hidden;
        self.judge(!spared.is_empty(), spared.contains(Access::WRITE), RULED_OUT)
    }

    /// Checks that the calls in progress allow the program to end.
    pub(crate) fn depart(&self) -> Result<(), Stop> {
        self.judge(self.forbid(Acts::STAY), true, "ends the program, against `willreturn`")?;
        let is_banned = self.bans().hidden.contains(Access::WRITE);
        self.judge(is_banned, true, "ends the program, which its attributes rule out")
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

pub(crate) const RULED_OUT: &str = "has an effect that its attributes rule out";

fn owner(pointer: &Val, memory: &Memory<'_>) -> Option<(usize, Kind)> {
    memory.object_at(pointer.bits as u64).filter(|_| pointer.is_known())
}
