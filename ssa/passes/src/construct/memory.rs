//! Turns what the order of instructions implied into dependencies, since graph form has no order.

use phizz_ir::{Block, Effect, Function, Inst, Op, Type, Value};
use smallvec::SmallVec;

/// Adds a memory parameter, and makes each effect read it and assign it.
pub(super) fn make_order_explicit(function: &mut Function) {
    for block in function.cfg().blocks().to_vec() {
        keep_guards_first(function, block);
    }
    let memory = function.add_param(Type::Mem);
    function.name_value(memory, "mem");
    let effects: Vec<Inst> =
        function.insts().filter(|&inst| function.op(inst).takes_memory()).collect();
    for inst in effects {
        let op = function.op(inst);
        let mut operands: SmallVec<[Value; 8]> = function.operands(inst).into();
        let mut results: SmallVec<[Value; 4]> = function.results(inst).into();
        operands.push(memory);
        if !op.is_terminator() {
            results.push(memory);
        }
        function.rewrite(inst, op, &operands, &results);
    }
}

/// A pinned operation may be safe only because something earlier in its block would have trapped.
/// It takes no memory to wait on, so it has to start a new block.
fn keep_guards_first(function: &mut Function, block: Block) {
    let mut guarded = false;
    let mut starts = Vec::new();
    for (index, &inst) in function.body(block).iter().enumerate() {
        let op = function.op(inst);
        if op.effect() == Effect::Pinned && std::mem::take(&mut guarded) {
            starts.push(index);
        }
        guarded |= op.effect() == Effect::Traps || matches!(op, Op::Call | Op::CallIndirect);
    }
    for index in starts.into_iter().rev() {
        function.split_block(block, index);
    }
}
