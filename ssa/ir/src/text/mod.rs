//! Implements the `.ssa` text format. [`parse`] reads it, and [`Module`]'s `Display` writes it.

mod implied;
mod layouts;
mod lexer;
mod names;
mod parser;
mod print;
mod resolve;
mod syntax;

pub use lexer::parse_number;
pub(crate) use lexer::{is_name, is_symbol_name};
pub use names::Names;

use crate::{Module, SourceError};

/// The version of the format that is written, and the newest that is read.
pub const VERSION: u32 = 1;

/// Parses a module. The result is verified and [canonical](crate::Function::canonical).
pub fn parse(text: &str) -> Result<Module, SourceError> {
    resolve::resolve(&parser::parse(text)?)
}
