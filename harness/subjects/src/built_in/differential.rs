//! Compares phizz's own compiler, and Cranelift, with what the interpreter says a program does.
//!
//! The output of each stage is verified. The optimized program is then interpreted, compiled and run, and
//! in a sample of cases it is also proved and audited. A step that finds a [`Failure`] returns it as its
//! error.

use phizz_case::{CaseFile, Config, Failure, Oracle, Reference, Sample, Watch, stage};
use phizz_interpreter::Interpreter;
use phizz_ir::Module;
use phizz_ir::runtime::check_supported;
use phizz_smt::moves::MoveProver;

use super::stages::Kinship;
use super::{Compiler, Engines, audit, blame};
use crate::tally::Tally;

/// Checks case after case. It remembers the parallel moves that it has proved.
#[derive(Default)]
pub struct Differential {
    pub engines: Engines,
    pub(super) move_prover: MoveProver,
    pub(super) skips_move_proofs: bool,
    /// The stage that a check is about. Only its edits are proved, and it counts as having changed a
    /// program only if the fingerprint changes.
    pub(super) focus: Option<&'static str>,
    pub(super) tally: Tally,
}

/// How much of a case to check. Each scope includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// Run our pipeline, without its back end.
    Passes,
    /// Also compile and run machine code.
    Code,
    /// Also prove the parallel moves.
    Pipeline,
    /// Also compile with Cranelift.
    Everything,
}

impl Differential {
    pub fn focused_on(focus: Option<&'static str>) -> Differential {
        Differential { focus, ..Differential::default() }
    }

    /// Returns at most one failure for each compiler.
    pub fn check(
        &mut self,
        scope: Scope,
        reference: &Reference<'_>,
        config: &Config,
        watch: &Watch<'_>,
    ) -> anyhow::Result<Vec<Failure>> {
        self.check_among(Kinship::default(), scope, reference, config, watch)
    }

    /// Like [`check`](Self::check), for one of a family of cases.
    pub(super) fn check_among(
        &mut self,
        kinship: Kinship<'_>,
        scope: Scope,
        reference: &Reference<'_>,
        config: &Config,
        watch: &Watch<'_>,
    ) -> anyhow::Result<Vec<Failure>> {
        (self.tally, self.skips_move_proofs) = (Tally::default(), scope < Scope::Pipeline);
        // Cranelift gets the program as it was written.
        let cranelift = (scope == Scope::Everything && phizz_execute::is_available()).then(|| {
            let module = reference.module;
            self.check_machine_code(Compiler::Cranelift, module, reference, config, watch)
        });
        let mut failures: Vec<Failure> = Vec::new();
        let own = self.check_pipeline(kinship, scope, reference, config, watch);
        for result in cranelift.into_iter().chain([own]) {
            let Err(mut failure) = Failure::caught(result)? else { continue };
            if !watch.is_hasty || scope == Scope::Everything {
                failure = blame::odd_one_out(&mut self.engines, failure, reference, config, watch)?;
            }
            // Only the pass that a check is about has its failures grouped by their edit.
            failure.edit.take_if(|_| self.focus != Some(&failure.stage));
            failures.push(failure);
        }
        failures.dedup_by(|a, b| a.is_same_bug(b));
        Ok(failures)
    }

    /// Checks a file's program and its move problems.
    pub fn check_file(
        &mut self,
        scope: Scope,
        file: &CaseFile,
        reference: &Reference<'_>,
        watch: &Watch<'_>,
    ) -> anyhow::Result<Vec<Failure>> {
        let config = file.config.clone().unwrap_or_default();
        let mut failures = self.check(scope, reference, &config, watch)?;
        for problem in &file.move_problems {
            failures.extend(self.check_move_problem(problem, &config, watch)?);
        }
        Ok(failures)
    }

    fn check_pipeline(
        &mut self,
        mut kinship: Kinship<'_>,
        scope: Scope,
        reference: &Reference<'_>,
        config: &Config,
        watch: &Watch<'_>,
    ) -> anyhow::Result<()> {
        let (module, samples) = (reference.module, reference.finite());
        let optimized = self.optimize_among(&mut kinship, module, samples, config, watch)?;
        // Machine code runs on every input, so the interpreter is needed only for what that cannot show.
        let is_brief = kinship.shortcuts.is_some()
            && phizz_execute::is_available()
            && check_supported(&optimized).is_ok();
        let skipped = if is_brief { reference.covering..samples.len() } else { 0..0 };
        let chosen =
            reference.samples[..skipped.start].iter().chain(&reference.samples[skipped.end..]);
        self.interpret(&optimized, chosen, config, watch).map_err(|failure| {
            blame::passes(module, reference.sample_for(&failure), failure, config, watch)
        })?;
        if scope != Scope::Passes {
            self.check_machine_code(Compiler::Native, &optimized, reference, config, watch)?;
        }
        if config.prove {
            Failure::caught(self.prove_stages(module, config, kinship.inherited, watch))?
                .map_err(|failure| blame::refutation(module, failure, config, watch))?;
        }
        if config.prove && self.focus.is_none() {
            audit::back_end(
                &optimized,
                &samples[..samples.len().min(audit::INPUTS)],
                config,
                watch,
            )?;
        }
        Ok(())
    }

    fn interpret<'a>(
        &mut self,
        module: &Module,
        samples: impl Iterator<Item = &'a Sample> + Clone,
        config: &Config,
        watch: &Watch<'_>,
    ) -> Result<(), Failure> {
        watch.untimed(stage::INTERPRETER);
        // A missing dependence shows in only some orders, so forked memory gets a second one.
        let orders = if module.forks_memory() { 2 } else { 1 };
        for order in 0..orders {
            let interpreter = Interpreter::new(module, config.seed.wrapping_add(order));
            for sample in samples.clone() {
                let lost = || Failure::lost_export(stage::INTERPRETER, &sample.input);
                let callee = sample.input.callee(module).ok_or_else(lost)?;
                let fuel =
                    if watch.is_hasty { sample.modest_fuel() } else { sample.generous_fuel() };
                let actual = sample.repeat(&interpreter, callee, fuel);
                self.tally.count_run(sample, &actual);
                sample
                    .failure(Oracle::Interpreter, stage::INTERPRETER, &actual)
                    .map_or(Ok(()), Err)?;
            }
        }
        Ok(())
    }
}
