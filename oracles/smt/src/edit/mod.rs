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
mod conditions;
mod conduct;
mod encode;
mod evaluate;
mod facts;
mod floats;
mod forget;
mod generalize;
mod induction;
mod interval;
mod invariant;
mod lemma;
mod object;
mod pairing;
mod path;
mod promote;
mod races;
mod routine;
mod search;
mod solver;
mod survey;
mod term;
mod twins;
mod value_set;
mod walk;
mod writes;

use conduct::Promises;
use induction::{Induction, Tactic};
use lemma::Lemmas;
pub use pairing::Mismatch;
use pairing::{BEFORE, Pairing};
use phizz_interpreter::{BlindSpot, Counterexample, lowered};
use phizz_ir::{Claims, Flags, FuncId, Function, Module, Op, Semantics};
use rustc_hash::FxHashMap;
use search::Scope;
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

impl ProofAttempt {
    fn new(verdict: EditVerdict, queries: String) -> ProofAttempt {
        ProofAttempt { verdict, obstacle: None, unmodelled: None, queries }
    }

    /// Withdraws any verdict but a refutation, if there is a `doubt`.
    fn unless(self, doubt: Option<String>) -> ProofAttempt {
        match self.verdict {
            _ if doubt.is_none() => self,
            EditVerdict::Refuted(_) => self,
            _ => ProofAttempt { verdict: EditVerdict::Unknown, unmodelled: doubt, ..self },
        }
    }
}

/// For each method, what would keep its proof from counting.
struct Doubts {
    induction: Option<String>,
    search: Option<String>,
}

/// Whether `after` exports all that `before` does, with the same types.
pub fn check_interfaces(before: &Module, after: &Module) -> Result<(), Mismatch> {
    Pairing::new(before, after).map(drop)
}

/// Tries to prove that `after` refines `before`. Both must verify, and may be in either form.
pub fn prove(before: &Module, after: &Module, options: &Options) -> Result<ProofAttempt, Mismatch> {
    let scalar = [before, after].map(Module::without_vectors);
    let modules = &scalar.each_ref().map(|module| twins::without_twin_checks(module));
    let modules @ [before, after] = modules.each_ref().map(|module| &**module);
    // LLVM IR is not lowered: an expansion may use an operand twice, which changes what `undef` gives.
    let is_llvm = before.semantics == Semantics::Llvm;
    let [old, new] = &match is_llvm {
        true => promote::promoted(modules),
        false => modules.map(|module| lowered(module, Claims::Kept)),
    };
    let (mut pairing, promises) = (Pairing::new(old, new)?, Promises::of(new));
    pairing.tracks_accesses = promises.as_ref().is_some_and(Promises::rest_on_accesses);
    if is_llvm {
        pairing.replayed = modules;
    }
    let blind_spot = BlindSpot::against_proof(before, after).map(|spot| spot.to_string());
    let blind_spot = blind_spot.or_else(|| pairing.doubtful_declaration());
    let [induction, search] = [Method::Induction, Method::Exhaustion].map(|method| {
        let lost = || {
            lost_in_lowering(before, after, method).map(|what| format!("{what} is not modelled"))
        };
        blind_spot.clone().or_else(|| promises.as_ref()?.doubt(&pairing, method)).or_else(lost)
    });
    Ok(prove_paired(&pairing, options, Doubts { induction, search }))
}

/// Names a feature of phizz IR that the edit relies on and that lowering hides from the proof.
fn lost_in_lowering(before: &Module, after: &Module, method: Method) -> Option<&'static str> {
    let promises = |function: &Function| {
        Vec::from_iter(
            function.data_params().iter().map(|param| function.restricted.contains(param)),
        )
    };
    // Induction shows that each function is called with the same arguments as before.
    let is_old_promise = |function: &Function| {
        method != Method::Exhaustion
            && before
                .function_named(&function.name)
                .is_some_and(|id| promises(&before.functions[id]) == promises(function))
    };
    if after.semantics != Semantics::Llvm
        && after.operations().any(|operation| operation.flags.contains(Flags::INBOUNDS))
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

