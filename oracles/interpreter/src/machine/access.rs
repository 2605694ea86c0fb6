//! Executes loads, stores, allocations, and the C library's moves of many bytes.

use std::iter::repeat_n;

use phizz_ir::runtime::OBJECT_ALIGNMENT;
use phizz_ir::{Access, Bulk, Noted, Op, Type};

use super::{BYTES_PER_STEP, Machine};
use crate::choice::{Choice, Script};
use crate::code::Step;
use crate::memory::Kind;
use crate::unknown::Val;
use crate::vigil::Validity;
use crate::{Stop, Uncertainty};

pub(super) fn address_of(pointer: &Val) -> Result<u64, Stop> {
    Ok(pointer.require("uses {} as an address")? as u64)
}

impl<'a, const TRACED: bool> Machine<'a, TRACED> {
    /// `step` is the instruction that makes the access, unless the world makes it.
    #[inline]
    pub(super) fn load(
        &mut self,
        pointer: &Val,
        ty: Type,
        step: Option<&Step>,
    ) -> Result<Val, Stop> {
        let value = self.memory.load(address_of(pointer)?, ty)?;
        self.has_chosen |= value.uncertainty == Uncertainty::Chosen;
        if self.is_llvm && self.watch(pointer, ty, Access::READ, step)? == Validity::Poison {
            return Ok(Val::unknown(ty, Uncertainty::Poison));
        }
        Ok(value)
    }

    #[inline]
    pub(super) fn store(
        &mut self,
        pointer: &Val,
        (ty, value): (Type, &Val),
        step: Option<&Step>,
    ) -> Result<(), Stop> {
        let address = address_of(pointer)?;
        if value.uncertainty == Uncertainty::Undef {
            self.beware_of_poison(address, repeat_n(Uncertainty::Undef, ty.bytes() as usize))?;
        }
        self.memory.store(address, ty, value)?;
        if self.is_llvm {
            self.watch(pointer, ty, Access::WRITE, step)?;
            if ty == Type::Ptr || value.is_address {
                self.vigils.escape(value, Some(address), &self.memory)?;
            }
        }
        Ok(())
    }

    /// Stops a run of an original that writes bytes which passes are known to treat too freely.
    fn beware_of_poison(
        &self,
        to: u64,
        written: impl Iterator<Item = Uncertainty> + Clone,
    ) -> Result<(), Stop> {
        let is_poison = |byte: Uncertainty| byte >= Uncertainty::Suspect;
        let mut replaced = self.memory.uncertainties(to, u64::MAX).zip(written.clone());
        if !self.vigils.is_cautious {
            Ok(())
        } else if written.clone().any(is_poison) && !written.clone().all(is_poison) {
            // They would be copied as one integer, which makes all of them poison.
            Err(Stop::Undecided("copies bytes of which only some are poison"))
        } else if replaced.any(|(old, new)| is_poison(old) && new == Uncertainty::Undef) {
            // The write would be deleted, which leaves the poison.
            Err(Stop::Undecided("writes undef over poison"))
        } else {
            Ok(())
        }
    }

    fn watch(
        &mut self,
        pointer: &Val,
        ty: Type,
        access: Access,
        step: Option<&Step>,
    ) -> Result<Validity, Stop> {
        let (start, size) = (pointer.bits as u64, u64::from(ty.bytes()));
        let (bytes, mut is_poison) = (start..start + size, false);
        let mut heed = |validity: Validity| is_poison |= validity == Validity::Poison;
        heed(self.vigils.access((pointer, size), access, &self.memory)?);
        let notes: &'a Noted = &self.code.module.functions[self.frame.function].notes;
        if let Some(tag) = step.and_then(|step| notes.type_tags.get(&step.inst)) {
            heed(self.vigils.access_as(&bytes, access, tag)?);
        }
        if let Some(tag) = step.and_then(|step| notes.scope_tags.get(&step.inst)) {
            heed(self.vigils.access_in(self.frame.serial, &bytes, access, tag)?);
        }
        Ok(if is_poison { Validity::Poison } else { Validity::Valid })
    }

