//! `licm`: loop-invariant code motion. An instruction whose operands come from outside its loop is
//! computed once, before the loop.
//!
//! An operation that is safe anywhere leaves as many loops as it can, even if a loop might make no
//! trip. A check or a load must not run unless it would have, and traps must keep their order. So it
//! leaves only one loop, and only from the header, with no other check or write before it. A load also
//! needs a loop that writes no memory. A load of a stack slot cannot fail, so it may come from anywhere
//! in the loop.
//!
//! Where the shape of a cycle is all that stops hoisting, [`reshape`] may change the shape.

mod reshape;

use cranelift_entity::{EntitySet, SecondaryMap};
use phizz_ir::{Block, Edge, Effect, Function, Inst, Op, Type};

use super::fold::is_safe_constant;
use super::mem2reg::slot_of;
use crate::analysis::{Analyses, Loop, Loops, Scheduler};
use crate::meter::{RewriteKind, allow};
use crate::plant::{Bug, planted};
use crate::update::{Substitution, Updater, funnel};

crate::rewrite_kinds! {
    INVARIANT_VALUE "invariant value";
    INVARIANT_LOAD "invariant load";
    INVARIANT_CHECK "invariant check";
    SPLIT_NODE "split node";
    ROTATED_LOOP "rotated loop";
}

struct Hoister<'a> {
    function: &'a Function,
    loops: &'a Loops,
    /// The loops that write memory, or fork it.
    writers: SecondaryMap<Loop, bool>,
    /// The outermost loop that each instruction leaves.
    left: SecondaryMap<Inst, Option<Loop>>,
}

pub(super) fn run(function: &mut Function, analyses: &mut Analyses) {
    reshape::split_node(function, analyses);
    let held_back = hoist(function, analyses);
    if !held_back.is_empty() && reshape::rotate(function, analyses, &held_back) {
        hoist(function, analyses);
    }
}

/// Hoists what it can. Returns the blocks that start with a check or a load that could leave its loop
/// if only the block were the header.
fn hoist(function: &mut Function, analyses: &mut Analyses) -> EntitySet<Block> {
    let mut held_back = EntitySet::new();
    let dominators = analyses.dominators(function.cfg());
    let (loops, mut scheduler) = (analyses.loops(function.cfg()), Scheduler::default());
    if loops.is_empty() {
        return held_back;
    }
    let mut hoister = Hoister {
        function,
        loops: &loops,
        writers: writers(function, &loops),
        left: SecondaryMap::new(),
    };
    let mut hoisted: SecondaryMap<Loop, Vec<Inst>> = SecondaryMap::new();
    for (block, inner) in
        dominators.preorder().iter().filter_map(|&block| Some((block, loops.innermost(block)?)))
    {
        let order = scheduler.order(function, block);
        let (is_header, mut is_first) =
            (block == loops.header(inner), !function.forks_memory(block));
        for inst in order {
            match hoister
                .destination(inst, block, inner, is_header && is_first)
                .filter(|&(_, kind)| allow(kind))
            {
                Some((outermost, _)) => {
                    hoister.left[inst] = Some(outermost);
                    hoisted[outermost].push(inst);
                }
                None => {
                    if is_first
                        && function.op(inst).takes_memory()
                        && hoister.destination(inst, block, inner, true).is_some()
                    {
                        held_back.insert(block);
                    }
                    is_first &= match function.op(inst).effect() {
                        Effect::Traps => planted(Bug::TrapsReordered),
                        effect => effect != Effect::Writes,
                    }
                }
            }
        }
    }

    let (mut updater, mut substitution) = (Updater::default(), Substitution::default());
    let entries: Vec<(Loop, Vec<Edge>)> = loops
        .all()
        .filter(|&this| !hoisted[this].is_empty())
        .map(|this| (this, loops.entries_and_latches(function.cfg(), this).0))
        .collect();
    for (this, entries) in entries {
        let (preheader, edge) = preheader(function, &entries);
        for &inst in &hoisted[this] {
            match function.op(inst).takes_memory() {
                true => hoist_effect(function, inst, preheader, edge, &mut substitution),
                false => updater.move_assignment(inst, preheader),
            }
        }
    }
    updater.commit(function, analyses);
    substitution.apply(function);
    held_back
}

