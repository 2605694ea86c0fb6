//! A case: one program, under one configuration, with its inputs.

mod config;
mod expectation;
mod file;
mod input;

pub use config::Config;
pub(crate) use config::pass_named;
pub(crate) use expectation::Expectation;
pub use file::CaseFile;
pub(crate) use file::Language;
pub use input::Input;
