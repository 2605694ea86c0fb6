//! Firm's direct construction (Braun, Buchwald, Hack, Leißa, Mallon and Zwinkau, "Simple and Efficient
//! Construction of Static Single Assignment Form"). It needs no dominators.
//!
//! An assignment calls `set_value`. A read calls `get_value`, which searches back through the
//! predecessors and puts a Φ at each join. A block is *mature* once all its predecessors are built, and
//! until then its Φs wait for their inputs. A Φ that merges only one value is removed at once.
//!
//! Each new instruction is folded, simplified, and looked up among the earlier ones of its block.
//! Copies are removed as they are met.

use cranelift_entity::SecondaryMap;
use phizz_ir::{Block, Constant, Edge, Effect, Function, Inst, Op, Value, side_table};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::{
    FOLDED_WHILE_BUILDING, NUMBERED_WHILE_BUILDING, SIMPLIFIED_WHILE_BUILDING, TRIVIAL_WHEN_MATURE,
    add_unfilled_phi,
};
use crate::analysis::{Expression, reverse_postorder, unreachable_blocks};
use crate::meter::allow;
use crate::optimize::fold::folded;
use crate::plant::{Bug, planted};
use crate::rewrite::with_identities;
use crate::snapshot;
use crate::update::{Substitution, unassigned};

#[derive(Clone, Default)]
struct BlockState {
    /// The edges into the block whose sources are reachable.
    entries: SmallVec<[Edge; 2]>,
    /// How many of those sources are still to be built. The block is mature when this is zero.
    awaited: usize,
    /// The Φs that are waiting for the block to mature, each with its variable.
    incomplete: Vec<(Inst, Value)>,
    /// How many Φs the block had in the input. They come before any new ones.
    written_phis: usize,
}

struct Direct<'a> {
    function: &'a mut Function,
    blocks: SecondaryMap<Block, BlockState>,
    /// What each variable holds in each block where it has been assigned or looked up.
    values: FxHashMap<(Block, Value), Value>,
    /// Φs of mature blocks that have no inputs yet.
    unfilled: Vec<(Inst, Value)>,
    /// For each value, the finished Φs that read it.
    readers: FxHashMap<Value, SmallVec<[Inst; 4]>>,
    /// The expressions of each block, for local value numbering.
    nodes: FxHashMap<Expression, Value>,
    substitution: Substitution,
}

pub(super) fn construct(function: &mut Function) {
    let cfg = function.cfg();
    let (order, unreachable) = (reverse_postorder(cfg), unreachable_blocks(cfg));
    let mut blocks: SecondaryMap<Block, BlockState> = side_table(cfg.block_capacity());
    cfg.blocks().iter().for_each(|&block| blocks[block].written_phis = function.phis(block).len());
    for &edge in order.iter().flat_map(|&block| cfg.out_edges(block)) {
        let target = &mut blocks[cfg.target(edge)];
        target.entries.push(edge);
        target.awaited +=
            usize::from(cfg.source(edge) != cfg.target(edge) || !planted(Bug::MatureTooEarly));
    }
    let mut values =
        FxHashMap::with_capacity_and_hasher(2 * function.value_capacity(), FxBuildHasher);
    values.extend(function.params().iter().map(|&param| ((cfg.entry(), param), param)));
    let nodes = FxHashMap::with_capacity_and_hasher(function.inst_capacity(), FxBuildHasher);
    let readers = FxHashMap::with_capacity_and_hasher(function.value_capacity() / 2, FxBuildHasher);
    let (unfilled, substitution) = Default::default();
    let mut direct = Direct { function, blocks, values, unfilled, readers, nodes, substitution };
    for &block in &order {
        direct.build(block);
        for edge in snapshot(direct.function.cfg().out_edges(block)) {
            direct.arrive(direct.function.cfg().target(edge));
        }
    }
    unreachable.into_iter().for_each(|block| direct.build(block));
    direct.substitution.apply(direct.function);
}

