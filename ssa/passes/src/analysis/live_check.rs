//! Answers whether an SSA value is live at a block, without a data-flow analysis (Boissinot, Hack,
//! Grund, de Dinechin and Rastello, "Fast Liveness Checking for SSA-Form Programs").
//!
//! The precomputed sets describe only blocks and edges, so they stay valid while instructions change.
//! They take two bits for each pair of blocks. `place` uses the check to avoid lengthening live ranges.
//! Register allocation does not use it: see [`Liveness`](super::Liveness).

use cranelift_entity::{EntityRef, SecondaryMap};
use fixedbitset::FixedBitSet;
use phizz_ir::{Block, Cfg, Function, Value};

use super::order::{Visit, depth_first};
use super::{Dominators, Uses, reading_blocks};
use crate::plant::{Bug, planted};
use crate::update::home;

pub struct LiveCheck<'a> {
    dominators: &'a Dominators,
    /// The blocks that each block reaches without taking a retreating edge, including itself.
    reaches: SecondaryMap<Block, FixedBitSet>,
    /// Each block itself, and the targets of the retreating edges through which it reaches further
    /// blocks.
    restarts: SecondaryMap<Block, FixedBitSet>,
}

impl<'a> LiveCheck<'a> {
    pub fn of(cfg: &Cfg, dominators: &'a Dominators) -> LiveCheck<'a> {
        let mut reaches: SecondaryMap<Block, FixedBitSet> = SecondaryMap::new();
        let mut restarts = reaches.clone();
        let only = |block: Block| {
            let mut set = FixedBitSet::with_capacity(cfg.block_capacity());
            set.insert(block.index());
            set
        };
        let (mut preorder, mut retreating) = (Vec::new(), Vec::new());
        depth_first(cfg, |visit| match visit {
            Visit::Enter { block, .. } => preorder.push(block),
            Visit::Leave(block) => {
                let mut reached = only(block);
                for next in cfg.successors(block) {
                    // Only a block that is still on the search path has no set yet, so an edge to one
                    // is retreating.
                    retreating.extend(reaches[next].is_empty().then_some((block, next)));
                    reached.union_with(&reaches[next]);
                }
                reaches[block] = reached;
            }
        });
        // Each target that counts is earlier in preorder, so its own set is ready.
        for block in preorder {
            let mut targets = only(block);
            let is_reached = |other: Block| reaches[block].contains(other.index());
            for &(_, target) in retreating
                .iter()
                .filter(|&&(source, target)| is_reached(source) && !is_reached(target))
            {
                targets.insert(target.index());
                if !planted(Bug::OneRestartFollowed) {
                    targets.union_with(&restarts[target]);
                }
            }
            restarts[block] = targets;
        }
        LiveCheck { dominators, reaches, restarts }
    }

    /// Whether `value` is live before the Φs of `block`. A Φ reads at the end of a predecessor.
    pub fn is_live_in(&self, function: &Function, uses: &Uses, value: Value, block: Block) -> bool {
        let Some(home) = home(function, value) else { return false };
        let mut starts = self.restarts[block]
            .ones()
            .map(Block::new)
            .filter(|&start| start != home && self.dominators.dominates(home, start));
        starts.any(|start| {
            let mut readers =
                uses.users(value).iter().flat_map(|&user| reading_blocks(function, user, value));
            readers.any(|reader| self.reaches[start].contains(reader.index()))
        })
    }

    /// Whether `value` is live on some edge out of `block`.
    pub fn is_live_out(
        &self,
        function: &Function,
        uses: &Uses,
        value: Value,
        block: Block,
    ) -> bool {
        let cfg = function.cfg();
        cfg.out_edges(block).iter().any(|&edge| {
            function
                .phis(cfg.target(edge))
                .iter()
                .any(|&phi| function.phi_input(phi, edge) == value)
                || self.is_live_in(function, uses, value, cfg.target(edge))
        })
    }
}
