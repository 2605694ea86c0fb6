//! What case number N is. It follows from the plan and N alone, and in a check from what
//! [steering](super::steering) had learnt by then: no thread or clock has any say.

use std::ops::Range;

use arbitrary::Unstructured;
use phizz_generators::{Feature, Features, Options, Program, generate, mutate, parallel_move};
use phizz_ir::Module;
use phizz_passes::construct::Construction;
use phizz_passes::optimize::{PASSES, Pass};
use phizz_passes::plant::Plants;

use super::Roll;
use super::steering::{Guidance, Lineage};
use crate::case::{Config, Deconstruction, Drill};
use crate::check::{INPUT_ENTROPY, Reference, Sample};
use crate::outside::{Outside, batch_of, restrict};

/// Compiling with Cranelift and choosing inputs are shared among this many configurations.
pub const CASES_PER_PROGRAM: u64 = 4;

/// A drill has up to this many locations, and needs no more than this many bytes.
const DRILL_LOCATIONS: usize = 10;
const DRILL_ENTROPY: usize = 256;

/// One case in so many is proved, and one in so many has its analyses audited, which costs far less.
const PROOF_INTERVAL: u64 = 256;
const AUDIT_INTERVAL: u64 = 32;

/// A check proves its first programs, so that a short one has proofs to show, and then one in so many.
/// An outside pass's edits take far longer. Both intervals are odd, since the mutants of a user's files
/// have the even numbers.
const PROVED_AT_FIRST: u64 = 32;
const CHECK_PROOF_INTERVAL: u64 = 17;
const OUTSIDE_PROOF_INTERVAL: u64 = 257;

/// A check has many small programs, and this share of snippets beside the other sources' hundred.
const CHECK_SIZE: usize = 70;
const SNIPPET_SHARE: u8 = 95;

/// What a campaign is a verdict on.
#[derive(Clone)]
pub enum Target {
    Pipeline,
    /// One pass on our IR, alone and among the plan's others.
    Pass(Pass),
    Outside(Outside),
}

/// Which cases have their edits proved.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Proving {
    /// Every case
    All,
    /// A fixed share
    Sample,
    /// None
    Off,
}

#[derive(Clone)]
pub struct Plan {
    pub seed: u64,
    pub generator: Options,
    /// The passes that configurations draw from.
    pub passes: Vec<Pass>,
    pub proving: Proving,
    pub plants: Plants,
    pub target: Target,
    /// The user's own programs. Every other program is one of them until each has had its turn, and then,
    /// unless the campaign is guided, a mutant of one.
    pub files: Vec<Module>,
    /// Where those come from, and what was left out.
    pub roll: Roll,
    /// Whether to keep the programs that reach something new, and breed from them.
    pub is_guided: bool,
    pub shard: Shard,
}

/// Every `count`th job, from job `index` on.
#[derive(Clone, Copy)]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

/// A generated program, and the bytes that its inputs come from.
pub struct Trial {
    pub program: Program,
    /// How many of its random bytes the generator read.
    pub(super) bytes_used: usize,
    pub(super) input_bytes: Vec<u8>,
    /// Unlike a generated program, a mutant may be undefined or never end.
    pub(super) is_mutant: bool,
    /// If only code that never runs was changed: the runs that showed that.
    pub(super) unchanged_runs: Option<Vec<Sample>>,
}

impl Trial {
    pub fn reference(&self) -> Reference<'_> {
        let (module, bytes) = (&self.program.module, &mut Unstructured::new(&self.input_bytes));
        match &self.unchanged_runs {
            Some(samples) => Reference::repeating(module, samples),
            None if self.is_mutant => Reference::explore_mutant(module, bytes),
            None => Reference::explore(module, bytes),
        }
    }
}

/// What random numbers are for. Each use has a stream of its own.
#[derive(Clone, Copy)]
pub(super) enum Stream {
    Program,
    Inputs,
    Config,
    Drill,
    Lineage,
    Chance,
    Breeding,
}

impl Plan {
    /// The default campaign.
    pub fn new(seed: u64) -> Plan {
        Plan {
            seed,
            generator: Options::default(),
            passes: PASSES.to_vec(),
            proving: Proving::Sample,
            plants: Plants::default(),
            target: Target::Pipeline,
            files: Vec::new(),
            roll: Roll::default(),
            is_guided: false,
            shard: Shard { index: 0, count: 1 },
        }
    }

