//! A pass on Cranelift's own IR, which knows nothing of phizz. It moves the constant of a comparison to the
//! right, so that `5 < x` becomes `x > 5`.
//!
//! The tests check it in two ways. Run them with `cargo test -p cranelift-pass -- --nocapture`.

use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::{Function, Inst, InstructionData, Opcode, Value};

#[cfg(test)]
mod tests;

pub fn constants_to_the_right(function: &mut Function) {
    swap_comparisons(function, IntCC::swap_args);
}

/// This has a mistake. It turns `5 < x` into `x >= 5`, which is wrong only when `x` is 5.
pub fn first_try(function: &mut Function) {
    swap_comparisons(function, |cond| match cond {
        IntCC::Equal | IntCC::NotEqual => cond,
        _ => cond.complement(),
    });
}

fn swap_comparisons(function: &mut Function, swapped: fn(IntCC) -> IntCC) {
    let layout = &function.layout;
    let insts: Vec<Inst> = layout.blocks().flat_map(|block| layout.block_insts(block)).collect();
    for inst in insts {
        if let InstructionData::IntCompare { opcode, args: [left, right], cond } =
            function.dfg.insts[inst]
            && is_constant(function, left)
        {
            function.dfg.insts[inst] =
                InstructionData::IntCompare { opcode, args: [right, left], cond: swapped(cond) };
        }
    }
}

fn is_constant(function: &Function, value: Value) -> bool {
    let definition = function.dfg.value_def(value).inst();
    definition.is_some_and(|inst| function.dfg.insts[inst].opcode() == Opcode::Iconst)
}
