//! The way out of SSA: the Φs of a block become one parallel move on each edge into it.

mod parallel_move;

pub use parallel_move::{Move, Source, sequence};
