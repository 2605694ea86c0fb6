//! A case: one program, under one configuration, with its inputs.

mod config;
mod directive;
mod drill;
mod expectation;
mod file;
mod foreign;
mod input;
mod language;

pub(crate) use config::pass_named;
pub use config::{Config, Deconstruction};
pub use drill::Drill;
pub(crate) use expectation::{Expectation, with_ending};
pub use file::CaseFile;
pub(crate) use foreign::{export, import, in_form};
pub use input::Input;
pub use language::{Form, Language};
