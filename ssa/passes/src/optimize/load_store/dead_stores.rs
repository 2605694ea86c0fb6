//! Removes dead stores, and sinks partly dead ones.
//!
//! A store is dead if nothing can observe it before it is overwritten, or before its object dies.
//! Anything that may trap counts as observing all memory that is not private, because globals are
//! compared after a trap. A store that is dead on one of the two edges out of its block moves to the
//! other edge.

use std::cell::LazyCell;

use cranelift_entity::SecondaryMap;
use phizz_ir::{Block, Edge, Effect, Function, Inst, Op, Value};

use super::{DEAD_STORE, FreshAliasing, PARTLY_DEAD_STORE, PATIENCE};
use crate::analysis::{Access, Alias, Aliasing, Analyses, Dominators, Scheduler, Uses};
use crate::meter::allow;
use crate::plant::{Bug, planted};
use crate::update::{Substitution, Updater};

/// Follows memory forward from a store.
struct Watcher<'a> {
    function: &'a Function,
    aliasing: &'a Aliasing,
    uses: Uses,
}

pub(super) fn remove_dead_stores(
    function: &mut Function,
    dominators: &Dominators,
    aliasing: &mut FreshAliasing,
) {
    let mut substitution = Substitution::default();
    for store in dead_stores(function, dominators, aliasing) {
        substitution.replace(function, store, &[]);
    }
    substitution.apply(function);
}

fn dead_stores(
    function: &Function,
    dominators: &Dominators,
    aliasing: &mut FreshAliasing,
) -> Vec<Inst> {
    let watcher = LazyCell::new(move || Watcher::of(function, dominators, aliasing));
    let is_dead = |&store: &Inst| {
        watcher.is_dead(store, watcher.only_user(store), None) == Some(true) && allow(DEAD_STORE)
    };
    let insts = dominators.preorder().iter().flat_map(|&block| function.body(block)).copied();
    insts.filter(|&inst| function.op(inst) == Op::Store).filter(is_dead).collect()
}

pub(super) fn sink_stores(
    function: &mut Function,
    analyses: &mut Analyses,
    aliasing: &mut FreshAliasing,
) {
    let sunk = partly_dead_stores(function, &analyses.dominators(function.cfg()), aliasing);
    let (mut updater, mut substitution) = (Updater::default(), Substitution::default());
    for &(store, state, edge) in &sunk {
        let (block, after) = (function.split_edge(edge), function.add_version(state));
        let operands = [function.operands(store)[0], function.operands(store)[1], state];
        function.append(block, Op::Store, &operands, &[after]);
        let variable = updater.variable(function, state);
        updater.add_assignment(variable, block, after);
    }
    updater.commit(function, analyses);
    sunk.into_iter().for_each(|(store, ..)| substitution.replace(function, store, &[]));
    substitution.apply(function);
}

/// Finds each store to sink, with the memory state that its block ends in, and the edge on which it is
/// still needed.
fn partly_dead_stores(
    function: &Function,
    dominators: &Dominators,
    aliasing: &mut FreshAliasing,
) -> Vec<(Inst, Value, Edge)> {
    let watcher = LazyCell::new(move || Watcher::of(function, dominators, aliasing));
    let (cfg, mut scheduler, mut found) = (function.cfg(), Scheduler::default(), Vec::new());
    // A store is dead on an edge because of a store in the next block, so that block's stores must not
    // sink too.
    let mut is_relied_on: SecondaryMap<Block, bool> = SecondaryMap::new();
    for &block in dominators.preorder() {
        let edges = cfg.out_edges(block);
        if edges.len() == 2
            && !is_relied_on[block]
            && function.body(block).iter().any(|&inst| function.op(inst) == Op::Store)
            && !function.forks_memory(block)
            && let Some((store, state)) =
                last_store(function, block, scheduler.order(function, block))
            && let Some(way) = edges.iter().position(|&edge| watcher.is_dead_on(edge, store, state))
            && allow(PARTLY_DEAD_STORE)
        {
            cfg.successors(block).for_each(|next| is_relied_on[next] = true);
            found.push((store, state, edges[1 - way]));
        }
    }
    found
}

