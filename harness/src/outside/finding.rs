//! Reduces an outside pass's failure, and saves it in that pass's own terms.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use phizz_formats::Reading;
use phizz_ir::Linkage;
use phizz_passes::optimize::PASSES;
use phizz_passes::plant::Plants;

use super::test_case::{Facts, TestCase};
use super::tool::Cancelled;
use super::{Examiner, Outside};
use crate::campaign::{FailedCase, Stop};
use crate::case::{CaseFile, Expectation, Language, import};
use crate::check::{Failure, Kind};
use crate::finding::{Dossier, Finding, Investigator};
use crate::reduce::{Judge, Reducer, Reduction, Setting, Verdict};

/// A finding's record holds this much of the tool's standard error, and `stderr.txt` the rest.
const ERRORS_RECORDED: usize = 4000;

struct SameFailure<'a> {
    examiner: Examiner<'a>,
    target: &'a Failure,
}

impl SameFailure<'_> {
    /// The guilty pass is not asked for again, since that would take ten more runs for each candidate.
    fn recurrence(&mut self, case: &CaseFile) -> anyhow::Result<Option<Failure>> {
        let mut case = case.clone();
        self.examiner.outside.dialect.adapt(&mut case);
        match self.examiner.failure(&case) {
            Err(error) if error.is::<Cancelled>() => Ok(None),
            result => Ok(result?.filter(|failure| {
                // Undefined behaviour, poison, a trap or an endless loop is often only what becomes of a
                // wrong value, which shows in less code.
                let is_its_cause = self.target.edit.is_some()
                    && failure.kind == Kind::WrongResult
                    && (failure.site.is_empty() || failure.site == self.target.site);
                is_its_cause
                    || (failure.kind, &failure.site) == (self.target.kind, &self.target.site)
            })),
        }
    }
}

impl Judge for SameFailure<'_> {
    fn test(&mut self, text: &str, language: Language) -> anyhow::Result<Verdict> {
        Ok(self
            .recurrence(&CaseFile::parse(text, language)?)?
            .map_or(Verdict::Passes, |_| Verdict::Fails(None)))
    }
}

impl Outside {
    /// The original is saved before anything else is tried, so that nothing can lose it.
    pub(crate) fn investigate(
        &self,
        investigator: &Investigator<'_>,
        failed: &FailedCase,
    ) -> anyhow::Result<Finding> {
        let (language, note) = (self.dialect.saved_language(), investigator.note(failed));
        let mut original = CaseFile::parse(&failed.files[0].1, Language::Ssa)?;
        // The input that shows the failure goes first, where tools look for one.
        original.runs.sort_by_key(|(input, _)| {
            failed.failure.input.as_ref().is_none_or(|shown| {
                (&shown.function, shown.bits()) != (&input.function, input.bits())
            })
        });
        let text = language.comment(&note) + &self.dialect.write_case(&original)?;
        let folder = investigator.folder(&failed.failure, language.extension(), &text);
        investigator
            .save(&folder.join("original").with_extension(language.extension()), text.as_bytes());

        let reduction =
            self.reduce(&original, &failed.failure, investigator.setting, &mut |_, _| Ok(()))?;
        let mut examiner = Examiner::new(self, &|| false)
            .after(&failed.failure, self.patience_with(&reduction.failure));
        let mut examination = examiner.examine(&[&reduction.file])?;
        let (output, errors) =
            (std::mem::take(&mut examination.output), std::mem::take(&mut examination.errors));
        let outcome = examination.into_outcome();

        let sample = outcome.evidence.as_ref().map(|(sample, _)| sample);
        let note = format!("{note}\n{}", reduction.failure.message);
        let facts = Facts {
            case: reduction.file.clone(),
            failure: &reduction.failure,
            sample,
            poison: outcome.poison.as_ref(),
            is_hidden_from_machines: outcome.is_hidden_from_machines(),
            note: &note,
            folder: &folder,
        };
        let TestCase { mut files, command } = self.test_case(facts)?;
        let input = self.dialect.write(&reduction.file.module)?;
        let (test_name, test) = files[0].clone();
        files.push((
            Path::new("after").with_extension(self.dialect.language.extension()),
            self.runnable(&output, &test),
        ));
        files.push(("stderr.txt".into(), errors.clone()));
        for (name, text) in
            files.iter().filter(|(name, text)| !text.is_empty() || name.ends_with("reduced.out"))
        {
            investigator.save(&folder.join(name), text.as_bytes());
        }

        let shown = Expectation::describe;
        let size = |text: &str| {
            import(text, self.dialect.language, Reading::Plain)
                .map_or(0, |imported| imported.module.instruction_count())
        };
        let finding = Finding {
            case: failed.case,
            oracle: failed.failure.oracle,
            instructions: size(&input),
            original_instructions: size(&self.dialect.write(&original.module)?),
            args: reduction
                .failure
                .input
                .as_ref()
                .or(reduction.file.runs.first().map(|(input, _)| input))
                .map(|input| match sample.and_then(|sample| sample.vague.as_ref()) {
                    Some(world) => input.arguments_given(world),
                    None => input.arguments_in(language),
                })
                .unwrap_or_default(),
            expected: sample.map(|sample| shown(&sample.behaviour)),
            actual: outcome.evidence.as_ref().map(|(_, actual)| shown(actual)),
            stderr: Some(format!("{errors:.ERRORS_RECORDED$}")).filter(|errors| !errors.is_empty()),
            reproduce: command,
            ..Finding::new(&reduction, &original, Plants::default(), folder.join(test_name), test)
                .grouped(&failed.failure, &reduction)
        };
        investigator.write_record(&finding);
        investigator.save(
            &finding.page(),
            Dossier::of_edit(&finding, input, output, self.dialect.language)
                .page(&finding)
                .as_bytes(),
        );
        Ok(finding)
    }

