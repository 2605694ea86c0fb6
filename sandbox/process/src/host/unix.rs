//! Implements the functions of `linux.rs` for other Unix systems, as far as those allow.

use std::fs::File;
use std::io;
use std::time::Duration;

use rustix::process::{Pid, getppid};

/// A file with no name.
pub fn scratch_file() -> io::Result<File> {
    tempfile::tempfile()
}

/// Starts a thread that ends this process once `parent` has gone.
pub(crate) fn die_with(parent: Pid) -> bool {
    let watch = move || {
        while getppid() == Some(parent) {
            std::thread::sleep(Duration::from_millis(100));
        }
        crate::exit(1)
    };
    std::thread::Builder::new().spawn(watch).is_ok()
}

/// Orphans cannot be adopted here, so only a command's process group is ended with it.
pub(crate) fn adopt_orphans() {}

pub(crate) fn children() -> Vec<Pid> {
    Vec::new()
}

/// The time is not available here, so a stage that hangs is ended by the wall clock.
pub fn cpu_time_of(_: Pid) -> Option<Duration> {
    None
}

pub fn on_one_processor<T>(_: Pid, talk: impl FnOnce() -> T) -> T {
    talk()
}

/// The size is not available here, so a worker's memory has no limit.
pub(crate) fn data_bytes() -> Option<u64> {
    None
}

pub(crate) fn keep_large_blocks() {}
