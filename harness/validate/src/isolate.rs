//! Takes a fault of a whole pipeline to the one pass that has it, and to the IR that this pass was given.

use phizz_process::shell::Shell;
use phizz_subjects::LlvmPass;
use phizz_subjects::command::opt::{Attempt, Opt};

use crate::{Fault, Validator};

/// The run of one pass in a pipeline, in which things first go wrong.
pub struct Culprit {
    pub before: String,
    /// There is none if the pass crashes or hangs.
    pub after: Option<String>,
    /// The pass as a command of its own and its fault on `before`, if it fails alone too.
    pub alone: Option<(LlvmPass, Fault)>,
}

impl Fault {
    /// There is a culprit if `pass` is an `opt` pipeline of several passes, and one of those is to blame.
    pub fn culprit(&self, pass: &LlvmPass) -> anyhow::Result<Option<Culprit>> {
        let Some(opt) = pass.command().and_then(Opt::find) else { return Ok(None) };
        let (mut shell, inquiry) =
            (Shell::default(), self.inquiry(pass, Validator::DEFAULT_BUDGET));
        let mut run = |command: String| pass.with_command(|_| command).run(&mut shell, &self.text);
        let pipeline = run(opt.with("-print-pipeline-passes"))?.text.unwrap_or_default();
        if opt.lone_passes(&pipeline, &self.failure.stage).is_empty() {
            return Ok(None);
        }
        let found = opt.guilty_run(self.is_fatal(), true, |command| {
            let output = run(command)?;
            let fails = inquiry.recurrence(&self.text, output.text)?.is_some();
            Ok(Attempt { errors: output.errors, fails })
        })?;
        let Some((number, name)) = found else { return Ok(None) };
        let Ok(before) = run(opt.limited_to(number - 1))?.text else { return Ok(None) };
        let (after, mut alone) = (run(opt.limited_to(number))?.text.ok(), None);
        let later = Fault { text: before.as_str().into(), failure: self.failure.clone() };
        // A patch may only lead a pass to a bug that it always had, and then the pass alone says nothing of the patch.
        for command in
            opt.lone_passes(&pipeline, &name).into_iter().filter(|_| pass.before.is_none())
        {
            let lone = pass.with_command(|_| command);
            if let Some(fault) = later.under(&lone)? {
                alone = Some((lone, fault));
                break;
            }
        }
        Ok(Some(Culprit { before, after, alone }))
    }
}
