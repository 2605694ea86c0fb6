//! `cha`: class hierarchy analysis (Dean, Grove and Chambers, "Optimization of Object-Oriented Programs Using Static
//! Class Hierarchy Analysis"). A method that no subclass overrides is known from the class that is named.
//!
//! Classes are internal, so the module has every subclass that there is.

use phizz_ir::{GlobalId, Module};

use super::devirtualize::devirtualize;
use crate::plant::{Bug, planted};

crate::rewrite_kinds! {
    NEVER_OVERRIDDEN "method that is never overridden";
}

pub(super) fn run(module: &mut Module) {
    let may_be = |module: &Module, class: GlobalId, declared: GlobalId| {
        let parent = module.globals[class].class.as_ref().and_then(|class| class.parent);
        class == declared || parent == Some(declared) || !planted(Bug::GrandchildMissed)
    };
    if module.classes().next().is_some() {
        devirtualize(module, module.functions.keys(), may_be, NEVER_OVERRIDDEN);
    }
}
