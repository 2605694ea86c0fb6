//! `gvn`: global value numbering. An instruction that is [congruent](Numbering) to one that dominates
//! it is replaced by that one's results.
//!
//! A repeated check cannot fail, because the first one would already have trapped. A repeated load
//! gives the same value if nothing in between writes memory. The numbering follows Simpson's
//! "Value-Driven Redundancy Elimination".

use phizz_ir::{Block, Effect, Function, Inst, Op, Value};
use rustc_hash::FxHashMap;

use crate::analysis::{Analyses, Dominators, Expression, Numbering, Scheduler};
use crate::meter::{RewriteKind, allow};
use crate::plant::{Bug, planted};
use crate::update::Substitution;

crate::rewrite_kinds! {
    REPEATED_COMPUTATION "repeated computation";
    REPEATED_LOAD_OR_CHECK "repeated load or check";
    CONGRUENT_PHI "congruent Φ";
}

#[derive(PartialEq, Eq, Hash)]
enum Class {
    Value(Value),
    Check(Expression),
}

pub(super) fn run(function: &mut Function, analyses: &mut Analyses) {
    let dominators = analyses.dominators(function.cfg());
    eliminate(function, &dominators, &Numbering::of(function, &dominators), |op| match op {
        Op::Phi => CONGRUENT_PHI,
        _ if op.takes_memory() => REPEATED_LOAD_OR_CHECK,
        _ => REPEATED_COMPUTATION,
    });
}

/// Removes each fully redundant instruction. A π is kept, because later passes use the fact that it
/// states.
pub(super) fn eliminate(
    function: &mut Function,
    dominators: &Dominators,
    numbering: &Numbering,
    kind: fn(Op) -> RewriteKind,
) {
    let mut leaders: FxHashMap<Class, (Value, Block)> =
        FxHashMap::with_capacity_and_hasher(function.inst_capacity(), Default::default());
    let mut substitution = Substitution::default();
    for inst in Scheduler::default().all(function, dominators.preorder()) {
        let block = function.block_of(inst).expect("it is in a block");
        for (class, result) in classes(function, numbering, inst) {
            // A constant or a parameter is available everywhere.
            let first = match class {
                Class::Value(number)
                    if function.is_constant(number) || function.params().contains(&number) =>
                {
                    (number, function.cfg().entry())
                }
                _ => (result, block),
            };
            // In preorder, a leader that does not dominate this block will dominate no later one.
            let (leader, home) = leaders.entry(class).or_insert(first);
            let is_available =
                dominators.dominates(*home, block) || planted(Bug::LeaderNotDominating);
            if *leader != result && is_available && allow(kind(function.op(inst))) {
                substitution.replace(
                    function,
                    inst,
                    &[*leader][..function.data_results(inst).len()],
                );
            } else {
                (*leader, *home) = (result, block);
            }
        }
    }
    substitution.apply(function);
}

/// Each result of `inst` that could replace another, with its class. A check has no data result, so its
/// memory result represents it.
fn classes(
    function: &Function,
    numbering: &Numbering,
    inst: Inst,
) -> impl Iterator<Item = (Class, Value)> {
    let op = function.op(inst);
    let results = if matches!(op, Op::Pi(_)) { &[] } else { function.data_results(inst) };
    let check = (op.effect() == Effect::Traps && results.is_empty())
        .then(|| numbering.expression(function, inst))
        .flatten();
    results
        .iter()
        .map(|&result| (Class::Value(numbering.number(result)), result))
        .chain(check.map(|check| (Class::Check(check), function.result(inst))))
}
