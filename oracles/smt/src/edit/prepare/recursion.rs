//! Turns the original's calls of itself into a loop, where the edit seems to have done so.
//!
//! If all that follows a call is to return `x ⊕ result`, for an associative and commutative `⊕`, then the calls in
//! progress amount to one *accumulator*: the `⊕` of their `x`s. So the call becomes a jump to the start, and each
//! return applies the accumulator. The flags of `⊕` are dropped, and the slots are used again. Neither can make the
//! original less defined, as long as no slot escapes.

use phizz_ir::{
    Binary, Block, Effect, FiniteLoops, FuncId, Function, Inst, Module, Op, Semantics, Type, Value,
};
use rustc_hash::FxHashMap;

use super::calls::self_calls;
use super::frames::opening_markers;
use super::in_order;
use super::inline::{initialized, is_movable, keeps_its_slots};
use super::pointers::END;

/// How many blocks may lie between a call and its return.
const MOST_BLOCKS: usize = 8;

/// What a variable holds after a call, in terms of the variables as they were at the call.
#[derive(Clone, Copy, PartialEq)]
enum Held {
    Earlier(Value),
    /// The result with this index, perhaps combined with an earlier value.
    Result(usize, Option<(Binary, Value)>),
}

/// A call after which the function only returns.
struct Site {
    call: Inst,
    /// How each result is combined before it is returned.
    combinations: Vec<Option<(Binary, Value)>>,
    /// The call, and the later instructions of its block that lead to the return. The rest need not wait for the call.
    tail: Vec<Inst>,
}

/// The original with such loops, if it gets any.
pub(in crate::edit) fn with_loops([original, edit]: [&Module; 2]) -> Option<Module> {
    let has_lost_calls = |&id: &FuncId| {
        let count = self_calls(original, id).count();
        let edited = (count > 0).then(|| edit.function_named(&original.functions[id].name));
        edited.flatten().is_some_and(|edited| self_calls(edit, edited).count() < count)
    };
    let ids = Vec::from_iter(original.functions.keys().filter(has_lost_calls));
    let mut module = (!ids.is_empty()).then(|| in_order(original).into_owned())?;
    for id in ids {
        if let Some(looping) = as_loop(&module, id) {
            module.functions[id] = looping;
        }
    }
    Some(module)
}

fn as_loop(module: &Module, id: FuncId) -> Option<Function> {
    let (function, semantics) = (&module.functions[id], module.semantics);
    let slot = |marker: Inst| function.operands(marker)[0];
    let dormant = Vec::from_iter(opening_markers(function, function.cfg().entry()).map(slot));
    let mut ended = function.insts().filter(|&inst| function.op(inst) == END).map(slot);
    let has_fresh_slots = match semantics {
        Semantics::Cranelift => function.slots().len() == 0,
        // A slot that starts live would still be dead from the last trip.
        _ => ended.all(|slot| dormant.contains(&slot)),
    };
    (is_movable(function) && keeps_its_slots(function) && has_fresh_slots).then_some(())?;
    let (mut sites, mut operations) = (Vec::new(), vec![None; function.result_types().len()]);
    for call in self_calls(module, id) {
        let Some(site) = site(function, call) else { continue };
        let own = site.combinations.iter().map(|it| it.map(|(op, _)| op));
        if own.clone().zip(&operations).all(|(own, &all)| own.or(all) == all.or(own)) {
            own.zip(&mut operations).for_each(|(own, all)| *all = own.or(*all));
            sites.push(site);
        }
    }
    (!sites.is_empty()).then(|| looping(initialized(function, semantics), sites, &operations))
}

