//! Invents the contents of memory when a scouting run first reads them, and grows the world's objects to
//! just the size that the run needs.

use std::ops::Range;

use phizz_ir::{Bulk, Flags, Foreign, Op, Symbol, Type};
use rustc_hash::FxHashMap;

use crate::code::Step;
use crate::machine::Machine;
use crate::memory::Kind;
use crate::scout::{Origin, Origins};
use crate::unknown::Val;
use crate::{Cell, Deed, Lent, Place, Route, Stop, Uncertainty};

/// How far from offset 0 one of the world's objects may reach.
const MAX_REACH: i64 = 1 << 19;
/// A move of more bytes than this is tracked only so far.
const MAX_BYTES_TRACKED: u64 = 512;

/// What is known of the bytes that the run has touched.
#[derive(Default)]
pub(super) struct Shadow {
    /// Each byte's mark, and how many calls had been answered when it got that.
    marks: FxHashMap<u64, (Mark, u32)>,
    /// For an object, the last call that could have written it.
    exposures: FxHashMap<usize, Exposure>,
    time: u32,
}

#[derive(Clone)]
enum Mark {
    Value(Origins),
    /// The byte is a copy of one that has not been invented yet.
    Copy(Source),
}

#[derive(Clone)]
struct Exposure {
    answer: usize,
    route: Route,
    /// The address at the end of the route.
    address: u64,
    time: u32,
}

/// The part of the world that could decide a byte.
#[derive(Clone)]
enum Source {
    Cell { object: usize, offset: i64 },
    Write { answer: usize, route: Route },
}

impl Shadow {
    pub(super) fn origins_at(&self, address: u64) -> Origins {
        match self.marks.get(&address) {
            Some(&(Mark::Value(origins), _)) => origins,
            _ => Origins::default(),
        }
    }

    pub(super) fn mark(&mut self, address: u64, size: u64, origins: Origins) {
        let addresses = (0..size.min(MAX_BYTES_TRACKED)).map(|offset| address.wrapping_add(offset));
        self.marks.extend(addresses.map(|address| (address, (Mark::Value(origins), self.time))));
    }

    /// Notes that `answer` could write the objects at the ends of these routes.
    pub(super) fn expose(&mut self, answer: usize, routes: Vec<(usize, Route, u64)>) {
        self.time += 1;
        let time = self.time;
        let exposure =
            |(object, route, address)| (object, Exposure { answer, route, address, time });
        self.exposures.extend(routes.into_iter().map(exposure));
    }
}

