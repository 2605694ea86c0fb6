//! A finding stands for one bug, however many cases hit it. Its folder has the first such case, reduced.

mod accepted;
mod broad_entry;
mod disarm;
mod filing;
mod investigator;
mod page;
mod sorter;
mod written;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};

pub use accepted::Accepted;
pub use filing::REPORT_FILE;
pub use investigator::Investigator;
use phizz_case::{Diff, Failure, FailureKind, Oracle, Reduction, WrongValue, title};
use phizz_subjects::{Description, Exhibit};
use phizz_support::files::{quoted, write_whole};
use phizz_support::wording::counted;
use serde::{Deserialize, Serialize};
pub(crate) use sorter::{Sorter, Sorting};

/// The version of `finding.json` and of the folder that it is in.
const FORMAT_VERSION: u32 = 1;
pub(crate) const RECORD_FILE: &str = "finding.json";
pub const PAGE_FILE: &str = "report.html";
pub const FINDINGS_FOLDER: &str = "findings";

/// A longer reduced case is left in its file.
const LINES_SHOWN: usize = 30;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: FailureKind,
    pub pass: String,
    pub site: String,
    pub oracle: Oracle,
    pub count: u64,
    /// The lowest-numbered case with this failure. The rest of the fields describe it, reduced.
    pub case: u64,
    pub instructions: usize,
    pub original_instructions: usize,
    pub function: Option<String>,
    pub args: Vec<String>,
    pub message: String,
    pub wrong_value: Option<Box<WrongValue>>,
    /// For an outside pass, these are what the input should give, what it gives, and the pass's messages.
    pub expected: Option<String>,
    pub actual: Option<String>,
    pub stderr: Option<String>,
    pub flaky: bool,
    /// Its reduction was cut short, and the campaign's next run will finish it.
    pub interrupted: bool,
    pub planted: Vec<String>,
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// The command that shows it again.
    pub reproduce: String,
    #[serde(skip)]
    pub text: String,
    /// Failures with the same group are taken for one bug. It names a stage and a site, or else a stage and
    /// what that did to the reduced case.
    pub group: String,
    /// What a pass of LLVM does wrong when it runs alone, or what a back end's case needs. That is the same under any pipeline.
    #[serde(default)]
    pub signature: Option<String>,
}

/// Gives the group of a wrong result that has no rewrite to name, and how its reduced case fails. That
/// failure keeps the stage of the `first`, because later failures are compared with it before they are reduced.
fn by_edit(first: &Failure, reduction: &Reduction) -> (String, Failure) {
    let Failure { stage, site, edit, .. } = &reduction.failure;
    let edit = edit.clone().filter(|_| !reduction.is_flaky).map(Diff::of_reduced_case);
    let what = match &edit {
        Some(edit) => edit.described(site),
        None if reduction.failure.kind == FailureKind::Corruption => site.clone(),
        None => "flaky wrong result".to_owned(),
    };
    let failure = Failure { stage: first.stage.clone(), edit, ..reduction.failure.clone() };
    (format!("{stage}: {what}"), failure)
}

/// What `finding.json` holds.
#[derive(Serialize)]
struct Record<'a> {
    version: u32,
    seed: Option<u64>,
    #[serde(flatten)]
    finding: &'a Finding,
}

fn lossy<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

impl Finding {
    /// Describes a `reduction`, whose `exhibit` is to be saved at `path`. The sizes are in instructions.
    pub fn new(
        reduction: &Reduction,
        [original_instructions, instructions]: [usize; 2],
        subject: &Description,
        exhibit: &Exhibit,
        path: PathBuf,
    ) -> Finding {
        let Reduction { failure, is_flaky, .. } = reduction;
        let mut finding = Finding {
            kind: failure.kind,
            pass: failure.stage.clone(),
            site: failure.site.clone(),
            oracle: failure.oracle,
            count: 1,
            case: 0,
            instructions,
            original_instructions,
            function: None,
            args: Vec::new(),
            message: String::new(),
            wrong_value: None,
            expected: None,
            actual: None,
            stderr: None,
            group: failure.group(),
            signature: None,
            interrupted: false,
            flaky: *is_flaky,
            reproduce: String::new(),
            planted: subject.plants.iter().map(|bug| bug.info().name.to_owned()).collect(),
            path,
            text: String::new(),
        };
        finding.show(reduction, instructions, exhibit);
        finding
    }

