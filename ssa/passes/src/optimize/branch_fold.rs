//! `branch-fold`: removes edges that are never taken or that make no difference, and then the blocks
//! that become unreachable.
//!
//! An edge is never taken if a constant condition selects another. Two edges to one block make no
//! difference only if every Φ there has the same input on both. Dead blocks are found by reachability,
//! because the target of a removed edge may have other ways in.

use phizz_ir::{Block, Edge, Function, Inst, Op};

use crate::analysis::{Analyses, unreachable_blocks};
use crate::meter::allow;
use crate::plant::{Bug, planted};

crate::rewrite_kinds! {
    CONSTANT_CONDITION "constant condition";
    DUPLICATE_EDGE "duplicate edge";
}

pub(super) fn run(function: &mut Function, _: &mut Analyses) {
    for block in function.cfg().blocks().to_vec() {
        if let Some(edge) = only_edge_taken(function, block)
            && allow(CONSTANT_CONDITION)
        {
            match planted(Bug::EdgeLeftBehind) {
                true => function.rewrite(function.terminator(block), Op::Jump, &[], &[]),
                false => function.fold_to_edge(edge),
            }
        } else if function.caught_in(block).is_none() {
            remove_redundant_edges(function, block);
        }
    }
    function.remove_blocks(&unreachable_blocks(function.cfg()));
}

fn only_edge_taken(function: &Function, block: Block) -> Option<Edge> {
    let terminator = function.terminator(block);
    let edges = function.cfg().out_edges(block);
    match (function.op(terminator), function.operands(terminator)) {
        (Op::Branch, &[condition]) => {
            Some(edges[if function.as_int(condition)? == 1 { 0 } else { 1 }])
        }
        (Op::Switch, [_]) => Some(edges[0]),
        (Op::Try, _) => function.caught_in(block).is_none().then_some(edges[0]),
        (Op::Switch, [selector, cases @ ..]) => {
            function.as_int(*selector)?;
            let first_case = usize::from(!planted(Bug::CaseOffByOne));
            Some(
                edges[cases
                    .iter()
                    .position(|case| case == selector)
                    .map_or(0, |case| first_case + case)],
            )
        }
        _ => None,
    }
}

/// Removes the edges that do just what the first does: a branch's other side, or a switch's cases
/// that go where its default goes.
fn remove_redundant_edges(function: &mut Function, block: Block) {
    let [first, others @ ..] = function.cfg().out_edges(block) else { return };
    let mut redundant: Vec<Edge> = others
        .iter()
        .copied()
        .filter(|&other| are_interchangeable(function, *first, other) && allow(DUPLICATE_EDGE))
        .collect();
    if !redundant.is_empty() && redundant.len() == others.len() {
        return function.fold_to_edge(*first);
    }
    redundant.sort_unstable();
    function.remove_edges(block, |edge| redundant.binary_search(&edge).is_ok());
}

fn are_interchangeable(function: &Function, a: Edge, b: Edge) -> bool {
    let target = function.cfg().target(a);
    let agrees = |&phi: &Inst| function.phi_input(phi, a) == function.phi_input(phi, b);
    target == function.cfg().target(b)
        && (function.phis(target).iter().all(agrees) || planted(Bug::DuplicateEdgeLost))
}
