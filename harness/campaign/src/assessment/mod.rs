//! Gives a campaign its verdict.
//!
//! A campaign with no findings is clean only if it did all that was asked, judged every change, and saw enough
//! changes to mean something. Otherwise it is inconclusive, and the assessment says why.

mod text;

use std::collections::{BTreeMap, BTreeSet};

use indicatif::HumanCount;
use phizz_subjects::CoverageKind;
use phizz_subjects::pipeline::rewrite_kinds_of;
use phizz_support::wording::counted;
use serde::Serialize;

use crate::finding::{Accepted, Finding};
use crate::job::Counts;
use crate::plan::{NotRun, Settings};
use crate::summary::Summary;

/// For a clean verdict, a pass has to change this many cases.
const FEWEST_CHANGES: u64 = 10;
/// It also has to change this share of them, or else plenty.
const LEAST_PERCENT_CHANGED: u64 = 5;
const PLENTY_OF_CHANGES: u64 = 500;

/// What a campaign has shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Clean,
    Findings,
    /// There is no finding, but too little was run, changed or judged for that to mean anything.
    Inconclusive,
}

/// What a merged campaign lacks.
#[derive(Default, Serialize)]
pub struct Gaps {
    #[serde(skip)]
    pub is_of_a_merge: bool,
    pub missing_shards: Vec<u32>,
    /// Shards that are empty, were cut short, or ended before the largest `--cases` that any was given.
    pub unfinished_shards: Vec<u32>,
    /// Whether the shards of a check ran on different builds of its pass.
    #[serde(skip)]
    pub has_mixed_builds: bool,
}

#[derive(Serialize)]
pub struct Assessment<'a> {
    pub verdict: Verdict,
    /// Why it is inconclusive.
    pub reason: Option<String>,
    /// The pass that a check is of.
    pub pass: Option<&'a str>,
    /// The command that runs that pass, if it is an outside one.
    command: Option<&'a str>,
    /// The command before a patch, if the check is of that patch.
    before: Option<&'a str>,
    #[serde(skip)]
    runs_programs: bool,
    seed: u64,
    /// How many cases short of `--cases` it stopped. A shard is judged when it is merged.
    cases_left: u64,
    #[serde(flatten)]
    pub counts: Counts,
    /// How many of the functions of `--from` ran as they are written, and those that did not.
    functions_run: u64,
    not_run: Vec<NotRun>,
    /// How many coverage points of each kind were reached.
    pub coverage: BTreeMap<CoverageKind, u64>,
    /// How many programs a guided campaign has kept.
    corpus: usize,
    #[serde(flatten)]
    gaps: Gaps,
    cpu_seconds: f64,
    pub seconds: f64,
    pub findings: Vec<&'a Finding>,
    /// The findings that were known, which fail nothing.
    pub accepted: Vec<&'a Finding>,
    /// Warnings about accepted entries that name only a pass.
    #[serde(skip)]
    pub caveats: BTreeSet<String>,
}

impl<'a> Assessment<'a> {
    pub fn new(
        settings: &'a Settings,
        summary: &'a Summary,
        accepted: &Accepted,
        gaps: Gaps,
    ) -> Assessment<'a> {
        let (mut counts, pass) = (summary.counts.clone(), settings.check.as_deref());
        // A pass or a rewrite that never ran is worth seeing.
        let passes = if pass.is_none() { settings.passes() } else { Vec::new() };
        for name in passes.iter().map(|pass| pass.name).chain(pass) {
            counts.passes.entry(name.to_owned()).or_default();
        }
        for (_, kind) in rewrite_kinds_of(&passes).into_iter().filter(|_| pass.is_none()) {
            counts.rewrites.entry(kind.to_owned()).or_default();
        }
        let mut coverage = BTreeMap::from(CoverageKind::ALL.map(|kind| (kind, 0)));
        summary
            .coverage
            .keys()
            .for_each(|reached| *coverage.entry(reached.kind()).or_default() += 1);
        let caveats =
            summary.findings.iter().filter_map(|finding| accepted.caveat(finding)).collect();
        let (accepted, findings): (Vec<&Finding>, Vec<&Finding>) =
            summary.findings.iter().partition(|finding| accepted.has(finding));
        let cases_left = summary
            .goal
            .filter(|_| settings.shards == 1)
            .map_or(0, |goal| goal.saturating_sub(counts.cases));
        let is_whole = settings.shards == 1 || gaps.is_of_a_merge;
        let (functions_run, not_run) =
            (summary.attendance.ran(), summary.attendance.absentees(is_whole));
        let none_ran = (is_whole && functions_run == 0 && !not_run.is_empty())
            .then(|| "none of the functions of --from ran".to_owned());
        let reason = (gaps.described())
            .or_else(|| unfinished(summary, cases_left))
            .or_else(|| unseen(&counts))
            .or(none_ran)
            .or_else(|| settings.before.as_ref().and_then(|_| untouched(&counts)))
            .or_else(|| too_little(&counts, pass))
            .filter(|_| findings.is_empty());
        let verdict = match (&findings[..], &reason) {
            ([], None) => Verdict::Clean,
            ([], Some(_)) => Verdict::Inconclusive,
            _ => Verdict::Findings,
        };
        let [cpu_seconds, seconds] = [summary.cpu_seconds, summary.seconds]
            .map(|seconds| (seconds * 1000.0).round() / 1000.0);
        Assessment {
            verdict,
            reason,
            pass,
            command: settings.command.as_deref(),
            before: settings.before.as_deref(),
            runs_programs: settings.runs_programs,
            seed: settings.seed,
            cases_left,
            counts,
            functions_run,
            not_run,
            coverage,
            corpus: summary.corpus.len(),
            gaps,
            cpu_seconds,
            seconds,
            findings,
            accepted,
            caveats,
        }
    }
}

