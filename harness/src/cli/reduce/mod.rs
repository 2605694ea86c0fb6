//! `phizz reduce`

mod back_end;
mod engines;
mod pass;
mod script;

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::ensure;
use clap::Args;
use phizz_campaign::Finding;
use phizz_case::{CaseFile, Language, Reference, SsaStyle, language_of};
use phizz_formats::Reading;
use phizz_generators::InputSource;
use phizz_passes::optimize::PASSES;
use phizz_process::shell::files_named_by;
use phizz_reduce::ReduceOptions;
use phizz_reduce::llvm::{self, Improved};
use phizz_support::files::{check_output, is_same_file, is_stream, quoted, write_whole};
use phizz_support::wording::counted;
use serde_json::json;

use super::flags::{BackEndFlags, CONSTRUCT, JobsFlag, PlantFlag, parse_duration, pass_parser};
use super::load::{Source, diagnose};
use super::run::{DEFAULT_FUEL, default_input};
use super::{Status, print, print_json, say, stop_on_signal, warn};

/// The shortest time between two saves of the best case so far.
const SAVE_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Args)]
#[command(mut_arg("backend", |it| it.group("judge").conflicts_with_all(["passes", "page"])))]
pub(super) struct Reduce {
    #[command(flatten)]
    source: Source,
    /// A shell command that gets a candidate's path as its last argument, and exits with 0 if that
    /// still fails [default: phizz's own engines decide]
    #[arg(long, value_name = "COMMAND", group = "judge", conflicts_with_all = ["plant", "passes", "page"])]
    test: Option<String>,
    /// A pass over LLVM IR, as for `validate`; a wrong result stays defined and stays wrong, and a crash stays the same
    #[arg(long, value_name = "COMMAND", group = "judge", conflicts_with_all = ["plant", "passes", "page", "form"])]
    cmd: Option<String>,
    #[command(flatten)]
    back_end: BackEndFlags,
    /// The function that --cmd is wrong about [default: the first that is refuted]
    #[arg(long, value_name = "NAME", requires = "cmd")]
    function: Option<String>,
    /// The `opt` that may simplify LLVM candidates for --test, or `none` [default: that of the LLVM which the test names]
    #[arg(long, value_name = "PROGRAM", requires = "test")]
    opt: Option<String>,
    /// What the test command may take [default: ten times what it takes on FILE, and 2 seconds more; for --cmd, a minute; for --backend, 10s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, requires = "judge")]
    timeout: Option<Duration>,
    /// Where the result goes, or `-` for standard output [default: beside FILE, as NAME.reduced.ssa]
    #[arg(long, short, visible_alias = "out", value_name = "OUT", value_hint = clap::ValueHint::FilePath)]
    output: Option<PathBuf>,
    /// How candidates in LLVM, Bril and Cranelift are written [default: SSA, and for Bril variables]
    #[arg(long)]
    form: Option<SsaStyle>,
    /// Also write the finding's HTML page here
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    page: Option<PathBuf>,
    /// The passes to start from [default: what the file states, or else all]
    #[arg(long, value_name = "PASS,...", value_delimiter = ',', value_parser = pass_parser(&[CONSTRUCT]))]
    passes: Option<Vec<String>>,
    #[command(flatten)]
    plant: PlantFlag,
    #[command(flatten)]
    jobs: JobsFlag,
    /// Print what was done as one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Default)]
struct Reduced {
    size: usize,
    original_size: usize,
    text: String,
    tests: u64,
    /// The finding, if phizz's own engines were the judge.
    finding: Option<Finding>,
    is_flaky: bool,
    /// The finding's page, if one is wanted.
    page: Option<String>,
}

impl Reduce {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let (text, given) = self.source.text()?;
        // A bug in our own pipeline may depend on details that only `.ssa` keeps.
        let named = self.output.as_deref().and_then(language_of);
        let language = if given.is_foreign() && self.commands().next().is_none() {
            named.unwrap_or(Language::Ssa)
        } else {
            given
        };
        let (out, form) = (self.out(language)?, self.form.unwrap_or(language.default_style()));
        let (stop, to_stdout) = (stop_on_signal()?, out == Path::new("-"));
        let options = ReduceOptions {
            language: if language.is_foreign() { Language::Ssa } else { language },
            jobs: self.jobs.count(),
            stop: &stop,
        };

