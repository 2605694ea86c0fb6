//! Runs a case's stages up to the back end, and verifies what they leave.
//!
//! A campaign takes [shortcuts](Shortcuts), which only tell whether a case passes. One that does not is run again without them.

use phizz_case::{Config, Failure, Sample, Watch, stage};
use phizz_ir::{FuncId, Module, verify_function};
use phizz_passes::{meter, plant};

use super::{Differential, audit, blame};
use crate::coverage::CoveragePoint;
use crate::pipeline::{Pipeline, Stage};

/// How a case stands to the other cases of its program.
#[derive(Default)]
pub(super) struct Kinship<'a> {
    /// How many of its stages belong to an earlier case. They are neither counted nor proved again.
    pub(super) inherited: usize,
    pub(super) shortcuts: Option<&'a mut Shortcuts>,
}

/// What the cases of one program share, to save work.
#[derive(Default)]
pub(super) struct Shortcuts {
    /// Pipelines that have been verified, each with its configuration and the number of stages that it has run.
    saved: Vec<(Config, usize, Pipeline)>,
}

impl Shortcuts {
    /// A pipeline that has run the first `count` stages of `config`.
    fn after(&self, config: &Config, count: usize) -> Option<Pipeline> {
        let names = |config| Stage::all(config).take(count).map(Stage::name);
        let is_same = |other: &Config| {
            let settings = |it: &Config| (it.construction, it.seed, it.shuffle);
            settings(other) == settings(config)
        };
        let mut saved = self.saved.iter();
        let found = saved.find(|(other, done, _)| {
            *done == count && is_same(other) && names(other).eq(names(config))
        });
        found.map(|(.., pipeline)| pipeline.clone())
    }
}

impl Differential {
    /// `samples` are for the audit, if `config` asks for one.
    pub fn optimize(
        &mut self,
        module: &Module,
        samples: &[Sample],
        config: &Config,
        watch: &Watch<'_>,
    ) -> anyhow::Result<Module> {
        self.optimize_among(&mut Kinship::default(), module, samples, config, watch)
    }

    pub(super) fn optimize_among(
        &mut self,
        &mut Kinship { inherited, ref mut shortcuts }: &mut Kinship<'_>,
        module: &Module,
        samples: &[Sample],
        config: &Config,
        watch: &Watch<'_>,
    ) -> anyhow::Result<Module> {
        let saved = shortcuts.as_ref().and_then(|it| it.after(config, inherited));
        let done = if saved.is_some() { inherited } else { 0 };
        let mut pipeline = saved.unwrap_or_else(|| Pipeline::new(module, config));
        let (checkpoints, last) = (Stage::checkpoints(config), Stage::all(config).count());
        let mut unverified: Vec<FuncId> = Vec::new();
        for (count, stage) in (1..).zip(Stage::all(config)).skip(done) {
            if config.audit && matches!(stage, Stage::Lower) {
                // A pass's planted bug may sit in a shared analysis, and has to be blamed on that pass.
                let _others = plant::confine(stage::ANALYSES);
                audit::audit_analyses(&pipeline.module, samples, watch)?;
            }
            let fingerprint =
                (self.focus == Some(stage.name())).then(|| pipeline.module.fingerprint());
            watch.timed(stage.name());
            if let Stage::Deconstruct(_) = stage {
                self.tally.coverage.extend(CoveragePoint::of_phis(&pipeline.module));
            }
            // A stage counts for the case that was dealt it, whichever case runs it.
            let is_own = count > inherited;
            let rewrites = if is_own { &mut self.tally.rewrites } else { &mut Vec::new() };
            let changed = meter::record(rewrites, || pipeline.run(stage));
            unverified.extend(&changed);

            let is_checkpoint = checkpoints.contains(&count);
            let is_due = shortcuts.is_none() || is_checkpoint || count == last || config.audit;
            let verified = if is_due { verify(&pipeline.module, &mut unverified) } else { Ok(()) };
            if let (Stage::Pass(pass), true) = (stage, is_own) {
                let is_same = || {
                    verified.is_ok()
                        && fingerprint.is_some_and(|before| before == pipeline.module.fingerprint())
                };
                self.tally.passes.push((pass.name, !changed.is_empty() && !is_same()));
            }
            verified.map_err(|error| {
                blame::passes(module, None, Failure::invalid(stage.name(), &error), config, watch)
            })?;
            if let Some(Shortcuts { saved }) = shortcuts.as_mut().filter(|_| is_checkpoint) {
                saved.push((config.clone(), count, pipeline.clone()));
            }
        }
        self.tally.coverage.extend(CoveragePoint::of_phis(&pipeline.module));
        self.check_moves(&pipeline.sequences, phizz_x64::Stage::Deconstruct, config, watch)?;
        Ok(pipeline.module)
    }
}

/// Verifies each of `functions` once, and leaves the list empty.
fn verify(module: &Module, functions: &mut Vec<FuncId>) -> Result<(), phizz_ir::VerifyError> {
    functions.sort_unstable();
    functions.dedup();
    functions.drain(..).try_for_each(|id| verify_function(module, id))
}
