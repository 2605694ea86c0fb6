//! Validates one file, with each of its commands.

use std::path::Path;

use phizz_case::read_program;
use phizz_subjects::command::opt::Opt;
use phizz_support::files::shown;
use rayon::prelude::*;

use crate::opt_call::commands_of_run_lines;
use crate::{Commands, Examination, Observer, Program, Remark, Report, Row, Validator};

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
            Err(error) => Ok(unreadable(path, format!("{error:#}"))),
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
            let reason = "no `RUN` line has `opt` optimize it";
            return Ok(Report { skipped: vec![Remark::new(path, reason.to_owned())], ..report });
        }
        let program = match Program::parse(text) {
            Ok(program) => program,
            Err(why) => return Ok(unreadable(path, why)),
        };
        let mut functions = program.functions();
        functions.retain(|name| self.functions.is_empty() || self.functions.contains(name));
        if functions.is_empty() && !self.functions.is_empty() {
            return Ok(report);
        }
        let share = 1.0 / (commands.len() * functions.len()) as f64;
        for command in commands {
            let examination = Examination::new(self.pass(&command), &program)?;
            if self.is_stopped() {
                return Ok(Report { interrupted: true, ..report });
            }
            let row = |name: &String| {
                let row = examination.row(name, self.budget)?;
                let row = Row { file: shown(path), command: command.clone(), ..row };
                observer.function_judged(&row, share);
                Ok(row)
            };
            let rows = functions.par_iter().filter(|_| !self.is_stopped()).map(row);
            let rows: Vec<Row> = rows.collect::<anyhow::Result<_>>()?;
            report.interrupted |= rows.len() < functions.len();
            report.keep_worst(rows);
            report.errors.extend(examination.setback().map(|(reason, fault)| Remark {
                fault: fault.cloned(),
                ..Remark::new(path, reason)
            }));
        }
        report.errors.dedup_by(|one, other| one.reason == other.reason);
        Ok(report)
    }
}

fn unreadable(path: &Path, why: String) -> Report {
    Report { errors: vec![Remark::new(path, why)], ..Report::default() }
}
