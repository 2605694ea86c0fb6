//! Reduces a fault in the user's own LLVM text, and makes a finding's files of it.

use std::path::Path;

use anyhow::Context;
use phizz_case::{CaseFile, Language, Reduction};
use phizz_reduce::ReduceOptions;
use phizz_subjects::command::{for_lit, grouped, printable};
use phizz_subjects::{Column, Exhibit, LlvmPass, RunningTest, library_command};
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
        Narrowed::under(pass, fault, inquiry)
    }

    /// `pass` need not be the subject's own.
    pub(super) fn under(
        pass: LlvmPass,
        fault: Fault,
        inquiry: Inquiry<'_>,
    ) -> anyhow::Result<Narrowed> {
        let options = ReduceOptions { language: Language::Llvm, ..inquiry.options };
        let reduced =
            fault.reduce(&pass, Validator::DEFAULT_BUDGET, options, &mut |_, _| Ok(()))?;
        Ok(Narrowed { pass, fault, reduced })
    }

    /// For a module that is small enough already.
    pub(super) fn unreduced(pass: LlvmPass, fault: Fault) -> anyhow::Result<Narrowed> {
        let reduced = fault.shown_by(fault.text.to_string(), &pass, Validator::DEFAULT_BUDGET)?;
        Ok(Narrowed { pass, fault, reduced })
    }

    /// Gives the reduced module plain names, unless the failure depends on them.
    pub(super) fn tidied(mut self) -> anyhow::Result<Narrowed> {
        if let Some(Ok(mut module)) = self.reduced.as_ref().map(|it| phizz_llvm::parse(&it.before))
        {
            module.tidy_names();
            let tidy =
                self.fault.shown_by(module.to_string(), &self.pass, Validator::DEFAULT_BUDGET)?;
            self.reduced = tidy.or(self.reduced);
        }
        Ok(self)
    }

    pub(super) fn reduced(&self) -> Option<&Reduced> {
        self.reduced.as_ref()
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
        let mut exhibit = Exhibit { command, ..Exhibit::default() };
        let pass = self.pass.command().map(grouped);
        let mut lit =
            self.pass.command().map(|it| format!("RUN: {}", validation(&for_lit(it), "%s")));
        let run = counterexample.as_ref().and_then(|found| stated_run(found, before));
        let stated = run.as_ref().map(|line| Language::Llvm.comment(line) + before);
        let running = stated.and_then(|before| RunningTest::new(&self.pass, &before, after));
        if let Some((pass, test)) = pass.zip(running) {
            lit = Some(format!("RUN: {} < %s | {}", for_lit(&pass), test.lines()));
            let (case, driver) =
                (quoted(path), quoted(&path.with_file_name(RunningTest::DRIVER_FILE)));
            exhibit.command = format!("{pass} < {case} | {} --extra-module={driver} -", test.lli);
            exhibit.files.push((RunningTest::DRIVER_FILE.into(), test.driver().to_owned()));
        }
        let header =
            Vec::from_iter([note.to_owned(), reason.clone()].into_iter().chain(lit).chain(run));
        exhibit.test = Language::Llvm.comment(&header.join("\n")) + before;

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
