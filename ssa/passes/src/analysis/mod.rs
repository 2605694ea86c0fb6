//! Facts about a function that passes share. Nothing here recurses, so depth costs no stack.

mod dominators;
mod frontiers;
mod liveness;
mod loops;
mod order;
mod schedule;

use std::rc::Rc;

pub use dominators::Dominators;
pub use frontiers::Frontiers;
pub use liveness::{LiveRange, Liveness};
pub use loops::LoopDepths;
pub use order::{reverse_postorder, unreachable_blocks};
use phizz_ir::Cfg;
pub use schedule::Scheduler;

/// The analyses of one function, kept from pass to pass.
///
/// Each remembers the revision of the graph that it describes, so no pass has to say what it
/// preserves, and none can say so wrongly.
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
