//! Proves small lemmas. A query over whole computations usually times out, while a
//! local one takes a millisecond.
//!
//! So each goal is put in several [views](question), from the narrowest up. Most are settled by samples or by a
//! [quick decision](super::decide), and Z3 gets only those that remain.

mod question;

use question::{Key, Lemma, View, abstracted};
use rustc_hash::FxHashMap;

use super::decide::{Decision, decide};
use super::facts::Facts;
use super::floats::is_lawful;
use super::solver::{Answer, Question, Solver, cost_of_building};
use super::term::{Term, Terms};

/// The most and the least budget for one local question.
const LOCAL_LIMIT: u32 = 200_000;
const LEAST_LIMIT: u32 = 30_000;

/// A guess that has cost this much without facts is given up.
const HARD: u32 = 2_500;

/// How many samples are tried as counterexamples at first, and how many before Z3 is asked.
const FIRST_SAMPLES: u64 = 16;
const SAMPLES: u64 = 160;
/// What all the samples cost, for each term.
const COST_OF_SAMPLES: usize = 8;

/// How hard a goal is tried.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    /// Look only at the terms in which the two sides of a refinement differ, with no facts.
    Difference,
    /// Also look at the terms near the goal, and at the facts about them.
    Glance,
    /// Also give the difference to Z3.
    Nearby,
    Everything,
}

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
            if self.solver.keeps_queries() {
                let (plain, images) = abstracted(terms, &[goal], &terms.below([goal], usize::MAX));
                let used = Vec::from_iter(facts.contains(goal).then_some(images[&goal]));
                self.solver.keep(&plain, &Question::new(&used, Some(images[&goal]), 0), "unsat");
            }
            return true;
        }
        // Z3 is asked only once no view has given a quick answer.
        let (mut open, left) = (Vec::new(), self.solver.left());
        for view in View::ALL.into_iter().filter(|view| view.reach() <= reach) {
            let is_hopeless = reach < Reach::Everything
                && view > View::Bounded
                && left - self.solver.left() > HARD;
            if self.solver.left() > 0
                && !is_hopeless
                && let Some(lemma) = Lemma::new(terms, facts, goal, view)
            {
                self.solver.spend(lemma.all.len());
                match self.consider(&lemma) {
                    Outcome::Holds { .. } => return true,
                    Outcome::Undecided { limit } if view.suits_z3(reach, goal, terms) => {
                        open.push((view, lemma, limit))
                    }
                    _ => {}
                }
            }
        }
        open.into_iter().any(|(view, lemma, earlier)| {
            let limit = match view {
                View::Whole => self.solver.left() / 2,
                _ if reach == Reach::Everything => {
                    self.solver.left().clamp(LEAST_LIMIT, LOCAL_LIMIT)
                }
                // A wrong guess must leave enough for the right one.
                _ => (self.solver.left() / 8).clamp(LEAST_LIMIT, LOCAL_LIMIT),
            };
            self.solver.left() > 0 && limit > earlier && self.solve(&lemma, limit)
        })
    }

    /// What an earlier answer, a sample or a [quick decision](decide) tells of `lemma`.
    fn consider(&mut self, lemma: &Lemma) -> Outcome {
        let Lemma { terms, all, facts, goal } = lemma;
        let key = lemma.key();
        let earlier = self.outcomes.get(&key).copied();
        let outcome = earlier.unwrap_or_else(|| {
            if lemma.has_a_counterexample(0..FIRST_SAMPLES) {
                return Outcome::Fails;
            }
            let (decision, cost) = decide(terms, all, facts, *goal);
            self.solver.spend(cost);
            match decision {
                Decision::Holds => Outcome::Holds { attempt: usize::MAX },
                Decision::Fails => Outcome::Fails,
                Decision::Unsure => Outcome::Undecided { limit: 0 },
            }
        });
        let outcome = match outcome {
            Outcome::Holds { attempt } if attempt != self.attempt => {
                self.solver.keep(terms, &Question::new(facts, Some(*goal), 0), "unsat");
                Outcome::Holds { attempt: self.attempt }
            }
            _ => outcome,
        };
        self.outcomes.insert(key, outcome);
        outcome
    }

    /// Whether Z3 proves `lemma` within `limit`.
    fn solve(&mut self, lemma: &Lemma, limit: u32) -> bool {
        let Lemma { terms, all, facts, goal } = lemma;
        if cost_of_building(terms, all) >= limit {
            return false;
        }
        self.solver.spend(all.len() * COST_OF_SAMPLES);
        if lemma.has_a_counterexample(FIRST_SAMPLES..SAMPLES) {
            self.outcomes.insert(lemma.key(), Outcome::Fails);
            return false;
        }
        let outcome = match self.solver.ask(terms, &Question::new(facts, Some(*goal), limit)) {
            Answer::Follows => Outcome::Holds { attempt: self.attempt },
            Answer::Fails(_) => Outcome::Fails,
            Answer::Unknown => Outcome::Undecided { limit },
        };
        self.outcomes.insert(lemma.key(), outcome);
        matches!(outcome, Outcome::Holds { .. })
    }
}
