//! Proves that a function's edit refines it, for any number of trips round any loop.
//!
//! The two functions run side by side on symbolic terms. They must make the same calls, allocations
//! and output in the same order, and end in the same way with the same memory. After either passes
//! a join, the pair of positions where they next stop is a *cut point*. Every cycle has a join, so
//! this covers irreducible graphs too. Each cut point has a [pattern](super::generalize), which is
//! widened until every arrival is an instance of it. The patterns are then an inductive invariant.
//!
//! The original advances between any two cut points, so the edit cannot loop where the original
//! ends. Unless the original's loops may be assumed to end, the edit must also advance on every
//! cycle of cut points.
//!
//! The original is assumed to be defined, and the edit must be shown to be. Paired callees are
//! assumed to refine each other. Their own proofs justify that, by induction on the length of the
//! original's run.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use phizz_ir::text::Names;
use phizz_ir::{Binary, Foreign, FuncId, Op, Semantics, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::align::{Choices, align};
use super::bounds::{Bounds, claims};
use super::claims::{Site, keeps_tags, own_callee};
use super::conditions::outcomes;
use super::facts::Facts;
use super::floats::Namesakes;
use super::forget::forget_the_past;
use super::interval::Interval;
use super::invariant::Invariant;
use super::lemma::{Lemmas, Reach};
use super::object::{Object, Role};
use super::pairing::{AFTER, BEFORE, Pairing};
use super::path::{Origin, Path, Stepper};
use super::routine::Position;
use super::term::{Certainty, Kind, Term, Terms};
use super::walk::{Cursor, Effect, Stop, Walker};

/// How many decisions the edit may make while the original waits.
const MAX_LAG: u32 = 64;
/// In an attempt that forgets, a path gets a cut point after this many moves even without a join.
const MAX_MOVES: u32 = 32;
/// How much one proof may do outside the solver, in terms visited.
const MAX_WORK: usize = 200_000_000;

/// The techniques that one attempt at a proof may use.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Tactic {
    /// Ask the solver. Otherwise values agree only if they are the same term.
    pub(super) lemmas: bool,
    /// Treat a constant decision on each side as the same decision. This is a guess, because a
    /// loop's test is constant on its first trip, just like a branch that the edit has folded away.
    pub(super) in_step: bool,
    /// Keep an [interval](super::bounds) for each of the original's live values.
    pub(super) intervals: bool,
    /// [Forget](super::forget) the distant past at each cut point.
    pub(super) forgets: bool,
}

/// Why there is no proof.
pub(super) struct Obstacle {
    pub(super) message: String,
    /// Whether setting [`Tactic::in_step`] would have changed the attempt.
    pub(super) had_a_choice: bool,
}

type Attempt = Result<(), &'static str>;

/// Where each side waits, and which of the edit's requirements are still open.
type CutPoint = ([Position; 2], Vec<Origin>);

