//! Models memory as separate objects, and checks every access against its object's bounds and lifetime.
//!
//! Each byte records its unknown bits and whether it is part of an address, so that the interpreter
//! notices when a program reads an address as an integer.

use cranelift_entity::EntityRef;
use phizz_ir::runtime::OBJECT_ALIGNMENT;
use phizz_ir::{Cond, Datum, FuncId, GlobalId, Linkage, Module, Semantics, Symbol, Type};

use crate::address_space::AddressSpace;
use crate::unknown::Val;
use crate::{Bits, GlobalState, Limit, Observed, Pointer, Stop, Uncertainty, World};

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

impl Byte {
    fn unknown(uncertainty: Uncertainty) -> Byte {
        Byte { unknown: u8::MAX, uncertainty, ..Byte::default() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Symbol(Symbol),
    Slot,
    Heap,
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
}

#[derive(Clone)]
pub(crate) struct Memory<'a> {
    module: &'a Module,
    space: AddressSpace,
    /// Object 0 stands for `null`. The module's symbols follow, in order.
    objects: Vec<Object>,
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
        let bytes = Box::default();
        objects.push(Object {
            kind: Kind::Dead,
            base: 0,
            alignment: 1,
            bytes,
            is_writable: false,
            may_share: false,
        });
        let fresh = match (module.semantics, junk) {
            (Semantics::Cranelift, Some(bits)) => Byte { bits, ..Byte::default() },
            (Semantics::Cranelift, None) => Byte::unknown(Uncertainty::Chosen),
            _ => Byte::unknown(crate::code::unset(module)),
        };
        Memory { module, space, objects, fresh, room, total_bytes: 0, saw_addresses: false }
    }

    /// Creates the module's functions and globals.
    pub(crate) fn initialize(&mut self, world: &World) -> Result<(), Stop> {
        let module = self.module;
        for symbol in module.symbols() {
            let size = if let Symbol::Global(id) = symbol { module.globals[id].size() } else { 0 };
            self.create(Kind::Symbol(symbol), size as u128, module.notes(symbol).alignment())?;
            let object = self.objects.last_mut().expect("it has just been made");
            object.may_share = module.notes(symbol).is_mergeable
                || module.semantics == Semantics::Llvm
                    && size == 0
                    && matches!(symbol, Symbol::Global(_));
        }
        for (id, global) in module.globals.iter() {
            let mut address = self.address_of(Symbol::Global(id));
            for &datum in &global.data {
                match datum {
                    Datum::Int(ty, bits) => self.store(address, ty, &Val::known(bits))?,
                    Datum::Address(symbol, offset) => {
                        let pointer = self.address_of(symbol).wrapping_add_signed(offset);
                        self.store(address, Type::Ptr, &Val::known(pointer.into()))?;
                    }
                    Datum::Zero(size) => self.bytes(address, size, true)?.fill(Byte::default()),
                    Datum::Unset(_) => {}
                }
                address += datum.size() as u64;
            }
            let number = self.number_of(Symbol::Global(id));
            let object = &mut self.objects[number];
            for range in &global.notes.poisoned {
                object.bytes[range.clone()].fill(Byte::unknown(Uncertainty::Poison));
            }
            object.is_writable = !global.notes.is_constant;
            let given = world.globals.get(&global.name).into_iter().flatten();
            for (byte, &bits) in object.bytes.iter_mut().zip(given) {
                *byte = Byte { bits, ..Byte::default() };
            }
        }
        Ok(())
    }

    fn number_of(&self, symbol: Symbol) -> usize {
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
        let number = self.space.object_at(address);
        (
            number,
            address.wrapping_sub(self.objects.get(number).map_or(0, |object| object.base)) as i64,
        )
    }

    /// Creates an uninitialized object, and returns its address.
    pub(crate) fn create(&mut self, kind: Kind, size: u128, alignment: u64) -> Result<u64, Stop> {
        if size > self.room as u128 || self.objects.len() == MAX_OBJECTS {
            return Err(Stop::Exhausted(if kind == Kind::Slot {
                Limit::Stack
            } else {
                Limit::Heap
            }));
        }
        self.room -= size as usize;
        self.total_bytes += size as u64 + 2 * u64::from(OBJECT_ALIGNMENT);
        let (base, bytes) = (
            self.space.base(self.objects.len(), alignment),
            vec![self.fresh; size as usize].into(),
        );
        let may_share = size == 0 && self.module.semantics != Semantics::Phizz;
        self.objects.push(Object { kind, base, alignment, bytes, is_writable: true, may_share });
        Ok(base)
    }

    pub(crate) fn object_count(&self) -> usize {
        self.objects.len()
    }

