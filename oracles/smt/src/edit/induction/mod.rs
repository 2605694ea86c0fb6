//! Proves that a function's edit refines it, for any number of trips round any loop.
//!
//! The two functions run side by side on symbolic terms. They must make the same calls, allocations
//! and output in the same order, and end in the same way with the same memory. After either passes
//! a join, the pair of positions where they next stop is a *cut point*. Every cycle has a join, so
//! this covers irreducible graphs too. Each cut point has a [pattern](generalize), which is
//! widened until every arrival is an instance of it. The patterns are then an inductive invariant.
//!
//! The original advances between any two cut points, so the edit cannot loop where the original
//! ends. Unless the original's loops may be assumed to end, the edit must also make [progress].
//!
//! The original is assumed to be defined, and the edit must be shown to be. Paired callees are
//! assumed to refine each other. Their own proofs justify that, by induction on the length of the
//! original's run.

mod calls;
mod counters;
mod cut;
mod forget;
mod generalize;
mod goals;
mod invariant;
mod pace;
mod path;
mod progress;
mod reconcile;
mod steps;
mod stores;

use std::collections::{BTreeMap, BTreeSet};

use cut::CutPoint;
use invariant::Invariant;
use pace::{Counters, Paces};
use path::{Path, Stepper};
use phizz_ir::text::Names;
use phizz_ir::{FuncId, Operation, Semantics, Type, Value};
use progress::{Point, Transitions};

use rustc_hash::{FxHashMap, FxHashSet};

use super::floats::Namesakes;
use super::lemma::Lemmas;
use super::pairing::{AFTER, BEFORE, Pairing};
use super::prepare::{Bodies, Frame, frames};
use super::routine::Position;
use super::term::{Certainty, Pedigree, Term, Terms};
use super::walk::{Cursor, Stop, Walker};

/// How much one proof may do outside the solver, in terms visited.
const MAX_WORK: usize = 200_000_000;

/// The techniques that one attempt at a proof may use.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Tactic {
    /// Prove lemmas. Otherwise values agree only if they are the same term.
    pub(super) lemmas: bool,
    /// Treat a constant decision on each side as the same decision. This is a guess, because a
    /// loop's test is constant on its first trip, just like a branch that the edit has folded away.
    pub(super) in_step: bool,
    /// Keep an [interval](crate::edit::bounds) for each of the original's live values.
    pub(super) intervals: bool,
    /// Guess facts about the [counters] of each loop.
    pub(super) counts: bool,
    /// [Forget](forget) the distant past at each cut point.
    pub(super) forgets: bool,
    /// Go past most joins that are not the head of a loop. That keeps paths apart, and so there are more of them.
    pub(super) is_patient: bool,
    /// Let the edit run ahead, and the original catch up at the [pace] of the edit's loops.
    pub(super) follows_the_edit: bool,
    /// Give each of a loop's first few trips cut points of its own. A short loop then needs no invariant at all.
    pub(super) peels: bool,
    /// How much work outside Z3 is allowed after the budget runs out, since the rest of a proof may need no solver.
    pub(super) overdraft: usize,
}

/// Why there is no proof.
pub(super) struct Obstacle {
    pub(super) message: String,
    /// Whether setting [`Tactic::in_step`] would have changed the attempt.
    pub(super) had_a_choice: bool,
}