pub(super) struct Induction<'a, 's> {
    walkers: [Walker<'a>; 2],
    float_names: Namesakes,
    tactic: Tactic,
    terms: Terms,
    lemmas: &'s mut Lemmas,
    /// Whether the original may be assumed to have no endless loop without effects.
    loops_end: bool,
    /// The transitions between cut points on which the edit does not advance.
    waits: BTreeSet<[[Position; 2]; 2]>,
    invariants: BTreeMap<CutPoint, Invariant>,
    /// The cut points whose pattern has changed since their paths were last explored.
    changed: BTreeSet<CutPoint>,
    paths: Vec<Path>,
    work: usize,
    had_a_choice: bool,
}

impl<'a, 's> Induction<'a, 's> {
    pub(super) fn prove(
        pairing: &'a Pairing<'a>,
        ids: [FuncId; 2],
        tactic: Tactic,
        lemmas: &'s mut Lemmas,
    ) -> Result<(), Obstacle> {
        let functions = [BEFORE, AFTER].map(|side| &pairing.modules[side].functions[ids[side]]);
        let refuse = |why: &str| {
            Err(Obstacle {
                message: format!("in @{}, {why}", functions[BEFORE].name),
                had_a_choice: false,
            })
        };
        // The original's slots are given the edit's addresses, so they must need no more alignment.
        let [old_slots, slots] = functions.map(Object::slots_of);
        let can_follow = |(old, new): (&Object, &Object)| {
            (old.size, old.role) == (new.size, new.role) && old.low_zeros <= new.low_zeros
        };
        if let Some(name) = pairing.changed_global {
            return refuse(&format!("@{name} starts with other contents"));
        } else if old_slots.len() != slots.len() || !old_slots.iter().zip(&slots).all(can_follow) {
            return refuse("the stack slots differ");
        } else if super::races::may_race(functions[AFTER]) {
            return refuse(
                "effects on forks of memory may conflict, and only one order of them would be checked",
            );
        }
        let walkers = [BEFORE, AFTER].map(|side| Walker::new(pairing, side, ids[side]));
        let mut induction = Induction {
            float_names: Namesakes::new(walkers.each_ref().map(|walker| &walker.routine)),
            walkers,
            tactic,
            terms: Terms::new(pairing.semantics()),
            lemmas,
            loops_end: pairing.loops_end(ids[BEFORE]),
            waits: BTreeSet::new(),
            invariants: BTreeMap::new(),
            changed: BTreeSet::new(),
            paths: Vec::new(),
            work: 0,
            had_a_choice: false,
        };
        induction.start(pairing, ids[BEFORE], &slots);
        induction.run()?;
        if induction.may_loop_alone() {
            refuse("the original may loop for ever where the edit does not")
        } else {
            Ok(())
        }
    }

    fn start(&mut self, pairing: &Pairing<'_>, id: FuncId, slots: &[Object]) {
        // Within the module, only `noundef` keeps an unknown value from being passed.
        let arguments: Vec<Term> =
            if pairing.semantics() == Semantics::Llvm || pairing.is_only_an_entry(id) {
                pairing.outside_arguments(id, &mut self.terms)
            } else {
                let types = self.walkers[BEFORE].routine.function.param_types();
                types.map(|ty| self.terms.variable(ty, Certainty::Any)).collect()
            };
        let [memory, heap] = [(); 2].map(|()| self.terms.variable(Type::Mem, Certainty::Any));
        let first_slot = pairing.symbols.len() as u32;
        let slots: Arc<[Object]> =
            slots.iter().map(|&slot| Object { number: first_slot + slot.number, ..slot }).collect();
        let cursors = self
            .walkers
            .each_ref()
            .map(|walker| walker.enter(&arguments, memory, slots.clone(), &mut self.terms));
        let mut path = Path::new(cursors, heap);
        for side in [AFTER, BEFORE] {
            self.step(&mut path, side, |walker, cursor, stepper| walker.advance(cursor, stepper));
        }
        self.paths.push(path);
    }

    /// Explores paths until no pattern changes. Earlier cut points go first, so that later ones are
    /// explored fewer times.
    fn run(&mut self) -> Result<(), Obstacle> {
        while let Some(mut path) = self
            .paths
            .pop()
            .or_else(|| Some(self.invariants[&self.changed.pop_first()?].pattern.clone()))
        {
            self.work += path.size();
            if self.work > MAX_WORK || self.terms.is_full() || self.lemmas.solver.is_overdrawn() {
                return Err(self.obstacle(&path, "the proof has grown too large"));
            }
            if let Err(why) = self.extend(&mut path) {
                let impossible = self.terms.int(Type::I1, 0);
                if !self.follows(&path, impossible) {
                    return Err(self.obstacle(&path, why));
                }
            }
        }
        Ok(())
    }

    /// Whether there is a cycle of cut points on which only the original advances.
    fn may_loop_alone(&mut self) -> bool {
        loop {
            let count = self.waits.len();
            // Most transitions lead to a later position, so going backwards removes a chain at once.
            for way @ [_, end] in Vec::from_iter(self.waits.iter().rev().copied()) {
                if self.waits.range([end, [0; 2]]..=[end, [Position::MAX; 2]]).next().is_none() {
                    self.waits.remove(&way);
                }
            }
            if self.waits.len() == count {
                return count > 0;
            }
        }
    }

