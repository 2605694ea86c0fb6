//! Tests a batch of cases on a text pass: runs the tool, confirms each failure alone, and proves a sample.

use std::time::Duration;

use phizz_case::{CaseFile, Failure, Watch, stage};
use phizz_process::Progress;

use super::TextTester;
use super::examine::{Comparison, Examination, Manner};
use super::proof::Prover;
use crate::batch::{Batch, Examiner, Pace, Verdicts};
use crate::coverage::CoveragePoint;
use crate::subject::{Case, Proving, TestResult, Tester};
use crate::tally::Tally;
use crate::transform::Setback;

impl Tester for TextTester<'_> {
    fn test(&mut self, cases: &[Case<'_>], progress: &Progress) -> anyhow::Result<Vec<TestResult>> {
        progress.enter(stage::INTERPRETER, None);
        let files = Vec::from_iter(cases.iter().map(|case| case.in_dialect(self.pass.dialect())));
        let mut judged = self.judge(&Vec::from_iter(&files))?;
        let edits = Vec::from_iter(judged.iter_mut().map(|(it, _)| it.take_counted_edit()));
        let mut prover = Prover::new(self.pass.name(), &edits, cases[0].proving);
        let mut results = Vec::new();
        for (index, (mut file, (comparison, whole))) in files.into_iter().zip(judged).enumerate() {
            let (case, Comparison { mut setback, mut tally, .. }) = (&cases[index], comparison);
            tally.passes.push((self.pass.name(), edits[index].is_some()));
            if let Some([before, after]) = &edits[index] {
                tally.coverage = CoveragePoint::of_edit(before, after);
                let wants_proof = case.proving.includes_outside_edit(case.number)
                    || case.proving != Proving::Off && (tally.compared == 0 || is_tiny(&file));
                if wants_proof && setback.is_none() {
                    let (counts, failure) = self.prove(&mut prover, index, &mut file)?;
                    (tally.proofs.edits, setback) = (counts, failure.map(Setback::Failure));
                }
            }
            results.push(self.conclude(whole.unwrap_or(file), setback, tally)?);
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
        let manner = self.pass.manner(sought, watch.is_hasty);
        let mut failure = self.failure(&self.pass.dialect().adapted(file), &manner)?;
        if let Some((failure, sought)) = failure.as_mut().zip(sought) {
            (failure.stage, failure.oracle) = (sought.stage.clone(), sought.oracle);
        }
        Ok(Vec::from_iter(failure))
    }

    fn blame(
        &mut self,
        file: &CaseFile,
        failure: Failure,
        _: &Watch<'_>,
    ) -> anyhow::Result<Failure> {
        self.bisect(&self.pass.dialect().adapted(file), failure)
    }
}

impl TextTester<'_> {
    /// Blames the failure of a case, if it has one.
    fn conclude(
        &mut self,
        file: CaseFile,
        setback: Option<Setback>,
        tally: Tally,
    ) -> anyhow::Result<TestResult> {
        let mut result = TestResult { tally, ..TestResult::default() };
        match setback {
            Some(Setback::Unsupported(why)) => result.unsupported = Some(why),
            Some(Setback::Failure(mut failure)) => {
                // Bisecting a hang is slow, so that waits until the case is reduced.
                if !failure.is_a_compilers_hang() {
                    failure = self.bisect(&file, failure)?;
                }
                result.failures.push((failure, file));
            }
            None => {}
        }
        Ok(result)
    }
}

/// Whether a proof takes about as long as the tests, which may well miss the one input on which it matters.
fn is_tiny(CaseFile { module, .. }: &CaseFile) -> bool {
    const MOST_INSTRUCTIONS: usize = 6;
    module.instruction_count() <= MOST_INSTRUCTIONS && !module.has_type(|ty| !ty.is_int())
}

impl Examiner for TextTester<'_> {
    type Verdict = Comparison;

    fn patience(&self, is_hasty: bool) -> Duration {
        self.pass.patience(is_hasty)
    }

    fn pace(&mut self) -> &mut Pace {
        &mut self.pace
    }

    fn verdicts(
        &mut self,
        cases: &[&CaseFile],
        timeout: Duration,
    ) -> anyhow::Result<Verdicts<Comparison>> {
        let Examination { comparisons, errors, .. } =
            self.examine(cases, &Manner { timeout, ..self.pass.manner(None, false) })?;
        Ok(comparisons.map_err(|setback| (setback, errors)))
    }

    fn alone(&mut self, case: &CaseFile, failure: &Failure) -> anyhow::Result<Option<Failure>> {
        self.failure(case, &self.pass.manner(None, failure.is_a_compilers_hang()))
    }

    fn together(
        &self,
        cases: &[&CaseFile],
        index: usize,
        failure: Failure,
    ) -> anyhow::Result<(Failure, CaseFile)> {
        Ok((failure, Batch::new(cases, self.pass.dialect().language).as_case(index)))
    }
}
