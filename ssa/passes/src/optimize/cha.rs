//! `cha`: calls a method directly if no subclass overrides it. This is class hierarchy analysis (Dean,
//! Grove and Chambers, "Optimization of Object-Oriented Programs Using Static Class Hierarchy
//! Analysis").
//!
//! It is sound because classes are internal, so the module holds every subclass that exists.

use phizz_ir::{GlobalId, Module};

use super::devirtualize::devirtualize;
use crate::analysis::ModuleAnalyses;
use crate::plant::{Bug, planted};

crate::rewrite_kinds! {
    NEVER_OVERRIDDEN "method that is never overridden";
}

pub(super) fn run(module: &mut Module, _: &mut ModuleAnalyses) {
    let may_be = |module: &Module, class: GlobalId, declared: GlobalId| {
        let parent = module.globals[class].class.as_ref().and_then(|class| class.parent);
        class == declared || parent == Some(declared) || !planted(Bug::GrandchildMissed)
    };
    if module.classes().next().is_some() {
        devirtualize(module, module.functions.keys(), may_be, NEVER_OVERRIDDEN);
    }
}
