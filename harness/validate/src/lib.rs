//! Translation validation: gives users' own LLVM files to a pass, and judges what it made of each function.
//!
//! ```text
//! file ─ opt_call ─▶ commands ─ examination ─▶ edited text ─ edit ─▶ a pair for each function ─ judge ─▶ rows
//! ```
//!
//! A refutation or a crash is a [`Fault`], which can be blamed on one pass of a pipeline and reduced.
//! [`edit`] judges one pair of modules in any format, and also serves `phizz prove edit`.

#![forbid(unsafe_code)]

mod change;
pub mod edit;
mod examination;
mod excerpt;
mod fault;
mod file;
mod isolate;
mod judge;
mod opt_call;
mod program;
mod report;
mod screen;
mod unchanged;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::anyhow;
pub use examination::Examination;
pub use fault::Fault;
pub use isolate::Culprit;
pub use opt_call::{OptCall, run_lines};
use phizz_process::{Stop, thread_pool};
use phizz_subjects::LlvmPass;
pub use program::Program;
use rayon::prelude::*;
pub use report::{Overall, Reduced, Remark, Report, Row, Verdict};
pub use screen::{Screen, Screening, Suspicion};

pub struct Validator {
    pub commands: Commands,
    /// The time that a command may take on one file.
    pub timeout: Duration,
    /// What the solver may spend on one function. With 0, functions are only tested.
    pub budget: u32,
    /// If there are any names here, only those functions are judged.
    pub functions: Vec<String>,
    pub jobs: usize,
    /// Once this is set, nothing more is judged, and the report says that it is unfinished.
    pub stop: Stop,
}

/// What each file is given to.
pub enum Commands {
    /// A shell command from text to text.
    Given(String),
    /// The calls of `opt` in the file's own `RUN` lines, with this program as `opt`.
    RunLines { opt: String },
}

/// Hears of a validation as it goes.
pub trait Observer: Sync {
    /// One more function has been judged, which is this share of the work on its file.
    fn function_judged(&self, _row: &Row, _share: f64) {}
    /// Files are reported in the order in which they were given.
    fn file_judged(&self, _report: &Report) {}
}

impl Observer for () {}

impl Validator {
    /// Enough for most proofs that can be had at all, and a fraction of a second for those that cannot.
    pub const DEFAULT_BUDGET: u32 = 300_000;
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

    /// A file that cannot be read is an error in the report. A command that cannot start ends the work.
    pub fn validate(&self, paths: &[PathBuf], observer: &dyn Observer) -> anyhow::Result<Report> {
        let queue = Mutex::new(InOrder::default());
        let validate = |(index, path): (usize, &PathBuf)| {
            let report = match self.is_stopped() {
                true => Report { interrupted: true, ..Report::default() },
                false => self.validate_file(path, observer)?,
            };
            queue.lock().expect("a panic ends the validation").add(index, report, observer);
            anyhow::Ok(())
        };
        self.in_pool(|| paths.iter().enumerate().par_bridge().try_for_each(validate))?;
        Ok(queue.into_inner().expect("a panic ends the validation").whole)
    }

    /// Validates `text`, which was read from `path`.
    pub fn validate_text(&self, path: &Path, text: &str) -> anyhow::Result<Report> {
        self.in_pool(|| self.validate_module(path, text, &()))
    }

    /// The pass that `command` runs, under this validation's limits.
    pub fn pass(&self, command: &str) -> LlvmPass {
        let mut pass = LlvmPass::of_command(command, self.timeout);
        pass.stop = self.stop.clone();
        pass
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.load(Relaxed)
    }

    fn in_pool<T: Send>(
        &self,
        work: impl FnOnce() -> anyhow::Result<T> + Send,
    ) -> anyhow::Result<T> {
        // Each proof has a process of its own, which then finds Z3 loaded.
        if self.budget > 0 {
            phizz_smt::load_z3().map_err(|why| anyhow!("cannot load Z3: {why}"))?;
        }
        thread_pool(self.jobs)?.install(work)
    }
}

/// Holds back each file's report until those before it are there.
#[derive(Default)]
struct InOrder {
    whole: Report,
    next: usize,
    waiting: BTreeMap<usize, Report>,
}

impl InOrder {
    fn add(&mut self, index: usize, report: Report, observer: &dyn Observer) {
        self.waiting.insert(index, report);
        while let Some(report) = self.waiting.remove(&self.next) {
            observer.file_judged(&report);
            self.whole.extend(report);
            self.next += 1;
        }
    }
}
