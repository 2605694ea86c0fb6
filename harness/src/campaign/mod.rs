//! A campaign: programs by number, checked on every core and recorded in order.
//!
//! Each thread has a worker process of its own and takes the next number. Results are held back
//! until all earlier ones are in, so what is reported never depends on how the work was shared.

mod breeding;
mod corpus;
mod counts;
mod fingerprint;
mod job;
mod minimize;
mod plan;
mod profile;
mod roll;
mod settings;
mod steering;
mod summary;
mod supervisor;
mod verdict;

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, RwLock, mpsc};
use std::time::{Duration, Instant};

use anyhow::Context;
use breeding::Parents;
pub(crate) use corpus::Kept;
use corpus::Pool;
pub(crate) use counts::Counts;
pub(crate) use fingerprint::Fingerprint;
pub use job::FailedCase;
use job::Job;
pub(crate) use job::{Report, failed_case};
pub use plan::{CASES_PER_PROGRAM, Plan, Proving, Shard, Target, Trial};
pub use profile::time_shares;
pub(crate) use roll::{Entrant, Roll, Turn};
pub(crate) use settings::Settings;
use steering::Steering;
pub(crate) use steering::{Harvest, Lineage};
use summary::Clock;
pub use summary::Summary;
use supervisor::Supervisor;
pub(crate) use verdict::{Conclusion, Gaps, Verdict};

use crate::case::Language;
use crate::finding::{Accepted, Finding, Investigator, Sorter, Sorting};
use crate::outside::Examiner;
use crate::reduce::{Setting, Subject};

/// A compiler with this many distinct bugs needs no more of them, and the disk could not take them all.
const MOST_FINDINGS: usize = 1000;

/// How often the clock and the observer are attended to when no result comes.
const HEARTBEAT: Duration = Duration::from_millis(100);

/// Workers inherit the stack of the thread that forks them. This is a main thread's usual size.
const STACK_BYTES: usize = 8 << 20;

/// Takes the programs and the cases of a job, and reports on them unless the campaign is over first.
type Performer<'a> =
    dyn FnMut(Vec<(u64, Lineage)>, Range<u64>) -> anyhow::Result<Option<Report>> + 'a;

/// The failures whose findings this run could not save, by case and group, and why.
type Unsaved = BTreeMap<(u64, String), anyhow::Error>;

pub struct Campaign {
    pub plan: Plan,
    pub budget: Budget,
    pub jobs: usize,
}

/// When to stop. With none of these, only a [`Stop`] ends a campaign.
#[derive(Clone, Copy, Default)]
pub struct Budget {
    /// Of the whole campaign: every run, and every shard.
    pub cases: Option<u64>,
    /// Of this run.
    pub time: Option<Duration>,
    /// Besides those that are accepted.
    pub findings: Option<usize>,
}

/// Set from anywhere, a signal handler included, to end a campaign.
pub type Stop = Arc<AtomicBool>;

pub(crate) fn thread_pool(threads: usize) -> anyhow::Result<rayon::ThreadPool> {
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .stack_size(STACK_BYTES)
        .build()
        .context("cannot start threads")
}

