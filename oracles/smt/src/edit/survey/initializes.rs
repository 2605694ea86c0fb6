//! Finds the bytes that a function writes through a parameter before it reads them through that, or returns.

use std::collections::BTreeSet;
use std::ops::Range;

use cranelift_entity::SecondaryMap;
use phizz_ir::{Block, Bulk, Constant, Derived, Function, Inst, Module, Op, Value};

/// How many instructions an address is followed back through.
const DEPTH: usize = 16;

/// What one instruction does through the parameter. It reads no byte that it writes until it has done so.
#[derive(Default)]
pub(super) struct Use {
    pub(super) reads: Option<Range<i64>>,
    pub(super) writes: Vec<Range<i64>>,
}

pub(super) const EVERYWHERE: Range<i64> = i64::MIN..i64::MAX;

/// `use_by` says what each instruction does.
pub(super) fn initialized(
    function: &Function,
    use_by: impl Fn(Inst) -> Option<Use>,
) -> Vec<Range<i64>> {
    let cfg = function.cfg();
    let uses =
        |&block: &Block| (block, Vec::from_iter(function.block_insts(block).filter_map(&use_by)));
    let uses = Vec::from_iter(cfg.blocks().iter().rev().map(uses));
    let written = uses.iter().flat_map(|(_, uses)| uses).flat_map(|it| &it.writes);
    let ends =
        Vec::from_iter(BTreeSet::from_iter(written.flat_map(|range| [range.start, range.end])));
    // Each piece between two ends has one bit in a set.
    let pieces =
        Vec::from_iter(ends.windows(2).map(|ends| ends[0]..ends[1]).take(u128::BITS as usize));
    let met_by = |range: &Range<i64>| {
        let is_met = |piece: &Range<i64>| piece.start < range.end && range.start < piece.end;
        pieces.iter().rev().fold(0, |set, piece| set << 1 | u128::from(is_met(piece)))
    };
    let mut at_start: SecondaryMap<Block, u128> = SecondaryMap::with_default(u128::MAX);
    let mut has_changed = !pieces.is_empty();
    while std::mem::take(&mut has_changed) {
        for (block, uses) in &uses {
            let leaves = cfg.out_edges(*block).is_empty()
                && function.op(function.terminator(*block)) != Op::Unreachable;
            let at_end = cfg
                .successors(*block)
                .fold(if leaves { 0 } else { u128::MAX }, |all, next| all & at_start[next]);
            let own = uses.iter().rev().fold(at_end, |later, Use { reads, writes }| {
                writes
                    .iter()
                    .map(met_by)
                    .fold(later & !reads.as_ref().map_or(0, met_by), |all, set| all | set)
            });
            has_changed |= std::mem::replace(&mut at_start[*block], own) != own;
        }
    }
    let chosen =
        pieces.into_iter().enumerate().filter(|(index, _)| at_start[cfg.entry()] >> index & 1 == 1);
    let mut ranges = Vec::from_iter(chosen.map(|(_, piece)| piece));
    ranges.dedup_by(|next, last| (next.start == last.end).then(|| last.end = next.end).is_some());
    ranges
}

/// How far `address` is from `param`, if that is constant wherever it is not poison.
pub(super) fn offset_from(
    function: &Function,
    param: Value,
    mut address: Value,
    is_fixed: impl Fn(Value) -> bool,
) -> Option<i64> {
    let (mut offset, is_poison) =
        (0_i64, |value| function.as_constant(value) == Some(Constant::Poison));
    for _ in 0..DEPTH {
        is_fixed(address).then_some(())?;
        if address == param {
            return Some(offset);
        }
        let inst = function.definition(address)?;
        address = match (function.op(inst), function.operands(inst)) {
            (Op::PtrAdd, &[base, step]) => {
                offset = offset.checked_add(function.as_int(step)? as i64)?;
                base
            }
            (Op::Copy | Op::Derived(Derived::Noundef), &[source]) => source,
            (Op::Select, &[_, a, b]) if is_poison(a) || is_poison(b) => {
                if is_poison(a) {
                    b
                } else {
                    a
                }
            }
            _ => return None,
        };
    }
    None
}

/// How many bytes `call` writes at its first argument, if it copies or fills a constant number.
pub(super) fn bulk_length(module: &Module, function: &Function, call: Inst) -> Option<i64> {
    let &[callee, _, _, length] = function.data_operands(call) else { return None };
    let (Bulk::Copy | Bulk::Fill) = module.functions[function.as_function(callee)?].notes.bulk?;
    i64::try_from(function.as_int(length)?).ok()
}
