//! Gives a Φ and its inputs one variable wherever their live ranges do not overlap, so that no copy is
//! needed.
//!
//! The ranges seldom overlap straight after construction, but they may once copies have been
//! propagated. Two Φs can exchange values (the swap problem), and a Φ can still be live after its next
//! input is computed (the lost-copy problem). See Boissinot et al., "Revisiting Out-of-SSA Translation
//! for Correctness, Code Quality and Efficiency".

use cranelift_entity::{EntityRef, EntitySet};
use phizz_ir::{Function, Inst, Value};

use super::COALESCING;
use crate::analysis::{LiveRange, Liveness};
use crate::meter::allow;
use crate::plant::{Bug, planted};

pub(super) fn coalesce(function: &mut Function) {
    let phis: Vec<Inst> =
        function.cfg().blocks().iter().flat_map(|&block| function.phis(block)).copied().collect();
    if phis.is_empty() {
        return;
    }
    let mut related: EntitySet<Value> = EntitySet::with_capacity(function.value_capacity());
    for &phi in &phis {
        let values = function.operands(phi).iter().chain(function.results(phi));
        related.extend(values.copied().filter(|&value| !function.is_constant(value)));
    }
    let mut classes = Classes {
        ranges: live_ranges(function, &related),
        parents: (0..function.value_capacity()).map(Value::new).collect(),
    };
    for &phi in &phis {
        for &input in function.operands(phi).iter().filter(|&&input| related.contains(input)) {
            classes.try_merge(function, function.result(phi), input);
        }
    }
    let variables =
        Vec::from_iter((0..function.value_capacity()).map(|it| classes.find(Value::new(it))));
    function.map_all_operands(|operand| variables[operand.index()]);
    for inst in function.insts().collect::<Vec<Inst>>() {
        for index in 0..function.results(inst).len() {
            function.set_result(inst, index, variables[function.results(inst)[index].index()]);
        }
    }
}

/// Sets of values that share a variable, and where each set is live.
struct Classes {
    parents: Vec<Value>,
    ranges: Vec<LiveRange>,
}

impl Classes {
    fn find(&mut self, mut value: Value) -> Value {
        while self.parents[value.index()] != value {
            let grandparent = self.parents[self.parents[value.index()].index()];
            self.parents[value.index()] = grandparent;
            value = grandparent;
        }
        value
    }

    fn try_merge(&mut self, function: &Function, a: Value, b: Value) {
        let (mut root, mut other) = (self.find(a), self.find(b));
        let interfere = || {
            self.ranges[root.index()].overlaps(&self.ranges[other.index()])
                && !planted(Bug::BlindCoalescing)
        };
        if root == other || interfere() || !allow(COALESCING) {
            return;
        }
        // A parameter has to keep its name.
        if function.definition(other).is_none() {
            std::mem::swap(&mut root, &mut other);
        }
        self.parents[other.index()] = root;
        let absorbed = std::mem::take(&mut self.ranges[other.index()]);
        self.ranges[root.index()].absorb(&absorbed);
    }
}

/// Computes the live range of each `wanted` value. A block's Φs are written together at its start, and
/// read their inputs at the end of each predecessor.
fn live_ranges(function: &Function, wanted: &EntitySet<Value>) -> Vec<LiveRange> {
    let cfg = function.cfg();
    let is_wanted = |value: &&Value| wanted.contains(**value);
    let mut liveness = Liveness::with_capacity(cfg, function.value_capacity());
    for &block in cfg.blocks() {
        liveness.enter(block);
        let params = if block == cfg.entry() { function.params() } else { &[] };
        params.iter().filter(is_wanted).for_each(|param| liveness.write(param.index()));
        for &phi in function.phis(block) {
            liveness.write(function.result(phi).index());
        }
        for inst in function.block_insts(block).skip(function.phis(block).len()) {
            liveness.advance();
            for operand in function.operands(inst).iter().filter(is_wanted) {
                liveness.read(operand.index());
            }
            liveness.advance();
            for result in function.results(inst).iter().filter(is_wanted) {
                liveness.write(result.index());
            }
        }
        for &edge in cfg.out_edges(block) {
            for &phi in function.phis(cfg.target(edge)) {
                let input = function.phi_input(phi, edge);
                if wanted.contains(input) {
                    liveness.read(input.index());
                }
            }
        }
    }
    liveness.ranges(function.value_capacity())
}
