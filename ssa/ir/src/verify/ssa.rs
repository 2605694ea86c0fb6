//! Rules for graph form: definitions dominate uses, and each block can be put in order.

use cranelift_entity::EntityRef;

use super::dominance::Dominance;
use super::{Checked, Row, Verifier};
use crate::{Block, Inst, Op, Value};

impl Verifier<'_> {
    pub(super) fn check_dominance(&self, dominance: &Dominance) -> Checked {
        let (function, cfg) = (self.function, self.function.cfg());
        for &Row { inst, block, op, operands, results } in &self.insts {
            let is_phi = op == Op::Phi;
            for (index, &operand) in operands.iter().enumerate() {
                // A Φ reads each input at the end of the block that the edge leaves.
                let reader = if is_phi { cfg.source(cfg.in_edges(block)[index]) } else { block };
                if let Some(home) = self.home(operand)
                    && home != reader
                    && !dominance.dominates(home, reader)
                {
                    let (value, home, reader) =
                        (self.value(operand), self.block(home), self.block(reader));
                    let rule = format!(
                        "uses {value}, defined in {home}, which does not dominate {reader}"
                    );
                    return Err(self.blame(inst, rule));
                }
            }
            if let Some(&stale) = results.iter().find(|&&r| function.definition(r) != Some(inst)) {
                let rule =
                    format!("defines {}, which was also given to another", self.value(stale));
                return Err(self.blame(inst, rule));
            }
        }
        Ok(())
    }

    /// The block that defines `value`, unless it is a parameter or a constant.
    pub(super) fn home(&self, value: Value) -> Option<Block> {
        self.function.block_of(self.function.definition(value)?)
    }

    pub(super) fn check_acyclic(&self) -> Checked {
        #[derive(Clone, Copy, PartialEq)]
        enum Visit {
            New,
            Open,
            Done,
        }
        let function = self.function;
        let mut visits = vec![Visit::New; function.inst_capacity()];
        let mut path: Vec<(Inst, std::slice::Iter<Value>)> = Vec::new();
        for &block in function.cfg().blocks() {
            for &root in function.body(block) {
                if visits[root.index()] == Visit::New {
                    visits[root.index()] = Visit::Open;
                    path.push((root, function.operands(root).iter()));
                }
                while let Some((inst, operands)) = path.last_mut() {
                    let Some(&operand) = operands.next() else {
                        visits[inst.index()] = Visit::Done;
                        path.pop();
                        continue;
                    };
                    let Some(source) = function.definition(operand) else { continue };
                    if function.block_of(source) != Some(block) || function.op(source) == Op::Phi {
                        continue;
                    }
                    match visits[source.index()] {
                        Visit::Done => {}
                        Visit::New => {
                            visits[source.index()] = Visit::Open;
                            path.push((source, function.operands(source).iter()));
                        }
                        Visit::Open => {
                            let value = self.value(operand);
                            let rule =
                                format!("depends on itself through {value}, with no Φ between");
                            return Err(self.blame(*inst, rule));
                        }
                    }
                }
            }
        }
        Ok(())
    }
}
