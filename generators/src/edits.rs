//! Makes random edits to edges, Φs and memory states that do not change what a function does.
//!
//! They exercise the IR's own edit operations, and give the edit prover shapes that no pass produces.

use arbitrary::Unstructured;
use phizz_ir::{
    Block, Edge, Effect, Form, Function, Inst, Op, Type, Unary, Value, first_non_ssa_use,
};

use crate::dice::Dice;

const MOST_EDITS: usize = 6;
/// Only some functions get forked memory, because it stops several passes from doing much of their work.
const FORKING_PERCENT: usize = 50;

/// An edit at an edge or at one of its blocks. It returns `None` and changes nothing if it does not apply.
type Edit = fn(&mut Function, Edge, &mut Dice<'_, '_>) -> Option<()>;

/// Each edit, and whether it is right only in SSA.
const EDITS: [(Edit, bool); 11] = [
    (split_edge, false),
    (split_block, false),
    (merge_blocks, true),
    (bypass_block, true),
    (reorder_inputs, false),
    (invert_branch, false),
    (add_dead_edge, false),
    (remove_dead_edge, false),
    (add_trivial_phi, true),
    (duplicate_phi, true),
    (add_unreachable_block, true),
];

/// Makes a few edits to a function in either form.
pub fn edit_phis(function: &mut Function, bytes: &mut Unstructured<'_>) {
    let (dice, is_ssa) = (
        &mut Dice::new(bytes),
        function.form() == Form::Graph || first_non_ssa_use(function).is_none(),
    );
    let edits: Vec<Edit> = EDITS
        .into_iter()
        .filter(|&(_, needs_ssa)| is_ssa || !needs_ssa)
        .map(|(edit, _)| edit)
        .collect();
    if function.form() == Form::Graph && dice.chance(FORKING_PERCENT) {
        for block in function.cfg().reachable_blocks() {
            fork_checks(function, block);
        }
    }
    for _ in 0..dice.range(1..=MOST_EDITS) {
        let (edit, mut edges) = (dice.pick(&edits), reachable_edges(function));
        dice.shuffle(&mut edges);
        edges.into_iter().find_map(|edge| edit(function, edge, dice));
    }
}

/// Edits are made only at reachable edges, since most rely on dominance, which says nothing elsewhere.
fn reachable_edges(function: &Function) -> Vec<Edge> {
    let cfg = function.cfg();
    cfg.reachable_blocks().into_iter().flat_map(|block| cfg.out_edges(block)).copied().collect()
}

fn terminator_at(function: &Function, edge: Edge, op: Op) -> Option<Inst> {
    Some(function.terminator(function.cfg().source(edge))).filter(|&inst| function.op(inst) == op)
}

fn split_edge(function: &mut Function, edge: Edge, _: &mut Dice<'_, '_>) -> Option<()> {
    function.split_edge(edge);
    Some(())
}

/// In graph form a body has no order to split at, so all of it goes to one of the two blocks.
fn split_block(function: &mut Function, edge: Edge, dice: &mut Dice<'_, '_>) -> Option<()> {
    let block = function.cfg().target(edge);
    let whole = if function.catches(block) { 0 } else { function.body(block).len() };
    function.split_block(block, dice.pick(&[0, whole]));
    Some(())
}

fn merge_blocks(function: &mut Function, edge: Edge, _: &mut Dice<'_, '_>) -> Option<()> {
    terminator_at(function, edge, Op::Jump)?;
    let tail = function.cfg().target(edge);
    // Only the block boundary keeps a pinned operation after the check that makes it safe.
    let is_pinned = |&inst: &Inst| function.op(inst).effect() == Effect::Pinned;
    if function.cfg().in_edges(tail).len() > 1
        || function.body(tail).iter().any(is_pinned)
        || function.catches(tail)
    {
        return None;
    }
    function.merge_across(edge);
    Some(())
}

/// Redirects an edge past a block that only jumps, if its Φs are used only by the Φs of the next block.
fn bypass_block(function: &mut Function, edge: Edge, _: &mut Dice<'_, '_>) -> Option<()> {
    let (cfg, middle) = (function.cfg(), function.cfg().target(edge));
    let &[onward] = cfg.out_edges(middle) else { return None };
    let (target, inputs) = (cfg.target(onward), function.phi_inputs(onward));
    if !function.body(middle).is_empty() || target == middle {
        return None;
    }
    let own_phi = |value: Value| {
        function.definition(value).filter(|&inst| function.block_of(inst) == Some(middle))
    };
    let count = |values: &[Value]| values.iter().filter(|&&value| own_phi(value).is_some()).count();
    let uses: usize = function.insts().map(|inst| count(function.operands(inst))).sum();
    if uses > count(&inputs) {
        return None;
    }
    function.redirect_edge(edge, target, &function.phi_inputs_through(edge, onward));
    Some(())
}

/// Moves the edge to the end of its target's in-edges, which reorders the Φ inputs.
fn reorder_inputs(function: &mut Function, edge: Edge, _: &mut Dice<'_, '_>) -> Option<()> {
    let target = function.cfg().target(edge);
    function.phis(target).first()?;
    function.redirect_edge(edge, target, &function.phi_inputs(edge));
    Some(())
}

fn invert_branch(function: &mut Function, edge: Edge, _: &mut Dice<'_, '_>) -> Option<()> {
    let condition = function.operands(terminator_at(function, edge, Op::Branch)?)[0];
    let (block, inverse) = (function.cfg().source(edge), function.add_value(Type::I1));
    function.append(block, Op::Unary(Unary::Not), &[condition], &[inverse]);
    function.swap_edges(block, inverse);
    Some(())
}

