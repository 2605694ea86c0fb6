//! Explores the paths from one function, on both sides at once.
//!
//! The original runs until it ends or does something that the world sees. The edit then runs as far,
//! and the solver is asked whether the two can differ. A sample input steers each path. Each branch
//! not taken, called a *turn*, is queued until the solver finds an input that takes it.
//!
//! The turn with the fewest steps before it goes first, so the search is complete up to the nearest
//! turn left in the queue.

use std::collections::BTreeMap;

use phizz_interpreter::Counterexample;
use phizz_ir::{Binary, Foreign, FuncId, Op};
use rustc_hash::FxHashSet;

use super::caller::Caller;
use super::replay::{Model, Replayer};
use super::run::{Program, Run, Turn, World};
use crate::edit::evaluate::Sample;
use crate::edit::object::Object;
use crate::edit::pairing::{AFTER, BEFORE};
use crate::edit::solver::{Answer, Question, Solver};
use crate::edit::term::{Certainty, Kind, Term, Terms};
use crate::edit::walk::{Stop, outcomes};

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
    turns: usize,
    /// Whether the world has answered a call. A model of such a path cannot be replayed.
    has_met: bool,
}

/// A path, the side that waits at a decision, and the outcome that it has yet to take.
type Fork<'a, W> = (Path<'a, W>, usize, Option<u128>);

