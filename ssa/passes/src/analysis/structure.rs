//! Structural analysis (Sharir, "Structural Analysis: A New Approach to Flow Analysis in Optimizing
//! Compilers"). It describes the graph as a tree of sequences, conditionals and loops, each with one
//! entry. `licm` uses it to find `while` loops to rotate.
//!
//! Regions are collapsed from the bottom of the dominator tree upward. A region that fits no pattern is
//! `Proper`, or `Improper` if it holds a cycle with several entries, so every graph has a tree.

use std::collections::{BTreeSet, VecDeque};

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use phizz_ir::{Block, Cfg};

use super::{Dominators, Loop, Loops, strongly_connected};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Region(u32);
entity_impl!(Region, "region");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Block(Block),
    Sequence,
    IfThen,
    IfThenElse,
    Case,
    Proper,
    SelfLoop,
    While,
    NaturalLoop,
    Improper,
}

pub struct Structure {
    regions: PrimaryMap<Region, (Shape, VecDeque<Region>)>,
    pub root: Region,
}

impl Structure {
    pub fn of(cfg: &Cfg, dominators: &Dominators, loops: &Loops) -> Structure {
        let mut graph =
            Graph { dominators, loops, nodes: SecondaryMap::new(), regions: PrimaryMap::new() };
        for &block in dominators.preorder() {
            graph.nodes[block].region =
                Some(graph.regions.push((Shape::Block(block), VecDeque::new())));
            graph.nodes[block].successors.extend(cfg.successors(block));
            cfg.successors(block).for_each(|next| graph.nodes[next].predecessors.extend([block]));
            dominators
                .idom(block)
                .into_iter()
                .for_each(|idom| graph.nodes[idom].children.push(block));
        }
        for &head in dominators.preorder().iter().rev() {
            let mut scope = loops.innermost(head);
            if let Some(own) = scope.filter(|&own| loops.header(own) == head) {
                graph.collapse_acyclic(head, scope);
                graph.collapse_loop(head, own);
                scope = loops.parent(own);
            }
            graph.collapse_acyclic(head, scope);
        }
        graph.collapse_rest(cfg.entry(), None);
        Structure { root: graph.take(cfg.entry()), regions: graph.regions }
    }

    pub(crate) fn regions(&self) -> impl Iterator<Item = Region> {
        self.regions.keys()
    }

    /// The blocks of `region`, starting with its entry.
    pub(crate) fn blocks(&self, region: Region) -> impl Iterator<Item = Block> {
        let mut pending = vec![region];
        std::iter::from_fn(move || {
            loop {
                let region = pending.pop()?;
                match self.shape(region) {
                    Shape::Block(block) => return Some(block),
                    _ => pending.extend(self.parts(region).rev()),
                }
            }
        })
    }

    pub fn shape(&self, region: Region) -> Shape {
        self.regions[region].0
    }

    /// The regions directly inside `region`. Control enters by the first.
    pub fn parts(&self, region: Region) -> impl DoubleEndedIterator<Item = Region> {
        self.regions[region].1.iter().copied()
    }
}

/// A region that is not yet part of a larger one. It is named by its first block.
#[derive(Clone, Default)]
struct Node {
    region: Option<Region>,
    successors: BTreeSet<Block>,
    predecessors: BTreeSet<Block>,
    /// The block's children in the dominator tree.
    children: Vec<Block>,
}

struct Graph<'a> {
    dominators: &'a Dominators,
    loops: &'a Loops,
    nodes: SecondaryMap<Block, Node>,
    regions: PrimaryMap<Region, (Shape, VecDeque<Region>)>,
}

