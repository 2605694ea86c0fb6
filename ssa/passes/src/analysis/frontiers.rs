//! Dominance frontiers. A block's frontier is the set of joins at which its dominance ends.

use cranelift_entity::{EntityRef, SecondaryMap};
use phizz_ir::{Block, Cfg, side_table};

use super::{Dominators, Groups};

pub struct Frontiers(Groups<Block>);

impl Frontiers {
    /// A join is in the frontier of every block on the way up from one of its predecessors to its
    /// immediate dominator (Cooper, Harvey and Kennedy).
    pub fn of(cfg: &Cfg, dominators: &Dominators) -> Frontiers {
        let mut pairs = Vec::with_capacity(cfg.blocks().len());
        let mut last_join: SecondaryMap<Block, Option<Block>> = side_table(cfg.block_capacity());
        for &join in dominators.preorder() {
            for predecessor in
                cfg.predecessors(join).filter(|&block| dominators.is_reachable(block))
            {
                let mut runner = Some(predecessor);
                while let Some(block) = runner
                    && runner != dominators.idom(join)
                    && last_join[block].replace(join) != Some(join)
                {
                    pairs.push((block.as_u32(), join));
                    runner = dominators.idom(block);
                }
            }
        }
        Frontiers(Groups::of(cfg.block_capacity(), &pairs))
    }

    /// The blocks that `block` does not strictly dominate, although it dominates one of their
    /// predecessors.
    pub fn frontier(&self, block: Block) -> &[Block] {
        &self.0[block.index()]
    }
}
