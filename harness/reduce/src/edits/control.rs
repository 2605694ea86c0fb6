//! Simplifies control flow by removing blocks and edges.

use cranelift_entity::EntitySet;
use phizz_ir::{Block, Edge, FuncId, Function, Inst, Op, Value};

use super::{Context, Edit, constant, edit_in_batch, edit_inst};

/// Lists each branch, switch and `try`.
fn forks<'a>(context: &'a Context<'_>) -> impl Iterator<Item = (FuncId, &'a Function, Inst)> {
    context.insts().filter(|&(_, function, inst)| {
        matches!(function.op(inst), Op::Branch | Op::Switch | Op::Try)
    })
}

fn out_edges(function: &Function, terminator: Inst) -> &[Edge] {
    function.block_of(terminator).map_or(&[], |block| function.cfg().out_edges(block))
}

fn fold(id: FuncId, inst: Inst, index: usize) -> Edit {
    edit_inst(id, inst, move |function| {
        function.fold_to_edge(*out_edges(function, inst).get(index)?);
        Some(())
    })
}

/// Replaces a branch or switch with a jump if it always went one way, or never ran.
pub(super) fn keep_taken_edges(context: &Context<'_>) -> Vec<Edit> {
    let edit = |(id, function, inst): (FuncId, &Function, Inst)| {
        let edge =
            |&subject: &Option<u128>| match (function.op(inst), &function.operands(inst)[1..]) {
                (Op::Branch, _) => usize::from(subject != Some(1)),
                (_, cases) => cases
                    .iter()
                    .position(|&case| function.as_int(case) == subject)
                    .map_or(0, |case| case + 1),
            };
        let mut taken = context.seen.read(id, inst).iter().map(edge);
        let first = taken.next().unwrap_or(0);
        taken.all(|index| index == first).then(|| fold(id, inst, first))
    };
    forks(context)
        .filter(|&(_, function, inst)| function.op(inst) != Op::Try)
        .filter_map(edit)
        .collect()
}

pub(super) fn fold_to_edge<const INDEX: usize>(context: &Context<'_>) -> Vec<Edit> {
    forks(context).map(|(id, _, inst)| fold(id, inst, INDEX)).collect()
}

pub(super) fn drop_cases(context: &Context<'_>) -> Vec<Edit> {
    let switches = forks(context).filter(|&(_, function, inst)| function.op(inst) == Op::Switch);
    let edges = switches.flat_map(|(id, function, inst)| {
        out_edges(function, inst).iter().rev().map(move |&edge| (id, inst, edge))
    });
    edges
        .map(|(id, inst, edge)| {
            edit_in_batch(id, inst, move |function, batch| batch.remove_edge(function, edge))
        })
        .collect()
}

/// Removes a block that no other block leads to. Such blocks remain when tidying would lose the
/// failure.
pub(super) fn drop_blocks(context: &Context<'_>) -> Vec<Edit> {
    let remove = |(id, _, terminator)| {
        edit_in_batch(id, terminator, move |function, batch| {
            let (cfg, block) = (function.cfg(), function.block_of(terminator)?);
            if block == cfg.entry() || cfg.predecessors(block).any(|other| other != block) {
                return None;
            }
            batch.remove_block(function, block);
            batch.unsets = true;
            Some(())
        })
    };
    context
        .insts()
        .filter(|&(_, function, inst)| function.op(inst).is_terminator())
        .map(remove)
        .collect()
}

fn jumps<'a>(context: &'a Context<'_>) -> impl Iterator<Item = (FuncId, &'a Function, Inst)> {
    context.insts().filter(|&(_, function, inst)| function.op(inst) == Op::Jump)
}

/// Merges a block into its predecessor, if a single jump is its only way in.
pub(super) fn merge_blocks(context: &Context<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (id, function) in context.file.module.functions.iter() {
        let (cfg, mut reachable) = (function.cfg(), EntitySet::new());
        reachable.extend(cfg.reachable_blocks());
        for &block in cfg.blocks() {
            let jump = function.terminator(block);
            if let (Op::Jump, &[edge]) = (function.op(jump), cfg.out_edges(block))
                && cfg.in_edges(cfg.target(edge)).len() == 1
                // Unreachable blocks can form a cycle of such jumps, which cannot all be merged.
                && (reachable.contains(block) || block < cfg.target(edge))
            {
                edits.push(edit_in_batch(id, jump, move |function, batch| {
                    batch.merge(function, edge);
                    Some(())
                }));
            }
        }
    }
    edits
}

/// Removes a block that only jumps, and redirects its in-edges to its target.
pub(super) fn bypass_blocks(context: &Context<'_>) -> Vec<Edit> {
    let bypass = |(id, _, jump)| {
        edit_in_batch(id, jump, move |function, batch| {
            let (middle, onward) = (function.block_of(jump)?, out_edges(function, jump)[0]);
            let target = Some(function.cfg().target(onward))
                .filter(|&target| target != middle && middle != function.cfg().entry())?;
            for edge in function.cfg().in_edges(middle).to_vec() {
                function.redirect_edge(edge, target, &function.phi_inputs_through(edge, onward));
            }
            batch.remove_block(function, middle);
            Some(())
        })
    };
    let is_empty = |&(_, function, jump): &(FuncId, &Function, Inst)| {
        function.block_of(jump).is_some_and(|block| function.body(block).is_empty())
    };
    jumps(context).filter(is_empty).map(bypass).collect()
}

/// Ends `block` with a return of zeros.
pub(super) fn return_zeros(function: &mut Function, block: Block) {
    let zeros: Vec<Value> = function
        .result_types()
        .to_vec()
        .into_iter()
        .map(|ty| constant(function, ty, None))
        .collect();
    function.terminate(block, Op::Return, &zeros, &[]);
}

/// Replaces a block's jump or branch with a return.
pub(super) fn return_early(context: &Context<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (id, function, inst) in forks(context).chain(jumps(context)) {
        let block = function.block_of(inst).expect("it is in the function");
        edits.push(edit_inst(id, inst, move |function| {
            return_zeros(function, block);
            function.remove_unreachable_blocks();
            Some(())
        }));
    }
    edits
}

/// Replaces a trap with a return or `unreachable`, since other formats need several instructions
/// for it.
pub(super) fn drop_traps(context: &Context<'_>) -> Vec<Edit> {
    let endings: [fn(&mut Function, Block); 2] = [return_zeros, |function, block| {
        function.terminate(block, Op::Unreachable, &[], &[]);
    }];
    let traps =
        context.insts().filter(|&(_, function, inst)| matches!(function.op(inst), Op::Trap(_)));
    let end = |(id, _, inst)| {
        endings.map(|end| {
            edit_inst(id, inst, move |function| {
                end(function, function.block_of(inst)?);
                Some(())
            })
        })
    };
    traps.flat_map(end).collect()
}

/// Redirects an edge to one of its target's successors.
pub(super) fn skip_ahead(context: &Context<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (id, function, inst) in forks(context).chain(jumps(context)) {
        let cfg = function.cfg();
        for &edge in out_edges(function, inst) {
            for &onward in cfg
                .out_edges(cfg.target(edge))
                .iter()
                .filter(|&&onward| cfg.target(onward) != cfg.target(edge))
            {
                edits.push(edit_inst(id, inst, move |function| {
                    let target = function.cfg().target(onward);
                    function.redirect_edge(edge, target, &function.phi_inputs(onward));
                    function.remove_unreachable_blocks();
                    Some(())
                }));
            }
        }
    }
    edits
}
