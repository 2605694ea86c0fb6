//! Takes `unnamed_addr` off the edit's internal symbols whose address makes no difference.
//!
//! Such a symbol may share its address with another, which the original's may not be able to follow. If it is only ever
//! called or loaded from, no run can tell.

use phizz_ir::{Bulk, Constant, Function, Inst, Linkage, Module, Op, Symbol, Value};
use rustc_hash::FxHashSet;

use super::uses::{final_uses, only_looks};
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
    let is_its = |value: Value| function.as_constant(value) == Some(Constant::Symbol(symbol));
    let mut uses = final_uses(function, is_its).into_iter();
    uses.all(|(inst, index)| is_discreet(module, function, inst, index))
}

fn is_discreet(module: &Module, function: &Function, inst: Inst, operand: usize) -> bool {
    let operands = function.operands(inst);
    match function.op(inst) {
        // After a step, even a comparison with null shows something.
        Op::Compare(_) => {
            function.is_constant(operands[operand])
                && function.as_int(operands[1 - operand]) == Some(0)
        }
        Op::Call => {
            let bulk =
                function.as_function(operands[0]).and_then(|id| module.functions[id].notes.bulk);
            operand == 0 || operand == 2 && bulk == Some(Bulk::Copy)
        }
        op => only_looks(op),
    }
}
