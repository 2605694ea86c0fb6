//! The rewrites that `conditions`, `sccp` and `ranges` share. Given the ranges that a pass has found,
//! they replace values by constants, remove checks that cannot fail, and delete edges that cannot be
//! taken.

use cranelift_entity::EntitySet;
use phizz_ir::{Block, Cond, Edge, Effect, Function, Inst, Op, Value};

use super::fold::is_safe_constant;
use crate::analysis::{Analyses, Range, Scheduler, possible_edges};
use crate::meter::{RewriteKind, allow};
use crate::plant::{Bug, planted};
use crate::update::{Substitution, Updater, keep_guards_first};

/// What a pass knows about values at the instruction that is being considered.
pub(super) trait Knowledge {
    /// The range of `value`, or `None` if it is never computed.
    fn range(&self, function: &Function, value: Value) -> Option<Range>;

    fn decide(&self, function: &Function, cond: Cond, a: Value, b: Value) -> Option<bool> {
        self.range(function, a)?.decide(cond, self.range(function, b)?)
    }
}

/// The name that a pass gives to each kind of rewrite.
pub(super) struct Names {
    pub(super) value: RewriteKind,
    pub(super) check: RewriteKind,
    pub(super) division: RewriteKind,
    pub(super) edge: RewriteKind,
}

pub(super) struct Settlement {
    names: Names,
    substitution: Substitution,
    safe_divisions: EntitySet<Inst>,
    dead_edges: EntitySet<Edge>,
}

impl Settlement {
    pub(super) fn new(names: Names) -> Settlement {
        Settlement {
            names,
            substitution: Substitution::default(),
            safe_divisions: EntitySet::new(),
            dead_edges: EntitySet::new(),
        }
    }

    /// Records any rewrite that applies to `inst`. `result` is the range of its result, if that is
    /// known.
    pub(super) fn consider(
        &mut self,
        function: &mut Function,
        inst: Inst,
        result: Option<Range>,
        knowledge: &impl Knowledge,
    ) {
        let op = function.op(inst);
        if matches!(op, Op::Branch | Op::Switch) {
            return self.consider_edges(function, inst, knowledge);
        } else if op.takes_memory()
            && !(op.effect() == Effect::Traps
                && cannot_trap(function, inst, knowledge) == Some(true))
        {
            return;
        }
        match (op, result.and_then(|range| Some(function.int(range.ty(), range.constant()?)))) {
            (_, Some(constant)) if allow(self.names.value) => {
                self.substitution.replace(function, inst, &[constant])
            }
            (Op::CheckBounds | Op::CheckNonNull, _) if allow(self.names.check) => {
                self.substitution.replace(function, inst, &[])
            }
            (Op::Divide(_), None) if allow(self.names.division) => {
                self.safe_divisions.extend([inst])
            }
            _ => {}
        }
    }

    fn consider_edges(
        &mut self,
        function: &Function,
        terminator: Inst,
        knowledge: &impl Knowledge,
    ) {
        let subject = knowledge
            .range(function, function.operands(terminator)[0])
            .filter(|range| !range.is_full());
        if let Some((block, subject)) = function.block_of(terminator).zip(subject) {
            let impossible =
                possible_edges(function, block, subject).filter(|&(_, is_possible)| !is_possible);
            self.dead_edges
                .extend(impossible.filter(|_| allow(self.names.edge)).map(|(edge, _)| edge));
        }
    }

    pub(super) fn apply(mut self, function: &mut Function, analyses: &mut Analyses) {
        let (mut updater, mut scheduler) = (Updater::default(), Scheduler::default());
        for block in function.cfg().blocks().to_vec() {
            if function.cfg().out_edges(block).iter().any(|&edge| self.dead_edges.contains(edge)) {
                updater.delete_edges(function, block, |edge| self.dead_edges.contains(edge));
            }
            if function.body(block).iter().any(|&inst| self.safe_divisions.contains(inst)) {
                scheduler.sort_block(function, block);
                self.uncheck_divisions(function, block);
            }
        }
        self.substitution.apply(function);
        updater.commit(function, analyses);
    }

    /// Makes the safe divisions of `block` unchecked. One may be safe only because of an earlier check,
    /// so it is kept after the block's checks unless its divisor is a safe constant.
    fn uncheck_divisions(&mut self, function: &mut Function, block: Block) {
        let body = function.body(block).to_vec();
        if function.forks_memory(block) {
            return;
        }
        let safe = |function: &Function, inst: Inst| match (
            function.op(inst),
            function.data_operands(inst),
        ) {
            (Op::Divide(op), &[dividend, divisor]) if self.safe_divisions.contains(inst) => {
                Some((op, dividend, divisor))
            }
            _ => None,
        };
        keep_guards_first(function, block, |function, inst| {
            safe(function, inst)
                .is_some_and(|(op, _, divisor)| !is_safe_constant(function, op, divisor))
                && !planted(Bug::DivisionPassesProof)
        });
        for inst in body {
            if let Some(((op, dividend, divisor), block)) =
                safe(function, inst).zip(function.block_of(inst))
            {
                let result = function.add_version(function.result(inst));
                function.append(block, Op::DivideUnchecked(op), &[dividend, divisor], &[result]);
                self.substitution.replace(function, inst, &[result]);
            }
        }
    }
}

fn cannot_trap(function: &Function, inst: Inst, knowledge: &impl Knowledge) -> Option<bool> {
    let may_be = |value: Value, bits: u128| {
        knowledge.range(function, value).map(|range| range.contains(bits))
    };
    match (function.op(inst), function.data_operands(inst)) {
        (Op::CheckBounds, &[index, length]) => knowledge.decide(function, Cond::Ult, index, length),
        (Op::CheckNonNull, &[address]) => Some(!may_be(address, 0)?),
        (Op::Divide(op), &[dividend, divisor]) => {
            let ones = function.ty(divisor).mask();
            let may_overflow =
                op.is_signed() && may_be(divisor, ones)? && may_be(dividend, ones / 2 + 1)?;
            Some(!may_be(divisor, 0)? && !may_overflow)
        }
        _ => None,
    }
}
