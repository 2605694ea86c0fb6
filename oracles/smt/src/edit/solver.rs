//! Sends queries to Z3, charges them to one budget, and records them as SMT-LIB if asked to.

use std::cell::RefCell;
use std::fmt::Write;

use phizz_ir::{Binary, Op};
use rustc_hash::FxHashMap;
use z3::ast::{Ast, BV};
use z3::{Context, Params, Probe, SatResult, StatisticsValue, Tactic};

use super::encode::{Choosing, Query, Rounding, cost_of_rounding, encode};
use super::term::{Kind, Term, Terms};
use crate::Budget;

/// What it costs to set a query up, however easy it is.
const COST_OF_A_QUERY: u32 = 3_000;

/// What it costs to encode one more pick of a value that may be `undef`.
const COST_OF_A_PICK: u32 = 60;

/// A value that is used twice is picked twice, so a query may be far larger than its terms.
const MAX_PICKS: u32 = 20_000;

thread_local! {
    /// The context of the proof in progress, once it has needed one.
    static CONTEXT: RefCell<Option<Context>> = const { RefCell::new(None) };
}

/// Gives the queries of `work` a new Z3 context. How far a budget goes depends on what a context has seen, so
/// verdicts repeat only in a fresh one. A context costs more than most queries, so one proof's
/// queries share it, and a proof that asks nothing has none.
pub(super) fn in_fresh_context<T>(work: impl FnOnce() -> T) -> T {
    let outer = CONTEXT.take();
    let result = work();
    CONTEXT.set(outer);
    result
}

/// Runs `work`, which calls Z3, in the context of the proof in progress.
pub(super) fn with_z3<T: Send + Sync>(work: impl FnOnce() -> T + Send + Sync) -> T {
    if let Some(context) = CONTEXT.with_borrow(Clone::clone) {
        return z3::with_z3_context(&context, work);
    }
    crate::require_z3();
    z3::with_z3_config(&z3::Config::new(), || {
        CONTEXT.set(Some(Context::thread_local()));
        work()
    })
}

pub(super) enum Answer {
    /// The facts imply the goal.
    Follows,
    /// The facts do not imply the goal, or not by a sketch of floats. These are a counterexample's values for the variables asked
    /// about.
    Fails(Vec<u128>),
    Unknown,
}

#[derive(Clone, Copy)]
pub(super) struct Question<'a> {
    pub(super) facts: &'a [Term],
    /// With no goal, the question is whether the facts are contradictory.
    pub(super) goal: Option<Term>,
    pub(super) variables: &'a [Term],
    /// The most budget that this question may use.
    pub(super) limit: u32,
    pub(super) choosing: Choosing<'a>,
    /// How closely floats are taken, at most.
    pub(super) rounding: Rounding,
}

impl<'a> Question<'a> {
    pub(super) fn new(facts: &'a [Term], goal: Option<Term>, limit: u32) -> Question<'a> {
        Question {
            facts,
            goal,
            variables: &[],
            limit,
            choosing: Choosing::Listed,
            rounding: Rounding::Exact,
        }
    }
}

pub(super) struct Solver {
    left: u32,
    /// What was spent beyond the budget.
    debt: usize,
    queries: Option<String>,
}

impl Solver {
    pub(super) fn new(budget: Budget, keep_queries: bool) -> Solver {
        Solver { left: budget.0, debt: 0, queries: keep_queries.then(String::new) }
    }

    pub(super) fn left(&self) -> u32 {
        self.left
    }

    pub(super) fn debt(&self) -> usize {
        self.debt
    }

    pub(super) fn refill(&mut self, budget: Budget) {
        (self.left, self.debt) = (budget.0, 0);
    }

    /// Charges for work done outside Z3.
    pub(super) fn spend(&mut self, units: usize) {
        self.debt += units.saturating_sub(self.left as usize);
        self.left = self.left.saturating_sub(units.try_into().unwrap_or(u32::MAX));
    }

    pub(super) fn keeps_queries(&self) -> bool {
        self.queries.is_some()
    }

