//! A child that starts other people's programs, and leaves none of them running.
//!
//! A process group cannot do that: GNU `timeout` and `setsid` leave theirs, and a parent that gets
//! `kill -9` signals nobody. A keeper adopts every orphan among its descendants, and outlives its
//! parent for just long enough to end them.

use std::io;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rustix::process::{self, Signal, WaitOptions};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::channel::Channel;
use crate::child::{Child, close_parents_files};
use crate::host;
use crate::resources::{REPORTED_NANOS, cpu_time, restore_limits};

/// How often the parent asks whether to give up.
const TICK: Duration = Duration::from_millis(20);

/// What a keeper gets to end its descendants, some of which may be stuck in the kernel.
const PATIENCE: Duration = Duration::from_secs(10);

/// A child that turns each `Q` into an `R`, and then ends every process that doing so has left.
pub(crate) struct Keeper<Q, R> {
    child: Child,
    /// The processor time of its commands so far, in nanoseconds.
    reported_nanos: u64,
    messages: PhantomData<fn(Q) -> R>,
}

impl<Q: Serialize + DeserializeOwned, R: Serialize + DeserializeOwned> Keeper<Q, R> {
    /// `handler` runs in the child. It should return soon after its second argument says that nobody
    /// is waiting any more.
    pub(crate) fn spawn(handler: fn(Q, &dyn Fn() -> bool) -> R) -> io::Result<Self> {
        let child = Child::fork_untied(|mut channel| {
            stand_apart(&channel);
            while let Ok(request) = channel.receive() {
                let start = cpu_time();
                // The parent sends nothing while it waits, so whatever arrives is the end of the stream.
                let response = handler(request, &|| channel.wait(Duration::ZERO));
                end_descendants();
                if channel.send(&(response, (cpu_time() - start).as_nanos() as u64)).is_err() {
                    break;
                }
            }
        })?;
        Ok(Keeper { child, reported_nanos: 0, messages: PhantomData })
    }

    /// The answer to `request`, or nothing if `cancelled` says to give up first. A keeper that gives no
    /// answer has to be dropped.
    pub(crate) fn call(
        &mut self,
        request: &Q,
        cancelled: impl Fn() -> bool,
    ) -> io::Result<Option<R>> {
        self.child.channel.send(request)?;
        while !self.child.channel.wait(TICK) {
            if cancelled() {
                return Ok(None);
            }
        }
        let (response, nanos): (R, u64) = self.child.channel.receive()?;
        self.reported_nanos += nanos;
        REPORTED_NANOS.fetch_add(nanos, Relaxed);
        Ok(Some(response))
    }
}

impl<Q, R> Drop for Keeper<Q, R> {
    fn drop(&mut self) {
        self.child.channel.hang_up(PATIENCE);
        self.child.reap();
        REPORTED_NANOS.fetch_sub(self.reported_nanos, Relaxed);
    }
}

/// Makes this process one that survives whatever ends its parent, and holds none of its parent's files.
fn stand_apart(channel: &Channel) {
    extern "C" fn do_nothing(_: libc::c_int) {}

    // A signal to the parent's group should miss the keeper.
    let _ = process::setpgid(None, None);
    host::adopt_orphans();
    close_parents_files(channel);
    restore_limits();
    for signal in [libc::SIGINT, libc::SIGTERM] {
        // SAFETY: the handler does nothing. If the signal were ignored instead, commands would ignore it too.
        unsafe {
            libc::signal(signal, do_nothing as extern "C" fn(libc::c_int) as libc::sighandler_t)
        };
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
        let mut killed = host::children();
        killed.retain(|&pid| process::kill_process(pid, Signal::KILL).is_ok());
        if killed.is_empty() {
            // What is left belongs to another user.
            return;
        }
        for pid in killed {
            let _ = rustix::io::retry_on_intr(|| process::waitpid(Some(pid), WaitOptions::empty()));
        }
    }
}
