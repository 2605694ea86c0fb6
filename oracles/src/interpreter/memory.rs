//! Objects and their addresses.
//!
//! Each object has a 4 GiB region to itself, scattered over the address space, so an address names
//! its object and offset even after a round trip through an integer. No region is used twice, so a
//! dangling pointer stays dangling.

use cranelift_entity::EntityRef;
use phizz_ir::runtime::OBJECT_ALIGNMENT;
use phizz_ir::{Cond, Datum, FuncId, GlobalId, Linkage, Module, Symbol, Type};

use super::Stop;
use super::unknown::{Doubt, Val};
use crate::{Bits, GlobalState, Limit, Observed, Pointer};

/// The most bytes that objects may hold at one time, by default.
pub(super) const MAX_LIVE_BYTES: usize = 256 << 20;

/// The most objects that one run may create.
const MAX_OBJECTS: usize = 1 << 24;

/// A way to scatter objects: multiplication by an odd number, which can be undone.
#[derive(Clone, Copy)]
pub(super) struct AddressSpace {
    scatter: u32,
    gather: u32,
    /// Bits that are flipped in every object's address.
    flipped: u64,
}

impl AddressSpace {
    pub(super) const FIRST: AddressSpace = AddressSpace::new(0x9E37_79B1);
    /// In the one, each bit of each address differs from the first's. In the other, how they relate does.
    pub(super) const OTHERS: [AddressSpace; 2] = [
        AddressSpace { flipped: !(OBJECT_ALIGNMENT as u64 - 1), ..AddressSpace::FIRST },
        AddressSpace::new(0x61C8_8647),
    ];

    const fn new(scatter: u32) -> AddressSpace {
        // Newton's iteration doubles the number of correct bits each time.
        let mut gather = scatter;
        while scatter.wrapping_mul(gather) != 1 {
            gather = gather.wrapping_mul(2_u32.wrapping_sub(scatter.wrapping_mul(gather)));
        }
        AddressSpace { scatter, gather, flipped: 0 }
    }

    /// The low bits vary too, as far as alignment allows.
    #[inline]
    fn base(self, object: usize) -> u64 {
        let region = (object as u32).wrapping_mul(self.scatter);
        (u64::from(region) << 32 | u64::from(1 << 30 | region >> 4 & !(OBJECT_ALIGNMENT - 1)))
            ^ self.flipped
    }

    #[inline]
    fn split(self, address: u64) -> (usize, i64) {
        let object = (((address ^ self.flipped) >> 32) as u32).wrapping_mul(self.gather) as usize;
        (object, address.wrapping_sub(self.base(object)) as i64)
    }
}

#[derive(Clone, Copy, Default)]
struct Byte {
    bits: u8,
    unknown: u8,
    doubt: Doubt,
    /// Which byte of an object's address this is, from 1, or 0 for plain data.
    of_pointer: u8,
}

const UNSET: Byte = Byte { bits: 0, unknown: u8::MAX, doubt: Doubt::Unset, of_pointer: 0 };

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Symbol(Symbol),
    Slot,
    Heap,
    Dead,
}

struct Object {
    kind: Kind,
    bytes: Box<[Byte]>,
}

pub(super) struct Memory<'a> {
    module: &'a Module,
    space: AddressSpace,
    /// The first stands for `null`; then come the module's symbols, in order.
    objects: Vec<Object>,
    /// How many more bytes objects may hold.
    room: usize,
    /// The size of every object ever created, with some to spare for each.
    pub(super) total_bytes: u64,
    /// Whether the program has had the bits of an address as an integer.
    pub(super) saw_addresses: bool,
}

