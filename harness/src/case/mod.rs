//! A case: one program, under one configuration, with its inputs.

mod config;
mod drill;
mod expectation;
mod file;
mod input;

pub(crate) use config::pass_named;
pub use config::{Config, Deconstruction};
pub use drill::Drill;
pub(crate) use expectation::Expectation;
pub use file::{CaseFile, Language};
pub use input::Input;
