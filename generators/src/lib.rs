//! Generates random programs that are well formed and defined by construction. They end, too, unless they have
//! [endless loops](Feature::EndlessLoops).
//!
//! Every choice is read from an [`Unstructured`], so a seeded stream and a coverage-guided fuzzer can
//! drive the same code. Any bytes give a valid program, and once they run out the simplest choices are
//! made.

#![forbid(unsafe_code)]

mod cfg;
mod constants;
mod counting;
mod damage;
mod dice;
mod edits;
mod features;
mod formula;
mod frames;
mod front_end;
mod inputs;
mod kernel;
mod miniature;
mod moves;
mod mutate;
mod sheet;
mod snippet;
mod structured;
pub mod tape;
mod unit;
mod vocabulary;
mod worlds;

use arbitrary::Unstructured;
pub use damage::{damage_module, damage_sequence};
use dice::Dice;
pub use edits::edit_phis;
pub use features::{Feature, Features, Odds};
pub use inputs::InputSource;
pub use moves::parallel_move;
pub use mutate::{mutate, mutate_blocks, rewire, splice};
use phizz_ir::Module;
pub use unit::{Unit, Vocabulary};
pub use worlds::{WorldMaker, WorldSource};

/// What may be generated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// Each program draws its own mix from these. At least one [source](Feature::SOURCES) is needed.
    pub allowed: Features,
    pub odds: Odds,
    /// Roughly the average number of instructions.
    pub size: usize,
}

impl Default for Options {
    fn default() -> Options {
        Options { allowed: Features::all(), odds: Odds::default(), size: 180 }
    }
}

impl Options {
    pub fn has_source(&self) -> bool {
        self.allowed.sources(&self.odds).iter().any(|&(share, _)| share > 0)
    }

    /// Enough bytes that a program will not run out.
    pub fn entropy_needed(&self) -> usize {
        4096 + 64 * self.size
    }
}

pub struct Program {
    /// The program, canonical and in ordered form.
    pub module: Module,
    /// What `module` was lowered from, if it is a structured program.
    pub source: Option<phizz_tiger::ast::Program>,
    /// The program itself, if it is LLVM text. `module` is then empty.
    pub unit: Option<Unit>,
    pub features: Features,
}

impl Program {
    /// A program that no generator made.
    pub fn of(module: Module) -> Program {
        Program { module, source: None, unit: None, features: Features::default() }
    }

    pub fn of_unit(unit: Unit, features: Features) -> Program {
        Program { unit: Some(unit), features, ..Program::of(Module::default()) }
    }
}

pub fn generate(bytes: &mut Unstructured<'_>, options: &Options) -> Program {
    let mut dice = Dice::new(bytes);
    let features = Features::draw(&mut dice, options.allowed, &options.odds);
    dice.favours_immediates = features.has(Feature::Immediates);
    if features.has(Feature::Habits) {
        dice.form_habits();
    }
    let size = options.size * dice.range(50..=150) / 100;
    if features.has(Feature::Structured) {
        let source = structured::generate(&mut dice, features, size);
        let module = phizz_tiger::lower(&source).expect("a generated program is well typed");
        return Program { source: Some(source), features, ..Program::of(module) };
    } else if features.has(Feature::FrontEnd) {
        return Program::of_unit(front_end::generate(&mut dice, features, size), features);
    }
    let mut module = if features.has(Feature::Snippets) {
        snippet::generate(&mut dice, features)
    } else if features.has(Feature::Sheets) {
        sheet::generate(&mut dice, features, size)
    } else if features.has(Feature::Miniatures) {
        miniature::generate(&mut dice, features, size)
    } else if features.has(Feature::Kernels) {
        kernel::generate(&mut dice, features)
    } else {
        cfg::generate(&mut dice, features, size)
    };
    if !features.has(Feature::Bitwise) {
        module.functions.values_mut().for_each(vocabulary::keep_to_arithmetic);
    }
    if features.has(Feature::BigFrames) {
        frames::enlarge(&mut module, &mut dice);
    }
    module.canonicalize();
    Program { features, ..Program::of(module) }
}
