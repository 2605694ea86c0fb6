//! Runs a whole program on symbolic terms, following calls, for the bounded search.

use cranelift_entity::PrimaryMap;
use phizz_ir::runtime::OBJECT_ALIGNMENT;
use phizz_ir::{Binary, Cond, Datum, Foreign, Format, FuncId, Global, Op, Semantics, Symbol, Type};

use super::caller::roots;
use super::object::{Object, Role};
use super::pairing::{AFTER, BEFORE, Pairing};
use super::routine::Position;
use super::term::{Certainty, Kind, Term, Terms};
use super::walk::{Cursor, Observer, Stop, Walker};

/// A larger object would overlap another, and is over the interpreter's limit, so runs that make one
/// are not searched.
const MAX_HEAP_OBJECT: u128 = 1 << 28;
/// Objects up to this size are compared byte by byte, which mostly needs no solver.
const SMALL_OBJECT: u32 = 256;
/// Nothing lies below this address, unless addresses are just integers.
const NEAR_NULL: u128 = 4096;

/// The two sides share the numbers of heap objects, while each side numbers its slots separately.
const FIRST_HEAP_OBJECT: u32 = 1 << 24;
const FIRST_SLOT: [u32; 2] = [2 << 24, 3 << 24];

/// One side's run so far.
#[derive(Clone)]
pub(super) struct Run {
    side: usize,
    calls: Vec<(FuncId, Cursor)>,
    pub(super) memory: Term,
    /// How many of the earliest writes only initialize globals.
    pub(super) declared_writes: usize,
    /// Each live object that holds data.
    objects: Vec<Live>,
    /// How many heap objects, and how many stack slots, there have been.
    counts: [u32; 2],
    pub(super) output: Vec<(Format, Term)>,
    /// The conditions under which the run is defined.
    pub(super) requirements: Vec<Term>,
    pub(super) steps: u64,
    /// Whether the run may have done something that the search cannot model, which rules out a proof.
    pub(super) is_partial: bool,
}

#[derive(Clone, Copy)]
struct Live {
    object: Object,
    size: Term,
    is_writable: bool,
}

pub(super) enum Turn {
    /// A decision, or the end of the run.
    Stop(Stop),
    /// The run used up its steps, or called or freed an address that is not constant.
    Lost,
}

pub(super) struct Program<'a> {
    pairing: &'a Pairing<'a>,
    walkers: [PrimaryMap<FuncId, Walker<'a>>; 2],
    /// The globals that may hold anything at the start. The others hold their declared contents.
    arbitrary: Vec<Object>,
    /// Whether a pointer may lead to memory that belongs to the caller.
    is_open: bool,
}

impl Run {
    /// Roughly how many words a copy takes.
    pub(super) fn size(&self) -> usize {
        let values: usize = self.calls.iter().map(|(_, cursor)| cursor.values.len()).sum();
        (values + self.objects.len() + self.output.len() + self.requirements.len()) / 2
    }

    pub(super) fn live_heap(&self) -> Vec<Object> {
        self.objects
            .iter()
            .map(|live| live.object)
            .filter(|object| object.role == Role::Heap)
            .collect()
    }

    pub(super) fn function(&self) -> FuncId {
        self.calls.last().expect("the first call never leaves the stack").0
    }
}

