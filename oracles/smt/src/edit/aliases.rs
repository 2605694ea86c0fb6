//! Tells which writes a load can see on one path, and so what it gives.
//!
//! Each answer is exact: the load and what replaces it are the same value wherever the original is defined.

use phizz_ir::{Binary, Flags, Op, Semantics, Type, TypeTag};
use rustc_hash::FxHashMap;

use super::conditions::guard_of;
use super::facts::Facts;
use super::lemma::{Lemmas, Reach};
use super::term::{Kind, Term, Terms};
use super::writes::{NEAR, Write};

/// How many writes a load looks back through.
pub(super) const HORIZON: usize = 48;

/// How many steps an address is followed back through.
const MOST_STEPS: usize = 16;

/// Says that loading from `address` in `memory` gives `value`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Cell {
    pub(super) memory: Term,
    pub(super) address: Term,
    pub(super) value: Term,
}

/// An access with a type tag that the original makes, or is undefined if it does not.
pub(super) struct Tagged<'a> {
    pub(super) tag: &'a TypeTag,
    pub(super) bytes: u32,
    pub(super) writes: bool,
}

/// The tagged accesses at each address.
pub(super) type Tags<'a> = FxHashMap<Term, Vec<Tagged<'a>>>;

pub(super) struct Aliases<'a> {
    pub(super) terms: &'a mut Terms,
    pub(super) cells: &'a [Cell],
    pub(super) tags: Option<&'a Tags<'a>>,
    /// The means to show that computed addresses differ.
    pub(super) lemmas: Option<(&'a mut Lemmas, &'a Facts)>,
}

