//! Blames a failure on one pass, if the tool is an `opt` pipeline.

use phizz_case::{CaseFile, Failure, Language};

use super::examine::Manner;
use super::{TextPass, TextTester};
use crate::command::opt::{Attempt, Opt};
use crate::transform::Tool;

impl TextPass {
    pub(super) fn opt(&self) -> Option<Opt<'_>> {
        let Tool::Command(command) = &self.tool else { return None };
        Opt::find(command).filter(|_| self.dialect().language == Language::Llvm)
    }
}

impl TextTester<'_> {
    /// Blames `failure` on the first pass after which `case` fails, or else on the tool as a whole.
    pub(super) fn bisect(&mut self, case: &CaseFile, failure: Failure) -> anyhow::Result<Failure> {
        let (pass, is_hasty) = (self.pass, failure.is_a_compilers_hang());
        let failure = Failure { stage: pass.name().to_owned(), ..failure };
        let Some(opt) = pass.opt() else { return Ok(failure) };
        let guilty = opt.guilty_pass(failure.input.is_none(), |command| {
            let manner =
                Manner { tool: Tool::Command(command), ..pass.manner(Some(&failure), is_hasty) };
            let mut examination = self.examine(&[case], &manner)?;
            let errors = std::mem::take(&mut examination.errors);
            Ok(Attempt { errors, fails: examination.into_comparison().failure().is_some() })
        })?;
        Ok(Failure { stage: guilty.unwrap_or(failure.stage), ..failure })
    }
}
