//! Tells the watchdog which stage is running, so that a crash or a hang lands on the right one.

use std::time::Duration;

use phizz_process::Progress;



pub(crate) struct Watch<'a> {
    progress: &'a Progress,
    budget: Duration,
    /// Whether to call a run a hang far sooner, and be wrong now and then.
    pub(crate) is_hasty: bool,
}

impl<'a> Watch<'a> {
    /// A stage takes microseconds for each instruction, so one that takes this long is not slow but
    /// stuck.
    pub(crate) fn new(progress: &'a Progress, instructions: usize) -> Watch<'a> {
        Watch {
            progress,
            budget: Duration::from_secs(1) + Duration::from_millis(instructions as u64),
            is_hasty: false,
        }
    }

    /// For trying many candidates, the last of which will be checked again.
    pub(crate) fn hasty(self) -> Watch<'a> {
        Watch { budget: self.budget / 25, is_hasty: true, ..self }
    }

    /// Enters a stage that compiles.
    pub(crate) fn timed(&self, stage: &str) {
        self.progress.enter(stage, Some(self.budget));
    }

    /// Enters a stage that runs a program, under a limit of its own.
    pub(crate) fn untimed(&self, stage: &str) {
        self.progress.enter(stage, None);
    }
}
