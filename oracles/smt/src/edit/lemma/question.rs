//! Cuts a question down to the terms that may matter to it.
//!
//! The rest become free variables. That can lose a proof but cannot give a false one. The variables are numbered in
//! order, so a lemma that recurs on another path or in another attempt is recognized.

use std::collections::BTreeMap;
use std::ops::Range;

use phizz_ir::{Binary, Foreign, Op, Semantics, Type};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Reach;
use crate::edit::bounds::claims;
use crate::edit::encode::region_of;
use crate::edit::evaluate::Samples;
use crate::edit::facts::{Facts, NEARBY};
use crate::edit::term::{Certainty, Kind, Node, Term, Terms};

/// How many samples run at a time.
const AT_A_TIME: usize = 8;
/// A question about nearby terms also shows a difference of up to this many.
const LARGEST_DIFFERENCE: usize = 40;

/// All the terms of a question, and then its facts and its goal.
pub(super) type Key = (Vec<Node>, Vec<Term>);

/// Which terms a question shows. The first three are only for a refinement, and show no fact.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum View {
    /// The last two operations of each side.
    Top,
    /// The terms in which the two sides differ.
    Difference,
    /// Those, and an interval for each term that they use.
    Bounded,
    /// Those, the terms near the goal, and the facts about them.
    Near,
    /// The same, to three times the depth.
    Far,
    Whole,
}

impl View {
    pub(super) const ALL: [View; 6] =
        [View::Top, View::Difference, View::Bounded, View::Near, View::Far, View::Whole];

    pub(super) fn reach(self) -> Reach {
        match self {
            View::Top | View::Difference => Reach::Difference,
            View::Bounded | View::Near => Reach::Glance,
            View::Far | View::Whole => Reach::Everything,
        }
    }

    pub(super) fn suits_z3(self, reach: Reach, goal: Term, terms: &Terms) -> bool {
        // Where a byte lies depends on addresses that both sides share, which a narrower view hides.
        let is_about_bytes = terms[goal].args.iter().any(|&arg| terms[arg].kind == Kind::Byte);
        match self {
            View::Bounded => reach >= Reach::Nearby,
            View::Near if is_about_bytes => reach >= Reach::Nearby,
            View::Near | View::Whole => reach == Reach::Everything,
            _ => false,
        }
    }
}

/// A question, in terms of its own.
pub(super) struct Lemma {
    pub(super) terms: Terms,
    pub(super) all: Vec<Term>,
    pub(super) facts: Vec<Term>,
    pub(super) goal: Term,
}

impl Lemma {
    /// Returns `None` if the view has nothing of its own to show of such a goal.
    pub(super) fn new(terms: &Terms, facts: &Facts, goal: Term, view: View) -> Option<Lemma> {
        let mut own = match (terms[goal].kind, &terms[goal].args[..]) {
            (Kind::Refines | Kind::Attains, &[old, new, ..]) => difference(terms, [old, new]),
            _ if view <= View::Bounded => return None,
            _ => Vec::new(),
        };
        // No variable may stand for what an open choice can change.
        let (count, is_whole) = (own.len(), terms[goal].kind == Kind::Attains);
        if view == View::Top {
            let top = terms.below([goal], 3);
            own.retain(|term| top.contains(term));
            (own.len() < count && !is_whole).then_some(())?;
        } else if view > View::Bounded && count > LARGEST_DIFFERENCE && !is_whole {
            own.clear();
        }
        let (mut roots, depth) = match view {
            View::Top | View::Difference | View::Bounded => (Vec::new(), 1),
            View::Near => (facts.related(terms, goal, &own, Some(NEARBY)), NEARBY),
            View::Far => (facts.related(terms, goal, &own, Some(3 * NEARBY)), 3 * NEARBY),
            View::Whole => (facts.related(terms, goal, &own, None), usize::MAX),
        };
        roots.push(goal);
        let mut shown = terms.below(roots.iter().copied(), depth);
        if view == View::Near {
            // A counter's next value lies one step deeper than the facts about its last.
            let is_step = |&term: &Term| {
                matches!(terms[term].kind, Kind::Pure(Op::Binary(Binary::Add), _))
                    && terms.constant(terms[term].args[1]).is_some()
            };
            let frontier = shown.iter().flat_map(|&term| &terms[term].args).copied();
            shown.extend(Vec::from_iter(frontier.filter(is_step)));
        }
        // A local question does not look into the loads that both sides share, or into their arithmetic on floats.
        if view != View::Whole {
            shown.retain(|&term| terms[term].kind != Kind::Load && !terms.is_inner_step(term));
        }
        // A load from an unwritten memory is as good as a variable, since equal addresses have been made the same.
        let is_plain = |term: Term| {
            terms[term].kind == Kind::Load && terms.write_count(terms[term].args[0]) == 0
        };
        shown.extend(
            own.into_iter().filter(|&term| view >= View::Far || is_whole || !is_plain(term)),
        );
        let (mut small, images) = abstracted(terms, &roots, &shown);
        let mut given = Vec::from_iter(roots[..roots.len() - 1].iter().map(|root| images[root]));
        if (View::Bounded..View::Whole).contains(&view) {
            let mut bounds = facts.bounds(terms);
            for term in terms.reachable([goal], |term| {
                images.get(&term).is_some_and(|&it| !small[it].args.is_empty())
            }) {
                if matches!(small[images[&term]].kind, Kind::Variable { .. })
                    && let Some(interval) = bounds.of(term)
                {
                    given.extend(claims(&mut small, images[&term], interval));
                }
            }
        }
        keep_connected(&mut given, images[&goal], &small);
        let (goal, all) = (
            images[&goal],
            small.reachable(given.iter().copied().chain([images[&goal]]), |_| true),
        );
        Some(Lemma { terms: small, all, facts: given, goal })
    }

