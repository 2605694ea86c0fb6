//! Puts questions to Z3, within one budget, and keeps them if asked to.

use std::fmt::Write;

use phizz_ir::{Binary, Op};
use z3::ast::{Ast, BV, Bool};
use z3::{Params, SatResult, StatisticsValue};

use super::encode::Encoder;
use super::term::{Kind, Term, Terms};
use crate::smt::Budget;

/// What a fresh context costs. How far a budget goes depends on what a context has seen, so only a
/// fresh one repeats its verdict.
const COST_OF_A_QUERY: u32 = 3_000;

#[derive(Clone)]
pub(super) enum Answer {
    /// The facts imply the goal.
    Follows,
    /// They do not, with these values for the variables asked about.
    Fails(Vec<u128>),
    Unknown,
}

pub(super) struct Question<'a> {
    pub(super) facts: &'a [Term],
    /// With no goal, the question is whether the facts are contradictory.
    pub(super) goal: Option<Term>,
    pub(super) variables: &'a [Term],
    /// The most of the budget that it may take.
    pub(super) limit: u32,
}

pub(super) struct Solver {
    left: u32,

    queries: Option<String>,
}

impl Solver {
    pub(super) fn new(budget: Budget, keep_queries: bool) -> Solver {
        Solver { left: budget.0, queries: keep_queries.then(String::new) }
    }

    pub(super) fn left(&self) -> u32 {
        self.left
    }

    pub(super) fn refill(&mut self, budget: Budget) {
        self.left = budget.0;
    }

    /// Charges for work done outside Z3.
    pub(super) fn spend(&mut self, units: usize) {
        self.left = self.left.saturating_sub(units.try_into().unwrap_or(u32::MAX));
    }

    /// The queries since the last time that they were taken.
    pub(super) fn queries(&mut self) -> String {
        self.queries.as_mut().map(std::mem::take).unwrap_or_default()
    }

    pub(super) fn ask(&mut self, terms: &Terms, question: &Question<'_>) -> Answer {
        let (answer, cost) =
            solve(terms, &Question { limit: question.limit.min(self.left), ..*question });
        self.account(terms, question, &answer, cost);
        answer
    }

    /// Charges for an answer, and keeps its query if the verdict rests on it.
    pub(super) fn account(
        &mut self,
        terms: &Terms,
        question: &Question<'_>,
        answer: &Answer,
        cost: u32,
    ) {
        self.spend(cost as usize);
        match answer {
            Answer::Follows => self.keep(terms, question.facts, question.goal, "unsat"),
            Answer::Fails(_) if !question.variables.is_empty() => {
                self.keep(terms, question.facts, question.goal, "sat")
            }
            _ => {}
        }
    }

    pub(super) fn keep(&mut self, terms: &Terms, facts: &[Term], goal: Option<Term>, status: &str) {
        if let Some(queries) = &mut self.queries {
            let solver = z3::Solver::new();
            solver.assert(refutation(
                &Encoder::new(terms, facts.iter().copied().chain(goal)),
                facts,
                goal,
            ));
            let _ = writeln!(queries, "(set-info :status {status})\n{solver}(check-sat)\n(reset)");
        }
    }
}

/// The answer and its cost, both of which follow from the question alone.
pub(super) fn solve(terms: &Terms, question: &Question<'_>) -> (Answer, u32) {
    let roots = || question.facts.iter().copied().chain(question.goal);
    let all = terms.reachable(roots(), |_| true);
    let building = all
        .iter()
        .fold(COST_OF_A_QUERY, |sum, &term| sum.saturating_add(cost_of_building(terms, term)));
    if building >= question.limit {
        return (Answer::Unknown, all.len() as u32);
    }
    z3::with_z3_config(&z3::Config::new(), || {
        let encoder = Encoder::new(terms, roots());
        let formula = refutation(&encoder, question.facts, question.goal).simplify();
        if formula.as_bool() == Some(false) {
            return (Answer::Follows, building);
        }
        let (answer, searching) =
            search(&formula, &encoder, question.variables, question.limit - building);
        (answer, building.saturating_add(searching))
    })
}

/// Z3 hardly counts the circuits that it builds, which for some terms dwarf its search.
fn cost_of_building(terms: &Terms, term: Term) -> u32 {
    let (node, width) = (&terms[term], terms[term].ty.width());
    match node.kind {
        Kind::Pure(Op::Divide(_)) => 8 * width * width,
        Kind::Pure(Op::Binary(Binary::Mul)) => 2 * width * width,
        Kind::Load | Kind::Byte => {
            let writes = std::iter::successors(Some(node.args[0]), |&memory| {
                terms[memory].args.first().copied()
            });
            (writes.count() as u32).saturating_mul(40 * width)
        }
        _ => 20 + 2 * width,
    }
}

fn search(formula: &Bool, encoder: &Encoder<'_>, variables: &[Term], limit: u32) -> (Answer, u32) {
    // Z3's own choice of tactics spends longer weighing up a small query than these take to settle it.
    let tactics =
        ["solve-eqs", "ackermannize_bv", "simplify", "bit-blast", "smt"].map(z3::Tactic::new);
    let solver =
        tactics.iter().fold(z3::Tactic::new("simplify"), |all, next| all.and_then(next)).solver();
    let mut params = Params::new();
    params.set_u32("rlimit", limit);

    solver.set_params(&params);
    solver.assert(formula);
    let answer = match (solver.check(), variables) {
        (SatResult::Unsat, _) => Answer::Follows,
        (SatResult::Sat, []) => Answer::Fails(Vec::new()),
        (SatResult::Sat, _) if let Some(model) = solver.get_model() => {
            let word = |bits: BV| {
                u128::from(model.eval(&bits, true).and_then(|bits| bits.as_u64()).unwrap_or(0))
            };
            let value = |bits: &BV| {
                let wide = bits.zero_ext(128);
                word(wide.extract(127, 64)) << 64 | word(wide.extract(63, 0))
            };
            Answer::Fails(
                variables.iter().map(|&term| encoder.bits(term).map_or(0, value)).collect(),
            )
        }
        _ => Answer::Unknown,
    };
    match solver.get_statistics().value("rlimit count") {
        Some(StatisticsValue::UInt(count)) => (answer, count),
        _ => (answer, limit),
    }
}

/// That the facts hold and the goal does not.
fn refutation(encoder: &Encoder<'_>, facts: &[Term], goal: Option<Term>) -> Bool {
    let facts = facts.iter().map(|&fact| encoder.holds(fact));
    Bool::and(&facts.chain(goal.map(|goal| encoder.holds(goal).not())).collect::<Vec<_>>())
}
