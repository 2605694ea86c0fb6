//! Parallel moves as `mov` instructions.

use phizz_passes::deconstruct::{Move, Source, sequence};
use smallvec::SmallVec;

use super::Emitter;
use crate::Reg;
use crate::encode::{Asm, Rm, Size};
use crate::machine::{Cell, Location, Moves};

impl Emitter<'_> {
    pub(super) fn moves(&mut self, moves: &Moves) {
        let mut free = self.frame.writable - moves.bystanders;
        let mut locate = |place| {
            let location = self.assignment.locate(place);
            if let Location::Reg(reg) = location {
                free.remove(reg);
            }
            location
        };
        let parallel: SmallVec<[Move<Location>; 16]> = (moves.list.iter())
            .map(|step| Move {
                to: locate(step.to),
                from: match step.from {
                    Source::Location(place) => Source::Location(locate(place)),
                    Source::Constant(bits) => Source::Constant(bits),
                },
            })
            .collect();

        // A parked value may have to outlast a move between two cells, so they cannot share.
        let mut free = free.iter();
        let scratch = free.next();
        let temporary = free.next().map_or(Location::Stack(Cell::Temporary), Location::Reg);
        for step in sequence(&parallel, temporary) {
            self.step(step, scratch);
        }
    }

    fn step(&mut self, Move { to, from }: Move<Location>, scratch: Option<Reg>) {
        let size = Size::Qword;
        match (to, from) {
            (Location::Reg(dst), Source::Constant(imm)) => self.put(Asm::MovImm { dst, imm }),
            (Location::Reg(dst), Source::Location(src)) => {
                self.put(Asm::Mov { size, dst, src: self.at(src) })
            }
            (Location::Stack(cell), Source::Constant(bits)) => self.store_constant(cell, bits),
            (Location::Stack(cell), Source::Location(src)) => {
                let dst = self.frame.address(cell, None, 0);
                match (self.at(src), scratch) {
                    (Rm::Reg(src), _) => self.put(Asm::Store { size, dst, src }),
                    (src, Some(scratch)) => {
                        self.put(Asm::Mov { size, dst: scratch, src });
                        self.put(Asm::Store { size, dst, src: scratch });
                    }
                    // Both compute their address with the stack pointer as it is now.
                    (src, None) => {
                        self.put(Asm::Push(src));
                        self.put(Asm::Pop(Rm::Mem(dst)));
                    }
                }
            }
        }
    }

    fn store_constant(&mut self, cell: Cell, bits: u64) {
        if let Ok(imm) = i32::try_from(bits as i64) {
            return self.put(Asm::StoreImm {
                size: Size::Qword,
                dst: self.frame.address(cell, None, 0),
                imm,
            });
        }
        for (offset, half) in [(0, bits), (4, bits >> 32)] {
            let dst = self.frame.address(cell, None, offset);
            self.put(Asm::StoreImm { size: Size::Dword, dst, imm: half as i32 });
        }
    }
}
