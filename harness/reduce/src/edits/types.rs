//! Narrows the integers and the floats of a whole program.

use phizz_interpreter::float;
use phizz_ir::{Conversion, FloatConversion, FloatKind, Function, Inst, Op, Type, VectorOp};

use super::{Context, Edit, edit};

const F80: Type = Type::Float(FloatKind::F80);
const F128: Type = Type::Float(FloatKind::F128);

/// Each row lists the types that one edit changes, and what each becomes.
const NARROWINGS: [&[(Type, Type)]; 9] = [
    &[(Type::I64, Type::I32)],
    &[(Type::I16, Type::I8)],
    &[(Type::I32, Type::I8)],
    &[(Type::I64, Type::I8)],
    &[(Type::I32, Type::I16)],
    &[(F128, Type::F64)],
    &[(F80, Type::F64)],
    &[(Type::F64, Type::F32)],
    // A `bitcast` keeps these two equally wide.
    &[(Type::F64, Type::F32), (Type::I64, Type::I32)],
];

/// Changes every value and lane of one type to a narrower type. Conversions between the two become copies.
pub(super) fn narrow_types(context: &Context<'_>) -> Vec<Edit> {
    let narrow = |changes: &'static [(Type, Type)]| {
        let retype = |ty: Type| match changes.iter().find(|change| change.0 == ty.lane()) {
            Some(&(_, to)) => ty.with_lane(to),
            None => ty,
        };
        edit(move |file| {
            for function in file.module.functions.values_mut() {
                *function = narrowed(function, &retype);
            }
            for (ty, bits) in file.runs.iter_mut().flat_map(|(input, _)| &mut input.arguments) {
                (*ty, *bits) = (retype(*ty), converted(*ty, retype(*ty), *bits));
            }
            Some(())
        })
    };
    let has = |&(from, _): &(Type, Type)| context.file.module.has_type(|ty| ty.lane() == from);
    NARROWINGS.into_iter().filter(|changes| changes.iter().all(has)).map(narrow).collect()
}

fn narrowed(old: &Function, retype: &dyn Fn(Type) -> Type) -> Function {
    let mut new = old.rebuilt(retype, &Some);
    for (before, inst) in old.insts().zip(new.insts().collect::<Vec<Inst>>()) {
        let op = old.op(before);
        if op == Op::Phi {
            convert_inputs(old, before, &mut new, inst);
            continue;
        }
        for (index, &operand) in old.operands(before).iter().enumerate() {
            let (from, Some(bits)) = (old.ty(operand), old.as_int(operand)) else { continue };
            let to = if has_fixed_type(op, index) { from } else { retype(from) };
            let constant = new.int(to, converted(from, to, bits));
            new.set_operand(inst, index, constant);
        }
        if let (&[operand], &[result]) = (new.operands(inst), new.results(inst))
            && is_resizing(op)
            && new.ty(operand) == new.ty(result)
        {
            new.rewrite(inst, Op::Copy, &[operand], &[result]);
        }
    }
    new
}

/// Converts the constant inputs of a Φ. A copy of a function may have its in-edges in another order, but not its
/// out-edges.
fn convert_inputs(old: &Function, before: Inst, new: &mut Function, phi: Inst) {
    let (from, to) = (old.ty(old.result(before)), new.ty(new.result(phi)));
    if from == to || from.float_kind().is_none() {
        return;
    }
    let in_edges = |function: &Function, phi: Inst| {
        let cfg = function.cfg();
        let edges = cfg.blocks().iter().flat_map(|&block| cfg.out_edges(block)).copied();
        Vec::from_iter(edges.filter(|&edge| Some(cfg.target(edge)) == function.block_of(phi)))
    };
    for (old_edge, edge) in in_edges(old, before).into_iter().zip(in_edges(new, phi)) {
        if let Some(bits) = old.as_int(old.phi_input(before, old_edge)) {
            let constant = new.int(to, converted(from, to, bits));
            new.set_phi_input(phi, edge, constant);
        }
    }
}

/// Whether this operand is the number of a lane, or a set of classes.
fn has_fixed_type(op: Op, index: usize) -> bool {
    match op {
        Op::Vector(VectorOp::Extract) | Op::FloatClass => index == 1,
        Op::Vector(VectorOp::Insert | VectorOp::Shuffle) => index >= 2,
        _ => false,
    }
}

fn is_resizing(op: Op) -> bool {
    matches!(
        op,
        Op::Convert(Conversion::Zext | Conversion::Sext | Conversion::Trunc)
            | Op::FloatConvert(FloatConversion::Extend | FloatConversion::Narrow)
    )
}

fn converted(from: Type, to: Type, bits: u128) -> u128 {
    if from == to || from.float_kind().is_none() {
        return bits & to.mask();
    }
    float::evaluate(Op::FloatConvert(FloatConversion::Narrow), from.lane(), to.lane(), [bits, 0, 0])
}
