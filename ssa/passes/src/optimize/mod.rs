//! The optimizer's passes.
//!
//! To add one, write its file and give it a row in [`PASSES`]: it is then listed, fuzzed and blamed
//! like the rest. A pass takes any verified graph, unreachable blocks included, and leaves one, so
//! every order of passes is legal.

mod branch_fold;
mod const_prop;
mod copy_prop;
mod dce;
pub mod fold;
mod gvn;
mod phi_simplify;
mod split_edges;
mod substitution;

use phizz_ir::Function;
pub use split_edges::split_critical_edges;

use crate::analysis::Analyses;
use crate::rules::Rule;

/// A transform from graph form to graph form.
#[derive(Clone, Copy)]
pub struct Pass {
    pub name: &'static str,
    pub summary: &'static str,
    pub rules: &'static [Rule],
    pub run: &'static (dyn Fn(&mut Function, &mut Analyses) + Sync),
}

impl std::fmt::Debug for Pass {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

pub const PASSES: &[Pass] = &[
    Pass {
        name: "phi-simplify",
        summary: "Replaces a Φ that merges only one value, besides itself, by that value",
        rules: phi_simplify::RULES,
        run: &phi_simplify::run,
    },
    Pass {
        name: "const-prop",
        summary: "Computes what constants decide, and drops checks that they satisfy",
        rules: const_prop::RULES,
        run: &const_prop::run,
    },
    Pass {
        name: "copy-prop",
        summary: "Replaces a copy by its source",
        rules: copy_prop::RULES,
        run: &copy_prop::run,
    },
    Pass {
        name: "branch-fold",
        summary: "Folds branches that go only one way, and removes unreachable blocks",
        rules: branch_fold::RULES,
        run: &branch_fold::run,
    },
    Pass {
        name: "gvn",
        summary: "Reuses a dominating computation, load or check of the same thing",
        rules: gvn::RULES,
        run: &gvn::run,
    },
    Pass {
        name: "dce",
        summary: "Removes what no effect depends on",
        rules: dce::RULES,
        run: &dce::run,
    },
    SPLIT_EDGES,
];

pub const SPLIT_EDGES: Pass = Pass {
    name: "split-edges",
    summary: "Puts an empty block on each critical edge",
    rules: &[],
    run: &|function, _| split_critical_edges(function),
};
