//! Searches path by path for an input on which two modules differ.
//!
//! The search follows calls. It runs one path of the original to its end, then runs the edit, and
//! asks the solver whether the two can end differently. A sample input steers each path. Each
//! branch not taken, called a *turn*, is queued until the solver finds an input that takes it.
//!
//! The turn with the fewest steps before it goes first, so the search is complete up to the nearest
//! turn left in the queue. If the queue empties with every path checked, that is a proof for the
//! [`Caller`] that the search assumed.

use std::collections::BTreeMap;

use phizz_interpreter::{Argument, Counterexample, Ruling, Trial, World};
use phizz_ir::{Binary, Foreign, FuncId, GlobalId, Linkage, Semantics, Symbol, Type};
use rustc_hash::FxHashSet;

use super::caller::{Caller, escaped, roots, shared_globals};
use super::evaluate::Sample;
use super::object::{Object, Role};
use super::pairing::{AFTER, BEFORE, Pairing};
use super::run::{Program, Run, Turn, agreement_on};
use super::solver::{Answer, Question, Solver};
use super::term::{Certainty, Kind, Term, Terms};
use super::walk::{Stop, outcomes};
use super::{EditVerdict, Method, Options};
use crate::Budget;

/// How many decisions with more than one possible outcome a path may make.
const MAX_TURNS: usize = 256;
/// The budget charged for each step.
const COST_OF_A_STEP: usize = 4;

pub(super) fn search(pairing: &Pairing<'_>, options: &Options) -> (EditVerdict, String) {
    let (before, caller) = (pairing.modules[BEFORE], Caller::of(pairing.modules[BEFORE]));
    let outcome = search_as(caller, pairing, options);
    // A test caller leaves less open, so a second search with it gets further.
    let leaves_more_open = pairing.semantics() == Semantics::Llvm
        || caller == Caller::Any && !shared_globals(pairing).is_empty()
        || before
            .exported_functions()
            .any(|(_, function)| !function.param_types().all(Type::is_int));
    if leaves_more_open
        && matches!(outcome.0, EditVerdict::Bounded { .. } | EditVerdict::Unknown)
        && let found @ (EditVerdict::Refuted(_), _) = search_as(Caller::Test, pairing, options)
    {
        return found;
    }
    outcome
}

fn search_as(caller: Caller, pairing: &Pairing<'_>, options: &Options) -> (EditVerdict, String) {
    let [before, after] = pairing.modules;
    let is_exported =
        |pair: &&[FuncId; 2]| before.functions[pair[BEFORE]].linkage == Linkage::Exported;
    let entries: Vec<[FuncId; 2]> = pairing.functions.iter().filter(is_exported).copied().collect();
    let shared = if caller == Caller::Any { shared_globals(pairing) } else { Vec::new() };
    let object = |id| pairing.object(BEFORE, Symbol::Global(id));
    let exported =
        before.globals.keys().filter(|&id| before.globals[id].linkage == Linkage::Exported);
    let arbitrary: Vec<Object> = shared.iter().map(|pair| object(pair[BEFORE])).collect();
    let takes_pointers =
        before.exported_functions().any(|(_, function)| !function.param_types().all(Type::is_int));
    let is_open =
        caller == Caller::Any || takes_pointers || pairing.semantics() == Semantics::Cranelift;
    let setting = Setting {
        pairing,
        caller,
        visible: exported.map(object).chain(arbitrary.iter().copied()).collect(),
        program: Program::new(pairing, arbitrary, is_open),
        trial: Trial::new(before, after),
        bound: options.bound,
    };
    let mut solver = Solver::new(Budget(0), options.keep_queries);
    let (mut horizon, mut is_vacuous) = (u64::MAX, false);
    for &entry in &entries {
        solver.refill(Budget(options.budget.0 / entries.len() as u32));
        let mut search = Search::new(&setting, entry, &mut solver);
        if let Some(counterexample) = search.run() {
            return (EditVerdict::Refuted(counterexample), solver.queries());
        }
        horizon = horizon.min(search.horizon);
        is_vacuous |= search.horizon <= search.shortest;
    }
    let may_race = after.functions.values().any(super::races::may_race);
    // Code that the prover was not given may refer to an internal global by name.
    let must_match = |pair: &[GlobalId; 2]| {
        shared.contains(pair)
            || before.globals[pair[BEFORE]].name == after.globals[pair[AFTER]].name
    };
    let verdict = match horizon {
        _ if may_race
            || !pairing.globals().filter(must_match).all(|pair| pairing.start_alike(pair)) =>
        {
            EditVerdict::Unknown
        }
        u64::MAX => EditVerdict::Proved(Method::Exhaustion),
        _ if is_vacuous => EditVerdict::Unknown,
        _ => EditVerdict::Bounded { steps: horizon - 1 },
    };
    (verdict, solver.queries())
}

/// What the searches from each entry have in common.
struct Setting<'a> {
    pairing: &'a Pairing<'a>,
    caller: Caller,
    /// The globals whose contents matter after a call.
    visible: Vec<Object>,
    program: Program<'a>,
    trial: Trial<'a>,
    bound: u64,
}

