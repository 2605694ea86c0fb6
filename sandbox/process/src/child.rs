//! Forks a child process, and connects a channel to it.
//!
//! A child is forked without `exec`, so that it can run any closure that the caller has, such as a user's
//! pass in the user's own test binary.

use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};

use crate::channel::Channel;
use crate::host;

pub struct Child {
    pid: Pid,
    pub channel: Channel,
    status: Option<WaitStatus>,
}

impl Child {
    /// Forks a child that dies with its parent. `prepare` runs in the child first, while it still has
    /// the parent's open files.
    pub fn fork(prepare: impl FnOnce(), main: impl FnOnce(Channel)) -> io::Result<Child> {
        let parent = process::getpid();
        Child::fork_untied(|channel| {
            prepare();
            close_parents_files(&channel);
            // SAFETY: this only changes how signals are handled. A terminal or a batch system signals
            // the whole group, and it is for the parent to decide how to end.
            unsafe {
                libc::signal(libc::SIGINT, libc::SIG_IGN);
                libc::signal(libc::SIGTERM, libc::SIG_IGN);
            }
            if host::die_with(parent) {
                main(channel);
            }
        })
    }

    /// Forks a child that keeps all of the parent's descriptors, and does not die with the parent.
    pub(crate) fn fork_untied(main: impl FnOnce(Channel)) -> io::Result<Child> {
        let (ours, theirs) = UnixStream::pair()?;
        // SAFETY: other threads may hold locks that the child then never sees released. The C
        // library makes its allocator safe across a fork, and children take no other shared lock:
        // they write to descriptors directly, and leave by `_exit`.
        let pid = unsafe { libc::fork() };
        if pid == 0 {
            drop(ours);
            let _ = catch_unwind(AssertUnwindSafe(|| main(Channel::new(theirs))));
            exit(0);
        }
        let pid = Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error)?;
        Ok(Child { pid, channel: Channel::new(ours), status: None })
    }

    /// The processor time that the child has used, leaving out its own children.
    pub fn cpu_time(&self) -> Duration {
        host::cpu_time_of(self.pid).unwrap_or_default()
    }

    pub fn pid(&self) -> Pid {
        self.pid
    }

    pub fn signal(&self, signal: Signal) {
        if self.status.is_none() {
            let _ = process::kill_process(self.pid, signal);
        }
    }

    /// Kills the child if it is still running, and describes how it ended.
    pub fn reap(&mut self) -> String {
        self.signal(Signal::KILL);
        if self.status.is_none() {
            let waited = rustix::io::retry_on_intr(|| {
                process::waitpid(Some(self.pid), WaitOptions::empty())
            });
            self.status = waited.ok().flatten().map(|(_, status)| status);
        }
        match self.status.map(|status| (status.terminating_signal(), status.exit_status())) {
            Some((Some(signal), _)) => format!("was killed by {}", signal_name(signal)),
            Some((_, Some(code))) => format!("exited with status {code}"),
            _ => "vanished".to_owned(),
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.reap();
    }
}

/// Closes, in a new child, every file that its parent opened. Those that the parent was itself started
/// with stay open, since a user's command may name them.
pub(crate) fn close_parents_files(channel: &Channel) {
    let descriptors: Vec<RawFd> = numbered_entries("/dev/fd").collect();
    for descriptor in descriptors.into_iter().filter(|&other| other != channel.as_raw_fd()) {
        // SAFETY: whatever owns the descriptor is a copy from the parent, and is never used or dropped here.
        unsafe {
            if libc::fcntl(descriptor, libc::F_GETFD) == libc::FD_CLOEXEC {
                libc::close(descriptor);
            }
        }
    }
}

pub(crate) fn numbered_entries(folder: &str) -> impl Iterator<Item = i32> {
    let entries = std::fs::read_dir(folder).into_iter().flatten();
    entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

/// Ends a child without running the destructors and exit handlers that it inherited.
pub fn exit(status: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}

pub fn signal_name(signal: i32) -> String {
    let name = match signal {
        libc::SIGSEGV => "SIGSEGV",
        libc::SIGBUS => "SIGBUS",
        libc::SIGILL => "SIGILL",
        libc::SIGFPE => "SIGFPE",
        libc::SIGTRAP => "SIGTRAP",
        libc::SIGSYS => "SIGSYS",
        libc::SIGABRT => "SIGABRT",
        libc::SIGKILL => "SIGKILL",
        _ => return format!("signal {signal}"),
    };
    name.to_owned()
}

/// Whether this process ignores `signal`, as it does `SIGHUP` under `nohup`.
pub fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only writes to it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
