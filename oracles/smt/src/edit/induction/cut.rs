//! Decides where a path ends, and merges it into the invariant there.

use phizz_ir::{Type, Value};
use rustc_hash::FxHashSet;

use super::Induction;
use super::forget::forget_the_past;
use super::invariant::Invariant;
use super::pace::FASTEST;
use super::path::{Origin, Path};
use super::progress::{Point, Transition};
use super::stores::since_parting;
use crate::edit::aliases::{Aliases, Cell, HORIZON};
use crate::edit::facts::Facts;
use crate::edit::lemma::Reach;
use crate::edit::pairing::{AFTER, BEFORE};
use crate::edit::routine::Position;
use crate::edit::term::{Kind, Term};
use crate::edit::walk::{Passage, Stop};

/// In an attempt that forgets, a path gets a cut point after this many moves even without a join.
const MAX_MOVES: u32 = 32;
/// How many moves a path may make to run a loop of the original's that the edit has unrolled.
const MAX_UNROLLING: u32 = 300;
/// How many trips the original may make past the edit before a path that follows the edit ends.
const MAX_TRIPS_ALONE: i32 = 16;
/// How many trips round a nest of loops may get cut points of their own.
const MOST_PEELED: u32 = 16;
/// How many times a patient path may fork before it ends at the next join.
const MAX_FORKS: u32 = 6;
/// Arrivals with more writes pending than this share one invariant, which then says little of memory.
const MOST_PENDING: usize = 10;
/// How many cells of one memory an invariant keeps.
const MOST_CELLS: usize = 16;

/// A write that only one side has made: which memory and side, its size, and the constant part of its address.
type Pending = (usize, usize, u32, u64);

/// What the arrivals that share an invariant have in common. Those that come earlier in a run are less.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct CutPoint {
    /// The original's [`trips`](Path::trips), and then where it waits.
    progress: Vec<(Position, u32)>,
    /// Where the edit waits, and which of its requirements are still open.
    position: Position,
    open: Vec<Origin>,
    pending: Vec<Pending>,
}

impl Induction<'_, '_> {
    pub(super) fn is_cut_point(&self, path: &Path, stops: &[Stop; 2]) -> bool {
        let is_constant = stops.each_ref().map(|stop| {
            matches!(stop, Stop::Decide { subject, .. } if self.terms.constant(*subject).is_some())
        });
        let passage = path.passages[BEFORE].max(path.passages[AFTER]);
        let is_catching_up = self.tactic.follows_the_edit
            && path.moves[BEFORE] <= MAX_UNROLLING
            && path.debt != 0
            && (-MAX_TRIPS_ALONE..=FASTEST).contains(&path.debt);
        if self.tactic.forgets && path.moves[BEFORE] >= MAX_MOVES {
            true
        } else if path.moves[BEFORE] == 0 || passage == Passage::Straight || is_catching_up {
            false
        } else if !self.tactic.lemmas
            || path.forks > MAX_FORKS
            || path.moves[BEFORE] > MAX_UNROLLING
        {
            true
        } else if is_constant == [true, false] && (self.tactic.is_patient || path.forks == 0) {
            false
        } else {
            !self.tactic.is_patient || passage == Passage::Loop
        }
    }