    /// Takes the queries recorded since the last call.
    pub(super) fn queries(&mut self) -> String {
        self.queries.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Answers a question and charges for it. The query is recorded if a verdict may rest on it.
    pub(super) fn ask(&mut self, terms: &Terms, question: &Question<'_>) -> Answer {
        if !terms.has_floats() || question.rounding == Rounding::Sketched {
            return self.ask_once(terms, question);
        }
        let all = terms.reachable(question.facts.iter().copied().chain(question.goal), |_| true);
        let exactness = cost_of_exactness(terms, &all);
        let (left, sketch) = (self.left, Question { rounding: Rounding::Sketched, ..*question });
        if exactness == 0 {
            return self.ask_once(terms, &sketch);
        }
        let rough = self.ask_once(terms, &Question { limit: question.limit / 2, ..sketch });
        if matches!(rough, Answer::Follows) {
            return rough;
        }
        // The theory could use up any budget on one wrong guess.
        let limit = question.limit.saturating_sub(left - self.left).min(self.left / 2);
        match self.ask_once(terms, &Question { limit, ..*question }) {
            // The sketch's model may be spurious, but it is worth a replay.
            Answer::Unknown => rough,
            exact => exact,
        }
    }

    fn ask_once(&mut self, terms: &Terms, question: &Question<'_>) -> Answer {
        let (answer, cost) = solve(terms, question);
        self.spend(cost as usize);
        match answer {
            Answer::Follows => self.keep(terms, question, "unsat"),
            Answer::Fails(_) if !question.variables.is_empty() => self.keep(terms, question, "sat"),
            _ => {}
        }
        answer
    }

    pub(super) fn keep(&mut self, terms: &Terms, question: &Question<'_>, status: &str) {
        let Some(queries) = &mut self.queries else { return };
        // Printing in the proof's own context could change its verdict.
        let print = || {
            let solver = z3::Solver::new();
            let query = encode(terms, question, &mut { MAX_PICKS });
            query.iter().for_each(|query| solver.assert(&query.formula));
            solver.to_string()
        };
        let query = in_fresh_context(|| with_z3(print));
        let _ = writeln!(queries, "(set-info :status {status})\n{query}(check-sat)\n(reset)");
    }
}

/// Returns the answer and its cost.
fn solve(terms: &Terms, question: &Question<'_>) -> (Answer, u32) {
    let all = terms.reachable(question.facts.iter().copied().chain(question.goal), |_| true);
    let exactness =
        if question.rounding == Rounding::Exact { cost_of_exactness(terms, &all) } else { 0 };
    let building = cost_of_building(terms, &all).saturating_add(exactness);
    if building >= question.limit {
        return (Answer::Unknown, all.len() as u32);
    }
    with_z3(|| build_and_search(terms, question, &all, building))
}

/// `building` is the estimated cost of encoding `all` the terms.
fn build_and_search(
    terms: &Terms,
    question: &Question<'_>,
    all: &[Term],
    building: u32,
) -> (Answer, u32) {
    let allowed = MAX_PICKS.min((question.limit - building) / 2 / COST_OF_A_PICK);
    let mut left = allowed;
    let query = encode(terms, question, &mut left);
    let building = building + (allowed - left) * COST_OF_A_PICK;
    let Some(mut query) = query else { return (Answer::Unknown, building) };
    query.formula = query.formula.simplify();
    if query.formula.as_bool() == Some(false) {
        return (Answer::Follows, building);
    }
    let has_floats = all.iter().any(|&term| matches!(terms[term].kind, Kind::Float(_)));
    let (answer, searching) =
        search(&query, question.choosing, has_floats, question.limit - building);
    (answer, building.saturating_add(searching))
}

/// Estimates the cost of setting up a query over `all` its terms. Z3 hardly counts that, though it
/// can dwarf the search.
pub(super) fn cost_of_building(terms: &Terms, all: &[Term]) -> u32 {
    let start = COST_OF_A_QUERY.saturating_add(cost_of_flattening(terms, all));
    all.iter().fold(start, |sum, &term| sum.saturating_add(cost_of_circuit(terms, term)))
}

/// Z3 writes a product of products as one, so each squaring doubles its factors. It recurses on every one, and can
/// overflow its stack. This is the cost of the factors that the terms do not show.
fn cost_of_flattening(terms: &Terms, all: &[Term]) -> u32 {
    let is_product =
        |&term: &Term| matches!(terms[term].kind, Kind::Pure(Op::Binary(Binary::Mul), _));
    let products = Vec::from_iter(all.iter().copied().filter(is_product));
    let (mut factors, mut most) = (FxHashMap::<Term, u32>::default(), 0);
    for &product in &products {
        let counts =
            terms[product].args.iter().map(|operand| factors.get(operand).copied().unwrap_or(1));
        let count = counts.fold(0, u32::saturating_add);
        factors.insert(product, count);
        let hidden = count.saturating_sub(1 + products.len() as u32);
        most = most.max(hidden.saturating_mul(cost_of_circuit(terms, product)));
    }
    most
}

/// Estimates what Z3's theory of floats adds to [that](cost_of_building).
fn cost_of_exactness(terms: &Terms, all: &[Term]) -> u32 {
    all.iter().fold(0, |sum, &term| sum.saturating_add(cost_of_rounding(terms, term)))
}

fn cost_of_circuit(terms: &Terms, term: Term) -> u32 {
    let (node, width) = (&terms[term], terms[term].ty.width());
    match node.kind {
        Kind::Pure(Op::Divide(_) | Op::DivideUnchecked(_), _) => 8 * width * width,
        Kind::Pure(Op::Binary(Binary::Mul), _) => 2 * width * width,
        Kind::Load | Kind::Byte => (1 + terms.write_count(node.args[0])).saturating_mul(40 * width),
        _ => 20 + 2 * width,
    }
}

fn search(
    Query { formula, wanted }: &Query,
    choosing: Choosing<'_>,
    has_floats: bool,
    limit: u32,
) -> (Answer, u32) {
    // On a small query, Z3 takes longer to choose its own tactics than these take to solve it.
    let first = if matches!(choosing, Choosing::Listed) { "skip" } else { "qe-light" };
    let rest = if has_floats {
        tactic_for_floats()
    } else {
        in_turn(&["solve-eqs", "elim-uncnstr", "simplify", "smt"])
    };
    let solver = Tactic::new(first).and_then(&rest).solver();
    let mut params = Params::new();
    params.set_u32("rlimit", limit);
    // Otherwise Z3 would catch Ctrl-C itself and answer "unknown".
    params.set_bool("ctrl_c", false);
    solver.set_params(&params);
    solver.assert(formula);
    let spent_before = spent(&solver);
    let answer = match (solver.check(), &wanted[..]) {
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
            Answer::Fails(wanted.iter().map(|bits| bits.as_ref().map_or(0, value)).collect())
        }
        _ => Answer::Unknown,
    };
    (answer, spent(&solver).saturating_sub(spent_before).min(limit.into()) as u32)
}

/// A query about floats is nearly all single bits, on which a SAT solver is several times faster.
fn tactic_for_floats() -> Tactic {
    let (sat, smt) = (in_turn(&["bit-blast", "aig", "sat"]), Tactic::new("smt"));
    in_turn(&["fpa2bv", "simplify", "solve-eqs", "ackermannize_bv", "simplify"])
        .and_then(&Tactic::cond(&Probe::new("is-qfbv"), &sat, &smt))
}

fn in_turn(tactics: &[&str]) -> Tactic {
    let tactics = tactics.iter().map(|name| Tactic::new(name));
    tactics.reduce(|all, next| all.and_then(&next)).expect("there is a tactic")
}

/// The resources used by all queries in this context. Z3 reports a count beyond 32 bits as a float.
fn spent(solver: &z3::Solver) -> u64 {
    match solver.get_statistics().value("rlimit count") {
        Some(StatisticsValue::UInt(count)) => count.into(),
        Some(StatisticsValue::Double(count)) => count as u64,
        None => 0,
    }
}
