//! Tests a batch of cases on a back end, and tries each failure again on its own.

use std::time::Duration;

use phizz_case::{CaseFile, FUEL, Failure, Purpose, Watch, stage};
use phizz_generators::Features;
use phizz_ir::{Convention, Extension, Function};
use phizz_process::Progress;

use super::entry::with_entries;
use super::examine::{BackEndTester, Examination, Manner};
use super::program::Verdict;
use super::site;
use crate::batch::{Batch, Examiner, Pace, Verdicts};
use crate::coverage::CoveragePoint;
use crate::subject::{Case, TestResult, Tester};
use crate::transform::Setback;

const EXTENSIONS: [Option<Extension>; 3] = [None, Some(Extension::Sign), Some(Extension::Zero)];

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
            let judged = Extended { tester: self, extension }.judge(&batch)?;
            for (index, (verdict, whole)) in due.into_iter().zip(judged) {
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
}

/// The tester, with narrow integers passed in one way.
struct Extended<'a, 'b> {
    tester: &'a mut BackEndTester<'b>,
    extension: Option<Extension>,
}

impl Examiner for Extended<'_, '_> {
    type Verdict = Verdict;

    fn patience(&self, is_hasty: bool) -> Duration {
        self.tester.back_end.patience(is_hasty)
    }

    fn pace(&mut self) -> &mut Pace {
        &mut self.tester.pace
    }

    fn verdicts(
        &mut self,
        cases: &[&CaseFile],
        timeout: Duration,
    ) -> anyhow::Result<Verdicts<Verdict>> {
        let manner = Manner { timeout, ..self.tester.back_end.manner(self.extension, false) };
        let Examination { verdicts, errors, .. } = self.tester.examine(cases, &manner)?;
        Ok(verdicts.map_err(|setback| (setback, errors)))
    }

    /// It is tried with no extension first, since a failure that needs none belongs with the others of its kind.
    fn alone(&mut self, case: &CaseFile, failure: &Failure) -> anyhow::Result<Option<Failure>> {
        for extension in self.extension.map(|_| None).into_iter().chain([self.extension]) {
            let sought = site::with_extension(failure.clone(), extension);
            let alone =
                self.tester.failure(case, &self.tester.back_end.manner_for(&sought, true))?;
            if let Some(alone) = alone.filter(|alone| alone.kind == failure.kind) {
                return Ok(Some(alone));
            }
        }
        Ok(None)
    }

    /// The failure may need the other programs' entries, so they are part of the case.
    fn together(
        &self,
        cases: &[&CaseFile],
        index: usize,
        failure: Failure,
    ) -> anyhow::Result<(Failure, CaseFile)> {
        let cases = Vec::from_iter(cases.iter().map(|case| with_entries(case).0));
        let whole =
            Batch::new(&Vec::from_iter(&cases), self.tester.back_end.language()).as_case(index);
        Ok((self.tester.described(failure, &whole, self.extension)?, whole))
    }
}
