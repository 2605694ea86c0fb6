//! Keeps one worker process going, and turns its deaths into failures.

use phizz_case::{Failure, Isolated, WORKER_MEMORY};
use phizz_process::Progress;

use super::{Job, JobReport, JobRunner, ProgramReport};
use crate::failed_case::FailedCase;
use crate::plan::Plan;

pub(crate) struct Supervisor<'a> {
    plan: &'a Plan,
    worker: Isolated<'a, (Job, Option<Failure>), JobReport>,
    is_cancelled: &'a dyn Fn() -> bool,
}

/// Ends a job whose campaign is over.
#[derive(Debug, thiserror::Error)]
#[error("the job was cancelled")]
struct Cancelled;

impl<'a> Supervisor<'a> {
    pub(crate) fn new(plan: &'a Plan, is_cancelled: &'a dyn Fn() -> bool) -> Supervisor<'a> {
        let start = move || {
            let mut runner = JobRunner::new(plan);
            move |(job, fatal): (Job, Option<Failure>), progress: &Progress| {
                runner.run(&job, fatal, progress)
            }
        };
        // A batch has all of its programs in memory at once.
        let memory = WORKER_MEMORY * (1 + u64::from(plan.shape().most_programs.ilog2()));
        Supervisor { plan, worker: Isolated::new(memory, start), is_cancelled }
    }

    /// Gives the report on `job`, or nothing if it is cancelled first.
    pub(crate) fn run(&mut self, job: &Job) -> anyhow::Result<Option<JobReport>> {
        let report =
            self.ask(job, None).and_then(|reply| reply.or_else(|_| self.run_each_case(job)));
        report.map(Some).or_else(|error| error.downcast().map(|Cancelled| None))
    }

    /// A death takes the whole report with it, so each case runs again alone.
    fn run_each_case(&mut self, job: &Job) -> anyhow::Result<JobReport> {
        let (mut whole, mut failed_again) = (JobReport::default(), false);
        for lineage in &job.programs {
            for case in job.cases_of(self.plan, lineage.number) {
                let mut job = Job {
                    cases: case..case + 1,
                    programs: vec![lineage.clone()],
                    is_a_retry: true,
                    ..*job
                };
                let mut reply = self.ask(&job, None)?;
                // Invalid IR may have killed a later pass, and is now seen before it can.
                failed_again |= !reply.as_ref().is_ok_and(|report| report.failures.is_empty());
                // The death of the second opinion is a finding, and must not hide one in the subject.
                if let Err(failure) = &reply
                    && self.plan.subject.description().second_opinion == Some(&failure.stage)
                {
                    whole.failures.extend(self.describe(&job, failure.clone())?.failures);
                    job.skips_second_opinion = true;
                    reply = self.ask(&job, None)?;
                }
                let report = reply.or_else(|failure| self.describe(&job, failure))?;
                whole.counts.add(&report.counts);
                whole.failures.extend(report.failures);
                whole.cpu_time += report.cpu_time;
                // Nothing should be bred from a program that may kill.
                let barren = |program: ProgramReport| ProgramReport {
                    texts: Vec::new(),
                    feedback: None,
                    ..program
                };
                whole.programs.extend(report.programs.into_iter().map(barren));
            }
        }
        whole.counts.unexplained_deaths += u64::from(!failed_again);
        Ok(whole)
    }

    /// Reports on the one case of `job`, which kills workers with `failure`, without testing it again.
    fn describe(&mut self, job: &Job, failure: Failure) -> anyhow::Result<JobReport> {
        Ok(self.ask(job, Some(failure.clone()))?.unwrap_or_else(|_| {
            let failed = FailedCase { case: job.cases.start, failure, files: Vec::new() };
            let mut report = JobReport { failures: vec![failed], ..JobReport::default() };
            report.counts.cases = 1;
            report
        }))
    }

    /// Gives the worker's report, or how it died.
    fn ask(
        &mut self,
        job: &Job,
        fatal: Option<Failure>,
    ) -> anyhow::Result<Result<JobReport, Failure>> {
        Ok(self.worker.ask_unless(&(job.clone(), fatal), self.is_cancelled)?.ok_or(Cancelled)?)
    }
}
