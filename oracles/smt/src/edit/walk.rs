//! Runs one function on symbolic terms, stopping at each decision or externally visible effect.
//! Both induction and the search are built on it.

use std::sync::Arc;

use cranelift_entity::EntityRef;
use phizz_ir::{
    Block, Cond, Constant, Conversion, Derived, Edge, Flags, Foreign, FuncId, Inst, Op, Semantics,
    TrapKind, Type, Unary, Value,
};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::claims::access_claims;
use super::conditions::{corollaries_of_access, guard_of, without_negations};
use super::constants::constant_at;
use super::floats::{is_on_floats, operate};
use super::object::Object;
use super::pairing::{AFTER, BEFORE, Pairing};
use super::prepare::Frame;
use super::routine::{Action, Position, Routine};
use super::term::{Certainty, Kind, Term, Terms};

/// One call in progress.
#[derive(Clone)]
pub(super) struct Cursor {
    pub(super) position: Position,
    /// This is sparse because each outcome of a decision gets a copy.
    pub(super) values: FxHashMap<Value, Term>,
    pub(super) memory: Term,
    /// The object of each stack slot.
    pub(super) slots: Arc<[Object]>,
}

/// What a cursor is waiting at.
pub(super) enum Stop {
    /// A branch, switch or check, whose outcome depends on which of `cases` equals `subject`, if any.
    Decide {
        subject: Term,
        cases: SmallVec<[u128; 2]>,
    },
    Effect(Effect),
    Return(SmallVec<[Term; 4]>),
    Trap(TrapKind),
    /// An `exit`, an `abort` or a `resume`, and its operand.
    Exit(Foreign, Term),
    Unreachable,
    Spin,
}

/// Output, a call, an allocation, a release, a lifetime marker or a volatile access.
pub(super) struct Effect {
    pub(super) op: Op,
    pub(super) inst: Inst,
    pub(super) operands: SmallVec<[Term; 4]>,
    pub(super) results: SmallVec<[Type; 2]>,
}

impl Stop {
    pub(super) fn terms(&self) -> &[Term] {
        match self {
            Stop::Decide { subject, .. } | Stop::Exit(_, subject) => std::slice::from_ref(subject),
            Stop::Effect(Effect { operands: terms, .. }) | Stop::Return(terms) => terms,
            Stop::Trap(_) | Stop::Unreachable | Stop::Spin => &[],
        }
    }
}

/// The hooks through which induction and the search each handle requirements, memory and choices.
pub(super) trait Observer {
    fn terms(&mut self) -> &mut Terms;
    /// Behaviour is undefined unless `fact` holds. `origin` is the same on every visit.
    fn require(&mut self, origin: (Position, usize), fact: Term);
    fn access(&mut self, position: Position, address: Term, bytes: Term, writes: bool);
    fn load(&mut self, memory: Term, address: Term, ty: Type) -> Term;
    /// Returns the memory after a store.
    fn store(&mut self, memory: Term, address: Term, value: Term) -> Term;
    /// Returns the number that `freeze` puts in the unknown bits of `value`.
    fn choose(&mut self, value: Term) -> Term;
    /// Returns the variable for a choice about a float, made in computing `result`. `question` is the choice with
    /// zero in place of that variable.
    fn wish(&mut self, question: Term, result: Value) -> Term;
    /// Receives the result of a pure operation, and returns it or an equal term.
    fn computed(&mut self, result: Term) -> Term;
    /// Notes that the run has turned `pointer` into an integer from which it may be made again.
    fn reveal(&mut self, _pointer: Term) {}
    /// Receives what a Φ gets on entering a loop, and returns it or an equal term.
    fn entered_with(&mut self, _phi: Inst, input: Term) -> Term {
        input
    }
    /// Notes that the run is at the head of a loop, and whether it has come round by an edge that it promises not to
    /// take for ever.
    fn began_a_trip(&mut self, _head: Position, _promises_to_end: bool) {}
    fn stepped(&mut self, passage: Passage);
}

/// What a step leads into.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Passage {
    Straight,
    Join,
    /// A join with an edge that leads back. Every cycle has one.
    Loop,
}

pub(super) struct Walker<'a> {
    pub(super) routine: Routine<'a>,
    pub(super) pairing: &'a Pairing<'a>,
}

