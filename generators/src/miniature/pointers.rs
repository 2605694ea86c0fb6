//! Generates a miniature's accesses, and the many ways in which two pointers can come to be the same.
//!
//! Every pointer has room for one number after it, and those bytes have been set.

use phizz_ir::{Binary, Datum, Global, Linkage, Op, Symbol, Type, Value};

use super::Writer;
use super::calls::Role;
use crate::vocabulary::step_within;
use crate::{Feature, constants};

/// How many numbers a global holds.
const GLOBAL_LENGTH: u32 = 4;

#[derive(Clone, Copy)]
pub(super) struct Object {
    start: Value,
    /// How many numbers it has room for.
    length: u32,
}

/// A way to come by a pointer.
#[derive(Clone, Copy)]
enum Route {
    Direct,
    Indexed,
    Chosen,
    /// It goes far out of its object, and comes back.
    Straying,
    ThroughMemory,
    ThroughACall,
    ThroughAnInteger,
}

impl Writer<'_, '_, '_> {
    pub(super) fn add_objects_and_pointers(&mut self) {
        let given = self.parameters(Role::Pointer);
        self.objects.extend(given.iter().map(|&start| Object { start, length: 1 }));
        let least = usize::from(given.is_empty());
        for _ in 0..least + self.dice.pick(&[1, 1 - least, 0]) {
            let prefers_the_heap = self.dice.chance(self.weigh(Feature::Heap, 40));
            self.add_object(prefers_the_heap);
        }
        for _ in 0..self.weigh(Feature::Pointers, 1) * self.dice.pick(&[1, 1, 2, 0]) {
            let pointer = self.new_pointer();
            self.variables.push(pointer);
        }
    }

    pub(super) fn add_object(&mut self, prefers_the_heap: bool) {
        // A pointer that is returned must outlive the call.
        let may_have_slots = !self.signature.results.contains(&Type::Ptr);
        let object = match self.plan.is_on_stack || may_have_slots && self.dice.chance(45) {
            true if may_have_slots => self.local(prefers_the_heap),
            true => return,
            false => self.global(),
        };
        self.objects.push(object);
    }

    fn local(&mut self, is_on_the_heap: bool) -> Object {
        let (length, bytes) = (self.dice.range(1..=2) as u32, self.plan.ty.bytes());
        let start = if is_on_the_heap {
            let size = self.code.int(Type::I64, (length * bytes).into());
            self.allocations.push(self.code.value(Op::Alloc, Type::Ptr, &[size]));
            self.allocations[self.allocations.len() - 1]
        } else {
            self.code.slot(length * bytes)
        };
        for index in 0..length {
            let (address, value) = (self.displace(start, index * bytes), self.operand());
            self.code.effect(Op::Store, &[address, value]);
        }
        Object { start, length }
    }

    /// A new global, or the one that the last function had.
    fn global(&mut self) -> Object {
        let (ty, globals) = (self.plan.ty, &mut self.plan.module.globals);
        let id = self.plan.latest_global.filter(|_| self.dice.chance(65)).unwrap_or_else(|| {
            let number =
                |_| Datum::Int(ty, constants::interesting(self.dice, ty) as u128 & ty.mask());
            let data = (0..GLOBAL_LENGTH).map(number).collect();
            let linkage = if self.dice.chance(20) { Linkage::Internal } else { Linkage::Exported };
            globals.push(Global::new(format!("g{}", globals.len()), linkage, data))
        });
        self.plan.latest_global = Some(id);
        Object { start: self.code.address_of(Symbol::Global(id)), length: GLOBAL_LENGTH }
    }

    /// Makes an internal global of addresses, and returns its own.
    pub(super) fn table(&mut self, data: Vec<Datum>) -> Value {
        let globals = &mut self.plan.module.globals;
        let id = globals.push(Global::new(format!("g{}", globals.len()), Linkage::Internal, data));
        self.code.address_of(Symbol::Global(id))
    }

    fn step(&mut self, pointer: Value, offset: Value) -> Value {
        let op = step_within(self.dice, self.plan.features.has(Feature::Promises));
        self.code.value(op, Type::Ptr, &[pointer, offset])
    }

    fn displace(&mut self, pointer: Value, bytes: u32) -> Value {
        let offset = self.code.int(Type::I64, bytes.into());
        if bytes == 0 { pointer } else { self.step(pointer, offset) }
    }

    /// An object, and how far into it a pointer is.
    fn place(&mut self) -> (Value, u32) {
        let (Object { start, length }, bytes) =
            (self.dice.pick(&self.objects), self.plan.ty.bytes());
        match self.dice.below(10) {
            ..6 => (start, 0),
            6..9 => (start, bytes * self.dice.below(length.min(2) as usize) as u32),
            _ => (start, self.dice.range(0..=(bytes * (length - 1)) as usize) as u32),
        }
    }

    /// A variable, or a constant place in an object.
    pub(super) fn pointer(&mut self) -> Value {
        match self.variable_among(self.variables.len(), Type::Ptr) {
            Some(index) if self.is_unread(self.variables[index]) || self.dice.chance(50) => {
                self.variables[index]
            }
            _ => {
                let (start, offset) = self.place();
                self.displace(start, offset)
            }
        }
    }

    fn new_pointer(&mut self) -> Value {
        let route = self.dice.weighted(&[
            (2, Route::Direct),
            (5, Route::Indexed),
            (3, Route::Chosen),
            (2, Route::Straying),
            (2, Route::ThroughMemory),
            (self.weigh(Feature::Calls, 6), Route::ThroughACall),
            (self.weigh(Feature::ComputedAddresses, 10), Route::ThroughAnInteger),
        ]);
        match route {
            Route::Indexed if let Some(Object { start, length }) = self.array() => {
                let offset = self.index(length);
                self.step(start, offset)
            }
            Route::Chosen => {
                let (condition, arms) = (self.test(), [(); 2].map(|()| self.pointer()));
                self.code.select(condition, arms[0], arms[1])
            }
            Route::Straying => self.stray(),
            Route::ThroughMemory => {
                let (start, offset) = self.place();
                let global = self.code.function.as_global(start).filter(|_| self.dice.chance(50));
                let cell = match global {
                    Some(id) => self.table(vec![Datum::Address(Symbol::Global(id), offset.into())]),
                    None => {
                        let (cell, pointer) = (self.code.slot(Type::Ptr.bytes()), self.pointer());
                        self.code.effect(Op::Store, &[cell, pointer]);
                        cell
                    }
                };
                self.code.value(Op::Load, Type::Ptr, &[cell])
            }
            Route::ThroughACall if let Some(pointer) = self.call_for_a_pointer() => pointer,
            Route::ThroughAnInteger => self.computed_pointer(),
            Route::Direct | Route::Indexed | Route::ThroughACall => self.pointer(),
        }
    }

    fn array(&mut self) -> Option<Object> {
        self.dice.among(self.objects.iter().copied().filter(|object| object.length > 1))
    }

    /// The offset of one of `length` numbers, which a variable decides.
    fn index(&mut self, length: u32) -> Value {
        let index = self.bounded_by((length - 1).into());
        let index = self.code.resize(index, Type::I64, self.dice.chance(50));
        match self.plan.ty.bytes() {
            1 => index,
            bytes => self.code.binary_with(Binary::Mul, index, bytes.into()),
        }
    }

    fn stray(&mut self) -> Value {
        let Object { start, length } = self.dice.pick(&self.objects);
        let far =
            constants::boundary(self.dice, Type::I64).wrapping_add(self.dice.pick(&[0, 0, 8, 16]));
        let mut steps = [self.code.int(Type::I64, far), self.code.int(Type::I64, -far)];
        if length > 1 && self.dice.chance(70) {
            let index = self.index(length);
            steps[1] = self.code.binary(Binary::Add, index, steps[1]);
        }
        self.dice.shuffle(&mut steps);
        steps
            .into_iter()
            .fold(start, |at, step| self.code.value(Op::PtrAdd, Type::Ptr, &[at, step]))
    }

    /// Makes a pointer of the bits of another, with some arithmetic on the way.
    fn computed_pointer(&mut self) -> Value {
        let Object { start, length } = self.dice.pick(&self.objects);
        let room = (length - 1) * self.plan.ty.bytes();
        let (offset, way) = (self.dice.range(0..=room as usize) as u32, self.dice.below(5));
        let pointer = if way == 0 { start } else { self.displace(start, offset) };
        let bits = self.code.resize(pointer, Type::I64, false);
        let bits = match way {
            0 => self.code.binary_with(Binary::Add, bits, offset.into()),
            // Every object starts on 16 bytes, so rounding down stays inside it.
            1 | 2 => self.code.binary_with(Binary::And, bits, -1 << self.dice.range(1..=4)),
            3 => {
                let base = self.dice.pick(&[0, 0, 1, -1, 16]);
                let (rest, base) = (
                    self.code.binary_with(Binary::Sub, bits, base),
                    self.code.int(Type::I64, base),
                );
                let base = self.code.resize(base, Type::Ptr, false);
                return self.code.value(Op::PtrAdd, Type::Ptr, &[base, rest]);
            }
            _ => bits,
        };
        self.code.resize(bits, Type::Ptr, false)
    }

    /// Checks a pointer that may be null, and perhaps one at some distance from it.
    pub(super) fn check_for_null(&mut self) {
        let (condition, null, pointer) = (self.test(), self.code.int(Type::Ptr, 0), self.pointer());
        let pointer = self.code.select(condition, null, pointer);
        let mut checked = vec![pointer];
        if self.dice.chance(50) {
            let distance = 1 << self.dice.below(24);
            checked.push(self.code.offset(pointer, distance));
            self.dice.shuffle(&mut checked);
        }
        for address in checked {
            self.fragile(Op::CheckNonNull, &[], &[address]);
        }
        self.assign_pointer(pointer);
    }

    pub(super) fn repoint(&mut self) {
        let pointer = self.new_pointer();
        self.assign_pointer(pointer);
    }

    pub(super) fn assign_pointer(&mut self, pointer: Value) {
        match self.variable_among(self.assignable(), Type::Ptr) {
            Some(index) if !self.is_unread(self.variables[index]) => {
                self.variables[index] = pointer
            }
            _ => {
                let value = self.operand();
                self.code.effect(Op::Store, &[pointer, value]);
            }
        }
    }

    /// An address, and the type to access there. Now and then it is a part of a number.
    fn access(&mut self) -> (Value, Type) {
        let (pointer, whole) = (self.pointer(), self.plan.ty);
        let parts =
            [Type::I8, Type::I16, Type::I32].into_iter().filter(|it| it.width() < whole.width());
        let is_partial = self.has(Feature::NarrowInts) && self.dice.chance(22);
        let Some(part) = self.dice.among(parts).filter(|_| is_partial) else {
            return (pointer, whole);
        };
        let offset = self.dice.pick(&[0, whole.bytes() - part.bytes(), 1]);
        (self.displace(pointer, offset), part)
    }

    pub(super) fn load(&mut self) -> Value {
        let (address, ty) = self.access();
        let value = self.code.value(Op::Load, ty, &[address]);
        self.code.resize(value, self.plan.ty, self.dice.chance(50))
    }

    pub(super) fn store(&mut self) {
        let (address, ty) = self.access();
        let value = match self.dice.below(10) {
            0 => self.load(),
            1 | 2 if ty == self.plan.ty => {
                let old = self.code.value(Op::Load, ty, &[address]);
                self.term(old)
            }
            _ => self.operand(),
        };
        let value = self.code.resize(value, ty, false);
        self.code.effect(Op::Store, &[address, value]);
    }

    /// Loads all that the function's slots hold.
    pub(super) fn slot_contents(&mut self) -> Vec<Value> {
        let (ty, mut contents) = (self.plan.ty, Vec::new());
        for Object { start, length } in self.objects.clone() {
            for index in (0..length)
                .filter(|_| self.code.function.as_global(start).is_none())
                .collect::<Vec<u32>>()
            {
                let address = self.displace(start, index * ty.bytes());
                contents.push(self.code.value(Op::Load, ty, &[address]));
            }
        }
        contents
    }
}
