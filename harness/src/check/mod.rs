//! Holds the compilers to what the interpreter says a program does.

mod failure;
mod machine;
mod proofs;
mod reference;
mod watch;

use std::io;

pub(crate) use failure::Failure;
pub use failure::Kind;
pub(crate) use machine::Allowance;
use phizz_ir::runtime::{Executable, check_supported};
use phizz_ir::{Module, verify};
use phizz_oracles::interpreter::Interpreter;
use phizz_oracles::smt::moves::MoveProver;
use phizz_oracles::{Behaviour, Ending, Limit, cranelift};
use phizz_sandbox::{Image, Runner};
pub use proofs::{Proofs, Verdicts};
pub use reference::Reference;
pub(crate) use reference::Sample;
pub(crate) use watch::Watch;

use crate::case::Config;
use crate::pipeline::{Pipeline, Stage};

/// The stages that are not passes.
pub(crate) mod stage {
    pub(crate) const GENERATOR: &str = "generator";
    pub(crate) const INTERPRETER: &str = "interpreter";
    pub(crate) const CRANELIFT: &str = "cranelift";
    pub(crate) const PROVER: &str = "prover";
    pub(crate) const MOVES: &str = phizz_x64::Stage::Moves.name();
    pub(crate) const BACK_END: &str = "x64";
}

/// What can make machine code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Compiler {
    Cranelift,
    Native,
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

/// The failures among `results`, unless the sandbox itself failed.
pub(crate) fn failures(
    results: impl IntoIterator<Item = Result<(), Problem>>,
) -> io::Result<Vec<Failure>> {
    let failure = |problem| match problem {
        Problem::Failure(failure) => Ok(failure),
        Problem::Sandbox(error) => Err(error),
    };
    results.into_iter().filter_map(Result::err).map(failure).collect()
}

/// What checks have done, besides passing or failing.
#[derive(Default)]
pub(crate) struct Tally {
    /// Each pass that ran, and whether it changed anything.
    pub(crate) passes: Vec<(&'static str, bool)>,
    /// Runs that were held to the reference.
    pub(crate) compared: u64,
    /// Runs that met a limit, or depended on a free choice, and so show nothing.
    pub(crate) undecided: u64,
    pub(crate) proofs: Proofs,
}

/// Checks case after case. It keeps a sandbox, Cranelift's allocations and the moves that it has proved.
#[derive(Default)]
pub(crate) struct Checker {
    cranelift: cranelift::Compiler,
    runner: Runner,
    move_prover: MoveProver,
    pub(crate) tally: Tally,
}

impl Checker {
    /// How each compiler fails, if it does.
    pub(crate) fn check_all(
        &mut self,
        reference: &Reference<'_>,
        config: &Config,
        watch: &Watch<'_>,
    ) -> io::Result<Vec<Failure>> {
        failures([
            self.check_cranelift(reference, config, watch),
            self.check_pipeline(reference, config, watch),
        ])
    }

    /// Cranelift gets the program as it was written.
    pub(crate) fn check_cranelift(
        &mut self,
        reference: &Reference<'_>,
        config: &Config,
        watch: &Watch<'_>,
    ) -> Result<(), Problem> {
        self.check_machine_code(Compiler::Cranelift, reference.module, reference, config, watch)
    }

    /// Our pipeline: each stage is verified, the result is interpreted, and then it runs natively.
    pub(crate) fn check_pipeline(
        &mut self,
        reference: &Reference<'_>,
        config: &Config,
        watch: &Watch<'_>,
    ) -> Result<(), Problem> {
        let optimized = self.optimize(reference.module, config, watch)?;
        if let Err(failure) = self.interpret(&optimized, reference, config, watch) {
            return Err(self.blame(failure, reference, config, watch).into());
        }
        self.check_machine_code(Compiler::Native, &optimized, reference, config, watch)?;
        if config.prove {
            self.prove_stages(reference.module, config, watch)?;
        }
        Ok(())
    }

    fn prove_stages(
        &mut self,
        module: &Module,
        config: &Config,
        watch: &Watch<'_>,
    ) -> Result<(), Failure> {
        let mut pipeline = Pipeline::new(module, config);
        for stage in Stage::all(config) {
            let before = pipeline.module.clone();
            watch.timed(stage.name());
            if pipeline.run(stage) {
                self.prove_edit(stage.name(), &before, &pipeline.module, watch)?;
            }
        }
        Ok(())
    }

