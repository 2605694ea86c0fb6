//! Register allocation on SSA, in two separate steps (Hack, "Register Allocation for Programs in
//! SSA Form"). Interference in SSA is chordal, so once spilling has brought the number of live
//! values down to the number of registers everywhere, colouring in dominance order cannot fail.

mod colour;
mod next_use;
mod repair;
mod spill;

pub(crate) use colour::{Assignment, colour};
pub(crate) use spill::spill;
