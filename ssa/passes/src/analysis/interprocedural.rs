//! The whole module as one graph, as in Firm's interprocedural view.
//!
//! A parameter is treated as a Φ of the arguments at its call sites, and a call's result as a Φ of what
//! its callees return. The view is not context-sensitive: it merges all the calls of a function.
//! `clone` uses it to propagate constants across calls.

use phizz_ir::{FuncId, Linkage, Module, Op, Value};
use rustc_hash::FxHashMap;

use super::CallGraph;
use crate::plant::{Bug, planted};

/// A value of some function.
pub type Node = (FuncId, Value);

pub struct Interprocedural {
    inputs: FxHashMap<Node, Vec<Node>>,
}

impl Interprocedural {
    pub fn of(module: &Module, graph: &CallGraph) -> Interprocedural {
        let mut inputs = FxHashMap::default();
        let returns = module.functions.values().map(|function| {
            let seen = if planted(Bug::FirstReturnMerged) { 1 } else { usize::MAX };
            Vec::from_iter(
                function.insts().filter(|&inst| function.op(inst) == Op::Return).take(seen),
            )
        });
        let returns = Vec::from_iter(returns);
        for (id, function) in module.functions.iter() {
            let is_internal = function.linkage == Linkage::Internal;
            for (index, &param) in function.data_params().iter().enumerate().filter(|_| is_internal)
            {
                let sites = graph.callers(id).iter();
                let arguments = sites.map(|site| {
                    (site.caller, module.functions[site.caller].operands(site.call)[1 + index])
                });
                inputs.insert((id, param), arguments.collect());
            }
            for (call, callees) in graph.calls(id) {
                for (index, &result) in function.data_results(call).iter().enumerate() {
                    let returned = |&callee: &FuncId| {
                        let exits = returns[callee.as_u32() as usize].iter();
                        exits.map(move |&exit| {
                            (callee, module.functions[callee].operands(exit)[index])
                        })
                    };
                    inputs.insert((id, result), callees.iter().flat_map(returned).collect());
                }
            }
        }
        Interprocedural { inputs }
    }

    /// Every value that can flow into a parameter or the result of a call. It is `None` for any other
    /// value, and for the parameters of an exported function, whose callers are unknown.
    pub fn inputs(&self, node: Node) -> Option<&[Node]> {
        self.inputs.get(&node).map(Vec::as_slice)
    }
}
