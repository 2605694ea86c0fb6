//! Def-use edges. They are a snapshot, and do not follow later edits to the function.

use cranelift_entity::{EntityRef, SecondaryMap};
use phizz_ir::{Block, Function, Inst, Op, Value, side_table};

use super::Groups;

pub struct Uses(Groups<Inst>);

impl Uses {
    /// Finds the uses in `insts`, and ignores all other instructions.
    pub fn of(function: &Function, insts: &[Inst]) -> Uses {
        let mut reads = Vec::with_capacity(2 * insts.len());
        for &inst in insts.iter().rev() {
            reads.extend(function.operands(inst).iter().map(|operand| (operand.as_u32(), inst)));
        }
        Uses(Groups::of(function.value_capacity(), &reads))
    }

    /// The instructions that read `value`. One that reads it twice is listed twice.
    pub fn users(&self, value: Value) -> &[Inst] {
        &self.0[value.index()]
    }
}

/// Counts the uses of each value, including those in unreachable blocks.
pub(crate) fn use_counts(function: &Function) -> SecondaryMap<Value, usize> {
    let mut counts = side_table(function.value_capacity());
    function
        .insts()
        .flat_map(|inst| function.operands(inst))
        .for_each(|&operand| counts[operand] += 1);
    counts
}

/// Where `user` reads its operand `index`. A Φ reads at the end of a predecessor.
pub(crate) fn reading_block(function: &Function, user: Inst, index: usize) -> Block {
    let (cfg, block) = (function.cfg(), function.block_of(user).expect("a user is in a block"));
    if function.op(user) == Op::Phi { cfg.source(cfg.in_edges(block)[index]) } else { block }
}

/// The blocks in which `user` reads `value`.
pub(crate) fn reading_blocks(
    function: &Function,
    user: Inst,
    value: Value,
) -> impl Iterator<Item = Block> {
    let places =
        function.operands(user).iter().enumerate().filter(move |&(_, &operand)| operand == value);
    places.map(move |(index, _)| reading_block(function, user, index))
}
