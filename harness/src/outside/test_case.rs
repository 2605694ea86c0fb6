//! A reduced case as a test for the pass's own suite, and the command that shows it without phizz.

use std::path::{Path, PathBuf};

use phizz_formats::llvm;
use phizz_ir::Module;
use phizz_oracles::Ending;
use phizz_oracles::interpreter::Interpreter;

use super::{Outside, Tool, add_driver};
use crate::case::{CaseFile, Expectation, Language, in_form};
use crate::check::{Failure, Sample};
use crate::files::quoted;

/// `lit` takes nothing in this folder for a test.
const DRIVER_FILE: &str = "Inputs/driver.ll";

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
    pub(super) note: &'a str,
    pub(super) folder: &'a Path,
}

impl Outside {
    /// The language that findings are saved in. People keep Bril as text.
    pub(super) fn saved_language(&self) -> Language {
        if self.dialect.language.is_bril() { Language::Bril } else { self.dialect.language }
    }

    pub(super) fn test_case(&self, mut facts: Facts<'_>) -> anyhow::Result<TestCase> {
        let (language, form) = (self.saved_language(), self.dialect.form);
        let name = Path::new("reduced").with_extension(language.extension());
        let path = |name: &Path| quoted(&facts.folder.join(name));
        if let Some(sample) = facts.sample {
            let input = sample
                .input
                .translated(&facts.case.module)
                .map_or(sample.input.clone(), |(_, input)| input);
            facts.case.runs = vec![(input, Some(Expectation::of(&sample.behaviour)))];
        }
        if !language.is_foreign() {
            facts.case.module = in_form(&facts.case.module, language, form).into_owned();
        }
        // In brackets, a pipeline takes its input as one command does.
        let pass = match &self.tool {
            Tool::Command(command) if command.contains(['|', ';', '&', '\n', '#']) => {
                format!("({}{})", command.trim(), if command.contains('#') { "\n" } else { "" })
            }
            Tool::Command(command) => command.trim().to_owned(),
            Tool::Cranelift => String::new(),
        };
        let (mut header, mut files) = (facts.note.to_owned(), Vec::new());
        let mut command = format!("{pass} < {}", path(&name));

        match (language, facts.sample) {
            (Language::Llvm, sample) => {
                let driver = sample.and_then(|sample| {
                    driver(&in_form(&facts.case.module, language, form), sample)
                });
                header += &self.lit_lines(
                    &pass,
                    facts.failure,
                    driver.as_ref().map(|(_, output, traps)| (&**output, *traps)),
                );
                if let Some((text, ..)) = driver.filter(|_| !rests_on_poison(facts.failure)) {
                    command += &format!(
                        " | {} --extra-module={} -",
                        self.lli(),
                        path(Path::new(DRIVER_FILE))
                    );
                    files.push((DRIVER_FILE.into(), text));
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
        files.insert(0, (name, language.comment(&header) + &facts.case.write(language, form)?));
        Ok(TestCase { files, command: command.trim_end().to_owned() })
    }

    /// The `lli` that goes with the command's `opt`, if that reads opaque pointers.
    fn lli(&self) -> String {
        let opt = self
            .split_at_opt()
            .and_then(|(start, _)| start.split_whitespace().last())
            .unwrap_or("opt");
        opt.rsplit_once("opt")
            .map_or("lli".to_owned(), |(folder, version)| format!("{folder}lli{version}"))
    }

    /// A test that fails while the bug is there. `run` is what the driver prints, and whether it then traps.
    fn lit_lines(&self, pass: &str, failure: &Failure, run: Option<(&str, bool)>) -> String {
        let (pass, lli) = (pass.replace('%', "%%").replace('\n', " "), self.lli());
        let origin = failure.message.rsplit_once(" = ").map(|(_, rest)| {
            rest.trim_end_matches('`').split(['%', ',']).next().unwrap_or_default().trim()
        });
        match (run, origin) {
            (_, Some(instruction)) if rests_on_poison(failure) => {
                format!("\nRUN: {pass} < %s | FileCheck %s\nCHECK-NOT: {instruction}")
            }
            (Some((output, traps)), _) => {
                let not = if traps { "not " } else { "" };
                let lines = output.lines().map(|line| line.trim()).filter(|line| {
                    !line.is_empty()
                        && line.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit())
                });
                let checks: String = lines.map(|line| format!("\nCHECK: {line}")).collect();
                let check =
                    if checks.is_empty() { "" } else { " | FileCheck --match-full-lines %s" };
                format!(
                    "\nRUN: {pass} < %s | {not}{lli} --extra-module=%S/{DRIVER_FILE} -{check}{checks}"
                )
            }
            (None, _) => format!("\nRUN: {pass} < %s | opt -passes=verify -disable-output"),
        }
    }
}

fn rests_on_poison(failure: &Failure) -> bool {
    failure.site.starts_with("poison")
}

/// The text of a `main` that makes the call, what it should print, and whether it traps.
fn driver(module: &Module, sample: &Sample) -> Option<(String, String, bool)> {
    let mut module = module.clone();
    let main = add_driver(&mut module, sample)?;
    let behaviour = Interpreter::new(&module, 0).run(main, &[], sample.generous_fuel()).behaviour;
    let output = String::from_utf8_lossy(&behaviour.output).into_owned();
    Some((
        llvm::write_caller(&module, main).ok()?,
        output,
        matches!(behaviour.ending, Ending::Trapped(_)),
    ))
}
