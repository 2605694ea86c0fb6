//! Stores a function's values, instructions and blocks, and provides the basic edits of them.
//!
//! Edits that change edges are in the `edit` module.

use std::sync::Arc;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityList, ListPool, PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;

use crate::labels::Labels;
use crate::value_list::{Pool, ValueList};
use crate::watch::Watch;
use crate::{
    Block, Cfg, Edge, Flags, FuncId, GlobalId, Inst, Linkage, Notes, Op, Operation, Slot, Symbol,
    Type, Value, side_table,
};

/// Which rules a function follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Instructions run in the order written, and a value may be assigned many times.
    Ordered,
    /// Strict SSA in which memory is a value, and order within a block means nothing.
    Graph,
}

/// An operand that no instruction computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// An integer or a float with these bits, or a vector with them in every lane. As a `ptr`, zero is `null`.
    Int(u128),
    /// A value whose bits are all unknown, like the contents of fresh memory.
    Unset,
    /// An unknown value that spoils the whole of anything computed from it.
    Poison,
    /// The address of a global or a function.
    Symbol(Symbol),
    /// The address of a stack slot.
    Slot(Slot),
}

/// An index into a function's constants.
#[derive(Clone, Copy, PartialEq, Eq)]
struct ConstantId(u32);
entity_impl!(ConstantId);

/// A value is at most one of a parameter, a constant and a result. With an enum, finding its definition would
/// take a branch that is hard to predict.
#[derive(Clone, Copy)]
struct ValueData {
    ty: Type,
    is_parameter: bool,
    constant: PackedOption<ConstantId>,
    definition: PackedOption<Inst>,
}

