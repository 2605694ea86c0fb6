//! Chooses the inputs of a program, and records what the interpreter does on each.
//!
//! This *reference* is computed once, and every configuration of the program is compared with it.

use std::time::Duration;

use arbitrary::Unstructured;
use phizz_generators::InputSource;
use phizz_interpreter::{Behaviour, Coverage, Ending, Interpreter, Limit, Run, World};
use phizz_ir::{FuncId, Module};

use crate::{CaseFile, Expectation, Failure, Input, Oracle};

/// A program gets as many inputs as take `STEPS` steps together, within these limits.
const STEPS: u64 = 12_000;
const FEWEST_INPUTS: usize = 16;
const MOST_INPUTS: usize = 48;
/// How many more may be tried in order to find them.
const SPARE_INPUTS: usize = 16;
/// At most this many of its inputs are ones on which it never ends, since machine code cannot be run on those.
const ENDLESS_INPUTS: usize = 2;

/// Enough random bytes for every candidate input of a function with many parameters.
pub const INPUT_ENTROPY: usize = 16_384;
/// The steps that a candidate input may take. Generated programs need about a thousandth of this.
pub const FUEL: u64 = 1_000_000;

/// A mutant often runs or allocates without end, so it gets far less.
pub const MUTANT_FUEL: u64 = 50_000;
const MUTANT_MEMORY: usize = 4 << 20;

/// An input on which the program is defined, and what the program does on it.
pub struct Sample {
    pub input: Input,
    pub behaviour: Behaviour,
    /// The actual call, if it passes poison or `undef` in place of some of the input's numbers.
    pub vague: Option<World>,
    pub steps: u64,
    /// Whether fast-math flags left a result wholly open, so that agreeing with this shows little.
    pub is_loose: bool,
    footprint: u64,
}

impl Sample {
    pub fn new(input: Input, run: Run) -> Sample {
        let Run { behaviour, steps, footprint, is_loose, .. } = run;
        Sample { input, behaviour, vague: None, steps, is_loose, footprint }
    }

    pub fn world(&self) -> World {
        self.vague.clone().unwrap_or_else(|| World::of(&self.input.bits()))
    }

    pub fn is_endless(&self) -> bool {
        self.behaviour.ending == Ending::Endless
    }

    /// So much fuel that a transformed program which uses it up can be taken to hang.
    pub fn generous_fuel(&self) -> u64 {
        if self.is_endless() {
            return self.modest_fuel();
        }
        self.steps.saturating_mul(100).saturating_add(100_000)
    }

    /// Enough fuel for a first look, or for a stage that is already known to be wrong.
    pub fn modest_fuel(&self) -> u64 {
        self.steps.saturating_mul(4).saturating_add(1000)
    }

    /// The time and the output that machine code is allowed on its first try.
    pub fn allowance(&self) -> Allowance {
        Allowance {
            time: Duration::from_nanos(self.steps.saturating_mul(100)),
            output: 2 * self.behaviour.output.len() + 64,
        }
    }

    /// Whether `actual` can be judged. Running out of memory counts only if this sample needs very little.
    pub fn is_decided_by(&self, actual: &Behaviour) -> bool {
        match actual.ending {
            Ending::Exhausted(Limit::Stack | Limit::Heap) => self.footprint < 4 << 20,
            Ending::Exhausted(Limit::Fuel) => !self.is_endless(),
            Ending::Undecided(_) => false,
            _ => true,
        }
    }

    /// Runs a transformed program on this input, and leaves open what that leaves open.
    pub fn repeat(&self, interpreter: &Interpreter<'_>, callee: FuncId, fuel: u64) -> Behaviour {
        let run = if self.is_endless() { Interpreter::run_or_spin } else { Interpreter::run_in };
        run(interpreter, callee, &self.world(), fuel).behaviour
    }

    /// Runs a transformed program on this input. If it leaves values open, a wrong outcome is preferred.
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
    /// Those on which it never ends come last.
    pub samples: Vec<Sample>,
    /// How many of the first samples it takes to reach all that the others do.
    pub covering: usize,
    /// How many inputs were tried, and on how many of those the program was undefined or too slow.
    pub tried: usize,
    pub discarded: usize,
    /// How many instructions some sample runs.
    pub executed: usize,
    /// Whether some sample goes round a loop.
    pub iterates: bool,
}

