//! `tail-recursion`: turns a function's call of itself into a jump to its start, if the function only
//! returns afterward.
//!
//! The result may also pass through one associative and commutative operation, as in `n * f(n - 1)`. An
//! accumulator then collects the other operands, and each remaining return applies it. All trips of the
//! new loop share one set of stack slots, so the pass applies only if no slot's address escapes.

use cranelift_entity::SecondaryMap;
use phizz_ir::{Binary, Block, Constant, Function, Inst, Module, Op, Slot, Type, Value};

use super::fold::identity;
use crate::analysis::{Aliasing, Dominators, ModuleAnalyses, unreachable_blocks, use_counts};
use crate::meter::allow;
use crate::plant::{Bug, planted};
use crate::update::Substitution;

crate::rewrite_kinds! {
    TAIL_CALL "tail call";
    TAIL_CALL_WITH_AN_ACCUMULATOR "tail call with an accumulator";
}

/// How many blocks of nothing but Φs and copies may lie between a call and its return.
const MOST_HOPS: usize = 4;

struct Site {
    call: Inst,
    /// For each result, the operation that it passes through, if any, and that operation's other
    /// operand.
    steps: Vec<Option<(Binary, Value)>>,
    /// The instructions between the call and the end of its block.
    between: Vec<Inst>,
}

pub(super) fn run(module: &mut Module, _: &mut ModuleAnalyses) {
    for (id, function) in module.functions.iter_mut() {
        let insts =
            function.cfg().reachable_blocks().into_iter().flat_map(|block| function.body(block));
        let calls = Vec::from_iter(insts.copied().filter(|&inst| {
            function.op(inst) == Op::Call
                && function.as_function(function.operands(inst)[0]) == Some(id)
        }));
        if calls.is_empty() || !may_share_slots(function) {
            continue;
        }
        let uses = use_counts(function);
        let (mut sites, mut operations) = (Vec::new(), vec![None; function.result_types().len()]);
        for site in calls.into_iter().filter_map(|call| site(function, &uses, call)) {
            let own = || site.steps.iter().map(|step| step.map(|(op, _)| op));
            let agrees = own()
                .zip(&operations)
                .all(|(own, &shared)| own.zip(shared).is_none_or(|(own, shared)| own == shared));
            let kind = if own().any(|op| op.is_some()) {
                TAIL_CALL_WITH_AN_ACCUMULATOR
            } else {
                TAIL_CALL
            };
            if agrees && allow(kind) {
                own().zip(&mut operations).for_each(|(own, shared)| *shared = own.or(*shared));
                sites.push(site);
            }
        }
        if !sites.is_empty() {
            make_loop(function, &sites, &operations);
        }
    }
}

fn may_share_slots(function: &mut Function) -> bool {
    let slots: Vec<Slot> = function.slots().map(|(slot, _)| slot).collect();
    let aliasing = Aliasing::of(function, &Dominators::of(function.cfg()));
    let is_private = |slot: Slot| {
        let address = function.constant(Type::Ptr, Constant::Slot(slot));
        aliasing.is_private(function, address)
    };
    slots.into_iter().all(is_private) || planted(Bug::SlotOutlivesCall)
}

/// The values that the function returns after `block`, if it does no more work on the way. They are
/// named as they are at the end of `block`.
fn returned(function: &Function, block: Block, hops: usize) -> Option<Vec<Value>> {
    let terminator = function.terminator(block);
    let edge = match function.op(terminator) {
        Op::Return => return Some(function.operands(terminator).to_vec()),
        Op::Jump => function.cfg().out_edges(block)[0],
        Op::Try if planted(Bug::CaughtCallIsTail) => function.cfg().out_edges(block)[0],
        _ => return None,
    };
    let next = Some(function.cfg().target(edge))
        .filter(|&next| function.body(next).iter().all(|&inst| function.op(inst) == Op::Copy))?;
    let earlier = |mut value: Value| {
        while let Some(inst) =
            function.definition(value).filter(|&inst| function.block_of(inst) == Some(next))
        {
            if function.op(inst) == Op::Phi {
                return function.phi_input(inst, edge);
            }
            value = function.operands(inst)[0];
        }
        value
    };
    Some(returned(function, next, hops.checked_sub(1)?)?.into_iter().map(earlier).collect())
}

