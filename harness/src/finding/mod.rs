//! A finding: one bug, however many cases hit it, as a folder with its first case reduced.

mod accepted;
mod broad_entry;
mod disarm;
mod dossier;
mod edit;
mod investigator;
mod page;
mod sorter;

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};

pub(crate) use accepted::Accepted;
pub(crate) use dossier::Dossier;
pub(crate) use edit::Edit;
pub use investigator::Investigator;
use phizz_passes::plant::Plants;
use serde::{Deserialize, Serialize};
pub(crate) use sorter::{Sorter, Sorting};

use crate::case::CaseFile;
use crate::check::{Failure, Kind, Oracle, WrongValue, title};
use crate::files::{quoted, write_whole};
use crate::reduce::Reduction;
use crate::wording::counted;

/// The version of `finding.json` and of the folder that it is in.
const FORMAT_VERSION: u32 = 1;
pub(crate) const RECORD_FILE: &str = "finding.json";
pub(crate) const PAGE_FILE: &str = "report.html";
pub(crate) const FINDINGS_FOLDER: &str = "findings";
pub(crate) const REDUCED_FILE: &str = "reduced.ssa";

/// A longer reduced case is left in its file.
const LINES_SHOWN: usize = 30;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: Kind,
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
    pub wrong_value: Option<WrongValue>,
    /// For an outside pass: what the input should give, what it gives after the pass, and what the pass said.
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
    pub(crate) text: String,
    /// The stage and the site of the failures that it stands for. Reduction can change its own. A check's
    /// wrong result has its reduced case's edit for a site.
    pub group: String,
    /// How its reduced case fails, if it is grouped by that.
    #[serde(skip)]
    pub(crate) reduced: Option<Failure>,
}

/// For a wrong result with no rule to name: its group, and how its reduced case fails. That failure keeps
/// the stage of the `first`, since it is failures as they come that are compared with it.
fn by_edit(first: &Failure, reduction: &Reduction) -> (String, Failure) {
    let Failure { stage, site, edit, .. } = &reduction.failure;
    let edit = edit.clone().filter(|_| !reduction.is_flaky).map(Edit::of_reduced_case);
    let what = edit.as_ref().map_or("flaky wrong result".to_owned(), |edit| edit.described(site));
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
    pub(crate) fn new(
        reduction: &Reduction,
        original: &CaseFile,
        plants: Plants,
        path: PathBuf,
        text: String,
    ) -> Finding {
        let Reduction { file, failure, is_flaky, .. } = reduction;
        let input = failure.input.as_ref().or(file.runs.first().map(|(input, _)| input));
        let planted: Vec<String> = plants.iter().map(|bug| bug.info().name.to_owned()).collect();
        let flags: String = planted.iter().map(|name| format!(" --plant {name}")).collect();
        Finding {
            kind: failure.kind,
            pass: failure.stage.clone(),
            site: failure.site.clone(),
            oracle: failure.oracle,
            count: 1,
            case: 0,
            instructions: file.size(),
            original_instructions: original.size(),
            function: input.map(|input| input.function.to_string()),
            args: input.map(|input| input.shown_arguments()).unwrap_or_default(),
            message: failure.message.clone(),
            wrong_value: failure.wrong_value.clone(),
            expected: None,
            actual: None,
            stderr: None,
            group: failure.group(),
            reduced: None,
            interrupted: false,
            flaky: *is_flaky,
            reproduce: format!("phizz replay{flags} {}", quoted(&path)),
            planted,
            path,
            text,
        }
    }

    /// The same, in the group of `first`, which came to `reduction`.
    pub(crate) fn grouped(mut self, first: &Failure, reduction: &Reduction) -> Finding {
        if first.edit.is_none() {
            return Finding { group: first.group(), ..self };
        }
        let (group, reduced) = by_edit(first, reduction);
        if let Some(edit) = reduced.edit.as_ref().filter(|_| self.site.is_empty()) {
            self.site = edit.described("");
        }
        Finding { group, reduced: Some(reduced), ..self }
    }

    pub(crate) fn is_of(&self, failure: &Failure) -> bool {
        self.group == failure.group()
    }

    pub(crate) fn title(&self) -> String {
        title(self.kind, &self.pass, &self.site) + if self.flaky { ", flaky" } else { "" }
    }

    pub(crate) fn page(&self) -> PathBuf {
        self.path.with_file_name(PAGE_FILE)
    }

    /// As a summary shows it.
    pub(crate) fn in_full(&self) -> String {
        format!(
            "{}, {}\n{self}  details:   {}\n",
            self.title(),
            counted(self.count, "case"),
            quoted(&self.page())
        )
    }

    /// What its folder is called.
    pub(crate) fn name(&self) -> &OsStr {
        self.path.parent().and_then(Path::file_name).unwrap_or_default()
    }

    /// Takes it to be in the campaign's folder `out`. No file is touched.
    pub(crate) fn move_to(&mut self, out: &Path) {
        let name = self.name().to_owned();
        self.rename(out, &name);
    }

    pub(crate) fn rename(&mut self, out: &Path, name: &OsStr) {
        let path =
            out.join(FINDINGS_FOLDER).join(name).join(self.path.file_name().unwrap_or_default());
        self.reproduce = self.reproduce.replace(&quoted(&self.path), &quoted(&path));
        self.path = path;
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

/// The short version, below its title.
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
