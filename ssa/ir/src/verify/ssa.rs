//! Verifies the SSA rules of graph form: each definition dominates its uses, and the instructions of a
//! block have no cycle of dependences.

use cranelift_entity::EntitySet;

use super::dominance::Dominance;
use super::structure::Assigners;
use super::{Checked, Row, Verifier, Violation};
use crate::{Block, Function, Inst, Op, Value};

/// Finds a reason why a function in ordered form is not strict SSA. Returns a value, with an instruction
/// that assigns it a second time or that uses it where its definition does not dominate.
pub fn first_non_ssa_use(function: &Function) -> Option<(Inst, Value)> {
    let (cfg, dominance) = (function.cfg(), Dominance::of(function.cfg()));
    let mut assigned = EntitySet::with_capacity(function.value_capacity());
    assigned.extend(function.params().iter().copied());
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
                if is_early && dominance.is_reachable(reader) {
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

/// Whether an instruction is listed after the operands that its block defines. Every cycle contains one
/// that is not, so the search for cycles starts only from those.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Listed {
    AfterItsOperands,
    TooEarly,
}

impl Verifier<'_> {
    #[inline]
    pub(super) fn check_dominance(
        &self,
        position: usize,
        dominance: &Dominance,
        assigners: &Assigners,
    ) -> Result<Listed, Violation> {
        let (function, cfg) = (self.function, self.function.cfg());
        let Row { inst, block, op, operands, results } = self.insts[position];
        let (is_phi, mut is_early) = (op == Op::Phi, false);
        for (index, &operand) in operands.iter().enumerate() {
            let Some(source) = assigners.of(operand) else { continue };
            // A Φ reads each input at the end of the block that the edge leaves.
            let reader = if is_phi { cfg.source(cfg.in_edges(block)[index]) } else { block };
            let home = self.insts[source].block;
            is_early |= (home == reader) & (source >= position);
            if !dominance.dominates(home, reader) {
                let (value, home, reader) =
                    (self.value(operand), self.block(home), self.block(reader));
                let rule =
                    format!("uses {value}, defined in {home}, which does not dominate {reader}");
                return Err(self.blame(inst, rule));
            }
        }
        if let Some(&stale) = results.iter().find(|&&r| function.definition(r) != Some(inst)) {
            let rule = format!("defines {}, which was also given to another", self.value(stale));
            return Err(self.blame(inst, rule));
        }
        Ok(if is_early && !is_phi { Listed::TooEarly } else { Listed::AfterItsOperands })
    }

    /// The block that defines `value`, unless it is a parameter or a constant.
    pub(super) fn home(&self, value: Value) -> Option<Block> {
        self.function.block_of(self.function.definition(value)?)
    }

    /// Searches for a cycle within a block. `roots` are the instructions that are listed too early.
    pub(super) fn check_acyclic(&self, roots: &[usize], assigners: &Assigners) -> Checked {
        #[derive(Clone, Copy, PartialEq)]
        enum Visit {
            New,
            Open,
            Done,
        }
        if roots.is_empty() {
            return Ok(());
        }
        let mut visits = vec![Visit::New; self.insts.len()];
        let mut path: Vec<(usize, std::slice::Iter<Value>)> = Vec::new();
        for &root in roots {
            if visits[root] == Visit::New {
                visits[root] = Visit::Open;
                path.push((root, self.insts[root].operands.iter()));
            }
            while let Some((position, operands)) = path.last_mut() {
                let Some(&operand) = operands.next() else {
                    visits[*position] = Visit::Done;
                    path.pop();
                    continue;
                };
                let is_in_body = |&source: &usize| {
                    self.insts[source].block == self.insts[root].block
                        && self.insts[source].op != Op::Phi
                };
                let Some(source) = assigners.of(operand).filter(is_in_body) else { continue };
                match visits[source] {
                    Visit::Done => {}
                    Visit::New => {
                        visits[source] = Visit::Open;
                        path.push((source, self.insts[source].operands.iter()));
                    }
                    Visit::Open => {
                        let rule = format!(
                            "depends on itself through {}, with no Φ between",
                            self.value(operand)
                        );
                        return Err(self.blame(self.insts[*position].inst, rule));
                    }
                }
            }
        }
        Ok(())
    }
}
