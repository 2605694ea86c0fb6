//! Gives the stack slots of a pair of functions their objects, and their memories.
//!
//! Two slots that are *matched* are one object. That is sound whichever are matched, because the original is free to
//! put its slot where the edit does. A slot that does not [escape](super::pointers) is *private*: only the accesses
//! that name it can reach it, so it has a memory of its own, which no callee and no caller sees.

use std::sync::Arc;

use cranelift_entity::{EntityRef, EntitySet};
use phizz_ir::{Block, Constant, Function, Inst, Op, Semantics, Slot, Value};
use rustc_hash::FxHashMap;

use super::pointers::{END, Pointers, START};
use super::scalars::{may_store_while_dormant, users_by_group};
use crate::edit::object::{FIRST_MATCHED_SLOT, FIRST_SLOT, Object, Role};
use crate::edit::pairing::{AFTER, BEFORE};
use crate::edit::routine::reverse_postorder;

/// The slots of one function.
#[derive(Default)]
pub(in crate::edit) struct Frame {
    pub(in crate::edit) objects: Arc<[Object]>,
    /// The variable that holds the memory of each private load, store and lifetime marker. The function itself has
    /// no value with that number.
    pub(in crate::edit) homes: FxHashMap<Inst, Value>,
    /// For each of those variables, the number of an object that it holds.
    pub(in crate::edit) contents: Vec<(Value, u32)>,
    /// The lifetime markers that only fill their slot, and so need no counterpart.
    pub(in crate::edit) quiet: EntitySet<Inst>,
    /// Whether one of those starts the lifetime of a slot that is not private.
    pub(in crate::edit) renews_unseen: bool,
}

struct Side<'a> {
    function: &'a Function,
    pointers: Pointers,
    objects: Vec<Object>,
    /// The groups that are private.
    private: EntitySet<Slot>,
    /// The slots that hold anything, in the order in which they are first used.
    in_use: Vec<Slot>,
}

pub(in crate::edit) fn frames(functions: [&Function; 2], semantics: Semantics) -> [Frame; 2] {
    let mut sides = [BEFORE, AFTER].map(|side| Side::new(functions[side], side, semantics));
    let matches = matches(&sides);
    // The two sides must keep the contents of one object in the same way.
    while let Some(slots) = matches
        .iter()
        .find(|[old, new]| sides[BEFORE].is_private(*old) != sides[AFTER].is_private(*new))
    {
        for (side, &slot) in sides.iter_mut().zip(slots) {
            side.private.remove(side.pointers.group(slot));
        }
    }
    // To ignore a lifetime makes the original more defined, and it changes nothing for a private slot.
    for (index, side) in sides.iter_mut().enumerate() {
        for (slot, _) in side.function.slots() {
            if index == BEFORE || side.is_private(slot) {
                side.objects[slot.index()].role = Role::Variable;
            }
        }
    }
    for (number, [old, new]) in (FIRST_MATCHED_SLOT..).zip(matches) {
        let both = Object { number, ..sides[AFTER].objects[new.index()] };
        (sides[BEFORE].objects[old.index()], sides[AFTER].objects[new.index()]) = (both, both);
    }
    sides.map(Side::into_frame)
}

/// Guesses which slots correspond: first by name and kind, then by kind, and then by size alone.
fn matches([ours, theirs]: &[Side<'_>; 2]) -> Vec<[Slot; 2]> {
    let (mut matches, mut left) = (Vec::new(), [ours.in_use.clone(), theirs.in_use.clone()]);
    let is_alike = ours.function.slots().eq(theirs.function.slots());
    for strictness in (0..4).rev() {
        let key = |side: &Side<'_>, slot: Slot| {
            let label =
                side.function.slot_label(slot).filter(|_| strictness == 2).map(str::to_owned);
            let kind = (strictness > 0).then(|| side.is_private(slot));
            (
                side.function.slot_size(slot),
                (strictness == 3 && is_alike).then_some(slot),
                label,
                kind,
            )
        };
        if strictness == 3 && !is_alike {
            continue;
        }
        let mut offers: FxHashMap<_, Vec<Slot>> = FxHashMap::default();
        left[AFTER]
            .iter()
            .rev()
            .for_each(|&new| offers.entry(key(theirs, new)).or_default().push(new));
        let mut taken = EntitySet::new();
        left[BEFORE].retain(|&old| {
            let can_follow = |new: &mut Slot| {
                let (own, other) = (ours.objects[old.index()], theirs.objects[new.index()]);
                let is_private = ours.is_private(old) && theirs.is_private(*new);
                own.low_zeros <= other.low_zeros
                    && (is_private || own.role == Role::Shared || other.role == Role::Variable)
                    && ours.starts_dormant(old) >= (theirs.starts_dormant(*new) && !is_private)
            };
            let new = offers.get_mut(&key(ours, old)).and_then(|offer| offer.pop_if(can_follow));
            matches.extend(new.map(|new| [old, new]));
            taken.extend(new);
            new.is_none()
        });
        left[AFTER].retain(|&new| !taken.contains(new));
    }
    matches
}