/// Values for the inputs: first the arguments, then the loads from globals that the caller set.
type Model = Vec<(Term, u128)>;

/// The state of both runs, partway along one path.
#[derive(Clone)]
struct Path {
    runs: [Run; 2],
    facts: Vec<Term>,
    turns: usize,
}

struct Search<'a, 's> {
    setting: &'a Setting<'a>,
    entry: [FuncId; 2],
    terms: Terms,
    solver: &'s mut Solver,
    arguments: Vec<Term>,
    replayed: FxHashSet<World>,
    /// The turns not yet taken, ordered by the original's steps and then by age.
    waiting: BTreeMap<(u64, usize), (Path, usize, Option<u128>)>,
    queued: usize,
    /// The fewest steps after which some path was left unsettled.
    horizon: u64,
    /// The fewest steps of a path that was checked to its end.
    shortest: u64,
}

impl<'a, 's> Search<'a, 's> {
    fn new(setting: &'a Setting<'a>, entry: [FuncId; 2], solver: &'s mut Solver) -> Search<'a, 's> {
        let (pairing, mut terms) = (setting.pairing, Terms::new(setting.pairing.semantics()));
        let arguments = if setting.caller == Caller::Test {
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
        let waiting = BTreeMap::new();
        Search {
            setting,
            entry,
            terms,
            solver,
            arguments,
            replayed: FxHashSet::default(),
            waiting,
            queued: 0,
            horizon: u64::MAX,
            shortest: u64::MAX,
        }
    }

    fn run(&mut self) -> Option<Box<Counterexample>> {
        let runs = self.setting.program.start(self.entry, &self.arguments, &mut self.terms);
        let mut found = self.follow(Path { runs, facts: Vec::new(), turns: 0 }, Sample::new(0));
        while found.is_none()
            && let Some(((steps, _), (mut path, side, outcome))) = self.waiting.pop_first()
        {
            match self.ask(&path.facts, None) {
                Ok(None) => {}
                Err(()) => self.give_up(steps),
                Ok(Some(model)) => {
                    let mut sample = Sample::new(0);
                    model
                        .into_iter()
                        .for_each(|(term, bits)| sample.suppose(&self.terms, term, bits));
                    self.setting.program.decide(&mut path.runs[side], outcome, &mut self.terms);
                    found = self.follow(path, sample);
                }
            }
        }
        found
    }

    /// Follows `path` to its end, deciding each branch as `sample` does.
    fn follow(&mut self, mut path: Path, mut sample: Sample) -> Option<Box<Counterexample>> {
        let mut endings = Vec::new();
        for side in [BEFORE, AFTER] {
            let limit = if side == BEFORE {
                self.setting.bound
            } else {
                4 * path.runs[BEFORE].steps + 1000
            };
            endings.push(loop {
                let before = path.runs[side].steps;
                let turn = self.setting.program.next(&mut path.runs[side], limit, &mut self.terms);
                self.solver.spend((1 + path.runs[side].steps - before) as usize * COST_OF_A_STEP);
                if side == BEFORE {
                    path.facts.append(&mut path.runs[BEFORE].requirements);
                }
                if path.runs[side].is_partial {
                    self.give_up(0);
                }
                match turn {
                    Turn::Stop(Stop::Decide { subject, cases })
                        if path.turns < MAX_TURNS
                            && self.solver.left() > 0
                            && !self.terms.is_full() =>
                    {
                        let outcome = self.choose(&mut path, side, subject, &cases, &mut sample);
                        self.setting.program.decide(&mut path.runs[side], outcome, &mut self.terms);
                    }
                    Turn::Stop(Stop::Unreachable) if side == BEFORE => return None,
                    Turn::Stop(Stop::Spin)
                        if side == BEFORE
                            && self.setting.pairing.loops_end(path.runs[side].function()) =>
                    {
                        return None;
                    }
                    Turn::Stop(ending @ (Stop::Return(_) | Stop::Trap(_) | Stop::Exit(..))) => {
                        break Some(ending);
                    }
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

    /// Returns the outcome that `sample` gives, and queues the other possible outcomes.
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

    /// The goal that the edit was defined and ended as the original did. It is `None` if the
    /// endings plainly differ or cannot be compared.
    fn agreement(&mut self, path: &Path, ours: &Stop, theirs: &Stop) -> Option<Term> {
        let [old, new] = &path.runs;
        let are_alike = match (ours, theirs) {
            (Stop::Trap(a), Stop::Trap(b)) => a == b,
            (&Stop::Exit(a, x), &Stop::Exit(b, y)) => {
                a == b && self.terms[x].ty == self.terms[y].ty
            }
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
        if !matches!(ours, Stop::Exit(Foreign::Abort, _)) {
            for object in self.observed(path, ours)? {
                goals.extend(agreement_on(object, [old, new], &mut self.terms));
            }
        }
        let facts: FxHashSet<Term> = path.facts.iter().copied().collect();
        goals.retain(|goal| self.terms.constant(*goal) != Some(1) && !facts.contains(goal));
        let always = self.terms.int(Type::I1, 1);
        Some(goals.into_iter().fold(always, |all, next| self.terms.binary(Binary::And, all, next)))
    }

    /// The objects whose contents the caller can see afterwards. It is `None` if comparing those
    /// would not cover everything that the caller could go on to observe.
    fn observed(&self, path: &Path, ending: &Stop) -> Option<Vec<Object>> {
        let Setting { pairing, caller, visible, .. } = self.setting;
        if *caller != Caller::Any {
            return Some(visible.clone());
        }
        // A global that is not shared must keep its declared contents.
        let is_stray = |object: &Object| object.is_lasting() && !visible.contains(object);
        for (side, run) in path.runs.iter().enumerate() {
            let count = self.terms.write_count(run.memory) as usize - run.declared_writes;
            let mut writes = self.terms.writes(run.memory).take(count);
            let strays = |(targets, is_open): (Vec<Object>, bool)| {
                targets.iter().any(is_stray) || is_open && side == AFTER
            };
            (!writes.any(|write| strays(roots(&self.terms, write.start)))).then_some(())?;
        }
        let mut objects =
            escaped(pairing, &self.terms, path.runs[BEFORE].memory, ending.terms(), visible);
        objects.retain(|object| {
            object.role != Role::Heap || path.runs[BEFORE].live_heap().contains(object)
        });
        // The caller could call an internal function, or write a global that was taken never to change.
        let is_plain = |&object: &Object| match pairing.symbol(BEFORE, object) {
            Some(symbol @ Symbol::Function(_)) => {
                pairing.modules[BEFORE].linkage(symbol) == Linkage::Exported
            }
            Some(symbol) => {
                visible.contains(&object)
                    || pairing.modules[BEFORE].notes(symbol).is_constant
                    || object.size == Some(0)
            }
            None => true,
        };
        objects.iter().all(is_plain).then_some(objects)
    }

    /// Checks `goal` at the end of a path. The sample that steered the path is replayed first,
    /// since that often saves a query.
    fn settle(
        &mut self,
        path: &Path,
        goal: Option<Term>,
        sample: &mut Sample,
    ) -> Option<Box<Counterexample>> {
        let steps = path.runs[BEFORE].steps;
        if goal.is_none_or(|goal| self.terms.constant(goal) != Some(1)) {
            let inputs = self.inputs(&path.facts, goal).into_iter();
            let steering: Model =
                inputs.map(|term| (term, sample.value(&self.terms, term)[0])).collect();
            if let found @ Some(_) = self.replay(&steering) {
                return found;
            }
            let answer = self.ask(&path.facts, goal);
            if answer != Ok(None) {
                self.give_up(steps);
                return self.replay(&answer.ok()??);
            }
        }
        self.shortest = self.shortest.min(steps);
        None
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
        let all = terms
            .reachable(facts.iter().copied().chain(goal), |_| self.setting.caller == Caller::Any);
        self.arguments.iter().copied().chain(all.into_iter().filter(is_input)).collect()
    }

    fn give_up(&mut self, steps: u64) {
        self.horizon = self.horizon.min(steps);
    }

    /// Runs a model in the interpreter. A model does not say which arguments are poison or `undef`,
    /// so each is tried.
    fn replay(&mut self, model: &Model) -> Option<Box<Counterexample>> {
        let (pairing, (arguments, cells)) =
            (self.setting.pairing, model.split_at(self.arguments.len()));
        let (module, number) =
            (
                pairing.modules[BEFORE],
                |&(term, bits): &(Term, u128)| if self.terms[term].ty.is_int() { bits } else { 0 },
            );
        let declared = World::of(&arguments.iter().map(number).collect::<Vec<u128>>());
        let mut changed = declared.clone();
        for &(load, bits) in cells.iter().filter(|&&(load, _)| self.terms[load].ty.is_int()) {
            if let Some((object, offset)) = self.terms.place(self.terms[load].args[1])
                && let Some(symbol) = pairing
                    .symbol(BEFORE, object)
                    .filter(|&symbol| module.linkage(symbol) == Linkage::Exported)
                && let bytes = self.terms[load].ty.bytes()
                && object.holds(offset, bytes)
            {
                changed.write(
                    module.name(symbol),
                    offset as usize,
                    &bits.to_le_bytes()[..bytes as usize],
                );
            }
        }
        let function = &module.functions[self.entry[BEFORE]];
        let vague = [Argument::Poison, Argument::Undef]
            .map(|argument| changed.with_each(argument, module, function));
        let mut worlds = [vec![declared, changed], vague.concat()].concat();
        worlds.retain(|world| self.replayed.insert(world.clone()));
        worlds.iter().find_map(|world| match self.setting.trial.run(self.entry, world) {
            Ruling::Differs(found) => Some(found),
            _ => None,
        })
    }
}
