//! A campaign: programs by number, checked on every core and recorded in order.
//!
//! Each thread has a worker process of its own and takes the next number. Results are held back
//! until all earlier ones are in, so what is reported never depends on how the work was shared.

mod counts;
mod job;
mod plan;
mod steering;
mod supervisor;
mod verdict;

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, RwLock, mpsc};
use std::time::{Duration, Instant};

use anyhow::Context;
pub(crate) use counts::Counts;
pub use job::FailedCase;
use job::Job;
pub(crate) use job::Report;
pub(crate) use plan::CASES_PER_PROGRAM;
pub use plan::{Plan, Proving, Target, Trial};
use steering::Steering;
pub(crate) use steering::{Harvest, Lineage};
use supervisor::Supervisor;
pub(crate) use verdict::{Conclusion, Verdict, counted};

use crate::case::Language;
use crate::finding::{Finding, Investigator};
use crate::outside::Examiner;
use crate::reduce::{Setting, Subject};

/// How often the clock and the observer are attended to when no result comes.
const HEARTBEAT: Duration = Duration::from_millis(100);

/// Workers inherit the stack of the thread that forks them. This is a main thread's usual size.
const STACK_BYTES: usize = 8 << 20;

type Performer<'a> =
    dyn FnMut(Vec<(u64, Lineage)>, Range<u64>) -> anyhow::Result<Option<Report>> + 'a;

pub struct Campaign {
    pub plan: Plan,
    pub budget: Budget,
    pub jobs: usize,
}

/// When to stop. With none of these, only a [`Stop`] ends a campaign.
#[derive(Clone, Copy, Default)]
pub struct Budget {
    pub cases: Option<u64>,
    pub time: Option<Duration>,
    pub findings: Option<usize>,
}

/// Set from anywhere, a signal handler included, to end a campaign.
pub type Stop = Arc<AtomicBool>;

#[derive(Default)]
pub struct Summary {
    pub counts: Counts,
    /// In order of their first case.
    pub findings: Vec<Finding>,
    pub elapsed: Duration,
}

pub(crate) fn thread_pool(threads: usize) -> anyhow::Result<rayon::ThreadPool> {
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .stack_size(STACK_BYTES)
        .build()
        .context("cannot start threads")
}

impl Campaign {
    /// Findings go under `out`, which is created when first needed. `observe` is called often, with
    /// everything so far.
    pub fn run(
        &self,
        out: &Path,
        stop: &Stop,
        mut observe: impl FnMut(&Summary),
    ) -> anyhow::Result<Summary> {
        let (investigator, start) = (self.investigator(out, stop), Instant::now());
        let is_full = |summary: &Summary| {
            self.budget.findings.is_some_and(|most| summary.findings.len() >= most)
        };
        let mut summary = Summary::default();
        let searched = self.search(stop, |report, busy| {
            summary.counts.add(&report.counts);
            for failed in report.failures {
                if let Some(known) =
                    summary.findings.iter_mut().find(|known| known.is_of(&failed.failure))
                {
                    known.count += 1;
                } else if !is_full(&summary) {
                    // Reduction gets every core.
                    let _paused = busy.write();
                    summary.findings.push(match &self.plan.target {
                        Target::Outside(outside) => outside.investigate(&investigator, &failed),
                        _ => investigator.investigate(&failed),
                    }?);
                }
            }
            summary.elapsed = start.elapsed();
            observe(&summary);
            Ok(if is_full(&summary) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        });
        let saved =
            summary.findings.iter().try_for_each(|finding| investigator.write_record(finding));
        searched.and(saved).map(|()| summary)
    }

    /// What ran until the first failure, and that failure, as it came.
    pub fn first_failure(&self, stop: &Stop) -> anyhow::Result<(Counts, Option<FailedCase>)> {
        let (mut counts, mut first) = (Counts::default(), None);
        self.search(stop, |report, _| {
            counts.add(&report.counts);
            first = report.failures.into_iter().next();
            Ok(if first.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok((counts, first))
    }

    pub fn investigator<'a>(&'a self, out: &'a Path, stop: &'a Stop) -> Investigator<'a> {
        let subject = Subject { passes: &self.plan.passes, plants: self.plan.plants };
        Investigator {
            subject,
            setting: Setting { language: Language::Ssa, jobs: self.jobs, stop },
            seed: self.plan.seed,
            out,
        }
    }

    /// Hands `record` each program's report in order, and an empty one now and then. No job starts while
    /// it holds the lock that it is given.
    fn search(
        &self,
        stop: &Stop,
        mut record: impl FnMut(Report, &RwLock<()>) -> anyhow::Result<ControlFlow<()>>,
    ) -> anyhow::Result<()> {
        let (next_job, over, busy) = (AtomicU64::new(0), AtomicBool::new(false), RwLock::new(()));
        let is_over = || over.load(Relaxed) || stop.load(Relaxed);
        let steering = Steering::new(&self.plan.generator.odds, self.plan.focus().is_some());
        let (sender, receiver) = mpsc::channel();
        thread_pool(self.jobs)?.in_place_scope(|scope| {
            let (next_job, is_over, busy, steering) = (&next_job, &is_over, &busy, &steering);
            scope.spawn_broadcast(move |_, _| {
                let mut perform = self.performer(is_over);
                while busy.read().is_ok()
                    && let job = next_job.fetch_add(1, Relaxed)
                    && let Some((programs, cases)) = self.job(job)
                    && let Some(guidance) = steering.guidance(programs.start, is_over)
                    && let programs = programs
                        .map(|program| (program, self.plan.lineage(program, &guidance)))
                        .collect()
                    && let Some(result) = perform(programs, cases).transpose()
                    && sender.send((job, result)).is_ok()
                {}
            });
            let result = self.in_order(receiver, is_over, |job, mut report| {
                job.into_iter().for_each(|job| {
                    steering.learn(self.plan.job(job).0.end, std::mem::take(&mut report.harvest))
                });
                record(report, busy)
            });
            over.store(true, Relaxed);
            result
        })
    }

    /// The programs and the cases of a job, as far as the budget goes.
    fn job(&self, job: u64) -> Option<(Range<u64>, Range<u64>)> {
        let (programs, cases) = self.plan.job(job);
        let cases = cases.start..cases.end.min(self.budget.cases.unwrap_or(u64::MAX));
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

    /// `record` is told which job each report is of, unless it is an empty one.
    fn in_order(
        &self,
        results: mpsc::Receiver<(u64, anyhow::Result<Report>)>,
        is_over: impl Fn() -> bool,
        mut record: impl FnMut(Option<u64>, Report) -> anyhow::Result<ControlFlow<()>>,
    ) -> anyhow::Result<()> {
        let (start, mut early, mut next_job) = (Instant::now(), BTreeMap::new(), 0);
        while !is_over() && self.budget.time.is_none_or(|time| start.elapsed() < time) {
            let (job, report) = match early.remove(&next_job) {
                Some(report) => {
                    next_job += 1;
                    (Some(next_job - 1), report)
                }
                None => {
                    match results.recv_timeout(HEARTBEAT) {
                        Ok((job, result)) => early.insert(job, result?),
                        Err(mpsc::RecvTimeoutError::Timeout) => None,
                        Err(mpsc::RecvTimeoutError::Disconnected) => break,
                    };
                    (None, Report::default())
                }
            };
            if record(job, report)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}
