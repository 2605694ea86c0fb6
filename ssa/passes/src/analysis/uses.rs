//! Def-use edges. They are a snapshot, and do not follow later edits to the function.

use cranelift_entity::{EntityRef, SecondaryMap};
use phizz_ir::{Block, Function, Inst, Op, Value, side_table};

pub struct Uses {
    /// Where each value's part of `users` starts.
    starts: Vec<usize>,
    users: Vec<Inst>,
}

impl Uses {
    /// Finds the uses in `insts`, and ignores all other instructions.
    pub fn of(function: &Function, insts: &[Inst]) -> Uses {
        let reads = || {
            insts.iter().flat_map(|&inst| {
                function.operands(inst).iter().map(move |operand| (inst, operand.index()))
            })
        };
        let mut starts = vec![0; function.value_capacity() + 1];
        reads().for_each(|(_, value)| starts[value] += 1);
        for value in 1..starts.len() {
            starts[value] += starts[value - 1];
        }
        let mut users = vec![Inst::new(0); starts[starts.len() - 1]];
        for (inst, value) in reads() {
            starts[value] -= 1;
            users[starts[value]] = inst;
        }
        Uses { starts, users }
    }

    /// The instructions that read `value`. One that reads it twice is listed twice.
    pub fn users(&self, value: Value) -> &[Inst] {
        &self.users[self.starts[value.index()]..self.starts[value.index() + 1]]
    }
}

/// Counts the uses of each value, including those in unreachable blocks.
pub(crate) fn use_counts(function: &Function) -> SecondaryMap<Value, usize> {
    let mut counts = side_table(function.value_capacity());
    for &operand in function.insts().flat_map(|inst| function.operands(inst)) {
        counts[operand] += 1;
    }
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
