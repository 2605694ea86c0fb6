//! `simplify-cfg`: reduces the number of blocks and simplifies terminators, without changing what any
//! path does.
//!
//! It removes unreachable blocks, redirects edges past blocks that only jump, and merges a block into
//! its only predecessor. Two blocks stay apart if the first has a check or a call and the second has a
//! pinned operation, because only the block boundary orders them. They also stay apart if the second
//! ends in a `try`, which would start to catch that check or call.

use cranelift_entity::EntitySet;
use phizz_ir::{Block, Cond, Effect, Function, Op, Type, Unary, Value};

use crate::analysis::{Analyses, reverse_postorder, unreachable_blocks, use_counts};
use crate::meter::allow;
use crate::plant::{Bug, planted};
use crate::snapshot;
use crate::update::Substitution;

crate::rewrite_kinds! {
    NEGATED_BRANCH "negated branch";
    SWITCH_OF_ONE_CASE "switch of one case";
    EMPTY_BLOCK "empty block";
    CHAIN "chain of blocks";
}

pub(super) fn run(function: &mut Function, _: &mut Analyses) {
    function.remove_blocks(&unreachable_blocks(function.cfg()));
    for block in function.cfg().blocks().to_vec() {
        simplify_terminator(function, block);
    }
    bypass_empty_blocks(function);
    merge_chains(function);
}

fn simplify_terminator(function: &mut Function, block: Block) {
    let terminator = function.terminator(block);
    // Both rewrites swap the two edges: one drops a negation, and in the other the default edge comes
    // first.
    let condition = match (function.op(terminator), function.operands(terminator)) {
        (Op::Branch, &[condition]) => match function.definition(condition) {
            Some(not) if function.op(not) == Op::Unary(Unary::Not) && allow(NEGATED_BRANCH) => {
                if planted(Bug::NegationShared) {
                    function.set_op(not, Op::Copy);
                }
                function.operands(not)[0]
            }
            _ => return,
        },
        (Op::Switch, &[selector, case]) if allow(SWITCH_OF_ONE_CASE) => {
            let is_mistaken = planted(Bug::CaseTakenForSelector) && function.is_constant(selector);
            let selector = if is_mistaken { case } else { selector };
            let is_case = function.add_value(Type::I1);
            function.append(block, Op::Compare(Cond::Eq), &[selector, case], &[is_case]);
            is_case
        }
        _ => return,
    };
    function.swap_edges(block, condition);
}

/// Redirects edges past blocks that only jump. Such a block may have Φs, if they feed only the Φs of
/// its target. Later blocks are handled first, so that no edge moves twice.
fn bypass_empty_blocks(function: &mut Function) {
    let mut uses = use_counts(function);
    let mut bypassed = Vec::new();
    for middle in reverse_postorder(function.cfg()).into_iter().skip(1).rev() {
        let &[onward] = function.cfg().out_edges(middle) else { continue };
        let (target, inputs) = (function.cfg().target(onward), function.phi_inputs(onward));
        let own_phi = |function: &Function, value: Value| {
            function.definition(value).filter(|&inst| function.block_of(inst) == Some(middle))
        };
        let all_uses: usize =
            function.phis(middle).iter().map(|&phi| uses[function.result(phi)]).sum();
        let is_empty = function.body(middle).is_empty()
            && function.op(function.terminator(middle)) == Op::Jump;
        if !is_empty
            || target == middle
            || all_uses > inputs.iter().filter(|&&input| own_phi(function, input).is_some()).count()
            || !allow(EMPTY_BLOCK)
        {
            continue;
        }
        inputs.iter().for_each(|&input| uses[input] -= 1);
        for edge in snapshot(function.cfg().in_edges(middle)) {
            let cfg = function.cfg();
            let twin = planted(Bug::BypassSharesInputs)
                .then(|| {
                    cfg.out_edges(cfg.source(edge)).iter().find(|&&twin| cfg.target(twin) == target)
                })
                .flatten();
            let through = |&input: &Value| {
                own_phi(function, input).map_or(input, |phi| function.phi_input(phi, edge))
            };
            let inputs = twin.map_or_else(
                || inputs.iter().map(through).collect(),
                |&twin| function.phi_inputs(twin),
            );
            function.phi_inputs(edge).into_iter().for_each(|input| uses[input] -= 1);
            inputs.iter().for_each(|&input| uses[input] += 1);
            function.redirect_edge(edge, target, &inputs);
        }
        // Remove the block's own edge now, or it would still count as a way into the target.
        function.terminate(middle, Op::Unreachable, &[], &[]);
        bypassed.push(middle);
    }
    function.remove_blocks(&bypassed);
}

fn merge_chains(function: &mut Function) {
    let (cfg, mut substitution) = (function.cfg(), Substitution::default());
    let (mut edges, mut guarded) = (Vec::new(), EntitySet::<Block>::new());
    for block in reverse_postorder(cfg) {
        let ops = || function.body(block).iter().map(|&inst| function.op(inst));
        let may_follow_guard = || {
            !function.catches(block)
                && (ops().all(|op| op.effect() != Effect::Pinned) || planted(Bug::MergedPastGuard))
        };
        if let &[edge] = cfg.in_edges(block)
            && function.op(function.terminator(cfg.source(edge))) == Op::Jump
            && (!guarded.contains(cfg.source(edge)) || may_follow_guard())
            && allow(CHAIN)
        {
            substitution.dissolve_phis(function, block);
            edges.push(edge);
            guarded.extend(guarded.contains(cfg.source(edge)).then_some(block));
        }
        guarded.extend(ops().any(Op::is_fragile).then_some(block));
    }
    substitution.apply(function);
    function.merge_blocks(&edges);
}
