//! Finds which programs of a batch a tool fails on, by splitting the batch until they stand alone.

use std::time::{Duration, Instant};

use phizz_case::{CaseFile, Failure};

use super::Batch;
use crate::transform::Setback;

/// A batch is given up once it is this many times as slow as the slowest that has finished. That costs only a split.
const SLACK: u32 = 4;
/// Before any has finished, it gets one program's time, and as much again for each this many programs.
const PROGRAMS_PER_TIMEOUT: u32 = 16;

/// What came of one run of a tool. The error is for an answer that is of no use for any program, and has what the tool said.
pub(crate) type Verdicts<V> = Result<Vec<V>, (Setback, String)>;

/// Something that can judge many programs with one run of a tool.
pub(crate) trait Examiner: Sized {
    /// What was learnt of one program.
    type Verdict: Default + AsMut<Option<Setback>>;

    /// The time that the tool may take on one program. A hasty limit is much shorter, and sometimes wrong.
    fn patience(&self, is_hasty: bool) -> Duration;

    fn pace(&mut self) -> &mut Pace;

    /// Runs the tool once.
    fn verdicts(
        &mut self,
        cases: &[&CaseFile],
        timeout: Duration,
    ) -> anyhow::Result<Verdicts<Self::Verdict>>;

    /// The failure as `case` shows it on its own, if it does.
    fn alone(&mut self, case: &CaseFile, failure: &Failure) -> anyhow::Result<Option<Failure>>;

    /// All of `cases` as one, for a failure of the one at `index` that shows only beside the others.
    fn together(
        &self,
        cases: &[&CaseFile],
        index: usize,
        failure: Failure,
    ) -> anyhow::Result<(Failure, CaseFile)>;

    fn judge(&mut self, cases: &[&CaseFile]) -> anyhow::Result<Vec<Judged<Self>>> {
        Splitter { examiner: self, has_hung: false }.judge(cases)
    }
}

/// A program's verdict, and its whole batch as one case if the failure shows only there.
pub(crate) type Judged<E> = (<E as Examiner>::Verdict, Option<CaseFile>);

/// The most time for each program that a batch has taken.
#[derive(Default)]
pub(crate) struct Pace(Option<Duration>);

struct Splitter<'a, E> {
    examiner: &'a mut E,
    /// Once one program has hung for the full time, the others get less.
    has_hung: bool,
}

impl<E: Examiner> Splitter<'_, E> {
    fn judge(&mut self, cases: &[&CaseFile]) -> anyhow::Result<Vec<Judged<E>>> {
        if cases.is_empty() {
            return Ok(Vec::new());
        }
        let (start, count) = (Instant::now(), cases.len() as u32);
        let timeout = self.timeout(count);
        let verdicts = match self.examiner.verdicts(cases, timeout)? {
            Ok(verdicts) => verdicts,
            Err((setback, errors)) if count > 1 => return self.apart(cases, setback, &errors),
            Err((setback, _)) => {
                self.has_hung |= setback.is_hang();
                let mut verdict = E::Verdict::default();
                *verdict.as_mut() = Some(setback);
                vec![verdict]
            }
        };
        // In a smaller batch, most of the time goes on starting the tool.
        if count >= PROGRAMS_PER_TIMEOUT {
            let Pace(slowest) = self.examiner.pace();
            *slowest = (*slowest).max(Some(start.elapsed() / count));
        }
        let confirm = |(index, verdict)| self.confirm(cases, index, verdict);
        verdicts.into_iter().enumerate().map(confirm).collect()
    }

    fn timeout(&mut self, count: u32) -> Duration {
        let patience = self.examiner.patience(self.has_hung);
        let most = patience.saturating_mul(1 + count / PROGRAMS_PER_TIMEOUT);
        let paced = self.examiner.pace().0.filter(|_| count > 1).map(|pace| pace * count * SLACK);
        paced.map_or(most, |time| most.min(time + self.examiner.patience(true)))
    }

    fn apart(
        &mut self,
        cases: &[&CaseFile],
        setback: Setback,
        errors: &str,
    ) -> anyhow::Result<Vec<Judged<E>>> {
        let pieces = match Batch::program_named_in(errors).filter(|&index| index < cases.len()) {
            _ if setback.is_hang() => cases.chunks(1).collect(),
            Some(index) => vec![&cases[..index], &cases[index..=index], &cases[index + 1..]],
            None => cases.chunks(cases.len().div_ceil(2)).collect(),
        };
        let mut judged = Vec::new();
        for piece in pieces {
            judged.extend(self.judge(piece)?);
        }
        // A batch that was only slow is no finding.
        if setback.is_hang() || judged.iter_mut().any(|(verdict, _)| verdict.as_mut().is_some()) {
            return Ok(judged);
        }
        let (verdict, whole) = &mut judged[0];
        *verdict.as_mut() = Some(match setback {
            Setback::Failure(failure) => {
                let (failure, case) = self.examiner.together(cases, 0, failure)?;
                *whole = Some(case);
                Setback::Failure(failure)
            }
            unsupported => unsupported,
        });
        Ok(judged)
    }

    fn confirm(
        &mut self,
        cases: &[&CaseFile],
        index: usize,
        mut verdict: E::Verdict,
    ) -> anyhow::Result<Judged<E>> {
        let mut whole = None;
        if let Some(Setback::Failure(failure)) = verdict.as_mut() {
            (*failure, whole) = match self.examiner.alone(cases[index], failure)? {
                Some(alone) => (alone, None),
                None => {
                    let (failure, case) = self.examiner.together(cases, index, failure.clone())?;
                    (failure, Some(case))
                }
            };
        }
        Ok((verdict, whole))
    }
}
