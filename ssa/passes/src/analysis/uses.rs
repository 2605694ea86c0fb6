//! Def-use edges, as they were when this was made.

use cranelift_entity::EntityRef;
use phizz_ir::{Function, Inst, Value};

pub struct Uses {
    /// Where each value's stretch of `users` starts.
    starts: Vec<usize>,
    users: Vec<Inst>,
}

impl Uses {
    /// Among `insts` alone.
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

    /// An instruction is there once for each time that it reads `value`.
    pub fn users(&self, value: Value) -> &[Inst] {
        &self.users[self.starts[value.index()]..self.starts[value.index() + 1]]
    }
}
