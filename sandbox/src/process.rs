//! A forked child with a channel to it.
//!
//! Children are forked and not executed afresh, so that they can run whatever closure the caller
//! has: a user's pass in a user's test binary included.

use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

use crate::channel::Channel;

/// The child's end of the channel. Every higher descriptor is closed.
pub(crate) const CHANNEL_FD: RawFd = 3;

pub(crate) struct Child {
    pid: Pid,
    pub(crate) channel: Channel,
    status: Option<WaitStatus>,
}

impl Child {
    /// `prepare` runs in the child while it still has the parent's descriptors.
    pub(crate) fn fork(prepare: impl FnOnce(), main: impl FnOnce(Channel)) -> io::Result<Child> {
        let parent = process::getpid();
        Child::fork_untied(|stream| {
            prepare();
            // Detaching closes or replaces the stream's descriptor.
            main(detach(parent, &ManuallyDrop::new(stream)));
        })
    }

    /// A child that has all of the parent's descriptors, and has to see to its own end.
    pub(crate) fn fork_untied(main: impl FnOnce(UnixStream)) -> io::Result<Child> {
        let (ours, theirs) = UnixStream::pair()?;
        // SAFETY: other threads may hold locks that the child then never sees released. The C
        // library makes its allocator safe across a fork, and children take no other shared lock:
        // they write to descriptors directly, and leave by `_exit`.
        let pid = unsafe { libc::fork() };
        if pid == 0 {
            drop(ours);
            let _ = catch_unwind(AssertUnwindSafe(|| main(theirs)));
            exit(0);
        }
        let pid = Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error)?;
        Ok(Child { pid, channel: Channel::new(ours), status: None })
    }

    /// The processor time that the child has used, leaving out its own children.
    pub(crate) fn cpu_time(&self) -> Duration {
        let mut clock = 0;
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: both calls only write through the pointers given. If they fail, the time stays 0.
        unsafe {
            if libc::clock_getcpuclockid(self.pid.as_raw_pid(), &mut clock) == 0 {
                libc::clock_gettime(clock, &mut time);
            }
        }
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }

    /// Keeps this thread and the child on one processor while they take turns in `talk`. Left alone, each would be
    /// woken on an idle one, with cold caches, which costs more than a short turn does.
    pub(crate) fn on_one_processor<T>(&mut self, talk: impl FnOnce(&mut Child) -> T) -> T {
        let (Ok(allowed), current @ ..CpuSet::MAX_CPU) = (sched_getaffinity(None), sched_getcpu())
        else {
            return talk(self);
        };
        let mut only = CpuSet::new();
        only.set(current);
        // A refusal costs only time.
        let _ =
            sched_setaffinity(Some(self.pid), &only).and_then(|()| sched_setaffinity(None, &only));
        let answer = talk(self);
        let _ = sched_setaffinity(None, &allowed);
        answer
    }

    pub(crate) fn signal(&self, signal: Signal) {
        if self.status.is_none() {
            let _ = process::kill_process(self.pid, signal);
        }
    }

    /// Ends the child if it is still running, and says how it ended.
    pub(crate) fn reap(&mut self) -> String {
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

/// Ties the new child's life to its parent's, and cuts every other tie.
fn detach(parent: Pid, channel: &UnixStream) -> Channel {
    let tied = process::set_parent_process_death_signal(Some(Signal::KILL));
    if tied.is_err() || process::getppid() != Some(parent) {
        exit(1);
    }
    // SAFETY: whatever owns the closed descriptors is a copy from the parent, and is never used or
    // dropped here. `CHANNEL_FD` is open, and nothing else in this process will use it.
    unsafe {
        // A terminal or a batch system signals the whole group. The parent decides how to end.
        libc::signal(libc::SIGINT, libc::SIG_IGN);
        libc::signal(libc::SIGTERM, libc::SIG_IGN);
        libc::dup2(channel.as_raw_fd(), CHANNEL_FD);
        libc::syscall(libc::SYS_close_range, CHANNEL_FD + 1, u32::MAX, 0);
        Channel::new(UnixStream::from_raw_fd(CHANNEL_FD))
    }
}

/// Ends a child without running anything that it inherited.
pub(crate) fn exit(status: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}

pub(crate) fn signal_name(signal: i32) -> String {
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

/// The processor time of this process, and of all its descendants that have been waited for.
pub fn cpu_time() -> Duration {
    let seconds =
        |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    let used_by = |who| {
        // SAFETY: `rusage` is plain numbers, and the call only writes to it.
        let usage = unsafe {
            let mut usage = std::mem::zeroed();
            libc::getrusage(who, &mut usage);
            usage
        };
        seconds(usage.ru_utime) + seconds(usage.ru_stime)
    };
    used_by(libc::RUSAGE_SELF) + used_by(libc::RUSAGE_CHILDREN)
}

/// Whether this process was told to ignore `signal`, as `nohup` tells it.
pub fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only writes to it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