impl<'a> Program<'a> {
    pub(super) fn new(
        pairing: &'a Pairing<'a>,
        arbitrary: Vec<Object>,
        is_open: bool,
    ) -> Program<'a> {
        let walkers = [BEFORE, AFTER].map(|side| {
            let walker = |(id, function)| {
                let slots = Object::slots_of(function)
                    .into_iter()
                    .map(|slot| Object { role: Role::Slot, ..slot });
                Walker::new(pairing, side, id, slots.collect())
            };
            pairing.modules[side].functions.iter().map(walker).collect()
        });
        Program { pairing, walkers, arbitrary, is_open }
    }

    /// Creates the initial state of both runs.
    pub(super) fn start(
        &self,
        entry: [FuncId; 2],
        arguments: &[Term],
        terms: &mut Terms,
    ) -> [Run; 2] {
        let shared = if self.arbitrary.is_empty() {
            terms.make(Kind::Unset, Type::Mem, &[])
        } else {
            terms.variable(Type::Mem, Certainty::Any)
        };
        [BEFORE, AFTER].map(|side| {
            // Cranelift has no globals, and each side finds its own junk in fresh memory.
            let memory = if terms.semantics == Semantics::Cranelift {
                terms.variable(Type::Mem, Certainty::Any)
            } else {
                shared
            };
            let (calls, objects, counts, output, requirements) = Default::default();
            let mut run = Run {
                side,
                calls,
                memory,
                declared_writes: 0,
                objects,
                counts,
                output,
                requirements,
                steps: 0,
                is_partial: false,
            };
            for (id, global) in self.pairing.modules[side].globals.iter() {
                let (object, size) = (
                    self.pairing.object(side, Symbol::Global(id)),
                    terms.int(Type::I64, global.size() as u128),
                );
                run.objects.push(Live { object, size, is_writable: !global.notes.is_constant });
                if !self.arbitrary.contains(&object) {
                    self.initialize(&mut run, object, global, terms);
                }
            }
            run.declared_writes = terms.write_count(run.memory) as usize;
            self.call(&mut run, entry[side], arguments, terms);
            run
        })
    }

    fn initialize(&self, run: &mut Run, object: Object, global: &Global, terms: &mut Terms) {
        let mut offset = 0;
        for &datum in &global.data {
            let address = terms.address_in(object, offset);
            offset += datum.size() as i64;
            let value = match datum {
                Datum::Int(ty, bits) => terms.int(ty, bits),
                Datum::Address(symbol, by) => {
                    terms.address_in(self.pairing.object(run.side, symbol), by)
                }
                Datum::Zero(size) => {
                    run.memory = terms.fill(run.memory, address, size, Kind::Int(0));
                    continue;
                }
                Datum::Unset(size) => {
                    self.unset(run, address, size, terms);
                    continue;
                }
            };
            run.memory = terms.make(Kind::Store, Type::Mem, &[run.memory, address, value]);
        }
        for range in &global.notes.poisoned {
            let start = terms.address_in(object, range.start as i64);
            run.memory = terms.fill(run.memory, start, range.len() as u32, Kind::Poison);
        }
    }

    /// Marks bytes as unset. Unwritten memory is already unset unless some globals are arbitrary.
    fn unset(&self, run: &mut Run, start: Term, bytes: u32, terms: &mut Terms) {
        if !self.arbitrary.is_empty() {
            run.memory = terms.fill(run.memory, start, bytes, Kind::Unset);
        }
    }

    fn create(&self, run: &mut Run, object: Object, size: Term, terms: &mut Terms) -> Term {
        let start = terms.address(object);
        run.objects.push(Live { object, size, is_writable: true });
        self.unset(run, start, object.size.unwrap_or(0), terms);
        start
    }

    /// Runs through effects, calls and returns, for up to `limit` steps in all.
    pub(super) fn next(&self, run: &mut Run, limit: u64, terms: &mut Terms) -> Turn {
        while run.steps <= limit {
            let (id, cursor) = run.calls.last().expect("the first call never leaves the stack");
            let results = match self.walkers[run.side][*id].stop(cursor, terms) {
                Stop::Effect { op: Op::Call, operands, results } => {
                    match self.callee(run.side, &operands, &results, terms) {
                        Some(callee) => {
                            self.call(run, callee, &operands[1..], terms);
                            continue;
                        }
                        None => return Turn::Lost,
                    }
                }
                Stop::Effect { op, operands, .. } => match self.effect(run, op, operands[0], terms)
                {
                    Some(results) => results,
                    None => return Turn::Lost,
                },
                Stop::Return(results) if run.calls.len() > 1 => {
                    let first_slot = cursor.first_slot;
                    run.objects.retain(|live| live.object.number < first_slot);
                    run.calls.pop();
                    results.into_vec()
                }
                stop => return Turn::Stop(stop),
            };
            self.walk(run, terms, |walker, cursor, observer| {
                walker.resume(cursor, &results, observer)
            });
        }
        Turn::Lost
    }

    pub(super) fn decide(&self, run: &mut Run, outcome: Option<u128>, terms: &mut Terms) {
        self.walk(run, terms, |walker, cursor, observer| walker.decide(cursor, outcome, observer));
    }

    fn callee(
        &self,
        side: usize,
        operands: &[Term],
        results: &[Type],
        terms: &Terms,
    ) -> Option<FuncId> {
        let (object, 0) = terms.place(operands[0])? else { return None };
        let Symbol::Function(id) = self.pairing.symbol(side, object)? else { return None };
        let (function, types) = (
            &self.pairing.modules[side].functions[id],
            operands[1..].iter().map(|&term| terms[term].ty),
        );
        (function.param_types().eq(types) && function.result_types() == results).then_some(id)
    }

    fn call(&self, run: &mut Run, id: FuncId, arguments: &[Term], terms: &mut Terms) {
        let walker = &self.walkers[run.side][id];
        let cursor =
            walker.enter(arguments, run.memory, FIRST_SLOT[run.side] + run.counts[1], terms);
        for slot in walker.slots_of(&cursor) {
            self.create(run, slot, terms.int(Type::I64, slot.size.unwrap_or(0).into()), terms);
            run.counts[1] += 1;
        }
        run.calls.push((id, cursor));
        self.walk(run, terms, |walker, cursor, observer| walker.advance(cursor, observer));
    }

    /// Performs an effect other than a call, and returns its results, or `None` if it cannot be
    /// followed.
    fn effect(&self, run: &mut Run, op: Op, operand: Term, terms: &mut Terms) -> Option<Vec<Term>> {
        match op {
            Op::Output(format) => run.output.push((format, operand)),
            Op::Alloc => {
                let size = terms
                    .constant(operand)
                    .filter(|&size| size <= MAX_HEAP_OBJECT)
                    .map(|size| size as u32);
                let object = Object::new(
                    FIRST_HEAP_OBJECT + terms.allocation(run.counts[0], size),
                    size,
                    OBJECT_ALIGNMENT.into(),
                    Role::Heap,
                );
                // In LLVM an allocation may fail. The original may be assumed to succeed, but the
                // edit may not.
                let is_own =
                    !self.pairing.modules[run.side].functions[run.function()].notes.is_library;
                run.is_partial |= size.is_none()
                    || run.side == AFTER && terms.semantics == Semantics::Llvm && is_own;
                run.counts[0] += 1;
                let most = terms.int(Type::I64, MAX_HEAP_OBJECT);
                run.requirements.push(terms.compare(Cond::Ule, operand, most));
                return Some(vec![self.create(run, object, operand, terms)]);
            }
            Op::Foreign(marker) => {
                let (slot, _) = terms.place(operand)?;
                run.objects.iter_mut().find(|live| live.object == slot)?.is_writable =
                    marker == Foreign::LifetimeStart;
            }
            _ if terms.constant(operand) == Some(0) => {}
            _ => {
                let (freed, _) = terms
                    .place(operand)
                    .filter(|&(object, offset)| offset == 0 && run.live_heap().contains(&object))?;
                run.objects.retain(|live| live.object != freed);
            }
        }
        Some(Vec::new())
    }

    fn walk(
        &self,
        run: &mut Run,
        terms: &mut Terms,
        action: impl FnOnce(&Walker<'_>, &mut Cursor, &mut Runner<'_>),
    ) {
        let (id, cursor) = run.calls.last_mut().expect("the first call never leaves the stack");
        cursor.memory = run.memory;
        run.steps += 1;
        let (objects, requirements, steps) = (&run.objects, &mut run.requirements, &mut run.steps);
        let mut runner = Runner {
            terms,
            objects,
            requirements,
            steps,
            may_reach_outside: false,
            is_lost: false,
        };
        action(&self.walkers[run.side][*id], cursor, &mut runner);
        // The edit is required to stay within its own objects, which can only lose a proof.
        run.is_partial |=
            runner.is_lost || runner.may_reach_outside && self.is_open && run.side == BEFORE;
        run.memory = cursor.memory;
    }
}

