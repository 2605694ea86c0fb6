//! Rewrites the original's terms into the edit's, value by value, from the leaves up.
//!
//! Sample values suggest which of the edit's terms matches one of the original's, and a lemma
//! confirms the match. Terms built on the two are then identical, and need no more proof:
//!
//! ```text
//! original: (x * 2) / y
//! edit:     (x << 1) / y    only x * 2 = x << 1 goes to the solver
//! ```
//!
//! The edit's term need only refine the original's. Substituting it is sound because every
//! operation is monotone: making an operand more defined never makes a result less defined.
//! `freeze` is the exception. To refine its operand is to make its choice, which the original can do
//! only while nothing has rested on that choice.

use phizz_ir::{Flags, Op, Semantics, Type, Unary};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::bounds::Bounds;
use super::evaluate::Samples;
use super::facts::Facts;
use super::lemma::{Lemmas, Reach};
use super::term::{Kind, Term, Terms};

const SAMPLES: usize = 12;
/// How many terms that agree on every sample are put to the solver.
const CANDIDATES: usize = 3;
/// How many writes a sampled load looks back through. A local lemma cannot afford more.
const HORIZON: u32 = 160;

/// Maps each subterm of `old`, the original's terms, and of `facts`, to a term that refines it, taken
/// from the edit's terms `new` where possible. `hints` gives the candidate to try first.
/// `free_choices` are the variables of each `freeze` that may still choose.
pub(super) fn align(
    terms: &mut Terms,
    lemmas: &mut Lemmas,
    [old, new]: [&[Term]; 2],
    facts: &Facts,
    hints: &FxHashMap<Term, Term>,
    free_choices: &[Term],
    has_intervals: bool,
) -> FxHashMap<Term, Term> {
    let theirs = terms.reachable(new.iter().copied(), |_| true);
    let is_theirs: FxHashSet<Term> = theirs.iter().copied().collect();
    let stated = facts.all().iter().flat_map(|&fact| &terms[fact].args);
    let mut ours =
        terms.reachable(old.iter().chain(stated).copied(), |term| !is_theirs.contains(&term));
    // LLVM IR has many facts. To rewrite a whole condition that only a fact holds would gain nothing.
    let held = (terms.semantics == Semantics::Llvm)
        .then(|| terms.reachable(old.iter().copied(), |term| !is_theirs.contains(&term)));
    ours.retain(|term| !is_theirs.contains(term));
    lemmas.solver.spend(theirs.len() + ours.len());

    let fixed =
        if has_intervals { fixed_by(terms, facts.all(), &ours) } else { FxHashMap::default() };
    let mut guesser: Option<Guesser> = None;
    let mut images: FxHashMap<Term, Term> = FxHashMap::default();
    for term in ours {
        let rebuilt = match (terms[term].kind, &terms[term].args[..]) {
            (Kind::Freeze, [_, choice]) if !free_choices.contains(choice) => term,
            _ => terms.rebuild(term, |arg| *images.get(&arg).unwrap_or(&arg)),
        };
        let mut image = rebuilt;
        let hint = hints.get(&term).copied().filter(|&hint| hint != rebuilt);
        let is_only_stated = held.as_ref().is_some_and(|held| held.binary_search(&term).is_err());
        // A branch looks through a `not`.
        let is_negation = terms[rebuilt].kind == Kind::Pure(Op::Unary(Unary::Not), Flags::NONE)
            && is_theirs.contains(&terms[rebuilt].args[0])
            && hint.is_none();
        let is_idle =
            terms[term].ty == Type::I1 && (is_only_stated || held.is_some() && is_negation);
        let is_sought = (hint.is_some() || !is_theirs.contains(&rebuilt))
            && terms[term].ty != Type::Mem
            && !is_idle;
        let literal = fixed.get(&term).map(|&bits| terms.int(terms[term].ty, bits));
        if let Some(literal) = literal.filter(|literal| {
            is_sought && is_theirs.contains(literal) && hint.is_none_or(|hint| hint == *literal)
        }) {
            image = literal;
        } else if is_sought {
            let guesser = guesser.get_or_insert_with(|| Guesser::new(terms, &theirs, facts.all()));
            let hint = hint.filter(|&hint| {
                guesser.signature(terms, hint) == guesser.signature(terms, rebuilt)
            });
            let others = if is_theirs.contains(&rebuilt) {
                Vec::new()
            } else {
                guesser.like(terms, rebuilt)
            };
            let is_confirmed = |&candidate: &Term| {
                if is_only_stated && terms[candidate].args.is_empty() {
                    return false;
                }
                let goal = terms.fact(Kind::Refines, &[rebuilt, candidate]);
                lemmas.imply(terms, facts, goal, Reach::Nearby)
            };
            image = hint.into_iter().chain(others).find(is_confirmed).unwrap_or(rebuilt);
        }
        images.insert(term, image);
    }
    images
}

