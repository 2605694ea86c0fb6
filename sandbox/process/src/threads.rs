//! Creates the threads that fork workers, and keeps a fork from happening while a library holds a lock.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

/// A worker inherits the stack of the thread that forks it. This is a main thread's usual size.
const STACK_BYTES: usize = 8 << 20;

static FORKS: RwLock<()> = RwLock::new(());

/// A flag that asks for work to end. Anything may set it, even a signal handler.
pub type Stop = Arc<AtomicBool>;

pub fn thread_pool(threads: usize) -> io::Result<rayon::ThreadPool> {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES);
    builder.build().map_err(|why| io::Error::other(format!("cannot start threads: {why}")))
}

/// No worker is forked until the guard is dropped. Hold it while calling a library that takes locks,
/// such as Z3, since a worker would inherit those locks and never see them released.
pub fn hold_off_forks() -> RwLockReadGuard<'static, ()> {
    FORKS.read().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn wait_to_fork() -> RwLockWriteGuard<'static, ()> {
    FORKS.write().unwrap_or_else(PoisonError::into_inner)
}