    /// The default check of `target`, with only the features that are `allowed`.
    pub fn checking(seed: u64, target: Target, allowed: Features) -> Plan {
        let mut plan = Plan { target, ..Plan::new(seed) };
        (plan.generator.size, plan.generator.allowed) = (CHECK_SIZE, allowed);
        plan.generator.odds[Feature::Snippets] = SNIPPET_SHARE;
        match &plan.target {
            Target::Outside(outside) => {
                restrict(&mut plan.generator, outside.dialect.language, outside.dialect.form)
            }
            Target::Pass(pass) if PASSES.iter().all(|known| known.name != pass.name) => {
                plan.passes.push(*pass)
            }
            _ => {}
        }
        plan
    }

    /// The name of the pass that the verdict is on, unless that is the whole pipeline.
    pub(crate) fn focus(&self) -> Option<&str> {
        match &self.target {
            Target::Pipeline => None,
            Target::Pass(pass) => Some(pass.name),
            Target::Outside(outside) => Some(outside.name()),
        }
    }

    /// The programs of a job, and its cases. An outside pass has one case for each program.
    pub(super) fn job(&self, job: u64) -> (Range<u64>, Range<u64>) {
        match self.target {
            Target::Outside(_) => (batch_of(job), batch_of(job)),
            _ => (job..job + 1, job * CASES_PER_PROGRAM..(job + 1) * CASES_PER_PROGRAM),
        }
    }

    /// The `nth` of this shard's jobs that have cases from `next_case` on. Only a campaign on the
    /// pipeline is ever resumed, so batches need no care.
    pub(super) fn nth_job_from(&self, next_case: u64, nth: u64) -> u64 {
        let (index, count) = (u64::from(self.shard.index), u64::from(self.shard.count));
        ((next_case / CASES_PER_PROGRAM).saturating_sub(index).div_ceil(count) + nth) * count
            + index
    }

    /// Whether any of these is this shard's.
    pub(crate) fn has_cases_in(&self, cases: Range<u64>) -> bool {
        if self.shard.count == 1 {
            return !cases.is_empty();
        }
        self.job(self.nth_job_from(cases.start, 0)).1.start.max(cases.start) < cases.end
    }

    /// Which of the user's programs this one is, as it is written.
    pub(crate) fn turn_of(&self, program: u64) -> Option<usize> {
        let index = usize::try_from(program / 2).ok()?;
        (program.is_multiple_of(2) && index < self.files.len()).then_some(index)
    }

    /// How many cases it takes for each of the user's programs to have its turn.
    pub(crate) fn cases_for_every_turn(&self) -> u64 {
        let is_outside = matches!(self.target, Target::Outside(_));
        2 * self.files.len() as u64 * if is_outside { 1 } else { CASES_PER_PROGRAM }
    }

    /// With no steering.
    pub fn trial(&self, program: u64) -> Trial {
        self.trial_of(program, &self.unsteered(program))
    }

    pub(super) fn unsteered(&self, program: u64) -> Lineage {
        self.lineage(program, &Guidance { odds: self.generator.odds.clone(), parents: Vec::new() })
    }

    pub(super) fn lineage(&self, program: u64, guidance: &Guidance) -> Lineage {
        let mut random = self.random(Stream::Lineage, program);
        let fresh = Lineage {
            odds: guidance.odds.clone(),
            ancestor: program,
            rerolls: Vec::new(),
            file: None,
            parents: None,
        };
        let mutates_a_file = !self.is_guided && !self.files.is_empty() && program.is_multiple_of(2);
        if mutates_a_file || self.turn_of(program).is_some() {
            return Lineage {
                file: Some((program / 2 % self.files.len() as u64) as usize),
                ..fresh
            };
        }
        let Some((parent, used)) = random.choice(&guidance.parents).filter(|_| random.bool())
        else {
            return fresh;
        };
        // What comes before the new bytes stays as it was, and with luck holds what the pass changed.
        let (mut child, start) = (parent.clone(), random.usize(used / 3..=*used));
        child.rerolls.push((start..if random.bool() { start + 2 } else { usize::MAX }, program));
        child
    }

