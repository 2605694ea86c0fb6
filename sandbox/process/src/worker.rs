//! Runs requests in a *worker* process, and reports which stage it was in if it crashes or hangs.

use std::fs::File;
use std::io;
use std::marker::PhantomData;
use std::os::unix::fs::FileExt;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64};
use std::time::Duration;

use rustix::mm::{self, MapFlags, ProtFlags};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::child::{Child, exit};
use crate::threads::wait_to_fork;
use crate::{Diagnostics, host, resources};

/// How often the parent checks on the worker.
const TICK: Duration = Duration::from_millis(50);

/// A stage that uses no processor time counts as stuck after this many times its budget in real time.
const PATIENCE: u32 = 20;

const PANIC_MARK: &str = "phizz worker panicked at ";

/// What became of a request.
pub enum Reply<R> {
    Answered(R),
    /// The worker is gone, and a new one is needed.
    Died(Death),
    Cancelled,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Death {
    /// The stage that the worker last [entered](Progress::enter).
    pub stage: String,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error("panicked at {0}")]
    Panic(String),
    #[error("overflowed its stack")]
    StackOverflow,
    #[error("allocated more memory than it may have")]
    OutOfMemory,
    #[error("did not finish")]
    Timeout,
    #[error("{0}")]
    Other(String),
}

/// Where a worker notes its current stage. It is shared memory, so a note costs no system call and
/// outlasts the worker.
pub struct Progress {
    serial: AtomicU64,
    budget_millis: AtomicU64,
    name: [AtomicU8; 64],
}

impl Default for Progress {
    /// Creates a record that no parent watches.
    fn default() -> Progress {
        Progress {
            serial: 0.into(),
            budget_millis: 0.into(),
            name: std::array::from_fn(|_| 0.into()),
        }
    }
}

impl Progress {
    /// Starts a stage that may use `budget` of processor time. A stage with no budget must limit itself.
    pub fn enter(&self, stage: &str, budget: Option<Duration>) {
        for (cell, byte) in self.name.iter().zip(stage.bytes().chain([0])) {
            cell.store(byte, Relaxed);
        }
        self.budget_millis.store(budget.map_or(0, |budget| budget.as_millis() as u64), Relaxed);
        self.serial.fetch_add(1, Relaxed);
    }

    /// Whether the stage has a budget, as one that compiles does.
    pub fn is_timed(&self) -> bool {
        self.budget_millis.load(Relaxed) != 0
    }

