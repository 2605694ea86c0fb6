//! Runs a user's shell command, with limits on its time and its output.
//!
//! Only the command itself is given to the shell as code. A file name is passed as `$1`, so it needs no
//! quoting.

use std::ffi::{OsStr, OsString};
use std::io::{Read, Seek, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::Context;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{OFlags, fcntl_setfl};
use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, wait};
use serde::{Deserialize, Serialize};

use crate::keeper::Keeper;
use crate::scratch_file;

/// How often a running command is checked for a timeout.
const TICK: Duration = Duration::from_millis(20);
/// The first wait after a command closes its pipes. It is short, since the command is usually about to end.
const SHORTEST_PAUSE: Duration = Duration::from_micros(50);
/// The most bytes of standard error that are kept.
const MAX_ERROR_BYTES: usize = 1 << 20;

pub struct Invocation<'a> {
    pub command: &'a str,
    /// The script's `$1`.
    pub argument: Option<&'a OsStr>,
    pub input: &'a [u8],
    pub timeout: Duration,
    /// The most bytes of standard output to accept. `None` discards the output.
    pub max_output: Option<usize>,
}

/// An [`Invocation`] as it is sent to a keeper.
#[derive(Serialize, Deserialize)]
struct Request {
    command: String,
    argument: Option<OsString>,
    #[serde(with = "serde_bytes")]
    input: Vec<u8>,
    timeout: Duration,
    max_output: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct Finished {
    pub end: End,
    #[serde(with = "serde_bytes")]
    pub output: Vec<u8>,
    pub errors: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum End {
    Exited(#[serde(with = "RawStatus")] ExitStatus),
    TimedOut,
    TooMuchOutput,
    Cancelled,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ExitStatus")]
struct RawStatus(#[serde(getter = "raw")] i32);

fn raw(status: &ExitStatus) -> i32 {
    status.into_raw()
}

impl From<RawStatus> for ExitStatus {
    fn from(status: RawStatus) -> ExitStatus {
        ExitStatus::from_raw(status.0)
    }
}

impl End {
    /// Whether the shell reported, by status 126 or 127, that it could not run the command.
    pub fn could_not_start(self) -> bool {
        matches!(self, End::Exited(status) if matches!(status.code(), Some(126 | 127)))
    }
}

/// A pipe from the command, and the bytes read from it so far.
struct Stream {
    pipe: Option<std::fs::File>,
    bytes: Vec<u8>,
    limit: usize,
}

impl Stream {
    fn new(pipe: Option<impl Into<std::os::fd::OwnedFd>>, limit: usize) -> std::io::Result<Stream> {
        let pipe = pipe.map(|pipe| std::fs::File::from(pipe.into()));
        pipe.iter().try_for_each(|pipe| fcntl_setfl(pipe, OFlags::NONBLOCK))?;
        Ok(Stream { pipe, bytes: Vec::new(), limit })
    }

    /// Reads what is available. One byte past the limit is kept, to show that there was more.
    fn drain(&mut self) {
        const MOST_AT_ONCE: u64 = 1 << 20;
        let read =
            self.pipe.as_ref().map(|pipe| pipe.take(MOST_AT_ONCE).read_to_end(&mut self.bytes));
        if matches!(read, Some(Ok(count)) if (count as u64) < MOST_AT_ONCE) {
            self.pipe = None;
        }
        self.bytes.truncate(self.limit + 1);
    }
}

/// Runs commands one at a time. No process that a command starts outlives that command or phizz.
#[derive(Default)]
pub struct Shell {
    keeper: Option<Keeper<Request, Result<Finished, String>>>,
}

impl Shell {
    pub fn run(
        &mut self,
        invocation: &Invocation<'_>,
        is_cancelled: &dyn Fn() -> bool,
    ) -> anyhow::Result<Finished> {
        let cancelled = Finished { end: End::Cancelled, output: Vec::new(), errors: String::new() };
        if is_cancelled() {
            return Ok(cancelled);
        }
        let &Invocation { command, argument, input, timeout, max_output } = invocation;
        let request = Request {
            command: command.to_owned(),
            argument: argument.map(OsStr::to_owned),
            input: input.to_vec(),
            timeout,
            max_output,
        };
        let mut keeper = match self.keeper.take() {
            Some(keeper) => keeper,
            None => Keeper::spawn(|request: Request, is_abandoned| {
                request.run(is_abandoned).map_err(|error| format!("{error:#}"))
            })
            .context("cannot start a process for the command")?,
        };
        let answer = keeper.call(&request, is_cancelled);
        let Some(finished) = answer.context("the process that ran the command was killed")? else {
            return Ok(cancelled);
        };
        self.keeper = Some(keeper);
        finished.map_err(anyhow::Error::msg)
    }
}

impl Request {
    /// Runs the command. Only a keeper may call this, since it waits for any child of the process.
    fn run(&self, is_cancelled: &dyn Fn() -> bool) -> anyhow::Result<Finished> {
        // The input comes from a file, since a pipe could deadlock with a command that writes early.
        let mut input = scratch_file()?;
        input.write_all(&self.input).and_then(|()| input.rewind())?;
        let mut child = Command::new("sh")
            .args(["-c", &self.command, "sh"])
            .args(&self.argument)
            .stdin(input)
            .stdout(if self.max_output.is_some() { Stdio::piped() } else { Stdio::null() })
            .stderr(Stdio::piped())
            .process_group(0)
            .spawn()
            .context("cannot start `sh`")?;
        let (group, start) = (Pid::from_child(&child), Instant::now());

        let mut streams = [
            Stream::new(child.stdout.take(), self.max_output.unwrap_or(0))?,
            Stream::new(child.stderr.take(), MAX_ERROR_BYTES)?,
        ];

        let (mut status, mut pause) = (None, SHORTEST_PAUSE);
        let end = loop {
            let pipes = streams
                .iter()
                .flat_map(|stream| &stream.pipe)
                .map(|pipe| PollFd::new(pipe, PollFlags::IN));
            let mut watched: Vec<PollFd<'_>> = pipes.collect();
            let patience = if watched.is_empty() { pause } else { TICK };
            if watched.is_empty() {
                pause = TICK.min(2 * pause);
            }
            let _ = poll(&mut watched, Timespec::try_from(patience).ok().as_ref());
            // Adopted orphans are waited for too, since a script may be watching for them to go.
            while let Ok(Some((pid, ended))) = wait(WaitOptions::NOHANG) {
                status = status.or((pid == group).then(|| ExitStatus::from_raw(ended.as_raw())));
            }
            streams.iter_mut().for_each(Stream::drain);
            if streams[0].bytes.len() > streams[0].limit {
                break End::TooMuchOutput;
            } else if let Some(status) = status {
                break End::Exited(status);
            } else if is_cancelled() {
                break End::Cancelled;
            } else if start.elapsed() > self.timeout {
                break End::TimedOut;
            }
        };
        // The keeper ends whatever has left the group.
        let _ = kill_process_group(group, Signal::KILL);
        let [output, errors] = streams.map(|stream| stream.bytes);
        Ok(Finished { end, output, errors: String::from_utf8_lossy(&errors).into_owned() })
    }
}

/// The files that `command` appears to name, such as its script.
pub fn files_named_by(command: &str) -> Vec<PathBuf> {
    let words = shlex::split(command).unwrap_or_else(|| vec![command.to_owned()]);
    // A word may be a command itself, or an option with its value.
    let is_separator = |c: char| c.is_whitespace() || ";|&<>()=,'\"`".contains(c);
    let parts = words.iter().flat_map(|word| word.split(is_separator).chain([word.as_str()]));
    let expanded = |part: &str| {
        let (first, rest) = part.split_once('/').unwrap_or((part, ""));
        let variable = if first == "~" { Some("HOME") } else { first.strip_prefix('$') };
        match variable.and_then(|name| std::env::var_os(name.trim_matches(['{', '}']))) {
            Some(value) => Path::new(&value).join(rest).components().collect(),
            None => PathBuf::from(part),
        }
    };
    parts.map(expanded).filter(|path| path.is_file()).collect()
}
