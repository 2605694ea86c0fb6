//! What a campaign says when it ends, for people and as JSON.

use std::fmt::{self, Display, Formatter};

use indicatif::HumanCount;
use serde::Serialize;

use super::Status;
use crate::campaign::{Counts, Plan, Summary};
use crate::check::Verdicts;
use crate::files::quoted;
use crate::finding::Finding;

#[derive(Serialize)]
pub(super) struct Verdict<'a> {
    verdict: &'static str,
    seed: u64,
    #[serde(flatten)]
    counts: Counts,
    cpu_seconds: f64,
    seconds: f64,
    findings: &'a [Finding],
}

impl<'a> Verdict<'a> {
    pub(super) fn new(plan: &Plan, summary: &'a Summary) -> Verdict<'a> {
        let mut counts = summary.counts.clone();
        // A pass that never ran is worth seeing.
        for pass in &plan.passes {
            counts.passes.entry(pass.name.to_owned()).or_default();
        }
        let verdict = match (&summary.findings[..], counts.comparisons) {
            ([], 0) => "inconclusive",
            ([], _) => "clean",
            _ => "findings",
        };
        let rounded = |time: std::time::Duration| time.as_millis() as f64 / 1000.0;
        let (cpu_seconds, seconds) = (rounded(phizz_sandbox::cpu_time()), rounded(summary.elapsed));
        Verdict {
            verdict,
            seed: plan.seed,
            counts,
            cpu_seconds,
            seconds,
            findings: &summary.findings,
        }
    }

    pub(super) fn status(&self) -> Status {
        match self.verdict {
            "clean" => Status::Clean,
            "findings" => Status::Finding,
            _ => Status::Inconclusive,
        }
    }
}

/// "1 case", "2,000 cases".
pub(super) fn counted(count: u64, noun: &str) -> String {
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
        for (name, verdicts) in
            [("move proofs", counts.proofs.moves), ("edit proofs", counts.proofs.edits)]
        {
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

        writeln!(f, "\n{:<16}{:>12}{:>12}", "pass", "ran", "changed")?;
        for (name, pass) in &counts.passes {
            let (ran, changed) =
                (HumanCount(pass.ran).to_string(), HumanCount(pass.changed).to_string());
            writeln!(f, "{name:<16}{ran:>12}{changed:>12}{:>8}", percent(pass.changed, pass.ran))?;
        }
        for finding in self.findings {
            write!(f, "\n{}, {}\n{finding}", finding.title(), counted(finding.count, "case"))?;
            writeln!(f, "  details:   {}", quoted(&finding.page()))?;
        }
        match self.status() {
            Status::Clean => writeln!(f, "\nclean: no findings"),
            Status::Finding => writeln!(f, "\n{}", counted(self.findings.len() as u64, "finding")),
            _ => writeln!(f, "\ninconclusive: nothing was compared"),
        }
    }
}
