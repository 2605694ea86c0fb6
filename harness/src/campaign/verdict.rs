//! What a campaign says when it ends, for people and as JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Formatter};

use indicatif::HumanCount;
use serde::Serialize;

use super::roll::{self, Absentee};
use super::{Counts, Settings, Summary};
use crate::check::{Family, Verdicts};
use crate::finding::{Accepted, Finding};
use crate::pipeline::rules_of;
use crate::wording::{counted, percent};

/// For a clean verdict, a pass has to change this many cases.
const FEWEST_CHANGES: u64 = 10;
/// It also has to change this share of them, or else plenty.
const LEAST_PERCENT_CHANGED: u64 = 5;
const PLENTY_OF_CHANGES: u64 = 500;

/// What a campaign has shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Conclusion {
    Clean,
    Findings,
    Inconclusive,
}

/// What a merged campaign lacks.
#[derive(Default, Serialize)]
pub(crate) struct Gaps {
    #[serde(skip)]
    pub(crate) is_of_a_merge: bool,
    pub(crate) missing_shards: Vec<u32>,
    /// Those that are empty, were cut short, or ended before the largest `--cases` that any was given.
    pub(crate) unfinished_shards: Vec<u32>,
}

#[derive(Serialize)]
pub(crate) struct Verdict<'a> {
    #[serde(rename = "verdict")]
    pub(crate) conclusion: Conclusion,
    /// Why it is inconclusive.
    pub(crate) reason: Option<String>,
    /// The pass that a check is of.
    pub(crate) pass: Option<&'a str>,
    /// Its command, if it is an outside one.
    command: Option<&'a str>,
    seed: u64,
    /// How many cases short of `--cases` it stopped. A shard is judged when it is merged.
    cases_left: u64,
    #[serde(flatten)]
    pub(crate) counts: Counts,
    /// How many of the functions of `--from` ran as they are written, and those that did not.
    functions_run: u64,
    not_run: Vec<Absentee>,
    /// How many traits were reached.
    pub(crate) coverage: BTreeMap<Family, u64>,
    /// How many programs a guided campaign has kept.
    corpus: usize,
    #[serde(flatten)]
    gaps: Gaps,
    cpu_seconds: f64,
    pub(crate) seconds: f64,
    pub(crate) findings: Vec<&'a Finding>,
    /// The findings that were known, which fail nothing.
    pub(crate) accepted: Vec<&'a Finding>,
    /// Warnings about accepted entries that name only a pass.
    #[serde(skip)]
    pub(crate) caveats: BTreeSet<String>,
}

