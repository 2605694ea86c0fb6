//! Decides where a variable needs Φs, for both construction and the updater. The placement is pruned: a
//! Φ goes only where the variable is live.

use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use phizz_ir::{Block, Cfg, side_table};

use super::{Analyses, Frontiers};
use crate::plant::{Bug, planted};

/// Three flags of a block. Each holds the number of the last variable that it was true of.
#[derive(Clone, Copy, Default)]
struct Marks {
    assigns: u32,
    is_live: u32,
    has_phi: u32,
}

/// Places the Φs of one variable after another. Marks are stamped with the variable, so they never need
/// clearing.
pub(crate) struct PhiPlacer {
    frontiers: Rc<Frontiers>,
    marks: SecondaryMap<Block, Marks>,
    variable: u32,
    /// A work list, which is kept only to reuse its memory.
    pending: Vec<Block>,
}

impl PhiPlacer {
    pub(crate) fn new(cfg: &Cfg, analyses: &mut Analyses) -> PhiPlacer {
        PhiPlacer {
            frontiers: analyses.frontiers(cfg),
            marks: side_table(cfg.block_capacity()),
            variable: 0,
            pending: Vec::new(),
        }
    }

    /// Returns the blocks that need a Φ for one variable. Those are the blocks where it is live on
    /// entry, and which either lie in the iterated frontier of `assigned_in` or are chosen by
    /// `insists`. `exposed_in` lists the blocks that read the variable before they assign it.
    pub(crate) fn place(
        &mut self,
        cfg: &Cfg,
        assigned_in: &[Block],
        exposed_in: &[Block],
        insists: impl Fn(Block) -> bool,
    ) -> Vec<Block> {
        self.variable += 1;
        let (variable, marks, pending) = (self.variable, &mut self.marks, &mut self.pending);
        let mut placed = Vec::new();
        assigned_in.iter().for_each(|&block| marks[block].assigns = variable);
        pending.extend(exposed_in);
        while let Some(block) = pending.pop() {
            if std::mem::replace(&mut marks[block].is_live, variable) != variable {
                pending.extend(
                    cfg.predecessors(block).filter(|&block| marks[block].assigns != variable),
                );
                placed.extend(insists(block).then_some(block));
            }
        }
        placed.iter().for_each(|&block| marks[block].has_phi = variable);

        // A new Φ is an assignment too, which is what iterates the frontier.
        pending.extend(assigned_in.iter().chain(&placed));
        while let Some(block) = pending.pop() {
            for &join in self.frontiers.frontier(block) {
                if marks[join].is_live == variable
                    && std::mem::replace(&mut marks[join].has_phi, variable) != variable
                {
                    placed.push(join);
                    pending.extend((!planted(Bug::FrontierNotIterated)).then_some(join));
                }
            }
        }
        placed
    }
}