        let mut last_saved: Option<Instant> = None;
        let mut saves_progress = !to_stdout && !is_stream(&out);
        let mut save = |size: usize, text: &str| {
            if !to_stdout && last_saved.is_none_or(|time| time.elapsed() > SAVE_INTERVAL) {
                if saves_progress && let Err(error) = write_whole(&out, text.as_bytes()) {
                    warn(format!("{error:#}; it will be tried again at the end"));
                    saves_progress = false;
                }
                say(format_args!("{} left", counted(size as u64, "instruction")));
                last_saved = Some(Instant::now());
            }
            Ok(())
        };
        let reduced = match (&self.test, &self.cmd) {
            (Some(command), _) => {
                self.by_script(command, &text, (language, form), options, &mut save)
            }
            (_, Some(command)) => self.by_pass(command, &text, language, options, &mut save),
            _ if let Some(back_end) =
                self.back_end.for_file(&text, language, form, self.timeout)? =>
            {
                self.by_back_end(back_end, self.case(&text, given)?, language, options, &mut save)
            }
            _ => self.by_engines(
                self.case(&text, given)?,
                &out,
                (language, form),
                options,
                &mut save,
            ),
        };
        let Reduced { size, original_size, text, tests, finding, is_flaky, page } = reduced?;
        let saved = if to_stdout { Ok(()) } else { write_whole(&out, text.as_bytes()) };
        // A result that cannot be saved is printed, so that the work is not lost.
        let is_printed = to_stdout || saved.is_err();
        if is_printed && !self.json {
            print(&text)?;
        }

        let is_interrupted = stop.load(Relaxed);
        if self.json {
            let mut json = finding.as_ref().map_or(Ok(json!({})), serde_json::to_value)?;
            (json["instructions"], json["original_instructions"]) =
                (size.into(), original_size.into());
            (json["path"], json["text"]) = (out.display().to_string().into(), text.into());
            (json["tests"], json["interrupted"]) = (tests.into(), is_interrupted.into());
            json["flaky"] = is_flaky.into();
            print_json(&json)?;
        } else {
            finding.iter().for_each(|finding| say(format_args!("{}\n{finding}", finding.title())));
            let how = if is_interrupted { "interrupted at" } else { "reduced to" };
            let place = if is_printed { String::new() } else { format!(": {}", quoted(&out)) };
            say(format_args!(
                "{how} {}, from {}, in {}{place}",
                counted(size as u64, "instruction"),
                original_size,
                counted(tests, "test")
            ));
        }
        saved?;
        if let Some((path, page)) = self.page.as_ref().zip(page) {
            write_whole(path, page.as_bytes())?;
        }
        Ok(if is_flaky { Status::Inconclusive } else { Status::Clean })
    }

    fn commands(&self) -> impl Iterator<Item = &String> {
        self.test.iter().chain(&self.cmd).chain(&self.back_end.backend)
    }

    fn out(&self, language: Language) -> anyhow::Result<PathBuf> {
        let input = &self.source.path;
        let beside = || {
            if input == Path::new("-") {
                input.clone()
            } else {
                input.with_extension(format!("reduced.{}", language.extension()))
            }
        };
        let out = self.output.clone().unwrap_or_else(beside);
        let mut inputs =
            Vec::from_iter(self.commands().flat_map(|command| files_named_by(command)));
        inputs.push(input.clone());
        let file = Some(&out).filter(|&out| out != Path::new("-"));
        file.into_iter().chain(&self.page).try_for_each(|path| check_output(path, &inputs))?;
        ensure!(
            self.page.as_ref().is_none_or(|page| !is_same_file(page, &out)),
            "the page and the reduced case need a file each"
        );
        ensure!(
            language_of(&out).is_none_or(|named| named == language),
            "the result is in the input's format, so {} should end in .{}",
            out.display(),
            language.extension()
        );
        ensure!(
            out.extension().is_none_or(|extension| extension != "bc"),
            "the result is text, so {} should end in .ll",
            out.display()
        );
        Ok(out)
    }

    /// Reads the program into phizz IR, with the inputs on which it is defined.
    fn case(&self, text: &str, language: Language) -> anyhow::Result<CaseFile> {
        let mut file = CaseFile::read(text, language, PASSES, Reading::Plain)
            .map_err(|error| diagnose(&self.source.path, text, &error))?;
        if !keep_defined_runs(&mut file) && file.move_problems.is_empty() {
            say(
                "note: the program is defined on no input that was stated or tried, so candidates need only verify",
            );
        }
        Ok(file)
    }

    fn count_llvm_instructions(&self, text: &str) -> anyhow::Result<usize> {
        let module =
            phizz_llvm::parse(text).map_err(|error| diagnose(&self.source.path, text, &error))?;
        Ok(llvm::instruction_count(&module))
    }
}

/// Keeps the inputs on which `file` is defined, and returns whether there are any. If the file states
/// no input, some are chosen for it.
fn keep_defined_runs(file: &mut CaseFile) -> bool {
    if file.runs.is_empty() {
        // The call that `phizz run` would make comes first.
        let plain = default_input(&file.module);
        let mut runs = Reference::explore_seeded(&file.module, &InputSource::new(&file.module), 0)
            .stated_runs();
        runs.retain(|(input, _)| Some(input) != plain.as_ref());
        file.runs = plain.map(|input| (input, None)).into_iter().chain(runs).collect();
    }
    let defined = Reference::stated(file, DEFAULT_FUEL).stated_runs();
    if defined.is_empty() {
        return false;
    }
    file.runs = defined;
    true
}