    pub(crate) fn optimize(
        &mut self,
        module: &Module,
        config: &Config,
        watch: &Watch<'_>,
    ) -> Result<Module, Failure> {
        let mut pipeline = Pipeline::new(module, config);
        for stage in Stage::all(config) {
            watch.timed(stage.name());
            let changed = pipeline.run(stage);
            if let Stage::Pass(pass) = stage {
                self.tally.passes.push((pass.name, changed));
            }
            if changed {
                verify(&pipeline.module).map_err(|error| Failure::invalid(stage.name(), &error))?;
            }
        }
        self.prove_moves(&pipeline.sequences, watch)?;
        Ok(pipeline.module)
    }

    /// Pins `failure`, seen after the last stage, on the first after which the module misbehaves.
    fn blame(
        &mut self,
        failure: Failure,
        reference: &Reference<'_>,
        config: &Config,
        watch: &Watch<'_>,
    ) -> Failure {
        let mut pipeline = Pipeline::new(reference.module, config);
        let mut last_change = stage::INTERPRETER;
        for stage in Stage::all(config) {
            watch.timed(stage.name());
            if pipeline.run(stage) {
                last_change = stage.name();
                if let Err(failure) = self.interpret(&pipeline.module, reference, config, watch) {
                    return Failure { stage: stage.name().to_owned(), ..failure };
                }
            }
        }
        // Only some orders of the graph go wrong, and the stages that changed nothing shuffled it.
        Failure { stage: last_change.to_owned(), ..failure }
    }

    fn interpret(
        &mut self,
        module: &Module,
        reference: &Reference<'_>,
        config: &Config,
        watch: &Watch<'_>,
    ) -> Result<(), Failure> {
        watch.untimed(stage::INTERPRETER);
        let interpreter = Interpreter::new(module, config.seed);
        reference.samples.iter().try_for_each(|sample| {
            let callee =
                sample.input.callee(module).ok_or_else(|| Failure::lost_export(&sample.input))?;
            let actual =
                interpreter.run(callee, &sample.input.bits(), sample.generous_fuel()).behaviour;
            self.judge(stage::INTERPRETER, sample, &actual)
        })
    }

    fn check_machine_code(
        &mut self,
        compiler: Compiler,
        module: &Module,
        reference: &Reference<'_>,
        config: &Config,
        watch: &Watch<'_>,
    ) -> Result<(), Problem> {
        if check_supported(module).is_err() {
            return Ok(());
        }
        let (image, executable) = self.compile(compiler, module, config, watch)?;
        watch.untimed(compiler.stage());
        let program = machine::Loaded { module, image: &image, executable: &executable };
        let mut samples = &reference.samples[..];
        // A batch ends at a run that goes badly wrong, which is not always a failure.
        while !samples.is_empty() {
            let behaviours = program.run_like(&mut self.runner, samples)?;
            for (sample, actual) in samples.iter().zip(&behaviours) {
                self.judge(compiler.stage(), sample, actual)?;
            }
            samples = &samples[behaviours.len()..];
        }
        Ok(())
    }

    /// `module` is supported, and for our back end it has been through the pipeline.
    pub(crate) fn compile(
        &mut self,
        compiler: Compiler,
        module: &Module,
        config: &Config,
        watch: &Watch<'_>,
    ) -> Result<(Image, Executable), Failure> {
        watch.timed(compiler.stage());
        let image = Image::new(module);
        let executable = match compiler {
            Compiler::Native => {
                let compiled =
                    phizz_x64::compile(module, &config.backend, &image.addresses, |stage| {
                        watch.timed(stage.name())
                    });
                self.prove_moves(&compiled.sequences, watch)?;
                compiled.executable
            }
            Compiler::Cranelift => (self.cranelift.compile(
                module,
                config.cranelift,
                &image.addresses,
            ))
            .map_err(|error| {
                Failure::new(Kind::Crash, stage::CRANELIFT, format!("refused the program: {error}"))
            })?,
        };
        Ok((image, executable))
    }

    fn judge(&mut self, stage: &str, sample: &Sample, actual: &Behaviour) -> Result<(), Failure> {
        let is_limit = matches!(actual.ending, Ending::Exhausted(Limit::Stack | Limit::Heap))
            && !sample.is_modest();
        if is_limit || matches!(actual.ending, Ending::Undecided(_)) {
            self.tally.undecided += 1;
            return Ok(());
        }
        self.tally.compared += 1;
        Failure::between(stage, &sample.input, &sample.behaviour, actual).map_or(Ok(()), Err)
    }
}

impl Compiler {
    pub(crate) fn stage(self) -> &'static str {
        match self {
            Compiler::Cranelift => stage::CRANELIFT,
            Compiler::Native => stage::BACK_END,
        }
    }
}