    pub(super) fn key(&self) -> Key {
        (self.terms.nodes().cloned().collect(), [&self.facts[..], &[self.goal]].concat())
    }

    /// Whether the sample with one of these `seeds` disproves the goal. Most guesses are wrong, and samples show that
    /// for a thousandth of what Z3 costs.
    pub(super) fn has_a_counterexample(&self, seeds: Range<u64>) -> bool {
        let Lemma { terms, all, facts, goal } = self;
        let is_in_place = |&fact: &Term| match (terms[fact].kind, &terms[fact].args[..]) {
            (Kind::Valid { bytes, .. }, &[_, address]) => {
                terms.place(address).is_some_and(|(object, offset)| object.holds(offset, bytes))
            }
            _ => false,
        };
        let is_exact = all.iter().all(|term| match terms[*term].kind {
            Kind::Unset => terms[*term].ty == Type::Mem,
            Kind::Pure(Op::Foreign(Foreign::IsSame | Foreign::Overlaps), _) => false,
            Kind::Valid { .. } | Kind::Accessed { .. } => {
                terms.semantics != Semantics::Llvm || term != goal && is_in_place(term)
            }
            _ => true,
        });
        let may_be_poison = seeds.start > 0 && terms.semantics == Semantics::Llvm;
        let literals = Vec::from_iter(all.iter().filter_map(|&term| match terms[term].kind {
            Kind::Address(object) => Some(region_of(object).into()),
            _ => terms.constant(term),
        }));
        let bytes = all.iter().map(|&term| &terms[term]).filter(|node| node.kind == Kind::Byte);
        let (memories, addresses): (Vec<Term>, Vec<Term>) =
            bytes.map(|Node { args, .. }| (args[0], args[1])).unzip();
        let address =
            addresses.first().filter(|&&it| matches!(terms[it].kind, Kind::Variable { .. }));
        is_exact
            && seeds.step_by(AT_A_TIME).any(|seed| {
                let mut samples = Samples::<AT_A_TIME>::new(seed);
                if seed >= AT_A_TIME as u64 {
                    samples.favourites.clone_from(&literals);
                }
                samples.assume(terms, facts);
                address.into_iter().for_each(|&address| samples.aim(terms, address, &memories));
                (0..AT_A_TIME).any(|nth| {
                    let fails = samples.value(terms, *goal)[nth] == 0;
                    (fails || may_be_poison)
                        && facts.iter().all(|&fact| samples.value(terms, fact)[nth] == 1)
                        && samples.poison(terms, all, nth).is_some_and(|poison| {
                            let is_spoilt = |fact: Term| {
                                terms[fact].args.first().is_some_and(|it| poison.contains(it))
                            };
                            let fails = match (terms[*goal].kind, &terms[*goal].args[..]) {
                                (Kind::Known, _) => is_spoilt(*goal),
                                (Kind::Refines | Kind::Attains, [_, new, ..]) => {
                                    !is_spoilt(*goal) && (fails || poison.contains(new))
                                }
                                _ => fails && !is_spoilt(*goal),
                            };
                            fails && !facts.iter().any(|&fact| is_spoilt(fact))
                        })
                })
            })
    }
}

