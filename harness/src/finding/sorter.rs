//! Sorts a check's wrong results into bugs, where the pass has no rule to name.
//!
//! A bug goes by the [`Edit`] of its reduced case, but reducing every failure would take hours. So:
//!
//! 1. A failure whose whole edit is that of known bugs is a repeat.
//! 2. Any other is run again without the operations that those bugs need. If it still fails, it is reduced.
//! 3. If not, it is probably a repeat. Such failures are reduced too, ever more seldom as they prove to be.
//!
//! While every finding is accepted, a wrong guess would make the check clean. Then a failure goes unreduced
//! only if it has a known bug's edit, and was seen to pass without that bug's operations.
//!
//! A reduction ends as soon as the first of these holds. Failures come in order of their number, and no
//! clock is asked, so the findings do not depend on the number of jobs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::RwLock;
use std::sync::atomic::Ordering::Relaxed;

use phizz_ir::Op;

use super::disarm::disarm;
use super::{Accepted, Edit, Finding, Investigator, by_edit};
use crate::campaign::{FailedCase, Target, failed_case};
use crate::case::{CaseFile, Language};
use crate::check::Failure;
use crate::reduce::Reduction;

/// An edit of no more changes than this is about one rewrite's.
const SMALL_EDIT: usize = 6;

pub(crate) struct Sorter<'a> {
    target: &'a Target,
    investigator: &'a Investigator<'a>,
    known: Vec<Known>,
    patience: BTreeMap<Suspicion, Patience>,
    /// The small edits of failures that have been reduced.
    tried: BTreeSet<Edit>,
    /// The group that the last reduction came to.
    latest: String,
}

/// A reduced failure. One bug may have several, which differ in what its group leaves out.
struct Known {
    failure: Failure,
    edit: Edit,
    group: String,
}

pub(crate) enum Sorting {
    /// Of the finding with this group.
    Repeat(String),
    /// The case to make a finding of, which may be the given one without a known bug.
    New(Box<FailedCase>),
    /// It takes a reduction to tell, and there is to be no more of that.
    Unsorted,
}

/// Why a failure may be of a new bug.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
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
#[derive(Default)]
struct Patience {
    /// Those that were reduced, and were repeats.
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
        self.failure.stage == failure.stage
            && (self.failure.site.is_empty() || self.failure.site == failure.site)
    }

    fn is_part_of(&self, failure: &Failure) -> bool {
        self.may_explain(failure)
            && failure.edit.as_ref().is_some_and(|edit| edit.includes(&self.edit))
    }
}

