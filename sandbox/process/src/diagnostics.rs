//! The standard error that the program started with. A worker's own is captured.

use std::io::{self, Write};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rustix::stdio::{dup2_stdin, stderr, stdin};

/// A worker reads nothing, so its first descriptor is free to hold it.
static IS_IN_STDIN: AtomicBool = AtomicBool::new(false);

/// Writes there, and takes no lock, since a worker may be forked while another thread holds one.
pub struct Diagnostics;

impl Diagnostics {
    pub(crate) fn is_in_a_worker() -> bool {
        IS_IN_STDIN.load(Relaxed)
    }

    /// For a new child, before its standard error is replaced.
    pub(crate) fn keep() {
        if !IS_IN_STDIN.swap(true, Relaxed) {
            let _ = dup2_stdin(stderr());
        }
    }
}

impl Write for Diagnostics {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(rustix::io::write(if IS_IN_STDIN.load(Relaxed) { stdin() } else { stderr() }, bytes)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
