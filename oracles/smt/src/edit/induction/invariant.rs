//! Holds the invariant of one cut point: a [pattern](super::generalize) that every arrival matches,
//! and optionally an interval for each of the original's live values.

use phizz_ir::{Type, Value};
use rustc_hash::FxHashSet;

use super::Tactic;
use super::counters::{Guess, guesses};
use super::generalize::{Analogy, Generalizer, have_one_shape, instance, open_in};
use super::path::{GUESSED, Path};
use super::progress::Point;
use crate::edit::aliases::{Aliases, Cell};
use crate::edit::bounds::{Bounds, Envelope};
use crate::edit::facts::{Facts, NEARBY};
use crate::edit::interval::Interval;
use crate::edit::lemma::Reach;
use crate::edit::pairing::{AFTER, BEFORE};
use crate::edit::term::{Kind, Term, Terms};

/// The first arrival that comes back may have gone round an outer loop, and so guesses are made more than once.
const CHANCES: usize = 3;

pub(super) struct Invariant {
    pub(super) pattern: Path,
    /// The last cut point that a path from here has reached.
    pub(super) furthest: Point,
    live: [Vec<Value>; 2],
    /// Which memory each cell is in.
    homes: Vec<usize>,
    envelope: Option<Envelope>,
    /// How many more arrivals may bring [guesses](super::counters).
    chances: usize,
    guess_count: usize,
    /// How many more times the pattern may be [restated](Invariant::restate), which alone could go on for ever.
    restatements: usize,
}

impl Invariant {
    /// Creates the invariant from the first path to arrive.
    pub(super) fn new(
        path: &Path,
        live: [Vec<Value>; 2],
        homes: Vec<usize>,
        tactic: Tactic,
        terms: &mut Terms,
    ) -> Invariant {
        let mut pattern = path.restarted();
        for (cursor, live) in pattern.cursors.iter_mut().zip(&live) {
            cursor.values = live.iter().map(|&value| (value, cursor.values[&value])).collect();
        }
        let envelope =
            tactic.intervals.then(|| Envelope::new(intervals(path, &live[BEFORE], terms)));
        let mut invariant = Invariant {
            pattern,
            furthest: 0,
            live,
            homes,
            envelope,
            restatements: CHANCES,
            guess_count: 0,
            chances: if tactic.counts { CHANCES } else { 0 },
        };
        invariant.state_intervals(terms);
        invariant
    }

    /// How many guesses have been made here, including those that were dropped later.
    pub(super) fn guess_count(&self) -> usize {
        self.guess_count
    }

    /// Widens the invariant to cover `path`, and returns whether it changed. `bases` are the memories that its cells
    /// are in.
    pub(super) fn admit(
        &mut self,
        path: &mut Path,
        bases: &[Term],
        facts: &Facts,
        aliases: &mut Aliases<'_>,
    ) -> bool {
        let Invariant { pattern, live, envelope, .. } = self;
        let goes_back = path.start >= pattern.start;
        let has_grown = envelope.as_mut().is_some_and(|envelope| {
            envelope.admit(intervals(path, &live[BEFORE], aliases.terms), goes_back)
        });
        let size = pattern.known.len() + pattern.cells.len();
        let is_restated = aliases.lemmas.is_some() && self.restate(path, aliases);
        self.find_counterparts(path, bases, facts, aliases);
        let has_lost = self.pattern.known.len() + self.pattern.cells.len() != size;
        if goes_back && self.chances > 0 {
            self.chances -= 1;
            self.guess(path, facts, aliases);
        }
        let (Invariant { pattern, live, .. }, terms) = (&mut *self, &mut *aliases.terms);
        let (old, arrival) = (pattern.parts(live), path.parts(live));
        let pairs = std::iter::zip(old.iter().copied(), arrival.iter().copied());
        let fits = !has_lost && !is_restated && instance(terms, pairs.clone()).is_some();
        if !fits {
            let mut generalizer = Generalizer::default();
            pattern
                .set_parts(live, pairs.map(|pair| generalizer.generalize(terms, pair)).collect());
        }
        let has_closed = !pattern.wishes.open.is_empty() && {
            let new = pattern.parts(live);
            let before = open_in(&new, &old, &pattern.wishes.open, terms);
            pattern.wishes.open = open_in(&new, &arrival, &path.wishes.open, terms);
            pattern.wishes.open.intersect(&before);
            pattern.wishes.open != before
        };
        self.state_intervals(terms);
        has_grown || has_closed || !fits
    }