impl ValueData {
    fn unassigned(ty: Type) -> ValueData {
        ValueData { ty, is_parameter: false, constant: None.into(), definition: None.into() }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct InstData {
    pub(crate) op: Op,
    pub(crate) flags: Flags,
    pub(crate) block: PackedOption<Block>,
    pub(crate) operands: ValueList,
    results: ValueList,
}

#[derive(Clone, Default)]
pub(crate) struct Contents {
    pub(crate) phis: EntityList<Inst>,
    pub(crate) body: EntityList<Inst>,
    pub(crate) terminator: PackedOption<Inst>,
}

/// A function in either [`Form`]. It is a handful of flat tables, so a clone is cheap.
#[derive(Clone)]
pub struct Function {
    pub name: Arc<str>,
    pub linkage: Linkage,
    /// Whether it has one result and no effect. The verifier checks this.
    pub is_pure: bool,
    /// The `restrict` parameters. Each points into a slot or heap object that no other argument does.
    pub restricted: Vec<Value>,
    pub notes: Notes,
    pub(crate) params: Vec<Value>,
    pub(crate) result_types: Vec<Type>,
    slots: PrimaryMap<Slot, u32>,
    values: PrimaryMap<Value, ValueData>,
    constants: PrimaryMap<ConstantId, Constant>,
    interned: FxHashMap<(Type, Constant), Value>,
    pub(crate) cfg: Cfg,
    pub(crate) contents: SecondaryMap<Block, Contents>,
    pub(crate) insts: PrimaryMap<Inst, InstData>,
    pub(crate) operand_lists: Pool,
    result_lists: Pool,
    pub(crate) inst_lists: ListPool<Inst>,
    pub(crate) labels: Labels,
    edits: u64,
    pub(crate) watch: Option<Watch>,
}

impl Function {
    /// An internal function with an empty entry block.
    pub fn new(name: &str, param_types: &[Type], result_types: &[Type]) -> Function {
        let mut function = Function {
            name: name.into(),
            linkage: Linkage::Internal,
            is_pure: false,
            restricted: Vec::new(),
            notes: Notes::default(),
            params: Vec::new(),
            result_types: result_types.to_vec(),
            slots: PrimaryMap::new(),
            values: PrimaryMap::new(),
            constants: PrimaryMap::new(),
            interned: FxHashMap::default(),
            cfg: Cfg::default(),
            contents: SecondaryMap::new(),
            insts: PrimaryMap::new(),
            operand_lists: Pool::default(),
            result_lists: Pool::default(),
            inst_lists: ListPool::new(),
            labels: Labels::default(),
            edits: 0,
            watch: None,
        };
        function.add_block();
        for &ty in param_types {
            function.add_param(ty);
        }
        function
    }

    /// Makes room for a copy of `other`, so that the largest tables grow only once.
    pub(crate) fn reserve_for(&mut self, other: &Function) {
        self.values.reserve(other.values.len());
        self.insts.reserve(other.insts.len());
        self.operand_lists.reserve_for(&other.operand_lists);
        self.result_lists.reserve_for(&other.result_lists);
        self.constants.reserve(other.constants.len());
        self.interned.reserve(other.interned.len());
    }

    /// A function is in graph form exactly when its last parameter is the memory state.
    #[inline]
    pub fn form(&self) -> Form {
        match self.params.last() {
            Some(&last) if self.ty(last) == Type::Mem => Form::Graph,
            _ => Form::Ordered,
        }
    }

    /// A number that changes whenever the function does, so a pass need not report that it fired.
    #[inline]
    pub fn revision(&self) -> u64 {
        self.edits + self.cfg.revision()
    }

    /// The parameters, with the memory state last in graph form.
    #[inline]
    pub fn params(&self) -> &[Value] {
        &self.params
    }

    /// The parameters that callers pass.
    pub fn data_params(&self) -> &[Value] {
        self.without_memory(&self.params)
    }

    pub fn param_types(&self) -> impl ExactSizeIterator<Item = Type> + Clone {
        self.data_params().iter().map(|&param| self.ty(param))
    }

    pub fn has_signature_of(&self, other: &Function) -> bool {
        self.param_types().eq(other.param_types()) && self.result_types() == other.result_types()
    }

    pub fn result_types(&self) -> &[Type] {
        &self.result_types
    }

    /// Each stack slot and its size in bytes.
    pub fn slots(&self) -> impl ExactSizeIterator<Item = (Slot, u32)> {
        self.slots.iter().map(|(slot, &size)| (slot, size))
    }

    pub fn slot_size(&self, slot: Slot) -> u32 {
        self.slots[slot]
    }

    #[inline]
    pub fn cfg(&self) -> &Cfg {
        &self.cfg
    }

    #[inline]
    pub fn phis(&self, block: Block) -> &[Inst] {
        self.contents[block].phis.as_slice(&self.inst_lists)
    }

    /// The instructions between the Φs and the terminator.
    #[inline]
    pub fn body(&self, block: Block) -> &[Inst] {
        self.contents[block].body.as_slice(&self.inst_lists)
    }

    /// The terminator of `block`. Only a block under construction has none.
    #[inline]
    pub fn try_terminator(&self, block: Block) -> Option<Inst> {
        self.contents[block].terminator.expand()
    }

    #[inline]
    pub fn terminator(&self, block: Block) -> Inst {
        self.try_terminator(block).expect("every block of a verified function has a terminator")
    }

    /// The Φs, the body and the terminator of `block`.
    #[inline]
    pub fn block_insts(&self, block: Block) -> impl DoubleEndedIterator<Item = Inst> {
        self.phis(block).iter().chain(self.body(block)).copied().chain(self.try_terminator(block))
    }

    /// Every instruction, in written order.
    #[inline]
    pub fn insts(&self) -> impl Iterator<Item = Inst> {
        self.cfg.blocks().iter().flat_map(|&block| self.block_insts(block))
    }

    /// Each constant operand, with repeats.
    pub fn constants(&self) -> impl Iterator<Item = Constant> {
        self.insts()
            .flat_map(|inst| self.operands(inst))
            .filter_map(|&operand| self.as_constant(operand))
    }

    /// How many parameters and instructions assign each value.
    pub fn assignments(&self) -> SecondaryMap<Value, u32> {
        let mut counts = side_table(self.value_capacity());
        for &value in self.params().iter().chain(self.insts().flat_map(|inst| self.results(inst))) {
            counts[value] += 1;
        }
        counts
    }

    /// One more than the highest instruction index, for sizing side tables.
    #[inline]
    pub fn inst_capacity(&self) -> usize {
        self.insts.len()
    }

    /// One more than the highest value index, for sizing side tables.
    #[inline]
    pub fn value_capacity(&self) -> usize {
        self.values.len()
    }

    #[inline]
    pub fn op(&self, inst: Inst) -> Op {
        self.insts[inst].op
    }

    #[inline]
    pub fn flags(&self, inst: Inst) -> Flags {
        self.insts[inst].flags
    }

    #[inline]
    pub fn operation(&self, inst: Inst) -> Operation {
        self.op(inst).with(self.flags(inst))
    }

    /// The block that holds `inst`, unless it has been removed.
    #[inline]
    pub fn block_of(&self, inst: Inst) -> Option<Block> {
        self.insts[inst].block.expand()
    }

    /// The operands. Memory comes last, so the others have the same index in both forms.
    #[inline]
    pub fn operands(&self, inst: Inst) -> &[Value] {
        &self.operand_lists[self.insts[inst].operands]
    }

    /// The results. Memory comes last.
    #[inline]
    pub fn results(&self, inst: Inst) -> &[Value] {
        &self.result_lists[self.insts[inst].results]
    }

    #[inline]
    pub fn data_operands(&self, inst: Inst) -> &[Value] {
        self.without_memory(self.operands(inst))
    }

    #[inline]
    pub fn data_results(&self, inst: Inst) -> &[Value] {
        self.without_memory(self.results(inst))
    }

    /// The first result of an instruction that has one.
    #[inline]
    pub fn result(&self, inst: Inst) -> Value {
        self.results(inst)[0]
    }

    /// The memory state that an effect in graph form takes, and the one that it yields.
    #[inline]
    pub fn memory_step(&self, inst: Inst) -> Option<(Value, Value)> {
        let (&before, &after) = (self.operands(inst).last()?, self.results(inst).last()?);
        (self.op(inst).takes_memory() && self.ty(after) == Type::Mem).then_some((before, after))
    }

    /// What `phi` yields when control arrives by `edge`.
    #[inline]
    pub fn phi_input(&self, phi: Inst, edge: Edge) -> Value {
        self.operands(phi)[self.cfg.position(edge)]
    }

    #[inline]
    fn without_memory<'a>(&self, mut values: &'a [Value]) -> &'a [Value] {
        while let [rest @ .., last] = values
            && self.ty(*last) == Type::Mem
        {
            values = rest;
        }
        values
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.values[value].ty
    }

