//! Decides which job to hand out next, and holds a job back until all that it depends on is recorded.
//!
//! Steering learns from every program of a check, whichever shard has it. So until steering settles, a shard
//! also *rehearses* the other shards' jobs: it runs them only for their feedback. Every shard then steers
//! alike, and merged shards have the very programs that one run would.

use std::collections::VecDeque;

use super::Campaign;
use crate::job::Job;
use crate::plan::{Plan, cases_of, job_of};
use crate::summary::Summary;

/// About this many programs are handed out ahead, so that one slow job leaves no core idle.
const PROGRAMS_AHEAD: u64 = 16_384;

pub(super) struct Schedule<'a> {
    plan: &'a Plan,
    /// The first case that has not been handed out or skipped, and the first that is past the budget.
    next_case: u64,
    end: u64,
    /// The number and the first case of each job that is handed out and not yet recorded.
    pending: VecDeque<(u64, u64)>,
    most_pending: usize,
}

impl<'a> Schedule<'a> {
    pub(super) fn new(
        Campaign { plan, budget, jobs }: &'a Campaign,
        summary: &Summary,
    ) -> Schedule<'a> {
        Schedule {
            plan,
            next_case: summary.next_case,
            end: budget.cases.unwrap_or(u64::MAX),
            pending: VecDeque::new(),
            most_pending: (4 * jobs).max((PROGRAMS_AHEAD / plan.shape().most_programs) as usize),
        }
    }

    /// Gives the next job, unless it has to wait or there is none left.
    pub(super) fn next(&mut self, summary: &Summary) -> Option<Job> {
        let (plan, shape, steering) = (self.plan, self.plan.shape(), &summary.steering);
        if self.pending.len() >= self.most_pending || !plan.has_cases_in(self.next_case..self.end) {
            return None;
        }
        let program = self.next_case / shape.cases_per_program;
        let is_learning = plan.focus().is_some() && !steering.is_settled();
        let number = if is_learning {
            job_of(shape, program)
        } else {
            plan.shard.next_owned(job_of(shape, program))
        };
        let (is_own, oldest) = (plan.shard.owns(number), self.pending.front());
        let breeds = plan.is_guided && is_own;
        let lacks_corpus = breeds
            && oldest
                .is_some_and(|&(oldest, _)| plan.shard.place_of(oldest) < plan.horizon(number));
        if lacks_corpus || is_learning && !steering.is_ready_for(program) {
            return None;
        }
        let cases = cases_of(shape, number);
        let cases = cases.start.max(self.next_case)..cases.end.min(self.end);
        self.next_case = cases.end;
        self.pending.push_back((number, cases.start));
        let mut job = Job::new(plan, cases, steering, if breeds { &summary.corpus } else { &[] });
        job.is_recorded = is_own;
        Some(job)
    }

    /// The first case of the job that has to be recorded next. There is none once the campaign is done.
    pub(super) fn awaited(&self) -> Option<u64> {
        self.pending.front().map(|&(_, first_case)| first_case)
    }

    /// Notes that the awaited job has been recorded.
    pub(super) fn tick_off(&mut self) {
        self.pending.pop_front();
    }
}
