//! Edits the control flow of a function.
//!
//! Each edit updates the edges, the terminators and the Φs together. A caller never has to follow an edge
//! edit with a matching Φ edit.

use cranelift_entity::EntitySet;
use smallvec::SmallVec;

use crate::{Block, Constant, Edge, Function, Inst, Op, Value};

impl Function {
    /// Ends `block`, replacing any terminator that it had. The Φs of `targets` get unset inputs
    /// for the new edges.
    pub fn terminate(
        &mut self,
        block: Block,
        op: Op,
        operands: &[Value],
        targets: &[Block],
    ) -> Inst {
        assert!(op.is_terminator(), "`{}` cannot end a block", op.name());
        let watched = self.watched_in_place();
        if let Some(old) = self.try_terminator(block) {
            self.keep_out_edges(block, &[]);
            self.insts[old].block = None.into();
        }
        let terminator = self.create_inst(block, op, operands, &[]);
        self.contents[block].terminator = terminator.into();
        for &target in targets {
            self.cfg.add_edge(block, target);
            self.extend_phis(target);
        }
        self.tell_if_gone(watched);
        terminator
    }

    /// Like [`terminate`](Function::terminate), but each of `ways` gives a target and its Φ inputs.
    pub fn terminate_with_inputs(
        &mut self,
        block: Block,
        op: Op,
        operands: &[Value],
        ways: &[(Block, Vec<Value>)],
    ) {
        let targets: SmallVec<[Block; 4]> = ways.iter().map(|&(target, _)| target).collect();
        self.terminate(block, op, operands, &targets);
        for (index, (target, inputs)) in ways.iter().enumerate() {
            self.redirect_edge(self.cfg.out_edges(block)[index], *target, inputs);
        }
    }

    /// Ends a block that has two edges with a branch on `condition`, and swaps the two edges.
    pub fn swap_edges(&mut self, block: Block, condition: Value) {
        let way = |&edge: &Edge| (self.cfg.target(edge), self.phi_inputs(edge));
        let ways = Vec::from_iter(self.cfg.out_edges(block).iter().rev().map(way));
        self.terminate_with_inputs(block, Op::Branch, &[condition], &ways);
    }

    /// Replaces the branch or switch that `edge` leaves by a jump along it.
    pub fn fold_to_edge(&mut self, edge: Edge) {
        let block = self.cfg.source(edge);
        self.keep_out_edges(block, &[edge]);
        self.rewrite(self.terminator(block), Op::Jump, &[], &[]);
    }

    /// Removes one of several edges out of a block.
    pub fn remove_edge(&mut self, edge: Edge) {
        self.remove_edges(self.cfg.source(edge), |other| other == edge);
    }

    /// Removes the edges out of `block` that `is_doomed` picks. At least one must remain. A branch or a
    /// `try` becomes a jump. A switch loses cases, and if it loses its default, its last case takes over.
    pub fn remove_edges(&mut self, block: Block, is_doomed: impl Fn(Edge) -> bool) {
        let terminator = self.terminator(block);
        let is_switch = self.op(terminator) == Op::Switch;
        let mut edges = self.cfg.out_edges(block).to_vec();
        let mut operands = self.operands(terminator).to_vec();
        for index in (0..edges.len()).rev() {
            if is_doomed(edges[index]) {
                assert!(edges.len() > 1, "a block's only edge cannot be removed");
                self.detach(edges.swap_remove(index));
                // Operand 0 of a switch is its selector, and operand `i` is the case of edge `i`.
                if is_switch {
                    operands.swap_remove(if index == 0 { edges.len() } else { index });
                }
            }
        }
        if edges.len() < self.cfg.out_edges(block).len() {
            self.cfg.set_out_edges(block, &edges);
            let (op, operands) =
                if is_switch { (Op::Switch, &operands[..]) } else { (Op::Jump, &[][..]) };
            self.rewrite(terminator, op, operands, &[]);
        }
    }

