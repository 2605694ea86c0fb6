//! Runs the user's command on a module's text.

use std::time::Duration;

use anyhow::bail;
use phizz_case::{disassemble, is_bitcode};
use phizz_process::shell::Shell;
use phizz_subjects::command::opt::{Attempt, Opt};
use phizz_subjects::command::{self, Answer, fixpoint, program_name};
use phizz_support::files::decode_text;

/// A shell command that reads a module on standard input and writes one to standard output.
#[derive(Clone)]
pub(crate) struct Pass {
    pub(crate) command: String,
    pub(crate) timeout: Duration,
}

pub(crate) struct Output {
    /// The module, or else how the command failed.
    pub(crate) text: Result<String, String>,
    pub(crate) errors: String,
}

impl Pass {
    pub(crate) fn run(&self, shell: &mut Shell, text: &str) -> anyhow::Result<Output> {
        let run = |shell: &mut Shell, command: &str| {
            command::run(shell, program_name(command), command, text, self.timeout)
        };
        let mut answer = run(shell, &self.command)?;
        if answer.output.is_err() && fixpoint::has_stopped(&self.command, &answer.errors) {
            for spelling in fixpoint::commands_without_check(&self.command) {
                answer = run(shell, &spelling)?;
                if answer.output.is_ok() {
                    break;
                }
            }
        }
        let Answer { output, errors } = answer;
        let text = match output {
            Ok(bytes) if is_bitcode(&bytes) => {
                match disassemble(&bytes, self.disassembler().as_deref()) {
                    Ok(text) => Ok(text),
                    Err(error) => {
                        bail!("the command writes bitcode; give `opt` the flag -S: {error:#}")
                    }
                }
            }
            Ok(bytes) if bytes.trim_ascii().is_empty() => {
                Err("the command writes nothing to standard output".to_owned())
            }
            Ok(bytes) => Ok(decode_text(&bytes)),
            Err(_) if fixpoint::has_stopped(&self.command, &errors) => {
                Err(fixpoint::ADVICE.to_owned())
            }
            Err(failure) => Err(failure.message),
        };
        Ok(Output { text, errors })
    }

    /// The `llvm-dis` that goes with the command's `opt`.
    fn disassembler(&self) -> Option<String> {
        Opt::find(&self.command).map(|opt| opt.sibling("llvm-dis"))
    }

    /// The first pass of an `opt` pipeline after which `fails` holds of the output. `is_fatal` says that
    /// the command itself crashes or hangs.
    pub(crate) fn guilty_pass(
        &self,
        text: &str,
        is_fatal: bool,
        fails: impl Fn(Result<String, String>) -> anyhow::Result<bool>,
    ) -> anyhow::Result<Option<String>> {
        let (Some(opt), mut shell) = (Opt::find(&self.command), Shell::default()) else {
            return Ok(None);
        };
        opt.guilty_pass(is_fatal, |command| {
            let Output { text, errors } = Pass { command, ..*self }.run(&mut shell, text)?;
            Ok(Attempt { errors, fails: fails(text)? })
        })
    }
}
