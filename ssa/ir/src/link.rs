//! Extracts parts of a module, and combines several modules into one.

use cranelift_entity::{EntityRef, EntitySet};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Class, Constant, Datum, FuncId, GlobalId, Module, Symbol};

impl Module {
    /// The symbols that the code or the data of `symbol` refers to, with repeats.
    pub fn mentions(&self, symbol: Symbol) -> Vec<Symbol> {
        let in_code =
            |constant| if let Constant::Symbol(symbol) = constant { Some(symbol) } else { None };
        let in_data =
            |&datum| if let Datum::Address(symbol, _) = datum { Some(symbol) } else { None };
        match symbol {
            Symbol::Function(id) => self.functions[id].constants().filter_map(in_code).collect(),
            Symbol::Global(id) => match &self.globals[id].class {
                Some(Class { parent, methods }) => methods
                    .iter()
                    .copied()
                    .map(Symbol::Function)
                    .chain(parent.map(Symbol::Global))
                    .collect(),
                None => self.globals[id].data.iter().filter_map(in_data).collect(),
            },
        }
    }

    /// The functions that any code or data refers to.
    pub fn mentioned_functions(&self) -> EntitySet<FuncId> {
        let mut mentioned = EntitySet::new();
        for symbol in self.symbols().flat_map(|symbol| self.mentions(symbol)) {
            if let Symbol::Function(id) = symbol {
                mentioned.insert(id);
            }
        }
        mentioned
    }

    /// `roots` and every symbol that they refer to, directly or not, in the module's order.
    pub fn reached_from(&self, roots: impl IntoIterator<Item = Symbol>) -> Vec<Symbol> {
        let (mut reached, mut pending) = (FxHashSet::default(), Vec::from_iter(roots));
        while let Some(symbol) = pending.pop() {
            if reached.insert(symbol) {
                pending.extend(self.mentions(symbol));
            }
        }
        let mut reached = Vec::from_iter(reached);
        reached.sort_unstable();
        reached
    }

    /// Builds a module of just `roots` and the symbols that they refer to, directly or not.
    #[must_use]
    pub fn part(&self, roots: impl IntoIterator<Item = Symbol>) -> Module {
        let mut part = Module { semantics: self.semantics, ..Module::default() };
        part.take(self, &self.reached_from(roots), "");
        part
    }

    /// Adds all of `other`, with `prefix` before each of its names.
    pub fn append(&mut self, other: &Module, prefix: &str) {
        self.take(other, &Vec::from_iter(other.symbols()), prefix);
    }

    /// Copies `symbols` from `other`. They must refer only to each other.
    fn take(&mut self, other: &Module, symbols: &[Symbol], prefix: &str) {
        let (mut functions, mut globals) = (self.functions.len().., self.globals.len()..);
        let mut renumber = |symbol: Symbol| match symbol {
            Symbol::Function(_) => functions.next().map(FuncId::new).map(Symbol::Function),
            Symbol::Global(_) => globals.next().map(GlobalId::new).map(Symbol::Global),
        };
        let renumbered: FxHashMap<Symbol, Symbol> =
            symbols.iter().filter_map(|&old| Some((old, renumber(old)?))).collect();

        for &symbol in symbols {
            let name = format!("{prefix}{}", other.name(symbol)).into();
            match symbol {
                Symbol::Function(id) => {
                    let mut function = other.functions[id].clone();
                    function.name = name;
                    function.renumber_symbols(|old| renumbered.get(&old).copied());
                    self.functions.push(function);
                }
                Symbol::Global(id) => {
                    let mut global = other.globals[id].clone();
                    global.name = name;
                    for datum in &mut global.data {
                        if let Datum::Address(symbol, _) = datum {
                            *symbol = renumbered[symbol];
                        }
                    }
                    if let Some(Class { parent, methods }) = &mut global.class {
                        if let Some(parent) = parent
                            && let Symbol::Global(new) = renumbered[&Symbol::Global(*parent)]
                        {
                            *parent = new;
                        }
                        for method in methods {
                            if let Symbol::Function(new) = renumbered[&Symbol::Function(*method)] {
                                *method = new;
                            }
                        }
                    }
                    self.globals.push(global);
                }
            }
        }
    }
}
