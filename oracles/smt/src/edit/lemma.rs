//! Proves small lemmas with the solver. A query over whole computations usually times out, while a
//! local one takes a millisecond.
//!
//! So the solver first sees only the terms near the goal, and the rest become free variables. That
//! can lose a proof but cannot give a false one. The variables are numbered in order, so a lemma
//! that recurs on another path or in another attempt is recognized, and is not sent to Z3 twice.

use std::collections::BTreeMap;

use phizz_ir::{Flags, Foreign, Op, Semantics, Type};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::evaluate::Samples;
use super::facts::{Facts, NEARBY};
use super::floats::is_lawful;
use super::solver::{Answer, Question, Solver, cost_of_building};
use super::term::{Certainty, Kind, Node, Term, Terms};

/// The budget for one local question.
const LOCAL_LIMIT: u32 = 200_000;

/// How many samples are tried as counterexamples before Z3 is asked, and how many run at a time.
const SAMPLES: u64 = 24;
const AT_A_TIME: usize = 8;

/// How much a question shows the solver.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    /// Only the terms in which the two sides of a refinement differ, with no facts.
    Difference,
    /// The terms near the goal, and the facts about them.
    Nearby,
    Everything,
}

/// All the terms of a question, and then its facts and its goal.
type Key = (Vec<Node>, Vec<Term>);

/// What came of asking a question.
#[derive(Clone, Copy)]
enum Outcome {
    /// The lemma holds, and its query was last recorded in the attempt with this number.
    Holds {
        attempt: usize,
    },
    Fails,
    /// Z3 gave up at this limit.
    Undecided {
        limit: u32,
    },
}

pub(super) struct Lemmas {
    pub(super) solver: Solver,
    /// Every question of every attempt so far. A repeat costs nothing.
    outcomes: FxHashMap<Key, Outcome>,
    attempt: usize,
}

impl Lemmas {
    pub(super) fn new(solver: Solver) -> Lemmas {
        Lemmas { solver, outcomes: FxHashMap::default(), attempt: 0 }
    }

    /// Ends an attempt at a proof, and returns the queries that it rested on.
    pub(super) fn end_attempt(&mut self) -> String {
        self.attempt += 1;
        self.solver.queries()
    }

    /// Whether `facts` are shown to imply `goal`, looking no further than `reach`.
    pub(super) fn imply(
        &mut self,
        terms: &mut Terms,
        facts: &Facts,
        goal: Term,
        reach: Reach,
    ) -> bool {
        if terms.is_evident(goal)
            || facts.contains(goal)
            || terms.has_floats() && is_lawful(goal, terms)
        {
            let used = if facts.contains(goal) { std::slice::from_ref(&goal) } else { &[] };
            self.solver.keep(terms, &Question::new(used, Some(goal), 0), "unsat");
            return true;
        }
        let mut reaches = [Reach::Difference, Reach::Nearby, Reach::Everything]
            .into_iter()
            .filter(|&tried| tried <= reach);
        reaches.any(|reach| self.solver.left() > 0 && self.ask(terms, facts, goal, reach))
    }

    fn ask(&mut self, terms: &Terms, facts: &Facts, goal: Term, reach: Reach) -> bool {
        let (roots, shown) = match (reach, &terms[goal].args[..]) {
            (Reach::Difference, &[old, new, ..])
                if matches!(terms[goal].kind, Kind::Refines | Kind::Attains) =>
            {
                (vec![goal], difference(terms, [old, new]).into_iter().chain([goal]).collect())
            }
            (Reach::Difference, _) => return false,
            _ => {
                let mut roots = facts.related(terms, goal, reach == Reach::Nearby);
                roots.push(goal);
                let depth = if reach == Reach::Nearby { NEARBY } else { usize::MAX };
                let mut shown = terms.below(roots.iter().copied(), depth);
                if terms.has_floats() {
                    adjust_for_floats(&mut shown, terms, goal, reach);
                }
                (roots, shown)
            }
        };
        let (terms, roots) = abstracted(terms, &roots, &shown);
        self.solver.spend(shown.len());
        // A local question gets its full limit even if less budget is left, so that its answer does
        // not depend on when it was asked.
        let limit = if reach == Reach::Everything { self.solver.left() / 2 } else { LOCAL_LIMIT };
        self.holds(&terms, &roots, limit)
    }

