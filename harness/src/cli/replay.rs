//! `phizz replay` runs files on every engine or on a back end, and holds them to the results that they state.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use clap::Args;
use phizz_case::{
    CaseFile, Expectation, Input, Language, Reference, SsaStyle, Watch, isolated, language_of,
    output_beside, programs_under, stage,
};
use phizz_formats::Reading;
use phizz_generators::Features;
use phizz_interpreter::{Interpreter, World};
use phizz_ir::runtime::check_supported;
use phizz_subjects::built_in::{Differential, Scope};
use phizz_subjects::{BackEnd, Setback};
use phizz_support::files::read_text;
use serde::{Deserialize, Serialize};

use super::flags::{BackEndFlags, PlantFlag};
use super::load::{Diagnostic, load, read};
use super::run::{DEFAULT_FUEL, default_input, note_host};
use super::{Status, complain, print, print_json, say};

#[derive(Args)]
pub(super) struct Replay {
    /// Files, and folders to search for programs
    #[arg(value_name = "PATH", required = true, value_hint = clap::ValueHint::AnyPath)]
    paths: Vec<PathBuf>,

    /// The format of the files named, where their extension does not say
    #[arg(long)]
    format: Option<Language>,

    #[command(flatten)]
    back_end: BackEndFlags,
    #[command(flatten)]
    plant: PlantFlag,
    /// Give up on a run after this many instructions
    #[arg(long, value_name = "N", default_value_t = DEFAULT_FUEL)]
    fuel: u64,

    /// Print the counts as one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize, Deserialize)]
enum FileResult {
    Passed,
    Failed(Vec<String>),
    Unsupported(String),
}

#[derive(Default, Serialize)]
struct Totals {
    passed: usize,
    /// Files that could not be read count here too.
    failed: usize,
    unsupported: usize,
}

impl Replay {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let mut files = Vec::new();
        for path in &self.paths {
            let found = programs_under(path)?;
            ensure!(
                !found.is_empty(),
                "there is no {} file to run in {}",
                Language::EXTENSIONS,
                path.display()
            );
            files.extend(found);
        }
        if self.back_end.backend.is_none() {
            note_host();
        }
        let (mut totals, mut unreadable) = (Totals::default(), false);
        let mut probed = Vec::new();
        for path in &files {
            match self.replay(path, &mut probed) {
                Ok(FileResult::Passed) => totals.passed += 1,
                Ok(FileResult::Failed(reasons)) => {
                    totals.failed += 1;
                    reasons
                        .iter()
                        .for_each(|reason| say(format_args!("{}: {reason}", path.display())));
                }
                Ok(FileResult::Unsupported(reason)) => {
                    totals.unsupported += 1;
                    say(format_args!("{}: unsupported: {reason}", path.display()));
                }
                Err(error) => {
                    (totals.failed, unreadable) = (totals.failed + 1, true);
                    complain(&error);
                }
            }
        }
        let Totals { passed, failed, unsupported } = totals;
        if self.json {
            print_json(&totals)
        } else {
            print(format!("{passed} passed, {failed} failed, {unsupported} unsupported\n"))
        }?;
        Ok(match (unreadable, failed, unsupported) {
            (true, ..) => Status::BadInput,
            (_, 1.., _) => Status::Finding,
            (_, 0, 1..) => Status::Inconclusive,
            (_, 0, 0) => Status::Clean,
        })
    }

