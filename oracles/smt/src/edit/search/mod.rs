//! Searches path by path for an input on which two modules differ.
//!
//! The search follows calls, and [explores the paths](paths) from each function that a caller can
//! reach. If every path ends and is checked, that is a proof for the [`Caller`] that it assumed.
//!
//! LLVM IR runs in an [open] world, with the caller's objects and with calls that leave the module.
//! The other formats have [flat] memory.

mod caller;
mod flat;
mod open;
mod paths;
mod plan;
mod replay;
mod run;
mod simplify;

use std::cell::RefCell;

use caller::{Caller, shared_globals};
use flat::Flat;
use open::Open;
use paths::Search;
use phizz_ir::{FuncId, GlobalId, Linkage, Op, Semantics, Symbol, Type};
use run::{Program, World};

use super::lemma::Lemmas;
use super::object::Object;
use super::pairing::{AFTER, BEFORE, Pairing};
use super::solver::Solver;
use super::{EditVerdict, Method, Options};
use crate::Budget;

/// The budget for a search that does without Z3.
const GLANCE: Budget = Budget(100_000);

/// Once no proof of LLVM IR can be had, the search gets only this fraction of the budget that is left.
/// Testing has already found most differences.
const WITHOUT_HOPE: u32 = 16;

/// What is left for the search to do.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    /// Otherwise the search is only for a counterexample.
    pub(super) can_prove: bool,
    /// If this is given, induction has proved every other function of the original's.
    pub(super) unproved: Option<&'a [FuncId]>,
}

impl Scope<'_> {
    /// Whether induction has left anything that `entry` or an exported global reaches.
    fn includes(&self, entry: [FuncId; 2], pairing: &Pairing<'_>) -> bool {
        self.unproved.is_none_or(|unproved| {
            let before = pairing.modules[BEFORE];
            let globals = before.globals.keys().map(Symbol::Global);
            let exported = globals.filter(|&global| before.linkage(global) == Linkage::Exported);
            let reached = before.reached_from(exported.chain([Symbol::Function(entry[BEFORE])]));
            unproved.iter().any(|&function| reached.contains(&Symbol::Function(function)))
        })
    }
}

/// What one search assumes.
#[derive(Clone, Copy)]
struct Premises {
    caller: Caller,
    /// Whether the original's allocations succeed. The original is free to choose that, but then it
    /// cannot follow an edit whose allocation fails.
    trusts_malloc: bool,
    has_solver: bool,
}

/// What the searches from each entry have in common.
struct Scene<'a> {
    pairing: &'a Pairing<'a>,
    premises: Premises,
    /// The globals that may hold anything at the start. The others hold their declared contents.
    arbitrary: Vec<Object>,
    /// The functions that a caller can reach: the exports, and those whose address has got out.
    entries: RefCell<Vec<[FuncId; 2]>>,
}

/// Whether every path of both sides plainly does the same. This needs no solver.
pub(super) fn is_plain(pairing: &Pairing<'_>, options: &Options) -> bool {
    let caller = Caller::of(pairing.modules[BEFORE]);
    let options = Options { budget: Budget(options.budget.0.min(GLANCE.0)), ..*options };
    let premises = Premises { caller, trusts_malloc: false, has_solver: false };
    matches!(
        search_as(premises, Scope { can_prove: true, unproved: None }, pairing, &options).0,
        EditVerdict::Proved(_)
    )
}

pub(super) fn search(
    pairing: &Pairing<'_>,
    options: &Options,
    scope: Scope<'_>,
) -> (EditVerdict, String) {
    let (before, is_llvm) = (pairing.modules[BEFORE], pairing.semantics() == Semantics::Llvm);
    let attempt = |premises: Premises| {
        let is_hopeless = is_llvm && (!scope.can_prove || premises.caller == Caller::Test);
        let budget = Budget(options.budget.0 / if is_hopeless { WITHOUT_HOPE } else { 1 });
        search_as(premises, scope, pairing, &Options { budget, ..*options })
    };
    let premises = Premises { caller: Caller::of(before), trusts_malloc: false, has_solver: true };
    let outcome = attempt(premises);
    if matches!(outcome.0, EditVerdict::Proved(_) | EditVerdict::Refuted(_)) {
        return outcome;
    }
    let trusting = Premises { trusts_malloc: true, ..premises };
    let allocates = is_llvm && scope.can_prove && before.ops().any(|op| op == Op::Alloc);
    // A test caller leaves less open, so a search with it gets further.
    let leaves_more_open = premises.caller == Caller::Any && !shared_globals(pairing).is_empty()
        || !is_llvm && takes_pointers(pairing);
    let others = [
        allocates.then_some(trusting),
        leaves_more_open.then_some(Premises { caller: Caller::Test, ..trusting }),
    ];
    let verdict = |premises: Premises| match attempt(premises) {
        found @ (EditVerdict::Refuted(_), _) => Some(found),
        found @ (EditVerdict::Proved(_), _) if premises.caller != Caller::Test => Some(found),
        _ => None,
    };
    others.into_iter().flatten().find_map(verdict).unwrap_or(outcome)
}

