//! Writes a finding in an outside compiler as a report that is ready to be filed with its maintainers.

mod llvm;
mod reference;
mod versions;

use std::fmt::{self, Display, Formatter};
use std::path::Path;

use phizz_case::{Failure, FailureKind, Language, Reduction};
use phizz_subjects::Exhibit;
use versions::{Standing, Version};

use super::Finding;
use crate::inquiry::Inquiry;

pub const REPORT_FILE: &str = "report.md";

/// It displays as Markdown.
#[derive(Default)]
pub(super) struct Filing {
    title: String,
    /// What the tool says its version is.
    version: Option<String>,
    command: String,
    /// The user's own command, if `command` is one pass of that.
    pipeline: Option<String>,
    /// The tag for highlighting programs.
    language: &'static str,
    /// What the command is given, and what it makes of that. A crash makes nothing.
    before: String,
    after: Option<String>,
    /// Whether what it makes is in the same language, and is not machine code.
    makes_a_program: bool,
    /// What goes wrong, and on which input.
    message: String,
    errors: Option<String>,
    /// The rules of the language that make it wrong.
    rules: Vec<String>,
    /// A regression test and the other files that it needs, each with a name.
    test: Vec<(String, String)>,
    /// Both sides in one module, for Alive2.
    pair: Option<String>,
    others: Vec<Version>,
}

impl Filing {
    /// There is none unless the subject is a command. If one pass of a pipeline fails alone, `exhibit` and `finding`
    /// come to be about that pass.
    pub(super) fn new(
        inquiry: Inquiry<'_>,
        reduction: &Reduction,
        note: &str,
        exhibit: &mut Exhibit,
        finding: &mut Finding,
    ) -> anyhow::Result<Option<Filing>> {
        let subject = inquiry.subject.description();
        let is_settled = !reduction.is_flaky && !inquiry.is_stopped();
        let Some(command) = subject.command.as_deref().filter(|_| is_settled) else {
            return Ok(None);
        };
        let language = subject.dialect.saved_language();
        let text_of = |index: usize| Some(exhibit.dossier.columns.get(index)?.text.clone());
        let mut filing = Filing {
            title: title(finding, &finding.pass, &finding.site),
            version: versions::stated_by(command),
            command: command.trim().to_owned(),
            language: if language == Language::Llvm { "llvm" } else { language.extension() },
            before: text_of(0).unwrap_or_else(|| exhibit.test.clone()),
            after: text_of(1).filter(|text| *text != finding.message),
            makes_a_program: exhibit.dossier.columns.get(1).is_none_or(|it| it.is_comparable),
            message: finding.message.clone(),
            errors: exhibit.errors.clone(),
            test: test_in(exhibit, &finding.path),
            ..Filing::default()
        };
        if let Some(pass) = inquiry.subject.llvm_pass() {
            filing.narrow(inquiry, pass, reduction, note, exhibit, finding)?;
            return Ok(Some(filing));
        }
        // Which pass of a back end is blamed depends on the level of optimization.
        let Failure { edit, site, .. } = &reduction.failure;
        let edit = edit.clone().map(|edit| edit.of_reduced_case().without_predicates());
        finding.signature = edit.map(|edit| edit.described(site));
        filing.others = versions::others(command, |command| {
            let Some(subject) = inquiry.subject.with_command(command) else { return Ok(None) };
            let (inquiry, sought) = (Inquiry { subject: &*subject, ..inquiry }, &reduction.failure);
            let failure = inquiry.failures(&reduction.file, Some(sought))?.pop();
            Ok(Some(Standing::of(failure.as_ref(), sought)))
        })?;
        Ok(Some(filing))
    }
}

/// To a maintainer, "crash in llc" would say that it is `llc` which crashes.
fn title(finding: &Finding, pass: &str, site: &str) -> String {
    let kind = if finding.is_a_miscompile() { FailureKind::WrongResult } else { finding.kind };
    phizz_case::title(kind, pass, site)
}

/// The reduced case of `exhibit`, which is at `path`, and the files that it needs as a test.
fn test_in(exhibit: &Exhibit, path: &Path) -> Vec<(String, String)> {
    let needed = exhibit.files.iter().filter(|(name, _)| name.starts_with("Inputs"));
    let name = path.file_name().unwrap_or_default().display().to_string();
    let needed = needed.map(|(name, text)| (name.display().to_string(), text.clone()));
    [(name, exhibit.test.clone())].into_iter().chain(needed).collect()
}

/// A run of backticks that `text` does not have, and of at least this `length`.
fn fence(text: &str, length: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(length.max(longest + 1))
}

fn block(f: &mut Formatter<'_>, language: &str, text: &str) -> fmt::Result {
    writeln!(f, "{0}{language}\n{1}\n{0}\n", fence(text, 3), text.trim_matches('\n'))
}

fn inline(text: &str) -> String {
    let padding = if text.contains('`') { " " } else { "" };
    format!("{0}{padding}{1}{padding}{0}", fence(text, 1), text.replace('\n', " "))
}

impl Display for Filing {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Filing { language, .. } = self;
        writeln!(f, "# {}\n", inline(&self.title))?;
        if let Some(version) = &self.version {
            block(f, "text", version)?;
        }
        if let Some(pipeline) = &self.pipeline {
            writeln!(
                f,
                "This was found under {}. One pass is enough to show it.\n",
                inline(pipeline)
            )?;
        }
        writeln!(f, "{} is given this:\n", inline(&self.command))?;
        block(f, language, &self.before)?;
        if let Some(after) = &self.after {
            writeln!(f, "It gives this:\n")?;
            block(f, if self.makes_a_program { language } else { "text" }, after)?;
        }
        writeln!(f, "## What goes wrong\n")?;
        block(f, "text", &self.message)?;
        let adds = |errors: &&String| !self.message.contains(errors.trim());
        self.errors.iter().filter(adds).try_for_each(|errors| block(f, "text", errors))?;
        if !self.rules.is_empty() {
            writeln!(f, "## What the Language Reference says\n\n- {}\n", self.rules.join("\n- "))?;
        }
        if !self.others.is_empty() {
            writeln!(f, "## Other versions\n\n| tool | version | on this case |\n|---|---|---|")?;
            for Version { program, number, standing } in &self.others {
                writeln!(f, "| {} | {number} | {standing} |", inline(program))?;
            }
            writeln!(f)?;
        }
        writeln!(f, "## A test\n")?;
        for (name, text) in &self.test {
            writeln!(f, "{}:\n", inline(name))?;
            block(f, language, text)?;
        }
        if let Some(pair) = &self.pair {
            writeln!(f, "## For Alive2\n\nPaste this into <https://alive2.llvm.org/ce/>.\n")?;
            block(f, language, pair)?;
        }
        Ok(())
    }
}
