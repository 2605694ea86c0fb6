//! Finds invariants by anti-unification (Plotkin, "A Note on Inductive Generalization").
//!
//! A pattern is a list of terms, and stands for every state that some values of its variables give.
//! The generalization of two states has a variable wherever they differ, and the same variable
//! wherever they differ in the same way:
//!
//! ```text
//! first arrival:   i = 0    j = 0    p = a + 0
//! second arrival:  i = 1    j = 1    p = a + 1
//! pattern:         i = v    j = v    p = a + v
//! ```
//!
//! So it keeps every equality and defining equation that both states had, within one program or
//! between the two. A pattern can be generalized only finitely often, so the process ends.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::edit::floats::OpenChoices;
use crate::edit::term::{Kind, Term, Terms};

/// What each term of a pattern stands for, if one substitution for the variables turns the first of each pair
/// into the second.
pub(super) fn instance(
    terms: &Terms,
    pairs: impl Iterator<Item = (Term, Term)>,
) -> Option<FxHashMap<Term, Term>> {
    let mut images: FxHashMap<Term, Term> = FxHashMap::default();
    let mut pending: Vec<(Term, Term)> = pairs.collect();
    while let Some((pattern, term)) = pending.pop() {
        let fits = match (images.insert(pattern, term), terms[pattern].kind) {
            (Some(earlier), _) => earlier == term,
            // What is known of where such a variable points holds of no other term.
            _ if terms.pedigree(pattern).is_some() => pattern == term,
            (None, Kind::Variable { certainty, .. }) => terms.certainty(term) <= certainty,
            (None, _) => {
                pending.extend(arguments(terms, (pattern, term)));
                have_one_shape(terms, (pattern, term))
            }
        };
        fits.then_some(())?;
    }
    Some(images)
}

/// Those variables of `pattern` that stand for choices which are `open` in `state`, an instance of it.
pub(super) fn open_in(
    pattern: &[Term],
    state: &[Term],
    open: &OpenChoices,
    terms: &Terms,
) -> OpenChoices {
    let pairs = pattern.iter().copied().zip(state.iter().copied());
    let images = (!open.is_empty()).then(|| instance(terms, pairs)).flatten();
    images.map(|images| open.in_pattern(&images, terms)).unwrap_or_default()
}

/// What stands in one state where each term stands in another. It is only a guess at what that term corresponds to.
pub(super) struct Analogy(FxHashMap<Term, Term>);

impl Analogy {
    pub(super) fn new(terms: &Terms, pairs: impl Iterator<Item = (Term, Term)>) -> Analogy {
        let (mut images, mut pending) = (FxHashMap::default(), VecDeque::from_iter(pairs));
        while let Some(pair @ (own, image)) = pending.pop_front() {
            // A literal stands in many places, of which only those that differ tell anything.
            if images.contains_key(&own) || own == image && matches!(terms[own].kind, Kind::Int(_))
            {
                continue;
            }
            images.insert(own, image);
            if have_one_shape(terms, pair) {
                pending.extend(arguments(terms, pair));
            }
        }
        Analogy(images)
    }

    /// The counterpart of `term`. A literal is its own, unless that is sought `of_literals` too.
    pub(super) fn like(&self, terms: &mut Terms, term: Term, of_literals: bool) -> Term {
        let mut images: FxHashMap<Term, Term> = FxHashMap::default();
        for own in terms.reachable([term], |own| !self.0.contains_key(&own)) {
            let is_fixed = !of_literals && matches!(terms[own].kind, Kind::Int(_));
            let image = match self.0.get(&own) {
                Some(&image) if !is_fixed => image,
                _ => terms.rebuild(own, |arg| images[&arg]),
            };
            images.insert(own, image);
        }
        images[&term]
    }
}

/// Generalizes pairs of terms, and reuses a variable wherever the same pair recurs.
#[derive(Default)]
pub(super) struct Generalizer(FxHashMap<(Term, Term), Term>);

impl Generalizer {
    /// The pairs that have become variables, in order.
    pub(super) fn changes(&self, terms: &Terms) -> Vec<(Term, Term)> {
        let is_change = |&&(a, b): &&(Term, Term)| a != b && !have_one_shape(terms, (a, b));
        let mut changes = Vec::from_iter(self.0.keys().filter(is_change).copied());
        changes.sort_unstable();
        changes
    }

    /// Returns the most specific generalization of two terms of the same type.
    pub(super) fn generalize(&mut self, terms: &mut Terms, root: (Term, Term)) -> Term {
        let mut pending = vec![root];
        while let Some(&pair @ (a, b)) = pending.last() {
            let general = if let Some(&general) = self.0.get(&pair) {
                general
            } else if a == b {
                a
            } else if !have_one_shape(terms, pair) {
                terms.variable(terms[a].ty, terms.certainty(a).max(terms.certainty(b)))
            } else if let Some(next) =
                arguments(terms, pair).find(|pair| !self.0.contains_key(pair))
            {
                pending.push(next);
                continue;
            } else {
                let args: SmallVec<[Term; 3]> =
                    arguments(terms, pair).map(|pair| self.0[&pair]).collect();
                terms.make(terms[a].kind, terms[a].ty, &args)
            };
            self.0.insert(pair, general);
            pending.pop();
        }
        self.0[&root]
    }
}

/// Whether both apply one operation to arguments of the same types.
pub(super) fn have_one_shape(terms: &Terms, pair @ (a, b): (Term, Term)) -> bool {
    (terms[a].kind, terms[a].ty) == (terms[b].kind, terms[b].ty)
        && terms[a].args.len() == terms[b].args.len()
        && arguments(terms, pair).all(|(x, y)| terms[x].ty == terms[y].ty)
}

fn arguments(terms: &Terms, (a, b): (Term, Term)) -> impl Iterator<Item = (Term, Term)> {
    terms[a].args.iter().copied().zip(terms[b].args.iter().copied())
}
