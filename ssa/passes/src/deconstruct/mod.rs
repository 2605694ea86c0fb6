//! The way out of SSA: the Φs of a block become one parallel move on each edge into it.
//!
//! [`deconstruct`] does that to the IR, before any register is chosen. A back end that allocates on
//! SSA does it afterwards, and shares only [`resolve`].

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

/// Takes a function from graph form to ordered form with no Φ. Returns each parallel move that it
/// resolved, with a register for each variable.
pub fn deconstruct(function: &mut Function, strategy: Strategy) -> Vec<Sequence> {
    function.remove_blocks(&unreachable_blocks(function.cfg()));
    to_ordered_form(function);
    coalesce::coalesce(function);
    copies::replace_phis(function, strategy)
}

/// Lets a schedule say what the memory values did. The function stays in SSA.
pub fn to_ordered_form(function: &mut Function) {
    Scheduler::sort(function);
    function.drop_memory();
}
