//! Cuts a module down to one function, so that a pipeline can quickly show each step that it takes there.
//!
//! The excerpt is made so that the passes will likely treat the function as they did in the whole module. No verdict
//! rests on that.

use phizz_llvm::{
    Attribute, Function, GlobalKind, Linkage, Module, Name, Part, PartMut, Value, Walk,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// What a declaration may not have.
const OF_DEFINITIONS: [&str; 5] = ["comdat", "personality", "prefix", "prologue", "gc"];

/// Keeps the symbols that are `roots`, and all that they lead to. A function that `is_outside` is only declared, with
/// the attributes that the passes inferred for it in `edit`.
pub(crate) fn excerpt(
    [original, edit]: [&Module; 2],
    is_root: impl Fn(&Name) -> bool,
    is_outside: impl Fn(&Name) -> bool,
) -> Module {
    // Extra arguments are passed to a declaration in another way than to a definition.
    let edited = edit.functions.iter().filter(|it| is_outside(&it.name) && !it.is_variadic);
    let mut declared = FxHashMap::from_iter(edited.map(|it| (&it.name, declaration(edit, it))));
    // What is claimed of the result would have to be proved at each call.
    for function in &original.functions {
        declared.entry(&function.name).and_modify(|it| it.leading.clone_from(&function.leading));
    }
    let functions = original.functions.iter().map(|it| declared.get(&it.name).unwrap_or(it));
    let mut mentions = FxHashMap::from_iter(functions.clone().map(|it| (&it.name, symbols_in(it))));
    mentions.extend(original.globals.iter().map(|global| (&global.name, symbols_in(global))));

    let mut pending = Vec::from_iter(mentions.keys().copied().filter(|name| is_root(name)));
    let mut kept = FxHashSet::default();
    while let Some(name) = pending.pop() {
        if kept.insert(name) {
            pending.extend(mentions.remove(name).unwrap_or_default());
        }
    }
    let mut globals = original.globals.clone();
    globals.retain(|global| kept.contains(&global.name));
    // The functions that are left out may write any variable.
    for global in globals.iter_mut().filter(|global| global.kind == GlobalKind::Variable) {
        if matches!(global.linkage, Linkage::Internal | Linkage::Private) {
            global.linkage = Linkage::External;
        }
    }
    Module {
        functions: functions.filter(|function| kept.contains(&function.name)).cloned().collect(),
        globals,
        data_layout: edit.data_layout.clone(),
        triple: edit.triple.clone(),
        types: original.types.clone(),
        comdats: original.comdats.clone(),
        attribute_groups: original.attribute_groups.clone(),
        named_metadata: original.named_metadata.clone(),
        metadata: original.metadata.clone(),
        has_typed_pointers: original.has_typed_pointers,
        ..Module::default()
    }
}

fn symbols_in(definition: &impl Walk) -> Vec<&Name> {
    let mut symbols = Vec::new();
    definition.walk(&mut |part| {
        if let Part::Operand(operand) = part
            && let Value::Global(name) | Value::Marked(_, name) = &operand.value
        {
            symbols.push(name);
        }
    });
    symbols
}

/// Declares `function` in words that mean the same in any module.
fn declaration(module: &Module, function: &Function) -> Function {
    let mut declared = Function {
        name: function.name.clone(),
        linkage: Linkage::External,
        leading: Vec::new(),
        result: function.result.clone(),
        parameters: function.parameters.clone(),
        trailing: function.trailing.clone(),
        attachments: Vec::new(),
        blocks: Vec::new(),
        use_orders: Vec::new(),
        ..*function
    };
    let is_allowed = |attribute: &&Attribute| !OF_DEFINITIONS.contains(&attribute.keyword());
    declared.walk_mut(&mut |part| {
        if let PartMut::Attributes(list) = part {
            *list = module.expand(list).filter(is_allowed).cloned().collect();
        }
    });
    declared
}
