//! Steps that remove whole definitions.

use phizz_llvm::rules::{Uses, callee, is_intrinsic};
use phizz_llvm::{Function, Instruction, Linkage, Name, Op, PartMut, Value, Walk};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::llvm::mend::{self, StandIn, Substitution};
use crate::llvm::{Case, Sites};

/// Turns a function into a declaration.
pub(super) fn bodies(Case { module, .. }: &mut Case, sites: &mut Sites) {
    for function in &mut module.functions {
        if !function.is_declaration() && sites.next_is_chosen() {
            function.blocks.clear();
            function.attachments.clear();
            function.linkage = Linkage::External;
            function.trailing.retain(|attribute| {
                !matches!(attribute.keyword(), "comdat" | "personality" | "prefix" | "prologue")
            });
        }
    }
}

/// Turns a global into a declaration. One such as `@llvm.used` is nothing without its contents.
pub(super) fn initializers(Case { module, .. }: &mut Case, sites: &mut Sites) {
    for index in (0..module.globals.len()).rev() {
        let global = &module.globals[index];
        if global.value.is_none() || !sites.next_is_chosen() {
            continue;
        } else if is_intrinsic(&global.name) {
            module.globals.remove(index);
        } else {
            mend::declare_global(module, index);
        }
    }
}

pub(super) fn linkages(Case { module, .. }: &mut Case, sites: &mut Sites) {
    let functions = module.functions.iter_mut().map(|function| &mut function.linkage);
    for linkage in module.globals.iter_mut().map(|global| &mut global.linkage).chain(functions) {
        if !matches!(linkage, Linkage::External | Linkage::Appending) && sites.next_is_chosen() {
            *linkage = Linkage::External;
        }
    }
}

/// Moves a function of one block into its only caller.
pub(super) fn inlining(Case { module, .. }: &mut Case, sites: &mut Sites) {
    if module.has_debug_information() {
        return;
    }
    let uses = Uses::of(module);
    let is_simple = |function: &&Function| {
        function.blocks.len() == 1
            && function
                .instructions()
                .all(|instruction| !matches!(instruction.op, Op::Resume(_) | Op::Invoke { .. }))
            && !function.is_variadic
            && uses.count(&function.name) == 1
            && uses.may_retype(function)
    };
    let chosen = module.functions.iter().filter(is_simple).filter(|_| sites.next_is_chosen());
    let mut callees =
        FxHashMap::from_iter(chosen.map(|function| (function.name.clone(), function.clone())));
    let mut inlined = Vec::new();
    for caller in &mut module.functions {
        // A function that takes in another stays, since the copy of it would be out of date.
        let own = callees.remove(&caller.name);
        let (count, mut results) = (inlined.len(), Substitution::default());
        let mut names = caller.fresh_names();
        for block in &mut caller.blocks {
            for instruction in std::mem::take(&mut block.instructions) {
                match &instruction.op {
                    Op::Call(call)
                        if let Some(function) =
                            callee(call).and_then(|name| callees.remove(name)) =>
                    {
                        inlined.push(function.name.clone());
                        block.instructions.extend(body_at(
                            &instruction,
                            function,
                            &mut names,
                            &mut results,
                        ));
                    }
                    _ => block.instructions.push(instruction),
                }
            }
        }
        if inlined.len() > count {
            results.apply(caller);
            mend::function(caller, StandIn::Zero);
        } else {
            callees.extend(own.map(|function| (function.name.clone(), function)));
        }
    }
    let inlined = FxHashSet::from_iter(inlined);
    module.functions.retain(|function| !inlined.contains(&function.name));
}

/// The instructions of `function`, renamed for the place of `site`. What it returns goes into `results`.
fn body_at(
    site: &Instruction,
    mut function: Function,
    names: &mut impl Iterator<Item = Name>,
    results: &mut Substitution,
) -> Vec<Instruction> {
    let arguments = site
        .op
        .call()
        .into_iter()
        .flat_map(|call| &call.arguments)
        .map(|argument| argument.operand.value.clone());
    let mut values = FxHashMap::from_iter(
        function.parameters.iter().map(|parameter| parameter.name.clone()).zip(arguments),
    );
    let mut body = function.blocks.remove(0).instructions;
    for (result, name) in body.iter_mut().flat_map(|instruction| &mut instruction.result).zip(names)
    {
        values.insert(std::mem::replace(result, name.clone()), Value::Local(name));
    }
    body.walk_mut(&mut |part| {
        if let PartMut::Operand(operand) = part
            && let Value::Local(name) = &operand.value
            && let Some(value) = values.get(name)
        {
            operand.value = value.clone();
        }
    });
    if let (Some(name), Some(Op::Ret(Some(returned)))) =
        (&site.result, body.pop().map(|last| last.op))
    {
        results.add(name, &returned.value);
    }
    body
}
