//! The call graph, which says which functions each call may enter.
//!
//! An indirect call may enter any function that has matching types and whose address is taken. A
//! virtual call may enter the method that it names, or any override of it.

use std::cell::LazyCell;

use cranelift_entity::{EntitySet, SecondaryMap};
use phizz_ir::{Datum, FuncId, Inst, Module, Symbol};
use smallvec::{SmallVec, smallvec};

use super::strongly_connected;

/// A call instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    pub caller: FuncId,
    pub call: Inst,
}

pub struct CallGraph {
    calls: SecondaryMap<FuncId, Vec<(Inst, Callees)>>,
    callers: SecondaryMap<FuncId, Vec<Site>>,
    functions: Vec<FuncId>,
}

type Callees = SmallVec<[FuncId; 1]>;

impl CallGraph {
    pub fn of(module: &Module) -> CallGraph {
        let taken = LazyCell::new(|| addresses_taken(module));
        let mut graph = CallGraph {
            calls: SecondaryMap::new(),
            callers: SecondaryMap::new(),
            functions: module.functions.keys().collect(),
        };
        for (caller, function) in module.functions.iter() {
            for call in function.insts().filter(|&inst| function.op(inst).is_call()) {
                let mut callees: Callees = match function.as_function(function.operands(call)[0]) {
                    Some(callee) => smallvec![callee],
                    None if let Some(method) = function
                        .definition(function.operands(call)[0])
                        .and_then(|inst| function.method_of(inst)) =>
                    {
                        let mut methods =
                            Callees::from_iter(module.overriders(method).map(|(_, method)| method));
                        methods.sort_unstable();
                        methods.dedup();
                        methods
                    }
                    None => taken.iter().collect(),
                };
                callees.retain(|callee| function.fits(call, &module.functions[*callee]));
                for &callee in &callees {
                    graph.callers[callee].push(Site { caller, call });
                }
                graph.calls[caller].push((call, callees));
            }
        }
        graph
    }

    /// Each call in `caller`, with the functions that it may enter.
    pub fn calls(&self, caller: FuncId) -> impl Iterator<Item = (Inst, &[FuncId])> {
        self.calls[caller].iter().map(|(call, callees)| (*call, &callees[..]))
    }

    /// The functions that `caller` may call. One may be listed several times.
    pub fn callees(&self, caller: FuncId) -> impl Iterator<Item = FuncId> {
        self.calls(caller).flat_map(|(_, callees)| callees).copied()
    }

    pub fn callers(&self, callee: FuncId) -> &[Site] {
        &self.callers[callee]
    }

    /// Groups the functions that may call each other, with callees before their callers. Each group
    /// comes with whether it is recursive.
    pub fn bottom_up(&self) -> impl Iterator<Item = (Vec<FuncId>, bool)> {
        strongly_connected(&self.functions, |caller| self.callees(caller)).into_iter().map(
            |group| {
                let is_recursive =
                    group.len() > 1 || self.callees(group[0]).any(|callee| callee == group[0]);
                (group, is_recursive)
            },
        )
    }
}

fn addresses_taken(module: &Module) -> EntitySet<FuncId> {
    let mut taken = EntitySet::new();
    taken.extend(module.classes().flat_map(|(_, class)| &class.methods).copied());
    for &datum in module.globals.values().flat_map(|global| &global.data) {
        if let Datum::Address(Symbol::Function(id), _) = datum {
            taken.insert(id);
        }
    }
    for function in module.functions.values() {
        let passed_on = |inst: Inst| &function.operands(inst)[function.op(inst).is_call().into()..];
        taken.extend(
            function.insts().flat_map(passed_on).filter_map(|&value| function.as_function(value)),
        );
    }
    taken
}
