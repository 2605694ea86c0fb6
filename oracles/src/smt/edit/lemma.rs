//! Small questions for the solver. A query over whole computations mostly times out, and a local one
//! takes a millisecond.
//!
//! So only the terms near the goal are shown, and the rest become free variables. That can lose a
//! proof and never gains one. The variables are numbered in order, so a lemma met again, on another
//! path or another trip, is the same term and is not proved twice.

use phizz_ir::Type;
use rustc_hash::{FxHashMap, FxHashSet};

use super::solver::{Answer, Question, Solver};
use super::term::{Kind, Term, Terms};

/// How far below the goal, and below a fact, a nearby term is.
const NEARBY: usize = 4;
/// What a local question may cost.
const LOCAL_LIMIT: u32 = 200_000;

/// How much a question shows the solver.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    /// What sets the two sides of a refinement apart, and no fact.
    Difference,
    /// The terms near the goal, and the facts about them.
    Nearby,
    Everything,
}

pub(super) struct Lemmas<'a> {
    pub(super) solver: &'a mut Solver,
    answers: FxHashMap<(Vec<Term>, Option<Term>), bool>,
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
            self.solver.note(
                terms,
                if facts.contains(&goal) { std::slice::from_ref(&goal) } else { &[] },
                Some(goal),
            );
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
        let mut roots =
            abstracted(terms, &facts.into_iter().chain([goal]).collect::<Vec<_>>(), &shown);
        let goal = roots.pop();
        let limit = if reach == Reach::Everything { self.solver.left() / 2 } else { LOCAL_LIMIT };
        *self.answers.entry((roots, goal)).or_insert_with_key(|(facts, _)| {
            matches!(
                self.solver.ask(terms, &Question { facts, goal, variables: &[], limit }),
                Answer::Follows
            )
        })
    }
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

/// The facts that share a term with `goal`, and the terms to show of them all.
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
            && (!matches!(terms[*fact].kind, Kind::Valid(_))
                || matches!(terms[goal].kind, Kind::Valid(_)));
        // A goal that is plainly false can follow only from facts that contradict each other.
        is_useful && (near.is_empty() || !below(terms, [*fact], depth).is_disjoint(&near))
    };
    let facts: Vec<Term> = facts.iter().copied().filter(is_related).collect();
    let shown = below(terms, facts.iter().copied().chain([goal]), depth);
    (facts, shown)
}

/// `roots`, with a variable for each term that is neither `shown` nor constant.
fn abstracted(terms: &mut Terms, roots: &[Term], shown: &FxHashSet<Term>) -> Vec<Term> {
    let is_open = |terms: &Terms, term: Term| {
        terms.constant(term).is_none() && (shown.contains(&term) || terms.place(term).is_some())
    };
    let mut images: FxHashMap<Term, Term> = FxHashMap::default();
    // Counting down keeps clear of the variables that the proof itself makes.
    let mut numbers = (0..u32::MAX).rev();
    for term in terms.reachable(roots.iter().copied(), |term| is_open(terms, term)) {
        let (kind, ty) = (terms[term].kind, terms[term].ty);
        let is_literal = matches!(kind, Kind::Unset | Kind::Poison | Kind::Address(_));
        let image = if let Some(bits) = terms.constant(term) {
            terms.int(ty, bits)
        } else if is_literal || is_open(terms, term) && !terms[term].args.is_empty() {
            terms.rebuild(term, |arg| images[&arg])
        } else {
            let is_known = ty != Type::Mem && terms.is_known(term);
            terms.make(Kind::Variable { number: numbers.next().unwrap_or(0), is_known }, ty, &[])
        };
        images.insert(term, image);
    }
    roots.iter().map(|root| images[root]).collect()
}
