//! Names what is unusual in a program's types and numbers, as in `bf16` or `a signalling NaN`.

use std::collections::BTreeSet;

use phizz_ir::{FloatClasses, FloatKind, Module, Type};

use crate::Input;

/// The reducer takes away each of these if it can, so those of a reduced case are needed for its failure.
pub(crate) fn circumstances(module: &Module, input: &Input) -> BTreeSet<String> {
    let operands = module.functions.values().flat_map(|function| {
        let values = function.insts().flat_map(|inst| function.operands(inst));
        values.map(|&value| (function.ty(value), function.as_int(value)))
    });
    let arguments = input.arguments.iter().map(|&(ty, bits)| (ty, Some(bits)));
    let names = operands.chain(arguments).flat_map(|(ty, bits)| {
        let signals = |(kind, bits): (FloatKind, u128)| kind.is(FloatClasses::SIGNALLING_NAN, bits);
        let number = ty.float_kind().zip(bits).is_some_and(signals).then_some("a signalling NaN");
        [ty.is_vector().then_some("vectors"), unusual_lane(ty.lane()), number]
    });
    BTreeSet::from_iter(names.flatten()).into_iter().map(str::to_owned).collect()
}

fn unusual_lane(ty: Type) -> Option<&'static str> {
    match ty {
        Type::Int(1 | 8 | 16 | 32 | 64) | Type::F32 | Type::F64 => None,
        Type::Int(..64) => Some("odd widths"),
        Type::Int(_) => Some("wide integers"),
        _ => ty.float_kind().map(FloatKind::name),
    }
}
