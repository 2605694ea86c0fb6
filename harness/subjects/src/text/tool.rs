//! Hands text to the pass. If the pass gives no text back, that becomes a failure.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use phizz_case::{Failure, FailureKind, Isolated, Oracle, WORKER_MEMORY};
use phizz_process::Progress;
use phizz_process::shell::{End, Finished, Invocation, Shell};

use super::examine::Setback;
use super::{TextPass, Tool, fixpoint};

/// A tool may write this many bytes, plus `OUTPUT_GROWTH` times the size of its input.
const BASE_OUTPUT_BYTES: usize = 8 << 20;
const OUTPUT_GROWTH: usize = 100;

pub(super) struct ToolOutput {
    pub(super) text: Result<String, Setback>,
    /// Its standard error.
    pub(super) errors: String,
}

pub(super) struct ToolRunner<'a> {
    pass: &'a TextPass,
    /// A function runs here, on a text and with a time limit.
    worker: Isolated<'a, (String, Duration), Result<String, String>>,
    shell: Shell,
}

impl<'a> ToolRunner<'a> {
    pub(super) fn new(pass: &'a TextPass) -> ToolRunner<'a> {
        let call = move |(text, timeout): (String, Duration), progress: &Progress| {
            let Tool::Function(function) = &pass.tool else {
                unreachable!("a command has no worker")
            };
            progress.enter(pass.name(), Some(timeout));
            Ok(function(&text))
        };
        ToolRunner {
            pass,
            worker: Isolated::new(WORKER_MEMORY, move || call),
            shell: Shell::default(),
        }
    }

    pub(super) fn run(
        &mut self,
        tool: &Tool,
        text: &str,
        timeout: Duration,
    ) -> anyhow::Result<ToolOutput> {
        let is_self_check = |answer: &ToolOutput| {
            answer.text.is_err()
                && matches!(tool, Tool::Command(command) if fixpoint::has_stopped(command, &answer.errors))
        };
        let first = self.run_once(tool, text, timeout)?;
        if !is_self_check(&first) {
            return Ok(first);
        }
        let second = self.run_once(tool, &fixpoint::with_attribute(text), timeout)?;
        let text = if is_self_check(&second) {
            Err(Setback::Unsupported(fixpoint::ADVICE.to_owned()))
        } else {
            second.text.map(|text| fixpoint::without_attribute(&text))
        };
        Ok(ToolOutput { text, errors: second.errors })
    }

    fn run_once(
        &mut self,
        tool: &Tool,
        text: &str,
        timeout: Duration,
    ) -> anyhow::Result<ToolOutput> {
        let name = self.pass.name();
        let failure = |kind: FailureKind, site: &str, what: String| {
            Failure::new(kind, Oracle::Watchdog, name, format!("{name} {what}")).at(site)
        };
        let Tool::Command(command) = tool else {
            let answer = self.worker.ask(&(text.to_owned(), timeout))?;
            let refusal = |why: String| {
                failure(FailureKind::Crash, "refusal", format!("refused the program: {why}"))
            };
            return Ok(ToolOutput {
                text: answer.and_then(|text| text.map_err(refusal)).map_err(Setback::Failure),
                errors: String::new(),
            });
        };

        let max_output = BASE_OUTPUT_BYTES + OUTPUT_GROWTH * text.len();
        let invocation = Invocation {
            command,
            argument: None,
            input: text.as_bytes(),
            timeout,
            max_output: Some(max_output),
        };
        let Finished { end, output, errors } = self.shell.run(&invocation, &|| false)?;
        let text = match end {
            _ if end.could_not_start() => {
                anyhow::bail!("the command cannot start: {}", printable(gist(&errors)))
            }
            End::Exited(status) if status.success() => {
                Ok(encoding_rs::UTF_8.decode(&output).0.into_owned())
            }
            End::TimedOut | End::Cancelled => Err(failure(
                FailureKind::Hang,
                "does not finish",
                format!("does not finish in {}", humantime::format_duration(timeout)),
            )),
            End::TooMuchOutput => Err(failure(
                FailureKind::InvalidIr,
                "endless output",
                format!("writes more than {} MiB", max_output >> 20),
            )),
            End::Exited(status) => {
                // A shell reports a signal as 128 more than its number.
                let how = match status
                    .signal()
                    .or(status.code().filter(|&code| code > 128).map(|code| code - 128))
                {
                    Some(signal) => format!("is killed by signal {signal}"),
                    None => format!("exits with status {}", status.code().unwrap_or_default()),
                };
                let gist = gist(&errors);
                let site = if gist.is_empty() { how.clone() } else { without_particulars(gist) };
                Err(failure(
                    FailureKind::Crash,
                    &site,
                    if gist.is_empty() { how } else { format!("{how}: {}", printable(gist)) },
                ))
            }
        };
        Ok(ToolOutput { text: text.map_err(Setback::Failure), errors })
    }
}

/// Picks the most informative line of a failed tool's standard error.
fn gist(errors: &str) -> &str {
    let mut lines = errors
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with("BISECT:"));
    let line = if errors.contains("Traceback (most recent call last)") {
        lines.next_back()
    } else {
        let is_telling = |line: &&str| {
            ["error", "assert", "panicked", "unreachable"]
                .iter()
                .any(|word| line.to_lowercase().contains(word))
        };
        lines.clone().find(is_telling).or(lines.next())
    };
    line.map_or("", |line| &line[..line.floor_char_boundary(300)])
}

/// Keeps the words of a message that are the same for every program, dropping names, numbers and quotations.
pub(super) fn without_particulars(message: &str) -> String {
    let is_general = |word: &&str| {
        word.trim_end_matches([':', ',', '.', '!']).chars().all(|c| c.is_alphabetic() || c == '-')
    };
    let unquoted: String = message.split(['\'', '"', '`']).step_by(2).collect();
    unquoted
        .split_whitespace()
        .filter(is_general)
        .take(10)
        .collect::<Vec<&str>>()
        .join(" ")
        .trim_end_matches(':')
        .to_owned()
}

/// Replaces control characters, so that a tool's output cannot drive the terminal.
pub(super) fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{FFFD}")
}
