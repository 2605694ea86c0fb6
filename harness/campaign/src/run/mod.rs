//! Runs a campaign: hands out jobs to a worker on each core, and records their reports in order.
//!
//! A report is held back until all earlier ones are in. So the summary never depends on how the work was
//! shared, and at any moment it is a state from which another run can go on.

mod backlog;
mod minimize;
mod restart;
mod schedule;

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, RwLock, mpsc};
use std::time::{Duration, Instant};

use backlog::Clerk;
use phizz_case::Language;
use phizz_process::{Stop, thread_pool};
use phizz_reduce::ReduceOptions;
use schedule::Schedule;

use crate::failed_case::FailedCase;
use crate::finding::{Accepted, Finding, Investigator};
use crate::inquiry::Inquiry;
use crate::job::{Counts, Job, JobReport, Supervisor};
use crate::plan::Plan;
use crate::summary::{Clock, Summary};

/// A compiler with this many distinct bugs needs no more of them, and the disk could not take them all.
const MOST_FINDINGS: usize = 1000;

/// How often the clock and the observer are attended to when no report comes.
const HEARTBEAT: Duration = Duration::from_millis(100);

pub struct Campaign {
    pub plan: Plan,
    pub budget: Budget,
    pub jobs: usize,
}

/// Says when to stop. With none of these limits, only a [`Stop`] ends a campaign.
#[derive(Clone, Copy, Default)]
pub struct Budget {
    /// The cases of the whole campaign, over all its runs and shards.
    pub cases: Option<u64>,
    /// The time of this run alone.
    pub time: Option<Duration>,
    /// Accepted findings do not count toward this.
    pub findings: Option<usize>,
}

impl Budget {
    fn has_enough(&self, findings: &[Finding], accepted: &Accepted) -> bool {
        let new = || findings.iter().filter(|finding| !accepted.has(finding)).count();
        findings.len() >= MOST_FINDINGS || self.findings.is_some_and(|most| new() >= most)
    }
}

