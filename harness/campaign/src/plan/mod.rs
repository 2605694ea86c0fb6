//! Says what each program of a campaign is.
//!
//! A program follows from the plan, its own number, and what was learnt from programs well before it. No
//! thread or clock has any say. So a campaign is the same with any number of jobs, and after any
//! interruption.

mod attendance;
mod breeding;
mod corpus;
mod fingerprint;
mod settings;
mod shard;
mod steering;
mod units;
mod user_files;

use std::ops::Range;
use std::sync::Arc;

use arbitrary::Unstructured;
pub(crate) use attendance::{Attendance, FunctionStatus, NotRun};
pub(crate) use breeding::Parents;
pub(crate) use corpus::{Kept, MOST_KEPT, ProgramText};
pub use fingerprint::Fingerprint;
use phizz_case::{INPUT_ENTROPY, Purpose, Reference, Sample, Seed};
use phizz_generators::{Feature, Features, Odds, Options, Program, Unit, generate, mutate};
use phizz_subjects::{BuiltIn, JobShape, Proving, Subject};
use serde::{Deserialize, Serialize};
pub use settings::Settings;
pub use shard::Shard;
pub(crate) use shard::{cases_of, job_of};
pub(crate) use steering::{Feedback, Recipe, Steering};
pub use user_files::UserProgram;
pub(crate) use user_files::{Turn, WrittenFunction};

/// A check has many small programs. Snippets do most of what sheets do elsewhere, so its sources have these weights.
const CHECK_SIZE: usize = 70;
const CHECK_SOURCES: [(Feature, u8); 6] = [
    (Feature::Snippets, 80),
    (Feature::Sheets, 20),
    (Feature::Miniatures, 25),
    (Feature::Structured, 12),
    (Feature::Variables, 38),
    (Feature::Ssa, 32),
];

/// A mutant in LLVM text costs far less than a generated program. So beside those, only one in so many is generated.
const UNIT_PERIOD: u64 = 8;

#[derive(Clone)]
pub struct Plan {
    pub seed: u64,
    pub subject: Arc<dyn Subject>,
    pub generator: Options,
    pub proving: Proving,
    /// The user's own programs. They take the even numbers until each has had its turn.
    pub(crate) turns: Vec<Turn>,
    /// The same, ready to be mutated. Their mutants take at least the even numbers after that, unless the campaign is guided.
    pub files: Vec<UserProgram>,
    /// Where the user's programs come from, and which were left out.
    pub(crate) attendance: Attendance,
    /// Whether to keep the programs that reach something new, and breed from them.
    pub is_guided: bool,
    pub shard: Shard,
}

/// All that a worker needs to make one program.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Lineage {
    pub(crate) number: u64,
    pub(crate) recipe: Recipe,
    pub(crate) odds: Odds,
    /// The index among the plan's files of the program that this one is, or is a mutant of.
    pub(crate) file: Option<usize>,
    /// What a guided campaign breeds it from.
    pub(crate) parents: Option<Parents>,
}

/// A program whose inputs have not been chosen yet.
pub struct Draft {
    pub program: Program,
    /// How many of its random bytes the generator read.
    pub(crate) bytes_used: usize,
    input_bytes: Vec<u8>,
    /// Unlike a generated program, a mutant may be undefined or never end.
    pub(crate) is_mutant: bool,
    /// If a mutation changed only code that never runs, these are the runs that showed that.
    unchanged_runs: Option<Vec<Sample>>,
}

impl Draft {
    /// Chooses the inputs, and runs the program on them.
    pub fn reference(&self) -> Reference<'_> {
        let (module, bytes) = (&self.program.module, &mut Unstructured::new(&self.input_bytes));
        match &self.unchanged_runs {
            Some(samples) => Reference::repeating(module, samples),
            None if self.is_mutant => Reference::explore_mutant(module, bytes),
            None => Reference::explore(module, bytes),
        }
    }
}

impl Plan {
    /// The default campaign on phizz's own compiler.
    pub fn new(seed: u64) -> Plan {
        Plan::of(seed, BuiltIn::default())
    }

    pub fn of(seed: u64, subject: impl Subject + 'static) -> Plan {
        Plan::with_only(seed, Arc::new(subject), Features::all())
    }

    /// The default campaign on `subject`, whose programs have only the `allowed` features.
    pub fn with_only(seed: u64, subject: Arc<dyn Subject>, allowed: Features) -> Plan {
        let mut generator = Options { allowed, ..Options::default() };
        if subject.description().name.is_some() {
            generator.size = CHECK_SIZE;
            CHECK_SOURCES.into_iter().for_each(|(source, weight)| generator.odds[source] = weight);
        }
        subject.restrict(&mut generator);
        let (turns, files, attendance) = Default::default();
        Plan {
            seed,
            subject,
            generator,
            proving: Proving::Sample,
            turns,
            files,
            attendance,
            is_guided: false,
            shard: Shard::WHOLE,
        }
    }

