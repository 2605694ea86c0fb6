//! Tries the kinds of [induction](super::induction) on a pair of functions, the cheapest first.

use phizz_ir::{FuncId, Op};
use rustc_hash::FxHashMap;

use super::Options;
use super::induction::{Induction, Tactic, has_faster_loops};
use super::lemma::Lemmas;
use super::pairing::{BEFORE, Pairing};
use super::routine::is_stop;
use super::solver::Solver;
use crate::Budget;

/// A function with more terminators, calls and other stops than this is first tried with short invariants.
const LARGE: usize = 500;
const MOST_OVERDRAFT: usize = 100_000;

/// Returns the queries if the two functions compute the same terms. That needs no budget, and Z3 only
/// to print them.
pub(super) fn by_congruence(
    pairing: &Pairing<'_>,
    pair: [FuncId; 2],
    options: &Options,
) -> Option<String> {
    let lemmas = &mut Lemmas::new(Solver::new(Budget(0), options.keep_queries));
    let tactic = Tactic { forgets: is_large(pairing, pair), ..Tactic::default() };
    Induction::prove(pairing, pair, tactic, lemmas).ok().map(|()| lemmas.end_attempt())
}

/// Keeps the lemmas of one edit, and what each tactic has left of its budget.
pub(super) struct Prover<'a> {
    options: &'a Options,
    lemmas: Lemmas,
    budgets: FxHashMap<Tactic, Budget>,
}

impl<'a> Prover<'a> {
    pub(super) fn new(options: &'a Options) -> Prover<'a> {
        let lemmas = Lemmas::new(Solver::new(Budget(0), options.keep_queries));
        Prover { options, lemmas, budgets: FxHashMap::default() }
    }

    /// Gives each tactic its whole budget again.
    pub(super) fn refill(&mut self) {
        self.budgets.clear();
    }

    /// Gives the queries of a proof, or else the first obstacle that an attempt with lemmas met.
    pub(super) fn prove(
        &mut self,
        pairing: &Pairing<'_>,
        pair: [FuncId; 2],
    ) -> Result<String, String> {
        if let Some(queries) = by_congruence(pairing, pair, self.options) {
            return Ok(queries);
        }
        let mut first = None;
        for tactic in tactics(pairing, pair, self.options.budget) {
            match self.attempt(pairing, pair, tactic) {
                Ok(queries) => return Ok(queries),
                Err(obstacle) => _ = first.get_or_insert(obstacle),
            }
        }
        Err(first.expect("there has been an attempt"))
    }

    fn attempt(
        &mut self,
        pairing: &Pairing<'_>,
        pair: [FuncId; 2],
        tactic: Tactic,
    ) -> Result<String, String> {
        let (lemmas, full) =
            (&mut self.lemmas, if tactic.lemmas { self.options.budget } else { Budget(0) });
        let budget = self.budgets.entry(tactic).or_insert(full);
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
    }
}

/// The tactics that remain after a first attempt without lemmas.
fn tactics(
    pairing: &Pairing<'_>,
    pair: [FuncId; 2],
    budget: Budget,
) -> impl Iterator<Item = Tactic> {
    let overdraft = MOST_OVERDRAFT.min(2 * budget.0 as usize);
    let lemmas = Tactic { lemmas: true, overdraft, ..Tactic::default() };
    let intervals = Tactic { intervals: true, ..lemmas };
    let for_large = is_large(pairing, pair).then_some([
        Tactic { forgets: true, ..lemmas },
        Tactic { forgets: true, ..intervals },
        Tactic::default(),
    ]);
    let has_loops = pairing.modules[BEFORE].functions[pair[BEFORE]].cfg().has_cycle(|_| true);
    let patient = Tactic { is_patient: true, counts: has_loops, ..lemmas };
    let following = (has_loops && has_faster_loops(pairing, pair))
        .then_some(Tactic { follows_the_edit: true, ..patient });
    let peeling = has_loops.then_some(Tactic { peels: true, ..lemmas });
    let usual = [Some(lemmas), following, Some(patient), Some(intervals), peeling];
    for_large.into_iter().flatten().chain(usual.into_iter().flatten())
}

fn is_large(pairing: &Pairing<'_>, pair: [FuncId; 2]) -> bool {
    let function = &pairing.modules[BEFORE].functions[pair[BEFORE]];
    let stops = |op: Op| is_stop(op) || op.is_fragile();
    function.insts().filter(|&inst| stops(function.op(inst))).count() > LARGE
}
