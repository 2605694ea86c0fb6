//! Stores the control-flow graph separately from the contents of the blocks, so that the same analyses
//! serve both the IR and the back end's machine form.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use cranelift_entity::{EntityList, EntitySet, ListPool, PrimaryMap, SecondaryMap};

use crate::{Block, Edge};

/// Blocks, the edges between them, and the order in which the blocks are written.
///
/// Only a [`Function`](crate::Function) may edit its graph, because each edit must also update the Φs and
/// the terminators.
#[derive(Clone, Default)]
pub struct Cfg {
    links: PrimaryMap<Block, Links>,
    edges: PrimaryMap<Edge, EdgeData>,
    pool: ListPool<Edge>,
    layout: Vec<Block>,
    revision: u64,
    /// It is drawn only when somebody asks, so an edit just has to drop it.
    stamp: OnceLock<CfgStamp>,
}

/// Identifies one state of a graph. Two graphs with the same stamp have the same blocks and edges.
///
/// A count of edits could not promise that, since two copies of a function may be edited in different ways.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CfgStamp(u64);

#[derive(Clone, Default)]
struct Links {
    incoming: EntityList<Edge>,
    outgoing: EntityList<Edge>,
}

#[derive(Clone, Copy)]
struct EdgeData {
    source: Block,
    target: Block,
    position: u32,
}

impl Cfg {
    /// The first block. No edge leads to it.
    #[inline]
    pub fn entry(&self) -> Block {
        self.layout[0]
    }

    /// The blocks in written order. The entry is first, and the others may be in any order.
    #[inline]
    pub fn blocks(&self) -> &[Block] {
        &self.layout
    }

    /// One more than the highest block index, for sizing side tables.
    #[inline]
    pub fn block_capacity(&self) -> usize {
        self.links.len()
    }

    /// One more than the highest edge index, for sizing side tables.
    #[inline]
    pub fn edge_capacity(&self) -> usize {
        self.edges.len()
    }

    /// The edges into `block`, parallel to the inputs of each of its Φs.
    #[inline]
    pub fn in_edges(&self, block: Block) -> &[Edge] {
        self.links[block].incoming.as_slice(&self.pool)
    }

    /// The edges out of `block`, in the order that its terminator names them.
    #[inline]
    pub fn out_edges(&self, block: Block) -> &[Edge] {
        self.links[block].outgoing.as_slice(&self.pool)
    }

    /// The source of each in-edge, with repeats.
    #[inline]
    pub fn predecessors(&self, block: Block) -> impl ExactSizeIterator<Item = Block> {
        self.in_edges(block).iter().map(|&edge| self.source(edge))
    }

    /// The target of each out-edge, with repeats.
    #[inline]
    pub fn successors(&self, block: Block) -> impl ExactSizeIterator<Item = Block> {
        self.out_edges(block).iter().map(|&edge| self.target(edge))
    }

    #[inline]
    pub fn source(&self, edge: Edge) -> Block {
        self.edges[edge].source
    }

    #[inline]
    pub fn target(&self, edge: Edge) -> Block {
        self.edges[edge].target
    }

    /// The index of `edge` among its target's in-edges, which is also the index of its Φ inputs.
    #[inline]
    pub fn position(&self, edge: Edge) -> usize {
        self.edges[edge].position as usize
    }

    /// Whether the source of `edge` has other out-edges and its target has other in-edges.
    pub fn is_critical(&self, edge: Edge) -> bool {
        self.out_edges(self.source(edge)).len() > 1 && self.in_edges(self.target(edge)).len() > 1
    }

    /// The reachable blocks in breadth-first order, which depends on the edges and not on the layout.
    pub fn reachable_blocks(&self) -> Vec<Block> {
        let mut seen = EntitySet::with_capacity(self.block_capacity());
        let mut blocks = Vec::with_capacity(self.layout.len());
        blocks.push(self.entry());
        let mut next = 0;
        while let Some(&block) = blocks.get(next) {
            blocks.extend(self.successors(block).filter(|&target| seen.insert(target)));
            next += 1;
        }
        blocks
    }