/// Facts that together say that the edit leaves `object` as the original does.
pub(super) fn agreement_on(object: Object, runs: [&Run; 2], terms: &mut Terms) -> Vec<Term> {
    let agree_at = |address: Term, terms: &mut Terms| {
        let bytes = runs.map(|run| {
            let memory = last_write(terms, run.memory, address, 1);
            terms.make(Kind::Byte, Type::I8, &[memory, address])
        });
        terms.fact(Kind::Refines, &bytes)
    };
    let size = object.size.unwrap_or(0);
    if size <= SMALL_OBJECT {
        return (0..size)
            .map(|offset| agree_at(terms.address_in(object, offset.into()), terms))
            .collect();
    }
    let (address, size) =
        (terms.variable(Type::Ptr, Certainty::Known), terms.int(Type::I64, size.into()));
    let (is_inside, agree) = (terms.is_within(address, object, size), agree_at(address, terms));
    vec![terms.compare(Cond::Ule, is_inside, agree)]
}

/// Strips from `memory` the latest writes that are sure to miss the `bytes` bytes at `address`.
fn last_write(terms: &Terms, memory: Term, address: Term, bytes: u32) -> Term {
    let missing = terms.writes(memory).take_while(|write| terms.misses(write, address, bytes));
    missing.last().map_or(memory, |write| write.older)
}

