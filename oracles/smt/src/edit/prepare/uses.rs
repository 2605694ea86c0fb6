//! Follows a pointer through a function, to the instructions that do more with it than pass it on.

use cranelift_entity::SecondaryMap;
use phizz_ir::{Foreign, Function, Inst, Op, Type, Value};

use super::pointers::passed_on;

/// Each instruction that may use a pointer made from one that `is_source` picks, and the index of that operand.
pub(super) fn final_uses(
    function: &Function,
    is_source: impl Fn(Value) -> bool,
) -> Vec<(Inst, usize)> {
    let mut users: SecondaryMap<Value, Vec<(Inst, usize)>> = SecondaryMap::new();
    let (mut pending, mut found) = (Vec::new(), Vec::new());
    for inst in function.insts() {
        for (index, &operand) in function.operands(inst).iter().enumerate() {
            users[operand].push((inst, index));
            pending.extend(is_source(operand).then_some(operand));
        }
    }
    while let Some(pointer) = pending.pop() {
        for (inst, index) in std::mem::take(&mut users[pointer]) {
            let is_passed_on =
                passed_on(function, inst).is_some() && !matches!(function.op(inst), Op::Pi(_));
            if is_passed_on && function.ty(function.result(inst)) == Type::Ptr {
                pending.push(function.result(inst));
            } else {
                found.push((inst, index));
            }
        }
    }
    found
}

/// Whether `op` only loads through its pointers, or tests what an access may assume of them.
pub(super) fn only_looks(op: Op) -> bool {
    use Foreign::{Dereferenceable, IsAligned, Overlaps, WrapsSigned, WrapsUnsigned};
    matches!(
        op,
        Op::Load
            | Op::Foreign(Dereferenceable | IsAligned | Overlaps | WrapsSigned | WrapsUnsigned)
    )
}

/// Whether no other function can come to hold a pointer to what `allocation` makes.
pub(in crate::edit) fn is_secret(function: &Function, allocation: Inst) -> bool {
    let object = function.data_results(allocation)[0];
    final_uses(function, |value| value == object).into_iter().all(|(inst, index)| {
        match function.op(inst) {
            Op::Store => index == 0,
            Op::Free | Op::Compare(_) | Op::CheckNonNull => true,
            op => only_looks(op),
        }
    })
}
