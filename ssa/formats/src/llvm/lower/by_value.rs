//! Finds out what a function does with its copy of a `byval` argument.
//!
//! A promise such as `readonly` is about the copy, which no oracle watches. It needs no watching if the code
//! evidently keeps it.

use phizz_ir::Access;
use phizz_llvm::{Function, Name, Op, Operand, Value};
use rustc_hash::FxHashMap;

/// The accesses that `function` never makes through `param`.
pub(super) fn spared(function: &Function, param: &Name) -> Access {
    let mut users: FxHashMap<&Name, Vec<_>> = FxHashMap::default();
    for instruction in function.instructions() {
        for name in instruction.op.operands().into_iter().filter_map(local) {
            users.entry(name).or_default().push(instruction);
        }
    }
    let (mut spared, mut pointers) = (Access::all(), vec![param]);
    while let Some(pointer) = pointers.pop() {
        for user in users.remove(pointer).unwrap_or_default() {
            match &user.op {
                Op::GetElementPtr { .. } | Op::Phi(..) | Op::Select(_) => {
                    pointers.extend(&user.result)
                }
                Op::ICmp(..) => {}
                Op::Load { .. } if user.flags.is_empty() => spared -= Access::READ,
                Op::Store { value, .. }
                    if user.flags.is_empty() && local(value) != Some(pointer) =>
                {
                    spared -= Access::WRITE
                }
                _ => return Access::empty(),
            }
        }
    }
    spared
}

fn local(operand: &Operand) -> Option<&Name> {
    if let Value::Local(name) = &operand.value { Some(name) } else { None }
}
