//! `sroa`: scalar replacement of structs and arrays on the stack.
//!
//! If a slot is only loaded and stored at constant offsets, then every access to it is known. The slot
//! can then be cut at each offset that no access spans. Each piece becomes a slot of its own, and
//! `mem2reg` promotes the pieces that are always accessed whole.

use std::ops::Range;

use cranelift_entity::{EntitySet, SecondaryMap};
use phizz_ir::{Constant, Function, Inst, Op, Slot, Type, Value};

use super::mem2reg::{promote, slot_of};
use crate::analysis::{Access, Analyses, Scheduler, reverse_postorder, unreachable_blocks};
use crate::meter::allow;
use crate::plant::{Bug, planted};

crate::rewrite_kinds! {
    SPLIT_AGGREGATE "split aggregate";
}

#[derive(Clone, Default)]
struct Aggregate {
    /// Each load and store of the slot, with the bytes that it touches.
    accesses: Vec<(Inst, Range<u64>)>,
    /// The instructions that compute the addresses of those accesses.
    steps: Vec<Inst>,
    has_other_uses: bool,
}

pub(super) fn run(function: &mut Function, analyses: &mut Analyses) {
    if function.slots().len() == 0 {
        return;
    }
    let (first_piece, mut split, mut steps) =
        (function.slots().len() as u32, EntitySet::new(), EntitySet::new());
    for (slot, aggregate) in aggregates(function).iter_mut() {
        if !aggregate.has_other_uses && !aggregate.steps.is_empty() && allow(SPLIT_AGGREGATE) {
            cut(function, slot, &mut aggregate.accesses);
            split.insert(slot);
            steps.extend(aggregate.steps.iter().copied());
        }
    }
    if split.is_empty() {
        return;
    }
    function.remove_blocks(&unreachable_blocks(function.cfg()));
    function.remove_insts(|inst| steps.contains(inst));
    // `promote` removes only new slots, which come last, so the slots in `split` keep their numbers.
    promote(function, analyses, |slot| slot.as_u32() >= first_piece);
    function.remove_slots(|slot| split.contains(slot));
}

fn aggregates(function: &Function) -> SecondaryMap<Slot, Aggregate> {
    let mut aggregates: SecondaryMap<Slot, Aggregate> = SecondaryMap::new();
    // The addresses that are a constant offset into a slot.
    let mut places: SecondaryMap<Value, Option<(Slot, u64)>> = SecondaryMap::new();
    let place = |places: &SecondaryMap<Value, Option<(Slot, u64)>>, address: Value| {
        places[address].or_else(|| Some((slot_of(function, address)?, 0)))
    };
    let order = Scheduler::default().all(function, &reverse_postorder(function.cfg()));
    for &inst in &order {
        let (address, by) = match (function.op(inst), function.operands(inst)) {
            (Op::PtrAdd, &[address, by]) => {
                (address, function.as_int(by).or(planted(Bug::VaryingOffsetIsZero).then_some(0)))
            }
            (Op::Copy, &[address]) => (address, Some(0)),
            _ => continue,
        };
        if let Some(((slot, offset), by)) = place(&places, address).zip(by) {
            places[function.result(inst)] = Some((slot, offset.wrapping_add(by as u64)));
            aggregates[slot].steps.push(inst);
        }
    }
    for inst in order.into_iter().filter(|&inst| {
        function.results(inst).first().is_none_or(|&result| places[result].is_none())
    }) {
        for (index, &operand) in function.operands(inst).iter().enumerate() {
            let Some((slot, offset)) = place(&places, operand) else { continue };
            let end = Access::of(function, inst)
                .filter(|_| index == 0)
                .and_then(|access| offset.checked_add(access.bytes.into()));
            match end.filter(|&end| end <= function.slot_size(slot).into()) {
                Some(end) => aggregates[slot].accesses.push((inst, offset..end)),
                None => aggregates[slot].has_other_uses = true,
            }
        }
    }
    aggregates
}

/// Gives each run of overlapping accesses a new slot.
fn cut(function: &mut Function, slot: Slot, accesses: &mut [(Inst, Range<u64>)]) {
    accesses.sort_by_key(|(_, bytes)| bytes.start);
    let mut accesses = &*accesses;
    while let Some((_, first)) = accesses.first() {
        let (mut piece, mut count) = (first.clone(), 0);
        while let Some((_, bytes)) = accesses.get(count)
            && bytes.start < if planted(Bug::OverlapSplit) { piece.start + 1 } else { piece.end }
        {
            piece.end = piece.end.max(bytes.end);
            count += 1;
        }
        let (own, rest) = accesses.split_at(count);
        accesses = rest;
        let new = function.add_slot((piece.end - piece.start) as u32);
        if let Some(name) = function.slot_label(slot) {
            function.name_slot(new, &format!("{name}.at{}", piece.start));
        }
        for (inst, bytes) in own {
            let mut address = function.constant(Type::Ptr, Constant::Slot(new));
            if let Some(block) = function.block_of(*inst).filter(|_| bytes.start > piece.start) {
                let operands =
                    [address, function.int(Type::I64, (bytes.start - piece.start).into())];
                address = function.add_value(Type::Ptr);
                function.append(block, Op::PtrAdd, &operands, &[address]);
            }
            function.set_operand(*inst, 0, address);
        }
    }
}
