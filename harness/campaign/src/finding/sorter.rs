//! Sorts a check's wrong results into bugs, when the pass does not say which rewrite it made.
//!
//! A bug is known by the [`Diff`] of its reduced case, but reducing every failure would take hours. So there are
//! three steps:
//!
//! 1. If all that the pass changed is what known bugs change, the failure is a repeat.
//! 2. Otherwise the case runs again without the operations that those bugs need. If it still fails, it is reduced.
//! 3. If it now passes, it is probably a repeat. Some of these are reduced too, but fewer and fewer as long as
//!    they turn out to be repeats.
//!
//! While every finding is accepted, a wrong guess would make the check clean. So then a failure is left
//! unreduced only if it has a known bug's edit, and was seen to pass without that bug's operations.
//!
//! Failures come in order of their number, and no clock is asked. So the findings do not depend on the number
//! of jobs.

use std::collections::{BTreeMap, BTreeSet};

use phizz_case::{CaseFile, Diff, Failure, Language, Reduction};
use phizz_ir::Op;
use serde::{Deserialize, Serialize};

use super::disarm::disarm;
use super::written::Narrowed;
use super::{Accepted, Finding, by_edit};
use crate::failed_case::FailedCase;
use crate::inquiry::Inquiry;

/// An edit of no more changes than this is about one rewrite's.
const SMALL_EDIT: usize = 6;

/// It is saved with the summary, so that a campaign which is resumed sorts as an undisturbed one does.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Sorter {
    known: Vec<Known>,
    patience: BTreeMap<Suspicion, Patience>,
    /// The small edits of failures that have been reduced.
    tried: BTreeSet<Diff>,
    /// The group that the last reduction came to.
    latest: Option<String>,
}

/// A reduced failure. One bug may have several, which differ in what its group leaves out.
#[derive(Clone, Serialize, Deserialize)]
struct Known {
    stage: String,
    site: String,
    edit: Diff,
    group: String,
}

pub(crate) enum Sorting {
    /// The failure belongs to the finding with this group.
    Repeat(String),
    /// This case should become a finding. It may be the given one with a known bug taken out.
    New(Box<FailedCase>),
    /// Only a reduction could tell, and the run is ending.
    Unsorted,
}

/// Why a failure may be of a new bug.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Suspicion {
    /// It does not need what the known bugs need.
    Unexplained,
    /// It does, but the pass did something else with that.
    OtherEdit,
    /// It has a known edit among others, and cannot be run without that.
    Untested,
    /// It has a known edit and little more, in a combination that is new.
    NewCombination,
    /// It has a known edit among others.
    Slight,
}

/// How the failures with one kind of suspicion have turned out.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Patience {
    /// How many were reduced, and turned out to be repeats.
    repeats: u32,
    skipped_since: u64,
}

/// Ends the reduction of a case that has come to the bug with this group.
#[derive(Debug, thiserror::Error)]
#[error("a repeat of {0}")]
struct Recognized(String);

impl Suspicion {
    /// After so many repeats, the gap between reductions starts to double.
    fn repeats_allowed(self) -> u32 {
        match self {
            Suspicion::Unexplained => 32,
            Suspicion::OtherEdit | Suspicion::Untested | Suspicion::NewCombination => 8,
            Suspicion::Slight => 0,
        }
    }

    /// Whether the failure has a known edit, and goes away without it.
    fn has_been_tested(self) -> bool {
        matches!(self, Suspicion::NewCombination | Suspicion::Slight)
    }
}

impl Known {
    /// A wrong value can become poison later on, so a bug with no site of its own may show at any.
    fn may_explain(&self, failure: &Failure) -> bool {
        self.stage == failure.stage && (self.site.is_empty() || self.site == failure.site)
    }

    fn is_part_of(&self, failure: &Failure) -> bool {
        self.may_explain(failure)
            && failure.edit.as_ref().is_some_and(|edit| edit.includes(&self.edit))
    }
}

impl Sorter {
    /// Remembers how a reduced case of `group` fails.
    pub(crate) fn learn(&mut self, Failure { stage, site, edit, .. }: Failure, group: &str) {
        self.latest = Some(group.to_owned());
        let is_new = |edit: &Diff| {
            self.known
                .iter()
                .all(|known| (&known.stage, &known.site, &known.edit) != (&stage, &site, edit))
        };
        if let Some(edit) = edit.filter(is_new) {
            self.known.push(Known { stage, site, edit, group: group.to_owned() });
        }
    }