    /// Ends `path`, and widens the invariant of its cut point if the path does not match that.
    pub(super) fn cut(&mut self, path: &mut Path, edit_spins: bool) {
        let positions = path.cursors.each_ref().map(|cursor| cursor.position);
        // A requirement is closed now if it can be, before the facts that show it are lost.
        if !(self.close_known_requirements(path, Reach::Difference)
            && self.tactic.lemmas
            && self.has_one_state(path))
        {
            self.reconcile(path);
            self.close_known_requirements(path, Reach::Glance);
        }
        path.close_decided_choices(&self.terms);
        let live = self.live(path);
        let (bases, pending) = self.split_memories(path, &live);
        self.limit_trips(path);
        let trips = path.trips.iter().map(|(&head, &count)| (head, count));
        let point = CutPoint {
            progress: trips.chain([(positions[BEFORE], 0)]).collect(),
            position: positions[AFTER],
            open: path.open.keys().copied().collect(),
            pending,
        };
        let (facts, tags) = (Facts::from_iter(path.facts()), self.tags(path));
        let cells = std::mem::take(&mut path.cells);
        let lemmas = self.tactic.lemmas.then_some((&mut *self.lemmas, &facts));
        let mut aliases =
            Aliases { terms: &mut self.terms, cells: &cells, tags: Some(&tags), lemmas };
        let number = self.points.get(&point).copied().unwrap_or(self.invariants.len());
        let start = path.point.filter(|_| !self.loops_end).map(|from| {
            let first = &self.invariants[from].pattern.cursors[BEFORE].values;
            let is_integer = |it: &(&Value, &Term)| aliases.terms[*it.1].ty.is_int();
            let kept = live[BEFORE].iter().filter_map(|value| first.get_key_value(value));
            Vec::from_iter(kept.filter(is_integer).map(|(&value, &term)| (value, term)))
        });
        let mut has_guessed = false;
        let has_changed = match self.invariants.get_mut(number) {
            Some(invariant) => {
                let guesses = invariant.guess_count();
                let has_changed = invariant.admit(path, &bases, &facts, &mut aliases);
                has_guessed = invariant.guess_count() > guesses;
                has_changed
            }
            None => {
                let mut homes = Vec::new();
                if self.tactic.forgets {
                    forget_the_past(path, &live, aliases.terms);
                } else if self.tactic.lemmas {
                    (homes, path.cells) =
                        first_cells(path, &live[AFTER], &bases, &mut aliases).into_iter().unzip();
                }
                let first = Invariant::new(path, live, homes, self.tactic, aliases.terms);
                self.invariants.push(first);
                self.points.insert(point.clone(), number).is_none()
            }
        };
        if let Some((from, transition)) =
            start.and_then(|start| Transition::new(start, path, number, facts, edit_spins))
        {
            self.transitions.entry(from).or_default().push(transition);
        }
        let furthest = match path.point {
            Some(from) => &mut self.invariants[from].furthest,
            None => &mut self.entry.as_mut().expect("the proof has started").1,
        };
        *furthest = number.max(*furthest);
        self.changed.extend((has_changed || has_guessed).then_some(point));
        if has_guessed {
            self.start_again_after(number, path.point);
        }
    }

