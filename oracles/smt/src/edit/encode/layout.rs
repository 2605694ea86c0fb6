//! Encodes the addresses of objects for one query.
//!
//! Most queries only follow pointers, so any one layout stands for all. Their objects are placed
//! far apart, which is quick to solve. A query that looks at addresses, and any query about LLVM
//! IR, ranges over every possible layout.

use phizz_ir::{Cond, Conversion, Flags, Op, Semantics, Type};
use rustc_hash::FxHashSet;
use z3::ast::{BV, Bool};

use super::{is_zero, number};
use crate::edit::object::Object;
use crate::edit::term::{Kind, Term, Terms};

/// The address that samples give `object`. A layout with objects far apart is derived from it.
pub(in crate::edit) fn region_of(object: Object) -> u64 {
    u64::from((object.number + 1).wrapping_mul(0x9E37_79B1)) << 32 | 1 << 30
}

pub(super) struct Layout {
    pub(super) objects: Vec<Object>,
    is_free: bool,
}

impl Layout {
    /// `all` lists the terms of the query.
    pub(super) fn new(terms: &Terms, all: &[Term]) -> Layout {
        let nodes = || all.iter().map(|&term| &terms[term]);
        let looks = nodes().any(|node| match node.kind {
            Kind::Pure(Op::Convert(op), Flags::NONE) => op == Conversion::PtrToInt,
            Kind::Pure(Op::Compare(cond), Flags::NONE) => {
                !matches!(cond, Cond::Eq | Cond::Ne) && terms[node.args[0]].ty == Type::Ptr
            }
            _ => false,
        });
        // Reading a stored pointer as a number also looks at its address.
        let may_pun =
            nodes().filter(|node| node.kind == Kind::Load && node.ty != Type::Ptr).any(|load| {
                let mut pointers =
                    terms.writes(load.args[0]).filter(|write| terms[write.value].ty == Type::Ptr);
                pointers.any(|write| !terms.misses(&write, load.args[1], load.ty.bytes()))
            });
        let objects = nodes().filter_map(|node| {
            if let Kind::Address(object) = node.kind { Some(object) } else { None }
        });
        let objects: Vec<Object> = objects.collect();
        // Facts about one number would contradict each other, and then anything could be proved.
        let numbers = FxHashSet::from_iter(objects.iter().map(|object| object.number));
        assert_eq!(numbers.len(), objects.len(), "two objects have the same number");
        Layout { objects, is_free: looks || may_pun || terms.semantics == Semantics::Llvm }
    }

    pub(super) fn address(&self, object: Object) -> BV {
        let (name, zeros) = (format!("object{}", object.number), u32::from(object.low_zeros));
        if self.is_free {
            return BV::new_const(name, 64).bvshl(number(zeros.into(), 64));
        }
        let region =
            number((region_of(object) >> 30).into(), 34).bvxor(BV::new_const("layout", 34));
        let is_near_null = is_zero(&region) | is_zero(&region.bvnot());
        is_near_null
            .ite(&number(2, 34), &region)
            .concat(BV::new_const(name, 26))
            .concat(number(0, 4))
    }

    /// The constraints on every layout: no object is at null or wraps around, and objects that
    /// cannot share an address do not overlap.
    pub(super) fn axioms(&self) -> Vec<Bool> {
        let extent = |object: Object| {
            let start = self.address(object);
            (start.bvadd(number(object.size.unwrap_or(0).into(), 64)), start)
        };
        let mut axioms = Vec::new();
        for (index, &object) in self.objects.iter().enumerate().filter(|_| self.is_free) {
            let (end, start) = extent(object);
            axioms.extend([!is_zero(&start), start.bvule(&end)]);
            for &other in self.objects[..index].iter().filter(|other| other.is_apart_from(object)) {
                let (their_end, their_start) = extent(other);
                axioms.push(end.bvule(&their_start) | their_end.bvule(&start));
            }
        }
        axioms
    }
}
