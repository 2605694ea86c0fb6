//! Proves that an edited module behaves as the original does, on every input.
//!
//! Each function is first proved against its counterpart by [induction], with no bound on loops. For
//! most edits both sides compute the same terms, and Z3 is needed only for the rest. If induction
//! fails, a [search] of the whole module looks for an input that shows a difference.
//!
//! The claim is refinement, for any caller: wherever the original is defined, the edit does the
//! same, except that an unknown value may have become a known one.

mod align;
mod bounds;
mod claims;
mod conduct;
mod encode;
mod evaluate;
mod facts;
mod forget;
mod generalize;
mod induction;
mod interval;
mod invariant;
mod lemma;
mod object;
mod pairing;
mod path;
mod races;
mod routine;
mod search;
mod solver;
mod term;
mod twins;
mod value_set;
mod walk;
mod writes;

use std::borrow::Cow;

use induction::{Induction, Tactic};
use lemma::Lemmas;
pub use pairing::Mismatch;
use pairing::Pairing;
use phizz_interpreter::{BlindSpot, Counterexample, lowered};
use phizz_ir::{Claims, FuncId, Function, Module, Op, Promised, Semantics};
use rustc_hash::FxHashMap;
use solver::{Solver, in_fresh_context};

use super::Budget;

/// A function with more terminators, calls and other stops than this is first tried with
/// [short invariants](forget).
const LARGE: usize = 500;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The budget for each kind of induction, and for the search.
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
pub enum EditVerdict {
    Proved(Method),
    Refuted(Box<Counterexample>),
    /// No run of the original that ends within this many steps shows a difference.
    Bounded {
        steps: u64,
    },
    Unknown,
}

/// How an edit was proved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Method {
    /// By induction, in which both sides computed the same terms.
    Congruence,
    /// By induction, with lemmas from Z3.
    Induction,
    /// Every path ends, and every one was checked.
    Exhaustion,
}

pub struct ProofAttempt {
    pub verdict: EditVerdict,
    /// Where induction got stuck, if it did.
    pub obstacle: Option<String>,
    /// An unmodelled construct or unchecked promise that rules out a proof, if there is one.
    pub unmodelled: Option<String>,
    /// The queries behind the verdict, if they were asked for.
    pub queries: String,
}

/// Whether `after` exports all that `before` does, with the same types.
pub fn check_interfaces(before: &Module, after: &Module) -> Result<(), Mismatch> {
    Pairing::new(before, after).map(drop)
}

/// Tries to prove that `after` refines `before`. Both must verify, and may be in either form.
pub fn prove(before: &Module, after: &Module, options: &Options) -> Result<ProofAttempt, Mismatch> {
    let [before, after] = &[before, after].map(twins::without_twin_checks);
    // LLVM IR is not lowered: an expansion may use an operand twice, which changes what `undef` gives.
    let [old, new] = [before, after].map(|module| match module.semantics {
        Semantics::Llvm => Cow::Borrowed(&**module),
        _ => lowered(module, Claims::Kept),
    });
    let pairing = Pairing::new(&old, &new)?;
    let outcome = prove_basic(&pairing, options);
    let method =
        if let EditVerdict::Proved(method) = outcome.verdict { Some(method) } else { None };
    let blind_spot = || BlindSpot::against_proof(before, after).map(|spot| spot.to_string());
    let unmodelled = match outcome.verdict {
        EditVerdict::Refuted(_) => None,
        EditVerdict::Unknown => blind_spot(),
        _ => blind_spot()
            .or_else(|| pairing.doubtful_declaration())
            .or_else(|| conduct::doubtful_promise(&pairing, method))
            .or_else(|| {
                lost_in_lowering(before, after, method)
                    .map(|what| format!("{what} is not modelled"))
            }),
    };
    Ok(if unmodelled.is_some() {
        ProofAttempt { verdict: EditVerdict::Unknown, unmodelled, ..outcome }
    } else {
        outcome
    })
}

/// Names a feature of phizz IR that the edit relies on and that lowering hides from the proof.
fn lost_in_lowering(
    before: &Module,
    after: &Module,
    method: Option<Method>,
) -> Option<&'static str> {
    let promises = |function: &Function| {
        Vec::from_iter(
            function.data_params().iter().map(|param| function.restricted.contains(param)),
        )
    };
    // Induction shows that each function is called with the same arguments as before.
    let is_old_promise = |function: &Function| {
        matches!(method, Some(Method::Congruence | Method::Induction))
            && before
                .function_named(&function.name)
                .is_some_and(|id| promises(&before.functions[id]) == promises(function))
    };
    if after.semantics != Semantics::Llvm
        && after.ops().any(|op| op == Op::Promised(Promised::PtrAddInbounds))
    {
        Some("`ptradd.inbounds`")
    } else if !after
        .functions
        .values()
        .all(|function| function.restricted.is_empty() || is_old_promise(function))
    {
        Some("a `restrict` parameter")
    } else {
        // Lowering has put the effects in one order.
        (after.is_high_level() && after.functions.values().any(races::may_race))
            .then_some("the order of effects on forked memory")
    }
}

