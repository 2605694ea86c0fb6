//! Holds the invariant of one cut point: a [pattern](super::generalize) that every arrival matches,
//! and optionally an interval for each of the original's live values.

use phizz_ir::Value;

use super::bounds::{Bounds, Envelope};
use super::generalize::{Generalizer, have_one_shape, instance, open_in};
use super::interval::Interval;
use super::pairing::BEFORE;
use super::path::Path;
use super::term::Terms;

pub(super) struct Invariant {
    pub(super) pattern: Path,
    live: [Vec<Value>; 2],
    envelope: Option<Envelope>,
}

impl Invariant {
    /// Creates the invariant from the first path to arrive.
    pub(super) fn new(
        path: &Path,
        live: [Vec<Value>; 2],
        has_intervals: bool,
        terms: &mut Terms,
    ) -> Invariant {
        let mut pattern = path.restarted();
        for (cursor, live) in pattern.cursors.iter_mut().zip(&live) {
            cursor.values = live.iter().map(|&value| (value, cursor.values[&value])).collect();
        }
        let envelope = has_intervals.then(|| Envelope::new(intervals(path, &live[BEFORE], terms)));
        let mut invariant = Invariant { pattern, live, envelope };
        invariant.state_intervals(terms);
        invariant
    }

    /// Widens the invariant to cover `path`, and returns whether it changed.
    pub(super) fn admit(&mut self, path: &mut Path, terms: &mut Terms) -> bool {
        let Invariant { pattern, live, envelope } = self;
        let has_grown = envelope.as_mut().is_some_and(|envelope| {
            envelope.admit(intervals(path, &live[BEFORE], terms), path.start >= pattern.start)
        });
        let known = pattern.known.len();
        pattern.known.retain(|origin, &mut fact| {
            path.known.get(origin).is_some_and(|&other| have_one_shape(terms, (fact, other)))
        });
        path.known.retain(|origin, _| pattern.known.contains_key(origin));
        let (old, arrival) = (pattern.parts(live), path.parts(live));
        let pairs = std::iter::zip(old.iter().copied(), arrival.iter().copied());
        let fits = pattern.known.len() == known && instance(terms, pairs.clone()).is_some();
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
