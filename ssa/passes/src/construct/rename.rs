//! Renames variables once their Φs are placed. Each assignment gets a value of its own, and each read
//! gets the nearest assignment above it in the dominator tree.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntitySet, SecondaryMap};
use phizz_ir::{Block, Constant, Function, Inst, Value, side_table};

use crate::analysis::Dominators;
use crate::plant::{Bug, planted};

pub(super) fn rename(function: &mut Function, dominators: &Dominators) {
    let mut renamer = Renamer {
        current: side_table(function.value_capacity()),
        shadowed: Vec::with_capacity(function.inst_capacity()),
        taken: EntitySet::with_capacity(function.value_capacity()),
    };
    for &param in function.params() {
        renamer.current[param] = param.into();
        renamer.taken.insert(param);
    }
    // An unreachable block has no dominator, and so sees only the parameters.
    let blocks = function.cfg().blocks().iter().copied();
    let unreachable: Vec<Block> = blocks.filter(|&block| !dominators.is_reachable(block)).collect();
    let mut ancestors: Vec<(Block, usize)> = Vec::new();
    for &block in dominators.preorder().iter().chain(&unreachable) {
        while let Some((_, mark)) =
            ancestors.pop_if(|(last, _)| Some(*last) != dominators.idom(block))
        {
            renamer.restore(mark);
        }
        ancestors.push((block, renamer.shadowed.len()));
        renamer.block(function, block);
    }
}

struct Renamer {
    /// The version of each variable that reaches this point.
    current: SecondaryMap<Value, PackedOption<Value>>,
    /// What the assignments in this block and its dominators displaced from `current`.
    shadowed: Vec<(Value, PackedOption<Value>)>,
    /// The variables that have been assigned so far. A first assignment reuses the variable itself as
    /// its version.
    taken: EntitySet<Value>,
}

impl Renamer {
    fn block(&mut self, function: &mut Function, block: Block) {
        for index in 0..function.phis(block).len() {
            self.results(function, function.phis(block)[index]);
        }
        for index in 0..function.body(block).len() {
            let inst = function.body(block)[index];
            self.operands(function, inst);
            self.results(function, inst);
        }
        self.operands(function, function.terminator(block));
        for index in 0..function.cfg().out_edges(block).len() {
            let edge = function.cfg().out_edges(block)[index];
            let (target, position) = (function.cfg().target(edge), function.cfg().position(edge));
            for index in 0..function.phis(target).len() {
                self.operand(function, function.phis(target)[index], position);
            }
        }
    }

    fn operands(&self, function: &mut Function, inst: Inst) {
        for index in 0..function.operands(inst).len() {
            self.operand(function, inst, index);
        }
    }

    #[inline]
    fn operand(&self, function: &mut Function, inst: Inst, index: usize) {
        let variable = function.operands(inst)[index];
        let version = match self.current[variable].expand() {
            Some(version) => version,
            None if function.is_constant(variable) => variable,
            None => function.constant(function.ty(variable), Constant::Unset),
        };
        function.set_operand(inst, index, version);
    }

    fn results(&mut self, function: &mut Function, inst: Inst) {
        for index in 0..function.results(inst).len() {
            let variable = function.results(inst)[index];
            let is_first = self.taken.insert(variable);
            let version = if is_first { variable } else { function.add_version(variable) };
            function.set_result(inst, index, version);
            let previous = std::mem::replace(&mut self.current[variable], version.into());
            self.shadowed.push((variable, previous));
        }
    }

    fn restore(&mut self, mark: usize) {
        let forgotten = usize::from(planted(Bug::StaleName));
        for (variable, previous) in self.shadowed.drain(mark..).skip(forgotten).rev() {
            self.current[variable] = previous;
        }
    }
}
