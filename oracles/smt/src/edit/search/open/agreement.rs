//! States that the world finds the same in the shared memory on both sides.

use phizz_ir::{Binary, Cond, Flags, Op, Type};
use rustc_hash::FxHashSet;

use super::{Open, history};
use crate::edit::object::Object;
use crate::edit::pairing::{AFTER, BEFORE};
use crate::edit::search::simplify::simplified;
use crate::edit::term::{Certainty, Kind, Quality, Term, Terms};

/// Up to this many written bytes are compared one by one, which mostly needs no solver.
const MAX_LISTED_BYTES: usize = 512;

/// What the world can see of one side.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct View {
    pub(super) memory: Term,
    pub(super) heap: Term,
}

impl Open<'_> {
    /// The shared memory, together with the private objects that are `lent` to one call.
    pub(super) fn view(&self, lent: &[Object], terms: &mut Terms) -> View {
        lent.iter().fold(View { memory: self.shared, heap: self.heap }, |view, object| {
            let (state, start) = (&self.objects[object], terms.address(*object));
            let contents = state.contents.expect("a private object has its own memory");
            View {
                memory: terms.make(Kind::Adopt, Type::Mem, &[view.memory, start, contents]),
                heap: terms.make(Kind::Mark(state.life), Type::Mem, &[view.heap, start]),
            }
        })
    }
}

/// The world's views of the two sides at one moment.
pub(super) struct Sight {
    views: [View; 2],
    /// The slots that either side has shown.
    slots: Vec<Object>,
    /// The objects that only the edit has shown. The world that the original meets cannot reach them.
    unseen: Vec<Object>,
    /// Whether the function has ended, so that its slots are gone.
    has_left: bool,
}

