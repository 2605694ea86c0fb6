//! Runs risky work in child processes, so that a crash or a hang cannot take phizz down.
//!
//! A [`Worker`] runs Rust code that may panic, overflow its stack, allocate without end or never return.
//! A [`Shell`](shell::Shell) runs external programs, and ends whatever they leave behind. Both keep their
//! child for many requests, and no child outlives the process that started it.
//!
//! This contains accidents. It is no defence against code that is written to escape.

#![expect(unsafe_code, reason = "forking and signals cannot be done without it")]

mod allocator;
mod channel;
mod child;
mod debugger;
mod diagnostics;
#[cfg_attr(target_os = "linux", path = "host/linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "host/unix.rs")]
mod host;
mod keeper;
mod resources;
pub mod shell;
mod threads;
mod worker;

pub use allocator::CachingAllocator;
pub use channel::Channel;
pub use child::{Child, exit, is_ignored, signal_name};
pub use debugger::stop_in_debugger;
pub use diagnostics::Diagnostics;
pub use host::{cpu_time_of, on_one_processor, scratch_file};
pub use resources::{cpu_time, peak_memory_of_children};
pub use threads::{Stop, hold_off_forks, thread_pool};
pub use worker::{Cause, Death, Progress, Reply, Worker};