fn writers(function: &Function, loops: &Loops) -> SecondaryMap<Loop, bool> {
    let mut writers = SecondaryMap::new();
    let writes = |&inst: &Inst| match function.op(inst) {
        Op::Output(_) | Op::Alloc => false,
        Op::Store => !planted(Bug::LoadHoistedPastStore),
        Op::Call if planted(Bug::LoadHoistedPastCall) => false,
        op => op == Op::Sync || op.effect() == Effect::Writes,
    };
    for &block in
        function.cfg().blocks().iter().filter(|&&block| function.body(block).iter().any(writes))
    {
        for this in loops.around(block) {
            // The loops around a marked loop are already marked.
            if std::mem::replace(&mut writers[this], true) {
                break;
            }
        }
    }
    writers
}

impl Hoister<'_> {
    fn is_invariant(&self, inst: Inst, this: Loop) -> bool {
        let is_inside = |source: Inst| match self.left[source] {
            Some(left) => left != this && self.loops.contains(this, self.loops.header(left)),
            None => {
                self.function.block_of(source).is_some_and(|block| self.loops.contains(this, block))
            }
        };
        let operands = self.function.data_operands(inst).iter();
        !operands.filter_map(|&operand| self.function.definition(operand)).any(is_inside)
    }

    fn destination(
        &self,
        inst: Inst,
        block: Block,
        inner: Loop,
        runs_first: bool,
    ) -> Option<(Loop, RewriteKind)> {
        let op = self.function.op(inst);
        let kind = match op.effect() {
            Effect::None | Effect::Pinned if is_safe_anywhere(self.function, inst) => {
                let left =
                    self.loops.around(block).take_while(|&this| self.is_invariant(inst, this));
                return Some((left.last()?, INVARIANT_VALUE));
            }
            Effect::Pinned if block == self.loops.header(inner) || planted(Bug::PinnedHoisted) => {
                INVARIANT_VALUE
            }
            Effect::Writes if op == Op::Store && planted(Bug::StoreHoisted) => INVARIANT_VALUE,
            Effect::Traps
                if self.function.is_caught(inst)
                    && !(matches!(op, Op::Divide(_)) && planted(Bug::DivisionLeavesHandler)) =>
            {
                return None;
            }
            Effect::Traps if runs_first || planted(Bug::TrapHoisted) => INVARIANT_CHECK,
            Effect::Reads if !self.writers[inner] && (runs_first || self.is_in_a_slot(inst)) => {
                INVARIANT_LOAD
            }
            _ => return None,
        };
        self.is_invariant(inst, inner).then_some((inner, kind))
    }

    fn is_in_a_slot(&self, load: Inst) -> bool {
        let function = self.function;
        let bytes = function.ty(function.result(load)).bytes();
        slot_of(function, function.operands(load)[0])
            .is_some_and(|slot| bytes <= function.slot_size(slot))
    }
}

fn is_safe_anywhere(function: &Function, inst: Inst) -> bool {
    match (function.op(inst), function.operands(inst)) {
        (Op::DivideUnchecked(op), &[_, divisor]) => is_safe_constant(function, op, divisor),
        (op, _) => op.effect() == Effect::None && op != Op::Sync,
    }
}

/// Returns a block that runs just before the loop, and its edge to the header. The block has no check
/// of its own, since a hoisted pinned operation could run before that check.
fn preheader(function: &mut Function, entries: &[Edge]) -> (Block, Edge) {
    let edge = funnel(function, entries);
    let source = function.cfg().source(edge);
    let will_do = function.cfg().out_edges(source).len() == 1
        && !function.body(source).iter().any(|&inst| function.op(inst).is_fragile());
    let block = if will_do { source } else { function.split_edge(edge) };
    (block, function.cfg().out_edges(block)[0])
}

/// Hoists a load or a check. It is unlinked from the loop's chain of memory states, and appended to the
/// chain that enters the loop.
fn hoist_effect(
    function: &mut Function,
    inst: Inst,
    preheader: Block,
    edge: Edge,
    substitution: &mut Substitution,
) {
    let mut phis = function.phis(function.cfg().target(edge)).iter().copied();
    let memory = phis
        .find(|&phi| function.ty(function.result(phi)) == Type::Mem)
        .expect("a loop with an effect merges memory");
    let operands = [function.data_operands(inst), &[function.phi_input(memory, edge)]].concat();
    let mut results = function.results(inst).to_vec();
    results.iter_mut().for_each(|result| *result = function.add_version(*result));
    function.append(preheader, function.op(inst), &operands, &results);
    function.set_phi_input(memory, edge, results[results.len() - 1]);
    substitution.replace(function, inst, &results);
}
