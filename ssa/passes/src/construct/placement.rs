//! Places Φs by dominance frontiers. A variable gets a Φ in each block of the iterated frontier of its
//! assignments where it is also live, which gives pruned SSA.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};
use phizz_ir::{Block, Function, Op, Value, side_table};

use super::ALREADY_IN_SSA;
use crate::analysis::{Analyses, Dominators, Groups, PhiPlacer};
use crate::meter::allow;
use crate::plant::{Bug, planted};

/// Adds `x = phi x, …, x` wherever a variable `x` needs one.
pub(super) fn place_phis(function: &mut Function, analyses: &mut Analyses) {
    let dominators = analyses.dominators(function.cfg());
    let mut placer = PhiPlacer::new(function.cfg(), analyses);
    let [assigned_in, exposed_in] = mentions(function, &dominators);
    for variable in (0..function.value_capacity()).map(Value::new) {
        let (assigned_in, exposed_in) =
            (&assigned_in[variable.index()], &exposed_in[variable.index()]);
        if may_need_phi(assigned_in, exposed_in, &dominators) || !allow(ALREADY_IN_SSA) {
            for join in placer.place(function.cfg(), assigned_in, exposed_in, |_| false) {
                let phi = function.add_phi(join, variable);
                function.map_operands(phi, |_| variable);
            }
        }
    }
}

/// Returns false if no read can need a Φ. Most values are already in SSA form, and this spares them the
/// liveness walk.
fn may_need_phi(assigned_in: &[Block], exposed_in: &[Block], dominators: &Dominators) -> bool {
    match *assigned_in {
        [] => false,
        [only] => {
            let loops_back = |block: Block| block == only && !planted(Bug::SelfLoopPhi);
            exposed_in.iter().any(|&block| loops_back(block) || !dominators.dominates(only, block))
        }
        _ => !exposed_in.is_empty(),
    }
}

/// For each variable, the blocks that assign it, and the blocks that read it before they assign it.
fn mentions(function: &Function, dominators: &Dominators) -> [Groups<Block>; 2] {
    let (cfg, count) = (function.cfg(), function.value_capacity());
    let (mut assigned, mut exposed) = (Vec::with_capacity(count), Vec::with_capacity(count));
    let mut last_assigned_in: SecondaryMap<Value, PackedOption<Block>> = side_table(count);
    let mut last_seen_in = last_assigned_in.clone();
    for &block in dominators.preorder() {
        let is_first =
            |last: &mut PackedOption<Block>| std::mem::replace(last, block.into()) != block.into();
        for inst in function.block_insts(block) {
            for &operand in function.operands(inst).iter().filter(|_| function.op(inst) != Op::Phi)
            {
                if is_first(&mut last_seen_in[operand]) {
                    exposed.push((operand.as_u32(), block));
                }
            }
            for &result in function.results(inst) {
                last_seen_in[result] = block.into();
                if is_first(&mut last_assigned_in[result]) {
                    assigned.push((result.as_u32(), block));
                }
            }
        }
        // A Φ reads its input at the end of the predecessor.
        for &edge in cfg.out_edges(block).iter().filter(|_| !planted(Bug::PhiReadIgnored)) {
            for &phi in function.phis(cfg.target(edge)) {
                let input = function.phi_input(phi, edge);
                if is_first(&mut last_seen_in[input]) {
                    exposed.push((input.as_u32(), block));
                }
            }
        }
    }
    [assigned, exposed].map(|pairs| Groups::of(count, &pairs))
}