fn prove_paired(pairing: &Pairing<'_>, options: &Options, doubts: Doubts) -> ProofAttempt {
    let proved = |method, queries| ProofAttempt::new(EditVerdict::Proved(method), queries);
    let (mut queries, mut open) = (String::new(), &pairing.functions[..]);
    while let [pair, rest @ ..] = open
        && let Some(more) = by_congruence(pairing, *pair, options)
    {
        (queries, open) = (queries + &more, rest);
    }
    let (can_induct, can_exhaust) = (doubts.induction.is_none(), doubts.search.is_none());
    if open.is_empty() && (can_induct || !can_exhaust) {
        return proved(Method::Congruence, queries).unless(doubts.induction);
    }
    // Starting Z3 takes longer than most proofs do.
    let is_llvm = pairing.semantics() == Semantics::Llvm;
    if is_llvm && can_exhaust && !options.keep_queries && search::is_plain(pairing, options) {
        return proved(Method::Exhaustion, String::new());
    }
    in_fresh_context(|| {
        // With several exports, the search needs only those that reach what induction has left.
        let can_share = is_llvm
            && can_induct
            && can_exhaust
            && pairing.modules[BEFORE].exported_functions().count() > 1;
        let (mut obstacle, mut unproved) = (None, Vec::new());
        for (pair, proof) in with_lemmas(pairing, if can_induct { open } else { &[] }, options) {
            match proof {
                Ok(more) => queries += &more,
                Err(why) => {
                    obstacle.get_or_insert(why);
                    unproved.push(pair);
                    if !can_share {
                        break;
                    }
                }
            }
        }
        if can_induct && obstacle.is_none() {
            return proved(Method::Induction, queries);
        }
        let scope = Scope { can_prove: can_exhaust, unproved: can_share.then_some(&unproved) };
        let (verdict, more) = search::search(pairing, options, scope);
        let queries = if can_share { queries + &more } else { more };
        let doubt = match verdict {
            EditVerdict::Proved(_) => doubts.search,
            EditVerdict::Bounded { .. } => doubts.search.or(doubts.induction),
            _ => doubts.induction,
        };
        ProofAttempt { obstacle, ..ProofAttempt::new(verdict, queries) }.unless(doubt)
    })
}

/// Returns the queries if the two functions compute the same terms. That needs no budget, and Z3 only
/// to print them.
fn by_congruence(pairing: &Pairing<'_>, pair: [FuncId; 2], options: &Options) -> Option<String> {
    let lemmas = &mut Lemmas::new(Solver::new(Budget(0), options.keep_queries));
    let tactic = Tactic { forgets: is_large(pairing, pair), ..Tactic::default() };
    Induction::prove(pairing, pair, tactic, lemmas).ok().map(|()| lemmas.end_attempt())
}

/// Tries each of `pairs` in turn, of which the first needs lemmas. Gives the queries or the obstacle.
fn with_lemmas<'a>(
    pairing: &'a Pairing<'_>,
    pairs: &'a [[FuncId; 2]],
    options: &'a Options,
) -> impl Iterator<Item = ([FuncId; 2], Result<String, String>)> {
    let mut lemmas = Lemmas::new(Solver::new(Budget(0), options.keep_queries));
    let mut budgets: FxHashMap<Tactic, Budget> = FxHashMap::default();
    let mut attempt = move |pair: [FuncId; 2], tactic: Tactic| {
        let lemmas = &mut lemmas;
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
    let prove = move |(index, &pair): (usize, &[FuncId; 2])| {
        let congruence = (index > 0).then(|| by_congruence(pairing, pair, options));
        let mut proof = congruence.flatten().ok_or_else(String::new);
        for tactic in tactics(pairing, pair) {
            proof = proof.or_else(|_| attempt(pair, tactic));
        }
        (pair, proof)
    };
    pairs.iter().enumerate().map(prove)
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
    let function = &pairing.modules[BEFORE].functions[pair[BEFORE]];
    let stops = |op: Op| walk::is_stop(op) || op.is_fragile();
    function.insts().filter(|&inst| stops(function.op(inst))).count() > LARGE
}
