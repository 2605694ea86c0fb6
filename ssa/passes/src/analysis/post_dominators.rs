//! Post-dominators, which are the dominators of the reversed graph. Its root is an imaginary End block
//! that follows all the [last blocks](last_blocks). `dce` derives control dependence from them.
//!
//! Only edges count. A block that post-dominates another may still not run, if a check between them
//! traps.

use cranelift_entity::SecondaryMap;
use phizz_ir::{Block, Cfg, side_table};

use super::semi_nca::immediate_dominators;
use super::{Dominators, last_blocks};
use crate::plant::{Bug, planted};

const END: usize = 0;

pub struct PostDominators {
    /// Depth-first numbers, counted from End. An unreachable block has End's number.
    numbers: SecondaryMap<Block, usize>,
    blocks: Vec<Option<Block>>,
    parents: Vec<usize>,
}

impl PostDominators {
    pub fn of(cfg: &Cfg, dominators: &Dominators) -> PostDominators {
        let (mut blocks, mut parents) = (vec![None], vec![END]);
        let mut numbers = side_table(cfg.block_capacity());
        let mut is_last = SecondaryMap::<Block, bool>::new();
        let mut pending = Vec::from_iter(last_blocks(cfg).into_iter().map(|block| (block, END)));
        pending.iter().for_each(|&(block, _)| is_last[block] = true);
        while let Some((block, parent)) = pending.pop() {
            if numbers[block] == END {
                numbers[block] = blocks.len();
                let sources = dominators.live_edges(cfg, block).map(|edge| cfg.source(edge));
                pending.extend(sources.map(|source| (source, blocks.len())));
                blocks.push(Some(block));
                parents.push(parent);
            }
        }
        let parents = immediate_dominators(parents, |node| {
            let block = blocks[node].expect("End is the root");
            let seen = if planted(Bug::LaterCasesUnseen) { 2 } else { usize::MAX };
            cfg.successors(block)
                .take(seen)
                .map(|next| numbers[next])
                .chain(is_last[block].then_some(END))
        });
        PostDominators { numbers, blocks, parents }
    }

    /// The nearest block that every path from `block` to End passes, if there is one.
    pub fn immediate(&self, block: Block) -> Option<Block> {
        self.blocks[self.parents[self.numbers[block]]]
    }

    /// Whether every path from `block` to End passes `later`. The cost grows with their distance in the
    /// tree.
    pub fn post_dominates(&self, later: Block, block: Block) -> bool {
        let (goal, mut node) = (self.numbers[later], self.numbers[block]);
        while node > goal {
            node = self.parents[node];
        }
        node == goal && goal != END
    }
}
