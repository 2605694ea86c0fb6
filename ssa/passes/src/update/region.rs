//! Edits that add blocks: copying a region, gathering several edges into one, and splitting a block.

use phizz_ir::{Block, Edge, Function, Inst, Op, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::plant::{Bug, planted};
use crate::snapshot;

/// Maps each block, value and edge of a region to its copy. Anything outside the region maps to itself.
#[derive(Default)]
pub struct Replica {
    blocks: FxHashMap<Block, Block>,
    values: FxHashMap<Value, Value>,
    edges: FxHashMap<Edge, Edge>,
}

impl Replica {
    pub fn block(&self, original: Block) -> Block {
        self.blocks.get(&original).copied().unwrap_or(original)
    }

    pub fn value(&self, original: Value) -> Value {
        self.values.get(&original).copied().unwrap_or(original)
    }

    pub fn edge(&self, original: Edge) -> Edge {
        self.edges.get(&original).copied().unwrap_or(original)
    }

    /// Finishes the copy of a `chain` of blocks that ends in a branch or a switch. `entries` are
    /// redirected to the copy, and its terminator becomes a jump along edge number `way`.
    pub(crate) fn thread(
        &self,
        function: &mut Function,
        chain: &[Block],
        entries: &[Edge],
        way: usize,
    ) {
        let (start, end) = (self.block(chain[0]), self.block(chain[chain.len() - 1]));
        for &edge in entries {
            function.redirect_edge(edge, start, &function.phi_inputs(edge));
        }
        function.fold_to_edge(function.cfg().out_edges(end)[way]);
    }

    fn all(&self, originals: &[Value]) -> SmallVec<[Value; 4]> {
        originals.iter().map(|&original| self.value(original)).collect()
    }
}

/// Copies `region`, and redirects `entry` to the copy as its only way in. `entry` must lead to the
/// region's first block or to an earlier copy of it, and no other block of the region may dominate the
/// first.
///
/// The copy's edges back to the first block go to the original. So copying a loop for its entry edge
/// peels a trip, and copying it for its back edge unrolls it. Φs outside the region get inputs from the
/// copy. The caller must repair any other outside use of the region's values.
pub fn replicate(function: &mut Function, region: &[Block], entry: Edge) -> Replica {
    let (first, mut replica) = (region[0], Replica::default());
    for &block in region {
        let copy = function.add_block();
        replica.blocks.insert(block, copy);
        if let Some(name) = function.block_label(block).map(str::to_owned) {
            function.name_block(copy, &name);
        }
        for inst in Vec::<Inst>::from_iter(function.block_insts(block)) {
            for original in SmallVec::<[Value; 2]>::from(function.results(inst)) {
                replica.values.insert(original, function.add_version(original));
            }
            if function.op(inst) == Op::Phi {
                function.add_phi(copy, replica.value(function.result(inst)));
            }
        }
    }
    for &block in region {
        let (copy, terminator) = (replica.block(block), function.terminator(block));
        for inst in snapshot(function.body(block)) {
            function.append(
                copy,
                function.op(inst),
                &replica.all(function.operands(inst)),
                &replica.all(function.results(inst)),
            );
        }
        let targets: Vec<Block> = function
            .cfg()
            .successors(block)
            .map(|target| if target == first { first } else { replica.block(target) })
            .collect();
        function.terminate(
            copy,
            function.op(terminator),
            &replica.all(function.operands(terminator)),
            &targets,
        );
        for (index, target) in targets.into_iter().enumerate() {
            let [edge, twin] = [block, copy].map(|source| function.cfg().out_edges(source)[index]);
            function.redirect_edge(twin, target, &replica.all(&function.phi_inputs(edge)));
            replica.edges.insert(edge, twin);
        }
    }
    let inputs = match planted(Bug::SiblingSubstitutedTwice) {
        true => inputs_in_sequence(function, entry),
        false => function.phi_inputs(entry),
    };
    function.redirect_edge(entry, replica.block(first), &inputs);
    replica
}

/// For a planted bug: the Φ inputs of `edge` if the Φs were assigned one at a time, and not in
/// parallel.
fn inputs_in_sequence(function: &Function, edge: Edge) -> Vec<Value> {
    let (phis, mut inputs) =
        (function.phis(function.cfg().target(edge)), function.phi_inputs(edge));
    for index in 0..inputs.len() {
        let earlier = phis[..index].iter().position(|&phi| function.result(phi) == inputs[index]);
        inputs[index] = inputs[earlier.unwrap_or(index)];
    }
    inputs
}

/// Merges `edges`, which share a target, into one edge and returns it. If there are several, they meet
/// in a new block with Φs of its own.
pub fn funnel(function: &mut Function, edges: &[Edge]) -> Edge {
    if let &[only] = edges {
        return only;
    }
    let (target, middle) = (function.cfg().target(edges[0]), function.add_block());
    let inputs: Vec<Vec<Value>> = edges.iter().map(|&edge| function.phi_inputs(edge)).collect();
    let (mut onward, mut merged) = (inputs[0].clone(), Vec::new());
    for (index, value) in onward.iter_mut().enumerate() {
        if inputs.iter().any(|inputs| inputs[index] != *value) {
            *value = function.add_version(function.result(function.phis(target)[index]));
            function.add_phi(middle, *value);
            merged.push(index);
        }
    }
    for (&edge, inputs) in edges.iter().zip(&inputs) {
        function.redirect_edge(
            edge,
            middle,
            &Vec::from_iter(merged.iter().map(|&index| inputs[index])),
        );
    }
    function.terminate(middle, Op::Jump, &[], &[target]);
    let edge = function.cfg().out_edges(middle)[0];
    function.redirect_edge(edge, target, &onward);
    edge
}

/// Splits `block` so that each pinned operation stays after the checks before it, and returns the new
/// blocks in order. The body must already be in order.
///
/// An unchecked division may be safe only because an earlier check would have trapped. It takes no
/// memory operand, so only a block boundary can keep it after that check. A caught check guards nothing
/// in its own block, because the rest of the block runs even if it fails.
pub fn keep_guards_first(
    function: &mut Function,
    block: Block,
    is_pinned: impl Fn(&Function, Inst) -> bool,
) -> Vec<Block> {
    if function.catches(block) {
        return Vec::new();
    }
    let (mut is_guarded, mut starts) = (false, Vec::new());
    for (index, &inst) in function.body(block).iter().enumerate() {
        if !is_pinned(function, inst) {
            is_guarded |= function.op(inst).is_fragile();
        } else if std::mem::take(&mut is_guarded) {
            starts.push(index);
        }
    }
    let mut tails: Vec<Block> =
        starts.into_iter().rev().map(|index| function.split_block(block, index)).collect();
    tails.reverse();
    tails
}
