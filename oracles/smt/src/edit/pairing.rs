//! Pairs each function and global of the original with its counterpart in the edit.
//!
//! Exports and declarations are paired by name. Internal symbols are paired by name if possible, and otherwise in
//! order. A wrong guess can lose a proof but cannot give a false one, since paired functions are
//! proved against each other and paired globals must start with the same contents.

use std::sync::Arc;

use cranelift_entity::{EntitySet, PrimaryMap};
use phizz_ir::{
    Conduct, Datum, FuncId, Function, GlobalId, Linkage, Module, Noted, Semantics, Symbol, Type,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::claims::with_implied;
use super::object::{Object, Role};
use super::prepare::Bodies;
use super::term::{Certainty, Term, Terms};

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
    /// The modules in which a counterexample is replayed. They have the same symbols.
    pub(super) replayed: [&'a Module; 2],
    pub(super) functions: Vec<[FuncId; 2]>,
    /// For each side, the object of each symbol. Paired symbols share one object.
    objects: [FxHashMap<Symbol, Object>; 2],
    /// For each object number, its symbol on each side.
    pub(super) symbols: Vec<[Option<Symbol>; 2]>,
    /// The original's name for the first paired global whose initial contents differ.
    pub(super) changed_global: Option<&'a str>,
    /// A number for each type tag that the edit uses.
    pub(super) tag_numbers: FxHashMap<&'a [(u64, u64)], u32>,
    /// Whether the edit may access only what the original does, because its attributes rest on that.
    pub(super) tracks_accesses: bool,
    /// The calls that the original may step into, for each of its functions.
    pub(super) bodies: Option<&'a FxHashMap<Arc<str>, Bodies>>,
    /// What each side's functions evidently keep to, if that has been found.
    pub(super) evident: Option<&'a [PrimaryMap<FuncId, Conduct>; 2]>,
    /// The functions that the original's code or data names.
    mentioned: EntitySet<FuncId>,
}

impl<'a> Pairing<'a> {
    pub(super) fn new(before: &'a Module, after: &'a Module) -> Result<Pairing<'a>, Mismatch> {
        before.exported_functions().next().ok_or(Mismatch::NothingExported)?;
        let defined = || after.functions.values().filter(|function| !function.notes.is_declared);
        let tags = defined().flat_map(|function| {
            let fields = function.notes.field_tags.values().flatten();
            function.notes.type_tags.values().chain(fields.map(|(_, tag)| tag))
        });
        let mut pairing = Pairing {
            tag_numbers: tags.map(|tag| &*tag.0).zip(0..).collect(),
            tracks_accesses: false,
            bodies: None,
            evident: None,
            modules: [before, after],
            replayed: [before, after],
            functions: Vec::new(),
            objects: Default::default(),
            symbols: Vec::new(),
            changed_global: None,
            mentioned: before.mentioned_functions(),
        };
        let by_name: FxHashMap<&str, Symbol> =
            after.symbols().map(|s| (&**after.name(s), s)).collect();
        let is_alike = |old: Symbol, new: Symbol| {
            let (ours, theirs) = (before.notes(old), after.notes(new));
            // The original must be able to take any address that the edit can. `BlindSpot` checks
            // this for exports.
            let can_follow = ours.is_constant == theirs.is_constant
                && ours.alignment() <= theirs.alignment()
                && ours.is_mergeable >= theirs.is_mergeable;
            before.linkage(old) == after.linkage(new)
                && !ours.is_declared
                && !theirs.is_declared
                && shape(before, old) == shape(after, new)
                && (can_follow || before.linkage(old) == Linkage::Exported)
        };
        let mut unnamed = Vec::new();
        for old in before.symbols() {
            let name = before.name(old);
            match (by_name.get(&**name), before.linkage(old)) {
                (new, _) if before.notes(old).is_declared => {
                    let is_same = |&new: &Symbol| {
                        after.notes(new).is_declared
                            && std::mem::discriminant(&old) == std::mem::discriminant(&new)
                    };
                    pairing.add([Some(old), new.copied().filter(is_same)]);
                }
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
        // A function that is judged apart may tell two symbols by their addresses, where no proof looks.
        let is_whole = !before.functions.values().any(|it| it.notes.is_judged_apart);
        for old in unnamed {
            let may_be_renamed = is_whole || before.notes(old).is_mergeable;
            let new = left.iter().position(|&new| may_be_renamed && is_alike(old, new));
            let new = new.map(|index| left.remove(index));
            match new {
                None if let Some(twin) = pairing.twin_of(old) => {
                    _ = pairing.objects[BEFORE].insert(old, twin)
                }
                _ => pairing.add([Some(old), new]),
            }
        }
        left.into_iter().for_each(|new| pairing.add([None, Some(new)]));
        let changed = pairing.globals().find(|&pair| !pairing.start_alike(pair));
        pairing.changed_global = changed.map(|[old, _]| &*before.globals[old].name);
        Ok(pairing)
    }

    /// The object of a constant that the original is free to merge `symbol` with.
    fn twin_of(&self, symbol: Symbol) -> Option<Object> {
        let (before, Symbol::Global(id)) = (self.modules[BEFORE], symbol) else { return None };
        let own = Some(&before.globals[id]).filter(|own| own.notes.is_mergeable)?;
        let (twin, _) =
            self.globals().map(|[old, _]| (old, &before.globals[old])).find(|(_, other)| {
                other.notes.is_constant
                    && (&other.data, &other.notes.poisoned) == (&own.data, &own.notes.poisoned)
                    && other.notes.alignment() >= own.notes.alignment()
            })?;
        Some(self.object(BEFORE, Symbol::Global(twin)))
    }

    fn add(&mut self, symbols: [Option<Symbol>; 2]) {
        // What the edit declares of another module's symbol is only a claim.
        let is_declared =
            symbols[BEFORE].is_some_and(|old| self.modules[BEFORE].notes(old).is_declared);
        let side = if symbols[AFTER].is_none() || is_declared { BEFORE } else { AFTER };
        let (module, symbol) = (self.modules[side], symbols[side].expect("one side has it"));
        let size = if let Symbol::Global(id) = symbol {
            Some(module.globals[id].size() as u32)
        } else {
            None
        };
        let role = match module.notes(symbol) {
            notes
                if notes.is_mergeable || size == Some(0) && module.semantics == Semantics::Llvm =>
            {
                Role::Shared
            }
            notes if notes.is_constant => Role::Constant,
            _ => Role::Variable,
        };
        let object = Object::new(
            self.symbols.len() as u32,
            size.or(Some(0)),
            module.notes(symbol).alignment(),
            role,
        );
        let object =
            Object { is_open_ended: size.is_some() && module.notes(symbol).is_declared, ..object };
        self.symbols.push(symbols);
        for (objects, symbol) in self.objects.iter_mut().zip(symbols) {
            objects.extend(symbol.map(|symbol| (symbol, object)));
        }
        if let [Some(Symbol::Function(old)), Some(Symbol::Function(new))] = symbols
            && !is_declared
        {
            self.functions.push([old, new]);
        }
    }

    pub(super) fn object(&self, side: usize, symbol: Symbol) -> Object {
        self.objects[side][&symbol]
    }

    pub(super) fn symbol(&self, side: usize, object: Object) -> Option<Symbol> {
        self.symbols.get(object.number as usize)?[side]
    }

    pub(super) fn semantics(&self) -> Semantics {
        self.modules[BEFORE].semantics
    }

    /// Whether the two globals of a pair start with the same contents.
    pub(super) fn start_alike(&self, [old, new]: [GlobalId; 2]) -> bool {
        let (old, new) = (&self.modules[BEFORE].globals[old], &self.modules[AFTER].globals[new]);
        let is_same = |(&old, &new): (&Datum, &Datum)| match (old, new) {
            (Datum::Address(a, x), Datum::Address(b, y)) => {
                (self.object(BEFORE, a), x) == (self.object(AFTER, b), y)
            }
            _ => old == new,
        };
        old.data.len() == new.data.len()
            && old.data.iter().zip(&new.data).all(is_same)
            && old.notes.poisoned == new.notes.poisoned
    }

    /// The paired globals that both sides define.
    pub(super) fn globals(&self) -> impl Iterator<Item = [GlobalId; 2]> {
        self.symbols.iter().filter_map(|symbols| match *symbols {
            [Some(Symbol::Global(old)), Some(Symbol::Global(new))]
                if !self.modules[BEFORE].globals[old].notes.is_declared =>
            {
                Some([old, new])
            }
            _ => None,
        })
    }

    /// Describes the first thing that the edit claims of a declared symbol, and the original does not.
    pub(super) fn doubtful_declaration(&self) -> Option<String> {
        let [before, after] = self.modules;
        let is_doubtful = |symbols: &[Option<Symbol>; 2]| match *symbols {
            [Some(old), Some(new)] if after.notes(new).is_declared => {
                let (ours, theirs) = (before.notes(old), after.notes(new));
                let is_larger = matches!(
                    (shape(before, old), shape(after, new)),
                    (Shape::Global(old), Shape::Global(new)) if new > old
                );
                let interface = |notes: &'a Noted| {
                    notes.interface.iter().filter(|&word| word != "unnamed_addr")
                };
                is_larger
                    || with_implied(ours.conduct.clone()).lacks(&theirs.conduct).is_some()
                    || ours.is_constant != theirs.is_constant
                    || ours.alignment() < theirs.alignment()
                    || !ours.is_mergeable && theirs.is_mergeable
                    || !interface(ours).eq(interface(theirs))
            }
            [None, Some(new)] => {
                after.notes(new).is_declared && after.notes(new).conduct != Conduct::default()
            }
            _ => false,
        };
        let used: FxHashSet<Symbol> =
            after.symbols().flat_map(|symbol| after.mentions(symbol)).collect();
        let mut edited = self
            .symbols
            .iter()
            .filter(|symbols| is_doubtful(symbols))
            .filter_map(|symbols| symbols[AFTER]);
        let symbol = edited.find(|symbol| used.contains(symbol))?;
        let (line, name) = (after.notes(symbol).line, after.name(symbol));
        Some(format!(
            "line {line} of the edit: the declaration of `@{name}` is not shown to be true"
        ))
    }

    /// Creates variables for the arguments that an outside caller can pass to the original's `id`.
    pub(super) fn outside_arguments(&self, id: FuncId, terms: &mut Terms) -> Vec<Term> {
        let function = &self.modules[BEFORE].functions[id];
        let variable = |(index, ty): (usize, Type)| {
            let is_known =
                self.semantics() != Semantics::Llvm || function.notes.conduct.param(index).is_known;
            terms.variable(ty, if is_known { Certainty::Known } else { Certainty::Any })
        };
        function.param_types().enumerate().map(variable).collect()
    }

    /// Whether nothing in the original mentions `id`, so that only an outside caller can call it.
    pub(super) fn is_only_an_entry(&self, id: FuncId) -> bool {
        !self.mentioned.contains(id)
    }

    /// Whether the original's function may be assumed to have no endless loop without effects.
    pub(super) fn loops_end(&self, id: FuncId) -> bool {
        self.semantics() == Semantics::Phizz
            || self.modules[BEFORE].functions[id].notes.conduct.loops_end()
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
