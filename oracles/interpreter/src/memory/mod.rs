//! Models memory as separate objects, and checks every access against its object's bounds and lifetime.
//!
//! Each byte records its unknown bits and whether it is part of an address, so that the interpreter
//! notices when a program reads an address as an integer.

mod observe;
mod placement;
mod setup;

use std::ops::Range;
use std::sync::Arc;

use cranelift_entity::EntityRef;
pub(crate) use observe::Moment;
use phizz_ir::runtime::OBJECT_ALIGNMENT;
use phizz_ir::{FuncId, GlobalId, Module, Semantics, Symbol, Type};
use rustc_hash::FxHashMap;

use crate::address_space::{self, AddressSpace};
use crate::unknown::Val;
use crate::vigil::Tag;
use crate::{Limit, Stop, Uncertainty};

/// The most bytes that objects may hold at one time, by default.
pub(crate) const MAX_LIVE_BYTES: usize = 256 << 20;

/// The most objects that one run may create.
const MAX_OBJECTS: usize = 1 << 24;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Byte {
    bits: u8,
    unknown: u8,
    uncertainty: Uncertainty,
    /// For a byte of a stored address, its position in the address, from 1. Plain data has 0.
    of_pointer: u8,
}

/// Added to the position of a byte of an address that is the same in every run.
const FIXED: u8 = 0x80;

impl Byte {
    fn of(bits: u8) -> Byte {
        Byte { bits, ..Byte::default() }
    }

    /// Whether it is part of an address that depends on where objects lie.
    fn is_movable(&self) -> bool {
        (1..FIXED).contains(&self.of_pointer)
    }

    fn unknown(uncertainty: Uncertainty) -> Byte {
        Byte { unknown: u8::MAX, uncertainty, ..Byte::default() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Symbol(Symbol),
    Slot,
    Heap,
    /// It belongs to the world.
    Lent {
        is_heap: bool,
    },
    Dead,
}

#[derive(Clone, PartialEq, Eq)]
struct Object {
    kind: Kind,
    base: u64,
    alignment: u64,
    bytes: Box<[Byte]>,
    is_writable: bool,
    /// Whether another object may have the same address.
    may_share: bool,
    /// Whether the world knows its address from the start.
    is_public: bool,
    /// How many objects there were when it came to be. That is its own number, unless it is lent.
    birth: usize,
}

impl Object {
    fn empty(kind: Kind, base: u64) -> Object {
        let (is_writable, may_share, is_public) = (false, false, false);
        let bytes = Box::default();
        Object { kind, base, alignment: 1, bytes, is_writable, may_share, is_public, birth: 0 }
    }
}

#[derive(Clone)]
pub(crate) struct Memory<'a> {
    module: &'a Module,
    space: AddressSpace,
    /// Object 0 stands for `null`. The module's symbols follow, in order, and then the world's objects.
    objects: Vec<Object>,
    /// The numbers that are set aside for the world's objects.
    lent: Range<usize>,
    /// The name of each of those that stands in for a symbol which the module never mentions.
    stand_ins: FxHashMap<usize, Arc<str>>,
    /// The tag of each stored pointer that has one, by its address in memory.
    tags: FxHashMap<u64, Tag>,
    /// The byte that fills a new object.
    fresh: Byte,
    /// How many more bytes objects may hold.
    room: usize,
    /// The total size of all objects ever created, with some padding for each.
    pub(crate) total_bytes: u64,
    /// Whether the program has read the bits of an address as an integer.
    pub(crate) saw_addresses: bool,
}

impl<'a> Memory<'a> {
    /// `junk` is the byte chosen to fill fresh memory in Cranelift IR, where its contents are
    /// arbitrary.
    pub(crate) fn new(
        module: &'a Module,
        space: AddressSpace,
        room: usize,
        junk: Option<u8>,
    ) -> Memory<'a> {
        let mut objects = Vec::with_capacity(module.functions.len() + module.globals.len() + 16);
        objects.push(Object::empty(Kind::Dead, 0));
        let fresh = match (module.semantics, junk) {
            (Semantics::Cranelift, Some(bits)) => Byte::of(bits),
            (Semantics::Cranelift, None) => Byte::unknown(Uncertainty::Chosen),
            _ => Byte::unknown(crate::code::unset(module)),
        };
        let (lent, stand_ins, tags) = Default::default();
        Memory {
            module,
            space,
            objects,
            lent,
            stand_ins,
            tags,
            fresh,
            room,
            total_bytes: 0,
            saw_addresses: false,
        }
    }

