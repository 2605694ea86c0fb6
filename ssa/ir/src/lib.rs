//! The phizz intermediate representation.
//!
//! One data structure holds both [forms](Form) of a function. This crate builds, edits, parses, prints
//! and verifies it. It evaluates nothing: the optimizer and each oracle implement the arithmetic
//! themselves, so that they cannot share a mistake. `docs/ir.md` is the manual.

#![forbid(unsafe_code)]

mod aggregate;
mod builder;
mod canonical;
mod cfg;
mod class;
mod conduct;
mod derived;
mod edit;
mod entities;
mod expand;
mod expand_floats;
mod fingerprint;
mod flags;
mod float_kind;
mod float_op;
mod function;
mod graft;
mod high_level;
mod labels;
mod lanes;
mod link;
mod lower;
mod module;
pub mod moves;
mod notes;
mod op;
pub mod runtime;
mod source;
mod target;
pub mod text;
mod types;
mod unwind;
mod value_list;
mod vector_op;
mod verify;
mod watch;

pub use aggregate::{Layout, Members};
pub use builder::Builder;
pub use cfg::{Cfg, CfgStamp};
pub use class::Class;
pub use conduct::{Access, Acts, Conduct, Escapes, FiniteLoops, ParamConduct};
pub use derived::Derived;
pub use entities::{Block, Edge, FuncId, GlobalId, Inst, Slot, Value, side_table};
pub use expand::Claims;
pub use flags::{Flags, Operation};
pub use float_kind::{FloatClasses, FloatKind};
pub use float_op::{FloatCond, FloatConversion, FloatOp};
pub use function::{Constant, Form, Function};
pub use lanes::VectorUnit;
pub use module::{Datum, Global, Linkage, MAX_OBJECT_BYTES, Module, Symbol};
pub use notes::{
    Bulk, Denormals, Familiarity, Flush, Noted, Notes, Omission, ScopeTag, Semantics, TypeTag,
    Unmodelled,
};
pub use op::{
    Binary, Cond, Conversion, Division, Effect, Foreign, Format, Op, OpInfo, Pattern, Shape,
    TrapKind, Unary,
};
pub use source::{SourceError, Span, did_you_mean};
pub use target::{Convention, Extension, Target};
pub use types::{Lane, Type};
pub use vector_op::{Reduction, VectorOp};
pub use verify::{Place, VerifyError, first_non_ssa_use, verify, verify_function};