    /// Whether a parameter, an operand or a result has a type that `is_wanted` accepts.
    pub fn has_type(&self, is_wanted: impl Fn(Type) -> bool) -> bool {
        self.find_type(is_wanted).is_some()
    }

    pub fn find_type(&self, is_wanted: impl Fn(Type) -> bool) -> Option<Type> {
        let mut results = self.result_types.iter().copied();
        // Skip the walk over the code unless some value, used or not, has such a type.
        if !self.values.values().any(|value| is_wanted(value.ty)) {
            return results.find(|&ty| is_wanted(ty));
        }
        let in_code =
            self.insts().flat_map(|inst| self.operands(inst).iter().chain(self.results(inst)));
        let types = in_code.chain(&self.params).map(|&value| self.ty(value));
        types.chain(results).find(|&ty| is_wanted(ty))
    }

    /// The instruction that defines `value`, unless it is a parameter or a constant. If several assign
    /// it, as they may in ordered form, this is the one that was added last.
    #[inline]
    pub fn definition(&self, value: Value) -> Option<Inst> {
        self.values[value].definition.expand()
    }

    #[inline]
    pub fn as_constant(&self, value: Value) -> Option<Constant> {
        self.values[value].constant.map(|id| self.constants[id])
    }

    #[inline]
    pub fn is_constant(&self, value: Value) -> bool {
        self.values[value].constant.is_some()
    }

    /// The bits of a constant number, of whatever type.
    #[inline]
    pub fn as_int(&self, value: Value) -> Option<u128> {
        match self.as_constant(value)? {
            Constant::Int(bits) => Some(bits),
            _ => None,
        }
    }

