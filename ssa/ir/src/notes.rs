//! What another format says of a program that instructions cannot. Only the oracles read it, and text does not keep it.

use std::ops::{Deref, DerefMut, Range};
use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;

use crate::runtime::OBJECT_ALIGNMENT;
use crate::{Conduct, Inst, Module, Slot, Symbol};

/// Whose rules give a module its meaning, where those of the formats differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Semantics {
    #[default]
    Phizz,
    /// `unset` is `undef`, which may be another number at each use. A pointer belongs to the object that it was
    /// made from, arguments may be `undef` or poison, and an allocation may fail.
    Llvm,
    /// No value is unknown. Fresh memory holds arbitrary bits, which stay as they are.
    Cranelift,
    Bril,
}

/// A construct that was read, and whose meaning was left out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unmodelled {
    pub what: String,
    pub line: usize,
    pub omission: Omission,
}

/// Which way a program's true meaning may lie from what was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Omission {
    /// It may be undefined more often, or have more results. Ignoring that in the original can only give a false
    /// alarm, and in the edit only a false proof.
    Promise,
    /// It may be defined where it was read as undefined. The dangers are the other way round.
    Guarantee,
    /// Either.
    Meaning,
}

/// The notes on one function or global. Most have none, and cost one word.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Notes(Option<Arc<Noted>>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Noted {
    /// The first of each [`Omission`].
    pub unmodelled: Vec<Unmodelled>,
    /// The line of its definition.
    pub line: usize,
    /// The words that other modules rely on, such as its calling convention.
    pub interface: Vec<String>,
    /// It is exported, and may be deleted if nothing uses it.
    pub is_discardable: bool,
    /// It may share its address with another that has the same contents.
    pub is_mergeable: bool,
    pub alignment: Option<u64>,

    /// A global that it is undefined to write.
    pub is_constant: bool,
    /// The bytes of a global that start as poison.
    pub poisoned: Vec<Range<usize>>,

    /// A function that stands for one of the C library's.
    pub is_library: bool,
    pub slot_alignments: FxHashMap<Slot, u64>,
    /// What a function promises of every call of it.
    pub conduct: Conduct,
    /// What it promises of some of the calls that it makes.
    pub calls: FxHashMap<Inst, Conduct>,
}

impl Deref for Notes {
    type Target = Noted;

    #[inline]
    fn deref(&self) -> &Noted {
        static NONE: LazyLock<Noted> = LazyLock::new(Noted::default);
        self.0.as_deref().unwrap_or_else(|| &NONE)
    }
}

impl DerefMut for Notes {
    fn deref_mut(&mut self) -> &mut Noted {
        Arc::make_mut(self.0.get_or_insert_default())
    }
}

impl Noted {
    pub fn leave_out(&mut self, construct: Unmodelled) {
        if self.unmodelled.iter().all(|known| known.omission != construct.omission) {
            self.unmodelled.push(construct);
        }
    }

    /// What its address is sure to be a multiple of.
    pub fn alignment(&self) -> u64 {
        self.alignment.unwrap_or(OBJECT_ALIGNMENT.into())
    }

    pub fn slot_alignment(&self, slot: Slot) -> u64 {
        self.slot_alignments.get(&slot).copied().unwrap_or(OBJECT_ALIGNMENT.into())
    }
}

impl Module {
    pub fn notes(&self, symbol: Symbol) -> &Noted {
        match symbol {
            Symbol::Function(id) => &self.functions[id].notes,
            Symbol::Global(id) => &self.globals[id].notes,
        }
    }

    pub fn notes_mut(&mut self, symbol: Symbol) -> &mut Noted {
        match symbol {
            Symbol::Function(id) => &mut self.functions[id].notes,
            Symbol::Global(id) => &mut self.globals[id].notes,
        }
    }
}