/// Turns a jump into a branch on a constant. The dead edge has the same target, with junk Φ inputs.
fn add_dead_edge(function: &mut Function, edge: Edge, dice: &mut Dice<'_, '_>) -> Option<()> {
    terminator_at(function, edge, Op::Jump)?;
    let (block, target) = (function.cfg().source(edge), function.cfg().target(edge));
    let live = function.phi_inputs(edge);
    let mut spoil = |&input: &Value| match function.ty(input) {
        ty @ Type::Int(_) => function.int(ty, dice.bits().into()),
        _ => input,
    };
    let dead = live.iter().map(&mut spoil).collect();
    let taken = dice.chance(50);
    let ways = if taken { [live, dead] } else { [dead, live] };
    let condition = function.int(Type::I1, taken.into());
    function.terminate_with_inputs(
        block,
        Op::Branch,
        &[condition],
        &ways.map(|inputs| (target, inputs)),
    );
    Some(())
}

fn remove_dead_edge(function: &mut Function, edge: Edge, _: &mut Dice<'_, '_>) -> Option<()> {
    let taken =
        function.as_int(function.operands(terminator_at(function, edge, Op::Branch)?)[0])?;
    let dead = function.cfg().out_edges(function.cfg().source(edge))[taken as usize];
    function.remove_edge(dead);
    Some(())
}

/// Routes an operand from outside the block through a Φ that merges only it, and perhaps itself.
fn add_trivial_phi(function: &mut Function, edge: Edge, dice: &mut Dice<'_, '_>) -> Option<()> {
    let block = function.cfg().target(edge);
    let operands = function.body(block).iter().flat_map(|&inst| function.data_operands(inst));
    let is_outside = |&value: &Value| {
        !function.is_constant(value)
            && function.definition(value).is_none_or(|inst| function.block_of(inst) != Some(block))
    };
    let value = dice.among(operands.copied().filter(is_outside))?;
    let result = function.add_version(value);
    let phi = function.add_phi(block, result);
    for edge in function.cfg().in_edges(block).to_vec() {
        let is_self_loop = function.cfg().source(edge) == block;
        function.set_phi_input(
            phi,
            edge,
            if is_self_loop && dice.chance(50) { result } else { value },
        );
    }
    for inst in function.body(block).to_vec() {
        function.map_operands(inst, |operand| if operand == value { result } else { operand });
    }
    Some(())
}

/// Adds a second Φ with the same inputs, and gives it some of the first one's uses.
fn duplicate_phi(function: &mut Function, edge: Edge, dice: &mut Dice<'_, '_>) -> Option<()> {
    let block = function.cfg().target(edge);
    let phi = dice.among(
        function.phis(block).iter().copied().filter(|&phi| !function.data_results(phi).is_empty()),
    )?;
    let (original, inputs) = (function.result(phi), function.operands(phi).to_vec());
    let twin = function.add_version(original);
    let copy = function.add_phi(block, twin);
    function.rewrite(copy, Op::Phi, &inputs, &[twin]);
    function
        .map_all_operands(|value| if value == original && dice.chance(50) { twin } else { value });
    Some(())
}

/// Adds an unreachable predecessor. Dominance does not apply to it, so its Φ inputs can be any values.
fn add_unreachable_block(
    function: &mut Function,
    edge: Edge,
    dice: &mut Dice<'_, '_>,
) -> Option<()> {
    let target = function.cfg().target(edge);
    function.phis(target).first()?;
    let values = Vec::from_iter(function.insts().flat_map(|inst| function.results(inst)).copied());
    let any_like = |input: Value| {
        dice.among(values.iter().copied().filter(|&value| function.ty(value) == function.ty(input)))
    };
    let inputs = function.phi_inputs(edge).into_iter().map(any_like).collect::<Option<_>>()?;
    let block = function.add_block();
    function.terminate_with_inputs(block, Op::Jump, &[], &[(target, inputs)]);
    Some(())
}

/// Duplicates each check on a fork of memory. Whichever copy runs first traps at the same point.
fn fork_checks(function: &mut Function, block: Block) -> Option<()> {
    let body = function.body(block).to_vec();
    let checks = Vec::from_iter(
        body.iter().copied().filter(|&inst| function.op(inst).effect() == Effect::Traps),
    );
    if checks.is_empty() || function.catches(block) {
        return None;
    }
    let (last, end) = body.iter().find_map(|&inst| {
        let &state = function.results(inst).last()?;
        let is_taken = || body.iter().any(|&user| function.operands(user).contains(&state));
        (function.ty(state) == Type::Mem && !is_taken()).then_some((inst, state))
    })?;
    let mut forks = vec![function.add_version(end)];
    function.set_result(last, function.results(last).len() - 1, forks[0]);
    for check in checks {
        let (operands, mut results) =
            (function.operands(check).to_vec(), function.results(check).to_vec());
        results.iter_mut().for_each(|result| *result = function.add_version(*result));
        function.append(block, function.op(check), &operands, &results);
        forks.extend(results.last());
    }
    function.append(block, Op::Sync, &forks, &[end]);
    // List the copies first, so that a schedule puts each before its original, though it may run much later.
    function.permute_body(block, |body| body.rotate_right(forks.len()));
    Some(())
}
