//! What is done to real instructions, a block at a time. No flag is live from one block into another.

mod effects;
pub(crate) mod peephole;
pub(crate) mod reschedule;
