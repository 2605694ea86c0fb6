//! Turns short copies of memory into loads and stores, where that loses nothing.
//!
//! A copy keeps each byte as it is, while a load makes the whole value poison if one byte is. So this is done only if
//!
//! - the source is a constant, or
//! - the target is a private slot that is only loaded from, in one way for each byte, or
//! - the source is a private slot that is only stored to, in one way for each byte.
//!
//! The copy then goes in those very pieces. The last two are only for the original, which becomes more defined if the
//! bytes in between are left out.

use std::collections::BTreeMap;
use std::ops::Range;

use phizz_ir::{Block, Bulk, Datum, FuncId, Function, Inst, Module, Op, Slot, Type, Value};
use rustc_hash::FxHashMap;

use super::pointers::Pointers;
use super::scalars::users_by_group;
use crate::edit::pairing::{AFTER, BEFORE};

/// A longer copy stays a call.
const LONGEST: i64 = 128;

/// The type of each piece of a copy, by its offset.
type Pieces = BTreeMap<i64, Type>;

struct Move {
    call: Inst,
    to: Value,
    from: Value,
    length: i64,
}

/// Returns whether any copy was replaced. One that involves a slot stays if the edit has as many copies.
pub(super) fn expand_copies(modules: &mut [Module; 2]) -> bool {
    let mut has_changed = false;
    for side in [AFTER, BEFORE] {
        for id in modules[side].functions.keys() {
            let (module, edit) = (&modules[side], &modules[AFTER]);
            let (function, own) = (&module.functions[id], copies(module, id));
            let is_untagged = |copy: &&Move| {
                let notes = &function.notes;
                side == BEFORE
                    || !(notes.type_tags.contains_key(&copy.call)
                        || notes.field_tags.contains_key(&copy.call))
            };
            let constant = |copy: &Move| Some((copy.call, of_constant(module, function, copy)?));
            let mut plans = FxHashMap::from_iter(
                own.iter().filter(is_short).filter(is_untagged).filter_map(constant),
            );
            let edited = (side == BEFORE && plans.len() < own.len())
                .then(|| edit.function_named(&function.name));
            if edited.flatten().is_some_and(|it| copies(edit, it).len() < own.len() - plans.len()) {
                plans = through_slots(function, &own).into_iter().chain(plans).collect();
            }
            if !plans.is_empty() {
                expand(&mut modules[side].functions[id], &own, &plans);
                has_changed = true;
            }
        }
    }
    has_changed
}

fn is_short(copy: &&Move) -> bool {
    copy.length <= LONGEST
}

/// The calls in the function that copy a constant number of bytes.
fn copies(module: &Module, id: FuncId) -> Vec<Move> {
    let function = &module.functions[id];
    let copy = |call: Inst| {
        let (Op::Call, &[callee, to, from, length]) = (function.op(call), function.operands(call))
        else {
            return None;
        };
        (module.functions[function.as_function(callee)?].notes.bulk == Some(Bulk::Copy))
            .then_some(())?;
        Some(Move { call, to, from, length: function.as_int(length)?.try_into().ok()? })
    };
    function.insts().filter_map(copy).collect()
}

fn through_slots(function: &Function, copies: &[Move]) -> Vec<(Inst, Pieces)> {
    let mut function = function.clone();
    function.remove_insts(|inst| copies.iter().any(|copy| copy.call == inst));
    // An address that only a copy uses must still be placed.
    let entry = function.cfg().entry();
    for pointer in copies.iter().flat_map(|copy| [copy.to, copy.from]) {
        let unused = function.add_value(Type::Ptr);
        function.append(entry, Op::Copy, &[pointer], &[unused]);
    }
    let pointers = Pointers::of(&function);
    let users = users_by_group(&function, &pointers);
    // `other` gives the end of a copy that the slot must never be.
    let as_accessed = |own: Value, length: i64, op: Op, other: fn(&Move) -> Value| {
        let (slot, start) = pointers.place(own).filter(|&(slot, _)| !pointers.escapes(slot))?;
        let group = pointers.group(slot);
        copies
            .iter()
            .all(|copy| pointers.private_group(other(copy)) != Some(group))
            .then_some(())?;
        let accesses =
            users.get(&group).into_iter().flatten().filter(|&&inst| function.op(inst) == op);
        pieces(&function, &pointers, accesses.copied(), slot, start..start.checked_add(length)?)
    };
    let plan = |copy: &Move| {
        let pieces = as_accessed(copy.to, copy.length, Op::Load, |it| it.from).or_else(|| {
            let stored = as_accessed(copy.from, copy.length, Op::Store, |it| it.to)?;
            // A byte that is never stored would have to become `undef` in the target.
            (stored.values().map(|ty| i64::from(ty.bytes())).sum::<i64>() == copy.length)
                .then_some(stored)
        })?;
        Some((copy.call, pieces))
    };
    copies.iter().filter(is_short).filter_map(plan).collect()
}

