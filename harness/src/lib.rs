//! A differential fuzzing and verification harness for SSA transforms.
//!
//! What stays stable from release to release is the `phizz` command, and what is documented here. A
//! case's whole path, from seed to verdict, is in `campaign::job`.

#![forbid(unsafe_code)]

mod campaign;
mod case;
mod check;
mod cli;
mod disassemble;
mod draw;
mod files;
pub mod moves;
mod pipeline;

/// What phizz's own binary, tests and benchmarks need. It may change in any release.
#[doc(hidden)]
pub mod internals {
    pub use crate::campaign::{Budget, Campaign, Finding, Plan, Proving, Stop, Summary, Trial};
    pub use crate::case::{CaseFile, Config, Deconstruction, Drill, Input};
    pub use crate::check::{Kind, Proofs, Reference, Verdicts};
    pub use crate::cli::main;
    pub use crate::pipeline::{Pipeline, Stage};
}
