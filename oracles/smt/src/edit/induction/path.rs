//! Tracks the joint state of the original and the edit along one path from a cut point.

use std::collections::BTreeMap;

use phizz_ir::{Inst, Op, Type, Value};
use rustc_hash::FxHashMap;

use super::progress::{Laps, Point};
use crate::edit::aliases::{Aliases, Cell};
use crate::edit::conditions::about_the_operand;
use crate::edit::floats::{Namesakes, Wishes};
use crate::edit::pairing::{AFTER, BEFORE};
use crate::edit::routine::Position;
use crate::edit::term::{Certainty, Kind, Progression, Term, Terms};
use crate::edit::walk::{Cursor, Observer, Passage};

/// Where a fact arose: a side, a position, and an index among that position's facts. Facts with the
/// same origin are generalized together.
pub(super) type Origin = (usize, Position, usize);

/// How a Φ moves, if it is a counter that is about to make its first trips.
pub(super) type FreshCounters<'a> = &'a dyn Fn(Inst) -> Option<Progression>;

/// The origin of a guess about a loop has this added to the position of the loop's cut point.
pub(super) const GUESSED: Position = Position::MAX / 2;
/// What is added to the index of a requirement whose origin is taken.
const REPEAT: usize = 1 << 16;

#[derive(Clone)]
pub(super) struct Path {
    pub(super) cursors: [Cursor; 2],
    /// Says which addresses are live. Both sides allocate and free in step, so they share one heap.
    pub(super) heap: Term,
    /// Stands for the state that other modules keep to themselves.
    pub(super) hidden: Term,
    pub(super) known: BTreeMap<Origin, Term>,
    /// [Intervals](crate::edit::bounds) that hold. They are never generalized or rewritten.
    pub(super) intervals: Vec<Term>,
    /// The facts that a later trip round a loop has put out of `known`.
    earlier: Vec<Term>,
    pub(super) cells: Vec<Cell>,
    /// Where the original was when the path began.
    pub(super) start: Position,
    /// The cut point at which it began, unless that was the entry.
    pub(super) point: Option<Point>,
    /// How often the original has passed the head of each loop that it is in, where that is counted.
    pub(super) trips: BTreeMap<Position, u32>,
    /// How many trips round its loops the original is [behind](super::pace) the edit.
    pub(super) debt: i32,
    pub(super) laps: [Laps; 2],
    /// The conditions for the edit to be defined that have yet to be shown.
    pub(super) open: BTreeMap<Origin, Term>,
    /// How often the edit has moved since the original did.
    pub(super) lag: u32,
    /// What each `freeze` on this path chose. The original is free to choose as the edit did.
    choices: Vec<Choice>,
    pub(super) wishes: Wishes,
    /// The most that each side has passed since the path began.
    pub(super) passages: [Passage; 2],
    /// How many decisions could have gone another way, and whether one side made any of those alone.
    pub(super) forks: u32,
    pub(super) has_parted: bool,
    /// How often each side has moved since the path began.
    pub(super) moves: [u32; 2],
}

/// Where one side keeps a memory.
#[derive(Clone, Copy)]
pub(super) enum Home {
    Shared,
    Private(Value),
}

#[derive(Clone, Copy)]
struct Choice {
    frozen: Term,
    variable: Term,
    side: usize,
}

impl Path {
    pub(super) fn new(cursors: [Cursor; 2], heap: Term) -> Path {
        let (known, intervals, earlier, cells, open, choices, wishes) = Default::default();
        Path {
            start: cursors[BEFORE].position,
            point: None,
            trips: BTreeMap::new(),
            debt: 0,
            laps: Default::default(),
            intervals,
            earlier,
            cells,
            cursors,
            heap,
            hidden: heap,
            known,
            open,
            lag: 0,
            choices,
            wishes,
            passages: [Passage::Straight; 2],
            forks: 0,
            has_parted: false,
            moves: [0; 2],
        }
    }

    /// The same state, as the start of a path.
    pub(super) fn restarted(&self) -> Path {
        Path {
            hidden: self.hidden,
            trips: self.trips.clone(),
            known: self.known.clone(),
            cells: self.cells.clone(),
            open: self.open.clone(),
            wishes: Wishes::with_open(self.wishes.open.clone()),
            ..Path::new(self.cursors.clone(), self.heap)
        }
    }

    pub(super) fn memory(&mut self, side: usize, home: Home) -> &mut Term {
        let Cursor { memory, values, .. } = &mut self.cursors[side];
        match home {
            Home::Shared => memory,
            Home::Private(variable) => values.get_mut(&variable).expect("it is live"),
        }
    }

