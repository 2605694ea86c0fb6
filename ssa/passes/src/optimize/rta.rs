//! `rta`: calls a method directly if all the classes that can have objects agree on it. This is rapid
//! type analysis (Bacon and Sweeney, "Fast Static Analysis of C++ Virtual Function Calls").
//!
//! An object can have a class only if live code or live data holds that class's address. A function is
//! live if the exports lead to it. A method is live only if live code looks it up and a live class has
//! it. Live code and live classes each add to the other, so the analysis iterates to a fixed point.

use phizz_ir::{Constant, FuncId, GlobalId, Linkage, Module, Op, Symbol};
use rustc_hash::FxHashSet;

use super::devirtualize::devirtualize;
use crate::analysis::ModuleAnalyses;
use crate::plant::{Bug, planted};

crate::rewrite_kinds! {
    ONE_LIVE_METHOD "one live method";
}

pub(super) fn run(module: &mut Module, _: &mut ModuleAnalyses) {
    if module.classes().next().is_some() {
        let live = live_symbols(module);
        let functions = module.functions.keys().filter(|&id| live.contains(&Symbol::Function(id)));
        devirtualize(
            module,
            functions,
            |_, class, _| live.contains(&Symbol::Global(class)),
            ONE_LIVE_METHOD,
        );
    }
}

fn live_symbols(module: &Module) -> FxHashSet<Symbol> {
    let (mut live, mut wanted) = (FxHashSet::default(), FxHashSet::<(GlobalId, usize)>::default());
    let mut pending = Vec::from_iter(
        module.symbols().filter(|&symbol| module.linkage(symbol) == Linkage::Exported),
    );
    while !pending.is_empty() {
        while let Some(symbol) = pending.pop() {
            match symbol {
                _ if !live.insert(symbol) => {}
                Symbol::Function(id) => scan(module, id, &mut pending, &mut wanted),
                Symbol::Global(id)
                    if module.globals[id].class.is_some() || planted(Bug::InstantiatedInData) => {}
                Symbol::Global(_) => pending.extend(module.mentions(symbol)),
            }
        }
        let methods = wanted.iter().flat_map(|&method| module.overriders(method));
        let methods = methods.filter(|&(class, _)| live.contains(&Symbol::Global(class)));
        pending.extend(
            methods
                .map(|(_, method)| Symbol::Function(method))
                .filter(|method| !live.contains(method)),
        );
    }
    live
}

/// Collects the symbols that a function names, and the methods that it looks up. The class operand of
/// `method` is skipped, because it creates no object.
fn scan(
    module: &Module,
    id: FuncId,
    named: &mut Vec<Symbol>,
    wanted: &mut FxHashSet<(GlobalId, usize)>,
) {
    let function = &module.functions[id];
    for inst in function.insts() {
        wanted.extend(function.method_of(inst));
        let scanned = if function.op(inst) == Op::Method { 1 } else { usize::MAX };
        for &operand in function.operands(inst).iter().take(scanned) {
            if let Some(Constant::Symbol(symbol)) = function.as_constant(operand) {
                named.push(symbol);
            }
        }
    }
}
