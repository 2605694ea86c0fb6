//! Tries the tool on trivial programs, so that a wrong command is an error and not a thousand findings.

use std::time::Instant;

use anyhow::bail;
use phizz_generators::{Feature, Features};

use super::examine::Setback;
use super::{Dialect, Examiner, Outside};
use crate::case::{CaseFile, Language};

/// How much of the tool's standard error an error repeats.
const CHARACTERS_SHOWN: usize = 2000;

/// A program whose `body` makes `%y` of `%x`.
fn trivial(body: &str) -> CaseFile {
    let text =
        format!("; run: @main(1)\nexport func @main(%x: i64) -> i64 {{\n{body}\nreturn %y\n}}");
    CaseFile::parse(&text, Language::Ssa).expect("it is well formed")
}

impl Outside {
    /// Also learns how long the tool takes to start, and which promises it reads.
    pub fn probe(&mut self, allowed: Features) -> anyhow::Result<()> {
        let start = Instant::now();
        if let Some(why) = self.refusal("%y: i64 = add %x, 1")? {
            bail!("the command fails on a trivial module: {why}");
        }
        self.start_up = start.elapsed();
        if self.dialect.language != Language::Llvm {
            return Ok(());
        }
        if allowed.has(Feature::Memory)
            && let Some(why) = self.refusal("slot $s 8\nstore $s, %x\n%y: i64 = load $s")?
        {
            bail!(
                "the command fails on a trivial module with `ptr` in it; for LLVM before 15, give --without memory: {why}"
            );
        }
        let promises = [
            "%y: i64 = or.disjoint %x, 2",
            "%n: i8 = trunc %x\n%y: i64 = zext.nneg %n",
            "%n: i8 = trunc.nuw %x\n%y: i64 = zext %n",
        ];
        for (op, body) in Dialect::RECENT.into_iter().zip(promises) {
            let refusal = self.refusal(body)?;
            self.dialect.too_new.extend(refusal.map(|_| op));
        }
        Ok(())
    }

    /// A wrong result is no refusal: it is what the campaign is there to find.
    fn refusal(&self, body: &str) -> anyhow::Result<Option<String>> {
        let mut case = trivial(body);
        self.dialect.adapt(&mut case);
        let mut examination = Examiner::new(self, &|| false).examine(&[&case])?;
        let said = std::mem::take(&mut examination.errors);
        let is_bitcode = examination.output.starts_with("BC");
        let is_silent = examination.outcomes.is_ok() && examination.output.trim().is_empty();
        let why = match examination.into_outcome().setback {
            _ if is_bitcode => {
                "it writes bitcode, and phizz reads text; give `opt` the flag -S".to_owned()
            }
            _ if is_silent => "it writes nothing to standard output".to_owned(),
            Some(Setback::Failure(failure)) if failure.input.is_none() => failure.message,
            _ => return Ok(None),
        };
        let is_told = said.trim().lines().all(|line| why.contains(line.trim()));
        Ok(Some(if is_told {
            why
        } else {
            format!("{why}\n{:.CHARACTERS_SHOWN$}", said.trim_end())
        }))
    }
}
