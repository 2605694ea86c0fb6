//! The analyses that passes share. None of them recurses, so a deep graph cannot overflow the stack.

mod alias;
mod call_graph;
mod components;
mod dominators;
mod facts;
mod frequency;
mod frontiers;
mod interprocedural;
mod intervals;
mod live_check;
mod liveness;
mod loops;
mod numbering;
mod order;
mod phi_placer;
mod post_dominators;
pub mod print;
mod range;
mod schedule;
mod scoped;
mod semi_nca;
mod structure;
mod transfer;
mod uses;

use std::rc::Rc;

pub use alias::{Access, Alias, Aliasing};
pub use call_graph::{CallGraph, Site};
pub use components::strongly_connected;
pub use dominators::Dominators;
pub(crate) use facts::{EdgeFacts, Fact};
pub use frequency::Frequencies;
pub use frontiers::Frontiers;
pub use interprocedural::{Interprocedural, Node};
pub use intervals::Intervals;
pub use live_check::LiveCheck;
pub use liveness::{LiveRange, Liveness};
pub use loops::{Loop, Loops};
pub use numbering::{Expression, Numbering};
pub use order::{last_blocks, reverse_postorder, unreachable_blocks};
pub(crate) use phi_placer::PhiPlacer;
use phizz_ir::Cfg;
pub use post_dominators::PostDominators;
pub use range::Range;
pub use schedule::Scheduler;
pub(crate) use scoped::Scoped;
pub use structure::{Region, Shape, Structure};
pub(crate) use transfer::possible_edges;
pub use transfer::transfer;
pub use uses::Uses;
pub(crate) use uses::{reading_block, reading_blocks, use_counts};

/// A cache of one function's dominator tree, which is kept from pass to pass.
///
/// It remembers the revision of the graph that it describes. So no pass has to declare what it
/// preserves, and none can declare that wrongly.
#[derive(Clone, Default)]
pub struct Analyses {
    dominators: Option<(u64, Rc<Dominators>)>,
}

impl Analyses {
    pub fn dominators(&mut self, cfg: &Cfg) -> Rc<Dominators> {
        self.dominators.take_if(|(revision, _)| *revision != cfg.revision());
        let compute = || (cfg.revision(), Rc::new(Dominators::of(cfg)));
        Rc::clone(&self.dominators.get_or_insert_with(compute).1)
    }
}
