//! Hands text to the pass, and makes a failure of any way in which it gives none back.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use phizz_passes::plant::Plants;
use phizz_process::Progress;
use phizz_process::shell::{End, Finished, Invocation, Shell};

use crate::check::{Checker, Failure, Isolated, Kind, Oracle, Problem, WORKER_MEMORY, Watch};
use super::{Outside, Tool, cranelift, fixpoint};
use super::examine::Setback;




/// A tool may write this much, and this many times what it was given besides.
const BASE_OUTPUT_BYTES: usize = 8 << 20;
const OUTPUT_GROWTH: usize = 100;

/// The work was called off, and shows nothing.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub(crate) struct Cancelled;

pub(super) struct Answer {
    pub(super) text: Result<String, Setback>,
    /// Its standard error.
    pub(super) errors: String,
}

type Optimize = fn(&mut Checker, String, &Progress) -> Result<Result<String, String>, Problem>;

pub(super) struct Runner<'a> {
    outside: &'a Outside,
    worker: Isolated<String, Result<String, String>, Optimize>,
    shell: Shell,
    pub(super) is_cancelled: &'a (dyn Fn() -> bool + Sync),
}

impl<'a> Runner<'a> {
    pub(super) fn new(
        outside: &'a Outside,
        is_cancelled: &'a (dyn Fn() -> bool + Sync),
    ) -> Runner<'a> {
        let optimize: Optimize = |_, text, progress| {
            Ok(cranelift::optimize(&text, &Watch::new(progress, text.lines().count())))
        };
        Runner {
            outside,
            worker: Isolated::new(WORKER_MEMORY, Plants::default(), optimize),
            shell: Shell::default(),
            is_cancelled,
        }
    }

    pub(super) fn run(
        &mut self,
        tool: &Tool,
        text: &str,
        timeout: Duration,
    ) -> anyhow::Result<Answer> {
        let is_self_check = |answer: &Answer| {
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
        Ok(Answer { text, errors: second.errors })
    }

    fn run_once(&mut self, tool: &Tool, text: &str, timeout: Duration) -> anyhow::Result<Answer> {
        let name = self.outside.name();
        let failure = |kind: Kind, site: &str, what: String| {
            Failure::new(kind, Oracle::Watchdog, name, format!("{name} {what}")).at(site)
        };
        let Tool::Command(command) = tool else {
            let answer = self.worker.ask(&text.to_owned(), self.is_cancelled)?.ok_or(Cancelled)?;
            let refusal = |why: String| {
                failure(Kind::Crash, "refusal", format!("refused the program: {why}"))
            };
            return Ok(Answer {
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
        let Finished { end, output, errors } = self.shell.run(&invocation, self.is_cancelled)?;
        let text = match end {
            End::Cancelled => return Err(Cancelled.into()),
            _ if end.could_not_start() => {
                anyhow::bail!("the command cannot start: {}", printable(gist(&errors)))
            }
            End::Exited(status) if status.success() => {
                Ok(encoding_rs::UTF_8.decode(&output).0.into_owned())
            }
            End::TimedOut => Err(failure(
                Kind::Hang,
                "does not finish",
                format!("does not finish in {}", humantime::format_duration(timeout)),
            )),
            End::TooMuchOutput => Err(failure(
                Kind::InvalidIr,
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
                    Kind::Crash,
                    &site,
                    if gist.is_empty() { how } else { format!("{how}: {}", printable(gist)) },
                ))
            }
        };
        Ok(Answer { text: text.map_err(Setback::Failure), errors })
    }
}

/// The line of a dying tool's standard error that says the most.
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

/// What stays the same from one program to the next: the words that are not names, numbers or quoted.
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

/// A tool's words may be shown, but may not drive the terminal.
pub(super) fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{FFFD}")
}