    /// Makes `reduction`, which has so many `instructions`, the case that stands for the bug.
    fn show(&mut self, reduction: &Reduction, instructions: usize, exhibit: &Exhibit) {
        let Reduction { file, failure, .. } = reduction;
        let input = failure.input.as_ref().or(file.runs.first().map(|(input, _)| input));
        let arguments = exhibit.arguments.clone().or(input.map(|input| input.shown_arguments()));
        self.instructions = instructions;
        (self.function, self.args) =
            (input.map(|input| input.function.to_string()), arguments.unwrap_or_default());
        (self.message, self.wrong_value) = (failure.message.clone(), failure.wrong_value.clone());
        (self.expected, self.actual) = (exhibit.expected.clone(), exhibit.actual.clone());
        (self.stderr, self.reproduce) = (exhibit.errors.clone(), exhibit.command.clone());
        self.text = exhibit.test.clone();
    }

    pub fn is_of(&self, failure: &Failure) -> bool {
        self.group == failure.group()
    }

    /// Whether an outside compiler makes wrong code, and does not just fail.
    pub fn is_a_miscompile(&self) -> bool {
        self.expected.is_some()
    }

    pub fn title(&self) -> String {
        title(self.kind, &self.pass, &self.site) + if self.flaky { ", flaky" } else { "" }
    }

    pub fn page_path(&self) -> PathBuf {
        self.path.with_file_name(PAGE_FILE)
    }

    /// The finding as a summary shows it, with its title.
    pub fn in_full(&self) -> String {
        format!(
            "{}, {}\n{self}  details:   {}\n",
            self.title(),
            counted(self.count, "case"),
            quoted(&self.page_path())
        )
    }

    /// The name of its folder.
    pub fn name(&self) -> &OsStr {
        self.path.parent().and_then(Path::file_name).unwrap_or_default()
    }

    /// Changes its paths to those that it has in the campaign's folder `out`. No file is touched.
    pub fn move_to(&mut self, out: &Path) {
        let name = self.name().to_owned();
        self.rename(out, &name);
    }

    /// Like [`move_to`](Self::move_to), but its own folder also gets a new `name`.
    pub(crate) fn rename(&mut self, out: &Path, name: &OsStr) {
        let (old, new) = (self.path.with_file_name(""), out.join(FINDINGS_FOLDER).join(name));
        // The command may name several of its files, each quoted as a whole.
        let (command, prefix) = (self.reproduce.clone(), quoted(&old));
        let ends_a_name = |c: char| !c.is_alphanumeric() && !"./".contains(c);
        let rests = command.split(prefix.trim_matches('\'')).skip(1);
        for file in BTreeSet::from_iter(rests.filter_map(|rest| rest.split(ends_a_name).next())) {
            self.reproduce =
                self.reproduce.replace(&quoted(&old.join(file)), &quoted(&new.join(file)));
        }
        self.path = new.join(self.path.file_name().unwrap_or_default());
    }

    pub(crate) fn write_record(&self, seed: Option<u64>) -> anyhow::Result<()> {
        let json =
            serde_json::to_string_pretty(&Record { version: FORMAT_VERSION, seed, finding: self })?
                + "\n";
        write_whole(&self.path.with_file_name(RECORD_FILE), json.as_bytes())
    }
}

/// Whether a summary can do without this line of a case: a blank, a note, or a format's header.
fn is_preamble(line: &str) -> bool {
    const DIRECTIVES: [&str; 4] = ["; phizz:", "; run:", "; resolve:", "# ARGS:"];
    let is_note =
        line.starts_with([';', '#']) && !DIRECTIVES.iter().any(|start| line.starts_with(start));
    let is_header = matches!(line.split(' ').next(), Some("version" | "target" | "test" | "set"));
    line.is_empty() || is_note || is_header
}

/// Shows what goes below its title: the message, the reduced case and the command.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "  {}", self.message)?;
        self.wrong_value
            .iter()
            .try_for_each(|value| writeln!(f, "  first wrong value: {value}"))?;
        let lines: Vec<&str> = self.text.lines().filter(|line| !is_preamble(line)).collect();
        if self.flaky {
            writeln!(f, "  it does not fail every time, so it was not reduced")?;
        } else if lines.len() <= LINES_SHOWN {
            writeln!(f)?;
            lines.iter().try_for_each(|line| writeln!(f, "    {line}"))?;
            writeln!(f)?;
        }
        writeln!(f, "  reproduce: {}", self.reproduce)
    }
}
