//! `dce`: marks what effects and control flow depend on, and removes the rest, cycles of Φs
//! included.
//!
//! Every effect is a root, not just those that lead to a return: output inside an endless loop
//! stays, and so does an unused division that may trap. A load is needed only for its value.

use cranelift_entity::EntitySet;
use phizz_ir::{Effect, Function, Inst, Op, Value};

use crate::analysis::Analyses;
use crate::meter::{RewriteKind, allow};
use crate::plant::{Bug, planted};
use crate::update::Substitution;

crate::rewrite_kinds! {
    UNUSED_LOAD "unused load";
}

/// What some instructions depend on, themselves included.
struct Marks {
    needed: EntitySet<Inst>,
    used: EntitySet<Value>,
    pending: Vec<Value>,
}

impl Marks {
    fn keep(&mut self, function: &Function, root: Inst) {
        self.needed.insert(root);
        self.pending.extend(function.operands(root));
        while let Some(value) = self.pending.pop() {
            let Some(inst) = function.definition(value).filter(|_| self.used.insert(value)) else {
                continue;
            };
            match function.memory_step(inst) {
                Some((before, after)) if after == value => self.pending.push(before),
                _ if self.needed.insert(inst) => self.pending.extend(function.operands(inst)),
                _ => {}
            }
        }
    }
}

pub(super) fn run(function: &mut Function, _: &mut Analyses) {
    let mut marks = Marks {
        needed: EntitySet::with_capacity(function.inst_capacity()),
        used: EntitySet::with_capacity(function.value_capacity()),
        pending: Vec::new(),
    };
    function
        .insts()
        .filter(|&inst| is_root(function.op(inst)))
        .for_each(|root| marks.keep(function, root));
    // Only dropping an effect is asked about. Whether a plain value goes follows from the rest.
    for inst in function.insts().filter(|&inst| function.op(inst).takes_memory()) {
        if !marks.needed.contains(inst) && !allow(kind(function.op(inst))) {
            marks.keep(function, inst);
        }
    }

    let mut substitution = Substitution::default();
    for inst in function.insts().filter(|&inst| !marks.needed.contains(inst)) {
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

/// A right pass drops only loads, so the other two are not declared.
fn kind(op: Op) -> RewriteKind {
    match op.effect() {
        Effect::Reads => UNUSED_LOAD,
        Effect::Traps => "unused check",
        _ => "unused effect",
    }
}
