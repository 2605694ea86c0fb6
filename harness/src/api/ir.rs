//! A function, as a [`Pass`](crate::Pass) sees it.
//!
//! It is in graph form: strict SSA, in which memory is a value and order within a block means nothing.
//! An operation with an effect takes the memory state as its last operand, and yields the next as its
//! last result. Constants are values, and belong to no block. `docs/ir.md` gives each operation's meaning.
//!
//! A pass meets integers, pointers and floats. Each vector has been split into its lanes.

use phizz_ir::Effect;
pub use phizz_ir::{
    Binary, Block, Cond, Conversion, Division, Edge, FloatCond, FloatConversion, FloatKind,
    FloatOp, Format, Inst, Op, TrapKind, Type, Unary, Value,
};
use phizz_passes::analysis::Analyses;

/// Lists of blocks and instructions are copies, so the function can be edited while they are walked.
/// Nothing here checks that an edit leaves valid IR: the verifier does, once the pass returns.
pub struct Function<'a> {
    inner: &'a mut phizz_ir::Function,
    analyses: &'a mut Analyses,
}

impl<'a> Function<'a> {
    pub(super) fn new(
        inner: &'a mut phizz_ir::Function,
        analyses: &'a mut Analyses,
    ) -> Function<'a> {
        Function { inner, analyses }
    }
}

/// These methods read the function.
impl Function<'_> {
    pub fn name(&self) -> &str {
        &self.inner.name
    }

    /// The parameters. The last one is the memory state.
    pub fn params(&self) -> &[Value] {
        self.inner.params()
    }

    /// The entry, and then the rest in no useful order. Some may be unreachable.
    pub fn blocks(&self) -> Vec<Block> {
        self.inner.cfg().blocks().to_vec()
    }

    pub fn insts(&self) -> Vec<Inst> {
        self.inner.insts().collect()
    }

    /// The Φs, the body and the terminator.
    pub fn block_insts(&self, block: Block) -> Vec<Inst> {
        self.inner.block_insts(block).collect()
    }

    pub fn terminator(&self, block: Block) -> Inst {
        self.inner.terminator(block)
    }

    /// The edges into `block`, in the same order as the operands of each of its Φs.
    pub fn in_edges(&self, block: Block) -> &[Edge] {
        self.inner.cfg().in_edges(block)
    }

    /// The edges out of `block`. A branch has its true edge first, and a switch its default.
    pub fn out_edges(&self, block: Block) -> &[Edge] {
        self.inner.cfg().out_edges(block)
    }

    pub fn source(&self, edge: Edge) -> Block {
        self.inner.cfg().source(edge)
    }

    pub fn target(&self, edge: Edge) -> Block {
        self.inner.cfg().target(edge)
    }

    /// Whether every path from the entry to `block` passes `dominator`.
    pub fn dominates(&mut self, dominator: Block, block: Block) -> bool {
        self.analyses.dominators(self.inner.cfg()).dominates(dominator, block)
    }

    pub fn op(&self, inst: Inst) -> Op {
        self.inner.op(inst)
    }

    pub fn operands(&self, inst: Inst) -> &[Value] {
        self.inner.operands(inst)
    }

    pub fn results(&self, inst: Inst) -> &[Value] {
        self.inner.results(inst)
    }

    /// The block that has `inst`. There is none once it has been removed.
    pub fn block_of(&self, inst: Inst) -> Option<Block> {
        self.inner.block_of(inst)
    }

    /// Whether it only computes its result, and is defined wherever its operands are.
    pub fn is_pure(&self, inst: Inst) -> bool {
        let op = self.op(inst);
        op.effect() == Effect::None && !op.is_terminator() && op != Op::Phi
    }

    pub fn ty(&self, value: Value) -> Type {
        self.inner.ty(value)
    }

    /// The instruction that gives `value`. A parameter or a constant has none.
    pub fn definition(&self, value: Value) -> Option<Inst> {
        self.inner.definition(value)
    }

    /// The bits of an integer constant, with zeros above its width.
    pub fn as_int(&self, value: Value) -> Option<u128> {
        self.inner.as_int(value).filter(|_| !self.ty(value).is_float())
    }

    /// The bits of a float constant. Compare those and not the numbers, or 0.0 will match -0.0.
    pub fn as_float(&self, value: Value) -> Option<u128> {
        self.inner.as_int(value).filter(|_| self.ty(value).is_float())
    }

    /// The instructions that read `value`.
    pub fn users(&self, value: Value) -> Vec<Inst> {
        self.inner.insts().filter(|&inst| self.operands(inst).contains(&value)).collect()
    }
}

