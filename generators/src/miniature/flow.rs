//! Makes SSA of structured control flow. Code goes to *labels*, and a variable gets a Φ at one if it arrives with different values.

use phizz_ir::{Block, Edge, Function, Inst, Op, Type, Value};
use smallvec::SmallVec;

use super::Writer;

#[derive(Clone, Copy)]
pub(super) struct Label(usize);

/// The edges to one label so far, each with the values of the variables.
#[derive(Default)]
pub(super) struct Arrivals {
    /// It is made for the first edge, so a label that nothing goes to leaves no trace.
    block: Option<Block>,
    /// How many variables are in scope at the label.
    width: usize,
    edges: Vec<(Edge, Vec<Value>)>,
    /// If the label opens a loop, its Φs, which later edges give inputs to.
    phis: Vec<Inst>,
}

impl Writer<'_, '_, '_> {
    pub(super) fn label(&mut self) -> Label {
        self.labels.push(Arrivals { width: self.variables.len(), ..Arrivals::default() });
        Label(self.labels.len() - 1)
    }

    /// Ends the current block.
    pub(super) fn terminate(&mut self, op: Op, operands: &[Value], targets: &[Label]) {
        let function = &mut self.code.function;
        let block_of = |&Label(index): &Label| {
            *self.labels[index].block.get_or_insert_with(|| function.add_block())
        };
        let blocks: SmallVec<[Block; 2]> = targets.iter().map(block_of).collect();
        function.terminate(self.code.block, op, operands, &blocks);
        for (position, &Label(index)) in targets.iter().enumerate() {
            let edge = function.cfg().out_edges(self.code.block)[position];
            let Arrivals { width, edges, phis, .. } = &mut self.labels[index];
            for (&phi, &value) in phis.iter().zip(&self.variables) {
                function.set_phi_input(phi, edge, value);
            }
            edges.push((edge, self.variables[..*width].to_vec()));
        }
        self.is_open = false;
    }

    /// Goes to `label`, unless the current block has ended.
    pub(super) fn jump(&mut self, label: Label) {
        if self.is_open {
            self.terminate(Op::Jump, &[], &[label]);
        }
    }

    /// Goes on at `label`, into which the current block falls. Returns whether anything gets there.
    pub(super) fn enter(&mut self, label: Label) -> bool {
        let Some(block) = self.labels[label.0].block else {
            self.variables.truncate(self.labels[label.0].width);
            return self.is_open;
        };
        self.jump(label);
        let edges = std::mem::take(&mut self.labels[label.0].edges);
        (self.code.block, self.is_open, self.variables) = (block, true, edges[0].1.clone());
        for index in 0..self.variables.len() {
            if edges.iter().any(|(_, values)| values[index] != self.variables[index]) {
                let phi = self.add_phi(index);
                for (edge, values) in &edges {
                    self.code.function.set_phi_input(phi, *edge, values[index]);
                }
            }
        }
        true
    }

    /// Goes on at a new label that later code may jump back to.
    pub(super) fn enter_header(&mut self) -> Label {
        let (header, initial) = (self.label(), self.variables.clone());
        self.jump(header);
        self.enter(header);
        let edge = self.code.function.cfg().in_edges(self.code.block)[0];
        for (index, value) in initial.into_iter().enumerate() {
            let phi = self.add_phi(index);
            self.code.function.set_phi_input(phi, edge, value);
            self.labels[header.0].phis.push(phi);
        }
        header
    }

    fn add_phi(&mut self, variable: usize) -> Inst {
        let ty = self.code.ty(self.variables[variable]);
        self.variables[variable] = self.code.function.add_value(ty);
        self.code.function.add_phi(self.code.block, self.variables[variable])
    }

    /// Emits an operation that may trap, with an edge to the handler if there is one.
    pub(super) fn fragile(&mut self, op: Op, types: &[Type], operands: &[Value]) -> Vec<Value> {
        let Some(handler) = self.handler else { return self.code.values(op, types, operands) };
        // A block that ends in `try` may have only one.
        let function = &self.code.function;
        if function.body(self.code.block).iter().any(|&inst| function.op(inst).is_fragile()) {
            let next = self.label();
            self.jump(next);
            self.enter(next);
        }
        let (results, regular) = (self.code.values(op, types, operands), self.label());
        self.terminate(Op::Try, &[], &[regular, handler]);
        self.enter(regular);
        results
    }
}

/// A header has a Φ for every variable. This removes those of the variables that its loop leaves alone.
pub(super) fn remove_idle_phis(function: &mut Function) {
    let only_input = |function: &Function, phi: Inst| {
        let mut others = function.operands(phi).iter().filter(|&&it| it != function.result(phi));
        others.next().copied().filter(|first| others.all(|other| other == first))
    };
    let idle = |function: &Function| {
        let mut phis = function.insts().filter(|&inst| function.op(inst) == Op::Phi);
        phis.find_map(|phi| Some((phi, function.result(phi), only_input(function, phi)?)))
    };
    while let Some((phi, result, input)) = idle(function) {
        function.remove_insts(|inst| inst == phi);
        function.map_all_operands(|value| if value == result { input } else { value });
    }
}
