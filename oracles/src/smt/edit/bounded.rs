//! Looks for an input on which two modules differ, path by path.
//!
//! Calls are followed, and globals start as declared, so a model is a real input. Each path of the
//! original is run to its end, then the edit is, and the solver is asked whether they can end
//! differently. One sample input steers each path; every turn not taken waits for the solver to find
//! an input that takes it. The turns after the fewest steps go first, so the search is complete up to
//! the nearest that is left. If none is left, every path has been checked, and that is a proof.

use std::collections::BTreeMap;

use phizz_ir::{Binary, FuncId, Linkage, Symbol, Type};

use super::evaluate::Sample;
use super::pairing::{AFTER, BEFORE, Pairing};
use super::run::{Program, Run, Turn};
use super::solver::{Answer, Question, Solver};
use super::term::{Kind, Term, Terms};
use super::walk::{Stop, contradicts, outcomes};
use super::{Counterexample, Method, Options, Verdict};
use crate::Ending;
use crate::interpreter::Interpreter;
use crate::smt::Budget;

/// How many open decisions one path may make.
const MAX_TURNS: usize = 256;
/// What a step costs of the budget.
const COST_OF_A_STEP: usize = 4;
/// What the interpreter may spend to confirm a counterexample. The edit gets more still.
const FUEL: u64 = 10_000_000;

pub(super) fn search(pairing: &Pairing<'_>, options: &Options) -> (Verdict, String) {
    let is_exported = |pair: &&[FuncId; 2]| {
        pairing.modules[BEFORE].functions[pair[BEFORE]].linkage == Linkage::Exported
    };
    let entries: Vec<[FuncId; 2]> = pairing.functions.iter().filter(is_exported).copied().collect();
    let mut solver = Solver::new(Budget(0), options.keep_queries);
    let (mut horizon, mut is_vacuous) = (u64::MAX, false);
    for &entry in &entries {
        solver.refill(Budget(options.budget.0 / entries.len() as u32));
        let mut search = Search::new(pairing, entry, &mut solver, options.bound);
        if let Some(counterexample) = search.run() {
            return (Verdict::Refuted(Box::new(counterexample)), solver.queries());
        }
        horizon = horizon.min(search.horizon);
        is_vacuous |= search.horizon <= search.shortest;
    }
    let may_race = pairing.modules[AFTER].functions.values().any(super::races::may_race);
    let verdict = match horizon {
        _ if may_race => Verdict::Unknown,
        u64::MAX => Verdict::Proved(Method::Exhaustion),
        _ if is_vacuous => Verdict::Unknown,
        _ => Verdict::Bounded { steps: horizon - 1 },
    };
    (verdict, solver.queries())
}

/// Both runs, part of the way along one path.
#[derive(Clone)]
struct Path {
    runs: [Run; 2],
    facts: Vec<Term>,
    turns: usize,
}

struct Search<'a, 's> {
    pairing: &'a Pairing<'a>,
    entry: [FuncId; 2],
    program: Program<'a>,
    terms: Terms,
    solver: &'s mut Solver,
    bound: u64,
    arguments: Vec<Term>,
    /// Turns not taken, by the original's steps and then by age.
    waiting: BTreeMap<(u64, usize), (Path, usize, Option<u128>)>,
    queued: usize,
    /// The fewest steps after which some path was left unsettled.
    horizon: u64,
    /// The fewest steps of a path that was checked to its end.
    shortest: u64,
}

impl<'a, 's> Search<'a, 's> {
    fn new(
        pairing: &'a Pairing<'a>,
        entry: [FuncId; 2],
        solver: &'s mut Solver,
        bound: u64,
    ) -> Search<'a, 's> {
        let mut terms = Terms::default();
        let types = pairing.modules[BEFORE].functions[entry[BEFORE]].param_types();
        // The only pointer that can be passed is `null`, which says nothing of the others.
        let horizon = if types.clone().all(Type::is_int) { u64::MAX } else { 0 };
        let arguments = types
            .map(|ty| if ty.is_int() { terms.variable(ty, true) } else { terms.int(ty, 0) })
            .collect();
        let (program, waiting) = (Program::new(pairing), BTreeMap::new());
        Search {
            pairing,
            entry,
            program,
            terms,
            solver,
            bound,
            arguments,
            waiting,
            queued: 0,
            horizon,
            shortest: u64::MAX,
        }
    }

