//! Tries the back end on trivial programs, so that a wrong command is an error and not a thousand findings.

use std::time::Instant;

use anyhow::bail;
use phizz_case::Language;
use phizz_generators::Features;

use super::BackEnd;
use super::examine::BackEndTester;
use crate::command::steady_files;
use crate::dialect::{ADDITION, with_errors};
use crate::transform::Setback;

const ADVICE: &str = "; `llc` needs -filetype=obj, `clang` needs -c, and both need -o -";

impl BackEnd {
    /// Refuses a back end that does not work at all, or whose code cannot run here. It also learns how long the command
    /// takes to start, which files it is made of, and which pointers and flags it reads.
    pub fn probe(&mut self, allowed: Features) -> anyhow::Result<()> {
        let start = Instant::now();
        if let Some(why) = self.refusal(ADDITION)? {
            bail!("the back end fails on a trivial module: {why}");
        }
        self.start_up = start.elapsed();
        self.description.files = steady_files(&self.command, || self.refusal(ADDITION))?;
        if self.language() == Language::Llvm {
            self.description.dialect =
                self.description.dialect.as_read_by(allowed, |dialect, body| {
                    let mut back_end = self.clone();
                    back_end.description.dialect = dialect;
                    back_end.refusal(body)
                })?;
        }
        Ok(())
    }

    /// Why the back end cannot take this program. A wrong result does not count, since the campaign is there to find it.
    fn refusal(&self, body: &str) -> anyhow::Result<Option<String>> {
        let case = self.description.dialect.trivial(body);
        let mut examination =
            BackEndTester::new(self).examine(&[&case], &self.manner(None, true))?;
        let is_other_output =
            examination.errors.is_empty() && !examination.object.starts_with(b"\x7FELF");
        let mut why = match examination.verdict().setback {
            Some(Setback::Failure(failure)) if failure.input.is_none() => failure.message,
            Some(Setback::Unsupported(why)) => why,
            _ => return Ok(None),
        };
        why.extend((is_other_output && self.language() == Language::Llvm).then_some(ADVICE));
        Ok(Some(with_errors(why, &examination.errors)))
    }
}