/// The candidates whose interval under `facts` is a single number, with that number. The subject of
/// an `Is` fact is left out, since replacing it would make that fact trivial.
fn fixed_by(terms: &Terms, facts: &[Term], candidates: &[Term]) -> FxHashMap<Term, u128> {
    let mut bounds = Bounds::under(terms, facts.iter().copied());
    let decisions = facts.iter().filter(|&&fact| matches!(terms[fact].kind, Kind::Is(_)));
    let decided: FxHashSet<Term> = decisions.map(|&fact| terms[fact].args[0]).collect();
    let free = candidates.iter().filter(|term| !decided.contains(term));
    free.filter_map(|&term| Some((term, bounds.of(term)?.constant()?))).collect()
}

type Signature = (Type, [u128; SAMPLES]);

struct Guesser {
    samples: Samples<SAMPLES>,
    /// The number of the class of candidates that have each signature.
    classes: FxHashMap<Signature, u32>,
    /// The members of a class, oldest first: all of them, or those that have a certain operand.
    members: FxHashMap<(u32, Option<Term>), SmallVec<[Term; 4]>>,
}

impl Guesser {
    fn new(terms: &Terms, candidates: &[Term], facts: &[Term]) -> Guesser {
        let mut samples = Samples::new(0);
        samples.horizon = HORIZON;
        let intervals =
            Vec::from_iter(facts.iter().copied().filter(|&fact| terms[fact].kind == Kind::Within));
        samples.assume(terms, &intervals);
        for &fact in facts {
            if let Kind::Is(bits) = terms[fact].kind {
                samples.suppose(terms, terms[fact].args[0], bits);
            }
        }
        let mut guesser =
            Guesser { samples, classes: FxHashMap::default(), members: FxHashMap::default() };
        for &term in candidates.iter().filter(|&&term| terms[term].ty != Type::Mem) {
            let signature = guesser.signature(terms, term);
            let next = guesser.classes.len() as u32;
            let class = *guesser.classes.entry(signature).or_insert(next);
            for operand in groups_of(terms, term) {
                let members = guesser.members.entry((class, operand)).or_default();
                members.extend((members.last() != Some(&term)).then_some(term));
            }
        }
        guesser
    }

    fn signature(&mut self, terms: &Terms, term: Term) -> Signature {
        (terms[term].ty, self.samples.value(terms, term))
    }

    /// The likeliest matches for `term`: those that share an operand, then literals, then the newest.
    fn like(&mut self, terms: &mut Terms, term: Term) -> Vec<Term> {
        let signature = self.signature(terms, term);
        let mut found: Vec<Term> = Vec::new();
        if let Some(&class) = self.classes.get(&signature) {
            let groups =
                groups_of(terms, term).filter_map(|operand| self.members.get(&(class, operand)));
            found.extend(groups.flat_map(|members| members.iter().rev().take(CANDIDATES)));
            let is_member = |arg: &&Term| self.members[&(class, None)].binary_search(arg).is_ok();
            found.extend(terms[term].args.iter().filter(is_member));
        }
        let (ty, values) = signature;
        if values.iter().all(|&value| value == values[0]) {
            found.push(terms.int(ty, values[0]));
        }
        // Few samples satisfy the facts, so a comparison that the facts decide may not look constant.
        if found.is_empty() && matches!(terms[term].kind, Kind::Pure(Op::Compare(_), Flags::NONE)) {
            found.extend([0, 1].map(|truth| terms.int(ty, truth)));
        }
        let args = &terms[term].args;
        found.sort_by_key(|candidate| {
            let is_kin = args.contains(candidate)
                || terms[*candidate]
                    .args
                    .iter()
                    .any(|arg| args.contains(arg) && terms.constant(*arg).is_none());
            (
                !is_kin,
                !matches!(terms[*candidate].kind, Kind::Int(_)),
                std::cmp::Reverse(*candidate),
            )
        });
        found.dedup();
        found.truncate(CANDIDATES);
        found
    }
}

/// The groups of its class that `term` belongs to: the whole, and one for each variable operand.
fn groups_of(terms: &Terms, term: Term) -> impl Iterator<Item = Option<Term>> {
    let variables = terms[term].args.iter().filter(|&&arg| terms.constant(arg).is_none());
    variables.copied().map(Some).chain([None])
}
