//! Dominance frontiers. A block's frontier is the set of joins at which its dominance ends.

use cranelift_entity::SecondaryMap;
use phizz_ir::{Block, Cfg, side_table};
use smallvec::SmallVec;

use super::Dominators;

pub struct Frontiers(SecondaryMap<Block, SmallVec<[Block; 4]>>);

impl Frontiers {
    /// A join is in the frontier of every block on the way up from one of its predecessors to its
    /// immediate dominator (Cooper, Harvey and Kennedy).
    pub fn of(cfg: &Cfg, dominators: &Dominators) -> Frontiers {
        let mut frontiers: SecondaryMap<Block, SmallVec<[Block; 4]>> =
            side_table(cfg.block_capacity());
        for &join in dominators.preorder() {
            for predecessor in
                cfg.predecessors(join).filter(|&block| dominators.is_reachable(block))
            {
                let mut runner = Some(predecessor);
                while let Some(block) = runner
                    && runner != dominators.idom(join)
                    && frontiers[block].last() != Some(&join)
                {
                    frontiers[block].push(join);
                    runner = dominators.idom(block);
                }
            }
        }
        Frontiers(frontiers)
    }

    /// The blocks that `block` does not strictly dominate, although it dominates one of their
    /// predecessors.
    pub fn frontier(&self, block: Block) -> &[Block] {
        &self.0[block]
    }
}
