//! Keeps one worker going, and turns its deaths into findings.

use anyhow::{Context, anyhow};
use phizz_sandbox::{Reply, Worker};

use super::Plan;
use super::job::{self, FailedCase, Job, Report, Request};
use crate::check::{Checker, Failure, stage};

/// What a worker may allocate. A case needs a few megabytes.
pub(crate) const WORKER_MEMORY: u64 = 512 << 20;

pub(super) struct Supervisor<'a> {
    plan: &'a Plan,
    worker: Option<Worker<Request, Result<Report, String>>>,
}

/// Why there is no report.
enum Unfinished {
    Cancelled,
    Broken(anyhow::Error),
}

impl<'a> Supervisor<'a> {
    pub(super) fn new(plan: &'a Plan) -> Supervisor<'a> {
        Supervisor { plan, worker: None }
    }

    /// The report on `job`, unless `cancelled` says to give up first.
    pub(super) fn run(
        &mut self,
        job: &Job,
        cancelled: &impl Fn() -> bool,
    ) -> anyhow::Result<Option<Report>> {
        match self.complete(job, cancelled) {
            Ok(report) => Ok(Some(report)),
            Err(Unfinished::Cancelled) => Ok(None),
            Err(Unfinished::Broken(error)) => Err(error),
        }
    }

    fn complete(&mut self, job: &Job, cancelled: &impl Fn() -> bool) -> Result<Report, Unfinished> {
        if let Ok(report) =
            self.ask(Request::Check { job: job.clone(), cranelift: true }, cancelled)?
        {
            return Ok(report);
        }
        // A death takes the whole report with it, so each case goes again, alone.
        let mut whole = Report::default();
        let mut died_again = false;
        for case in job.cases.clone() {
            let job = Job { program: job.program, cases: case..case + 1 };
            let mut reply =
                self.ask(Request::Check { job: job.clone(), cranelift: true }, cancelled)?;
            died_again |= reply.is_err();
            if let Err(failure) = &reply
                && failure.stage == stage::CRANELIFT
            {
                whole.failures.extend(self.describe(&job, failure.clone(), cancelled)?.failures);
                reply =
                    self.ask(Request::Check { job: job.clone(), cranelift: false }, cancelled)?;
            }
            let report = reply.or_else(|failure| self.describe(&job, failure, cancelled))?;
            whole.counts.add(&report.counts);
            whole.failures.extend(report.failures);
        }
        whole.counts.unexplained_deaths += u64::from(!died_again);
        Ok(whole)
    }

    /// A report on the one case of `job`, which kills workers with `failure`.
    fn describe(
        &mut self,
        job: &Job,
        failure: Failure,
        cancelled: &impl Fn() -> bool,
    ) -> Result<Report, Unfinished> {
        let described =
            self.ask(Request::Describe { job: job.clone(), failure: failure.clone() }, cancelled)?;
        Ok(described.unwrap_or_else(|_| {
            let failed = FailedCase { case: job.cases.start, failure, text: None, instructions: 0 };
            let mut report = Report { failures: vec![failed], ..Report::default() };
            report.counts.cases = 1;
            report
        }))
    }

    /// The worker's report, or how it died.
    fn ask(
        &mut self,
        request: Request,
        cancelled: &impl Fn() -> bool,
    ) -> Result<Result<Report, Failure>, Unfinished> {
        if cancelled() {
            return Err(Unfinished::Cancelled);
        }
        let mut worker =
            self.worker.take().map_or_else(|| self.spawn(), Ok).map_err(Unfinished::Broken)?;
        match worker.call(&request, cancelled) {
            Reply::Answered(answer) => {
                self.worker = Some(worker);
                answer.map(Ok).map_err(|message| Unfinished::Broken(anyhow!(message)))
            }
            Reply::Died(death) => Ok(Err(Failure::died(&death))),
            Reply::Cancelled => Err(Unfinished::Cancelled),
        }
    }

    fn spawn(&self) -> anyhow::Result<Worker<Request, Result<Report, String>>> {
        let (plan, mut checker) = (self.plan, None);
        let handler = move |request, progress: &_| {
            job::perform(plan, checker.get_or_insert_with(Checker::default), request, progress)
        };
        Worker::spawn(WORKER_MEMORY, handler).context("cannot start a worker process")
    }
}