    /// Takes one step, and queues whatever paths come of it.
    fn extend(&mut self, path: &mut Path) -> Attempt {
        let edit_spins =
            matches!(self.walkers[AFTER].stop(&path.cursors[AFTER], &mut self.terms), Stop::Spin);
        if edit_spins && !self.loops_end {
            self.discharge(path)?;
        }
        if path.is_at_cut_point() || self.tactic.forgets && path.moves[BEFORE] >= MAX_MOVES {
            if path.moves[AFTER] == 0 && !edit_spins && !self.loops_end {
                let [old, new] = path.cursors.each_ref().map(|cursor| cursor.position);
                self.waits.insert([[path.start, new], [old, new]]);
            }
            if !self.tactic.forgets {
                self.reconcile(path);
            } else if !self.close_known_requirements(path) || !self.has_one_state(path) {
                self.reconcile(path);
                self.close_known_requirements(path);
            }
            self.arrive(path);
            return Ok(());
        }
        let mut stops = self.stops(path);
        if !are_identical(&stops) && self.reconcile(path) {
            stops = self.stops(path);
        }
        match stops {
            [Stop::Unreachable, _] | [Stop::Spin, Stop::Spin] => Ok(()),
            [Stop::Effect(Effect { op: Op::Foreign(Foreign::Unsupported), .. }), _] => {
                Err("an instruction is not modelled")
            }
            [Stop::Spin, _] if self.loops_end && self.terms.semantics == Semantics::Llvm => Ok(()),
            [Stop::Decide { subject, cases }, Stop::Decide { subject: theirs, cases: more }]
                if subject == theirs =>
            {
                self.discharge(path)?;
                let ours: FxHashSet<u128> = cases.iter().copied().collect();
                let extra = more.iter().filter(|case| !ours.contains(case));
                self.fork(
                    path,
                    &[AFTER, BEFORE],
                    subject,
                    &cases.iter().chain(extra).copied().collect::<Vec<_>>(),
                )
            }
            // Once out of step, each place in one side may meet each place in the other. A lemma may
            // keep them in step, so in a large function that is tried first.
            [Stop::Decide { subject, .. }, _]
                if self.tactic.forgets
                    && !self.tactic.lemmas
                    && self.terms.constant(subject).is_none() =>
            {
                Err("the two decide different things")
            }
            [Stop::Decide { subject, cases }, _] => self.fork(path, &[BEFORE], subject, &cases),
            [_, Stop::Decide { subject, cases }] if path.lag < MAX_LAG => {
                self.discharge(path)?;
                self.fork(path, &[AFTER], subject, &cases)
            }
            [Stop::Effect(ours), Stop::Effect(theirs)]
                if (ours.op, &ours.results) == (theirs.op, &theirs.results) =>
            {
                let op = ours.op;
                // Discharge the edit's requirements now. A call or an endless loop may keep the
                // original from ever reaching the same requirements.
                if op == Op::Call || self.terms.semantics != Semantics::Phizz {
                    self.discharge(path)?;
                }
                if op == Op::Call && !self.keeps_claims([&ours, &theirs]) {
                    return Err("the edit claims more of the callee");
                }
                let functions = self.walkers.each_ref().map(|walker| walker.routine.function);
                if !keeps_tags(functions, [ours.inst, theirs.inst]) {
                    return Err("the edit claims more of the memory's type");
                }
                self.agree(path, &ours.operands, &theirs.operands, "their operands may differ")?;
                self.take_effect(path, op, &ours.results)
            }
            [Stop::Return(results), Stop::Return(theirs)] => {
                self.discharge(path)?;
                self.agree(path, &results, &theirs, "the results may differ")?;
                self.memories_agree(path, true)
            }
            [Stop::Trap(kind), Stop::Trap(theirs)] if kind == theirs => {
                self.discharge(path)?;
                // In LLVM this is an `exit`, whose handlers may still see a slot.
                self.memories_agree(path, self.terms.semantics != Semantics::Llvm)
            }
            [Stop::Exit(op, status), Stop::Exit(their_op, theirs)] if op == their_op => {
                self.discharge(path)?;
                self.agree(path, &[status], &[theirs], "they may end the program differently")?;
                if op == Foreign::Abort { Ok(()) } else { self.memories_agree(path, false) }
            }
            _ => Err("the two do different things"),
        }
    }

