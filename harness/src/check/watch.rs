//! Tells the watchdog which stage is running, so that a crash or a hang lands on the right one.

use std::time::Duration;

use phizz_sandbox::Progress;

pub(crate) struct Watch<'a> {
    progress: &'a Progress,
    budget: Duration,
}

impl<'a> Watch<'a> {
    /// A stage takes microseconds for each instruction, so one that takes this long is not slow but
    /// stuck.
    pub(crate) fn new(progress: &'a Progress, instructions: usize) -> Watch<'a> {
        Watch {
            progress,
            budget: Duration::from_secs(1) + Duration::from_millis(instructions as u64),
        }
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
