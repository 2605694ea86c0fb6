//! Lays out the stack frame, and emits the prologue and the epilogue. From high addresses to low:
//!
//! ```text
//! incoming arguments
//! return address
//! saved registers        rbp first, if it is the frame pointer
//! padding
//! stack slots            aligned to 16
//! spill cells
//! spare cells            for parallel moves
//! outgoing arguments     rsp, aligned to 16
//! ```

use phizz_ir::runtime::OBJECT_ALIGNMENT;
use phizz_passes::deconstruct::Strategy;
use phizz_passes::plant::{Bug, planted};

use crate::allocate::Assignment;
use crate::encode::{AluOp, Asm, Mem, Rm, Size};
use crate::machine::{Cell, Inst, MachineFunction};
use crate::{Options, Reg, RegSet};

const CELL: u32 = 8;

pub(crate) struct Frame {
    has_pointer: bool,
    saved: RegSet,
    /// Registers that the function may overwrite.
    pub(crate) writable: RegSet,
    // The offset from `rsp` at which each part of the frame starts.
    spare: u32,
    spills: u32,
    locals: u32,
    saves: u32,
    return_address: u32,
}

impl Frame {
    pub(crate) fn new(
        function: &MachineFunction<'_>,
        assignment: &Assignment,
        options: &Options,
    ) -> Frame {
        let has_pointer = options.frame_pointer && !options.registers.contains(Reg::Rbp);
        let mut saved = assignment.used_registers & RegSet::CALLEE_SAVED;
        if planted(Bug::CalleeSavedLost) {
            saved.remove(Reg::R15);
        }
        let pushed = (saved.count() as u32 + u32::from(has_pointer)) * CELL;
        let longest = match options.moves {
            Strategy::Temporaries => longest_move(function),
            // The others need as many cells for one move as for any number.
            _ => 1,
        };
        let spare = function.outgoing_cells * CELL;
        let spills = spare + options.moves.slots_needed(longest) as u32 * CELL;
        let locals = (spills + assignment.spill_cells * CELL).next_multiple_of(OBJECT_ALIGNMENT);
        // The caller's stack was aligned just above the return address.
        let return_address = (locals + function.local_bytes + pushed + CELL)
            .next_multiple_of(OBJECT_ALIGNMENT)
            - CELL;
        let writable = (options.registers & RegSet::CALLER_SAVED) | saved;
        Frame {
            has_pointer,
            saved,
            writable,
            spare,
            spills,
            locals,
            saves: return_address - pushed,
            return_address,
        }
    }

    /// The offset of `cell` from `rsp`.
    pub(crate) fn offset(&self, cell: Cell) -> i32 {
        let offset = match cell {
            Cell::Outgoing(index) => index * CELL,
            Cell::Spill(index) => self.spills + index * CELL,
            Cell::Local(offset) => self.locals + offset,
            Cell::Incoming(index) => self.return_address + (1 + index) * CELL,
        };
        offset as i32
    }

    /// The offset of the first spare cell, and how many there are.
    pub(crate) fn spare_cells(&self) -> (i32, usize) {
        (self.spare as i32, ((self.spills - self.spare) / CELL) as usize)
    }

    pub(crate) fn address(&self, mut offset: i32, index: Option<(Reg, u8)>) -> Mem {
        if planted(Bug::SpillsBelowStack) && (self.spills..self.locals).contains(&(offset as u32)) {
            offset -= self.locals as i32;
        }
        let (base, origin) =
            if self.has_pointer { (Reg::Rbp, self.return_address - CELL) } else { (Reg::Rsp, 0) };
        Mem::Based { base, index, displacement: offset - origin as i32 }
    }

    pub(crate) fn enter(&self, code: &mut Vec<Asm>) {
        if self.has_pointer {
            code.extend([
                Asm::Push(Reg::Rbp),
                Asm::Mov { size: Size::Qword, dst: Reg::Rbp, src: Rm::Reg(Reg::Rsp) },
            ]);
        }
        code.extend(self.saved.iter().map(Asm::Push).chain([self.adjust_stack(AluOp::Sub)]));
    }

    pub(crate) fn leave(&self, code: &mut Vec<Asm>) {
        code.push(self.adjust_stack(AluOp::Add));
        let saved = Reg::ALL.into_iter().rev().filter(|&reg| self.saved.contains(reg));
        code.extend(saved.chain(self.has_pointer.then_some(Reg::Rbp)).map(Asm::Pop));
        code.push(Asm::Ret);
    }

    fn adjust_stack(&self, op: AluOp) -> Asm {
        Asm::AluImm { op, size: Size::Qword, dst: Rm::Reg(Reg::Rsp), imm: self.saves as i32 }
    }
}

fn longest_move(function: &MachineFunction<'_>) -> usize {
    let insts = function.order.iter().flat_map(|&block| &function.blocks[block].insts);
    let length = |inst: &Inst| if let Inst::Moves(moves) = inst { moves.list.len() } else { 0 };
    insts.map(length).max().unwrap_or(0)
}
