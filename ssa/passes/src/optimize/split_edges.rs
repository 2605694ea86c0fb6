//! `split-edges`: puts an empty block on each critical edge, which is one from a block with several
//! successors to a block with several predecessors.
//!
//! Code for such an edge has nowhere else to go. At the end of the source it would also run on the
//! other edges, and could overwrite a value that they still need. That is the lost-copy problem.

use phizz_ir::{Edge, Function};

use crate::plant::{Bug, planted};

pub fn split_critical_edges(function: &mut Function) {
    let cfg = function.cfg();
    let edges = cfg.blocks().iter().flat_map(|&block| cfg.out_edges(block)).copied();
    let critical: Vec<Edge> = edges.filter(|&edge| cfg.is_critical(edge)).collect();
    for edge in critical {
        let (source, target) = (function.cfg().source(edge), function.cfg().target(edge));
        let middle = function.split_edge(edge);
        if planted(Bug::ParallelEdgesSplit)
            && let Some(&twin) = function
                .cfg()
                .out_edges(source)
                .iter()
                .find(|&&twin| function.cfg().target(twin) == target)
        {
            function.redirect_edge(twin, middle, &[]);
        }
    }
}
