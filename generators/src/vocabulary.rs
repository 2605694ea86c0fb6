//! Generates the operations that only some formats have, and removes those that a format lacks. Several
//! generators share this.

use phizz_ir::{
    Binary, Builder, Derived, Division, Flags, Function, Inst, Op, Operation, Pattern, Shape, Type,
    Value,
};

use crate::dice::Dice;

/// Draws a derived operation whose result matches `result`, and returns it with its number of operands.
pub(crate) fn derived_operation(dice: &mut Dice<'_, '_>, result: Pattern) -> (Op, usize) {
    let fits = |&op: &Op| match (op, op.shape()) {
        (Op::Derived(_), Shape::Fixed { operands, results }) if results == [result] => {
            Some((op, operands.len()))
        }
        _ => None,
    };
    // Minimum and maximum are favoured, since they appear in far more idioms than the rest.
    match dice.among(Op::ALL.iter().filter_map(fits)).expect("the table has some") {
        _ if result == Pattern::Int && dice.chance(35) => (
            Op::Derived(dice.pick(&[Derived::Smin, Derived::Smax, Derived::Umin, Derived::Umax])),
            2,
        ),
        drawn => drawn,
    }
}

/// Emits `op` with a promise, and returns the operands of a `select` that yields `fallback` wherever the
/// promise is broken. So the operation is often poison, but that poison is never observed.
pub(crate) fn guarded_promise(
    code: &mut Builder,
    dice: &mut Dice<'_, '_>,
    op: Binary,
    operands: [Value; 2],
    fallback: Value,
) -> Option<[Value; 3]> {
    let (plain, ty) = (Op::Binary(op), code.ty(fallback));
    let promised = dice.among(plain.promised_forms())?;
    let value = code.value(promised, ty, &operands);
    let breaches: Vec<Value> = promised
        .flags
        .iter()
        .filter_map(|promise: Flags| code.breach(plain, promise, ty, &operands))
        .collect();
    let is_broken =
        breaches.into_iter().reduce(|either, breach| code.binary(Binary::Or, either, breach))?;
    Some([is_broken, fallback, value])
}

/// Picks `ptradd` or `ptradd.inbounds`, for an offset that stays inside its object.
pub(crate) fn step_within(dice: &mut Dice<'_, '_>, may_promise: bool) -> Operation {
    Op::PtrAdd.with(if may_promise && dice.chance(60) { Flags::INBOUNDS } else { Flags::NONE })
}

/// Replaces each bitwise operation by an arithmetic one, for formats such as Bril that have none. Masks
/// stay, because they bound counts and indices, and a writer can express them as remainders.
pub(crate) fn keep_to_arithmetic(function: &mut Function) {
    for inst in function.insts().collect::<Vec<Inst>>() {
        let Some(&last) =
            function.operands(inst).last().filter(|&&last| function.ty(last) != Type::I1)
        else {
            continue;
        };
        let is_mask = function.as_int(last).is_some_and(|mask| {
            mask < 1 << 62 && (mask + (mask & mask.wrapping_neg())) & mask == 0
        });
        let op = match function.op(inst) {
            Op::Binary(Binary::Xor) => Op::Binary(Binary::Sub),
            Op::Binary(Binary::Or) => Op::Binary(Binary::Add),
            Op::Binary(Binary::And) if !is_mask => Op::Binary(Binary::Mul),
            Op::Divide(op) | Op::DivideUnchecked(op) => {
                Op::Divide(if matches!(op, Division::Sdiv | Division::Udiv) {
                    Division::Sdiv
                } else {
                    Division::Srem
                })
            }
            _ => continue,
        };
        function.set_op(inst, op);
    }
}

/// The operation that undoes `op`, or else absorbs it.
pub(crate) fn dual(op: Binary) -> Binary {
    use Binary::*;
    match op {
        Add => Sub,
        Sub => Add,
        And => Or,
        Or => And,
        Shl => Lshr,
        Lshr | Ashr => Shl,
        Rotl => Rotr,
        Rotr => Rotl,
        Mul | Xor => op,
    }
}

pub(crate) fn is_shift(op: Binary) -> bool {
    matches!(op, Binary::Shl | Binary::Lshr | Binary::Ashr | Binary::Rotl | Binary::Rotr)
}
