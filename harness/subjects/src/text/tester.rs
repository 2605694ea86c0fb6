//! Tests a batch of cases on a text pass: runs the tool, confirms each failure alone, and proves a sample.

use phizz_case::{CaseFile, Failure, Watch, stage};
use phizz_process::Progress;

use super::TextTester;
use super::examine::Comparison;
use crate::batch::Batch;
use crate::coverage::CoveragePoint;
use crate::subject::{Case, Proving, TestResult, Tester};
use crate::transform::Setback;

/// A program's comparison, and its whole batch as one case if the failure shows only there.
type Judged = (Comparison, Option<CaseFile>);

impl Tester for TextTester<'_> {
    fn test(&mut self, cases: &[Case<'_>], progress: &Progress) -> anyhow::Result<Vec<TestResult>> {
        progress.enter(stage::INTERPRETER, None);
        let files = Vec::from_iter(cases.iter().map(|case| case.in_dialect(self.pass.dialect())));
        let judged = self.judge(&Vec::from_iter(&files), &mut false)?;
        let cases = cases.iter().zip(files).zip(judged);
        cases.map(|((case, file), judged)| self.conclude(case, file, judged)).collect()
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
    /// Proves the edit of one case if that is wanted, and blames its failure if it has one.
    fn conclude(
        &mut self,
        case: &Case<'_>,
        mut file: CaseFile,
        (comparison, whole): Judged,
    ) -> anyhow::Result<TestResult> {
        let Comparison { mut setback, edit, mut tally, .. } = comparison;
        // A program that is defined on no input can show only a crash or invalid output, so a change to
        // it does not count.
        let edit = edit.filter(|_| setback.is_some() || tally.compared + tally.undecided > 0);
        tally.passes.push((self.pass.name(), edit.is_some()));
        if let Some(edit @ [before, after]) = &edit {
            tally.coverage = CoveragePoint::of_edit(before, after);
            let wants_proof = case.proving.includes_outside_edit(case.number)
                || tally.compared == 0 && case.proving != Proving::Off;
            if wants_proof && setback.is_none() {
                let (counts, failure) = self.prove(&mut file, edit, case.proving)?;
                (tally.proofs.edits, setback) = (counts, failure.map(Setback::Failure));
            }
        }
        let mut result = TestResult { tally, ..TestResult::default() };
        match setback {
            Some(Setback::Unsupported(why)) => result.unsupported = Some(why),
            Some(Setback::Failure(mut failure)) => {
                let file = whole.unwrap_or(file);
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

    /// If the tool fails on a whole batch, the batch is halved until the guilty programs stand alone. Once
    /// one of them `has_hung` for the full time, the others get less.
    fn judge(&mut self, cases: &[&CaseFile], has_hung: &mut bool) -> anyhow::Result<Vec<Judged>> {
        let examination = self.examine(cases, &self.pass.manner(None, *has_hung))?;
        if cases.len() == 1 {
            let comparison = examination.into_comparison();
            *has_hung |= comparison.setback.as_ref().is_some_and(Setback::is_hang);
            return Ok(vec![(comparison, None)]);
        }
        let setback = match examination.comparisons {
            Ok(comparisons) => {
                let confirm = |(index, comparison)| self.confirm(cases, index, comparison);
                return comparisons.into_iter().enumerate().map(confirm).collect();
            }
            Err(setback) => setback,
        };
        let piece_length = if setback.is_hang() { 1 } else { cases.len().div_ceil(2) };
        let mut judged = Vec::new();
        for piece in cases.chunks(piece_length) {
            judged.extend(self.judge(piece, has_hung)?);
        }
        // If no piece fails, the whole batch is the case. A batch that was only slow is no finding.
        if judged.iter().all(|(comparison, _)| comparison.setback.is_none()) && !setback.is_hang() {
            let (comparison, whole) = &mut judged[0];
            (comparison.setback, *whole) = (Some(setback), Some(self.whole_batch(cases, 0)));
        }
        Ok(judged)
    }

    /// Tries a failure again on its own. One that does not come back keeps the whole batch as its case.
    fn confirm(
        &mut self,
        cases: &[&CaseFile],
        index: usize,
        mut comparison: Comparison,
    ) -> anyhow::Result<Judged> {
        if comparison.failure().is_none() {
            return Ok((comparison, None));
        }
        let Some(alone) = self.failure(cases[index], &self.pass.manner(None, false))? else {
            return Ok((comparison, Some(self.whole_batch(cases, index))));
        };
        comparison.setback = Some(Setback::Failure(alone));
        Ok((comparison, None))
    }

    fn whole_batch(&self, cases: &[&CaseFile], index: usize) -> CaseFile {
        Batch::new(cases, self.pass.dialect().language).as_case(index)
    }
}
