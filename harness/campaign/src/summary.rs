//! Everything that a campaign, or one shard of it, has come to. Another run can go on from it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use phizz_process::cpu_time;
use phizz_subjects::CoveragePoint;
use serde::{Deserialize, Serialize};

use crate::failed_case::FailedCase;
use crate::finding::{Finding, Sorter};
use crate::job::{Counts, Job, JobReport, ProgramReport};
use crate::plan::{Attendance, Kept, MOST_KEPT, Plan, Steering};

/// The history is thinned when it has this many moments, and grows by half of that as the time doubles.
const MOST_MOMENTS: usize = 512;
const SHORTEST_STEP_SECONDS: f64 = 0.05;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Summary {
    pub counts: Counts,
    /// The findings are in order of their first case.
    pub findings: Vec<Finding>,
    /// The time of all its runs together.
    pub seconds: f64,
    pub cpu_seconds: f64,
    /// Every case of the shard before this one is counted, and no other.
    pub next_case: u64,
    /// For a check, the [build](crate::Campaign::build) of the pass that its cases ran on.
    #[serde(default)]
    pub build: Option<String>,
    /// What `--cases` last asked of the whole campaign.
    pub goal: Option<u64>,
    /// Whether its last run did all that was asked of it. Older records do not say.
    #[serde(default)]
    pub is_finished: Option<bool>,
    #[serde(default)]
    pub(crate) attendance: Attendance,
    #[serde(default)]
    pub(crate) steering: Steering,
    #[serde(default)]
    pub(crate) sorter: Sorter,
    /// Failures that have not been made into findings yet.
    pub(crate) backlog: Vec<FailedCase>,
    pub history: Vec<Moment>,
    /// For each point, the millisecond in which it was first reached.
    pub coverage: BTreeMap<CoveragePoint, u64>,
    pub corpus: Vec<Kept>,
}

/// After so many seconds, so many cases had run.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Moment(pub f64, pub u64);

/// Adds one run's time to that of the runs before it.
pub(crate) struct Clock {
    earlier_seconds: f64,
    earlier_cpu_seconds: f64,
    start: Instant,
    cpu_at_start: Duration,
    /// The system tells of a worker's time only once it has ended, and a run that is killed never learns it.
    reported_cpu: Duration,
}

impl Clock {
    pub(crate) fn start(summary: &Summary) -> Clock {
        Clock {
            earlier_seconds: summary.seconds,
            earlier_cpu_seconds: summary.cpu_seconds,
            start: Instant::now(),
            cpu_at_start: cpu_time(),
            reported_cpu: Duration::ZERO,
        }
    }

    pub(crate) fn tick(&mut self, summary: &mut Summary, reported_cpu: Duration) {
        self.reported_cpu += reported_cpu;
        let add = |earlier: f64, time: Duration| {
            ((earlier + time.as_secs_f64()) * 1000.0).round() / 1000.0
        };
        summary.seconds = add(self.earlier_seconds, self.start.elapsed());
        summary.cpu_seconds =
            add(self.earlier_cpu_seconds, self.reported_cpu.max(cpu_time() - self.cpu_at_start));
    }
}

impl Summary {
    /// Takes in the report on the next job. Only steering learns from a job that is not to be recorded.
    pub(crate) fn absorb(&mut self, plan: &Plan, job: &Job, mut report: JobReport) {
        self.next_case = job.cases.end;
        if plan.focus().is_some() {
            let feedback = report.programs.iter_mut().filter_map(|program| program.feedback.take());
            feedback.for_each(|feedback| self.steering.learn(feedback));
            self.steering
                .advance_to(self.next_case / plan.shape().cases_per_program, &plan.generator.odds);
        }
        if job.is_recorded {
            report.programs.into_iter().for_each(|program| self.absorb_program(plan, program));
            self.counts.add(&report.counts);
            self.backlog.extend(report.failures);
            self.extend_history();
        }
    }

