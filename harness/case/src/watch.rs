//! Tells the watchdog which stage is running, so that a crash or a hang is blamed on the right one.

use std::time::Duration;

use phizz_process::Progress;

pub struct Watch<'a> {
    progress: &'a Progress,
    budget: Duration,
    /// Whether to declare a hang much sooner, at the risk of sometimes being wrong.
    pub is_hasty: bool,
}

impl<'a> Watch<'a> {
    /// Allows a stage one second, plus a millisecond for each instruction. A stage normally takes
    /// microseconds for each, so one that runs this long is stuck.
    pub fn new(progress: &'a Progress, instructions: usize) -> Watch<'a> {
        Watch {
            progress,
            budget: Duration::from_secs(1) + Duration::from_millis(instructions as u64),
            is_hasty: false,
        }
    }

    /// A watch that declares a hang much sooner. It suits the candidates of a reduction, since the final
    /// one is checked again with the full time.
    pub fn hasty(self) -> Watch<'a> {
        Watch { budget: self.budget / 25, is_hasty: true, ..self }
    }

    /// Enters a stage that compiles.
    pub fn timed(&self, stage: &str) {
        self.progress.enter(stage, Some(self.budget));
    }

    /// Enters a stage that runs a program, under a limit of its own.
    pub fn untimed(&self, stage: &str) {
        self.progress.enter(stage, None);
    }
}

/// The names of the stages that are not passes.
pub mod stage {
    pub const GENERATOR: &str = "generator";
    pub const INTERPRETER: &str = "interpreter";
    pub const CRANELIFT: &str = "cranelift";
    pub const PROVER: &str = "prover";
    pub const ANALYSES: &str = "analyses";
    pub const MOVES: &str = phizz_x64::Stage::Moves.name();
    pub const BACK_END: &str = "x64";
}
