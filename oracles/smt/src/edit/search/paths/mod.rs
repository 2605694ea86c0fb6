//! Explores the paths from one function, on both sides at once.
//!
//! The original runs until it ends or does something that the world sees. The edit then runs as far,
//! and the solver is asked whether the two can differ. A sample input steers each path. Each branch
//! not taken, called a *turn*, is queued until the solver finds an input that takes it.
//!
//! The turn with the fewest steps before it goes first, so the search is complete up to the nearest
//! turn left in the queue.

mod floats;
mod settle;

use std::collections::BTreeMap;

use phizz_interpreter::Counterexample;
use phizz_ir::{Foreign, FuncId, Semantics, Type};
use rustc_hash::FxHashSet;

use super::WITHOUT_HOPE;
use super::caller::Caller;
use super::replay::{Inputs, Model, Replayer};
use super::run::{Program, Run, Turn, World};
use crate::Budget;
use crate::edit::conditions::outcomes;
use crate::edit::evaluate::Sample;
use crate::edit::lemma::Lemmas;
use crate::edit::object::Object;
use crate::edit::pairing::{AFTER, BEFORE};
use crate::edit::term::{Certainty, Kind, Term, Terms};
use crate::edit::walk::Stop;

/// How many decisions with more than one possible outcome a path may make.
const MAX_TURNS: usize = 256;
/// The budget charged for each step.
const COST_OF_A_STEP: usize = 4;

pub(super) struct Findings {
    pub(super) counterexample: Option<Box<Counterexample>>,
    /// If this is set, the search stopped early, and should start again with these two matched.
    pub(super) slots_to_match: Option<[Object; 2]>,
    /// The fewest steps after which some path was left unsettled.
    pub(super) horizon: u64,
    /// The fewest steps of a path that was checked to its end.
    pub(super) shortest: u64,
}

/// The state of both runs, partway along one path.
#[derive(Clone)]
struct Path<'a, W> {
    runs: [Run<'a, W>; 2],
    facts: Vec<Term>,
    /// The same facts, as a set.
    known: FxHashSet<Term>,
    /// Goals that were met by a choice of the original's, which must meet the later ones too.
    owed: Vec<Term>,
    turns: usize,
    inputs: Inputs,
}

impl<W> Path<'_, W> {
    fn learn(&mut self, facts: Vec<Term>) {
        self.facts.extend(facts.into_iter().filter(|&fact| self.known.insert(fact)));
    }
}

/// A path, the side that waits at a decision, and the outcome that it has yet to take.
type Fork<'a, W> = (Path<'a, W>, usize, Option<u128>);

pub(super) struct Search<'a, 's, W> {
    program: &'s Program<'a>,
    entry: [FuncId; 2],
    bound: u64,
    terms: Terms,
    lemmas: &'s mut Lemmas,
    arguments: Vec<Term>,
    replayer: Replayer<'a>,
    /// The turns not yet taken, ordered by the original's steps and then by age.
    waiting: BTreeMap<(u64, usize), Fork<'a, W>>,
    queued: usize,
    findings: Findings,
}