    fn fork(&mut self, path: &Path, sides: &[usize], subject: Term, cases: &[u128]) -> Attempt {
        let mut possible = outcomes(subject, cases, path.facts(), &mut self.terms);
        if self.tactic.intervals {
            let mut bounds = Bounds::under(&self.terms, path.facts());
            possible.retain(|(_, learned)| !learned.iter().any(|&fact| bounds.rule_out(fact)));
        }
        // The other side may have dropped this decision because it can go only one way.
        if let ([_], [_, _, ..]) = (sides, &possible[..]) {
            let facts: Facts = path.facts().collect();
            possible.retain(|(_, learned)| !self.is_ruled_out(&facts, learned));
        }
        for (outcome, learned) in possible {
            let mut next = path.clone();
            let decider = sides[sides.len() - 1];
            next.learn(decider, &learned);
            for &side in sides {
                self.step(&mut next, side, |walker, cursor, stepper| {
                    walker.decide(cursor, outcome, stepper)
                });
            }
            if sides == [BEFORE] {
                let was_constant = self.terms.constant(subject).is_some();
                self.catch_up(&mut next, &learned.into_iter().collect(), was_constant);
            }
            self.paths.push(next);
        }
        Ok(())
    }

    /// Advances the edit through each decision that the original's latest decision has settled.
    fn catch_up(&mut self, path: &mut Path, learned: &Facts, mut was_constant: bool) {
        while path.lag < MAX_LAG
            && let Stop::Decide { subject, cases } =
                self.walkers[AFTER].stop(&path.cursors[AFTER], &mut self.terms)
        {
            let mut possible = outcomes(subject, &cases, std::iter::empty(), &mut self.terms);
            if self.terms.constant(subject).is_some() {
                self.had_a_choice |= was_constant;
                if !std::mem::take(&mut was_constant) || !self.tactic.in_step {
                    return;
                }
            }
            possible.retain(|(_, facts)| !self.is_ruled_out(learned, facts));
            let [(outcome, _)] = possible[..] else { return };
            if self.discharge(path).is_err() {
                return;
            }
            self.step(path, AFTER, |walker, cursor, stepper| {
                walker.decide(cursor, outcome, stepper)
            });
        }
    }

    fn is_ruled_out(&mut self, facts: &Facts, outcome: &[Term]) -> bool {
        let all =
            outcome.iter().copied().reduce(|all, next| self.terms.binary(Binary::And, all, next));
        let Some(goal) = all.map(|all| self.terms.fact(Kind::Is(0), &[all])) else { return false };
        self.lemmas.imply(&mut self.terms, facts, goal, Reach::Nearby)
    }

    /// Whether the edit claims no more of a callee outside the module than the original promises.
    fn keeps_claims(&self, calls: [&Effect; 2]) -> bool {
        let [ours, theirs] = [BEFORE, AFTER].map(|side| {
            let Walker { routine, pairing } = &self.walkers[side];
            Site::new(pairing, side, routine.function, calls[side], &self.terms)
        });
        let Walker { routine, pairing } = &self.walkers[AFTER];
        own_callee(pairing.modules[AFTER], routine.function, calls[AFTER].inst).is_some()
            || theirs.is_kept_by(&ours.promised())
    }

    /// Performs an effect on both sides, and gives both the same arbitrary results.
    fn take_effect(&mut self, path: &mut Path, op: Op, types: &[Type]) -> Attempt {
        use Foreign::{Reallocate, VolatileLoad, VolatileStore};
        if matches!(op, Op::Call | Op::Foreign(VolatileLoad | VolatileStore | Reallocate)) {
            self.memories_agree(path, false)?;
            let memory = self.terms.variable(Type::Mem, Certainty::Any);
            path.cursors.iter_mut().for_each(|cursor| cursor.memory = memory);
        }
        // An allocation makes no valid address invalid, so what is known of the heap still holds.
        if matches!(op, Op::Call | Op::Free | Op::Foreign(_))
            && op.effect() == phizz_ir::Effect::Writes
        {
            path.heap = self.terms.variable(Type::Mem, Certainty::Any);
        }
        let is_known =
            matches!(op, Op::Alloc | Op::Foreign(Reallocate | Foreign::Alloca | Foreign::Unwound));
        let certainty = if is_known { Certainty::Known } else { Certainty::Any };
        let results: Vec<Term> =
            types.iter().map(|&ty| self.terms.variable(ty, certainty)).collect();
        if op == Op::Alloc && self.tactic.intervals {
            path.intervals.extend(claims(
                &mut self.terms,
                results[0],
                Interval::nonzero(Type::Ptr),
            ));
        }
        for side in [AFTER, BEFORE] {
            self.step(path, side, |walker, cursor, stepper| {
                walker.resume(cursor, &results, stepper)
            });
        }
        self.paths.push(path.clone());
        Ok(())
    }

