//! The things that a campaign can test.
//!
//! Each implements [`Subject`], and a campaign never asks which one it has.
//!
//! | subject | what is under test |
//! |---|---|
//! | [`BuiltIn`] | phizz's own compiler, or one pass on its IR |
//! | [`TextPass`] | a command or a function that turns a program's text into other text |
//! | [`EngineSubject`] | somebody's compiler or interpreter, which runs the programs that it is given |
//! | [`BackEnd`] | a command that turns a program's text into an ELF object |
//! | [`Patch`] | the change from one such command to another |

#![forbid(unsafe_code)]

mod back_end;
mod batch;
pub mod built_in;
pub mod command;
mod coverage;
pub mod dialect;
pub mod draw;
pub mod engine;
mod exhibit;
mod observe;
mod patch;
pub mod pipeline;
mod reach;
mod signals;
mod subject;
mod tally;
mod text;
mod transform;

pub use back_end::BackEnd;
pub use built_in::BuiltIn;
pub use coverage::{CoverageKind, CoveragePoint};
pub use dialect::{Dialect, RunningTest};
pub use engine::EngineSubject;
pub use exhibit::{Column, Dossier, EngineRow, Exhibit, library_command, replay_command};
pub use patch::Patch;
pub use reach::solve_for_an_input;
pub use signals::Listener;
pub use subject::{Case, Description, JobShape, Proving, Subject, TestResult, Tester};
pub use tally::{ProofCounts, Proofs, Tally};
pub use text::TextPass;
pub use transform::{LlvmPass, Setback, ToolOutput};
