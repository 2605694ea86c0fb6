//! Leaves SSA after register allocation, by turning the Φs of a block into one parallel move on each edge
//! into it.

use crate::machine::{Inst, MachineFunction, Move, Moves, Place, Source, read};

pub(crate) fn deconstruct(function: &mut MachineFunction<'_>) {
    let cfg = function.cfg;
    for &block in &function.order {
        let phis = std::mem::take(&mut function.blocks[block].phis);
        if phis.is_empty() {
            continue;
        }
        for (position, predecessor) in cfg.predecessors(block).enumerate() {
            let list = phis.iter().map(|phi| Move {
                to: Place::Virtual(phi.result),
                from: match phi.inputs[position] {
                    Source::Location(input) => read(input),
                    Source::Constant(bits) => Source::Constant(bits),
                },
            });
            let bystanders = function.blocks[block].bystanders;
            let moves = Inst::Moves(Moves { list: list.collect(), bystanders, ..Moves::default() });
            // The edge is not critical, so the moves fit in one of its two blocks.
            if cfg.out_edges(predecessor).len() == 1 {
                let insts = &mut function.blocks[predecessor].insts;
                insts.insert(insts.len() - 1, moves);
            } else {
                function.blocks[block].insts.insert(0, moves);
            }
        }
    }
}
