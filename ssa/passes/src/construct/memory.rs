//! Turns what the order of instructions implied into dependencies, since graph form has no order.

use phizz_ir::{Effect, Function, Inst, Type, Value};
use smallvec::SmallVec;

use crate::update::keep_guards_first;

/// Adds a memory parameter, and makes each effect read it and assign it.
pub(super) fn make_order_explicit(function: &mut Function) {
    let mut layout = Vec::new();
    for block in function.cfg().blocks().to_vec() {
        layout.push(block);
        layout.extend(keep_guards_first(function, block, |function, inst| {
            function.op(inst).effect() == Effect::Pinned
        }));
    }
    function.permute_layout(|blocks| blocks.copy_from_slice(&layout[1..]));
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