    fn run(&mut self) -> Option<Counterexample> {
        let runs = [BEFORE, AFTER].map(|side| {
            self.program.start(side, self.entry[side], &self.arguments, &mut self.terms)
        });
        let mut found = self.follow(Path { runs, facts: Vec::new(), turns: 0 }, Sample::new(0));
        while found.is_none()
            && let Some(((steps, _), (mut path, side, outcome))) = self.waiting.pop_first()
        {
            match self.ask(&path.facts, None) {
                Answer::Follows => {}
                Answer::Unknown => self.give_up(steps),
                Answer::Fails(values) => {
                    let mut sample = Sample::new(0);
                    self.arguments
                        .iter()
                        .zip(values)
                        .for_each(|(&term, bits)| sample.suppose(&self.terms, term, bits));
                    self.program.decide(&mut path.runs[side], outcome, &mut self.terms);
                    found = self.follow(path, sample);
                }
            }
        }
        found
    }

    /// Takes `path` to its end, the way that `sample` goes.
    fn follow(&mut self, mut path: Path, mut sample: Sample) -> Option<Counterexample> {
        let mut endings = Vec::new();
        for side in [BEFORE, AFTER] {
            let limit =
                if side == BEFORE { self.bound } else { 4 * path.runs[BEFORE].steps + 1000 };
            endings.push(loop {
                let before = path.runs[side].steps;
                let turn = self.program.next(&mut path.runs[side], limit, &mut self.terms);
                self.solver.spend((1 + path.runs[side].steps - before) as usize * COST_OF_A_STEP);
                if side == BEFORE {
                    path.facts.append(&mut path.runs[BEFORE].requirements);
                    self.horizon = if path.runs[BEFORE].is_partial { 0 } else { self.horizon };
                }
                match turn {
                    Turn::Stop(Stop::Decide { subject, cases })
                        if path.turns < MAX_TURNS
                            && self.solver.left() > 0
                            && !self.terms.is_full() =>
                    {
                        let outcome = self.choose(&mut path, side, subject, &cases, &mut sample);
                        self.program.decide(&mut path.runs[side], outcome, &mut self.terms);
                    }
                    Turn::Stop(Stop::Unreachable | Stop::Spin) if side == BEFORE => return None,
                    Turn::Stop(ending @ (Stop::Return(_) | Stop::Trap(_))) => break Some(ending),
                    _ if side == BEFORE => {
                        self.give_up(path.runs[BEFORE].steps);
                        return None;
                    }
                    _ => break None,
                }
            });
        }
        let goal = match &endings[..] {
            [Some(ours), Some(theirs)] => self.agreement(&path, ours, theirs),
            _ => None,
        };
        self.settle(&path, goal, &mut sample)
    }

    /// The outcome that `sample` gives. The other possible ones are queued.
    fn choose(
        &mut self,
        path: &mut Path,
        side: usize,
        subject: Term,
        cases: &[u128],
        sample: &mut Sample,
    ) -> Option<u128> {
        if let Some(bits) = self.terms.constant(subject) {
            return Some(bits);
        }
        let mut possible = outcomes(subject, cases, &mut self.terms);
        possible.retain(|(_, facts)| {
            !facts.iter().any(|&fact| contradicts(fact, path.facts.iter().copied(), &self.terms))
        });
        let [bits] = sample.value(&self.terms, subject);
        let taken =
            possible.iter().position(|&(outcome, _)| outcome.is_none_or(|case| case == bits));
        let Some((outcome, learned)) =
            (!possible.is_empty()).then(|| possible.remove(taken.unwrap_or(0)))
        else {
            return Some(bits);
        };
        path.turns += usize::from(!possible.is_empty());
        for (other, facts) in possible {
            // A turn that waits holds a copy of the path, so the budget has to bound those too.
            self.solver.spend(path.facts.len() + path.runs.iter().map(Run::size).sum::<usize>());
            let mut turned = path.clone();
            turned.facts.extend(facts);
            self.queued += 1;
            self.waiting.insert((path.runs[BEFORE].steps, self.queued), (turned, side, other));
        }
        path.facts.extend(learned);
        outcome
    }