impl Direct<'_> {
    fn build(&mut self, block: Block) {
        for phi in self.written_phis(block) {
            self.assign_results(block, phi);
        }
        let mut insts = snapshot(self.function.body(block));
        insts.push(self.function.terminator(block));
        for inst in insts {
            for index in 0..self.function.operands(inst).len() {
                self.read_operand(block, inst, index);
            }
            self.assign_results(block, inst);
            if let Some(value) = self.optimize(block, inst) {
                self.substitution.replace(self.function, inst, &[value]);
            }
        }
        for edge in snapshot(self.function.cfg().out_edges(block)) {
            for phi in self.written_phis(self.function.cfg().target(edge)) {
                self.read_operand(block, phi, self.function.cfg().position(edge));
            }
        }
    }

    fn written_phis(&self, block: Block) -> SmallVec<[Inst; 8]> {
        snapshot(&self.function.phis(block)[..self.blocks[block].written_phis])
    }

    fn read_operand(&mut self, block: Block, inst: Inst, index: usize) {
        let value = self.get_value(block, self.function.operands(inst)[index]);
        self.function.set_operand(inst, index, value);
    }

    fn assign_results(&mut self, block: Block, inst: Inst) {
        for index in 0..self.function.results(inst).len() {
            let variable = self.function.results(inst)[index];
            let version = self.function.add_version(variable);
            self.function.set_result(inst, index, version);
            self.set_value(block, variable, version);
        }
    }

    /// Returns a value that can replace `inst`, if folding, an identity or value numbering finds one.
    fn optimize(&mut self, block: Block, inst: Inst) -> Option<Value> {
        let (op, function) = (self.function.op(inst), &mut *self.function);
        let &result = function.data_results(inst).first()?;
        if op == Op::Copy {
            return Some(function.operands(inst)[0]);
        } else if let Some(constant) = folded(function, inst) {
            return allow(FOLDED_WHILE_BUILDING).then_some(constant);
        }
        let simplified = with_identities(|identities| {
            identities
                .find(function, inst)
                .filter(|_| allow(SIMPLIFIED_WHILE_BUILDING))
                .map(|found| found.build(function, block))
        });
        if simplified.is_some() || op.effect() != Effect::None {
            return simplified;
        }
        let expression =
            Expression::new(op, function.ty(result), function.operands(inst).iter().copied());
        let first =
            *self.nodes.entry(Expression { block: Some(block), ..expression }).or_insert(result);
        (first != result && allow(NUMBERED_WHILE_BUILDING)).then_some(first)
    }

    fn set_value(&mut self, block: Block, variable: Value, value: Value) {
        self.values.insert((block, variable), value);
    }

    fn get_value(&mut self, block: Block, variable: Value) -> Value {
        if self.function.is_constant(variable) {
            return variable;
        }
        let value = self.look_back(block, variable);
        if !self.unfilled.is_empty() {
            self.finish_phis();
        }
        self.substitution.resolve(value)
    }

    /// Searches backward for the value of `variable`. At a join it queues an empty Φ and stops, so that
    /// it never recurses.
    fn look_back(&mut self, mut block: Block, variable: Value) -> Value {
        let mut passed: SmallVec<[Block; 8]> = SmallVec::new();
        let value = loop {
            if let Some(&value) = self.values.get(&(block, variable)) {
                break value;
            }
            passed.push(block);
            let state = &mut self.blocks[block];
            match state.entries[..] {
                [] => break unassigned(self.function, variable),
                [edge] => block = self.function.cfg().source(edge),
                _ => {
                    let phi = add_unfilled_phi(self.function, block, variable);
                    let queue =
                        if state.awaited > 0 { &mut state.incomplete } else { &mut self.unfilled };
                    queue.push((phi, variable));
                    break self.function.result(phi);
                }
            }
        };
        passed.into_iter().for_each(|block| self.set_value(block, variable, value));
        value
    }

    /// Notes that one more predecessor of `block` has been built.
    fn arrive(&mut self, block: Block) {
        let state = &mut self.blocks[block];
        state.awaited = state.awaited.saturating_sub(1);
        if state.awaited == 0 {
            self.unfilled.append(&mut state.incomplete);
            self.finish_phis();
        }
    }

    fn entries(&self, phi: Inst) -> SmallVec<[Edge; 8]> {
        let block = self.function.block_of(phi).expect("nothing is removed until the end");
        snapshot(&self.blocks[block].entries)
    }

    /// Fills in the Φs of mature blocks, and then removes those that merge only one value.
    fn finish_phis(&mut self) {
        let mut filled: SmallVec<[Inst; 16]> = SmallVec::new();
        while let Some((phi, variable)) = self.unfilled.pop() {
            for edge in self.entries(phi) {
                let input = self.look_back(self.function.cfg().source(edge), variable);
                let input = self.substitution.resolve(input);
                self.function.set_phi_input(phi, edge, input);
                self.readers.entry(input).or_default().push(phi);
            }
            filled.push(phi);
        }
        while let Some(phi) = filled.pop() {
            let result = self.function.result(phi);
            let inputs = self
                .entries(phi)
                .into_iter()
                .map(|edge| self.substitution.resolve(self.function.phi_input(phi, edge)));
            let is_unset =
                |&input: &Value| self.function.as_constant(input) == Some(Constant::Unset);
            let mut others: SmallVec<[Value; 4]> =
                inputs.filter(|&input| input != result).collect();
            if planted(Bug::PartialPhiPruned) && others.iter().any(is_unset) {
                others.retain(|input| is_unset(input));
            }
            if let Some(&only) =
                others.first().filter(|&first| others.iter().all(|input| input == first))
                && !self.substitution.is_removed(phi)
                && allow(TRIVIAL_WHEN_MATURE)
            {
                self.substitution.replace(self.function, phi, &[only]);
                let mut readers = self.readers.remove(&result).unwrap_or_default();
                readers.retain(|&mut reader| !self.substitution.is_removed(reader));
                filled.extend_from_slice(&readers);
                self.readers.entry(only).or_default().extend(readers);
            }
        }
    }
}
