//! Finds the guilty pass of an `opt` pipeline, by bisecting with `-opt-bisect-limit`.

use phizz_case::{CaseFile, Failure, Language};

use super::examine::Manner;
use super::{TextPass, TextTester, Tool};

/// More passes than a pipeline runs on one program.
const NO_LIMIT: usize = 100_000_000;

impl TextPass {
    /// The command up to the end of the word that names `opt`, and the rest of it.
    pub(super) fn split_at_opt(&self) -> Option<(&str, &str)> {
        let Tool::Command(command) = &self.tool else { return None };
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
            .filter(|_| self.dialect().language == Language::Llvm)?;
        Some(command.split_at(word.as_ptr().addr() - command.as_ptr().addr() + word.len()))
    }
}

impl TextTester<'_> {
    /// Blames `failure` on the first pass after which `case` fails, or else on the tool as a whole.
    pub(super) fn bisect(&mut self, case: &CaseFile, failure: Failure) -> anyhow::Result<Failure> {
        let (pass, is_hasty) = (self.pass, failure.is_a_compilers_hang());
        let failure = Failure { stage: pass.name().to_owned(), ..failure };
        let Some((opt, rest)) = pass.split_at_opt() else { return Ok(failure) };
        // This gives the passes that ran under `limit`, and whether the case then fails.
        let mut attempt = |limit: usize| {
            let tool = Tool::Command(format!("{opt} -opt-bisect-limit={limit}{rest}"));
            let manner = Manner { tool, ..pass.manner(Some(&failure), is_hasty) };
            self.examine(&[case], &manner).map(|examination| {
                (passes_run(&examination.errors), examination.into_comparison().failure().is_some())
            })
        };
        let (passes, true) = attempt(NO_LIMIT)? else { return Ok(failure) };
        // If the case fails with no pass run, something else in the command is to blame.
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

/// Reads the names in lines such as `BISECT: running pass (3) InstCombinePass on f`.
fn passes_run(errors: &str) -> Vec<String> {
    let name = |line: &str| {
        let (_number, rest) = line.strip_prefix("BISECT: running pass (")?.split_once(") ")?;
        rest.split(" on ").next().map(str::to_owned)
    };
    errors.lines().filter_map(name).collect()
}
