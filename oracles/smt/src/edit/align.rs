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
//! only while nothing has rested on that choice. The same goes for its [choices about floats](super::floats).

use phizz_ir::{Flags, Op, Semantics, Type, Unary};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::aliases::Aliases;
use super::bounds::Bounds;
use super::conditions::without_negations;
use super::evaluate::{Samples, without_freedom};
use super::floats::{Freedom, OpenChoices, Step, attainment};
use super::kin::Kin;
use super::lemma::Reach;
use super::term::{Kind, Term, Terms};

const SAMPLES: usize = 12;
/// How many terms that agree on every sample are put to the solver.
const CANDIDATES: usize = 3;
/// How many writes a sampled load looks back through. A local lemma cannot afford more.
const HORIZON: u32 = 160;

/// The variables of the choices that the original may still make.
pub(super) struct Choices {
    pub(super) freezes: Vec<Term>,
    pub(super) floats: OpenChoices,
}

/// The ways to find a match that only some attempts use.
#[derive(Clone, Copy, Default)]
pub(super) struct Means {
    pub(super) intervals: bool,
    pub(super) substitutions: bool,
    /// Replace a number by a simpler one even if the edit does not hold that. It is a mistake where the edit has only
    /// put the computation off.
    pub(super) simplifies: bool,
}

