//! Gathers the replacements that a pass decides on, and applies them in one sweep. This spares the IR
//! from keeping use lists.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntitySet, SecondaryMap};
use phizz_ir::{Block, Function, Inst, Value};

#[derive(Default)]
pub(crate) struct Substitution {
    replacements: SecondaryMap<Value, PackedOption<Value>>,
    removed: EntitySet<Inst>,
}

impl Substitution {
    /// Schedules `inst` for removal. Uses of its results get `values`, and uses of its memory result
    /// get its memory operand.
    pub(crate) fn replace(&mut self, function: &Function, inst: Inst, values: &[Value]) {
        if self.replacements.is_empty() {
            self.removed.ensure_capacity(function.inst_capacity());
            self.replacements.resize(function.value_capacity());
        }
        self.removed.insert(inst);
        for (&result, &value) in function.results(inst).iter().zip(values) {
            self.replacements[result] = value.into();
        }
        if let Some((before, after)) = function.memory_step(inst) {
            self.replacements[after] = before.into();
        }
    }

    /// Removes the Φs of `block`, if it has only one way in.
    pub(crate) fn dissolve_phis(&mut self, function: &Function, block: Block) {
        if function.cfg().in_edges(block).len() == 1 {
            for &phi in function.phis(block) {
                self.replace(function, phi, function.operands(phi));
            }
        }
    }

    pub(crate) fn is_removed(&self, inst: Inst) -> bool {
        self.removed.contains(inst)
    }

    /// The value that replaces `value`, following any chain of replacements.
    #[inline]
    pub(crate) fn resolve(&mut self, value: Value) -> Value {
        let next = self.replacements[value].expand().unwrap_or(value);
        if self.replacements[next].is_none() { next } else { self.follow_chain(value) }
    }

    fn follow_chain(&mut self, value: Value) -> Value {
        let mut last = value;
        while let Some(next) = self.replacements[last].expand() {
            last = next;
        }
        // Shorten the chain, or a long one would be walked once for each link.
        let mut link = value;
        while link != last {
            link = std::mem::replace(&mut self.replacements[link], last.into()).unwrap();
        }
        last
    }

    /// Brings the operands of `inst` up to date.
    pub(crate) fn update(&mut self, function: &mut Function, inst: Inst) {
        if !self.replacements.is_empty() {
            function.map_operands(inst, |operand| self.resolve(operand));
        }
    }

    pub(crate) fn apply(mut self, function: &mut Function) {
        if !self.replacements.is_empty() {
            function.remove_insts(|inst| self.removed.contains(inst));
            function.map_all_operands(|operand| self.resolve(operand));
        }
    }
}