    pub(crate) fn number_of(&self, symbol: Symbol) -> usize {
        match symbol {
            Symbol::Function(id) => 1 + id.index(),
            Symbol::Global(id) => 1 + self.module.functions.len() + id.index(),
        }
    }

    pub(crate) fn address_of(&self, symbol: Symbol) -> u64 {
        self.objects[self.number_of(symbol)].base
    }

    /// Splits `address` into the number of its region's object and an offset from that object's start.
    #[inline]
    fn split(&self, address: u64) -> (usize, i64) {
        let number = match address_space::lent_index(address) {
            index if index < self.lent.len() => self.lent.start + index,
            _ => self.space.object_at(address),
        };
        (
            number,
            address.wrapping_sub(self.objects.get(number).map_or(0, |object| object.base)) as i64,
        )
    }

    /// Creates an uninitialized object, and returns its address.
    pub(crate) fn create(&mut self, kind: Kind, size: u128, alignment: u64) -> Result<u64, Stop> {
        let (birth, base) = (self.objects.len(), self.space.base(self.objects.len(), alignment));
        let is_taken = address_space::lent_index(base) < self.lent.len();
        if size > self.room as u128 || birth == MAX_OBJECTS || is_taken {
            let limit = if kind == Kind::Slot { Limit::Stack } else { Limit::Heap };
            return Err(Stop::Exhausted(limit));
        }
        self.room -= size as usize;
        self.total_bytes += size as u64 + 2 * u64::from(OBJECT_ALIGNMENT);
        self.objects.push(Object {
            alignment,
            bytes: vec![self.fresh; size as usize].into(),
            is_writable: true,
            may_share: size == 0 && self.module.semantics != Semantics::Phizz,
            birth,
            ..Object::empty(kind, base)
        });
        Ok(base)
    }

    /// Whether the object existed when there were only `count` objects.
    pub(crate) fn is_older(&self, object: usize, count: usize) -> bool {
        self.objects[object].birth < count
    }

    /// The addresses of an object's bytes.
    pub(crate) fn span(&self, object: usize) -> Range<u64> {
        let Object { base, ref bytes, .. } = self.objects[object];
        base..base + bytes.len() as u64
    }

    pub(crate) fn is_writable(&self, object: usize) -> bool {
        self.objects[object].is_writable
    }

    pub(crate) fn is_public(&self, object: usize) -> bool {
        self.objects[object].is_public
    }

    /// Makes unknown those of these bytes that are in the object where they start.
    pub(crate) fn spoil(&mut self, addresses: Range<u64>, uncertainty: Uncertainty) {
        let (object, offset) = self.split(addresses.start);
        let bytes = self.objects.get_mut(object).and_then(|it| it.bytes.get_mut(offset as usize..));
        let spoiled = bytes.into_iter().flatten().zip(addresses);
        spoiled.for_each(|(byte, _)| *byte = Byte::unknown(uncertainty));
    }

    pub(crate) fn object_count(&self) -> usize {
        self.objects.len()
    }

    pub(crate) fn destroy(&mut self, object: usize) {
        self.objects[object].kind = Kind::Dead;
        let size = std::mem::take(&mut self.objects[object].bytes).len();
        self.room += if self.lent.contains(&object) { 0 } else { size };
    }

    /// Starts or ends the lifetime of the slot at `address`.
    pub(crate) fn mark_lifetime(&mut self, address: u64, starts: bool) {
        let object = &mut self.objects[self.space.object_at(address)];
        object.bytes.fill(if starts { self.fresh } else { Byte::unknown(Uncertainty::Poison) });
        (object.is_writable, object.may_share) = (starts, !starts || object.bytes.is_empty());
    }

    pub(crate) fn is_constant(&self, object: usize) -> bool {
        !self.objects[object].is_writable && matches!(self.objects[object].kind, Kind::Symbol(_))
    }

    /// Whether memory is the same as `earlier`, apart from objects created and destroyed since.
    pub(crate) fn repeats(&self, earlier: &Memory<'_>) -> bool {
        self.room == earlier.room && self.objects.starts_with(&earlier.objects)
    }