impl Sight {
    pub(super) fn new(worlds: [&Open<'_>; 2], views: [View; 2], has_left: bool) -> Sight {
        let shown = worlds.iter().flat_map(|world| &world.shown).copied();
        let [old, new] = worlds.map(|world| &world.shown);
        let unseen = new.iter().copied().filter(|object| !old.contains(object)).collect();
        Sight { views, slots: shown.filter(|object| object.is_slot()).collect(), unseen, has_left }
    }

    /// Facts that together say that every live byte of the edit refines the original's.
    pub(super) fn everything(&self, terms: &mut Terms) -> Vec<Term> {
        let addresses = self.written(terms);
        let addresses =
            addresses.unwrap_or_else(|| vec![terms.variable(Type::Ptr, Certainty::Known)]);
        self.at(addresses, terms)
    }

    /// Likewise, for the objects of `pointers` alone.
    pub(super) fn objects_of(&self, pointers: &[Term], terms: &mut Terms) -> Vec<Term> {
        let listed = self.written(terms);
        let mut goals = self.at(Vec::new(), terms);
        let addresses = listed.unwrap_or_else(|| vec![terms.variable(Type::Ptr, Certainty::Known)]);
        for address in addresses {
            let agree = self.agree_at(address, terms);
            for &pointer in pointers {
                if terms.constant(agree) != Some(1) && !terms.are_apart(pointer, address) {
                    let is_reached = terms.fact(Kind::Akin, &[pointer, address]);
                    goals.push(terms.implication(is_reached, agree));
                }
            }
        }
        goals
    }

    fn at(&self, addresses: Vec<Term>, terms: &mut Terms) -> Vec<Term> {
        let mut goals =
            Vec::from_iter(addresses.into_iter().map(|address| self.agree_at(address, terms)));
        goals.extend(self.same_objects_live(terms));
        goals
    }

    /// The address of each byte that either side has written since they last had the same memory.
    /// It is `None` if there are too many to list.
    fn written(&self, terms: &mut Terms) -> Option<Vec<Term>> {
        let (mut memories, mut spans) = (self.views.map(|view| view.memory), Vec::new());
        let mut seen = FxHashSet::default();
        // A memory is newer than those that it was made from, so this finds the latest common one.
        while memories[BEFORE] != memories[AFTER] {
            let newer = &mut memories[usize::from(memories[AFTER] > memories[BEFORE])];
            let (older, span) = match (terms[*newer].kind, &terms[*newer].args[..]) {
                _ if let Some(write) = terms.latest_write(*newer) => {
                    (write.older, Some((write.start, write.bytes.into())))
                }
                (_, &[older, start, ..]) if self.is_gone(start, terms) => (older, None),
                (Kind::Copy, &[older, to, length, ..]) => {
                    (older, Some((to, terms.constant(length)?)))
                }
                (Kind::Adopt, &[older, pointer, _]) => {
                    let (object, _) =
                        terms.place(pointer).filter(|(object, _)| !object.is_open_ended)?;
                    (older, Some((terms.address(object), object.size?.into())))
                }
                _ => return None,
            };
            *newer = older;
            terms.work += 1;
            spans.extend(span.filter(|&span| !self.is_gone(span.0, terms) && seen.insert(span)));
        }
        let total = spans.iter().fold(0, |total: u128, &(_, bytes)| total.saturating_add(bytes));
        (total <= MAX_LISTED_BYTES as u128).then_some(())?;
        let bytes = spans
            .into_iter()
            .flat_map(|(start, bytes)| (0..bytes).map(move |index| (start, index)));
        let address = |(start, index): (Term, u128)| {
            let index = terms.int(Type::I64, index);
            simplified(
                terms.make(Kind::Pure(Op::PtrAdd, Flags::NONE), Type::Ptr, &[start, index]),
                terms,
            )
        };
        Some(bytes.map(address).collect())
    }

    /// Whether `pointer` plainly belongs to an unseen object, or to a slot of a function that has ended.
    fn is_gone(&self, pointer: Term, terms: &Terms) -> bool {
        matches!(terms[terms.base(pointer)].kind, Kind::Address(object)
            if self.has_left && object.is_slot() || self.unseen.contains(&object))
    }

    fn agree_at(&self, address: Term, terms: &mut Terms) -> Term {
        let bytes =
            self.views.map(|view| history::read(Kind::Byte, Type::I8, view.memory, address, terms));
        let agree = terms.fact(Kind::Refines, &bytes);
        if terms.constant(agree) == Some(1) {
            return agree;
        }
        let is_live = terms.fact(Kind::Has(Quality::Live), &[self.views[BEFORE].heap, address]);
        let agree = terms.implication(is_live, agree);
        self.unless_excused(self.has_left, address, agree, terms)
    }

    /// The edit must keep alive what the original does, and must free what the original frees.
    fn same_objects_live(&self, terms: &mut Terms) -> Vec<Term> {
        let heaps = self.views.map(|view| self.without_the_gone(view.heap, terms));
        if heaps[BEFORE] == heaps[AFTER] {
            return Vec::new();
        }
        let pointer = terms.variable(Type::Ptr, Certainty::Known);
        let [live, writable] = [Quality::Live, Quality::Writable]
            .map(|quality| heaps.map(|heap| terms.fact(Kind::Has(quality), &[heap, pointer])));
        let [stays_live, stays_writable] =
            [live, writable].map(|[old, new]| terms.implication(old, new));
        let same_life = terms.compare(Cond::Eq, live[BEFORE], live[AFTER]);
        [(stays_live, self.has_left), (stays_writable, self.has_left), (same_life, true)]
            .map(|(goal, spares_slots)| self.unless_excused(spares_slots, pointer, goal, terms))
            .into()
    }

    fn without_the_gone(&self, heap: Term, terms: &mut Terms) -> Term {
        let (mut first, mut changes) = (heap, Vec::new());
        while let [older, change] = terms[first].args[..] {
            let is_moot = terms[first].kind != Kind::Aged && self.is_gone(change, terms);
            changes.extend((!is_moot).then_some((terms[first].kind, change)));
            first = older;
        }
        let apply = |older: Term, (kind, change): (Kind, Term)| {
            terms.make(kind, Type::Mem, &[older, change])
        };
        changes.into_iter().rev().fold(first, apply)
    }

    /// `goal`, excused if `pointer` belongs to an unseen object, or to a slot if those are `spared`.
    fn unless_excused(&self, spared: bool, pointer: Term, goal: Term, terms: &mut Terms) -> Term {
        self.slots.iter().filter(|_| spared).chain(&self.unseen).fold(goal, |goal, &object| {
            let start = terms.address(object);
            let is_excused = terms.fact(Kind::Akin, &[pointer, start]);
            terms.binary(Binary::Or, is_excused, goal)
        })
    }
}
