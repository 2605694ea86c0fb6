//! Proposes candidates that LLVM's own `opt` has simplified.
//!
//! No deletion can turn stack slots into values, or two shifts and an `or` into a rotation. `opt` can, and
//! the test judges its output like any other candidate, so it does no harm if these passes are wrong.

use std::ffi::OsStr;
use std::time::Duration;

use phizz_llvm::Module;
use phizz_process::shell::{End, Invocation, Shell};
use phizz_support::files::decode_text;

/// The first of these that keeps the failure is taken.
pub(super) const PIPELINES: [&str; 2] = ["default<O2>", "sroa,instcombine,gvn,simplifycfg"];
/// Each of these is tried if a pipeline made the module shorter, and lost the failure.
pub(super) const PASSES: [&str; 3] = ["sroa", "instcombine", "simplifycfg"];

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_OUTPUT_BYTES: usize = 256 << 20;

pub(super) struct Optimizer<'a> {
    program: &'a str,
    shell: Shell,
    /// The pipelines that did not finish, or could not start.
    abandoned: Vec<&'static str>,
}

impl<'a> Optimizer<'a> {
    pub(super) fn new(program: &'a str) -> Optimizer<'a> {
        Optimizer { program, shell: Shell::default(), abandoned: Vec::new() }
    }

    /// What `pipeline` makes of `module`, unless `opt` fails on it.
    pub(super) fn run(
        &mut self,
        pipeline: &'static str,
        module: &Module,
        is_stopped: &dyn Fn() -> bool,
    ) -> anyhow::Result<Option<Module>> {
        if self.abandoned.contains(&pipeline) {
            return Ok(None);
        }
        let invocation = Invocation {
            command: &format!("exec \"$1\" -S -passes='{pipeline}'"),
            argument: Some(OsStr::new(self.program)),
            input: &module.to_string().into_bytes(),
            timeout: TIMEOUT,
            max_output: Some(MAX_OUTPUT_BYTES),
        };
        let finished = self.shell.run(&invocation, is_stopped)?;
        if finished.end == End::TimedOut || finished.end.could_not_start() {
            self.abandoned.push(pipeline);
        }
        let has_succeeded = matches!(finished.end, End::Exited(status) if status.success());
        let output = phizz_llvm::parse(&decode_text(&finished.output)).ok();
        // `opt` would put back the settings that have been removed.
        let Module { source_filename, data_layout, triple, .. } = module.clone();
        let restored = |output| Module { source_filename, data_layout, triple, ..output };
        Ok(output.filter(|_| has_succeeded).map(restored))
    }
}
