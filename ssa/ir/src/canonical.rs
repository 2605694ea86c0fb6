//! Renumbers a function so that its numbering depends only on what the text format shows.
//!
//! A compiler's choices can depend on the numbering of values and on the order of in-edges. A saved case
//! must fail just as the original did, so the generators and the parser both finish with this step.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use smallvec::SmallVec;

use crate::{Block, Constant, Function, Slot, Type, Value, side_table};

impl Function {
    /// Copies a verified function, numbering it in written order and dropping what edits left behind.
    #[must_use]
    pub fn canonical(&self) -> Function {
        self.rebuilt(&|ty| ty, &|constant| Some(constant))
    }

    /// Makes a canonical copy in which each type is mapped by `ty` and each constant by `constant`. A
    /// slot that maps to `None` is removed, and the other slots are renumbered. The copy may not verify.
    #[must_use]
    pub fn rebuilt(
        &self,
        ty: &dyn Fn(Type) -> Type,
        constant: &dyn Fn(Constant) -> Option<Constant>,
    ) -> Function {
        let results: SmallVec<[Type; 4]> = self.result_types().iter().copied().map(ty).collect();
        let mut copy = Copier {
            old: self,
            new: Function::new(&self.name, &[], &results),
            ty,
            constant,
            values: side_table(self.value_capacity()),
            blocks: side_table(self.cfg().block_capacity()),
            slots: SecondaryMap::new(),
        };
        copy.declarations();
        copy.instructions();
        copy.phi_inputs();
        copy.new
    }
}

struct Copier<'a> {
    old: &'a Function,
    new: Function,
    ty: &'a dyn Fn(Type) -> Type,
    constant: &'a dyn Fn(Constant) -> Option<Constant>,
    values: SecondaryMap<Value, PackedOption<Value>>,
    blocks: SecondaryMap<Block, PackedOption<Block>>,
    slots: SecondaryMap<Slot, PackedOption<Slot>>,
}

impl Copier<'_> {
    fn declarations(&mut self) {
        let old = self.old;
        self.new.reserve_for(old);
        self.new.labels.texts = old.labels.texts.clone();
        (self.new.linkage, self.new.is_pure) = (old.linkage, old.is_pure);
        for (slot, size) in
            old.slots().filter(|&(slot, _)| (self.constant)(Constant::Slot(slot)).is_some())
        {
            let new = self.new.add_slot(size);
            self.slots[slot] = new.into();
            self.new.labels.slots[new] = old.labels.slots[slot];
        }
        for &param in old.params() {
            let new = self.new.add_param((self.ty)(old.ty(param)));
            self.new.restricted.extend(old.restricted.contains(&param).then_some(new));
            self.pair(param, new);
        }
        for &block in old.cfg().blocks() {
            let is_entry = block == old.cfg().entry();
            let new = if is_entry { self.new.cfg().entry() } else { self.new.add_block() };
            self.blocks[block] = new.into();
            if let Some(label) = old.labels.blocks[block].expand() {
                self.new.labels.blocks[new] = label.into();
            }
        }
        for inst in old.insts() {
            for &result in old.results(inst) {
                self.value(result);
            }
        }
    }

    fn instructions(&mut self) {
        let old = self.old;
        for &block in old.cfg().blocks() {
            let new = self.blocks[block].unwrap();
            for &phi in old.phis(block) {
                let result = self.value(old.result(phi));
                self.new.add_phi(new, result);
            }
            for &inst in old.body(block) {
                let (operands, results) =
                    (self.list(old.operands(inst)), self.list(old.results(inst)));
                self.new.append(new, old.operation(inst), &operands, &results);
            }
            let terminator = old.terminator(block);
            let operands = self.list(old.operands(terminator));
            let targets: SmallVec<[Block; 4]> =
                old.cfg().successors(block).map(|target| self.blocks[target].unwrap()).collect();
            self.new.terminate(new, old.op(terminator), &operands, &targets);
        }
    }

    fn phi_inputs(&mut self) {
        let old = self.old;
        for &block in old.cfg().blocks() {
            for (index, &edge) in old.cfg().out_edges(block).iter().enumerate() {
                let new_edge = self.new.cfg().out_edges(self.blocks[block].unwrap())[index];
                for (position, &phi) in old.phis(old.cfg().target(edge)).iter().enumerate() {
                    let new_phi = self.new.phis(self.new.cfg().target(new_edge))[position];
                    let input = self.value(old.phi_input(phi, edge));
                    self.new.set_phi_input(new_phi, new_edge, input);
                }
            }
        }
    }

    fn list(&mut self, values: &[Value]) -> SmallVec<[Value; 4]> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    fn value(&mut self, old: Value) -> Value {
        if let Some(new) = self.values[old].expand() {
            return new;
        }
        let ty: Type = (self.ty)(self.old.ty(old));
        let constant = self.old.as_constant(old);
        let new = match constant.map(|old| (self.constant)(old).unwrap_or(Constant::Unset)) {
            Some(Constant::Int(bits)) => self.new.int(ty, bits),
            Some(Constant::Slot(slot)) => {
                self.new.constant(ty, Constant::Slot(self.slots[slot].unwrap()))
            }
            Some(constant) => self.new.constant(ty, constant),
            None => self.new.add_value(ty),
        };
        self.pair(old, new);
        new
    }

    fn pair(&mut self, old: Value, new: Value) {
        self.values[old] = new.into();
        if let Some(label) = self.old.labels.values[old].expand() {
            self.new.labels.values[new] = label.into();
        }
    }
}
