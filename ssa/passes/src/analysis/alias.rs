//! Alias analysis: decides whether two memory accesses can touch the same byte.
//!
//! Each address is split into a base and an offset. Accesses from one base are told apart by their
//! offsets. Accesses from different bases are told apart by the kinds of object that the bases can
//! point to.
//!
//! An answer compares the two addresses at one moment. In a loop, `a[i]` and `a[i + 1]` do not alias,
//! although `a[i]` is what `a[i + 1]` was one trip earlier.
//!
//! Addresses have no provenance in this IR, so `a + (b - a)` is `b`. An address that may be far from
//! its base can therefore point into any object that is not private.

use cranelift_entity::EntitySet;
use phizz_ir::{Binary, Constant, Function, Inst, Op, Type, Value};
use rustc_hash::FxHashMap;

use super::{Dominators, Range, Scheduler, transfer, with_operand_ranges};
use crate::plant::{Bug, planted};

/// An offset up to this size is assumed to stay in its object. Whether it reached another would depend
/// on where the two were placed, which a program cannot rely on.
const NEAR: u128 = 1 << 28;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alias {
    No,
    May,
    /// The two accesses touch exactly the same bytes.
    Must,
}

#[derive(Clone, Copy)]
pub struct Access {
    pub address: Value,
    pub bytes: u32,
}

impl Access {
    /// What `inst` touches, if it is a load or a store.
    pub fn of(function: &Function, inst: Inst) -> Option<Access> {
        let (address, value) = match (function.op(inst), function.data_operands(inst)) {
            (Op::Load, &[address]) => (address, function.result(inst)),
            (Op::Store, &[address, value]) => (address, value),
            _ => return None,
        };
        Some(Access { address, bytes: function.ty(value).bytes() })
    }
}

/// An address in two forms: `base + offset`, and `anchor + displacement`. For `p + i + 8` the base is
/// `p`, the anchor is `p + i`, and the displacement is 8.
#[derive(Clone, Copy)]
struct Place {
    base: Value,
    /// The possible distances of the address from its base.
    offset: Range,
    anchor: Value,
    displacement: u64,
}

/// What an address can point into.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Target {
    /// A slot or heap object of this call whose address has not escaped. Only addresses with this base
    /// lead to it.
    Private,
    /// A slot or heap object of this call whose address has escaped, or the object of a `restrict`
    /// parameter.
    Escaped,
    Global,
    /// Any object that existed before this call, which is what a parameter points to.
    Older,
    /// Anything that is not private.
    Unknown,
}

pub struct Aliasing {
    /// The addresses that are not their own base.
    places: FxHashMap<Value, Place>,
    escaped: EntitySet<Value>,
}

impl Aliasing {
    /// `function` must be in graph form.
    pub fn of(function: &Function, dominators: &Dominators) -> Aliasing {
        let mut aliasing = Aliasing {
            places: FxHashMap::default(),
            escaped: EntitySet::with_capacity(function.value_capacity()),
        };
        let mut ranges: FxHashMap<Value, Range> = FxHashMap::default();
        let order = Scheduler::default().all(function, dominators.preorder());
        for (inst, result) in address_arithmetic(function, &order).into_iter().rev() {
            let (op, operands) = (function.op(inst), function.data_operands(inst));
            let range = |value: Value| {
                ranges.get(&value).copied().unwrap_or_else(|| Range::of(function, value))
            };
            let place = match (op, function.ty(result)) {
                (Op::PtrAdd, _) => aliasing.place(operands[0]).moved(result, range(operands[1])),
                (Op::Copy | Op::Pi(_), Type::Ptr) => aliasing.place(operands[0]),
                (Op::Phi, Type::Ptr) if planted(Bug::PointerPhiIsFirst) => {
                    aliasing.place(operands[0])
                }
                (Op::Phi, _) | (_, Type::Ptr) => continue,
                (_, ty) => {
                    let found = with_operand_ranges(
                        operands,
                        |it| Some(range(it)),
                        |operands| transfer(op, ty, operands),
                    );
                    ranges.extend(found.flatten().map(|found| (result, found)));
                    continue;
                }
            };
            aliasing.places.insert(result, place);
        }
        for inst in order {
            for &operand in passed_on(function, inst)
                .iter()
                .filter(|&&operand| function.ty(operand) == Type::Ptr)
            {
                aliasing.escaped.insert(aliasing.place(operand).base);
            }
        }
        aliasing
    }

