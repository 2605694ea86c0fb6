//! Places Φs by dominance frontiers. A variable gets a Φ in each block of the iterated frontier of its
//! assignments where it is also live, which gives pruned SSA.

use cranelift_entity::SecondaryMap;
use phizz_ir::{Block, Function, Op, Value, side_table};
use smallvec::SmallVec;

use super::ALREADY_IN_SSA;
use crate::analysis::{Dominators, PhiPlacer};
use crate::meter::allow;
use crate::plant::{Bug, planted};

#[derive(Clone, Default)]
struct Mentions {
    assigned_in: SmallVec<[Block; 4]>,
    /// Blocks that read the variable before they assign it.
    exposed_in: SmallVec<[Block; 4]>,
}

/// Adds `x = phi x, …, x` wherever a variable `x` needs one.
pub(super) fn place_phis(function: &mut Function, dominators: &Dominators) {
    let mut placer = PhiPlacer::new(function.cfg(), dominators);
    for (variable, mentions) in mentions(function, dominators).iter() {
        if may_need_phi(mentions, dominators) || !allow(ALREADY_IN_SSA) {
            for join in
                placer.place(function.cfg(), &mentions.assigned_in, &mentions.exposed_in, |_| false)
            {
                let phi = function.add_phi(join, variable);
                function.map_operands(phi, |_| variable);
            }
        }
    }
}

/// Returns false if no read can need a Φ. Most values are already in SSA form, and this spares them the
/// liveness walk.
fn may_need_phi(mentions: &Mentions, dominators: &Dominators) -> bool {
    let exposed_in = &mentions.exposed_in;
    match mentions.assigned_in[..] {
        [] => false,
        [only] => {
            let loops_back = |block: Block| block == only && !planted(Bug::SelfLoopPhi);
            exposed_in.iter().any(|&block| loops_back(block) || !dominators.dominates(only, block))
        }
        _ => !exposed_in.is_empty(),
    }
}

fn mentions(function: &Function, dominators: &Dominators) -> SecondaryMap<Value, Mentions> {
    let mut all: SecondaryMap<Value, Mentions> = side_table(function.value_capacity());
    let cfg = function.cfg();
    for &block in dominators.preorder() {
        let read = |mentions: &mut Mentions| {
            let is_here = |blocks: &[Block]| blocks.last() == Some(&block);
            if !is_here(&mentions.assigned_in) && !is_here(&mentions.exposed_in) {
                mentions.exposed_in.push(block);
            }
        };
        for inst in function.block_insts(block) {
            if function.op(inst) != Op::Phi {
                function.operands(inst).iter().for_each(|&operand| read(&mut all[operand]));
            }
            for &result in function.results(inst) {
                if all[result].assigned_in.last() != Some(&block) {
                    all[result].assigned_in.push(block);
                }
            }
        }
        // A Φ reads its input at the end of the predecessor.
        for &edge in cfg.out_edges(block).iter().filter(|_| !planted(Bug::PhiReadIgnored)) {
            for &phi in function.phis(cfg.target(edge)) {
                read(&mut all[function.phi_input(phi, edge)]);
            }
        }
    }
    all
}