    /// The guaranteed alignment of the object whose region contains `address`.
    pub(crate) fn alignment_at(&self, address: u64) -> Option<u64> {
        self.object_at(address).map(|(object, _)| self.objects[object].alignment)
    }

    pub(crate) fn check(&mut self, address: u64, size: u64, writes: bool) -> Result<(), Stop> {
        self.bytes(address, size, writes).map(drop)
    }

    pub(crate) fn free(&mut self, address: u64) -> Result<(), Stop> {
        match self.split(address) {
            _ if address == 0 => {}
            (object, 0)
                if matches!(self.kind(object), Some(Kind::Heap | Kind::Lent { is_heap: true })) =>
            {
                self.destroy(object)
            }
            _ => return Err(Stop::Undefined("frees something that is not a live heap object")),
        }
        Ok(())
    }

    pub(crate) fn function_at(&self, address: u64) -> Option<FuncId> {
        match self.split(address) {
            (object, 0) if let Some(Kind::Symbol(Symbol::Function(id))) = self.kind(object) => {
                Some(id)
            }
            _ => None,
        }
    }

    /// The number and kind of the object whose region contains `address`.
    pub(crate) fn object_at(&self, address: u64) -> Option<(usize, Kind)> {
        let (object, _) = self.split(address);
        Some((object, self.kind(object)?))
    }

    /// Looks up a method of the object at `address`, whose class must be `ancestor` or a subclass.
    pub(crate) fn method(
        &mut self,
        address: u64,
        (ancestor, number): (GlobalId, usize),
    ) -> Result<u64, Stop> {
        let class = self
            .load(address, Type::Ptr)?
            .require("wants a method of an object whose class is {}")?;
        if let (object, 0) = self.split(class as u64)
            && let Some(Kind::Symbol(Symbol::Global(id))) = self.kind(object)
            && let Some(class) = self.module.globals[id]
                .class
                .as_ref()
                .filter(|_| self.module.is_subclass(id, ancestor))
        {
            return Ok(self.address_of(Symbol::Function(class.methods[number])));
        }
        Err(Stop::Undefined("wants a method of an object of another class"))
    }

    /// The kind of the object with this number, or `None` if there never was one.
    fn kind(&self, object: usize) -> Option<Kind> {
        self.objects.get(object).filter(|_| object != 0).map(|object| object.kind)
    }

    #[inline]
    fn bytes(&mut self, address: u64, size: u64, writes: bool) -> Result<&mut [Byte], Stop> {
        let (object, offset) = self.split(address);
        let complaint = match self.kind(object) {
            None if address < 1 << 32 => "accesses memory at or near null",
            Some(Kind::Dead) => "accesses an object whose life has ended",
            _ => "accesses memory out of bounds",
        };
        let object = self.objects.get_mut(object).ok_or(Stop::Undefined(complaint))?;
        let bytes = object
            .bytes
            .get_mut(offset as usize..)
            .and_then(|bytes| bytes.get_mut(..size as usize));
        match (bytes, object.kind) {
            (None, _) => Err(Stop::Undefined(complaint)),
            (Some(bytes), _) if object.is_writable || !writes => Ok(bytes),
            (_, Kind::Slot) => Err(Stop::Undefined("writes to a slot outside its lifetime")),
            _ => Err(Stop::Undefined("writes to a constant")),
        }
    }

    pub(crate) fn load(&mut self, address: u64, ty: Type) -> Result<Val, Stop> {
        let bytes = self.bytes(address, ty.bytes().into(), false)?;
        let mut value = combine(ty, bytes);
        let is_whole = ty.width() == Type::Ptr.width() && is_whole_pointer(bytes);
        self.saw_addresses |= bytes.iter().any(Byte::is_movable) && !(is_whole && ty == Type::Ptr);
        if ty == Type::Ptr && !is_whole {
            self.note_forged(value.bits as u64);
        }
        if self.module.semantics == Semantics::Llvm && value.is_known() {
            value.is_address = is_whole;
            value.tag = match is_whole {
                true => self.tags.get(&address).copied().unwrap_or_default(),
                false => Tag::WILD,
            };
        }
        Ok(value)
    }

