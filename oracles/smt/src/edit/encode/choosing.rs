//! Encodes the choices that the original makes for `undef` and `freeze`, so as to match the edit.
//!
//! "For all picks of the edit, there is a pick of the original" is a query at which solvers are slow.
//! So at first only a few of the original's picks are listed. Trying too few can lose a proof but
//! cannot give a false one.

use phizz_ir::Type;
use rustc_hash::{FxHashMap, FxHashSet};
use z3::ast::{Ast, BV, Bool, exists_const};

use super::floats::for_some_wish;
use super::pick::Pick;
use super::sets::Encoder;
use super::{is_zero, ones};
use crate::connectives::{all_of, any_of};
use crate::edit::term::{Kind, Term};

/// The most picks that are listed for one term of the original.
const MAX_PICKS: usize = 32;

#[derive(Clone, Copy)]
pub(in crate::edit) enum Choosing<'a> {
    /// The likeliest picks are listed. Only a literal `undef` is left for the solver to choose.
    Listed,
    /// The solver chooses every pick, and the result of each `freeze` that has one of these variables.
    /// Such a `freeze` may occur only on the original's side of a refinement that the goal demands.
    Solved(&'a [Term]),
}

/// How a literal `undef` is picked when several picks are listed.
enum Undef<'v> {
    /// Use new variables that the solver may choose, and collect them in this list.
    Open(&'v mut Vec<BV>),
    Extremes,
}

