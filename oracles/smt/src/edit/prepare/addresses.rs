//! Takes `unnamed_addr` off the edit's internal symbols whose address makes no difference.
//!
//! Such a symbol may share its address with another, which the original's may not be able to follow. If it is only ever
//! called or loaded from, no run can tell.

use cranelift_entity::SecondaryMap;
use phizz_ir::{Bulk, Constant, Foreign, Function, Inst, Linkage, Module, Op, Symbol, Type, Value};
use rustc_hash::FxHashSet;

use super::pointers::passed_on;
use crate::edit::pairing::AFTER;

pub(super) fn keep_apart(modules: &mut [Module; 2]) {
    let [original, edit] = &*modules;
    let distinct = original.symbols().filter(|&it| !original.notes(it).is_mergeable);
    let distinct = FxHashSet::from_iter(distinct.map(|it| original.name(it)));
    let is_new = |&symbol: &Symbol| {
        let notes = edit.notes(symbol);
        notes.is_mergeable
            && !notes.is_declared
            && edit.linkage(symbol) == Linkage::Internal
            && distinct.contains(edit.name(symbol))
    };
    let is_unseen = |&symbol: &Symbol| {
        let mut users = edit.symbols().filter(|&user| edit.mentions(user).contains(&symbol));
        users.all(
            |user| matches!(user, Symbol::Function(id) if hides(edit, &edit.functions[id], symbol)),
        )
    };
    for symbol in Vec::from_iter(edit.symbols().filter(is_new).filter(is_unseen)) {
        modules[AFTER].notes_mut(symbol).is_mergeable = false;
    }
}

/// Whether `function` does nothing with the address of `symbol` that could show where it is.
fn hides(module: &Module, function: &Function, symbol: Symbol) -> bool {
    let mut users: SecondaryMap<Value, Vec<(Inst, usize)>> = SecondaryMap::new();
    let mut pending = Vec::new();
    for inst in function.insts() {
        for (index, &operand) in function.operands(inst).iter().enumerate() {
            users[operand].push((inst, index));
            pending.extend(
                (function.as_constant(operand) == Some(Constant::Symbol(symbol)))
                    .then_some(operand),
            );
        }
    }
    while let Some(pointer) = pending.pop() {
        for (inst, index) in std::mem::take(&mut users[pointer]) {
            let is_passed_on =
                passed_on(function, inst).is_some() && !matches!(function.op(inst), Op::Pi(_));
            if is_passed_on && function.ty(function.result(inst)) == Type::Ptr {
                pending.push(function.result(inst));
            } else if !is_discreet(module, function, inst, index) {
                return false;
            }
        }
    }
    true
}

fn is_discreet(module: &Module, function: &Function, inst: Inst, operand: usize) -> bool {
    use Foreign::{Dereferenceable, IsAligned, Overlaps, WrapsSigned, WrapsUnsigned};
    let operands = function.operands(inst);
    match function.op(inst) {
        Op::Load
        | Op::Foreign(Dereferenceable | IsAligned | Overlaps | WrapsSigned | WrapsUnsigned) => true,
        Op::Compare(_) => operands.iter().any(|&other| function.as_int(other) == Some(0)),
        Op::Call => {
            let bulk =
                function.as_function(operands[0]).and_then(|id| module.functions[id].notes.bulk);
            operand == 0 || operand == 2 && bulk == Some(Bulk::Copy)
        }
        _ => false,
    }
}
