//! Lowers exception edges, classes and pure calls to operations that the back end accepts. This is the
//! last stage in graph form.
//!
//! Unwinding costs code after each call, so only the functions that may run under a handler get it. The
//! call graph says which those are.

use cranelift_entity::EntitySet;
use phizz_ir::{Claims, Form, FuncId, Module};

use crate::analysis::{CallGraph, ModuleAnalyses, Scheduler};
use crate::construct::{Construction, construct};
use crate::plant::{self, Bug, planted};

pub const STAGE: &str = "lower";

/// Lowers a module that is in graph form, and leaves it in graph form.
pub fn lower(module: &mut Module, analyses: &mut ModuleAnalyses) {
    if !module.is_high_level() {
        return;
    }
    let _others = plant::confine(STAGE);
    module.lower_high_level(Claims::Dropped, &under_handlers(module), Scheduler::sort);
    for (id, function) in
        module.functions.iter_mut().filter(|(_, function)| function.form() == Form::Ordered)
    {
        construct(function, Construction::Frontiers, &mut analyses[id]);
    }
}

fn under_handlers(module: &Module) -> EntitySet<FuncId> {
    let (graph, mut found, mut pending) = (CallGraph::of(module), EntitySet::new(), Vec::new());
    for (id, function) in module.functions.iter() {
        pending.extend(
            graph
                .calls(id)
                .filter(|&(call, _)| function.is_caught(call))
                .flat_map(|(_, callees)| callees),
        );
    }
    while let Some(id) = pending.pop() {
        if found.insert(id) && !planted(Bug::OneFrameUnwound) {
            pending.extend(graph.callees(id));
        }
    }
    found
}
