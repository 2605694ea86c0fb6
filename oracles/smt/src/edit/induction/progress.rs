//! Shows that the edit ends, or is entitled not to, wherever the original is defined.
//!
//! A run that goes on for ever passes cut points for ever, and so ends up in a cycle of *transitions* between them.
//! Two kinds of cycle would be wrong: one on which the edit waits, and one on which it goes round a loop that it
//! promises to leave. Such a cycle is harmless if it stays in a loop that the original promises to leave, or if it has a
//! *rank*. That is a value which never moves back, and moves on at least once in each trip. A number cannot do so for ever.

use std::collections::{BTreeMap, BTreeSet};

use phizz_ir::{Binary, Cond, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Induction;
use super::path::Path;
use crate::edit::facts::Facts;
use crate::edit::lemma::Reach;
use crate::edit::pairing::{AFTER, BEFORE};
use crate::edit::routine::Position;
use crate::edit::term::{Kind, Node, Term};

/// How many values are tried as the rank of one cycle.
const MOST_RANKS: usize = 6;

/// The number of a cut point.
pub(super) type Point = usize;

/// The heads of the loops that one side has come to on a path.
#[derive(Clone, Default)]
pub(super) struct Laps {
    /// Those that it came round to, with a promise not to do so for ever.
    promised: BTreeSet<Position>,
    /// Those that it came to in any other way, as when an outer loop starts them again.
    renewed: BTreeSet<Position>,
}

impl Laps {
    pub(super) fn add(&mut self, head: Position, promises_to_end: bool) {
        if promises_to_end { &mut self.promised } else { &mut self.renewed }.insert(head);
    }
}

pub(super) struct Transition {
    from: Point,
    to: Point,
    /// Whether the edit has not moved, or is not yet shown to be defined.
    edit_waits: bool,
    laps: [Laps; 2],
    facts: Facts,
    /// The first and the last term of each of the original's integers that is live at both ends.
    values: BTreeMap<Value, [Term; 2]>,
}

/// For each cut point, the transitions from its latest pattern.
pub(super) type Transitions = BTreeMap<Point, Vec<Transition>>;

impl Transition {
    /// `path` has reached the cut point `to` with these `facts`. `start` has the terms that it began with.
    pub(super) fn new(
        start: Vec<(Value, Term)>,
        path: &Path,
        to: Point,
        facts: Facts,
        edit_spins: bool,
    ) -> Option<(Point, Transition)> {
        let from = path.point?;
        let last = &path.cursors[BEFORE].values;
        let values = start.into_iter().map(|(it, first)| (it, [first, last[&it]])).collect();
        let edit_waits = path.moves[AFTER] == 0 && !edit_spins || !path.open.is_empty();
        Some((from, Transition { from, to, edit_waits, laps: path.laps.clone(), facts, values }))
    }
}

impl Induction<'_, '_> {
    /// Says what may be wrong with a run that goes on for ever.
    pub(super) fn doubt_of_progress(&mut self) -> Option<&'static str> {
        let transitions = std::mem::take(&mut self.transitions);
        let all = || transitions.values().flatten();
        if !self.cycles_end(all().filter(|it| it.edit_waits).collect(), |_| true) {
            return Some("the original may loop for ever where the edit does not");
        }
        let is_left = |head: &Position| {
            let within = all().filter(|it| !it.laps[AFTER].renewed.contains(head));
            self.cycles_end(within.collect(), |it| it.laps[AFTER].promised.contains(head))
        };
        let heads = BTreeSet::from_iter(all().flat_map(|it| &it.laps[AFTER].promised));
        (!heads.into_iter().all(is_left))
            .then_some("the edit promises to leave a loop that the original may not")
    }

    /// Whether no run can stay among `transitions` and take one that `counts` for ever.
    fn cycles_end(
        &mut self,
        transitions: Vec<&Transition>,
        counts: impl Fn(&Transition) -> bool,
    ) -> bool {
        let mut pending = vec![transitions];
        while let Some(transitions) = pending.pop() {
            if !transitions.iter().any(|it| counts(it)) {
                continue;
            }
            for cycles in components(&transitions) {
                if cycles.iter().any(|it| counts(it)) {
                    let rest = without_promised(&cycles).or_else(|| self.without_ranked(&cycles));
                    let Some(rest) = rest else { return false };
                    pending.push(rest);
                }
            }
        }
        true
    }

    /// Finds a rank for `cycles`, and returns the transitions on which it may stand still.
    fn without_ranked<'t>(&mut self, cycles: &[&'t Transition]) -> Option<Vec<&'t Transition>> {
        let moving = cycles.iter().flat_map(|it| &it.values).filter(|(_, [a, b])| a != b);
        let moving = BTreeSet::from_iter(moving.map(|(&value, _)| value));
        let is_kept = |value: &Value| cycles.iter().all(|it| it.values.contains_key(value));
        let orders = [
            [Cond::Ult, Cond::Ule],
            [Cond::Slt, Cond::Sle],
            [Cond::Ugt, Cond::Uge],
            [Cond::Sgt, Cond::Sge],
        ];
        let mut ranks = Vec::new();
        for value in moving.into_iter().filter(is_kept).take(MOST_RANKS) {
            // A loop may test its counter before the step, and keep only what comes after.
            let step = self.last_step(cycles[0].values[&value][1]);
            ranks.extend([(value, None)].into_iter().chain(step.map(|step| (value, Some(step)))));
        }
        ranks.into_iter().find_map(|rank| {
            orders.into_iter().find_map(|order| self.standing_still(cycles, rank, order))
        })
    }

    /// The constant that has just been added to make `term`.
    fn last_step(&self, term: Term) -> Option<Term> {
        let Node { kind, ref args, .. } = self.terms[term];
        let is_sum = matches!(kind, Kind::Pure(Op::Binary(Binary::Add), _));
        args.last().copied().filter(|&step| is_sum && self.terms.constant(step).is_some())
    }

    /// If `value` less `step` is a rank for `cycles` in this order, returns those on which it may stand still.
    fn standing_still<'t>(
        &mut self,
        cycles: &[&'t Transition],
        (value, step): (Value, Option<Term>),
        [strict, loose]: [Cond; 2],
    ) -> Option<Vec<&'t Transition>> {
        let mut rest = Vec::new();
        for &transition in cycles {
            let ends @ [first, last] = transition.values[&value]
                .map(|end| step.map_or(end, |step| self.terms.binary(Binary::Sub, end, step)));
            if first == last || !self.is_ordered(transition, strict, ends) {
                (first == last || self.is_ordered(transition, loose, ends)).then_some(())?;
                rest.push(transition);
            }
        }
        (rest.len() < cycles.len()).then_some(rest)
    }

    fn is_ordered(&mut self, transition: &Transition, cond: Cond, [a, b]: [Term; 2]) -> bool {
        let order = self.terms.compare(cond, a, b);
        [(Kind::Is(1), order), (Kind::Known, a), (Kind::Known, b)].into_iter().all(
            |(kind, subject)| {
                let goal = self.terms.fact(kind, &[subject]);
                self.lemmas.imply(&mut self.terms, &transition.facts, goal, Reach::Glance)
            },
        )
    }
}

