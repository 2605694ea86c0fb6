//! Depth-first orders of the blocks.

use cranelift_entity::{EntityRef, EntitySet};
use phizz_ir::{Block, Cfg};

use super::strongly_connected;

pub(super) enum Visit {
    Enter { block: Block, parent: Option<Block> },
    Leave(Block),
}

/// Walks the reachable blocks, and returns the set of them. It takes the last successor first, so that
/// reverse post-order has the first successor first.
pub(super) fn depth_first(cfg: &Cfg, mut visit: impl FnMut(Visit)) -> EntitySet<Block> {
    let mut seen = EntitySet::with_capacity(cfg.block_capacity());
    seen.insert(cfg.entry());
    visit(Visit::Enter { block: cfg.entry(), parent: None });
    let mut path = Vec::with_capacity(cfg.blocks().len());
    path.push((cfg.entry(), cfg.out_edges(cfg.entry()).iter()));
    while let Some((block, edges)) = path.last_mut() {
        match edges.rev().map(|&edge| cfg.target(edge)).find(|&next| seen.insert(next)) {
            Some(next) => {
                visit(Visit::Enter { block: next, parent: Some(*block) });
                path.push((next, cfg.out_edges(next).iter()));
            }
            None => {
                visit(Visit::Leave(*block));
                path.pop();
            }
        }
    }
    seen
}

/// The reachable blocks, each before its successors except along retreating edges.
pub fn reverse_postorder(cfg: &Cfg) -> Vec<Block> {
    let mut order = Vec::with_capacity(cfg.blocks().len());
    depth_first(cfg, |visit| {
        if let Visit::Leave(block) = visit {
            order.push(block);
        }
    });
    order.reverse();
    order
}

pub fn unreachable_blocks(cfg: &Cfg) -> Vec<Block> {
    let reached = depth_first(cfg, |_| {});
    cfg.blocks().iter().copied().filter(|&block| !reached.contains(block)).collect()
}

/// The blocks at which the function ends, and one block of each endless cycle. Every reachable block
/// leads to one of them, as every node of Firm's graph leads to End.
pub fn last_blocks(cfg: &Cfg) -> Vec<Block> {
    last_blocks_of(cfg, &reverse_postorder(cfg))
}

/// The [`last_blocks`], given the reverse post-order.
pub(super) fn last_blocks_of(cfg: &Cfg, order: &[Block]) -> Vec<Block> {
    // Few functions have an endless cycle, and two sweeps usually show that every block reaches an end.
    let mut can_end = vec![false; cfg.block_capacity()];
    let is_end = |block: Block| cfg.out_edges(block).is_empty();
    for &block in order.iter().rev().cycle().take(2 * order.len()) {
        can_end[block.index()] =
            is_end(block) || cfg.successors(block).any(|next| can_end[next.index()]);
    }
    if order.iter().all(|block| can_end[block.index()]) {
        return order.iter().copied().filter(|&block| is_end(block)).collect();
    }
    let (mut last, mut finished) = (Vec::new(), EntitySet::with_capacity(cfg.block_capacity()));
    for component in strongly_connected(order, |block| cfg.successors(block)) {
        let mut successors = component.iter().flat_map(|&block| cfg.successors(block));
        if successors.all(|next| !finished.contains(next)) {
            last.extend(component.last());
        }
        finished.extend(component);
    }
    last
}
