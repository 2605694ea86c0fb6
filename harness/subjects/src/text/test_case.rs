//! Writes a reduced case as a test for the pass's own suite, with a command that shows it without phizz.

use std::path::{Path, PathBuf};

use phizz_case::{CaseFile, Expectation, Failure, Language, Sample, in_form, stage};
use phizz_support::files::quoted;

use super::TextPass;
use super::poison::Origin;
use crate::command::grouped;
use crate::dialect::{Driver, suits_brili};
use crate::exhibit::library_command;
use crate::transform::Tool;

pub(super) struct TestCase {
    pub(super) test: String,
    /// The other files that the test needs, relative to the finding's folder.
    pub(super) files: Vec<(PathBuf, String)>,
    pub(super) command: String,
}

/// What is known about a reduced case.
pub(super) struct Facts<'a> {
    pub(super) case: CaseFile,
    pub(super) failure: &'a Failure,
    /// The run that shows the failure, if it takes one.
    pub(super) sample: Option<&'a Sample>,
    pub(super) poison: Option<&'a Origin>,
    pub(super) is_hidden_from_machines: bool,
    pub(super) note: &'a str,
    pub(super) folder: &'a Path,
}

impl TextPass {
    pub(super) fn test_case(&self, mut facts: Facts<'_>) -> anyhow::Result<TestCase> {
        let (language, style) = (self.dialect().saved_language(), self.dialect().style);
        let name = self.dialect().reduced_path(Path::new(""));
        let path = |name: &Path| quoted(&facts.folder.join(name));
        if let Some(sample) = facts.sample {
            let input = sample
                .input
                .translated(&facts.case.module)
                .map_or(sample.input.clone(), |(_, input)| input);
            facts.case.runs =
                vec![(input, sample.vague.is_none().then(|| Expectation::of(&sample.behaviour)))];
        }
        if !language.is_foreign() {
            facts.case.module = in_form(&facts.case.module, language, style).into_owned();
        }
        let pass = match &self.tool {
            Tool::Command(command) => grouped(command),
            Tool::Function(_) => String::new(),
        };
        let (mut header, mut files) = (facts.note.to_owned(), Vec::new());
        let mut command = format!("{pass} < {}", path(&name));

        let by_proof =
            |format: &str| format!(" | phizz prove edit {} - --format {format}", path(&name));
        match (language, facts.sample) {
            (Language::Clif, _) if pass.is_empty() && self.name() == stage::CRANELIFT => {
                command = format!("clif-util test {}", path(&name))
            }
            _ if pass.is_empty() => {
                command = library_command("text(format, pass)", &facts.folder.join(&name))
            }
            (Language::Llvm, _) => {
                let (lines, driver) = self.lit_test(&pass, &facts)?;
                header += &lines;
                if let Some(text) = driver {
                    command += &format!(
                        " | {} --extra-module={} -",
                        self.llvm_tool("lli"),
                        path(Path::new(Driver::FILE))
                    );
                    files.push((Driver::FILE.into(), text));
                } else if facts.is_hidden_from_machines {
                    command += &by_proof("llvm");
                }
            }
            (Language::Bril, sample) => {
                command = format!("{pass} < {}", path(Path::new("reduced.json")));
                files.push(("reduced.json".into(), self.dialect().write(&facts.case.module)?));
                if sample.is_some_and(|it| it.is_endless() || !suits_brili(&it.input)) {
                    command += &by_proof("json");
                } else if let Some(sample) = sample {
                    command +=
                        &format!(" | brili {}", sample.input.arguments_in(language).join(" "));
                    files.push((
                        "reduced.out".into(),
                        String::from_utf8_lossy(&sample.behaviour.output).into_owned(),
                    ));
                }
            }
            (Language::Clif, Some(sample)) if sample.is_endless() => command += &by_proof("clif"),
            (Language::Clif, Some(_)) => {
                command = format!("clif-util test {}", path(Path::new("after.clif")))
            }
            _ => {}
        }
        let test = language.comment(&header) + &self.dialect().write_case(&facts.case)?;
        Ok(TestCase { test, files, command: command.trim_end().to_owned() })
    }
}
