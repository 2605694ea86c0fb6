//! The dominator tree. It is laid out in preorder, so that a dominance query is one range check.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use phizz_ir::{Block, Cfg, Edge, side_table};

use super::order::{Visit, depth_first};
use super::semi_nca::immediate_dominators;
use crate::plant::{Bug, planted};

/// The dominator tree of the reachable blocks.
pub struct Dominators {
    nodes: SecondaryMap<Block, Node>,
    preorder: Vec<Block>,
}

#[derive(Clone, Default)]
struct Node {
    idom: PackedOption<Block>,
    depth: usize,
    /// The part of `preorder` that the block dominates. It is empty if the block is unreachable.
    subtree: std::ops::Range<usize>,
}

impl Dominators {
    pub fn of(cfg: &Cfg) -> Dominators {
        // From here on, blocks are identified by their depth-first numbers.
        let mut blocks = Vec::with_capacity(cfg.blocks().len());
        let mut parents = Vec::with_capacity(cfg.blocks().len());
        let mut numbers: SecondaryMap<Block, usize> = side_table(cfg.block_capacity());
        let mut postorder = Vec::with_capacity(cfg.blocks().len());
        let reached = depth_first(cfg, |visit| match visit {
            Visit::Enter { block, parent } => {
                numbers[block] = blocks.len();
                blocks.push(block);
                parents.push(parent.map_or(0, |parent| numbers[parent]));
            }
            Visit::Leave(block) => postorder.push(numbers[block]),
        });

        let idoms = immediate_dominators(parents, |node| {
            let predecessors = cfg.predecessors(blocks[node]);
            predecessors.filter(|&block| reached.contains(block)).map(|block| numbers[block])
        });
        Dominators::from_idoms(cfg, &blocks, &idoms, &postorder)
    }

    /// Lays the tree out in preorder. Each node is numbered higher than its parent.
    fn from_idoms(cfg: &Cfg, blocks: &[Block], idoms: &[usize], postorder: &[usize]) -> Dominators {
        let mut sizes = vec![1; blocks.len()];
        for node in (1..blocks.len()).rev() {
            sizes[idoms[node]] += sizes[node];
        }
        let mut tree =
            Dominators { nodes: side_table(cfg.block_capacity()), preorder: blocks.to_vec() };
        tree.nodes[blocks[0]].subtree = 0..blocks.len();
        let mut next_free = vec![1; blocks.len()];
        for &node in postorder.iter().rev().skip(1) {
            let (start, idom) = (next_free[idoms[node]], blocks[idoms[node]]);
            next_free[idoms[node]] += sizes[node];
            next_free[node] = start + 1;
            tree.preorder[start] = blocks[node];
            tree.nodes[blocks[node]] = Node {
                idom: idom.into(),
                depth: tree.nodes[idom].depth + 1,
                subtree: start..start + sizes[node],
            };
        }
        tree
    }

    /// The reachable blocks, each followed directly by those that it dominates. Siblings are in reverse
    /// post-order, so a block also comes after its predecessors, except for those in a cycle with it.
    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }

    /// Where a reachable block is in the [preorder](Dominators::preorder).
    #[inline]
    pub fn rank(&self, block: Block) -> usize {
        self.nodes[block].subtree.start
    }

    /// How many blocks strictly dominate `block`.
    #[inline]
    pub fn depth(&self, block: Block) -> usize {
        self.nodes[block].depth
    }

    /// The edges into `block` whose sources are reachable.
    pub fn live_edges<'a>(
        &'a self,
        cfg: &'a Cfg,
        block: Block,
    ) -> impl Iterator<Item = Edge> + Clone + 'a {
        cfg.in_edges(block).iter().copied().filter(|&edge| self.is_reachable(cfg.source(edge)))
    }

    /// Whether `edge` goes back to the header of a natural loop.
    pub fn is_back_edge(&self, cfg: &Cfg, edge: Edge) -> bool {
        self.dominates(cfg.target(edge), cfg.source(edge))
    }

    /// Whether `edge`, whose source is reachable, goes backward in the preorder. Every cycle has such an edge.
    pub(crate) fn is_retreating(&self, cfg: &Cfg, edge: Edge) -> bool {
        self.rank(cfg.source(edge)) >= self.rank(cfg.target(edge))
    }

    /// The edge into `block` that every path to it takes, if there is one. A fact about an edge holds
    /// in the edge's target only if the edge dominates in this way.
    pub fn dominating_edge(&self, cfg: &Cfg, block: Block) -> Option<Edge> {
        let mut entries = self.live_edges(cfg, block).filter(|&edge| !self.is_back_edge(cfg, edge));
        entries.next().filter(|_| {
            entries.next().is_none()
                || planted(Bug::FactAtTarget)
                || planted(Bug::PiAtTarget)
                || planted(Bug::ForwardedByBlock)
        })
    }

    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        !self.nodes[block].subtree.is_empty()
    }

    #[inline]
    pub fn idom(&self, block: Block) -> Option<Block> {
        self.nodes[block].idom.expand()
    }

    /// Whether `block` is reachable and every path to it passes `dominator`.
    #[inline]
    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        self.is_reachable(block)
            && self.nodes[dominator].subtree.contains(&self.nodes[block].subtree.start)
    }
}
