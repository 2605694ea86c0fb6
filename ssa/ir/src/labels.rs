//! Stores the optional names of values, blocks and slots.

use std::sync::Arc;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};

use crate::{Block, Function, Slot, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Label(u32);
entity_impl!(Label);

pub(crate) type LabelsOf<K> = SecondaryMap<K, PackedOption<Label>>;

/// The names that have been given. All the versions of a variable share one text, so they cost little to copy.
#[derive(Clone, Default)]
pub(crate) struct Labels {
    pub(crate) texts: PrimaryMap<Label, Arc<str>>,
    pub(crate) values: LabelsOf<Value>,
    pub(crate) blocks: LabelsOf<Block>,
    pub(crate) slots: LabelsOf<Slot>,
}

impl Labels {
    fn text<K: EntityRef>(&self, labels: &LabelsOf<K>, key: K) -> Option<&str> {
        labels[key].map(|label| &*self.texts[label])
    }
}

impl Function {
    /// The name that `value` was given, if any.
    pub fn label(&self, value: Value) -> Option<&str> {
        self.labels.text(&self.labels.values, value)
    }

    /// Suggests a name for `value`. The printer makes names unique.
    pub fn name_value(&mut self, value: Value, name: &str) {
        self.labels.values[value] = self.labels.texts.push(name.into()).into();
    }

    pub fn block_label(&self, block: Block) -> Option<&str> {
        self.labels.text(&self.labels.blocks, block)
    }

    pub fn name_block(&mut self, block: Block, name: &str) {
        self.labels.blocks[block] = self.labels.texts.push(name.into()).into();
    }

    pub fn slot_label(&self, slot: Slot) -> Option<&str> {
        self.labels.text(&self.labels.slots, slot)
    }

    pub fn name_slot(&mut self, slot: Slot, name: &str) {
        self.labels.slots[slot] = self.labels.texts.push(name.into()).into();
    }
}
