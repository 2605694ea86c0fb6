//! Reads a value's bits as another type, as a store and a load of different types do.

use phizz_ir::{Block, Function, Op, Type, Value};

/// Whether a `bitcast` can make one type of the other, if they are not the same already.
pub(crate) fn have_same_bits(a: Type, b: Type) -> bool {
    a == b || a.width() == b.width() && a != Type::Ptr && b != Type::Ptr
}

/// `value` as a `ty`, by a `bitcast` in `block` if it needs one.
pub(crate) fn reinterpreted(
    function: &mut Function,
    block: Block,
    value: Value,
    ty: Type,
) -> Value {
    if function.ty(value) == ty {
        return value;
    }
    let result = function.add_value(ty);
    function.append(block, Op::Bitcast, &[value], &[result]);
    result
}
