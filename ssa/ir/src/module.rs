//! Defines a module, which is a whole program made of functions and globals.

use std::sync::Arc;

use cranelift_entity::PrimaryMap;

use crate::{Class, FuncId, Function, GlobalId, Notes, Op, Operation, Semantics, Type};

/// The most bytes that one global or stack slot may have.
pub const MAX_OBJECT_BYTES: u32 = 64 << 20;

#[derive(Clone, Default)]
pub struct Module {
    pub functions: PrimaryMap<FuncId, Function>,
    pub globals: PrimaryMap<GlobalId, Global>,
    pub semantics: Semantics,
}

/// Whether something is observed from outside. A transform may change or delete what is internal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    Exported,
    Internal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Symbol {
    Function(FuncId),
    Global(GlobalId),
}

/// Memory that lives for a whole run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Global {
    pub name: Arc<str>,
    pub linkage: Linkage,
    /// Its initial contents, laid end to end with no padding.
    pub data: Vec<Datum>,
    /// Set if this global is a class. A class is internal and has no data, and only its address is used.
    pub class: Option<Class>,
    pub notes: Notes,
}

/// A piece of a global's initial contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Datum {
    /// The bits of an integer, a float or a pointer.
    Int(Type, u128),
    /// A symbol's address plus a number of bytes.
    Address(Symbol, i64),
    /// That many zero bytes.
    Zero(u32),
    /// That many unset bytes.
    Unset(u32),
}

impl Datum {
    pub fn size(self) -> usize {
        match self {
            Datum::Int(ty, _) => ty.bytes() as usize,
            Datum::Address(..) => Type::Ptr.bytes() as usize,
            Datum::Zero(size) | Datum::Unset(size) => size as usize,
        }
    }
}

impl Global {
    /// Exports an internal variable, so that a proof covers whatever other code may leave in it. No other module
    /// knows its address, and so none relies on that.
    pub fn open(&mut self) {
        self.linkage = Linkage::Exported;
        if self.notes.interface.iter().any(|word| word == "unnamed_addr") {
            self.notes.interface.retain(|word| word != "unnamed_addr");
        }
    }

    pub fn new(name: impl Into<Arc<str>>, linkage: Linkage, data: Vec<Datum>) -> Global {
        Global { name: name.into(), linkage, data, class: None, notes: Notes::default() }
    }

    pub fn size(&self) -> usize {
        self.data.iter().map(|datum| datum.size()).sum()
    }

    /// Its size in a run. A declared array that states no length gets room for some elements.
    pub fn least_size(&self) -> usize {
        const OPEN_ARRAY_BYTES: usize = 256;
        let size = self.size();
        if self.notes.is_declared && size == 0 { OPEN_ARRAY_BYTES } else { size }
    }
}

impl Module {
    pub fn function_named(&self, name: &str) -> Option<FuncId> {
        self.functions.iter().find(|(_, function)| &*function.name == name).map(|(id, _)| id)
    }

    pub fn exported_functions(&self) -> impl Iterator<Item = (FuncId, &Function)> {
        self.functions.iter().filter(|(_, function)| function.linkage == Linkage::Exported)
    }

    /// Every function and then every global.
    pub fn symbols(&self) -> impl Iterator<Item = Symbol> + use<> {
        self.functions.keys().map(Symbol::Function).chain(self.globals.keys().map(Symbol::Global))
    }

    pub fn name(&self, symbol: Symbol) -> &Arc<str> {
        match symbol {
            Symbol::Function(id) => &self.functions[id].name,
            Symbol::Global(id) => &self.globals[id].name,
        }
    }

    pub fn linkage(&self, symbol: Symbol) -> Linkage {
        match symbol {
            Symbol::Function(id) => self.functions[id].linkage,
            Symbol::Global(id) => self.globals[id].linkage,
        }
    }

    pub fn set_linkage(&mut self, symbol: Symbol, linkage: Linkage) {
        match symbol {
            Symbol::Function(id) => self.functions[id].linkage = linkage,
            Symbol::Global(id) => self.globals[id].linkage = linkage,
        }
    }

    /// The operation and the flags of each instruction, in no particular order.
    pub fn operations(&self) -> impl Iterator<Item = Operation> {
        let insts = self.functions.values().flat_map(|function| function.insts.values());
        insts.filter(|inst| inst.block.is_some()).map(|inst| inst.op.with(inst.flags))
    }

    pub fn ops(&self) -> impl Iterator<Item = Op> {
        self.operations().map(|operation| operation.op)
    }

    /// Whether any function [has a type](Function::has_type) that `is_wanted` accepts.
    pub fn has_type(&self, is_wanted: impl Fn(Type) -> bool) -> bool {
        self.functions.values().any(|function| function.has_type(&is_wanted))
    }

    /// Whether any block has a `sync`, so that some effects may run in either order.
    pub fn forks_memory(&self) -> bool {
        self.ops().any(|op| op == Op::Sync)
    }

    /// The number of instructions, counting Φs and terminators. Constants are not instructions.
    pub fn instruction_count(&self) -> usize {
        self.ops().count()
    }

    /// Makes every function [canonical](Function::canonical).
    pub fn canonicalize(&mut self) {
        for function in self.functions.values_mut() {
            *function = function.canonical();
        }
    }
}
