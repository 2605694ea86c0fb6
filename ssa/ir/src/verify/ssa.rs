//! Rules for graph form: definitions dominate uses, and each block can be put in order.

use cranelift_entity::{EntityRef, EntitySet};

use super::dominance::Dominance;
use super::{Checked, Row, Verifier};
use crate::{Block, Function, Inst, Op, Value};

/// A value that keeps a function in ordered form from being strict SSA, and the instruction that
/// assigns it again or uses it where its definition does not dominate.
pub fn first_non_ssa_use(function: &Function) -> Option<(Inst, Value)> {
    let (cfg, dominance) = (function.cfg(), Dominance::of(function.cfg()));
    let mut assigned = EntitySet::with_capacity(function.value_capacity());
    assigned.extend(function.params().iter().copied());
    let mut is_reachable = EntitySet::with_capacity(cfg.block_capacity());
    is_reachable.extend(cfg.reachable_blocks());
    for &block in cfg.blocks() {
        for inst in function.block_insts(block) {
            let is_phi = function.op(inst) == Op::Phi;
            for (index, &operand) in function.operands(inst).iter().enumerate() {
                let reader = if is_phi { cfg.source(cfg.in_edges(block)[index]) } else { block };
                let is_early =
                    match function.definition(operand).and_then(|inst| function.block_of(inst)) {
                        Some(home) if home == reader => !is_phi && !assigned.contains(operand),
                        Some(home) => !dominance.dominates(home, reader),
                        None => false,
                    };
                if is_early && is_reachable.contains(reader) {
                    return Some((inst, operand));
                }
            }
            if let Some(&again) =
                function.results(inst).iter().find(|&&result| !assigned.insert(result))
            {
                return Some((inst, again));
            }
        }
    }
    None
}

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