fn prove_basic(pairing: &Pairing<'_>, options: &Options) -> ProofAttempt {
    let (mut queries, mut open) = (String::new(), Vec::new());
    for &pair in &pairing.functions {
        // This attempt has no budget. It needs Z3 only to print queries.
        let lemmas = &mut Lemmas::new(Solver::new(Budget(0), options.keep_queries));
        let tactic = Tactic { forgets: is_large(pairing, pair), ..Tactic::default() };
        match Induction::prove(pairing, pair, tactic, lemmas) {
            Ok(()) => queries += &lemmas.end_attempt(),
            Err(_) => open.push(pair),
        }
    }
    let proved = |method, queries| ProofAttempt {
        verdict: EditVerdict::Proved(method),
        obstacle: None,
        unmodelled: None,
        queries,
    };
    if open.is_empty() {
        return proved(Method::Congruence, queries);
    }
    // Starting Z3 takes longer than most proofs do.
    if pairing.semantics() == Semantics::Llvm
        && !options.keep_queries
        && search::is_plain(pairing, options)
        && conduct::doubtful_promise(pairing, Some(Method::Exhaustion)).is_none()
    {
        return proved(Method::Exhaustion, String::new());
    }
    in_fresh_context(|| match with_lemmas(pairing, &open, options) {
        Ok(more) => proved(Method::Induction, queries + &more),
        Err(obstacle) => {
            let (verdict, queries) = search::search(pairing, options);
            ProofAttempt { verdict, obstacle: Some(obstacle), unmodelled: None, queries }
        }
    })
}

/// Proves each of `pairs` with lemmas. Returns the queries, or the first obstacle.
fn with_lemmas(
    pairing: &Pairing<'_>,
    pairs: &[[FuncId; 2]],
    options: &Options,
) -> Result<String, String> {
    let lemmas = &mut Lemmas::new(Solver::new(Budget(0), options.keep_queries));
    let mut budgets: FxHashMap<Tactic, Budget> = FxHashMap::default();
    let mut attempt = |pair: [FuncId; 2], tactic: Tactic| {
        let budget =
            budgets.entry(tactic).or_insert(if tactic.lemmas { options.budget } else { Budget(0) });
        lemmas.solver.refill(*budget);
        let proof = Induction::prove(pairing, pair, tactic, lemmas).or_else(|obstacle| {
            lemmas.end_attempt();
            let again = obstacle.had_a_choice.then(|| {
                Induction::prove(pairing, pair, Tactic { in_step: true, ..tactic }, lemmas)
            });
            again.and_then(Result::ok).ok_or(obstacle.message)
        });
        *budget = Budget(lemmas.solver.left());
        let queries = lemmas.end_attempt();
        proof.map(|()| queries)
    };
    let prove = |&pair: &[FuncId; 2]| {
        let mut proof = Err(String::new());
        for tactic in tactics(pairing, pair) {
            proof = proof.or_else(|_| attempt(pair, tactic));
        }
        proof
    };
    pairs.iter().map(prove).collect()
}

/// The tactics that remain after a first attempt without lemmas, the cheapest first.
fn tactics(pairing: &Pairing<'_>, pair: [FuncId; 2]) -> impl Iterator<Item = Tactic> {
    let lemmas = Tactic { lemmas: true, ..Tactic::default() };
    let intervals = Tactic { intervals: true, ..lemmas };
    let for_large = is_large(pairing, pair).then_some([
        Tactic { forgets: true, ..lemmas },
        Tactic { forgets: true, ..intervals },
        Tactic::default(),
    ]);
    // An interval says nothing of an `undef`.
    let has_intervals = pairing.semantics() != Semantics::Llvm;
    let all = for_large.into_iter().flatten().chain([lemmas, intervals]);
    all.filter(move |tactic| has_intervals || !tactic.intervals)
}

fn is_large(pairing: &Pairing<'_>, pair: [FuncId; 2]) -> bool {
    let function = &pairing.modules[pairing::BEFORE].functions[pair[pairing::BEFORE]];
    let stops = |op: Op| walk::is_stop(op) || op.is_fragile();
    function.insts().filter(|&inst| stops(function.op(inst))).count() > LARGE
}