    fn agree(
        &mut self,
        path: &Path,
        ours: &[Term],
        theirs: &[Term],
        complaint: &'static str,
    ) -> Attempt {
        let mut is_refined = |(&old, &new): (&Term, &Term)| {
            let goal = (self.terms[old].ty == self.terms[new].ty)
                .then(|| self.terms.fact(Kind::Refines, &[old, new]));
            goal.is_some_and(|goal| self.follows(path, goal))
        };
        (ours.len() == theirs.len() && ours.iter().zip(theirs).all(&mut is_refined))
            .then_some(())
            .ok_or(complaint)
    }

    /// Shows that the two memories agree at an arbitrary address. Once the function has ended, its
    /// slots do not count.
    fn memories_agree(&mut self, path: &Path, has_ended: bool) -> Attempt {
        let address = self.terms.variable(Type::Ptr, Certainty::Known);
        let bytes = path
            .cursors
            .each_ref()
            .map(|cursor| self.terms.make(Kind::Byte, Type::I8, &[cursor.memory, address]));
        let mut goal = self.terms.fact(Kind::Refines, &bytes);
        if has_ended && bytes[BEFORE] != bytes[AFTER] {
            for &slot in path.cursors[BEFORE].slots.iter() {
                let size = self.terms.int(Type::I64, slot.size.unwrap_or(0).into());
                let is_dead = self.terms.is_within(address, slot, size);
                goal = self.terms.binary(Binary::Or, goal, is_dead);
            }
        }
        self.follows(path, goal).then_some(()).ok_or("memory may differ")
    }

    /// Shows that what the edit has done so far is defined.
    fn discharge(&mut self, path: &mut Path) -> Attempt {
        let facts = LazyCell::new(|| {
            Facts::from_iter(path.intervals.iter().chain(path.known.values()).copied())
        });
        while let Some((_, &requirement)) = path.open.first_key_value() {
            if !self.is_inside_an_object(requirement)
                && !self.lemmas.imply(&mut self.terms, &facts, requirement, Reach::Everything)
            {
                return Err("the edit may be undefined");
            }
            path.open.pop_first();
        }
        Ok(())
    }

    /// Closes the requirements that are plainly met, before the facts that show it are forgotten.
    /// Returns whether none is left.
    fn close_known_requirements(&mut self, path: &mut Path) -> bool {
        let facts: Facts = path.facts().collect();
        path.open.retain(|_, &mut goal| {
            !self.lemmas.imply(&mut self.terms, &facts, goal, Reach::Difference)
        });
        path.open.is_empty()
    }

    /// Whether the edit holds every term that the original holds, which leaves nothing to reconcile.
    fn has_one_state(&self, path: &Path) -> bool {
        let live = self.live(path);
        let theirs: FxHashSet<Term> = path.state(AFTER, &live[AFTER]).collect();
        path.state(BEFORE, &live[BEFORE]).all(|term| theirs.contains(&term))
    }

    fn is_inside_an_object(&self, requirement: Term) -> bool {
        let Kind::Valid { bytes, writes } = self.terms[requirement].kind else { return false };
        let [_, address] = self.terms[requirement].args[..] else { return false };
        self.terms.place(address).is_some_and(|(object, offset)| {
            object.holds(offset, bytes) && (!writes || object.role == Role::Variable)
        })
    }

    fn follows(&mut self, path: &Path, goal: Term) -> bool {
        let is_plain = self.terms.constant(goal) == Some(1);
        let facts = if is_plain { Facts::default() } else { path.facts().collect() };
        self.lemmas.imply(&mut self.terms, &facts, goal, Reach::Everything)
    }

