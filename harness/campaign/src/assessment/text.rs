//! Puts an assessment into words, for the terminal and for a campaign's page.

use std::fmt::{self, Display, Formatter};

use indicatif::HumanCount;
use phizz_subjects::ProofCounts;
use phizz_support::wording::{counted, percent};

use super::{Assessment, Verdict};
use crate::plan::NotRun;

impl Assessment<'_> {
    /// Gives its figures, each with a name. A row with no name continues the one before it.
    pub fn rows(&self) -> Vec<(&'static str, String)> {
        let (counts, mut rows) = (&self.counts, Vec::new());
        let mut row = |name: &'static str, value: String| rows.push((name, value));
        let rate = (counts.executed_instructions as f64 / self.cpu_seconds.max(0.001)) as u64;
        self.command.iter().for_each(|command| row("command", command.to_string()));
        self.before.iter().for_each(|command| row("before", command.to_string()));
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
        if counts.lifted > 0 {
            row(
                "machine code",
                format!(
                    "lifted and interpreted in {}, with no Cranelift, since this host cannot run x86-64",
                    counted(counts.lifted, "case")
                ),
            );
        }
        if let Some(changed) =
            self.pass.filter(|_| !self.runs_programs).map(|pass| counts.passes[pass].changed)
        {
            row(
                if self.before.is_some() { "they differ" } else { "changed" },
                format!(
                    "{} of {}, {}",
                    HumanCount(changed),
                    counted(counts.cases, "case"),
                    percent(changed, counts.cases)
                ),
            );
        }
        if counts.failed_before > 0 {
            let cases = counted(counts.failed_before, "case");
            row("old failures", format!("{cases}, on which the command before fails too"));
        }
        if counts.useless_mutants > 0 {
            let mutants = counted(counts.useless_mutants, "mutant");
            row("discarded", format!("{mutants}, undefined on every input tried or not modelled"));
        }
        if counts.from_files > 0 {
            let (programs, functions) =
                (counted(counts.from_files, "program"), counted(self.functions_run, "function"));
            row("your files", format!("{programs}, as they are or mutated; {functions} ran"));
        }
        for (index, line) in NotRun::lines(&self.not_run).enumerate() {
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
            let kinds = self
                .coverage
                .iter()
                .map(|(kind, &count)| format!("{} {}", HumanCount(count), kind.name()));
            row("coverage", kinds.collect::<Vec<String>>().join(", "));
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
        // A check gives no verdict on the resolver, and so leaves out the moves. What runs programs makes no edits.
        let irrelevant = usize::from(self.pass.is_some()) + usize::from(self.runs_programs);
        for (name, verdicts) in proofs.into_iter().skip(irrelevant) {
            let ProofCounts { proved, refuted, bounded, unknown } = verdicts;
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

    /// The verdict in one line.
    pub fn headline(&self) -> String {
        let (counts, new) = (&self.counts, if self.accepted.is_empty() { "" } else { "new " });
        match (self.verdict, self.pass) {
            (Verdict::Clean, None) => format!("clean: no {new}findings"),
            (Verdict::Clean, Some(pass)) => {
                let (changed, proved) = (
                    counted(counts.passes[pass].changed, "case"),
                    HumanCount(counts.proofs.edits.proved),
                );
                let did = if self.runs_programs {
                    "ran".to_owned()
                } else {
                    format!("changed, of which {proved} were proved")
                };
                format!("clean: no {new}findings in the {changed} that {pass} {did}")
            }
            (Verdict::Findings, _) => counted(self.findings.len() as u64, &format!("{new}finding")),
            (Verdict::Inconclusive, _) => {
                format!("inconclusive: {}", self.reason.as_deref().unwrap_or_default())
            }
        }
    }
}

impl Display for Assessment<'_> {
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