pub(super) struct Search<'a, 's, W> {
    program: &'s Program<'a>,
    entry: [FuncId; 2],
    bound: u64,
    terms: Terms,
    solver: &'s mut Solver,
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
        solver: &'s mut Solver,
    ) -> Self {
        let pairing = program.scene.pairing;
        let mut terms = Terms::new(pairing.semantics());
        let arguments = if program.scene.premises.caller == Caller::Test {
            let types = pairing.modules[BEFORE].functions[entry[BEFORE]].param_types();
            types
                .map(|ty| {
                    if ty.is_int() {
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
            solver,
            arguments,
            replayer,
            waiting,
            queued: 0,
            findings,
        }
    }

    pub(super) fn run(mut self) -> Findings {
        let runs = self.program.start(self.entry, &self.arguments, &mut self.terms);
        self.follow(Path { runs, facts: Vec::new(), turns: 0, has_met: false }, Sample::new(0));
        while !self.is_over()
            && let Some(((steps, _), (mut path, side, outcome))) = self.waiting.pop_first()
        {
            // With no proof left to find, a path is only worth following if it can be replayed.
            let answer = match (self.has_solver(), path.has_met && self.has_given_up()) {
                (false, _) => Ok(Some(Model::new())),
                (true, true) => Err(()),
                (true, false) => self.ask(&path.facts, None),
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
            } else if self.has_given_up() || self.solver.left() == 0 {
                return self.give_up(path.runs[BEFORE].steps);
            }
            path.has_met = true;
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
            self.solver.spend((1 + run.steps - before) as usize * COST_OF_A_STEP);
            path.facts.append(&mut run.givens);
            if side == BEFORE {
                let is_false = |&fact: &Term| self.terms.constant(fact) == Some(0);
                if run.requirements.iter().any(is_false) && !run.world.is_partial() {
                    return Some(Stop::Unreachable);
                }
                path.facts.append(&mut run.requirements);
            }
            if run.world.is_partial() {
                self.give_up(0);
            }
            match turn {
                Turn::Stop(Stop::Decide { subject, cases }) => {
                    if path.turns >= MAX_TURNS || self.solver.left() == 0 || self.terms.is_full() {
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
            self.solver.spend(path.facts.len() + path.runs.iter().map(Run::size).sum::<usize>());
            let mut turned = path.clone();
            turned.facts.extend(facts);
            self.queued += 1;
            self.waiting.insert((path.runs[BEFORE].steps, self.queued), (turned, side, other));
        }
        path.facts.extend(learned);
        outcome
    }

    /// Whether the two sides have stopped in the same way, after output of the same form. If so, the
    /// edit is required to refine each value.
    fn are_alike(&mut self, path: &mut Path<'a, W>, [ours, theirs]: [&Stop; 2]) -> bool {
        let are_alike = match (ours, theirs) {
            (Stop::Trap(a), Stop::Trap(b)) => a == b,
            (Stop::Exit(a, _), Stop::Exit(b, _)) => a == b,
            (Stop::Effect(a), Stop::Effect(b)) => (a.op, &a.results) == (b.op, &b.results),
            _ => matches!(
                (ours, theirs),
                (Stop::Return(_), Stop::Return(_)) | (Stop::Spin, Stop::Spin)
            ),
        };
        let [old, new] = [(BEFORE, ours), (AFTER, theirs)].map(|(side, stop)| {
            // The world compares what a call passes, since that depends on the callee's attributes.
            let is_call = matches!(stop, Stop::Effect(effect) if effect.op == Op::Call);
            let values = stop.terms().iter().filter(|_| !is_call).map(|&term| (None, term));
            let output =
                path.runs[side].output.drain(..).map(|(format, term)| (Some(format), term));
            Vec::from_iter(values.chain(output))
        });
        let form = |&(format, term): &(Option<_>, Term)| (format, self.terms[term].ty);
        if !are_alike || !old.iter().map(form).eq(new.iter().map(form)) {
            return false;
        }
        let goals = old.iter().zip(&new).map(|(a, b)| self.terms.fact(Kind::Refines, &[a.1, b.1]));
        path.runs[AFTER].requirements.extend(goals);
        true
    }

    /// Shows that the edit has met its requirements so far, or that no input takes the path if the
    /// two sides cannot even be compared. The sample that steered the path is replayed first, since
    /// that often saves a query.
    fn settle(&mut self, path: &mut Path<'a, W>, is_comparable: bool, sample: &mut Sample) -> bool {
        let mut settled: FxHashSet<Term> = path.facts.iter().copied().collect();
        let mut goals = std::mem::take(&mut path.runs[AFTER].requirements);
        goals.retain(|&goal| !self.terms.is_evident(goal) && settled.insert(goal));
        let goal = goals.into_iter().reduce(|all, next| self.terms.binary(Binary::And, all, next));
        let goal = match goal {
            None if is_comparable => return true,
            goal => goal.filter(|_| is_comparable),
        };
        let can_replay = self.has_solver() && !path.has_met;
        if can_replay {
            let inputs = self.inputs(&path.facts, goal).into_iter();
            self.replay(&inputs.map(|term| (term, sample.value(&self.terms, term)[0])).collect());
        }
        let answer = if self.has_solver() && !self.is_over() {
            self.ask(&path.facts, goal)
        } else {
            Err(())
        };
        if let Ok(Some(model)) = &answer {
            self.replay(model);
        }
        if answer != Ok(None) {
            self.give_up(path.runs[BEFORE].steps);
        }
        answer == Ok(None)
    }

    fn replay(&mut self, model: &Model) {
        self.findings.counterexample =
            self.replayer.replay(model, self.arguments.len(), &self.terms);
    }

    /// Finds a model in which the facts hold and the goal does not. `Err` means that the solver
    /// cannot tell.
    fn ask(&mut self, facts: &[Term], goal: Option<Term>) -> Result<Option<Model>, ()> {
        let (limit, variables) = (self.solver.left() / 2, self.inputs(facts, goal));
        match self.solver.ask(&self.terms, &Question { facts, goal, variables: &variables, limit })
        {
            Answer::Follows => Ok(None),
            Answer::Fails(values) => Ok(Some(variables.into_iter().zip(values).collect())),
            Answer::Unknown => Err(()),
        }
    }

    /// The terms to which a [`Model`] gives values.
    fn inputs(&self, facts: &[Term], goal: Option<Term>) -> Vec<Term> {
        let terms = &self.terms;
        let is_input = |&term: &Term| match (terms[term].kind, &terms[term].args[..]) {
            (Kind::Load | Kind::Byte, &[memory, address]) => {
                matches!(terms[memory].kind, Kind::Variable { .. })
                    && terms.place(address).is_some()
            }
            _ => false,
        };
        let all = terms.reachable(facts.iter().copied().chain(goal), |_| {
            self.program.scene.premises.caller == Caller::Any
        });
        self.arguments.iter().copied().chain(all.into_iter().filter(is_input)).collect()
    }
}
