//! All that a campaign, or one shard of it, has come to. It is enough to go on from.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use phizz_process::cpu_time;
use serde::{Deserialize, Serialize};

use crate::check::Trait;
use crate::finding::Finding;
use super::{Counts, FailedCase, Kept, Report, Roll};
use super::corpus::MOST_KEPT;




/// The history is thinned when it has this many moments, and grows by half of that as the time doubles.
const MOST_MOMENTS: usize = 512;
const SHORTEST_STEP_SECONDS: f64 = 0.05;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Summary {
    pub counts: Counts,
    /// In order of their first case.
    pub findings: Vec<Finding>,
    /// Over all its runs.
    pub(crate) seconds: f64,
    pub(crate) cpu_seconds: f64,
    /// Every case of the shard before this one is counted, and no other.
    pub(crate) next_case: u64,
    /// What `--cases` last asked of the whole campaign.
    pub(crate) goal: Option<u64>,
    /// Whether its last run did all that was asked of it. Older records do not say.
    #[serde(default)]
    pub(super) is_finished: Option<bool>,
    #[serde(default)]
    pub(super) roll: Roll,
    /// Failures that are counted and not yet findings, since the run ended first.
    pub(super) backlog: Vec<FailedCase>,
    pub(crate) history: Vec<Moment>,
    /// Each trait, and after how many milliseconds it was first reached.
    pub(crate) coverage: BTreeMap<Trait, u64>,
    pub(crate) corpus: Vec<Kept>,
}

/// After so many seconds, so many cases had run.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Moment(pub(crate) f64, pub(crate) u64);

/// Adds one run's time to that of the runs before it.
pub(super) struct Clock {
    earlier_seconds: f64,
    earlier_cpu_seconds: f64,
    start: Instant,
    cpu_at_start: Duration,
    /// The system tells of a worker's time only once it has ended, and a run that is killed never learns it.
    reported_cpu: Duration,
}

impl Clock {
    pub(super) fn start(summary: &Summary) -> Clock {
        Clock {
            earlier_seconds: summary.seconds,
            earlier_cpu_seconds: summary.cpu_seconds,
            start: Instant::now(),
            cpu_at_start: cpu_time(),
            reported_cpu: Duration::ZERO,
        }
    }

    pub(super) fn tick(&mut self, summary: &mut Summary, reported_cpu: Duration) {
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
    /// Takes in the report on the job that starts with `program`.
    pub(super) fn absorb(&mut self, program: u64, report: Report) {
        let (known, millis) = (self.coverage.len(), (self.seconds * 1000.0) as u64);
        for reached in report.traits {
            self.coverage.entry(reached).or_insert(millis);
        }
        let is_wanted = self.coverage.len() > known && self.corpus.len() < MOST_KEPT;
        let kept = report.text.filter(|_| is_wanted).map(|text| Kept::new(text, Some(program)));
        // A mutant may be its parent again, and a budget can end a run in the middle of a program.
        self.corpus
            .extend(kept.filter(|kept| self.corpus.iter().all(|known| known.hash != kept.hash)));
        self.counts.add(&report.counts);
        self.backlog.extend(report.failures);
        report.turns.into_iter().for_each(|(index, turn)| self.roll.record(index, turn));
        let step = (self.seconds / (MOST_MOMENTS / 2) as f64).max(SHORTEST_STEP_SECONDS);
        if self.seconds >= self.history.last().map_or(0.0, |moment| moment.0) + step {
            self.history.push(Moment(self.seconds, self.counts.cases));
        }
        if self.history.len() == MOST_MOMENTS {
            self.history = self.history.iter().copied().skip(1).step_by(2).collect();
        }
    }

    /// Puts the user's own programs before the rest of the corpus, unless they are there already.
    pub(crate) fn start_from(&mut self, texts: impl IntoIterator<Item = String>) {
        for kept in texts.into_iter().map(|text| Kept::new(text, None)) {
            if self.corpus.iter().all(|known| known.text != kept.text) {
                self.corpus
                    .insert(self.corpus.partition_point(|known| known.program.is_none()), kept);
            }
        }
    }

    /// Whether its last run is still going, was killed, or was stopped short of `--cases` and `--time`.
    pub(crate) fn is_cut_short(&self) -> bool {
        self.is_finished == Some(false)
    }

    /// How many cases had run by then.
    pub(crate) fn cases_at(&self, seconds: f64) -> f64 {
        let next = self.history.partition_point(|moment| moment.0 < seconds);
        let Moment(start, before) =
            next.checked_sub(1).map_or(Moment(0.0, 0), |index| self.history[index]);
        let Moment(end, after) =
            self.history.get(next).copied().unwrap_or(Moment(self.seconds, self.counts.cases));
        let share = if seconds < end { (seconds - start) / (end - start) } else { 1.0 };
        before as f64 + share * after.saturating_sub(before) as f64
    }

    /// What one process would have come to with the cases of all `shards`, which ran side by side.
    pub(crate) fn of_all<'a>(shards: impl IntoIterator<Item = &'a Summary>) -> Summary {
        let (mut whole, mut findings) = (Summary::default(), Vec::new());
        for shard in shards {
            whole.counts.add(&shard.counts);
            whole.goal = whole.goal.max(shard.goal);
            whole.is_finished = whole.is_finished.into_iter().chain(shard.is_finished).min();
            whole.roll.add(&shard.roll);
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
