//! Defines what a campaign needs from the thing that it tests.
//!
//! A [`Subject`] says how to run a batch of cases, how to narrow a failure to its guilty step, and which
//! files a finding gets. Planning, reducing, grouping and storing are the campaign's work.

use std::path::{Path, PathBuf};

use phizz_case::{
    CaseFile, Config, Failure, Language, Purpose, Reduction, Reference, Seed, SsaStyle, Watch,
    in_form,
};
use phizz_generators::{Feature, Options, Program};
use phizz_ir::Module;
use phizz_passes::construct::Construction;
use phizz_passes::optimize::{PASSES, Pass};
use phizz_passes::plant::Plants;
use phizz_process::Progress;
use serde::{Deserialize, Serialize};

use crate::dialect::{Dialect, add_promises};
use crate::exhibit::Exhibit;
use crate::pipeline::{Pipeline, Stage};
use crate::tally::Tally;
use crate::transform::LlvmPass;

/// A check proves its first programs, so that even a short one has proofs to show.
const PROVED_AT_FIRST: u64 = 32;
/// After that it proves one in so many of an outside pass's edits, which take far longer than our own.
const OUTSIDE_INTERVAL: u64 = 257;

/// The share of programs that may never end, for a subject that transforms programs and does not run them.
pub(crate) const ENDLESS_PERCENT: u8 = 20;

pub trait Subject: Send + Sync {
    fn description(&self) -> &Description;

    /// Restricts the generators to the programs that this subject can take.
    fn restrict(&self, options: &mut Options) {
        self.description().dialect.restrict(options);
    }

    /// Makes a tester. Call this in a worker process, since what is under test may crash or hang.
    fn tester(&self) -> Box<dyn Tester + '_>;

    /// The subject as a pass that can take the user's own LLVM files, if it is one.
    fn llvm_pass(&self) -> Option<LlvmPass> {
        None
    }

    /// The same subject with another command, if it is a back end.
    fn with_command(&self, _command: &str) -> Option<Box<dyn Subject>> {
        None
    }

    /// The file that is saved for `case`, when it has ended in `failure`.
    fn file_of(&self, case: &Case<'_>, _failure: &Failure) -> CaseFile {
        case.in_dialect(&self.description().dialect)
    }

    /// The files of a finding that is to be saved in `folder`. Its reduced case starts with `note`.
    fn exhibit(&self, reduction: &Reduction, note: &str, folder: &Path) -> anyhow::Result<Exhibit>;
}

/// Runs cases on a subject. It lives as long as its worker, and keeps whatever is slow to set up.
///
/// An error means that a case could not be run, and says nothing about the subject.
pub trait Tester {
    /// Gives a result for each of `cases`. Their failures are already blamed.
    fn test(&mut self, cases: &[Case<'_>], progress: &Progress) -> anyhow::Result<Vec<TestResult>>;

    /// Gives each way in which `file` fails. If one failure is `sought`, the tester may skip any work
    /// that could not show it.
    fn failures(
        &mut self,
        file: &CaseFile,
        sought: Option<&Failure>,
        watch: &Watch<'_>,
    ) -> anyhow::Result<Vec<Failure>>;

    /// Finds the guilty step afresh, for a subject where that is too slow to do for every candidate of
    /// a reduction.
    fn blame(&mut self, _: &CaseFile, failure: Failure, _: &Watch<'_>) -> anyhow::Result<Failure> {
        Ok(failure)
    }

    /// Gives the same case, but starting from what the steps before the `guilty` one make of its program.
    fn advance(&mut self, _: CaseFile, _guilty: &str, _: &Watch<'_>) -> Option<CaseFile> {
        None
    }
}

/// The facts about a subject that a campaign plans by, and keeps in its record.
#[derive(Clone)]
pub struct Description {
    /// The pass that the verdict is about. There is none if it is about phizz's whole compiler.
    pub name: Option<&'static str>,
    /// The shell command that runs it, as the user gave that.
    pub command: Option<String>,
    /// If it is a [patch](crate::Patch), the command before that.
    pub before: Option<String>,
    pub dialect: Dialect,
    /// Every pass on phizz's IR that a case may name.
    pub passes: Vec<Pass>,
    pub plants: Plants,
    pub shape: JobShape,
    /// A stage that only cross-checks the subject. If it crashes, the case runs again without it.
    pub second_opinion: Option<&'static str>,
    /// Whether it runs programs, and does not transform them.
    pub runs_programs: bool,
    /// The files that hold the subject, as far as phizz can tell.
    pub files: Vec<PathBuf>,
}

impl Description {
    /// Describes a subject that is given text, with up to `most_programs` in a job.
    pub(crate) fn of_text(name: &str, dialect: Dialect, most_programs: u64) -> Description {
        Description {
            name: Some(name.to_owned().leak()),
            command: None,
            before: None,
            dialect,
            passes: PASSES.to_vec(),
            plants: Plants::default(),
            shape: JobShape { cases_per_program: 1, most_programs },
            second_opinion: None,
            runs_programs: false,
            files: Vec::from_iter(std::env::current_exe()),
        }
    }
}

/// How much work a tester is given at a time.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobShape {
    /// How many configurations share one program and its reference results.
    pub cases_per_program: u64,
    /// How many programs a job may have. It is a power of two.
    pub most_programs: u64,
}

/// Which cases have their edits proved.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Proving {
    /// Every case
    All,
    /// A fixed share
    Sample,
    /// None
    Off,
}

