//! Runs one side of a whole program on symbolic terms, following its calls.

use std::cell::OnceCell;
use std::sync::Arc;

use cranelift_entity::PrimaryMap;
use phizz_ir::{Cond, Flags, Foreign, Format, FuncId, Function, Op, Symbol, Type, Value};
use rustc_hash::FxHashMap;

use super::Scene;
use super::plan::Plan;
use super::simplify::simplified;
use crate::edit::claims::catches;
use crate::edit::object::{FIRST_SLOT, Object, Role};
use crate::edit::pairing::{AFTER, BEFORE};
use crate::edit::prepare::Frame;
use crate::edit::routine::Position;
use crate::edit::term::{Certainty, Kind, Term, Terms};
use crate::edit::walk::{Cursor, Effect, Observer, Passage, Stop, Walker};

/// One side's memory, and its dealings with whatever is outside the module.
pub(super) trait World<'a>: Clone {
    fn start(
        scene: &'a Scene<'a>,
        entry: [FuncId; 2],
        arguments: &[Term],
        terms: &mut Terms,
    ) -> [Self; 2];
    /// Roughly how many words a copy takes.
    fn size(&self) -> usize;
    /// Whether the run may have done something that is not modelled, which rules out a proof.
    fn is_partial(&self) -> bool;
    fn enter(&mut self, slots: &[Object], terms: &mut Terms);
    /// Ends the life of the slots of the innermost call.
    fn leave(&mut self, terms: &mut Terms);
    /// A term that says whether the access is allowed.
    fn access(&mut self, address: Term, bytes: Term, writes: bool, terms: &mut Terms) -> Term;
    fn load(&mut self, address: Term, ty: Type, terms: &mut Terms) -> Term;
    fn store(&mut self, address: Term, value: Term, terms: &mut Terms);
    /// Notes that the run has turned `pointer` into an integer.
    fn reveal(&mut self, _pointer: Term, _terms: &mut Terms) {}
    /// Whether two pointers are sure to have different addresses just now.
    fn are_distinct(&self, _pointers: [Term; 2], _terms: &Terms) -> bool {
        false
    }
    /// Performs an effect of one side, and returns its results.
    fn perform(
        runs: &mut [Run<'a, Self>; 2],
        side: usize,
        effect: &Effect,
        terms: &mut Terms,
    ) -> Step;
    /// Performs the effects at which both sides are [seen](Halt::Seen), and requires of the edit that
    /// they look the same. It is `None` if they plainly differ.
    fn meet(_: &mut [Run<'a, Self>; 2], _: [&Effect; 2], _: &mut Terms) -> Option<Meeting> {
        None
    }
    /// Facts that together say that the edit leaves memory as the original does. It is `None` if
    /// that cannot be compared.
    fn agreement(
        worlds: [&mut Self; 2],
        endings: [&Stop; 2],
        terms: &mut Terms,
    ) -> Option<Vec<Term>>;
    /// Two slots that the world has seen, and that the [`Plan`] should match.
    fn slots_to_match(_: [&Self; 2]) -> Option<[Object; 2]> {
        None
    }
}

/// The results of an effect, or why it has none yet.
pub(super) type Step = Result<Vec<Term>, Halt>;

pub(super) enum Halt {
    /// The effect depends on this `i1`.
    Decide(Term),
    /// The call is of this function of the module.
    Enter(FuncId),
    /// The world sees the effect, so the other side must have it too.
    Seen,
    /// The effect is not modelled.
    Lost,
}

/// How the world answers an effect that both sides have.
pub(super) struct Meeting {
    pub(super) results: [Vec<Term>; 2],
    pub(super) may_unwind: bool,
    /// Whether the runs may end here, so that nothing that follows can excuse the edit.
    pub(super) may_be_last: bool,
}

/// One side's run so far.
#[derive(Clone)]
pub(super) struct Run<'a, W> {
    pub(super) side: usize,
    pub(super) world: W,
    calls: Vec<Call<'a>>,
    /// How many stack slots there have been.
    slots: u32,
    /// How many choices have been made about each term.
    choices: FxHashMap<(Term, Type), u32>,
    /// The variables of its `freeze`s, apart from any that a call may have read unseen.
    pub(super) frozen: Vec<Term>,
    /// Likewise, those of its choices about floats.
    pub(super) wishes: Vec<Term>,
    /// What the effect at which the run waits has asked, and the answers so far.
    questions: Vec<(Term, Option<bool>)>,
    reply: Option<Reply>,
    /// The exception that the latest call threw, if it did, and the latest that any call threw.
    thrown: Option<Term>,
    caught: Option<Term>,
    /// The output since the world last saw the run.
    pub(super) output: Vec<(Format, Term)>,
    /// The conditions under which the run is defined.
    pub(super) requirements: Vec<Term>,
    /// Facts that describe the run's own objects.
    pub(super) givens: Vec<Term>,
    pub(super) steps: u64,
}

