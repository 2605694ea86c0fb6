//! The stack frame. From high addresses to low:
//!
//! ```text
//! incoming arguments
//! return address
//! saved registers        rbp first, if it is the frame pointer
//! padding
//! stack slots            aligned to 16
//! spill cells
//! temporary cell
//! outgoing arguments     rsp, aligned to 16
//! ```

use phizz_ir::runtime::OBJECT_ALIGNMENT;

use crate::allocate::Assignment;
use crate::encode::{AluOp, Asm, Assembler, Mem, Rm, Size};
use crate::machine::{Cell, MachineFunction};
use crate::{Options, Reg, RegSet};

const CELL: u32 = 8;

pub(super) struct Frame {
    has_pointer: bool,
    saved: RegSet,
    /// Registers that the function may overwrite.
    pub(super) writable: RegSet,
    // Offsets from `rsp`.
    temporary: u32,
    locals: u32,
    saves: u32,
    return_address: u32,
}

impl Frame {
    pub(super) fn new(
        function: &MachineFunction<'_>,
        assignment: &Assignment,
        options: &Options,
    ) -> Frame {
        let has_pointer = options.frame_pointer && !options.registers.contains(Reg::Rbp);
        let saved = assignment.used_registers & RegSet::CALLEE_SAVED;
        let pushed = (saved.count() as u32 + u32::from(has_pointer)) * CELL;
        let temporary = function.outgoing_cells * CELL;
        let locals =
            (temporary + (1 + assignment.spill_cells) * CELL).next_multiple_of(OBJECT_ALIGNMENT);
        // The caller's stack was aligned just above the return address.
        let return_address = (locals + function.local_bytes + pushed + CELL)
            .next_multiple_of(OBJECT_ALIGNMENT)
            - CELL;
        let writable = (options.registers & RegSet::CALLER_SAVED) | saved;
        Frame {
            has_pointer,
            saved,
            writable,
            temporary,
            locals,
            saves: return_address - pushed,
            return_address,
        }
    }

    pub(super) fn address(&self, cell: Cell, index: Option<(Reg, u8)>, displacement: i32) -> Mem {
        let offset = match cell {
            Cell::Outgoing(index) => index * CELL,
            Cell::Temporary => self.temporary,
            Cell::Spill(index) => self.temporary + (1 + index) * CELL,
            Cell::Local(offset) => self.locals + offset,
            Cell::Incoming(index) => self.return_address + (1 + index) * CELL,
        };
        let (base, origin) =
            if self.has_pointer { (Reg::Rbp, self.return_address - CELL) } else { (Reg::Rsp, 0) };
        Mem::Based { base, index, displacement: offset as i32 - origin as i32 + displacement }
    }

    pub(super) fn enter(&self, assembler: &mut Assembler) {
        if self.has_pointer {
            assembler.put(Asm::Push(Rm::Reg(Reg::Rbp)));
            assembler.put(Asm::Mov { size: Size::Qword, dst: Reg::Rbp, src: Rm::Reg(Reg::Rsp) });
        }
        self.saved.iter().for_each(|reg| assembler.put(Asm::Push(Rm::Reg(reg))));
        assembler.put(self.adjust_stack(AluOp::Sub));
    }

    pub(super) fn leave(&self, assembler: &mut Assembler) {
        assembler.put(self.adjust_stack(AluOp::Add));
        self.saved.iter().rev().for_each(|reg| assembler.put(Asm::Pop(Rm::Reg(reg))));
        if self.has_pointer {
            assembler.put(Asm::Pop(Rm::Reg(Reg::Rbp)));
        }
        assembler.put(Asm::Ret);
    }

    fn adjust_stack(&self, op: AluOp) -> Asm {
        Asm::AluImm { op, size: Size::Qword, dst: Rm::Reg(Reg::Rsp), imm: self.saves as i32 }
    }
}