impl<'a> Reference<'a> {
    /// Builds a reference from inputs that have already been chosen and run.
    pub fn of(module: &'a Module, runs: impl IntoIterator<Item = (Input, Run)>) -> Reference<'a> {
        let mut samples: Vec<Sample> =
            runs.into_iter().map(|(input, run)| Sample::new(input, run)).collect();
        samples.sort_by_key(Sample::is_endless);
        Reference {
            module,
            tried: samples.len(),
            covering: samples.len(),
            samples,
            discarded: 0,
            executed: 0,
            iterates: false,
        }
    }

    /// Chooses inputs, preferring those that reach new code, and then those that do not trap.
    pub fn explore(module: &'a Module, bytes: &mut Unstructured<'_>) -> Reference<'a> {
        Reference::explore_with(module, &InputSource::new(module), bytes, false)
    }

    /// Like `explore`, for a mutant, which may depend on where its objects are. A few other layouts
    /// cannot rule that out, so an input on which it looks at an address is discarded.
    pub fn explore_mutant(module: &'a Module, bytes: &mut Unstructured<'_>) -> Reference<'a> {
        Reference::explore_with(module, &InputSource::new(module), bytes, true)
    }

    /// Like `explore`, with the inputs that `source` proposes from `seed`.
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
        let (mut wanted, mut steps) = (FEWEST_INPUTS, 0);
        let interpreter = Interpreter::of_original(module, 0);
        let (interpreter, fuel) = if is_mutant {
            (interpreter.with_memory(MUTANT_MEMORY), MUTANT_FUEL)
        } else {
            (interpreter, FUEL)
        };
        let mut reference = Reference::of(module, []);
        let (mut coverage, mut candidates) = (Coverage::default(), Vec::new());
        let (mut last_news, mut endless) = (0, Vec::new());
        let run = if is_mutant { Interpreter::run_in } else { Interpreter::run_or_spin };
        // Past the wanted number of inputs, keep trying only while new code is being reached.
        while reference.tried < wanted.max(FEWEST_INPUTS + last_news.min(SPARE_INPUTS)) {
            let Some((function, arguments)) = source.propose(bytes) else { break };
            reference.tried += 1;
            let run = run(&interpreter, function, &World::of(&arguments), fuel);
            steps += run.steps;
            if steps < STEPS {
                wanted = (reference.tried + 1).clamp(FEWEST_INPUTS, MOST_INPUTS);
            }
            let input = Input::new(module, function, arguments);
            if !run.behaviour.is_defined() || is_mutant && run.saw_addresses {
                reference.discarded += 1;
            } else if run.behaviour.ending == Ending::Endless {
                // It takes the place of no input that machine code could have run.
                last_news += 1;
                endless.push(Sample::new(input, run));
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
        reference.covering = candidates.partition_point(|&((is_stale, _), ..)| !is_stale);

        let mut kept = Coverage::default();
        for (_, input, run) in candidates {
            kept.absorb(&run.coverage);
            reference.samples.push(Sample::new(input, run));
        }
        endless.dedup_by(|a, b| a.input == b.input);
        reference.samples.extend(endless.into_iter().take(ENDLESS_INPUTS));
        Reference {
            executed: interpreter.instructions_reached(&kept),
            iterates: kept.iterated,
            ..reference
        }
    }

    /// What the samples reach together.
    pub fn coverage(&self, interpreter: &Interpreter<'_>) -> Coverage {
        let mut coverage = Coverage::default();
        for Sample { input, .. } in &self.samples[..self.covering] {
            let callee = input.callee(self.module).expect("it has been run");
            coverage.absorb(&interpreter.run(callee, &input.bits(), FUEL).coverage);
        }
        coverage
    }

    /// Adds an input that was found in some other way, if the program is defined on it and it reaches something new.
    pub fn offer(&mut self, function: FuncId, arguments: Vec<u128>) {
        let interpreter = Interpreter::of_original(self.module, 0);
        let (mut coverage, run) =
            (self.coverage(&interpreter), interpreter.run(function, &arguments, FUEL));
        self.tried += 1;
        if run.behaviour.is_defined() && coverage.absorb(&run.coverage) {
            self.samples.insert(0, Sample::new(Input::new(self.module, function, arguments), run));
            self.covering += 1;
            (self.executed, self.iterates) =
                (interpreter.instructions_reached(&coverage), coverage.iterated);
        }
    }

    /// Builds a reference for a program that must behave just as `samples` say, and panics if it does not.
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
            let (callee, world) = (input.callee(&file.module)?, World::of(&input.bits()));
            Some((input.clone(), interpreter.run_or_spin(callee, &world, fuel)))
        };
        Reference::of(
            &file.module,
            file.runs.iter().filter_map(run).filter(|(_, run)| run.behaviour.is_defined()),
        )
    }

    /// The samples on which the program ends.
    pub fn finite(&self) -> &[Sample] {
        &self.samples[..self.samples.partition_point(|sample| !sample.is_endless())]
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

/// The limits on a run of machine code, which cannot count fuel.
#[derive(Clone, Copy)]
pub struct Allowance {
    pub time: Duration,
    pub output: usize,
}
