//! Holds the facts that a lemma may assume, and selects those that bear on its goal.
//!
//! A long block gives one fact for each access and as many goals, so no goal may cost a scan of
//! all the facts.

use std::cell::OnceCell;

use phizz_ir::Semantics;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::bounds::{Assumed, Bounds};
use super::term::{Kind, Term, Terms};

/// How many levels of operands below the goal or a fact count as nearby.
pub(super) const NEARBY: usize = 4;

/// For each term, the positions of the facts that it is near.
type Index = FxHashMap<Term, SmallVec<[u32; 4]>>;

#[derive(Default)]
pub(super) struct Facts {
    list: Vec<Term>,
    set: FxHashSet<Term>,
    /// The first index leaves out the facts about valid addresses, and the second includes them.
    indices: [OnceCell<Index>; 2],
    assumed: OnceCell<Assumed>,
}

impl FromIterator<Term> for Facts {
    fn from_iter<I: IntoIterator<Item = Term>>(facts: I) -> Facts {
        let mut set = FxHashSet::default();
        let list = facts.into_iter().filter(|&fact| set.insert(fact)).collect();
        Facts { list, set, ..Facts::default() }
    }
}

impl Facts {
    pub(super) fn all(&self) -> &[Term] {
        &self.list
    }

    pub(super) fn contains(&self, fact: Term) -> bool {
        self.set.contains(&fact)
    }

    pub(super) fn bounds<'a>(&'a self, terms: &'a Terms) -> Bounds<'a> {
        let find = || Bounds::under(terms, self.list.iter().copied()).into_assumed();
        Bounds::assuming(terms, self.assumed.get_or_init(find))
    }

    /// The facts that a solver can use, each with its position.
    fn useful<'a>(
        &'a self,
        terms: &'a Terms,
        wants_addresses: bool,
    ) -> impl Iterator<Item = (u32, Term)> + Clone {
        (0..).zip(self.list.iter().copied()).filter(move |&(_, fact)| {
            terms.constant(fact) != Some(1)
                && terms[fact].kind != Kind::Asked
                && (wants_addresses || !matches!(terms[fact].kind, Kind::Valid { .. }))
        })
    }

    /// Whether `term` is near any fact.
    pub(super) fn mention(&self, terms: &Terms, term: Term) -> bool {
        self.indices[1].get_or_init(|| index(terms, self.useful(terms, true))).contains_key(&term)
    }

    /// The facts that share a term with `goal`. With a `depth`, that term must be near the fact, and no
    /// further than that below the goal or else an operand of one of the terms that are `shown`.
    pub(super) fn related(
        &self,
        terms: &Terms,
        goal: Term,
        shown: &[Term],
        depth: Option<usize>,
    ) -> Vec<Term> {
        let wants_addresses =
            matches!(terms[goal].kind, Kind::Valid { .. }) || terms.semantics == Semantics::Llvm;
        let useful = self.useful(terms, wants_addresses);
        let mut shared = terms.below([goal], depth.map_or(usize::MAX, |depth| depth + 1));
        shared.extend(shown.iter().flat_map(|&term| &terms[term].args));
        shared.retain(|&term| terms.constant(term).is_none());
        if shared.is_empty() {
            // A goal that is plainly false can follow only from facts that contradict each other.
            useful.map(|(_, fact)| fact).collect()
        } else if depth.is_some() {
            let index =
                self.indices[usize::from(wants_addresses)].get_or_init(|| index(terms, useful));
            let mut positions: Vec<u32> =
                shared.iter().filter_map(|term| index.get(term)).flatten().copied().collect();
            positions.sort_unstable();
            positions.dedup();
            positions.into_iter().map(|position| self.list[position as usize]).collect()
        } else {
            let useful = useful.map(|(_, fact)| fact);
            for term in terms.reachable(useful.clone(), |_| true) {
                if terms[term].args.iter().any(|arg| shared.contains(arg)) {
                    shared.insert(term);
                }
            }
            useful.filter(|fact| shared.contains(fact)).collect()
        }
    }
}

fn index(terms: &Terms, facts: impl Iterator<Item = (u32, Term)>) -> Index {
    let mut index = Index::default();
    for (position, fact) in facts {
        for term in terms.below([fact], NEARBY) {
            index.entry(term).or_default().push(position);
        }
    }
    index
}
