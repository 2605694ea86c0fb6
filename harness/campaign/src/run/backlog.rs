//! Works through the failures that jobs have reported. A failure of a known bug is counted, and any other
//! becomes a finding.
//!
//! A stop, the budget or a full disk can keep that from finishing. The failure then stays in the backlog,
//! and the next run takes it up.

use std::collections::BTreeMap;

use super::Budget;
use crate::failed_case::FailedCase;
use crate::finding::{Accepted, Finding, Investigator, Sorter, Sorting};
use crate::summary::Summary;

pub(super) struct Clerk<'a> {
    investigator: Investigator<'a>,
    budget: Budget,
    accepted: &'a Accepted,
    /// The failures whose findings this run could not save, by case and group, and the reason for each.
    unsaved: BTreeMap<(u64, String), anyhow::Error>,
}

impl<'a> Clerk<'a> {
    pub(super) fn new(
        investigator: Investigator<'a>,
        budget: Budget,
        accepted: &'a Accepted,
    ) -> Clerk<'a> {
        Clerk { investigator, budget, accepted, unsaved: BTreeMap::new() }
    }

    /// A reduction can take minutes, so `observe` is called before each failure as well as at the end.
    pub(super) fn work_off_backlog(
        &mut self,
        summary: &mut Summary,
        observe: &mut impl FnMut(&Summary),
    ) -> anyhow::Result<()> {
        let mut waiting = 0;
        observe(summary);
        while waiting < summary.backlog.len() && !self.investigator.inquiry.is_stopped() {
            let Summary { backlog, findings, sorter, .. } = summary;
            if self.settle(&mut backlog[waiting], findings, sorter)? {
                backlog.remove(waiting);
            } else {
                waiting += 1;
            }
            observe(summary);
        }
        Ok(())
    }

    /// Writes the final count of each finding, and gives the first reason why a file could not be saved.
    pub(super) fn finish(mut self, findings: &[Finding]) -> Option<anyhow::Error> {
        findings.iter().for_each(|finding| self.investigator.write_record(finding));
        self.unsaved.into_values().next().or(self.investigator.unsaved)
    }

    /// Deals with one failure, and says whether that is finished.
    fn settle(
        &mut self,
        failed: &mut FailedCase,
        findings: &mut Vec<Finding>,
        sorter: &mut Sorter,
    ) -> anyhow::Result<bool> {
        if self.unsaved.contains_key(&(failed.case, failed.failure.group())) {
            return Ok(false);
        }
        let is_cut_short = |finding: &Finding| {
            finding.interrupted
                && finding.case == failed.case
                && (failed.failure.edit.is_some() || finding.is_of(&failed.failure))
        };
        if let Some(index) = findings.iter().position(is_cut_short) {
            return self.investigate(failed, Some(index), findings, sorter);
        }
        let has_enough = self.budget.has_enough(findings, self.accepted);
        let group = match failed.failure.edit {
            None => failed.failure.group(),
            Some(_) => match sorter.sort(
                self.investigator.inquiry,
                failed,
                findings,
                self.accepted,
                !has_enough,
            )? {
                Sorting::Repeat(group) => group,
                Sorting::Unsorted => return Ok(false),
                Sorting::New(case) => {
                    *failed = *case;
                    return self.investigate(failed, None, findings, sorter);
                }
            },
        };
        match findings.iter_mut().find(|known| known.group == group) {
            Some(known) => known.count += 1,
            None if has_enough => return Ok(false),
            None => return self.investigate(failed, None, findings, sorter),
        }
        Ok(true)
    }

    /// Makes a finding of `failed`, in place of the one at `earlier` if an earlier attempt was cut short.
    fn investigate(
        &mut self,
        failed: &FailedCase,
        earlier: Option<usize>,
        findings: &mut Vec<Finding>,
        sorter: &mut Sorter,
    ) -> anyhow::Result<bool> {
        let (mut finding, reduced) = self.investigator.investigate(failed)?;
        let (is_stopped, unsaved) =
            (self.investigator.inquiry.is_stopped(), self.investigator.unsaved.take());
        let is_finished = !is_stopped && unsaved.is_none();
        self.unsaved.extend(unsaved.map(|error| ((failed.case, failed.failure.group()), error)));
        // A case that is only half reduced would teach a wrong edit.
        if let Some(reduced) = reduced.filter(|_| !is_stopped) {
            sorter.learn(reduced, &finding.group);
        }
        finding.interrupted = !is_finished;
        finding.count = earlier.map_or(1, |index| findings.remove(index).count);
        match findings.iter_mut().find(|known| known.group == finding.group) {
            // A pass that is not deterministic can reduce to one bug and then to another. The failure is
            // counted once it leaves the backlog.
            Some(known) => known.count += finding.count - u64::from(!is_finished),
            None => findings.insert(earlier.unwrap_or(findings.len()), finding),
        }
        Ok(is_finished)
    }
}
