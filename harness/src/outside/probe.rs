//! Tries the tool on trivial programs, so that a wrong command is an error and not a thousand findings.

use std::time::Instant;

use anyhow::bail;
use phizz_formats::llvm::Pointers;
use phizz_generators::{Feature, Features};

use super::examine::Setback;
use super::{Dialect, Examiner, Outside, Tool, fixpoint};
use crate::case::{CaseFile, Language};

/// How much of the tool's standard error an error repeats.
const CHARACTERS_SHOWN: usize = 2000;

const ADDITION: &str = "%y: i64 = add %x, 1";
const ACCESS: &str = "slot $s 8\nstore $s, %x\n%y: i64 = load $s";

/// A program whose `body` makes `%y` of `%x`.
fn trivial(body: &str) -> CaseFile {
    let text =
        format!("; run: @main(1)\nexport func @main(%x: i64) -> i64 {{\n{body}\nreturn %y\n}}");
    CaseFile::parse(&text, Language::Ssa).expect("it is well formed")
}

impl Outside {
    /// Also learns how long the tool takes to start, and which pointers and promises it reads.
    pub fn probe(&mut self, allowed: Features) -> anyhow::Result<()> {
        let start = Instant::now();
        if let Some(why) = self.refusal(ADDITION)? {
            bail!("the command fails on a trivial module: {why}");
        }
        self.start_up = start.elapsed();
        if self.dialect.language != Language::Llvm {
            return Ok(());
        }
        self.switch_off_fixpoint_check()?;
        if let Some(why) = self.refusal(ACCESS)? {
            self.dialect.pointers = Pointers::Typed;
            if allowed.has(Feature::Memory) && self.refusal(ACCESS)?.is_some() {
                bail!(
                    "the command fails on a trivial module with pointers, opaque or typed; if it takes none, give --without memory: {why}"
                );
            }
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

    /// An `opt` from before that check refuses the parameter, and then the command stays as it is.
    fn switch_off_fixpoint_check(&mut self) -> anyhow::Result<()> {
        let Tool::Command(command) = &self.tool else { return Ok(()) };
        for spelling in fixpoint::commands_without_check(command) {
            self.tool_as_run = Tool::Command(spelling);
            if self.refusal(ADDITION)?.is_none() {
                return Ok(());
            }
        }
        self.tool_as_run = self.tool.clone();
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
