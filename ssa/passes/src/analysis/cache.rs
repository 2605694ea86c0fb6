//! Keeps the analyses of a function's control flow from pass to pass, for as long as that stays the same.
//!
//! The cache remembers the [stamp](Cfg::stamp) of the graph that it describes, and checks it on every request.
//! So no pass has to declare what it preserves, and none can declare that wrongly.
//!
//! An analysis belongs here only if it reads nothing but blocks and edges. Nor may it hold a planted bug, which
//! would then show in a later pass than its own.

use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use phizz_ir::{Cfg, CfgStamp, FuncId};

use super::{Dominators, Frontiers, Loops};

pub type ModuleAnalyses = SecondaryMap<FuncId, Analyses>;

/// The analyses of one function. Each is computed when it is first asked for.
#[derive(Clone, Default)]
pub struct Analyses {
    stamp: Option<CfgStamp>,
    dominators: Option<Rc<Dominators>>,
    frontiers: Option<Rc<Frontiers>>,
    loops: Option<Rc<Loops>>,
}

impl Analyses {
    pub fn dominators(&mut self, cfg: &Cfg) -> Rc<Dominators> {
        if self.stamp != Some(cfg.stamp()) {
            *self = Analyses { stamp: Some(cfg.stamp()), ..Analyses::default() };
        }
        cached(&mut self.dominators, || Dominators::of(cfg))
    }

    pub fn frontiers(&mut self, cfg: &Cfg) -> Rc<Frontiers> {
        let dominators = self.dominators(cfg);
        cached(&mut self.frontiers, || Frontiers::of(cfg, &dominators))
    }

    pub fn loops(&mut self, cfg: &Cfg) -> Rc<Loops> {
        let dominators = self.dominators(cfg);
        cached(&mut self.loops, || Loops::of(cfg, &dominators))
    }
}

fn cached<T>(place: &mut Option<Rc<T>>, compute: impl FnOnce() -> T) -> Rc<T> {
    Rc::clone(place.get_or_insert_with(|| Rc::new(compute())))
}
