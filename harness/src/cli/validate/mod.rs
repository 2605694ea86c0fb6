//! `phizz validate`

mod stand_in;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use clap::Args;
use phizz_case::{Language, language_of, programs_under};
use phizz_process::shell::files_named_by;
use phizz_reduce::ReduceOptions;
use phizz_subjects::command::printable;
use phizz_support::files::{
    check_output, check_output_folder, is_same_file, plain_name, quoted, shown, write_whole,
};
use phizz_support::wording::counted;
use phizz_validate::{Commands, Observer, Overall, Remark, Report, Row, Validator, Verdict};

use super::flags::{JobsFlag, parse_duration};
use super::progress::Meter;
use super::{Status, complain, junit, print, print_json, say, stop_on_signal, warn};
use crate::report::validation::page;

/// Why a fault has no reduction.
pub(super) const ELUSIVE: &str =
    "the command does not fail in the same way every time, or not once the file is laid out afresh";

#[derive(Args)]
pub(super) struct Validate {
    /// LLVM files, as text or bitcode, and folders of them; `-` is standard input
    #[arg(value_name = "PATH", required_unless_present = "as_opt", value_hint = clap::ValueHint::AnyPath)]
    paths: Vec<PathBuf>,
    /// A shell command that reads a module on standard input and writes one to standard output
    /// [default: each file's own `RUN` lines]
    #[arg(long, value_name = "COMMAND")]
    cmd: Option<String>,
    /// The program that `opt` means in a `RUN` line
    #[arg(long, value_name = "PROGRAM", default_value = "opt", conflicts_with = "cmd")]
    opt: String,
    /// Run this call of `opt` as it is, and fail if what it does is wrong; for `lit`, and it comes last
    #[arg(long, value_name = "OPT ARGUMENT", num_args = 1.., allow_hyphen_values = true,
          conflicts_with_all = ["paths", "cmd", "opt", "json", "junit", "page"])]
    as_opt: Vec<String>,
    /// With --as-opt, add each function's line to this file
    #[arg(long, value_name = "FILE", requires = "as_opt", value_hint = clap::ValueHint::FilePath)]
    tally: Option<PathBuf>,
    /// Judge only these functions
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    function: Vec<String>,
    /// What the solver may spend on a function, in its own units; 0 only tests
    #[arg(long, value_name = "N", default_value_t = Validator::DEFAULT_BUDGET)]
    budget: u32,
    /// What the command may take on one file [default: 1m]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Reduce the first N refuted functions
    #[arg(long, value_name = "N", default_value_t = 3)]
    reduce: usize,
    /// Save each reduced case in this folder
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    out: Option<PathBuf>,
    #[command(flatten)]
    jobs: JobsFlag,
    /// Print the verdicts as one JSON object
    #[arg(long)]
    json: bool,
    /// Also write the verdicts here, as JUnit XML
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    junit: Option<PathBuf>,
    /// Also write the verdicts here, as an HTML page
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    page: Option<PathBuf>,
}

impl Validate {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        if let Some((opt, arguments)) = self.as_opt.split_first() {
            return self.stand_in(opt, arguments);
        }
        let (files, start) = (self.files()?, Instant::now());
        self.check_outputs(&files)?;
        let validator = self.validator(match &self.cmd {
            Some(command) => Commands::Given(command.clone()),
            None => Commands::RunLines { opt: self.opt.clone() },
        })?;
        let report = validator.validate(&files, &Printer::new(files.len(), !self.json));
        let mut report = match self.cmd {
            None => report.with_context(|| format!("`RUN` lines are run with --opt {}", self.opt)),
            Some(_) => report,
        }?;
        self.ensure_something_ran(&report, files.len())?;
        let mut results = Vec::new();
        for row in self.reduce_first(&validator, &mut report) {
            results.push(self.save(row));
            results.extend((!self.json).then(|| print(reduction(row))));
        }