    /// Rewrites the original's state into the edit's terms wherever a lemma allows. Returns whether
    /// anything changed.
    fn reconcile(&mut self, path: &mut Path) -> bool {
        if !self.tactic.lemmas {
            return false;
        }
        let live = self.live(path);
        let [ours, mut theirs] =
            [BEFORE, AFTER].map(|side| path.state(side, &live[side]).collect::<Vec<_>>());
        let facts: Facts = path.facts().collect();
        theirs.extend(path.open.values().flat_map(|&fact| &self.terms[fact].args));
        theirs.extend(self.stops(path)[AFTER].terms());
        let hints = self.namesakes(path, &live);
        path.close_decided_choices(&self.terms);
        let floats = std::mem::take(&mut path.wishes.open);
        let mut choices = Choices { freezes: path.free_choices(&self.terms), floats };
        let images = align(
            &mut self.terms,
            self.lemmas,
            [&ours, &theirs],
            &facts,
            &hints,
            &mut choices,
            self.tactic.intervals,
        );
        path.wishes.open = choices.floats;
        path.rewrite_original(&live[BEFORE], &mut self.terms, |term| {
            *images.get(&term).unwrap_or(&term)
        });
        images.iter().any(|(old, new)| old != new)
    }

    /// For each of the original's live values, the term of the edit's value of the same name.
    fn namesakes(&self, path: &Path, live: &[Vec<Value>; 2]) -> FxHashMap<Term, Term> {
        let named = |side: usize| {
            let function = self.walkers[side].routine.function;
            live[side]
                .iter()
                .map(move |&value| function.label(value).ok_or(value))
                .zip(path.state(side, &live[side]))
        };
        let theirs: FxHashMap<Result<&str, Value>, Term> = named(AFTER).collect();
        named(BEFORE).filter_map(|(name, term)| Some((term, *theirs.get(&name)?))).collect()
    }

    /// Ends a path at its cut point, and widens the pattern there if the path does not match it.
    fn arrive(&mut self, path: &mut Path) {
        path.close_decided_choices(&self.terms);
        let point = (
            path.cursors.each_ref().map(|cursor| cursor.position),
            path.open.keys().copied().collect(),
        );
        let has_changed = match self.invariants.get_mut(&point) {
            Some(invariant) => invariant.admit(path, &mut self.terms),
            None => {
                let live = self.live(path);
                if self.tactic.forgets {
                    forget_the_past(path, &live, &mut self.terms);
                }
                let first = Invariant::new(path, live, self.tactic.intervals, &mut self.terms);
                self.invariants.insert(point.clone(), first).is_none()
            }
        };
        self.changed.extend(has_changed.then_some(point));
    }

    fn step(
        &mut self,
        path: &mut Path,
        side: usize,
        action: impl FnOnce(&Walker<'_>, &mut Cursor, &mut Stepper<'_>),
    ) {
        path.step(side, &self.float_names, &mut self.terms, |cursor, stepper| {
            action(&self.walkers[side], cursor, stepper)
        });
    }

    fn stops(&mut self, path: &Path) -> [Stop; 2] {
        [BEFORE, AFTER].map(|side| self.walkers[side].stop(&path.cursors[side], &mut self.terms))
    }

    fn live(&self, path: &Path) -> [Vec<Value>; 2] {
        [BEFORE, AFTER].map(|side| self.walkers[side].routine.live_at(path.cursors[side].position))
    }

    fn obstacle(&self, path: &Path, why: &str) -> Obstacle {
        let [old, new] = [BEFORE, AFTER].map(|side| {
            let Walker { routine, pairing, .. } = &self.walkers[side];
            routine.describe(
                path.cursors[side].position,
                &Names::new(pairing.modules[side], routine.function),
            )
        });
        let why = if self.tactic.lemmas && self.lemmas.solver.left() == 0 {
            "the solver's budget ran out"
        } else {
            why
        };
        let name = &self.walkers[BEFORE].routine.function.name;
        Obstacle {
            message: format!("in @{name}, with the original at {old} and the edit at {new}, {why}"),
            had_a_choice: self.had_a_choice,
        }
    }
}

fn are_identical([ours, theirs]: &[Stop; 2]) -> bool {
    std::mem::discriminant(ours) == std::mem::discriminant(theirs) && ours.terms() == theirs.terms()
}
