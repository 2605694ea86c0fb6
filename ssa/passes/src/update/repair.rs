//! Repairs SSA when an [`Updater`] commits. It places Φs for the updater's variables, and then points
//! each read at the assignment that reaches it.

use cranelift_entity::SecondaryMap;
use phizz_ir::{Block, Function, Inst, Value, side_table};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Updater, Variable, home, unassigned};
use crate::analysis::{Analyses, Dominators, PhiPlacer, Scoped};
use crate::plant::{Bug, planted};

type Assigned = SecondaryMap<Block, Vec<(Variable, Value)>>;

struct Repair<'a> {
    updater: &'a Updater,
    /// The assignments of each block, in order.
    at_end: Assigned,
    /// For a deleted version, the assignment before it in its own block.
    stand_ins: FxHashMap<Value, Value>,
}

pub(super) fn repair(
    updater: &Updater,
    function: &mut Function,
    analyses: &mut Analyses,
    insists: impl Fn(Value, Block) -> bool,
) {
    let dominators = &*analyses.dominators(function.cfg());
    let blocks = function.cfg().block_capacity();
    let mut repair =
        Repair { updater, at_end: side_table(blocks), stand_ins: FxHashMap::default() };
    let mut assigned_in: SecondaryMap<Variable, SmallVec<[Block; 2]>> =
        side_table(updater.variables.len());
    for (variable, assignments) in updater.variables.iter() {
        for &(block, value) in &assignments.values {
            if !function.definition(value).is_some_and(|inst| updater.deleted.contains(inst)) {
                repair.at_end[block].push((variable, value));
                assigned_in[variable].extend(dominators.is_reachable(block).then_some(block));
            } else if let Some(&(_, earlier)) =
                repair.at_end[block].last().filter(|&&(owner, _)| owner == variable)
            {
                repair.stand_ins.insert(value, earlier);
            }
        }
    }
    if !updater.deleted.is_empty() {
        function.remove_insts(|inst| updater.deleted.contains(inst));
    }

    let exposed_in = repair.exposed_reads(function, dominators);
    let mut placer = PhiPlacer::new(function.cfg(), analyses);
    let mut phis: Assigned = side_table(blocks);
    for (variable, exposed_in) in exposed_in.iter().filter(|(_, blocks)| !blocks.is_empty()) {
        let model = updater.variables[variable].model;
        let insists = |block: Block| dominators.is_reachable(block) && insists(model, block);
        for block in placer.place(function.cfg(), &assigned_in[variable], exposed_in, insists) {
            let is_like = |&phi: &Inst| function.ty(function.result(phi)) == function.ty(model);
            if planted(Bug::OldPhiTrusted) && function.phis(block).iter().any(is_like) {
                continue;
            }
            let result = function.add_version(model);
            let phi = function.add_phi(block, result);
            function.map_operands(phi, |_| model);
            phis[block].push((variable, result));
        }
    }
    repair.rename(function, dominators, &phis);
}

/// What an instruction in the body of a block gets for an operand.
enum Reading {
    Value(Value),
    /// Whatever the variable holds on entry to the block.
    Exposed(Variable),
}

impl Repair<'_> {
    fn read_in_body(&self, function: &Function, block: Block, operand: Value) -> Reading {
        let Some(variable) = self.updater.versions[operand].expand() else {
            return Reading::Value(operand);
        };
        let version = self.stand_ins.get(&operand).copied().unwrap_or(operand);
        if home(function, version) == Some(block) {
            Reading::Value(version)
        } else {
            Reading::Exposed(variable)
        }
    }

    /// For each variable, the blocks that read what it holds on entry.
    fn exposed_reads(
        &self,
        function: &Function,
        dominators: &Dominators,
    ) -> SecondaryMap<Variable, SmallVec<[Block; 2]>> {
        let variables = self.updater.variables.len();
        let mut exposed_in: SecondaryMap<Variable, SmallVec<[Block; 2]>> = side_table(variables);
        let mut last_assigner: SecondaryMap<Variable, Option<Block>> = side_table(variables);
        for &block in dominators.preorder() {
            self.at_end[block]
                .iter()
                .for_each(|&(variable, _)| last_assigner[variable] = Some(block));
            let in_body = function.body(block).iter().flat_map(|&inst| function.operands(inst));
            let in_body =
                in_body.filter_map(|&operand| match self.read_in_body(function, block, operand) {
                    Reading::Exposed(variable) => Some(variable),
                    Reading::Value(_) => None,
                });
            let at_end = reads_at_end(function, block).filter_map(|(inst, index)| {
                self.updater.versions[function.operands(inst)[index]].expand()
            });
            for variable in
                in_body.chain(at_end.filter(|&variable| last_assigner[variable] != Some(block)))
            {
                if exposed_in[variable].last() != Some(&block) {
                    exposed_in[variable].push(block);
                }
            }
        }
        exposed_in
    }

    fn rename(&self, function: &mut Function, dominators: &Dominators, phis: &Assigned) {
        let unreachable = function
            .cfg()
            .blocks()
            .iter()
            .copied()
            .filter(|&block| !dominators.is_reachable(block));
        let blocks: Vec<Block> = dominators.preorder().iter().copied().chain(unreachable).collect();
        let mut current: Scoped<Variable, Value> = Scoped::default();
        let held =
            |function: &mut Function, current: &Scoped<Variable, Value>, variable: Variable| {
                current
                    .get(variable)
                    .unwrap_or_else(|| unassigned(function, self.updater.variables[variable].model))
            };
        for block in blocks {
            current.enter(if planted(Bug::FirstExitServesAll) {
                usize::MAX
            } else {
                dominators.depth(block)
            });
            phis[block].iter().for_each(|&(variable, result)| current.set(variable, result));
            for position in 0..function.body(block).len() {
                let inst = function.body(block)[position];
                for index in 0..function.operands(inst).len() {
                    let value =
                        match self.read_in_body(function, block, function.operands(inst)[index]) {
                            Reading::Value(value) => value,
                            Reading::Exposed(variable) => held(function, &current, variable),
                        };
                    function.set_operand(inst, index, value);
                }
            }
            self.at_end[block].iter().for_each(|&(variable, value)| current.set(variable, value));
            for (inst, index) in SmallVec::<[_; 16]>::from_iter(reads_at_end(function, block)) {
                if let Some(variable) =
                    self.updater.versions[function.operands(inst)[index]].expand()
                {
                    let value = held(function, &current, variable);
                    function.set_operand(inst, index, value);
                }
            }
        }
    }
}

/// The operands of the terminator, and the Φ inputs on its edges.
fn reads_at_end(function: &Function, block: Block) -> impl Iterator<Item = (Inst, usize)> {
    let (cfg, terminator) = (function.cfg(), function.terminator(block));
    let inputs = cfg.out_edges(block).iter().flat_map(move |&edge| {
        function.phis(cfg.target(edge)).iter().map(move |&phi| (phi, cfg.position(edge)))
    });
    (0..function.operands(terminator).len()).map(move |index| (terminator, index)).chain(inputs)
}
