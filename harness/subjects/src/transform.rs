//! Runs something that turns a program's text into other text: a shell command or a Rust function.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Context;
use phizz_case::{
    Failure, FailureKind, Isolated, LARGE_WORKER_MEMORY, Oracle, disassemble, is_bitcode,
};
use phizz_process::shell::Shell;
use phizz_process::{Progress, Stop};
use phizz_support::files::decode_text;

use crate::command::opt::{Attempt, Opt, changes, opt_behind};
use crate::command::{self, Answer, fixpoint, printable, program_name};

/// The site of a failure in which an exported name is gone.
pub(crate) const LOST_EXPORT: &str = "lost export";

#[derive(Clone)]
pub(crate) enum Tool {
    /// A command for the shell.
    Command(String),
    /// A function that runs in a worker. Its error says why it refuses the text.
    Function(Arc<TextFunction>),
}

type TextFunction = dyn Fn(&str) -> Result<String, String> + Send + Sync;

/// Why a tool's answer is of no use.
pub enum Setback {
    Failure(Failure),
    /// The answer cannot be judged, for this reason.
    Unsupported(String),
}

pub struct ToolOutput {
    pub text: Result<String, Setback>,
    /// Its standard error.
    pub errors: String,
}

/// A pass that is given LLVM IR exactly as its user wrote it.
#[derive(Clone)]
pub struct LlvmPass {
    name: String,
    tool: Tool,
    pub timeout: Duration,
    /// Once this is set, every run ends at once, as if it had hung.
    pub stop: Stop,
    /// If it has been patched, the pass as it was before.
    pub before: Option<Arc<LlvmPass>>,
}

impl Setback {
    pub(crate) fn failure(&self) -> Option<&Failure> {
        if let Setback::Failure(failure) = self { Some(failure) } else { None }
    }

    pub fn is_hang(&self) -> bool {
        self.failure().is_some_and(Failure::is_a_compilers_hang)
    }
}

/// The failure of the function `name`, which has returned an error.
pub(crate) fn refusal(name: &str, why: &str) -> Failure {
    let message = format!("{name} refused the program: {why}");
    Failure::new(FailureKind::Crash, Oracle::Watchdog, name, message).at("refusal")
}

impl LlvmPass {
    /// `command` reads a module on standard input, and writes one to standard output.
    pub fn of_command(command: &str, timeout: Duration) -> LlvmPass {
        LlvmPass::new(program_name(command), Tool::Command(command.to_owned()), timeout)
    }

    pub(crate) fn new(name: &str, tool: Tool, timeout: Duration) -> LlvmPass {
        LlvmPass { name: name.to_owned(), tool, timeout, stop: Stop::default(), before: None }
    }

    /// The same pass, with its command as `edit` makes it. A Rust function stays as it is.
    pub fn with_command(&self, edit: impl FnOnce(&str) -> String) -> LlvmPass {
        let tool = self.command().map_or_else(|| self.tool.clone(), |own| Tool::Command(edit(own)));
        LlvmPass { tool, ..self.clone() }
    }

    /// What the pass made of `text` before it was patched, if it was and that worked.
    pub fn earlier_answer(&self, shell: &mut Shell, text: &str) -> anyhow::Result<Option<String>> {
        self.before.as_ref().map_or(Ok(None), |before| Ok(before.run(shell, text)?.text.ok()))
    }

    /// Whether the verifier of the pass's own LLVM accepts `text`. With no such verifier at hand, it is taken to.
    pub fn finds_valid(&self, shell: &mut Shell, text: &str) -> anyhow::Result<bool> {
        let Some(opt) = self.command().and_then(opt_behind) else { return Ok(true) };
        let command = format!("{opt} -passes=verify -disable-output");
        let answer = self.run_command(shell, &command, text);
        Ok(answer.map_or(true, |answer| answer.text.is_ok()))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The shell command, unless the pass is a Rust function.
    pub fn command(&self) -> Option<&str> {
        if let Tool::Command(command) = &self.tool { Some(command) } else { None }
    }

    pub fn run(&self, shell: &mut Shell, text: &str) -> anyhow::Result<ToolOutput> {
        let function = match &self.tool {
            Tool::Command(command) => return self.run_command(shell, command, text),
            Tool::Function(function) => function,
        };
        let call = |(), progress: &Progress| {
            progress.enter(&self.name, Some(self.timeout));
            Ok(function(text))
        };
        let answer = Isolated::new(LARGE_WORKER_MEMORY, || call).ask(&())?;
        let text = answer.and_then(|text| text.map_err(|why| refusal(&self.name, &why)));
        Ok(ToolOutput { text: text.map_err(Setback::Failure), errors: String::new() })
    }

    fn run_command(
        &self,
        shell: &mut Shell,
        command: &str,
        text: &str,
    ) -> anyhow::Result<ToolOutput> {
        let is_stopped = || self.stop.load(Relaxed);
        let mut run = |spelling: &str| {
            command::run(shell, &self.name, spelling, text, self.timeout, &is_stopped)
        };
        let is_self_check = |answer: &Answer| {
            answer.output.is_err() && fixpoint::has_stopped(command, &answer.errors)
        };
        let mut answer = run(command)?;
        if is_self_check(&answer) {
            for spelling in fixpoint::commands_without_check(command) {
                answer = run(&spelling)?;
                if answer.output.is_ok() {
                    break;
                }
            }
        }
        let text = match &answer.output {
            Ok(bytes) if is_bitcode(bytes) => {
                let disassembler = Opt::find(command).map(|opt| opt.sibling("llvm-dis"));
                let text = disassemble(bytes, disassembler.as_deref());
                Ok(text.context("the command writes bitcode; give `opt` the flag -S")?)
            }
            Ok(bytes) => Ok(decode_text(bytes)),
            Err(_) if is_self_check(&answer) => {
                Err(Setback::Unsupported(fixpoint::ADVICE.to_owned()))
            }
            Err(_) if let Some(why) = command::unsuitable_target(&answer.errors) => {
                Err(Setback::Unsupported(why.to_owned()))
            }
            Err(failure) => Err(Setback::Failure(failure.clone())),
        };
        Ok(ToolOutput { text, errors: answer.errors })
    }

    /// Each pass of an `opt` pipeline that changes `text`, and what it makes of that. Other tools show no such steps.
    pub fn steps(&self, text: &str) -> anyhow::Result<Vec<(String, String)>> {
        let Some(opt) = self.command().and_then(Opt::find) else { return Ok(Vec::new()) };
        let printed = self.run_command(&mut Shell::default(), &opt.printing_changes(), text)?.text;
        let owned = |(pass, text): (&str, &str)| (printable(pass), text.to_owned());
        Ok(changes(&printed.unwrap_or_default()).map(owned).collect())
    }

    /// The first pass of an `opt` pipeline after which `fails` holds of the output. `is_fatal` says that
    /// the command itself crashes or hangs.
    pub fn guilty_pass(
        &self,
        text: &str,
        is_fatal: bool,
        fails: impl Fn(ToolOutput) -> anyhow::Result<bool>,
    ) -> anyhow::Result<Option<String>> {
        let Some(opt) = self.command().and_then(Opt::find) else { return Ok(None) };
        let mut shell = Shell::default();
        opt.guilty_pass(is_fatal, |command| {
            let output = self.run_command(&mut shell, &command, text)?;
            Ok(Attempt { errors: output.errors.clone(), fails: fails(output)? })
        })
    }
}
