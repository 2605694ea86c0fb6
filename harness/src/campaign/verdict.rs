//! What a campaign says when it ends, for people and as JSON.

use std::fmt::{self, Display, Formatter};

use indicatif::HumanCount;
use serde::Serialize;

use super::{Counts, Plan, Summary};
use crate::check::Verdicts;
use crate::files::quoted;
use crate::finding::Finding;

/// A pass has to change this many cases, and either this share of them in a hundred or this many again.
const FEWEST_CHANGES: u64 = 10;
const LEAST_PERCENT_CHANGED: u64 = 5;
const PLENTY_OF_CHANGES: u64 = 500;
/// With more than this share of its answers unsupported, too much of a pass has gone unseen.
const MOST_PERCENT_UNSUPPORTED: u64 = 10;

/// What a campaign has shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Conclusion {
    Clean,
    Findings,
    Inconclusive,
}

#[derive(Serialize)]
pub(crate) struct Verdict<'a> {
    #[serde(rename = "verdict")]
    pub(crate) conclusion: Conclusion,
    /// Why it is inconclusive.
    pub(crate) reason: Option<String>,
    /// The pass that a check is of.
    pub(crate) pass: Option<&'a str>,
    seed: u64,
    #[serde(flatten)]
    pub(crate) counts: Counts,
    cpu_seconds: f64,
    pub(crate) seconds: f64,
    pub(crate) findings: &'a [Finding],
}

impl<'a> Verdict<'a> {
    pub(crate) fn new(plan: &'a Plan, summary: &'a Summary) -> Verdict<'a> {
        let (mut counts, pass) = (summary.counts.clone(), plan.focus());
        // A pass that never ran is worth seeing.
        for name in pass
            .map_or_else(|| plan.passes.iter().map(|pass| pass.name).collect(), |pass| vec![pass])
        {
            counts.passes.entry(name.to_owned()).or_default();
        }
        let reason = doubt(&counts, pass).filter(|_| summary.findings.is_empty());
        let conclusion = match (&summary.findings[..], &reason) {
            ([], None) => Conclusion::Clean,
            ([], Some(_)) => Conclusion::Inconclusive,
            _ => Conclusion::Findings,
        };
        let rounded = |time: std::time::Duration| time.as_millis() as f64 / 1000.0;
        let (cpu_seconds, seconds) = (rounded(phizz_sandbox::cpu_time()), rounded(summary.elapsed));
        Verdict {
            conclusion,
            reason,
            pass,
            seed: plan.seed,
            counts,
            cpu_seconds,
            seconds,
            findings: &summary.findings,
        }
    }
}

/// Why a campaign with no finding is not clean.
fn doubt(counts: &Counts, pass: Option<&str>) -> Option<String> {
    let cases = counted(counts.cases, "case");
    if 100 * counts.unsupported > MOST_PERCENT_UNSUPPORTED * counts.cases {
        return Some(format!(
            "the pass's output is unsupported in {} of {cases}",
            HumanCount(counts.unsupported)
        ));
    }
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
    match counts.passes[pass?].changed {
        0 => Some(format!("the pass changed none of {cases}")),
        changed
            if changed < FEWEST_CHANGES
                || changed < PLENTY_OF_CHANGES
                    && 100 * changed < LEAST_PERCENT_CHANGED * counts.cases =>
        {
            Some(format!(
                "the pass changed only {changed} of {cases}; give it more, or programs that it changes with --from"
            ))
        }
        _ => None,
    }
}

/// "1 case", "2,000 cases".
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