    /// It changes only when the answer is a repeat, so a failure can be sorted again after an interruption.
    pub(crate) fn sort(
        &mut self,
        inquiry: Inquiry<'_>,
        failed: &FailedCase,
        findings: &[Finding],
        accepted: &Accepted,
        may_reduce: bool,
    ) -> anyhow::Result<Sorting> {
        if let Some(group) = self.recognize(&failed.failure) {
            return Ok(Sorting::Repeat(group));
        } else if !may_reduce {
            return Ok(Sorting::Unsorted);
        } else if self.latest.is_none() {
            return Ok(Sorting::New(Box::new(failed.clone())));
        }
        let (case, failure, suspicion, presumed) = if failed.fault().is_some() {
            let (suspicion, presumed) = self.weigh_untested(&failed.failure);
            (None, failed.failure.clone(), suspicion, presumed)
        } else {
            let passes = &inquiry.subject.description().passes;
            let case = CaseFile::parse_with(&failed.files[0].1, Language::Ssa, passes)?;
            let (case, failure, suspicion, presumed) =
                self.weigh(inquiry, case, failed.failure.clone())?;
            (Some(case), failure, suspicion, presumed)
        };
        if inquiry.is_stopped() {
            return Ok(Sorting::Unsorted);
        } else if let Some(group) = self.recognize(&failure) {
            return Ok(Sorting::Repeat(group));
        }
        let patience = self.patience.entry(suspicion).or_default();
        let (repeats, doublings) =
            (patience.repeats, patience.repeats.saturating_sub(suspicion.repeats_allowed()));
        let may_guess =
            suspicion.has_been_tested() || findings.iter().any(|finding| !accepted.has(finding));
        if may_guess && patience.skipped_since + 1 < 2_u64.saturating_pow(doublings) {
            patience.skipped_since += 1;
            return Ok(Sorting::Repeat(presumed));
        }

        let reduction = match (&case, failed.fault()) {
            (Some(case), _) => self.reduce(inquiry, case, &failure),
            (None, fault) => Narrowed::of(fault.expect("it has no other case"), inquiry)
                .map(|narrowed| narrowed.reduction()),
        };
        let group = match reduction {
            _ if inquiry.is_stopped() => return Ok(Sorting::Unsorted),
            Err(error) => error.downcast::<Recognized>()?.0,
            Ok(reduction) => {
                let (group, reduced) = by_edit(&failure, &reduction);
                if findings.iter().all(|finding| finding.group != group) {
                    let lesser = case.map(|case| FailedCase::new(failed.case, failure, case));
                    return Ok(Sorting::New(Box::new(lesser.unwrap_or_else(|| failed.clone()))));
                }
                self.learn(reduced, &group);
                group
            }
        };
        self.patience.insert(suspicion, Patience { repeats: repeats + 1, skipped_since: 0 });
        self.tried.extend(failure.edit.filter(|edit| edit.size() <= SMALL_EDIT));
        self.latest = Some(group.clone());
        Ok(Sorting::Repeat(group))
    }

    /// The group of a known bug, if the pass did nothing that known bugs do not account for.
    fn recognize(&self, failure: &Failure) -> Option<String> {
        let parts = Vec::from_iter(self.known.iter().filter(|known| known.is_part_of(failure)));
        let edits = Vec::from_iter(parts.iter().map(|part| &part.edit));
        let same_site = parts.iter().find(|part| part.site == failure.site)?;
        failure.edit.as_ref()?.is_only(&edits).then(|| same_site.group.clone())
    }

    /// Tries the case without the operations that known bugs need. It gives the case and the failure to go
    /// on with, why those may be a new bug, and the likeliest group if they are not.
    fn weigh(
        &self,
        inquiry: Inquiry<'_>,
        case: CaseFile,
        failure: Failure,
    ) -> anyhow::Result<(CaseFile, Failure, Suspicion, String)> {
        let mut rest = inquiry.subject.description().dialect.as_given(&case)?;
        let suspects = Vec::from_iter(self.known.iter().filter(|known| {
            known.is_part_of(&failure)
                || known.may_explain(&failure) && rest.module.ops().any(|op| known.edit.needs(op))
        }));
        let likest = suspects.iter().find(|known| known.is_part_of(&failure));
        let Some(presumed) = likest.or(suspects.first()).map(|known| known.group.clone()) else {
            return Ok((
                case,
                failure,
                Suspicion::Unexplained,
                self.latest.clone().unwrap_or_default(),
            ));
        };

        let is_trigger = |op: Op| suspects.iter().any(|known| known.edit.needs(op));
        // Another bug may show only on another input.
        let inputs = failure.input.iter().chain(case.runs.iter().map(|(input, _)| input));
        let calls = inputs.filter_map(|input| input.translated(&rest.module));
        let (mut inputs, mut passes_without) = (calls.map(|(_, input)| input).collect(), false);
        if disarm(&mut rest.module, &mut inputs, is_trigger) {
            rest.runs = inputs.into_iter().map(|input| (input, None)).collect();
            if let Some(other) = wrong_result(inquiry, &rest, &failure)? {
                return Ok((rest, other, Suspicion::Unexplained, presumed));
            }
            passes_without = true;
        }
        let is_new = |edit: &Diff| edit.size() <= SMALL_EDIT && !self.tried.contains(edit);
        let suspicion = match likest {
            None => Suspicion::OtherEdit,
            Some(_) if !passes_without => Suspicion::Untested,
            Some(_) if failure.edit.as_ref().is_some_and(is_new) => Suspicion::NewCombination,
            Some(_) => Suspicion::Slight,
        };
        Ok((case, failure, suspicion, presumed))
    }

    /// The user's own text cannot be run without some of its operations, so only its edit can be weighed.
    fn weigh_untested(&self, failure: &Failure) -> (Suspicion, String) {
        match self.known.iter().find(|known| known.is_part_of(failure)) {
            Some(known) => (Suspicion::Untested, known.group.clone()),
            None => (Suspicion::Unexplained, self.latest.clone().unwrap_or_default()),
        }
    }

    /// Ends with the error [`Recognized`] as soon as the case comes to a known bug.
    fn reduce(
        &self,
        inquiry: Inquiry<'_>,
        case: &CaseFile,
        failure: &Failure,
    ) -> anyhow::Result<Reduction> {
        inquiry.reduce(case, failure, &mut |smaller, _| {
            let group = wrong_result(inquiry, smaller, failure)?
                .and_then(|failure| self.recognize(&failure));
            group.map_or(Ok(()), |group| Err(Recognized(group).into()))
        })
    }
}

/// Gives the wrong result that `case` has, if it has one in the same stage as `earlier`.
fn wrong_result(
    inquiry: Inquiry<'_>,
    case: &CaseFile,
    earlier: &Failure,
) -> anyhow::Result<Option<Failure>> {
    let failures = inquiry.failures(case, Some(earlier))?;
    Ok(failures
        .into_iter()
        .find(|failure| failure.stage == earlier.stage && failure.edit.is_some()))
}
