//! Proves small lemmas with the solver. A query over whole computations usually times out, while a
//! local one takes a millisecond.
//!
//! So the solver first sees only the terms near the goal, and the rest become free variables. That
//! can lose a proof but cannot give a false one. The variables are numbered in order, so a lemma
//! that recurs on another path or in another attempt is recognized, and is not sent to Z3 twice.

use phizz_ir::{Op, Semantics, Type};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::evaluate::Samples;
use super::solver::{Answer, Key, Question, Solver};
use super::term::{Certainty, Kind, Node, Term, Terms};

/// How many levels of operands below the goal or a fact count as nearby.
const NEARBY: usize = 4;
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

pub(super) struct Lemmas<'a> {
    pub(super) solver: &'a mut Solver,
    /// Cached answers, keyed by the question and by whether it shows everything. A repeat within
    /// one attempt is free. In a later attempt the solver remembers a local answer, but charges for
    /// it and records its query again, since that proof rests on it too.
    answers: FxHashMap<(Key, bool), bool>,
}

impl<'a> Lemmas<'a> {
    pub(super) fn new(solver: &'a mut Solver) -> Lemmas<'a> {
        Lemmas { solver, answers: FxHashMap::default() }
    }

    /// Whether `facts` are shown to imply `goal`, looking no further than `reach`.
    pub(super) fn imply(
        &mut self,
        terms: &mut Terms,
        facts: &[Term],
        goal: Term,
        reach: Reach,
    ) -> bool {
        if terms.constant(goal) == Some(1) || facts.contains(&goal) {
            let used = if facts.contains(&goal) { std::slice::from_ref(&goal) } else { &[] };
            self.solver.keep(terms, used, Some(goal), "unsat");
            return true;
        }
        let mut reaches = [Reach::Difference, Reach::Nearby, Reach::Everything]
            .into_iter()
            .filter(|&tried| tried <= reach);
        reaches.any(|reach| self.solver.left() > 0 && self.ask(terms, facts, goal, reach))
    }

    fn ask(&mut self, terms: &mut Terms, facts: &[Term], goal: Term, reach: Reach) -> bool {
        let (facts, shown) = match (reach, &terms[goal].args[..]) {
            (Reach::Difference, &[old, new]) if terms[goal].kind == Kind::Refines => {
                let [old, new] = [old, new].map(|root| below(terms, [root], usize::MAX));
                (Vec::new(), old.symmetric_difference(&new).copied().chain([goal]).collect())
            }
            (Reach::Difference, _) => return false,
            _ => related(
                terms,
                facts,
                goal,
                if reach == Reach::Nearby { NEARBY } else { usize::MAX },
            ),
        };
        let (terms, roots) =
            abstracted(terms, &facts.into_iter().chain([goal]).collect::<Vec<_>>(), &shown);
        self.solver.spend(shown.len());
        let key: Key = (terms.nodes().cloned().collect(), roots);
        *self.answers.entry((key, reach == Reach::Everything)).or_insert_with_key(
            |(key, is_global)| {
                let (&goal, facts) = key.1.split_last().expect("the goal comes last");
                if has_a_counterexample(&terms, facts, goal) {
                    return false;
                }
                let question =
                    Question { facts, goal: Some(goal), variables: &[], limit: LOCAL_LIMIT };
                let answer = if *is_global {
                    self.solver.ask(&terms, &Question { limit: self.solver.left() / 2, ..question })
                } else {
                    self.solver.ask_once(key, &terms, &question)
                };
                matches!(answer, Answer::Follows)
            },
        )
    }
}

/// Whether some sample disproves the goal. Most guesses are wrong, and samples show that for a
/// thousandth of what Z3 costs.
fn has_a_counterexample(terms: &Terms, facts: &[Term], goal: Term) -> bool {
    let is_exact = terms.nodes().all(|node| match node.kind {
        Kind::Unset | Kind::Poison => node.ty == Type::Mem,
        Kind::Valid { .. } | Kind::Pure(Op::Foreign(_)) => terms.semantics != Semantics::Llvm,
        _ => true,
    });
    let all = terms.reachable(facts.iter().copied().chain([goal]), |_| true);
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

/// The terms that are fewer than `depth` steps below `roots`.
fn below(terms: &Terms, roots: impl IntoIterator<Item = Term>, depth: usize) -> FxHashSet<Term> {
    let (mut found, mut layer) = (FxHashSet::default(), Vec::from_iter(roots));
    for _ in 0..depth {
        layer.retain(|&term| found.insert(term));
        layer = layer.iter().flat_map(|&term| &terms[term].args).copied().collect();
        if layer.is_empty() {
            break;
        }
    }
    found
}

/// Selects the facts that share a term with `goal`, and the terms within `depth` of them or of it.
fn related(
    terms: &Terms,
    facts: &[Term],
    goal: Term,
    depth: usize,
) -> (Vec<Term>, FxHashSet<Term>) {
    let mut near = below(terms, [goal], depth.saturating_add(1));
    near.retain(|&term| terms.constant(term).is_none());
    let is_related = |fact: &Term| {
        let is_useful = terms.constant(*fact) != Some(1)
            && (!matches!(terms[*fact].kind, Kind::Valid { .. })
                || matches!(terms[goal].kind, Kind::Valid { .. })
                || terms.semantics == Semantics::Llvm);
        // A goal that is plainly false can follow only from facts that contradict each other.
        is_useful && (near.is_empty() || !below(terms, [*fact], depth).is_disjoint(&near))
    };
    let facts: Vec<Term> = facts.iter().copied().filter(is_related).collect();
    let shown = below(terms, facts.iter().copied().chain([goal]), depth);
    (facts, shown)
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
