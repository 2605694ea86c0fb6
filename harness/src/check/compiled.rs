//! Has Cranelift or our back end compile a module, and holds the code to the reference.

use std::borrow::Cow;

use phizz_execute::Image;
use phizz_interpreter::lowered;
use phizz_ir::{Claims, Module};
use phizz_ir::runtime::{Executable, check_supported};
use phizz_passes::meter;

use crate::case::Config;
use super::{Checker, Failure, Kind, Oracle, Problem, Reference, Trait, Watch, blame, machine, stage};







/// What can make machine code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Compiler {
    Cranelift,
    Native,
}

impl Compiler {
    pub(crate) fn stage(self) -> &'static str {
        match self {
            Compiler::Cranelift => stage::CRANELIFT,
            Compiler::Native => stage::BACK_END,
        }
    }
}

impl Checker {
    pub(super) fn check_machine_code(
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
        let (mut samples, mut is_patient) = (&reference.samples[..], false);
        // A batch ends at a run that goes badly wrong, which is not always a failure.
        while !samples.is_empty() {
            let batch = if is_patient { &samples[..1] } else { samples };
            for actual in program.run_like(&mut self.runner, batch, is_patient)? {
                let (sample, was_patient) = (&samples[0], std::mem::take(&mut is_patient));
                let Some(failure) = sample.failure(Oracle::MachineCode, compiler.stage(), &actual)
                else {
                    self.count(sample, &actual);
                    samples = &samples[1..];
                    continue;
                };
                let is_ours = compiler == Compiler::Native;
                let explained = is_ours
                    .then(|| {
                        blame::explain(reference.module, module, sample, &failure, config, watch)
                    })
                    .flatten();
                // Unless something else shows the code to be wrong, it may only have been slow.
                is_patient = failure.kind == Kind::Hang
                    && explained.is_none()
                    && !was_patient
                    && !watch.is_hasty;
                if is_patient {
                    break;
                }
                self.count(sample, &actual);
                return Err(Problem::Failure(match explained {
                    None if is_ours => {
                        self.blame_expansion(module, sample, failure, config, watch)?
                    }
                    _ => explained.unwrap_or(failure),
                }));
            }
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
        let module = &*if compiler == Compiler::Cranelift {
            lowered(module, Claims::Dropped)
        } else {
            Cow::Borrowed(module)
        };
        let image = Image::new(module);
        let executable = match compiler {
            Compiler::Native => {
                let compile = || {
                    phizz_x64::compile(module, &config.backend, &image.addresses, |stage| {
                        watch.timed(stage.name())
                    })
                };
                let compiled = meter::record(&mut self.tally.rules, compile);
                self.tally.traits.extend(compiled.spills.iter().map(Trait::of_spill));
                self.tally.note_moves(&compiled.sequences, config);
                self.prove_moves(&compiled.sequences, phizz_x64::Stage::Allocate, watch)?;
                compiled.executable
            }
            Compiler::Cranelift => {
                (self.cranelift.compile(module, config.cranelift, &image.addresses)).map_err(
                    |error| {
                        Failure::new(
                            Kind::Crash,
                            Oracle::Watchdog,
                            stage::CRANELIFT,
                            format!("refused the program: {error}"),
                        )
                        .at("refusal")
                    },
                )?
            }
        };
        Ok((image, executable))
    }
}
