//! The phizz intermediate representation.
//!
//! One data structure holds both [forms](Form) of a function. This crate builds, edits, reads,
//! prints and verifies it, and evaluates nothing: the optimizer and each oracle spell out the
//! arithmetic for themselves, so that they cannot share a mistake. `docs/ir.md` is the manual.

#![forbid(unsafe_code)]

mod builder;
mod canonical;
mod cfg;
mod edit;
mod entities;
mod function;
mod module;
pub mod moves;
mod op;
pub mod runtime;
mod source;
pub mod text;
pub mod tiger;
mod types;
mod verify;

pub use builder::Builder;
pub use cfg::Cfg;
pub use entities::{Block, Edge, FuncId, GlobalId, Inst, Slot, Value};
pub use function::{Constant, Form, Function};
pub use module::{Datum, Global, Linkage, MAX_OBJECT_BYTES, Module, Symbol};
pub use op::{
    Binary, Cond, Conversion, Division, Effect, Format, Op, OpInfo, Pattern, Shape, TrapKind, Unary,
};
pub use source::{SourceError, Span, did_you_mean};
pub use types::Type;
pub use verify::{Place, VerifyError, verify, verify_function};