/// What stopped a path.
enum Snag {
    Said(&'static str),
    /// The operands with this index may differ, in the instructions at which the two sides wait.
    Operand(usize),
    /// What the edit does at this position may be undefined.
    Requirement(Position),
}

type Attempt = Result<(), Snag>;

pub(super) struct Induction<'a, 's> {
    walkers: [Walker<'a>; 2],
    bodies: Option<&'a Bodies>,
    float_names: Namesakes,
    /// The variables for objects on the heap that no callee can reach.
    secrets: FxHashSet<Term>,
    tactic: Tactic,
    terms: Terms,
    lemmas: &'s mut Lemmas,
    /// Whether the original may be assumed to have no endless loop without effects.
    loops_end: bool,
    paces: Paces,
    counters: [Counters; 2],
    /// For the head of each of the original's loops, where its last block starts.
    extents: FxHashMap<Position, Position>,
    widenings: Vec<(Value, Operation, Type)>,
    /// The path from the start of the two functions, and the last cut point that it leads to.
    entry: Option<(Path, Point)>,
    transitions: Transitions,
    points: BTreeMap<CutPoint, Point>,
    invariants: Vec<Invariant>,
    /// The cut points whose pattern has changed since their paths were last explored.
    changed: BTreeSet<CutPoint>,
    paths: Vec<Path>,
    work: usize,
    had_a_choice: bool,
}

/// Whether the edit seems to have unrolled or vectorized a loop.
pub(super) fn has_faster_loops(pairing: &Pairing<'_>, ids: [FuncId; 2]) -> bool {
    let [ours, theirs] = [BEFORE, AFTER].map(|side| {
        let routine = Walker::new(pairing, side, ids[side], Frame::default()).routine;
        (pace::back_edges(&routine).count(), pace::paces(&routine).len())
    });
    theirs.0 < ours.0 || theirs.1 > ours.1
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
        if let Some(name) = pairing.changed_global {
            return refuse(&format!("@{name} starts with other contents"));
        }
        let [ours, theirs] = frames(functions, pairing.semantics());
        let walkers = [(BEFORE, ours), (AFTER, theirs)]
            .map(|(side, frame)| Walker::new(pairing, side, ids[side], frame));
        let [old, new] = walkers.each_ref().map(|walker| &walker.routine);
        let paces = if tactic.follows_the_edit { pace::paces(new) } else { Paces::default() };
        let counters = tactic
            .counts
            .then(|| [pace::counters(old, &Paces::default()), pace::counters(new, &paces)]);
        // A counter that only one side knows as such would match nothing on the other.
        let counters =
            counters.filter(|both| both.iter().all(|it| !it.is_empty())).unwrap_or_default();
        let mut induction = Induction {
            extents: pace::extents(old),
            widenings: pace::widenings([old, new], &counters),
            float_names: Namesakes::new(walkers.each_ref().map(|walker| &walker.routine)),
            paces,
            counters,
            secrets: FxHashSet::default(),
            entry: None,
            walkers,
            bodies: pairing.bodies.and_then(|bodies| bodies.get(&functions[BEFORE].name)),
            tactic,
            terms: Terms::new(pairing.semantics()),
            lemmas,
            loops_end: pairing.loops_end(ids[BEFORE]),
            transitions: Transitions::new(),
            points: BTreeMap::new(),
            invariants: Vec::new(),
            changed: BTreeSet::new(),
            paths: Vec::new(),
            work: 0,
            had_a_choice: false,
        };
        induction.start(pairing, ids[BEFORE]);
        induction.run()?;
        induction.doubt_of_progress().map_or(Ok(()), refuse)
    }

    fn start(&mut self, pairing: &Pairing<'_>, id: FuncId) {
        // Within the module, only `noundef` keeps an unknown value from being passed.
        let arguments: Vec<Term> =
            if pairing.semantics() == Semantics::Llvm || pairing.is_only_an_entry(id) {
                pairing.outside_arguments(id, &mut self.terms)
            } else {
                let types = self.walkers[BEFORE].routine.function.param_types();
                types.map(|ty| self.terms.variable(ty, Certainty::Any)).collect()
            };
        for &argument in arguments.iter().filter(|_| pairing.semantics() == Semantics::Llvm) {
            self.terms.set_pedigree(argument, Pedigree::Foreign);
        }
        let [memory, heap] = [(); 2].map(|()| self.terms.variable(Type::Mem, Certainty::Any));
        let cursors = self.walkers.each_ref().map(|walker| {
            walker.enter(&arguments, memory, walker.routine.frame.objects.clone(), &mut self.terms)
        });
        let mut path = Path::new(cursors, heap);
        for side in [AFTER, BEFORE] {
            self.step(&mut path, side, |walker, cursor, stepper| walker.advance(cursor, stepper));
        }
        self.entry = Some((path.clone(), 0));
        self.paths.push(path);
    }

