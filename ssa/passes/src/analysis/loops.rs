//! How many natural loops enclose each block. A cycle with several entries is not a natural loop,
//! so this is for weighing choices and never for correctness.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use phizz_ir::{Block, Cfg};

use super::Dominators;

pub struct LoopDepths(SecondaryMap<Block, u32>);

impl LoopDepths {
    pub fn of(cfg: &Cfg, dominators: &Dominators) -> LoopDepths {
        let mut depths: SecondaryMap<Block, u32> = SecondaryMap::new();
        let mut last_header: SecondaryMap<Block, PackedOption<Block>> = SecondaryMap::new();
        let mut pending = Vec::new();
        for &header in dominators.preorder() {
            // The loop is whatever reaches a latch without passing the header.
            pending.extend(
                cfg.predecessors(header).filter(|&latch| dominators.dominates(header, latch)),
            );
            while let Some(block) = pending.pop() {
                if !dominators.is_reachable(block) || last_header[block] == header.into() {
                    continue;
                }
                last_header[block] = header.into();
                depths[block] += 1;
                if block != header {
                    pending.extend(cfg.predecessors(block));
                }
            }
        }
        LoopDepths(depths)
    }

    pub fn depth(&self, block: Block) -> u32 {
        self.0[block]
    }
}