/// Describes `call` if it is a tail call. Each of its results must have just one use, so that no other
/// operand can depend on it.
fn site(function: &Function, uses: &SecondaryMap<Value, usize>, call: Inst) -> Option<Site> {
    let (block, mut between, mut steps) = (function.block_of(call)?, Vec::new(), Vec::new());
    let is_used_once = |value: Value| {
        uses[value] == 1
            || planted(Bug::CaughtCallIsTail)
                && function.is_caught(call)
                && function.ty(value) == Type::Mem
    };
    let own = |value: Value| {
        function
            .definition(value)
            .filter(|&inst| function.block_of(inst) == Some(block) && is_used_once(value))
    };
    for (mut value, &result) in
        returned(function, block, MOST_HOPS)?.into_iter().zip(function.results(call))
    {
        let mut step = None;
        // A value that only a Φ uses may still be returned twice.
        while let Some(inst) = own(value).filter(|inst| *inst != call && !between.contains(inst)) {
            between.push(inst);
            value = match (function.op(inst), function.operands(inst)) {
                (Op::Copy, &[source]) => source,
                (Op::Binary(op), &[a, b])
                    if step.is_none() && accumulates(op) && (a == result || b == result) =>
                {
                    step = Some((op, if a == result { b } else { a }));
                    result
                }
                _ => return None,
            };
        }
        own(value).filter(|_| value == result)?;
        steps.push(step);
    }
    // The last result is memory, which has no accumulator.
    steps.pop();
    Some(Site { call, steps, between })
}

fn accumulates(op: Binary) -> bool {
    Op::Binary(op).swapped().is_some() || op == Binary::Sub && planted(Bug::DifferenceAccumulates)
}

fn make_loop(function: &mut Function, sites: &[Site], operations: &[Option<Binary>]) {
    let (entry, params) = (function.cfg().entry(), function.params().to_vec());
    let header = function.split_block(entry, 0);
    let (mut current, mut initial) = (SecondaryMap::<Value, Option<Value>>::new(), params.clone());
    for param in params {
        let version = function.add_version(param);
        function.add_phi(header, version);
        current[param] = Some(version);
    }
    let renamed = |value: Value| current[value].unwrap_or(value);
    function.map_all_operands(renamed);
    let mut accumulators = Vec::new();
    for (index, op) in operations.iter().enumerate().filter_map(|(index, &op)| Some((index, op?))) {
        let ty = function.result_types()[index];
        let total = function.add_value(ty);
        function.add_phi(header, total);
        initial.push(function.int(ty, identity(op, ty)));
        accumulators.push((index, Op::Binary(op), total));
    }
    function.redirect_edge(function.cfg().out_edges(entry)[0], header, &initial);

    let combine = |function: &mut Function, block: Block, op: Op, operands: [Value; 2]| {
        let result = function.add_value(function.ty(operands[0]));
        function.append(block, op, &operands, &[result]);
        result
    };
    let mut substitution = Substitution::default();
    for Site { call, steps, between } in sites {
        let block = function.block_of(*call).expect("it is in a block");
        let mut inputs = function.operands(*call)[1..].to_vec();
        for &(index, op, total) in &accumulators {
            inputs.push(steps[index].map_or(total, |(_, operand)| {
                combine(function, block, op, [total, renamed(operand)])
            }));
        }
        function.terminate_with_inputs(block, Op::Jump, &[], &[(header, inputs)]);
        between.iter().chain([call]).for_each(|&inst| substitution.replace(function, inst, &[]));
    }
    function.remove_blocks(&unreachable_blocks(function.cfg()));
    for block in function.cfg().blocks().to_vec() {
        let exit = function.terminator(block);
        let returns = function.op(exit) == Op::Return;
        for &(index, op, total) in accumulators.iter().filter(|_| returns) {
            let result = combine(function, block, op, [total, function.operands(exit)[index]]);
            let result = if planted(Bug::ReturnIsAccumulator) { total } else { result };
            function.set_operand(exit, index, result);
        }
    }
    substitution.apply(function);
}
