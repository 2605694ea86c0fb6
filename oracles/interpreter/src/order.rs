//! Chooses the order in which a block's instructions run.

use cranelift_entity::SecondaryMap;
use phizz_ir::{Block, Form, Function, Inst, Op, side_table};
use smallvec::SmallVec;

/// Orders the blocks of one function. In graph form it picks at random among the instructions that
/// are ready, so that a missing dependency shows.
pub struct Orderer<'a> {
    function: &'a Function,
    /// Without a generator, instructions that take no memory go first.
    random: Option<fastrand::Rng>,
    /// Whether to prefer the instructions that have just become ready.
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

    /// Creates an orderer that runs each pinned operation as early as possible, ahead of any check.
    /// Unordered effects are sorted by name, so an edit that only lists them differently gets the
    /// same order.
    pub fn eager(function: &'a Function) -> Orderer<'a> {
        Orderer { random: None, ..Orderer::new(function, 0) }
    }

    /// Puts each block of `function` in the [eager](Orderer::eager) order.
    pub fn sort(function: &mut Function) {
        let mut orderer = Orderer::eager(function);
        let blocks = function.cfg().blocks().iter();
        for (block, order) in Vec::from_iter(blocks.map(|&block| (block, orderer.body(block)))) {
            function.permute_body(block, |body| body.copy_from_slice(&order));
        }
    }

    /// Returns the body of `block` in running order. Call this only once for each block.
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
        // In `order`, the instructions before `next` are placed and the rest are ready.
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