    /// Where the pattern and `path` state one of the original's values in different ways, in terms of the edit's,
    /// tries each way on the other. Two values that are equal on one arrival may have been mistaken for each other
    /// there. Returns whether the pattern changed.
    fn restate(&mut self, path: &mut Path, aliases: &mut Aliases<'_>) -> bool {
        let (Invariant { pattern, live, restatements, .. }, (terms, (lemmas, facts))) =
            (self, aliases.parts());
        let states =
            |side: usize| pattern.state(side, &live[side]).zip(path.state(side, &live[side]));
        if instance(terms, states(BEFORE).chain(states(AFTER))).is_some() {
            return false;
        }
        let onward = Analogy::new(terms, states(AFTER));
        let back = Analogy::new(terms, states(AFTER).map(|(old, new)| (new, old)));
        let theirs = FxHashSet::from_iter(states(AFTER));
        let (earlier, mut has_changed) = (Facts::from_iter(pattern.facts()), false);
        for value in &live[BEFORE] {
            let (old, new) =
                (pattern.cursors[BEFORE].values[value], path.cursors[BEFORE].values[value]);
            let likes = [onward.like(terms, old, true), onward.like(terms, old, false)];
            if terms[old].ty == Type::Mem || likes.contains(&new) || theirs.contains(&(old, new)) {
                continue;
            }
            let others = [back.like(terms, new, true), back.like(terms, new, false)];
            let mut refinement = |own: Term, likes: [Term; 2], facts: &Facts| {
                likes.into_iter().find(|&like| {
                    let goal = terms.fact(Kind::Refines, &[own, like]);
                    like != own && lemmas.imply(terms, facts, goal, Reach::Glance)
                })
            };
            if let Some(like) = refinement(new, likes, facts) {
                path.cursors[BEFORE].values.insert(*value, like);
            } else if *restatements > 0
                && let Some(like) = refinement(old, others, &earlier)
            {
                pattern.cursors[BEFORE].values.insert(*value, like);
                has_changed = true;
            }
        }
        *restatements -= usize::from(has_changed);
        has_changed
    }

    /// Gives `path` a fact for each of the pattern's and a cell for each of its cells, and takes from the pattern
    /// those that it cannot.
    fn find_counterparts(
        &mut self,
        path: &mut Path,
        bases: &[Term],
        facts: &Facts,
        aliases: &mut Aliases<'_>,
    ) {
        let Invariant { pattern, live, homes, .. } = self;
        let (terms, goes_back) = (&*aliases.terms, path.start >= pattern.start);
        let mut lost = Vec::new();
        pattern.known.retain(|&origin, &mut fact| {
            // The path has this cut point's own guesses only about the last trip.
            let is_there = origin.1 != GUESSED + pattern.start
                && path
                    .known
                    .get(&origin)
                    .is_some_and(|&other| have_one_shape(terms, (fact, other)));
            // An access has the type tag of its origin, so no other can stand in for it.
            let may_move = !matches!(terms[fact].kind, Kind::Valid { .. });
            if !is_there && may_move && aliases.lemmas.is_some() {
                lost.push((origin, fact));
            }
            is_there
        });
        path.known.retain(|origin, _| pattern.known.contains_key(origin));
        let cells = std::mem::take(&mut pattern.cells);
        if lost.is_empty() && cells.is_empty() {
            return;
        }
        let analogy = Analogy::new(terms, pattern.parts(live).into_iter().zip(path.parts(live)));
        let held = path.state(AFTER, &live[AFTER]).chain(path.open.values().copied());
        let held = terms
            .reachable(held.take_while(|_| !cells.is_empty()), |term| terms[term].ty != Type::Mem);
        // The same may have been learned elsewhere, as a rotated loop learns it both before its first trip and after each.
        for (origin, fact) in lost {
            let is_outcome = matches!(aliases.terms[fact].kind, Kind::Is(_) | Kind::IsNot(_));
            let like =
                [false, true].map(|of_literals| analogy.like(aliases.terms, fact, of_literals));
            let found = match origin.1 >= GUESSED {
                true => Some(like[0]).filter(|&like| aliases.shows(like)),
                false => like.into_iter().rev().find(|&like| {
                    facts.contains(like) || goes_back && is_outcome && aliases.shows(like)
                }),
            };
            if let Some(like) = found.filter(|&like| have_one_shape(aliases.terms, (fact, like))) {
                pattern.known.insert(origin, fact);
                path.known.insert(origin, like);
            }
        }
        for (home, cell) in std::mem::take(homes).into_iter().zip(cells) {
            let (memory, address) = (bases[home], analogy.like(aliases.terms, cell.address, false));
            let value = aliases.recall(memory, address, aliases.terms[cell.value].ty);
            if aliases.terms[value].kind != Kind::Load || held.binary_search(&value).is_ok() {
                homes.push(home);
                pattern.cells.push(cell);
                path.cells.push(Cell { memory, address, value });
            }
        }
    }

