//! Puts the body of a graph-form block in an order in which it can run.

use cranelift_entity::EntitySet;
use phizz_ir::{Block, Function, Inst, Op};

/// Orders blocks, each at most once.
#[derive(Default)]
pub struct Scheduler {
    placed: EntitySet<Inst>,
    path: Vec<(Inst, usize)>,
}

impl Scheduler {
    /// The body of `block` with each instruction after those that it depends on, and otherwise as
    /// listed.
    pub fn order(&mut self, function: &Function, block: Block) -> Vec<Inst> {
        let mut order = Vec::with_capacity(function.body(block).len());
        for &root in function.body(block) {
            if self.placed.insert(root) {
                self.path.push((root, 0));
            }
            while let Some((inst, next)) = self.path.last_mut() {
                let Some(&operand) = function.operands(*inst).get(*next) else {
                    order.push(*inst);
                    self.path.pop();
                    continue;
                };
                *next += 1;
                if let Some(source) = function.definition(operand)
                    && function.block_of(source) == Some(block)
                    && function.op(source) != Op::Phi
                    && self.placed.insert(source)
                {
                    self.path.push((source, 0));
                }
            }
        }
        order
    }

    /// The Φs, the ordered body and the terminator of each of `blocks`.
    pub fn all(&mut self, function: &Function, blocks: &[Block]) -> Vec<Inst> {
        let mut order = Vec::new();
        for &block in blocks {
            order.extend(function.phis(block));
            order.extend(self.order(function, block));
            order.push(function.terminator(block));
        }
        order
    }

    /// Lists the body of every block in an order in which it can run.
    pub fn sort(function: &mut Function) {
        let mut scheduler = Scheduler::default();
        for index in 0..function.cfg().blocks().len() {
            let block = function.cfg().blocks()[index];
            scheduler.sort_block(function, block);
        }
    }

    pub fn sort_block(&mut self, function: &mut Function, block: Block) {
        let order = self.order(function, block);
        function.permute_body(block, |body| body.copy_from_slice(&order));
    }
}
