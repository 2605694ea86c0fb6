//! The way out of SSA: the Φs of a block become one parallel move on each edge into it.
//!
//! [`deconstruct`] does that to the IR, before any register is chosen. A back end that allocates on
//! SSA does it afterwards, and shares only [`resolve`].

mod coalesce;
mod copies;
mod parallel_move;
mod spare;

pub use parallel_move::{Strategy, resolve};
use phizz_ir::moves::Sequence;
use phizz_ir::{Form, Function, Inst, Op, Type};
use smallvec::SmallVec;
pub use spare::Spare;

use crate::analysis::{Scheduler, unreachable_blocks};

crate::rules! {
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
    assert_eq!(function.form(), Form::Graph, "it is in ordered form already");
    Scheduler::sort(function);
    let mut doomed = cranelift_entity::EntitySet::with_capacity(function.inst_capacity());
    for inst in function.insts().collect::<Vec<Inst>>() {
        let op = function.op(inst);
        if op.takes_memory() {
            let operands: SmallVec<[_; 8]> = function.data_operands(inst).into();
            let results: SmallVec<[_; 4]> = function.data_results(inst).into();
            function.rewrite(inst, op, &operands, &results);
        } else if matches!(op, Op::Phi | Op::Sync)
            && function.ty(function.result(inst)) == Type::Mem
        {
            doomed.insert(inst);
        }
    }
    function.remove_insts(|inst| doomed.contains(inst));
    function.remove_param(function.params().len() - 1);
}
