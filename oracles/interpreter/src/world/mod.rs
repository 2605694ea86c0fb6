//! Describes everything that a call gets from outside its module.
//!
//! A world is plain data, so both sides of an edit meet the same one, in whatever order they ask. It is
//! not trusted. If it breaks a promise of the original, as by writing through a `readonly` parameter, the
//! original is undefined in it, and so nothing is asked of the edit.

mod text;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use phizz_ir::{Function, Module, Semantics, Type};
use smallvec::SmallVec;

use crate::Observed;

/// The most objects that a world may have.
const MAX_OBJECTS: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct World {
    pub arguments: Vec<Argument>,
    /// The calls that the world makes first, which may leave something in internal globals.
    pub earlier_calls: Vec<EarlierCall>,
    /// Bytes that are written over the start of exported globals, by name.
    pub globals: BTreeMap<Arc<str>, Vec<u8>>,
    pub objects: Vec<Lent>,
    /// What the world's functions do. A call with no answer here returns zeros.
    pub answers: Vec<Answer>,
    /// For some of the world's functions, a byte that each call reads.
    pub peeks: BTreeMap<Arc<str>, Route>,
    /// The seed of the bytes that no cell covers. With 0, they are all zero.
    pub filler: u8,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct EarlierCall {
    /// The name of an exported function.
    pub function: Arc<str>,
    pub arguments: Vec<Cell>,
}

/// A value that the world supplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Argument {
    Number(u128),
    Poison,
    Undef,
    /// An address in one of [`World::objects`].
    Address {
        object: usize,
        offset: i64,
    },
}

/// An object that belongs to the world. It is memory, or else a function if it is called.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Lent {
    /// Its name, if it is a global that the module exports, or a symbol that it declares.
    pub symbol: Option<Arc<str>>,
    /// The offsets that are in bounds. Offset 0 is aligned for any type.
    pub extent: Range<i64>,
    pub is_writable: bool,
    /// Whether it may be freed.
    pub is_heap: bool,
    /// Whether the world has no pointer to it, because it is a `noalias` result. That is like
    /// a new allocation, and so is writable in any case.
    pub is_private: bool,
    /// Its first contents, by offset.
    pub cells: BTreeMap<i64, Cell>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cell {
    pub ty: Type,
    pub value: Argument,
}

