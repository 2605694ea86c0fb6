//! Defers the parts of an edit that need a walk over the whole function.
//!
//! A candidate may apply as many edits as the function has instructions. If each walked the
//! function to rename a value, the candidate would take quadratic time. So edits only note what to
//! remove and rename, and one walk at the end does it all.

use cranelift_entity::{EntitySet, SecondaryMap};
use phizz_ir::{Block, Edge, Function, Inst, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// The changes to one function that have yet to be made.
#[derive(Default)]
pub(super) struct Batch {
    /// How many parameters and instructions will still assign each value.
    assignments: SecondaryMap<Value, u32>,
    substitutes: FxHashMap<Value, Value>,
    insts: EntitySet<Inst>,
    blocks: Vec<Block>,
    /// The out-edges that each block loses.
    edges: FxHashMap<Block, FxHashSet<Edge>>,
    merges: FxHashSet<Edge>,
    /// Whether to make each read of a value that is no longer assigned read `unset`.
    pub(super) unsets: bool,
}

impl Batch {
    pub(super) fn new(function: &Function) -> Batch {
        Batch { assignments: function.assignments(), ..Batch::default() }
    }

    pub(super) fn removes(&self, inst: Inst) -> bool {
        self.insts.contains(inst)
    }

    /// The value that will stand for `value`.
    pub(super) fn resolve(&mut self, mut value: Value) -> Value {
        while let Some(&next) = self.substitutes.get(&value) {
            // Halving the path keeps a long chain of substitutions cheap.
            let further = *self.substitutes.get(&next).unwrap_or(&next);
            self.substitutes.insert(value, further);
            value = further;
        }
        value
    }

    /// Makes every read of `old` read `new`.
    pub(super) fn substitute(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        if new != old {
            self.substitutes.insert(old, new);
        }
    }

    /// Notes that one assignment of `old` is gone. If it was the last, `new` takes its place.
    pub(super) fn unassign(&mut self, old: Value, new: Value) {
        self.assignments[old] -= 1;
        if self.assignments[old] == 0 {
            self.substitute(old, new);
        }
    }

    pub(super) fn remove_inst(&mut self, inst: Inst) {
        self.insts.insert(inst);
    }

    /// Removes `inst`, and replaces its results with `values`. If its result is a variable that is
    /// also assigned elsewhere, `inst` becomes a copy instead, provided that is simpler.
    pub(super) fn replace(
        &mut self,
        function: &mut Function,
        inst: Inst,
        values: &[Value],
    ) -> Option<()> {
        if let (&[result], &[value]) = (function.data_results(inst), values)
            && self.assignments[result] > 1
        {
            let is_simpler = function.op(inst) != Op::Phi && function.operands(inst) != [value];
            return is_simpler.then(|| function.rewrite(inst, Op::Copy, &[value], &[result]));
        }
        for (&result, &value) in function.data_results(inst).iter().zip(values) {
            self.unassign(result, value);
        }
        if let Some((before, after)) = function.memory_step(inst) {
            self.substitute(after, before);
        }
        self.remove_inst(inst);
        Some(())
    }

    /// Removes a block that no other block leads to. Its edges go at once, so that later edits see
    /// that its successors have lost a predecessor.
    pub(super) fn remove_block(&mut self, function: &mut Function, block: Block) {
        function.terminate(block, Op::Unreachable, &[], &[]);
        self.blocks.push(block);
    }

    /// Removes `edge`, unless it is the last that leaves its block.
    pub(super) fn remove_edge(&mut self, function: &Function, edge: Edge) -> Option<()> {
        let block = function.cfg().source(edge);
        let doomed = self.edges.entry(block).or_default();
        (doomed.len() + 1 < function.cfg().out_edges(block).len()).then(|| _ = doomed.insert(edge))
    }

    /// Appends the target of `edge` to its source. The edge must be the only way out of the one and
    /// into the other, and the merged edges must not form a cycle.
    pub(super) fn merge(&mut self, function: &mut Function, edge: Edge) {
        for phi in function.phis(function.cfg().target(edge)).to_vec() {
            let (result, input) = (function.result(phi), function.phi_input(phi, edge));
            self.remove_inst(phi);
            if self.assignments[result] > 1 {
                function.append(function.cfg().source(edge), Op::Copy, &[input], &[result]);
            } else {
                self.unassign(result, input);
            }
        }
        self.merges.insert(edge);
    }

    pub(super) fn apply(mut self, function: &mut Function) {
        function.remove_insts(|inst| self.removes(inst));
        function.map_all_operands(|operand| self.resolve(operand));
        for (&block, doomed) in &self.edges {
            function.remove_edges(block, |edge| doomed.contains(&edge));
        }
        function.remove_blocks(&self.blocks);
        if !self.merges.is_empty() {
            // A chain merges quickest from its first edge on.
            let cfg = function.cfg();
            let blocks = [&cfg.reachable_blocks(), cfg.blocks()].concat();
            let edges = blocks.into_iter().flat_map(|block| cfg.out_edges(block)).copied();
            function.merge_blocks(&Vec::from_iter(edges.filter(|edge| self.merges.remove(edge))));
        }
        if self.unsets {
            function.unset_the_unassigned();
        }
    }
}
