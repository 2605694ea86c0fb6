//! Answers to what a program does that owe nothing to the compiler under test.
//!
//! An oracle that shared code with the compiler would share its bugs, so this crate depends on the
//! IR alone and does its own arithmetic and its own scheduling.

mod behaviour;
mod blind_spot;
pub mod cranelift;
pub mod interpreter;
mod lowering;
mod order;
pub mod smt;
mod trial;
mod world;

pub use behaviour::{
    Behaviour, Bits, Difference, Doubt, Ending, GlobalState, Limit, Observed, Pointer,
};
pub use blind_spot::BlindSpot;
pub use lowering::lowered;
pub use trial::{Counterexample, Ruling, Trial};
pub use world::{Argument, World};
