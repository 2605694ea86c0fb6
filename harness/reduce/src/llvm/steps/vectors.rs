//! Steps that shorten vectors, and turn those of one lane into scalars.

use std::collections::BTreeSet;
use std::ops::Range;

use phizz_llvm::intrinsics::{declarations, opaque_types, rename, spelled_vector, types_in};
use phizz_llvm::{Brackets, CastOp, Function, Module, Op, Operand, PartMut, Type, Value, Walk};

use crate::llvm::{Case, Sites};

/// Intrinsics with a constant operand that depends on the length.
const COUNTING: [&str; 3] = [".matrix.", ".splice", ".experimental.vp."];
/// Intrinsics that take no scalars.
const ONLY_FOR_VECTORS: [&str; 7] =
    ["vector", ".masked.", ".vp.", ".lane.", ".elts", ".aarch64.", ".arm."];

fn length_of(ty: &Type) -> Option<u64> {
    if let Type::Vector { length, .. } = ty { Some(*length) } else { None }
}

fn lengths<'a>(types: impl IntoIterator<Item = &'a Type>) -> BTreeSet<u64> {
    types.into_iter().filter_map(length_of).collect()
}

fn ops(module: &Module) -> impl Iterator<Item = &Op> {
    module.functions.iter().flat_map(Function::instructions).map(|instruction| &instruction.op)
}

/// The lengths that must stay as they are.
fn fixed_lengths(module: &Module) -> BTreeSet<u64> {
    let mut fixed =
        lengths(opaque_types(module).into_iter().chain(module.types.values().flatten()));
    for function in declarations(module) {
        let (name, own) = (function.name.as_str(), lengths(types_in(function)));
        let spelled = name.split('.').filter_map(spelled_vector).map(|(_, length, _)| length);
        let counts = COUNTING.iter().any(|part| name.contains(part));
        if own.len() > 1 || own != spelled.collect() || counts {
            fixed.extend(own);
        }
    }
    fixed
}

/// The lengths that each `bitcast` goes between, if they differ. A scalar has the length 0.
fn casts(module: &Module) -> Vec<[u64; 2]> {
    let ends = ops(module).filter_map(|op| match op {
        Op::Cast(CastOp::BitCast, from, to) => {
            Some([&from.ty, to].map(|ty| length_of(ty).unwrap_or(0)))
        }
        _ => None,
    });
    ends.filter(|[from, to]| from != to).collect()
}

/// The sets of lengths that can be halved: each alone where it can be, and all of them together.
fn halvable(module: &Module) -> Vec<BTreeSet<u64>> {
    let (casts, fixed) = (casts(module), fixed_lengths(module));
    let mut groups =
        Vec::from_iter(lengths(types_in(module)).into_iter().map(|it| BTreeSet::from([it])));
    for cast in &casts {
        let (joined, apart): (Vec<_>, _) =
            groups.into_iter().partition(|group| cast.iter().any(|end| group.contains(end)));
        groups = apart;
        groups.push(joined.into_iter().flatten().chain(*cast).collect());
    }
    let may_halve = |group: &BTreeSet<u64>| {
        let is_even = group.len() == 1 || group.iter().all(|length| length % 2 == 0);
        is_even && group.iter().all(|length| *length > 1 && !fixed.contains(length))
    };
    groups.retain(may_halve);
    if groups.len() > 1 {
        groups.push(groups.iter().flatten().copied().collect());
    }
    groups
}

/// Keeps the lower half, or the upper half, of the vectors of some lengths. Each site is tried alone.
pub(super) fn halves(Case { module, .. }: &mut Case, sites: &mut Sites) {
    let choices =
        halvable(module).into_iter().flat_map(|group| [(group.clone(), true), (group, false)]);
    let Some((group, is_upper)) = choices.filter(|_| sites.next_is_chosen()).last() else { return };
    let kept = |length: u64| match length {
        _ if !group.contains(&length) => 0..length,
        _ if is_upper => length / 2..length,
        _ => 0..length.div_ceil(2),
    };
    for instruction in module.functions.iter_mut().flat_map(Function::instructions_mut) {
        renumber_lanes(&mut instruction.op, &kept);
    }
    let count = |length: u64| kept(length).end - kept(length).start;
    module.walk_mut(&mut |part| match part {
        PartMut::Operand(Operand { value: Value::Aggregate(Brackets::Vector, lanes), .. }) => {
            let Range { start, end } = kept(lanes.len() as u64);
            *lanes = lanes[start as usize..end as usize].to_vec();
        }
        PartMut::Type(Type::Vector { length, .. }) => *length = count(*length),
        _ => {}
    });
    rename(module, |part| {
        spelled_vector(part)
            .map(|(prefix, length, lane)| format!("{prefix}{}{lane}", count(length)))
    });
}

