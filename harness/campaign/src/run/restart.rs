//! Decides whether a check goes on from its record, or starts again.
//!
//! People run a check, change their pass, and run the same command again. Going on from the record would then
//! give the verdict on the old pass. So a check goes on only while nothing shows that the pass has changed.

use std::sync::atomic::Ordering::Relaxed;

use phizz_process::Stop;

use super::Campaign;
use crate::finding::Accepted;
use crate::folder::Record;
use crate::job::{Job, Supervisor};
use crate::plan::{Settings, cases_of, job_of};
use crate::summary::Summary;

impl Campaign {
    /// Says why the campaign should not go on from `record`, if it should not. `settings` are its own.
    pub fn reason_to_start_again(
        &self,
        settings: &Settings,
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
        // A shard is one part of a larger campaign, so it neither takes new settings nor repeats itself.
        let is_whole = stored.shards == 1 && settings.shards == 1;
        if stored.ensure_same("", settings, "").is_err() {
            return Ok(is_whole.then_some("its settings are different"));
        } else if stored.build != settings.build {
            return Ok(Some("the pass may have been rebuilt"));
        }
        let has_met_budget = self.has_all_cases(summary) && summary.backlog.is_empty()
            || self.budget.has_enough(&summary.findings, accepted);
        if is_whole
            && has_met_budget
            && !summary.is_cut_short()
            && summary.findings.iter().all(|finding| !finding.interrupted)
        {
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
