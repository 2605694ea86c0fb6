//! Copies the body of one function into another of the same form.

use cranelift_entity::SecondaryMap;

use crate::{Block, Constant, Function, Inst, Op, Type, Value, side_table};

impl Function {
    /// How many parameters and instructions assign each value.
    pub fn assignments(&self) -> SecondaryMap<Value, u32> {
        let mut counts = side_table(self.value_capacity());
        for &value in self.params().iter().chain(self.insts().flat_map(|inst| self.results(inst))) {
            counts[value] += 1;
        }
        counts
    }

    /// Puts a copy of `callee` on the jump from `block` to `tail`, which has no other way in. It runs on
    /// `arguments`, and Φs in `tail` give what it returns to `results`. Says what each block became.
    pub fn graft(
        &mut self,
        callee: &Function,
        (block, arguments): (Block, &[Value]),
        (tail, results): (Block, &[Value]),
    ) -> SecondaryMap<Block, Block> {
        let function = self;
        let phis: Vec<Inst> = results.iter().map(|&value| function.add_phi(tail, value)).collect();
        let slots: Vec<_> = callee.slots().map(|(_, size)| function.add_slot(size)).collect();
        let (mut values, counts): (SecondaryMap<Value, Option<Value>>, _) =
            (SecondaryMap::new(), callee.assignments());
        for (&param, &argument) in callee.params().iter().zip(arguments) {
            let own =
                if counts[param] == 1 { argument } else { function.add_value(callee.ty(param)) };
            values[param] = Some(own);
            if own != argument {
                function.append(block, Op::Copy, &[argument], &[own]);
            }
        }
        let mut translate = |function: &mut Function, list: &[Value]| -> Vec<Value> {
            let mut one = |&value: &Value| match callee.as_constant(value) {
                Some(Constant::Slot(slot)) => {
                    function.constant(Type::Ptr, Constant::Slot(slots[slot.as_u32() as usize]))
                }
                Some(constant) => function.constant(callee.ty(value), constant),
                None => *values[value].get_or_insert_with(|| {
                    let own = function.add_value(callee.ty(value));
                    callee.label(value).into_iter().for_each(|name| function.name_value(own, name));
                    own
                }),
            };
            list.iter().map(&mut one).collect()
        };
        let (cfg, mut blocks) = (callee.cfg(), SecondaryMap::with_default(tail));
        for &old in cfg.blocks() {
            blocks[old] = function.add_block();
            for &phi in callee.phis(old) {
                let result = translate(function, callee.results(phi))[0];
                function.add_phi(blocks[old], result);
            }
        }
        for &old in cfg.blocks() {
            for inst in callee.block_insts(old).skip(callee.phis(old).len()) {
                let (op, operands, results) = (
                    callee.op(inst),
                    translate(function, callee.operands(inst)),
                    translate(function, callee.results(inst)),
                );
                match op {
                    Op::Return => {
                        function.terminate(blocks[old], Op::Jump, &[], &[tail]);
                        let edge = function.cfg().out_edges(blocks[old])[0];
                        phis.iter()
                            .zip(operands)
                            .for_each(|(&phi, input)| function.set_phi_input(phi, edge, input));
                    }
                    _ if op.is_terminator() => {
                        function.terminate(
                            blocks[old],
                            op,
                            &operands,
                            &cfg.successors(old).map(|target| blocks[target]).collect::<Vec<_>>(),
                        );
                    }
                    _ => {
                        function.append(blocks[old], op, &operands, &results);
                    }
                }
            }
            for (index, &edge) in cfg.out_edges(old).iter().enumerate() {
                let inputs = translate(function, &callee.phi_inputs(edge));
                function.redirect_edge(
                    function.cfg().out_edges(blocks[old])[index],
                    blocks[cfg.target(edge)],
                    &inputs,
                );
            }
        }
        function.terminate(block, Op::Jump, &[], &[blocks[cfg.entry()]]);
        blocks
    }
}
