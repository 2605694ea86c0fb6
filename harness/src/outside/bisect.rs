//! Which pass of an `opt` pipeline is to blame, by `-opt-bisect-limit`.

use super::{Examiner, Outside, Tool};
use crate::case::{CaseFile, Language};
use crate::check::{Failure, Oracle};

/// More passes than a pipeline runs on one program.
const NO_LIMIT: usize = 100_000_000;

impl Outside {
    /// The command up to the end of the word that names `opt`, and the rest of it.
    pub(super) fn split_at_opt(&self) -> Option<(&str, &str)> {
        let Tool::Command(command) = &self.tool_as_run else { return None };
        let is_opt = |word: &&str| {
            let program = word.rsplit('/').next().unwrap_or_default();
            program == "opt"
                || program
                    .strip_prefix("opt-")
                    .is_some_and(|version| version.parse::<u32>().is_ok())
        };
        let word = command
            .split_whitespace()
            .find(is_opt)
            .filter(|_| self.dialect.language == Language::Llvm)?;
        Some(command.split_at(word.as_ptr().addr() - command.as_ptr().addr() + word.len()))
    }
}

impl Examiner<'_> {
    /// `failure`, pinned on the first pass after which `case` fails. It is left as it is for any other tool.
    pub(super) fn blame(&mut self, case: &CaseFile, failure: Failure) -> anyhow::Result<Failure> {
        let Some((opt, rest)) = self.outside.split_at_opt() else { return Ok(failure) };
        // The passes that ran under `limit`, and whether the case then fails.
        let mut attempt = |limit: usize| {
            let own = std::mem::replace(
                &mut self.tool,
                Tool::Command(format!("{opt} -opt-bisect-limit={limit}{rest}")),
            );
            let tries_undef = self.tries_undef;
            self.tries_undef |= failure.oracle == Oracle::EditProver;
            let examination = self.examine(&[case]);
            (self.tool, self.tries_undef) = (own, tries_undef);
            examination.map(|examination| {
                (passes_run(&examination.errors), examination.into_outcome().failure().is_some())
            })
        };
        let (passes, true) = attempt(NO_LIMIT)? else { return Ok(failure) };
        // What fails with no pass run is the fault of something else in the command.
        if attempt(0)?.1 {
            return Ok(failure);
        }
        // A pipeline that crashes or hangs does so in the last pass that it started.
        let mut right = if failure.input.is_some() { 0 } else { passes.len().saturating_sub(1) };
        let mut wrong = passes.len();
        while right + 1 < wrong && passes[right..wrong].iter().any(|pass| *pass != passes[right]) {
            let middle = usize::midpoint(right, wrong);
            let (_, fails) = attempt(middle)?;
            if fails { wrong = middle } else { right = middle }
        }
        Ok(Failure { stage: passes.into_iter().nth(right).unwrap_or(failure.stage), ..failure })
    }
}

/// From lines such as `BISECT: running pass (3) InstCombinePass on f`.
fn passes_run(errors: &str) -> Vec<String> {
    let name = |line: &str| {
        let (_number, rest) = line.strip_prefix("BISECT: running pass (")?.split_once(") ")?;
        rest.split(" on ").next().map(str::to_owned)
    };
    errors.lines().filter_map(name).collect()
}