    /// The tool's answer. In Cranelift IR it gets the test's first and last lines, and so is a test too.
    fn runnable(&self, output: &str, test: &str) -> String {
        if self.dialect.language != Language::Clif || output.is_empty() {
            return output.to_owned();
        }
        let runs: String =
            test.split_inclusive('\n').filter(|line| line.starts_with("; run:")).collect();
        let callee = runs
            .split(['%', '('])
            .nth(1)
            .map(|name| format!("function %{name}("))
            .unwrap_or_default();
        let end = output
            .find(&callee)
            .and_then(|start| Some(start + output[start..].find("\n}")? + 2))
            .unwrap_or(output.len());
        format!(
            "test interpret\n\n{}\n{runs}{}",
            &output[..end],
            output[end..].trim_start_matches('\n')
        )
    }

    /// A hang has had its full time once already.
    fn patience_with(&self, failure: &Failure) -> Duration {
        if failure.is_a_compilers_hang() {
            self.hasty_timeout(Duration::ZERO)
        } else {
            self.timeout
        }
    }

    /// `case` as the pass reads it, with the format's own operations in place of ours.
    pub(crate) fn as_given(&self, case: &CaseFile) -> anyhow::Result<CaseFile> {
        let text = self.dialect.write(&case.module)?;
        let module = import(&text, self.dialect.language, Reading::Plain)
            .map_err(|error| anyhow!(error.with_line(&text)))
            .context("phizz cannot read a program that it wrote")?
            .module;
        let exports =
            module.symbols().filter(|&symbol| module.linkage(symbol) == Linkage::Exported);
        Ok(CaseFile { module: module.part(exports), ..CaseFile::default() })
    }

    /// How `case` fails, once it has been made one that the format's tools can run.
    pub(crate) fn failure(
        &self,
        case: &mut CaseFile,
        stop: &Stop,
    ) -> anyhow::Result<Option<Failure>> {
        self.dialect.adapt(case);
        match Examiner::new(self, &|| stop.load(Relaxed)).failure(case) {
            Err(error) if error.is::<Cancelled>() => Ok(None),
            result => result,
        }
    }

    /// The reduced case is blamed afresh. `improved` is told of each smaller one.
    pub(crate) fn reduce(
        &self,
        case: &CaseFile,
        failure: &Failure,
        setting: Setting<'_>,
        improved: &mut dyn FnMut(&CaseFile, &str) -> anyhow::Result<()>,
    ) -> anyhow::Result<Reduction> {
        let mut reduction = self.shrink(case, failure, setting, improved)?;
        self.dialect.adapt(&mut reduction.file);
        let mut examiner =
            Examiner::new(self, &|| false).after(failure, self.patience_with(failure));
        reduction.failure = examiner.blame(&reduction.file, reduction.failure)?;
        Ok(reduction)
    }

    fn shrink(
        &self,
        case: &CaseFile,
        failure: &Failure,
        setting: Setting<'_>,
        improved: &mut dyn FnMut(&CaseFile, &str) -> anyhow::Result<()>,
    ) -> anyhow::Result<Reduction> {
        let is_stopped = || setting.stop.load(Relaxed);
        let judge = |timeout: Duration| SameFailure {
            examiner: Examiner::new(self, &is_stopped).after(failure, timeout),
            target: failure,
        };
        let unreduced = |is_flaky: bool| Reduction {
            file: case.clone(),
            failure: failure.clone(),
            is_flaky,
            tests: 0,
        };
        let start = Instant::now();
        if judge(self.patience_with(failure)).recurrence(case)?.is_none() {
            return Ok(unreduced(!is_stopped()));
        }
        let hasty = self.hasty_timeout(start.elapsed()).min(self.patience_with(failure));
        let (file, tests) =
            Reducer::new(case, PASSES, setting, || Ok(judge(hasty)), improved)?.run(None)?;
        // Haste can take what is only slow for a hang, so the last word is with the full time.
        let repeats: Option<Vec<Failure>> = [self.timeout, hasty]
            .into_iter()
            .map(|timeout| judge(timeout).recurrence(&file))
            .collect::<anyhow::Result<_>>()?;
        Ok(match repeats.and_then(|repeats| repeats.into_iter().next()) {
            // Its group follows from the reduced case alone.
            Some(again) if again.edit.is_some() => {
                Reduction { file, failure: again, is_flaky: false, tests }
            }
            Some(again) => Reduction {
                file,
                failure: Failure { stage: failure.stage.clone(), ..again },
                is_flaky: false,
                tests,
            },
            None => unreduced(!is_stopped()),
        })
    }
}
