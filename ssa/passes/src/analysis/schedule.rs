//! Orders the body of a block so that each instruction follows its operands. Graph form lists a body in
//! any order, so a pass that needs definitions before uses asks for this.

use cranelift_entity::EntityRef;
use phizz_ir::{Block, Function, Inst};

/// Orders one block after another, and reuses its buffers between them.
#[derive(Default)]
pub struct Scheduler {
    /// Whether each instruction is in the body being ordered, and has not been reached yet. See [`mark_of`].
    is_due: Vec<bool>,
    /// The instructions that wait for an operand, each with how many of its operands have been seen.
    path: Vec<(Inst, usize)>,
    /// A buffer for the block that is being sorted.
    sorted: Vec<Inst>,
}

/// Where an instruction's mark is. Constants and parameters share one that is never set, which saves a branch
/// that is hard to predict.
fn mark_of(inst: Option<Inst>) -> usize {
    inst.map_or(0, |inst| inst.index() + 1)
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
        let body = function.body(block);
        if body.len() < 2 {
            return order.extend(body.first());
        }
        self.is_due.resize(function.inst_capacity() + 1, false);
        let is_due = &mut self.is_due[..];
        body.iter().for_each(|&inst| is_due[mark_of(Some(inst))] = true);
        let mut take = |inst: Option<Inst>| std::mem::take(&mut is_due[mark_of(inst)]);
        for &root in body {
            let mut current = take(Some(root)).then_some((root, 0));
            while let Some((inst, seen)) = current {
                let operands = &function.operands(inst)[seen..];
                current = match operands.iter().position(|&it| take(function.definition(it))) {
                    Some(index) => {
                        self.path.push((inst, seen + index + 1));
                        function.definition(operands[index]).map(|source| (source, 0))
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
            order.extend(function.phis(block).iter().copied());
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
