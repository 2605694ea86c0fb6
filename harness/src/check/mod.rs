//! Holds the compilers to what the interpreter says a program does.

mod audit;
mod blame;
mod compiled;
mod failure;
mod isolate;
mod machine;
mod proofs;
mod reference;
mod traits;
mod watch;

use std::io;

use phizz_execute::Runner;
use phizz_interpreter::{Behaviour, Interpreter};
use phizz_ir::{Module, verify_function};
use phizz_ir::moves::Sequence;
use phizz_passes::meter::{RewriteKind, self};
use phizz_smt::moves::MoveProver;
use rustc_hash::FxHashSet;

use crate::case::{CaseFile, Config};
use crate::pipeline::{Pipeline, Stage};





pub(crate) use compiled::Compiler;
pub(crate) use failure::title;
pub use failure::{Failure, Kind, Oracle, WrongValue};
pub(crate) use isolate::{FORK_GUARD, Isolated, LARGE_WORKER_MEMORY, WORKER_MEMORY, isolated};
pub(crate) use machine::Allowance;
pub(crate) use proofs::EDIT_OPTIONS;
pub use proofs::{Proofs, Verdicts};
pub(crate) use reference::{FUEL, INPUT_ENTROPY, MUTANT_FUEL};
pub use reference::{Reference, Sample};
pub(crate) use traits::{Family, Trait};
pub(crate) use watch::Watch;


/// The stages that are not passes.
pub(crate) mod stage {
    pub(crate) const GENERATOR: &str = "generator";
    pub(crate) const INTERPRETER: &str = "interpreter";
    pub(crate) const CRANELIFT: &str = "cranelift";
    pub(crate) const PROVER: &str = "prover";
    pub(crate) const ANALYSES: &str = "analyses";

    pub(crate) const MOVES: &str = phizz_x64::Stage::Moves.name();
    pub(crate) const BACK_END: &str = "x64";
}

/// Why a check did not pass.
pub(crate) enum Problem {
    Failure(Failure),
    /// The sandbox could not be set up, which says nothing about the case.
    Sandbox(io::Error),
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Problem {
        Problem::Failure(failure)
    }
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Problem {
        Problem::Sandbox(error)
    }
}

/// What checks have done, besides passing or failing.
#[derive(Default)]
pub(crate) struct Tally {
    /// Each pass that ran, and whether it changed anything.
    pub(crate) passes: Vec<(&'static str, bool)>,
    /// Each rewrite, in order.
    pub(crate) rules: Vec<RewriteKind>,
    traits: Vec<Trait>,
    /// Runs that were held to the reference.
    pub(crate) compared: u64,
    /// Runs that met a limit, or depended on a free choice, and so show nothing.
    pub(crate) undecided: u64,
    pub(crate) proofs: Proofs,
}

impl Tally {
    fn note_moves(&mut self, sequences: &[Sequence], config: &Config) {
        self.traits.extend(
            sequences.iter().map(|sequence| Trait::of_moves(sequence, config.backend.moves)),
        );
    }
}

/// Checks case after case. It keeps a sandbox, Cranelift's allocations and the moves that it has proved.
#[derive(Default)]
pub(crate) struct Checker {
    cranelift: phizz_cranelift::Compiler,
    runner: Runner,
    move_prover: MoveProver,
    skips_move_proofs: bool,
    reached: FxHashSet<Trait>,
    /// The pass that a verdict is wanted on. Only its edits are proved, and only a real change counts.
    pub(crate) focus: Option<&'static str>,
    pub(crate) tally: Tally,
}

/// How much of a case to check.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub(crate) enum Scope {
    /// Our pipeline, up to its back end.
    Passes,
    /// Its machine code too.
    Code,
    /// Proofs of its parallel moves too.
    Pipeline,
    /// Cranelift too.
    Everything,
}

impl Checker {
    /// Those of the tally that this has not given before.
    pub(crate) fn new_traits(&mut self) -> impl Iterator<Item = Trait> {
        let all = self.tally.traits.iter().copied().chain(Trait::of_rules(&self.tally.rules));
        all.filter(|&reached| self.reached.insert(reached))
    }

    /// How each compiler fails, if it does.
    pub(crate) fn check(
        &mut self,
        scope: Scope,
        reference: &Reference<'_>,
        config: &Config,
        watch: &Watch<'_>,
    ) -> io::Result<Vec<Failure>> {
        self.skips_move_proofs = scope < Scope::Pipeline;
        // Cranelift gets the program as it was written.
        let cranelift = (scope == Scope::Everything).then(|| {
            self.check_machine_code(Compiler::Cranelift, reference.module, reference, config, watch)
        });
        let mut failures: Vec<Failure> = Vec::new();
        for result in
            cranelift.into_iter().chain([self.check_pipeline(scope, reference, config, watch)])
        {
            match result {
                Ok(()) => {}
                Err(Problem::Failure(failure)) if watch.is_hasty && scope != Scope::Everything => {
                    failures.push(failure)
                }
                Err(Problem::Failure(failure)) => {
                    failures.push(self.find_odd_one_out(failure, reference, config, watch)?)
                }
                Err(Problem::Sandbox(error)) => return Err(error),
            }
        }
        failures.dedup_by(|a, b| a.is_same_bug(b));
        Ok(failures)
    }