    /// The function whose address `value` is.
    #[inline]
    pub fn as_function(&self, value: Value) -> Option<FuncId> {
        if let Constant::Symbol(Symbol::Function(id)) = self.as_constant(value)? {
            Some(id)
        } else {
            None
        }
    }

    /// The global whose address `value` is.
    pub fn as_global(&self, value: Value) -> Option<GlobalId> {
        if let Constant::Symbol(Symbol::Global(id)) = self.as_constant(value)? {
            Some(id)
        } else {
            None
        }
    }

    pub fn add_param(&mut self, ty: Type) -> Value {
        self.edits += 1;
        let param = self.values.push(ValueData { is_parameter: true, ..ValueData::unassigned(ty) });
        self.params.push(param);
        param
    }

    /// Removes a parameter that nothing uses.
    pub fn remove_param(&mut self, index: usize) {
        self.edits += 1;
        let param = self.params.remove(index);
        self.restricted.retain(|&other| other != param);
        self.values[param].is_parameter = false;
    }

    /// Puts `others`, which nothing assigns yet, in the place of the parameter `param`.
    pub(crate) fn replace_param(&mut self, param: Value, others: &[Value]) {
        let index = self.params.iter().position(|&own| own == param).expect("it is a parameter");
        self.remove_param(index);
        for (index, &other) in (index..).zip(others) {
            self.values[other] =
                ValueData { is_parameter: true, ..ValueData::unassigned(self.ty(other)) };
            self.params.insert(index, other);
        }
    }

    pub fn set_result_types(&mut self, types: &[Type]) {
        self.edits += 1;
        self.result_types = types.to_vec();
    }

    pub fn add_slot(&mut self, size: u32) -> Slot {
        self.edits += 1;
        self.slots.push(size)
    }

    pub fn add_block(&mut self) -> Block {
        self.cfg.add_block()
    }

    /// Adds a value that no instruction assigns yet.
    #[inline]
    pub fn add_value(&mut self, ty: Type) -> Value {
        self.values.push(ValueData::unassigned(ty))
    }

    /// A fresh value with the type and the name of `original`.
    #[inline]
    pub fn add_version(&mut self, original: Value) -> Value {
        let version = self.add_value(self.ty(original));
        if let Some(label) = self.labels.values[original].expand() {
            self.labels.values[version] = label.into();
        }
        version
    }

    /// The value that stands for `constant`. Constants are interned, so equal ones are the same value.
    pub fn constant(&mut self, ty: Type, constant: Constant) -> Value {
        *self.interned.entry((ty, constant)).or_insert_with(|| {
            let constant = self.constants.push(constant).into();
            self.values.push(ValueData { constant, ..ValueData::unassigned(ty) })
        })
    }

    /// Changes which symbol each address constant names. `renumber` may leave out those that nothing uses.
    pub(crate) fn renumber_symbols(&mut self, renumber: impl Fn(Symbol) -> Option<Symbol>) {
        self.renumber_addresses(|address| match address {
            Constant::Symbol(old) => renumber(old).map(Constant::Symbol),
            slot => Some(slot),
        });
    }

    pub fn resize_slot(&mut self, slot: Slot, size: u32) {
        self.edits += 1;
        self.slots[slot] = size;
    }

    /// Removes the slots that `is_doomed` picks, which must be unused, and renumbers the others.
    pub fn remove_slots(&mut self, is_doomed: impl Fn(Slot) -> bool) {
        self.edits += 1;
        let (names, mut numbers) = (std::mem::take(&mut self.labels.slots), SecondaryMap::new());
        for (old, size) in
            std::mem::take(&mut self.slots).into_iter().filter(|&(old, _)| !is_doomed(old))
        {
            let new = self.slots.push(size);
            (numbers[old], self.labels.slots[new]) = (Some(new), names[old]);
        }
        self.renumber_addresses(|address| match address {
            Constant::Slot(old) => numbers[old].map(Constant::Slot),
            symbol => Some(symbol),
        });
    }

