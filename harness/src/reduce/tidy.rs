//! Clears away what an edit has left unused. The reducer does this for itself, since the compiler's
//! own passes are what is under suspicion.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use phizz_ir::{
    Block, Constant, Datum, Effect, Form, FuncId, Function, GlobalId, Inst, Linkage, Module, Op,
    Slot, Symbol, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// Says whether there was anything to clear.
pub(super) fn tidy(module: &mut Module) -> bool {
    let size = |module: &Module| {
        (
            module.instruction_count(),
            module.globals.len(),
            module.functions.values().map(|f| f.slots().len()).sum::<usize>(),
        )
    };
    let before = size(module);
    for function in module.functions.values_mut() {
        remove_unreachable_blocks(function);
        remove_unused_values(function);
    }
    remove_unused_symbols(module, |module, symbol| module.linkage(symbol) == Linkage::Exported);
    size(module) != before
}

pub(super) fn remove_unreachable_blocks(function: &mut Function) {
    let (cfg, mut reached) = (function.cfg(), EntitySet::new());
    let mut pending = vec![cfg.entry()];
    while let Some(block) = pending.pop() {
        if reached.insert(block) {
            pending.extend(cfg.successors(block));
        }
    }
    let doomed: Vec<Block> =
        cfg.blocks().iter().copied().filter(|&block| !reached.contains(block)).collect();
    function.remove_blocks(&doomed);
    unset_the_unassigned(function);
}

/// A read of something that is no longer assigned anywhere reads `unset`.
pub(super) fn unset_the_unassigned(function: &mut Function) {
    let assignments = assignments(function);
    for inst in function.insts().collect::<Vec<Inst>>() {
        for index in 0..function.operands(inst).len() {
            let operand = function.operands(inst)[index];
            if assignments[operand] == 0 && !function.is_constant(operand) {
                let unset = function.constant(function.ty(operand), Constant::Unset);
                function.set_operand(inst, index, unset);
            }
        }
    }
}

/// How many parameters and instructions assign each value.
pub(super) fn assignments(function: &Function) -> SecondaryMap<Value, u32> {
    let mut counts = SecondaryMap::with_capacity(function.value_capacity());
    for &value in
        function.params().iter().chain(function.insts().flat_map(|inst| function.results(inst)))
    {
        counts[value] += 1;
    }
    counts
}

pub(super) fn is_in_ssa(function: &Function) -> bool {
    function.form() == Form::Ordered && assignments(function).values().all(|&count| count <= 1)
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

fn constants(function: &Function) -> impl Iterator<Item = Constant> {
    function
        .insts()
        .flat_map(|inst| function.operands(inst))
        .filter_map(|&operand| function.as_constant(operand))
}

/// Removes the functions, globals and slots that the roots do not lead to, and renumbers the rest.
pub(super) fn remove_unused_symbols(
    module: &mut Module,
    is_root: impl Fn(&Module, Symbol) -> bool,
) {
    let mut used: FxHashSet<Symbol> = FxHashSet::default();
    let mut pending: Vec<Symbol> =
        module.symbols().filter(|&symbol| is_root(module, symbol)).collect();
    while let Some(symbol) = pending.pop() {
        match symbol {
            _ if !used.insert(symbol) => {}
            Symbol::Function(id) => {
                pending.extend(constants(&module.functions[id]).filter_map(|constant| {
                    if let Constant::Symbol(symbol) = constant { Some(symbol) } else { None }
                }))
            }
            Symbol::Global(id) => {
                pending.extend(module.globals[id].data.iter().filter_map(|&datum| {
                    if let Datum::Address(symbol, _) = datum { Some(symbol) } else { None }
                }))
            }
        }
    }
    let functions = module
        .functions
        .keys()
        .map(Symbol::Function)
        .filter(|old| used.contains(old))
        .zip((0..).map(|index| Symbol::Function(FuncId::new(index))));
    let globals = module
        .globals
        .keys()
        .map(Symbol::Global)
        .filter(|old| used.contains(old))
        .zip((0..).map(|index| Symbol::Global(GlobalId::new(index))));
    let renumbered: FxHashMap<Symbol, Symbol> = functions.chain(globals).collect();
    let is_whole = used.len() == module.symbols().count();

    let old = std::mem::take(module);
    for (_, function) in
        old.functions.into_iter().filter(|&(id, _)| used.contains(&Symbol::Function(id)))
    {
        let slots: FxHashSet<Slot> = constants(&function)
            .filter_map(
                |constant| if let Constant::Slot(slot) = constant { Some(slot) } else { None },
            )
            .collect();
        let translate = |constant: Constant| match constant {
            Constant::Symbol(symbol) => Some(Constant::Symbol(renumbered[&symbol])),
            Constant::Slot(slot) if !slots.contains(&slot) => None,
            _ => Some(constant),
        };
        let is_unchanged = is_whole && slots.len() == function.slots().len();
        module.functions.push(if is_unchanged {
            function
        } else {
            function.rebuilt(&|ty| ty, &translate)
        });
    }
    for (_, mut global) in
        old.globals.into_iter().filter(|&(id, _)| used.contains(&Symbol::Global(id)))
    {
        for datum in &mut global.data {
            if let Datum::Address(symbol, _) = datum {
                *symbol = renumbered[symbol];
            }
        }
        module.globals.push(global);
    }
}

/// Numbers afresh the values and blocks that have only a number for a name, and drops the suffixes of the rest.
pub(super) fn renumber(module: &mut Module) {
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