impl<'a> Verdict<'a> {
    pub(crate) fn new(
        settings: &'a Settings,
        summary: &'a Summary,
        accepted: &Accepted,
        gaps: Gaps,
    ) -> Verdict<'a> {
        let (mut counts, pass) = (summary.counts.clone(), settings.check.as_deref());
        // A pass or a rule that never ran is worth seeing.
        let passes = if pass.is_none() { settings.passes() } else { Vec::new() };
        for name in passes.iter().map(|pass| pass.name).chain(pass) {
            counts.passes.entry(name.to_owned()).or_default();
        }
        for (_, rule) in rules_of(&passes).into_iter().filter(|_| pass.is_none()) {
            counts.rules.entry(rule.to_owned()).or_default();
        }
        let mut coverage = BTreeMap::from(Family::ALL.map(|family| (family, 0)));
        summary
            .coverage
            .keys()
            .for_each(|reached| *coverage.entry(reached.family()).or_default() += 1);
        let caveats =
            summary.findings.iter().filter_map(|finding| accepted.caveat(finding)).collect();
        let (accepted, findings): (Vec<&Finding>, Vec<&Finding>) =
            summary.findings.iter().partition(|finding| accepted.has(finding));
        let cases_left = summary
            .goal
            .filter(|_| settings.shards == 1)
            .map_or(0, |goal| goal.saturating_sub(counts.cases));
        let is_whole = settings.shards == 1 || gaps.is_of_a_merge;
        let (functions_run, not_run) = (summary.roll.ran(), summary.roll.absentees(is_whole));
        let none_ran = (is_whole && functions_run == 0 && !not_run.is_empty())
            .then(|| "none of the functions of --from ran".to_owned());
        let reason = (gaps.described())
            .or_else(|| unfinished(summary, cases_left))
            .or_else(|| unseen(&counts))
            .or(none_ran)
            .or_else(|| too_little(&counts, pass))
            .filter(|_| findings.is_empty());
        let conclusion = match (&findings[..], &reason) {
            ([], None) => Conclusion::Clean,
            ([], Some(_)) => Conclusion::Inconclusive,
            _ => Conclusion::Findings,
        };
        let [cpu_seconds, seconds] = [summary.cpu_seconds, summary.seconds]
            .map(|seconds| (seconds * 1000.0).round() / 1000.0);
        Verdict {
            conclusion,
            reason,
            pass,
            command: settings.command.as_deref(),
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
    pub(crate) fn described(&self) -> Option<String> {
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
        sentences.reduce(|first, second| format!("{first}, and {second}"))
    }
}

/// How a campaign falls short of what it was asked to do.
fn unfinished(summary: &Summary, cases_left: u64) -> Option<String> {
    if !summary.is_finished.unwrap_or(cases_left == 0) {
        let cases = counted(summary.counts.cases, "case");
        return Some(format!("its run is unfinished after {cases}"));
    }
    let failures = summary.backlog.len() as u64;
    (failures > 0).then(|| format!("it ended before looking into {}", counted(failures, "failure")))
}

/// What the pass changed that could not be judged. A bug may be in just that part, however small.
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

/// Why what was judged is not enough.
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

impl Verdict<'_> {
    /// Its figures, each with a name. A row with none goes on from the one before.
    pub(crate) fn rows(&self) -> Vec<(&'static str, String)> {
        let (counts, mut rows) = (&self.counts, Vec::new());
        let mut row = |name: &'static str, value: String| rows.push((name, value));
        let rate = (counts.executed_instructions as f64 / self.cpu_seconds.max(0.001)) as u64;
        self.command.iter().for_each(|command| row("command", command.to_string()));
        row("seed", self.seed.to_string());
        row(
            "cases",
            format!(
                "{} of {}, {} iterating a loop",
                HumanCount(counts.cases),
                counted(counts.programs, "program"),
                percent(counts.looping_cases, counts.cases)
            ),
        );
        row(
            "instructions",
            format!(
                "{} a program, {} executed",
                counts.instructions / counts.cases.max(1),
                percent(counts.executed_instructions, counts.instructions)
            ),
        );
        row(
            "inputs",
            format!(
                "{} tried, {} discarded",
                HumanCount(counts.inputs),
                HumanCount(counts.discarded)
            ),
        );
        row(
            "comparisons",
            format!(
                "{} made, {} undecided",
                HumanCount(counts.comparisons),
                HumanCount(counts.undecided)
            ),
        );
        if let Some(changed) = self.pass.map(|pass| counts.passes[pass].changed) {
            row(
                "changed",
                format!(
                    "{} of {}, {}",
                    HumanCount(changed),
                    counted(counts.cases, "case"),
                    percent(changed, counts.cases)
                ),
            );
        }
        if counts.from_files > 0 {
            let (programs, functions) =
                (counted(counts.from_files, "program"), counted(self.functions_run, "function"));
            row("your files", format!("{programs}, as they are or mutated; {functions} ran"));
        }
        for (index, line) in roll::lines(&self.not_run).enumerate() {
            row(if index == 0 { "not run" } else { "" }, line);
        }
        if self.corpus > 0 {
            row(
                "corpus",
                format!(
                    "{} kept, {} bred",
                    counted(self.corpus as u64, "program"),
                    counted(counts.mutants, "mutant")
                ),
            );
        }
        if self.pass.is_none() {
            let families = self
                .coverage
                .iter()
                .map(|(family, &count)| format!("{} {}", HumanCount(count), family.name()));
            row("coverage", families.collect::<Vec<String>>().join(", "));
        }
        if counts.unsupported > 0 {
            row(
                "unsupported",
                format!(
                    "{}, {}",
                    counted(counts.unsupported, "case"),
                    percent(counts.unsupported, counts.cases)
                ),
            );
            counts.unsupported_examples.iter().for_each(|why| row("", why.clone()));
        }
        if let Some(first) = counts.first_unjudged {
            let cases = counted(counts.unjudged, "changed case");
            row("not judged", format!("{cases}, of which case {first} is the first"));
        }
        let proofs = [("move proofs", counts.proofs.moves), ("edit proofs", counts.proofs.edits)];
        // A check gives no verdict on the resolver, and so leaves out the moves.
        for (name, verdicts) in proofs.into_iter().skip(self.pass.is_some().into()) {
            let Verdicts { proved, refuted, bounded, unknown } = verdicts;
            let [proved, refuted, bounded, unknown] =
                [proved, refuted, bounded, unknown].map(HumanCount);
            row(
                name,
                format!("{proved} proved, {refuted} refuted, {bounded} bounded, {unknown} unknown"),
            );
        }
        row(
            "time",
            format!(
                "{:.1} s, {:.1} CPU-s, {} executed instructions a CPU-second",
                self.seconds,
                self.cpu_seconds,
                HumanCount(rate)
            ),
        );
        if counts.unexplained_deaths > 0 {
            row(
                "workers lost",
                format!(
                    "{}, on cases that then ran without trouble",
                    HumanCount(counts.unexplained_deaths)
                ),
            );
        }

        if self.cases_left > 0 {
            row("unfinished", format!("{} short of --cases", counted(self.cases_left, "case")));
        }
        self.gaps.described().into_iter().for_each(|gaps| row("shards", gaps));
        rows
    }