    pub(crate) fn trial_of(&self, program: u64, lineage: &Lineage) -> Trial {
        let mut bytes =
            self.bytes(Stream::Program, lineage.ancestor, self.generator.entropy_needed());
        for (range, roller) in &lineage.rerolls {
            let end = range.end.min(bytes.len());
            self.random(Stream::Program, *roller).fill(&mut bytes[range.start.min(end)..end]);
        }
        let (mut unread, input_bytes) =
            (Unstructured::new(&bytes), self.bytes(Stream::Inputs, program, INPUT_ENTROPY));
        let is_mutant = lineage.file.is_some() && self.turn_of(program).is_none();
        let program = match lineage.file {
            None => {
                generate(&mut unread, &Options { odds: lineage.odds.clone(), ..self.generator })
            }
            Some(index) => {
                let mut module = self.files[index].clone();
                if is_mutant {
                    mutate(&mut module, &mut unread);
                }
                module.canonicalize();
                Program { module, source: None, features: Features::default() }
            }
        };
        Trial {
            program,
            bytes_used: bytes.len() - unread.len(),
            input_bytes,
            // A guided campaign holds the user's programs to the same rules as what it breeds from them.
            is_mutant: is_mutant || self.is_guided && lineage.file.is_some(),
            unchanged_runs: None,
        }
    }

    /// Whether a check proves its pass's edit of this program.
    pub(crate) fn proves(&self, program: u64) -> bool {
        let interval = match self.target {
            Target::Outside(_) => OUTSIDE_PROOF_INTERVAL,
            _ => CHECK_PROOF_INTERVAL,
        };
        self.is_proved(program < PROVED_AT_FIRST || program.is_multiple_of(interval))
    }

    fn is_proved(&self, is_sampled: bool) -> bool {
        self.proving == Proving::All || self.proving == Proving::Sample && is_sampled
    }

    pub fn config(&self, case: u64) -> Config {
        let mut random = self.random(Stream::Config, case);
        let Target::Pass(pass) = self.target else {
            return Config {
                prove: self.is_proved(case.is_multiple_of(PROOF_INTERVAL)),
                audit: self.is_proved(case.is_multiple_of(AUDIT_INTERVAL)),
                ..Config::draw(&mut random, &self.passes)
            };
        };
        let others: Vec<Pass> =
            self.passes.iter().copied().filter(|other| other.name != pass.name).collect();
        let mut config = Config {
            // Another would do some of the pass's work for it.
            construction: Construction::Frontiers,
            phi_edits: false,
            deconstruction: Deconstruction::Late,
            ..Config::draw(&mut random, &others)
        };
        // A program's first case has the pass alone, and each later one has it among more.
        let is_alone = case.is_multiple_of(CASES_PER_PROGRAM);
        config.passes.truncate(2 * (case % CASES_PER_PROGRAM) as usize);
        config.passes.insert(random.usize(..=config.passes.len()), pass);
        config.prove =
            self.proving == Proving::All || is_alone && self.proves(case / CASES_PER_PROGRAM);
        config
    }

    /// For whatever else is left to chance about a program.
    pub(crate) fn chance(&self, program: u64) -> fastrand::Rng {
        self.random(Stream::Chance, program)
    }

    pub fn drill(&self, case: u64) -> Drill {
        let bytes = self.bytes(Stream::Drill, case, DRILL_ENTROPY);
        Drill(parallel_move(
            &mut Unstructured::new(&bytes[1..]),
            1 + usize::from(bytes[0]) % DRILL_LOCATIONS,
        ))
    }

    pub(super) fn bytes(&self, stream: Stream, number: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        self.random(stream, number).fill(&mut bytes);
        bytes
    }

    /// Each part is hashed in, so that nearby seeds and numbers give unrelated streams.
    pub(super) fn random(&self, stream: Stream, number: u64) -> fastrand::Rng {
        let mix = |state: u64, part: u64| fastrand::Rng::with_seed(state ^ part).u64(..);
        fastrand::Rng::with_seed([self.seed, stream as u64, number].into_iter().fold(0, mix))
    }
}