/// Renumbers the lanes that `op` names. One that is not kept becomes some lane that is.
fn renumber_lanes(op: &mut Op, kept: &impl Fn(u64) -> Range<u64>) {
    let (vector, index, sides) = match op {
        Op::ExtractElement([vector, index]) | Op::InsertElement([vector, _, index]) => {
            (vector, index, 1)
        }
        Op::ShuffleVector([vector, _, mask]) => (vector, mask, 2),
        _ => return,
    };
    let Some(length) = length_of(&vector.ty).filter(|&length| length > 0) else { return };
    let [start, end, length] = [kept(length).start, kept(length).end, length].map(i128::from);
    index.walk_mut(&mut |part| {
        if let PartMut::Operand(Operand { value: Value::Int(lane), .. }) = part
            && (0..sides * length).contains(lane)
        {
            *lane =
                *lane / length * (end - start) + (*lane % length - start).rem_euclid(end - start);
        }
    });
}

/// Turns the vectors of one lane into scalars.
pub(super) fn scalars(Case { module, .. }: &mut Case, sites: &mut Sites) {
    if !may_become_scalars(module) || !sites.next_is_chosen() {
        return;
    }
    for instruction in module.functions.iter_mut().flat_map(Function::instructions_mut) {
        let lane = match &instruction.op {
            Op::ExtractElement([vector, _]) if length_of(&vector.ty) == Some(1) => vector,
            Op::InsertElement([vector, lane, _]) if length_of(&vector.ty) == Some(1) => lane,
            Op::ShuffleVector([first, second, mask]) if length_of(&mask.ty) == Some(1) => {
                if only_lane(&mask.value) == Some(&Value::Int(1)) {
                    second
                } else {
                    first
                }
            }
            _ => continue,
        };
        instruction.op = Op::Cast(CastOp::BitCast, lane.clone(), lane.ty.clone());
    }
    module.walk_mut(&mut |part| match part {
        PartMut::Operand(operand) if length_of(&operand.ty) == Some(1) => {
            operand.value = only_lane(&operand.value).unwrap_or(&operand.value).clone();
        }
        PartMut::Type(ty) if length_of(ty) == Some(1) => {
            *ty = ty.member(0).expect("it is a vector").clone()
        }
        _ => {}
    });
    rename(module, |part| {
        spelled_vector(part).filter(|&(_, length, _)| length == 1).map(|(.., lane)| lane.to_owned())
    });
}

fn only_lane(vector: &Value) -> Option<&Value> {
    match vector {
        Value::Aggregate(_, lanes) | Value::Applied(_, lanes) => Some(&lanes.first()?.value),
        _ => None,
    }
}

fn may_become_scalars(module: &Module) -> bool {
    let is_single = |ty: &Type| length_of(ty) == Some(1);
    let is_scalable = |ty: &Type| matches!(ty, Type::Vector { length: 1, is_scalable: true, .. });
    let needs_vectors = |function: &Function| {
        ONLY_FOR_VECTORS.iter().any(|part| function.name.as_str().contains(part))
            && types_in(function).into_iter().any(is_single)
    };
    let depends_on_shape = |op: &Op| match op {
        Op::ShuffleVector([vector, _, mask]) => is_single(&vector.ty) != is_single(&mask.ty),
        Op::GetElementPtr { ty, .. } => types_in(ty).into_iter().any(is_single),
        _ => false,
    };
    let types = types_in(module);
    types.iter().copied().any(is_single)
        && !types.into_iter().any(is_scalable)
        && !fixed_lengths(module).contains(&1)
        && !declarations(module).any(needs_vectors)
        && !ops(module).any(depends_on_shape)
}
