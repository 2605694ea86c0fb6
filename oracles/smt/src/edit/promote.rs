//! Turns each stack slot that is only loaded and stored whole into a variable, and drops unused slots.
//!
//! Induction needs the two sides to have the same slots, so this is what lets it follow `mem2reg`.

use std::borrow::Cow;

use cranelift_entity::{EntitySet, SecondaryMap};
use phizz_ir::{Block, Constant, Foreign, Function, Inst, Module, Op, Slot, Type};
use rustc_hash::FxHashMap;

const START: Op = Op::Foreign(Foreign::LifetimeStart);
const END: Op = Op::Foreign(Foreign::LifetimeEnd);

/// A slot that can be a variable of some type, and the instructions that use it.
type Promotion = (Slot, Type, Vec<Inst>);

pub(super) fn promoted(modules: [&Module; 2]) -> [Cow<'_, Module>; 2] {
    let plans = modules.map(|module| Vec::from_iter(module.functions.values().map(promotions)));
    [0, 1].map(|side| {
        let theirs = modules[1 - side].functions.values().zip(&plans[1 - side]);
        let counts: FxHashMap<&str, (usize, usize)> = theirs
            .map(|(function, plan)| (&*function.name, (function.slots().len(), plan.len())))
            .collect();
        let mut module = Cow::Borrowed(modules[side]);
        for ((id, function), plan) in modules[side].functions.iter().zip(&plans[side]) {
            // Slots that correspond as they are must not be made to differ.
            let would_part_them = counts.get(&*function.name).is_some_and(|&(slots, promoted)| {
                slots == function.slots().len() && promoted != plan.len()
            });
            if !plan.is_empty() && !would_part_them {
                promote(&mut module.to_mut().functions[id], plan);
            }
        }
        module
    })
}

fn promotions(function: &Function) -> Vec<Promotion> {
    let mut users: SecondaryMap<Slot, Vec<Inst>> = SecondaryMap::new();
    for inst in function.insts() {
        for &operand in function.operands(inst) {
            if let Some(Constant::Slot(slot)) = function.as_constant(operand) {
                users[slot].push(inst);
            }
        }
    }
    let promotion = |(slot, _): (Slot, u32)| {
        let users = std::mem::take(&mut users[slot]);
        let ty = sole_type(function, slot, &users)?;
        let tags = || users.iter().filter_map(|inst| function.notes.type_tags.get(inst));
        let has_one_tag = tags().zip(tags().skip(1)).all(|(tag, next)| tag == next);
        (has_one_tag && !may_store_while_dormant(function, &users)).then_some((slot, ty, users))
    };
    function.slots().filter_map(promotion).collect()
}

/// The type that each access has, if it fills the slot and the slot has no other use.
fn sole_type(function: &Function, slot: Slot, users: &[Inst]) -> Option<Type> {
    let is_slot = |value| function.as_constant(value) == Some(Constant::Slot(slot));
    let mut sole = None;
    for &inst in users {
        let ty = match (function.op(inst), function.operands(inst)) {
            (START | END, _) => continue,
            (Op::Load, _) => function.ty(function.result(inst)),
            (Op::Store, &[_, value]) if !is_slot(value) => function.ty(value),
            _ => return None,
        };
        let is_whole = u64::from(ty.width()) == 8 * u64::from(function.slot_size(slot));
        (is_whole && *sole.get_or_insert(ty) == ty).then_some(())?;
    }
    Some(sole.unwrap_or(Type::I8))
}

/// Whether a store may follow the end of the slot's lifetime. `users` are in written order.
fn may_store_while_dormant(function: &Function, users: &[Inst]) -> bool {
    let mut events: FxHashMap<Block, Vec<Op>> = FxHashMap::default();
    for &inst in users.iter().filter(|&&inst| function.op(inst) != Op::Load) {
        let block = function.block_of(inst).expect("a user is in a block");
        events.entry(block).or_default().push(function.op(inst));
    }
    let (cfg, mut seen) = (function.cfg(), EntitySet::new());
    let ends = events.iter().filter(|(_, ops)| ops.last() == Some(&END));
    let mut left_dormant = Vec::from_iter(ends.map(|(&block, _)| block));
    while let Some(block) = left_dormant.pop() {
        for next in cfg.out_edges(block).iter().map(|&edge| cfg.target(edge)) {
            match events.get(&next) {
                Some(ops) if ops[0] == Op::Store => return true,
                Some(_) => {}
                None => left_dormant.extend(seen.insert(next).then_some(next)),
            }
        }
    }
    events.values().any(|ops| ops.windows(2).any(|pair| pair == [END, Op::Store]))
}

fn promote(function: &mut Function, promotions: &[Promotion]) {
    let mut gone = EntitySet::new();
    for (slot, ty, users) in promotions {
        let variable = function.add_value(*ty);
        for &inst in users {
            let (source, target) = match function.op(inst) {
                Op::Load => (variable, function.result(inst)),
                Op::Store => (function.operands(inst)[1], variable),
                START => (function.constant(*ty, Constant::Unset), variable),
                _ => (function.constant(*ty, Constant::Poison), variable),
            };
            function.rewrite(inst, Op::Copy, &[source], &[target]);
        }
        gone.insert(*slot);
    }
    let kept = function.slots().filter(|&(slot, _)| !gone.contains(slot));
    let alignments = Vec::from_iter(kept.map(|(slot, _)| function.notes.slot_alignment(slot)));
    function.remove_slots(|slot| gone.contains(slot));
    function.notes.slot_alignments =
        function.slots().map(|(slot, _)| slot).zip(alignments).collect();
}