#[derive(Clone)]
struct Call<'a> {
    id: FuncId,
    function: &'a Function,
    cursor: Cursor,
}

/// What the call at which a run waits is about to do.
#[derive(Clone)]
struct Reply {
    results: Vec<Term>,
    /// Whether it unwinds instead, and its exception.
    unwinds: Option<[Term; 2]>,
}

pub(super) enum Turn {
    /// A decision, an effect that the world sees, or the end of the run.
    Stop(Stop),
    /// The run used up its steps, or did something that is not modelled.
    Lost,
}

pub(super) struct Program<'a> {
    pub(super) scene: &'a Scene<'a>,
    pub(super) plan: Plan,
    walkers: [PrimaryMap<FuncId, OnceCell<Walker<'a>>>; 2],
}

impl<'a, W: World<'a>> Run<'a, W> {
    /// Roughly how many words a copy takes.
    pub(super) fn size(&self) -> usize {
        let values: usize = self.calls.iter().map(|call| call.cursor.values.len()).sum();
        (values + self.world.size() + self.output.len() + self.requirements.len()) / 2
    }

    pub(super) fn function_id(&self) -> FuncId {
        self.innermost().id
    }

    pub(super) fn function(&self) -> &'a Function {
        self.innermost().function
    }

    fn innermost(&self) -> &Call<'a> {
        self.calls.last().expect("the first call never leaves the stack")
    }

    /// Whether `subject` holds on this path. An effect asks this before it changes anything, since
    /// it starts again once the search has decided.
    pub(super) fn test(&mut self, subject: Term, terms: &Terms) -> Result<bool, Halt> {
        let answer = self.questions.iter().find(|&&(asked, _)| asked == subject);
        let answer = terms.constant(subject).map(|bit| bit == 1).or(answer.and_then(|pair| pair.1));
        answer.ok_or_else(|| {
            self.questions.push((subject, None));
            Halt::Decide(subject)
        })
    }

    /// How many choices of this type the run has made about `subject`.
    pub(super) fn choices(&mut self, subject: Term, ty: Type) -> &mut u32 {
        self.choices.entry((subject, ty)).or_default()
    }

    /// The function that `effect` calls, if that is one of the module's and has the call's types.
    pub(super) fn callee(
        &self,
        scene: &Scene<'_>,
        effect: &Effect,
        terms: &Terms,
    ) -> Option<FuncId> {
        let (object, 0) = terms.place(effect.operands[0])? else { return None };
        let Symbol::Function(id) = scene.pairing.symbol(self.side, object)? else { return None };
        let function = &scene.pairing.modules[self.side].functions[id];
        let types = effect.operands[1..].iter().map(|&term| terms[term].ty);
        let fits = function.param_types().eq(types) && *function.result_types() == *effect.results;
        (fits && !function.notes.is_declared).then_some(id)
    }
}

