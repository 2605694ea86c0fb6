//! Simplifies a program's interface: its exports, parameters, results, types and globals.

use std::sync::Arc;

use phizz_case::Input;
use phizz_ir::{Datum, FuncId, Function, Inst, Linkage, Op, Symbol, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::control::return_zeros;
use super::{Batch, Context, Draft, Edit, constant, edit};
use crate::tidy::remove_unused_symbols;

/// How many calls of a function are tried as the input.
const CALLS: usize = 4;

/// Makes the `occurrence`th call of `id` the only input, if all its arguments were numbers.
fn enter(context: &Context<'_>, id: FuncId, occurrence: usize) -> Option<Edit> {
    let module = &context.file.module;
    let params = module.functions[id].data_params().iter();
    let lanes = params.flat_map(|&param| context.seen.lanes(id, param));
    let input =
        Input::new(module, id, lanes.map(|seen| *seen.get(occurrence)?).collect::<Option<_>>()?);
    Some(edit(move |file| {
        file.module.functions.iter_mut().for_each(|(other, function)| {
            function.linkage = if other == id { Linkage::Exported } else { Linkage::Internal }
        });
        file.runs = vec![(input.clone(), None)];
        Some(())
    }))
}

pub(super) fn enter_callees(context: &Context<'_>) -> Vec<Edit> {
    let calls = context
        .file
        .module
        .functions
        .keys()
        .flat_map(|id| (0..CALLS).map(move |occurrence| (id, occurrence)));
    calls
        .filter(|&call| context.entry.is_some_and(|entry| call != (entry, 0)))
        .filter_map(|(id, occurrence)| enter(context, id, occurrence))
        .collect()
}

/// Makes the function return only `value`: just before `before` if that is given, and otherwise at
/// each existing return.
fn expose(id: FuncId, value: Value, before: Option<Inst>) -> Edit {
    edit(move |file| {
        let function = &mut file.module.functions[id];
        function.set_result_types(&[function.ty(value)]);
        let returns: Vec<Inst> =
            function.insts().filter(|&inst| function.op(inst) == Op::Return).collect();
        let Some(inst) = before else {
            returns.into_iter().for_each(|inst| function.rewrite(inst, Op::Return, &[value], &[]));
            return Some(());
        };
        let block = function.block_of(inst)?;
        for other in returns {
            return_zeros(function, function.block_of(other)?);
        }
        let position = function.body(block).iter().position(|&other| other == inst);
        function.split_block(block, position.unwrap_or(function.body(block).len()));
        function.terminate(block, Op::Return, &[value], &[]);
        function.remove_unreachable_blocks();
        Some(())
    })
}

/// The first instruction after `inst` in its block that is not a Φ.
fn next(function: &Function, inst: Inst) -> Option<Inst> {
    let mut rest =
        function.block_insts(function.block_of(inst)?).skip_while(|&other| other != inst).skip(1);
    rest.find(|&other| function.op(other) != Op::Phi)
}

/// Returns the value that blame found to be wrong, which makes everything after it unnecessary.
pub(super) fn expose_wrong_value(context: &Context<'_>) -> Vec<Edit> {
    let module = &context.file.module;
    let Some((wrong, id)) = context
        .failure
        .and_then(|failure| failure.wrong_value.as_ref())
        .and_then(|wrong| Some((wrong, module.function_named(&wrong.function)?)))
    else {
        return Vec::new();
    };
    // Blame may name an SSA version such as `x.2`, where the case has only the variable `x`.
    let (function, name) = (&module.functions[id], wrong.name.trim_start_matches('%'));
    let is_named = |value: &&Value| {
        function.label(**value).is_some_and(|label| {
            label == name || name.rsplit_once('.').is_some_and(|(stem, _)| stem == label)
        })
    };
    let Some(&value) = function.insts().flat_map(|inst| function.results(inst)).find(is_named)
    else {
        return Vec::new();
    };
    let reader = function
        .insts()
        .find(|&inst| function.op(inst) != Op::Phi && function.operands(inst).contains(&value));
    let then = |before: Option<Inst>| -> Option<Edit> {
        let (entering, exposing) = (
            if context.entry == Some(id) { None } else { Some(enter(context, id, 0)?) },
            expose(id, value, before),
        );
        Some(Box::new(move |draft| {
            entering.as_ref().map_or(Some(()), |enter| enter(draft)).and_then(|()| exposing(draft))
        }))
    };
    let soonest = if wrong.right_before == 0 { reader } else { None };
    [soonest, function.definition(value).and_then(|inst| next(function, inst))]
        .into_iter()
        .filter_map(then)
        .collect()
}

pub(super) fn expose_each_value(context: &Context<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (id, function, inst) in context.insts().filter(|&(id, ..)| context.entry == Some(id)) {
        for &value in
            function.data_results(inst).iter().filter(|&&value| function.ty(value) != Type::Ptr)
        {
            // Finding the next instruction takes a scan, so it waits until the edit is tried.
            let at_once: Edit = Box::new(move |draft| {
                expose(id, value, next(&draft.file.module.functions[id], inst))(draft)
            });
            edits.extend([at_once, expose(id, value, None)]);
        }
    }
    edits
}

/// Makes internal an export that no input names, so that it can be removed if it is unused.
pub(super) fn drop_exports(context: &Context<'_>) -> Vec<Edit> {
    let module = &context.file.module;
    let is_spare = |&symbol: &Symbol| {
        module.linkage(symbol) == Linkage::Exported
            && context.file.runs.iter().all(|(input, _)| input.function != *module.name(symbol))
    };
    let hide = |symbol: Symbol| {
        edit(move |file| {
            match symbol {
                Symbol::Function(id) => file.module.functions[id].linkage = Linkage::Internal,
                Symbol::Global(id) => file.module.globals[id].linkage = Linkage::Internal,
            }
            Some(())
        })
    };
    module.symbols().filter(is_spare).map(hide).collect()
}

/// Removes a symbol that no export leads to. Such symbols remain when tidying would lose the failure.
pub(super) fn drop_symbols(context: &Context<'_>) -> Vec<Edit> {
    let module = &context.file.module;
    let exports = module.symbols().filter(|&symbol| module.linkage(symbol) == Linkage::Exported);
    let used: FxHashSet<Symbol> = module.reached_from(exports).into_iter().collect();
    let drop = |symbol: Symbol| -> Edit {
        Box::new(move |draft| draft.dropped.insert(symbol).then_some(()))
    };
    module.symbols().filter(|symbol| !used.contains(symbol)).map(drop).collect()
}

/// The calls that name one function, each with its caller.
type Calls = Arc<Vec<(FuncId, Inst)>>;

fn calls_by_callee(context: &Context<'_>) -> FxHashMap<FuncId, Calls> {
    let mut calls: FxHashMap<FuncId, Calls> = FxHashMap::default();
    for (id, function, inst) in context.insts() {
        if function.op(inst).is_call()
            && let Some(callee) = function.as_function(function.operands(inst)[0])
        {
            Arc::make_mut(calls.entry(callee).or_default()).push((id, inst));
        }
    }
    calls
}

/// Applies `change` to the operands and results of each of `calls`.
fn each_call(
    draft: &mut Draft,
    calls: &Calls,
    change: impl Fn(&mut Function, &mut Batch, &mut Vec<Value>, &mut Vec<Value>),
) {
    for &(caller, call) in calls.iter() {
        let (function, batch) = draft.function(caller);
        let (mut operands, mut results) =
            (function.operands(call).to_vec(), function.results(call).to_vec());
        change(function, batch, &mut operands, &mut results);
        function.rewrite(call, function.op(call), &operands, &results);
    }
}

/// Removes parameters from last to first, so that each edit leaves the others' indices valid.
pub(super) fn drop_parameters(context: &Context<'_>) -> Vec<Edit> {
    let (calls, mut edits) = (calls_by_callee(context), Vec::<Edit>::new());
    for (id, function) in context.file.module.functions.iter() {
        for (index, &param) in function.data_params().iter().enumerate().rev() {
            let bits = context.seen.lanes(id, param)[0].first().copied().flatten();
            let start: usize = function.param_types().take(index).map(Type::lane_count).sum();
            let count = function.ty(param).lane_count();
            let (calls, name) =
                (calls.get(&id).cloned().unwrap_or_default(), function.name.clone());
            edits.push(Box::new(move |draft| {
                let (function, batch) = draft.function(id);
                function.remove_param(index);
                batch.unassign(param, constant(function, function.ty(param), bits));
                for (input, _) in
                    draft.file.runs.iter_mut().filter(|(input, _)| input.function == name)
                {
                    input.arguments.drain(start..start + count);
                }
                each_call(draft, &calls, |_, _, operands, _| _ = operands.remove(index + 1));
                Some(())
            }));
        }
    }
    edits
}

pub(super) fn drop_results(context: &Context<'_>) -> Vec<Edit> {
    let calls = calls_by_callee(context);
    let drop_one = |(id, index): (FuncId, usize)| -> Edit {
        let calls = calls.get(&id).cloned().unwrap_or_default();
        Box::new(move |draft| {
            let function = &mut draft.file.module.functions[id];
            let mut types = function.result_types().to_vec();
            types.remove(index);
            function.set_result_types(&types);
            for inst in function
                .insts()
                .filter(|&inst| function.op(inst) == Op::Return)
                .collect::<Vec<Inst>>()
            {
                let mut operands = function.operands(inst).to_vec();
                operands.remove(index);
                function.rewrite(inst, Op::Return, &operands, &[]);
            }
            each_call(draft, &calls, |function, batch, _, results| {
                let result = results.remove(index);
                batch.unassign(result, constant(function, function.ty(result), None));
            });
            Some(())
        })
    };
    let functions = context.file.module.functions.iter();
    functions
        .flat_map(|(id, function)| {
            (0..function.result_types().len()).rev().map(move |index| (id, index))
        })
        .map(drop_one)
        .collect()
}

/// Zeroes a global or drops its second half. Also removes unused symbols, even if dead code must stay.
pub(super) fn simplify_data(context: &Context<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (id, global) in context.file.module.globals.iter() {
        let size = global.size() as u32;
        let set = move |data: Vec<Datum>| {
            edit(move |file| {
                file.module.globals[id].data.clone_from(&data);
                Some(())
            })
        };
        edits.extend(
            [
                vec![Datum::Zero(size)],
                global.data[..global.data.len() / 2].to_vec(),
                vec![Datum::Zero(size / 2)],
            ]
            .map(set),
        );
    }
    edits.push(edit(|file| {
        remove_unused_symbols(&mut file.module);
        Some(())
    }));
    edits
}
