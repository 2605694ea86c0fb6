//! Reduces a fault in the user's own LLVM text, and makes a finding's files of it.

use std::path::Path;

use anyhow::Context;
use phizz_case::{CaseFile, Language, Reduction};
use phizz_reduce::ReduceOptions;
use phizz_subjects::command::printable;
use phizz_subjects::{Column, Exhibit, LlvmPass, library_command};
use phizz_support::files::quoted;
use phizz_validate::edit::Counterexample;
use phizz_validate::{Fault, Program, Reduced, Validator};

use crate::inquiry::Inquiry;

/// A fault, and the reduced module if the fault comes back every time.
pub(super) struct Narrowed {
    pass: LlvmPass,
    fault: Fault,
    reduced: Option<Reduced>,
}

impl Narrowed {
    pub(super) fn of(fault: Fault, inquiry: Inquiry<'_>) -> anyhow::Result<Narrowed> {
        let pass = inquiry.subject.llvm_pass().context("the subject does not take LLVM IR")?;
        let options = ReduceOptions { language: Language::Llvm, ..inquiry.options };
        let reduced =
            fault.reduce(&pass, Validator::DEFAULT_BUDGET, options, &mut |_, _| Ok(()))?;
        Ok(Narrowed { pass, fault, reduced })
    }

    /// How the reduced module fails. The reduction's own file is empty, since phizz IR cannot say it.
    pub(super) fn reduction(&self) -> Reduction {
        let failure = self.reduced.as_ref().map_or(&self.fault.failure, |reduced| &reduced.failure);
        let is_flaky = self.reduced.is_none();
        Reduction { is_flaky, ..Reduction::none(CaseFile::default(), failure.clone()) }
    }

    /// The number of instructions in the original, and in the reduced module.
    pub(super) fn sizes(&self) -> [usize; 2] {
        let original = Program::parse(&self.fault.text).map_or(0, |own| own.instruction_count());
        [original, self.reduced.as_ref().map_or(original, |reduced| reduced.instructions)]
    }

    /// The files of a finding whose reduced case is to be saved at `path`, and to start with `note`.
    pub(super) fn exhibit(&self, note: &str, path: &Path) -> Exhibit {
        let command = match self.pass.command() {
            Some(command) => validation(command, &quoted(path)),
            None => library_command("text(format, pass)", path),
        };
        let Some(Reduced { before, after, reason, counterexample, failure, errors, .. }) =
            &self.reduced
        else {
            let test = Language::Llvm.comment(note) + &self.fault.text;
            return Exhibit { test, command, ..Exhibit::default() };
        };
        let lit = self.pass.command().map(|command| {
            format!("RUN: {}", validation(&command.replace('%', "%%").replace('\n', " "), "%s"))
        });
        let run = counterexample.as_ref().and_then(|found| stated_run(found, before));
        let header =
            Vec::from_iter([note.to_owned(), reason.clone()].into_iter().chain(lit).chain(run));
        let test = Language::Llvm.comment(&header.join("\n")) + before;

        let mut exhibit = Exhibit { test, command, ..Exhibit::default() };
        let mut columns = vec![Column::drawn("input", before.clone(), Language::Llvm)];
        if after.is_empty() {
            columns.push(Column::plain(&failure.stage, reason.clone()));
        } else {
            exhibit.files.push(("after.ll".into(), after.clone()));
            columns.push(Column::drawn(&failure.stage, after.clone(), Language::Llvm));
        }
        (exhibit.dossier.columns, exhibit.dossier.guilty) = (columns, Some(1));
        exhibit.add_errors(printable(errors));
        if let Some(Counterexample { args, before, after, .. }) = counterexample.clone() {
            exhibit.arguments = Some(args);
            exhibit.compare(before, "Interpreter, after the pass", after, reason);
        }
        exhibit
    }
}

/// The command that fails for as long as `command` gets the module in `file` wrong.
fn validation(command: &str, file: &str) -> String {
    format!("phizz validate {file} --reduce 0 --cmd {}", quoted(Path::new(command.trim())))
}

/// A `run:` line, with which `phizz replay` can run `module`. There is none if the call needs more than numbers.
fn stated_run(found: &Counterexample, module: &str) -> Option<String> {
    let Counterexample { function, args, globals, world, before, .. } = found;
    let line = format!("run: @{function}({}) => {before}", args.join(", "));
    let text = Language::Llvm.comment(&line) + module;
    (globals.is_empty() && world.is_empty() && CaseFile::parse(&text, Language::Llvm).is_ok())
        .then_some(line)
}
