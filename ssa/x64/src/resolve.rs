//! Resolves each parallel move into a sequence of steps between real registers and offsets from `rsp`.

use phizz_ir::moves::{self, Sequence};
use phizz_passes::deconstruct::{Spare, Strategy, resolve};
use smallvec::SmallVec;

use crate::Reg;
use crate::allocate::Assignment;
use crate::frame::Frame;
use crate::machine::{Inst, Location, MachineFunction, Moves, Source};

/// Resolves every parallel move that moves anything, and appends its steps to `sequences`.
pub(crate) fn resolve_moves(
    function: &mut MachineFunction<'_>,
    assignment: &Assignment,
    frame: &Frame,
    strategy: Strategy,
    sequences: &mut Vec<Sequence>,
) {
    for &block in &function.order {
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        for inst in &mut insts {
            let Inst::Moves(Moves { list, bystanders, sequence, .. }) = inst else { continue };
            let mut free = frame.writable - *bystanders;
            let mut locate = |place| match assignment.locate(place) {
                Location::Reg(reg) => {
                    free.remove(reg);
                    moves::Location::Register(reg as u32)
                }
                Location::Stack(cell) => moves::Location::Stack(frame.offset(cell)),
            };
            let located = list.iter().map(|&step| {
                let from = match step.from {
                    Source::Location(from) => locate(from).into(),
                    Source::Constant(bits) => moves::Source::Constant(bits),
                };
                moves::Move { to: locate(step.to), from, width: function.width_of(step) }
            });
            let want: SmallVec<[moves::Move; 8]> =
                located.filter(|wanted| wanted.from != wanted.to.into()).collect();
            if want.is_empty() {
                continue;
            }
            let registers: SmallVec<[u32; 16]> = free.iter().map(|reg| reg as u32).collect();
            let (first_slot, slots) = frame.spare_cells();
            let spare =
                Spare { registers: &registers, first_slot, slots, borrowable: Reg::Rax as u32 };
            *sequence = Some(sequences.len());
            sequences.push(resolve(&want, strategy, &spare));
        }
        function.blocks[block].insts = insts;
    }
}
