//! Decides whether a check goes on from its record, or starts again.
//!
//! People run a check, change their pass, and run the same command again. Going on from the record would then
//! give the verdict on the old pass. So a check goes on only while nothing shows that the pass has changed.

use std::hash::{Hash, Hasher};
use std::sync::atomic::Ordering::Relaxed;

use phizz_process::Stop;
use phizz_subjects::Proving;
use rustc_hash::FxHasher;

use super::Campaign;
use crate::finding::Accepted;
use crate::folder::Record;
use crate::job::{Job, Supervisor};
use crate::plan::{Plan, Settings, Steering, Turn, cases_of, job_of};
use crate::summary::Summary;

/// How many cases a build is sampled on.
const SAMPLED_CASES: u64 = 24;

impl Campaign {
    /// For a check, a digest that changes when its pass does. It covers the files that hold the pass. It also
    /// covers what the pass does to a few programs, since a library or an inner script may have changed.
    /// There is none if `stop` is set first.
    pub fn build(&self, stop: &Stop) -> anyhow::Result<Option<String>> {
        if self.plan.focus().is_none() {
            return Ok(None);
        }
        let mut hasher = FxHasher::default();
        for path in &self.plan.subject.description().files {
            std::fs::read(path).ok().hash(&mut hasher);
        }
        // A record from before these functions were given as text numbers its turns differently.
        for _ in self.plan.turns.iter().filter(|turn| matches!(turn, Turn::Written(_))) {
            hasher.write_u8(1);
        }
        let (plan, is_stopped) =
            (Plan::with_only(0, self.plan.subject.clone(), self.plan.generator.allowed), || {
                stop.load(Relaxed)
            });
        let plan = Plan { proving: Proving::Off, ..plan };
        let mut job = Job::new(&plan, 0..SAMPLED_CASES, &Steering::default(), &[]);
        job.is_recorded = false;
        let Some(report) = Supervisor::new(&plan, &is_stopped).run(&job)? else { return Ok(None) };
        report.programs.iter().for_each(|program| program.coverage.hash(&mut hasher));
        report.failures.iter().for_each(|failed| failed.case.hash(&mut hasher));
        report.counts.unsupported.hash(&mut hasher);
        Ok(Some(format!("{:016x}", hasher.finish())))
    }

    /// Says why the campaign should not go on from `record`, if it should not. `settings` and `build` are its own.
    pub fn reason_to_start_again(
        &self,
        settings: &Settings,
        build: Option<&str>,
        record: &Record,
        accepted: &Accepted,
        stop: &Stop,
    ) -> anyhow::Result<Option<&'static str>> {
        let stored = &record.settings;
        let is_same_check = settings.check.is_some() && stored.subject() == settings.subject();
        let Some(summary) = record
            .shards
            .get(&self.plan.shard.index)
            .filter(|_| is_same_check && !record.is_merged)
        else {
            return Ok(None);
        };
        if stored.ensure_same("", settings, "").is_err() {
            // A shard is one part of a larger campaign, so it cannot take new settings.
            let is_whole = stored.shards == 1 && settings.shards == 1;
            return Ok(is_whole.then_some("its settings are different"));
        } else if summary.next_case > 0 && summary.build.as_deref() != build {
            return Ok(Some("the pass may have changed"));
        }
        let has_run_all =
            self.has_all_cases(summary) && summary.backlog.is_empty() && !summary.is_cut_short();
        let has_enough = self.budget.has_enough(&summary.findings, accepted)
            && summary.findings.iter().all(|finding| !finding.interrupted);
        if has_run_all || has_enough {
            return Ok(Some("it had finished"));
        }
        for finding in summary.findings.iter().filter(|finding| !finding.flaky) {
            if self.now_passes(finding.case, summary, stop)? {
                return Ok(Some("one of its findings no longer fails"));
            }
        }
        Ok(None)
    }

    /// Runs `case` again: first alone, and then with the rest of its job, in case it fails only there.
    fn now_passes(&self, case: u64, summary: &Summary, stop: &Stop) -> anyhow::Result<bool> {
        let (plan, shape, is_stopped) = (&self.plan, self.plan.shape(), || stop.load(Relaxed));
        let mut supervisor = Supervisor::new(plan, &is_stopped);
        for cases in
            [case..case + 1, cases_of(shape, job_of(shape, case / shape.cases_per_program))]
        {
            let report =
                supervisor.run(&Job::new(plan, cases, &summary.steering, &summary.corpus))?;
            if report.is_none_or(|report| report.failures.iter().any(|failed| failed.case == case))
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
