//! `phizz replay`

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Args;
use phizz_ir::runtime::check_supported;
use phizz_oracles::interpreter::Interpreter;
use serde::{Deserialize, Serialize};

use super::load::{language_of, load};
use super::run::{DEFAULT_FUEL, default_function};
use super::{PlantFlag, Status, complain, print, print_json, say};
use crate::case::{CaseFile, Expectation, Input, Language};
use crate::check::{Checker, Problem, Reference, Scope, Watch, isolated, stage};

#[derive(Args)]
pub(super) struct Replay {
    /// Files, and folders to search for `.ssa` and `.tig` files
    #[arg(value_name = "PATH", required = true, value_hint = clap::ValueHint::AnyPath)]
    paths: Vec<PathBuf>,

    /// The format of the files named, where their extension does not say
    #[arg(long)]
    format: Option<Language>,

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
enum Outcome {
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
            let before = files.len();
            collect(path, &mut files)?;
            ensure!(
                files.len() > before,
                "there is no `.ssa` or `.tig` file to run in {}",
                path.display()
            );
        }
        let (mut totals, mut unreadable) = (Totals::default(), false);
        for path in &files {
            match self.replay(path) {
                Ok(Outcome::Passed) => totals.passed += 1,
                Ok(Outcome::Failed(reasons)) => {
                    totals.failed += 1;
                    reasons
                        .iter()
                        .for_each(|reason| say(format_args!("{}: {reason}", path.display())));
                }
                Ok(Outcome::Unsupported(reason)) => {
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
        Ok(match (unreadable, failed, passed) {
            (true, ..) => Status::BadInput,
            (_, 1.., _) => Status::Finding,
            (_, 0, 0) => Status::Inconclusive,
            _ => Status::Clean,
        })
    }

    fn replay(&self, path: &Path) -> anyhow::Result<Outcome> {
        let mut file = load(path, language_of(path).or(self.format))?;
        if file.runs.is_empty() && file.drills.is_empty() {
            let Some(input) = default_function(&file.module)
                .and_then(|name| Input::parse(&file.module, name, &[]).ok())
            else {
                return Ok(Outcome::Unsupported(
                    "it has no `run:` line, and no `@main` without parameters".to_owned(),
                ));
            };
            file.runs.push((input, None));
        }
        if let Err(why) = check_supported(&file.module) {
            say(format_args!(
                "{}: note: left out cranelift and native code, since {why}",
                path.display()
            ));
        }
        let outcome = isolated(&file.module, self.plant.plants(), |checker, watch| {
            self.check(&file, checker, watch)
        })?;
        Ok(outcome.unwrap_or_else(|failure| Outcome::Failed(vec![failure.to_string()])))
    }

    fn check(
        &self,
        file: &CaseFile,
        checker: &mut Checker,
        watch: &Watch<'_>,
    ) -> Result<Outcome, Problem> {
        let config = file.config.clone().unwrap_or_default();
        watch.untimed(stage::INTERPRETER);
        let interpreter = Interpreter::new(&file.module, config.seed);
        let (mut runs, mut reasons) = (Vec::new(), Vec::new());
        for (input, stated) in &file.runs {
            let callee = input.callee(&file.module).expect("the input was read for this module");
            let run = interpreter.run(callee, &input.bits(), self.fuel);
            match (stated, Expectation::of(&run.behaviour)) {
                _ if !run.behaviour.is_defined() => {
                    reasons.push(format!("{input} {}", run.behaviour.ending))
                }
                (Some(stated), found) if *stated != found => {
                    reasons.push(format!(
                        "{input} should give `{stated}`, but the interpreter gives `{found}`"
                    ));
                }
                _ => runs.push((input.clone(), run)),
            }
        }
        let failures = checker.check_file(
            Scope::Everything,
            file,
            &Reference::of(&file.module, runs),
            watch,
        )?;
        reasons.extend(failures.iter().map(ToString::to_string));
        Ok(if reasons.is_empty() { Outcome::Passed } else { Outcome::Failed(reasons) })
    }
}

/// Adds `path`, or the programs under it in order of name. Links to folders are not followed.
fn collect(path: &Path, files: &mut Vec<PathBuf>) -> anyhow::Result<()> {
    if !path.is_dir() {
        files.push(path.to_owned());
        return Ok(());
    }
    let entries = std::fs::read_dir(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = entries.with_context(|| format!("cannot read {}", path.display()))?;
    entries.sort_by_key(std::fs::DirEntry::file_name);
    for entry in entries {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            collect(&entry.path(), files)?;
        } else if language_of(&entry.path()).is_some() {
            files.push(entry.path());
        }
    }
    Ok(())
}
