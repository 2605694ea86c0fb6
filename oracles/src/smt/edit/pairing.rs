//! Which function or global of the edit stands for which of the original.
//!
//! Exported ones go by name. For internal ones a name is only the first guess, and order is the
//! second. A wrong guess costs a proof and nothing more, since paired functions are proved alike and
//! paired globals must start alike.

use cranelift_entity::PrimaryMap;
use phizz_ir::{Datum, FuncId, Function, Linkage, Module, Symbol, Type};
use rustc_hash::FxHashMap;

use super::term::Object;

/// Why two modules cannot be compared at all.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Mismatch {
    #[error("@{0} is exported before the edit, and not after it")]
    Missing(String),
    #[error("@{name} is {before} before the edit, and {after} after it")]
    Different { name: String, before: String, after: String },
    #[error("the original exports no function, so there is nothing to compare")]
    NothingExported,
}

pub(super) const BEFORE: usize = 0;
pub(super) const AFTER: usize = 1;

pub(super) struct Pairing<'a> {
    pub(super) modules: [&'a Module; 2],
    pub(super) functions: Vec<[FuncId; 2]>,
    /// Paired symbols are one object.
    objects: [FxHashMap<Symbol, Object>; 2],
    pub(super) sizes: PrimaryMap<Object, u32>,
}

impl<'a> Pairing<'a> {
    pub(super) fn new(before: &'a Module, after: &'a Module) -> Result<Pairing<'a>, Mismatch> {
        before.exported_functions().next().ok_or(Mismatch::NothingExported)?;
        let mut pairing = Pairing {
            modules: [before, after],
            functions: Vec::new(),
            objects: Default::default(),
            sizes: PrimaryMap::new(),
        };
        let by_name: FxHashMap<&str, Symbol> =
            after.symbols().map(|s| (&**after.name(s), s)).collect();
        let is_alike = |old: Symbol, new: Symbol| {
            before.linkage(old) == after.linkage(new) && shape(before, old) == shape(after, new)
        };
        let mut unnamed = Vec::new();
        for old in before.symbols() {
            let name = before.name(old);
            match (by_name.get(&**name), before.linkage(old)) {
                (Some(&new), _) if is_alike(old, new) => pairing.add([Some(old), Some(new)]),
                (Some(&new), Linkage::Exported) if after.linkage(new) == Linkage::Exported => {
                    let (before, after) =
                        (shape(before, old).to_string(), shape(after, new).to_string());
                    return Err(Mismatch::Different { name: name.to_string(), before, after });
                }
                (_, Linkage::Exported) => return Err(Mismatch::Missing(name.to_string())),
                (_, Linkage::Internal) => unnamed.push(old),
            }
        }
        let mut left: Vec<Symbol> =
            after.symbols().filter(|new| !pairing.objects[AFTER].contains_key(new)).collect();
        for old in unnamed {
            let new =
                left.iter().position(|&new| is_alike(old, new)).map(|index| left.remove(index));
            pairing.add([Some(old), new]);
        }
        left.into_iter().for_each(|new| pairing.add([None, Some(new)]));
        Ok(pairing)
    }

    fn add(&mut self, symbols: [Option<Symbol>; 2]) {
        let object = self.sizes.push(0);
        for (side, symbol) in symbols.into_iter().enumerate() {
            self.objects[side].extend(symbol.map(|symbol| (symbol, object)));
            if let Some(Symbol::Global(id)) = symbol {
                self.sizes[object] = self.modules[side].globals[id].size() as u32;
            }
        }
        if let [Some(Symbol::Function(old)), Some(Symbol::Function(new))] = symbols {
            self.functions.push([old, new]);
        }
    }

    pub(super) fn object(&self, side: usize, symbol: Symbol) -> Object {
        self.objects[side][&symbol]
    }

    pub(super) fn symbol(&self, side: usize, object: Object) -> Option<Symbol> {
        self.modules[side].symbols().find(|&symbol| self.object(side, symbol) == object)
    }

    /// A paired global that does not start with the same contents on both sides, by its old name.
    pub(super) fn changed_global(&self) -> Option<&str> {
        let [before, after] = self.modules;
        let is_same = |(&old, &new): (&Datum, &Datum)| match (old, new) {
            (Datum::Address(a, x), Datum::Address(b, y)) => {
                (self.object(BEFORE, a), x) == (self.object(AFTER, b), y)
            }
            _ => old == new,
        };
        let changed = before.globals.iter().find(|&(id, old)| {
            let Some(Symbol::Global(id)) =
                self.symbol(AFTER, self.object(BEFORE, Symbol::Global(id)))
            else {
                return false;
            };
            let new = &after.globals[id].data;
            old.data.len() != new.len() || !old.data.iter().zip(new).all(is_same)
        });
        changed.map(|(_, global)| &*global.name)
    }

    /// Whether only the outside calls `id`, in the original. Its arguments are then always known.
    pub(super) fn is_only_an_entry(&self, id: FuncId) -> bool {
        let module = self.modules[BEFORE];
        module.symbols().all(|symbol| !module.mentions(symbol).contains(&Symbol::Function(id)))
    }
}

/// What has to agree for two symbols to be paired.
#[derive(PartialEq)]
enum Shape {
    Function(Vec<Type>, Vec<Type>),
    Global(usize),
}

fn shape(module: &Module, symbol: Symbol) -> Shape {
    let signature =
        |f: &Function| Shape::Function(f.param_types().collect(), f.result_types().to_vec());
    match symbol {
        Symbol::Function(id) => signature(&module.functions[id]),
        Symbol::Global(id) => Shape::Global(module.globals[id].size()),
    }
}

impl std::fmt::Display for Shape {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let list =
            |types: &[Type]| types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ");
        match self {
            Shape::Function(params, results) => {
                write!(f, "a function ({}) -> ({})", list(params), list(results))
            }
            Shape::Global(size) => write!(f, "a global of {size} bytes"),
        }
    }
}
