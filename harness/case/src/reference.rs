//! What the interpreter says a program does, which serves every configuration of it.

use std::time::Duration;

use arbitrary::Unstructured;
use phizz_generators::InputSource;
use phizz_interpreter::{Behaviour, Coverage, Ending, Interpreter, Limit, Run, World};
use phizz_ir::{FuncId, Module};

use crate::{CaseFile, Expectation, Failure, Input, Oracle};

/// How many inputs a program gets, and how many may be tried in order to find them.
const INPUTS: usize = 16;
const CANDIDATES: usize = 32;
/// A program of no more instructions than this runs so quickly that it gets this many times as many.
const TINY: usize = 24;
const TINY_FACTOR: usize = 3;

/// Enough for every candidate input of a function with many parameters.
pub const INPUT_ENTROPY: usize = 8192;
/// What a candidate input may use. Generated programs need about a thousandth of it.
pub const FUEL: u64 = 1_000_000;

/// A mutant often runs or allocates without end, so it gets far less.
pub const MUTANT_FUEL: u64 = 50_000;
const MUTANT_MEMORY: usize = 4 << 20;

/// An input on which the program is defined.
pub struct Sample {
    pub input: Input,
    pub behaviour: Behaviour,
    /// The call, if it has poison or `undef` in place of some of those numbers.
    pub vague: Option<World>,
    pub steps: u64,
    footprint: u64,
}

impl Sample {
    pub fn new(input: Input, run: Run) -> Sample {
        let Run { behaviour, steps, footprint, .. } = run;
        Sample { input, behaviour, vague: None, steps, footprint }
    }

    pub fn world(&self) -> World {
        self.vague.clone().unwrap_or_else(|| World::of(&self.input.bits()))
    }

    /// So much that a transformed program which runs out has hung.
    pub fn generous_fuel(&self) -> u64 {
        self.steps.saturating_mul(100).saturating_add(100_000)
    }

    /// Enough for a stage that is already known to go wrong, or for a first look.
    pub fn modest_fuel(&self) -> u64 {
        self.steps.saturating_mul(4).saturating_add(1000)
    }

    /// What machine code gets at first.
    pub fn allowance(&self) -> Allowance {
        Allowance {
            time: Duration::from_nanos(self.steps.saturating_mul(100)),
            output: 2 * self.behaviour.output.len() + 64,
        }
    }

    /// Whether `actual` shows anything. Running out of memory does only if this run needs very little.
    pub fn is_decided_by(&self, actual: &Behaviour) -> bool {
        match actual.ending {
            Ending::Exhausted(Limit::Stack | Limit::Heap) => self.footprint < 4 << 20,
            Ending::Undecided(_) => false,
            _ => true,
        }
    }

    /// What a transformed program does on this input. Of several choices that it has, the worst is given.
    pub fn rerun(&self, interpreter: &Interpreter<'_>, callee: FuncId, fuel: u64) -> Behaviour {
        interpreter.run_against(&self.behaviour, callee, &self.world(), fuel).behaviour
    }

    pub fn is_failed_by(&self, actual: &Behaviour) -> bool {
        self.behaviour.difference(actual).is_some() && self.is_decided_by(actual)
    }

    /// How `actual` is wrong, if it is.
    pub fn failure(&self, oracle: Oracle, stage: &str, actual: &Behaviour) -> Option<Failure> {
        let world = self.is_failed_by(actual).then(|| self.world())?;
        Failure::in_world(oracle, stage, (&self.input, &world), &self.behaviour, actual)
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
    pub fn of(module: &'a Module, runs: impl IntoIterator<Item = (Input, Run)>) -> Reference<'a> {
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
        Reference::explore_with(module, &InputSource::new(module), bytes, false)
    }

    /// The same, for a program that nothing keeps from depending on where its objects are. A few layouts
    /// cannot rule that out, so an input on which it looks at an address is discarded.
    pub fn explore_mutant(module: &'a Module, bytes: &mut Unstructured<'_>) -> Reference<'a> {
        Reference::explore_with(module, &InputSource::new(module), bytes, true)
    }

    /// The same, with the inputs that `source` proposes from `seed`.
    pub fn explore_seeded(
        module: &'a Module,
        source: &InputSource<'_>,
        seed: u64,
    ) -> Reference<'a> {
        let mut bytes = [0; INPUT_ENTROPY];
        fastrand::Rng::with_seed(seed).fill(&mut bytes);
        Reference::explore_with(module, source, &mut Unstructured::new(&bytes), false)
    }

