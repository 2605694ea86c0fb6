//! The compiler under test, up to its back end: construction, and then the case's passes.

use phizz_ir::{Function, Module};
use phizz_passes::analysis::Analyses;
use phizz_passes::construct::construct;
use phizz_passes::optimize::Pass;

use crate::case::Config;

pub(crate) const CONSTRUCT: Pass =
    Pass { name: "construct", summary: "Takes ordered form to graph form", run: construct };

/// A module on its way through the stages of one configuration.
pub(crate) struct Pipeline {
    pub(crate) module: Module,
    analyses: Vec<Analyses>,
    shuffler: Option<fastrand::Rng>,
}

impl Pipeline {
    pub(crate) fn new(module: &Module, config: &Config) -> Pipeline {
        Pipeline {
            module: module.clone(),
            analyses: vec![Analyses::default(); module.functions.len()],
            shuffler: config.shuffle.then(|| fastrand::Rng::with_seed(config.seed)),
        }
    }

    pub(crate) fn stages(config: &Config) -> impl Iterator<Item = Pass> {
        [CONSTRUCT].into_iter().chain(config.passes.iter().copied())
    }

    /// Runs one stage, and says whether it changed anything.
    pub(crate) fn run(&mut self, stage: Pass) -> bool {
        let mut changed = false;
        for (function, analyses) in self.module.functions.values_mut().zip(&mut self.analyses) {
            let before = function.revision();
            (stage.run)(function, analyses);
            changed |= function.revision() != before;
            if let Some(random) = &mut self.shuffler {
                shuffle(function, random);
            }
        }
        changed
    }
}

/// Order within a block means nothing in graph form. Scrambling it catches a pass that relies on it,
/// and gives the back end a random schedule.
fn shuffle(function: &mut Function, random: &mut fastrand::Rng) {
    for index in 0..function.cfg().blocks().len() {
        let block = function.cfg().blocks()[index];
        function.permute_phis(block, |phis| random.shuffle(phis));
        function.permute_body(block, |body| random.shuffle(body));
    }
}