impl<const TRACED: bool> Machine<'_, TRACED> {
    pub(super) fn prepare_memory(&mut self, step: &Step, [a, b]: [Val; 2]) -> Result<(), Stop> {
        let (address, size) = (a.bits as u64, |ty: Type| u64::from(ty.bytes()));
        match step.op {
            _ if !a.is_known() => {}
            Op::Load | Op::Foreign(Foreign::VolatileLoad) => {
                self.stretch(address, size(step.result_ty), false)?;
                self.invent_at(address, step.result_ty)?;
            }
            Op::Store | Op::Foreign(Foreign::VolatileStore) => {
                self.stretch(address, size(step.ty), true)?;
                self.scout().shadow.mark(address, size(step.ty), b.origins);
            }
            Op::Foreign(Foreign::Dereferenceable) => {
                let params = &self.code.module.functions[self.frame.function].notes.conduct.params;
                self.stretch(address, b.bits as u64, params.iter().any(|param| param.is_writable))?;
            }
            Op::PtrAdd if step.flags == Flags::INBOUNDS => {
                self.stretch(address, 0, false)?;
                self.stretch(address.wrapping_add(b.bits as u64), 0, false)?;
            }
            op => self.prepare_heap(op, [a, b])?,
        }
        Ok(())
    }

    /// If `op` frees one of the world's objects, makes that a heap object.
    pub(in crate::machine) fn prepare_heap(
        &mut self,
        op: Op,
        [pointer, size]: [Val; 2],
    ) -> Result<(), Stop> {
        let address = pointer.bits as u64;
        if matches!(op, Op::Free | Op::Foreign(Foreign::Reallocate))
            && let Some(object) = self.memory.lent_at(address).filter(|_| self.is_alive(address))
        {
            self.stretch(address, (size.bits as u64).min(MAX_BYTES_TRACKED), true)?;
            self.world.to_mut().objects[object].is_heap = true;
            self.memory.shape(&self.world, object)?;
        }
        Ok(())
    }

    /// Prepares for a move of many bytes, whose arguments are in `in_flight`.
    pub(in crate::machine) fn prepare_move(&mut self, bulk: Bulk) -> Result<(), Stop> {
        let [target, source, length] = [0, 1, 2].map(|index| self.in_flight[index]);
        let [to, from, size] = [target, source, length].map(|value| value.bits as u64);
        let Some(scout) = &mut self.scout else { return Ok(()) };
        let is_long = size > MAX_BYTES_TRACKED;
        let pointers = if from >> 32 == 0 && bulk == Bulk::Copy { source } else { target };
        scout.latest = if is_long { length.origins } else { pointers.origins.and(length.origins) };
        if size == 0 {
            return Ok(());
        }
        self.stretch(to, size, true)?;
        if bulk == Bulk::Fill {
            self.scout().shadow.mark(to, size, source.origins);
            return Ok(());
        }
        self.stretch(from, size, false).map(|()| self.note_copy(to, from, size))
    }

    /// Notes a copy, so that a byte which is first read from the copy is invented in the source.
    pub(in crate::machine) fn note_copy(&mut self, to: u64, from: u64, size: u64) {
        if self.scout.is_none() {
            return;
        }
        let mut marks = Vec::new();
        for offset in 0..size.min(MAX_BYTES_TRACKED) {
            let address = from.wrapping_add(offset);
            let (source, shadow) = (self.source_of(address), &self.scout().shadow);
            let mark = source.map_or(Mark::Value(shadow.origins_at(address)), Mark::Copy);
            marks.push((to.wrapping_add(offset), (mark, shadow.time)));
        }
        self.scout().shadow.marks.extend(marks);
    }

    fn is_alive(&self, address: u64) -> bool {
        self.memory.object_at(address).is_some_and(|(_, kind)| kind != Kind::Dead)
    }

    /// If `address` is in one of the world's objects, makes `size` bytes there accessible.
    pub(super) fn stretch(&mut self, address: u64, size: u64, writes: bool) -> Result<(), Stop> {
        let Some(index) = self.memory.lent_at(address).filter(|_| self.is_alive(address)) else {
            return Ok(());
        };
        let start = address.wrapping_sub(self.memory.anchor(&self.world, index)) as i64;
        let needed: Range<i64> = start..start.saturating_add_unsigned(size);
        let Lent { extent, is_writable, .. } = &self.world.objects[index];
        let grown = extent.start.min(needed.start)..extent.end.max(needed.end);
        let is_news = grown != *extent || writes && !is_writable;
        if is_news && -MAX_REACH <= grown.start && grown.end <= MAX_REACH {
            self.toll += (grown.end - grown.start) as u64 / 256;
            let object = &mut self.world.to_mut().objects[index];
            (object.extent, object.is_writable) = (grown, object.is_writable || writes);
            self.memory.shape(&self.world, index)?;
        }
        Ok(())
    }

    /// The part of the world that may still decide the byte at `address`.
    fn source_of(&mut self, address: u64) -> Option<Source> {
        let (number, kind) = self.memory.object_at(address)?;
        let is_unset = self.memory.load(address, Type::I8).ok()?.uncertainty == Uncertainty::Undef;
        let scout = self.scout();
        let mark = scout.shadow.marks.get(&address).cloned();
        if let Some(exposure) = scout.shadow.exposures.get(&number)
            && mark.as_ref().is_none_or(|&(_, time)| time < exposure.time)
            && (is_unset
                || exposure.answer >= scout.first_new_answer
                    && scout.inventor.dare(Deed::Overwrite, 1).is_some())
        {
            let route = exposure.route.moved(address.wrapping_sub(exposure.address) as i64);
            return Some(Source::Write { answer: exposure.answer, route });
        }
        let object = match (mark, kind) {
            (Some((Mark::Copy(source), _)), _) => return Some(source),
            (None, Kind::Lent { .. }) => self.memory.lent_at(address)?,
            (None, Kind::Symbol(symbol @ Symbol::Global(_))) => self.entry_of(symbol)?,
            _ => return None,
        };
        let offset = address.wrapping_sub(self.memory.anchor(&self.world, object)) as i64;
        Some(Source::Cell { object, offset })
    }

    /// The index of `symbol` among the world's objects, if the world knows it.
    pub(super) fn entry_of(&self, symbol: Symbol) -> Option<usize> {
        let name = self.code.module.name(symbol);
        self.world.objects.iter().position(|it| it.symbol.as_ref() == Some(name))
    }

    /// Decides what a load of `ty` from `address` reads, if that is still open.
    fn invent_at(&mut self, address: u64, ty: Type) -> Result<(), Stop> {
        let size = u64::from(ty.bytes());
        if self.memory.check(address, size, false).is_err() {
            return Ok(());
        }
        let (place, is_new) = match self.source_of(address) {
            Some(Source::Write { answer, route }) => {
                let cell = self.invent(ty)?;
                let writes = &mut self.world.to_mut().answers[answer].writes;
                writes.push((route, cell));
                (Place::Write { answer, index: writes.len() - 1 }, true)
            }
            Some(Source::Cell { object, offset }) => {
                let Lent { cells, extent, .. } = &self.world.objects[object];
                let end = offset + size as i64;
                match cells.range(..end).next_back() {
                    Some((&start, cell)) if start + i64::from(cell.ty.bytes()) > offset => {
                        (Place::Cell { object, offset: start }, false)
                    }
                    _ if end > extent.end => return Ok(()),
                    _ => {
                        let cell = self.invent(ty)?;
                        self.world.to_mut().objects[object].cells.insert(offset, cell);
                        (Place::Cell { object, offset }, true)
                    }
                }
            }
            None => return Ok(()),
        };
        if is_new {
            self.memory.plant(address, self.world.get(place), &self.world)?;
        }
        let origins = self.scout().add(Origin::Place(place));
        self.scout().shadow.mark(address, size, origins);
        Ok(())
    }

    pub(super) fn invent(&mut self, ty: Type) -> Result<Cell, Stop> {
        let scout = self.scout.as_mut().expect("this is a scouting run");
        let known = self.world.objects.len();
        let value = scout.inventor.value(ty, self.world.to_mut());
        (known..self.world.objects.len())
            .try_for_each(|index| self.memory.shape(&self.world, index))?;
        Ok(Cell { ty, value })
    }
}
