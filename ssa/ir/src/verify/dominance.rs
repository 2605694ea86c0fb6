//! Computes dominators for the verifier, by the iterative algorithm of Cooper, Harvey and Kennedy ("A
//! Simple, Fast Dominance Algorithm").
//!
//! The compiler uses a different algorithm, so each checks the other.

use std::ops::Range;

use cranelift_entity::EntityRef;

use crate::{Block, Cfg};

const UNREACHED: usize = usize::MAX;

pub(super) struct Dominance {
    /// The reachable blocks, in reverse post-order.
    pub(super) order: Vec<Block>,
    /// For each block, the pre-order numbers of its subtree in the dominator tree, starting with its own.
    /// The range is empty for an unreachable block.
    subtrees: Vec<Range<usize>>,
}

impl Dominance {
    pub(super) fn of(cfg: &Cfg) -> Dominance {
        let order = reverse_postorder(cfg);
        let mut rank = vec![UNREACHED; cfg.block_capacity()];
        for (index, block) in order.iter().enumerate() {
            rank[block.index()] = index;
        }
        let idom = immediate_dominators(cfg, &order, &rank);

        // A dominator has a lower rank than what it dominates, so two sweeps number the tree.
        let mut size = vec![1; order.len()];
        for node in (1..order.len()).rev() {
            size[idom[node]] += size[node];
        }
        let mut subtrees = vec![0..0; cfg.block_capacity()];
        subtrees[order[0].index()] = 0..order.len();
        let mut next_free = vec![1; order.len()];
        for node in 1..order.len() {
            let start = next_free[idom[node]];
            next_free[idom[node]] += size[node];
            next_free[node] = start + 1;
            subtrees[order[node].index()] = start..start + size[node];
        }
        Dominance { order, subtrees }
    }

    pub(super) fn is_reachable(&self, block: Block) -> bool {
        !self.subtrees[block.index()].is_empty()
    }

    /// Whether every path to `block` passes through `dominator`. This is true if `block` is unreachable.
    #[inline]
    pub(super) fn dominates(&self, dominator: Block, block: Block) -> bool {
        self.subtrees[dominator.index()].contains(&self.subtrees[block.index()].start)
            || !self.is_reachable(block)
    }
}

fn reverse_postorder(cfg: &Cfg) -> Vec<Block> {
    let mut order = Vec::with_capacity(cfg.blocks().len());
    let mut seen = vec![false; cfg.block_capacity()];
    // `first_non_ssa_use` gets here before anything has checked that no edge leads to the entry.
    seen[cfg.entry().index()] = true;
    let mut stack = Vec::with_capacity(cfg.blocks().len());
    stack.push((cfg.entry(), cfg.successors(cfg.entry())));
    while let Some((block, successors)) = stack.last_mut() {
        match successors.find(|next| !std::mem::replace(&mut seen[next.index()], true)) {
            Some(next) => stack.push((next, cfg.successors(next))),
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}

fn immediate_dominators(cfg: &Cfg, order: &[Block], rank: &[usize]) -> Vec<usize> {
    let mut idom = vec![UNREACHED; order.len()];
    idom[0] = 0;
    // The last search that climbed through each node. Such a node lies below that search's answer so
    // far, so a later predecessor can stop there, and a join with many predecessors stays linear.
    let (mut climbed_in, mut search) = (vec![0; order.len()], 0_usize);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (node, &block) in order.iter().enumerate().skip(1) {
            search += 1;
            let common = cfg
                .predecessors(block)
                .map(|predecessor| rank[predecessor.index()])
                .filter(|&predecessor| predecessor != UNREACHED && idom[predecessor] != UNREACHED)
                .reduce(|mut a, mut b| {
                    while a != b && climbed_in[b] != search {
                        let deeper = if a > b { &mut a } else { &mut b };
                        climbed_in[*deeper] = search;
                        *deeper = idom[*deeper];
                    }
                    a
                })
                .expect("a block's depth-first parent comes before it");
            changed |= std::mem::replace(&mut idom[node], common) != common;
        }
    }
    idom
}