    /// Takes a subject that has been probed, and suits the programs to what was learnt of it.
    pub fn replace_subject(&mut self, subject: Arc<dyn Subject>) {
        subject.restrict(&mut self.generator);
        self.subject = subject;
    }

    /// Refuses a plan that leaves out every way of making a program.
    pub fn ensure_has_source(&self) -> anyhow::Result<()> {
        let sources = Feature::SOURCES.map(Feature::name).join(", ");
        anyhow::ensure!(
            self.generator.has_source(),
            "nothing can be generated without every source of programs that suits it ({sources})"
        );
        Ok(())
    }

    /// The name of the pass that the verdict is about. There is none if it is about the whole compiler.
    pub fn focus(&self) -> Option<&'static str> {
        self.subject.description().name
    }

    pub(crate) fn shape(&self) -> JobShape {
        self.subject.description().shape
    }

    /// Whether any of these cases belongs to this shard.
    pub(crate) fn has_cases_in(&self, cases: Range<u64>) -> bool {
        self.shard.has_cases_in(self.shape(), cases)
    }

    /// The index of the turn that this program is, if it is one of the user's with no mutation.
    pub(crate) fn turn_of(&self, program: u64) -> Option<usize> {
        let index = usize::try_from(program / 2).ok()?;
        (program.is_multiple_of(2) && index < self.turns.len()).then_some(index)
    }

    /// The function that this program is, if the subject gets it in the user's own text.
    pub(crate) fn written(&self, program: u64) -> Option<&WrittenFunction> {
        match &self.turns[self.turn_of(program)?] {
            Turn::Written(function) => Some(function),
            Turn::File(_) => None,
        }
    }

    /// How many cases it takes for each of the user's programs to have its turn.
    pub fn cases_for_every_turn(&self) -> u64 {
        2 * self.turns.len() as u64 * self.shape().cases_per_program
    }

    /// The program with this number, in a campaign that is neither steered nor guided.
    pub fn draft(&self, program: u64) -> Draft {
        self.draft_of(&self.lineage(program, &Steering::default()))
    }

    pub(crate) fn lineage(&self, number: u64, steering: &Steering) -> Lineage {
        let file = match self.turn_of(number).map(|turn| &self.turns[turn]) {
            Some(&Turn::File(index)) => Some(index),
            Some(Turn::Written(_)) => None,
            None => self.file_mutated_by(number),
        };
        let recipe = match file {
            Some(_) => steering.fresh_recipe(number),
            None => steering.recipe(number, &mut Seed(self.seed).random(Purpose::Lineage, number)),
        };
        Lineage {
            number,
            odds: steering.odds_for(&recipe, &self.generator.odds),
            recipe,
            file,
            parents: None,
        }
    }

    /// The index of the file that this program is a mutant of, if it is one.
    fn file_mutated_by(&self, program: u64) -> Option<usize> {
        let count = Some(self.files.len() as u64).filter(|&count| count > 0 && !self.is_guided)?;
        let has_units = self.files.iter().any(|file| matches!(file, UserProgram::Unit(_)));
        let period =
            if has_units && program >= 2 * self.turns.len() as u64 { UNIT_PERIOD } else { 2 };
        (program % period < period - 1).then(|| ((program - program / period) % count) as usize)
    }

    pub(crate) fn draft_of(&self, lineage: &Lineage) -> Draft {
        let seed = Seed(self.seed);
        let bytes = lineage.recipe.bytes(seed, self.generator.entropy_needed());
        let mut unread = Unstructured::new(&bytes);
        let is_mutant = lineage.file.is_some() && self.turn_of(lineage.number).is_none();
        let program = match lineage.file.map(|index| &self.files[index]) {
            None => {
                let options = Options { odds: lineage.odds.clone(), ..self.generator };
                self.finish(generate(&mut unread, &options), &mut unread)
            }
            Some(UserProgram::Unit(unit)) => {
                let donor = match unread.choose(&self.files) {
                    Ok(UserProgram::Unit(donor)) => donor,
                    _ => unit,
                };
                let mutant = self.mutant_of(Unit::clone(unit), donor, &mut unread);
                Program::of_unit(mutant, Features::default())
            }
            Some(UserProgram::Ir(module)) => {
                let mut module = module.clone();
                if is_mutant {
                    mutate(&mut module, &mut unread);
                }
                module.canonicalize();
                Program::of(module)
            }
        };
        Draft {
            program,
            bytes_used: bytes.len() - unread.len(),
            input_bytes: seed.bytes(Purpose::Inputs, lineage.number, INPUT_ENTROPY),
            // A guided campaign holds the user's programs to the same rules as what it breeds from them.
            is_mutant: is_mutant || self.is_guided && lineage.file.is_some(),
            unchanged_runs: None,
        }
    }
}

impl Lineage {
    pub(crate) fn is_generated(&self) -> bool {
        self.file.is_none() && self.parents.is_none()
    }

    /// The program that the generators make of the same random bytes.
    pub(crate) fn generated(&self) -> Lineage {
        Lineage { file: None, parents: None, ..self.clone() }
    }
}
