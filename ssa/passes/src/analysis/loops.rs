//! The forest of natural loops.
//!
//! A natural loop is a header, and every block that reaches one of its latches without passing the
//! header. A cycle with several entries is not a natural loop, although it may lie inside one. Inner
//! loops are found first, and the search for an outer loop skips each of them in one step (Tarjan,
//! "Testing Flow Graph Reducibility").

use std::ops::Range;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use phizz_ir::{Block, Cfg, Edge};

use super::Dominators;

/// A natural loop. Its number is lower than that of any loop around it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

struct Node {
    header: Block,
    parent: Option<Loop>,
    depth: u32,
    is_innermost: bool,
    /// The part of `Loops::blocks` that holds this loop's blocks.
    span: Range<usize>,
}

#[derive(Default)]
pub struct Loops {
    nodes: PrimaryMap<Loop, Node>,
    innermost: SecondaryMap<Block, PackedOption<Loop>>,
    blocks: Vec<Block>,
}

impl Loops {
    pub fn of(cfg: &Cfg, dominators: &Dominators) -> Loops {
        let (mut loops, mut pending) = (Loops::default(), Vec::new());
        loops.innermost.resize(cfg.block_capacity());
        // A union-find forest, whose roots are the outermost loops so far.
        let mut outermost: PrimaryMap<Loop, Loop> = PrimaryMap::new();
        for &header in dominators.preorder().iter().rev() {
            pending.extend(
                cfg.predecessors(header).filter(|&latch| dominators.dominates(header, latch)),
            );
            if pending.is_empty() {
                continue;
            }
            let this = loops.nodes.push(Node {
                header,
                parent: None,
                depth: 1,
                is_innermost: true,
                span: 0..1,
            });
            outermost.push(this);
            loops.innermost[header] = this.into();
            while let Some(block) = pending.pop() {
                let entered = match loops.innermost[block].map(|inner| root(&mut outermost, inner))
                {
                    Some(inner) if inner == this => continue,
                    Some(inner) => {
                        loops.nodes[inner].parent = Some(this);
                        outermost[inner] = this;
                        loops.nodes[this].is_innermost = false;
                        loops.nodes[this].span.end += loops.nodes[inner].span.end;
                        loops.nodes[inner].header
                    }
                    None => {
                        loops.innermost[block] = this.into();
                        loops.nodes[this].span.end += 1;
                        block
                    }
                };
                pending.extend(
                    cfg.predecessors(entered).filter(|&block| dominators.is_reachable(block)),
                );
            }
        }
        loops.lay_out(dominators);
        loops
    }

    /// Gives each loop its position in `blocks`. Until now, a span has recorded only its loop's size.
    fn lay_out(&mut self, dominators: &Dominators) {
        let mut next_free: SecondaryMap<Loop, usize> = SecondaryMap::new();
        for &block in dominators.preorder() {
            let Some(this) = self.innermost(block) else { continue };
            if let Node { header, parent, span: Range { end: size, .. }, .. } = self.nodes[this]
                && header == block
            {
                next_free[this] = parent.map_or(self.blocks.len(), |parent| next_free[parent]);
                match parent {
                    Some(parent) => {
                        next_free[parent] = next_free[this] + size;
                        self.nodes[this].depth = self.nodes[parent].depth + 1;
                    }
                    None => self.blocks.resize(next_free[this] + size, block),
                }
                self.nodes[this].span = next_free[this]..next_free[this] + size;
            }
            self.blocks[next_free[this]] = block;
            next_free[this] += 1;
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// Every loop, with inner loops before the loops around them.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = Loop> + use<> {
        self.nodes.keys()
    }

    #[inline]
    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.innermost[block].expand()
    }

    /// The loops that `block` is in, from the inside out.
    pub fn around(&self, block: Block) -> impl Iterator<Item = Loop> {
        std::iter::successors(self.innermost(block), |&inner| self.parent(inner))
    }

    #[inline]
    pub fn depth(&self, block: Block) -> u32 {
        self.innermost(block).map_or(0, |inner| self.nodes[inner].depth)
    }

    pub fn header(&self, this: Loop) -> Block {
        self.nodes[this].header
    }

    pub fn parent(&self, this: Loop) -> Option<Loop> {
        self.nodes[this].parent
    }

    /// The loop's position in a preorder of the forest, where each loop is followed directly by those
    /// inside it.
    pub fn rank(&self, this: Loop) -> usize {
        self.nodes[this].span.start
    }

    pub fn is_innermost(&self, this: Loop) -> bool {
        self.nodes[this].is_innermost
    }

    /// The blocks of the loop, with the header first. In an innermost loop they are in the dominator
    /// tree's preorder.
    pub fn blocks(&self, this: Loop) -> &[Block] {
        &self.blocks[self.nodes[this].span.clone()]
    }

    pub fn contains(&self, this: Loop, block: Block) -> bool {
        self.innermost(block)
            .is_some_and(|inner| self.nodes[this].span.contains(&self.nodes[inner].span.start))
    }

    /// Splits the edges into the header into those from outside the loop and those from inside.
    pub fn entries_and_latches(&self, cfg: &Cfg, this: Loop) -> (Vec<Edge>, Vec<Edge>) {
        cfg.in_edges(self.header(this))
            .iter()
            .partition(|&&edge| !self.contains(this, cfg.source(edge)))
    }
}

fn root(parents: &mut PrimaryMap<Loop, Loop>, mut node: Loop) -> Loop {
    while parents[node] != node {
        parents[node] = parents[parents[node]];
        node = parents[node];
    }
    node
}