/// The pieces in which `accesses` cut these `bytes` of `slot`, if they all agree.
fn pieces(
    function: &Function,
    pointers: &Pointers,
    accesses: impl Iterator<Item = Inst>,
    slot: Slot,
    bytes: Range<i64>,
) -> Option<Pieces> {
    let mut pieces = Pieces::new();
    for inst in accesses {
        let value =
            function.operands(inst).get(1).copied().unwrap_or_else(|| function.result(inst));
        let (ty, (own, start)) = (function.ty(value), pointers.place(function.operands(inst)[0])?);
        let end = start.checked_add(ty.bytes().into())?;
        if own == slot && start < bytes.end && bytes.start < end {
            (bytes.start <= start && end <= bytes.end && ty.width() == 8 * ty.bytes())
                .then_some(())?;
            (*pieces.entry(start - bytes.start).or_insert(ty) == ty).then_some(())?;
        }
    }
    let ends = pieces.iter().map(|(start, ty)| start + i64::from(ty.bytes()));
    ends.zip(pieces.keys().skip(1)).all(|(end, &next)| end <= next).then_some(pieces)
}

/// The pieces of the source, if that lies in a constant and has no byte that is unknown.
fn of_constant(module: &Module, function: &Function, copy: &Move) -> Option<Pieces> {
    let (base, start) =
        match function.definition(copy.from).map(|it| (function.op(it), function.operands(it))) {
            Some((Op::PtrAdd, &[base, step])) if function.assignments()[copy.from] == 1 => {
                (base, function.as_int(step)? as i64)
            }
            _ => (copy.from, 0),
        };
    let global = &module.globals[function.as_global(base)?];
    let (notes, bytes) = (&global.notes, start..start.checked_add(copy.length)?);
    let is_plain = notes.is_constant && !notes.is_declared && notes.poisoned.is_empty();
    (is_plain && start >= 0 && bytes.end <= global.size() as i64).then_some(())?;
    let (mut pieces, mut end) = (Pieces::new(), 0);
    for &datum in &global.data {
        let own = end..end + datum.size() as i64;
        let shared = own.start.max(bytes.start)..own.end.min(bytes.end);
        end = own.end;
        match datum {
            _ if shared.is_empty() => {}
            Datum::Int(ty, _) if ty.width() != 8 * ty.bytes() || ty == Type::Ptr => return None,
            Datum::Int(ty, _) if shared == own => _ = pieces.insert(own.start - start, ty),
            Datum::Address(..) if shared == own => _ = pieces.insert(own.start - start, Type::Ptr),
            Datum::Int(..) | Datum::Zero(_) => {
                pieces.extend(shared.map(|at| (at - start, Type::I8)))
            }
            Datum::Address(..) | Datum::Unset(_) => return None,
        }
    }
    Some(pieces)
}

fn expand(function: &mut Function, copies: &[Move], plans: &FxHashMap<Inst, Pieces>) {
    for (Move { call, to, from, .. }, pieces) in
        copies.iter().filter_map(|it| Some((it, plans.get(&it.call)?)))
    {
        let block = function.block_of(*call).expect("the call is in a block");
        let mut body = function.body(block).to_vec();
        let (index, count) =
            (body.iter().position(|inst| inst == call).expect("it is in the body"), body.len());
        let mut loaded = Vec::new();
        for (&offset, &ty) in pieces {
            let (source, value) = (moved(function, block, *from, offset), function.add_value(ty));
            function.append(block, Op::Load, &[source], &[value]);
            loaded.push((offset, value));
        }
        for (offset, value) in loaded {
            let target = moved(function, block, *to, offset);
            function.append(block, Op::Store, &[target, value], &[]);
        }
        body.splice(index..index, function.body(block)[count..].iter().copied());
        function.permute_body(block, |own| own.copy_from_slice(&body));
    }
    function.remove_insts(|inst| plans.contains_key(&inst));
}

fn moved(function: &mut Function, block: Block, pointer: Value, offset: i64) -> Value {
    if offset == 0 {
        return pointer;
    }
    let (step, result) = (function.int(Type::I64, offset as u128), function.add_value(Type::Ptr));
    function.append(block, Op::PtrAdd, &[pointer, step], &[result]);
    result
}
