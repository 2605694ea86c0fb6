//! Records which parts of a module have run.

use std::ops::Range;

use phizz_ir::{Block, FuncId, TrapKind};

use crate::Interpreter;
use crate::code::Code;

/// The instructions, edges and traps that some runs of one [`Interpreter`] reached.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    pub(crate) steps: Vec<bool>,
    pub(crate) edges: Vec<bool>,
    /// Each step that trapped, and how.
    pub(crate) traps: Vec<(usize, TrapKind)>,
    /// Whether one call entered one block twice.
    pub iterated: bool,
}

impl Coverage {
    pub(crate) fn of(code: &Code<'_>) -> Coverage {
        Coverage {
            steps: vec![false; code.steps.len()],
            edges: vec![false; code.edges.len()],
            ..Coverage::default()
        }
    }

    /// Whether a run took the edge with this number, which a [`Clue`](crate::Clue) names.
    pub fn has_edge(&self, edge: usize) -> bool {
        self.edges.get(edge) == Some(&true)
    }

    /// Adds `other`, and says whether it reached an instruction, an edge or a trap that was new.
    pub fn absorb(&mut self, other: &Coverage) -> bool {
        self.iterated |= other.iterated;
        let known = self.traps.len();
        self.traps.extend(
            other.traps.iter().filter(|trap| !self.traps.contains(trap)).collect::<Vec<_>>(),
        );
        let mut grew = self.traps.len() > known;
        for (own, other) in [(&mut self.steps, &other.steps), (&mut self.edges, &other.edges)] {
            own.resize(other.len(), false);
            for (own, &other) in own.iter_mut().zip(other) {
                grew |= other & !*own;
                *own |= other;
            }
        }
        grew
    }
}

impl Interpreter<'_> {
    /// The numbers of the edges of `function`, as clues give them.
    pub fn edges_of(&self, function: FuncId) -> Range<usize> {
        let first = |id: FuncId| {
            let routine = self.code.routines.get(id);
            routine.map_or(self.code.edges.len(), |it| {
                self.code.steps[it.entry as usize].first_edge as usize
            })
        };
        first(function)..first(FuncId::from_u32(function.as_u32() + 1))
    }

    /// The functions that some run of `coverage` called.
    pub(crate) fn functions_entered(&self, coverage: &Coverage) -> Vec<FuncId> {
        let routines = self.code.routines.iter();
        let entered = routines.filter(|(_, routine)| coverage.steps[routine.entry as usize]);
        entered.map(|(id, _)| id).collect()
    }

    /// The blocks that no run of `coverage` entered.
    pub fn blocks_not_reached(&self, coverage: &Coverage) -> Vec<(FuncId, Block)> {
        let mut unreached = Vec::new();
        for (id, function) in self.code.module.functions.iter() {
            let mut first_step = self.code.routines[id].entry as usize;
            for &block in function.cfg().blocks() {
                unreached
                    .extend((coverage.steps.get(first_step) != Some(&true)).then_some((id, block)));
                first_step += function.body(block).len() + 1;
            }
        }
        unreached
    }

    /// How many of the module's instructions `coverage` reached, each counted once.
    pub fn instructions_reached(&self, coverage: &Coverage) -> usize {
        let (mut flags, mut total) = (coverage.steps.iter(), 0);
        for (id, function) in self.code.module.functions.iter() {
            for &block in function.cfg().blocks() {
                let steps = flags.by_ref().take(function.body(block).len() + 1);
                let reached = steps.filter(|&&is_reached| is_reached).count();
                // A vector instruction has a step for each lane, and counts as one.
                let written = || self.module.functions[id].block_insts(block).count();
                total += if reached == 0 {
                    0
                } else {
                    (reached + function.phis(block).len()).min(written())
                };
            }
        }
        total
    }
}