    /// Whether some cycle is made only of edges that `counts` accepts.
    pub fn has_cycle(&self, counts: impl Fn(Edge) -> bool) -> bool {
        let mut waiting: SecondaryMap<Block, usize> = SecondaryMap::new();
        for &block in self.blocks() {
            waiting[block] = self.in_edges(block).iter().filter(|&&edge| counts(edge)).count();
        }
        let mut ready = Vec::from_iter(self.blocks().iter().copied().filter(|&b| waiting[b] == 0));
        while let Some(block) = ready.pop() {
            for &edge in self.out_edges(block).iter().filter(|&&edge| counts(edge)) {
                let target = self.target(edge);
                waiting[target] -= 1;
                ready.extend((waiting[target] == 0).then_some(target));
            }
        }
        waiting.values().any(|&count| count > 0)
    }

    /// The stamp changes with every edit of the graph, so that a cached analysis can tell that it is stale.
    pub fn stamp(&self) -> CfgStamp {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        *self.stamp.get_or_init(|| CfgStamp(NEXT.fetch_add(1, Ordering::Relaxed)))
    }

    /// How many edits the graph has had.
    pub(crate) fn revision(&self) -> u64 {
        self.revision
    }

    fn note_edit(&mut self) {
        self.revision += 1;
        self.stamp.take();
    }

    pub(crate) fn add_block(&mut self) -> Block {
        self.note_edit();
        let block = self.links.push(Links::default());
        self.layout.push(block);
        block
    }

    pub(crate) fn set_layout(&mut self, layout: Vec<Block>) {
        self.note_edit();
        self.layout = layout;
    }

    pub(crate) fn forget_blocks(&mut self, doomed: &EntitySet<Block>) {
        self.note_edit();
        self.layout.retain(|&block| !doomed.contains(block));
    }

    /// Adds the last out-edge of `source`, which becomes the last in-edge of `target`.
    pub(crate) fn add_edge(&mut self, source: Block, target: Block) -> Edge {
        let edge = self.edges.push(EdgeData { source, target, position: 0 });
        self.links[source].outgoing.push(edge, &mut self.pool);
        self.attach(edge, target);
        edge
    }

    /// Makes a detached edge the last in-edge of `target`.
    pub(crate) fn attach(&mut self, edge: Edge, target: Block) {
        self.note_edit();
        let position = self.links[target].incoming.push(edge, &mut self.pool) as u32;
        self.edges[edge] = EdgeData { target, position, ..self.edges[edge] };
    }

    /// Removes `edge` from its target in constant time, by moving the last in-edge to its position.
    pub(crate) fn detach(&mut self, edge: Edge) {
        self.note_edit();
        let EdgeData { target, position, .. } = self.edges[edge];
        self.links[target].incoming.swap_remove(position as usize, &mut self.pool);
        if let Some(&moved) = self.in_edges(target).get(position as usize) {
            self.edges[moved].position = position;
        }
    }

    /// Makes `edges` the out-edges of `source`, wherever they started before.
    pub(crate) fn set_out_edges(&mut self, source: Block, edges: &[Edge]) {
        self.note_edit();
        // Clearing returns the old list to the pool. A leaked list would be copied by every clone.
        self.links[source].outgoing.clear(&mut self.pool);
        self.links[source].outgoing = EntityList::from_slice(edges, &mut self.pool);
        for &edge in edges {
            self.edges[edge].source = source;
        }
    }

    /// Routes `edge` through the unconnected block `middle`. The new edge out of `middle` takes
    /// over the position of `edge`, so Φ inputs stay where they are.
    pub(crate) fn interpose(&mut self, edge: Edge, middle: Block) {
        let old = self.edges[edge];
        let onward = self.edges.push(EdgeData { source: middle, ..old });
        self.links[middle].outgoing.push(onward, &mut self.pool);
        self.links[old.target].incoming.as_mut_slice(&mut self.pool)[old.position as usize] =
            onward;
        self.attach(edge, middle);
    }
}