impl<'a> Program<'a> {
    pub(super) fn new(scene: &'a Scene<'a>) -> Program<'a> {
        let walkers = scene
            .pairing
            .modules
            .map(|module| module.functions.keys().map(|_| OnceCell::new()).collect());
        Program { scene, plan: Plan::default(), walkers }
    }

    fn walker(&self, side: usize, id: FuncId) -> &Walker<'a> {
        self.walkers[side][id]
            .get_or_init(|| Walker::new(self.scene.pairing, side, id, Frame::default()))
    }

    /// Creates the initial state of both runs.
    pub(super) fn start<W: World<'a>>(
        &self,
        entry: [FuncId; 2],
        arguments: &[Term],
        terms: &mut Terms,
    ) -> [Run<'a, W>; 2] {
        let [old, new] = W::start(self.scene, entry, arguments, terms);
        [(BEFORE, old), (AFTER, new)].map(|(side, world)| {
            let (calls, slots, choices, questions, reply, thrown, caught) = Default::default();
            let (frozen, wishes, output, requirements, givens, steps) = Default::default();
            let mut run = Run {
                side,
                world,
                calls,
                slots,
                choices,
                frozen,
                wishes,
                questions,
                reply,
                thrown,
                caught,
                output,
                requirements,
                givens,
                steps,
            };
            self.call(&mut run, entry[side], arguments, terms);
            run
        })
    }

    /// Runs one side through calls, returns and unseen effects, for up to `limit` steps in all.
    pub(super) fn next<W: World<'a>>(
        &self,
        runs: &mut [Run<'a, W>; 2],
        side: usize,
        limit: u64,
        terms: &mut Terms,
    ) -> Turn {
        while runs[side].steps <= limit {
            let run = &mut runs[side];
            let stop = self.walker(side, run.function_id()).stop(&run.innermost().cursor, terms);
            let step = match (&stop, run.thrown) {
                (&Stop::Exit(Foreign::Resume, exception), _) => {
                    if run.calls.len() == 1 {
                        return Turn::Stop(stop);
                    }
                    self.pop(run, terms);
                    run.thrown = Some(exception);
                    continue;
                }
                (Stop::Effect(Effect { op: Op::Call, inst, results, .. }), Some(exception)) => {
                    if catches(run.function(), *inst) {
                        Ok(results.iter().map(|&ty| terms.make(Kind::Poison, ty, &[])).collect())
                    } else if run.calls.len() == 1 {
                        return Turn::Stop(Stop::Exit(Foreign::Resume, exception));
                    } else {
                        self.pop(run, terms);
                        continue;
                    }
                }
                (Stop::Effect(_), _)
                    if let Some(Reply { results, unwinds }) = run.reply.clone() =>
                {
                    match unwinds.map_or(Ok(false), |[does, _]| run.test(does, terms)) {
                        Ok(true) => {
                            (run.reply, run.thrown) = (None, unwinds.map(|[_, thrown]| thrown));
                            continue;
                        }
                        answer => answer.map(|_| results),
                    }
                }
                (Stop::Effect(effect), _) => match effect.op {
                    Op::Foreign(Foreign::Unwound) => {
                        run.caught = run.thrown.or(run.caught);
                        Ok(vec![terms.truth(run.thrown.take().is_some())])
                    }
                    Op::Foreign(Foreign::Exception) => {
                        run.caught.map(|it| vec![it]).ok_or(Halt::Lost)
                    }
                    _ => W::perform(runs, side, effect, terms),
                },
                (Stop::Return(results), _) if run.calls.len() > 1 => {
                    self.pop(run, terms);
                    Ok(results.to_vec())
                }
                _ => return Turn::Stop(stop),
            };
            let run = &mut runs[side];
            match step {
                Ok(results) => {
                    (run.questions, run.reply) = (Vec::new(), None);
                    self.walk(run, terms, |walker, cursor, observer| {
                        walker.resume(cursor, &results, observer)
                    })
                }
                Err(Halt::Enter(callee)) => self.call(run, callee, &stop.terms()[1..], terms),
                Err(Halt::Decide(subject)) => {
                    return Turn::Stop(Stop::Decide { subject, cases: [1].into_iter().collect() });
                }
                Err(Halt::Seen) => return Turn::Stop(stop),
                Err(Halt::Lost) => break,
            }
        }
        Turn::Lost
    }

    pub(super) fn decide<W: World<'a>>(
        &self,
        run: &mut Run<'a, W>,
        outcome: Option<u128>,
        terms: &mut Terms,
    ) {
        match run.questions.last_mut() {
            Some((_, answer @ None)) => *answer = Some(outcome == Some(1)),
            _ => self.walk(run, terms, |walker, cursor, observer| {
                walker.decide(cursor, outcome, observer)
            }),
        }
    }

    /// Hands both runs the world's answer to the effects at which they wait.
    pub(super) fn reply<W: World<'a>>(
        &self,
        runs: &mut [Run<'a, W>; 2],
        meeting: Meeting,
        terms: &mut Terms,
    ) {
        // If neither side can catch the exception, the world has already seen all that it will.
        let can_catch = |run: &Run<'a, W>| {
            run.calls.iter().any(|call| {
                let inst = self.walker(run.side, call.id).routine.inst_at(call.cursor.position);
                inst.is_some_and(|inst| catches(call.function, inst))
            })
        };
        let unwinds = (meeting.may_unwind && runs.iter().any(can_catch))
            .then(|| [Type::I1, Type::Ptr].map(|ty| terms.variable(ty, Certainty::Known)));
        for (run, results) in runs.iter_mut().zip(meeting.results) {
            run.reply = Some(Reply { results, unwinds });
        }
    }

    fn call<W: World<'a>>(
        &self,
        run: &mut Run<'a, W>,
        id: FuncId,
        arguments: &[Term],
        terms: &mut Terms,
    ) {
        let (walker, first) = (self.walker(run.side, id), FIRST_SLOT[run.side] + run.slots);
        let function = walker.routine.function;
        let place = |slot: Object| {
            let role = if run.calls.is_empty() { slot.role } else { Role::Slot };
            self.plan.object(Object { number: first + slot.number, role, ..slot })
        };
        let slots: Arc<[Object]> = Object::slots_of(function).into_iter().map(place).collect();
        run.slots += slots.len() as u32;
        run.world.enter(&slots, terms);
        // The world holds the memory, so the cursor's is never read.
        let memory = terms.make(Kind::Unset, Type::Mem, &[]);
        run.calls.push(Call {
            id,
            function,
            cursor: walker.enter(arguments, memory, slots, terms),
        });
        self.walk(run, terms, |walker, cursor, observer| walker.advance(cursor, observer));
    }

    fn pop<W: World<'a>>(&self, run: &mut Run<'a, W>, terms: &mut Terms) {
        run.world.leave(terms);
        run.calls.pop();
    }

    fn walk<W: World<'a>>(
        &self,
        run: &mut Run<'a, W>,
        terms: &mut Terms,
        action: impl FnOnce(&Walker<'_>, &mut Cursor, &mut Runner<'_, W>),
    ) {
        let Run { side, calls, world, choices, frozen, wishes, requirements, steps, .. } = run;
        let call = calls.last_mut().expect("the first call never leaves the stack");
        *steps += 1;
        let mut runner = Runner { terms, world, choices, frozen, wishes, requirements, steps };
        action(self.walker(*side, call.id), &mut call.cursor, &mut runner);
    }
}

