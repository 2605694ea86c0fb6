//! Creates the objects that exist before a run starts: the module's symbols, and the world's objects.

use phizz_ir::{Datum, GlobalId, Linkage, Semantics, Symbol, Type};

use super::{Byte, Kind, Memory, Object};
use crate::unknown::Val;
use crate::{Argument, Cell, Stop, Uncertainty, World, address_space};

impl Memory<'_> {
    /// `spare` is how many more objects the world may lend during the run.
    pub(crate) fn initialize(&mut self, world: &World, spare: usize) -> Result<(), Stop> {
        let module = self.module;
        for symbol in module.symbols() {
            let notes = module.notes(symbol);
            let size = match symbol {
                Symbol::Global(id) => Some(module.globals[id].least_size()),
                Symbol::Function(_) => None,
            };
            self.create(Kind::Symbol(symbol), size.unwrap_or(0) as u128, notes.alignment())?;
            let object = self.objects.last_mut().expect("it has just been made");
            object.is_public = notes.is_declared || module.linkage(symbol) == Linkage::Exported;
            object.may_share = notes.is_mergeable && !notes.is_declared
                || module.semantics == Semantics::Llvm && size == Some(0);
        }
        self.lent = self.objects.len()..self.objects.len() + world.objects.len() + spare;
        self.objects.resize(self.lent.end, Object::empty(Kind::Dead, 0));
        (0..world.objects.len()).try_for_each(|index| self.shape(world, index))?;
        module.globals.keys().try_for_each(|id| self.fill_global(id, world))?;
        for (index, object) in world.objects.iter().enumerate() {
            let start = self.anchor(world, index);
            for (&offset, &cell) in &object.cells {
                self.plant(start.wrapping_add_signed(offset), cell, world)?;
            }
        }
        Ok(())
    }

    fn fill_global(&mut self, id: GlobalId, world: &World) -> Result<(), Stop> {
        let global = &self.module.globals[id];
        let mut address = self.address_of(Symbol::Global(id));
        for &datum in &global.data {
            match datum {
                Datum::Int(ty, bits) => self.store(address, ty, &Val::known(bits))?,
                Datum::Address(symbol, offset) => {
                    let pointer = self.address_of(symbol).wrapping_add_signed(offset);
                    self.store(address, Type::Ptr, &Val::known(pointer.into()))?;
                }
                Datum::Zero(size) => self.bytes(address, size.into(), true)?.fill(Byte::default()),
                Datum::Unset(_) => {}
            }
            address += datum.size() as u64;
        }
        let number = self.number_of(Symbol::Global(id));
        let object = &mut self.objects[number];
        for range in &global.notes.poisoned {
            object.bytes[range.clone()].fill(Byte::unknown(Uncertainty::Poison));
        }
        if global.notes.is_declared {
            (object.bytes.iter_mut().zip(0..))
                .for_each(|(byte, offset)| *byte = Byte::of(world.filling(offset)));
        }
        object.is_writable = !global.notes.is_constant;
        let given = world.globals.get(&global.name).into_iter().flatten();
        object.bytes.iter_mut().zip(given).for_each(|(byte, &bits)| *byte = Byte::of(bits));
        Ok(())
    }

    /// Gives one of the world's objects its extent, which may have grown, and keeps what it holds.
    pub(crate) fn shape(&mut self, world: &World, index: usize) -> Result<(), Stop> {
        let lent = &world.objects[index];
        if index >= self.lent.len() {
            return Err(Stop::Undecided("is given too many objects"));
        } else if self.anchor(world, index) != address_space::anchor(index) {
            return Ok(());
        }
        let object = &mut self.objects[self.lent.start + index];
        let base = address_space::anchor(index).wrapping_add_signed(lent.extent.start);
        let fresh = lent.extent.clone().map(|offset| Byte::of(world.filling(offset)));
        let old = std::mem::replace(&mut object.bytes, fresh.collect());
        self.total_bytes += object.bytes.len() as u64;
        if !old.is_empty() {
            object.bytes[(object.base - base) as usize..][..old.len()].copy_from_slice(&old);
        }
        (object.kind, object.base) = (Kind::Lent { is_heap: lent.is_heap }, base);
        (object.alignment, object.is_writable) = (u64::MAX, lent.is_writable || lent.is_private);
        object.is_public = !lent.is_private && lent.symbol.is_none();
        self.stand_ins.extend(lent.symbol.clone().map(|name| (self.lent.start + index, name)));
        Ok(())
    }

    /// The address of a symbol that the module shares with the world. If the module never mentions it, as
    /// after an edit that has dropped every use, one of the world's objects stands in.
    pub(crate) fn global_named(&self, name: &str, world: &World) -> Option<u64> {
        let own = self.module.symbols().find(|&symbol| {
            &**self.module.name(symbol) == name && self.objects[self.number_of(symbol)].is_public
        });
        let lent = || world.objects.iter().position(|it| it.symbol.as_deref() == Some(name));
        own.map(|symbol| self.address_of(symbol)).or_else(|| lent().map(address_space::anchor))
    }

    /// The address of offset 0 in one of the world's objects.
    pub(crate) fn anchor(&self, world: &World, index: usize) -> u64 {
        let name = world.objects[index].symbol.as_deref();
        let global = name.and_then(|name| self.global_named(name, world));
        global.unwrap_or_else(|| address_space::anchor(index))
    }

    /// The index in the world's list of the object whose region contains `address`.
    pub(crate) fn lent_at(&self, address: u64) -> Option<usize> {
        Some(address_space::lent_index(address)).filter(|&index| index < self.lent.len())
    }

    /// Makes a value of what the world supplies.
    pub(crate) fn given(&self, Cell { ty, value }: Cell, world: &World) -> Val {
        match value {
            Argument::Number(bits) => Val::known(bits & ty.mask()),
            Argument::Poison => Val::unknown(ty, Uncertainty::Poison),
            Argument::Undef => Val::unknown(ty, Uncertainty::Undef),
            Argument::Address { object, offset } => {
                let offset = offset.clamp(-Argument::MAX_OFFSET, Argument::MAX_OFFSET);
                let address = self.anchor(world, object).wrapping_add_signed(offset);
                Val::known(u128::from(address) & ty.mask())
            }
        }
    }

    /// Like [`given`](Memory::given), for a value that must not be the address of a private object.
    pub(crate) fn public(&self, cell: Cell, world: &World) -> Result<Val, Stop> {
        match cell.value {
            Argument::Address { object, .. } if world.objects[object].is_private => {
                Err(Stop::Undecided("is given a second pointer to a `noalias` result"))
            }
            _ => Ok(self.given(cell, world)),
        }
    }

    /// Puts the world's own contents in memory, which need not be writable.
    pub(crate) fn plant(&mut self, address: u64, cell: Cell, world: &World) -> Result<(), Stop> {
        let (value, (object, _)) = (self.public(cell, world)?, self.split(address));
        self.check(address, cell.ty.bytes().into(), false)?;
        let was_writable = std::mem::replace(&mut self.objects[object].is_writable, true);
        self.store(address, cell.ty, &value)?;
        self.objects[object].is_writable = was_writable;
        Ok(())
    }

    /// Makes a private object count as newly allocated. Fails if it has been handed over before.
    pub(crate) fn hand_over(&mut self, index: usize) -> Result<(), Stop> {
        let count = self.objects.len();
        self.objects.push(Object::empty(Kind::Dead, 0));
        match std::mem::replace(&mut self.objects[self.lent.start + index].birth, count) {
            0 => Ok(()),
            _ => Err(Stop::Undecided("is given the same `noalias` result twice")),
        }
    }
}
