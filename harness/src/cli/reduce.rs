//! `phizz reduce`

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use clap::Args;
use phizz_campaign::{Finding, Inquiry};
use phizz_case::{CaseFile, Language, Reference, SsaStyle, language_of};
use phizz_generators::InputSource;
use phizz_ir::Linkage;
use phizz_passes::optimize::PASSES;
use phizz_process::shell::{End, Finished, files_named_by};
use phizz_reduce::{ReduceOptions, Reducer, TestCommand, Trust, delete_lines};
use phizz_subjects::{BuiltIn, Exhibit, Subject, replay_command};
use phizz_support::files::{check_output, is_same_file, is_stream, quoted, write_whole};
use phizz_support::wording::counted;
use serde_json::json;

use super::flags::{CONSTRUCT, JobsFlag, PlantFlag, parse_duration, pass_parser, passes};
use super::load::Source;
use super::run::{DEFAULT_FUEL, default_input};
use super::{Status, print, print_json, say, stop_on_signal, warn};

/// The shortest time between two saves of the best case so far.
const SAVE_INTERVAL: Duration = Duration::from_millis(200);

/// On a candidate, a test command gets this much time plus ten times what it took on the original.
const SPARE_TIME: Duration = Duration::from_secs(2);

#[derive(Args)]
pub(super) struct Reduce {
    #[command(flatten)]
    source: Source,
    /// A shell command that gets a candidate's path as its last argument, and exits with 0 if that
    /// still fails [default: phizz's own engines decide]
    #[arg(long, value_name = "COMMAND", conflicts_with_all = ["plant", "passes", "page"])]
    test: Option<String>,
    /// What the test command may take [default: ten times what it takes on FILE, and 2 seconds more]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, requires = "test")]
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

/// A callback that receives the size and the text of each smaller case.
type Improved<'a> = &'a mut dyn FnMut(usize, &str) -> anyhow::Result<()>;

struct Reduced {
    size: usize,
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
        let (mut file, text, given) = self.source.read()?;
        // A bug in our own pipeline may depend on details that only `.ssa` keeps.
        let named = self.output.as_deref().and_then(language_of);
        let language = if given.is_foreign() && self.test.is_none() {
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
        if !keep_defined_runs(&mut file) && file.move_problems.is_empty() {
            say(
                "note: the program is defined on no input that was stated or tried, so candidates need only verify",
            );
        }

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
        let Reduced { size, text, tests, finding, is_flaky, page } = match &self.test {
            Some(command) => {
                self.by_command(command, &file, &text, (language, form), options, &mut save)?
            }
            None => self.by_engines(file.clone(), &out, (language, form), options, &mut save)?,
        };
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
                (size.into(), file.size().into());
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
                file.size(),
                counted(tests, "test")
            ));
        }
        saved?;
        if let Some((path, page)) = self.page.as_ref().zip(page) {
            write_whole(path, page.as_bytes())?;
        }
        Ok(if is_flaky { Status::Inconclusive } else { Status::Clean })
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
        let mut inputs = self.test.as_deref().map(files_named_by).unwrap_or_default();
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
        Ok(out)
    }

    fn by_engines(
        &self,
        mut file: CaseFile,
        out: &Path,
        (language, form): (Language, SsaStyle),
        options: ReduceOptions<'_>,
        improved: Improved<'_>,
    ) -> anyhow::Result<Reduced> {
        let config = file.config.get_or_insert_default();
        config.passes = self.passes.as_deref().map_or(config.passes.clone(), passes);
        // The passes may delete an internal function, so each one that an input calls is exported.
        for callee in
            file.runs.iter().filter_map(|(input, _)| input.callee(&file.module)).collect::<Vec<_>>()
        {
            file.module.functions[callee].linkage = Linkage::Exported;
        }
        let subject = BuiltIn::pipeline(PASSES, self.plant.plants());
        let inquiry = Inquiry { subject: &subject, options };
        let failures = inquiry.failures(&file, None)?;
        let failure = failures.first().with_context(|| {
            let tried = counted(Reference::stated(&file, DEFAULT_FUEL).samples.len() as u64, "defined input");
            format!(
                "{} does not fail: the engines agree with each other on {tried}, so there is nothing to reduce",
                self.source.path.display()
            )
        })?;
        let reduction = inquiry.reduce(&file, failure, &mut |best, _| {
            improved(best.size(), &best.write(language, form)?)
        })?;
        let exhibit = Exhibit {
            test: reduction.file.to_text(options.language).expect("a Tiger case has its source"),
            command: replay_command(self.plant.plants(), out),
            ..Exhibit::default()
        };
        let finding =
            Finding::new(&reduction, &file, subject.description(), &exhibit, out.to_owned());
        let shown = self.page.as_ref().map(|_| subject.exhibit(&reduction, "", out)).transpose()?;
        Ok(Reduced {
            size: reduction.file.size(),
            text: reduction.file.write(language, form)?,
            tests: reduction.tests,
            is_flaky: finding.flaky,
            page: shown.map(|shown| finding.page(&shown.dossier)),
            finding: Some(finding),
        })
    }

    fn by_command(
        &self,
        command: &str,
        file: &CaseFile,
        text: &str,
        (language, form): (Language, SsaStyle),
        options: ReduceOptions<'_>,
        improved: Improved<'_>,
    ) -> anyhow::Result<Reduced> {
        ensure!(!command.trim().is_empty(), "the test command is empty");
        let own_name = self.source.path.file_name().filter(|&name| name != "-");
        let name: OsString =
            own_name.map_or(format!("case.{}", language.extension()).into(), ToOwned::to_owned);
        let rejected = OnceLock::new();
        let judge = |timeout: Duration| {
            let (name, stop) = (name.clone(), options.stop);
            TestCommand::new(command, name, (language, form), timeout, stop, &rejected)
        };
        let mut patient = judge(self.timeout.unwrap_or(Duration::MAX))?;
        let start = Instant::now();
        let Finished { end, errors, .. } = patient.run(text)?;
        let timeout = self.timeout.unwrap_or(start.elapsed() * 10 + SPARE_TIME);
        let (path, said) = (self.source.path.display(), format!("\n{errors:.2000}"));
        match end {
            End::Exited(status) if status.success() => {}
            _ if end.could_not_start() => bail!("the test command cannot start{}", said.trim_end()),
            End::Exited(status) => bail!(
                "{path} does not fail: the test command ends with {status}, and 0 means \"still fails\"{}",
                said.trim_end()
            ),
            _ => bail!("the test command did not finish on {path}"),
        }

        let (mut accepted, mut tests) = (vec![(file.size(), text.to_owned())], 0);
        let mut trust = Trust::Flaky(0);
        if patient.fails_again(text)? {
            let mut accept = |size: usize, text: &str| {
                accepted.push((size, text.to_owned()));
                // Nothing is saved for a command that may yet turn out to accept anything.
                rejected.get().map_or(Ok(()), |_| improved(size, text))
            };
            let judge = || judge(timeout);
            tests = self.shrink(file, text, (language, form), options, judge, &mut accept)?;
            let texts = Vec::from_iter(accepted.iter().map(|(_, text)| text.as_str()));
            trust = judge()?.trust(&texts)?;
        }
        match trust {
            Trust::Earned => {}
            Trust::Untried => accepted.truncate(1),
            Trust::IgnoresItsArgument => bail!(
                "the test command says \"still fails\" of every candidate, and even of an empty file; it has to test the path that it gets as its last argument"
            ),
            Trust::Flaky(steady) => {
                accepted.truncate(steady + 1);
                let kept = if steady == 0 {
                    "the original"
                } else {
                    "the last case that failed every time"
                };
                warn(format!(
                    "the test command is flaky: it gives different answers for one file, so the result is {kept}"
                ));
            }
        }
        let (size, text) = accepted.pop().expect("the original is there");
        let is_flaky = matches!(trust, Trust::Flaky(_));
        Ok(Reduced { size, text, tests, finding: None, is_flaky, page: None })
    }

    /// Reduces `file`, and returns the number of tests. The last call of `improved` is for the result,
    /// unless the result is the original.
    fn shrink<'a>(
        &self,
        file: &CaseFile,
        text: &str,
        (language, form): (Language, SsaStyle),
        options: ReduceOptions<'_>,
        judge: impl Fn() -> anyhow::Result<TestCommand<'a>> + Copy,
        improved: Improved<'_>,
    ) -> anyhow::Result<u64> {
        let fails_reprinted = |file: &CaseFile| {
            file.write(language, form).map_or(Ok(false), |text| judge()?.fails(&text))
        };
        let (mut file, mut earlier_tests) = (file.clone(), 0);
        if !fails_reprinted(&file)? {
            say(format_args!(
                "note: {} does not fail as phizz prints it, so the test depends on its layout, its comments or something else that phizz does not keep; deleting lines instead",
                self.source.path.display()
            ));
            let abridged =
                delete_lines(&file, text, ReduceOptions { language, ..options }, judge, improved)?;
            (file, earlier_tests) = (abridged.file, abridged.tests);
            if !fails_reprinted(&file)? {
                return Ok(earlier_tests);
            }
        }
        let improved =
            &mut |best: &CaseFile, _: &str| improved(best.size(), &best.write(language, form)?);
        let (reduced, tests) = Reducer::new(&file, PASSES, options, judge, improved)?.run(None)?;
        improved(&reduced, "").map(|()| earlier_tests + tests)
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
