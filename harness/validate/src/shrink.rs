//! Narrows a refutation down to one pass and to a small module.
//!
//! Both ask the same question: is the function still refuted? A refutation needs an input on which the
//! original is defined, so a reduction cannot drift to a module whose behaviour is undefined.

use std::sync::Arc;

use anyhow::Context;
use phizz_case::Language;
use phizz_process::Stop;
use phizz_process::shell::Shell;
use phizz_reduce::{Judge, Judgement, ReduceOptions, llvm};

use crate::judge::judge;
use crate::pass::Pass;
use crate::program::{Program, Translation};
use crate::{Reduced, Row, Validator, Verdict};

/// Asks whether a command is wrong about one function of a module.
struct Inquiry<'a> {
    pass: Pass,
    function: &'a str,
    /// This is 0 unless it took the prover to find the difference.
    budget: u32,
    shell: Shell,
}

impl Validator {
    /// The pass of an `opt` pipeline that is to blame for a refuted row.
    pub(crate) fn blame(&self, row: &Row) -> anyhow::Result<Option<String>> {
        let (inquiry, given) = (self.inquiry(row), row.given()?);
        inquiry.pass.guilty_pass(given, false, |output| match output {
            Ok(edited) => Ok(inquiry.difference(given, &edited)?.is_some()),
            Err(_) => Ok(false),
        })
    }

    /// Reduces the module of a refuted row. `improved` hears the size and the text of each smaller one.
    pub fn reduce(
        &self,
        row: &Row,
        stop: &Stop,
        improved: llvm::Improved<'_>,
    ) -> anyhow::Result<Reduced> {
        let options = ReduceOptions { language: Language::Llvm, jobs: self.jobs, stop };
        let llvm::Reduction { text: before, instructions, tests } =
            llvm::reduce(row.given()?, options, || Ok(self.inquiry(row)), improved)?;
        let (after, reason) = self
            .inquiry(row)
            .refutation(&before)?
            .context("the command does not give the same wrong result every time")?;
        Ok(Reduced { before, after, reason, instructions, tests })
    }

    fn inquiry<'a>(&self, row: &'a Row) -> Inquiry<'a> {
        Inquiry {
            pass: Pass { command: row.command.clone(), timeout: self.timeout },
            function: &row.name,
            budget: if row.needs_prover { self.budget } else { 0 },
            shell: Shell::default(),
        }
    }
}

impl Row {
    fn given(&self) -> anyhow::Result<&Arc<str>> {
        self.given.as_ref().context("only a refuted function can be narrowed down")
    }
}

impl Inquiry<'_> {
    /// What the command makes of `text` and how that is wrong, if it is.
    fn refutation(&mut self, text: &str) -> anyhow::Result<Option<(String, String)>> {
        let Ok(edited) = self.pass.run(&mut self.shell, text)?.text else { return Ok(None) };
        Ok(self.difference(text, &edited)?.map(|reason| (edited, reason)))
    }

    fn difference(&self, text: &str, edited: &str) -> anyhow::Result<Option<String>> {
        let translation =
            Program::parse(text).and_then(|program| Translation::new(&program, edited));
        let Ok(translation) = translation else { return Ok(None) };
        let row = judge(&translation, self.function, self.budget)?;
        Ok(row.reason.filter(|_| row.verdict == Verdict::Refuted))
    }
}

impl Judge for Inquiry<'_> {
    fn test(&mut self, text: &str, _: Language) -> anyhow::Result<Judgement> {
        Ok(self.refutation(text)?.map_or(Judgement::Passes, |_| Judgement::Fails(None)))
    }
}
