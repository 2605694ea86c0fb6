//! Encodes the *origin* of an LLVM pointer: the object that it belongs to, whatever its address.
//!
//! An origin is a number, and uninterpreted functions map it to the object's start and size. The
//! origin of null is 0.

use rustc_hash::FxHashMap;
use z3::ast::{BV, Bool};

use super::layout::Layout;
use super::pick::Pick;
use super::{apply, is_zero, number};
use crate::connectives::any_of;
use crate::edit::object::{FIRST_HEAP_OBJECT, FIRST_SOLE_ORIGIN, Object, Role};
use crate::edit::term::{Kind, Life, Pedigree, Quality, Term, Terms};

const WIDTH: u32 = 32;

pub(super) struct Provenance {
    /// The constraints on each origin that the query mentions.
    pub(super) axioms: Vec<Bool>,
    objects: Vec<Object>,
}

/// How many bits an origin needs. The objects that the runs make have the highest numbers, so a
/// narrow origin is none of them.
pub(super) fn width(is_foreign: bool) -> u32 {
    if is_foreign { FIRST_HEAP_OBJECT.ilog2() } else { WIDTH }
}

pub(super) fn widened(origin: &BV) -> BV {
    // A quantifier can bind only a variable as it is.
    if origin.get_size() == WIDTH {
        origin.clone()
    } else {
        origin.zero_ext(WIDTH - origin.get_size())
    }
}

pub(super) fn none() -> BV {
    number(0, WIDTH)
}

pub(super) fn of(object: Object) -> BV {
    number(u128::from(object.number) + 1, WIDTH)
}

/// The origin of the member of a variable that is called `name`.
pub(super) fn variable(term: Term, name: &str, terms: &Terms) -> BV {
    match terms.pedigree(term) {
        Some(Pedigree::Sole) => number((FIRST_SOLE_ORIGIN + term.as_u32()).into(), WIDTH),
        pedigree => widened(&BV::new_const(format!("{name}.origin"), width(pedigree.is_some()))),
    }
}

/// The origin of a pointer made from an integer. Equal addresses get equal origins, and nothing
/// more is known.
pub(super) fn guessed(address: &BV) -> BV {
    is_zero(address).ite(&none(), &apply("guessed", &[address], WIDTH))
}

fn extent(origin: &BV) -> (BV, BV) {
    (apply("start", &[origin], 64), apply("size", &[origin], 64))
}

/// Whether the object has the size that was `asked` for. An allocation that asks for more than half
/// of the address space fails, and leaves its object unused.
pub(super) fn has_size(origin: &BV, asked: &BV) -> Bool {
    asked.bvslt(number(0, 64)) | extent(origin).1.eq(asked)
}

impl Provenance {
    pub(super) fn new(layout: &Layout) -> Provenance {
        let mut axioms = Vec::new();
        for &object in &layout.objects {
            let (start, size) = extent(&of(object));
            axioms.push(start.eq(layout.address(object)));
            axioms.extend(object.size.map(|bytes| {
                let bytes = number(bytes.into(), 64);
                if object.is_open_ended { size.bvuge(bytes) } else { size.eq(bytes) }
            }));
        }
        Provenance { axioms, objects: layout.objects.clone() }
    }

    /// Whether `bytes` bytes from `address` lie in the object. With zero bytes, its end counts as
    /// inside.
    pub(super) fn contains(&mut self, origin: &BV, address: &BV, bytes: &BV) -> Bool {
        let (start, size) = extent(origin);
        let is_proper =
            !is_zero(&start) & size.bvsge(number(0, 64)) & start.bvule(start.bvadd(&size));
        self.axioms.push(is_zero(origin).ite(&(is_zero(&start) & is_zero(&size)), &is_proper));
        bytes.bvule(&size) & address.bvsub(&start).bvule(size.bvsub(bytes))
    }

    /// Whether the object of `pointer` has `quality` in this state of the heap.
    pub(super) fn has(
        &self,
        quality: Quality,
        pointer: &Pick,
        mut heap: Term,
        terms: &Terms,
        usual: &FxHashMap<Term, Pick>,
    ) -> Bool {
        let origin = &pointer.origin;
        let unknown = |name: String| !is_zero(&apply(name, &[origin], 1));
        let is_one_of = |wanted: fn(Role) -> bool| {
            let objects = self.objects.iter().filter(|object| wanted(object.role));
            any_of(&Vec::from_iter(objects.map(|&object| origin.eq(of(object)))))
        };
        let is_fixed = is_one_of(|role| role != Role::Heap);
        let mut changes = Vec::new();
        while let [older, change] = terms[heap].args[..] {
            changes.push((terms[heap].kind, change));
            heap = older;
        }
        let first = match quality {
            Quality::Live => {
                is_one_of(|role| matches!(role, Role::Variable | Role::Constant))
                    | unknown(format!("{heap}.live"))
            }
            Quality::Writable => {
                is_one_of(|role| role == Role::Variable)
                    | !is_one_of(|role| role == Role::Constant)
                        & unknown(format!("{heap}.writable"))
            }
            Quality::Freeable => {
                let is_on_heap = is_one_of(|role| role == Role::Heap) | unknown("heap".to_owned());
                return !is_fixed & is_on_heap & pointer.bits.eq(extent(origin).0);
            }
        };
        changes.iter().rev().fold(first, |so_far, &(kind, change)| match kind {
            Kind::Mark(life) => {
                let has = life == Life::Live || (life, quality) == (Life::Dormant, Quality::Live);
                usual[&change].origin.eq(origin).ite(&Bool::from_bool(has), &so_far)
            }
            _ if quality == Quality::Live => {
                so_far & (&is_fixed | unknown(format!("{change}.kept")))
            }
            _ => so_far,
        })
    }
}
