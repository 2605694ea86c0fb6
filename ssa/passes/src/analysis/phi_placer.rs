//! Pruned Φ placement, which construction and the updater share.

use cranelift_entity::SecondaryMap;
use phizz_ir::{Block, Cfg, side_table};

use super::{Dominators, Frontiers};
use crate::plant::{Bug, planted};

/// What is known of a block, each as the number of the last variable that it was true of.
#[derive(Clone, Copy, Default)]
struct Marks {
    assigns: u32,
    is_live: u32,
    has_phi: u32,
}

/// Takes one variable after another, and clears nothing in between.
pub(crate) struct PhiPlacer {
    frontiers: Frontiers,
    marks: SecondaryMap<Block, Marks>,
    variable: u32,
    /// Empty between variables.
    pending: Vec<Block>,
}

impl PhiPlacer {
    pub(crate) fn new(cfg: &Cfg, dominators: &Dominators) -> PhiPlacer {
        PhiPlacer {
            frontiers: Frontiers::of(cfg, dominators),
            marks: side_table(cfg.block_capacity()),
            variable: 0,
            pending: Vec::new(),
        }
    }

    /// Of the blocks where a variable is live on entry, those that `insist` on a Φ, and those in the
    /// iterated frontier of its assignments. It is `exposed_in` blocks that read it before they assign it.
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
