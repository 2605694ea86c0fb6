//! A differential fuzzing and verification harness for SSA transforms.
//!
//! The interface that stays stable from release to release is the `phizz` command. A case's whole
//! path, from seed to verdict, is in `campaign::job`.

#![forbid(unsafe_code)]

mod campaign;
mod case;
mod check;
mod cli;
mod disassemble;
mod draw;
mod pipeline;

/// What phizz's own binary, tests and benchmarks need. It may change in any release.
#[doc(hidden)]
pub mod internals {
    pub use crate::campaign::{Budget, Campaign, Finding, Plan, Stop, Summary, Trial};
    pub use crate::case::{CaseFile, Config, Input};
    pub use crate::check::{Kind, Reference};
    pub use crate::cli::main;
}
