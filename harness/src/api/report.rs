//! What a check has shown, as the library gives it.

use std::fmt;
use std::path::Path;

use phizz_campaign::Assessment;
pub use phizz_campaign::Verdict;

/// What a check has shown. It displays as the command's summary does.
pub struct Report {
    verdict: Verdict,
    cases: u64,
    changed: u64,
    proved: u64,
    findings: Vec<Finding>,
    text: String,
}

/// One bug, reduced. It displays with its program.
pub struct Finding(phizz_campaign::Finding);

impl Report {
    pub(super) fn of(assessment: &Assessment<'_>) -> Report {
        let counts = &assessment.counts;
        Report {
            verdict: assessment.verdict,
            cases: counts.cases,
            changed: assessment.pass.map_or(0, |pass| counts.passes[pass].changed),
            proved: counts.proofs.edits.proved,
            findings: assessment.findings.iter().copied().cloned().map(Finding).collect(),
            text: assessment.to_string(),
        }
    }

    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    pub fn cases(&self) -> u64 {
        self.cases
    }

    /// The number of cases in which the pass changed more than names. For an engine, the number that it ran.
    pub fn changed(&self) -> u64 {
        self.changed
    }

    /// How many of its edits were proved for every input. Only a sample is tried.
    pub fn proved(&self) -> u64 {
        self.proved
    }

    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }
}

impl Finding {
    /// What the program should do, and what it does after the pass.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The text of the reduced program, in the check's format.
    pub fn program(&self) -> &str {
        &self.0.text
    }

    /// The pass that is to blame.
    pub fn pass(&self) -> &str {
        &self.0.pass
    }

    /// The arguments that show the fault, in signed decimal.
    pub fn arguments(&self) -> &[String] {
        &self.0.args
    }

    /// Where the reduced program is saved. Its page, `report.html`, is beside it.
    pub fn path(&self) -> &Path {
        &self.0.path
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.0.title(), self.0)
    }
}
