//! Inlines calls. This helps when a failure in a callee depends on the pointers that its caller passes.

use phizz_ir::{Form, FuncId, Function, Inst, Value};

use super::{Batch, Context, Edit, edit};

/// Replaces a call with a copy of its callee, which may then be removed as unused.
pub(super) fn inline_calls(context: &Context<'_>) -> Vec<Edit> {
    let edit = |(id, function, call): (FuncId, &Function, Inst)| {
        let callee = *function.operands(call).first().filter(|_| function.op(call).is_call())?;
        let callee = function.as_function(callee)?;
        Some(edit(move |file| {
            let callee = file.module.functions[callee].clone();
            inline(&mut file.module.functions[id], call, &callee)
        }))
    };
    context.insts().filter_map(edit).collect()
}

fn inline(function: &mut Function, call: Inst, callee: &Function) -> Option<()> {
    let (block, arguments, results) = (
        function.block_of(call)?,
        function.operands(call)[1..].to_vec(),
        function.results(call).to_vec(),
    );
    let fits = callee.param_types().eq(arguments.iter().map(|&value| function.ty(value)))
        && callee.result_types().len() == results.len();
    if !fits || callee.form() != Form::Ordered {
        return None;
    }
    let tail =
        function.split_block(block, function.body(block).iter().position(|&inst| inst == call)?);
    let merged: Vec<Value> = results.iter().map(|&result| function.add_version(result)).collect();
    let mut batch = Batch::new(function);
    batch.replace(function, call, &merged)?;
    batch.apply(function);
    function.graft(callee, (block, &arguments), (tail, &merged));

    // The call and the return are now jumps. Merge them away, or the case would be no smaller.
    function.merge_across(function.cfg().out_edges(block)[0]);
    if let &[leaving] = function.cfg().in_edges(tail) {
        function.merge_across(leaving);
    }
    Some(())
}