impl Encoder<'_> {
    /// Whether the original can make each member of `new` from `old`, given its open `choices` about floats.
    pub(super) fn refines(&mut self, old: Term, new: Term, choices: &[Term]) -> Option<Bool> {
        let fresh = self.fresh(new, 0)?;
        let choice = |it: &Term| (self.usual[it].bits.clone(), self.terms[*it].ty);
        let choices = Vec::from_iter(choices.iter().map(choice));
        Some(for_some_wish(&self.can_make(old, new, &fresh)?, &choices, &fresh.bits))
    }

    /// Whether the original can make `fresh`, a member of `new`, from `old`.
    fn can_make(&mut self, old: Term, new: Term, fresh: &Pick) -> Option<Bool> {
        let terms = self.terms;
        let is_frozen = matches!(self.choosing, Choosing::Solved([_, ..]))
            && terms.reachable([old], |_| true).into_iter().any(|term| self.is_open(term));
        if !is_frozen {
            return self.for_some_pick(old, |pick| fresh.refines(pick, terms[old].ty));
        }
        // One choice must do for all the edit's members, so it may have only one.
        let usual = self.usual[&new].clone();
        self.for_some_pick(old, |pick| {
            usual.refines(pick, terms[old].ty) & (&pick.is_poison | fresh.is(&usual))
        })
    }

    /// Whether `term` is a `freeze` whose result the solver chooses.
    pub(super) fn is_open(&self, term: Term) -> bool {
        let (node, Choosing::Solved(choices)) = (&self.terms[term], self.choosing) else {
            return false;
        };
        node.kind == Kind::Freeze && choices.contains(&node.args[1])
    }

    /// The variables of each open `freeze` among `all`, and whether they are results that it may have.
    pub(super) fn open_freezes(&mut self, all: &[Term]) -> Option<(Vec<BV>, Bool)> {
        let (mut variables, mut conditions) = (Vec::new(), Vec::new());
        for term in Vec::from_iter(all.iter().copied().filter(|&term| self.is_open(term))) {
            let (result, frozen) = (self.usual[&term].clone(), self.terms[term].args[0]);
            conditions.push(self.for_some_pick(frozen, |pick| &pick.is_poison | result.is(pick))?);
            self.bind(term, &result, &mut variables);
        }
        Some((variables, all_of(&conditions)))
    }

    /// Some picks of `term`, for a fact about all of them. Having fewer only weakens the fact.
    pub(super) fn some_picks(&mut self, term: Term) -> Vec<Pick> {
        self.combine(term, &mut Undef::Extremes, &mut FxHashMap::default(), 0).unwrap_or_default()
    }

    fn for_some_pick(&mut self, term: Term, is_good: impl Fn(&Pick) -> Bool) -> Option<Bool> {
        let mut open = Vec::new();
        let picks = match self.choosing {
            Choosing::Listed => {
                self.several(term, &mut Undef::Open(&mut open), &mut FxHashMap::default(), 0)?
            }
            Choosing::Solved(_) => vec![self.selected(term, &mut open, 0)?],
        };
        Some(exists(&open, any_of(&Vec::from_iter(picks.iter().map(is_good)))))
    }

    /// The pick of `term` that new variables select, which are added to `open`.
    fn selected(&mut self, term: Term, open: &mut Vec<BV>, depth: usize) -> Option<Pick> {
        if self.is_steady(term) {
            return Some(self.usual[&term].clone());
        }
        self.charge(depth)?;
        match self.terms[term].kind {
            Kind::Unset => Some(self.open_pick(term, open)),
            Kind::Variable { .. } => self.taken(term).into_iter().reduce(|one, other| {
                let selector = self.selector();
                open.push(selector.clone());
                Pick::choose(&is_zero(&selector), &one, &other)
            }),
            _ => {
                let sources = self.sources(term).into_iter();
                let picks = sources.map(|source| self.selected(source, open, depth + 1));
                let picks: Vec<Pick> = picks.collect::<Option<_>>()?;
                Some(self.compute(term, &picks))
            }
        }
    }

    /// A pick of a literal `undef` from new variables, which are added to `open`.
    fn open_pick(&mut self, undef: Term, open: &mut Vec<BV>) -> Pick {
        let pick = self.another(undef);
        self.bind(undef, &pick, open);
        pick
    }

    fn bind(&self, term: Term, pick: &Pick, open: &mut Vec<BV>) {
        open.push(pick.bits.clone());
        open.extend((self.terms[term].ty == Type::Ptr).then(|| pick.origin.clone()));
    }

    /// Lists some picks of `term`, the likeliest to match the edit first.
    fn several(
        &mut self,
        term: Term,
        undef: &mut Undef<'_>,
        found: &mut FxHashMap<Term, Vec<Pick>>,
        depth: usize,
    ) -> Option<Vec<Pick>> {
        if self.is_steady(term) {
            return Some(vec![self.usual[&term].clone()]);
        } else if let Some(picks) = found.get(&term) {
            return Some(picks.clone());
        }
        let is_new = self.terms[term].kind == Kind::Unset || !self.members.contains_key(&term);
        let mut picks =
            if is_new { self.combine(term, undef, found, depth)? } else { self.taken(term) };
        // The edit may have picked the same variables elsewhere too.
        if !is_new && self.terms[term].args.iter().all(|&arg| self.terms[arg].args.is_empty()) {
            let more = self.combine(term, undef, found, depth)?;
            picks.extend(Vec::from_iter(more.into_iter().filter(|pick| !picks.contains(pick))));
        }
        // Each use of a literal `undef` is chosen separately, so its picks are not cached.
        if self.terms[term].kind != Kind::Unset {
            found.insert(term, picks.clone());
        }
        Some(picks)
    }

    /// Lists some picks of `term`, each computed from picks of its sources.
    fn combine(
        &mut self,
        term: Term,
        undef: &mut Undef<'_>,
        found: &mut FxHashMap<Term, Vec<Pick>>,
        depth: usize,
    ) -> Option<Vec<Pick>> {
        match (self.terms[term].kind, undef) {
            (Kind::Unset, Undef::Open(variables)) => Some(vec![self.open_pick(term, variables)]),
            (Kind::Unset, Undef::Extremes) => {
                Some(vec![Pick::number(ones(self.width(term))), self.usual[&term].clone()])
            }
            (Kind::Pure(..) | Kind::Float(_) | Kind::Load | Kind::Byte, undef) => {
                self.charge(depth)?;
                let lists = self
                    .sources(term)
                    .into_iter()
                    .map(|source| self.several(source, undef, found, depth + 1));
                let lists: Vec<Vec<Pick>> = lists.collect::<Option<_>>()?;
                let compute =
                    |picks: Vec<Pick>| self.charge(depth).map(|()| self.compute(term, &picks));
                combinations(&lists).map(compute).collect()
            }
            _ => Some(self.taken(term)),
        }
    }

    /// The latest fresh picks of `term`, and its usual one.
    fn taken(&self, term: Term) -> Vec<Pick> {
        let fresh = self.members.get(&term).into_iter().flatten().rev().take(MAX_PICKS - 1);
        fresh.chain([&self.usual[&term]]).cloned().collect()
    }
}

pub(super) fn exists(variables: &[BV], holds: Bool) -> Bool {
    let variables: Vec<&dyn Ast> = variables.iter().map(|variable| variable as _).collect();
    if variables.is_empty() { holds } else { exists_const(&variables, &[], &holds) }
}

/// Ways to take one pick from each list. Those that use the same index in every list come first.
fn combinations(lists: &[Vec<Pick>]) -> impl Iterator<Item = Vec<Pick>> {
    let longest = lists.iter().map(Vec::len).max().unwrap_or(1);
    let total = lists.iter().fold(1_usize, |total, list| total.saturating_mul(list.len()));
    let alike =
        (0..longest).map(|nth| Vec::from_iter(lists.iter().map(|list| nth.min(list.len() - 1))));
    let mixed = (0..total).map(|mut rest| {
        let digit = |list: &Vec<Pick>| {
            let place = rest % list.len();
            rest /= list.len();
            place
        };
        Vec::from_iter(lists.iter().map(digit))
    });
    let mut seen = FxHashSet::default();
    let places =
        alike.chain(mixed).filter(move |places| seen.insert(places.clone())).take(MAX_PICKS);
    places.map(|places| lists.iter().zip(places).map(|(list, place)| list[place].clone()).collect())
}
