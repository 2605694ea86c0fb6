//! `split-edges`: gives each critical edge a block of its own.
//!
//! Code for such an edge has nowhere else to go. At the end of its source it would also run on the
//! other edges, and could overwrite a value that they still need: the lost-copy problem.

use phizz_ir::{Edge, Function};

pub fn split_critical_edges(function: &mut Function) {
    let cfg = function.cfg();
    let edges = cfg.blocks().iter().flat_map(|&block| cfg.out_edges(block)).copied();
    let critical: Vec<Edge> = edges.filter(|&edge| cfg.is_critical(edge)).collect();
    for edge in critical {
        function.split_edge(edge);
    }
}
