//! Checks that effects on forked memory give the same result in every order, since a proof follows
//! only one.
//!
//! They do if every unordered pair is either two loads or two accesses that cannot share a byte.
//! That is shown from the instructions that compute the addresses, without the compiler's alias
//! analysis, which is under test.

use std::ops::Range;

use phizz_ir::{Binary, Block, Constant, Conversion, Function, Inst, Op, Value};
use rustc_hash::FxHashSet;

use super::writes::NEAR;

/// How many instructions an address or an offset is followed back through.
const DEPTH: usize = 8;
const MOST_EFFECTS: usize = 200;

pub(super) const OBSTACLE: &str =
    "effects on forks of memory may conflict, and only one order of them would be checked";

pub(super) fn may_race(function: &Function) -> bool {
    function
        .cfg()
        .blocks()
        .iter()
        .any(|&block| function.forks_memory(block) && races_in(function, block))
}

fn races_in(function: &Function, block: Block) -> bool {
    let effects = Vec::from_iter(
        function.body(block).iter().copied().filter(|&inst| function.op(inst).takes_memory()),
    );
    if effects.len() > MOST_EFFECTS {
        return true;
    }
    let earlier = Vec::from_iter(effects.iter().map(|&inst| depended_on(function, block, inst)));
    let is_free =
        |a: usize, b: usize| !earlier[a].contains(&effects[b]) && !earlier[b].contains(&effects[a]);
    (0..effects.len())
        .any(|a| (0..a).any(|b| is_free(a, b) && !commute(function, effects[a], effects[b])))
}

fn depended_on(function: &Function, block: Block, inst: Inst) -> FxHashSet<Inst> {
    let (mut found, mut pending) = (FxHashSet::default(), vec![inst]);
    while let Some(inst) = pending.pop() {
        let sources =
            function.operands(inst).iter().filter_map(|&operand| function.definition(operand));
        pending.extend(sources.filter(|&source| {
            function.block_of(source) == Some(block)
                && function.op(source) != Op::Phi
                && found.insert(source)
        }));
    }
    found
}

fn commute(function: &Function, a: Inst, b: Inst) -> bool {
    let reaches = |inst: Inst| match (function.op(inst), function.data_operands(inst)) {
        (Op::Load, &[address]) => {
            reaches(function, address, function.ty(function.result(inst)).bytes())
        }
        (Op::Store, &[address, value]) => reaches(function, address, function.ty(value).bytes()),
        _ => Vec::new(),
    };
    let (ours, theirs) = (reaches(a), reaches(b));
    let (Some((our_root, our_bytes)), Some((their_root, their_bytes))) =
        (ours.last(), theirs.last())
    else {
        return false;
    };
    let is_apart = |(from, ours): &Reach| {
        let is_clear = |ours: &Range<u64>, theirs: &Range<u64>| {
            ours.end <= theirs.start || theirs.end <= ours.start
        };
        theirs.iter().any(|(other, theirs)| {
            from == other && ours.as_ref().zip(theirs.as_ref()).is_some_and(|(a, b)| is_clear(a, b))
        })
    };
    let is_own = |root: Value| {
        matches!(function.as_constant(root), Some(Constant::Slot(_)))
            || function.definition(root).is_some_and(|inst| function.op(inst) == Op::Alloc)
    };
    let is_named = |root: Value| {
        is_own(root) || matches!(function.as_constant(root), Some(Constant::Symbol(_)))
    };
    // A parameter cannot point to an object that this call creates.
    let is_other = |a: Value, b: Value| {
        is_named(a) && is_named(b) || is_own(a) && function.params().contains(&b)
    };
    let in_two_objects = our_bytes.is_some()
        && their_bytes.is_some()
        && (is_other(*our_root, *their_root) || is_other(*their_root, *our_root));
    let is_secret = |root: Value| is_own(root) && !is_passed_on(function, root);
    let is_whole = |root: Value| step(function, root).is_none();
    (function.op(a), function.op(b)) == (Op::Load, Op::Load)
        || ours.iter().any(is_apart)
        || our_root != their_root
            && is_whole(*our_root)
            && is_whole(*their_root)
            && (in_two_objects || is_secret(*our_root) || is_secret(*their_root))
}

/// A base address, and the range of offsets from it that an access may touch, if those are below
/// `NEAR`.
type Reach = (Value, Option<Range<u64>>);

/// Describes an access relative to `address`, and then to each base that `address` is computed from.
fn reaches(function: &Function, address: Value, bytes: u32) -> Vec<Reach> {
    let further = |(address, bytes): &Reach| {
        let (base, offset) = step(function, *address)?;
        let offset = offset.map_or(Some((0, 0)), |offset| bounds(function, offset, DEPTH));
        let bytes = bytes
            .as_ref()
            .zip(offset)
            .map(|(bytes, (least, most))| bytes.start + least..bytes.end + most);
        Some((base, bytes.filter(|bytes| bytes.end < NEAR)))
    };
    std::iter::successors(Some((address, Some(0..bytes.into()))), further).take(DEPTH).collect()
}

/// The base that `address` is computed from, and the offset added to it, if any.
fn step(function: &Function, address: Value) -> Option<(Value, Option<Value>)> {
    let inst = function.definition(address)?;
    match (function.op(inst), function.operands(inst)) {
        (Op::PtrAdd, &[base, offset]) => Some((base, Some(offset))),
        (Op::Copy | Op::Pi(_), &[base, ..]) => Some((base, None)),
        _ => None,
    }
}

/// The least and greatest values of `value`, if it is below `NEAR` and its sign bit is clear.
fn bounds(function: &Function, value: Value, depth: usize) -> Option<(u64, u64)> {
    let of = |operand: Value| bounds(function, operand, depth.checked_sub(1)?);
    let (least, most) =
        match function.definition(value).map(|inst| (function.op(inst), function.operands(inst))) {
            None => function
                .as_int(value)
                .and_then(|bits| u64::try_from(bits).ok())
                .map(|bits| (bits, bits))?,
            Some((
                Op::Copy | Op::Pi(_) | Op::Convert(Conversion::Zext | Conversion::Sext),
                &[a, ..],
            )) => of(a)?,
            Some((Op::Binary(Binary::And), &[a, b])) => (0, of(b).or_else(|| of(a))?.1),
            Some((Op::Binary(op), &[a, b])) => match (op, of(a)?, of(b)?) {
                (Binary::Add, a, b) => (a.0 + b.0, a.1 + b.1),
                (Binary::Mul, a, b) => (a.0 * b.0, a.1 * b.1),
                (Binary::Shl, a, b) if b.1 < function.ty(value).width().min(32).into() => {
                    (a.0 << b.0, a.1 << b.1)
                }
                _ => return None,
            },
            _ => return None,
        };
    (most < NEAR && u128::from(most) <= function.ty(value).mask() / 2).then_some((least, most))
}

/// Whether the address of `object` escapes, so that a pointer with another root may lead to it.
fn is_passed_on(function: &Function, object: Value) -> bool {
    let may_be_inside = |address: Value| {
        reaches(function, address, 0)
            .last()
            .is_some_and(|&(root, _)| root == object || step(function, root).is_some())
    };
    function.insts().any(|inst| {
        let kept = match function.op(inst) {
            Op::PtrAdd
            | Op::Copy
            | Op::Pi(_)
            | Op::Load
            | Op::Free
            | Op::Compare(_)
            | Op::CheckNonNull => usize::MAX,
            Op::Store => 1,
            _ => 0,
        };
        function.data_operands(inst).iter().skip(kept).any(|&operand| may_be_inside(operand))
    })
}
