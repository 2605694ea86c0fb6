//! Defines the typed indices that identify the parts of a module or a function.

use cranelift_entity::{EntityRef, SecondaryMap, entity_impl};

macro_rules! entities {
    ($($(#[$doc:meta])* $name:ident $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);
        entity_impl!($name, $prefix);
    )*};
}

entities! {
    /// A function of a module.
    FuncId "func";
    /// A global of a module.
    GlobalId "global";
    /// A basic block.
    Block "b";
    /// A control-flow edge. Two edges between the same blocks are distinct.
    Edge "edge";
    /// An instruction.
    Inst "inst";
    /// A parameter, a constant, or a variable that instructions assign.
    Value "v";
    /// A stack slot: memory that lives for one call of its function.
    Slot "s";
}

/// Creates a table filled with `length` defaults. `with_capacity` would still grow one entry at a time.
pub fn side_table<K: EntityRef, V: Clone + Default>(length: usize) -> SecondaryMap<K, V> {
    let mut table = SecondaryMap::new();
    table.resize(length);
    table
}
