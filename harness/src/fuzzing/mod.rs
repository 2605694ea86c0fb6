//! Implements the libFuzzer targets in `fuzz/`.
//!
//! A target checks each input in libFuzzer's own process, with no worker, and reports a failure by
//! panicking.

mod cases;
mod readers;
mod triage;

use std::fmt;

use arbitrary::Unstructured;
use clap::ValueEnum;
use phizz_case::{CaseFile, Failure, Reference, Watch, pass_named};
use phizz_generators::tape;
use phizz_passes::optimize::{PASSES, Pass};
use phizz_passes::plant::{Bug, Plants};
use phizz_process::Progress;
use phizz_subjects::built_in::{Differential, Scope};
use phizz_subjects::pipeline::Stage;
pub(crate) use triage::triage;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum FuzzTarget {
    Pipeline,
    Pass,
    Moves,
    PhiEdits,
    ParseSsa,
    ParseTiger,
    ParseMoves,
    ParseRules,
    ParseLlvm,
    ParseBril,
    ParseClif,
}

impl fmt::Display for FuzzTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

#[derive(Debug)]
pub enum InputResult {
    Passed,
    /// The program is defined on no input that was tried.
    Rejected,
    Failed(Failure),
}

/// Runs one target on input after input.
pub struct Fuzzer {
    target: FuzzTarget,
    passes: Vec<Pass>,
    plants: Plants,
    differential: Differential,
    inputs: u64,
    rejected: u64,
}

impl Fuzzer {
    pub fn new(target: FuzzTarget, passes: &[Pass], plants: Plants) -> Fuzzer {
        let differential = Differential::focused_on(
            (target == FuzzTarget::PhiEdits).then_some(Stage::PhiEdits(0).name()),
        );
        Fuzzer { target, passes: passes.to_vec(), plants, differential, inputs: 0, rejected: 0 }
    }

    /// libFuzzer owns the command line, so the options come from `PHIZZ_PASSES` and `PHIZZ_PLANT`.
    pub fn from_environment(target: FuzzTarget) -> Fuzzer {
        fn list<T>(variable: &str, find: impl Fn(&str) -> Result<T, String>) -> Option<Vec<T>> {
            let found: Result<Vec<T>, String> = std::env::var(variable)
                .ok()
                .filter(|names| !names.is_empty())?
                .split(',')
                .map(find)
                .collect();
            Some(found.unwrap_or_else(|why| {
                eprintln!("error: {variable}: {why}");
                std::process::exit(2)
            }))
        }
        let bugs = list("PHIZZ_PLANT", |name| {
            Bug::ALL
                .iter()
                .copied()
                .find(|bug| bug.info().name == name)
                .ok_or(format!("there is no bug `{name}`"))
        });
        let passes = list("PHIZZ_PASSES", |name| pass_named(name, PASSES));
        Fuzzer::new(
            target,
            passes.as_deref().unwrap_or(PASSES),
            bugs.into_iter().flatten().collect(),
        )
    }

    pub fn check(&mut self, bytes: &[u8]) -> InputResult {
        let Some(file) = cases::decode(self.target, &self.passes, bytes) else {
            readers::read(self.target, bytes);
            return InputResult::Passed;
        };
        let reference = cases::reference(&file);
        if reference.samples.is_empty() && file.move_problems.is_empty() {
            return InputResult::Rejected;
        }
        let _no_fork = phizz_process::hold_off_forks();
        self.plants.plant();
        let failures = self.check_case(&file, &reference);
        Plants::default().plant();
        failures.into_iter().next().map_or(InputResult::Passed, InputResult::Failed)
    }

    /// Cranelift is left out, because libFuzzer would chase its coverage instead of ours.
    fn check_case(&mut self, file: &CaseFile, reference: &Reference<'_>) -> Vec<Failure> {
        let scope =
            if self.target == FuzzTarget::Pipeline { Scope::Pipeline } else { Scope::Passes };
        let progress = Progress::default();
        let watch = Watch::new(&progress, file.size());

        let failures = self.differential.check_file(scope, file, reference, &watch);
        failures.unwrap_or_else(|error| panic!("the sandbox cannot be set up: {error}"))
    }

    /// Panics on a failure, and otherwise returns whether the input is worth keeping. From time to time
    /// it prints how many inputs were rejected.
    pub fn run(&mut self, bytes: &[u8]) -> bool {
        let outcome = self.check(bytes);
        self.inputs += 1;
        self.rejected += u64::from(matches!(outcome, InputResult::Rejected));
        if self.inputs.is_power_of_two() && self.inputs > 1000 && self.target.reads_tapes() {
            eprintln!("phizz: {} of {} inputs rejected", self.rejected, self.inputs);
        }
        if let InputResult::Failed(failure) = &outcome {
            let plants = self.plants.iter().map(|bug| format!(" --plant {}", bug.info().name));
            let names: Vec<&str> = self.passes.iter().map(|pass| pass.name).collect();
            let passes = (!names.iter().copied().eq(PASSES.iter().map(|pass| pass.name)))
                .then(|| format!(" --passes {}", names.join(",")));
            panic!(
                "{failure}\nto reduce it: phizz triage --target {}{} ARTIFACT",
                self.target,
                plants.chain(passes).collect::<String>()
            );
        }
        matches!(outcome, InputResult::Passed)
    }
}

impl FuzzTarget {
    fn reads_tapes(self) -> bool {
        matches!(self, FuzzTarget::Pipeline | FuzzTarget::Pass | FuzzTarget::PhiEdits)
    }
}

/// Mutates the tape in the first `size` bytes of `buffer`, and returns its new size.
pub fn mutate_tape(buffer: &mut [u8], size: usize, most: usize, seed: u32) -> usize {
    let (mut tape, mut entropy) = (buffer[..size].to_vec(), [0; 1024]);
    fastrand::Rng::with_seed(seed.into()).fill(&mut entropy);
    tape::mutate(&mut tape, &mut Unstructured::new(&entropy));
    tape.truncate(most);
    buffer[..tape.len()].copy_from_slice(&tape);
    tape.len()
}

/// Fills `child` with the start of one tape and the end of another, and returns its size.
pub fn cross_tapes(first: &[u8], second: &[u8], child: &mut [u8], seed: u32) -> usize {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let mut cut = |tape: &[u8]| {
        let records = tape.len().saturating_sub(tape::HEADER_BYTES) / tape::RECORD_BYTES;
        tape.len().min(tape::HEADER_BYTES + tape::RECORD_BYTES * random.usize(..=records))
    };
    let joined = first[..cut(first)].iter().chain(&second[cut(second)..]);
    child.iter_mut().zip(joined).map(|(place, &byte)| *place = byte).count()
}