fn break_if(is_done: bool) -> ControlFlow<()> {
    if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

impl Campaign {
    /// Findings go under `out`, which is created when first needed.
    pub fn run(&self, out: &Path, stop: &Stop) -> anyhow::Result<Summary> {
        let mut summary = Summary::default();
        let unsaved = self.resume(&mut summary, out, &Accepted::default(), stop, |_| ())?;
        unsaved.map_or(Ok(summary), Err)
    }

    /// Goes on from `summary`. `observe` is called often, and each time with a state that another run
    /// could go on from. If a finding could not be saved the run goes on, and this gives the reason.
    pub(crate) fn resume(
        &self,
        summary: &mut Summary,
        out: &Path,
        accepted: &Accepted,
        stop: &Stop,
        mut observe: impl FnMut(&Summary),
    ) -> anyhow::Result<Option<anyhow::Error>> {
        let (investigator, mut unsaved) = (self.investigator(out, stop), Unsaved::new());
        let mut sorter = Sorter::new(&self.plan.target, &investigator);
        let searched = self.search(summary, stop, |summary, busy| {
            self.work_off_backlog(
                summary,
                &investigator,
                &mut sorter,
                accepted,
                busy,
                &mut unsaved,
            )?;
            observe(summary);
            Ok(break_if(self.has_enough(&summary.findings, accepted)))
        });
        let has_met_budget =
            searched.is_ok() && !stop.load(Relaxed) && summary.findings.len() < MOST_FINDINGS;
        // A signal is how a run with no limit is meant to end.
        let is_endless = self.budget.cases.is_none() && self.budget.time.is_none();
        summary.is_finished = Some(has_met_budget || is_endless || self.has_all_cases(summary));
        summary.findings.iter().for_each(|finding| investigator.write_record(finding));
        searched.map(|()| unsaved.into_values().next().or(investigator.take_unsaved()))
    }

    fn has_all_cases(&self, summary: &Summary) -> bool {
        self.budget.cases.is_some_and(|goal| !self.plan.has_cases_in(summary.next_case..goal))
    }

    fn has_enough(&self, findings: &[Finding], accepted: &Accepted) -> bool {
        let new = findings.iter().filter(|finding| !accepted.has(finding)).count();
        findings.len() >= MOST_FINDINGS || self.budget.findings.is_some_and(|most| new >= most)
    }

    /// Counts each failure of a known bug, and makes a finding of each other one. What a stop, the
    /// budget or a full disk keeps it from finishing stays in the backlog, for the next run.
    fn work_off_backlog(
        &self,
        summary: &mut Summary,
        investigator: &Investigator<'_>,
        sorter: &mut Sorter<'_>,
        accepted: &Accepted,
        busy: &RwLock<()>,
        unsaved: &mut Unsaved,
    ) -> anyhow::Result<()> {
        let is_stopped = || investigator.setting.stop.load(Relaxed);
        let Summary { backlog, findings, .. } = summary;
        let mut waiting = 0;
        while let Some(failed) = backlog.get_mut(waiting) {
            let may_reduce = !is_stopped() && !self.has_enough(findings, accepted);
            let known = match failed.failure.edit {
                None => findings.iter().position(|known| known.is_of(&failed.failure)),
                Some(_) => match sorter.sort(failed, findings, accepted, may_reduce, busy)? {
                    Sorting::Repeat(group) => {
                        findings.iter().position(|known| known.group == group)
                    }
                    Sorting::New(case) => {
                        *failed = *case;
                        None
                    }
                    Sorting::Unsorted => {
                        waiting += 1;
                        continue;
                    }
                },
            };
            let is_cut_short = |known: &Finding| known.interrupted && known.case == failed.case;
            let key = || (failed.case, failed.failure.group());
            let is_finished = match known {
                Some(index) if !is_cut_short(&findings[index]) => {
                    findings[index].count += 1;
                    true
                }
                _ if is_stopped() || unsaved.contains_key(&key()) => false,
                None if self.has_enough(findings, accepted) => false,
                _ => {
                    // Reduction gets every core.
                    let _paused = busy.write();
                    let finding = match &self.plan.target {
                        Target::Outside(outside) => outside.investigate(investigator, failed),
                        _ => investigator.investigate(failed),
                    }?;
                    unsaved.extend(investigator.take_unsaved().map(|error| (key(), error)));
                    let interrupted = is_stopped() || unsaved.contains_key(&key());
                    sorter.learn(&finding);
                    match findings.iter_mut().find(|known| known.group == finding.group) {
                        // A pass that is not deterministic can reduce to one bug and then to another.
                        Some(earlier) if known.is_none() => earlier.count += 1,
                        Some(earlier) => {
                            *earlier = Finding { count: earlier.count, interrupted, ..finding }
                        }
                        None => findings.push(Finding { interrupted, ..finding }),
                    }
                    !interrupted
                }
            };
            if is_finished {
                backlog.remove(waiting);
            } else {
                waiting += 1;
            }
        }
        Ok(())
    }

    /// What ran until the first failure, and that failure, as it came.
    pub fn first_failure(&self, stop: &Stop) -> anyhow::Result<(Counts, Option<FailedCase>)> {
        let mut summary = Summary::default();
        self.search(&mut summary, stop, |summary, _| Ok(break_if(!summary.backlog.is_empty())))?;
        Ok((summary.counts, summary.backlog.into_iter().next()))
    }

    pub fn investigator<'a>(&'a self, out: &'a Path, stop: &'a Stop) -> Investigator<'a> {
        let subject = Subject { passes: &self.plan.passes, plants: self.plan.plants };
        Investigator {
            subject,
            setting: Setting { language: Language::Ssa, jobs: self.jobs, stop },
            seed: Some(self.plan.seed),
            out,
            unsaved: Default::default(),
        }
    }

    /// Adds each job's report to `summary`, in order. `attend` is called first, after each, and now and then
    /// between. No job starts while it holds the lock that it is given.
    fn search(
        &self,
        summary: &mut Summary,
        stop: &Stop,
        mut attend: impl FnMut(&mut Summary, &RwLock<()>) -> anyhow::Result<ControlFlow<()>>,
    ) -> anyhow::Result<()> {
        let (first_case, mut clock) = (summary.next_case, Clock::start(summary));
        let (next_job, over, busy) = (AtomicU64::new(0), AtomicBool::new(false), RwLock::new(()));
        let is_over = || over.load(Relaxed) || stop.load(Relaxed);
        let steering = Steering::new(&self.plan.generator.odds, self.plan.focus().is_some());
        let pool = Pool::new(
            &summary.corpus,
            self.plan.nth_job_from(first_case, 0) / u64::from(self.plan.shard.count),
        );
        let lineage = |program: u64| {
            let guidance = steering.guidance(program, is_over)?;
            Some((
                program,
                pool.adopt(&self.plan, program, self.plan.lineage(program, &guidance), is_over)?,
            ))
        };
        summary.goal = self.budget.cases;
        // Until the run ends this is what is saved, and so it is what a killed one leaves.
        summary.is_finished = Some(self.has_all_cases(summary));
        if first_case == 0 {
            summary.roll = self.plan.roll.clone();
        }
        if attend(summary, &busy)?.is_break() {
            return Ok(());
        }
        let (sender, receiver) = mpsc::channel();
        let searched = thread_pool(self.jobs)?.in_place_scope(|scope| {
            let (next_job, is_over, busy, lineage) = (&next_job, &is_over, &busy, &lineage);
            scope.spawn_broadcast(move |_, _| {
                let mut perform = self.performer(is_over);
                while busy.read().is_ok()
                    && let nth = next_job.fetch_add(1, Relaxed)
                    && let Some((programs, cases)) = self.job(first_case, nth)
                    && let Some(programs) = programs.map(lineage).collect()
                    && let Some(result) = perform(programs, cases).transpose()
                    && sender.send((nth, result)).is_ok()
                {}
            });
            let result = self.in_order(receiver, is_over, |done| {
                clock.tick(
                    summary,
                    done.as_ref().map_or(Duration::ZERO, |(_, report)| report.cpu_time),
                );
                if let Some((nth, mut report)) = done
                    && let Some((programs, cases)) = self.job(first_case, nth)
                {
                    steering.learn(programs.end, std::mem::take(&mut report.harvest));
                    summary.absorb(programs.start, report);
                    summary.next_case = cases.end;
                    pool.advance(&summary.corpus);
                }
                attend(summary, busy)
            });
            over.store(true, Relaxed);
            result
        });
        clock.tick(summary, Duration::ZERO);
        searched
    }

    /// The programs and the cases of this run's `nth` job, as far as the budget goes.
    fn job(&self, first_case: u64, nth: u64) -> Option<(Range<u64>, Range<u64>)> {
        let (programs, cases) = self.plan.job(self.plan.nth_job_from(first_case, nth));
        let cases =
            cases.start.max(first_case)..cases.end.min(self.budget.cases.unwrap_or(u64::MAX));
        (!cases.is_empty()).then(|| (programs.start..programs.end.min(cases.end), cases))
    }

    /// What one thread does with each job. It gives nothing if the campaign is over first.
    fn performer<'a>(&'a self, is_over: &'a (impl Fn() -> bool + Sync)) -> Box<Performer<'a>> {
        if let Target::Outside(outside) = &self.plan.target {
            let mut examiner = Examiner::new(outside, is_over);
            return Box::new(move |programs, _| examiner.perform(&self.plan, programs));
        }
        let mut supervisor = Supervisor::new(&self.plan);
        Box::new(move |mut programs, cases| {
            let (program, lineage) = programs.swap_remove(0);
            supervisor.run(&Job { program, lineage, cases }, is_over)
        })
    }

    /// `record` gets each report with the number of its job, and nothing now and then.
    fn in_order(
        &self,
        results: mpsc::Receiver<(u64, anyhow::Result<Report>)>,
        is_over: impl Fn() -> bool,
        mut record: impl FnMut(Option<(u64, Report)>) -> anyhow::Result<ControlFlow<()>>,
    ) -> anyhow::Result<()> {
        let (start, mut early, mut next_job) = (Instant::now(), BTreeMap::new(), 0);
        while !is_over() && self.budget.time.is_none_or(|time| start.elapsed() < time) {
            let done = early.remove_entry(&next_job);
            if done.is_some() {
                next_job += 1;
            } else {
                match results.recv_timeout(HEARTBEAT) {
                    Ok((job, result)) => early.insert(job, result?),
                    Err(mpsc::RecvTimeoutError::Timeout) => None,
                    Err(mpsc::RecvTimeoutError::Disconnected) => break,
                };
            }
            if record(done)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "it is the one test that `cargo mutants` runs"]
    fn a_short_campaign_is_clean() {
        let budget = Budget { cases: Some(2000), ..Budget::default() };
        let campaign = Campaign { plan: Plan::new(1), budget, jobs: 1 };
        let (_, failed) = campaign.first_failure(&Stop::default()).unwrap();
        assert_eq!(failed.map(|failed| failed.failure.title()), None);
    }
}