/// Finds a store that is the last effect of `block`, and the state that the block ends in. A caught
/// check may follow the store, since it observes no memory.
fn last_store(function: &Function, block: Block, order: Vec<Inst>) -> Option<(Inst, Value)> {
    let mut effects =
        order.into_iter().rev().filter(|&inst| function.op(inst).takes_memory()).peekable();
    let state = function.memory_step(*effects.peek()?)?.1;
    effects.next_if(|&inst| function.catches(block) && function.op(inst).effect() == Effect::Traps);
    effects.next().filter(|&inst| function.op(inst) == Op::Store).map(|store| (store, state))
}

impl<'a> Watcher<'a> {
    fn of(
        function: &'a Function,
        dominators: &Dominators,
        aliasing: &'a mut FreshAliasing,
    ) -> Watcher<'a> {
        let insts = dominators.preorder().iter().flat_map(|&block| function.block_insts(block));
        let uses = Uses::of(function, &Vec::from_iter(insts));
        Watcher { function, aliasing: aliasing.of(function, dominators), uses }
    }

    fn only_user(&self, inst: Inst) -> Option<Inst> {
        if let &[next] = self.uses.users(self.function.memory_step(inst)?.1) {
            Some(next)
        } else {
            None
        }
    }

    /// Whether the target of `edge` makes `store` dead. That block must have no other way in.
    fn is_dead_on(&self, edge: Edge, store: Inst, state: Value) -> bool {
        let (function, cfg) = (self.function, self.function.cfg());
        let (source, target) = (cfg.source(edge), cfg.target(edge));
        let mut users = self
            .uses
            .users(state)
            .iter()
            .copied()
            .filter(|&user| function.block_of(user) == Some(target));
        let first =
            users.next().filter(|_| users.next().is_none() && cfg.in_edges(target).len() == 1);
        self.is_dead(store, first, Some(target)) == Some(true)
            || function.catches(source)
                && edge == cfg.out_edges(source)[1]
                && planted(Bug::StoreCrossesException)
    }

    /// Follows the memory chain from `next`, and returns `Some(true)` if `store` is dead. It gives up
    /// where the chain forks, or where it leaves `block` if one is given.
    fn is_dead(&self, store: Inst, next: Option<Inst>, block: Option<Block>) -> Option<bool> {
        let (function, aliasing, access) =
            (self.function, self.aliasing, Access::of(self.function, store)?);
        let is_private = aliasing.is_private(function, access.address);
        let onward = std::iter::successors(next, |&inst| self.only_user(inst)).take(PATIENCE);
        for inst in onward.take_while(|&inst| block.is_none() || function.block_of(inst) == block) {
            match (function.op(inst), Access::of(function, inst)) {
                (Op::Store, Some(other)) => {
                    let offset = aliasing
                        .distance(other.address, access.address)
                        .and_then(|offset| u32::try_from(offset).ok());
                    if offset
                        .is_some_and(|offset| offset.saturating_add(access.bytes) <= other.bytes)
                    {
                        return Some(true);
                    }
                }
                (_, Some(other))
                    if planted(Bug::StraddlingLoadUnseen)
                        && aliasing
                            .distance(other.address, access.address)
                            .is_some_and(|by| by != 0) => {}
                (_, Some(other)) if aliasing.alias(function, access, other) != Alias::No => {
                    return None;
                }
                (op, _) if op.is_terminator() => return Some(is_private),
                (op, _) if op.effect() == Effect::Traps && planted(Bug::TrapSeesNothing) => {}
                (op, _) if (op.is_fragile() || op == Op::Method) && !is_private => return None,
                _ => {}
            }
        }
        None
    }
}
