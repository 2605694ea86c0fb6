//! Blames a failure on one pass, if the back end is LLVM's.

use phizz_case::{CaseFile, Failure, FailureKind};

use super::examine::{BackEndTester, Manner};
use crate::command::opt::{Attempt, Opt};

impl BackEndTester<'_> {
    /// Bisecting can skip only the optional passes. So a wrong result in one that is required has no guilty pass.
    pub(super) fn guilty_pass(
        &mut self,
        case: &CaseFile,
        failure: &Failure,
    ) -> anyhow::Result<Option<String>> {
        let back_end = self.back_end;
        let manner = back_end.manner_for(failure, true);
        if failure.kind == FailureKind::Crash && failure.input.is_none() {
            let errors = self.examine(&[case], &manner)?.errors;
            if let Some(pass) = pass_that_crashed(&errors) {
                return Ok(Some(pass.to_owned()));
            }
        }
        let Some(tool) = Opt::find_code_generator(&back_end.command) else { return Ok(None) };
        tool.guilty_pass(false, |command| {
            let mut examination = self.examine(&[case], &Manner { command, ..manner.clone() })?;
            Ok(Attempt {
                fails: examination.verdict().failure().is_some(),
                errors: examination.errors,
            })
        })
    }
}

/// Reads the innermost of the lines such as `2. Running pass 'Greedy Register Allocator' on function '@f'`.
fn pass_that_crashed(errors: &str) -> Option<&str> {
    errors.rsplit_once("Running pass ")?.1.split(['\'', '"']).nth(1)
}