    pub(super) fn allocate(&mut self, size: &Val) -> Result<Val, Stop> {
        let size = size.require("allocates as many bytes as {}")?;
        self.watch_heap(None)?;
        if self.allocation_fails() {
            return Ok(Val::known(0));
        }
        Ok(Val::known(self.memory.create(Kind::Heap, size, OBJECT_ALIGNMENT.into())?.into()))
    }

    pub(super) fn free(&mut self, pointer: &Val) -> Result<(), Stop> {
        let address = address_of(pointer)?;
        self.watch_heap(Some(*pointer))?;
        self.memory.free(address)
    }

    /// Replaces the arguments in `in_flight` by what this operation on the heap makes of them.
    pub(super) fn use_heap(&mut self, op: Op) -> Result<(), Stop> {
        let result = match (op, &std::mem::take(&mut self.in_flight)[..]) {
            (Op::Alloc, [size]) => Some(self.allocate(size)?),
            (_, [old, size]) => Some(self.reallocate(old, size)?),
            (_, arguments) => self.free(&arguments[0]).map(|()| None)?,
        };
        self.in_flight.extend(result);
        Ok(())
    }

    /// In LLVM IR an allocation may fail, but it does so only in a run that chooses that.
    fn allocation_fails(&mut self) -> bool {
        if !self.is_llvm || self.code.module.functions[self.frame.function].notes.is_library {
            return false;
        }
        (self.freedom, self.allocations) = (self.freedom.saturating_add(1), self.allocations + 1);
        matches!(self.choice, Some(Choice::FailedAllocation(earlier)) if earlier + 1 == self.allocations)
            || self.script.as_mut().is_some_and(Script::next_bit)
    }

    pub(super) fn reallocate(&mut self, old: &Val, size: &Val) -> Result<Val, Stop> {
        let size = size.require("allocates as many bytes as {}")?;
        if size == 0 {
            return Err(Stop::Undecided("reallocates no bytes, which C leaves open"));
        }
        let from = address_of(old)?;
        self.watch_heap(None)?;
        if self.allocation_fails() {
            return Ok(Val::known(0));
        }
        self.watch_heap(Some(*old))?;
        let to = self.memory.create(Kind::Heap, size, OBJECT_ALIGNMENT.into())?;
        let end =
            self.memory.object_at(from).map_or(from, |(object, _)| self.memory.span(object).end);
        let kept = end.saturating_sub(from).min(size as u64);
        if kept > 0 {
            if TRACED {
                self.note_copy(to, from, kept);
            }
            self.memory.copy(to, from, kept)?;
        }
        self.toll += size as u64 / BYTES_PER_STEP;
        self.memory.free(from).map(|()| Val::known(to.into()))
    }

    /// Executes the call `step` of a function that moves many bytes. Its arguments are in `in_flight`.
    pub(super) fn move_bytes(&mut self, bulk: Bulk, step: &Step) -> Result<(), Stop> {
        let [target, source, length] = [0, 1, 2].map(|index| self.in_flight[index]);
        let size = length.require("moves as many bytes as {}")? as u64;
        if size == 0 {
            return Ok(());
        }
        let to = address_of(&target)?;
        let mut accesses = vec![(target, Access::WRITE)];
        if bulk == Bulk::Copy {
            self.beware_of_poison(to, self.memory.uncertainties(address_of(&source)?, size))?;
            for (address, pointer) in self.memory.copy(to, address_of(&source)?, size)? {
                self.vigils.escape(&pointer, Some(address), &self.memory)?;
            }
            accesses.insert(0, (source, Access::READ));
        } else {
            self.memory.fill(to, &source, size)?;
        }
        self.toll += size / BYTES_PER_STEP;

        let fields =
            self.code.module.functions[self.frame.function].notes.field_tags.get(&step.inst);
        for (pointer, access) in accesses {
            self.vigils.access((&pointer, size), access, &self.memory)?;
            for (field, tag) in fields.into_iter().flatten() {
                let [start, end] =
                    [field.start, field.end].map(|offset| pointer.bits as u64 + offset.min(size));
                self.vigils.access_as(&(start..end), access, tag)?;
            }
        }
        Ok(())
    }
}
