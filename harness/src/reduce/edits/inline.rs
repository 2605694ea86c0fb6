//! Inlining, for when a failure in a callee needs the pointers that its caller passes.

use cranelift_entity::SecondaryMap;
use phizz_ir::{Constant, Form, FuncId, Function, Inst, Op, Symbol, Type, Value};

use super::control::merge;
use super::{Context, Edit, edit, replace};
use crate::reduce::tidy::assignments;

/// A call becomes a copy of its callee, which can then go.
pub(super) fn inline_calls(context: &Context<'_>) -> Vec<Edit> {
    let edit = |(id, function, call): (FuncId, &Function, Inst)| {
        let callee = *function
            .operands(call)
            .first()
            .filter(|_| matches!(function.op(call), Op::Call | Op::CallIndirect))?;
        let Some(Constant::Symbol(Symbol::Function(callee))) = function.as_constant(callee) else {
            return None;
        };
        Some(edit(move |file| {
            let callee = file.module.functions[callee].clone();
            inline(&mut file.module.functions[id], call, &callee)
        }))
    };
    context.insts().filter_map(edit).collect()
}

fn inline(function: &mut Function, call: Inst, callee: &Function) -> Option<()> {
    let (block, arguments, results) = (
        function.block_of(call)?,
        function.operands(call)[1..].to_vec(),
        function.results(call).to_vec(),
    );
    let fits = callee.param_types().eq(arguments.iter().map(|&value| function.ty(value)))
        && callee.result_types().len() == results.len();
    (fits && callee.form() == Form::Ordered).then_some(())?;
    let tail =
        function.split_block(block, function.body(block).iter().position(|&inst| inst == call)?);
    let merged: Vec<Value> = results.iter().map(|&result| function.add_version(result)).collect();
    let phis: Vec<Inst> = merged.iter().map(|&value| function.add_phi(tail, value)).collect();
    replace(function, call, &merged)?;

    let slots: Vec<_> = callee.slots().map(|(_, size)| function.add_slot(size)).collect();
    let (mut values, counts): (SecondaryMap<Value, Option<Value>>, _) =
        (SecondaryMap::new(), assignments(callee));
    for (&param, &argument) in callee.params().iter().zip(&arguments) {
        let own = if counts[param] == 1 { argument } else { function.add_value(callee.ty(param)) };
        values[param] = Some(own);
        if own != argument {
            function.append(block, Op::Copy, &[argument], &[own]);
        }
    }
    let mut translate = |function: &mut Function, list: &[Value]| -> Vec<Value> {
        let mut one = |&value: &Value| match callee.as_constant(value) {
            Some(Constant::Slot(slot)) => {
                function.constant(Type::Ptr, Constant::Slot(slots[slot.as_u32() as usize]))
            }
            Some(constant) => function.constant(callee.ty(value), constant),
            None => *values[value].get_or_insert_with(|| function.add_value(callee.ty(value))),
        };
        list.iter().map(&mut one).collect()
    };
    let (cfg, mut blocks) = (callee.cfg(), SecondaryMap::with_default(tail));
    for &old in cfg.blocks() {
        blocks[old] = function.add_block();
        for &phi in callee.phis(old) {
            let result = translate(function, callee.results(phi))[0];
            function.add_phi(blocks[old], result);
        }
    }
    for &old in cfg.blocks() {
        for inst in callee.block_insts(old).skip(callee.phis(old).len()) {
            let (op, operands, results) = (
                callee.op(inst),
                translate(function, callee.operands(inst)),
                translate(function, callee.results(inst)),
            );
            match op {
                Op::Return => {
                    function.terminate(blocks[old], Op::Jump, &[], &[tail]);
                    let edge = function.cfg().out_edges(blocks[old])[0];
                    phis.iter()
                        .zip(operands)
                        .for_each(|(&phi, input)| function.set_phi_input(phi, edge, input));
                }
                _ if op.is_terminator() => {
                    function.terminate(
                        blocks[old],
                        op,
                        &operands,
                        &cfg.successors(old).map(|target| blocks[target]).collect::<Vec<_>>(),
                    );
                }
                _ => {
                    function.append(blocks[old], op, &operands, &results);
                }
            }
        }
        for (index, &edge) in cfg.out_edges(old).iter().enumerate() {
            let inputs: Vec<Value> = callee
                .phis(cfg.target(edge))
                .iter()
                .map(|&phi| callee.phi_input(phi, edge))
                .collect();
            let inputs = translate(function, &inputs);
            function.redirect_edge(
                function.cfg().out_edges(blocks[old])[index],
                blocks[cfg.target(edge)],
                &inputs,
            );
        }
    }
    function.terminate(block, Op::Jump, &[], &[blocks[cfg.entry()]]);
    // The call and the return are now jumps, which would leave nothing gained.
    merge(function, function.cfg().out_edges(block)[0]);
    if let &[leaving] = function.cfg().in_edges(tail) {
        merge(function, leaving);
    }
    Some(())
}
