//! Constructs SSA in one pass over structured code (Brandis and Mössenböck, "Single-Pass Generation of
//! Static Single-Assignment Form for Structured Languages"). It needs no dominators and no frontiers.
//!
//! A front end for `if`, `while`, `for` and `break` writes blocks in source order. Each loop is then a
//! run of blocks that is entered at its first, and every other edge goes forward. This pass reads the
//! blocks in that order, and keeps a table of current versions. Where arms join, a variable that any of
//! them assigned gets a Φ. A loop's header gets a Φ for each variable that the loop assigns.
//!
//! The nesting is recovered from the blocks, and not from Tiger's syntax tree. So the pass accepts
//! structured code from any format, and its findings reduce like any other.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntitySet, SecondaryMap};
use phizz_ir::{Block, Edge, Function, Inst, Op, Value, side_table};
use smallvec::SmallVec;

use super::{STRUCTURED_FUNCTION, add_unfilled_phi};
use crate::meter::allow;
use crate::plant::{Bug, planted};
use crate::snapshot;
use crate::update::unassigned;

/// The loops and variables of a function, which a front end would know from the source.
pub(super) struct Outline {
    /// For each position in the layout, the number of blocks in the loop that starts there, or 0.
    loop_lengths: Vec<usize>,
    /// The variables whose values cross between blocks. Only these can need Φs.
    declared: EntitySet<Value>,
}

impl Outline {
    /// Returns `None` unless the function is structured.
    pub(super) fn of(function: &Function) -> Option<Outline> {
        let (cfg, blocks) = (function.cfg(), function.cfg().blocks());
        let mut places: SecondaryMap<Block, usize> = side_table(cfg.block_capacity());
        blocks.iter().enumerate().for_each(|(place, &block)| places[block] = place);

        // A loop extends to the end of any loop that starts inside it.
        let (mut loop_lengths, mut later) = (vec![0; blocks.len()], Vec::<usize>::new());
        for (start, &block) in blocks.iter().enumerate().rev() {
            let Some(mut end) = cfg
                .predecessors(block)
                .map(|latch| places[latch] + 1)
                .max()
                .filter(|&end| end > start)
            else {
                continue;
            };
            while let Some(inner) = later.pop_if(|inner| *inner < end) {
                end = end.max(inner + loop_lengths[inner]);
            }
            loop_lengths[start] = end - start;
            later.push(start);
        }

        let mut open: Vec<usize> = Vec::new();
        for (place, &block) in blocks.iter().enumerate() {
            while open.pop_if(|start| *start + loop_lengths[*start] <= place).is_some() {}
            if open
                .last()
                .is_some_and(|&start| cfg.predecessors(block).any(|from| places[from] < start))
            {
                return None;
            }
            open.extend((loop_lengths[place] > 0).then_some(place));
        }
        allow(STRUCTURED_FUNCTION)
            .then(|| Outline { loop_lengths, declared: declared_variables(function) })
    }
}

fn declared_variables(function: &Function) -> EntitySet<Value> {
    let mut declared = EntitySet::with_capacity(function.value_capacity());
    let mut last_assigner: SecondaryMap<Value, PackedOption<Block>> =
        side_table(function.value_capacity());
    for &block in function.cfg().blocks() {
        for inst in function.block_insts(block) {
            let is_from_afar = |operand: &Value| {
                function.op(inst) == Op::Phi || last_assigner[*operand] != block.into()
            };
            declared.extend(function.operands(inst).iter().copied().filter(is_from_afar));
            function.results(inst).iter().for_each(|&result| last_assigner[result] = block.into());
        }
    }
    declared
}

/// One assignment to a declared variable. The steps form a tree, so the table can be rewound and
/// replayed.
#[derive(Clone, Copy)]
struct Step {
    variable: Value,
    version: Value,
    /// What the variable held before, for the arms that do not assign it.
    backup: PackedOption<Value>,
    earlier: Moment,
}

/// The number of a [`Step`], counting from 1. The start is 0.
type Moment = usize;

struct Pass<'a> {
    function: &'a mut Function,
    outline: &'a Outline,
    current: SecondaryMap<Value, PackedOption<Value>>,
    steps: Vec<Step>,
    now: Moment,
    /// For each reachable edge, the moment at which its source block ended.
    departures: SecondaryMap<Edge, Option<Moment>>,
    /// The new Φs of each block so far, and their variables.
    merged: SecondaryMap<Block, Vec<(Inst, Value)>>,
    /// Instructions with this index or a higher one are new Φs.
    first_new: usize,
}

pub(super) fn construct(function: &mut Function, outline: &Outline) {
    let mut pass = Pass {
        outline,
        current: side_table(function.value_capacity()),
        steps: Vec::with_capacity(function.inst_capacity()),
        now: 0,
        departures: SecondaryMap::new(),
        merged: side_table(function.cfg().block_capacity()),
        first_new: function.inst_capacity(),
        function,
    };
    pass.function.params().iter().for_each(|&param| pass.current[param] = param.into());
    let blocks = pass.function.cfg().blocks().to_vec();
    for (place, &block) in blocks.iter().enumerate() {
        let carried = pass.assigned_in(&blocks[place..][..outline.loop_lengths[place]]);
        let is_reached = pass.join(block, carried) || place == 0;
        pass.statements(block, is_reached);
    }
    pass.remove_unread_phis();
}

