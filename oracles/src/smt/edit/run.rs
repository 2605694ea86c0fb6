//! A whole program run on terms: calls are followed, and memory starts as the module says.

use cranelift_entity::{EntityRef, PrimaryMap};
use phizz_ir::{Binary, Cond, Datum, Format, FuncId, Op, Symbol, Type};

use super::encode::distance;
use super::pairing::{AFTER, BEFORE, Pairing};
use super::routine::{Position, Routine};
use super::term::{FIRST_HEAP_OBJECT, Kind, Object, Term, Terms, Write};
use super::walk::{Cursor, Observer, Stop, Walker};

/// A larger object would overlap another, and is over the interpreter's limit, so runs that make one
/// are not searched.
const MAX_HEAP_OBJECT: u128 = 1 << 28;
/// Globals up to this size are compared byte by byte, which mostly needs no solver.
const SMALL_GLOBAL: u32 = 256;

/// One side's run so far.
#[derive(Clone)]
pub(super) struct Run {
    side: usize,
    calls: Vec<(FuncId, Cursor)>,
    memory: Term,
    /// Each live object that holds data, and its size.
    objects: Vec<(Object, Term)>,
    /// How many heap objects, and how many stack slots, there have been.
    counts: [usize; 2],
    pub(super) output: Vec<(Format, Term)>,
    /// What has to hold for the run to be defined.
    pub(super) requirements: Vec<Term>,
    pub(super) steps: u64,
    /// Whether it may have made an object that is too large.
    pub(super) is_partial: bool,
}

pub(super) enum Turn {
    /// A decision, or the end of the run.
    Stop(Stop),
    /// It ran out of steps, or called or freed an address that is not constant.
    Lost,
}

pub(super) struct Program<'a> {
    pairing: &'a Pairing<'a>,
    walkers: [PrimaryMap<FuncId, Walker<'a>>; 2],
}

/// Heap objects are numbered alike on both sides, and the slots of calls apart.
const FIRST_SLOT: [usize; 2] = [2 << 24, 3 << 24];

impl Run {
    /// Roughly how many words a copy takes.
    pub(super) fn size(&self) -> usize {
        let values: usize = self.calls.iter().map(|(_, cursor)| cursor.values.capacity()).sum();
        (values + self.objects.len() + self.output.len() + self.requirements.len()) / 2
    }

    pub(super) fn live_heap(&self) -> Vec<Object> {
        let objects = self.objects.iter().map(|&(object, _)| object);
        objects
            .filter(|object| (FIRST_HEAP_OBJECT..FIRST_SLOT[0]).contains(&object.index()))
            .collect()
    }
}