    /// A rough cost of copying or matching this path.
    pub(super) fn size(&self) -> usize {
        self.cursors.iter().map(|cursor| 50 + cursor.values.len()).sum::<usize>()
            + 10 * self.known.len()
    }

    pub(super) fn facts(&self) -> impl Iterator<Item = Term> {
        self.intervals.iter().chain(&self.earlier).chain(self.known.values()).copied()
    }

    /// Whether the edit has come round to a requirement that is still open.
    pub(super) fn has_repeated_requirements(&self) -> bool {
        self.open.keys().any(|&(.., index)| index >= REPEAT)
    }

    /// The choices that the original alone has made on this path, and on which no decision rests.
    pub(super) fn free_choices(&self, terms: &Terms) -> Vec<Term> {
        let own = self.choices.iter().filter(|choice| choice.side == BEFORE);
        let mut free = Vec::from_iter(own.map(|choice| choice.variable));
        if !free.is_empty() {
            let used = terms.reachable(self.facts(), |term| terms.constant(term).is_none());
            free.retain(|variable| used.binary_search(variable).is_err());
        }
        free
    }

    /// Closes the original's choices about floats on which a decision rests.
    pub(super) fn close_decided_choices(&mut self, terms: &Terms) {
        let facts = self.intervals.iter().chain(&self.earlier).chain(self.known.values());
        self.wishes.open.close_behind(facts.copied(), terms);
    }

    /// Records `facts` as the outcome of the decision at which `side` is waiting.
    pub(super) fn learn(&mut self, side: usize, facts: &[Term]) {
        let position = self.cursors[side].position;
        for (index, &fact) in (1..).zip(facts) {
            self.earlier.extend(self.known.insert((side, position, index), fact));
        }
    }

    /// The memory and the `live` variables of one side.
    pub(super) fn state(&self, side: usize, live: &[Value]) -> impl Iterator<Item = Term> {
        let cursor = &self.cursors[side];
        live.iter().map(|&value| cursor.values[&value]).chain([cursor.memory])
    }

    /// Every term of the state, in an order that depends only on the cut point and on `known`'s keys.
    pub(super) fn parts(&self, live: &[Vec<Value>; 2]) -> Vec<Term> {
        let sides = self.state(BEFORE, &live[BEFORE]).chain(self.state(AFTER, &live[AFTER]));
        sides
            .chain([self.heap, self.hidden])
            .chain(self.open.values().chain(self.known.values()).copied())
            .chain(self.cells.iter().flat_map(|cell| [cell.memory, cell.address, cell.value]))
            .collect()
    }

    /// The reverse of [`parts`](Path::parts).
    pub(super) fn set_parts(&mut self, live: &[Vec<Value>; 2], parts: Vec<Term>) {
        let mut parts = parts.into_iter();
        let mut next = || parts.next().expect("there is a term for each part");
        for (cursor, live) in self.cursors.iter_mut().zip(live) {
            cursor.values.extend(live.iter().map(|&value| (value, next())));
            cursor.memory = next();
        }
        (self.heap, self.hidden) = (next(), next());
        self.open.values_mut().chain(self.known.values_mut()).for_each(|fact| *fact = next());
        for cell in &mut self.cells {
            *cell = Cell { memory: next(), address: next(), value: next() };
        }
    }

    /// Puts `images` in place of terms in the state of `side`, and in the arguments of its facts or its requirements.
    pub(super) fn rewrite(
        &mut self,
        side: usize,
        live: &[Value],
        terms: &mut Terms,
        images: &FxHashMap<Term, Term>,
    ) {
        let (cursor, image) =
            (&mut self.cursors[side], |term: Term| *images.get(&term).unwrap_or(&term));
        for &value in live {
            cursor.values.entry(value).and_modify(|term| *term = image(*term));
        }
        cursor.memory = image(cursor.memory);
        if side == AFTER {
            return self.open.values_mut().for_each(|goal| *goal = terms.rebuild(*goal, image));
        }
        // A guess relates the two sides' terms, which is lost if one side's are put for the other's.
        let learned = self.known.iter_mut().filter(|(origin, _)| origin.1 < GUESSED);
        for fact in learned.map(|(_, fact)| fact).chain(&mut self.earlier) {
            // A fact that has been used to replace its own subject would say nothing more.
            let rebuilt = terms.rebuild(*fact, image);
            let rebuilt = about_the_operand(rebuilt, terms);
            let is_trivial = terms.is_evident(rebuilt) || is_about_one_term(rebuilt, terms);
            *fact = if is_trivial { *fact } else { rebuilt };
        }
    }