impl Pass<'_> {
    fn assigned_in(&self, blocks: &[Block]) -> Vec<Value> {
        let blocks = if planted(Bug::LatchNotScanned) && blocks.len() > 2 {
            &blocks[..blocks.len() - 1]
        } else {
            blocks
        };
        let insts = blocks.iter().flat_map(|&block| self.function.block_insts(block));
        insts
            .flat_map(|inst| self.function.results(inst))
            .copied()
            .filter(|&result| self.outline.declared.contains(result))
            .collect()
    }

    fn read(&mut self, variable: Value) -> Value {
        match self.current[variable].expand() {
            Some(version) => version,
            None if self.function.is_constant(variable) => variable,
            None => unassigned(self.function, variable),
        }
    }

    fn assign(&mut self, variable: Value, version: Value) {
        let backup = std::mem::replace(&mut self.current[variable], version.into());
        if self.outline.declared.contains(variable) {
            self.steps.push(Step { variable, version, backup, earlier: self.now });
            self.now = self.steps.len();
        }
    }

    /// Restores the table to what it was at `moment`. It rewinds to the latest common ancestor of the
    /// two moments, replays from there, and returns that ancestor. `touch` is called for each variable
    /// on the way.
    fn go_to(&mut self, moment: Moment, mut touch: impl FnMut(Value)) -> Moment {
        let (mut fork, mut redone) = (moment, SmallVec::<[Step; 16]>::new());
        while self.now != fork {
            if self.now > fork {
                let Step { variable, version, backup, earlier } = self.steps[self.now - 1];
                self.current[variable] =
                    if planted(Bug::BackupLost) { version.into() } else { backup };
                self.now = earlier;
                touch(variable);
            } else {
                redone.push(self.steps[fork - 1]);
                fork = self.steps[fork - 1].earlier;
            }
        }
        for Step { variable, version, .. } in redone.into_iter().rev() {
            self.current[variable] = version.into();
            touch(variable);
        }
        self.now = moment;
        fork
    }

    /// Merges the arms that end in `block`, and returns whether any of them is reachable. Each of
    /// `variables` gets a Φ even if no arm assigned it.
    fn join(&mut self, block: Block, mut variables: Vec<Value>) -> bool {
        let edges = self.function.cfg().in_edges(block);
        let mut arms: SmallVec<[(Moment, Edge); 4]> =
            edges.iter().filter_map(|&edge| Some((self.departures[edge]?, edge))).collect();
        arms.sort_unstable();
        let first = arms.first().map_or(0, |&(moment, _)| moment);
        self.go_to(first, |_| ());
        let fork = arms
            .iter()
            .map(|&(moment, _)| self.go_to(moment, |variable| variables.push(variable)))
            .fold(first, Moment::min);
        variables.sort_unstable();
        variables.dedup();

        let merge = |variable| (add_unfilled_phi(self.function, block, variable), variable);
        let phis = Vec::from_iter(variables.into_iter().map(merge));
        for &(moment, edge) in arms.iter().rev() {
            self.go_to(moment, |_| ());
            self.fill(edge, &phis);
        }
        self.go_to(fork, |_| ());
        phis.iter().for_each(|&(phi, variable)| self.assign(variable, self.function.result(phi)));
        self.merged[block] = phis;
        !arms.is_empty()
    }

    fn fill(&mut self, edge: Edge, phis: &[(Inst, Value)]) {
        for &(phi, variable) in phis {
            let version = self.read(variable);
            self.function.set_phi_input(phi, edge, version);
        }
    }

    fn is_new(&self, inst: Inst) -> bool {
        inst.as_u32() as usize >= self.first_new
    }

    fn statements(&mut self, block: Block, is_reached: bool) {
        let written = self.function.block_insts(block).filter(|&inst| !self.is_new(inst));
        for inst in SmallVec::<[Inst; 16]>::from_iter(written) {
            let is_phi = self.function.op(inst) == Op::Phi;
            for index in (0..self.function.operands(inst).len()).filter(|_| !is_phi) {
                let version = self.read(self.function.operands(inst)[index]);
                self.function.set_operand(inst, index, version);
            }
            for index in 0..self.function.results(inst).len() {
                let variable = self.function.results(inst)[index];
                let version = self.function.add_version(variable);
                self.function.set_result(inst, index, version);
                self.assign(variable, version);
            }
        }
        for edge in snapshot(self.function.cfg().out_edges(block)) {
            let target = self.function.cfg().target(edge);
            let written = self.function.phis(target).iter().take_while(|&&phi| !self.is_new(phi));
            let mut phis: SmallVec<[(Inst, Value); 16]> =
                written.map(|&phi| (phi, self.function.phi_input(phi, edge))).collect();
            phis.extend_from_slice(&self.merged[target]);
            self.fill(edge, &phis);
            self.departures[edge] = is_reached.then_some(self.now);
        }
    }

    /// Removes the new Φs that nothing reads, which a single forward pass cannot foresee.
    fn remove_unread_phis(&mut self) {
        let (function, mut read) = (&*self.function, EntitySet::new());
        let mut pending: Vec<Inst> = function.insts().filter(|&inst| !self.is_new(inst)).collect();
        while let Some(inst) = pending.pop() {
            let sources =
                function.operands(inst).iter().filter_map(|&operand| function.definition(operand));
            pending.extend(sources.filter(|&source| self.is_new(source) && read.insert(source)));
        }
        let first_new = self.first_new;
        self.function
            .remove_insts(|inst| inst.as_u32() as usize >= first_new && !read.contains(inst));
    }
}