impl Gaps {
    pub fn described(&self) -> Option<String> {
        let sentence = |(shards, state): (&[u32], &str)| {
            let numbers = shards.iter().map(u32::to_string).collect::<Vec<String>>().join(", ");
            (!shards.is_empty()).then(|| {
                if shards.len() == 1 {
                    format!("shard {numbers} is {state}")
                } else {
                    format!("shards {numbers} are {state}")
                }
            })
        };
        let sentences =
            [(&self.missing_shards[..], "missing"), (&self.unfinished_shards, "unfinished")]
                .into_iter()
                .filter_map(sentence);
        let mixed = self
            .has_mixed_builds
            .then(|| "the shards checked different builds of the pass".to_owned());
        sentences.chain(mixed).reduce(|first, second| format!("{first}, and {second}"))
    }
}

/// Says how a campaign falls short of what it was asked to do, if it does.
fn unfinished(summary: &Summary, cases_left: u64) -> Option<String> {
    if !summary.is_finished.unwrap_or(cases_left == 0) {
        let cases = counted(summary.counts.cases, "case");
        return Some(format!("its run is unfinished after {cases}"));
    }
    let failures = summary.backlog.len() as u64;
    (failures > 0).then(|| format!("it ended before looking into {}", counted(failures, "failure")))
}

/// Says so if any change could not be judged. A bug may be in just that part, however small it is.
fn unseen(counts: &Counts) -> Option<String> {
    let cases = counted(counts.cases, "case");
    let [unsupported, unjudged] = [counts.unsupported, counts.unjudged].map(HumanCount);
    if counts.unsupported > 0 {
        return Some(format!("the pass's output is unsupported in {unsupported} of {cases}"));
    }
    (counts.unjudged > 0).then(|| {
        format!("the pass changed {unjudged} of {cases} in which no run was decided and nothing was proved")
    })
}

/// Says so if no case has reached a patch.
fn untouched(counts: &Counts) -> Option<String> {
    let cases = counted(counts.cases, "case");
    counts.passes.values().all(|pass| pass.changed == 0).then(|| {
        format!("the two commands differ on none of {cases}; give --from the patch's own tests")
    })
}

/// Says so if too little was compared or changed for a clean verdict to mean anything.
fn too_little(counts: &Counts, pass: Option<&str>) -> Option<String> {
    let cases = counted(counts.cases, "case");
    if counts.comparisons == 0 {
        return Some("nothing was compared".to_owned());
    }
    if counts.undecided > counts.comparisons {
        return Some(format!(
            "{} of {} decided nothing",
            HumanCount(counts.undecided),
            counted(counts.undecided + counts.comparisons, "run")
        ));
    }
    let changed = counts.passes[pass?].changed;
    if changed == 0 {
        return Some(format!("the pass changed none of {cases}"));
    }
    let is_rare =
        changed < PLENTY_OF_CHANGES && 100 * changed < LEAST_PERCENT_CHANGED * counts.cases;
    let advice = "give it more, or programs that it changes with --from";
    (changed < FEWEST_CHANGES || is_rare)
        .then(|| format!("the pass changed only {changed} of {cases}; {advice}"))
}
