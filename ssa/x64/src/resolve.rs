//! Resolves each parallel move into a sequence of steps between real registers and offsets from `rsp`.

use phizz_ir::moves::{self, Sequence};
use phizz_passes::deconstruct::{Spare, Strategy, resolve};

use crate::allocate::Assignment;
use crate::frame::Frame;
use crate::machine::{Inst, Location, MachineFunction, Moves, Source};
use crate::{Bank, Reg, RegSet};

/// Resolves every parallel move that moves anything, and appends its steps to `sequences`.
pub(crate) fn resolve_moves(
    function: &mut MachineFunction<'_>,
    assignment: &Assignment,
    frame: &Frame,
    strategy: Strategy,
    sequences: &mut Vec<Sequence>,
) {
    let mut want: Vec<moves::Move> = Vec::new();
    let mut spares = Bank::ALL.map(|_| Numbers::default());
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
            want.clear();
            want.extend(located.filter(|wanted| wanted.from != wanted.to.into()));
            if want.is_empty() {
                continue;
            }
            if !want.iter().any(|wanted| wanted.is_vector()) {
                free = free.within(Bank::General);
            }
            let [registers, vectors] = &mut spares;
            let (first_slot, slots) = frame.spare_cells();
            let spare = Spare {
                registers: registers.of(free.within(Bank::General)),
                vectors: vectors.of(free.within(Bank::Xmm)),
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

/// The numbers of some registers of one bank. Neighbouring moves often have the same spare ones.
#[derive(Default)]
struct Numbers {
    registers: RegSet,
    list: Vec<u32>,
}

impl Numbers {
    fn of(&mut self, registers: RegSet) -> &[u32] {
        if std::mem::replace(&mut self.registers, registers) != registers {
            self.list.clear();
            self.list.extend(registers.iter().map(|reg| u32::from(reg.number())));
        }
        &self.list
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