    fn renumber_addresses(&mut self, renumber: impl Fn(Constant) -> Option<Constant>) {
        let is_address = |&(_, constant): &(Type, Constant), _: &mut Value| {
            matches!(constant, Constant::Symbol(_) | Constant::Slot(_))
        };
        for ((ty, old), value) in Vec::from_iter(self.interned.extract_if(is_address)) {
            if let Some((new, id)) = renumber(old).zip(self.values[value].constant.expand()) {
                self.constants[id] = new;
                self.interned.insert((ty, new), value);
            }
        }
    }

    /// The constant with the low bits of `bits`.
    pub fn int(&mut self, ty: Type, bits: u128) -> Value {
        self.constant(ty, Constant::Int(bits & ty.mask()))
    }

    /// Adds an instruction to the end of the body of `block`.
    pub fn append(
        &mut self,
        block: Block,
        operation: impl Into<Operation>,
        operands: &[Value],
        results: &[Value],
    ) -> Inst {
        let operation @ Operation { op, .. } = operation.into();
        assert!(op != Op::Phi && !op.is_terminator(), "`{}` does not belong in a body", op.name());
        let inst = self.create_inst(block, operation, operands, results);
        self.contents[block].body.push(inst, &mut self.inst_lists);
        inst
    }

    /// Adds a Φ whose inputs, one for each in-edge, are unset.
    pub fn add_phi(&mut self, block: Block, result: Value) -> Inst {
        let unset = self.constant(self.ty(result), Constant::Unset);
        let phi = self.create_inst(block, Op::Phi, &[], &[result]);
        let inputs = std::iter::repeat_n(unset, self.cfg.in_edges(block).len());
        self.operand_lists.extend(&mut self.insts[phi].operands, inputs);
        self.contents[block].phis.push(phi, &mut self.inst_lists);
        phi
    }

    pub(crate) fn create_inst(
        &mut self,
        block: Block,
        operation: impl Into<Operation>,
        operands: &[Value],
        results: &[Value],
    ) -> Inst {
        let (operation @ Operation { op, flags }, empty) = (operation.into(), ValueList::default());
        let data = InstData { op, flags, block: block.into(), operands: empty, results: empty };
        let inst = self.insts.push(data);
        self.rewrite(inst, operation, operands, results);
        inst
    }

    /// Changes an instruction in place, flags and all. A terminator keeps its edges.
    pub fn rewrite(
        &mut self,
        inst: Inst,
        operation: impl Into<Operation>,
        operands: &[Value],
        results: &[Value],
    ) {
        let data = &mut self.insts[inst];
        Operation { op: data.op, flags: data.flags } = operation.into();
        self.operand_lists.set(&mut data.operands, operands);
        self.result_lists.set(&mut data.results, results);
        for &result in results {
            self.note_definition(result, inst);
        }
        self.note_edit(inst, true);
    }

    /// Changes what `inst` does with the same operands and results. Its old flags are dropped.
    pub fn set_op(&mut self, inst: Inst, operation: impl Into<Operation>) {
        let (old, new, data) = (self.operation(inst), operation.into(), &mut self.insts[inst]);
        Operation { op: data.op, flags: data.flags } = new;
        self.note_edit(inst, old != new);
    }

    pub fn set_flags(&mut self, inst: Inst, flags: Flags) {
        self.set_op(inst, self.op(inst).with(flags));
    }

    #[inline]
    pub fn set_result(&mut self, inst: Inst, index: usize, value: Value) {
        self.result_lists[self.insts[inst].results][index] = value;
        self.note_definition(value, inst);
        self.note_edit(inst, true);
    }

    #[inline]
    fn note_edit(&mut self, inst: Inst, has_changed: bool) {
        self.edits += u64::from(has_changed);
        if let Some(watch) = self.watch
            && watch.inst == inst
            && has_changed
        {
            (watch.tell)(self, inst);
        }
    }

    #[inline]
    fn note_definition(&mut self, value: Value, inst: Inst) {
        // Assigning to a parameter or a constant does not define it.
        let data = &mut self.values[value];
        if !data.is_parameter && data.constant.is_none() {
            data.definition = inst.into();
        }
    }

