//! Chooses the names under which the values, blocks and slots of a function are printed.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use super::is_name;
use super::lexer::with_sigil;
use crate::{Block, Constant, Function, Module, Slot, Symbol, Type, Value};

/// Unique names for one function. Given names are kept, and duplicates get `.1`, `.2` and so on. Anything
/// that has no name is called by its index.
pub struct Names<'a> {
    pub(super) module: &'a Module,
    pub(super) function: &'a Function,
    values: SecondaryMap<Value, String>,
    blocks: SecondaryMap<Block, String>,
    slots: SecondaryMap<Slot, String>,
}

impl<'a> Names<'a> {
    pub fn new(module: &'a Module, function: &'a Function) -> Names<'a> {
        let results = function.insts().flat_map(|inst| function.results(inst));
        let operands = function.insts().flat_map(|inst| function.operands(inst));
        let values = function.params().iter().chain(results).chain(operands).copied();
        Names {
            module,
            function,
            values: assign(values.filter(|&value| !function.is_constant(value)), |value| {
                function.label(value)
            }),
            blocks: assign(function.cfg().blocks().iter().copied(), |block| {
                function.block_label(block)
            }),
            slots: assign(function.slots().map(|(slot, _)| slot), |slot| function.slot_label(slot)),
        }
    }

    pub fn block(&self, block: Block) -> &str {
        &self.blocks[block]
    }

    pub(super) fn slot(&self, slot: Slot) -> &str {
        &self.slots[slot]
    }

    /// `%name`, or the constant without its type.
    pub fn operand(&self, value: Value) -> String {
        match self.function.as_constant(value) {
            None => format!("%{}", self.values[value]),
            Some(Constant::Int(bits)) => literal(self.function.ty(value), bits),
            Some(Constant::Unset) => "unset".to_owned(),
            Some(Constant::Poison) => "poison".to_owned(),
            Some(Constant::Symbol(symbol)) => symbol_name(self.module, symbol),
            Some(Constant::Slot(slot)) => format!("${}", self.slots[slot]),
        }
    }
}

/// Broken IR is printed too, so a symbol may be missing from its module.
pub(super) fn symbol_name(module: &Module, symbol: Symbol) -> String {
    let name = match symbol {
        Symbol::Function(id) => module.functions.get(id).map(|function| &*function.name),
        Symbol::Global(id) => module.globals.get(id).map(|global| &*global.name),
    };
    name.map_or_else(|| "@?".to_owned(), with_sigil)
}

/// Small numbers read best in decimal, and large ones, mostly masks and boundaries, in hex.
pub(super) fn literal(ty: Type, bits: u128) -> String {
    if let Some(kind) = ty.float_kind() {
        return kind.format(bits);
    }
    let number = ty.to_number(bits);
    match number.unsigned_abs() {
        0 if ty == Type::Ptr => "null".to_owned(),
        0..0x10000 => number.to_string(),
        magnitude => format!("{}{magnitude:#x}", if number < 0 { "-" } else { "" }),
    }
}

fn assign<'a, K: EntityRef + std::fmt::Display>(
    keys: impl Iterator<Item = K>,
    label: impl Fn(K) -> Option<&'a str>,
) -> SecondaryMap<K, String> {
    let mut names: SecondaryMap<K, String> = SecondaryMap::new();
    let mut taken: FxHashSet<String> = FxHashSet::default();
    let given = |key: K| label(key).filter(|name| is_name(name));
    // Given names are claimed first, so that a made-up name never displaces one.
    let mut waiting = Vec::new();
    for key in keys {
        match given(key) {
            Some(name) if taken.insert(name.to_owned()) => names[key] = name.to_owned(),
            _ => waiting.push(key),
        }
    }
    let mut suffixes: FxHashMap<String, u32> = FxHashMap::default();
    for key in waiting {
        if !names[key].is_empty() {
            continue;
        }
        let stem = given(key).map_or_else(|| key.to_string(), str::to_owned);
        let mut name = stem.clone();
        while !taken.insert(name.clone()) {
            let suffix = suffixes.entry(stem.clone()).or_default();
            *suffix += 1;
            name = format!("{stem}.{suffix}");
        }
        names[key] = name;
    }
    names
}
