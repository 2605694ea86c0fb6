//! Optimizes real instructions, one block at a time. No flag is ever live from one block into another.

mod effects;
pub(crate) mod peephole;
pub(crate) mod reschedule;