    /// Advances one side by `action`, and returns the heads of the loops that it has passed.
    pub(super) fn step(
        &mut self,
        side: usize,
        (namesakes, counters): (&Namesakes, FreshCounters<'_>),
        terms: &mut Terms,
        action: impl FnOnce(&mut Cursor, &mut Stepper<'_>),
    ) -> Vec<Position> {
        if side == AFTER {
            self.close_decided_choices(terms);
        }
        self.lag = if side == BEFORE { 0 } else { self.lag + 1 };
        self.moves[side] += 1;
        let requirements = if side == BEFORE { &mut self.known } else { &mut self.open };
        let (heap, choices, passage) = (self.heap, &mut self.choices, &mut self.passages[side]);
        let (wishes, earlier, cells) = (&mut self.wishes, &mut self.earlier, &self.cells);
        let [cursor, other] =
            self.cursors.get_disjoint_mut([side, 1 - side]).expect("there are two sides");
        let mut stepper = Stepper {
            side,
            terms,
            heap,
            requirements,
            choices,
            wishes,
            namesakes,
            counters,
            other,
            passage,
            heads: Vec::new(),
            laps: &mut self.laps[side],
            earlier,
            cells,
        };
        action(cursor, &mut stepper);
        stepper.heads
    }
}

/// Whether `fact` gives the outcome of comparing a term with itself.
fn is_about_one_term(fact: Term, terms: &Terms) -> bool {
    let (Kind::Is(_), &[subject]) = (terms[fact].kind, &terms[fact].args[..]) else { return false };
    matches!(terms[subject].kind, Kind::Pure(Op::Compare(_), _))
        && terms[subject].args[0] == terms[subject].args[1]
}

pub(super) struct Stepper<'a> {
    side: usize,
    terms: &'a mut Terms,
    heap: Term,
    requirements: &'a mut BTreeMap<Origin, Term>,
    choices: &'a mut Vec<Choice>,
    wishes: &'a mut Wishes,
    namesakes: &'a Namesakes,
    counters: FreshCounters<'a>,
    /// Where the other side waits.
    other: &'a Cursor,
    passage: &'a mut Passage,
    /// The heads of the loops that the step has passed.
    heads: Vec<Position>,
    laps: &'a mut Laps,
    earlier: &'a mut Vec<Term>,
    cells: &'a [Cell],
}

impl Observer for Stepper<'_> {
    fn terms(&mut self) -> &mut Terms {
        self.terms
    }

    fn require(&mut self, (position, index): (Position, usize), fact: Term) {
        let mut origin = (self.side, position, index);
        // No requirement of the edit's may be lost when it comes round again.
        while self.side == AFTER && self.requirements.get(&origin).is_some_and(|&old| old != fact) {
            origin.2 += REPEAT;
        }
        self.earlier.extend(self.requirements.insert(origin, fact).filter(|&old| old != fact));
    }

    fn access(&mut self, position: Position, address: Term, bytes: Term, writes: bool) {
        let fact = self.terms.valid(self.heap, address, bytes, writes);
        self.require((position, 0), fact);
    }

    fn load(&mut self, memory: Term, address: Term, ty: Type) -> Term {
        Aliases::plain(self.terms, self.cells).recall(memory, address, ty)
    }

    fn store(&mut self, memory: Term, address: Term, value: Term) -> Term {
        self.terms.make(Kind::Store, Type::Mem, &[memory, address, value])
    }

    fn choose(&mut self, frozen: Term) -> Term {
        let earlier = self.choices.iter().rfind(|choice| choice.frozen == frozen);
        if let Some(choice) = earlier.filter(|_| self.side == BEFORE) {
            return choice.variable;
        }
        let variable = self.terms.variable(self.terms[frozen].ty, Certainty::Known);
        self.choices.push(Choice { frozen, variable, side: self.side });
        variable
    }

    fn wish(&mut self, question: Term, result: Value) -> Term {
        if self.side == BEFORE {
            return self.wishes.for_original(
                question,
                result,
                self.namesakes,
                self.other,
                self.terms,
            );
        }
        self.wishes.for_edit(question, result, self.other, self.terms)
    }

    fn computed(&mut self, result: Term) -> Term {
        result
    }

    fn entered_with(&mut self, phi: Inst, input: Term) -> Term {
        let counter = (self.counters)(phi).map(Kind::Counter);
        counter.map_or(input, |kind| self.terms.make(kind, self.terms[input].ty, &[input]))
    }

    fn began_a_trip(&mut self, head: Position, promises_to_end: bool) {
        self.heads.push(head);
        self.laps.add(head, promises_to_end);
    }

    fn stepped(&mut self, passage: Passage) {
        *self.passage = passage.max(*self.passage);
    }
}