    #[inline]
    pub fn set_operand(&mut self, inst: Inst, index: usize, value: Value) {
        let operand = &mut self.operand_lists[self.insts[inst].operands][index];
        let old = std::mem::replace(operand, value);
        self.note_edit(inst, old != value);
    }

    pub fn set_phi_input(&mut self, phi: Inst, edge: Edge, value: Value) {
        self.set_operand(phi, self.cfg.position(edge), value);
    }

    /// Passes each operand of `inst` through `replace`.
    #[inline]
    pub fn map_operands(&mut self, inst: Inst, mut replace: impl FnMut(Value) -> Value) {
        let mut has_changed = false;
        for operand in &mut self.operand_lists[self.insts[inst].operands] {
            let replacement = replace(*operand);
            has_changed |= std::mem::replace(operand, replacement) != replacement;
        }
        self.note_edit(inst, has_changed);
    }

    /// Passes every operand in the function through `replace`.
    pub fn map_all_operands(&mut self, mut replace: impl FnMut(Value) -> Value) {
        for inst in self.insts.keys() {
            if self.insts[inst].block.is_some() {
                self.map_operands(inst, &mut replace);
            }
        }
    }

    /// Removes the Φs and body instructions that `doomed` picks, in one sweep.
    pub fn remove_insts(&mut self, mut doomed: impl FnMut(Inst) -> bool) {
        let watched = self.watched_in_place();
        for &block in self.cfg.blocks() {
            let contents = &mut self.contents[block];
            for list in [&mut contents.phis, &mut contents.body] {
                let insts = list.as_mut_slice(&mut self.inst_lists);
                let mut kept = 0;
                for index in 0..insts.len() {
                    let (inst, is_doomed) = (insts[index], doomed(insts[index]));
                    self.insts[inst].block = (!is_doomed).then_some(block).into();
                    insts[kept] = inst;
                    kept += usize::from(!is_doomed);
                }
                self.edits += (insts.len() - kept) as u64;
                list.truncate(kept, &mut self.inst_lists);
            }
        }
        self.tell_if_gone(watched);
    }

    /// Whether `block` ends in `try`. It then has at most one fragile operation, which is its last effect.
    #[inline]
    pub fn catches(&self, block: Block) -> bool {
        self.try_terminator(block).is_some_and(|terminator| self.op(terminator) == Op::Try)
    }

    /// Whether a trap in `inst` is caught, which leaves its results unset and leads to a handler.
    #[inline]
    pub fn is_caught(&self, inst: Inst) -> bool {
        self.op(inst).is_fragile() && self.block_of(inst).is_some_and(|block| self.catches(block))
    }

    /// The operation of `block` that [is caught](Function::is_caught), unless a pass has removed it.
    pub fn caught_in(&self, block: Block) -> Option<Inst> {
        if !self.catches(block) {
            return None;
        }
        self.body(block).iter().copied().rfind(|&inst| self.op(inst).is_fragile())
    }

    /// Whether `block` has a `sync`, so that some of its effects may run in either order.
    pub fn forks_memory(&self, block: Block) -> bool {
        self.body(block).iter().any(|&inst| self.op(inst) == Op::Sync)
    }

    pub fn forks_memory_anywhere(&self) -> bool {
        self.cfg.blocks().iter().any(|&block| self.forks_memory(block))
    }

    /// Lets `permute` reorder the Φs of `block`. Their order means nothing, so the revision stays.
    pub fn permute_phis(&mut self, block: Block, permute: impl FnOnce(&mut [Inst])) {
        permute(self.contents[block].phis.as_mut_slice(&mut self.inst_lists));
    }

    /// Lets `permute` reorder the body of `block`. The [revision](Function::revision) stays as it is, even in
    /// ordered form.
    pub fn permute_body(&mut self, block: Block, permute: impl FnOnce(&mut [Inst])) {
        permute(self.contents[block].body.as_mut_slice(&mut self.inst_lists));
    }

    /// Lets `permute` reorder the blocks that follow the entry.
    pub fn permute_layout(&mut self, permute: impl FnOnce(&mut [Block])) {
        let mut layout = self.cfg.blocks().to_vec();
        permute(&mut layout[1..]);
        self.cfg.set_layout(layout);
    }
}
