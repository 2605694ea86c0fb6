//! Keeps invariants short in a large function, by forgetting what happened long ago.
//!
//! A path's facts and terms describe its whole history, so matching them at each of n cut points
//! takes n² steps. Here old facts are dropped, and terms far below the live values become
//! variables. A term gets the same variable everywhere, so values that the two sides compute alike
//! stay equal. The result describes more states than the path does, which can lose a proof but
//! cannot give a false one.

use phizz_ir::Value;
use rustc_hash::{FxHashMap, FxHashSet};

use super::generalize::open_in;
use super::path::Path;
use crate::edit::term::{Term, Terms};

/// How many facts are kept, and how many terms besides the parts of the state and their operands.
const FACTS: usize = 16;
const TERMS: usize = 32;
/// Terms are cut only once there are this many times too many, because cutting makes new terms.
const SLACK: usize = 2;

pub(super) fn forget_the_past(path: &mut Path, live: &[Vec<Value>; 2], terms: &mut Terms) {
    let mut places = Vec::from_iter(path.known.keys().map(|&(_, position, nth)| (position, nth)));
    if let Some(surplus) = places.len().checked_sub(FACTS) {
        let oldest = *places.select_nth_unstable(surplus).1;
        path.known.retain(|&(_, position, nth), _| (position, nth) >= oldest);
    }
    let parts = path.parts(live);
    let wanted = 2 * parts.len() + TERMS;
    if nearest(terms, &parts, SLACK * wanted).len() < SLACK * wanted {
        return;
    }
    let kept = nearest(terms, &parts, wanted);
    let mut images: FxHashMap<Term, Term> = FxHashMap::default();
    for term in terms.reachable(parts.iter().copied(), |term| kept.contains(&term)) {
        let image = if kept.contains(&term) || terms[term].args.is_empty() {
            terms.rebuild(term, |arg| images[&arg])
        } else {
            terms.variable(terms[term].ty, terms.certainty(term))
        };
        images.insert(term, image);
    }
    let pattern = Vec::from_iter(parts.iter().map(|part| images[part]));
    path.wishes.open = open_in(&pattern, &parts, &path.wishes.open, terms);
    path.set_parts(live, pattern);
}

/// Up to `count` subterms of `roots`, breadth first.
fn nearest(terms: &Terms, roots: &[Term], count: usize) -> FxHashSet<Term> {
    let mut found = FxHashSet::default();
    terms.reachable(roots.iter().copied(), |term| found.len() < count && found.insert(term));
    found
}
