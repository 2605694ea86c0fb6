//! Proves that an edited module behaves as the original does, on every input.
//!
//! Each function is first proved against its counterpart by [induction], with no bound on loops. For
//! most edits both sides compute the same terms, and Z3 is needed only for the rest. If induction
//! fails, a [search] of the whole module looks for an input that shows a difference.
//!
//! The claim is refinement, for any caller: wherever the original is defined, the edit does the
//! same, except that an unknown value may have become a known one.

mod aliases;
mod align;
mod bounds;
mod chain;
mod claims;
mod conditions;
mod conduct;
mod constants;
mod decide;
mod encode;
mod evaluate;
mod facts;
mod floats;
mod induction;
mod interval;
mod kin;
mod lemma;
mod object;
mod pairing;
mod prepare;
mod races;
mod routine;
mod search;
mod solver;
mod survey;
mod tactics;
mod term;
mod twins;
mod value_set;
mod walk;
mod writes;

use std::borrow::Cow;
use std::sync::Arc;

pub use chain::{Step, outside_callees, prove_in_steps};
use conduct::Promises;
pub use pairing::Mismatch;
use pairing::{AFTER, BEFORE, Pairing};
use phizz_interpreter::{BlindSpot, Counterexample, lowered};
use phizz_ir::{Claims, Flags, Function, Module, Semantics};
use prepare::Inlining;
use search::Scope;
use solver::in_fresh_context;
use tactics::{Prover, by_congruence};

use super::Budget;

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

/// The two modules in a form that the prover can take, and what would keep each kind of proof from counting.
struct Claim<'a> {
    pairing: Pairing<'a>,
    doubt_of_induction: Option<String>,
    doubt_of_search: Option<String>,
}

