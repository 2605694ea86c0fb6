//! Steps that simplify types.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use phizz_llvm::rules::{is_intrinsic, is_tied, lane_of};
use phizz_llvm::{
    CastOp, Function, Instruction, Module, Op, Operand, Part, PartMut, Type, Value, Walk,
};

use crate::llvm::{Case, Sites};

const BYTE: Type = Type::Int(8);

/// The width that wider integers are narrowed to.
const NARROW: u32 = 8;

/// Makes an object or an address one of bytes, so that its type can go. A typed pointer would change with it.
pub(super) fn objects(Case { module, .. }: &mut Case, sites: &mut Sites) {
    if module.has_typed_pointers {
        return;
    }
    let is_compound =
        |ty: &Type| matches!(ty, Type::Named(_) | Type::Array(..) | Type::Struct { .. });
    for global in module.globals.iter_mut().filter(|global| global.value.is_none()) {
        if is_compound(&global.ty) && sites.next_is_chosen() {
            global.ty = BYTE;
        }
    }
    for instruction in module
        .functions
        .iter_mut()
        .flat_map(Function::instructions_mut)
        .filter(|instruction| !is_tied(instruction))
    {
        match &mut instruction.op {
            Op::Alloca { ty, .. } if is_compound(ty) && sites.next_is_chosen() => {
                *ty = Type::Int(64)
            }
            Op::GetElementPtr { ty, indices, .. }
                if is_compound(ty)
                    && indices.iter().all(|index| matches!(index.ty, Type::Int(_)))
                    && sites.next_is_chosen() =>
            {
                *ty = BYTE;
                indices.drain(..indices.len().saturating_sub(1));
            }
            _ => {}
        }
    }
}

/// Narrows all the integers of one width.
pub(super) fn widths(Case { module, .. }: &mut Case, sites: &mut Sites) {
    for width in narrowable_widths(module) {
        if sites.next_is_chosen() {
            module.types.values_mut().flatten().for_each(|ty| narrow(ty, width));
            narrow(&mut module.globals[..], width);
            narrow(&mut module.functions[..], width);
            module.functions.iter_mut().flat_map(Function::instructions_mut).for_each(fit_cast);
        }
    }
}

/// The widths that nothing in the module depends on.
fn narrowable_widths(module: &Module) -> BTreeSet<u32> {
    fn widths_in(item: &(impl Walk + ?Sized), widths: &mut BTreeSet<u32>) {
        item.walk(&mut |part| {
            if let Part::Type(&Type::Int(width)) = part {
                widths.insert(width);
            }
        });
    }
    let (mut all, mut fixed) = (BTreeSet::new(), BTreeSet::from_iter(0..=NARROW));
    widths_in(&module.functions[..], &mut all);
    module
        .functions
        .iter()
        .filter(|function| is_intrinsic(&function.name))
        .for_each(|function| widths_in(function, &mut fixed));
    module
        .globals
        .iter()
        .filter(|global| is_intrinsic(&global.name))
        .for_each(|global| widths_in(global, &mut fixed));
    for instruction in module.functions.iter().flat_map(Function::instructions) {
        let depends_on_width = match &instruction.op {
            Op::GetElementPtr { indices, .. } => indices.len() > 1,
            Op::Cast(CastOp::BitCast, ..) | Op::Switch { .. } => true,
            Op::ShuffleVector([.., mask]) => {
                widths_in(mask, &mut fixed);
                false
            }
            Op::Cast(_, _, ty) => !matches!(lane_of(ty), Type::Int(_) | Type::Float(_)),
            op => op.call().is_some_and(|call| match &call.callee.value {
                Value::Global(name) => is_intrinsic(name),
                callee => matches!(callee, Value::Asm(_)),
            }),
        };
        if depends_on_width
            || instruction.attachments.iter().any(|attachment| &*attachment.kind == "range")
        {
            widths_in(instruction, &mut fixed);
        }
    }
    let mut has_range = false;
    module.walk(&mut |part| match part {
        Part::Operand(operand @ Operand { value: Value::Expression(_) | Value::Number(_), .. }) => {
            widths_in(operand, &mut fixed)
        }
        Part::Attributes(list) => {
            has_range |= list.iter().any(|attribute| attribute.keyword() == "range")
        }
        _ => {}
    });
    if has_range { BTreeSet::new() } else { &all - &fixed }
}

fn narrow(item: &mut (impl Walk + ?Sized), width: u32) {
    item.walk_mut(&mut |part| match part {
        PartMut::Operand(Operand { ty, value: Value::Int(number) }) if *ty == Type::Int(width) => {
            *number = (*number as i8).into()
        }
        PartMut::Type(ty) if *ty == Type::Int(width) => *ty = Type::Int(NARROW),
        _ => {}
    });
}

/// A cast between integers must go the way that their widths do.
fn fit_cast(instruction: &mut Instruction) {
    let Op::Cast(cast @ (CastOp::Trunc | CastOp::ZExt | CastOp::SExt), from, to) =
        &mut instruction.op
    else {
        return;
    };
    let (Type::Int(from), Type::Int(to)) = (lane_of(&from.ty), lane_of(to)) else { return };
    let fitting = match from.cmp(to) {
        Ordering::Less if *cast == CastOp::SExt => CastOp::SExt,
        Ordering::Less => CastOp::ZExt,
        Ordering::Equal => CastOp::BitCast,
        Ordering::Greater => CastOp::Trunc,
    };
    if std::mem::replace(cast, fitting) != fitting {
        instruction.flags.clear();
    }
}
