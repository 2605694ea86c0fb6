//! `clone`: specializes functions for their constant arguments, and propagates constants across calls.
//!
//! Calls that pass the same constants get a copy of the callee with those constants built in, and no
//! longer pass them. The calls that are [expected to run](Frequencies) most go first, until the module
//! has no more room to grow. The original function stays, since its address may be known.
//!
//! Afterward, a parameter or a call's result that can only be one constant is replaced by it. This
//! needs no copy, and reaches indirect calls too. It is sound because the call graph lists every caller
//! of an internal function.

use std::cell::LazyCell;

use cranelift_entity::SecondaryMap;
use phizz_ir::{Constant, FuncId, Function, Inst, Linkage, Module, Op, Symbol, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{CallGraph, Frequencies, Interprocedural, ModuleAnalyses, use_counts};
use crate::meter::allow;
use crate::plant::{Bug, planted};

crate::rewrite_kinds! {
    CONSTANT_ARGUMENTS "constant arguments";
    CONSTANT_ACROSS_CALLS "constant across calls";
}

/// The module may grow by a quarter of its size, plus this many instructions.
const HEADROOM: usize = 300;

/// A callee, and the index and constant value of each parameter to build in.
type Specialty = (FuncId, Vec<(usize, Constant)>);

struct Demand {
    specialty: Specialty,
    calls: Vec<(FuncId, Inst)>,
    weight: f64,
}

pub(super) fn run(module: &mut Module, analyses: &mut ModuleAnalyses) {
    let mut graph = CallGraph::of(module);
    let mut demands = demands(module, &graph, analyses);
    demands.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    let sizes = Vec::from_iter(module.functions.values().map(|function| function.insts().count()));
    let (mut room, mut clones) = (sizes.iter().sum::<usize>() / 4 + HEADROOM, Vec::new());
    let mut names: FxHashSet<String> =
        module.symbols().map(|symbol| module.name(symbol).to_string()).collect();
    for demand in demands {
        let (original, constants) = (&module.functions[demand.specialty.0], &demand.specialty.1);
        if let Some(left) = room
            .checked_sub(sizes[demand.specialty.0.as_u32() as usize])
            .filter(|_| allow(CONSTANT_ARGUMENTS))
        {
            let name = (clones.len()..)
                .map(|number| format!("{}.clone{number}", original.name))
                .find(|name| names.insert(name.clone()));
            let clone = specialized(original, &name.expect("some name is free"), constants);
            clones.push((module.functions.push(clone), demand));
            room = left;
        }
    }
    let has_cloned = !clones.is_empty();
    for (clone, Demand { specialty: (_, constants), calls, .. }) in clones {
        for (caller, call) in calls {
            let function = &mut module.functions[caller];
            let (mut operands, results) =
                (function.operands(call).to_vec(), function.results(call).to_vec());
            operands[0] = function.constant(Type::Ptr, Constant::Symbol(Symbol::Function(clone)));
            for &(index, _) in constants.iter().rev() {
                operands.remove(1 + index);
            }
            function.rewrite(call, Op::Call, &operands, &results);
        }
    }
    if has_cloned {
        graph = CallGraph::of(module);
    }
    propagate_constants(module, &graph);
}

/// Replaces each parameter or result of a call by a constant, if the [interprocedural view](Interprocedural)
/// gives it no other input.
fn propagate_constants(module: &mut Module, graph: &CallGraph) {
    let view = Interprocedural::of(module, graph);
    for id in module.functions.keys() {
        let (function, uses) =
            (&module.functions[id], LazyCell::new(|| use_counts(&module.functions[id])));
        let only_input = |&value: &Value| {
            let inputs = view.inputs((id, value))?.iter();
            let mut inputs = inputs.map(|&(from, input)| portable(&module.functions[from], input));
            let first = inputs.next()??;
            (inputs.all(|other| other == Some(first))
                && uses[value] > 0
                && allow(CONSTANT_ACROSS_CALLS))
            .then_some((value, first))
        };
        let calls = graph.calls(id).map(|(call, _)| call);
        let values = function.params().iter().chain(calls.flat_map(|call| function.results(call)));
        let known = Vec::from_iter(values.filter_map(only_input));
        if known.is_empty() {
            continue;
        }
        let (function, mut constants) =
            (&mut module.functions[id], SecondaryMap::<Value, Option<Value>>::new());
        for (value, constant) in known {
            constants[value] = Some(function.constant(function.ty(value), constant));
        }
        function.map_all_operands(|operand| constants[operand].unwrap_or(operand));
    }
}

/// The constant that `value` is, provided that it means the same in every function. A slot's address does not.
fn portable(function: &Function, value: Value) -> Option<Constant> {
    function
        .as_constant(value)
        .filter(|constant| matches!(constant, Constant::Int(_) | Constant::Symbol(_)))
}

fn demands(module: &Module, graph: &CallGraph, analyses: &mut ModuleAnalyses) -> Vec<Demand> {
    let mut demands: Vec<Demand> = Vec::new();
    let mut numbers: FxHashMap<Specialty, usize> = FxHashMap::default();
    for (caller, function) in module.functions.iter() {
        let mut frequencies = None;
        for (call, callees) in
            graph.calls(caller).filter(|&(call, _)| function.op(call) == Op::Call)
        {
            let shared =
                |(index, &argument): (usize, &Value)| Some((index, portable(function, argument)?));
            let constants = Vec::from_iter(
                function.data_operands(call)[1..].iter().enumerate().filter_map(shared),
            );
            let (&[callee], Some(block), false) =
                (callees, function.block_of(call), constants.is_empty())
            else {
                continue;
            };
            let frequencies = frequencies.get_or_insert_with(|| {
                Frequencies::of(function, &analyses[caller].loops(function.cfg()))
            });
            let specialty = (callee, constants);
            let mut key = specialty.clone();
            if planted(Bug::CloneKeyedByFirst) {
                key.1[1..].iter_mut().for_each(|(_, constant)| *constant = Constant::Int(0));
            }
            let number = *numbers.entry(key).or_insert(demands.len());
            if number == demands.len() {
                demands.push(Demand { specialty, calls: Vec::new(), weight: 0.0 });
            }
            demands[number].calls.push((caller, call));
            demands[number].weight += frequencies.of_block(block);
        }
    }
    demands
}

fn specialized(original: &Function, name: &str, constants: &[(usize, Constant)]) -> Function {
    let (mut clone, mut known) = (original.clone(), SecondaryMap::<Value, Option<Value>>::new());
    (clone.name, clone.linkage) = (name.into(), Linkage::Internal);
    for &(index, mut constant) in constants.iter().rev() {
        let param = clone.params()[index];
        if let (Constant::Int(bits), true) = (&mut constant, planted(Bug::ClonedAsInt)) {
            *bits = *bits as i32 as u128 & clone.ty(param).mask();
        }
        known[param] = Some(clone.constant(clone.ty(param), constant));
        clone.remove_param(index);
    }
    clone.map_all_operands(|operand| known[operand].unwrap_or(operand));
    clone
}