/// What one of the world's functions does on one occasion.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Answer {
    pub occasion: Occasion,
    pub writes: Vec<(Route, Cell)>,
    pub exit: Exit,
    pub results: Vec<Cell>,
    /// The index of an argument that it returns in place of its result.
    pub passes_back: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Occasion {
    pub callee: Arc<str>,
    pub when: When,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum When {
    /// The call that comes after this many others of the same function.
    After(usize),
    /// Every call with these arguments, followed by the byte that it peeks at, if any. This is for a
    /// function that keeps no state, whose calls an edit may drop, repeat or reorder.
    Given(Vec<Observed>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Exit {
    Returns,
    Unwinds,
    /// It never comes back, as `longjmp` does not.
    Holds,
}

/// A way for the world to find an address. The two sides of an edit number their objects differently, so
/// an object of theirs can only be named by how it is reached.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Route {
    pub root: Root,
    /// The offsets at which to load one pointer after another.
    pub hops: SmallVec<[i64; 2]>,
    pub offset: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    /// An argument of the call in progress.
    Argument(usize),
    /// A result of the function under test.
    Result(usize),
    Object(usize),
    Global(Arc<str>),
    /// An argument of an earlier observed call, which the world has kept.
    Kept {
        call: usize,
        argument: usize,
    },
}

/// Where a world holds one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Argument(usize, Type),
    Cell {
        object: usize,
        offset: i64,
    },
    Result {
        answer: usize,
        index: usize,
    },
    Write {
        answer: usize,
        index: usize,
    },
    /// How a call ends, as the index of its [`Exit`] in [`Exit::ALL`].
    Exit {
        answer: usize,
    },
}

impl Argument {
    /// The farthest that an address may be from its object. Beyond that it could be another object's.
    pub const MAX_OFFSET: i64 = 1 << 29;
}

impl Exit {
    pub const ALL: [Exit; 3] = [Exit::Returns, Exit::Unwinds, Exit::Holds];
}

impl Route {
    pub fn to(root: Root) -> Route {
        Route { root, hops: SmallVec::new(), offset: 0 }
    }

    #[must_use]
    pub(crate) fn moved(&self, bytes: i64) -> Route {
        Route { offset: self.offset.wrapping_add(bytes), ..self.clone() }
    }

    /// The route to what the pointer that is stored `bytes` further on points to.
    #[must_use]
    pub(crate) fn followed(&self, bytes: i64) -> Route {
        let mut route = self.moved(bytes);
        route.hops.push(std::mem::take(&mut route.offset));
        route
    }
}

impl World {
    /// A call with these arguments, and with every global as it is declared.
    pub fn of(arguments: &[u128]) -> World {
        World {
            arguments: arguments.iter().copied().map(Argument::Number).collect(),
            ..World::default()
        }
    }

    /// The arguments as numbers, with zero for any that is not one.
    pub fn numbers(&self) -> Vec<u128> {
        self.arguments
            .iter()
            .map(|&argument| if let Argument::Number(bits) = argument { bits } else { 0 })
            .collect()
    }

    /// Writes `bytes` at `offset` in the global `name`. Earlier bytes not yet given become zero.
    pub fn write(&mut self, name: &Arc<str>, offset: usize, bytes: &[u8]) {
        let contents = self.globals.entry(name.clone()).or_default();
        contents.resize(contents.len().max(offset + bytes.len()), 0);
        contents[offset..][..bytes.len()].copy_from_slice(bytes);
    }

    /// Adds an object and returns its address, or null if there is no room for it.
    pub fn lend(&mut self, object: Lent) -> Argument {
        if self.objects.len() == MAX_OBJECTS {
            return Argument::Number(0);
        }
        self.objects.push(object);
        Argument::Address { object: self.objects.len() - 1, offset: 0 }
    }

    /// Panics unless the world has this place. The same goes for [`World::set`].
    pub fn get(&self, place: Place) -> Cell {
        match place {
            Place::Argument(index, ty) => Cell { ty, value: self.arguments[index] },
            Place::Cell { object, offset } => self.objects[object].cells[&offset],
            Place::Result { answer, index } => self.answers[answer].results[index],
            Place::Write { answer, index } => self.answers[answer].writes[index].1,
            Place::Exit { answer } => Cell {
                ty: Type::Int(2),
                value: Argument::Number(self.answers[answer].exit as u128),
            },
        }
    }

    pub fn set(&mut self, place: Place, value: Argument) {
        let cell = Cell { value, ..self.get(place) };
        match place {
            Place::Argument(index, _) => self.arguments[index] = value,
            Place::Cell { object, offset } => drop(self.objects[object].cells.insert(offset, cell)),
            Place::Result { answer, index } => {
                self.answers[answer].results[index] = cell;
                self.answers[answer].passes_back = None;
            }
            Place::Write { answer, index } => self.answers[answer].writes[index].1 = cell,
            Place::Exit { answer } => {
                let index = if let Argument::Number(index) = value { index as usize } else { 0 };
                self.answers[answer].exit = Exit::ALL[index % Exit::ALL.len()];
            }
        }
    }

    pub(crate) fn has_poison_in_memory(&self) -> bool {
        let first = self.objects.iter().flat_map(|object| object.cells.values());
        let written = self.answers.iter().flat_map(|answer| &answer.writes).map(|(_, cell)| cell);
        first.chain(written).any(|cell| cell.value == Argument::Poison)
    }

    /// The byte that an object has at `offset` if no cell covers it.
    pub(crate) fn filling(&self, offset: i64) -> u8 {
        let mixed = (offset as u8 ^ (offset >> 8) as u8).wrapping_mul(0x9D);
        if self.filler == 0 { 0 } else { mixed.wrapping_add(self.filler) }
    }

    /// Variants of this call that pass `argument`, which is poison or `undef`: one for each
    /// parameter that may take it, and one for all such parameters together.
    pub fn with_each(
        &self,
        argument: Argument,
        module: &Module,
        function: &Function,
    ) -> Vec<World> {
        let may_be_vague = |&index: &usize| {
            module.semantics == Semantics::Llvm && !function.notes.conduct.param(index).is_known
        };
        let indices: Vec<usize> = (0..self.arguments.len()).filter(may_be_vague).collect();
        let all = (indices.len() > 1).then_some(&indices[..]);
        let with = |indices: &[usize]| {
            let mut world = self.clone();
            indices.iter().for_each(|&index| world.arguments[index] = argument);
            world
        };
        indices.chunks(1).chain(all).map(with).collect()
    }
}
