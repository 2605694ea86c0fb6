//! A campaign: programs by number, checked on every core and recorded in order.
//!
//! Each thread has a worker process of its own and takes the next number. Results are held back
//! until all earlier ones are in, so what is reported never depends on how the work was shared.

mod counts;
mod findings;
mod job;
mod plan;
mod supervisor;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::Context;
pub(crate) use counts::Counts;
pub use findings::Finding;
use findings::Findings;
use job::{Job, Report};
pub(crate) use plan::CASES_PER_PROGRAM;
pub use plan::{Plan, Proving, Trial};
use supervisor::Supervisor;
pub(crate) use supervisor::WORKER_MEMORY;

/// How often the clock and the observer are attended to when no result comes.
const HEARTBEAT: Duration = Duration::from_millis(100);

/// Workers inherit the stack of the thread that forks them. This is a main thread's usual size.
const STACK_BYTES: usize = 8 << 20;

pub struct Campaign {
    pub plan: Plan,
    pub budget: Budget,
    pub jobs: usize,
    /// Where findings go. It is created when first needed.
    pub out: PathBuf,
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

impl Campaign {
    /// `observe` is called often, with everything so far.
    pub fn run(&self, stop: &Stop, mut observe: impl FnMut(&Summary)) -> anyhow::Result<Summary> {
        let pool =
            rayon::ThreadPoolBuilder::new().num_threads(self.jobs).stack_size(STACK_BYTES).build();
        let (next_program, over) = (AtomicU64::new(0), AtomicBool::new(false));
        let is_over = || over.load(Relaxed) || stop.load(Relaxed);
        let (sender, receiver) = mpsc::channel();
        pool.context("cannot start threads")?.in_place_scope(|scope| {
            let (next_program, is_over) = (&next_program, &is_over);
            scope.spawn_broadcast(move |_, _| {
                let mut supervisor = Supervisor::new(&self.plan);
                while let Some(job) = self.job(next_program.fetch_add(1, Relaxed))
                    && let Some(result) = supervisor.run(&job, is_over).transpose()
                    && sender.send((job.program, result)).is_ok()
                {}
            });
            let summary = self.record(receiver, is_over, &mut observe);
            over.store(true, Relaxed);
            summary
        })
    }

    fn job(&self, program: u64) -> Option<Job> {
        let first = program * CASES_PER_PROGRAM;
        let end = (first + CASES_PER_PROGRAM).min(self.budget.cases.unwrap_or(u64::MAX));
        (first < end).then_some(Job { program, cases: first..end })
    }

    fn record(
        &self,
        results: mpsc::Receiver<(u64, anyhow::Result<Report>)>,
        is_over: impl Fn() -> bool,
        observe: &mut impl FnMut(&Summary),
    ) -> anyhow::Result<Summary> {
        let start = Instant::now();
        let mut summary = Summary::default();
        let mut findings = Findings::new(&self.out, self.plan.seed, self.budget.findings);
        let (mut early, mut next_program) = (BTreeMap::new(), 0);
        while !is_over()
            && !findings.is_full(&summary.findings)
            && self.budget.time.is_none_or(|time| summary.elapsed < time)
        {
            match results.recv_timeout(HEARTBEAT) {
                Ok((program, result)) => early.insert(program, result?),
                Err(mpsc::RecvTimeoutError::Timeout) => None,
                Err(mpsc::RecvTimeoutError::Disconnected) => break,
            };
            while !findings.is_full(&summary.findings)
                && let Some(report) = early.remove(&next_program)
            {
                next_program += 1;
                summary.counts.add(&report.counts);
                report
                    .failures
                    .into_iter()
                    .try_for_each(|failed| findings.record(&mut summary.findings, failed))?;
            }
            summary.elapsed = start.elapsed();
            observe(&summary);
        }
        findings.write_counts(&summary.findings)?;
        Ok(summary)
    }
}