fn takes_pointers(pairing: &Pairing<'_>) -> bool {
    let mut exports = pairing.modules[BEFORE].exported_functions();
    exports.any(|(_, function)| function.param_types().any(|ty| ty == Type::Ptr))
}

fn search_as(
    premises: Premises,
    scope: Scope<'_>,
    pairing: &Pairing<'_>,
    options: &Options,
) -> (EditVerdict, String) {
    let [before, after] = pairing.modules;
    let shared = if premises.caller == Caller::Any { shared_globals(pairing) } else { Vec::new() };
    // Code that the prover was not given may refer to an internal global by name.
    let must_match = |pair: &[GlobalId; 2]| {
        shared.contains(pair)
            || before.globals[pair[BEFORE]].name == after.globals[pair[AFTER]].name
    };
    let can_prove = !after.functions.values().any(super::races::may_race)
        && pairing.globals().filter(must_match).all(|pair| pairing.start_alike(pair));
    let is_exported =
        |pair: &[FuncId; 2]| before.functions[pair[BEFORE]].linkage == Linkage::Exported;
    let object = |pair: &[GlobalId; 2]| pairing.object(BEFORE, Symbol::Global(pair[BEFORE]));
    let scene = Scene {
        pairing,
        premises,
        arbitrary: shared.iter().map(object).collect(),
        entries: RefCell::new(pairing.functions.iter().copied().filter(is_exported).collect()),
    };
    let mut lemmas = Lemmas::new(Solver::new(Budget(0), options.keep_queries));
    let verdict = match pairing.semantics() {
        Semantics::Llvm => explore::<Open<'_>>(&scene, scope, options, &mut lemmas),
        _ => explore::<Flat<'_>>(&scene, scope, options, &mut lemmas),
    };
    let stands = can_prove || matches!(verdict, EditVerdict::Refuted(_));
    (if stands { verdict } else { EditVerdict::Unknown }, lemmas.end_attempt())
}

fn explore<'a, W: World<'a>>(
    scene: &'a Scene<'a>,
    scope: Scope<'_>,
    options: &Options,
    lemmas: &mut Lemmas,
) -> EditVerdict {
    let is_open = |&entry: &[FuncId; 2]| scope.includes(entry, scene.pairing);
    let count = scene.entries.borrow().iter().copied().filter(is_open).count();
    let share = Budget(options.budget.0 / count.max(1) as u32);
    let mut program = Program::new(scene);
    let (mut horizon, mut is_vacuous) = (u64::MAX, false);
    for entry in (0..).map_while(|index| scene.entries.borrow().get(index).copied()).filter(is_open)
    {
        let is_hopeless = horizon < u64::MAX && scene.pairing.semantics() == Semantics::Llvm;
        lemmas.solver.refill(Budget(share.0 / if is_hopeless { WITHOUT_HOPE } else { 1 }));
        let findings = loop {
            let findings = Search::<W>::new(&program, entry, options.bound, lemmas).run();
            match findings.slots_to_match {
                Some(slots) => program.plan.add(slots),
                None => break findings,
            }
        };
        if let Some(counterexample) = findings.counterexample {
            return EditVerdict::Refuted(counterexample);
        }
        horizon = horizon.min(findings.horizon);
        is_vacuous |= findings.horizon <= findings.shortest;
        if horizon < u64::MAX && !scene.premises.has_solver {
            break;
        }
    }
    match horizon {
        u64::MAX => EditVerdict::Proved(Method::Exhaustion),
        _ if is_vacuous => EditVerdict::Unknown,
        _ => EditVerdict::Bounded { steps: horizon - 1 },
    }
}
