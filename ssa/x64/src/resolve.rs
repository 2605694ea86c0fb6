//! Resolves each parallel move into a sequence of steps between real registers and offsets from `rsp`.

use phizz_ir::moves::{self, Sequence};
use phizz_passes::deconstruct::{Spare, Strategy, resolve};
use smallvec::SmallVec;

use crate::allocate::Assignment;
use crate::frame::Frame;
use crate::machine::{Inst, Location, MachineFunction, Moves, Source};
use crate::{Bank, Reg};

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
                    reg.into()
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
            if !want.iter().any(|wanted| wanted.is_vector()) {
                free = free.within(Bank::General);
            }
            let [registers, vectors]: [SmallVec<[u32; 16]>; 2] = Bank::ALL
                .map(|bank| free.within(bank).iter().map(|reg| reg.number().into()).collect());
            let (first_slot, slots) = frame.spare_cells();
            let spare = Spare {
                registers: &registers,
                vectors: &vectors,
                first_slot,
                slots,
                borrowable: Reg::Rax as u32,
            };
            *sequence = Some(sequences.len());
            sequences.push(resolve(&want, strategy, &spare));
        }
        function.blocks[block].insts = insts;
    }
}

impl From<Reg> for moves::Location {
    fn from(reg: Reg) -> moves::Location {
        match reg.bank() {
            Bank::General => moves::Location::Register(reg.number().into()),
            Bank::Xmm => moves::Location::Vector(reg.number().into()),
        }
    }
}

/// The register that a step names, or else the offset of its slot.
pub(crate) fn register_or_slot(location: moves::Location) -> Result<Reg, i32> {
    match location {
        moves::Location::Register(number) => Ok(Bank::General.numbered()[number as usize]),
        moves::Location::Vector(number) => Ok(Bank::Xmm.numbered()[number as usize]),
        moves::Location::Stack(offset) => Err(offset),
    }
}