    /// In one line.
    pub(crate) fn headline(&self) -> String {
        let (counts, new) = (&self.counts, if self.accepted.is_empty() { "" } else { "new " });
        match (self.conclusion, self.pass) {
            (Conclusion::Clean, None) => format!("clean: no {new}findings"),
            (Conclusion::Clean, Some(pass)) => {
                let (changed, proved) = (
                    counted(counts.passes[pass].changed, "case"),
                    HumanCount(counts.proofs.edits.proved),
                );
                format!(
                    "clean: no {new}findings in the {changed} that {pass} changed, of which {proved} were proved"
                )
            }
            (Conclusion::Findings, _) => {
                counted(self.findings.len() as u64, &format!("{new}finding"))
            }
            (Conclusion::Inconclusive, _) => {
                format!("inconclusive: {}", self.reason.as_deref().unwrap_or_default())
            }
        }
    }
}

impl Display for Verdict<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let counts = &self.counts;
        self.rows().iter().try_for_each(|(name, value)| writeln!(f, "{name:<14}{value}"))?;
        if self.pass.is_none() {
            writeln!(f, "\n{:<18}{:>12}{:>12}", "pass", "ran", "changed")?;
            for (name, pass) in &counts.passes {
                let (ran, changed) =
                    (HumanCount(pass.ran).to_string(), HumanCount(pass.changed).to_string());
                writeln!(
                    f,
                    "{name:<18}{ran:>12}{changed:>12}{:>8}",
                    percent(pass.changed, pass.ran)
                )?;
            }
        }
        for finding in &self.accepted {
            writeln!(f, "\naccepted: {}, {}", finding.title(), counted(finding.count, "case"))?;
        }
        self.findings.iter().try_for_each(|finding| write!(f, "\n{}", finding.in_full()))?;
        writeln!(f, "\n{}", self.headline())
    }
}