    /// The heads of the loops that the original seems to be in.
    pub(super) fn loops_of(&self, path: &Path) -> impl Iterator<Item = Position> + use<'_> {
        let routine = &self.walkers[BEFORE].routine;
        let block = routine.starts[routine.actions[path.cursors[BEFORE].position].1];
        let around =
            self.extents.iter().filter(move |&(&head, &last)| (head..=last).contains(&block));
        around.map(|(&head, _)| head)
    }

    /// Forgets the trips round loops that the original has left, and counts no further than [`MOST_PEELED`].
    fn limit_trips(&self, path: &mut Path) {
        let mut trips = std::mem::take(&mut path.trips);
        trips.retain(|&head, _| self.loops_of(path).any(|own| own == head));
        path.trips = trips;
        if path.trips.values().fold(1, |all: u32, &count| all.saturating_mul(count)) > MOST_PEELED {
            path.trips.values_mut().for_each(|count| *count = MOST_PEELED + 1);
        }
    }

    /// Drops the cut points that were found after `last`, since an invariant cannot gain the facts that are new there.
    /// All that led to them is explored again, and so is the `current` point, whose paths are abandoned.
    fn start_again_after(&mut self, last: Point, current: Option<Point>) {
        if self.invariants.len() == last + 1 {
            return;
        }
        self.invariants.truncate(last + 1);
        self.transitions.split_off(&(last + 1));
        self.points.retain(|_, &mut number| number <= last);
        self.changed.retain(|point| self.points.contains_key(point));
        for (point, &number) in &self.points {
            if self.invariants[number].furthest > last || current == Some(number) {
                self.invariants[number].furthest = 0;
                self.changed.insert(point.clone());
            }
        }
        self.paths.clear();
        let (entry, furthest) = self.entry.as_mut().expect("the proof has started");
        if *furthest > last || current.is_none() {
            *furthest = 0;
            self.paths.push(entry.clone());
        }
    }

    /// For each memory the part that the two sides share, and then the writes that they do not.
    fn split_memories(&self, path: &mut Path, live: &[Vec<Value>; 2]) -> (Vec<Term>, Vec<Pending>) {
        let (terms, mut bases, mut pending) = (&self.terms, Vec::new(), Vec::new());
        for (index, homes) in self.memories(live).into_iter().enumerate() {
            let [old, new] = [BEFORE, AFTER].map(|side| Some(*path.memory(side, homes[side]?)));
            let parted = old.zip(new).filter(|_| self.tactic.lemmas);
            let (base, histories) = parted
                .and_then(|memories| since_parting(terms, memories.into()))
                .unwrap_or((old.or(new).expect("one side has it"), Default::default()));
            for (side, history) in histories.iter().enumerate() {
                let writes = history.iter().filter_map(|&memory| terms.latest_write(memory));
                pending.extend(
                    writes.map(|write| (index, side, write.bytes, terms.stem(write.start).1)),
                );
            }
            bases.push(base);
        }
        if pending.len() > MOST_PENDING {
            pending.truncate(1);
        }
        (bases, pending)
    }
}

/// The cells whose contents the edit holds in `live` values, or may know as constants. Each comes with the index of
/// its memory among the `bases`.
fn first_cells(
    path: &Path,
    live: &[Value],
    bases: &[Term],
    aliases: &mut Aliases<'_>,
) -> Vec<(usize, Cell)> {
    let terms = &*aliases.terms;
    let values = path.state(AFTER, live).chain(path.open.values().copied());
    let held = terms.reachable(values, |term| terms[term].ty != Type::Mem);
    let is_held = |value: Term, aliases: &Aliases<'_>| {
        let terms = &*aliases.terms;
        held.binary_search(&value).is_ok()
            || terms.constant(value).is_some()
            || terms.place(value).is_some()
    };
    let loads =
        Vec::from_iter(held.iter().rev().copied().filter(|&term| terms[term].kind == Kind::Load));
    let mut cells = Vec::new();
    for (index, &memory) in bases.iter().enumerate() {
        let terms = &*aliases.terms;
        let writes = Vec::from_iter(terms.writes(memory).take(HORIZON));
        let past = FxHashSet::from_iter(writes.iter().map(|write| write.older).chain([memory]));
        let loaded = loads.iter().filter(|&&load| past.contains(&terms[load].args[0]));
        let inherited = aliases.cells.iter().filter(|cell| past.contains(&cell.memory));
        let stored = writes.iter().filter(|write| write.bytes == terms[write.value].ty.bytes());
        let candidates = loaded
            .map(|&load| (terms[load].args[1], load))
            .chain(stored.map(|write| (write.start, write.value)))
            .chain(inherited.map(|cell| (cell.address, cell.value)));
        let mut seen = FxHashSet::default();
        let candidates = candidates.filter(|&(address, value)| {
            is_held(value, aliases) && seen.insert((terms.stem(address), terms[value].ty))
        });
        for (address, like) in Vec::from_iter(candidates.take(MOST_CELLS)) {
            let value = aliases.recall(memory, address, aliases.terms[like].ty);
            cells.extend(
                is_held(value, aliases).then_some((index, Cell { memory, address, value })),
            );
        }
    }
    cells
}