fn break_if(is_done: bool) -> ControlFlow<()> {
    if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

impl Campaign {
    /// Runs the campaign from its start. Findings go under `out`, which is made when it is first needed.
    pub fn run(&self, out: &Path, stop: &Stop) -> anyhow::Result<Summary> {
        let mut summary = Summary::default();
        summary.prepare_for(&self.plan);
        let unsaved = self.resume(&mut summary, out, &Accepted::default(), stop, |_| ())?;
        unsaved.map_or(Ok(summary), Err)
    }

    /// Goes on from `summary`. `observe` is called often, and each time with a state that another run
    /// could go on from. If a finding cannot be saved the run goes on, and this gives the reason at the end.
    pub fn resume(
        &self,
        summary: &mut Summary,
        out: &Path,
        accepted: &Accepted,
        stop: &Stop,
        mut observe: impl FnMut(&Summary),
    ) -> anyhow::Result<Option<anyhow::Error>> {
        let investigator = Investigator::new(self.inquiry(stop), Some(self.plan.seed), out);
        let mut clerk = Clerk::new(investigator, self.budget, accepted);
        let searched = self.search(summary, stop, |summary| {
            clerk.work_off_backlog(summary, &mut observe)?;
            Ok(break_if(self.budget.has_enough(&summary.findings, accepted)))
        });
        let has_met_budget = searched.is_ok()
            && !stop.load(Relaxed)
            && !self.budget.has_enough(&summary.findings, accepted);
        // A signal is how a run with no limit is meant to end.
        let is_endless = self.budget.cases.is_none() && self.budget.time.is_none();
        summary.is_finished = Some(has_met_budget || is_endless || self.has_all_cases(summary));
        let unsaved = clerk.finish(&summary.findings);
        searched.map(|()| unsaved)
    }

    /// Runs until a case fails, or `most_cpu` is used up. It gives the counts so far, and that case as it came.
    pub fn first_failure(
        &self,
        most_cpu: Option<Duration>,
        stop: &Stop,
    ) -> anyhow::Result<(Counts, Option<FailedCase>)> {
        let mut summary = Summary::default();
        summary.prepare_for(&self.plan);
        self.search(&mut summary, stop, |summary| {
            let is_spent = most_cpu.is_some_and(|most| summary.cpu_seconds >= most.as_secs_f64());
            Ok(break_if(is_spent || !summary.backlog.is_empty()))
        })?;
        Ok((summary.counts, summary.backlog.into_iter().next()))
    }

    pub fn inquiry<'a>(&'a self, stop: &'a Stop) -> Inquiry<'a> {
        let options = ReduceOptions { language: Language::Ssa, jobs: self.jobs, stop };
        Inquiry { subject: &*self.plan.subject, options }
    }

    fn has_all_cases(&self, summary: &Summary) -> bool {
        self.budget.cases.is_some_and(|goal| !self.plan.has_cases_in(summary.next_case..goal))
    }

    /// Adds each job's report to `summary`, in order. `attend` is called first, after each report, and now
    /// and then in between.
    fn search(
        &self,
        summary: &mut Summary,
        stop: &Stop,
        mut attend: impl FnMut(&mut Summary) -> anyhow::Result<ControlFlow<()>>,
    ) -> anyhow::Result<()> {
        let mut clock = Clock::start(summary);
        summary.goal = self.budget.cases;
        // Until the run ends this is what is saved, and so it is what a killed run leaves.
        summary.is_finished = Some(self.has_all_cases(summary));
        if attend(summary)?.is_break() {
            return Ok(());
        }
        let (start, mut schedule) = (Instant::now(), Schedule::new(self, summary));
        let searched = self.with_workers(stop, |workers| {
            let mut early: BTreeMap<u64, (Job, JobReport)> = BTreeMap::new();
            while !stop.load(Relaxed) && self.budget.time.is_none_or(|time| start.elapsed() < time)
            {
                std::iter::from_fn(|| schedule.next(summary))
                    .try_for_each(|job| workers.jobs.send(job))?;
                let Some(awaited) = schedule.awaited() else { break };
                if let Some((job, report)) = early.remove(&awaited) {
                    clock.tick(summary, report.cpu_time);
                    summary.absorb(&self.plan, &job, report);
                    schedule.tick_off();
                } else if let Ok(done) = workers.reports.recv_timeout(HEARTBEAT) {
                    let (job, report) = done?;
                    early.insert(job.cases.start, (job, report));
                } else {
                    clock.tick(summary, Duration::ZERO);
                }
                // Reducing a failure gets every core.
                let _paused = (!summary.backlog.is_empty()).then(|| workers.pause.write());
                if attend(summary)?.is_break() {
                    break;
                }
            }
            Ok(())
        });
        clock.tick(summary, Duration::ZERO);
        searched
    }

    /// Starts a thread with a worker process for each of the campaign's jobs, and ends them when `work`
    /// returns.
    fn with_workers<T>(
        &self,
        stop: &Stop,
        work: impl FnOnce(&Workers<'_>) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let ((jobs, queue), (sender, reports)) = (mpsc::channel::<Job>(), mpsc::channel());
        let (queue, pause, is_over) = (Mutex::new(queue), RwLock::new(()), AtomicBool::new(false));
        let take_job = || queue.lock().ok()?.recv().ok().filter(|_| pause.read().is_ok());
        let is_cancelled = || is_over.load(Relaxed) || stop.load(Relaxed);
        thread_pool(self.jobs)?.in_place_scope(|scope| {
            scope.spawn_broadcast(|_, _| {
                let mut supervisor = Supervisor::new(&self.plan, &is_cancelled);
                while let Some(job) = take_job()
                    && let Some(report) = supervisor.run(&job).transpose()
                    && sender.send(report.map(|report| (job, report))).is_ok()
                {}
            });
            let result = work(&Workers { jobs, reports, pause: &pause });
            is_over.store(true, Relaxed);
            result
        })
    }
}

/// The threads that run jobs, as the thread that hands them out sees them.
struct Workers<'a> {
    jobs: mpsc::Sender<Job>,
    reports: mpsc::Receiver<anyhow::Result<(Job, JobReport)>>,
    /// No job starts while this is locked for writing.
    pause: &'a RwLock<()>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "it is the one test that `cargo mutants` runs"]
    fn a_short_campaign_is_clean() {
        let budget = Budget { cases: Some(2000), ..Budget::default() };
        let campaign = Campaign { plan: Plan::new(1), budget, jobs: 1 };
        let (_, failed) = campaign.first_failure(None, &Stop::default()).unwrap();
        assert_eq!(failed.map(|failed| failed.failure.title()), None);
    }
}