impl Display for Verdict<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let counts = &self.counts;
        let mut row = |name: &str, value: String| writeln!(f, "{name:<14}{value}");
        let rate = (counts.executed_instructions as f64 / self.cpu_seconds.max(0.001)) as u64;
        row("seed", self.seed.to_string())?;
        row(
            "cases",
            format!(
                "{} of {}, {} iterating a loop",
                HumanCount(counts.cases),
                counted(counts.programs, "program"),
                percent(counts.looping_cases, counts.cases)
            ),
        )?;
        row(
            "instructions",
            format!(
                "{} a program, {} executed",
                counts.instructions / counts.cases.max(1),
                percent(counts.executed_instructions, counts.instructions)
            ),
        )?;
        row(
            "inputs",
            format!(
                "{} tried, {} discarded",
                HumanCount(counts.inputs),
                HumanCount(counts.discarded)
            ),
        )?;
        row(
            "comparisons",
            format!(
                "{} made, {} undecided",
                HumanCount(counts.comparisons),
                HumanCount(counts.undecided)
            ),
        )?;
        if let Some(changed) = self.pass.map(|pass| counts.passes[pass].changed) {
            row(
                "changed",
                format!(
                    "{} of {}, {}",
                    HumanCount(changed),
                    counted(counts.cases, "case"),
                    percent(changed, counts.cases)
                ),
            )?;
        }
        if counts.from_files > 0 {
            row(
                "your files",
                format!("{}, as they are or mutated", counted(counts.from_files, "program")),
            )?;
        }
        if counts.unsupported > 0 {
            row(
                "unsupported",
                format!(
                    "{}, {}",
                    counted(counts.unsupported, "case"),
                    percent(counts.unsupported, counts.cases)
                ),
            )?;
            counts.unsupported_examples.iter().try_for_each(|why| row("", why.clone()))?;
        }
        let proofs = [("move proofs", counts.proofs.moves), ("edit proofs", counts.proofs.edits)];
        for (name, verdicts) in proofs.into_iter().skip(self.pass.is_some().into()) {
            let Verdicts { proved, refuted, bounded, unknown } = verdicts;
            let [proved, refuted, bounded, unknown] =
                [proved, refuted, bounded, unknown].map(HumanCount);
            row(
                name,
                format!("{proved} proved, {refuted} refuted, {bounded} bounded, {unknown} unknown"),
            )?;
        }
        row(
            "time",
            format!(
                "{:.1} s, {:.1} CPU-s, {} executed instructions a CPU-second",
                self.seconds,
                self.cpu_seconds,
                HumanCount(rate)
            ),
        )?;
        if counts.unexplained_deaths > 0 {
            row(
                "workers lost",
                format!(
                    "{}, on cases that then ran without trouble",
                    HumanCount(counts.unexplained_deaths)
                ),
            )?;
        }

        if self.pass.is_none() {
            writeln!(f, "\n{:<16}{:>12}{:>12}", "pass", "ran", "changed")?;
        }
        for (name, pass) in counts.passes.iter().filter(|_| self.pass.is_none()) {
            let (ran, changed) =
                (HumanCount(pass.ran).to_string(), HumanCount(pass.changed).to_string());
            writeln!(f, "{name:<16}{ran:>12}{changed:>12}{:>8}", percent(pass.changed, pass.ran))?;
        }
        for finding in self.findings {
            write!(f, "\n{}, {}\n{finding}", finding.title(), counted(finding.count, "case"))?;
            writeln!(f, "  details:   {}", quoted(&finding.page()))?;
        }
        match (self.conclusion, self.pass) {
            (Conclusion::Clean, None) => writeln!(f, "\nclean: no findings"),
            (Conclusion::Clean, Some(pass)) => {
                let (changed, proved) = (
                    counted(counts.passes[pass].changed, "case"),
                    HumanCount(counts.proofs.edits.proved),
                );
                writeln!(
                    f,
                    "\nclean: no findings in the {changed} that {pass} changed, of which {proved} were proved"
                )
            }
            (Conclusion::Findings, _) => {
                writeln!(f, "\n{}", counted(self.findings.len() as u64, "finding"))
            }
            (Conclusion::Inconclusive, _) => {
                writeln!(f, "\ninconclusive: {}", self.reason.as_deref().unwrap_or_default())
            }
        }
    }
}