/// Succeeds if the function does nothing after `call` but return its results.
fn site(function: &Function, call: Inst) -> Option<Site> {
    let results = function.results(call).iter().enumerate();
    let mut held =
        FxHashMap::from_iter(results.map(|(index, &it)| (it, Held::Result(index, None))));
    let read = |held: &FxHashMap<Value, Held>, it: Value| {
        held.get(&it).copied().unwrap_or(Held::Earlier(it))
    };
    let mut block = function.block_of(call)?;
    let mut start = 1 + function.body(block).iter().position(|&inst| inst == call)?;
    let mut tail = vec![call];
    for hops in 0..MOST_BLOCKS {
        for &inst in &function.body(block)[start..] {
            if hops == 0 && can_overtake(function, inst, &tail) {
                continue;
            }
            tail.extend((hops == 0).then_some(inst));
            let operands =
                Vec::from_iter(function.operands(inst).iter().map(|&it| read(&held, it)));
            let result = match (function.op(inst), &operands[..]) {
                (Op::Copy, &[source]) => source,
                (
                    Op::Binary(op),
                    &[Held::Result(index, None), Held::Earlier(other)]
                    | &[Held::Earlier(other), Held::Result(index, None)],
                ) if identity(op, Type::I1).is_some() => Held::Result(index, Some((op, other))),
                _ => return None,
            };
            held.insert(function.result(inst), result);
        }
        let exit = function.terminator(block);
        let edge = match function.op(exit) {
            Op::Jump => function.cfg().out_edges(block)[0],
            Op::Return => {
                let in_place = |(place, &value): (usize, &Value)| match read(&held, value) {
                    Held::Result(index, combination) if index == place => Some(combination),
                    _ => None,
                };
                let combinations = function.operands(exit).iter().enumerate().map(in_place);
                return Some(Site {
                    call,
                    combinations: combinations.collect::<Option<_>>()?,
                    tail,
                });
            }
            _ => return None,
        };
        (block, start) = (function.cfg().target(edge), 0);
        let assigned =
            |&phi: &Inst| (function.result(phi), read(&held, function.phi_input(phi, edge)));
        held.extend(Vec::from_iter(function.phis(block).iter().map(assigned)));
    }
    None
}

/// Whether `inst` only computes, and would do the same before the `earlier` ones as after them.
fn can_overtake(function: &Function, inst: Inst, earlier: &[Inst]) -> bool {
    let meet = |ours: &[Value], theirs: &[Value]| ours.iter().any(|value| theirs.contains(value));
    let (operands, results) = (function.operands(inst), function.results(inst));
    function.op(inst).effect() == Effect::None
        && !earlier.iter().any(|&other| {
            meet(operands, function.results(other))
                || meet(results, function.operands(other))
                || meet(results, function.results(other))
        })
}

/// The neutral operand of `op`, if that is associative and commutative.
fn identity(op: Binary, ty: Type) -> Option<u128> {
    match op {
        Binary::Add | Binary::Or | Binary::Xor => Some(0),
        Binary::Mul => Some(1),
        Binary::And => Some(ty.mask()),
        _ => None,
    }
}

fn looping(mut function: Function, sites: Vec<Site>, operations: &[Option<Binary>]) -> Function {
    let (entry, params) = (function.cfg().entry(), function.params().to_vec());
    let head = function.split_block(entry, 0);
    // What its loops promise says nothing of the new one.
    let finite_loops = &mut function.notes.conduct.finite_loops;
    *finite_loops = FiniteLoops::Some.min(*finite_loops);
    let mut accumulators: Vec<(usize, Op, Value)> = Vec::new();
    for (index, op) in operations.iter().enumerate().filter_map(|(index, &op)| Some((index, op?))) {
        let ty = function.result_types()[index];
        let neutral = function.int(ty, identity(op, ty).expect("it is associative"));
        accumulators.push((
            index,
            Op::Binary(op),
            computed(&mut function, entry, Op::Copy, &[neutral]),
        ));
    }
    for Site { call, combinations, tail } in sites {
        let block = function.block_of(call).expect("the call is in a block");
        let arguments = function.operands(call)[1..].to_vec();
        function.remove_insts(|inst| tail.contains(&inst));
        for &(index, op, total) in &accumulators {
            if let Some((_, other)) = combinations[index] {
                function.append(block, op, &[total, other], &[total]);
            }
        }
        let copies = arguments.iter().map(|&it| computed(&mut function, block, Op::Copy, &[it]));
        for (copy, &param) in Vec::from_iter(copies).into_iter().zip(&params) {
            function.append(block, Op::Copy, &[copy], &[param]);
        }
        function.terminate(block, Op::Jump, &[], &[head]);
    }
    function.remove_unreachable_blocks();
    for block in function.cfg().blocks().to_vec() {
        let exit = function.terminator(block);
        let returns = function.op(exit) == Op::Return;
        for &(index, op, total) in accumulators.iter().filter(|_| returns) {
            let operands = [total, function.operands(exit)[index]];
            let result = computed(&mut function, block, op, &operands);
            function.set_operand(exit, index, result);
        }
    }
    function
}

fn computed(function: &mut Function, block: Block, op: Op, operands: &[Value]) -> Value {
    let result = function.add_value(function.ty(operands[0]));
    function.append(block, op, operands, &[result]);
    result
}
