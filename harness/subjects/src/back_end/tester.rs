//! Tests a batch of cases on a back end, and tries each failure again on its own.

use phizz_case::{CaseFile, FUEL, Failure, Purpose, Watch, stage};
use phizz_generators::Features;
use phizz_ir::{Convention, Extension, Function};
use phizz_process::Progress;

use super::examine::BackEndTester;
use super::program::Verdict;
use super::site;
use crate::batch::Batch;
use crate::coverage::CoveragePoint;
use crate::subject::{Case, TestResult, Tester};
use crate::transform::Setback;

const EXTENSIONS: [Option<Extension>; 3] = [None, Some(Extension::Sign), Some(Extension::Zero)];

/// A program's verdict, and its whole batch as one case if the failure shows only there.
type Judged = (Verdict, Option<CaseFile>);

impl Tester for BackEndTester<'_> {
    fn test(&mut self, cases: &[Case<'_>], progress: &Progress) -> anyhow::Result<Vec<TestResult>> {
        progress.enter(stage::INTERPRETER, None);
        let dialect = &self.back_end.description.dialect;
        let files = Vec::from_iter(cases.iter().map(|case| case.in_dialect(dialect)));
        let wanted = Vec::from_iter(
            cases.iter().zip(&files).map(|(case, file)| self.extensions_for(case, file)),
        );
        let mut results = Vec::from_iter(cases.iter().map(|_| TestResult::default()));
        for extension in EXTENSIONS {
            let is_due = |&index: &usize| {
                wanted[index].contains(&extension) && results[index].failures.is_empty()
            };
            let due = Vec::from_iter((0..cases.len()).filter(is_due));
            let batch = Vec::from_iter(due.iter().map(|&index| &files[index]));
            for (index, (verdict, whole)) in due.into_iter().zip(self.judge(&batch, extension)?) {
                let result = &mut results[index];
                result.tally = verdict.tally;
                match verdict.setback {
                    Some(Setback::Failure(failure)) => result
                        .failures
                        .push((failure, whole.unwrap_or_else(|| files[index].clone()))),
                    Some(Setback::Unsupported(why)) => result.unsupported = Some(why),
                    None => {}
                }
            }
        }
        for (TestResult { tally, .. }, file) in results.iter_mut().zip(&files) {
            tally.passes.push((self.back_end.name(), tally.compared > 0));
            tally.coverage.extend(CoveragePoint::of_phis(&file.module));
        }
        Ok(results)
    }

    /// A failure is taken to be of the `sought` stage, since bisecting would take ten more runs.
    fn failures(
        &mut self,
        file: &CaseFile,
        sought: Option<&Failure>,
        watch: &Watch<'_>,
    ) -> anyhow::Result<Vec<Failure>> {
        watch.untimed(stage::INTERPRETER);
        let case = self.back_end.description.dialect.adapted(file);
        if let Some(sought) = sought {
            let failure = self.failure(&case, &self.back_end.manner_for(sought, watch.is_hasty))?;
            return Ok(Vec::from_iter(
                failure.map(|failure| Failure { stage: sought.stage.clone(), ..failure }),
            ));
        }
        Ok(if let Some(Setback::Failure(failure)) = self.replay(&case)? {
            vec![failure]
        } else {
            Vec::new()
        })
    }

    fn blame(
        &mut self,
        file: &CaseFile,
        failure: Failure,
        _: &Watch<'_>,
    ) -> anyhow::Result<Failure> {
        let guilty =
            self.guilty_pass(&self.back_end.description.dialect.adapted(file), &failure)?;
        Ok(Failure { stage: guilty.unwrap_or(failure.stage), ..failure })
    }
}

