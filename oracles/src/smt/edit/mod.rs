//! Proves that an edited module behaves as the original does, on every input.
//!
//! Each function is first proved against its counterpart by [induction], with no bound on loops.
//! Most edits need no more than to see that both sides compute the same terms, and Z3 is brought in
//! for the rest. If induction fails, a [bounded] search of the whole module looks for an input that
//! shows a difference.
//!
//! The claim is refinement: wherever the original ends with defined behaviour, the edit ends in the
//! same way, except that an unknown value may have become a known one.

mod align;
mod bounded;
mod bounds;
mod encode;
mod evaluate;
mod generalize;
mod induction;
mod interval;
mod invariant;
mod lemma;
mod pairing;
mod path;
mod races;
mod routine;
mod run;
mod solver;
mod term;
mod twins;
mod walk;

use induction::{Induction, Tactic};
pub use pairing::Mismatch;
use pairing::Pairing;
use phizz_ir::{Claims, FuncId, Function, Module, Op, Promised};
use solver::{Solver, in_fresh_context};

use super::Budget;
use crate::{Behaviour, lowered};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// For induction, as much again for induction with intervals, and as much again for the search.
    pub budget: Budget,
    /// How many steps of the original the search follows.
    pub bound: u64,
    /// Keep the queries, as SMT-LIB.
    pub keep_queries: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options { budget: Budget::DEFAULT, bound: 100_000, keep_queries: false }
    }
}

#[derive(Clone, Debug)]
pub enum Verdict {
    Proved(Method),
    Refuted(Box<Counterexample>),
    /// No run of the original that ends within this many steps shows a difference.
    Bounded {
        steps: u64,
    },
    Unknown,
}

/// How a proof went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Method {
    /// By induction, in which both sides computed the same terms.
    Congruence,
    /// By induction, with lemmas from Z3.
    Induction,
    /// Every path ends, and every one was checked.
    Exhaustion,
}

/// An input on which the interpreter has shown a difference.
#[derive(Clone, Debug)]
pub struct Counterexample {
    /// The function, in the original.
    pub function: FuncId,
    pub arguments: Vec<u128>,
    pub before: Behaviour,
    pub after: Behaviour,
}

pub struct Outcome {
    pub verdict: Verdict,
    /// Where induction got stuck, if it did.
    pub obstacle: Option<String>,
    /// The queries behind the verdict, if they were asked for.
    pub queries: String,
}

/// Whether `after` exports all that `before` does, with the same types.
pub fn check_interfaces(before: &Module, after: &Module) -> Result<(), Mismatch> {
    Pairing::new(before, after).map(drop)
}

/// Both modules are verified, and may be in either form.
pub fn prove(before: &Module, after: &Module, options: &Options) -> Result<Outcome, Mismatch> {
    let [before, after] = &[before, after].map(twins::without_twin_checks);
    let [old, new] = [before, after].map(|module| lowered(module, Claims::Kept));
    let outcome = prove_basic(&old, &new, options)?;
    let obstacle = match &outcome.verdict {
        Verdict::Refuted(_) | Verdict::Unknown => None,
        verdict => unmodelled(before, after, verdict),
    };
    Ok(match obstacle {
        Some(what) => {
            Outcome { verdict: Verdict::Unknown, obstacle: Some(format!("at {what}")), ..outcome }
        }
        None => outcome,
    })
}

/// What the edit relies on that the proof has not seen. Forgetting a promise asks more of the edit where the original
/// makes it, and less where the edit does.
fn unmodelled(before: &Module, after: &Module, verdict: &Verdict) -> Option<&'static str> {
    let promises = |function: &Function| {
        Vec::from_iter(
            function.data_params().iter().map(|param| function.restricted.contains(param)),
        )
    };
    // Induction shows that each function is called with the same arguments as before.
    let is_old_promise = |function: &Function| {
        matches!(verdict, Verdict::Proved(Method::Congruence | Method::Induction))
            && before
                .function_named(&function.name)
                .is_some_and(|id| promises(&before.functions[id]) == promises(function))
    };
    if after.ops().any(|op| op == Op::Promised(Promised::PtrAddInbounds)) {
        Some("`ptradd.inbounds`, which the prover has no model of")
    } else if !after
        .functions
        .values()
        .all(|function| function.restricted.is_empty() || is_old_promise(function))
    {
        Some("a `restrict` parameter, which the prover has no model of")
    } else {
        // Lowering has put the effects in one order.
        (after.is_high_level() && after.functions.values().any(races::may_race))
            .then_some("forked memory, whose order may matter")
    }
}

fn prove_basic(before: &Module, after: &Module, options: &Options) -> Result<Outcome, Mismatch> {
    let pairing = Pairing::new(before, after)?;
    let (mut queries, mut open) = (String::new(), Vec::new());
    for &pair in &pairing.functions {
        // Nothing is decided here by Z3, which is needed only to print.
        let mut solver = Solver::new(Budget(0), options.keep_queries);
        match Induction::prove(&pairing, pair, Tactic::default(), &mut solver) {
            Ok(()) => queries += &solver.queries(),
            Err(_) => open.push(pair),
        }
    }
    let proved =
        |method, queries| Outcome { verdict: Verdict::Proved(method), obstacle: None, queries };
    if open.is_empty() {
        return Ok(proved(Method::Congruence, queries));
    }
    Ok(in_fresh_context(|| match with_lemmas(&pairing, &open, options) {
        Ok(more) => proved(Method::Induction, queries + &more),
        Err(obstacle) => {
            let (verdict, queries) = bounded::search(&pairing, options);
            Outcome { verdict, obstacle: Some(obstacle), queries }
        }
    }))
}

/// The queries of a proof of each of `pairs`, or what stood in the way.
fn with_lemmas(
    pairing: &Pairing<'_>,
    pairs: &[[FuncId; 2]],
    options: &Options,
) -> Result<String, String> {
    let (solver, mut budgets) =
        (&mut Solver::new(Budget(0), options.keep_queries), [options.budget; 2]);
    let mut attempt = |pair: [FuncId; 2], intervals: bool| {
        let (tactic, budget) = (
            Tactic { lemmas: true, intervals, in_step: false },
            &mut budgets[usize::from(intervals)],
        );
        solver.refill(*budget);
        let proof = Induction::prove(pairing, pair, tactic, solver).or_else(|obstacle| {
            solver.queries();
            let again = obstacle.had_a_choice.then(|| {
                Induction::prove(pairing, pair, Tactic { in_step: true, ..tactic }, solver)
            });
            again.and_then(Result::ok).ok_or(obstacle.message)
        });
        *budget = Budget(solver.left());
        let queries = solver.queries();
        proof.map(|()| queries)
    };
    pairs.iter().map(|&pair| attempt(pair, false).or_else(|_| attempt(pair, true))).collect()
}
