//! Recasts the two modules into ones that induction can follow side by side.
//!
//! [Calls] are inlined until the two sides make the same ones, and the contents of stack slots become
//! [variables](scalars). The original may only become more defined by this, and the edit only less so. So a
//! proof about the recast modules is one about those that were given.

mod addresses;
mod builtins;
mod calls;
mod classes;
mod clones;
mod copies;
mod frames;
mod idioms;
mod inline;
mod library;
mod pointers;
mod recursion;
mod scalars;
mod uses;

use std::borrow::Cow;
use std::sync::Arc;

pub(super) use calls::{Bodies, Inlining};
pub(super) use classes::{with_tables, without_idle_classes};
pub(super) use clones::with_clones;
use cranelift_entity::PrimaryMap;
pub(super) use frames::{Frame, frames};
use phizz_interpreter::Orderer;
use phizz_ir::{
    Bulk, Conduct, FiniteLoops, Form, FuncId, Function, Linkage, Module, Op, Semantics, Symbol,
};
pub(super) use recursion::with_loops;
use rustc_hash::{FxHashMap, FxHashSet};
use scalars::Plan;
pub(super) use uses::is_secret;

use super::claims::both;
use super::conduct::Promises;
use super::pairing::{AFTER, BEFORE};
use super::survey::evident;

/// A pointer in one slot hides the slot that it points to, until that has become a variable. Deeper chains of such
/// pointers than this stay in memory.
const ROUNDS: usize = 5;

pub(super) struct Recast {
    pub(super) modules: [Module; 2],
    /// The [`Bodies`] of each of the original's functions, by name.
    pub(super) bodies: FxHashMap<Arc<str>, Bodies>,
    /// Whether the edit calls an internal function that the original has too, or the original one that is recursive.
    pub(super) can_inline_more: bool,
}

/// The edit must have no effects that [race](super::races), since only one order of them is kept.
pub(super) fn recast(modules: [&Module; 2], inlining: Inlining) -> Recast {
    let mut ordered = modules.map(in_order);
    let fills =
        |module: &Module| module.functions.values().any(|it| it.notes.bulk == Some(Bulk::Fill));
    for module in ordered.iter_mut().filter(|module| fills(module)) {
        builtins::expand_fills(module.to_mut());
    }
    let sources = with_variables(ordered.each_ref().map(|module| &**module));
    let sources @ [original, edit] = sources.each_ref().map(|module| &**module);
    let (mut recast, mut bodies) = (sources.map(Module::clone), FxHashMap::default());
    let (promises, mut conducts) = (Promises::of(edit), None);
    for (id, function) in edit.functions.iter() {
        let old = original.function_named(&function.name);
        let is_apart = |&old: &FuncId| {
            function.notes.is_judged_apart
                && !function.notes.is_declared
                && original.functions[old].notes.is_judged_apart
                && calls::has_counterpart(original, function)
        };
        if let Some(old) = old.filter(is_apart) {
            let conducts = conducts.get_or_insert_with(|| evident(original));
            let declaration = declaration(original, old, conducts);
            (recast[BEFORE].functions[old], recast[AFTER].functions[id]) =
                (declaration.clone(), declaration);
            continue;
        }
        let is_wanted = |callee: &Function| {
            !calls::has_counterpart(original, callee)
                || inlining == Inlining::Internal && calls::is_internal(callee)
        };
        if let Some(inlined) = calls::inline_in_edit(edit, id, promises.as_ref(), is_wanted) {
            recast[AFTER].functions[id] = inlined;
        }
        let edited = &recast[AFTER].functions[id];
        if let Some(old) = old
            && let Some((inlined, own)) = calls::inline_in_original(sources, old, edited, inlining)
        {
            recast[BEFORE].functions[old] = inlined;
            bodies.insert(function.name.clone(), own);
        }
    }
    let edit = recast[AFTER].part(roots(&recast[AFTER]));
    // What the edit declares is checked against the original's declaration, used or not.
    let declared = FxHashSet::from_iter(
        edit.symbols().filter(|&it| edit.notes(it).is_declared).map(|it| edit.name(it)),
    );
    let original = &recast[BEFORE];
    let namesakes = original
        .symbols()
        .filter(|&it| original.notes(it).is_declared && declared.contains(original.name(it)));
    let used = [original.part(roots(original).chain(namesakes)), edit];
    let mut modules = with_variables(used.each_ref()).map(Cow::into_owned);
    if modules[BEFORE].semantics == Semantics::Llvm {
        if copies::expand_copies(&mut modules) {
            modules = with_variables(modules.each_ref()).map(Cow::into_owned);
        }
        idioms::expand_idioms(&mut modules);
        addresses::keep_apart(&mut modules);
        builtins::add_checks(&mut modules[BEFORE]);
    }
    let is_open = |function: &Function| {
        calls::is_internal(function) && !function.notes.is_declared && !function.notes.is_library
    };
    let calls_itself =
        modules[BEFORE].functions.keys().any(|id| calls::is_recursive(&modules[BEFORE], id));
    let can_inline_more = modules[AFTER].functions.values().any(is_open) || calls_itself;
    Recast { modules, bodies, can_inline_more }
}