impl BackEndTester<'_> {
    /// Runs `case` with every extension. It passes only if each of its runs was compared.
    pub(super) fn replay(&mut self, case: &CaseFile) -> anyhow::Result<Option<Setback>> {
        if let Err(why) = self.back_end.description.dialect.admit(&case.module) {
            return Ok(Some(Setback::Unsupported(why.to_string())));
        }
        let mut gap = None;
        for &extension in self.extensions(case) {
            let verdict = self.examine(&[case], &self.back_end.manner(extension, false))?.verdict();
            match verdict.setback {
                Some(Setback::Failure(failure)) => {
                    return Ok(Some(Setback::Failure(self.described(failure, case, extension)?)));
                }
                Some(Setback::Unsupported(why)) => gap = Some(why),
                None if verdict.tally.compared < case.runs.len().max(1) as u64 => {
                    gap = Some(format!("a run decides nothing, or takes over {FUEL} steps"))
                }
                None => {}
            }
        }
        Ok(gap.map(Setback::Unsupported))
    }

    /// The extensions with which `file` is written differently.
    fn extensions(&self, file: &CaseFile) -> &'static [Option<Extension>] {
        let convention =
            Convention { target: self.back_end.target, extension: Some(Extension::Zero) };
        let is_affected = |function: &Function| {
            let mut types = function.param_types().chain(function.result_types().iter().copied());
            types.any(|ty| convention.extension_of(ty).is_some())
        };
        if file.module.functions.values().any(is_affected) { &EXTENSIONS } else { &EXTENSIONS[..1] }
    }

    /// A generated program gets one extension. One of the user's gets them all, since it may be an earlier finding.
    fn extensions_for(&self, case: &Case<'_>, file: &CaseFile) -> &'static [Option<Extension>] {
        let all = self.extensions(file);
        let drawn = case.seed.random(Purpose::Config, case.number).usize(..all.len());
        if case.program.features == Features::default() { all } else { &all[drawn..=drawn] }
    }

    /// If the back end fails on a whole batch, the batch is split until the guilty programs stand alone.
    fn judge(
        &mut self,
        cases: &[&CaseFile],
        extension: Option<Extension>,
    ) -> anyhow::Result<Vec<Judged>> {
        if cases.is_empty() {
            return Ok(Vec::new());
        }
        let examination = self.examine(cases, &self.back_end.manner(extension, false))?;
        let verdicts = match examination.verdicts {
            Ok(verdicts) => verdicts,
            Err(setback) if cases.len() == 1 => vec![Verdict::of(setback)],
            Err(setback) => {
                return self.judge_apart(cases, extension, setback, &examination.errors);
            }
        };
        let confirm = |(index, verdict)| self.confirm(cases, index, verdict, extension);
        verdicts.into_iter().enumerate().map(confirm).collect()
    }

    fn judge_apart(
        &mut self,
        cases: &[&CaseFile],
        extension: Option<Extension>,
        setback: Setback,
        errors: &str,
    ) -> anyhow::Result<Vec<Judged>> {
        let pieces = match Batch::program_named_in(errors).filter(|&index| index < cases.len()) {
            _ if setback.is_hang() => cases.chunks(1).collect(),
            Some(index) => vec![&cases[..index], &cases[index..=index], &cases[index + 1..]],
            None => cases.chunks(cases.len().div_ceil(2)).collect(),
        };
        let mut judged = Vec::new();
        for piece in pieces {
            judged.extend(self.judge(piece, extension)?);
        }
        // If no piece fails, the whole batch is the case. A batch that was only slow is no finding.
        if judged.iter().all(|(verdict, _)| verdict.setback.is_none()) && !setback.is_hang() {
            let (verdict, whole) = &mut judged[0];
            verdict.setback = Some(match setback {
                Setback::Failure(failure) => {
                    Setback::Failure(site::with_extension(failure, extension))
                }
                unsupported => unsupported,
            });
            *whole = Some(Batch::new(cases, self.back_end.language()).as_case(0));
        }
        Ok(judged)
    }

    /// Tries a failure again on its own, and first with no extension. One that does not come back keeps the whole batch
    /// as its case.
    fn confirm(
        &mut self,
        cases: &[&CaseFile],
        index: usize,
        mut verdict: Verdict,
        extension: Option<Extension>,
    ) -> anyhow::Result<Judged> {
        let Some(first) = verdict.failure().cloned() else { return Ok((verdict, None)) };
        for extension in extension.map(|_| None).into_iter().chain([extension]) {
            let manner =
                self.back_end.manner_for(&site::with_extension(first.clone(), extension), true);
            if let Some(alone) =
                self.failure(cases[index], &manner)?.filter(|alone| alone.kind == first.kind)
            {
                verdict.setback = Some(Setback::Failure(alone));
                return Ok((verdict, None));
            }
        }
        let whole = Batch::new(cases, self.back_end.language()).as_case(index);
        verdict.setback = Some(Setback::Failure(self.described(first, &whole, extension)?));
        Ok((verdict, Some(whole)))
    }
}
