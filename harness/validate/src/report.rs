//! What a validation says of each function, and of the whole.

use std::fmt;
use std::path::Path;

use phizz_case::{Failure, Oracle};
use phizz_support::files::shown;
use phizz_support::wording::counted;
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::Fault;
use crate::edit::Counterexample;

/// The order is from the best news to the worst.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Unchanged,
    Proved,
    Bounded,
    #[default]
    Unknown,
    Unsupported,
    Refuted,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Overall {
    Clean,
    Findings,
    Inconclusive,
}

/// The verdict on one function.
#[derive(Clone, Default, Serialize)]
pub struct Row {
    pub file: String,
    pub name: String,
    pub command: String,
    pub verdict: Verdict,
    /// The inputs on which the original was defined and the two were compared.
    pub tested: u64,
    /// The original's blocks, and how many of them ran on those inputs.
    pub blocks: usize,
    pub blocks_run: usize,
    /// The difference, or else why there is no proof.
    pub reason: Option<String>,
    /// Whether the command was given a copy of the file, in which internal symbols are exported.
    pub on_copy: bool,
    pub counterexample: Option<Counterexample>,
    /// The pass of an `opt` pipeline that is to blame.
    pub pass: Option<String>,
    pub reduced: Option<Reduced>,
    /// A refuted function has one.
    #[serde(skip)]
    pub fault: Option<Fault>,
    /// Something in the original or the edit that could hide a difference from a test.
    #[serde(skip)]
    pub unmodelled: Option<String>,
}

/// A small module on which the pass still fails.
#[derive(Clone, Serialize)]
pub struct Reduced {
    pub before: String,
    /// This is empty if the pass crashes or hangs.
    pub after: String,
    pub reason: String,
    pub counterexample: Option<Counterexample>,
    pub instructions: usize,
    /// How many candidates were tried.
    pub tests: u64,
    #[serde(skip)]
    pub failure: Failure,
    /// What the pass writes to standard error.
    #[serde(skip)]
    pub errors: String,
}

/// Something that is said of a whole file.
#[derive(Clone, Serialize)]
pub struct Remark {
    pub file: String,
    pub reason: String,
    /// There is one if the pass failed.
    #[serde(skip)]
    pub fault: Option<Fault>,
}

#[derive(Default, Serialize)]
pub struct Report {
    pub functions: Vec<Row>,
    /// Files that cannot be read, or on which a command fails.
    pub errors: Vec<Remark>,
    /// Files that have no command to run.
    pub skipped: Vec<Remark>,
    /// Whether a signal kept some functions from being judged.
    pub interrupted: bool,
}

impl Remark {
    pub(crate) fn new(path: &Path, reason: String) -> Remark {
        Remark { file: shown(path), reason, fault: None }
    }
}

impl Row {
    pub(crate) fn with(self, verdict: Verdict, reason: String) -> Row {
        Row { verdict, reason: Some(reason), ..self }
    }

    /// Whether the function was changed, and neither proved nor tested.
    pub fn is_unchecked(&self) -> bool {
        self.tested == 0
            && matches!(self.verdict, Verdict::Bounded | Verdict::Unknown | Verdict::Unsupported)
    }

    /// Whether the prover found a difference that testing had missed.
    pub fn took_the_prover(&self) -> bool {
        self.fault.as_ref().is_some_and(|fault| fault.failure.oracle == Oracle::EditProver)
    }

    /// Orders the rows that several commands give one function, so that the worst is the greatest.
    fn severity(&self) -> impl Ord + use<> {
        (self.verdict == Verdict::Refuted, self.is_unchecked(), self.verdict)
    }

    /// The verdict for a reader, to whom `tested` says more than `unknown`.
    pub fn word(&self) -> &'static str {
        match self.verdict {
            Verdict::Unchanged => "unchanged",
            Verdict::Proved => "proved",
            Verdict::Bounded | Verdict::Unknown if self.tested > 0 => "tested",
            Verdict::Bounded | Verdict::Unknown => "unknown",
            Verdict::Unsupported => "unsupported",
            Verdict::Refuted => "refuted",
        }
    }

    /// What follows the verdict on the function's line.
    pub fn detail(&self) -> String {
        let reason = self.reason.as_deref().unwrap_or_default();
        match (self.verdict, &self.pass) {
            (Verdict::Refuted, Some(pass)) => format!("{pass} is wrong: {reason}"),
            (Verdict::Bounded | Verdict::Unknown, _) if self.tested > 0 => {
                let share = 100 * self.blocks_run / self.blocks.max(1);
                format!("on {}, with {share}% of its blocks run", counted(self.tested, "input"))
            }
            _ => reason.to_owned(),
        }
    }
}

impl Report {
    pub fn verdict(&self) -> Overall {
        let is_partial = self.interrupted || !self.errors.is_empty();
        if self.functions.iter().any(|row| row.verdict == Verdict::Refuted) {
            Overall::Findings
        } else if is_partial || self.functions.iter().any(Row::is_unchecked) {
            Overall::Inconclusive
        } else {
            Overall::Clean
        }
    }

    /// Takes in the rows of one more command on the same file. Each function keeps its worst.
    pub(crate) fn keep_worst(&mut self, rows: Vec<Row>) {
        let names = self.functions.iter().map(|row| row.name.clone());
        let places: FxHashMap<String, usize> = names.zip(0..).collect();
        for row in rows {
            match places.get(&row.name).map(|&place| &mut self.functions[place]) {
                Some(worst) if worst.severity() < row.severity() => *worst = row,
                Some(_) => {}
                None => self.functions.push(row),
            }
        }
    }

    pub(crate) fn extend(&mut self, other: Report) {
        self.functions.extend(other.functions);
        self.errors.extend(other.errors);
        self.skipped.extend(other.skipped);
        self.interrupted |= other.interrupted;
    }

    /// For example, "clean: 12 functions, 5 proved, 6 tested, 1 unchanged".
    pub fn summary(&self) -> String {
        let words = ["refuted", "proved", "tested", "unchanged", "unsupported", "unknown"];
        let counts = words
            .map(|word| (word, self.functions.iter().filter(|row| row.word() == word).count()));
        let parts = counts
            .iter()
            .filter(|&&(_, count)| count > 0)
            .map(|(word, count)| format!(", {count} {word}"));
        let mut line =
            format!("{}: {}", self.verdict(), counted(self.functions.len() as u64, "function"));
        line.extend(parts);
        if !self.errors.is_empty() {
            line += &format!("; {}", counted(self.errors.len() as u64, "error"));
        }
        if !self.skipped.is_empty() {
            line += &format!("; {} skipped", counted(self.skipped.len() as u64, "file"));
        }
        if self.interrupted { line + "; interrupted" } else { line }
    }
}

impl fmt::Display for Overall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (word, detail) = (self.word(), self.detail().replace('\n', "\n    "));
        let separator = if detail.is_empty() { "" } else { ": " };
        write!(f, "{word:<11} {} @{}{separator}{detail}", self.file, self.name)
    }
}

impl fmt::Display for Reduced {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let indented = |text: &str| {
            let lines = text
                .lines()
                .filter(|line| !line.starts_with(';') && !line.starts_with("source_filename"));
            let lines = lines.skip_while(|line| line.is_empty());
            String::from_iter(lines.map(|line| format!("    {line}").trim_end().to_owned() + "\n"))
        };
        let (before, after) = (indented(&self.before), indented(&self.after));
        write!(f, "  {}\n\n{before}\n  becomes\n\n{after}", self.reason.replace('\n', "\n  "))
    }
}
