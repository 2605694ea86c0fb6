//! `mem2reg`: turns a stack slot into SSA values, if it is only ever the address of loads and stores of
//! one type, or of integers and floats of one width.
//!
//! Nothing else can reach such a slot, so it behaves as a variable. Each store is an assignment, each
//! load is a read, and the [updater](Updater) places the Φs.

use cranelift_entity::SecondaryMap;
use phizz_ir::{Constant, Function, Inst, Op, Slot, Type, Value};
use rustc_hash::FxHashMap;

use crate::analysis::{Analyses, Scheduler, unreachable_blocks};
use crate::meter::allow;
use crate::plant::{Bug, planted};
use crate::update::{Substitution, Updater, have_same_bits, reinterpreted};

crate::rewrite_kinds! {
    PROMOTED_SLOT "promoted slot";
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Usage {
    #[default]
    Unused,
    Holds(Type),
    /// The slot cannot be promoted: its address escapes, it is accessed with different widths, or it is
    /// accessed where memory forks.
    InMemory,
}

pub(super) fn run(function: &mut Function, analyses: &mut Analyses) {
    promote(function, analyses, |_| allow(PROMOTED_SLOT));
}

/// Promotes each promotable slot that `wanted` accepts.
pub(super) fn promote(
    function: &mut Function,
    analyses: &mut Analyses,
    wanted: impl Fn(Slot) -> bool,
) {
    // Each slot's contents are represented by a placeholder value with no definition.
    let mut promoted: SecondaryMap<Slot, Option<Value>> = SecondaryMap::new();
    for (slot, &usage) in usages(function).iter() {
        if let Usage::Holds(ty) = usage
            && ty.bytes() <= function.slot_size(slot)
            && wanted(slot)
        {
            let contents = function.add_value(ty);
            if let Some(name) = function.slot_label(slot).map(str::to_owned) {
                function.name_value(contents, &name);
            }
            promoted[slot] = Some(contents);
        }
    }
    if promoted.values().all(Option::is_none) {
        return;
    }
    function.remove_blocks(&unreachable_blocks(function.cfg()));

    let (mut updater, mut substitution, mut scheduler) =
        <(Updater, Substitution, Scheduler)>::default();
    let mut reads = Vec::new();
    for block in function.cfg().blocks().to_vec() {
        let mut held: FxHashMap<Value, Value> = FxHashMap::default();
        for inst in scheduler.order(function, block) {
            let Some((contents, ty)) =
                access(function, inst).and_then(|(slot, ty)| Some((promoted[slot]?, ty)))
            else {
                continue;
            };
            let variable = updater.variable(function, contents);
            if function.op(inst) == Op::Store {
                if have_same_bits(ty, function.ty(contents)) {
                    let value = reinterpreted(
                        function,
                        block,
                        function.operands(inst)[1],
                        function.ty(contents),
                    );
                    if !(planted(Bug::LoadOutlivesStore) && held.contains_key(&contents)) {
                        held.insert(contents, value);
                    }
                    updater.add_assignment(variable, block, value);
                }
                substitution.replace(function, inst, &[]);
                continue;
            }
            if planted(Bug::LoneStoreServesAll)
                && let Some(value) = lone_stored_value(function, inst)
            {
                substitution.replace(function, inst, &[value]);
                continue;
            }
            // A temporary copy marks the read, until the updater has found the value that reaches it.
            let value = *held.entry(contents).or_insert_with(|| {
                let value = function.add_version(contents);
                reads.push(function.append(block, Op::Copy, &[contents], &[value]));
                value
            });
            let value = reinterpreted(function, block, value, ty);
            substitution.replace(function, inst, &[value]);
        }
    }
    updater.commit(function, analyses);
    reads
        .into_iter()
        .for_each(|read| substitution.replace(function, read, function.operands(read)));
    substitution.apply(function);
    if planted(Bug::SelectedSlotUnread) {
        // A slot that a `select` still names has to stay.
        let operands = function.insts().flat_map(|inst| function.operands(inst));
        operands
            .filter_map(|&operand| slot_of(function, operand))
            .for_each(|slot| promoted[slot] = None);
    }
    function.remove_slots(|slot| promoted[slot].is_some());
}

/// The constant or parameter that the only store to the slot of `load` puts there.
fn lone_stored_value(function: &Function, load: Inst) -> Option<Value> {
    let (slot, ty) = access(function, load)?;
    let mut stores = function.insts().filter(|&inst| {
        function.op(inst) == Op::Store
            && slot_of(function, function.operands(inst)[0]) == Some(slot)
    });
    let value = function.operands(stores.next()?)[1];
    (stores.next().is_none() && function.definition(value).is_none() && function.ty(value) == ty)
        .then_some(value)
}

pub(super) fn slot_of(function: &Function, address: Value) -> Option<Slot> {
    if let Constant::Slot(slot) = function.as_constant(address)? { Some(slot) } else { None }
}

/// The slot that `inst` loads or stores, and the type of the access.
fn access(function: &Function, inst: Inst) -> Option<(Slot, Type)> {
    match (function.op(inst), function.data_operands(inst)) {
        (Op::Load, &[address]) => {
            Some((slot_of(function, address)?, function.ty(function.result(inst))))
        }
        (Op::Store, &[address, value]) => Some((slot_of(function, address)?, function.ty(value))),
        _ => None,
    }
}

fn usages(function: &Function) -> SecondaryMap<Slot, Usage> {
    let mut usages: SecondaryMap<Slot, Usage> = SecondaryMap::new();
    for &block in function.cfg().blocks().iter().filter(|_| function.slots().len() > 0) {
        let forks = function.forks_memory(block);
        for inst in function.block_insts(block) {
            let accessed = access(function, inst).filter(|_| !forks);
            if let Some((slot, ty)) = accessed {
                usages[slot] = match usages[slot] {
                    Usage::Unused => Usage::Holds(ty),
                    Usage::Holds(held)
                        if have_same_bits(held, ty)
                            || function.op(inst) == Op::Store
                                && planted(Bug::NarrowStoreSkipped) =>
                    {
                        Usage::Holds(held)
                    }
                    _ => Usage::InMemory,
                };
            }
            let others = function.operands(inst).iter().skip(accessed.is_some().into());
            others
                .filter_map(|&operand| slot_of(function, operand))
                .filter(|&slot| {
                    !(planted(Bug::SelectedSlotUnread) && only_selects(function, inst, slot))
                })
                .for_each(|slot| usages[slot] = Usage::InMemory);
        }
    }
    usages
}

/// Whether `inst` chooses between two slots, and nothing loads `slot` directly.
fn only_selects(function: &Function, inst: Inst, slot: Slot) -> bool {
    let loads = |other: Inst| {
        function.op(other) == Op::Load
            && slot_of(function, function.operands(other)[0]) == Some(slot)
    };
    function.op(inst) == Op::Select
        && function.operands(inst)[1..].iter().all(|&side| slot_of(function, side).is_some())
        && !function.insts().any(loads)
}
