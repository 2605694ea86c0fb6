//! Runs a shell command that transforms a program, and explains how it failed if it gives none back.

pub mod fixpoint;
pub mod opt;
mod pipeline;

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::time::Duration;

use phizz_case::{Failure, FailureKind, Oracle};
use phizz_process::shell::{End, Finished, Invocation, Shell, files_named_by};

/// A tool may write this many bytes, plus `OUTPUT_GROWTH` times the size of its input.
const BASE_OUTPUT_BYTES: usize = 8 << 20;
const OUTPUT_GROWTH: usize = 100;

/// LLVM says this of every crash, so it tells none from another.
const LLVM_PLEA: &str = "PLEASE submit a bug report";

pub(crate) struct Answer {
    pub(crate) output: Result<Vec<u8>, Failure>,
    /// The command's standard error.
    pub(crate) errors: String,
}

/// Gives `text` to `command`, which a failure calls `name`. A command that cannot start is an error.
pub(crate) fn run(
    shell: &mut Shell,
    name: &str,
    command: &str,
    text: &str,
    timeout: Duration,
    is_cancelled: &dyn Fn() -> bool,
) -> anyhow::Result<Answer> {
    let failure = |kind: FailureKind, site: &str, what: String| {
        Failure::new(kind, Oracle::Watchdog, name, format!("{name} {what}")).at(site)
    };
    let max_output = BASE_OUTPUT_BYTES + OUTPUT_GROWTH * text.len();
    let invocation = Invocation {
        command,
        argument: None,
        input: text.as_bytes(),
        timeout,
        max_output: Some(max_output),
    };
    let Finished { end, output, errors } = shell.run(&invocation, is_cancelled)?;
    let output = match end {
        _ if end.could_not_start() => {
            anyhow::bail!("the command cannot start: {}", printable(gist(&errors)))
        }
        End::Exited(status) if status.success() => Ok(output),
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
            let (site, what) = crash(how, &errors);
            Err(failure(FailureKind::Crash, &printable(&site), printable(&what)))
        }
    };
    Ok(Answer { output, errors })
}

/// Why LLVM has stopped, if it has not crashed, and the file's target does not suit the command.
pub(crate) fn unsuitable_target(errors: &str) -> Option<&'static str> {
    const REFUSALS: [(&str, &str); 2] = [
        ("is not a recognized processor for this target", "it names a processor of another target"),
        ("requires TargetMachine", "it names no target, and the pass needs one"),
    ];
    let refusal = REFUSALS.into_iter().find(|(said, _)| errors.contains(said));
    refusal.filter(|_| !errors.contains(LLVM_PLEA)).map(|(_, why)| why)
}

/// The first word of `command` that is not an interpreter, an option or a setting, without its folder.
pub fn program_name(command: &str) -> &str {
    const LAUNCHERS: [&str; 12] = [
        "env", "exec", "timeout", "sh", "bash", "python", "node", "deno", "run", "perl", "ruby",
        "uv",
    ];
    let is_program = |word: &&str| {
        word.starts_with(char::is_alphabetic)
            && word.chars().all(|c| c.is_alphanumeric() || "._-+".contains(c))
            && !LAUNCHERS.contains(&word.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
    };
    let words = command.split_whitespace().filter(|word| !word.contains('='));
    words
        .filter_map(|word| word.trim_matches(['\'', '"']).rsplit('/').next())
        .find(is_program)
        .unwrap_or("command")
}

/// The folders in which the shell looks for programs.
pub fn search_path() -> Vec<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect()
}

pub fn on_the_path(program: &str) -> Option<PathBuf> {
    search_path().into_iter().map(|folder| folder.join(program)).find(|path| path.is_file())
}

/// The files that a command is made of: those that it names, and the programs on the `PATH` that it names. It must have
/// run once, since that may have built it. A file that changes when it runs `again` is a log, and is left out.
pub(crate) fn steady_files<T>(
    command: &str,
    again: impl FnOnce() -> anyhow::Result<T>,
) -> anyhow::Result<Vec<PathBuf>> {
    let words = command.split(|c: char| c.is_whitespace() || ";|&()'\"".contains(c));
    let changed = |file: &PathBuf| file.metadata().and_then(|file| file.modified()).ok();
    let files = files_named_by(command).into_iter().chain(words.filter_map(on_the_path));
    let files = Vec::from_iter(files.map(|file| (changed(&file), file)));
    again()?;
    Ok(files
        .into_iter()
        .filter(|(time, file)| *time == changed(file))
        .map(|(_, file)| file)
        .collect())
}

/// `command` as part of a longer one. In brackets, a pipeline takes its input as one command does.
pub fn grouped(command: &str) -> String {
    match command.contains(['|', ';', '&', '\n', '#']) {
        true => format!("({}{})", command.trim(), if command.contains('#') { "\n" } else { "" }),
        false => command.trim().to_owned(),
    }
}

/// `command` as a `RUN` line of `lit` has it.
pub fn for_lit(command: &str) -> String {
    command.replace('%', "%%").replace('\n', " ")
}

/// The site of a crash, and what the tool did. `how` says how its process ended.
fn crash(how: String, errors: &str) -> (String, String) {
    if let Some((place, said)) = panic_in(errors) {
        return (format!("panic at {place}"), format!("panics at {place}: {said:.300}"));
    }
    match (gist(errors), innermost_function(errors)) {
        (gist, _) if !gist.is_empty() && !gist.starts_with(LLVM_PLEA) => {
            (without_particulars(gist), format!("{how}: {gist}"))
        }
        (_, Some(name)) => (name.to_owned(), format!("{how} in {name}")),
        (_, None) => (how.clone(), how),
    }
}

/// Where a program in Rust has panicked, without the file's folder, and what it said.
fn panic_in(errors: &str) -> Option<(&str, &str)> {
    let mut lines = errors.split_once(" panicked at ")?.1.lines();
    let place = lines.next()?.rsplit('/').next()?.trim_end_matches(':');
    Some((place, lines.next().unwrap_or_default()))
}

/// The first of LLVM's functions in its own backtrace, after those that print it.
fn innermost_function(errors: &str) -> Option<&str> {
    let mut names = errors
        .lines()
        .filter_map(|frame| frame[frame.find(" llvm::")? + 1..].split(['(', '<']).next());
    names.find(|name| !name.starts_with("llvm::sys::") && !name.contains("CrashRecovery"))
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
            ["error", "assert", "unreachable"].iter().any(|word| line.to_lowercase().contains(word))
        };
        lines.clone().find(is_telling).or(lines.next())
    };
    line.map_or("", |line| &line[..line.floor_char_boundary(300)])
}

/// Keeps the words of a message that are the same for every program, dropping names, numbers and quotations.
pub fn without_particulars(message: &str) -> String {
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
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{FFFD}")
}
