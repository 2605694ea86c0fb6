//! Generates memory accesses that are always defined.
//!
//! Every pointer is followed by a *window* of initialized bytes, and every access stays inside that
//! window. So accesses of any width may overlap and alias freely.

use phizz_ir::{Binary, Constant, Conversion, Format, Op, Symbol, Type, Value};

use super::function::Writer;
use super::lanes::{Recipe, Role};
use crate::Feature;
use crate::vocabulary::step_within;

/// How many bytes may be accessed from any pointer.
pub(super) const WINDOW: u32 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Storage {
    Global,
    Slot,
    Heap,
}

#[derive(Clone, Copy)]
pub(super) struct Object {
    start: Value,
    size: u32,
    storage: Storage,
}

#[derive(Clone, Copy)]
enum Address {
    Aligned,
    Unaligned,
    Indexed,
    Straying,
}

#[derive(Clone, Copy)]
enum Stored {
    Constant,
    Loaded,
    Computed,
}

impl Writer<'_, '_, '_> {
    pub(super) fn note_globals(&mut self) {
        for (id, size) in self.plan.objects.clone() {
            let start = self.code.address_of(Symbol::Global(id));
            self.objects.push(Object { start, size, storage: Storage::Global });
        }
    }

    /// Adds a local object, so that pointers have a target even when there are no globals.
    pub(super) fn add_first_object(&mut self) {
        self.add_local(if self.has(Feature::Bytes) { Storage::Slot } else { Storage::Heap });
    }

    pub(super) fn add_locals_and_pointers(&mut self) {
        if self.dice.chance(if self.recursion.is_some() { 85 } else { 50 })
            && self.has(Feature::Bytes)
        {
            self.add_local(Storage::Slot);
        }
        if self.has(Feature::Heap) && self.dice.chance(70) {
            self.add_local(Storage::Heap);
        }
        if self.has(Feature::StackVariables) && self.has(Feature::Bytes) {
            self.add_stack_variables();
        }
        if self.has(Feature::BusyCells) {
            for _ in 0..self.dice.range(2..=3) {
                let ty = self.dice.pick(&self.plan.types);
                let (cell, initial) = (self.code.slot(ty.bytes()), self.operand(ty, 0));
                self.code.effect(Op::Store, &[cell, initial]);
                self.cells.push((cell, ty));
            }
        }
        for _ in 0..self.weigh(Feature::Pointers, 1) * self.dice.range(1..=2) {
            let pointer = match self.pointer_cell().filter(|_| self.dice.chance(35)) {
                Some(cell) => self.code.value(Op::Load, Type::Ptr, &[cell]),
                None => self.pointer_into(|_| true),
            };
            self.add_lane(Role::Pointer, pointer);
        }
    }

    fn add_local(&mut self, storage: Storage) {
        let size = WINDOW + self.dice.pick(&[0, 0, 8]);
        let start = if storage == Storage::Slot {
            self.code.slot(size)
        } else {
            let size = self.code.int(Type::I64, size.into());
            self.code.value(Op::Alloc, Type::Ptr, &[size])
        };
        for offset in (0..size).step_by(8) {
            let (address, value) = (self.displace(start, offset), self.operand(Type::I64, 0));
            self.code.effect(Op::Store, &[address, value]);
        }
        self.objects.push(Object { start, size, storage });
    }

    /// Adds `bytes` to `pointer`. Without [`Feature::Bytes`], the offset is rounded down to whole words.
    pub(super) fn displace(&mut self, pointer: Value, bytes: u32) -> Value {
        let bytes = if self.has(Feature::Bytes) { bytes } else { bytes / 8 * 8 };
        let offset = self.code.int(Type::I64, bytes.into());
        if bytes == 0 { pointer } else { self.step(pointer, offset) }
    }

    pub(super) fn step(&mut self, pointer: Value, offset: Value) -> Value {
        let op = step_within(self.dice, self.plan.features.has(Feature::Promises));
        self.code.value(op, Type::Ptr, &[pointer, offset])
    }

    /// Picks a pointer into an object that `wanted` accepts. There must be such an object.
    fn pointer_into(&mut self, wanted: fn(&Object) -> bool) -> Value {
        let object = self
            .dice
            .among(self.objects.iter().copied().filter(wanted))
            .expect("some object is wanted");
        let offset = if self.dice.chance(50) {
            self.dice.range(0..=(object.size - WINDOW) as usize)
        } else {
            0
        };
        self.displace(object.start, offset as u32)
    }

    pub(super) fn pointer(&mut self) -> Value {
        match self.pick_lane(|_, info| info.role == Role::Pointer) {
            Some(lane) if self.dice.chance(65) => self.get(lane),
            _ => self.pointer_into(|_| true),
        }
    }

    /// Picks a pointer argument. It often points into one of the caller's slots, which tests that the
    /// slot outlives the call.
    pub(super) fn pointer_to_lend(&mut self) -> Value {
        let is_slot = |object: &Object| object.storage == Storage::Slot;
        if self.objects.iter().any(is_slot) && self.dice.chance(50) {
            self.pointer_into(is_slot)
        } else {
            self.pointer()
        }
    }

    /// Returns a pointer to a new slot that no other pointer can reach.
    pub(super) fn unshared_pointer(&mut self) -> Value {
        self.add_local(Storage::Slot);
        self.objects.pop().expect("it has just been added").start
    }

    /// The address of the global that holds a pointer.
    pub(super) fn pointer_cell(&mut self) -> Option<Value> {
        self.plan.pointer_cell.map(|cell| self.code.address_of(Symbol::Global(cell)))
    }

    /// Picks an address for an access of `ty`. It often repeats the last one, so that accesses interact.
    pub(super) fn address(&mut self, ty: Type) -> Value {
        let last = self.scope.accessed.filter(|&(_, room)| room.bytes() >= ty.bytes());
        if let Some((address, _)) = last.filter(|_| self.dice.chance(30)) {
            return address;
        }
        let address = self.fresh_address(ty);
        self.scope.accessed = Some((address, ty));
        address
    }

    fn fresh_address(&mut self, ty: Type) -> Value {
        let (base, room) = (self.pointer(), WINDOW - ty.bytes());
        match self.dice.weighted(&[
            (9, Address::Aligned),
            (4, Address::Unaligned),
            (5, Address::Indexed),
            (self.weigh(Feature::Bytes, 1), Address::Straying),
        ]) {
            Address::Aligned => {
                let slot = self.dice.range(0..=(room / ty.bytes()).min(3) as usize) as u32;
                self.displace(base, slot * ty.bytes())
            }
            Address::Unaligned => {
                let offset = self.dice.range(0..=room as usize) as u32;
                self.displace(base, offset)
            }
            Address::Indexed => self.indexed(base, room),
            Address::Straying => {
                // A pointer may stray far outside its object, if it comes back before it is used.
                let far = crate::constants::boundary(self.dice, Type::I64);
                let away = self.code.offset(base, far);
                self.code.offset(away, -far)
            }
        }
    }

    /// Emits `base + index * scale + displacement`, at most `room` bytes past `base`.
    fn indexed(&mut self, base: Value, room: u32) -> Value {
        let scale = self.dice.range(if self.has(Feature::Bytes) { 0..=3 } else { 3..=3 }) as u32;
        let mask = (1 << ((room >> scale) + 1).ilog2()) - 1;
        let ty = self.wide_type();
        let value = self.variable(ty);
        let index = self.code.binary_with(Binary::And, value, mask.into());
        let index = self.convert(index, Type::I64);
        let mut offset = match scale {
            0 => index,
            _ if self.has(Feature::Shifts) && self.dice.chance(50) => {
                self.code.binary_with(Binary::Shl, index, scale.into())
            }
            _ => self.code.binary_with(Binary::Mul, index, 1 << scale),
        };
        let mut displacement = if self.dice.chance(40) {
            self.dice.range(0..=(room - (mask << scale)) as usize) as u32
        } else {
            0
        };
        if displacement > 0 && self.dice.chance(40) && self.has(Feature::Bytes) {
            offset = self.code.binary_with(
                Binary::Add,
                offset,
                std::mem::take(&mut displacement).into(),
            );
        }
        let address = self.step(base, offset);
        self.displace(address, displacement)
    }

    /// Emits a load, or picks a variable if the program has no memory.
    pub(super) fn loaded(&mut self, ty: Type) -> Value {
        if !self.has(Feature::Memory) || self.objects.is_empty() {
            return self.variable(ty);
        }
        let load = Recipe::new(Op::Load, &[self.address(ty)]);
        self.emit(ty, load)
    }

    /// Emits a store, often to an address that was just loaded from. The old contents are often mixed in,
    /// because a plain store would hide any mistake in the stores before it.
    pub(super) fn store(&mut self) {
        let (ty, address) =
            match self.recall(|op, _| op == Op::Load).filter(|_| self.dice.chance(25)) {
                Some(load) => (
                    self.code.ty(self.code.function.result(load)),
                    self.code.function.operands(load)[0],
                ),
                None => {
                    let ty = self.dice.pick(&self.plan.types);
                    (ty, self.address(ty))
                }
            };
        let mut value = match self.dice.weighted(&[
            (15, Stored::Constant),
            (10, Stored::Loaded),
            (75, Stored::Computed),
        ]) {
            Stored::Constant => self.constant(ty),
            Stored::Loaded => self.loaded(ty),
            Stored::Computed => self.shallow_expression(ty),
        };
        if self.dice.chance(45) {
            let old = self.emit(ty, Recipe::new(Op::Load, &[address]));
            value = self.code.binary(
                self.dice.pick(&[Binary::Add, Binary::Xor, Binary::Sub]),
                value,
                old,
            );
        }
        self.code.effect(Op::Store, &[address, value]);
    }

    pub(super) fn use_cell(&mut self) {
        let (cell, ty) = self.dice.pick(&self.cells);
        if self.dice.chance(60) {
            let value = self.variable(ty);
            self.code.effect(Op::Store, &[cell, value]);
        } else {
            let value = self.code.value(Op::Load, ty, &[cell]);
            self.mix(value);
        }
    }

    pub(super) fn move_pointer(&mut self) {
        let Some(lane) = self.pick_lane(|_, info| info.role == Role::Pointer) else { return };
        match (self.dice.below(10), self.pointer_cell()) {
            // Only a global outlives every function that might load the pointer.
            (0 | 1, Some(cell)) => {
                let pointer = self.pointer_into(|object| object.storage == Storage::Global);
                self.code.effect(Op::Store, &[cell, pointer]);
            }
            (2 | 3, Some(cell)) => self.update(lane, Recipe::new(Op::Load, &[cell])),
            (4 | 5, _) => {
                let operands = [self.condition(0), self.pointer(), self.get(lane)];
                self.update(lane, Recipe::new(Op::Select, &operands));
            }
            (6, _) if self.has(Feature::Bytes) => {
                let pointer = self.pointer();
                let bits =
                    self.code.value(Op::Convert(Conversion::PtrToInt), Type::I64, &[pointer]);
                self.update(lane, Recipe::new(Op::Convert(Conversion::IntToPtr), &[bits]));
            }
            _ => {
                let pointer = self.pointer();
                self.set(lane, pointer);
            }
        }
    }

    /// Sets some bits of a slot that is otherwise unset, and reads back only those bits.
    pub(super) fn bit_field(&mut self) -> Value {
        let ty = self.wide_type();
        let (slot, mask) =
            (self.code.slot(ty.bytes()), crate::constants::interesting(self.dice, ty));
        // For LLVM, start from `undef` itself, as if the load of the fresh slot had been folded.
        let unset = if self.plan.features.has(Feature::Promises) {
            self.code.function.constant(ty, Constant::Unset)
        } else {
            self.code.value(Op::Load, ty, &[slot])
        };
        let value = self.variable(ty);
        let (others, field) = (
            self.code.binary_with(Binary::And, unset, !mask),
            self.code.binary_with(Binary::And, value, mask),
        );
        let word = self.code.binary(Binary::Or, others, field);
        self.code.effect(Op::Store, &[slot, word]);
        let word = self.code.value(Op::Load, ty, &[slot]);
        self.code.binary_with(Binary::And, word, mask)
    }

    /// Loads from each local object, each stack variable and one pointer, so that stores to them show.
    pub(super) fn last_look_at_memory(&mut self) -> Vec<Value> {
        let locals = self
            .objects
            .iter()
            .filter(|object| object.storage != Storage::Global)
            .map(|object| object.start);
        let mut starts: Vec<Value> = locals.collect();
        starts.extend(
            self.pick_lane(|_, info| info.role == Role::Pointer).map(|lane| self.get(lane)),
        );
        let ty = self.plan.types[0];
        let places =
            starts.into_iter().map(|start| (start, ty)).chain(self.stack_variables.clone());
        places.map(|(start, ty)| self.code.value(Op::Load, ty, &[start])).collect()
    }

    /// Makes `value` observable in a function that has no result, by storing or printing it.
    pub(super) fn publish(&mut self, value: Value) {
        match self.objects.first().filter(|object| object.storage == Storage::Global) {
            Some(global) => self.code.effect(Op::Store, &[global.start, value]),
            None => self.code.effect(Op::Output(Format::Line), &[value]),
        }
    }

    pub(super) fn has_heap(&self) -> bool {
        self.objects.iter().any(|object| object.storage == Storage::Heap)
    }

    pub(super) fn free_heap(&mut self) {
        for object in self.objects.iter().filter(|object| object.storage == Storage::Heap) {
            self.code.effect(Op::Free, &[object.start]);
        }
    }
}
