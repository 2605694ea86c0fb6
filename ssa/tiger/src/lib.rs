//! Parses, prints and lowers a small structured language with the syntax of Appel's Tiger.
//!
//! It has 64-bit integers, arrays, nested functions, `if`, `while`, `for` and `break`. `docs/ir.md` lists
//! what it leaves out.

pub mod ast;
mod escape;
mod lexer;
mod lower;
mod parser;
mod print;

pub use lower::lower;
pub use parser::parse;

/// How deeply expressions may nest. Each operator in a chain counts as one level.
pub const MAX_NESTING: usize = 1000;
