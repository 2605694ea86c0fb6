//! `gvn`: value numbering over the dominator tree, after Briggs, Cooper and Simpson ("Value
//! Numbering"). An instruction that repeats one which dominates it takes that one's results.
//!
//! A repeated check cannot fail, because the first would have. A repeated load gives the same
//! value if nothing in between writes memory.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use phizz_ir::{Block, Conversion, Effect, Function, Inst, Op, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::substitution::Substitution;
use crate::analysis::{Analyses, Scheduler};
use crate::plant::{Bug, planted};
use crate::rules::{Rule, allow};

crate::rules! {
    REPEATED_COMPUTATION "repeated computation";
    REPEATED_LOAD_OR_CHECK "repeated load or check";
    REPEATED_PHI "repeated Φ";
}

/// Everything that decides what an instruction yields.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    op: Op,
    /// Loads and conversions of one operand differ by this alone.
    result_type: Option<Type>,
    /// Φs with the same inputs agree only if they are in the same block.
    block: Option<Block>,
    operands: SmallVec<[Value; 4]>,
}

pub(super) fn run(function: &mut Function, analyses: &mut Analyses) {
    let dominators = analyses.dominators(function.cfg());
    // Once memory forks, coming first in a schedule no longer means running first.
    let effects_are_ordered = function.insts().all(|inst| function.op(inst) != Op::Sync);
    let mut contents = Contents::default();
    let mut leaders: FxHashMap<Key, (Inst, Block)> =
        FxHashMap::with_capacity_and_hasher(function.inst_capacity(), Default::default());
    let mut substitution = Substitution::default();
    let mut scheduler = Scheduler::default();
    for &block in dominators.preorder() {
        let phis = function.phis(block).to_vec();
        for inst in phis.into_iter().chain(scheduler.order(function, block)) {
            substitution.update(function, inst);
            contents.note(function, inst);
            let op = function.op(inst);
            if op.effect() == Effect::Writes
                || op == Op::Sync
                || op.takes_memory() && !effects_are_ordered
            {
                continue;
            }
            // In preorder, a leader that does not dominate this block will dominate no later one.
            let (leader, home) =
                leaders.entry(key(function, inst, &contents)).or_insert((inst, block));
            let is_available =
                dominators.dominates(*home, block) || planted(Bug::LeaderNotDominating);
            if *leader != inst && is_available && allow(rule(op)) {
                substitution.replace(function, inst, function.results(*leader));
            } else {
                (*leader, *home) = (inst, block);
            }
        }
    }
    substitution.apply(function);
}

fn rule(op: Op) -> Rule {
    match op {
        Op::Phi => REPEATED_PHI,
        _ if op.takes_memory() => REPEATED_LOAD_OR_CHECK,
        _ => REPEATED_COMPUTATION,
    }
}

fn key(function: &Function, inst: Inst, contents: &Contents) -> Key {
    let mut op = function.op(inst);
    let mut operands: SmallVec<[Value; 4]> = function.operands(inst).into();
    match op.effect() {
        Effect::Reads => operands[1] = contents.of(operands[1]),
        Effect::Traps => operands.truncate(operands.len() - 1),
        _ if op == Op::Convert(Conversion::Sext) && planted(Bug::ConversionSign) => {
            op = Op::Convert(Conversion::Zext)
        }
        _ => {}
    }
    if let Some(swapped) = op.swapped()
        && operands[0] > operands[1]
    {
        op = swapped;
        operands.swap(0, 1);
    }
    let result_type = function.results(inst).first().map(|&result| function.ty(result));
    let block = function.block_of(inst).filter(|_| op == Op::Phi && !planted(Bug::PhisOfTwoBlocks));
    Key { op, result_type, block, operands }
}

/// For a memory state, the earliest one known to hold the same bytes.
#[derive(Default)]
struct Contents(SecondaryMap<Value, PackedOption<Value>>);

impl Contents {
    fn of(&self, state: Value) -> Value {
        self.0[state].expand().unwrap_or(state)
    }

    fn note(&mut self, function: &Function, inst: Inst) {
        let op = function.op(inst);
        let is_harmless =
            matches!(op, Op::Output(_)) || op == Op::Store && planted(Bug::LoadAcrossStore);
        if let Some((before, after)) = function.memory_step(inst)
            && (op.effect() != Effect::Writes || is_harmless)
        {
            self.0[after] = self.of(before).into();
        }
    }
}