impl<'a> Memory<'a> {
    pub(super) fn new(module: &'a Module, space: AddressSpace, room: usize) -> Memory<'a> {
        let mut objects = Vec::with_capacity(module.functions.len() + module.globals.len() + 16);
        objects.push(Object { kind: Kind::Dead, bytes: Box::default() });
        Memory { module, space, objects, room, total_bytes: 0, saw_addresses: false }
    }

    /// Creates the module's functions and globals.
    pub(super) fn initialize(&mut self) -> Result<(), Stop> {
        let module = self.module;
        for symbol in module.symbols() {
            let size = if let Symbol::Global(id) = symbol { module.globals[id].size() } else { 0 };
            self.create(Kind::Symbol(symbol), size as u128)?;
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
                    Datum::Zero(size) => self.bytes(address, size)?.fill(Byte::default()),
                    Datum::Unset(_) => {}
                }
                address += datum.size() as u64;
            }
        }
        Ok(())
    }

    pub(super) fn address_of(&self, symbol: Symbol) -> u64 {
        self.space.base(match symbol {
            Symbol::Function(id) => 1 + id.index(),
            Symbol::Global(id) => 1 + self.module.functions.len() + id.index(),
        })
    }

    /// The address of a new object, all unset.
    pub(super) fn create(&mut self, kind: Kind, size: u128) -> Result<u64, Stop> {
        if size > self.room as u128 || self.objects.len() == MAX_OBJECTS {
            return Err(Stop::Exhausted(if kind == Kind::Slot {
                Limit::Stack
            } else {
                Limit::Heap
            }));
        }
        self.room -= size as usize;
        self.total_bytes += size as u64 + 2 * u64::from(OBJECT_ALIGNMENT);
        self.objects.push(Object { kind, bytes: vec![UNSET; size as usize].into() });
        Ok(self.space.base(self.objects.len() - 1))
    }

    pub(super) fn object_count(&self) -> usize {
        self.objects.len()
    }

    pub(super) fn destroy(&mut self, object: usize) {
        let dead = Object { kind: Kind::Dead, bytes: Box::default() };
        self.room += std::mem::replace(&mut self.objects[object], dead).bytes.len();
    }

    pub(super) fn free(&mut self, address: u64) -> Result<(), Stop> {
        match self.space.split(address) {
            _ if address == 0 => {}
            (object, 0) if self.kind(object) == Some(Kind::Heap) => self.destroy(object),
            _ => return Err(Stop::Undefined("frees something that is not a live heap object")),
        }
        Ok(())
    }

    pub(super) fn function_at(&self, address: u64) -> Option<FuncId> {
        match self.space.split(address) {
            (object, 0) if let Some(Kind::Symbol(Symbol::Function(id))) = self.kind(object) => {
                Some(id)
            }
            _ => None,
        }
    }

    /// The number and the kind of the object that `address` is in or near.
    pub(super) fn object_at(&self, address: u64) -> Option<(usize, Kind)> {
        let (object, _) = self.space.split(address);
        Some((object, self.kind(object)?))
    }

    /// The address of a method of the object at `address`, which has to be of class `ancestor`.
    pub(super) fn method(
        &mut self,
        address: u64,
        (ancestor, number): (GlobalId, usize),
    ) -> Result<u64, Stop> {
        let class = self
            .load(address, Type::Ptr)?
            .require("wants a method of an object that has no class")?;
        if let (object, 0) = self.space.split(class as u64)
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

    /// The kind of object that has this number, if one ever had.
    fn kind(&self, object: usize) -> Option<Kind> {
        self.objects.get(object).filter(|_| object != 0).map(|object| object.kind)
    }

    #[inline]
    fn bytes(&mut self, address: u64, size: u32) -> Result<&mut [Byte], Stop> {
        let (object, offset) = self.space.split(address);
        let complaint = match self.kind(object) {
            None if address < 1 << 32 => "accesses memory at or near null",
            Some(Kind::Dead) => "accesses an object whose life has ended",
            _ => "accesses memory out of bounds",
        };
        let bytes =
            self.objects.get_mut(object).and_then(|object| object.bytes.get_mut(offset as usize..));
        bytes.and_then(|bytes| bytes.get_mut(..size as usize)).ok_or(Stop::Undefined(complaint))
    }

    pub(super) fn load(&mut self, address: u64, ty: Type) -> Result<Val, Stop> {
        let bytes = self.bytes(address, ty.bytes())?;
        let (value, holds_address) =
            (combine(ty, bytes), bytes.iter().any(|byte| byte.of_pointer != 0));
        self.saw_addresses |= holds_address && !(ty == Type::Ptr && is_whole_pointer(bytes));
        Ok(value)
    }

    pub(super) fn store(&mut self, address: u64, ty: Type, value: &Val) -> Result<(), Stop> {
        let is_address = ty == Type::Ptr
            && value.is_known()
            && self.kind(self.space.split(value.bits as u64).0).is_some();
        let (bits, unknown) = (value.bits.to_le_bytes(), value.unknown.to_le_bytes());
        for (index, byte) in self.bytes(address, ty.bytes())?.iter_mut().enumerate() {
            *byte = Byte {
                bits: bits[index],
                unknown: unknown[index],
                doubt: if unknown[index] == 0 { Doubt::None } else { value.doubt },
                of_pointer: if is_address { index as u8 + 1 } else { 0 },
            };
        }
        Ok(())
    }

    /// Whether `address`, and that plus `step`, are both in one object or at its end. The size of an
    /// object that is gone is not kept, and an address that is no object's could be anything's.
    pub(super) fn stays_in_bounds(&self, address: u64, step: i64) -> bool {
        let (object, offset) = self.space.split(address);
        match self.kind(object) {
            _ if step == 0 => true,
            None | Some(Kind::Dead) => address != 0,
            Some(_) => {
                let bounds = 0..=self.objects[object].bytes.len() as i64;
                bounds.contains(&offset) && bounds.contains(&offset.saturating_add(step))
            }
        }
    }

    /// Whether comparing two addresses gives the same answer wherever their objects are.
    pub(super) fn can_compare(&self, cond: Cond, a: u64, b: u64) -> bool {
        let (first, second) = (self.space.split(a), self.space.split(b));
        let is_plain = |(object, _)| self.kind(object).is_none();
        // One past the end of an object, or an object that is gone, may be where another is.
        let is_inside = |(object, offset): (usize, i64)| {
            self.kind(object).is_some_and(|kind| kind != Kind::Dead)
                && (0..self.objects[object].bytes.len().max(1) as i64).contains(&offset)
        };
        let surely_differ = a == 0 || b == 0 || is_inside(first) && is_inside(second);
        first.0 == second.0
            || is_plain(first) && is_plain(second)
            || matches!(cond, Cond::Eq | Cond::Ne) && surely_differ
    }

    pub(super) fn observe(&self, ty: Type, value: &Val) -> Observed {
        match ty {
            Type::Ptr => Observed::Pointer(self.observe_pointer(value)),
            _ => Observed::Int(
                ty,
                Bits {
                    value: value.bits,
                    unknown: value.unknown,
                    chosen: value.doubt.is_a_choice(),
                },
            ),
        }
    }

    fn observe_pointer(&self, value: &Val) -> Pointer {
        let (object, offset) = self.space.split(value.bits as u64);
        match self.kind(object) {
            _ if !value.is_known() => Pointer::Unknown,
            None => Pointer::Raw(value.bits as u64),
            Some(Kind::Slot | Kind::Dead) => Pointer::Unknown,
            Some(Kind::Symbol(symbol)) if self.module.linkage(symbol) == Linkage::Exported => {
                Pointer::Into { name: Some(self.module.name(symbol).clone()), offset }
            }
            Some(_) => Pointer::Into { name: None, offset },
        }
    }

    pub(super) fn observe_globals(&self) -> Vec<GlobalState> {
        let globals = self
            .objects
            .iter()
            .skip(1 + self.module.functions.len())
            .zip(self.module.globals.values());
        let exported = globals.filter(|(_, global)| global.linkage == Linkage::Exported);
        let observe_byte = |byte: &Byte| match byte.of_pointer {
            0 => Bits { value: byte.bits, unknown: byte.unknown, chosen: byte.doubt.is_a_choice() },
            _ => Bits { value: 0, unknown: u8::MAX, chosen: false },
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
    let (mut bits, mut unknown, mut doubt) = ([0; 16], [0; 16], Doubt::None);
    for (index, byte) in bytes.iter().enumerate() {
        (bits[index], unknown[index], doubt) = (byte.bits, byte.unknown, doubt.max(byte.doubt));
    }
    Val::partial(ty, u128::from_le_bytes(bits) & ty.mask(), u128::from_le_bytes(unknown), doubt)
}
