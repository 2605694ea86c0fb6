//! Whether two accesses can touch the same byte.
//!
//! An address is taken apart into a base and offsets. Accesses from one base are told apart by those, and
//! others by what their bases can point to. An answer is about the two addresses as they are at one moment, so it
//! says nothing of an earlier trip round a loop that computes them.
//!
//! An address has no provenance in this IR: `a + (b - a)` is `b`. So one that may have moved far from an
//! object whose address is known elsewhere may be in any such object.

use cranelift_entity::{EntitySet, SecondaryMap};
use phizz_ir::{Binary, Constant, Function, Inst, Op, Type, Value, side_table};
use smallvec::SmallVec;

use super::{Dominators, Range, Scheduler, transfer};
use crate::plant::{Bug, planted};

/// No offset below this leads from one object to another wherever the two are put.
const NEAR: u128 = 1 << 28;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alias {
    No,
    May,
    /// They are the very same bytes.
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

/// An address, as `anchor + displacement`, where the anchor is the base plus whatever is not constant.
#[derive(Clone, Copy)]
struct Place {
    base: Value,
    /// From the base.
    offset: Range,
    anchor: Value,
    displacement: u64,
}

/// What an address can point into.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Target {
    /// A slot or a heap object of this call, that only addresses from the one base lead to.
    Private,
    /// One whose address has been passed on, or that of a `restrict` parameter.
    Escaped,
    Global,
    /// Whatever existed before this call.
    Older,
    /// Anything that is not private.
    Unknown,
}

pub struct Aliasing {
    places: SecondaryMap<Value, Option<Place>>,
    escaped: EntitySet<Value>,
}

impl Aliasing {
    /// `function` is in graph form.
    pub fn of(function: &Function, dominators: &Dominators) -> Aliasing {
        let mut aliasing =
            Aliasing { places: side_table(function.value_capacity()), escaped: EntitySet::new() };
        let mut ranges: SecondaryMap<Value, Option<Range>> = side_table(function.value_capacity());
        let order = Scheduler::default().all(function, dominators.preorder());
        for &inst in &order {
            let (op, operands) = (function.op(inst), function.data_operands(inst));
            let &[result] = function.data_results(inst) else { continue };
            let range = |&value: &Value| ranges[value].unwrap_or(Range::of(function, value));
            match (op, function.ty(result)) {
                (Op::PtrAdd, _) => {
                    aliasing.places[result] =
                        Some(aliasing.place(operands[0]).moved(result, range(&operands[1])))
                }
                (Op::Copy | Op::Pi(_), Type::Ptr) => {
                    aliasing.places[result] = Some(aliasing.place(operands[0]))
                }
                (Op::Phi, Type::Ptr) if planted(Bug::PointerPhiIsFirst) => {
                    aliasing.places[result] = Some(aliasing.place(operands[0]))
                }
                (Op::Phi, _) | (_, Type::Ptr) => {}
                (_, ty) => {
                    ranges[result] = transfer(
                        op,
                        ty,
                        &operands.iter().map(range).collect::<SmallVec<[Range; 3]>>(),
                    )
                }
            }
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
        // They overlap if the first starts at one of these distances from the second.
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

    /// What `address` is a constant distance from.
    pub fn anchor(&self, address: Value) -> Value {
        self.place(address).anchor
    }

    /// How many bytes after `from` it is, wrapped, if that is constant.
    pub fn distance(&self, from: Value, to: Value) -> Option<u64> {
        let [from, to] = [from, to].map(|address| self.place(address));
        (from.anchor == to.anchor).then(|| to.displacement.wrapping_sub(from.displacement))
    }

    fn place(&self, address: Value) -> Place {
        self.places[address].unwrap_or(Place {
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
    /// That of `address`, which is this one plus something in `by`.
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

fn arithmetic(op: Binary, a: Range, b: Range) -> Range {
    transfer(Op::Binary(op), Type::I64, &[a, b]).unwrap_or(Range::full(Type::I64))
}

/// The operands from which `inst` may make an address with another base, here or elsewhere.
fn passed_on(function: &Function, inst: Inst) -> &[Value] {
    match function.op(inst) {
        Op::PtrAdd
        | Op::Copy
        | Op::Pi(_)
        | Op::Load
        | Op::Free
        | Op::Compare(_)
        | Op::CheckNonNull => &[],
        Op::Store => &function.operands(inst)[1..],
        _ => function.operands(inst),
    }
}
