//! An order in which to run a block.

use cranelift_entity::SecondaryMap;
use phizz_ir::{Block, Form, Function, Inst, Op, side_table};
use smallvec::SmallVec;

/// Orders the blocks of one function. In graph form it picks at random among the instructions that
/// are ready, so that a missing dependency shows.
pub struct Orderer<'a> {
    function: &'a Function,
    /// With none, whatever takes no memory goes first.
    random: Option<fastrand::Rng>,
    /// Whether what has just become ready goes first.
    follows_chains: bool,
    waiting_for: SecondaryMap<Inst, u32>,
    dependants: SecondaryMap<Inst, SmallVec<[Inst; 4]>>,
}

impl<'a> Orderer<'a> {
    pub fn new(function: &'a Function, seed: u64) -> Orderer<'a> {
        let capacity = if function.form() == Form::Graph { function.inst_capacity() } else { 0 };
        Orderer {
            function,
            random: Some(fastrand::Rng::with_seed(seed)),
            follows_chains: seed % 2 == 1,
            waiting_for: side_table(capacity),
            dependants: side_table(capacity),
        }
    }

    /// One that runs each pinned operation as early as it could run, ahead of any check. Effects that are
    /// in no order go by name, so that an edit which only lists them otherwise has the same order.
    pub fn eager(function: &'a Function) -> Orderer<'a> {
        Orderer { random: None, ..Orderer::new(function, 0) }
    }

    /// The body of `block`, which may be asked for once.
    pub fn body(&mut self, block: Block) -> Vec<Inst> {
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
        let mut newest = 0;
        for next in 0..function.body(block).len() {
            let is_pure = |&index: &usize| !function.op(order[index]).takes_memory();
            let name = |&index: &usize| {
                function
                    .results(order[index])
                    .last()
                    .map(|&memory| (function.label(memory), memory))
            };
            let ready = next..order.len();
            let picked = match &mut self.random {
                // A uniform choice seldom lets a long chain overtake a short one.
                Some(random) if self.follows_chains && newest < ready.end => {
                    random.usize(newest..ready.end)
                }
                Some(random) => random.usize(ready),
                None => {
                    ready.clone().find(is_pure).or_else(|| ready.min_by_key(name)).unwrap_or(next)
                }
            };
            order.swap(next, picked);
            newest = order.len();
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