    fn explore_with(
        module: &'a Module,
        source: &InputSource<'_>,
        bytes: &mut Unstructured<'_>,
        is_mutant: bool,
    ) -> Reference<'a> {
        let factor = if module.instruction_count() <= TINY { TINY_FACTOR } else { 1 };
        let (interpreter, wanted, most) =
            (Interpreter::of_original(module, 0), INPUTS * factor, CANDIDATES * factor);
        let (interpreter, fuel) = if is_mutant {
            (interpreter.with_memory(MUTANT_MEMORY), MUTANT_FUEL)
        } else {
            (interpreter, FUEL)
        };
        let mut reference = Reference::of(module, []);
        let (mut coverage, mut candidates) = (Coverage::default(), Vec::with_capacity(CANDIDATES));
        let mut last_news = 0;
        // Past the number wanted, the search goes on only while it keeps paying.
        while reference.tried < most && reference.tried < last_news + wanted {
            let Some((function, arguments)) = source.propose(bytes) else { break };
            reference.tried += 1;
            let run = interpreter.run(function, &arguments, fuel);
            let input = Input::new(module, function, arguments);
            if !run.behaviour.is_defined() || is_mutant && run.saw_addresses {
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
        candidates.truncate(wanted);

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

    /// For a program that has to do just what `samples` say.
    pub fn repeating(module: &'a Module, samples: &[Sample]) -> Reference<'a> {
        let (interpreter, mut coverage) = (Interpreter::new(module, 0), Coverage::default());
        let repeat = |Sample { input, behaviour, .. }: &Sample| {
            let run =
                interpreter.run(input.callee(module).expect("exports stay"), &input.bits(), FUEL);
            assert_eq!(
                behaviour.difference(&run.behaviour),
                None,
                "code that {input} never runs made a difference"
            );
            coverage.absorb(&run.coverage);
            (input.clone(), run)
        };
        let reference = Reference::of(module, samples.iter().map(repeat));
        Reference {
            executed: interpreter.instructions_reached(&coverage),
            iterates: coverage.iterated,
            ..reference
        }
    }

    /// The inputs of `file` on which its program is defined within `fuel`.
    pub fn stated(file: &'a CaseFile, fuel: u64) -> Reference<'a> {
        let interpreter = Interpreter::of_original(
            &file.module,
            file.config.as_ref().map_or(0, |config| config.seed),
        );
        let run = |(input, _): &(Input, _)| {
            Some((input.clone(), interpreter.run(input.callee(&file.module)?, &input.bits(), fuel)))
        };
        Reference::of(
            &file.module,
            file.runs.iter().filter_map(run).filter(|(_, run)| run.behaviour.is_defined()),
        )
    }

    pub fn sample_for(&self, failure: &Failure) -> Option<&Sample> {
        self.samples.iter().find(|sample| Some(&sample.input) == failure.input.as_ref())
    }

    /// Each input and its right answer, as a file states them.
    pub fn stated_runs(&self) -> Vec<(Input, Option<Expectation>)> {
        self.samples
            .iter()
            .map(|sample| (sample.input.clone(), Some(Expectation::of(&sample.behaviour))))
            .collect()
    }
}

/// What machine code may use, since it has no fuel.
#[derive(Clone, Copy)]
pub struct Allowance {
    pub time: Duration,
    pub output: usize,
}
