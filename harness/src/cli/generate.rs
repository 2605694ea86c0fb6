//! `phizz gen` prints one generated program.

use std::sync::Arc;

use clap::Args;
use phizz_case::{CaseFile, FUEL, Input, Language, Reference, SsaStyle};
use phizz_generators::Feature;
use phizz_interpreter::Ending;
use phizz_subjects::dialect::add_driver;
use phizz_subjects::{BuiltIn, Dialect};

use super::flags::{GeneratorFlags, fresh_seed};
use super::{Status, print, say};

#[derive(Args)]
pub(super) struct Generate {
    /// The campaign whose program to print [default: a new one each time]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    /// Which of its programs, from 0
    #[arg(long, value_name = "N", default_value_t = 0)]
    program: u64,

    /// The language to print. The program has only what that can say
    #[arg(long, value_name = "FORMAT", default_value = "ssa")]
    emit: Language,
    /// For LLVM, Bril and Cranelift [default: SSA, and for Bril variables]
    #[arg(long)]
    form: Option<SsaStyle>,
    #[command(flatten)]
    generator: GeneratorFlags,
}

impl Generate {
    pub(super) fn run(mut self) -> anyhow::Result<Status> {
        let (language, form) = (self.emit, self.form.unwrap_or(self.emit.default_style()));
        if language == Language::Tiger {
            let others = Feature::SOURCES.into_iter().filter(|&it| it != Feature::Structured);
            self.generator.without.extend(others);
        }
        let mut plan = self
            .generator
            .plan(self.seed.unwrap_or_else(fresh_seed), Arc::new(BuiltIn::default()))?;
        let mut dialect = Dialect::new(language, form);
        if language.is_foreign() {
            dialect.restrict(&mut plan.generator);
            // The format's own tools should be able to run it on any input.
            plan.generator.odds[Feature::EndlessLoops] = 0;
            plan.ensure_has_source()?;
        }
        if self.seed.is_none() {
            say(format_args!("seed {}", plan.seed));
        }

        let draft = plan.draft(self.program);
        let runs = draft.reference().stated_runs();
        let mut file = CaseFile {
            module: draft.program.module,
            source: draft.program.source,
            runs,
            ..CaseFile::default()
        };
        // A program with no memory should suit old versions of LLVM too, so it gets no recent flags.
        if !plan.generator.allowed.has(Feature::Memory) {
            dialect.too_new = Dialect::RECENT.to_vec();
        }
        dialect.adapt(&mut file);
        if language == Language::Llvm {
            add_main(&mut file);
        }
        print(file.write(language, form)?)?;
        Ok(Status::Clean)
    }
}

/// Lets `lli` run the file, and makes that its first stated run. An input that returns shows more than
/// one that traps.
fn add_main(file: &mut CaseFile) -> Option<()> {
    let samples = Reference::stated(file, FUEL).samples;
    let last = file.module.functions.last()?.1.name.clone();
    let sample = samples.into_iter().min_by_key(|sample| {
        (!matches!(sample.behaviour.ending, Ending::Returned(_)), sample.input.function != last)
    })?;
    let main = add_driver(&mut file.module, &sample)?;
    file.runs.insert(0, (Input::new(&file.module, main, Vec::new()), None));
    file.runs = Reference::stated(file, FUEL).stated_runs();
    Some(())
}
