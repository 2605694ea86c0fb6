//! Two ways to reshape a cycle so that more can be hoisted out of it.
//!
//! Each gives one edge its own copy of a few blocks. Every path then runs the same instructions as
//! before, and the updater repairs SSA.

use cranelift_entity::EntitySet;
use phizz_ir::{Block, Edge, Function};

use super::{ROTATED_LOOP, SPLIT_NODE};
use crate::analysis::{Analyses, Intervals, Shape, Structure};
use crate::meter::allow;
use crate::update::{Updater, funnel};

/// The most instructions that one copy may have.
const MOST_COPIED: usize = 32;

fn is_small(function: &Function, blocks: &[Block]) -> bool {
    blocks.iter().flat_map(|&block| function.block_insts(block)).nth(MOST_COPIED).is_none()
}

/// Turns one cycle with two entries into a natural loop, by node splitting.
///
/// The limit graph of the [`Intervals`] shows such a cycle as two nodes A and B that lead to each
/// other. Once the edge from A has its own copy of B, that copy and A form a loop with the header A.
pub(super) fn split_node(function: &mut Function, analyses: &mut Analyses) {
    let (cfg, dominators) = (function.cfg(), analyses.dominators(function.cfg()));
    let is_back = |edge: Edge| dominators.is_back_edge(cfg, edge);
    let mut edges = dominators.preorder().iter().flat_map(|&block| cfg.out_edges(block));
    // Most graphs are reducible, and this spares them the derived sequence.
    if edges.all(|&edge| !dominators.is_retreating(cfg, edge) || is_back(edge)) {
        return;
    }
    let nodes = Intervals::of(cfg).limit_nodes();
    let entry_to_copy = |node: &[Block]| {
        let entries = <[Edge; 2]>::try_from(cfg.in_edges(*node.first()?)).ok()?;
        (is_small(function, node) && !entries.into_iter().any(is_back)).then_some(())?;
        let mut next = node.iter().flat_map(|&block| cfg.successors(block));
        next.find_map(|next| {
            entries.into_iter().find(|&edge| nodes[next].contains(&cfg.source(edge)))
        })
    };
    let found = nodes.values().find_map(|node| Some((node, entry_to_copy(node)?)));
    if let Some((node, entry)) = found.filter(|_| allow(SPLIT_NODE)) {
        let mut updater = Updater::default();
        updater.grow(function, node, entry);
        updater.commit(function, analyses);
    }
}

/// Rotates each innermost `while` loop whose body starts at one of `bodies`, and says whether there was any.
///
/// `while c { b }` becomes `if c { do { b } while c }`, so the body is now the header and is sure to
/// run. The [`Structure`] tells the test from the body, even where the test has branches of its own.
pub(super) fn rotate(
    function: &mut Function,
    analyses: &mut Analyses,
    bodies: &EntitySet<Block>,
) -> bool {
    let dominators = analyses.dominators(function.cfg());
    let loops = analyses.loops(function.cfg());
    let tree = Structure::of(function.cfg(), &dominators, &loops);
    let (mut updater, revision) = (Updater::default(), function.revision());
    for region in tree.regions().filter(|&region| tree.shape(region) == Shape::While) {
        let parts = Vec::from_iter(tree.parts(region));
        let test = Vec::from_iter(tree.blocks(parts[0]));
        if let Some(this) = loops.innermost(test[0]).filter(|&this| loops.is_innermost(this))
            && tree.blocks(parts[1]).next().is_some_and(|body| bodies.contains(body))
            && is_small(function, &test)
            && allow(ROTATED_LOOP)
        {
            let entry = funnel(function, &loops.entries_and_latches(function.cfg(), this).0);
            updater.grow(function, &test, entry);
        }
    }
    updater.commit(function, analyses);
    function.revision() != revision
}
