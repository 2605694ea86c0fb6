//! Replaces Φs by copies on the edges into their block.

use phizz_ir::moves::{Location, Move, Sequence, Source};
use phizz_ir::{Block, Edge, Function, Inst, Op, Type, Value};

use super::{COPIES_IN_THE_PREDECESSOR, PHIS_REPLACED_BY_COPIES, Spare, Strategy, resolve};
use crate::meter::allow;
use crate::plant::{Bug, planted};
use crate::snapshot;

pub(super) fn replace_phis(function: &mut Function, strategy: Strategy) -> Vec<Sequence> {
    // The IR has no swap instruction, and a fresh variable is always available as a temporary.
    let strategy =
        if strategy == Strategy::Temporaries { strategy } else { Strategy::OneTemporary };
    let mut sequences = Vec::new();
    let mut phis = cranelift_entity::EntitySet::<Inst>::new();
    for block in function.cfg().blocks().to_vec() {
        if function.phis(block).is_empty() || !allow(PHIS_REPLACED_BY_COPIES) {
            continue;
        }
        phis.extend(function.phis(block).iter().copied());
        for edge in snapshot(function.cfg().in_edges(block)) {
            let mut copies = copies_on(function, edge);
            if copies.is_empty() {
                continue;
            }
            let home = block_for(function, edge);
            // A copy needs both variables to have one type, so each type gets a parallel move of its
            // own.
            copies.sort_by_key(|&(ty, _)| {
                (ty.width(), ty == Type::Ptr, ty.float_kind().map(|kind| kind as u8))
            });
            for group in copies.chunk_by(|a, b| a.0 == b.0 && !planted(Bug::SwapProblem)) {
                let want: Vec<Move> = group.iter().map(|&(_, copy)| copy).collect();
                sequences.push(emit(function, home, group[0].0, &want, strategy));
            }
        }
    }
    function.remove_insts(|inst| phis.contains(inst));
    sequences
}

fn copies_on(function: &Function, edge: Edge) -> Vec<(Type, Move)> {
    let phis = function.phis(function.cfg().target(edge)).iter();
    let pairs = phis.map(|&phi| (function.result(phi), function.phi_input(phi, edge)));
    let copy = |(to, from): (Value, Value)| {
        (
            function.ty(to),
            Move::new(Location::Register(to.as_u32()), Location::Register(from.as_u32())),
        )
    };
    pairs.filter(|(to, from)| to != from).map(copy).collect()
}

/// Returns a block that runs only when `edge` is taken, and splits the edge if need be. Copies in front
/// of a branch would also run on its other edges, and could overwrite its condition.
fn block_for(function: &mut Function, edge: Edge) -> Block {
    let source = function.cfg().source(edge);
    let only_jumps = function.op(function.terminator(source)) == Op::Jump || planted(Bug::LostCopy);
    if only_jumps && allow(COPIES_IN_THE_PREDECESSOR) { source } else { function.split_edge(edge) }
}

fn emit(
    function: &mut Function,
    block: Block,
    ty: Type,
    want: &[Move],
    strategy: Strategy,
) -> Sequence {
    // No register is ever borrowed here, so the slot for that is left out.
    let count = strategy.slots_needed(want.len()) - 1;
    let registers: Vec<u32> = (0..count).map(|_| function.add_value(ty).as_u32()).collect();
    let spare =
        Spare { registers: &registers, vectors: &[], first_slot: 0, slots: 0, borrowable: 0 };
    let sequence = resolve(want, strategy, &spare);
    for Move { to, from, .. } in sequence.steps.iter().map(|step| step.operands()) {
        let [to, from] = [to.into(), from].map(|source| match source {
            Source::Location(Location::Register(variable)) => Value::from_u32(variable),
            _ => unreachable!("every location is a variable"),
        });
        function.append(block, Op::Copy, &[from], &[to]);
    }
    sequence
}