        results.push(if self.json {
            let mut json = serde_json::to_value(&report)?;
            json["verdict"] = serde_json::to_value(report.verdict())?;
            print_json(&json)
        } else {
            print(report.summary() + "\n")
        });
        let xml = || junit::of_validation(&report, start.elapsed().as_millis() as f64 / 1000.0);
        results.extend(self.junit.iter().map(|path| write_whole(path, xml().as_bytes())));
        results.extend(self.page.iter().map(|path| write_whole(path, page(&report).as_bytes())));
        let errors = Vec::from_iter(results.into_iter().filter_map(Result::err));
        errors.iter().for_each(complain);
        Ok(match report.verdict() {
            Overall::Findings => Status::Finding,
            _ if !errors.is_empty() => Status::BadInput,
            Overall::Clean => Status::Clean,
            Overall::Inconclusive => Status::Inconclusive,
        })
    }

    fn validator(&self, commands: Commands) -> anyhow::Result<Validator> {
        let functions = self.function.iter().map(|name| name.trim_start_matches('@').to_owned());
        Ok(Validator {
            commands,
            timeout: self.timeout.unwrap_or(Validator::DEFAULT_TIMEOUT),
            budget: self.budget,
            functions: functions.collect(),
            jobs: self.jobs.count(),
            stop: stop_on_signal()?,
        })
    }

    fn files(&self) -> anyhow::Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for path in &self.paths {
            let is_llvm = |file: &PathBuf| {
                language_of(file).is_none_or(|language| language == Language::Llvm)
            };
            ensure!(path == Path::new("-") || path.exists(), "there is no {}", shown(path));
            ensure!(
                path.is_dir() || is_llvm(path),
                "{} is not LLVM IR; for other formats, use `phizz prove edit` or `phizz check`",
                shown(path)
            );
            files.extend(programs_under(path)?.into_iter().filter(is_llvm));
        }
        ensure!(!files.is_empty(), "there is no `.ll` or `.bc` file in {}", shown(&self.paths[0]));
        Ok(files)
    }

    fn check_outputs(&self, files: &[PathBuf]) -> anyhow::Result<()> {
        ensure!(
            self.cmd.as_ref().is_none_or(|command| !command.trim().is_empty()),
            "the command is empty"
        );
        let inputs = [files, &self.cmd.as_deref().map(files_named_by).unwrap_or_default()].concat();
        self.junit.iter().chain(&self.page).try_for_each(|path| check_output(path, &inputs))?;
        if let Some((junit, page)) = self.junit.as_ref().zip(self.page.as_ref()) {
            ensure!(!is_same_file(junit, page), "the page and the JUnit report need a file each");
        }
        self.out.iter().try_for_each(|folder| check_output_folder(folder))
    }

    /// A run that has nothing to say of any function is a mistake, and must not look clean.
    fn ensure_something_ran(&self, report: &Report, files: usize) -> anyhow::Result<()> {
        let is_judged = |name: &&String| {
            report.functions.iter().any(|row| row.name == name.trim_start_matches('@'))
        };
        if report.interrupted {
            return Ok(());
        } else if report.skipped.len() == files {
            bail!(
                "no file has a `RUN` line on which `opt` optimizes it; give a command, as in --cmd 'opt -S -O2'"
            );
        } else if report.functions.is_empty()
            && report.errors.iter().any(|error| error.fault.is_none())
        {
            bail!("no function could be judged");
        } else if let Some(name) = self.function.iter().find(|name| !is_judged(name)) {
            bail!("no file defines a function `{name}`");
        }
        Ok(())
    }

    /// Reduces the first few refuted functions, and gives their rows.
    fn reduce_first<'r>(
        &self,
        validator: &'r Validator,
        report: &'r mut Report,
    ) -> impl Iterator<Item = &'r Row> {
        let Validator { budget, jobs, ref stop, .. } = *validator;
        let options = ReduceOptions { language: Language::Llvm, jobs, stop };
        let refuted = report.functions.iter_mut().filter(|row| row.verdict == Verdict::Refuted);
        refuted.take(self.reduce).take_while(|_| !validator.is_stopped()).map(move |row| {
            say(printable(&format!("reducing {} @{}", row.file, row.name)));
            let fault = row.fault.as_ref().expect("it is refuted");
            // The refutation stands, whether or not it can be reduced.
            match fault.reduce(&validator.pass(&row.command), budget, options, &mut |_, _| Ok(())) {
                Ok(None) => warn(format!("it cannot be reduced, since {ELUSIVE}")),
                Ok(reduced) => row.reduced = reduced,
                Err(error) => warn(format!("{error:#}")),
            }
            &*row
        })
    }

    /// The saved case has a `RUN` line for `opt`, so that it can be validated again.
    fn save(&self, row: &Row) -> anyhow::Result<()> {
        let Some((out, reduced)) = self.out.as_ref().zip(row.reduced.as_ref()) else {
            return Ok(());
        };
        let name = plain_name(&format!("{}-{}", row.file.trim_end_matches(".ll"), row.name));
        // The end of a long path says the most.
        let folder = out.join(
            name[name.ceil_char_boundary(name.len().saturating_sub(120))..]
                .trim_start_matches(['.', '_', '-']),
        );
        let run = format!("; RUN: {} < %s\n", row.command.replace('%', "%%").replace('\n', " "));
        write_whole(&folder.join("reduced.ll"), (run + &reduced.before).as_bytes())?;
        write_whole(&folder.join("after.ll"), reduced.after.as_bytes())?;
        say(format_args!("saved in {}", quoted(&folder)));
        Ok(())
    }
}

fn reduction(row: &Row) -> String {
    row.reduced.as_ref().map_or(String::new(), |reduced| {
        let size = counted(reduced.instructions as u64, "instruction");
        printable(&format!("\n{} @{}, reduced to {size}:\n{reduced}\n", row.file, row.name))
    })
}

/// Prints each file's lines as they come, under a progress bar.
struct Printer {
    files: usize,
    prints_rows: bool,
    state: Mutex<Counts>,
}

struct Counts {
    meter: Meter,
    files: usize,
    functions: u64,
    /// How many files' worth of functions have been judged.
    work: f64,
}

impl Printer {
    fn new(files: usize, prints_rows: bool) -> Printer {
        let counts = Counts { meter: Meter::start(true), files: 0, functions: 0, work: 0.0 };
        Printer { files, prints_rows, state: Mutex::new(counts) }
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.state.lock().expect("a panic ends the validation")
    }
}

impl Observer for Printer {
    fn function_judged(&self, _: &Row, share: f64) {
        let Counts { meter, files, functions, work } = &mut *self.counts();
        (*functions, *work) = (*functions + 1, *work + share);
        meter.show(|_| {
            let of_files = format!("{files} of {}", counted(self.files as u64, "file"));
            (*work / self.files as f64, format!("{of_files}  {}", counted(*functions, "function")))
        });
    }

    fn file_judged(&self, report: &Report) {
        let mut counts = self.counts();
        counts.files += 1;
        counts.work += f64::from(report.functions.is_empty());
        counts.meter.suspend(|| {
            for (level, remarks) in [("error", &report.errors), ("skipped", &report.skipped)] {
                for Remark { file, reason, .. } in remarks {
                    say(printable(&format!("{level}: {file}: {reason}")));
                }
            }
            if self.prints_rows {
                // If standard output cannot be written, printing the summary will say so.
                let _ = print(lines(&report.functions));
            }
        });
    }
}

fn lines<'r>(rows: impl IntoIterator<Item = &'r Row>) -> String {
    rows.into_iter().map(|row| printable(&format!("{row}\n"))).collect()
}