    pub(crate) fn destroy(&mut self, object: usize) {
        self.objects[object].kind = Kind::Dead;
        self.room += std::mem::take(&mut self.objects[object].bytes).len();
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

    pub(crate) fn check_readable(&mut self, address: u64, size: u32) -> Result<(), Stop> {
        self.bytes(address, size, false).map(drop)
    }

    pub(crate) fn free(&mut self, address: u64) -> Result<(), Stop> {
        match self.split(address) {
            _ if address == 0 => {}
            (object, 0) if self.kind(object) == Some(Kind::Heap) => self.destroy(object),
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
    fn bytes(&mut self, address: u64, size: u32, writes: bool) -> Result<&mut [Byte], Stop> {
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
        let bytes = self.bytes(address, ty.bytes(), false)?;
        let (value, holds_address) =
            (combine(ty, bytes), bytes.iter().any(|byte| byte.of_pointer != 0));
        self.saw_addresses |= holds_address && !(ty == Type::Ptr && is_whole_pointer(bytes));
        Ok(value)
    }

    pub(crate) fn store(&mut self, address: u64, ty: Type, value: &Val) -> Result<(), Stop> {
        let is_address = ty == Type::Ptr
            && value.is_known()
            && self.kind(self.split(value.bits as u64).0).is_some();
        let (bits, unknown) = (value.bits.to_le_bytes(), value.unknown.to_le_bytes());
        for (index, byte) in self.bytes(address, ty.bytes(), true)?.iter_mut().enumerate() {
            *byte = Byte {
                bits: bits[index],
                unknown: unknown[index],
                uncertainty: if unknown[index] == 0 {
                    Uncertainty::None
                } else {
                    value.uncertainty
                },
                of_pointer: if is_address { index as u8 + 1 } else { 0 },
            };
        }
        Ok(())
    }

    /// Whether `address` and `address + step` both lie in one object or at its end. The answer is
    /// `None` for a dead object, whose size is not kept, and for an address that belongs to no object.
    pub(crate) fn stays_in_bounds(&self, address: u64, step: i64) -> Option<bool> {
        let (object, offset) = self.split(address);
        match self.kind(object) {
            _ if step == 0 || address == 0 => Some(step == 0),
            None | Some(Kind::Dead) => None,
            Some(_) => {
                let bounds = 0..=self.objects[object].bytes.len() as i64;
                Some(bounds.contains(&offset) && bounds.contains(&offset.saturating_add(step)))
            }
        }
    }

    /// Whether comparing two addresses gives the same answer wherever their objects are.
    pub(crate) fn can_compare(&self, cond: Cond, a: u64, b: u64) -> bool {
        let (first, second) = (self.split(a), self.split(b));
        let is_plain = |(object, _)| self.kind(object).is_none();
        // A dead object, or the address just past an object's end, may coincide with another object.
        let is_inside = |(object, offset): (usize, i64)| {
            self.kind(object).is_some_and(|kind| kind != Kind::Dead)
                && (0..self.objects[object].bytes.len().max(1) as i64).contains(&offset)
        };
        let is_alone = |place: (usize, i64)| is_inside(place) && !self.objects[place.0].may_share;
        if self.module.semantics == Semantics::Phizz || is_plain(first) && is_plain(second) {
            let surely_differ = a == 0 || b == 0 || is_alone(first) && is_alone(second);
            return first.0 == second.0
                || is_plain(first) && is_plain(second)
                || matches!(cond, Cond::Eq | Cond::Ne) && surely_differ;
        }
        // In other formats an object may lie anywhere, so an address outside it may wrap or be null.
        let is_near = |(object, offset): (usize, i64)| {
            self.kind(object).is_some()
                && (0..=self.objects[object].bytes.len() as i64).contains(&offset)
        };
        match cond {
            Cond::Eq | Cond::Ne if a == 0 || b == 0 => is_near(first) || is_near(second),
            Cond::Eq | Cond::Ne => first.0 == second.0 || is_alone(first) && is_alone(second),
            _ => {
                a == b
                    || !cond.is_signed() && first.0 == second.0 && is_near(first) && is_near(second)
            }
        }
    }

    pub(crate) fn observe(&self, ty: Type, value: &Val) -> Observed {
        match ty {
            Type::Ptr => Observed::Pointer(self.observe_pointer(value)),
            _ => Observed::Int(
                ty,
                Bits { value: value.bits, unknown: value.unknown, uncertainty: value.uncertainty },
            ),
        }
    }

    fn observe_pointer(&self, value: &Val) -> Pointer {
        let (object, offset) = self.split(value.bits as u64);
        match self.kind(object) {
            _ if !value.is_known() => Pointer::Unknown(value.uncertainty),
            None => Pointer::Raw(value.bits as u64),
            Some(Kind::Slot | Kind::Dead) => Pointer::Dangling,
            Some(_) if self.objects[object].may_share => Pointer::Somewhere,
            Some(Kind::Symbol(symbol)) if self.module.linkage(symbol) == Linkage::Exported => {
                Pointer::Into { name: Some(self.module.name(symbol).clone()), offset }
            }
            Some(_) if self.module.semantics == Semantics::Phizz => {
                Pointer::Into { name: None, offset }
            }
            Some(_) => Pointer::Somewhere,
        }
    }

    pub(crate) fn observe_globals(&self) -> Vec<GlobalState> {
        let globals = self
            .objects
            .iter()
            .skip(1 + self.module.functions.len())
            .zip(self.module.globals.values());
        let exported = globals.filter(|(_, global)| global.linkage == Linkage::Exported);
        let observe_byte = |byte: &Byte| match byte.of_pointer {
            0 => Bits { value: byte.bits, unknown: byte.unknown, uncertainty: byte.uncertainty },
            _ => Bits { value: 0, unknown: u8::MAX, uncertainty: Uncertainty::Unset },
        };
        let state = |(object, global): (&Object, &phizz_ir::Global)| GlobalState {
            name: global.name.clone(),
            bytes: object.bytes.iter().map(observe_byte).collect(),
            pointers: (object.bytes.windows(Type::Ptr.bytes() as usize).enumerate())
                .filter(|(_, bytes)| is_whole_pointer(bytes))
                .map(|(offset, bytes)| (offset, self.observe_pointer(&combine(Type::Ptr, bytes))))
                .collect(),
        };
        exported.map(state).collect()
    }
}

fn is_whole_pointer(bytes: &[Byte]) -> bool {
    bytes.iter().zip(1..).all(|(byte, place)| byte.of_pointer == place)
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
