//! Puts questions to Z3, within one budget, and keeps them if asked to.

use std::fmt::Write;

use z3::ast::{Ast, BV, Bool};
use z3::{Params, SatResult, StatisticsValue};

use super::encode::Encoder;
use super::term::{Term, Terms};
use crate::smt::Budget;

/// What building a query costs for each term, since Z3 counts only its search.
const COST_OF_A_TERM: u32 = 50;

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
    /// Z3's running count, as last seen.
    counted: u32,
    queries: Option<String>,
}

impl Solver {
    pub(super) fn new(budget: Budget, keep_queries: bool) -> Solver {
        Solver { left: budget.0, counted: 0, queries: keep_queries.then(String::new) }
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
        let roots = || question.facts.iter().copied().chain(question.goal);
        self.spend(terms.reachable(roots(), |_| true).len() * COST_OF_A_TERM as usize);
        if self.left == 0 {
            return Answer::Unknown;
        }
        let encoder = Encoder::new(terms, roots());
        let formula = refutation(&encoder, question.facts, question.goal);
        let simplified = formula.simplify();
        let answer = if simplified.as_bool() == Some(false) {
            Answer::Follows
        } else {
            self.search(&simplified, &encoder, question)
        };
        match answer {
            Answer::Follows => self.keep(&formula, "unsat"),
            Answer::Fails(_) if !question.variables.is_empty() => self.keep(&formula, "sat"),
            _ => {}
        }
        answer
    }

    /// Keeps an obligation that was plain without Z3.
    pub(super) fn note(&mut self, terms: &Terms, facts: &[Term], goal: Option<Term>) {
        if self.queries.is_some() {
            let encoder = Encoder::new(terms, facts.iter().copied().chain(goal));
            self.keep(&refutation(&encoder, facts, goal), "unsat");
        }
    }

    fn search(&mut self, formula: &Bool, encoder: &Encoder<'_>, question: &Question<'_>) -> Answer {
        let solver = z3::Solver::new_for_logic("QF_UFBV").expect("Z3 has this logic");
        let mut params = Params::new();
        params.set_u32("rlimit", question.limit.clamp(1, self.left));
        solver.set_params(&params);
        solver.assert(formula);
        let result = solver.check();
        if let Some(StatisticsValue::UInt(count)) = solver.get_statistics().value("rlimit count") {
            let used = count.saturating_sub(std::mem::replace(&mut self.counted, count));
            self.spend(used as usize);
        }
        match (result, question.variables) {
            (SatResult::Unsat, _) => Answer::Follows,
            (SatResult::Sat, []) => Answer::Fails(Vec::new()),
            (SatResult::Sat, variables) if let Some(model) = solver.get_model() => {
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
        }
    }

    fn keep(&mut self, formula: &Bool, status: &str) {
        if let Some(queries) = &mut self.queries {
            let solver = z3::Solver::new();
            solver.assert(formula);
            let _ = writeln!(queries, "(set-info :status {status})\n{solver}(check-sat)\n(reset)");
        }
    }
}

/// That the facts hold and the goal does not.
fn refutation(encoder: &Encoder<'_>, facts: &[Term], goal: Option<Term>) -> Bool {
    let facts = facts.iter().map(|&fact| encoder.holds(fact));
    Bool::and(&facts.chain(goal.map(|goal| encoder.holds(goal).not())).collect::<Vec<_>>())
}
