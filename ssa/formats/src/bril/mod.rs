//! Reads and writes Bril, as text and as JSON.
//!
//! The core language, both forms of SSA, and the extensions for memory, floats, characters and bit casts are
//! supported.

mod floats;
mod json;
mod legalize;
mod pointees;
mod printers;
mod read;
mod runtime_errors;
mod syntax;
mod text;
mod types;
mod write;

use phizz_ir::Module;
pub use types::argument;

use crate::{Imported, Parsed, Reading, Unsayable};

/// The size in phizz IR of one cell of Bril's memory.
const CELL_BYTES: i128 = 8;
/// The reference interpreter parses numbers as doubles, which are exact only up to this.
pub const LARGEST_LITERAL: u128 = 1 << 53;

/// How Φs are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phis {
    /// As `id` copies through a separate variable.
    Copies,
    SetAndGet,
    /// As the `phi` instruction that Bril had until February 2025.
    Phi,
}

/// Reads a program in either the text or the JSON notation.
pub fn read(source: &str, reading: Reading) -> Parsed<Imported> {
    let is_json = source.trim_start().starts_with('{');
    let mut imported =
        read::read(&if is_json { json::parse(source) } else { text::parse(source) }?, reading)?;
    if !is_json {
        imported.runs.extend(text::stated_run(source, &imported.module)?);
    }
    Ok(imported)
}

/// Writes `module`, which must be in ordered form.
pub fn write_text(module: &Module, phis: Phis) -> Result<String, Unsayable> {
    Ok(text::print(&write::write(module, phis)?))
}

pub fn write_json(module: &Module, phis: Phis) -> Result<String, Unsayable> {
    Ok(json::print(&write::write(module, phis)?))
}
