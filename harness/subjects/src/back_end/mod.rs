//! Makes a subject of a back end: a shell command that turns a module into an ELF object.
//!
//! The object runs as a [guest](phizz_guest), and is held to what the interpreter makes of the very text that the
//! command was given.

mod blame;
mod entry;
mod examine;
mod exhibit;
mod filetest;
mod probe;
mod program;
mod site;
mod tester;

use std::path::Path;
use std::time::Duration;

use anyhow::ensure;
use examine::BackEndTester;
use phizz_case::{CaseFile, Failure, Language, Reduction, SsaStyle};
use phizz_generators::{Feature, Options};
use phizz_ir::{Convention, Extension, Target};

use crate::command::program_name;
use crate::dialect::Dialect;
use crate::exhibit::Exhibit;
use crate::subject::{Description, Subject, Tester};
use crate::transform::Setback;

/// Starting a back end costs as much as its work on several programs, so it gets up to this many at a time.
const LARGEST_BATCH: u64 = 128;

/// The odds of what strains a back end, where they differ from those for a pass.
const ODDS: [(Feature, u8); 10] = [
    (Feature::Snippets, 45),
    (Feature::RegisterPressure, 50),
    (Feature::Permutations, 75),
    (Feature::Gotos, 65),
    (Feature::ManyArguments, 55),
    (Feature::Vectors, 25),
    (Feature::Immediates, 50),
    (Feature::JumpTables, 35),
    (Feature::BigFrames, 30),
    (Feature::BusyCells, 50),
];
/// Cranelift has no odd widths.
const ODD_WIDTHS: u8 = 45;

#[derive(Clone)]
pub struct BackEnd {
    description: Description,
    command: String,
    pub target: Target,
    /// The time that the command may take on one program.
    pub timeout: Duration,
    /// The time that it took on a trivial program.
    start_up: Duration,
}

impl BackEnd {
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

    pub fn new(
        command: &str,
        language: Language,
        style: SsaStyle,
        target: Target,
    ) -> anyhow::Result<BackEnd> {
        ensure!(!command.trim().is_empty(), "the command is empty");
        ensure!(
            matches!(language, Language::Llvm | Language::Clif),
            "a back end takes `llvm` or `clif`"
        );
        let convention = Some(Convention { target, extension: None });
        let dialect = Dialect { convention, ..Dialect::new(language, style) };
        let description = Description {
            command: Some(command.to_owned()),
            runs_programs: true,
            ..Description::of_text(program_name(command), dialect, LARGEST_BATCH)
        };
        let (command, timeout) = (command.to_owned(), BackEnd::DEFAULT_TIMEOUT);
        Ok(BackEnd { description, command, target, timeout, start_up: Duration::ZERO })
    }

    /// Writes `case` with its runs, as the command has to be given it to show `failure`.
    pub fn write_case(&self, case: &CaseFile, failure: &Failure) -> anyhow::Result<String> {
        let dialect = self.dialect(site::extension_of(failure));
        let text = dialect.write_case(&dialect.adapted(case))?;
        Ok(match self.language() {
            Language::Clif => filetest::fitted(&text, &self.command, failure.input.is_some()),
            _ => text,
        })
    }

    /// Runs one file, and says what keeps it from passing. Call this in a worker process.
    pub fn replay(&self, file: &CaseFile) -> anyhow::Result<Option<Setback>> {
        BackEndTester::new(self).replay(&self.description.dialect.adapted(file))
    }

    fn name(&self) -> &'static str {
        self.description.name.unwrap_or_default()
    }

    pub fn language(&self) -> Language {
        self.description.dialect.language
    }

    fn dialect(&self, extension: Option<Extension>) -> Dialect {
        let convention = Some(Convention { target: self.target, extension });
        Dialect { convention, ..self.description.dialect.clone() }
    }
}

impl Subject for BackEnd {
    fn description(&self) -> &Description {
        &self.description
    }

    fn restrict(&self, options: &mut Options) {
        self.description.dialect.restrict(options);
        ODDS.into_iter().for_each(|(feature, percent)| options.odds[feature] = percent);
        if self.language() == Language::Llvm {
            options.odds[Feature::OddWidths] = ODD_WIDTHS;
        }
        if self.target != Target::X86_64 {
            options.odds[Feature::X87Floats] = 0;
        }
    }

    fn tester(&self) -> Box<dyn Tester + '_> {
        Box::new(BackEndTester::new(self))
    }

    fn with_command(&self, command: &str) -> Option<Box<dyn Subject>> {
        Some(Box::new(BackEnd { command: command.to_owned(), ..self.clone() }))
    }

    fn exhibit(&self, reduction: &Reduction, note: &str, folder: &Path) -> anyhow::Result<Exhibit> {
        BackEndTester::new(self).exhibit(reduction, note, folder)
    }
}
