//! Lists the operands and results of every instruction of a function, in one flat table.
//!
//! Allocation goes over them many times. Taking an instruction apart means a jump that is hard to predict, so
//! that is done only once.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use phizz_ir::{Block, side_table};

use super::next_use::NEVER;
use crate::machine::{MachineFunction, Role, VReg};

/// One operand or result of an instruction.
#[derive(Clone, Copy)]
pub(super) struct Mention {
    pub(super) vreg: VReg,
    pub(super) role: Role,
    /// Where the instruction is in its block.
    pub(super) position: u32,
    /// The position of the value's first use after this instruction. [`NextUses`](super::NextUses) fills it in.
    pub(super) next: u32,
}

pub(super) struct Mentions {
    all: Vec<Mention>,
    /// Where the mentions of each instruction start, and where those of the last one end.
    starts: Vec<u32>,
    /// Each block's part of `starts`.
    blocks: SecondaryMap<Block, Range<usize>>,
}

impl Mentions {
    pub(super) fn of(function: &MachineFunction<'_>) -> Mentions {
        let count: usize =
            function.order.iter().map(|&block| function.blocks[block].insts.len()).sum();
        let (mut all, mut starts) = (Vec::with_capacity(3 * count), Vec::with_capacity(count + 1));
        let mut blocks = side_table(function.cfg.block_capacity());
        starts.push(0);
        for &block in &function.order {
            let first = starts.len() - 1;
            for (position, inst) in (0..).zip(&function.blocks[block].insts) {
                inst.visit(|&vreg, role| all.push(Mention { vreg, role, position, next: NEVER }));
                starts.push(all.len() as u32);
            }
            blocks[block] = first..starts.len() - 1;
        }
        Mentions { all, starts, blocks }
    }

    fn span(&self, block: Block) -> Range<usize> {
        let Range { start, end } = self.blocks[block];
        self.starts[start] as usize..self.starts[end] as usize
    }

    pub(super) fn in_block(&self, block: Block) -> &[Mention] {
        &self.all[self.span(block)]
    }

    pub(super) fn in_block_mut(&mut self, block: Block) -> &mut [Mention] {
        let span = self.span(block);
        &mut self.all[span]
    }

    /// The mentions of each instruction of `block` in turn.
    pub(super) fn by_inst(&self, block: Block) -> impl Iterator<Item = &[Mention]> {
        let Range { start, end } = self.blocks[block];
        self.starts[start..=end]
            .windows(2)
            .map(|ends| &self.all[ends[0] as usize..ends[1] as usize])
    }
}