struct Runner<'r, W> {
    terms: &'r mut Terms,
    world: &'r mut W,
    choices: &'r mut FxHashMap<(Term, Type), u32>,
    frozen: &'r mut Vec<Term>,
    wishes: &'r mut Vec<Term>,
    requirements: &'r mut Vec<Term>,
    steps: &'r mut u64,
}

impl<W> Runner<'_, W> {
    fn next_choice(&mut self, subject: Term) -> Term {
        let ty = self.terms[subject].ty;
        let count = self.choices.entry((subject, ty)).or_default();
        *count += 1;
        self.terms.choice(subject, *count, ty)
    }
}

impl<'a, W: World<'a>> Observer for Runner<'_, W> {
    fn terms(&mut self) -> &mut Terms {
        self.terms
    }

    fn require(&mut self, _: (Position, usize), fact: Term) {
        self.requirements.extend(Some(fact).filter(|&fact| self.terms.constant(fact) != Some(1)));
    }

    fn access(&mut self, position: Position, address: Term, bytes: Term, writes: bool) {
        let is_valid = self.world.access(address, bytes, writes, self.terms);
        self.require((position, 0), is_valid);
    }

    fn load(&mut self, _: Term, address: Term, ty: Type) -> Term {
        self.world.load(address, ty, self.terms)
    }

    fn store(&mut self, memory: Term, address: Term, value: Term) -> Term {
        self.world.store(address, value, self.terms);
        memory
    }

    fn choose(&mut self, value: Term) -> Term {
        let choice = self.next_choice(value);
        self.frozen.push(choice);
        choice
    }

    fn wish(&mut self, question: Term, _: Value) -> Term {
        if self.terms.constant(question).is_some() {
            return self.terms.int(self.terms[question].ty, 0);
        }
        let choice = self.next_choice(question);
        self.wishes.push(choice);
        choice
    }

    fn computed(&mut self, result: Term) -> Term {
        match (self.terms[result].kind, &self.terms[result].args[..]) {
            (Kind::Pure(Op::Compare(Cond::Eq), Flags::NONE), &[a, b])
                if self.world.are_distinct([a, b], self.terms) =>
            {
                self.terms.truth(false)
            }
            _ => simplified(result, self.terms),
        }
    }

    fn reveal(&mut self, pointer: Term) {
        self.world.reveal(pointer, self.terms);
    }

    fn stepped(&mut self, _: Passage) {
        *self.steps += 1;
    }
}