impl<'a> Claim<'a> {
    /// `modules` stand for those that were `given`.
    fn new(given: [&Module; 2], modules: [&'a Module; 2]) -> Result<Claim<'a>, Mismatch> {
        let ([before, after], [old, new]) = (given, modules);
        let (mut pairing, promises) = (Pairing::new(old, new)?, Promises::of(new));
        pairing.tracks_accesses = promises.as_ref().is_some_and(Promises::rest_on_accesses);
        let declaration = pairing.doubtful_declaration();
        let [doubt_of_induction, doubt_of_search] =
            [Method::Induction, Method::Exhaustion].map(|method| {
                let lost = || {
                    lost_in_lowering(before, after, method)
                        .map(|what| format!("{what} is not modelled"))
                };
                let blind_spot = match method {
                    Method::Exhaustion => BlindSpot::against_search(before, after),
                    _ => BlindSpot::against_proof(before, after),
                };
                blind_spot
                    .map(|spot| spot.to_string())
                    .or_else(|| declaration.clone())
                    .or_else(|| promises.as_ref()?.doubt(&pairing, method))
                    .or_else(lost)
            });
        Ok(Claim { pairing, doubt_of_induction, doubt_of_search })
    }
}

/// Whether `after` exports all that `before` does, with the same types.
pub fn check_interfaces(before: &Module, after: &Module) -> Result<(), Mismatch> {
    Pairing::new(before, after).map(drop)
}

/// Tries to prove that `after` refines `before`. Both must verify, and may be in either form.
pub fn prove(before: &Module, after: &Module, options: &Options) -> Result<ProofAttempt, Mismatch> {
    let scalar = [before, after].map(Module::without_vectors);
    let modules = &scalar.each_ref().map(|module| twins::without_twin_checks(module));
    let modules = modules.each_ref().map(|module| &**module);
    // LLVM IR is not lowered: an expansion may use an operand twice, which changes what `undef` gives.
    let is_llvm = modules[BEFORE].semantics == Semantics::Llvm;
    let standard = prepare::with_standard_conduct(modules[BEFORE]);
    let prepared = match is_llvm {
        true => prepare::with_variables([&standard, modules[AFTER]]),
        false => prepare::without_idle_classes(modules),
    };
    let prepared = prepared.each_ref().map(|module| &**module);
    let basic =
        |module| if is_llvm { Cow::Borrowed(module) } else { lowered(module, Claims::Kept) };
    let [old, new] = &prepared.map(basic);
    let mut claim = Claim::new(modules, [old, new])?;
    if is_llvm {
        claim.pairing.replayed = modules;
    }
    // This original may be more defined than the one that was given, and so is of use only for a proof.
    let widened = prepare::with_tables(prepared).or_else(|| prepare::with_clones(prepared));
    let given = [widened.as_ref().unwrap_or(modules[BEFORE]), modules[AFTER]];
    let looping =
        prepare::with_loops([widened.as_ref().unwrap_or(prepared[BEFORE]), prepared[AFTER]]);
    let reshaped = looping.as_ref().or(widened.as_ref()).map(basic);
    Ok(prove_claim(&claim, given, [reshaped.as_ref().unwrap_or(old), new], options))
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

/// `sources` are the modules that induction starts from.
fn prove_claim(
    claim: &Claim<'_>,
    given: [&Module; 2],
    sources: [&Module; 2],
    options: &Options,
) -> ProofAttempt {
    let Claim { pairing, doubt_of_induction, doubt_of_search } = claim;
    let proved = |method, queries| ProofAttempt::new(EditVerdict::Proved(method), queries);
    let congruent = pairing.functions.iter().map(|&pair| by_congruence(pairing, pair, options));
    let racing = pairing.modules[AFTER].functions.values().find(|it| races::may_race(it));
    if doubt_of_induction.is_none()
        && racing.is_none()
        && let Some(queries) = congruent.collect()
    {
        return proved(Method::Congruence, queries);
    }
    // Starting Z3 takes longer than most proofs do.
    let (is_llvm, can_exhaust) =
        (pairing.semantics() == Semantics::Llvm, doubt_of_search.is_none());
    if is_llvm && can_exhaust && !options.keep_queries && search::is_plain(pairing, options) {
        return proved(Method::Exhaustion, String::new());
    }
    in_fresh_context(|| {
        // With several exports, the search needs only those that reach what induction has left.
        let is_thorough =
            is_llvm && can_exhaust && pairing.modules[BEFORE].exported_functions().count() > 1;
        let race = racing.map(|it| format!("in @{}, {}", it.name, races::OBSTACLE));
        let induction = match race {
            Some(_) => Err(Shortfall { obstacle: race, ..Shortfall::default() }),
            None => by_induction(sources, given, is_thorough, options),
        };
        let shortfall = match induction {
            Ok(queries) => return proved(Method::Induction, queries),
            Err(shortfall) => shortfall,
        };
        let named = |name: &Arc<str>| pairing.modules[BEFORE].function_named(name);
        let unproved = Vec::from_iter(shortfall.unproved.iter().filter_map(named));
        let can_share = is_thorough && !unproved.is_empty();
        let scope = Scope { can_prove: can_exhaust, unproved: can_share.then_some(&unproved) };
        let (verdict, more) = search::search(pairing, options, scope);
        let queries = if can_share { shortfall.queries + &more } else { more };
        let doubt = match verdict {
            EditVerdict::Proved(_) => doubt_of_search.clone(),
            EditVerdict::Bounded { .. } => doubt_of_search.clone().or(shortfall.doubt),
            _ => shortfall.doubt,
        };
        ProofAttempt { obstacle: shortfall.obstacle, ..ProofAttempt::new(verdict, queries) }
            .unless(doubt)
    })
}

/// What induction has left undone.
#[derive(Default)]
struct Shortfall {
    /// What would keep a proof from counting, in which case none was tried.
    doubt: Option<String>,
    obstacle: Option<String>,
    /// The names of the functions that were not proved, and the queries for those that were.
    unproved: Vec<Arc<str>>,
    queries: String,
}

/// Proves each function of the [recast](prepare) modules. It stops at the first failure, unless it `is_thorough`.
fn by_induction(
    sources: [&Module; 2],
    given: [&Module; 2],
    is_thorough: bool,
    options: &Options,
) -> Result<String, Shortfall> {
    let (mut prover, mut first) = (Prover::new(options), None);
    for inlining in [Inlining::Needed, Inlining::Internal] {
        prover.refill();
        let recast = prepare::recast(sources, inlining);
        let Claim { mut pairing, doubt_of_induction: doubt, .. } =
            Claim::new(given, recast.modules.each_ref()).expect("recasting keeps the exports");
        let evident = (pairing.semantics() == Semantics::Llvm)
            .then(|| recast.modules.each_ref().map(survey::evident));
        (pairing.bodies, pairing.evident) = (Some(&recast.bodies), evident.as_ref());
        let mut shortfall = Shortfall { doubt, ..Shortfall::default() };
        for &pair in pairing.functions.iter().filter(|_| shortfall.doubt.is_none()) {
            match prover.prove(&pairing, pair) {
                Ok(queries) => shortfall.queries += &queries,
                Err(obstacle) => {
                    shortfall.obstacle.get_or_insert(obstacle);
                    shortfall
                        .unproved
                        .push(pairing.modules[BEFORE].functions[pair[BEFORE]].name.clone());
                    if !is_thorough {
                        break;
                    }
                }
            }
        }
        if shortfall.doubt.is_none() && shortfall.unproved.is_empty() {
            return Ok(shortfall.queries);
        }
        // What stopped an attempt says more than what kept one from being made.
        first = first.filter(|it: &Shortfall| it.doubt.is_none()).or(Some(shortfall));
        if !recast.can_inline_more {
            break;
        }
    }
    Err(first.expect("there has been an attempt"))
}
