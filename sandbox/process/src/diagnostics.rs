//! Gives access to the standard error that the program started with, even in a worker, whose own standard
//! error is captured.

use std::io::{self, Write};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rustix::stdio::{dup2_stdin, stderr, stdin};

/// Set in a worker, which reads no input, and so keeps the original standard error in descriptor 0.
static IS_IN_STDIN: AtomicBool = AtomicBool::new(false);

/// Writes to the original standard error. It takes no lock, since a worker may be forked while another
/// thread holds one.
pub struct Diagnostics;

impl Diagnostics {
    pub(crate) fn is_in_a_worker() -> bool {
        IS_IN_STDIN.load(Relaxed)
    }

    /// Saves the original standard error. A new child calls this before its own is redirected.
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
