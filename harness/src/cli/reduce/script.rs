//! Reduces a case for as long as the user's test command says that it fails.

use std::ffi::OsString;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use phizz_case::{CaseFile, Language, SsaStyle};
use phizz_formats::Reading;
use phizz_passes::optimize::PASSES;
use phizz_process::shell::{End, Finished};
use phizz_reduce::llvm::{self, StayingDefined};
use phizz_reduce::{ReduceOptions, Reducer, TestCommand, Trust};
use phizz_subjects::command::opt::opt_behind;

use super::{Improved, Reduce, Reduced, keep_defined_runs};
use crate::cli::warn;

/// On a candidate, a test command gets this much time plus ten times what it took on the original.
const SPARE_TIME: Duration = Duration::from_secs(2);

impl Reduce {
    pub(super) fn by_script(
        &self,
        command: &str,
        text: &str,
        (language, form): (Language, SsaStyle),
        options: ReduceOptions<'_>,
        improved: Improved<'_>,
    ) -> anyhow::Result<Reduced> {
        ensure!(!command.trim().is_empty(), "the test command is empty");
        let (file, original_size) = match language {
            Language::Llvm => (self.whole_program(text), self.count_llvm_instructions(text)?),
            _ => self.case(text, language).map(|file| (Some(file.clone()), file.size()))?,
        };
        // Bitcode has become text, and so cannot keep its name.
        let is_bitcode = self.source.path.extension().is_some_and(|extension| extension == "bc");
        let own_name = self.source.path.file_name().filter(|&name| name != "-" && !is_bitcode);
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

        let (mut accepted, mut tests) = (vec![(original_size, text.to_owned())], 0);
        let mut trust = Trust::Flaky(0);
        if patient.fails_again(text)? {
            let mut accept = |size: usize, text: &str| {
                accepted.push((size, text.to_owned()));
                // Nothing is saved for a command that may yet turn out to accept anything.
                rejected.get().map_or(Ok(()), |_| improved(size, text))
            };
            let judge = || judge(timeout);
            tests =
                self.shrink(file.as_ref(), text, (language, form), options, judge, &mut accept)?;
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
        Ok(Reduced { size, original_size, text, tests, is_flaky, ..Reduced::default() })
    }

    /// An LLVM file as phizz IR, if it is a program that can be run: one with a `main` or with stated runs.
    fn whole_program(&self, text: &str) -> Option<CaseFile> {
        let mut file = CaseFile::read(text, Language::Llvm, PASSES, Reading::Plain).ok()?;
        let is_program = !file.runs.is_empty() || file.module.function_named("main").is_some();
        let is_wanted = self.form.is_some();
        let is_defined = (is_program || is_wanted) && keep_defined_runs(&mut file);
        (is_defined || is_wanted).then_some(file)
    }

    /// Reduces the case, and returns the number of tests. The last call of `improved` is for the result,
    /// unless the result is the original.
    ///
    /// In phizz IR the reducer can use the values that it sees in a run, so that is tried first.
    fn shrink<'a>(
        &self,
        file: Option<&CaseFile>,
        text: &str,
        (language, form): (Language, SsaStyle),
        options: ReduceOptions<'_>,
        judge: impl Fn() -> anyhow::Result<TestCommand<'a>> + Copy,
        improved: Improved<'_>,
    ) -> anyhow::Result<u64> {
        let opt = self.opt.clone().or_else(|| self.test.as_deref().and_then(opt_behind));
        let opt = opt.as_deref().filter(|&opt| opt != "none");
        let Some(file) = file else {
            return Ok(llvm::reduce(text, opt, options, judge, improved)?.tests);
        };
        if file.write(language, form).map_or(Ok(false), |text| judge()?.fails(&text))? {
            let improved =
                &mut |best: &CaseFile, _: &str| improved(best.size(), &best.write(language, form)?);
            let (reduced, tests) =
                Reducer::new(file, PASSES, options, judge, improved)?.run(None)?;
            return improved(&reduced, "").map(|()| tests);
        }
        ensure!(
            language == Language::Llvm || options.stop.load(Relaxed),
            "{} does not fail as phizz prints it, so the test depends on its layout, its comments or something else that phizz does not keep; `phizz opt` shows how it is printed",
            self.source.path.display()
        );
        Ok(if language != Language::Llvm {
            0
        } else if StayingDefined::new((), file).admits(text) {
            llvm::reduce(text, opt, options, || Ok(StayingDefined::new(judge()?, file)), improved)?
                .tests
        } else {
            llvm::reduce(text, opt, options, judge, improved)?.tests
        })
    }
}
