//! Defines a case, what it should do, and how it can fail.
//!
//! A *case* is one program with its settings and its inputs. [`CaseFile`] is a case as text, in any
//! [`Language`]. A [`Reference`] holds what the interpreter says that the program does, and a [`Failure`]
//! says how a compiler departed from that. A compiler that crashes or hangs has failed too, so compilers
//! run in an [`Isolated`] worker.

#![forbid(unsafe_code)]

mod bitcode;
mod circumstances;
mod config;
mod diff;
mod directive;
mod edit_test;
mod expectation;
mod failure;
mod file;
mod foreign;
mod input;
mod isolate;
mod language;
mod move_problem;
mod paths;
mod reference;
mod seed;
mod watch;

pub use bitcode::{disassemble, is_bitcode, read_program};
pub use config::{Config, Deconstruction, pass_named};
pub use diff::Diff;
pub use edit_test::{Tested, test_edit, test_edit_briefly};
pub use expectation::{Expectation, with_ending};
pub use failure::{Failure, FailureKind, Oracle, Reduction, WrongValue, title};
pub use file::CaseFile;
pub use foreign::{export, import, in_form};
pub use input::{Input, lanes_of};
pub use isolate::{Isolated, LARGE_WORKER_MEMORY, WORKER_MEMORY, isolated};
pub use language::{Language, SsaStyle};
pub use move_problem::MoveProblem;
pub use paths::{language_of, output_beside, output_path, programs_under, programs_under_all};
pub use reference::{Allowance, FUEL, INPUT_ENTROPY, MUTANT_FUEL, Reference, Sample};
pub use seed::{Purpose, Seed};
pub use watch::{Watch, stage};