    pub fn stage(&self) -> String {
        let bytes: Vec<u8> =
            self.name.iter().map(|cell| cell.load(Relaxed)).take_while(|&byte| byte != 0).collect();
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

struct SharedProgress(NonNull<Progress>);

// SAFETY: the mapping belongs to no thread, and holds only atomics.
unsafe impl Send for SharedProgress {}

impl SharedProgress {
    fn new() -> io::Result<SharedProgress> {
        let (size, access) = (size_of::<Progress>(), ProtFlags::READ | ProtFlags::WRITE);
        // SAFETY: a new mapping at an address of the kernel's choosing disturbs nothing.
        let pointer =
            unsafe { mm::mmap_anonymous(std::ptr::null_mut(), size, access, MapFlags::SHARED) }?;
        Ok(SharedProgress(NonNull::new(pointer.cast()).expect("a mapping is not null")))
    }

    fn get(&self) -> &Progress {
        // SAFETY: the mapping lasts as long as `self`, and holds only atomics, valid as zeros.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for SharedProgress {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and no reference to it outlives `self`.
        let _ = unsafe { mm::munmap(self.0.as_ptr().cast(), size_of::<Progress>()) };
    }
}

/// A child that turns each `Q` into an `R`.
pub struct Worker<Q, R> {
    child: Child,
    progress: SharedProgress,
    /// The child's standard output and error.
    log: File,
    messages: PhantomData<fn(Q) -> R>,
}

impl<Q: Serialize + DeserializeOwned, R: Serialize + DeserializeOwned> Worker<Q, R> {
    /// Starts a child that may allocate `memory` more bytes. `handler` and what it owns belong to
    /// the child.
    pub fn spawn(memory: u64, mut handler: impl FnMut(Q, &Progress) -> R) -> io::Result<Self> {
        let progress = SharedProgress::new()?;
        let log = host::scratch_file()?;
        // Inside a worker, skip the lock: there is no other thread, and the inherited lock is never
        // released.
        let _alone = (!Diagnostics::is_in_a_worker()).then(wait_to_fork);
        let prepare = || {
            Diagnostics::keep();
            let _ = rustix::stdio::dup2_stdout(&log);
            let _ = rustix::stdio::dup2_stderr(&log);
            resources::limit(memory);
            host::keep_large_blocks();
            std::panic::set_hook(Box::new(report_panic));
        };
        let shared = progress.get();
        let child = Child::fork(prepare, move |mut channel| {
            while let Ok(request) = channel.receive() {
                let response = handler(request, shared);
                shared.enter("idle", None);
                if channel.send(&response).is_err() {
                    break;
                }
            }
            // Its children are waited for before the channel closes, so that their time counts.
            drop(handler);
        })?;
        Ok(Worker { child, progress, log, messages: PhantomData })
    }

    /// Waits for the answer to `request`, or until `cancelled` says to give up.
    pub fn call(&mut self, request: &Q, cancelled: impl Fn() -> bool) -> Reply<R> {
        if self.child.channel.send(request).is_err() {
            return Reply::Died(self.post_mortem(None));
        }
        // Waiting is counted in ticks, so that time spent suspended is not held against the worker.
        let (mut serial, mut cpu_at_start, mut ticks) = (0, Duration::ZERO, 0);
        while !self.child.channel.wait(TICK) {
            if cancelled() {
                return Reply::Cancelled;
            }
            let (progress, cpu) = (self.progress.get(), self.child.cpu_time());
            let budget = Duration::from_millis(progress.budget_millis.load(Relaxed));
            ticks += 1;
            if serial != progress.serial.load(Relaxed) {
                (serial, cpu_at_start, ticks) = (progress.serial.load(Relaxed), cpu, 0);
            }
            if !budget.is_zero()
                && (cpu.saturating_sub(cpu_at_start) > budget || TICK * ticks > budget * PATIENCE)
            {
                return Reply::Died(self.post_mortem(Some(Cause::Timeout)));
            }
        }
        match self.child.channel.receive() {
            Ok(answer) => Reply::Answered(answer),
            // The worker is alive, and a death would be blamed on what it tests.
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                panic!("a worker's answer does not read back as it was written: {error}")
            }
            Err(_) => Reply::Died(self.post_mortem(None)),
        }
    }

    fn post_mortem(&mut self, known: Option<Cause>) -> Death {
        let ending = self.child.reap();
        let log = self.end_of_log();
        // The last two strings are what the Rust runtime prints before it aborts.
        let cause = known.unwrap_or_else(|| match log.rsplit_once(PANIC_MARK) {
            Some((_, panic)) => Cause::Panic(panic.to_owned()),
            None if log.contains("has overflowed its stack") => Cause::StackOverflow,
            None if log.contains("memory allocation of") => Cause::OutOfMemory,
            None => Cause::Other(ending),
        });
        Death { stage: self.progress.get().stage(), cause }
    }

    fn end_of_log(&self) -> String {
        let mut bytes = vec![0; 1 << 16];
        let length = self.log.metadata().map_or(0, |metadata| metadata.len());
        let read = self.log.read_at(&mut bytes, length.saturating_sub(1 << 16)).unwrap_or(0);
        String::from_utf8_lossy(&bytes[..read]).into_owned()
    }
}

impl<Q, R> Drop for Worker<Q, R> {
    fn drop(&mut self) {
        self.child.channel.hang_up(TICK * 4);
    }
}

fn report_panic(panic: &std::panic::PanicHookInfo<'_>) {
    let place = panic.location().map_or("an unknown place".to_owned(), ToString::to_string);
    let report =
        format!("{PANIC_MARK}{place}: {:.2000}", panic.payload_as_str().unwrap_or("no message"));
    let _ = rustix::io::write(rustix::stdio::stderr(), report.as_bytes());
    exit(101);
}