impl<'a, 's, W: World<'a>> Search<'a, 's, W> {
    pub(super) fn new(
        program: &'s Program<'a>,
        entry: [FuncId; 2],
        bound: u64,
        lemmas: &'s mut Lemmas,
    ) -> Self {
        let pairing = program.scene.pairing;
        let mut terms = Terms::new(pairing.semantics());
        let arguments = if program.scene.premises.caller == Caller::Test {
            let types = pairing.modules[BEFORE].functions[entry[BEFORE]].param_types();
            types
                .map(|ty| {
                    if ty != Type::Ptr {
                        terms.variable(ty, Certainty::Known)
                    } else {
                        terms.int(ty, 0)
                    }
                })
                .collect()
        } else {
            pairing.outside_arguments(entry[BEFORE], &mut terms)
        };
        let findings = Findings {
            counterexample: None,
            slots_to_match: None,
            horizon: u64::MAX,
            shortest: u64::MAX,
        };
        let (replayer, waiting) = (Replayer::new(pairing, entry), BTreeMap::new());
        Search {
            program,
            entry,
            bound,
            terms,
            lemmas,
            arguments,
            replayer,
            waiting,
            queued: 0,
            findings,
        }
    }

    pub(super) fn run(mut self) -> Findings {
        let runs = self.program.start(self.entry, &self.arguments, &mut self.terms);
        let (facts, known, owed) = Default::default();
        let inputs = Inputs { arguments: self.arguments.clone(), answers: Vec::new() };
        self.follow(Path { runs, facts, known, owed, turns: 0, inputs }, Sample::new(0));
        while !self.is_over()
            && let Some(((steps, _), (mut path, side, outcome))) = self.waiting.pop_first()
        {
            let answer = match self.lemmas.solver.left() {
                0 => Err(()),
                _ if self.has_solver() => self.steer(&path, &steering(&path.facts, &self.terms)),
                _ => Ok(Some(Model::new())),
            };
            match answer {
                Ok(None) => {}
                Err(()) => self.give_up(steps),
                Ok(Some(model)) => {
                    let mut sample = Sample::new(0);
                    model
                        .into_iter()
                        .for_each(|(term, bits)| sample.suppose(&self.terms, term, bits));
                    self.program.decide(&mut path.runs[side], outcome, &mut self.terms);
                    self.follow(path, sample);
                }
            }
        }
        self.findings
    }

    fn has_solver(&self) -> bool {
        self.program.scene.premises.has_solver
    }

    fn has_given_up(&self) -> bool {
        self.findings.horizon < u64::MAX
    }

    fn is_over(&self) -> bool {
        self.findings.counterexample.is_some()
            || self.findings.slots_to_match.is_some()
            || self.has_given_up() && !self.has_solver()
    }

    fn give_up(&mut self, steps: u64) {
        if !self.has_given_up() && self.terms.semantics == Semantics::Llvm {
            self.lemmas.solver.refill(Budget(self.lemmas.solver.left() / WITHOUT_HOPE));
        }
        self.findings.horizon = self.findings.horizon.min(steps);
    }

    /// Follows `path` to its end, deciding each branch as `sample` does.
    fn follow(&mut self, mut path: Path<'a, W>, mut sample: Sample) {
        loop {
            let ours = match self.advance(&mut path, BEFORE, &mut sample) {
                Some(Stop::Unreachable) => return,
                Some(Stop::Spin)
                    if self.program.scene.pairing.loops_end(path.runs[BEFORE].function_id()) =>
                {
                    return;
                }
                Some(stop) => stop,
                None => return self.give_up(path.runs[BEFORE].steps),
            };
            let theirs = self.advance(&mut path, AFTER, &mut sample);
            let is_alike =
                theirs.as_ref().is_some_and(|theirs| self.are_alike(&mut path, [&ours, theirs]));
            let (mut goes_on, mut must_settle) = (false, true);
            let is_comparable = match (&ours, &theirs) {
                _ if !is_alike => false,
                (Stop::Effect(ours), Some(Stop::Effect(theirs))) => {
                    let meeting = W::meet(&mut path.runs, [ours, theirs], &mut self.terms);
                    meeting.into_iter().for_each(|meeting| {
                        (goes_on, must_settle) = (true, meeting.may_be_last);
                        path.inputs
                            .answers
                            .push((ours.operands[0], meeting.results[BEFORE].clone()));
                        self.program.reply(&mut path.runs, meeting, &mut self.terms);
                    });
                    goes_on
                }
                (Stop::Exit(Foreign::Abort, _) | Stop::Spin, _) => true,
                (_, theirs) => {
                    let worlds = path.runs.each_mut().map(|run| &mut run.world);
                    let goals = theirs
                        .as_ref()
                        .and_then(|theirs| W::agreement(worlds, [&ours, theirs], &mut self.terms));
                    goals.map(|goals| path.runs[AFTER].requirements.extend(goals)).is_some()
                }
            };
            self.findings.slots_to_match =
                W::slots_to_match(path.runs.each_ref().map(|run| &run.world));
            if path.runs.iter().any(|run| run.world.is_partial()) {
                self.give_up(0);
            }
            if self.is_over() || must_settle && !self.settle(&mut path, is_comparable, &mut sample)
            {
                return;
            } else if !goes_on {
                self.findings.shortest = self.findings.shortest.min(path.runs[BEFORE].steps);
                return;
            } else if self.lemmas.solver.left() == 0 {
                return self.give_up(path.runs[BEFORE].steps);
            }
        }
    }

    /// Runs one side until it ends or is seen. It is `None` if the run cannot be followed that far.
    fn advance(
        &mut self,
        path: &mut Path<'a, W>,
        side: usize,
        sample: &mut Sample,
    ) -> Option<Stop> {
        let limit = if side == BEFORE { self.bound } else { 4 * path.runs[BEFORE].steps + 1000 };
        loop {
            let before = path.runs[side].steps;
            let turn = self.program.next(&mut path.runs, side, limit, &mut self.terms);
            let run = &mut path.runs[side];
            let steps = (1 + run.steps - before) as usize;
            self.lemmas.solver.spend(steps * COST_OF_A_STEP + std::mem::take(&mut self.terms.work));
            let (mut facts, is_partial) = (std::mem::take(&mut run.givens), run.world.is_partial());
            if side == BEFORE {
                let is_false = |&fact: &Term| self.terms.constant(fact) == Some(0);
                if run.requirements.iter().any(is_false) && !is_partial {
                    return Some(Stop::Unreachable);
                }
                facts.append(&mut run.requirements);
            }
            path.learn(facts);
            if is_partial {
                self.give_up(0);
            }
            match turn {
                Turn::Stop(Stop::Decide { subject, cases }) => {
                    if path.turns >= MAX_TURNS
                        || self.lemmas.solver.left() == 0
                        || self.terms.is_full()
                    {
                        return None;
                    }
                    let outcome = self.choose(path, side, subject, &cases, sample);
                    self.program.decide(&mut path.runs[side], outcome, &mut self.terms);
                }
                Turn::Stop(stop) => return Some(stop),
                Turn::Lost => return None,
            }
        }
    }

    /// Returns the outcome that `sample` gives, and queues the other possible outcomes.
    fn choose(
        &mut self,
        path: &mut Path<'a, W>,
        side: usize,
        subject: Term,
        cases: &[u128],
        sample: &mut Sample,
    ) -> Option<u128> {
        if let Some(bits) = self.terms.constant(subject) {
            return Some(bits);
        }
        self.lemmas.solver.spend(path.facts.len() / 8);
        let mut possible = outcomes(subject, cases, path.facts.iter().copied(), &mut self.terms);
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
            // Each queued turn holds a copy of the path, so charge the budget for that memory.
            self.lemmas
                .solver
                .spend(path.facts.len() + path.runs.iter().map(Run::size).sum::<usize>());
            let mut turned = path.clone();
            turned.learn(facts);
            self.queued += 1;
            self.waiting.insert((path.runs[BEFORE].steps, self.queued), (turned, side, other));
        }
        path.learn(learned);
        outcome
    }
}

/// The facts that may well rule a turn out. Those about LLVM's accesses seldom do, and are slow to satisfy.
fn steering(facts: &[Term], terms: &Terms) -> Vec<Term> {
    let is_of_access = |fact: Term| match terms[fact].kind {
        Kind::Valid { .. } | Kind::Accessed { .. } => true,
        Kind::Known => terms[terms[fact].args[0]].ty == Type::Ptr,
        _ => false,
    };
    facts
        .iter()
        .copied()
        .filter(|&fact| terms.semantics != Semantics::Llvm || !is_of_access(fact))
        .collect()
}