    /// Notes that a number has been made a pointer. The world may have guessed an object's address.
    pub(crate) fn note_forged(&mut self, address: u64) {
        self.saw_addresses |= self.object_at(address).is_some() && self.lent_at(address).is_none();
    }

    pub(crate) fn store(&mut self, address: u64, ty: Type, value: &Val) -> Result<(), Stop> {
        let is_pointer = (ty == Type::Ptr || value.is_address) && value.is_known();
        let first_mark = is_pointer
            .then(|| self.object_at(value.bits as u64))
            .flatten()
            .map(|(object, _)| if self.is_fixed(object) { FIXED + 1 } else { 1 });
        let (bits, unknown) = (value.bits.to_le_bytes(), value.unknown.to_le_bytes());
        for (index, byte) in self.bytes(address, ty.bytes().into(), true)?.iter_mut().enumerate() {
            *byte = Byte {
                bits: bits[index],
                unknown: unknown[index],
                uncertainty: if unknown[index] == 0 {
                    Uncertainty::None
                } else {
                    value.uncertainty
                },
                of_pointer: first_mark.map_or(0, |first| first + index as u8),
            };
        }
        if first_mark.is_some() {
            self.set_tag(address, value.tag);
        }
        Ok(())
    }

    fn set_tag(&mut self, address: u64, tag: Tag) {
        if tag != Tag::default() {
            self.tags.insert(address, tag);
        } else if !self.tags.is_empty() {
            self.tags.remove(&address);
        }
    }

    /// Whether the object has the same address in every run, and the world knows that address.
    fn is_fixed(&self, object: usize) -> bool {
        self.lent.contains(&object) && self.objects[object].is_public
    }

    /// Why each of these bytes is unknown. Those out of bounds are left out.
    pub(crate) fn uncertainties(
        &self,
        address: u64,
        size: u64,
    ) -> impl Iterator<Item = Uncertainty> + Clone {
        self.bytes_from(address).iter().take(size as usize).map(|byte| byte.uncertainty)
    }

    /// Copies bytes exactly as they are, and returns each pointer among them with its new address.
    pub(crate) fn copy(&mut self, to: u64, from: u64, size: u64) -> Result<Vec<(u64, Val)>, Stop> {
        let bytes = self.bytes(from, size, false)?.to_vec();
        self.bytes(to, size, true)?.copy_from_slice(&bytes);
        let pointer = |(offset, bytes): (usize, &[Byte])| {
            let tag = self.tags.get(&(from + offset as u64)).copied().unwrap_or_default();
            (to + offset as u64, Val { tag, ..combine(Type::Ptr, bytes) })
        };
        let pointers: Vec<(u64, Val)> = whole_pointers(&bytes).map(pointer).collect();
        pointers.iter().for_each(|(address, pointer)| self.set_tag(*address, pointer.tag));
        Ok(pointers)
    }

    pub(crate) fn fill(&mut self, to: u64, value: &Val, size: u64) -> Result<(), Stop> {
        let (bits, unknown) = (value.bits as u8, value.unknown as u8);
        let byte = Byte { bits, unknown, uncertainty: value.uncertainty, of_pointer: 0 };
        self.bytes(to, size, true).map(|bytes| bytes.fill(byte))
    }
}

/// Each pointer that lies whole in `bytes`, with its offset.
fn whole_pointers(bytes: &[Byte]) -> impl Iterator<Item = (usize, &[Byte])> {
    let windows = bytes.windows(Type::Ptr.bytes() as usize).enumerate();
    windows.filter(|(_, bytes)| is_whole_pointer(bytes))
}

fn is_whole_pointer(bytes: &[Byte]) -> bool {
    bytes.iter().zip(1..).all(|(byte, place)| byte.of_pointer & !FIXED == place)
}

#[inline]
fn combine(ty: Type, bytes: &[Byte]) -> Val {
    let (mut bits, mut unknown, mut uncertainty) = ([0; 16], [0; 16], Uncertainty::None);
    for (index, byte) in bytes.iter().enumerate() {
        (bits[index], unknown[index], uncertainty) =
            (byte.bits, byte.unknown, uncertainty.max(byte.uncertainty));
    }
    Val::partial(
        ty,
        u128::from_le_bytes(bits) & ty.mask(),
        u128::from_le_bytes(unknown),
        uncertainty,
    )
}
