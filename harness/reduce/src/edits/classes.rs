//! Simplifies classes, method calls and function attributes.

use phizz_ir::{Constant, FuncId, Function, Inst, Op, Symbol, Type};

use super::{Context, Edit, edit, edit_in_batch, edit_inst};

/// Replaces a method lookup with one of the methods that it may find.
pub(super) fn devirtualize(context: &Context<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (id, function, inst) in context.insts() {
        for (_, method) in function
            .method_of(inst)
            .into_iter()
            .flat_map(|method| context.file.module.overriders(method))
        {
            edits.push(edit_in_batch(id, inst, move |function, batch| {
                let address =
                    function.constant(Type::Ptr, Constant::Symbol(Symbol::Function(method)));
                batch.replace(function, inst, &[address])
            }));
        }
    }
    edits
}

/// Turns a pure call, or an indirect call of a known function, into a plain call. Also removes a
/// function's `pure` and `restrict` attributes.
pub(super) fn drop_attributes(context: &Context<'_>) -> Vec<Edit> {
    let is_special = |&(_, function, inst): &(FuncId, &Function, Inst)| {
        matches!(function.op(inst), Op::CallPure | Op::CallIndirect)
            && function.as_function(function.operands(inst)[0]).is_some()
    };
    let calls = context.insts().filter(is_special).map(|(id, _, inst)| {
        edit_inst(id, inst, move |function| {
            function.set_op(inst, Op::Call);
            Some(())
        })
    });
    let promising = context
        .file
        .module
        .functions
        .iter()
        .filter(|(_, function)| function.is_pure || !function.restricted.is_empty());
    let functions = promising.map(|(id, _)| {
        edit(move |file| {
            let function = &mut file.module.functions[id];
            (function.is_pure, function.restricted) = (false, Vec::new());
            Some(())
        })
    });
    calls.chain(functions).collect()
}

/// Truncates the method table of every class, or replaces one method with another everywhere.
pub(super) fn drop_methods(context: &Context<'_>) -> Vec<Edit> {
    let mut methods =
        Vec::from_iter(context.file.module.classes().flat_map(|(_, class)| class.methods.clone()));
    let longest =
        context.file.module.classes().map(|(_, class)| class.methods.len()).max().unwrap_or(0);
    methods.sort_unstable();
    methods.dedup();
    let pairs = methods.iter().flat_map(|&old| {
        methods.iter().filter(move |&&new| new != old).map(move |&new| (old, new))
    });
    let replacements = pairs.map(|(old, new)| {
        each_class(move |methods| {
            methods.iter_mut().filter(|method| **method == old).for_each(|method| *method = new)
        })
    });
    (0..longest)
        .map(|kept| each_class(move |methods| methods.truncate(kept)))
        .chain(replacements)
        .collect()
}

fn each_class(change: impl Fn(&mut Vec<FuncId>) + Send + Sync + 'static) -> Edit {
    edit(move |file| {
        file.module
            .globals
            .values_mut()
            .filter_map(|global| global.class.as_mut())
            .for_each(|class| change(&mut class.methods));
        Some(())
    })
}