impl Graph<'_> {
    /// Whether a region that starts at `head` may absorb `node`. Blocks after a loop must wait until
    /// the loop is collapsed.
    fn may_take(&self, head: Block, scope: Option<Loop>, node: Block) -> bool {
        node != head
            && self.dominators.dominates(head, node)
            && scope.is_none_or(|scope| self.loops.contains(scope, node))
    }

    fn collapse_acyclic(&mut self, head: Block, scope: Option<Loop>) {
        while let Some((shape, parts)) = self.pattern(head, scope) {
            self.collapse(shape, &parts);
        }
        let is_join = |&child: &Block| {
            self.nodes[child].predecessors.len() > 1 && self.may_take(head, scope, child)
        };
        if self.nodes[head].children.iter().any(is_join) {
            self.collapse_rest(head, scope);
        }
    }

    fn pattern(&self, head: Block, scope: Option<Loop>) -> Option<(Shape, Vec<Block>)> {
        let successors = &self.nodes[head].successors;
        let is_arm = |&next: &Block| {
            self.may_take(head, scope, next) && self.nodes[next].predecessors.len() == 1
        };
        let (arms, mut after): (Vec<Block>, Vec<Block>) =
            successors.iter().copied().partition(is_arm);
        after.extend(arms.iter().flat_map(|&arm| &self.nodes[arm].successors));
        let shape = match (successors.len(), arms.len()) {
            (_, 0) => return None,
            (1, _) => Shape::Sequence,
            _ if after.iter().any(|&next| next != after[0]) => return None,
            (2, 1) => Shape::IfThen,
            (2, _) => Shape::IfThenElse,
            _ => Shape::Case,
        };
        Some((shape, [head].into_iter().chain(arms).collect()))
    }

    fn collapse_loop(&mut self, head: Block, own: Loop) {
        let parts = self.under(head, Some(own));
        let shape = match parts[..] {
            [_] => Shape::SelfLoop,
            [_, body]
                if self.nodes[body].successors.len() == 1
                    && self.nodes[head].successors.len() == 2 =>
            {
                Shape::While
            }
            _ => Shape::NaturalLoop,
        };
        self.collapse(shape, &parts);
        self.nodes[head].successors.remove(&head);
        self.nodes[head].predecessors.remove(&head);
    }

    fn collapse_rest(&mut self, head: Block, scope: Option<Loop>) {
        let parts = self.under(head, scope);
        let components =
            strongly_connected(&parts[1..], |node| self.nodes[node].successors.iter().copied());
        if !components.is_empty() {
            self.collapse(
                if components.len() + 1 < parts.len() { Shape::Improper } else { Shape::Proper },
                &parts,
            );
        }
    }

    /// Returns `head`, followed by every node that it may absorb.
    fn under(&self, head: Block, scope: Option<Loop>) -> Vec<Block> {
        let (mut found, mut pending) = (BTreeSet::new(), vec![head]);
        while let Some(node) = pending.pop() {
            if found.insert((self.dominators.rank(node), node)) {
                pending.extend(
                    self.nodes[node]
                        .successors
                        .iter()
                        .filter(|&&next| self.may_take(head, scope, next)),
                );
            }
        }
        found.into_iter().map(|(_, node)| node).collect()
    }

    /// Merges `parts` into one region, which the first of them names from now on. Edges back to that
    /// first part are kept.
    fn collapse(&mut self, shape: Shape, parts: &[Block]) {
        let (head, mut inner) = (parts[0], VecDeque::new());
        for &part in parts.iter().rev() {
            let region = self.take(part);
            match &mut self.regions[region] {
                (Shape::Sequence, steps) if shape == Shape::Sequence && inner.is_empty() => {
                    inner = std::mem::take(steps)
                }
                (Shape::Sequence, steps) if shape == Shape::Sequence => {
                    steps.drain(..).rev().for_each(|step| inner.push_front(step))
                }
                _ => inner.push_front(region),
            }
        }
        for &part in &parts[1..] {
            self.nodes[head].successors.remove(&part);
            for next in std::mem::take(&mut self.nodes[part]).successors {
                if next == head || self.nodes[next].region.is_some() {
                    self.nodes[next].predecessors.remove(&part);
                    self.nodes[next].predecessors.insert(head);
                    self.nodes[head].successors.insert(next);
                }
            }
        }
        self.nodes[head].region = Some(self.regions.push((shape, inner)));
    }

    fn take(&mut self, node: Block) -> Region {
        self.nodes[node].region.take().expect("it is in no other region")
    }
}
