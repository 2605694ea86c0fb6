//! Intervals and the derived sequence (Allen and Cocke, "A Program Data Flow Analysis Procedure").
//!
//! An interval is a maximal region with one entry, in which every cycle passes that entry. The
//! intervals of one graph are the nodes of the next. The sequence ends in the limit graph, which is a
//! single node exactly when the original graph is reducible. `licm` uses the limit graph to choose a
//! node to split.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use phizz_ir::{Block, Cfg};

use super::reverse_postorder;
use crate::plant::{Bug, planted};

pub struct Intervals {
    /// The intervals of each graph in the sequence. An interval lists its nodes with the header first,
    /// and a node is named by its first block.
    pub levels: Vec<Vec<Vec<Block>>>,
}

impl Intervals {
    pub fn of(cfg: &Cfg) -> Intervals {
        let (mut nodes, mut levels) = (reverse_postorder(cfg), Vec::new());
        let edges_of = |&block: &Block| cfg.successors(block).map(move |next| (next, block));
        let mut in_edges: BTreeSet<(Block, Block)> = nodes.iter().flat_map(edges_of).collect();
        loop {
            let (intervals, headers) = partition(&nodes, &in_edges);
            // The first step removes self-loops, so the second may make progress even if the first
            // merged nothing.
            if intervals.len() == nodes.len() && !levels.is_empty() {
                return Intervals { levels };
            }
            let derived = in_edges.into_iter().map(|(to, from)| (headers[to], headers[from]));
            in_edges = derived
                .filter(|(to, from)| to != from)
                .filter_map(|(to, from)| to.zip(from))
                .collect();
            nodes = intervals.iter().map(|interval| interval[0]).collect();
            levels.push(intervals);
        }
    }

    /// Maps the header of each node of the limit graph to all of that node's blocks, with the header first.
    pub(crate) fn limit_nodes(&self) -> SecondaryMap<Block, Vec<Block>> {
        let mut nodes = SecondaryMap::<Block, Vec<Block>>::new();
        self.levels[0].iter().for_each(|interval| nodes[interval[0]] = interval.clone());
        for interval in self.levels[1..].iter().flatten() {
            nodes[interval[0]] =
                interval.iter().flat_map(|&node| std::mem::take(&mut nodes[node])).collect();
        }
        nodes
    }

    pub fn is_reducible(&self) -> bool {
        self.levels.last().is_some_and(|limit| limit.len() == 1)
    }
}

/// Returns the intervals, and the header of each node's interval. One sweep is enough: in reverse
/// post-order a node follows all its predecessors unless a cycle returns to it, and then it is a
/// header.
fn partition(
    nodes: &[Block],
    in_edges: &BTreeSet<(Block, Block)>,
) -> (Vec<Vec<Block>>, SecondaryMap<Block, Option<Block>>) {
    let (mut intervals, mut places) =
        (Vec::<Vec<Block>>::new(), SecondaryMap::<Block, Option<usize>>::new());
    let mut headers = SecondaryMap::new();
    for &node in nodes {
        let edges = in_edges.range((node, Block::from_u32(0))..).take_while(|&&(to, _)| to == node);
        let shared = edges
            .map(|&(_, from)| places[from])
            .reduce(|a, b| {
                a.filter(|_| a == b || b.is_some() && planted(Bug::IntervalOfAnyPredecessor))
            })
            .flatten();
        let place = shared.unwrap_or(intervals.len());
        intervals.resize(intervals.len().max(place + 1), Vec::new());
        intervals[place].push(node);
        (places[node], headers[node]) = (Some(place), Some(intervals[place][0]));
    }
    (intervals, headers)
}
