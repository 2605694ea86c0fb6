//! Incremental SSA, after Zadeck ("Static Single Assignment Form", GCC Summit 2004). These edits keep a
//! function in graph form, so no pass has to leave SSA and rebuild it.
//!
//! | edit | method |
//! |---|---|
//! | add an assignment | [`Updater::add_assignment`] |
//! | delete an assignment | [`Updater::delete_assignment`] |
//! | move an assignment | [`Updater::move_assignment`] |
//! | delete an edge | [`Updater::delete_edges`] |
//! | copy a single-entry region | [`Updater::grow`], or [`replicate`] if only Φs use its values outside it |
//!
//! There is no edit that adds an arbitrary edge. The updater gathers edits, and [`Updater::commit`]
//! repairs them all in one walk, since a walk for each edit would take quadratic time.

mod region;
mod reinterpret;
mod repair;
mod substitution;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap, entity_impl};
use phizz_ir::{Block, Constant, Edge, Effect, Function, Inst, Op, Type, Value};
pub use region::{Replica, funnel, keep_guards_first, replicate};
pub(crate) use reinterpret::{have_same_bits, reinterpreted};
pub(crate) use substitution::Substitution;

use crate::analysis::{Analyses, Dominators, Uses, reading_blocks, unreachable_blocks};

/// A set of SSA values, called its *versions*, of which only one is live at a time. A use of any
/// version is a read of the variable, and is given whichever assignment reaches it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Variable(u32);
entity_impl!(Variable, "variable");

struct Assignments {
    /// The value whose type and name new Φs take.
    model: Value,
    /// Each assignment's block and value. Within a block, they are in the order in which they happen.
    values: Vec<(Block, Value)>,
}

#[derive(Default)]
pub struct Updater {
    variables: PrimaryMap<Variable, Assignments>,
    versions: SecondaryMap<Value, PackedOption<Variable>>,
    deleted: EntitySet<Inst>,
    moves: Vec<(Inst, Block)>,
    has_cut_edges: bool,
}

impl Updater {
    /// Returns the variable that `version` belongs to, or makes a new one for it. A version with no
    /// definition assigns nothing, and only marks the places that read the variable.
    pub fn variable(&mut self, function: &Function, version: Value) -> Variable {
        self.versions[version].expand().unwrap_or_else(|| {
            let variable = self.variables.push(Assignments { model: version, values: Vec::new() });
            self.add_version(function, variable, version);
            variable
        })
    }

    /// Adds an existing value as another version of `variable`. Versions in one block must be added in
    /// order.
    pub fn add_version(&mut self, function: &Function, variable: Variable, version: Value) {
        self.versions[version] = variable.into();
        self.variables[variable]
            .values
            .extend(home(function, version).map(|block| (block, version)));
    }

    /// Assigns `value` to `variable` after the body of `block`. The terminator and later blocks see it.
    pub fn add_assignment(&mut self, variable: Variable, block: Block, value: Value) {
        self.variables[variable].values.push((block, value));
    }

    /// Removes an instruction that defines a version and has no effect. Its uses get the previous
    /// assignment instead.
    pub fn delete_assignment(&mut self, function: &Function, inst: Inst) {
        assert!(
            !function.op(inst).takes_memory() && self.versions[function.result(inst)].is_some()
        );
        self.deleted.insert(inst);
    }

    /// Moves `inst` to another block, which is legal wherever [`may_move`] says so. No use changes, so
    /// this is far cheaper than deleting and adding.
    pub fn move_assignment(&mut self, inst: Inst, to: Block) {
        self.moves.push((inst, to));
    }

    /// Deletes some of the edges out of `block`, with their Φ inputs. Blocks that become unreachable
    /// are removed on commit.
    pub fn delete_edges(
        &mut self,
        function: &mut Function,
        block: Block,
        is_doomed: impl Fn(Edge) -> bool,
    ) {
        function.remove_edges(block, is_doomed);
        if let (Op::Switch, &[only]) =
            (function.op(function.terminator(block)), function.cfg().out_edges(block))
        {
            function.fold_to_edge(only);
        }
        self.has_cut_edges = true;
    }

    /// [Replicates](replicate) a region for the edge `entry`. Each value of the copy becomes another
    /// assignment to its original, so that later uses are repaired on commit.
    pub fn grow(&mut self, function: &mut Function, region: &[Block], entry: Edge) -> Replica {
        let replica = replicate(function, region, entry);
        for &block in region {
            for &original in function.block_insts(block).flat_map(|inst| function.results(inst)) {
                let variable = self.variable(function, original);
                self.add_assignment(variable, replica.block(block), replica.value(original));
            }
        }
        self.has_cut_edges = true;
        replica
    }

    /// Gives every read the assignment that reaches it, with Φs where several do.
    pub fn commit(self, function: &mut Function, analyses: &mut Analyses) {
        self.commit_with(function, analyses, |_, _| false);
    }

    /// Like [`Updater::commit`], but also puts a Φ in each block where a variable is live and `insists`
    /// returns true. `insists` is given the variable's first version.
    pub fn commit_with(
        self,
        function: &mut Function,
        analyses: &mut Analyses,
        insists: impl Fn(Value, Block) -> bool,
    ) {
        if !self.moves.is_empty() {
            function.move_insts(&self.moves);
        }
        if !self.variables.is_empty() {
            repair::repair(&self, function, analyses, insists);
        }
        if self.has_cut_edges {
            function.remove_blocks(&unreachable_blocks(function.cfg()));
        }
    }
}

/// Whether `inst` has no effect, its operands dominate `to`, and `to` dominates its uses.
pub fn may_move(
    function: &Function,
    dominators: &Dominators,
    uses: &Uses,
    inst: Inst,
    to: Block,
) -> bool {
    let (op, result) = (function.op(inst), || function.result(inst));
    let reaches = |&user: &Inst| {
        reading_blocks(function, user, result()).all(|block| dominators.dominates(to, block))
    };
    op.effect() == Effect::None
        && !op.is_terminator()
        && !matches!(op, Op::Phi | Op::Sync | Op::Freeze)
        && function.operands(inst).iter().all(|&operand| {
            home(function, operand).is_none_or(|block| dominators.dominates(block, to))
        })
        && uses.users(result()).iter().all(reaches)
}

/// The block that defines `value`, if any does.
pub(crate) fn home(function: &Function, value: Value) -> Option<Block> {
    match function.definition(value) {
        Some(inst) => function.block_of(inst),
        None => function.params().contains(&value).then(|| function.cfg().entry()),
    }
}

/// The value of a read that no assignment reaches: the initial state for memory, and otherwise `unset`.
pub(crate) fn unassigned(function: &mut Function, model: Value) -> Value {
    match function.ty(model) {
        Type::Mem => *function.params().last().expect("graph form has a memory parameter"),
        ty => function.constant(ty, Constant::Unset),
    }
}
