//! Makes phizz's own compiler a subject, either as a whole pipeline or as one pass on its IR.
//!
//! This file draws the configuration of each case. [`Differential`] then compiles the case, and compares
//! the result with the interpreter.

mod audit;
mod blame;
mod compiled;
mod differential;
mod disassemble;
mod dossier;
mod engines;
mod family;
mod history;
mod machine;
mod proofs;
mod stages;
mod tester;

use std::path::Path;

use arbitrary::Unstructured;
pub use audit::audit_analyses;
pub use differential::{Differential, Scope};
pub use disassemble::disassemble;
pub use engines::{Compiler, Engines, MachineCode};
use family::Member;
pub use history::Snapshots;
use phizz_case::{
    CaseFile, Config, Deconstruction, Failure, Language, MoveProblem, Oracle, Purpose, Reduction,
    Seed, SsaStyle, stage,
};
use phizz_generators::{Feature, Options, parallel_move};
use phizz_passes::construct::Construction;
use phizz_passes::optimize::{PASSES, Pass};
use phizz_passes::plant::Plants;

use crate::dialect::Dialect;
use crate::exhibit::{Exhibit, library_command, replay_command};
use crate::subject::{Case, Description, ENDLESS_PERCENT, JobShape, Proving, Subject, Tester};

/// One case in this many is proved. Audits of the analyses cost far less, so they are more frequent. Both
/// numbers are odd, so that each member of a family has its turn.
const PROOF_INTERVAL: u64 = 255;
const AUDIT_INTERVAL: u64 = 31;
/// A check of one pass proves one program in this many.
const CHECK_PROOF_INTERVAL: u64 = 17;

/// A move problem has up to this many locations, and needs no more than this many random bytes.
const MOVE_LOCATIONS: usize = 10;
const MOVE_ENTROPY: usize = 256;

pub struct BuiltIn {
    description: Description,
    /// The pass that a check is about.
    focus: Option<Pass>,
}

impl Default for BuiltIn {
    fn default() -> BuiltIn {
        BuiltIn::pipeline(PASSES, Plants::default())
    }
}

impl BuiltIn {
    /// A family of configurations shares the cost of choosing a program's inputs and compiling it with Cranelift.
    pub const SHAPE: JobShape = JobShape { cases_per_program: family::MEMBERS, most_programs: 1 };

    /// The whole compiler. Each case draws its own list from `passes`.
    pub fn pipeline(passes: &[Pass], plants: Plants) -> BuiltIn {
        let dialect = Dialect::new(Language::Ssa, SsaStyle::Variables);
        let description = Description {
            name: None,
            passes: passes.to_vec(),
            plants,
            shape: BuiltIn::SHAPE,
            second_opinion: Some(stage::CRANELIFT),
            ..Description::of_text("", dialect, 1)
        };
        BuiltIn { description, focus: None }
    }

    /// One pass, which runs alone and among the built-in ones.
    pub fn pass(pass: Pass, plants: Plants) -> BuiltIn {
        let mut description = BuiltIn::pipeline(PASSES, plants).description;
        description.name = Some(pass.name);
        description.passes.extend((!is_built_in(pass)).then_some(pass));
        BuiltIn { description, focus: Some(pass) }
    }

    pub fn config(&self, seed: Seed, case: u64, proving: Proving) -> Config {
        let mut family = self.family(seed, case / family::MEMBERS, proving);
        family.swap_remove((case % family::MEMBERS) as usize).config
    }

    /// A member for each case of `program`.
    fn family(&self, seed: Seed, program: u64, proving: Proving) -> Vec<Member> {
        let cases = program * family::MEMBERS..(program + 1) * family::MEMBERS;
        if let Some(pass) = self.focus {
            let config = |case| self.config_with(pass, seed, case, proving);
            return cases.map(|case| Member { config: config(case), inherited: 0 }).collect();
        }
        let mut family =
            family::draw(&mut seed.random(Purpose::Config, program), &self.description.passes);
        for (case, Member { config, .. }) in cases.zip(&mut family) {
            config.prove = proving.includes(case % PROOF_INTERVAL == PROOF_INTERVAL / 2);
            config.audit = proving.includes(case.is_multiple_of(AUDIT_INTERVAL));
        }
        family
    }

    fn config_with(&self, pass: Pass, seed: Seed, case: u64, proving: Proving) -> Config {
        let (mut random, passes) = (seed.random(Purpose::Config, case), &self.description.passes);
        let others = Vec::from_iter(passes.iter().copied().filter(|other| other.name != pass.name));
        let mut config = Config {
            // The other constructions would do some of the pass's work for it.
            construction: Construction::Frontiers,
            phi_edits: false,
            deconstruction: Deconstruction::Late,
            ..Config::draw(&mut random, &others)
        };
        // A program's first case has the pass alone, and each later case has it among more passes.
        let (program, nth) = (case / family::MEMBERS, case % family::MEMBERS);
        config.passes.truncate(2 * nth as usize);
        config.passes.insert(random.usize(..=config.passes.len()), pass);
        config.prove =
            proving.includes(nth == 0) && proving.includes_program(program, CHECK_PROOF_INTERVAL);
        config
    }

    /// The move problem that a case of the whole pipeline also gives straight to the resolver.
    pub fn move_problem(seed: Seed, case: u64) -> MoveProblem {
        let bytes = seed.bytes(Purpose::MoveProblem, case, MOVE_ENTROPY);
        let locations = 1 + usize::from(bytes[0]) % MOVE_LOCATIONS;
        MoveProblem(parallel_move(&mut Unstructured::new(&bytes[1..]), locations))
    }
}

fn is_built_in(pass: Pass) -> bool {
    PASSES.iter().any(|known| known.name == pass.name)
}

impl Subject for BuiltIn {
    fn description(&self) -> &Description {
        &self.description
    }

    /// Our compiler takes every program that the generators can make.
    fn restrict(&self, options: &mut Options) {
        options.odds[Feature::EndlessLoops] = ENDLESS_PERCENT;
    }

    fn tester(&self) -> Box<dyn Tester + '_> {
        self.description.plants.plant();
        let differential = Differential::focused_on(self.description.name);
        Box::new(tester::BuiltInTester { subject: self, differential })
    }

    fn file_of(&self, case: &Case<'_>, failure: &Failure) -> CaseFile {
        // A worker that died in the resolver may have been on the move problem, so save that too.
        let has_died_resolving =
            failure.oracle == Oracle::Watchdog && failure.stage == stage::MOVES;
        let move_problem =
            has_died_resolving.then(|| BuiltIn::move_problem(case.seed, case.number));
        CaseFile {
            module: case.program.module.clone(),
            source: case.program.source.clone(),
            config: Some(self.config(case.seed, case.number, case.proving)),
            runs: case.reference.stated_runs(),
            move_problems: Vec::from_iter(move_problem),
        }
    }

    fn exhibit(&self, reduction: &Reduction, note: &str, folder: &Path) -> anyhow::Result<Exhibit> {
        let (plants, path) =
            (self.description.plants, self.description.dialect.reduced_path(folder));
        let command = match self.focus {
            Some(pass) if !is_built_in(pass) => library_command("new(pass)", &path),
            _ => replay_command(plants, &path),
        };
        let test = format!("{}{}", Language::Ssa.comment(note), reduction.file);
        Ok(Exhibit {
            test,
            command,
            dossier: dossier::gather(reduction, plants)?,
            ..Exhibit::default()
        })
    }
}