/// Finds a loop that the original stays in on all of `cycles`, and promises to leave. Returns the transitions on which
/// it does not go round that.
fn without_promised<'t>(cycles: &[&'t Transition]) -> Option<Vec<&'t Transition>> {
    let laps = || cycles.iter().map(|it| &it.laps[BEFORE]);
    let is_kept_to = |head: &&Position| laps().all(|it| !it.renewed.contains(head));
    let head = laps().flat_map(|it| &it.promised).find(is_kept_to)?;
    Some(cycles.iter().copied().filter(|it| !it.laps[BEFORE].promised.contains(head)).collect())
}

/// Groups the transitions that lie on cycles, so that two are together if one cycle can have both (Kosaraju).
fn components<'t>(transitions: &[&'t Transition]) -> Vec<Vec<&'t Transition>> {
    let [mut onward, mut back]: [FxHashMap<Point, Vec<Point>>; 2] = Default::default();
    for &&Transition { from, to, .. } in transitions {
        onward.entry(from).or_default().push(to);
        back.entry(to).or_default().push(from);
    }
    let (mut finished, mut seen) = (Vec::new(), FxHashSet::default());
    for transition in transitions {
        let mut path = Vec::from_iter(seen.insert(transition.from).then_some(transition.from));
        while let Some(point) = path.last() {
            match onward.get_mut(point).and_then(Vec::pop) {
                Some(next) => path.extend(seen.insert(next).then_some(next)),
                None => finished.extend(path.pop()),
            }
        }
    }
    let mut leaders: FxHashMap<Point, Point> = FxHashMap::default();
    for leader in finished.into_iter().rev() {
        let mut pending = vec![leader];
        while let Some(point) = pending.pop() {
            leaders.entry(point).or_insert(leader);
            pending.extend(back.remove(&point).unwrap_or_default());
        }
    }
    let mut groups: BTreeMap<Point, Vec<&Transition>> = BTreeMap::new();
    for &transition in transitions.iter().filter(|it| leaders[&it.from] == leaders[&it.to]) {
        groups.entry(leaders[&transition.from]).or_default().push(transition);
    }
    groups.into_values().collect()
}