    fn replay(&self, path: &Path, probed: &mut Vec<BackEnd>) -> anyhow::Result<FileResult> {
        let loaded = read(path, language_of(path).or(self.format), Reading::Strict);
        let diagnostic = loaded.as_ref().err().and_then(anyhow::Error::downcast_ref::<Diagnostic>);
        if let Some(why) = diagnostic.and_then(|diagnostic| diagnostic.unsupported.clone()) {
            return Ok(FileResult::Unsupported(why));
        }
        let (mut file, text, language) = loaded?;
        if file.runs.is_empty() {
            file.runs = borrowed_runs(path)?;
        }
        let printed = expected_output(path)?;
        match (default_input(&file.module), file.runs.first()) {
            (Some(input), first)
                if printed.is_some() || first.is_none() && file.move_problems.is_empty() =>
            {
                file.runs.insert(0, (input, printed))
            }
            (None, Some((input, _))) if printed.is_some() => {
                file.runs.insert(0, (input.clone(), printed))
            }
            (None, None) if file.move_problems.is_empty() => {
                return Ok(FileResult::Unsupported(
                    "it states no run, and has no `@main` without parameters".to_owned(),
                ));
            }
            _ => {}
        }
        file.runs.dedup_by(|(input, expectation), (earlier, _)| {
            expectation.is_none() && input == earlier
        });
        let back_end = self.back_end.for_file(&text, language, SsaStyle::Ssa, None)?;
        let back_end = back_end.map(|back_end| probe_once(back_end, probed)).transpose()?;
        if let (Err(why), None) = (check_supported(&file.module), back_end) {
            say(format_args!(
                "{}: note: left out cranelift and native code, since {why}",
                path.display()
            ));
        }
        let outcome = isolated(&file.module, self.plant.plants(), |watch| {
            self.check(&file, back_end, watch)
        })?;
        Ok(outcome.unwrap_or_else(|failure| FileResult::Failed(vec![failure.to_string()])))
    }

    fn check(
        &self,
        file: &CaseFile,
        back_end: Option<&BackEnd>,
        watch: &Watch<'_>,
    ) -> anyhow::Result<FileResult> {
        let config = file.config.clone().unwrap_or_default();
        watch.untimed(stage::INTERPRETER);
        let interpreter = Interpreter::of_original(&file.module, config.seed);
        let (mut runs, mut reasons) = (Vec::new(), Vec::new());
        for (input, stated) in &file.runs {
            let callee = input.callee(&file.module).expect("the input was read for this module");
            let run = match stated.as_ref().is_some_and(Expectation::is_endless) {
                true => interpreter.run_or_spin(callee, &World::of(&input.bits()), self.fuel),
                false => interpreter.run(callee, &input.bits(), self.fuel),
            };
            match (stated, Expectation::of(&run.behaviour)) {
                _ if !run.behaviour.is_defined() => {
                    reasons.push(format!("{input} {}", run.behaviour.ending))
                }
                (Some(stated), found) if !stated.is_met_by(&run.behaviour) => {
                    reasons.push(format!(
                        "{input} should give `{:.400}`, but the interpreter gives `{:.400}`",
                        stated.to_string(),
                        found.to_string()
                    ));
                }
                _ => runs.push((input.clone(), run)),
            }
        }
        let failures = match back_end.map(|back_end| back_end.replay(file)).transpose()? {
            None => {
                let reference = Reference::of(&file.module, runs);
                Differential::default().check_file(Scope::Everything, file, &reference, watch)?
            }
            Some(Some(Setback::Failure(failure))) => vec![failure],
            Some(Some(Setback::Unsupported(why))) if reasons.is_empty() => {
                return Ok(FileResult::Unsupported(why));
            }
            Some(_) => Vec::new(),
        };
        reasons.extend(failures.iter().map(ToString::to_string));
        Ok(if reasons.is_empty() { FileResult::Passed } else { FileResult::Failed(reasons) })
    }
}

/// Probing takes longer than most files do, so it is done once for each target and format.
fn probe_once(mut back_end: BackEnd, probed: &mut Vec<BackEnd>) -> anyhow::Result<&BackEnd> {
    let key = |back_end: &BackEnd| (back_end.target, back_end.language());
    if let Some(index) = probed.iter().position(|other| key(other) == key(&back_end)) {
        return Ok(&probed[index]);
    }
    back_end.probe(Features::all())?;
    Ok(probed.push_mut(back_end))
}

/// What a Bril or LLVM program should print.
fn expected_output(path: &Path) -> anyhow::Result<Option<Expectation>> {
    output_beside(path).map(|path| read_text(&path).map(Expectation::Prints)).transpose()
}

/// Bril's JSON has no comments, so its arguments are those of the text beside it.
fn borrowed_runs(path: &Path) -> anyhow::Result<Vec<(Input, Option<Expectation>)>> {
    let text = path.with_extension(Language::Bril.extension());
    let has_text = language_of(path) == Some(Language::BrilJson) && text.is_file();
    Ok(if has_text { load(&text, None)?.runs } else { Vec::new() })
}