/// These methods edit the function. Those that edit edges also update the terminators and the Φs.
impl Function<'_> {
    /// The constant with the low bits of `bits`.
    pub fn int(&mut self, ty: Type, bits: u128) -> Value {
        self.inner.int(ty, bits)
    }

    /// The float constant with these bits. [`FloatKind::nearest`] gives the bits of a number.
    pub fn float(&mut self, kind: FloatKind, bits: u128) -> Value {
        self.inner.int(Type::Float(kind), bits)
    }

    /// Adds an instruction to the body of `block`, with a new result of each of `types`.
    ///
    /// # Panics
    ///
    /// If `op` is a Φ or a terminator.
    pub fn add(&mut self, block: Block, op: Op, operands: &[Value], types: &[Type]) -> Inst {
        let results: Vec<Value> = types.iter().map(|&ty| self.inner.add_value(ty)).collect();
        self.inner.append(block, op, operands, &results)
    }

    /// Adds a Φ, with an input for each of the block's in-edges.
    pub fn add_phi(&mut self, block: Block, ty: Type, inputs: &[Value]) -> Inst {
        let result = self.inner.add_value(ty);
        let phi = self.inner.add_phi(block, result);
        self.rewrite(phi, Op::Phi, inputs);
        phi
    }

    /// Changes what an instruction computes. It keeps its results, and a terminator its edges.
    pub fn rewrite(&mut self, inst: Inst, op: Op, operands: &[Value]) {
        let results = self.results(inst).to_vec();
        self.inner.rewrite(inst, op, operands, &results);
    }

    pub fn set_operand(&mut self, inst: Inst, index: usize, value: Value) {
        self.inner.set_operand(inst, index, value);
    }

    pub fn replace_uses(&mut self, old: Value, new: Value) {
        self.inner.map_all_operands(|value| if value == old { new } else { value });
    }

    /// Removes `inst`. Each use of its first result becomes a use of `value`.
    pub fn replace(&mut self, inst: Inst, value: Value) {
        self.replace_uses(self.inner.result(inst), value);
        self.remove(inst);
    }

    /// Removes a Φ or an instruction of a body. If it has an effect, each use of the memory state after it
    /// becomes a use of the state before it.
    pub fn remove(&mut self, inst: Inst) {
        self.inner
            .memory_step(inst)
            .into_iter()
            .for_each(|(before, after)| self.replace_uses(after, before));
        self.inner.remove_insts(|other| other == inst);
    }

    /// Replaces the branch or switch that `edge` leaves by a jump along it.
    pub fn fold_to_edge(&mut self, edge: Edge) {
        self.inner.fold_to_edge(edge);
    }

    /// Puts a new, empty block on `edge`.
    pub fn split_edge(&mut self, edge: Edge) -> Block {
        self.inner.split_edge(edge)
    }

    /// Points `edge` at `target`, whose Φs get `inputs` on it.
    ///
    /// # Panics
    ///
    /// If there is not exactly one input for each Φ.
    pub fn redirect_edge(&mut self, edge: Edge, target: Block, inputs: &[Value]) {
        self.inner.redirect_edge(edge, target, inputs);
    }

    pub fn remove_unreachable_blocks(&mut self) {
        self.inner.remove_unreachable_blocks();
    }
}
