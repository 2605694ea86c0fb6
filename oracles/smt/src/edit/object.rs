//! Describes the objects that have an address in a proof, and which of them can overlap.

use phizz_ir::{Foreign, Function, Op};
use rustc_hash::FxHashSet;

/// In the search, the two sides share the numbers of heap objects. Each side numbers its own slots,
/// apart from those that are matched.
pub(super) const FIRST_HEAP_OBJECT: u32 = 1 << 24;
pub(super) const FIRST_SLOT: [u32; 2] = [2 << 24, 3 << 24];
pub(super) const FIRST_MATCHED_SLOT: u32 = 4 << 24;
pub(super) const FIRST_DYNAMIC_SLOT: u32 = 5 << 24;
/// A [sole](super::term::Pedigree::Sole) pointer has no object, but its origin is numbered as one.
pub(super) const FIRST_SOLE_ORIGIN: u32 = 6 << 24;

/// A function, global, stack slot or heap object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Object {
    pub(super) number: u32,
    /// The size in bytes, or `None` if it is not constant.
    pub(super) size: Option<u32>,
    /// Whether it may be larger than `size`, because another module defines it.
    pub(super) is_open_ended: bool,
    /// How many low bits of its address are sure to be zero.
    pub(super) low_zeros: u8,
    pub(super) role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Role {
    /// The object lives throughout the proof, and may be written.
    Variable,
    Constant,
    /// The object lives throughout, but may share its address and is not always writable. It is a
    /// mergeable constant, an empty LLVM global, or a slot with lifetime markers.
    Shared,
    /// A slot of a call that the search follows. Its address may be reused once the call returns.
    Slot,
    Heap,
}

impl Object {
    pub(super) fn new(number: u32, size: Option<u32>, alignment: u64, role: Role) -> Object {
        let low_zeros = alignment.trailing_zeros() as u8;
        Object { number, size, is_open_ended: false, low_zeros, role }
    }

    /// Whether a run of the search made it, as a slot or on the heap.
    pub(super) fn is_local(self) -> bool {
        self.number >= FIRST_HEAP_OBJECT
    }

    pub(super) fn is_slot(self) -> bool {
        self.number >= FIRST_SLOT[0]
    }

    /// The slots of `function`, numbered from 0, for a proof that stays within one call of it.
    pub(super) fn slots_of(function: &Function) -> Vec<Object> {
        let markers =
            function.insts().filter(|&inst| function.op(inst) == Op::Foreign(Foreign::LifetimeEnd));
        let marked: FxHashSet<phizz_ir::Constant> =
            markers.filter_map(|inst| function.as_constant(function.operands(inst)[0])).collect();
        let object = |(slot, size): (phizz_ir::Slot, u32)| {
            let is_marked = marked.contains(&phizz_ir::Constant::Slot(slot));
            let role = if is_marked { Role::Shared } else { Role::Variable };
            Object::new(slot.as_u32(), Some(size), function.notes.slot_alignment(slot), role)
        };
        function.slots().map(object).collect()
    }

    pub(super) fn is_lasting(self) -> bool {
        !matches!(self.role, Role::Slot | Role::Heap)
    }

    /// Whether no other object ever has any of its addresses.
    pub(super) fn is_sole_owner(self) -> bool {
        matches!(self.role, Role::Variable | Role::Constant)
    }

    /// Whether `bytes` bytes from `offset` are sure to lie in the object.
    pub(super) fn holds(self, offset: i64, bytes: u32) -> bool {
        self.size.is_some_and(|size| (0..=i64::from(size) - i64::from(bytes)).contains(&offset))
    }

    /// Whether the two can never share an address.
    pub(super) fn is_apart_from(self, other: Object) -> bool {
        self.role != Role::Shared
            && other.role != Role::Shared
            && (self.is_lasting() || other.is_lasting())
    }
}