/// Keeps the `facts` that share a variable with `goal`, or with another that is kept. The rest could only help by
/// contradicting each other, which is all that can help a goal with no variables.
fn keep_connected(facts: &mut Vec<Term>, goal: Term, terms: &Terms) {
    let leaves = |root: Term| {
        let mut leaves = terms.reachable([root], |_| true);
        leaves.retain(|&it| matches!(terms[it].kind, Kind::Variable { .. } | Kind::Address(_)));
        leaves
    };
    let mut reached = FxHashSet::from_iter(leaves(goal));
    let mut others =
        Vec::from_iter(facts.iter().filter(|_| !reached.is_empty()).map(|&it| (it, leaves(it))));
    others.retain(|(_, own)| !own.is_empty());
    loop {
        let count = others.len();
        others.retain(|(_, own)| {
            let is_connected = own.iter().any(|leaf| reached.contains(leaf));
            // Every access shares the heap.
            reached.extend(own.iter().filter(|&&leaf| is_connected && terms[leaf].ty != Type::Mem));
            !is_connected
        });
        if others.len() == count {
            let others = FxHashSet::from_iter(others.into_iter().map(|(fact, _)| fact));
            return facts.retain(|fact| !others.contains(fact));
        }
    }
}

/// The operations that are below one of `roots` and not below the other. The walk takes the newest
/// term first, so it can stop once all that remain are shared, however deep those are.
fn difference(terms: &Terms, roots: [Term; 2]) -> Vec<Term> {
    const BOTH: u8 = 0b11;
    // Each pending term has one bit for each root that it is below.
    let mut pending: BTreeMap<Term, u8> = roots.into_iter().zip([0b01, 0b10]).collect();
    let (mut found, mut unshared) = (Vec::new(), pending.len());
    while unshared > 0
        && let Some((term, sides)) = pending.pop_last()
    {
        if sides != BOTH {
            unshared -= 1;
            found.push(term);
        }
        for &arg in terms[term].args.iter().filter(|&&arg| !terms[arg].args.is_empty()) {
            let marks = pending.entry(arg).or_insert(0);
            unshared -= usize::from(!matches!(*marks, 0 | BOTH));
            *marks |= sides;
            unshared += usize::from(*marks != BOTH);
        }
    }
    found
}

/// Copies `roots` into a new table, with a variable for each term that is neither `shown` nor constant. Gives the
/// copy of each term too.
pub(super) fn abstracted(
    terms: &Terms,
    roots: &[Term],
    shown: &FxHashSet<Term>,
) -> (Terms, FxHashMap<Term, Term>) {
    let is_open = |term: Term| {
        terms.constant(term).is_none()
            && !matches!(terms[term].kind, Kind::Answer(_) | Kind::Asked)
            && (shown.contains(&term)
                || terms.place(term).is_some()
                || matches!(terms[term].kind, Kind::Counter(_)))
    };
    let (mut small, mut images) = (Terms::new(terms.semantics), FxHashMap::<Term, Term>::default());
    for term in terms.reachable(roots.iter().copied(), is_open) {
        let Node { kind, ty, ref args } = terms[term];
        let is_literal = matches!(kind, Kind::Unset | Kind::Poison | Kind::Address(_));
        let image = if let Some(bits) = terms.constant(term) {
            small.int(ty, bits)
        } else if let Kind::Counter(_) = kind {
            images[&args[0]]
        } else if is_literal || is_open(term) && !args.is_empty() {
            small.make(
                kind,
                ty,
                &args.iter().map(|arg| images[arg]).collect::<SmallVec<[Term; 3]>>(),
            )
        } else {
            small.variable(ty, if ty == Type::Mem { Certainty::Any } else { terms.certainty(term) })
        };
        images.insert(term, image);
    }
    (small, images)
}