    /// The same, for a file's program and its drills.
    pub(crate) fn check_file(
        &mut self,
        scope: Scope,
        file: &CaseFile,
        reference: &Reference<'_>,
        watch: &Watch<'_>,
    ) -> io::Result<Vec<Failure>> {
        let config = file.config.clone().unwrap_or_default();
        let mut failures = self.check(scope, reference, &config, watch)?;
        failures.extend(
            file.drills.iter().filter_map(|drill| self.check_drill(drill, &config, watch).err()),
        );
        Ok(failures)
    }

    /// Each stage is verified, the result is interpreted, and then it runs natively.
    fn check_pipeline(
        &mut self,
        scope: Scope,
        reference: &Reference<'_>,
        config: &Config,
        watch: &Watch<'_>,
    ) -> Result<(), Problem> {
        let optimized = self.optimize(reference.module, &reference.samples, config, watch)?;
        if let Err(failure) = self.interpret(&optimized, reference, config, watch) {
            return Err(blame::passes(
                reference.module,
                reference.sample_for(&failure),
                failure,
                config,
                watch,
            )
            .into());
        }
        if scope != Scope::Passes {
            self.check_machine_code(Compiler::Native, &optimized, reference, config, watch)?;
        }
        if config.prove {
            self.prove_stages(reference.module, config, watch)
                .map_err(|failure| blame::refutation(reference.module, failure, config, watch))?;
        }
        if config.prove && self.focus.is_none() {
            audit::back_end(&optimized, &reference.samples, config, watch)?;
        }
        Ok(())
    }

    /// Verifies each stage. `samples` are for the audit, if `config` asks for one.
    pub(crate) fn optimize(
        &mut self,
        module: &Module,
        samples: &[Sample],
        config: &Config,
        watch: &Watch<'_>,
    ) -> Result<Module, Failure> {
        let mut pipeline = Pipeline::new(module, config);
        for stage in Stage::all(config) {
            if config.audit && matches!(stage, Stage::Lower) {
                audit::analyses(&pipeline.module, samples, watch)?;
            }
            let fingerprint =
                (self.focus == Some(stage.name())).then(|| pipeline.module.fingerprint());
            watch.timed(stage.name());
            if let Stage::Deconstruct(_) = stage {
                self.tally.traits.extend(Trait::of_phis(&pipeline.module));
            }
            let changed = meter::record(&mut self.tally.rules, || pipeline.run(stage));
            let verified = changed.iter().try_for_each(|&id| verify_function(&pipeline.module, id));
            if let Stage::Pass(pass) = stage {
                let is_same = || {
                    verified.is_ok()
                        && fingerprint.is_some_and(|before| before == pipeline.module.fingerprint())
                };
                self.tally.passes.push((pass.name, !changed.is_empty() && !is_same()));
            }
            if let Err(error) = verified {
                return Err(blame::passes(
                    module,
                    None,
                    Failure::invalid(stage.name(), &error),
                    config,
                    watch,
                ));
            }
        }
        self.tally.traits.extend(Trait::of_phis(&pipeline.module));
        self.tally.note_moves(&pipeline.sequences, config);
        self.prove_moves(&pipeline.sequences, phizz_x64::Stage::Deconstruct, watch)?;
        Ok(pipeline.module)
    }

    fn interpret(
        &mut self,
        module: &Module,
        reference: &Reference<'_>,
        config: &Config,
        watch: &Watch<'_>,
    ) -> Result<(), Failure> {
        watch.untimed(stage::INTERPRETER);
        // A missing dependence shows in only some orders, and the next seed draws them in another way.
        let orders = if module.forks_memory() { 2 } else { 1 };
        for order in 0..orders {
            let interpreter = Interpreter::new(module, config.seed.wrapping_add(order));
            for sample in &reference.samples {
                let callee = sample
                    .input
                    .callee(module)
                    .ok_or_else(|| Failure::lost_export(stage::INTERPRETER, &sample.input))?;
                let fuel =
                    if watch.is_hasty { sample.modest_fuel() } else { sample.generous_fuel() };
                let actual = interpreter.run(callee, &sample.input.bits(), fuel).behaviour;
                self.count(sample, &actual);
                sample
                    .failure(Oracle::Interpreter, stage::INTERPRETER, &actual)
                    .map_or(Ok(()), Err)?;
            }
        }
        Ok(())
    }

    fn count(&mut self, sample: &Sample, actual: &Behaviour) {
        let count = if sample.is_decided_by(actual) {
            &mut self.tally.compared
        } else {
            &mut self.tally.undecided
        };
        *count += 1;
    }
}