impl<'a> Sorter<'a> {
    pub(crate) fn new(target: &'a Target, investigator: &'a Investigator<'a>) -> Sorter<'a> {
        Sorter {
            target,
            investigator,
            known: Vec::new(),
            patience: BTreeMap::new(),
            tried: BTreeSet::new(),
            latest: String::new(),
        }
    }

    pub(crate) fn learn(&mut self, finding: &Finding) {
        finding.reduced.iter().for_each(|failure| self.remember(failure, &finding.group));
    }

    fn remember(&mut self, failure: &Failure, group: &str) {
        self.latest = group.to_owned();
        let known = |edit| Known { failure: failure.clone(), edit, group: group.to_owned() };
        let is_new = |edit: &Edit| {
            let place = |own: &Failure| (&own.stage, &own.site) == (&failure.stage, &failure.site);
            !self.known.iter().any(|known| place(&known.failure) && known.edit == *edit)
        };
        let edit = failure.edit.clone().filter(is_new);
        self.known.extend(edit.map(known));
    }

    /// `findings` are those that it has learnt. No job starts while it holds `busy`.
    pub(crate) fn sort(
        &mut self,
        failed: &FailedCase,
        findings: &[Finding],
        accepted: &Accepted,
        may_reduce: bool,
        busy: &RwLock<()>,
    ) -> anyhow::Result<Sorting> {
        if let Some(group) = self.recognize(&failed.failure) {
            return Ok(Sorting::Repeat(group));
        } else if !may_reduce {
            return Ok(Sorting::Unsorted);
        } else if findings.iter().all(|finding| finding.reduced.is_none()) {
            return Ok(Sorting::New(Box::new(failed.clone())));
        }
        let passes = self.investigator.subject.passes;
        let case = CaseFile::parse_with(&failed.files[0].1, Language::Ssa, passes)?;
        let (case, failure, suspicion, presumed) = self.weigh(case, failed.failure.clone())?;
        if self.is_stopped() {
            return Ok(Sorting::Unsorted);
        } else if let Some(group) = self.recognize(&failure) {
            return Ok(Sorting::Repeat(group));
        }
        let patience = self.patience.entry(suspicion).or_default();
        let doublings = patience.repeats.saturating_sub(suspicion.repeats_allowed());
        patience.skipped_since += 1;
        let may_guess =
            suspicion.has_been_tested() || findings.iter().any(|finding| !accepted.has(finding));
        if may_guess && patience.skipped_since < 2_u64.saturating_pow(doublings) {
            return Ok(Sorting::Repeat(presumed));
        }
        patience.skipped_since = 0;
        self.tried.extend(failure.edit.clone().filter(|edit| edit.size() <= SMALL_EDIT));

        let reduced = {
            let _paused = busy.write();
            self.reduce(&case, &failure)
        };
        let group = match reduced {
            _ if self.is_stopped() => return Ok(Sorting::Unsorted),
            Err(error) => error.downcast::<Recognized>()?.0,
            Ok(reduction) => {
                let (group, reduced) = by_edit(&failure, &reduction);
                if findings.iter().all(|finding| finding.group != group) {
                    return Ok(Sorting::New(Box::new(failed_case(failed.case, failure, &case))));
                }
                self.remember(&reduced, &group);
                group
            }
        };
        self.patience.entry(suspicion).or_default().repeats += 1;
        self.latest.clone_from(&group);
        Ok(Sorting::Repeat(group))
    }

    fn is_stopped(&self) -> bool {
        self.investigator.setting.stop.load(Relaxed)
    }

    /// The group of a known bug, if the pass did nothing that known bugs do not account for.
    fn recognize(&self, failure: &Failure) -> Option<String> {
        let parts = Vec::from_iter(self.known.iter().filter(|known| known.is_part_of(failure)));
        let edits = Vec::from_iter(parts.iter().map(|part| &part.edit));
        let same_site = parts.iter().find(|part| part.failure.site == failure.site)?;
        failure.edit.as_ref()?.is_only(&edits).then(|| same_site.group.clone())
    }

    /// The case and the failure to go on with, why they may be of a new bug, and the likeliest group if not.
    fn weigh(
        &self,
        case: CaseFile,
        failure: Failure,
    ) -> anyhow::Result<(CaseFile, Failure, Suspicion, String)> {
        let mut rest = match self.target {
            Target::Outside(outside) => outside.as_given(&case)?,
            _ => CaseFile { source: None, ..case.clone() },
        };
        let suspects = Vec::from_iter(self.known.iter().filter(|known| {
            known.is_part_of(&failure)
                || known.may_explain(&failure) && rest.module.ops().any(|op| known.edit.needs(op))
        }));
        let likest = suspects.iter().find(|known| known.is_part_of(&failure));
        let Some(presumed) = likest.or(suspects.first()).map(|known| known.group.clone()) else {
            return Ok((case, failure, Suspicion::Unexplained, self.latest.clone()));
        };

        let is_trigger = |op: Op| suspects.iter().any(|known| known.edit.needs(op));
        // Another bug may show only on another input.
        let inputs = failure.input.iter().chain(case.runs.iter().map(|(input, _)| input));
        let calls = inputs.filter_map(|input| input.translated(&rest.module));
        let (mut inputs, mut passes_without) = (calls.map(|(_, input)| input).collect(), false);
        if disarm(&mut rest.module, &mut inputs, is_trigger) {
            rest.runs = inputs.into_iter().map(|input| (input, None)).collect();
            if let Some(other) = self.wrong_result(&mut rest, &failure.stage)? {
                return Ok((rest, other, Suspicion::Unexplained, presumed));
            }
            passes_without = true;
        }
        let is_new = |edit: &Edit| edit.size() <= SMALL_EDIT && !self.tried.contains(edit);
        let suspicion = match likest {
            None => Suspicion::OtherEdit,
            Some(_) if !passes_without => Suspicion::Untested,
            Some(_) if failure.edit.as_ref().is_some_and(is_new) => Suspicion::NewCombination,
            Some(_) => Suspicion::Slight,
        };
        Ok((case, failure, suspicion, presumed))
    }

    /// How `case` goes wrong when it is run, if it does. That is put down to `stage`.
    fn wrong_result(&self, case: &mut CaseFile, stage: &str) -> anyhow::Result<Option<Failure>> {
        let Investigator { subject, setting, .. } = self.investigator;
        let failure = match self.target {
            Target::Outside(outside) => outside.failure(case, setting.stop)?,
            _ => subject.failures(case, *setting)?.into_iter().find(|own| own.stage == stage),
        };
        let failure = failure.filter(|failure| failure.edit.is_some());
        Ok(failure.map(|failure| Failure { stage: stage.to_owned(), ..failure }))
    }

    /// The error is [`Recognized`] if the case comes to a known bug on the way.
    fn reduce(&self, case: &CaseFile, failure: &Failure) -> anyhow::Result<Reduction> {
        let Investigator { subject, setting, .. } = self.investigator;
        let improved = &mut |smaller: &CaseFile, _: &str| {
            let failure = self.wrong_result(&mut smaller.clone(), &failure.stage)?;
            let group = failure.and_then(|failure| self.recognize(&failure));
            group.map_or(Ok(()), |group| Err(Recognized(group).into()))
        };
        match self.target {
            Target::Outside(outside) => outside.reduce(case, failure, *setting, improved),
            _ => subject.reduce(case, failure, *setting, improved),
        }
    }
}