/// The markers at the start of `block` that end a lifetime. In the entry they say which slots start dormant.
pub(super) fn opening_markers(function: &Function, block: Block) -> impl Iterator<Item = Inst> {
    // The marker of a slot that has become variables is now some copies.
    let opening = function
        .body(block)
        .iter()
        .copied()
        .take_while(|&inst| matches!(function.op(inst), END | Op::Copy));
    opening.filter(|&inst| function.op(inst) == END)
}

impl<'a> Side<'a> {
    fn new(function: &'a Function, side: usize, semantics: Semantics) -> Side<'a> {
        let (pointers, mut objects) = (Pointers::of(function), Object::slots_of(function));
        objects.iter_mut().for_each(|object| object.number += FIRST_SLOT[side]);
        let (mut private, mut is_used) = (EntitySet::new(), EntitySet::new());
        for (group, users) in users_by_group(function, &pointers) {
            let markers = users.iter().filter(|&&inst| matches!(function.op(inst), START | END));
            let marked = markers.filter_map(|&inst| pointers.place(function.operands(inst)[0]));
            let is_dormant = |slot: Slot| {
                let is_own = |&inst: &Inst| {
                    pointers.place(function.operands(inst)[0]).is_none_or(|it| it.0 == slot)
                };
                may_store_while_dormant(
                    function,
                    &Vec::from_iter(users.iter().copied().filter(is_own)),
                )
            };
            is_used.insert(group);
            // Fresh memory in Cranelift IR is not unset, so both sides must find the same there.
            if semantics != Semantics::Cranelift
                && (side == BEFORE || !marked.map(|(slot, _)| slot).any(is_dormant))
            {
                private.insert(group);
            }
        }
        let (mut in_use, mut seen) = (Vec::new(), EntitySet::new());
        for block in reverse_postorder(function).into_iter().take_while(|_| !objects.is_empty()) {
            let insts = function.block_insts(block).filter(|&inst| function.op(inst) != END);
            for &operand in insts.flat_map(|inst| function.operands(inst)) {
                if let Some(Constant::Slot(slot)) = function.as_constant(operand)
                    && (pointers.escapes(slot) || is_used.contains(pointers.group(slot)))
                    && seen.insert(slot)
                {
                    in_use.push(slot);
                }
            }
        }
        Side { function, pointers, objects, private, in_use }
    }

    fn is_private(&self, slot: Slot) -> bool {
        self.private.contains(self.pointers.group(slot))
    }

    fn starts_dormant(&self, slot: Slot) -> bool {
        let mut markers = opening_markers(self.function, self.function.cfg().entry());
        markers.any(|inst| self.pointers.place(self.function.operands(inst)[0]) == Some((slot, 0)))
    }

    fn into_frame(self) -> Frame {
        let (function, mut homes, mut quiet) =
            (self.function, FxHashMap::default(), EntitySet::new());
        let mut contents = Vec::new();
        let has_no_lifetime = |&inst: &Inst| {
            matches!(function.op(inst), START | END)
                && self
                    .pointers
                    .place(function.operands(inst)[0])
                    .is_some_and(|(slot, _)| self.objects[slot.index()].role == Role::Variable)
        };
        quiet.extend(function.insts().filter(has_no_lifetime));
        quiet.extend(opening_markers(function, function.cfg().entry()));
        for (group, users) in users_by_group(self.function, &self.pointers) {
            let home = Value::new(self.function.value_capacity() + group.index());
            if self.is_private(group) {
                homes.extend(users.into_iter().map(|inst| (inst, home)));
                contents.push((home, self.objects[group.index()].number));
            }
        }
        let renews_unseen =
            quiet.iter().any(|inst| function.op(inst) == START && !homes.contains_key(&inst));
        Frame { objects: self.objects.into(), homes, contents, quiet, renews_unseen }
    }
}
