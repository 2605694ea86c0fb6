//! Keeps one worker going, and turns its deaths into findings.

use phizz_process::Progress;

use crate::check::{Checker, Failure, Isolated, Problem, WORKER_MEMORY, stage};
use super::Plan;
use super::job::{FailedCase, Job, Report, Request, self};



type Work<'a> = Box<dyn Fn(&mut Checker, Request, &Progress) -> Result<Report, Problem> + 'a>;

pub(super) struct Supervisor<'a> {
    worker: Isolated<Request, Report, Work<'a>>,
}

/// Why there is no report.
enum Unfinished {
    Cancelled,
    Broken(anyhow::Error),
}

impl<'a> Supervisor<'a> {
    pub(super) fn new(plan: &'a Plan) -> Supervisor<'a> {
        let work: Work<'a> =
            Box::new(|checker, request, progress| job::perform(plan, checker, request, progress));
        Supervisor { worker: Isolated::new(WORKER_MEMORY, plan.plants, work) }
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
            let job = Job { cases: case..case + 1, ..job.clone() };
            let mut reply =
                self.ask(Request::Check { job: job.clone(), cranelift: true }, cancelled)?;
            died_again |= reply.is_err();
            // Cranelift's death is a finding, and must not hide one of our own pipeline.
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
            whole.traits.extend(report.traits);
            whole.turns.extend(report.turns);
            // The harvest is dropped: steering should not breed from a program that kills.
            whole.cpu_time += report.cpu_time;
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
            let failed = FailedCase { case: job.cases.start, failure, files: Vec::new() };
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
        self.worker
            .ask(&request, cancelled)
            .map_err(Unfinished::Broken)?
            .ok_or(Unfinished::Cancelled)
    }
}