    /// Explores paths until no pattern changes. Earlier cut points go first, so that later ones are
    /// explored fewer times.
    fn run(&mut self) -> Result<(), Obstacle> {
        while let Some(mut path) = self.paths.pop().or_else(|| self.next_pattern()) {
            self.work += path.size();
            if self.work > MAX_WORK
                || self.terms.is_full()
                || self.lemmas.solver.debt() > self.tactic.overdraft
            {
                return Err(self.obstacle(&path, Snag::Said("the proof has grown too large")));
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

    fn next_pattern(&mut self) -> Option<Path> {
        let point = self.points[&self.changed.pop_first()?];
        self.transitions.remove(&point);
        let mut path = self.invariants[point].pattern.clone();
        path.point = Some(point);
        Some(path)
    }

    fn step(
        &mut self,
        path: &mut Path,
        side: usize,
        action: impl FnOnce(&Walker<'_>, &mut Cursor, &mut Stepper<'_>),
    ) {
        // A loop that takes over from another, as a remainder does, is not on the original's first trips.
        let is_under_way = side == AFTER
            && self.tactic.follows_the_edit
            && !path.cursors[BEFORE].values.values().any(|&term| self.terms.counts(term));
        let depth = if is_under_way { self.loops_of(path).count() } else { 0 };
        let counter =
            |phi| self.counters[side].get(&phi).copied().filter(|it| it.depth as usize > depth);
        let heads =
            path.step(side, (&self.float_names, &counter), &mut self.terms, |cursor, stepper| {
                action(&self.walkers[side], cursor, stepper)
            });
        for head in heads {
            if side == BEFORE && self.tactic.peels {
                *path.trips.entry(head).or_default() += 1;
            }
            path.debt += if side == BEFORE { -1 } else { *self.paces.get(&head).unwrap_or(&1) };
        }
    }

    fn stops(&mut self, path: &Path) -> [Stop; 2] {
        [BEFORE, AFTER].map(|side| self.walkers[side].stop(&path.cursors[side], &mut self.terms))
    }

    fn live(&self, path: &Path) -> [Vec<Value>; 2] {
        [BEFORE, AFTER].map(|side| self.walkers[side].routine.live_at(path.cursors[side].position))
    }

    fn obstacle(&self, path: &Path, snag: Snag) -> Obstacle {
        let routines = self.walkers.each_ref().map(|walker| &walker.routine);
        let modules = self.walkers[BEFORE].pairing.modules;
        let names = [BEFORE, AFTER].map(|side| Names::new(modules[side], routines[side].function));
        let positions = path.cursors.each_ref().map(|cursor| cursor.position);
        let [old, new] =
            [BEFORE, AFTER].map(|side| routines[side].describe(positions[side], &names[side]));
        let why = match snag {
            Snag::Said(why) => why.to_owned(),
            Snag::Operand(index) => {
                let [old, new] = [BEFORE, AFTER]
                    .map(|side| routines[side].name_operand(positions[side], index, &names[side]));
                format!("the original's {old} and the edit's {new} may differ")
            }
            Snag::Requirement(position) => {
                format!(
                    "the edit's {} may be undefined",
                    routines[AFTER].describe(position, &names[AFTER])
                )
            }
        };
        let is_spent = self.tactic.lemmas && self.lemmas.solver.left() == 0;
        let (name, ending) = (
            &routines[BEFORE].function.name,
            if is_spent { ", and the budget ran out" } else { "" },
        );
        Obstacle {
            message: format!(
                "in @{name}, with the original at {old} and the edit at {new}, {why}{ending}"
            ),
            had_a_choice: self.had_a_choice,
        }
    }
}