/// Maps each subterm of `old`, the original's terms, and of `facts`, to a term that refines it, taken
/// from the edit's terms `new` where possible. `hints` gives the candidate to try first.
pub(super) fn align(
    aliases: &mut Aliases<'_>,
    [old, new]: [&[Term]; 2],
    hints: &FxHashMap<Term, Term>,
    choices: &mut Choices,
    means: Means,
) -> FxHashMap<Term, Term> {
    let (terms, (lemmas, facts)) = aliases.parts();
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
        if means.intervals { fixed_by(terms, facts.all(), &ours) } else { FxHashMap::default() };
    let [mut guesser, mut tame]: [Option<Guesser>; 2] = [None, None];
    let mut images: FxHashMap<Term, Term> = FxHashMap::default();
    let mut answers: Option<FxHashMap<Term, Term>> = None;
    let (mut loads, mut failed): (Option<Loads>, FxHashSet<Term>) = Default::default();
    let mut kin: Option<Kin> = None;
    for term in ours {
        let (terms, _) = aliases.parts();
        let rebuilt = match (terms[term].kind, &terms[term].args[..]) {
            (Kind::Freeze, [_, choice]) if !choices.freezes.contains(choice) => term,
            _ => terms.rebuild(term, |arg| *images.get(&arg).unwrap_or(&arg)),
        };
        let rebuilt = match terms[rebuilt].kind {
            Kind::Load if !is_theirs.contains(&rebuilt) => {
                let loads = loads.get_or_insert_with(|| loads_among(&theirs, terms));
                same_load(aliases, rebuilt, loads)
            }
            _ => rebuilt,
        };
        let (terms, (lemmas, facts)) = aliases.parts();
        let mut image = rebuilt;
        let hint = hints.get(&term).copied().filter(|&hint| hint != rebuilt);
        if let Some((question, wish)) = terms.split_choice(rebuilt)
            && choices.floats.contains(wish)
            && let Some(&answer) =
                answers.get_or_insert_with(|| by_question(&theirs, terms)).get(&question)
        {
            let is_answer =
                |&hint: &Term| terms.split_choice(hint).is_some_and(|it| it.0 == question);
            images.insert(term, hint.filter(is_answer).unwrap_or(answer));
            choices.floats.close(&[wish]);
            continue;
        }
        if let (Kind::Float(Step::Choice(Freedom::Other(None))), &[first, second, wish]) =
            (terms[rebuilt].kind, &terms[rebuilt].args[..])
            && choices.floats.contains(wish)
            && let Some(way) = [second, first].into_iter().find(|way| is_theirs.contains(way))
        {
            images.insert(term, way);
            choices.floats.close(&[wish]);
            continue;
        }
        let is_only_stated = held.as_ref().is_some_and(|held| held.binary_search(&term).is_err());
        // A branch looks through a `not`.
        let is_negation = terms[rebuilt].kind == Kind::Pure(Op::Unary(Unary::Not), Flags::NONE)
            && is_theirs.contains(&terms[rebuilt].args[0])
            && hint.is_none();
        let is_idle =
            terms[term].ty == Type::I1 && (is_only_stated || held.is_some() && is_negation);
        let is_sought = (hint.is_some() || !is_theirs.contains(&rebuilt))
            && terms[term].ty != Type::Mem
            && !is_idle
            && (hint.is_some() || !terms[rebuilt].args.is_empty())
            && !terms.is_inner_step(term);
        let literal = fixed.get(&term).map(|&bits| terms.int(terms[term].ty, bits));
        if let Some(literal) = literal.filter(|literal| {
            is_sought && is_theirs.contains(literal) && hint.is_none_or(|hint| hint == *literal)
        }) {
            image = literal;
        } else if is_sought {
            let guesser =
                guesser.get_or_insert_with(|| Guesser::new(terms, &theirs, facts.all(), false));
            let hint = hint.filter(|&hint| {
                guesser.signature(terms, hint) == guesser.signature(terms, rebuilt)
            });
            let mut others = if is_theirs.contains(&rebuilt) {
                Vec::new()
            } else {
                guesser.like(terms, rebuilt, means.simplifies)
            };
            // To fold a constant for no reason would lose the shape of a loop's first trip.
            let may_simplify = terms.constant(rebuilt).is_none()
                && (means.simplifies || terms[term].ty == Type::I1);
            others.retain(|other| may_simplify || is_theirs.contains(other));
            // Nor may a loop's test be taken for a constant because its first trips agree.
            others.retain(|&it| {
                !terms.counts(rebuilt) || terms[it].ty != Type::I1 || terms.constant(it).is_none()
            });
            let (_, values) = guesser.signature(terms, rebuilt);
            let (is_dull, mut has_failed) = (values.iter().all(|&value| value == values[0]), false);
            let is_confirmed = |&candidate: &Term| {
                if is_only_stated && terms[candidate].args.is_empty() {
                    return false;
                }
                let (goal, made) = attainment([rebuilt, candidate], &choices.floats, terms);
                // A value that seldom changes looks like any other such, and samples seldom make a write meet a load. No
                // match is likely above a failed one.
                let is_unlikely = is_dull
                    && !(is_about_floats(rebuilt, terms) && terms.constant(candidate).is_some())
                    || terms[rebuilt].kind == Kind::Load
                    || terms[rebuilt].args.iter().any(|arg| failed.contains(arg));
                let holds = lemmas.imply(
                    terms,
                    facts,
                    goal,
                    if is_unlikely { Reach::Glance } else { Reach::Nearby },
                );
                has_failed |=
                    !holds && is_theirs.contains(&candidate) && terms.constant(candidate).is_none();
                choices.floats.close(if holds { &made } else { &[] });
                holds
            };
            image = hint.into_iter().chain(others).find(is_confirmed).unwrap_or(rebuilt);
            // A match that rests on a flag or a fact shows only in samples that keep to those.
            if image == rebuilt
                && !is_theirs.contains(&rebuilt)
                && terms[term].ty != Type::I1
                && (held.is_some() || means.intervals)
            {
                let tame =
                    tame.get_or_insert_with(|| Guesser::new(terms, &theirs, facts.all(), true));
                let mut others = tame.like(terms, rebuilt, true);
                others
                    .retain(|other| is_theirs.contains(other) && terms.constant(*other).is_none());
                let is_confirmed = |&candidate: &Term| {
                    let goal = terms.fact(Kind::Refines, &[rebuilt, candidate]);
                    lemmas.imply(terms, facts, goal, Reach::Glance)
                };
                image = others.into_iter().find(is_confirmed).unwrap_or(rebuilt);
            }
            if image == rebuilt && !is_theirs.contains(&rebuilt) {
                let kin = kin.get_or_insert_with(|| Kin::among(&theirs, facts, terms));
                image = kin
                    .refinement(rebuilt, means.substitutions, terms, lemmas, facts)
                    .unwrap_or(rebuilt);
            }
            failed.extend(
                (has_failed && image == rebuilt && !is_theirs.contains(&rebuilt))
                    .then_some(rebuilt),
            );
        }
        images.insert(term, image);
    }
    images
}

fn is_about_floats(term: Term, terms: &Terms) -> bool {
    matches!(terms[term].kind, Kind::Float(_))
}

/// Loads, by their address and type.
type Loads = FxHashMap<(Term, Type), Vec<Term>>;

fn loads_among(all: &[Term], terms: &Terms) -> Loads {
    let mut loads = Loads::default();
    for &load in all.iter().rev().filter(|&&term| terms[term].kind == Kind::Load) {
        loads.entry((terms[load].args[1], terms[load].ty)).or_default().push(load);
    }
    loads
}

/// One of the edit's `loads` that gives the same as `load`, or else the simplest term that does.
fn same_load(aliases: &mut Aliases<'_>, load: Term, loads: &Loads) -> Term {
    let (memory, address, ty) =
        (aliases.terms[load].args[0], aliases.terms[load].args[1], aliases.terms[load].ty);
    let mut alike = loads.get(&(address, ty)).into_iter().flatten().take(CANDIDATES).copied();
    alike
        .find(|&other| aliases.agree([load, other]))
        .unwrap_or_else(|| aliases.recall(memory, address, ty))
}

