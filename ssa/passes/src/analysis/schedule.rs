//! Orders the body of a block so that each instruction follows its operands. Graph form lists a body in
//! any order, so a pass that needs definitions before uses asks for this.

use cranelift_entity::EntityRef;
use phizz_ir::{Block, Function, Inst};

/// Orders one block after another, and reuses its buffers between them.
#[derive(Default)]
pub struct Scheduler {
    /// Whether each instruction is in the body being ordered, and has not been reached yet.
    is_due: Vec<bool>,
    /// The instructions that wait for an operand, each with how many of its operands have been seen.
    path: Vec<(Inst, usize)>,
    /// A buffer for the block that is being sorted.
    sorted: Vec<Inst>,
}

impl Scheduler {
    /// The body of `block` with each instruction after those that it depends on, and otherwise as
    /// listed.
    pub fn order(&mut self, function: &Function, block: Block) -> Vec<Inst> {
        let mut order = Vec::with_capacity(function.body(block).len());
        self.append(function, block, &mut order);
        order
    }

    fn append(&mut self, function: &Function, block: Block, order: &mut Vec<Inst>) {
        self.is_due.resize(function.inst_capacity(), false);
        let is_due = &mut self.is_due[..];
        function.body(block).iter().for_each(|inst| is_due[inst.index()] = true);
        let mut take = |inst: Inst| std::mem::take(&mut is_due[inst.index()]);
        for &root in function.body(block) {
            let mut current = take(root).then_some((root, 0));
            while let Some((inst, seen)) = current {
                let mut operands = function.operands(inst).iter().enumerate().skip(seen);
                current = match operands.find_map(|(index, &operand)| {
                    Some((index, function.definition(operand).filter(|&source| take(source))?))
                }) {
                    Some((index, source)) => {
                        self.path.push((inst, index + 1));
                        Some((source, 0))
                    }
                    None => {
                        order.push(inst);
                        self.path.pop()
                    }
                };
            }
        }
    }

    /// The Φs, the ordered body and the terminator of each of `blocks`.
    pub fn all(&mut self, function: &Function, blocks: &[Block]) -> Vec<Inst> {
        let size = |&block: &Block| function.phis(block).len() + function.body(block).len() + 1;
        let mut order = Vec::with_capacity(blocks.iter().map(size).sum());
        for &block in blocks {
            order.extend(function.phis(block));
            self.append(function, block, &mut order);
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
        let mut order = std::mem::take(&mut self.sorted);
        order.clear();
        self.append(function, block, &mut order);
        function.permute_body(block, |body| body.copy_from_slice(&order));
        self.sorted = order;
    }
}