/// The symbols that can be used without being named in the module.
pub(super) fn roots(module: &Module) -> impl Iterator<Item = Symbol> {
    module.symbols().filter(|&symbol| {
        module.linkage(symbol) == Linkage::Exported || module.notes(symbol).acts_unseen
    })
}

/// A [declaration] of each function that is `named`, and that the original leaves to be judged apart.
pub(super) fn declarations(
    original: &Module,
    named: &FxHashSet<Arc<str>>,
) -> FxHashMap<Arc<str>, Function> {
    if named.is_empty() {
        return FxHashMap::default();
    }
    let standard = with_standard_conduct(original);
    let [original, _] = with_variables([&standard, &Module::default()]).map(Cow::into_owned);
    let (conducts, functions) = (evident(&original), original.functions.iter());
    functions
        .filter(|(_, function)| function.notes.is_judged_apart && named.contains(&function.name))
        .map(|(id, function)| (function.name.clone(), declaration(&original, id, &conducts)))
        .collect()
}

/// The original, with the promises that it may be taken to make of other modules' functions.
pub(super) fn with_standard_conduct(original: &Module) -> Cow<'_, Module> {
    let mut module = Cow::Borrowed(original);
    for (id, function) in original.functions.iter().filter(|(_, it)| it.notes.is_declared) {
        if let Some(standard) = library::standard_conduct(function) {
            module.to_mut().functions[id].notes.conduct = both(&function.notes.conduct, &standard);
        }
    }
    module
}

/// Declares the original's `id`, with all that it promises or evidently keeps to. A proof for any such function holds
/// for the one that the original has.
fn declaration(original: &Module, id: FuncId, evident: &PrimaryMap<FuncId, Conduct>) -> Function {
    let own = &original.functions[id];
    let params = Vec::from_iter(own.param_types());
    let mut declared = Function::new(&own.name, &params, own.result_types());
    declared.terminate(declared.cfg().entry(), Op::Unreachable, &[], &[]);
    let notes = &mut *declared.notes;
    (notes.is_declared, notes.line, notes.alignment) = (true, own.notes.line, own.notes.alignment);
    notes.is_mergeable = own.notes.is_mergeable;
    notes.is_judged_apart = true;
    notes.conduct =
        Conduct { finite_loops: FiniteLoops::None, ..both(&own.notes.conduct, &evident[id]) };
    declared
}

fn in_order(module: &Module) -> Cow<'_, Module> {
    let mut ordered = Cow::Borrowed(module);
    for (id, _) in module.functions.iter().filter(|(_, function)| function.form() == Form::Graph) {
        let function = &mut ordered.to_mut().functions[id];
        Orderer::sort(function);
        function.drop_memory();
    }
    ordered
}

/// Turns slots into [variables](scalars). The modules must be in ordered form.
pub(super) fn with_variables(modules: [&Module; 2]) -> [Cow<'_, Module>; 2] {
    let (mut changed, semantics) = (modules.map(Cow::Borrowed), modules[BEFORE].semantics);
    // Fresh memory in Cranelift IR is not unset, as a fresh variable is.
    if semantics == Semantics::Cranelift {
        return changed;
    }
    let with_slots = modules.map(|module| {
        let functions = module.functions.iter().filter(|(_, function)| function.slots().len() > 0);
        FxHashMap::from_iter(functions.map(|(id, function)| (&function.name, id)))
    });
    let unpaired = with_slots[AFTER].keys().filter(|name| !with_slots[BEFORE].contains_key(*name));
    for name in with_slots[BEFORE].keys().chain(unpaired) {
        let ids = with_slots.each_ref().map(|ids| ids.get(name).copied());
        for _ in 0..ROUNDS {
            let functions = [BEFORE, AFTER].map(|side| Some(&changed[side].functions[ids[side]?]));
            let mut plans = functions.map(|function| Some(Plan::of(function?, semantics)));
            // Slots that correspond as they are must not be made to differ.
            if let ([Some(old), Some(new)], [Some(ours), Some(theirs)]) = (functions, &mut plans)
                && old.slots().eq(new.slots())
            {
                ours.spare(theirs);
                theirs.spare(ours);
            }
            if plans.iter().flatten().all(Plan::is_empty) {
                break;
            }
            for ((module, id), plan) in changed.iter_mut().zip(ids).zip(plans) {
                if let Some((id, plan)) = id.zip(plan).filter(|(_, plan)| !plan.is_empty()) {
                    plan.carry_out(&mut module.to_mut().functions[id]);
                }
            }
        }
    }
    changed
}
