//! Records facts about an imported program that instructions cannot express, such as alignment,
//! attributes, and constructs whose meaning was left out.
//!
//! Only the oracles read these notes. The `.ssa` text format does not keep them.

use std::ops::{Deref, DerefMut, Range};
use std::sync::{Arc, LazyLock};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::runtime::OBJECT_ALIGNMENT;
use crate::{Conduct, FloatKind, Inst, Module, Op, Slot, Symbol};

/// The format whose rules apply to a module, where formats differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Semantics {
    #[default]
    Phizz,
    /// `unset` stands for `undef`, which may be a different number at each use. A pointer belongs to the
    /// object that it was made from, arguments may be `undef` or poison, and an allocation may fail.
    Llvm,
    /// No value is unknown. Fresh memory holds bits that are arbitrary but fixed.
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

/// How the true meaning of a program may differ from the meaning that was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Omission {
    /// The program may really be less defined. Ignoring that in the original can only give a false alarm,
    /// and ignoring it in the edit can only give a false proof.
    Promise,
    /// A promise that runs and the search ignore, but that induction holds the edit to.
    InductivePromise,
    /// The program may really be more defined. Ignoring that in the original can only give a false proof,
    /// and ignoring it in the edit can only give a false alarm.
    Guarantee,
    /// The program may differ in either direction.
    Meaning,
    /// An instruction was replaced by [`Foreign::Unsupported`](crate::Foreign). That rules out a proof, but
    /// a run that does not get there is exact.
    Instruction,
    /// Every run is exact, but the prover does not see all that the construct means.
    Proof,
}

/// What LLVM takes from the name of a function that is only declared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Familiarity {
    #[default]
    None,
    /// Passes give it attributes, and may drop its calls or exchange them for others, as they do for
    /// `fputs`. They assume nothing about its result.
    Effects,
    /// Passes also reason about what it returns or writes, as they do for `strspn`.
    Results,
}

/// A function of the C library that moves many bytes. The interpreter does that in one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bulk {
    /// Takes a target, a source and a length. The two may overlap.
    Copy,
    /// Takes a target, a byte and a length.
    Fill,
}

/// What arithmetic may do with a subnormal number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Flush {
    #[default]
    Never,
    /// It may take it as the zero of the same sign.
    KeepingSign,
    /// It may take it as 0.0.
    ToPositive,
    /// It may do any of these.
    Dynamic,
}

/// How a function's arithmetic treats subnormal operands and results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Denormals {
    pub input: Flush,
    pub output: Flush,
}

/// The type that an access claims its memory to have, as `!tbaa` states it.
///
/// It is a path from the outermost type down to the accessed one, and on through ever more general types
/// to a root. Each entry is the number of a type, with the offset of the access in that type. An access of
/// `y` in `struct { int x, y; }` has the path `[(struct, 4), (int, 0), (char, 0), (root, 0)]`. A type
/// has the same number in every module.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TypeTag(pub Arc<[(u64, u64)]>);

impl TypeTag {
    pub fn may_alias(&self, other: &TypeTag) -> bool {
        let encloses = |outer: &TypeTag, inner: &TypeTag| {
            inner.0.first().is_none_or(|start| outer.0.contains(start))
        };
        self.0.last() != other.0.last() || encloses(self, other) || encloses(other, self)
    }
}

/// What `!alias.scope` and `!noalias` say of an access. Each scope is a number.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ScopeTag {
    /// The scopes that it is in, with a list for each domain.
    pub within: Vec<Vec<u64>>,
    /// It does not alias an access whose scopes in some domain are all among these.
    pub apart_from: Vec<u64>,
}

/// The notes on one function or global. Most have none, and then this takes only one word.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Notes(Option<Arc<Noted>>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Noted {
    /// The first unmodelled construct of each kind of [`Omission`].
    pub unmodelled: Vec<Unmodelled>,
    /// The line of its definition.
    pub line: usize,
    /// The attributes that other modules rely on, such as its calling convention.
    pub interface: Vec<String>,
    /// Whether it may be deleted if nothing uses it, even though it is exported.
    pub is_discardable: bool,
    /// Whether this function's edit is judged on its own. A proof about its callers then keeps it as it was.
    pub is_judged_apart: bool,
    /// Whether it stands for code that runs without being called, such as a list of constructors.
    pub acts_unseen: bool,
    /// Whether it may share its address with another symbol that has the same contents.
    pub is_mergeable: bool,
    pub alignment: Option<u64>,
    /// Whether another module defines it. Its linkage is internal, since this module does not export it. A
    /// function's body is then a placeholder, and a global's contents give only its least size.
    pub is_declared: bool,

    /// Whether writing to this global is undefined.
    pub is_constant: bool,
    /// The bytes of a global that start as poison.
    pub poisoned: Vec<Range<usize>>,

    /// Whether this function is phizz's implementation of one in the C library.
    pub is_library: bool,
    pub bulk: Option<Bulk>,
    pub familiarity: Familiarity,
    /// For `malloc`, `realloc` and `free`, the operation that a call through a pointer performs.
    pub heap_op: Option<Op>,
    /// The tags of its loads and stores. Two accesses whose tags cannot alias may not meet at a byte that
    /// one of them writes.
    pub type_tags: FxHashMap<Inst, TypeTag>,
    /// For a call of a [`Bulk`] function, the tag of each field that it moves, by offset.
    pub field_tags: FxHashMap<Inst, Vec<(Range<u64>, TypeTag)>>,
    pub scope_tags: FxHashMap<Inst, Arc<ScopeTag>>,
    pub slot_alignments: FxHashMap<Slot, u64>,
    pub denormals: Denormals,
    /// What replaces `denormals` for an `f32`.
    pub f32_denormals: Option<Denormals>,
    /// The promises that hold for every call of this function.
    pub conduct: Conduct,
    /// The terminators whose edges back to the head of a loop are not taken for ever without an effect.
    pub finite_latches: FxHashSet<Inst>,
    /// The promises attached to individual calls in this function's body.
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

    /// The alignment that its address is guaranteed to have.
    pub fn alignment(&self) -> u64 {
        self.alignment.unwrap_or(OBJECT_ALIGNMENT.into())
    }

    pub fn denormals_of(&self, kind: FloatKind) -> Denormals {
        self.f32_denormals.filter(|_| kind == FloatKind::F32).unwrap_or(self.denormals)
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
