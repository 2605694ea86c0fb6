//! Removes the code and symbols that an edit has left unused. The reducer does this itself, because
//! the compiler's own passes are under suspicion.

use cranelift_entity::{EntitySet, SecondaryMap};
use phizz_ir::{Constant, Effect, Form, Function, Inst, Linkage, Module, Op, Symbol, Value};
use rustc_hash::FxHashSet;

/// Removes unreachable blocks, unused values and unused symbols, and returns whether there were any.
pub(crate) fn tidy(module: &mut Module) -> bool {
    let size = |module: &Module| {
        (
            module.instruction_count(),
            module.globals.len(),
            module.functions.values().map(|f| f.slots().len()).sum::<usize>(),
        )
    };
    let before = size(module);
    for function in module.functions.values_mut() {
        function.remove_unreachable_blocks();
        remove_unused_values(function);
    }
    remove_unused_symbols(module);
    size(module) != before
}

pub(crate) fn is_in_ssa(function: &Function) -> bool {
    function.form() == Form::Ordered && function.assignments().values().all(|&count| count <= 1)
}

fn remove_unused_values(function: &mut Function) {
    let is_optional = |inst: Inst| {
        let op = function.op(inst);
        !op.is_terminator()
            && op != Op::Sync
            && matches!(op.effect(), Effect::None | Effect::Pinned | Effect::Reads)
    };
    let mut assigners: SecondaryMap<Value, Vec<Inst>> =
        SecondaryMap::with_capacity(function.value_capacity());
    for inst in function.insts() {
        function.results(inst).iter().for_each(|&result| assigners[result].push(inst));
    }
    let (mut needed, mut pending) = (
        EntitySet::new(),
        function.insts().filter(|&inst| !is_optional(inst)).collect::<Vec<Inst>>(),
    );
    while let Some(inst) = pending.pop() {
        if needed.insert(inst) {
            function
                .operands(inst)
                .iter()
                .for_each(|&operand| pending.append(&mut assigners[operand]));
        }
    }
    function.remove_insts(|inst| !needed.contains(inst));
}

/// Removes the functions, globals and slots that no export leads to, and renumbers the rest.
pub(crate) fn remove_unused_symbols(module: &mut Module) {
    let is_exported = |&symbol: &Symbol| module.linkage(symbol) == Linkage::Exported;
    let used = module.reached_from(module.symbols().filter(is_exported));
    if used.len() < module.symbols().count() {
        *module = module.part(used);
    }
    for function in module.functions.values_mut() {
        let slots: FxHashSet<Constant> =
            function.constants().filter(|constant| matches!(constant, Constant::Slot(_))).collect();
        if slots.len() < function.slots().len() {
            let keep = |constant: Constant| {
                (!matches!(constant, Constant::Slot(_)) || slots.contains(&constant))
                    .then_some(constant)
            };
            *function = function.rebuilt(&|ty| ty, &keep);
        }
    }
}

/// Renumbers the values and blocks with names like `v12` or `b3`, and drops suffixes like `.2` from
/// the rest.
pub(crate) fn renumber(module: &mut Module) {
    fn name(label: Option<&str>, prefix: char, next: &mut std::ops::RangeFrom<usize>) -> String {
        let is_number = |stem: &&str| {
            stem.strip_prefix(prefix).is_some_and(|digits| digits.parse::<u32>().is_ok())
        };
        let stem = label.map(|label| {
            label
                .rsplit_once('.')
                .filter(|(_, suffix)| suffix.parse::<u32>().is_ok())
                .map_or(label, |(stem, _)| stem)
        });
        stem.filter(|stem| !stem.is_empty() && !is_number(stem))
            .map_or_else(|| format!("{prefix}{}", next.next().unwrap_or(0)), str::to_owned)
    }
    for function in module.functions.values_mut() {
        let (mut values, mut blocks, mut seen) = (0.., 0.., EntitySet::new());
        let assigned = function
            .params()
            .iter()
            .chain(function.insts().flat_map(|inst| function.results(inst)));
        for value in assigned.copied().filter(|&value| seen.insert(value)).collect::<Vec<Value>>() {
            function.name_value(value, &name(function.label(value), 'v', &mut values));
        }
        for block in function.cfg().blocks().to_vec() {
            function.name_block(block, &name(function.block_label(block), 'b', &mut blocks));
        }
    }
}