impl<'a> Aliases<'a> {
    /// Knows only what is plain from the addresses.
    pub(super) fn plain(terms: &'a mut Terms, cells: &'a [Cell]) -> Aliases<'a> {
        Aliases { terms, cells, tags: None, lemmas: None }
    }

    /// The terms, and the means to prove lemmas, which it must have.
    pub(super) fn parts(&mut self) -> (&mut Terms, (&mut Lemmas, &'a Facts)) {
        let (lemmas, facts) = self.lemmas.as_mut().expect("it has lemmas");
        (self.terms, (lemmas, facts))
    }

    /// What a load gives: a value that was stored or that a cell holds, or else a load from the oldest memory that
    /// has the same bytes there.
    pub(super) fn recall(&mut self, mut memory: Term, address: Term, ty: Type) -> Term {
        for _ in 0..HORIZON {
            let is_sought = |cell: &&Cell| {
                cell.memory == memory
                    && self.terms[cell.value].ty == ty
                    && self.terms.distance(cell.address, address) == Some(0)
            };
            let held = self.cells.iter().find(is_sought).map(|cell| cell.value);
            if let Some(value) = held.or_else(|| self.terms.forwarded(memory, address, ty)) {
                return value;
            }
            match self.terms.latest_write(memory) {
                Some(write) if self.misses(&write, address, ty.bytes()) => memory = write.older,
                _ if let Some(part) = self.terms.part_of_stored(memory, address, ty) => {
                    return part;
                }
                _ => break,
            }
        }
        if self.terms[memory].kind == Kind::Unset {
            return self.terms.make(Kind::Unset, ty, &[]);
        }
        self.terms.make(Kind::Load, ty, &[memory, address])
    }

    /// Whether two loads of one type from one address give the same.
    pub(super) fn agree(&mut self, loads: [Term; 2]) -> bool {
        let (ty, address) = (self.terms[loads[0]].ty, self.terms[loads[0]].args[1]);
        let mut loads = loads.map(|load| self.recall(self.terms[load].args[0], address, ty));
        for _ in 0..HORIZON {
            if loads[0] == loads[1] {
                return true;
            }
            let [Some(ours), Some(theirs)] = loads.map(|load| match self.terms[load].args[..] {
                [memory, own] if self.terms[load].kind == Kind::Load && own == address => {
                    self.terms.latest_write(memory)
                }
                _ => None,
            }) else {
                break;
            };
            // Equal values may differ in which of their bytes are poison, so from here on only equal writes count.
            if (ours.start, ours.bytes, ours.value) != (theirs.start, theirs.bytes, theirs.value) {
                break;
            }
            loads = [ours, theirs].map(|write| self.beneath(write.older, address, ty));
        }
        false
    }

    /// A load from the oldest memory that has the same bytes at `address` as `memory` has.
    fn beneath(&mut self, mut memory: Term, address: Term, ty: Type) -> Term {
        for _ in 0..HORIZON {
            match self.terms.latest_write(memory) {
                Some(write) if self.misses(&write, address, ty.bytes()) => memory = write.older,
                _ => break,
            }
        }
        self.terms.make(Kind::Load, ty, &[memory, address])
    }

    /// Whether `write` is sure to miss the `bytes` bytes at `address`.
    pub(super) fn misses(&mut self, write: &Write, address: Term, bytes: u32) -> bool {
        let spans = [(write.start, write.bytes), (address, bytes)];
        self.terms.misses(write, address, bytes)
            || self.terms.distance(write.start, address).is_none()
                && (self.have_other_types(spans) || self.lie_apart(spans))
    }

    /// Two accesses whose tags cannot alias do not meet, if either writes.
    fn have_other_types(&self, spans: [(Term, u32); 2]) -> bool {
        let [ours, theirs] = spans.map(|(address, bytes)| {
            let tagged = self.tags.and_then(|tags| tags.get(&address));
            tagged.into_iter().flatten().filter(move |access| access.bytes >= bytes)
        });
        ours.into_iter().any(|one| {
            theirs
                .clone()
                .any(|other| (one.writes || other.writes) && !one.tag.may_alias(other.tag))
        })
    }

    fn lie_apart(&mut self, spans: [(Term, u32); 2]) -> bool {
        let bases = spans.map(|(address, _)| self.terms.base(address));
        let near = u128::from(NEAR);
        let [(a, ours), (b, theirs)] = spans.map(|(address, bytes)| (address, u128::from(bytes)));
        if bases[0] == bases[1] {
            self.is_at([a, b], ours, (ours + theirs).wrapping_neg())
        } else {
            self.terms.are_apart(bases[0], bases[1])
                && self.terms.semantics != Semantics::Llvm
                && ours.max(theirs) < near
                && self.is_at([bases[0], a], near.wrapping_neg(), 2 * near)
                && self.is_at([bases[1], b], near.wrapping_neg(), 2 * near)
        }
    }

    /// Whether the second address is shown to be from `least` to `least + span` bytes past the first, if both are known.
    fn is_at(&mut self, [from, to]: [Term; 2], least: u128, span: u128) -> bool {
        let terms = &mut *self.terms;
        if let Some(distance) = terms.distance(from, to) {
            return distance.wrapping_sub(least as u64) <= span as u64;
        } else if self.lemmas.is_none() {
            return false;
        }
        // A constant step may be poison in one address, and not in another that is taken to be the same.
        let [(from, start), (to, end)] = [from, to].map(|address| terms.stem(address));
        let least = least.wrapping_sub(end.wrapping_sub(start).into());
        let [from, to] = offsets([from, to], terms).unwrap_or([from, to]);
        let distance =
            terms.make(Kind::Pure(Op::Binary(Binary::Sub), Flags::NONE), Type::I64, &[to, from]);
        let [least, span] = [least, span].map(|bits| terms.int(Type::I64, bits));
        let goal = terms.fact(Kind::Within, &[distance, least, span]);
        self.shows(goal)
    }

    /// Whether `goal` is quickly shown to hold on the path.
    pub(super) fn shows(&mut self, goal: Term) -> bool {
        let shown = self
            .lemmas
            .as_mut()
            .map(|(lemmas, facts)| lemmas.imply(self.terms, facts, goal, Reach::Glance));
        shown.unwrap_or_else(|| self.terms.is_evident(goal))
    }
}

/// How far each pointer is from the last one that both are made from. A lemma need not add that to both.
fn offsets(pointers: [Term; 2], terms: &mut Terms) -> Option<[Term; 2]> {
    let [ours, theirs] = pointers.map(|pointer| {
        let source = |&(pointer, _): &(Term, Option<Term>)| match (
            terms[pointer].kind,
            &terms[pointer].args[..],
        ) {
            (Kind::Pure(Op::PtrAdd, _), &[source, step]) => Some((source, Some(step))),
            _ => guard_of(pointer, terms).map(|(.., inner)| (inner, None)),
        };
        Vec::from_iter(std::iter::successors(Some((pointer, None)), source).take(MOST_STEPS))
    });
    let &(shared, _) = ours.iter().find(|own| theirs.iter().any(|other| own.0 == other.0))?;
    Some([ours, theirs].map(|way| {
        let end = way.iter().position(|it| it.0 == shared).expect("both lead there");
        let steps = way[..=end].iter().filter_map(|it| it.1);
        let sum = steps.reduce(|sum, step| terms.binary(Binary::Add, sum, step));
        sum.unwrap_or_else(|| terms.int(Type::I64, 0))
    }))
}
