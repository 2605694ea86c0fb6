//! Steps that narrow floats, and take `fast` apart.

use std::cmp::Ordering;

use phizz_llvm::intrinsics::{declarations, opaque_types, rename, spelled_vector, types_in};
use phizz_llvm::rules::{FAST_MATH, lane_of};
use phizz_llvm::{
    Attribute, CastOp, FloatKind, Function, Instruction, Module, Op, Operand, PartMut, Type, Value,
    Walk,
};

use crate::llvm::{Case, Sites};

/// Each kind and how an intrinsic's name spells it, with the kind that it is narrowed to.
const NARROWINGS: [[(FloatKind, &str); 2]; 4] = [
    [(FloatKind::Double, "f64"), (FloatKind::Float, "f32")],
    [(FloatKind::X86Fp80, "f80"), (FloatKind::Double, "f64")],
    [(FloatKind::Fp128, "f128"), (FloatKind::Double, "f64")],
    [(FloatKind::PpcFp128, "ppcf128"), (FloatKind::Double, "f64")],
];

/// Narrows all the floats of one kind.
pub(super) fn precisions(Case { module, .. }: &mut Case, sites: &mut Sites) {
    let mut narrowings = NARROWINGS.to_vec();
    narrowings.retain(|&[(from, spelling), _]| may_narrow(module, from, spelling));
    let chosen = narrowings.into_iter().filter(|_| sites.next_is_chosen()).last();
    let Some([(from, old), (to, new)]) = chosen else { return };
    module.walk_mut(&mut |part| match part {
        PartMut::Operand(Operand { ty, value: Value::Number(text) })
            if *ty == Type::Float(from) =>
        {
            *text = narrowed(text.as_str(), from).as_str().into()
        }
        PartMut::Type(ty) if *ty == Type::Float(from) => *ty = Type::Float(to),
        _ => {}
    });
    module.functions.iter_mut().flat_map(Function::instructions_mut).for_each(fit_cast);
    rename(module, |part| (spelled_lane(part) == old).then(|| part.replace(old, new)));
}

fn spelled_lane(part: &str) -> &str {
    spelled_vector(part).map_or(part, |(.., lane)| lane)
}

fn may_narrow(module: &Module, kind: FloatKind, spelling: &str) -> bool {
    let has_it = |types: Vec<&Type>| types.contains(&&Type::Float(kind));
    // An intrinsic that converts between floats needs them to stay different.
    let is_fixed = |function: &Function| {
        let name = function.name.as_str();
        let converts = [".fpext.", ".fptrunc."].iter().any(|part| name.contains(part));
        has_it(types_in(function))
            && (converts || name.split('.').all(|part| spelled_lane(part) != spelling))
    };
    let casts_it = |instruction: &Instruction| match &instruction.op {
        Op::Cast(CastOp::BitCast, from, to) => from.ty != *to && has_it(types_in(instruction)),
        _ => false,
    };
    has_it(types_in(module))
        && !has_it(opaque_types(module))
        && !declarations(module).any(is_fixed)
        && !module.functions.iter().flat_map(Function::instructions).any(casts_it)
}

/// Rounds a `double` to a `float`, which LLVM writes as a `double` too. A constant of a wider kind becomes 0.0 or
/// 1.0.
fn narrowed(text: &str, from: FloatKind) -> String {
    let number = match text.strip_prefix("0x") {
        Some(digits) if from == FloatKind::Double => {
            u64::from_str_radix(digits, 16).ok().map(f64::from_bits)
        }
        Some(digits) => digits.bytes().skip(1).all(|digit| digit == b'0').then_some(0.0),
        None => text.parse().ok(),
    };
    let number = f64::from(number.unwrap_or(1.0) as f32);
    let decimal = format!("{number:?}");
    if decimal.contains('.') && decimal.len() < 12 {
        decimal
    } else {
        format!("{:#018X}", number.to_bits())
    }
}

/// A cast between floats must go the way that their widths do.
fn fit_cast(instruction: &mut Instruction) {
    let Op::Cast(cast @ (CastOp::FpExt | CastOp::FpTrunc), from, to) = &mut instruction.op else {
        return;
    };
    let (Type::Float(from), Type::Float(to)) = (lane_of(&from.ty), lane_of(to)) else { return };
    *cast = match from.width().cmp(&to.width()) {
        Ordering::Less => CastOp::FpExt,
        Ordering::Greater => CastOp::FpTrunc,
        Ordering::Equal => {
            instruction.flags.clear();
            CastOp::BitCast
        }
    };
}

/// Replaces `fast` by the flags that it stands for, so that they can go one at a time.
pub(super) fn fast(Case { module, .. }: &mut Case, sites: &mut Sites) {
    module.walk_mut(&mut |part| {
        if let PartMut::Attributes(list) = part
            && let Some(index) = list.iter().position(|flag| flag.keyword() == "fast")
            && sites.next_is_chosen()
        {
            list.splice(index..=index, FAST_MATH.map(Attribute::word));
        }
    });
}