    /// That the edit was defined and ended as the original did, unless it plainly did not.
    fn agreement(&mut self, path: &Path, ours: &Stop, theirs: &Stop) -> Option<Term> {
        let [old, new] = &path.runs;
        let are_alike = match (ours, theirs) {
            (Stop::Trap(a), Stop::Trap(b)) => a == b,
            _ => matches!((ours, theirs), (Stop::Return(_), Stop::Return(_))),
        };
        let formats = |run: &Run| {
            run.output
                .iter()
                .map(|&(format, term)| (format, self.terms[term].ty))
                .collect::<Vec<_>>()
        };
        // A pointer to a live heap object is observed, and one to a dead object is not.
        (are_alike && formats(old) == formats(new) && old.live_heap() == new.live_heap())
            .then_some(())?;
        let [old_values, new_values] = [(old, ours), (new, theirs)].map(|(run, stop)| {
            stop.terms().iter().copied().chain(run.output.iter().map(|&(_, term)| term))
        });
        let mut goals: Vec<Term> = old_values
            .zip(new_values)
            .map(|(a, b)| self.terms.fact(Kind::Refines, &[a, b]))
            .collect();
        goals.extend(&new.requirements);
        let module = self.pairing.modules[BEFORE];
        for (id, global) in
            module.globals.iter().filter(|(_, global)| global.linkage == Linkage::Exported)
        {
            let object = self.pairing.object(BEFORE, Symbol::Global(id));
            goals.extend(self.program.agreement_on(
                object,
                global.size() as u32,
                [old, new],
                &mut self.terms,
            ));
        }
        goals.retain(|goal| self.terms.constant(*goal) != Some(1) && !path.facts.contains(goal));
        let always = self.terms.int(Type::I1, 1);
        Some(goals.into_iter().fold(always, |all, next| self.terms.binary(Binary::And, all, next)))
    }

    /// The sample that steered the path is tried first, since it mostly spares the solver.
    fn settle(
        &mut self,
        path: &Path,
        goal: Option<Term>,
        sample: &mut Sample,
    ) -> Option<Counterexample> {
        let steps = path.runs[BEFORE].steps;
        let is_plain = goal.is_some_and(|goal| self.terms.constant(goal) == Some(1));
        let steering =
            self.arguments.iter().map(|&term| sample.value(&self.terms, term)[0]).collect();
        if !is_plain && let found @ Some(_) = self.replay(steering) {
            return found;
        }
        match if is_plain { Answer::Follows } else { self.ask(&path.facts, goal) } {
            Answer::Follows => self.shortest = self.shortest.min(steps),
            Answer::Fails(arguments) if let found @ Some(_) = self.replay(arguments.clone()) => {
                return found;
            }
            Answer::Fails(_) | Answer::Unknown => self.give_up(steps),
        }
        None
    }

    fn ask(&mut self, facts: &[Term], goal: Option<Term>) -> Answer {
        let limit = self.solver.left() / 2;
        self.solver.ask(&self.terms, &Question { facts, goal, variables: &self.arguments, limit })
    }

    fn give_up(&mut self, steps: u64) {
        self.horizon = self.horizon.min(steps);
    }

    fn replay(&self, arguments: Vec<u128>) -> Option<Counterexample> {
        let run = |side: usize, fuel| {
            Interpreter::new(self.pairing.modules[side], 0).run(self.entry[side], &arguments, fuel)
        };
        let before = Some(run(BEFORE, FUEL)).filter(|run| run.behaviour.is_defined())?;
        let after = run(AFTER, 100 * before.steps + FUEL).behaviour;
        let differs = !matches!(after.ending, Ending::Undecided(_))
            && before.behaviour.difference(&after).is_some();
        differs.then_some(Counterexample {
            function: self.entry[BEFORE],
            arguments,
            before: before.behaviour,
            after,
        })
    }
}