    /// The inputs that the Φs of the target of `edge` receive along it.
    pub fn phi_inputs(&self, edge: Edge) -> Vec<Value> {
        self.phis(self.cfg.target(edge)).iter().map(|&phi| self.phi_input(phi, edge)).collect()
    }

    /// The [inputs](Function::phi_inputs) on `onward`, assuming that control reached its source by `edge`.
    pub fn phi_inputs_through(&self, edge: Edge, onward: Edge) -> Vec<Value> {
        let phis = self.phis(self.cfg.source(onward));
        let through = |input: Value| {
            let own = phis.iter().find(|&&phi| self.result(phi) == input);
            own.map_or(input, |&phi| self.phi_input(phi, edge))
        };
        self.phi_inputs(onward).into_iter().map(through).collect()
    }

    /// Puts a new, empty block on `edge`, which then leads to that block.
    pub fn split_edge(&mut self, edge: Edge) -> Block {
        let middle = self.add_block();
        self.contents[middle].terminator = self.create_inst(middle, Op::Jump, &[], &[]).into();
        self.cfg.interpose(edge, middle);
        middle
    }

    /// Points `edge` at `target`, whose Φs get `inputs` on it.
    pub fn redirect_edge(&mut self, edge: Edge, target: Block, inputs: &[Value]) {
        assert_eq!(inputs.len(), self.phis(target).len(), "one input for each Φ");
        self.detach(edge);
        self.cfg.attach(edge, target);
        self.extend_phis(target);
        for (index, &input) in inputs.iter().enumerate() {
            self.set_phi_input(self.phis(target)[index], edge, input);
        }
    }

    /// Moves the body of `block` from `index` on, and its terminator, into a new block that
    /// `block` jumps to.
    pub fn split_block(&mut self, block: Block, index: usize) -> Block {
        let (tail, watched) = (self.add_block(), self.watched_in_place());
        self.move_end(block, index, tail);
        self.terminate(block, Op::Jump, &[], &[tail]);
        self.tell_if_gone(watched);
        tail
    }

    /// Merges the target of each edge into its source. The edge must be the only one out of its source
    /// and the only one into its target, which must have no Φ. A chain merges fastest in order from its
    /// head.
    pub fn merge_blocks(&mut self, edges: &[Edge]) {
        let (mut tails, watched) = (Vec::new(), self.watched_in_place());
        for &edge in edges {
            let (head, tail) = (self.cfg.source(edge), self.cfg.target(edge));
            let is_only_edge =
                self.cfg.out_edges(head).len() == 1 && self.cfg.in_edges(tail).len() == 1;
            assert!(
                is_only_edge && head != tail && self.phis(tail).is_empty(),
                "the blocks form a chain"
            );
            self.keep_out_edges(head, &[]);
            let jump = self.terminator(head);
            self.insts[jump].block = None.into();
            self.move_end(tail, 0, head);
            tails.push(tail);
        }
        self.remove_blocks(&tails);
        self.tell_if_gone(watched);
    }

    /// [Merges](Function::merge_blocks) across one edge, whose target may have Φs. Each Φ costs a walk over
    /// the function.
    pub fn merge_across(&mut self, edge: Edge) {
        for phi in self.phis(self.cfg.target(edge)).to_vec() {
            let (result, input) = (self.result(phi), self.phi_input(phi, edge));
            self.remove_insts(|inst| inst == phi);
            if self.assignments()[result] > 0 {
                self.append(self.cfg.source(edge), Op::Copy, &[input], &[result]);
            } else {
                self.map_all_operands(|value| if value == result { input } else { value });
            }
        }
        self.merge_blocks(&[edge]);
    }

    /// Moves each body instruction to the end of the body of the block that it is paired with.
    pub fn move_insts(&mut self, moves: &[(Inst, Block)]) {
        let mut moved = EntitySet::with_capacity(self.inst_capacity());
        moved.extend(moves.iter().map(|&(inst, _)| inst));
        self.remove_insts(|inst| moved.contains(inst));
        for &(inst, block) in moves {
            self.insts[inst].block = block.into();
            self.contents[block].body.push(inst, &mut self.inst_lists);
        }
    }

