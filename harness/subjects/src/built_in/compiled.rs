//! Compiles a module with Cranelift or our back end, runs the code, and compares it with the reference.

use phizz_case::{Config, FailureKind, Oracle, Reference, Watch};
use phizz_ir::Module;
use phizz_ir::runtime::check_supported;
use phizz_passes::meter;

use super::{Compiler, Differential, MachineCode, audit, blame};
use crate::coverage::CoveragePoint;

impl Differential {
    /// Compiles `module`, and proves the parallel moves that this takes.
    pub fn compile(
        &mut self,
        compiler: Compiler,
        module: &Module,
        config: &Config,
        watch: &Watch<'_>,
    ) -> anyhow::Result<MachineCode> {
        let compile = || self.engines.compile(compiler, module, config, watch);
        let code = meter::record(&mut self.tally.rewrites, compile)?;
        self.tally.coverage.extend(code.spills.iter().map(CoveragePoint::of_spill));
        self.check_moves(&code.sequences, phizz_x64::Stage::Allocate, config, watch)?;
        Ok(code)
    }

    pub(super) fn check_machine_code(
        &mut self,
        compiler: Compiler,
        module: &Module,
        reference: &Reference<'_>,
        config: &Config,
        watch: &Watch<'_>,
    ) -> anyhow::Result<()> {
        if check_supported(module).is_err() {
            return Ok(());
        }
        let code = self.compile(compiler, module, config, watch)?;
        if !phizz_execute::is_available() {
            self.tally.is_lifted = true;
            return Ok(audit::lifted(module, reference.finite(), config, watch, &mut self.tally)?);
        }
        watch.untimed(compiler.stage());
        let (mut samples, mut is_patient) = (reference.finite(), false);
        // A run that crashes or exhausts a limit ends its batch. That need not be a failure, so carry on.
        while !samples.is_empty() {
            let batch = if is_patient { &samples[..1] } else { samples };
            for actual in
                code.loaded(module).run_like(&mut self.engines.runner, batch, is_patient)?
            {
                let (sample, was_patient) = (&samples[0], std::mem::take(&mut is_patient));
                let Some(failure) = sample.failure(Oracle::MachineCode, compiler.stage(), &actual)
                else {
                    self.tally.count_run(sample, &actual);
                    samples = &samples[1..];
                    continue;
                };
                let is_ours = compiler == Compiler::Native;
                let explain =
                    || blame::explain(reference.module, module, sample, &failure, config, watch);
                let explained = is_ours.then(explain).flatten();
                // Unless something else shows the code to be wrong, it may only have been slow.
                is_patient = failure.kind == FailureKind::Hang
                    && explained.is_none()
                    && !was_patient
                    && !watch.is_hasty;
                if is_patient {
                    break;
                }
                self.tally.count_run(sample, &actual);
                let runner = &mut self.engines.runner;
                anyhow::bail!(match explained {
                    None if is_ours =>
                        blame::expansion(runner, module, sample, failure, config, watch)?,
                    _ => explained.unwrap_or(failure),
                });
            }
        }
        // A read past the end of an object changes no result. The audit sees it, but is too slow for every case.
        if code.may_read_too_much {
            audit::back_end(module, reference.finite(), config, watch)?;
        }
        Ok(())
    }
}
