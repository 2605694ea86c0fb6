//! Answers to what a program does that owe nothing to the compiler under test.
//!
//! An oracle that shared code with the compiler would share its bugs, so this crate depends on the
//! IR alone and does its own arithmetic and its own scheduling.

mod behaviour;
pub mod cranelift;
pub mod interpreter;
mod lowering;
mod order;
pub mod smt;

pub use behaviour::{Behaviour, Bits, Difference, Ending, GlobalState, Limit, Observed, Pointer};
pub use lowering::lowered;