struct Runner<'a> {
    terms: &'a mut Terms,
    objects: &'a [Live],
    requirements: &'a mut Vec<Term>,
    steps: &'a mut u64,
    /// Whether the run has used an address that is not plainly derived from one of its own objects.
    may_reach_outside: bool,
    /// Whether an access depended on which object its pointer was derived from, and that was unclear.
    is_lost: bool,
}

impl Runner<'_> {
    /// A term that says whether `bytes` bytes from `address` lie in `live`, or `None` if they
    /// plainly do not.
    fn lies_in(&mut self, live: Live, address: Term, bytes: u32) -> Option<Term> {
        let terms = &mut *self.terms;
        let offset = match terms.place(address) {
            Some((owner, offset)) if owner == live.object => terms.int(Type::I64, offset as u128),
            Some((_, offset)) if offset.unsigned_abs() < 1 << 29 => return None,
            _ => terms.offset_in(address, live.object),
        };
        let bytes = terms.int(Type::I64, bytes.into());
        let last = terms.binary(Binary::Sub, live.size, bytes);
        let [fits, is_inside] =
            [(bytes, live.size), (offset, last)].map(|(a, b)| terms.compare(Cond::Ule, a, b));
        Some(terms.binary(Binary::And, fits, is_inside))
    }
}

impl Observer for Runner<'_> {
    fn terms(&mut self) -> &mut Terms {
        self.terms
    }

    fn require(&mut self, _: (Position, usize), fact: Term) {
        self.requirements.extend(Some(fact).filter(|&fact| self.terms.constant(fact) != Some(1)));
    }

    fn access(&mut self, position: Position, address: Term, bytes: u32, writes: bool) {
        let ((owners, is_open), semantics) = (roots(self.terms, address), self.terms.semantics);
        let is_null = self.terms.constant(address).is_some_and(|bits| bits < NEAR_NULL)
            && semantics != Semantics::Cranelift;
        // In LLVM an access has to lie in the very object that its pointer was made from.
        let (is_llvm, is_unsure) = (semantics == Semantics::Llvm, is_open && !is_null);
        self.may_reach_outside |= is_unsure;
        self.is_lost |= is_llvm && (is_unsure || owners.len() > 1);
        let is_allowed = |live: &&Live| {
            (live.is_writable || !writes) && (!is_llvm || is_open || owners.contains(&live.object))
        };
        let mut is_valid = self.terms.int(Type::I1, 0);
        for &live in self.objects.iter().filter(is_allowed) {
            if let Some(is_inside) = self.lies_in(live, address, bytes) {
                is_valid = self.terms.binary(Binary::Or, is_valid, is_inside);
            }
        }
        self.require((position, 0), is_valid);
    }

    fn load(&mut self, memory: Term, address: Term, ty: Type) -> Term {
        let (memory, terms) =
            (last_write(self.terms, memory, address, ty.bytes()), &mut *self.terms);
        let Some(write) = terms.latest_write(memory) else {
            return terms.make(Kind::Load, ty, &[memory, address]);
        };
        let offset =
            if write.start == address { Some(0) } else { terms.distance(write.start, address) };
        let is_covered = offset
            .is_some_and(|offset| offset.saturating_add(ty.bytes().into()) <= write.bytes.into());
        match terms[memory].kind {
            Kind::Store if is_covered && terms[write.value].ty == ty => write.value,
            Kind::Fill(_) if is_covered => terms.make(terms[write.value].kind, ty, &[]),
            _ => terms.make(Kind::Load, ty, &[memory, address]),
        }
    }

    fn choose(&mut self, value: Term) -> Term {
        self.terms.variable(self.terms[value].ty, Certainty::Known)
    }

    /// The search needs no invariant, so it folds constants, which keeps terms short in long loops.
    fn computed(&mut self, result: Term) -> Term {
        match (self.terms.constant(result), self.terms.place(result)) {
            (Some(bits), _) => self.terms.int(self.terms[result].ty, bits),
            (_, Some((object, offset))) => self.terms.address_in(object, offset),
            _ => result,
        }
    }

    fn stepped(&mut self, _: bool) {
        *self.steps += 1;
    }
}
