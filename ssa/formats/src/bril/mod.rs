//! Bril, as text and as JSON: the core, memory, and both forms of SSA.

mod json;
mod legalize;
mod read;
mod runtime_errors;
mod syntax;
mod text;
mod write;

use phizz_ir::Module;

use crate::{Imported, Parsed, Reading, Unsayable};

/// Every cell of Bril's memory is this many bytes of ours.
const CELL_BYTES: i128 = 8;
/// The function that prints `true` or `false`. No Bril name starts as it does.
const PRINT_BOOL: &str = ".print_bool";
/// The reference interpreter reads numbers through a double, which holds no more than this exactly.
pub const LARGEST_LITERAL: u128 = 1 << 53;

/// What a Φ is written as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phis {
    /// `id`, into and out of a variable of its own.
    Copies,
    SetAndGet,
    /// The `phi` that Bril had until February 2025.
    Phi,
}

/// Reads either notation.
pub fn read(source: &str, reading: Reading) -> Parsed<Imported> {
    let is_json = source.trim_start().starts_with('{');
    let mut imported =
        read::read(&if is_json { json::parse(source) } else { text::parse(source) }?, reading)?;
    if !is_json {
        imported.runs.extend(text::stated_run(source, &imported.module)?);
    }
    Ok(imported)
}

/// `module` is in ordered form.
pub fn write_text(module: &Module, phis: Phis) -> Result<String, Unsayable> {
    Ok(text::print(&write::write(module, phis)?))
}

pub fn write_json(module: &Module, phis: Phis) -> Result<String, Unsayable> {
    Ok(json::print(&write::write(module, phis)?))
}
