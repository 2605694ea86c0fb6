//! Stores the optional names of values, blocks and slots.

use std::sync::Arc;

use cranelift_entity::SecondaryMap;

use crate::{Block, Function, Slot, Value};

/// The names that a person gave. Generated code has none, and pays nothing for them.
#[derive(Clone, Default)]
pub(crate) struct Labels {
    pub(crate) values: SecondaryMap<Value, Option<Arc<str>>>,
    pub(crate) blocks: SecondaryMap<Block, Option<Arc<str>>>,
    pub(crate) slots: SecondaryMap<Slot, Option<Arc<str>>>,
}

impl Function {
    /// The name that `value` was given, if any.
    pub fn label(&self, value: Value) -> Option<&str> {
        self.labels.values[value].as_deref()
    }

    /// Suggests a name for `value`. The printer makes names unique.
    pub fn name_value(&mut self, value: Value, name: &str) {
        self.labels.values[value] = Some(name.into());
    }

    pub fn block_label(&self, block: Block) -> Option<&str> {
        self.labels.blocks[block].as_deref()
    }

    pub fn name_block(&mut self, block: Block, name: &str) {
        self.labels.blocks[block] = Some(name.into());
    }

    pub fn slot_label(&self, slot: Slot) -> Option<&str> {
        self.labels.slots[slot].as_deref()
    }

    pub fn name_slot(&mut self, slot: Slot, name: &str) {
        self.labels.slots[slot] = Some(name.into());
    }
}
