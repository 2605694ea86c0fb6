//! SSA deconstruction. The Φs of a block become one parallel move on each edge into it.
//!
//! [`deconstruct`] does this to the IR, before any register is chosen. A back end that allocates
//! registers on SSA does it after allocation, and uses [`resolve`] to order its moves.

mod coalesce;
mod copies;
mod parallel_move;
mod spare;

pub use parallel_move::{Strategy, resolve};
use phizz_ir::Function;
use phizz_ir::moves::Sequence;
pub use spare::Spare;

use crate::analysis::{Scheduler, unreachable_blocks};

crate::rewrite_kinds! {
    COALESCING "coalescing";
    PHIS_REPLACED_BY_COPIES "Φs replaced by copies";
    COPIES_IN_THE_PREDECESSOR "copies in the predecessor";
}

/// Converts a function from graph form to ordered form with no Φs. Returns the parallel moves that it
/// resolved, in which each variable appears as a register.
pub fn deconstruct(function: &mut Function, strategy: Strategy) -> Vec<Sequence> {
    function.remove_blocks(&unreachable_blocks(function.cfg()));
    to_ordered_form(function);
    coalesce::coalesce(function);
    copies::replace_phis(function, strategy)
}

/// Orders each block and drops the memory values, since the order now says what they did. The function
/// stays in SSA.
pub fn to_ordered_form(function: &mut Function) {
    Scheduler::sort(function);
    function.drop_memory();
}
