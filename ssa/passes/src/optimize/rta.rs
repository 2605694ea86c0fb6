//! `rta`: rapid type analysis (Bacon and Sweeney, "Fast Static Analysis of C++ Virtual Function Calls").
//!
//! An object can have only a class whose address live code or data has. Code is live if the exports lead to it, and a
//! method only if live code asks for it and a live class has it. Each makes more of the other live, until neither does.

use phizz_ir::{Constant, FuncId, GlobalId, Linkage, Module, Op, Symbol};
use rustc_hash::FxHashSet;

use super::devirtualize::devirtualize;
use crate::plant::{Bug, planted};

crate::rewrite_kinds! {
    ONE_LIVE_METHOD "one live method";
}

pub(super) fn run(module: &mut Module) {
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

/// Naming a class in `method` makes no object of it.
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
