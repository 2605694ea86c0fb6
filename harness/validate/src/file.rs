//! Validates one file.
//!
//! An exported function is judged on the file as it is. A pass may delete an internal function, change its
//! parameters or fit it to its callers, so calling one directly proves nothing. Those are judged on a
//! second run of the command, on a copy of the file in which they are exported.

use std::path::Path;
use std::sync::Arc;

use phizz_case::read_program;
use phizz_process::shell::Shell;
use phizz_subjects::command::opt::Opt;
use phizz_support::files::shown;
use rayon::prelude::*;

use crate::judge::judge;
use crate::opt_call::commands_of_run_lines;
use crate::pass::Pass;
use crate::program::{Program, Translation};
use crate::{Commands, Observer, Remark, Report, Row, Validator, Verdict};

/// One run of a command.
struct Run {
    given: Arc<str>,
    /// What it made, or else why there is nothing to judge.
    translation: Result<Translation, String>,
}

impl Validator {
    pub(crate) fn validate_file(
        &self,
        path: &Path,
        observer: &dyn Observer,
    ) -> anyhow::Result<Report> {
        let (Commands::Given(command) | Commands::RunLines { opt: command }) = &self.commands;
        let disassembler = Opt::find(command).map(|opt| opt.sibling("llvm-dis"));
        match read_program(path, disassembler.as_deref()) {
            Ok((text, _)) => self.validate_module(path, &text, observer),
            Err(error) => {
                Ok(Report { errors: vec![remark(path, format!("{error:#}"))], ..Report::default() })
            }
        }
    }

    pub(crate) fn validate_module(
        &self,
        path: &Path,
        text: &str,
        observer: &dyn Observer,
    ) -> anyhow::Result<Report> {
        let mut report = Report::default();
        let commands = match &self.commands {
            Commands::Given(command) => vec![command.clone()],
            Commands::RunLines { opt } => commands_of_run_lines(text, path, opt),
        };
        if commands.is_empty() {
            report.skipped.push(remark(path, "no `RUN` line has `opt` optimize it".to_owned()));
            return Ok(report);
        }
        let program = match Program::parse(text) {
            Ok(program) => program,
            Err(why) => return Ok(Report { errors: vec![remark(path, why)], ..report }),
        };
        for command in commands {
            let pass = Pass { command, timeout: self.timeout };
            let (rows, error) = self.validate_pass(&pass, &program, observer)?;
            report.errors.extend(error.map(|why| remark(path, why)));
            if report.functions.is_empty() {
                report.functions = rows;
                continue;
            }
            for (worst, row) in report.functions.iter_mut().zip(rows) {
                if row.severity() > worst.severity() {
                    *worst = row;
                }
            }
        }
        report.functions.iter_mut().for_each(|row| row.file = shown(path));
        Ok(report)
    }

    /// A row for each function, and how the command failed if it did.
    fn validate_pass(
        &self,
        pass: &Pass,
        program: &Program,
        observer: &dyn Observer,
    ) -> anyhow::Result<(Vec<Row>, Option<String>)> {
        let mut functions = program.functions();
        functions.retain(|name| self.functions.is_empty() || self.functions.contains(name));
        let original = Run::new(pass, program)?;
        let copy =
            original.translation.as_ref().ok().and_then(|_| program.with_internals_exported());
        let copy = copy.map(|copy| Run::new(pass, &copy)).transpose()?;
        let error = match (&original.translation, copy.as_ref().map(|copy| &copy.translation)) {
            (Err(why), _) => Some(why.clone()),
            (_, Some(Err(why))) => {
                Some(format!("on a copy with its internal symbols exported, {why}"))
            }
            _ => None,
        };
        let row = |name: &String| {
            let (run, row) = self.judge_function(name, &original, copy.as_ref())?;
            observer.function_judged();
            let on_copy = !std::ptr::eq(run, &original);
            let row = Row { name: name.clone(), command: pass.command.clone(), on_copy, ..row };
            if row.verdict != Verdict::Refuted {
                return Ok(row);
            }
            let row = Row { given: Some(run.given.clone()), ..row };
            Ok(Row { pass: self.blame(&row)?, ..row })
        };
        Ok((functions.par_iter().map(row).collect::<anyhow::Result<_>>()?, error))
    }

    /// The function's row, and the run that it is about.
    fn judge_function<'r>(
        &self,
        name: &str,
        original: &'r Run,
        copy: Option<&'r Run>,
    ) -> anyhow::Result<(&'r Run, Row)> {
        let (Ok(translation), Some(copy)) = (&original.translation, copy) else {
            return Ok((original, original.judge(name, self.budget)?));
        };
        if !translation.keeps_export(name) {
            return Ok((copy, copy.judge(name, self.budget)?));
        }
        let row = original.judge(name, self.budget)?;
        // Only in the copy can a test set the internal variables, and see what is written to them.
        let is_open = matches!(row.verdict, Verdict::Bounded | Verdict::Unknown);
        if is_open
            && translation.edit.as_ref().is_ok_and(|edit| !edit.shared_state(name).is_empty())
        {
            let second = copy.judge(name, self.budget)?;
            if second.verdict == Verdict::Refuted {
                return Ok((copy, second));
            }
        }
        Ok((original, row))
    }
}

impl Run {
    fn new(pass: &Pass, program: &Program) -> anyhow::Result<Run> {
        let given = program.text.clone();
        let translation = match pass.run(&mut Shell::default(), &given)?.text {
            Ok(edited) => Translation::new(program, &edited),
            Err(why) => {
                let guilty = pass.guilty_pass(&given, true, |output| Ok(output.is_err()))?;
                Err(guilty.map_or(why.clone(), |guilty| format!("in {guilty}, {why}")))
            }
        };
        Ok(Run { given, translation })
    }

    fn judge(&self, function: &str, budget: u32) -> anyhow::Result<Row> {
        match &self.translation {
            Ok(translation) => judge(translation, function, budget),
            Err(why) => Ok(Row::default().with(Verdict::Unknown, why.clone())),
        }
    }
}

fn remark(path: &Path, reason: String) -> Remark {
    Remark { file: shown(path), reason }
}
