//! Runs a user's shell command, within limits. Nothing but the command itself reaches the shell as code.

use std::ffi::OsStr;
use std::io::{Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::Context;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{MemfdFlags, OFlags, fcntl_setfl, memfd_create};
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open};

/// How often a running command's time is looked at.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
/// Of standard error, this much is kept and the rest is dropped.
const MAX_ERROR_BYTES: usize = 1 << 20;

pub(crate) struct Invocation<'a> {
    pub(crate) command: &'a str,
    /// The script's `$1`.
    pub(crate) argument: Option<&'a OsStr>,
    pub(crate) input: &'a [u8],
    pub(crate) timeout: Duration,
    /// With none, standard output is thrown away.
    pub(crate) max_output: Option<usize>,
}

pub(crate) struct Finished {
    pub(crate) end: End,
    pub(crate) output: Vec<u8>,
    pub(crate) errors: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum End {
    Exited(ExitStatus),
    TimedOut,
    TooMuchOutput,
    Cancelled,
}

impl End {
    /// By the shell's convention.
    pub(crate) fn could_not_start(self) -> bool {
        matches!(self, End::Exited(status) if matches!(status.code(), Some(126 | 127)))
    }
}

/// A pipe from the command, and what has come down it.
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

    /// Takes what is waiting. One byte past the limit is kept, to show that there was more.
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

impl Invocation<'_> {
    pub(crate) fn run(&self, is_cancelled: &dyn Fn() -> bool) -> anyhow::Result<Finished> {
        // From a file, input cannot deadlock with a command that writes before it has read everything.
        let mut input = std::fs::File::from(memfd_create("phizz-input", MemfdFlags::CLOEXEC)?);
        input.write_all(self.input).and_then(|()| input.rewind())?;
        let mut child = Command::new("sh")
            .args(["-c", self.command, "sh"])
            .args(self.argument)
            .stdin(input)
            .stdout(if self.max_output.is_some() { Stdio::piped() } else { Stdio::null() })
            .stderr(Stdio::piped())
            .process_group(0)
            .spawn()
            .context("cannot start `sh`")?;
        let (group, start) = (Pid::from_child(&child), Instant::now());
        let exit = pidfd_open(group, PidfdFlags::empty()).context("cannot watch the command")?;
        let mut streams = [
            Stream::new(child.stdout.take(), self.max_output.unwrap_or(0))?,
            Stream::new(child.stderr.take(), MAX_ERROR_BYTES)?,
        ];

        let cut_short = loop {
            let pipes = streams
                .iter()
                .flat_map(|stream| &stream.pipe)
                .map(|pipe| PollFd::new(pipe, PollFlags::IN));
            let mut watched: Vec<PollFd<'_>> =
                [PollFd::new(&exit, PollFlags::IN)].into_iter().chain(pipes).collect();
            let has_exited =
                poll(&mut watched, Some(&TICK)).is_ok() && !watched[0].revents().is_empty();
            streams.iter_mut().for_each(Stream::drain);
            if streams[0].bytes.len() > streams[0].limit {
                break Some(End::TooMuchOutput);
            } else if has_exited {
                break None;
            } else if is_cancelled() {
                break Some(End::Cancelled);
            } else if start.elapsed() > self.timeout {
                break Some(End::TimedOut);
            }
        };
        // Whatever it left running goes too. Until it is waited for, nobody else can have its number.
        let _ = kill_process_group(group, Signal::KILL);
        let status = child.wait()?;
        let [output, errors] = streams.map(|stream| stream.bytes);
        Ok(Finished {
            end: cut_short.unwrap_or(End::Exited(status)),
            output,
            errors: String::from_utf8_lossy(&errors).into_owned(),
        })
    }
}