    /// Whether the last of `roots` follows from the others. Z3 is asked only if neither an earlier
    /// answer nor a sample tells.
    fn holds(&mut self, terms: &Terms, roots: &[Term], limit: u32) -> bool {
        let (&goal, facts) = roots.split_last().expect("the goal comes last");
        let all = terms.reachable(roots.iter().copied(), |_| true);
        let key: Key = (terms.nodes().cloned().collect(), roots.to_vec());
        let question = Question::new(facts, Some(goal), limit);
        let outcome = match self.outcomes.get(&key) {
            Some(&Outcome::Holds { attempt }) => {
                if attempt != self.attempt {
                    self.solver.keep(terms, &question, "unsat");
                }
                Outcome::Holds { attempt: self.attempt }
            }
            Some(Outcome::Fails) => return false,
            Some(&Outcome::Undecided { limit: earlier }) if limit <= earlier => return false,
            _ if cost_of_building(terms, &all) >= limit => return false,
            _ if has_a_counterexample(terms, &all, facts, goal) => Outcome::Fails,
            _ => match self.solver.ask(terms, &question) {
                Answer::Follows => Outcome::Holds { attempt: self.attempt },
                Answer::Fails(_) => Outcome::Fails,
                Answer::Unknown => Outcome::Undecided { limit },
            },
        };
        self.outcomes.insert(key, outcome);
        matches!(outcome, Outcome::Holds { .. })
    }
}

/// Hides from a local question the arithmetic that both sides share. Shows whatever an open choice can change,
/// since a variable must not stand for that.
fn adjust_for_floats(shown: &mut FxHashSet<Term>, terms: &Terms, goal: Term, reach: Reach) {
    let own: FxHashSet<Term> = match (terms[goal].kind, &terms[goal].args[..]) {
        (Kind::Refines | Kind::Attains, &[old, new, ..]) => {
            difference(terms, [old, new]).into_iter().collect()
        }
        _ => FxHashSet::default(),
    };
    if reach == Reach::Nearby {
        shown.retain(|term| !terms.is_inner_step(*term) || own.contains(term));
    }
    if terms[goal].kind == Kind::Attains {
        shown.extend(own);
    }
}

/// Whether some sample disproves the goal. Most guesses are wrong, and samples show that for a
/// thousandth of what Z3 costs.
fn has_a_counterexample(terms: &Terms, all: &[Term], facts: &[Term], goal: Term) -> bool {
    let is_exact = terms.nodes().all(|node| match node.kind {
        Kind::Unset | Kind::Poison => node.ty == Type::Mem,
        Kind::Pure(Op::Foreign(Foreign::IsAligned), Flags::NONE) => true,
        Kind::Valid { .. } | Kind::Accessed { .. } | Kind::Pure(Op::Foreign(_), Flags::NONE) => {
            terms.semantics != Semantics::Llvm
        }
        _ => true,
    });
    is_exact
        && (0..SAMPLES).step_by(AT_A_TIME).map(Samples::<AT_A_TIME>::new).any(|mut samples| {
            samples.assume(terms, facts);
            (0..AT_A_TIME).any(|nth| {
                samples.value(terms, goal)[nth] == 0
                    && facts.iter().all(|&fact| samples.value(terms, fact)[nth] == 1)
                    && !all.iter().any(|&term| samples.is_poison(terms, term, nth))
            })
        })
}

/// The operations that are below one of `roots` and not below the other. The walk takes the newest
/// term first, so it can stop once all that remain are shared, however deep those are.
fn difference(terms: &Terms, roots: [Term; 2]) -> Vec<Term> {
    const BOTH: u8 = 0b11;
    // Each pending term has one bit for each root that it is below.
    let mut pending: BTreeMap<Term, u8> = roots.into_iter().zip([0b01, 0b10]).collect();
    let (mut found, mut unshared) = (Vec::new(), pending.len());
    while unshared > 0
        && let Some((term, sides)) = pending.pop_last()
    {
        if sides != BOTH {
            unshared -= 1;
            found.push(term);
        }
        for &arg in terms[term].args.iter().filter(|&&arg| !terms[arg].args.is_empty()) {
            let marks = pending.entry(arg).or_insert(0);
            unshared -= usize::from(!matches!(*marks, 0 | BOTH));
            *marks |= sides;
            unshared += usize::from(*marks != BOTH);
        }
    }
    found
}

/// Copies `roots` into a new table, with a variable for each term that is neither `shown` nor constant.
fn abstracted(terms: &Terms, roots: &[Term], shown: &FxHashSet<Term>) -> (Terms, Vec<Term>) {
    let is_open = |term: Term| {
        terms.constant(term).is_none() && (shown.contains(&term) || terms.place(term).is_some())
    };
    let (mut small, mut images) = (Terms::new(terms.semantics), FxHashMap::<Term, Term>::default());
    for term in terms.reachable(roots.iter().copied(), is_open) {
        let Node { kind, ty, ref args } = terms[term];
        let is_literal = matches!(kind, Kind::Unset | Kind::Poison | Kind::Address(_));
        let image = if let Some(bits) = terms.constant(term) {
            small.int(ty, bits)
        } else if is_literal || is_open(term) && !args.is_empty() {
            small.make(
                kind,
                ty,
                &args.iter().map(|arg| images[arg]).collect::<SmallVec<[Term; 3]>>(),
            )
        } else {
            small.variable(ty, if ty == Type::Mem { Certainty::Any } else { terms.certainty(term) })
        };
        images.insert(term, image);
    }
    (small, roots.iter().map(|root| images[root]).collect())
}
