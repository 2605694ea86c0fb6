//! `phizz validate --as-opt`, which takes the place of `opt` in a test suite.
//!
//! The real `opt` runs first, with the very arguments and streams of the test. The validation is a second
//! run, and writes nothing that a test could see unless it refutes a function.

use std::fs::File;
use std::io::{Seek, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::Context;
use phizz_case::{disassemble, is_bitcode};
use phizz_process::scratch_file;
use phizz_subjects::command::opt::Opt;
use phizz_support::files::{check_output, decode_text, read_bytes};
use phizz_validate::{Commands, OptCall, Report, Validator, Verdict};

use super::{Validate, lines, reduction};
use crate::cli::{Status, say};

impl Validate {
    pub(super) fn stand_in(&self, opt: &str, arguments: &[String]) -> anyhow::Result<Status> {
        let call =
            OptCall::of(arguments, |word| !word.starts_with('-') && Path::new(word).is_file());
        let path = call.as_ref().map(|call| Path::new(call.input.as_deref().unwrap_or("-")));
        self.tally.iter().try_for_each(|tally| check_output(tally, path.as_slice()))?;
        // This comes first, since `opt` may write over its input.
        let bytes = path.map(read_bytes).transpose()?;
        run_as_it_is(opt, arguments, bytes.as_deref().filter(|_| path == Some(Path::new("-"))))?;
        let (Some(call), Some(path), Some(bytes)) = (&call, path, bytes) else {
            return Ok(Status::Clean);
        };

        let text = match is_bitcode(&bytes) {
            true => {
                disassemble(&bytes, Opt::find(opt).map(|opt| opt.sibling("llvm-dis")).as_deref())?
            }
            false => decode_text(&bytes),
        };
        let validator = self.validator(Commands::Given(call.command(opt)))?;
        // Most tests say `opt < %s`, and their lines should still name the file.
        let redirected = Path::new("/dev/stdin").canonicalize().ok();
        let redirected = redirected.filter(|file| path == Path::new("-") && file.is_file());
        let report = validator.validate_text(redirected.as_deref().unwrap_or(path), &text)?;
        if let Some(tally) = &self.tally {
            let errors = report
                .errors
                .iter()
                .map(|error| format!("{:<11} {}: {}\n", "error", error.file, error.reason));
            let text = lines(&report.functions) + &String::from_iter(errors);
            // One write to a file that is open for appending keeps parallel tests apart.
            let file = File::options().create(true).append(true).open(tally);
            file.and_then(|mut file| file.write_all(text.as_bytes()))
                .with_context(|| format!("cannot write {}", tally.display()))?;
        }
        if report.interrupted {
            return Ok(Status::Inconclusive);
        }
        self.tell_refutations(&validator, report)
    }

    fn tell_refutations(
        &self,
        validator: &Validator,
        mut report: Report,
    ) -> anyhow::Result<Status> {
        report.functions.retain(|row| row.verdict == Verdict::Refuted);
        if report.functions.is_empty() {
            return Ok(Status::Clean);
        }
        say(lines(&report.functions).trim_end());
        for row in self.reduce_first(validator, &mut report) {
            say(reduction(row));
            self.save(row)?;
        }
        Ok(Status::Finding)
    }
}

/// Runs `opt`, and ends phizz in the same way if that fails. `input` is what was taken from standard input.
fn run_as_it_is(opt: &str, arguments: &[String], input: Option<&[u8]>) -> anyhow::Result<()> {
    let mut stdin = Stdio::inherit();
    if let Some(bytes) = input {
        let mut file = scratch_file()?;
        file.write_all(bytes).and_then(|()| file.rewind())?;
        stdin = file.into();
    }
    let status = Command::new(opt)
        .args(arguments)
        .stdin(stdin)
        .status()
        .with_context(|| format!("cannot start {opt}"))?;
    // `not --crash` tells a signal from an exit status.
    if let Some(signal) = status.signal() {
        signal_hook::low_level::emulate_default_handler(signal)?;
    }
    if !status.success() {
        std::process::exit(status.code().unwrap_or(Status::Finding as i32));
    }
    Ok(())
}
