//! Encodes the *origin* of an LLVM pointer: the object that it belongs to, whatever its address.
//!
//! An origin is a number, and uninterpreted functions map it to the object's start and size. The
//! origin of null is 0.

use z3::ast::{BV, Bool};

use super::layout::Layout;
use super::{apply, is_zero, number};
use crate::edit::object::Object;
use crate::edit::term::Term;

pub(super) const WIDTH: u32 = 32;

pub(super) struct Provenance {
    /// The constraints on each origin that the query mentions.
    pub(super) axioms: Vec<Bool>,
}

pub(super) fn none() -> BV {
    number(0, WIDTH)
}

pub(super) fn of(object: Object) -> BV {
    number(u128::from(object.number) + 1, WIDTH)
}

/// The origin of a pointer made from an integer. Equal addresses get equal origins, and nothing
/// more is known.
pub(super) fn guessed(address: &BV) -> BV {
    is_zero(address).ite(&none(), &apply("guessed", &[address], WIDTH))
}

fn extent(origin: &BV) -> (BV, BV) {
    (apply("start", &[origin], 64), apply("size", &[origin], 64))
}

impl Provenance {
    pub(super) fn new(layout: &Layout) -> Provenance {
        let mut axioms = Vec::new();
        for &object in &layout.objects {
            let (start, size) = extent(&of(object));
            axioms.push(start.eq(layout.address(object)));
            axioms.extend(object.size.map(|bytes| size.eq(number(bytes.into(), 64))));
        }
        Provenance { axioms }
    }

    /// Whether `bytes` bytes from `address` lie in the object. With zero bytes, its end counts as
    /// inside.
    pub(super) fn contains(&mut self, origin: &BV, address: &BV, bytes: u32) -> Bool {
        let ((start, size), bytes) = (extent(origin), number(bytes.into(), 64));
        let is_proper =
            !is_zero(&start) & size.bvsge(number(0, 64)) & start.bvule(start.bvadd(&size));
        self.axioms.push(is_zero(origin).ite(&(is_zero(&start) & is_zero(&size)), &is_proper));
        bytes.bvule(&size) & address.bvsub(&start).bvule(size.bvsub(&bytes))
    }

    /// Whether the object has a `quality`, such as `live` or `writable`, in this state of the heap.
    pub(super) fn is(&self, heap: Term, quality: &str, origin: &BV) -> Bool {
        !is_zero(&apply(format!("{heap}.{quality}"), &[origin], 1))
    }
}
