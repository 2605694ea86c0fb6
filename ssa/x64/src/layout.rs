//! Orders blocks so that the edges that are [expected to run](Frequencies) most often fall through
//! (Pettis and Hansen, "Profile Guided Code Positioning").
//!
//! Each block starts as a chain of its own. Edges are visited from the most frequent down, and an edge
//! joins two chains if it leads from the end of one to the start of the other.

use cranelift_entity::SecondaryMap;
use phizz_ir::{Block, Edge, side_table};
use phizz_passes::analysis::Frequencies;
use phizz_passes::meter::allow;
use phizz_passes::plant::{Bug, planted};

use crate::machine::MachineFunction;

phizz_passes::rewrite_kinds! {
    BY_FREQUENCY "blocks by frequency";
}

pub(crate) fn lay_out(machine: &mut MachineFunction<'_>, frequencies: &Frequencies) {
    let cfg = machine.cfg;
    let weight =
        |&edge: &Edge| frequencies.of_block(cfg.source(edge)) * frequencies.probability(edge);
    let mut edges =
        Vec::from_iter(machine.order.iter().flat_map(|&block| cfg.out_edges(block)).copied());
    edges.sort_by(|a, b| weight(b).total_cmp(&weight(a)));

    // `other_end` links the first and the last block of each chain.
    let links = || -> Links { side_table(cfg.block_capacity()) };
    let (mut next, mut previous, mut other_end) = (links(), links(), links());
    for (from, to) in edges.into_iter().map(|edge| (cfg.source(edge), cfg.target(edge))) {
        let (first, last) = (other_end[from].unwrap_or(from), other_end[to].unwrap_or(to));
        if next[from].is_none() && previous[to].is_none() && first != to {
            (next[from], previous[to]) = (Some(to), Some(from));
            (other_end[first], other_end[last]) = (Some(last), Some(first));
        }
    }
    let mut starts =
        Vec::from_iter(machine.order.iter().copied().filter(|&block| previous[block].is_none()));
    let first_movable = usize::from(!planted(Bug::EntryRotated));
    starts[first_movable..]
        .sort_by(|&a, &b| frequencies.of_block(b).total_cmp(&frequencies.of_block(a)));
    let layout = Vec::from_iter(
        starts
            .into_iter()
            .flat_map(|start| std::iter::successors(Some(start), |&block| next[block])),
    );
    if layout != machine.layout && allow(BY_FREQUENCY) {
        machine.layout = layout;
    }
}

type Links = SecondaryMap<Block, Option<Block>>;
