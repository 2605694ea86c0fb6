//! Runs external programs from a *keeper* process, which makes sure that none of them is left running.
//!
//! A process group is not enough. GNU `timeout` and `setsid` leave the group, and a parent that gets
//! `kill -9` cannot signal anybody. So a keeper adopts every orphan among its descendants, and outlives
//! its parent just long enough to kill them.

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

/// How long a keeper is given to end its descendants, some of which may be stuck in the kernel.
const PATIENCE: Duration = Duration::from_secs(10);

/// A child that answers each `Q` with an `R`, and then kills every process that the request left behind.
pub(crate) struct Keeper<Q, R> {
    child: Child,
    /// The processor time of its commands so far, in nanoseconds.
    reported_nanos: u64,
    messages: PhantomData<fn(Q) -> R>,
}

impl<Q: Serialize + DeserializeOwned, R: Serialize + DeserializeOwned> Keeper<Q, R> {
    /// Starts a keeper that runs `handler`. The handler should return soon after its second argument
    /// reports that the parent has stopped waiting.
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

    /// Returns the answer to `request`, or `None` if `cancelled` becomes true first. A keeper that did
    /// not answer must be dropped.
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

/// Detaches this process, so that it survives whatever ends its parent and holds none of its files.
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

/// Kills all descendants, one generation at a time, since the keeper adopts the children of each one killed.
fn end_descendants() {
    // Waiting fails once there is no child, so a command that left nothing costs one system call.
    while let Ok(ended) = process::wait(WaitOptions::NOHANG) {
        if ended.is_some() {
            continue;
        }
        // A child's id cannot be reused until it is waited for, so this never kills another process.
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
