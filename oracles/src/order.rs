//! An order in which to run a block.

use cranelift_entity::SecondaryMap;
use phizz_ir::{Block, Form, Function, Inst, Op};
use smallvec::SmallVec;

/// Orders the blocks of one function. In graph form it picks at random among the instructions that
/// are ready, so that a missing dependency shows.
pub(crate) struct Orderer<'a> {
    function: &'a Function,
    random: fastrand::Rng,
    waiting_for: SecondaryMap<Inst, u32>,
    dependants: SecondaryMap<Inst, SmallVec<[Inst; 4]>>,
}

impl<'a> Orderer<'a> {
    pub(crate) fn new(function: &'a Function, seed: u64) -> Orderer<'a> {
        let capacity = if function.form() == Form::Graph { function.inst_capacity() } else { 0 };
        Orderer {
            function,
            random: fastrand::Rng::with_seed(seed),
            waiting_for: SecondaryMap::with_capacity(capacity),
            dependants: SecondaryMap::with_capacity(capacity),
        }
    }

    /// The body of `block`, which may be asked for once.
    pub(crate) fn body(&mut self, block: Block) -> Vec<Inst> {
        let function = self.function;
        if function.form() == Form::Ordered {
            return function.body(block).to_vec();
        }
        let mut order = Vec::with_capacity(function.body(block).len());
        for &inst in function.body(block) {
            for source in
                function.operands(inst).iter().filter_map(|&operand| function.definition(operand))
            {
                if function.block_of(source) == Some(block) && function.op(source) != Op::Phi {
                    self.waiting_for[inst] += 1;
                    self.dependants[source].push(inst);
                }
            }
            if self.waiting_for[inst] == 0 {
                order.push(inst);
            }
        }
        // What is before `next` is placed, and what is after it is ready.
        for next in 0..function.body(block).len() {
            let picked = self.random.usize(next..order.len());
            order.swap(next, picked);
            for &dependant in &self.dependants[order[next]] {
                self.waiting_for[dependant] -= 1;
                if self.waiting_for[dependant] == 0 {
                    order.push(dependant);
                }
            }
        }
        order
    }
}
