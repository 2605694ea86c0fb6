//! `dce`: marks what effects and control flow depend on, and removes the rest, cycles of Φs
//! included.
//!
//! Every effect is a root, not just those that lead to a return: output inside an endless loop
//! stays, and so does an unused division that may trap. A load is needed only for its value.

use cranelift_entity::EntitySet;
use phizz_ir::{Effect, Function, Inst, Op, Value};

use super::substitution::Substitution;
use crate::analysis::Analyses;
use crate::plant::{Bug, planted};
use crate::rules::allow;

pub(super) fn run(function: &mut Function, _: &mut Analyses) {
    let mut needed: EntitySet<Inst> = EntitySet::with_capacity(function.inst_capacity());
    let mut pending: Vec<Value> = Vec::with_capacity(function.value_capacity());
    // Only dropping an effect is asked about. Whether a plain value goes follows from the rest.
    let must_stay = |&inst: &Inst| {
        let op = function.op(inst);
        is_root(op) || op.takes_memory() && !allow(rule(op))
    };
    for inst in function.insts().filter(must_stay) {
        needed.insert(inst);
        pending.extend(function.operands(inst));
    }
    let mut used: EntitySet<Value> = EntitySet::with_capacity(function.value_capacity());
    while let Some(value) = pending.pop() {
        let Some(inst) = function.definition(value).filter(|_| used.insert(value)) else {
            continue;
        };
        match function.memory_step(inst) {
            Some((before, after)) if after == value => pending.push(before),
            _ if needed.insert(inst) => pending.extend(function.operands(inst)),
            _ => {}
        }
    }

    let mut substitution = Substitution::default();
    for inst in function.insts().filter(|&inst| !needed.contains(inst)) {
        substitution.replace(function, inst, &[]);
    }
    substitution.apply(function);
}

fn is_root(op: Op) -> bool {
    match op {
        Op::Divide(_) if planted(Bug::DeadDivision) => false,
        Op::Call if planted(Bug::DeadCall) => false,
        _ => {
            op.is_terminator()
                || op == Op::Sync
                || matches!(op.effect(), Effect::Traps | Effect::Writes)
        }
    }
}

fn rule(op: Op) -> &'static str {
    match op.effect() {
        Effect::Reads => "unused load",
        Effect::Traps => "unused check",
        _ => "unused effect",
    }
}