/// A search costs as much as a dozen other programs, so few programs get one.
const SEARCH_INTERVAL: u64 = 509;

impl Proving {
    pub(crate) fn includes(self, is_sampled: bool) -> bool {
        self == Proving::All || self == Proving::Sample && is_sampled
    }

    /// Whether a check proves this program. `interval` has to be odd, since mutants of the user's files
    /// have the even numbers.
    pub(crate) fn includes_program(self, program: u64, interval: u64) -> bool {
        self.includes(program < PROVED_AT_FIRST || program.is_multiple_of(interval))
    }

    /// Whether the solver looks for an input that reaches more of this program.
    pub fn includes_search_for_an_input(self, program: u64) -> bool {
        self.includes(program % SEARCH_INTERVAL == SEARCH_INTERVAL - 1)
    }

    /// Whether a check proves what an outside pass made of this program.
    pub fn includes_outside_edit(self, program: u64) -> bool {
        self.includes_program(program, OUTSIDE_INTERVAL)
    }
}

/// One case of a campaign. The subject draws its own settings from the seed and the number.
pub struct Case<'a> {
    pub seed: Seed,
    pub number: u64,
    pub proving: Proving,
    pub program: &'a Program,
    pub reference: &'a Reference<'a>,
    /// Whether to ask for the [second opinion](Description::second_opinion), as one case of each program does.
    pub wants_second_opinion: bool,
    /// Whether it was in a job that killed its worker.
    pub is_a_retry: bool,
}

#[derive(Default)]
pub struct TestResult {
    /// Each failure comes with a file that shows it.
    pub failures: Vec<(Failure, CaseFile)>,
    /// Why the subject's answer could not be judged.
    pub unsupported: Option<String>,
    pub tally: Tally,
}

impl Case<'_> {
    /// The case as a subject that takes text is given it.
    pub(crate) fn in_dialect(&self, dialect: &Dialect) -> CaseFile {
        let runs = self.reference.samples.iter().map(|sample| (sample.input.clone(), None));
        let module = self.program.module.clone();
        let mut file = CaseFile { module, runs: runs.collect(), ..CaseFile::default() };
        if dialect.language == Language::Ssa && dialect.style != SsaStyle::Variables {
            file.module = self.after_our_passes();
        } else if self.program.features.has(Feature::Promises) {
            file.module = in_form(&file.module, dialect.language, dialect.style).into_owned();
            add_promises(&mut file, &mut self.seed.random(Purpose::Other, self.number));
        }
        dialect.adapt_to_run(&mut file);
        file
    }

    /// Builds SSA. Every other program then goes through some of our passes, for more varied graphs.
    fn after_our_passes(&self) -> Module {
        let config = Config {
            construction: Construction::default(),
            ..Config::draw(&mut self.seed.random(Purpose::Config, self.number), PASSES)
        };
        let mut pipeline = Pipeline::new(&self.program.module, &config);
        let passes = config.passes.iter().take(if self.number.is_multiple_of(2) { 0 } else { 3 });
        for stage in [Stage::Construct].into_iter().chain(passes.copied().map(Stage::Pass)) {
            pipeline.run(stage);
        }
        pipeline.module
    }
}
