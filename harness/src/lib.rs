//! A differential fuzzing and verification harness for SSA transforms.
//!
//! Each of these is meant to be called from a `#[test]`:
//!
//! - To check a pass on phizz's own IR, implement [`Pass`] over [`ir::Function`], and call [`assert_pass`].
//! - To check a pass on LLVM IR, Cranelift IR or Bril, give [`Check::text`] a function from text to text.
//! - To check a whole compiler or an interpreter, give [`Check::engine`] something that runs programs.
//! - To check a parallel-move resolver, see [`moves`].
//!
//! The `phizz` command and what is documented here stay stable from release to release.

#![forbid(unsafe_code)]

mod api;
mod cli;
mod fuzzing;
mod hunt;
pub mod moves;
mod report;

pub use api::{Check, Error, Finding, Pass, Report, TextFormat, Verdict, assert_pass, engine, ir};

/// What phizz's own binary and libFuzzer targets need. It may change in any release.
#[doc(hidden)]
pub mod internals {
    pub use crate::cli::main;
    pub use crate::fuzzing::{FuzzTarget, Fuzzer, InputResult, cross_tapes, mutate_tape};
}
