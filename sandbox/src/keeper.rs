//! A child that starts other people's programs, and leaves none of them running.
//!
//! A process group cannot do that: GNU `timeout` and `setsid` leave theirs, and a parent that gets
//! `kill -9` signals nobody. A keeper adopts every orphan among its descendants, and outlives its
//! parent for just long enough to end them.

use std::io;
use std::marker::PhantomData;
use std::os::fd::{AsRawFd, RawFd};
use std::time::Duration;

use rustix::process::{self, Pid, Signal, WaitOptions};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::channel::Channel;
use crate::process::Child;

/// How often the parent asks whether to give up.
const TICK: Duration = Duration::from_millis(20);

/// What a keeper gets to end its descendants, some of which may be stuck in the kernel.
const PATIENCE: Duration = Duration::from_secs(10);

/// A child that turns each `Q` into an `R`, and then ends every process that doing so has left.
pub struct Keeper<Q, R> {
    child: Child,
    messages: PhantomData<fn(Q) -> R>,
}

impl<Q: Serialize + DeserializeOwned, R: Serialize + DeserializeOwned> Keeper<Q, R> {
    /// `handler` runs in the child. It should return soon after its second argument says that nobody
    /// is waiting any more.
    pub fn spawn(handler: fn(Q, &dyn Fn() -> bool) -> R) -> io::Result<Self> {
        let child = Child::fork_untied(|stream| {
            stand_apart(stream.as_raw_fd());
            let mut channel = Channel::new(stream);
            while let Ok(request) = channel.receive() {
                // The parent sends nothing while it waits, so whatever arrives is the end of the stream.
                let response = handler(request, &|| channel.wait(Duration::ZERO));
                end_descendants();
                if channel.send(&response).is_err() {
                    break;
                }
            }
        })?;
        Ok(Keeper { child, messages: PhantomData })
    }

    /// The answer to `request`, or nothing if `cancelled` says to give up first. A keeper that gives no
    /// answer has to be dropped.
    pub fn call(&mut self, request: &Q, cancelled: impl Fn() -> bool) -> io::Result<Option<R>> {
        self.child.channel.send(request)?;
        while !self.child.channel.wait(TICK) {
            if cancelled() {
                return Ok(None);
            }
        }
        self.child.channel.receive().map(Some)
    }
}

impl<Q, R> Drop for Keeper<Q, R> {
    fn drop(&mut self) {
        self.child.channel.hang_up(PATIENCE);
    }
}

/// Makes this process one that survives whatever ends its parent, and holds none of its parent's files.
fn stand_apart(channel: RawFd) {
    extern "C" fn do_nothing(_: libc::c_int) {}

    // A signal to the parent's group, or to every process of its name, should miss the keeper.
    let _ = process::setpgid(None, None);
    let _ = rustix::thread::set_name(c"command-keeper");
    let _ = process::set_child_subreaper(Some(process::getpid()));
    let descriptors: Vec<RawFd> = numbered_entries("/proc/self/fd").collect();
    // SAFETY: the handler does nothing. Whatever owns the closed descriptors is a copy from the parent,
    // and is never used or dropped here.
    unsafe {
        // A signal that was ignored instead would be ignored by the programs too.
        for signal in [libc::SIGINT, libc::SIGTERM] {
            libc::signal(signal, do_nothing as extern "C" fn(libc::c_int) as libc::sighandler_t);
        }
        // Those that the parent was itself given stay open, since a command may name them.
        for descriptor in descriptors {
            if descriptor != channel && libc::fcntl(descriptor, libc::F_GETFD) == libc::FD_CLOEXEC {
                libc::close(descriptor);
            }
        }
    }
}

/// Each child that is killed hands its own children to the keeper, so this goes a generation at a time.
fn end_descendants() {
    // Waiting fails once there is no child, so a command that left nothing costs one system call.
    while let Ok(ended) = process::wait(WaitOptions::NOHANG) {
        if ended.is_some() {
            continue;
        }
        // Until a child is waited for, nobody else can have its number.
        let killed: Vec<Pid> =
            children().filter(|&pid| process::kill_process(pid, Signal::KILL).is_ok()).collect();
        if killed.is_empty() {
            // What is left belongs to another user.
            return;
        }
        for pid in killed {
            let _ = rustix::io::retry_on_intr(|| process::waitpid(Some(pid), WaitOptions::empty()));
        }
    }
}

/// Not every kernel has `/proc/self/task/N/children`.
fn children() -> impl Iterator<Item = Pid> {
    let parent_of = |pid: i32| {
        let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The state and the parent follow the name, which may hold anything.
        let fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        Pid::from_raw(fields.split_whitespace().nth(1)?.parse().ok()?)
    };
    let own = process::getpid();
    numbered_entries("/proc")
        .filter(move |&pid| parent_of(pid) == Some(own))
        .filter_map(Pid::from_raw)
}

fn numbered_entries(folder: &str) -> impl Iterator<Item = i32> {
    let entries = std::fs::read_dir(folder).into_iter().flatten();
    entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}
