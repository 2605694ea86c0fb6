//! Restates a question about LLVM IR as one with no `undef` in it.
//!
//! Each use of an `undef` value may *pick* another number. So each use in the edit's term gets a variable of its own.
//! The original may then pick as it likes among those, and a few of its ways to do so are listed. The facts hold
//! whatever is picked.
//!
//! ```text
//! mul x, 2  ⊒  add x, x      becomes      mul x₀, 2  or  mul x₁, 2  ⊒  add x₀, x₁
//! ```

use phizz_ir::{Cond, Type};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::edit::term::{Certainty, Kind, Node, Term, Terms};

/// A term is copied once for each use, so there is a limit to how many copies are made.
const MOST_COPIES: usize = 2_000;
/// How many of the original's ways to pick are listed.
const MOST_WAYS: usize = 12;

pub(super) struct Picker<'a> {
    given: &'a Terms,
    /// The new terms.
    pub(super) terms: Terms,
    /// The terms that may be another number at each use.
    wavering: FxHashSet<Term>,
    /// The variables for each value that is not looked into.
    picks: FxHashMap<Term, Vec<Term>>,
    /// The copy of each `freeze`, which picks once and for all.
    frozen: FxHashMap<Term, Term>,
    uniform: FxHashMap<(Term, usize), Term>,
    copies: usize,
}

impl<'a> Picker<'a> {
    /// `all` lists the terms of the question, each after its arguments.
    pub(super) fn new(given: &'a Terms, all: &[Term], facts: &[Term]) -> Option<Picker<'a>> {
        let known = facts.iter().filter(|&&fact| given[fact].kind == Kind::Known);
        let known = FxHashSet::from_iter(known.map(|&fact| given[fact].args[0]));
        let (wavering, picks, frozen, uniform) = Default::default();
        let terms = Terms::new(given.semantics);
        let mut picker = Picker { given, terms, wavering, picks, frozen, uniform, copies: 0 };
        for &term in all.iter().filter(|&&term| given[term].ty != Type::Mem) {
            let Node { kind, ty, ref args } = given[term];
            let has_a_cause = is_leaf(kind) || args.iter().any(|arg| picker.wavering.contains(arg));
            if has_a_cause && given.certainty(term) == Certainty::Any && !known.contains(&term) {
                picker.wavering.insert(term);
            } else if kind == Kind::Freeze {
                let operands = [picker.fresh(args[0])?, picker.uniform(args[1], 0)];
                let copy = picker.terms.make(kind, ty, &operands);
                picker.frozen.insert(term, copy);
            }
        }
        Some(picker)
    }

    pub(super) fn is_steady(&self, term: Term) -> bool {
        !self.wavering.contains(&term)
    }

    /// A copy of `term` in which each use makes a new pick.
    pub(super) fn fresh(&mut self, term: Term) -> Option<Term> {
        self.copy(term, &mut |_, made| made)
    }

    /// Some copies of `term`, each of which uses only picks that have been made. The likeliest comes first.
    pub(super) fn ways(&mut self, term: Term) -> Option<Vec<Term>> {
        let (mut uses, mut count) = (FxHashMap::<Term, usize>::default(), 1_usize);
        let in_order = self.copy(term, &mut |leaf, made| {
            count = count.saturating_mul(made.max(1));
            let earlier = uses.entry(leaf).or_default();
            *earlier += 1;
            (*earlier - 1) % made.max(1)
        })?;
        let mut ways = vec![in_order];
        let most = self.picks.values().map(Vec::len).max().unwrap_or(1);
        ways.extend((0..most).map(|index| self.uniform(term, index)));
        for mut digits in 0..count.min(MOST_WAYS) {
            ways.push(self.copy(term, &mut |_, made| {
                let digit = digits % made.max(1);
                digits /= made.max(1);
                digit
            })?);
        }
        let mut seen = FxHashSet::default();
        ways.retain(|&way| seen.insert(way));
        ways.truncate(MOST_WAYS);
        Some(ways)
    }

    /// Copies of `facts` for each of the picks that have been made, leaving out those that hold of only some.
    pub(super) fn facts(&mut self, facts: &[Term]) -> Vec<Term> {
        let (given, mut copies) = (self.given, Vec::new());
        let most = self.picks.values().map(Vec::len).max().unwrap_or(1);
        for (&fact, index) in
            facts.iter().flat_map(|fact| (0..most).map(move |index| (fact, index)))
        {
            match (given[fact].kind, &given[fact].args[..]) {
                (Kind::Known, &[subject]) => {
                    let [first, own] = [0, index].map(|index| self.uniform(subject, index));
                    let is_same = self.terms.compare(Cond::Eq, first, own);
                    copies.push(self.terms.fact(Kind::Known, &[own]));
                    copies.extend((first != own).then(|| self.terms.fact(Kind::Is(1), &[is_same])));
                }
                (Kind::Is(_) | Kind::IsNot(_), &[subject]) if self.is_steady(subject) => {
                    copies.push(self.uniform(fact, index))
                }
                (Kind::Within, _) => copies.push(self.uniform(fact, index)),
                _ => {}
            }
        }
        copies.dedup();
        copies
    }

    /// The copy of `term` in which every use makes the pick with this `index`, or else the last one.
    pub(super) fn uniform(&mut self, term: Term, index: usize) -> Term {
        let Node { kind, ty, ref args } = self.given[term];
        if let Some(&copy) = self.frozen.get(&term).or(self.uniform.get(&(term, index))) {
            return copy;
        } else if is_leaf(kind) {
            let made = self.picks.get(&term).map_or(0, Vec::len);
            return self.pick(term, index.min(made.saturating_sub(1)));
        }
        let args: SmallVec<[Term; 3]> = args.iter().map(|&arg| self.uniform(arg, index)).collect();
        let copy = self.terms.make(kind, ty, &args);
        self.uniform.insert((term, index), copy);
        copy
    }

    /// `choose` gives the index of the pick for each use of a leaf, and is told how many that has so far.
    fn copy(&mut self, term: Term, choose: &mut impl FnMut(Term, usize) -> usize) -> Option<Term> {
        let Node { kind, ty, ref args } = self.given[term];
        self.copies += 1;
        (self.copies < MOST_COPIES).then_some(())?;
        if self.is_steady(term) {
            return Some(self.uniform(term, 0));
        } else if is_leaf(kind) {
            let index = choose(term, self.picks.get(&term).map_or(0, Vec::len));
            return Some(self.pick(term, index));
        }
        let args: SmallVec<[Term; 3]> =
            args.iter().map(|&arg| self.copy(arg, choose)).collect::<Option<_>>()?;
        Some(self.terms.make(kind, ty, &args))
    }

    fn pick(&mut self, leaf: Term, index: usize) -> Term {
        let (Node { kind, ty, .. }, picks) =
            (&self.given[leaf], self.picks.entry(leaf).or_default());
        let certainty = match kind {
            Kind::Unset => Certainty::Known,
            _ => self.given.certainty(leaf).min(Certainty::Steady),
        };
        picks.resize_with(picks.len().max(index + 1), || self.terms.variable(*ty, certainty));
        picks[index]
    }
}

/// Whether such a term becomes a variable.
fn is_leaf(kind: Kind) -> bool {
    use Kind::*;
    !matches!(
        kind,
        Int(_) | Poison | Address(_) | Pure(..) | Float(_) | Freeze | Is(_) | IsNot(_) | Within
    )
}
