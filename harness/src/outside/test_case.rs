//! A reduced case as a test for the pass's own suite, and the command that shows it without phizz.

use std::path::{Path, PathBuf};

use super::lit::DRIVER_FILE;
use super::poison::Origin;
use super::{Outside, Tool};
use crate::case::{CaseFile, Expectation, Language, in_form};
use crate::check::{Failure, Sample};
use crate::files::quoted;

pub(super) struct TestCase {
    /// The first is the test itself. Each is relative to the finding's folder.
    pub(super) files: Vec<(PathBuf, String)>,
    pub(super) command: String,
}

/// What there is to say of a case.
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

impl Outside {
    pub(super) fn test_case(&self, mut facts: Facts<'_>) -> anyhow::Result<TestCase> {
        let (language, form) = (self.dialect.saved_language(), self.dialect.form);
        let name = Path::new("reduced").with_extension(language.extension());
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
            facts.case.module = in_form(&facts.case.module, language, form).into_owned();
        }
        // In brackets, a pipeline takes its input as one command does.
        let pass = match &self.tool_as_run {
            Tool::Command(command) if command.contains(['|', ';', '&', '\n', '#']) => {
                format!("({}{})", command.trim(), if command.contains('#') { "\n" } else { "" })
            }
            Tool::Command(command) => command.trim().to_owned(),
            Tool::Cranelift => String::new(),
        };
        let (mut header, mut files) = (facts.note.to_owned(), Vec::new());
        let mut command = format!("{pass} < {}", path(&name));

        match (language, facts.sample) {
            (Language::Llvm, _) => {
                let (lines, driver) = self.lit_test(&pass, &facts)?;
                header += &lines;
                if let Some(text) = driver {
                    command += &format!(
                        " | {} --extra-module={} -",
                        self.llvm_tool("lli"),
                        path(Path::new(DRIVER_FILE))
                    );
                    files.push((DRIVER_FILE.into(), text));
                } else if facts.is_hidden_from_machines {
                    command += &format!(" | phizz prove edit {} - --format llvm", path(&name));
                }
            }
            (Language::Bril, sample) => {
                command = format!("{pass} < {}", path(Path::new("reduced.json")));
                files.push(("reduced.json".into(), self.dialect.write(&facts.case.module)?));
                if let Some(sample) = sample {
                    command +=
                        &format!(" | brili {}", sample.input.arguments_in(language).join(" "));
                    files.push((
                        "reduced.out".into(),
                        String::from_utf8_lossy(&sample.behaviour.output).into_owned(),
                    ));
                }
            }
            (Language::Clif, _) if pass.is_empty() => {
                command = format!("clif-util test {}", path(&name))
            }
            (Language::Clif, Some(_)) => {
                command = format!("clif-util test {}", path(Path::new("after.clif")))
            }
            _ => {}
        }
        files.insert(0, (name, language.comment(&header) + &self.dialect.write_case(&facts.case)?));
        Ok(TestCase { files, command: command.trim_end().to_owned() })
    }
}
