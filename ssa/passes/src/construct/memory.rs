//! Makes the order of effects explicit. Graph form has no order within a block, so whatever the order
//! implied must become a memory dependence or a block boundary.

use cranelift_entity::EntitySet;
use phizz_ir::{Effect, Function, Inst, Type, Value};
use smallvec::SmallVec;

use crate::analysis::Scheduler;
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

/// Splits blocks so that each pinned operation stays after the checks whose results it reads. Graph
/// form from a file may rely on such a data dependence for order, but a pass may remove the dependence.
pub(super) fn keep_awaited_guards_first(function: &mut Function) {
    let mut scheduler = Scheduler::default();
    for block in function.cfg().blocks().to_vec() {
        if !function.body(block).iter().any(|&inst| function.op(inst).effect() == Effect::Pinned) {
            continue;
        }
        let (order, mut waiting) = (scheduler.order(function, block), EntitySet::new());
        for &inst in &order {
            let mut sources =
                function.operands(inst).iter().filter_map(|&operand| function.definition(operand));
            if function.op(inst).is_fragile() || sources.any(|source| waiting.contains(source)) {
                waiting.insert(inst);
            }
        }
        let is_pinned = |function: &Function, inst: Inst| {
            function.op(inst).effect() == Effect::Pinned && waiting.contains(inst)
        };
        if order.iter().any(|&inst| is_pinned(function, inst)) && !function.forks_memory(block) {
            function.permute_body(block, |body| body.copy_from_slice(&order));
            keep_guards_first(function, block, is_pinned);
        }
    }
}