    fn absorb_program(
        &mut self,
        plan: &Plan,
        ProgramReport { number, coverage, texts, status, .. }: ProgramReport,
    ) {
        let (known, millis) = (self.coverage.len(), (self.seconds * 1000.0) as u64);
        for point in coverage {
            self.coverage.entry(point).or_insert(millis);
        }
        for text in texts.into_iter().filter(|_| self.coverage.len() > known) {
            let kept = Kept::new(text, Some(number));
            // A mutant may be its parent again, and a budget can end a run in the middle of a program.
            if self.corpus.len() < MOST_KEPT && self.corpus.iter().all(|it| it.hash != kept.hash) {
                self.corpus.push(kept);
            }
        }
        if let Some((index, status)) = plan.turn_of(number).zip(status) {
            self.attendance.record(index, status);
        }
    }

    fn extend_history(&mut self) {
        let step = (self.seconds / (MOST_MOMENTS / 2) as f64).max(SHORTEST_STEP_SECONDS);
        if self.seconds >= self.history.last().map_or(0.0, |moment| moment.0) + step {
            self.history.push(Moment(self.seconds, self.counts.cases));
        }
        if self.history.len() == MOST_MOMENTS {
            self.history = self.history.iter().copied().skip(1).step_by(2).collect();
        }
    }

    /// Makes it ready for a run of `plan`. A guided campaign's corpus starts with the user's own programs.
    pub fn prepare_for(&mut self, plan: &Plan) {
        if self.next_case == 0 {
            self.attendance = plan.attendance.clone();
        }
        for file in plan.files.iter().filter(|_| plan.is_guided) {
            let kept = Kept::new(file.text(), None);
            if self.corpus.iter().all(|known| known.text != kept.text) {
                self.corpus.insert(self.corpus.partition_point(Kept::is_a_file), kept);
            }
        }
    }

    /// Whether its last run is still going, was killed, or was stopped short of `--cases` and `--time`.
    pub fn is_cut_short(&self) -> bool {
        self.is_finished == Some(false)
    }

    /// Estimates how many cases had run after so many seconds.
    pub fn cases_at(&self, seconds: f64) -> f64 {
        let next = self.history.partition_point(|moment| moment.0 < seconds);
        let Moment(start, before) =
            next.checked_sub(1).map_or(Moment(0.0, 0), |index| self.history[index]);
        let Moment(end, after) =
            self.history.get(next).copied().unwrap_or(Moment(self.seconds, self.counts.cases));
        let share = if seconds < end { (seconds - start) / (end - start) } else { 1.0 };
        before as f64 + share * after.saturating_sub(before) as f64
    }

    /// Adds up `shards`, as if one process had run all of their cases.
    pub fn of_all<'a>(shards: impl IntoIterator<Item = &'a Summary>) -> Summary {
        let (mut whole, mut findings) = (Summary::default(), Vec::new());
        for shard in shards {
            whole.counts.add(&shard.counts);
            whole.goal = whole.goal.max(shard.goal);
            whole.is_finished = whole.is_finished.into_iter().chain(shard.is_finished).min();
            whole.attendance.add(&shard.attendance);
            whole.backlog.extend_from_slice(&shard.backlog);
            (whole.seconds, whole.cpu_seconds) =
                (whole.seconds.max(shard.seconds), whole.cpu_seconds + shard.cpu_seconds);
            for (&reached, &millis) in &shard.coverage {
                whole
                    .coverage
                    .entry(reached)
                    .and_modify(|first| *first = millis.min(*first))
                    .or_insert(millis);
            }
            whole.corpus.extend_from_slice(&shard.corpus);
            findings.extend(&shard.findings);
        }
        whole.corpus.sort_by_key(|kept| kept.hash);
        whole.corpus.dedup_by_key(|kept| kept.hash);
        findings.sort_by_key(|finding: &&Finding| finding.case);
        for finding in findings {
            match whole.findings.iter_mut().find(|known| known.group == finding.group) {
                Some(known) => known.count += finding.count,
                None => whole.findings.push(finding.clone()),
            }
        }
        whole
    }
}