    pub fn alias(&self, function: &Function, a: Access, b: Access) -> Alias {
        let [ours, theirs] = [a, b].map(|access| self.place(access.address));
        // The accesses overlap if `a` starts at one of these distances from `b`.
        let overlapping = Range::new(
            Type::I64,
            u128::from(1u64.wrapping_sub(a.bytes.into())),
            (b.bytes - 1).into(),
        );
        let may_alias = if ours.anchor == theirs.anchor {
            let distance = ours.displacement.wrapping_sub(theirs.displacement);
            if distance == 0 && a.bytes == b.bytes {
                return Alias::Must;
            }
            overlapping.contains(distance.into())
        } else if ours.base == theirs.base {
            arithmetic(Binary::Sub, ours.offset, theirs.offset).intersect(overlapping).is_some()
                && !planted(Bug::IndexIsApart)
        } else {
            use Target::*;
            match [ours, theirs].map(|place| self.target(function, place)) {
                [Private, _] | [_, Private] => false,
                [Unknown, _] | [_, Unknown] => true,
                [Escaped, _] | [_, Escaped] | [Global, Global] => false,
                [Older, _] | [_, Older] => true,
            }
        };
        if may_alias { Alias::May } else { Alias::No }
    }

    /// Whether no other function can touch what `address` points to.
    pub fn is_private(&self, function: &Function, address: Value) -> bool {
        self.target(function, self.place(address)) == Target::Private
    }

    /// The value that `address` is a constant distance from.
    pub fn anchor(&self, address: Value) -> Value {
        self.place(address).anchor
    }

    /// The wrapping distance in bytes from `from` to `to`, if it is constant.
    pub fn distance(&self, from: Value, to: Value) -> Option<u64> {
        let [from, to] = [from, to].map(|address| self.place(address));
        (from.anchor == to.anchor).then(|| to.displacement.wrapping_sub(from.displacement))
    }

    fn place(&self, address: Value) -> Place {
        self.places.get(&address).copied().unwrap_or(Place {
            base: address,
            offset: Range::only(Type::I64, 0),
            anchor: address,
            displacement: 0,
        })
    }

    fn target(&self, function: &Function, Place { base, offset, .. }: Place) -> Target {
        let is_own = matches!(function.as_constant(base), Some(Constant::Slot(_)))
            || function.definition(base).is_some_and(|inst| function.op(inst) == Op::Alloc);
        match function.as_constant(base) {
            _ if is_own && !self.escaped.contains(base) => Target::Private,
            _ if !Range::new(Type::I64, NEAR.wrapping_neg(), NEAR).covers(offset) => {
                Target::Unknown
            }
            _ if function.restricted.contains(&base) && planted(Bug::RestrictIsPrivate) => {
                Target::Private
            }
            _ if is_own || function.restricted.contains(&base) => Target::Escaped,
            Some(Constant::Symbol(_)) => Target::Global,
            _ if function.params().contains(&base) => Target::Older,
            _ => Target::Unknown,
        }
    }
}

impl Place {
    /// The place of `address`, which is this place plus some number in `by`.
    fn moved(self, address: Value, by: Range) -> Place {
        let (anchor, displacement) = by
            .constant()
            .map_or((address, 0), |by| (self.anchor, self.displacement.wrapping_add(by as u64)));
        Place {
            base: self.base,
            offset: arithmetic(Binary::Add, self.offset, by),
            anchor,
            displacement,
        }
    }
}

/// The instructions of `order` that yield an address or go into an offset, with their results, from last to first.
fn address_arithmetic(function: &Function, order: &[Inst]) -> Vec<(Inst, Value)> {
    let (mut found, mut is_offset) =
        (Vec::new(), EntitySet::with_capacity(function.value_capacity()));
    for &inst in order.iter().rev() {
        let &[result] = function.data_results(inst) else { continue };
        let (op, is_address) = (function.op(inst), function.ty(result) == Type::Ptr);
        if is_address || is_offset.contains(result) {
            found.push((inst, result));
            if op == Op::PtrAdd || !is_address && op != Op::Phi {
                is_offset.extend(function.data_operands(inst).iter().copied());
            }
        }
    }
    found
}

fn arithmetic(op: Binary, a: Range, b: Range) -> Range {
    transfer(Op::Binary(op), Type::I64, &[a, b]).unwrap_or(Range::full(Type::I64))
}

/// The operands that escape through `inst`. They may come back as an address with a different base.
fn passed_on(function: &Function, inst: Inst) -> &[Value] {
    match function.op(inst) {
        Op::PtrAdd
        | Op::Copy
        | Op::Pi(_)
        | Op::Load
        | Op::Free
        | Op::Compare(_)
        | Op::CheckNonNull => &[],
        Op::Store if planted(Bug::StoredAddressStaysPrivate) => &[],
        Op::Store => &function.operands(inst)[1..],
        _ => function.operands(inst),
    }
}
