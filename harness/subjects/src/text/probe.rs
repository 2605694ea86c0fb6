//! Tries the tool on trivial programs, so that a wrong command is an error and not a thousand findings.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::bail;
use phizz_case::{CaseFile, Language};
use phizz_formats::llvm::Pointers;
use phizz_generators::{Feature, Features};
use phizz_process::shell::files_named_by;

use super::{TextPass, TextTester};
use crate::command::fixpoint;
use crate::dialect::{Dialect, Vectorizing};
use crate::transform::{Setback, Tool};

/// How much of the tool's standard error an error repeats.
const CHARACTERS_SHOWN: usize = 2000;

const ADDITION: &str = "%y: i64 = add %x, 1";
const ACCESS: &str = "slot $s 8\nstore $s, %x\n%y: i64 = load $s";

/// A loop and a run of like statements, either of which any vectorizer would take.
const VECTORIZABLE: &str = include_str!("vectorizable.ssa");

/// A program whose `body` makes `%y` of `%x`.
fn trivial(body: &str) -> CaseFile {
    let text =
        format!("; run: @main(1)\nexport func @main(%x: i64) -> i64 {{\n{body}\nreturn %y\n}}");
    CaseFile::parse(&text, Language::Ssa).expect("it is well formed")
}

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
            // The first run may have built the pass. A file that a second run changes too is a log.
            let changed = |file: &PathBuf| file.metadata().and_then(|file| file.modified()).ok();
            let files =
                Vec::from_iter(files_of(command).into_iter().map(|file| (changed(&file), file)));
            self.refusal(ADDITION)?;
            let steady = files.into_iter().filter(|(time, file)| *time == changed(file));
            self.description.files = steady.map(|(_, file)| file).collect();
        }
        if self.dialect().language != Language::Llvm {
            return Ok(());
        }
        self.switch_off_fixpoint_check()?;
        if let Some(why) = self.refusal(ACCESS)? {
            self.description.dialect.pointers = Pointers::Typed;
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
            self.description.dialect.too_new.extend(refusal.map(|_| op));
        }
        if allowed.has(Feature::Memory) {
            self.description.dialect.vectorizing = self.vectorizing()?;
        }
        Ok(())
    }

    fn vectorizing(&self) -> anyhow::Result<Vectorizing> {
        let output_for = |mut case: CaseFile| {
            self.dialect().adapt(&mut case);
            anyhow::Ok(TextTester::new(self).examine(&[&case], &self.manner(None, false))?.output)
        };
        let vectorizable = CaseFile::parse(VECTORIZABLE, Language::Ssa).expect("it is well formed");
        Ok(match output_for(vectorizable)?.contains(" x i32>") {
            false => Vectorizing::Never,
            true if output_for(trivial(ACCESS))?.contains("alloca") => Vectorizing::Only,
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
        let mut case = trivial(body);
        self.dialect().adapt(&mut case);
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
        let is_told = said.trim().lines().all(|line| why.contains(line.trim()));
        Ok(Some(if is_told {
            why
        } else {
            format!("{why}\n{:.CHARACTERS_SHOWN$}", said.trim_end())
        }))
    }
}

/// The files that `command` names, and the programs on the `PATH` that it names.
fn files_of(command: &str) -> Vec<PathBuf> {
    let folders =
        Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
    let program =
        |word: &str| folders.iter().map(|folder| folder.join(word)).find(|path| path.is_file());
    let words = command.split(|c: char| c.is_whitespace() || ";|&()'\"".contains(c));
    files_named_by(command).into_iter().chain(words.filter_map(program)).collect()
}
