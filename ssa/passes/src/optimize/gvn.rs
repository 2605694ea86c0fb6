//! `gvn`: global value numbering. An instruction that is [congruent](Numbering) to one that dominates
//! it is replaced by that one's results.
//!
//! A repeated check cannot fail, because the first one would already have trapped. A repeated load
//! gives the same value if nothing in between writes memory. The numbering follows Simpson's
//! "Value-Driven Redundancy Elimination".

use cranelift_entity::SecondaryMap;
use phizz_ir::{Block, Effect, Function, Inst, Op, Value, side_table};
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

/// The member of a class that may replace later ones, and its block.
type Leader = (Value, Block);

pub(super) fn run(function: &mut Function, analyses: &mut Analyses) {
    let dominators = analyses.dominators(function.cfg());
    let order = Scheduler::default().all(function, dominators.preorder());
    let numbering = Numbering::in_order(function, &dominators, &order);
    eliminate_in_order(function, &dominators, &order, &numbering, |op| match op {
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
    let order = Scheduler::default().all(function, dominators.preorder());
    eliminate_in_order(function, dominators, &order, numbering, kind);
}

fn eliminate_in_order(
    function: &mut Function,
    dominators: &Dominators,
    order: &[Inst],
    numbering: &Numbering,
    kind: fn(Op) -> RewriteKind,
) {
    let mut values: SecondaryMap<Value, Option<Leader>> = side_table(function.value_capacity());
    let mut checks: FxHashMap<Expression, Leader> = FxHashMap::default();
    let (entry, mut substitution) = (function.cfg().entry(), Substitution::default());
    // A constant or a parameter is available everywhere.
    function.params().iter().for_each(|&param| values[param] = Some((param, entry)));
    for &inst in order.iter().filter(|&&inst| !matches!(function.op(inst), Op::Pi(_))) {
        let (op, results) = (function.op(inst), function.data_results(inst));
        let block = function.block_of(inst).expect("it is in a block");
        // In preorder, a leader that does not dominate this block will dominate no later one.
        let mut follow = |(leader, home): &mut Leader, result: Value| {
            let is_available =
                || dominators.dominates(*home, block) || planted(Bug::LeaderNotDominating);
            if *leader != result && is_available() && allow(kind(op)) {
                substitution.replace(function, inst, &[*leader][..results.len()]);
            } else {
                (*leader, *home) = (result, block);
            }
        };
        for &result in results {
            let number = numbering.number(result);
            let first =
                if function.is_constant(number) { (number, entry) } else { (result, block) };
            follow(values[number].get_or_insert(first), result);
        }
        // A check has no data result, so its memory result represents it.
        if results.is_empty()
            && op.effect() == Effect::Traps
            && let Some(check) = numbering.expression(function, inst)
        {
            let result = function.result(inst);
            follow(checks.entry(check).or_insert((result, block)), result);
        }
    }
    substitution.apply(function);
}
