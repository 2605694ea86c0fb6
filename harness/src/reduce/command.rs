//! An outside command as the judge. It gets the candidate's path, and exit 0 means "still fails".

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::Context;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open};
use tempfile::TempDir;

use super::{Judge, Verdict};
use crate::campaign::Stop;
use crate::case::Language;

/// How often a running command's time is looked at.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };

pub(crate) struct TestCommand<'a> {
    command: &'a str,
    /// Candidates have the name of the original, each judge's in a folder of its own.
    file_name: OsString,
    folder: TempDir,
    timeout: Duration,
    stop: &'a Stop,
}

impl<'a> TestCommand<'a> {
    pub(crate) fn new(
        command: &'a str,
        file_name: OsString,
        timeout: Duration,
        stop: &'a Stop,
    ) -> anyhow::Result<TestCommand<'a>> {
        let folder = tempfile::Builder::new()
            .prefix("phizz-")
            .tempdir()
            .context("cannot make a folder for candidates")?;
        Ok(TestCommand { command, file_name, folder, timeout, stop })
    }

    /// How the command ends on `text`, unless it runs out of time or the reduction is stopped.
    pub(crate) fn run(&self, text: &str, stderr: Stdio) -> anyhow::Result<Option<ExitStatus>> {
        let path = self.folder.path().join(&self.file_name);
        std::fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(format!("{} \"$@\"", self.command.trim_end())).arg("sh").arg(&path);
        let mut child = shell
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(stderr)
            .process_group(0)
            .spawn()
            .context("cannot start `sh`")?;
        let (group, start) = (Pid::from_child(&child), Instant::now());
        let exit =
            pidfd_open(group, PidfdFlags::empty()).context("cannot watch the test command")?;
        let has_ended = || {
            poll(&mut [PollFd::new(&exit, PollFlags::IN)], Some(&TICK)).is_ok_and(|ready| ready > 0)
        };
        let is_wanted = || start.elapsed() < self.timeout && !self.stop.load(Relaxed);
        let in_time = std::iter::repeat_with(has_ended)
            .take_while(|&ended| ended || is_wanted())
            .any(|ended| ended);
        // Whatever it left running goes too. Until it is waited for, nobody else can have its number.
        let _ = kill_process_group(group, Signal::KILL);
        Ok(Some(child.wait()?).filter(|_| in_time))
    }
}

impl Judge for TestCommand<'_> {
    fn test(&mut self, text: &str, _: Language) -> anyhow::Result<Verdict> {
        let fails = self.run(text, Stdio::null())?.is_some_and(|status| status.success());
        Ok(if fails { Verdict::Fails(None) } else { Verdict::Passes })
    }
}
