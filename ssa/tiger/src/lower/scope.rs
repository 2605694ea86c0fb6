//! Tracks what each name means at the current point of the program.

use phizz_ir::{FuncId, GlobalId, SourceError, Type, Value, did_you_mean};
use rustc_hash::FxHashMap;

use super::Lowered;
use crate::ast::Name;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ty {
    Unit,
    Int,
    /// Each `array of` declares a type of its own.
    Array(usize),
}

impl Ty {
    pub(super) fn to_ir(self) -> Option<Type> {
        match self {
            Ty::Unit => None,
            Ty::Int => Some(Type::I64),
            Ty::Array(_) => Some(Type::Ptr),
        }
    }

    /// The IR type of a variable, a parameter or an element, none of which is ever unit.
    pub(super) fn stored(self) -> Type {
        self.to_ir().expect("no name stands for the unit type")
    }
}

#[derive(Clone, Copy)]
pub(super) enum Place {
    Local(Value),
    Frame {
        level: usize,
        cell: u32,
    },
    Global(GlobalId),
    /// The global is the array itself, so the variable cannot be assigned.
    Array(GlobalId),
}

#[derive(Clone, Copy)]
pub(super) struct Variable {
    pub(super) ty: Ty,
    pub(super) place: Place,
    pub(super) assignable: bool,
}

#[derive(Clone)]
pub(super) struct Callee {
    pub(super) id: FuncId,
    pub(super) params: Vec<Ty>,
    pub(super) result: Ty,
    /// The level of the function that declares it.
    pub(super) level: usize,
}

#[derive(Clone)]
pub(super) enum Binding {
    Variable(Variable),
    Function(Callee),
}

/// A symbol table, in which later names shadow earlier ones and go out of scope first.
pub(super) struct Table<'a, T> {
    kind: &'static str,
    meanings: FxHashMap<&'a str, Vec<T>>,
    order: Vec<&'a str>,
}

impl<'a, T: Clone> Table<'a, T> {
    fn new(kind: &'static str) -> Self {
        Table { kind, meanings: FxHashMap::default(), order: Vec::new() }
    }

    pub(super) fn bind(&mut self, name: &'a str, meaning: T) {
        self.meanings.entry(name).or_default().push(meaning);
        self.order.push(name);
    }

    pub(super) fn get(&self, name: &str) -> Option<&T> {
        self.meanings.get(name)?.last()
    }

    pub(super) fn find(&self, name: &Name) -> Lowered<T> {
        self.get(&name.text).cloned().ok_or_else(|| {
            let hint = did_you_mean(&name.text, self.order.iter().copied());
            SourceError::new(&name.span, format!("there is no {} `{}`{hint}", self.kind, name.text))
        })
    }

    fn truncate(&mut self, length: usize) {
        for name in self.order.drain(length..) {
            self.meanings.get_mut(name).and_then(Vec::pop);
        }
    }
}

pub(super) struct Scope<'a> {
    pub(super) types: Table<'a, Ty>,
    pub(super) values: Table<'a, Binding>,
    /// The name and the element type of each array type.
    pub(super) arrays: Vec<(&'a str, Ty)>,
    symbols: FxHashMap<String, u32>,
}

impl Scope<'_> {
    pub(super) fn new() -> Self {
        let mut types = Table::new("type");
        types.bind("int", Ty::Int);
        let values = Table::new("variable or function");
        Scope { types, values, arrays: Vec::new(), symbols: FxHashMap::default() }
    }

    pub(super) fn mark(&self) -> (usize, usize) {
        (self.types.order.len(), self.values.order.len())
    }

    /// Forgets what was bound since `mark`.
    pub(super) fn restore(&mut self, mark: (usize, usize)) {
        self.types.truncate(mark.0);
        self.values.truncate(mark.1);
    }

    pub(super) fn describe(&self, ty: Ty) -> String {
        match ty {
            Ty::Unit => "no value".to_owned(),
            Ty::Int => "an int".to_owned(),
            Ty::Array(index) => format!("an array of type `{}`", self.arrays[index].0),
        }
    }

    /// Makes a unique module-level name from `name`. Source names have no dot, so a suffix cannot clash.
    pub(super) fn symbol_for(&mut self, name: &str) -> String {
        let earlier =
            self.symbols.entry(name.to_owned()).and_modify(|count| *count += 1).or_default();
        if *earlier == 0 { name.to_owned() } else { format!("{name}.{earlier}") }
    }
}