impl<'a> Walker<'a> {
    pub(super) fn new(
        pairing: &'a Pairing<'a>,
        side: usize,
        id: FuncId,
        frame: Frame,
    ) -> Walker<'a> {
        let function = &pairing.modules[side].functions[id];
        Walker { routine: Routine::new(function, side, pairing.semantics(), frame), pairing }
    }

    /// A cursor at the entry, which has yet to [advance](Walker::advance).
    pub(super) fn enter(
        &self,
        arguments: &[Term],
        memory: Term,
        slots: Arc<[Object]>,
        terms: &mut Terms,
    ) -> Cursor {
        let function = self.routine.function;
        let mut values = FxHashMap::default();
        for variable in self.routine.live_at(0) {
            values.insert(variable, terms.make(Kind::Unset, self.routine.ty(variable), &[]));
        }
        for (&param, &argument) in function.data_params().iter().zip(arguments) {
            values.insert(param, argument);
        }
        Cursor { position: 0, values, memory, slots }
    }

    /// Runs up to the next [`Stop`].
    pub(super) fn advance(&self, cursor: &mut Cursor, observer: &mut impl Observer) {
        let cfg = self.routine.function.cfg();
        let mut jumps = 0;
        loop {
            let (action, block) = self.routine.actions[cursor.position];
            match action {
                Action::Require(value) => self.require_known(cursor, value, observer),
                Action::Guard(inst, kind) | Action::Assume(inst, kind) => {
                    let traps = self.traps(cursor, inst, kind, observer.terms());
                    require(observer, (cursor.position, 0), Kind::Known, traps);
                    if let Action::Guard(..) = action {
                        return;
                    }
                    require(observer, (cursor.position, 1), Kind::Is(0), traps);
                }
                Action::Run(inst) if let Some(index) = self.fixed_edge(inst) => {
                    self.follow(cursor, cfg.out_edges(block)[index], observer);
                    jumps += 1;
                    if jumps > cfg.blocks().len() {
                        self.spin(cursor, observer);
                    }
                    continue;
                }
                Action::Run(inst) if !self.routine.stops_at(inst) => {
                    self.run(cursor, inst, observer)
                }
                Action::Run(_) | Action::Trap(_) | Action::Spin => return,
            }
            cursor.position += 1;
        }
    }

    /// Requires that `value` is known. An attribute such as `nonnull` wraps a value in a `select` of
    /// poison, which from here on can be taken off.
    fn require_known(&self, cursor: &mut Cursor, value: Value, observer: &mut impl Observer) {
        let (mut term, mut facts) = (self.read(cursor, value, observer.terms()), Vec::new());
        let terms = observer.terms();
        while let Some((condition, truth, inner)) = guard_of(term, terms) {
            facts.push(terms.fact(Kind::Is(truth), &[condition]));
            let tests_inner = matches!(terms[condition].args[..], [a, b] if a == inner && terms.constant(b).is_some())
                && matches!(
                    terms[condition].kind,
                    Kind::Pure(Op::Compare(_) | Op::Foreign(Foreign::IsAligned), Flags::NONE)
                );
            facts.extend((!tests_inner).then(|| terms.fact(Kind::Known, &[condition])));
            term = inner;
            cursor.values.insert(value, term);
        }
        let subject = without_negations(term, terms).0;
        require(observer, (cursor.position, 0), Kind::Known, subject);
        (1..).zip(facts).for_each(|(index, fact)| observer.require((cursor.position, index), fact));
    }

    /// Ends a run that is in a loop with no decision. Only a few trips have been looked at, so the edit
    /// counts as undefined unless those stand for all.
    fn spin(&self, cursor: &mut Cursor, observer: &mut impl Observer) {
        let (function, first) = (self.routine.function, self.routine.actions[cursor.position].1);
        let next = |&block: &Block| {
            let edge =
                function.cfg().out_edges(block)[self.fixed_edge(function.terminator(block))?];
            Some(function.cfg().target(edge)).filter(|&target| target != first)
        };
        let cycle = Vec::from_iter(std::iter::successors(Some(first), next));
        cursor.position = self.routine.ending(Action::Spin);
        if self.routine.side == AFTER && !self.routine.may_spin_in(&cycle) {
            let never = observer.terms().truth(false);
            observer.require((cursor.position, 0), never);
        }
    }

    pub(super) fn stop(&self, cursor: &Cursor, terms: &mut Terms) -> Stop {
        let function = self.routine.function;
        let inst = match self.routine.actions[cursor.position].0 {
            Action::Guard(inst, kind) => {
                return Stop::Decide {
                    subject: self.traps(cursor, inst, kind, terms),
                    cases: smallvec![1],
                };
            }
            Action::Trap(kind) => return Stop::Trap(kind),
            Action::Spin => return Stop::Spin,
            Action::Run(inst) => inst,
            Action::Require(_) | Action::Assume(..) => unreachable!("a cursor does not wait there"),
        };
        if let (Op::Switch, [subject, cases @ ..]) = (function.op(inst), function.operands(inst)) {
            let cases = cases.iter().filter_map(|&case| function.as_int(case)).collect();
            return Stop::Decide { subject: self.read(cursor, *subject, terms), cases };
        }
        let operands = self.operands(cursor, inst, terms);
        match function.op(inst) {
            Op::Branch => Stop::Decide {
                subject: without_negations(operands[0], terms).0,
                cases: smallvec![1],
            },
            Op::Return => Stop::Return(operands),
            Op::Trap(kind) => Stop::Trap(kind),
            Op::Foreign(op @ (Foreign::Exit | Foreign::Abort | Foreign::Resume)) => {
                Stop::Exit(op, operands[0])
            }
            Op::Unreachable => Stop::Unreachable,
            op => {
                let results = function.data_results(inst).iter().map(|&result| function.ty(result));
                let op = if op == Op::CallIndirect { Op::Call } else { op };
                Stop::Effect(Effect { op, inst, operands, results: results.collect() })
            }
        }
    }

    /// Continues from a decision. `outcome` is the subject's value, or `None` if it matches no case.
    pub(super) fn decide(
        &self,
        cursor: &mut Cursor,
        outcome: Option<u128>,
        observer: &mut impl Observer,
    ) {
        let (action, block) = self.routine.actions[cursor.position];
        match action {
            Action::Guard(_, kind) if outcome == Some(1) => {
                cursor.position = self.routine.ending(Action::Trap(kind))
            }
            Action::Run(inst) => {
                let function = self.routine.function;
                let subject = self.read(cursor, function.operands(inst)[0], observer.terms());
                let is_inverted = function.op(inst) == Op::Branch
                    && without_negations(subject, observer.terms()).1;
                let edge = function.cfg().out_edges(block)
                    [self.edge_for(inst, outcome) ^ usize::from(is_inverted)];
                self.follow(cursor, edge, observer);
            }
            _ => cursor.position += 1,
        }
        self.advance(cursor, observer);
    }

    /// Continues from an effect that gave `results`.
    pub(super) fn resume(
        &self,
        cursor: &mut Cursor,
        results: &[Term],
        observer: &mut impl Observer,
    ) {
        if let (Action::Run(inst), _) = self.routine.actions[cursor.position] {
            for (&result, &term) in self.routine.function.data_results(inst).iter().zip(results) {
                cursor.values.insert(result, term);
            }
            self.fill_slot(cursor, inst, observer.terms());
        }
        cursor.position += 1;
        self.advance(cursor, observer);
    }

    /// Continues at the start of `block`, which must have no Φ. Of a variable that is missing, nothing is known.
    pub(super) fn jump(&self, cursor: &mut Cursor, block: Block, observer: &mut impl Observer) {
        cursor.position = self.routine.starts[block];
        for variable in self.routine.live_at(cursor.position) {
            let unknown = || observer.terms().variable(self.routine.ty(variable), Certainty::Any);
            cursor.values.entry(variable).or_insert_with(unknown);
        }
        self.advance(cursor, observer);
    }

    /// The memory that `inst` works on, unless that is private and will never be read.
    fn memory_of<'c>(&self, cursor: &'c mut Cursor, inst: Inst) -> Option<&'c mut Term> {
        match self.routine.frame.homes.get(&inst) {
            Some(home) => cursor.values.get_mut(home),
            None => Some(&mut cursor.memory),
        }
    }

    /// If `inst` is a lifetime marker, makes its slot unset or poison.
    fn fill_slot(&self, cursor: &mut Cursor, inst: Inst, terms: &mut Terms) {
        let filler = match self.routine.function.op(inst) {
            Op::Foreign(Foreign::LifetimeStart) => Kind::Unset,
            Op::Foreign(Foreign::LifetimeEnd) => Kind::Poison,
            _ => return,
        };
        let slot = self.operands(cursor, inst, terms)[0];
        let size =
            terms.place(slot).and_then(|(slot, _)| slot.size).expect("a marker names a slot");
        if let Some(memory) = self.memory_of(cursor, inst) {
            *memory = terms.fill(*memory, slot, size, filler);
        }
    }

    /// The edge that a terminator takes whatever happens, if there is one.
    fn fixed_edge(&self, inst: Inst) -> Option<usize> {
        let function = self.routine.function;
        match (function.op(inst), function.operands(inst)) {
            (Op::Jump, _) | (Op::Switch, [_]) => Some(0),
            (Op::Branch | Op::Switch, &[subject, ..]) => {
                Some(self.edge_for(inst, Some(function.as_int(subject)?)))
            }
            _ => None,
        }
    }

    fn edge_for(&self, inst: Inst, outcome: Option<u128>) -> usize {
        let function = self.routine.function;
        if function.op(inst) == Op::Branch {
            return usize::from(outcome != Some(1));
        }
        outcome.and_then(|bits| self.routine.cases.get(&(inst, bits)).copied()).unwrap_or(0)
    }

    /// Takes `edge`. All Φ inputs are read before any Φ is written.
    fn follow(&self, cursor: &mut Cursor, edge: Edge, observer: &mut impl Observer) {
        let function = self.routine.function;
        let target = function.cfg().target(edge);
        let phis =
            function.phis(target).iter().filter(|&&phi| !function.data_results(phi).is_empty());
        let enters = self.routine.starts[target] > cursor.position;
        let read = |&phi: &Inst| {
            let input = self.read(cursor, function.phi_input(phi, edge), observer.terms());
            (function.result(phi), if enters { observer.entered_with(phi, input) } else { input })
        };
        for (result, input) in phis.map(read).collect::<SmallVec<[(Value, Term); 8]>>() {
            cursor.values.insert(result, input);
        }
        if self.routine.passages[target] == Some(Passage::Loop) {
            let head = self.routine.starts[target];
            observer.began_a_trip(head, self.routine.finite_edges.contains(&edge));
        }
        cursor.position = self.routine.starts[target];
        observer.stepped(self.routine.passages[target].unwrap_or(Passage::Straight));
    }

    fn run(&self, cursor: &mut Cursor, inst: Inst, observer: &mut impl Observer) {
        let function = self.routine.function;
        let operands = self.operands(cursor, inst, observer.terms());
        observer.stepped(Passage::Straight);
        let Some(&result) = function.data_results(inst).first() else {
            match (function.op(inst), &operands[..]) {
                (Op::Store, &[address, value]) => {
                    let ty = observer.terms()[value].ty;
                    self.access(cursor.position, inst, address, ty, observer);
                    if let Some(memory) = self.memory_of(cursor, inst) {
                        *memory = observer.store(*memory, address, value);
                    }
                }
                (Op::Foreign(Foreign::Dereferenceable), &[address, bytes]) => {
                    require(observer, (cursor.position, 1), Kind::Known, bytes);
                    observer.access(cursor.position, address, bytes, false);
                    if self.routine.side == BEFORE && observer.terms().constant(bytes) > Some(0) {
                        let facts = corollaries_of_access(address, observer.terms());
                        (2..)
                            .zip(facts)
                            .for_each(|(at, it)| observer.require((cursor.position, at), it));
                    }
                }
                _ => self.fill_slot(cursor, inst, observer.terms()),
            }
            return;
        };
        let (ty, first) = (function.ty(result), operands[0]);
        let term = match function.op(inst) {
            Op::Copy | Op::Derived(Derived::Noundef) => first,
            Op::Freeze if observer.terms().is_known(first) => first,
            Op::Freeze => {
                let choice = observer.choose(first);
                observer.terms().make(Kind::Freeze, ty, &[first, choice])
            }
            Op::Pi(cond) => {
                let claim = observer.terms().compare(cond, first, operands[1]);
                require(observer, (cursor.position, 0), Kind::Known, claim);
                require(observer, (cursor.position, 1), Kind::Is(1), claim);
                first
            }
            Op::Compare(cond) if self.is_inverted(inst, cond) => {
                let opposite = observer.terms().compare(cond.negated(), first, operands[1]);
                let opposite = observer.computed(opposite);
                let term = observer.terms().make(
                    Kind::Pure(Op::Unary(Unary::Not), Flags::NONE),
                    ty,
                    &[opposite],
                );
                observer.computed(term)
            }
            Op::Load => {
                self.access(cursor.position, inst, first, ty, observer);
                let memory = self.memory_of(cursor, inst).expect("a memory that is read is live");
                constant_at(self.pairing, self.routine.side, first, ty, observer.terms())
                    .unwrap_or_else(|| observer.load(*memory, first, ty))
            }
            _ if is_on_floats(function.operation(inst), ty) => {
                operate(&self.routine, inst, &operands, observer)
            }
            op => {
                // Those of a `select` mean nothing unless it gives a float.
                let flags = function.flags(inst) - Flags::FAST_MATH;
                let op = match op {
                    Op::DivideUnchecked(division) if flags.is_empty() => Op::Divide(division),
                    _ => op,
                };
                if op == Op::Convert(Conversion::PtrToInt) && self.routine.telling.contains(result)
                {
                    observer.reveal(first);
                }
                let term = observer.terms().make(Kind::Pure(op, flags), ty, &operands);
                observer.computed(term)
            }
        };
        cursor.values.insert(result, term);
    }

    /// Whether LLVM would turn this comparison into its opposite, and exchange a branch's targets. To do
    /// the same here lets the two sides decide on one term.
    fn is_inverted(&self, inst: Inst, cond: Cond) -> bool {
        let function = self.routine.function;
        let has_constant =
            function.operands(inst).iter().any(|&operand| function.is_constant(operand));
        let is_loose = matches!(cond, Cond::Sle | Cond::Sge | Cond::Ule | Cond::Uge);
        self.pairing.semantics() == Semantics::Llvm
            && (cond == Cond::Ne || is_loose && !has_constant)
    }

    /// Requires that the load or store `inst` is allowed, and that it keeps what it claims.
    fn access(
        &self,
        position: Position,
        inst: Inst,
        address: Term,
        ty: Type,
        observer: &mut impl Observer,
    ) {
        let Routine { function, side, .. } = self.routine;
        // Neither phizz IR nor Bril has read-only memory.
        let writes = function.op(inst) == Op::Store
            && matches!(self.pairing.semantics(), Semantics::Llvm | Semantics::Cranelift);
        let bytes = observer.terms().int(Type::I64, ty.bytes().into());
        observer.access(position, address, bytes, writes);
        let tag = function.notes.type_tags.get(&inst);
        let mut claims =
            access_claims(self.pairing, side, tag, [address, bytes], writes, observer.terms());
        if side == BEFORE && self.pairing.semantics() == Semantics::Llvm {
            claims.extend(corollaries_of_access(address, observer.terms()));
        }
        (1..).zip(claims).for_each(|(index, claim)| observer.require((position, index), claim));
    }

    /// An `i1` term that says whether `inst` traps with `kind`. It is unknown if the test is undefined.
    fn traps(&self, cursor: &Cursor, inst: Inst, kind: TrapKind, terms: &mut Terms) -> Term {
        let operands = self.operands(cursor, inst, terms);
        let (first, last) = (operands[0], operands[operands.len() - 1]);
        let ty = terms[last].ty;
        let mut compare_with = |cond, term, bits| {
            let constant = terms.int(ty, bits);
            terms.compare(cond, term, constant)
        };
        match kind {
            TrapKind::Bounds => terms.compare(Cond::Uge, first, last),
            TrapKind::DivideOverflow => {
                let by_minus_one = compare_with(Cond::Eq, last, u128::MAX);
                let is_least = compare_with(Cond::Sle, first, 1 << (ty.width() - 1));
                let no = terms.int(Type::I1, 0);
                terms.make(
                    Kind::Pure(Op::Select, Flags::NONE),
                    Type::I1,
                    &[by_minus_one, is_least, no],
                )
            }
            _ => compare_with(Cond::Eq, last, 0),
        }
    }

    fn operands(&self, cursor: &Cursor, inst: Inst, terms: &mut Terms) -> SmallVec<[Term; 4]> {
        let operands = self.routine.function.data_operands(inst);
        operands.iter().map(|&operand| self.read(cursor, operand, terms)).collect()
    }

    fn read(&self, cursor: &Cursor, value: Value, terms: &mut Terms) -> Term {
        let kind = match self.routine.function.as_constant(value) {
            None => return cursor.values[&value],
            Some(Constant::Int(bits)) => Kind::Int(bits),
            Some(Constant::Unset) => Kind::Unset,
            Some(Constant::Poison) => Kind::Poison,
            Some(Constant::Symbol(symbol)) => {
                Kind::Address(self.pairing.object(self.routine.side, symbol))
            }
            Some(Constant::Slot(slot)) => Kind::Address(cursor.slots[slot.index()]),
        };
        terms.make(kind, self.routine.function.ty(value), &[])
    }
}

fn require(observer: &mut impl Observer, origin: (Position, usize), kind: Kind, subject: Term) {
    let fact = observer.terms().fact(kind, &[subject]);
    observer.require(origin, fact);
}