    /// Moves the body of `from` from `index` on, its terminator and its edges, to the end of `to`.
    fn move_end(&mut self, from: Block, index: usize, to: Block) {
        let moved: SmallVec<[Inst; 16]> = self.body(from)[index..].into();
        let terminator = self.terminator(from);
        for &inst in moved.iter().chain([&terminator]) {
            self.insts[inst].block = to.into();
        }
        self.contents[to].body.extend(moved, &mut self.inst_lists);
        self.contents[to].terminator = terminator.into();
        self.contents[from].body.truncate(index, &mut self.inst_lists);
        self.contents[from].terminator = None.into();
        let edges: SmallVec<[Edge; 4]> = self.cfg.out_edges(from).into();
        self.cfg.set_out_edges(to, &edges);
        self.cfg.set_out_edges(from, &[]);
    }

    /// Removes blocks that no other block leads to, and their inputs to the Φs that remain.
    pub fn remove_blocks(&mut self, blocks: &[Block]) {
        if blocks.is_empty() {
            return;
        }
        let watched = self.watched_in_place();
        let mut doomed = EntitySet::with_capacity(self.cfg.block_capacity());
        for &block in blocks {
            doomed.insert(block);
            self.keep_out_edges(block, &[]);
            for inst in self.block_insts(block).collect::<SmallVec<[Inst; 16]>>() {
                self.insts[inst].block = None.into();
            }
        }
        self.cfg.forget_blocks(&doomed);
        self.tell_if_gone(watched);
    }

    /// Removes the unreachable blocks. Reads of a value that only they assigned become `unset`.
    pub fn remove_unreachable_blocks(&mut self) {
        let mut reached = EntitySet::with_capacity(self.cfg.block_capacity());
        reached.extend(self.cfg.reachable_blocks());
        let doomed: Vec<Block> =
            self.cfg.blocks().iter().copied().filter(|&block| !reached.contains(block)).collect();
        self.remove_blocks(&doomed);
        self.unset_the_unassigned();
    }

    /// Replaces each read of a value that nothing assigns by `unset`.
    pub fn unset_the_unassigned(&mut self) {
        let mut assigned = EntitySet::with_capacity(self.value_capacity());
        assigned.extend(
            self.params().iter().chain(self.insts().flat_map(|inst| self.results(inst))).copied(),
        );
        let mut reads = Vec::new();
        for inst in self.insts() {
            for (index, &operand) in self.operands(inst).iter().enumerate() {
                if !assigned.contains(operand) && !self.is_constant(operand) {
                    reads.push((inst, index, self.ty(operand)));
                }
            }
        }
        for (inst, index, ty) in reads {
            let unset = self.constant(ty, Constant::Unset);
            self.set_operand(inst, index, unset);
        }
    }

    fn keep_out_edges(&mut self, block: Block, kept: &[Edge]) {
        for index in 0..self.cfg.out_edges(block).len() {
            let edge = self.cfg.out_edges(block)[index];
            if kept.get(index) != Some(&edge) && !kept.contains(&edge) {
                self.detach(edge);
            }
        }
        self.cfg.set_out_edges(block, kept);
    }

    fn detach(&mut self, edge: Edge) {
        let (target, position) = (self.cfg.target(edge), self.cfg.position(edge));
        for &phi in self.contents[target].phis.as_slice(&self.inst_lists) {
            self.operand_lists.swap_remove(&mut self.insts[phi].operands, position);
        }
        self.cfg.detach(edge);
    }

    /// Gives each Φ an unset input for the edge that `block` has just gained.
    fn extend_phis(&mut self, block: Block) {
        for index in 0..self.phis(block).len() {
            let phi = self.phis(block)[index];
            let unset = self.constant(self.ty(self.result(phi)), Constant::Unset);
            self.operand_lists.extend(&mut self.insts[phi].operands, std::iter::once(unset));
        }
    }
}
