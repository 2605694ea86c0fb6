//! Tries the tool on trivial programs, so that a wrong command is an error and not a thousand findings.

use std::time::Instant;

use anyhow::bail;
use phizz_case::{CaseFile, Language};
use phizz_generators::{Feature, Features};
use phizz_process::shell::Shell;

use super::{TextPass, TextTester};
use crate::command::{fixpoint, steady_files};
use crate::dialect::{ACCESS, ADDITION, Vectorizing, with_errors};
use crate::subject::Subject;
use crate::transform::{Setback, Tool};

/// A loop and a run of like statements, either of which any vectorizer would take.
const VECTORIZABLE: &str = include_str!("vectorizable.ssa");

const SINCE_LLVM_20: &str =
    "define i1 @f(i8 %x) {\n  %y = icmp samesign ult i8 %x, 2\n  ret i1 %y\n}\n";

impl TextPass {
    /// Refuses a tool that does not work at all. It also learns how long the tool takes to start, which
    /// files it is made of, and which pointers and flags it reads.
    pub fn probe(&mut self, allowed: Features) -> anyhow::Result<()> {
        let start = Instant::now();
        if let Some(why) = self.refusal(ADDITION)? {
            let tool = if self.description.command.is_some() { "command" } else { "pass" };
            bail!("the {tool} fails on a trivial module: {why}");
        }
        self.start_up = start.elapsed();
        if let Some(command) = &self.description.command {
            self.description.files = steady_files(command, || self.refusal(ADDITION))?;
        }
        if self.dialect().language != Language::Llvm {
            return Ok(());
        }
        self.switch_off_fixpoint_check()?;
        self.description.dialect = self.dialect().as_read_by(allowed, |dialect, body| {
            let mut pass = self.clone();
            pass.description.dialect = dialect;
            pass.refusal(body)
        })?;
        self.description.dialect.release = self.release()?;
        if allowed.has(Feature::Memory) {
            self.description.dialect.vectorizing = self.vectorizing()?;
        }
        Ok(())
    }

    /// The latest release of LLVM that has brought something which a mutant may have, and which the tool reads.
    fn release(&self) -> anyhow::Result<u32> {
        let Some(pass) = self.llvm_pass().filter(|_| self.dialect().is_recent_llvm()) else {
            return Ok(self.dialect().release);
        };
        Ok(if pass.run(&mut Shell::default(), SINCE_LLVM_20)?.text.is_ok() { 20 } else { 19 })
    }

    fn vectorizing(&self) -> anyhow::Result<Vectorizing> {
        let output_for = |mut case: CaseFile| {
            self.dialect().adapt(&mut case);
            anyhow::Ok(TextTester::new(self).examine(&[&case], &self.manner(None, false))?.output)
        };
        let vectorizable = CaseFile::parse(VECTORIZABLE, Language::Ssa).expect("it is well formed");
        Ok(match output_for(vectorizable)?.contains(" x i32>") {
            false => Vectorizing::Never,
            true if output_for(self.dialect().trivial(ACCESS))?.contains("alloca") => {
                Vectorizing::Only
            }
            true => Vectorizing::AmongOtherThings,
        })
    }

    /// An `opt` that predates the check rejects the parameter, and then the command is left as it is.
    fn switch_off_fixpoint_check(&mut self) -> anyhow::Result<()> {
        let Some(command) = self.description.command.clone() else { return Ok(()) };
        for spelling in fixpoint::commands_without_check(&command) {
            self.tool = Tool::Command(spelling);
            if self.refusal(ADDITION)?.is_none() {
                return Ok(());
            }
        }
        self.tool = Tool::Command(command);
        Ok(())
    }

    /// Why the tool cannot take this program. A wrong result does not count, since the campaign is there to find it.
    fn refusal(&self, body: &str) -> anyhow::Result<Option<String>> {
        let case = self.dialect().trivial(body);
        let mut examination = TextTester::new(self).examine(&[&case], &self.manner(None, false))?;
        let said = std::mem::take(&mut examination.errors);
        let is_bitcode = examination.output.starts_with("BC");
        let is_silent = examination.comparisons.is_ok() && examination.output.trim().is_empty();
        let why = match examination.into_comparison().setback {
            _ if is_bitcode => {
                "it writes bitcode, and phizz reads text; give `opt` the flag -S".to_owned()
            }
            _ if is_silent => "it writes nothing to standard output".to_owned(),
            Some(Setback::Failure(failure)) if failure.input.is_none() => failure.message,
            _ => return Ok(None),
        };
        Ok(Some(with_errors(why, &said)))
    }
}
