//! Copies the body of one function into another of the same form, as inlining needs.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use crate::{Block, Constant, Function, Inst, Op, Slot, Type, Value, side_table};

impl Function {
    /// Inserts a copy of `callee` on the jump from `block` to `tail`, which must be the only edge into
    /// `tail`. The copy runs on `arguments`, and new Φs in `tail` assign what it returns to `results`.
    /// Returns the copy of each of the callee's blocks.
    pub fn graft(
        &mut self,
        callee: &Function,
        (block, arguments): (Block, &[Value]),
        (tail, results): (Block, &[Value]),
    ) -> SecondaryMap<Block, Block> {
        let phis: Vec<Inst> = results.iter().map(|&value| self.add_phi(tail, value)).collect();
        let slots: Vec<Slot> = callee.slots().map(|(_, size)| self.add_slot(size)).collect();
        let mut values: SecondaryMap<Value, Option<Value>> = side_table(callee.value_capacity());
        let assignments = callee.assignments();
        for (&param, &argument) in callee.params().iter().zip(arguments) {
            // A parameter that the callee assigns needs a variable of its own.
            let own =
                if assignments[param] == 1 { argument } else { self.add_value(callee.ty(param)) };
            values[param] = Some(own);
            if own != argument {
                self.append(block, Op::Copy, &[argument], &[own]);
            }
        }
        let mut translate = |function: &mut Function, list: &[Value]| -> SmallVec<[Value; 4]> {
            let one = |&value: &Value| match callee.as_constant(value) {
                Some(Constant::Slot(slot)) => {
                    function.constant(Type::Ptr, Constant::Slot(slots[slot.index()]))
                }
                Some(constant) => function.constant(callee.ty(value), constant),
                None => *values[value].get_or_insert_with(|| {
                    let own = function.add_value(callee.ty(value));
                    if let Some(name) = callee.label(value) {
                        function.name_value(own, name);
                    }
                    own
                }),
            };
            list.iter().map(one).collect()
        };

        let (cfg, mut blocks) = (callee.cfg(), SecondaryMap::with_default(tail));
        for &old in cfg.blocks() {
            blocks[old] = self.add_block();
            for &phi in callee.phis(old) {
                let result = translate(self, callee.results(phi))[0];
                self.add_phi(blocks[old], result);
            }
        }
        for &old in cfg.blocks() {
            let new = blocks[old];
            for inst in callee.block_insts(old).skip(callee.phis(old).len()) {
                let op = callee.op(inst);
                let operands = translate(self, callee.operands(inst));
                let results = translate(self, callee.results(inst));
                if op == Op::Return {
                    self.terminate(new, Op::Jump, &[], &[tail]);
                    let edge = self.cfg().out_edges(new)[0];
                    for (&phi, input) in phis.iter().zip(operands) {
                        self.set_phi_input(phi, edge, input);
                    }
                } else if op.is_terminator() {
                    let targets: SmallVec<[Block; 4]> =
                        cfg.successors(old).map(|target| blocks[target]).collect();
                    self.terminate(new, op, &operands, &targets);
                } else {
                    self.append(new, callee.operation(inst), &operands, &results);
                }
            }
            for (index, &edge) in cfg.out_edges(old).iter().enumerate() {
                let inputs = translate(self, &callee.phi_inputs(edge));
                let new_edge = self.cfg().out_edges(new)[index];
                self.redirect_edge(new_edge, blocks[cfg.target(edge)], &inputs);
            }
        }
        self.terminate(block, Op::Jump, &[], &[blocks[cfg.entry()]]);
        blocks
    }
}
