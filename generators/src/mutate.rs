//! Small random changes to somebody's own program, which keep most of what it was written to test.
//!
//! A mutant is another program, and not always a defined one, so its inputs have to be tried.

use arbitrary::Unstructured;
use phizz_ir::{Binary, Function, Inst, Module, Op, Value, verify};

use crate::constants;
use crate::damage::damage_inst;
use crate::dice::Dice;

const MOST_CHANGES: usize = 4;

/// `module` is in ordered form. A change that would not verify is left out.
pub fn mutate(module: &mut Module, bytes: &mut Unstructured<'_>) {
    let dice = &mut Dice::new(bytes);
    for _ in 0..dice.range(1..=MOST_CHANGES) {
        let insts: Vec<_> = module
            .functions
            .iter()
            .flat_map(|(id, function)| function.insts().map(move |inst| (id, inst)))
            .collect();
        let Some((id, inst)) = dice.among(insts.into_iter()) else { return };
        let (original, function) = (module.functions[id].clone(), &mut module.functions[id]);
        let change = dice.pick::<fn(&mut Function, Inst, &mut Dice<'_, '_>) -> Option<()>>(&[
            change_number,
            change_number,
            disturb_operand,
            change_promises,
            damage_inst,
        ]);
        if change(function, inst, dice).is_none() || verify(module).is_err() {
            module.functions[id] = original;
        }
    }
}

fn integer_operand(
    function: &Function,
    inst: Inst,
    dice: &mut Dice<'_, '_>,
    is_constant: bool,
) -> Option<(usize, Value)> {
    let fits = |&(_, value): &(usize, Value)| {
        function.ty(value).is_int() && function.is_constant(value) == is_constant
    };
    dice.among(function.operands(inst).iter().copied().enumerate().filter(fits))
}

fn change_number(function: &mut Function, inst: Inst, dice: &mut Dice<'_, '_>) -> Option<()> {
    let (index, old) = integer_operand(function, inst, dice, true)?;
    let (ty, bits) = (function.ty(old), function.as_int(old)?);
    let fresh = constants::interesting(dice, ty) as u128;
    let new = function.int(
        ty,
        dice.pick(&[
            fresh,
            fresh,
            bits.wrapping_add(1),
            bits.wrapping_sub(1),
            bits.wrapping_neg(),
            bits << 1,
        ]),
    );
    // Constants that were equal are often equal for a reason.
    if dice.chance(30) {
        function.map_all_operands(|value| if value == old { new } else { value });
    }
    function.set_operand(inst, index, new);
    Some(())
}

/// Puts one more operation between a value and a use of it.
fn disturb_operand(function: &mut Function, inst: Inst, dice: &mut Dice<'_, '_>) -> Option<()> {
    let (index, value) =
        integer_operand(function, inst, dice, false).filter(|_| function.op(inst) != Op::Phi)?;
    let (block, ty) = (function.block_of(inst)?, function.ty(value));
    let (number, result) =
        (function.int(ty, constants::interesting(dice, ty) as u128), function.add_value(ty));
    let position = function
        .body(block)
        .iter()
        .position(|&other| other == inst)
        .unwrap_or(function.body(block).len());
    let op =
        dice.pick(&[Binary::Add, Binary::Sub, Binary::Mul, Binary::And, Binary::Or, Binary::Xor]);
    function.append(block, Op::Binary(op), &[value, number], &[result]);
    function.permute_body(block, |body| body[position..].rotate_right(1));
    function.set_operand(inst, index, result);
    Some(())
}

/// Only where there were some, since then the format has them.
fn change_promises(function: &mut Function, inst: Inst, dice: &mut Dice<'_, '_>) -> Option<()> {
    let op = Some(function.op(inst)).filter(|op| !op.promises().is_empty())?;
    function.set_op(inst, dice.among(op.promised_forms().chain([op.plain()]))?);
    Some(())
}