/// The choices about floats among `all`, each under its [question](Terms::split_choice).
fn by_question(all: &[Term], terms: &mut Terms) -> FxHashMap<Term, Term> {
    all.iter().filter_map(|&term| Some((terms.split_choice(term)?.0, term))).collect()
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
    fn new(terms: &Terms, candidates: &[Term], facts: &[Term], is_tame: bool) -> Guesser {
        let mut samples = Samples::new(0);
        (samples.horizon, samples.is_tame) = (HORIZON, is_tame);
        for &fact in facts {
            if let Kind::Is(bits) = terms[fact].kind {
                samples.suppose(terms, terms[fact].args[0], bits);
            }
        }
        // A variable that equals a computed value goes last, so that it gets what the rest have come to.
        for kind in [Kind::Within, Kind::Is(1)] {
            samples.assume(
                terms,
                &Vec::from_iter(facts.iter().copied().filter(|&fact| terms[fact].kind == kind)),
            );
        }
        let mut guesser =
            Guesser { samples, classes: FxHashMap::default(), members: FxHashMap::default() };
        let is_value = |&&term: &&Term| terms[term].ty != Type::Mem && !terms.is_inner_step(term);
        for &term in candidates.iter().filter(is_value) {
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
        let ty = terms[term].ty;
        (ty, self.samples.value(terms, term).map(|bits| without_freedom(ty, bits)))
    }

    /// The likeliest matches for `term`: those that share an operand, then literals, then the newest. Unless it
    /// `simplifies`, the operands themselves and the literals come last.
    fn like(&mut self, terms: &mut Terms, term: Term, simplifies: bool) -> Vec<Term> {
        let signature = self.signature(terms, term);
        let mut found: Vec<Term> = Vec::new();
        if let Some(&class) = self.classes.get(&signature) {
            let groups =
                groups_of(terms, term).filter_map(|operand| self.members.get(&(class, operand)));
            found.extend(groups.flat_map(|members| members.iter().rev().take(CANDIDATES)));
        }
        let (ty, values) = signature;
        // To make a float its own operand would spend a choice that is needed to match the edit.
        for &arg in terms[term].args.iter().filter(|_| !is_about_floats(term, terms)) {
            found.extend(
                (terms[arg].ty == ty && self.signature(terms, arg) == signature).then_some(arg),
            );
        }
        // A branch looks through a `not`, so the opposite of one of the edit's conditions will do.
        if ty == Type::I1
            && let Some(&class) = self.classes.get(&(ty, values.map(|bit| bit ^ 1)))
        {
            let groups =
                groups_of(terms, term).filter_map(|operand| self.members.get(&(class, operand)));
            for opposite in Vec::from_iter(groups.filter_map(|members| members.last().copied())) {
                if terms.constant(opposite).is_none() {
                    found.push(terms.make(
                        Kind::Pure(Op::Unary(Unary::Not), Flags::NONE),
                        ty,
                        &[opposite],
                    ));
                }
            }
        }
        found.retain(|&candidate| candidate != term);
        if values.iter().all(|&value| value == values[0]) && (ty != Type::Ptr || values[0] == 0) {
            let bits = self.samples.value(terms, term)[0];
            found.push(terms.int(ty, bits));
        }
        // Few samples satisfy the facts, so a comparison that the facts decide may not look constant.
        if found.is_empty() && matches!(terms[term].kind, Kind::Pure(Op::Compare(_), Flags::NONE)) {
            found.extend([0, 1].map(|truth| terms.int(ty, truth)));
        }
        let args = &terms[term].args;
        found.sort_by_key(|candidate| {
            let is_kin = args.contains(candidate)
                || terms[without_negations(*candidate, terms).0]
                    .args
                    .iter()
                    .any(|arg| args.contains(arg) && terms.constant(*arg).is_none());
            let is_literal = matches!(terms[*candidate].kind, Kind::Int(_));
            (
                !differ_in_flags(term, *candidate, terms),
                (!simplifies).then(|| (is_literal, args.contains(candidate))),
                !is_kin,
                !is_literal,
                std::cmp::Reverse(*candidate),
            )
        });
        found.dedup();
        found.truncate(CANDIDATES);
        found
    }
}

/// Whether the two are one operation on the same operands.
fn differ_in_flags(a: Term, b: Term, terms: &Terms) -> bool {
    matches!((terms[a].kind, terms[b].kind), (Kind::Pure(a, _), Kind::Pure(b, _)) if a == b)
        && terms[a].args == terms[b].args
}

/// The groups of its class that `term` belongs to: the whole, and one for each variable operand.
fn groups_of(terms: &Terms, term: Term) -> impl Iterator<Item = Option<Term>> {
    let variables = terms[term].args.iter().filter(|&&arg| terms.constant(arg).is_none());
    variables.copied().map(Some).chain([None])
}