impl<'a> Program<'a> {
    pub(super) fn new(pairing: &'a Pairing<'a>) -> Program<'a> {
        let walkers = [BEFORE, AFTER].map(|side| {
            let functions = pairing.modules[side].functions.values();
            functions
                .map(|function| Walker { routine: Routine::new(function, side), pairing })
                .collect()
        });
        Program { pairing, walkers }
    }

    pub(super) fn start(
        &self,
        side: usize,
        entry: FuncId,
        arguments: &[Term],
        terms: &mut Terms,
    ) -> Run {
        let (calls, objects, counts, output, requirements) = Default::default();
        let memory = terms.make(Kind::Unset, Type::Mem, &[]);
        let mut run = Run {
            side,
            calls,
            memory,
            objects,
            counts,
            output,
            requirements,
            steps: 0,
            is_partial: false,
        };
        for (id, global) in self.pairing.modules[side].globals.iter() {
            let (object, mut offset) = (self.pairing.object(side, Symbol::Global(id)), 0);
            run.objects.push((object, terms.int(Type::I64, global.size() as u128)));
            for &datum in &global.data {
                let address = place(terms, object, offset);
                offset += datum.size() as i64;
                let (kind, value) = match datum {
                    Datum::Int(ty, bits) => (Kind::Store, Some(terms.int(ty, bits))),
                    Datum::Address(symbol, by) => {
                        (Kind::Store, Some(place(terms, self.pairing.object(side, symbol), by)))
                    }
                    Datum::Zero(size) => (Kind::Clear(size), None),
                    Datum::Unset(_) => continue,
                };
                let args: Vec<Term> = [run.memory, address].into_iter().chain(value).collect();
                run.memory = terms.make(kind, Type::Mem, &args);
            }
        }
        self.call(&mut run, entry, arguments, terms);
        run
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
                Stop::Effect { op, operands, .. } => match effect(run, op, operands[0], terms) {
                    Some(results) => results,
                    None => return Turn::Lost,
                },
                Stop::Return(results) if run.calls.len() > 1 => {
                    let first_slot = cursor.first_slot;
                    run.objects.retain(|&(object, _)| object < first_slot);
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

    /// Facts that together say that the edit leaves `object` as the original does.
    pub(super) fn agreement_on(
        &self,
        object: Object,
        size: u32,
        runs: [&Run; 2],
        terms: &mut Terms,
    ) -> Vec<Term> {
        let agree_at = |address: Term, terms: &mut Terms| {
            let bytes = runs.map(|run| {
                let memory = last_write(terms, run.memory, address, 1);
                terms.make(Kind::Byte, Type::I8, &[memory, address])
            });
            terms.fact(Kind::Refines, &bytes)
        };
        if size <= SMALL_GLOBAL {
            return (0..size)
                .map(|offset| agree_at(place(terms, object, offset.into()), terms))
                .collect();
        }
        let (address, size) = (terms.variable(Type::Ptr, true), terms.int(Type::I64, size.into()));
        let (is_inside, agree) = (terms.is_within(address, object, size), agree_at(address, terms));
        vec![terms.compare(Cond::Ule, is_inside, agree)]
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
        let (walker, first) = (&self.walkers[run.side][id], FIRST_SLOT[run.side] + run.counts[1]);
        for (slot, size) in walker.routine.function.slots() {
            run.objects
                .push((Object::new(first + slot.index()), terms.int(Type::I64, size.into())));
            run.counts[1] += 1;
        }
        run.calls.push((id, walker.enter(arguments, run.memory, Object::new(first), terms)));
        self.walk(run, terms, |walker, cursor, observer| walker.advance(cursor, observer));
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
        let mut runner = Runner {
            terms,
            objects: &run.objects,
            requirements: &mut run.requirements,
            steps: &mut run.steps,
        };
        action(&self.walkers[run.side][*id], cursor, &mut runner);
        run.memory = cursor.memory;
    }
}

/// The results of output, an allocation or a release, if it can be followed.
fn effect(run: &mut Run, op: Op, operand: Term, terms: &mut Terms) -> Option<Vec<Term>> {
    match op {
        Op::Output(format) => run.output.push((format, operand)),
        Op::Alloc => {
            let (object, most) = (
                Object::new(FIRST_HEAP_OBJECT + run.counts[0]),
                terms.int(Type::I64, MAX_HEAP_OBJECT),
            );
            run.counts[0] += 1;
            run.is_partial |= terms.constant(operand).is_none_or(|size| size > MAX_HEAP_OBJECT);
            run.requirements.push(terms.compare(Cond::Ule, operand, most));
            run.objects.push((object, operand));
            return Some(vec![terms.address(object)]);
        }
        _ if terms.constant(operand) == Some(0) => {}
        _ => {
            let (freed, _) = terms
                .place(operand)
                .filter(|&(object, offset)| offset == 0 && run.live_heap().contains(&object))?;
            run.objects.retain(|&(object, _)| object != freed);
        }
    }
    Some(Vec::new())
}

fn place(terms: &mut Terms, object: Object, offset: i64) -> Term {
    let args = [terms.address(object), terms.int(Type::I64, offset as u128)];
    if offset == 0 { args[0] } else { terms.make(Kind::Pure(Op::PtrAdd), Type::Ptr, &args) }
}

/// `memory`, less the latest writes that surely miss so many bytes at `address`.
fn last_write(terms: &Terms, mut memory: Term, address: Term, bytes: u32) -> Term {
    while let Some(Write { older, start, bytes: size, .. }) = terms.latest_write(memory) {
        let misses = |offset: u64| offset >= size.into() && offset.wrapping_neg() >= bytes.into();
        if !distance(terms, start, address).is_some_and(misses) {
            break;
        }
        memory = older;
    }
    memory
}

struct Runner<'a> {
    terms: &'a mut Terms,
    objects: &'a [(Object, Term)],
    requirements: &'a mut Vec<Term>,
    steps: &'a mut u64,
}

impl Observer for Runner<'_> {
    fn terms(&mut self) -> &mut Terms {
        self.terms
    }

    fn require(&mut self, _: (Position, usize), fact: Term) {
        self.requirements.extend(Some(fact).filter(|&fact| self.terms.constant(fact) != Some(1)));
    }

    fn access(&mut self, position: Position, address: Term, bytes: u32) {
        let terms = &mut *self.terms;
        let (bytes, mut is_valid) = (terms.int(Type::I64, bytes.into()), terms.int(Type::I1, 0));
        for &(object, size) in self.objects {
            let offset = match terms.place(address) {
                Some((owner, offset)) if owner == object => terms.int(Type::I64, offset as u128),
                Some((_, offset)) if offset.unsigned_abs() < 1 << 29 => continue,
                _ => terms.offset_in(address, object),
            };
            let last = terms.binary(Binary::Sub, size, bytes);
            let [fits, is_inside] =
                [(bytes, size), (offset, last)].map(|(a, b)| terms.compare(Cond::Ule, a, b));
            let both = terms.binary(Binary::And, fits, is_inside);
            is_valid = terms.binary(Binary::Or, is_valid, both);
        }
        self.require((position, 0), is_valid);
    }

    fn load(&mut self, memory: Term, address: Term, ty: Type) -> Term {
        let memory = last_write(self.terms, memory, address, ty.bytes());
        match self.terms[memory].args[..] {
            [_, start, value]
                if self.terms[value].ty == ty
                    && (start == address || distance(self.terms, start, address) == Some(0)) =>
            {
                value
            }
            _ => self.terms.make(Kind::Load, ty, &[memory, address]),
        }
    }

    fn choose(&mut self, value: Term) -> Term {
        self.terms.variable(self.terms[value].ty, true)
    }

    /// There is no invariant to find here, so constants fold, and long loops make no long terms.
    fn computed(&mut self, result: Term) -> Term {
        match (self.terms.constant(result), self.terms.place(result)) {
            (Some(bits), _) => self.terms.int(self.terms[result].ty, bits),
            (_, Some((object, offset))) => place(self.terms, object, offset),
            _ => result,
        }
    }

    fn stepped(&mut self, _: bool) {
        *self.steps += 1;
    }
}
