//! Tracks the choices about floats that the original has yet to make.
//!
//! The original may look ahead at what the edit does, but it makes each choice only once. So a choice is
//! *open* only while no decision and no goal has rested on it. After that, its variable stands for every value.

use phizz_ir::{FloatOp, Op, Operation};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Freedom, Step};
use crate::edit::term::{Kind, Term, Terms};

/// The variables of the original's open choices. None of them is in a term of the edit's.
#[derive(Clone, Default, PartialEq)]
pub(in crate::edit) struct OpenChoices(FxHashSet<Term>);

impl FromIterator<Term> for OpenChoices {
    fn from_iter<I: IntoIterator<Item = Term>>(variables: I) -> OpenChoices {
        OpenChoices(variables.into_iter().collect())
    }
}

impl OpenChoices {
    pub(in crate::edit) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(in crate::edit) fn contains(&self, variable: Term) -> bool {
        self.0.contains(&variable)
    }

    pub(in crate::edit) fn open(&mut self, variable: Term) {
        self.0.insert(variable);
    }

    pub(in crate::edit) fn close(&mut self, variables: &[Term]) {
        variables.iter().for_each(|variable| _ = self.0.remove(variable));
    }

    /// Closes the choices that `facts` rest on. That the original is defined holds for every choice.
    pub(in crate::edit) fn close_behind(
        &mut self,
        facts: impl Iterator<Item = Term>,
        terms: &Terms,
    ) {
        let is_outcome = |&fact: &Term| {
            !matches!(terms[fact].kind, Kind::Known | Kind::Valid { .. } | Kind::Accessed { .. })
        };
        self.close(&self.shaping(facts.filter(is_outcome), terms));
    }

    /// The variables of a pattern that stand for open choices. `images` says what each of the pattern's terms
    /// stands for.
    pub(in crate::edit) fn in_pattern(
        &self,
        images: &FxHashMap<Term, Term>,
        terms: &Terms,
    ) -> OpenChoices {
        let variables = || images.iter().filter(|(own, _)| terms[**own].args.is_empty());
        // Making a choice would not change a variable that hides it.
        let hiding = variables().map(|(_, &image)| image).filter(|&image| !self.contains(image));
        let mut open = self.clone();
        open.close(&self.shaping(hiding, terms));
        let mut namesakes: FxHashMap<Term, Option<Term>> = FxHashMap::default();
        for (&own, &image) in variables().filter(|&(_, &image)| open.contains(image)) {
            namesakes.entry(image).and_modify(|only| *only = None).or_insert(Some(own));
        }
        namesakes.into_values().flatten().collect()
    }

    pub(in crate::edit) fn intersect(&mut self, other: &OpenChoices) {
        self.0.retain(|variable| other.0.contains(variable));
    }

    /// The open choices that the value of one of `roots` may depend on, in order. Most operations cannot
    /// tell one NaN from another.
    fn shaping(&self, roots: impl Iterator<Item = Term>, terms: &Terms) -> Vec<Term> {
        let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
        let roots = roots.take_while(|_| !self.is_empty());
        let mut pending = Vec::from_iter(roots.map(|root| (root, true)));
        while let Some(visit @ (term, sees_nans)) = pending.pop() {
            if terms.constant(term).is_some() || !seen.insert(visit) {
                continue;
            }
            found.extend(self.contains(term).then_some(term));
            let (node, mut args) = (&terms[term], &terms[term].args[..]);
            let passes_on = match node.kind {
                Kind::Float(step @ Step::Choice(Freedom::Nan { .. })) if !sees_nans => {
                    args = step.operands(args);
                    false
                }
                Kind::Float(Step::Exact(Operation { op, .. })) => match op {
                    Op::FloatClass | Op::Float(FloatOp::Copysign) => true,
                    _ => sees_nans && node.ty.is_float(),
                },
                Kind::Float(Step::Lax(_) | Step::Rewritten(_)) => true,
                Kind::Float(_) | Kind::Pure(Op::Select, _) => sees_nans,
                _ => true,
            };
            pending.extend(args.iter().map(|&arg| (arg, passes_on || !terms[arg].ty.is_float())));
        }
        found.sort_unstable();
        found.dedup();
        found
    }
}

/// The goal that `new` refines `old` if the original chooses well, and the choices that meeting it would close.
pub(in crate::edit) fn attainment(
    [old, new]: [Term; 2],
    open: &OpenChoices,
    terms: &mut Terms,
) -> (Term, Vec<Term>) {
    let choices = open.shaping([old].into_iter(), terms);
    let kind = if choices.is_empty() { Kind::Refines } else { Kind::Attains };
    (terms.fact(kind, &[&[old, new], &choices[..]].concat()), choices)
}
