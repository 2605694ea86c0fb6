//! The optimizer's passes.
//!
//! To add a pass, write its file and give it a row in [`PASSES`]. It is then listed, fuzzed and blamed
//! like the rest. Each pass accepts any verified graph, even one with unreachable blocks, and leaves a
//! verified graph. So every order of passes is legal.

mod branch_fold;
mod cha;
mod clone;
mod combo;
mod cond_eval;
mod conditions;
mod const_prop;
mod copy_prop;
mod dce;
mod devirtualize;
pub mod fold;
pub(crate) mod fold_floats;
mod forward_branches;
mod gvn;
mod if_convert;
mod inline;
mod insert_pi;
mod lcssa;
mod licm;
mod load_store;
mod mem2reg;
mod merge_blocks;
mod phi_simplify;
mod place;
mod pre;
mod ranges;
mod reassociate;
mod rta;
mod sccp;
mod settle;
mod simplify_cfg;
mod split_edges;
mod sroa;
mod sync;
mod tail_recursion;
mod unroll;

use phizz_ir::{Function, Module};
pub use split_edges::split_critical_edges;

use crate::analysis::{Analyses, ModuleAnalyses};
use crate::meter::RewriteKind;
use crate::{plant, rewrite};

/// A transform from graph form to graph form.
#[derive(Clone, Copy)]
pub struct Pass {
    pub name: &'static str,
    pub summary: &'static str,
    pub rewrite_kinds: fn() -> Vec<RewriteKind>,
    pub run: Run,
}

#[derive(Clone, Copy)]
pub enum Run {
    EachFunction(&'static (dyn Fn(&mut Function, &mut Analyses) + Sync)),
    WholeModule(fn(&mut Module, &mut ModuleAnalyses)),
}

impl Pass {
    pub fn apply(self, module: &mut Module, analyses: &mut ModuleAnalyses) {
        let _others = plant::confine(self.name);
        match self.run {
            Run::EachFunction(run) => module
                .functions
                .iter_mut()
                .for_each(|(id, function)| run(function, &mut analyses[id])),
            Run::WholeModule(run) => run(module, analyses),
        }
    }
}

impl std::fmt::Debug for Pass {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

macro_rules! pass {
    ($name:literal, $file:ident, $summary:literal) => {
        Pass {
            name: $name,
            summary: $summary,
            rewrite_kinds: || $file::REWRITE_KINDS.to_vec(),
            run: Run::EachFunction(&$file::run),
        }
    };
}

macro_rules! module_pass {
    ($name:literal, $file:ident, $summary:literal) => {
        Pass {
            name: $name,
            summary: $summary,
            rewrite_kinds: || $file::REWRITE_KINDS.to_vec(),
            run: Run::WholeModule($file::run),
        }
    };
}

/// Every pass, in an order that optimizes well. A file with no settings is compiled in this order.
#[rustfmt::skip]
pub const PASSES: &[Pass] = &[
    module_pass!("cha", cha, "Calls directly a method that no subclass overrides"),
    module_pass!("rta", rta, "Calls directly a method that no class with an object overrides"),
    module_pass!("tail-recursion", tail_recursion, "Turns a function's last call of itself into a loop, with an accumulator if need be"),
    module_pass!("inline", inline, "Replaces a call of a small function by its body"),
    module_pass!("clone", clone, "Propagates constants across calls, and copies a function for the calls that share some"),
    pass!("sroa", sroa, "Cuts a struct or an array on the stack into variables"),
    pass!("mem2reg", mem2reg, "Turns a stack slot that is only loaded and stored into SSA values"),
    pass!("copy-prop", copy_prop, "Replaces a copy by its source"),
    pass!("load-store", load_store, "Removes loads of what is known, and stores that make no difference"),
    pass!("phi-simplify", phi_simplify, "Replaces a Φ, or a cycle of them, that merges only one value by that value"),
    pass!("const-prop", const_prop, "Computes what constants decide, and drops checks that they satisfy"),
    pass!("branch-fold", branch_fold, "Folds branches that go only one way, and removes unreachable blocks"),
    pass!("combo", combo, "Finds constants, dead edges and congruent values together, optimistically"),
    pass!("conditions", conditions, "Folds the tests and checks that a dominating branch or check has settled"),
    pass!("cond-eval", cond_eval, "Threads a path past a branch or a switch that the constants on it decide"),
    pass!("forward-branches", forward_branches, "Sends an edge past a branch that is decided on it, copying the code between"),
    pass!("reassociate", reassociate, "Orders the terms of sums and products, so that they fold, cancel and can be hoisted"),
    pass!("licm", licm, "Hoists out of a loop what is the same on every trip"),
    pass!("lcssa", lcssa, "Passes each value that leaves a loop through a Φ at the exit"),
    pass!("unroll", unroll, "Unrolls small loops, wholly if their trips can be counted"),
    pass!("insert-pi", insert_pi, "Gives each operand of a test a new name on either side of the branch"),
    pass!("sccp", sccp, "Propagates constants and ranges optimistically, along the edges that can run"),
    pass!("ranges", ranges, "Narrows what `sccp` finds, bounds loop counters, and folds what follows"),
    Pass {
        name: "rewrite",
        summary: "Folds constants, applies proved algebraic rules, and removes dead operations",
        rewrite_kinds: rewrite::kinds,
        run: Run::EachFunction(&rewrite::run),
    },
    pass!("gvn", gvn, "Reuses a dominating value, load or check that is congruent, round loops too"),
    pass!("pre", pre, "Computes on the other paths what some have already, and merges it with a Φ"),
    pass!("dce", dce, "Removes what no effect depends on"),
    pass!("merge-blocks", merge_blocks, "Makes one of blocks that do the same things and go to the same place"),
    pass!("if-convert", if_convert, "Replaces a branch round a little work with no effect by selects"),
    pass!("place", place, "Puts each operation with no effect in the block that runs least"),
    pass!("simplify-cfg", simplify_cfg, "Merges chains of blocks, bypasses empty ones, and simplifies terminators"),
    pass!("sync", sync, "Forks memory, so that independent loads and stores may run in any order"),
    SPLIT_EDGES,
];

pub const SPLIT_EDGES: Pass = Pass {
    name: "split-edges",
    summary: "Puts an empty block on each critical edge",
    rewrite_kinds: Vec::new,
    run: Run::EachFunction(&|function, _| split_critical_edges(function)),
};
