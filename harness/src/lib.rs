//! A differential fuzzing and verification harness for SSA transforms.
//!
//! - To check a pass written in Rust, implement [`Pass`] over [`ir::Function`], and call [`assert_pass`]
//!   in a `#[test]`. [`Check`] gives more control, and a [`Report`] to read.
//! - To check a parallel-move resolver, see [`moves`].
//!
//! What stays stable from release to release is the `phizz` command, and what is documented here. A
//! case's whole path, from seed to verdict, is in `campaign::job`.

#![forbid(unsafe_code)]

mod api;
mod campaign;
mod case;
mod check;
mod cli;
mod disassemble;
mod draw;
mod files;
mod finding;
mod folder;
mod fuzzing;
mod history;
mod html;
pub mod moves;
mod outside;
mod pipeline;
mod reduce;
mod report;
mod seeds;
mod shell;
mod wording;

pub use api::{Check, Error, Finding, Pass, Report, Verdict, assert_pass, ir};

/// What phizz's own binary, tests and benchmarks need. It may change in any release.
#[doc(hidden)]
pub mod internals {
    pub use crate::campaign::{
        Budget, CASES_PER_PROGRAM, Campaign, FailedCase, Plan, Proving, Shard, Stop, Summary,
        Target, Trial, time_shares,
    };
    pub use crate::case::{CaseFile, Config, Deconstruction, Drill, Form, Input, Language};
    pub use crate::check::{
        Failure, Kind, Oracle, Proofs, Reference, Sample, Verdicts, WrongValue,
    };
    pub use crate::cli::main;
    pub use crate::finding::{Finding, Investigator};
    pub use crate::fuzzing::{FuzzTarget, Fuzzer, Outcome, cross_tapes, mutate_tape};
    pub use crate::outside::Outside;
    pub use crate::pipeline::{Pipeline, Stage};
    pub use crate::reduce::{Reduction, Setting, Subject};
}
