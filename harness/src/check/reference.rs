//! What the interpreter says a program does, which serves every configuration of it.

use std::time::Duration;

use arbitrary::Unstructured;
use phizz_generators::InputSource;
use phizz_ir::Module;
use phizz_oracles::interpreter::{Coverage, Interpreter, Run};
use phizz_oracles::{Behaviour, Ending};

use super::Allowance;
use crate::case::{Expectation, Input};

/// How many inputs a program gets, and how many may be tried in order to find them.
const INPUTS: usize = 16;
const CANDIDATES: usize = 32;

/// What a candidate input may use. Generated programs need about a thousandth of it.
const FUEL: u64 = 1_000_000;

/// An input on which the program is defined.
pub struct Sample {
    pub input: Input,
    pub behaviour: Behaviour,
    steps: u64,
    footprint: u64,
}

impl Sample {
    pub(crate) fn new(input: Input, run: Run) -> Sample {
        Sample { input, behaviour: run.behaviour, steps: run.steps, footprint: run.footprint }
    }

    /// So much that a transformed program which runs out has hung.
    pub fn generous_fuel(&self) -> u64 {
        self.steps.saturating_mul(100).saturating_add(100_000)
    }

    /// What machine code gets at first.
    pub(super) fn allowance(&self) -> Allowance {
        Allowance {
            time: Duration::from_nanos(self.steps.saturating_mul(100)),
            output: 2 * self.behaviour.output.len() + 64,
        }
    }

    /// Whether the run needs so little memory that running out of it must be a bug.
    pub(super) fn is_modest(&self) -> bool {
        self.footprint < 4 << 20
    }
}

pub struct Reference<'a> {
    pub module: &'a Module,
    pub samples: Vec<Sample>,
    /// How many inputs were tried, and on how many of those the program was undefined or too slow.
    pub tried: usize,
    pub discarded: usize,
    /// How many instructions some sample runs.
    pub executed: usize,
    /// Whether some sample goes round a loop.
    pub iterates: bool,
}

impl<'a> Reference<'a> {
    /// For inputs that are already chosen and run.
    pub(crate) fn of(
        module: &'a Module,
        runs: impl IntoIterator<Item = (Input, Run)>,
    ) -> Reference<'a> {
        let samples: Vec<Sample> =
            runs.into_iter().map(|(input, run)| Sample::new(input, run)).collect();
        Reference {
            module,
            tried: samples.len(),
            samples,
            discarded: 0,
            executed: 0,
            iterates: false,
        }
    }

    /// Chooses inputs: first those that reach something new, then those that run to the end.
    pub fn explore(module: &'a Module, bytes: &mut Unstructured<'_>) -> Reference<'a> {
        let (source, interpreter) = (InputSource::new(module), Interpreter::new(module, 0));
        let mut reference = Reference::of(module, []);
        let (mut coverage, mut candidates) = (Coverage::default(), Vec::with_capacity(CANDIDATES));
        let mut last_news = 0;
        // Past the number wanted, the search goes on only while it keeps paying.
        while reference.tried < CANDIDATES
            && (reference.tried < INPUTS || reference.tried < last_news + INPUTS)
        {
            let Some((function, arguments)) = source.propose(bytes) else { break };
            reference.tried += 1;
            let run = interpreter.run(function, &arguments, FUEL);
            let input = Input::new(module, function, arguments);
            if !run.behaviour.is_defined() {
                reference.discarded += 1;
            } else if candidates.iter().all(|(_, other, _)| *other != input) {
                let is_news = coverage.absorb(&run.coverage);
                last_news = if is_news { reference.tried } else { last_news };
                candidates.push((
                    (!is_news, matches!(run.behaviour.ending, Ending::Trapped(_))),
                    input,
                    run,
                ));
            }
        }
        candidates.sort_by_key(|&(rank, ..)| rank);
        candidates.truncate(INPUTS);

        let mut kept = Coverage::default();
        for (_, input, run) in candidates {
            kept.absorb(&run.coverage);
            reference.samples.push(Sample::new(input, run));
        }
        Reference {
            executed: interpreter.instructions_reached(&kept),
            iterates: kept.iterated,
            ..reference
        }
    }

    /// Each input and its right answer, as a file states them.
    pub(crate) fn stated_runs(&self) -> Vec<(Input, Option<Expectation>)> {
        self.samples
            .iter()
            .map(|sample| (sample.input.clone(), Some(Expectation::of(&sample.behaviour))))
            .collect()
    }
}
