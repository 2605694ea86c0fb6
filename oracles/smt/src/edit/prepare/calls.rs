//! Guesses which calls to inline, so that the two sides come to make the same ones.
//!
//! A wrong guess can lose a proof, but inlining never changes what is proved.

use std::collections::BTreeMap;
use std::sync::Arc;

use phizz_ir::{Block, FuncId, Function, Inst, Linkage, Module, Op};
use rustc_hash::FxHashMap;

use super::inline::{Manner, fits, initialized, inline, keeps_its_slots};
use crate::edit::claims::own_callee;
use crate::edit::conduct::Promises;

/// Inlining stops once a function has this many instructions.
const LARGEST: usize = 8_000;
/// An optimizer is not expected to shrink a callee to less than this fraction, apart from a small one.
const SHRINKAGE: usize = 12;
const SMALL: usize = 400;

/// Which calls are inlined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::edit) enum Inlining {
    /// Those that the other side seems to have lost.
    Needed,
    /// Also every call of an internal function, since an edit may fit one to its callers.
    Internal,
}

/// For each call that the original may make or step into, where the copy of its callee starts.
pub(in crate::edit) type Bodies = FxHashMap<Inst, Block>;

/// How many calls a function has of each name.
type Counts = FxHashMap<Arc<str>, usize>;

/// The calls of one function that may yet be inlined, each with the callees that it was copied out of.
struct Sites<'a> {
    module: &'a Module,
    function: Function,
    open: BTreeMap<FuncId, Vec<(Inst, Vec<FuncId>)>>,
    size: usize,
    has_changed: bool,
}

/// Inlines each call in the edit's `id` of a function that `is_wanted`.
pub(super) fn inline_in_edit(
    edit: &Module,
    id: FuncId,
    promises: Option<&Promises<'_>>,
    is_wanted: impl Fn(&Function) -> bool,
) -> Option<Function> {
    let mut sites = Sites::new(edit, id);
    let is_safe = |callee: FuncId| {
        let function = &edit.functions[callee];
        is_wanted(function)
            && function.restricted.is_empty()
            && keeps_its_slots(function)
            && !is_recursive(edit, callee)
    };
    while let Some(callee) = sites.open.keys().copied().find(|&callee| is_safe(callee)) {
        let is_evident = |function: &Function, call: Inst| {
            promises.is_none_or(|promises| promises.are_evident(function, call, callee))
        };
        sites.inline_all(callee, Manner::InEdit, is_evident, &mut Bodies::default());
    }
    sites.has_changed.then_some(sites.function)
}

/// Inlines each callee of the original's `id` of which `edit` has another number of calls.
pub(super) fn inline_in_original(
    [original, edited]: [&Module; 2],
    id: FuncId,
    edit: &Function,
    inlining: Inlining,
) -> Option<(Function, Bodies)> {
    let (mut sites, mut bodies) = (Sites::new(original, id), Bodies::default());
    let (theirs, room) = (counts(edited, edit), SHRINKAGE * edit.insts().count() + SMALL);
    loop {
        let ours = counts(original, &sites.function);
        let count = |counts: &Counts, callee: FuncId| {
            counts.get(&original.functions[callee].name).copied().unwrap_or(0)
        };
        let is_lost = |&callee: &FuncId| {
            let function = &original.functions[callee];
            let is_suspect = inlining == Inlining::Internal && is_recursive(original, callee);
            (count(&ours, callee) != count(&theirs, callee) || is_suspect)
                && function.insts().count() <= room
        };
        let Some(callee) = sites.open.keys().copied().find(is_lost) else { break };
        let manner = if count(&theirs, callee) > 0 { Manner::Beside } else { Manner::InOriginal };
        sites.inline_all(callee, manner, |_, _| true, &mut bodies);
    }
    sites.has_changed.then_some((sites.function, bodies))
}

/// Whether the original has a function that can be paired with the edit's `function`.
pub(super) fn has_counterpart(original: &Module, function: &Function) -> bool {
    let namesake = original.function_named(&function.name);
    namesake.is_some_and(|id| original.functions[id].has_signature_of(function))
}

pub(super) fn is_internal(function: &Function) -> bool {
    function.linkage == Linkage::Internal && !function.notes.is_judged_apart
}

pub(super) fn direct_calls<'a>(
    module: &'a Module,
    function: &'a Function,
) -> impl Iterator<Item = (Inst, FuncId)> {
    let calls = function.insts().filter(|&inst| function.op(inst) == Op::Call);
    calls.filter_map(|call| Some((call, own_callee(module, function, call)?)))
}

fn counts(module: &Module, function: &Function) -> Counts {
    let mut counts = Counts::default();
    for (_, callee) in direct_calls(module, function) {
        *counts.entry(module.functions[callee].name.clone()).or_default() += 1;
    }
    counts
}

/// The calls in which the function names itself.
pub(super) fn self_calls(module: &Module, id: FuncId) -> impl Iterator<Item = Inst> {
    let calls = direct_calls(module, &module.functions[id]);
    calls.filter(move |&(_, callee)| callee == id).map(|(call, _)| call)
}

pub(super) fn is_recursive(module: &Module, id: FuncId) -> bool {
    self_calls(module, id).next().is_some()
}

impl<'a> Sites<'a> {
    fn new(module: &'a Module, id: FuncId) -> Sites<'a> {
        let (function, mut open) = (module.functions[id].clone(), BTreeMap::<_, Vec<_>>::new());
        let size = function.insts().count();
        for (call, callee) in direct_calls(module, &function).take_while(|_| size < LARGEST) {
            open.entry(callee).or_default().push((call, Vec::new()));
        }
        Sites { module, size, function, open, has_changed: false }
    }

    /// Inlines those open calls of `id` that are `allowed`, and are not within a copy of it.
    fn inline_all(
        &mut self,
        id: FuncId,
        manner: Manner,
        is_allowed: impl Fn(&Function, Inst) -> bool,
        bodies: &mut Bodies,
    ) {
        let semantics = self.module.semantics;
        let callee = initialized(&self.module.functions[id], semantics);
        let size = callee.insts().count();
        for (call, mut within) in self.open.remove(&id).unwrap_or_default() {
            if within.contains(&id)
                || self.size + size > LARGEST
                || !fits(&self.function, call, &callee, semantics)
                || !is_allowed(&self.function, call)
            {
                continue;
            }
            let inlined = inline(&mut self.function, call, &callee, manner, semantics);
            bodies.extend((manner == Manner::Beside).then_some((call, inlined.body)));
            (self.size, self.has_changed) = (self.size + size, true);
            within.push(id);
            for inner in inlined.calls.into_iter().filter(|&it| self.function.op(it) == Op::Call) {
                if let Some(next) = own_callee(self.module, &self.function, inner) {
                    self.open.entry(next).or_default().push((inner, within.clone()));
                }
            }
        }
    }
}
