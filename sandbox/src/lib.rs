//! Child processes that contain what goes wrong.
//!
//! A [`Worker`] runs Rust code that may panic, overflow its stack, allocate without end or never
//! return. A [`Runner`] runs machine code that may do anything at all. Both keep their child for
//! many requests, and no child outlives the thread that started it. A [`Keeper`] runs other
//! people's programs, and ends whatever they leave behind.
//!
//! This is containment of accidents, not a defence against code written to escape.

#![expect(
    unsafe_code,
    reason = "forking, signals and entering machine code cannot be done without"
)]

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
compile_error!("phizz runs x86-64 code under seccomp, so it needs Linux on x86-64");

mod allocator;
mod channel;
mod debugger;
mod diagnostics;
mod keeper;
mod native;
mod process;
mod worker;

pub use allocator::CachingAllocator;
pub use debugger::stop_in_debugger;
pub use diagnostics::Diagnostics;
pub use keeper::Keeper;
pub use native::{Call, Exit, Image, Object, Outcome, Resource, Runner};
pub use process::{cpu_time, is_ignored};
pub use worker::{Cause, Death, Progress, Reply, Worker};