    /// Adds to the pattern and to `path` the guesses that hold of both.
    fn guess(&mut self, path: &mut Path, facts: &Facts, aliases: &mut Aliases<'_>) {
        let Invariant { pattern, live, chances, guess_count, .. } = self;
        let (terms, (lemmas, _)) = aliases.parts();
        let (mut generalizer, arrival) = (Generalizer::default(), path.parts(live));
        for pair in pattern.parts(live).into_iter().zip(arrival.iter().copied()) {
            generalizer.generalize(terms, pair);
        }
        // A variable of the pattern has had its chance.
        let mut changes = generalizer.changes(terms);
        let is_first = |term: Term| {
            terms.constant(term).is_some() || matches!(terms[term].kind, Kind::Counter(_))
        };
        changes.retain(|&(old, _)| *chances == CHANCES - 1 || is_first(old));
        let mut conditions = Vec::from_iter(
            terms.below(arrival.into_iter().chain(facts.all().iter().copied()), NEARBY),
        );
        conditions.sort_unstable_by_key(|&term| std::cmp::Reverse(term));
        let (earlier, mut count) =
            (Facts::from_iter(pattern.facts()), (*chances..).step_by(CHANCES));
        for group in guesses(terms, &changes, &conditions) {
            let stated = |guess: Guess| {
                [Kind::Is(1), Kind::Known].map(|kind| guess.map(|it| terms.fact(kind, &[it])))
            };
            let group = Vec::from_iter(group.into_iter().map(stated));
            let holds = |claims: &[Guess; 2]| {
                !earlier.contains(claims[0][0])
                    && claims.iter().all(|&[first, second]| {
                        lemmas.imply(terms, &earlier, first, Reach::Glance)
                            && lemmas.imply(terms, facts, second, Reach::Glance)
                    })
            };
            for [first, second] in group.into_iter().filter(holds).take(2).flatten() {
                let origin =
                    (BEFORE, GUESSED + pattern.start, count.next().expect("it has no end"));
                pattern.known.insert(origin, first);
                path.known.insert(origin, second);
                *guess_count += 1;
            }
        }
    }

    fn state_intervals(&mut self, terms: &mut Terms) {
        if let Some(envelope) = &self.envelope {
            self.pattern.intervals =
                envelope.claims(terms, self.pattern.state(BEFORE, &self.live[BEFORE]));
        }
    }
}

fn intervals(path: &Path, live: &[Value], terms: &Terms) -> Vec<Option<Interval>> {
    let mut bounds = Bounds::under(terms, path.facts());
    path.state(BEFORE, live).map(|term| bounds.of(term)).collect()
}
