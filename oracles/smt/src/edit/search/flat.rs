//! Models one flat memory, in which an address is all that a pointer has. Every format but LLVM IR
//! uses it. The caller's own memory is not modelled, so a run that may reach it proves nothing.

use phizz_ir::runtime::OBJECT_ALIGNMENT;
use phizz_ir::{Binary, Cond, FuncId, Linkage, Op, Semantics, Symbol, Type};

use super::caller::{Caller, escaped, initialized, roots};
use super::run::{Halt, Run, Step, World};
use super::{Scene, takes_pointers};
use crate::edit::object::{FIRST_HEAP_OBJECT, Object, Role};
use crate::edit::pairing::{AFTER, BEFORE};
use crate::edit::term::{Certainty, Kind, Term, Terms};
use crate::edit::walk::{Effect, Stop};

/// A larger object would overlap another, and is over the interpreter's limit, so runs that make one
/// are not searched.
const MAX_HEAP_OBJECT: u128 = 1 << 28;
/// Objects up to this size are compared byte by byte, which mostly needs no solver.
const SMALL_OBJECT: u32 = 256;
/// Nothing lies below this address, unless addresses are just integers.
const NEAR_NULL: u128 = 4096;

#[derive(Clone)]
pub(super) struct Flat<'a> {
    scene: &'a Scene<'a>,
    memory: Term,
    /// How many of the earliest writes only initialize globals.
    declared_writes: usize,
    /// Each live object that holds data, with its size.
    objects: Vec<(Object, Term)>,
    /// The number of the first slot of each call in progress.
    frames: Vec<u32>,
    allocations: u32,
    /// Whether an access may be to the caller's memory. The edit is required to stay within its own
    /// objects, which can only lose a proof.
    may_reach_outside: bool,
    is_partial: bool,
}

impl<'a> World<'a> for Flat<'a> {
    fn start(scene: &'a Scene<'a>, _: [FuncId; 2], _: &[Term], terms: &mut Terms) -> [Self; 2] {
        let (pairing, is_cranelift) = (scene.pairing, terms.semantics == Semantics::Cranelift);
        let is_open =
            scene.premises.caller == Caller::Any || takes_pointers(pairing) || is_cranelift;
        let shared = if scene.arbitrary.is_empty() {
            terms.make(Kind::Unset, Type::Mem, &[])
        } else {
            terms.variable(Type::Mem, Certainty::Any)
        };
        [BEFORE, AFTER].map(|side| {
            // Cranelift has no globals, and each side finds its own junk in fresh memory.
            let mut memory =
                if is_cranelift { terms.variable(Type::Mem, Certainty::Any) } else { shared };
            let mut objects = Vec::new();
            for (id, global) in pairing.modules[side].globals.iter() {
                let object = pairing.object(side, Symbol::Global(id));
                objects.push((object, terms.int(Type::I64, global.size() as u128)));
                if !scene.arbitrary.contains(&object) {
                    memory = initialized(memory, pairing, side, id, terms);
                }
            }
            Flat {
                scene,
                memory,
                declared_writes: terms.write_count(memory) as usize,
                objects,
                frames: Vec::new(),
                allocations: 0,
                may_reach_outside: is_open && side == BEFORE,
                is_partial: false,
            }
        })
    }

    fn size(&self) -> usize {
        self.objects.len()
    }

    fn is_partial(&self) -> bool {
        self.is_partial
    }

    fn enter(&mut self, slots: &[Object], terms: &mut Terms) {
        self.frames.push(slots.first().map_or(u32::MAX, |slot| slot.number));
        for &slot in slots {
            self.create(slot, terms.int(Type::I64, slot.size.unwrap_or(0).into()), terms);
        }
    }

    fn leave(&mut self, _: &mut Terms) {
        let first_slot = self.frames.pop().expect("a call is in progress");
        self.objects.retain(|(object, _)| object.number < first_slot);
    }

    fn access(&mut self, address: Term, bytes: Term, _: bool, terms: &mut Terms) -> Term {
        let is_null = terms.constant(address).is_some_and(|bits| bits < NEAR_NULL)
            && terms.semantics != Semantics::Cranelift;
        self.is_partial |= self.may_reach_outside && !is_null && roots(terms, address).1;
        let mut is_valid = terms.truth(false);
        for &(object, size) in &self.objects {
            let offset = match terms.place(address) {
                Some((owner, offset)) if owner == object => terms.int(Type::I64, offset as u128),
                Some((_, offset)) if offset.unsigned_abs() < 1 << 29 => continue,
                _ => terms.offset_in(address, object),
            };
            let is_inside = terms.fits(offset, bytes, size);
            is_valid = terms.binary(Binary::Or, is_valid, is_inside);
        }
        is_valid
    }

    fn load(&mut self, address: Term, ty: Type, terms: &mut Terms) -> Term {
        let memory = last_write(terms, self.memory, address, ty.bytes());
        terms
            .forwarded(memory, address, ty)
            .unwrap_or_else(|| terms.make(Kind::Load, ty, &[memory, address]))
    }

    fn store(&mut self, address: Term, value: Term, terms: &mut Terms) {
        self.memory = terms.make(Kind::Store, Type::Mem, &[self.memory, address, value]);
    }

    fn perform(
        runs: &mut [Run<'a, Self>; 2],
        side: usize,
        effect: &Effect,
        terms: &mut Terms,
    ) -> Step {
        let (run, &operand) = (&mut runs[side], effect.operands.first().ok_or(Halt::Lost)?);
        match effect.op {
            Op::Call => {
                return Err(run
                    .callee(run.world.scene, effect, terms)
                    .map_or(Halt::Lost, Halt::Enter));
            }
            Op::Output(format) => run.output.push((format, operand)),
            Op::Alloc => {
                let most = terms.int(Type::I64, MAX_HEAP_OBJECT);
                run.requirements.push(terms.compare(Cond::Ule, operand, most));
                return Ok(vec![run.world.allocate(operand, terms)]);
            }
            Op::Free if terms.constant(operand) == Some(0) => {}
            Op::Free => {
                let is_live = |&(object, offset): &(Object, i64)| {
                    offset == 0 && run.world.live_heap().contains(&object)
                };
                let (freed, _) = terms.place(operand).filter(is_live).ok_or(Halt::Lost)?;
                run.world.objects.retain(|&(object, _)| object != freed);
            }
            _ => return Err(Halt::Lost),
        }
        Ok(Vec::new())
    }

    fn agreement(
        [old, new]: [&mut Self; 2],
        endings: [&Stop; 2],
        terms: &mut Terms,
    ) -> Option<Vec<Term>> {
        // A pointer to a live heap object is observed, and one to a dead object is not.
        (old.live_heap() == new.live_heap()).then_some(())?;
        let objects = old.observed(new, endings[BEFORE], terms)?.into_iter();
        Some(
            objects
                .flat_map(|object| agreement_on(object, [old.memory, new.memory], terms))
                .collect(),
        )
    }
}

impl Flat<'_> {
    fn live_heap(&self) -> Vec<Object> {
        let objects = self.objects.iter().map(|&(object, _)| object);
        objects.filter(|object| object.role == Role::Heap).collect()
    }

    fn allocate(&mut self, size: Term, terms: &mut Terms) -> Term {
        let bytes =
            terms.constant(size).filter(|&size| size <= MAX_HEAP_OBJECT).map(|size| size as u32);
        let number =
            FIRST_HEAP_OBJECT + terms.allocation(self.allocations, size, OBJECT_ALIGNMENT.into());
        self.is_partial |= bytes.is_none();
        self.allocations += 1;
        self.create(Object::new(number, bytes, OBJECT_ALIGNMENT.into(), Role::Heap), size, terms)
    }

    fn create(&mut self, object: Object, size: Term, terms: &mut Terms) -> Term {
        let start = terms.address(object);
        self.objects.push((object, size));
        // Unwritten memory is already unset, unless some globals are arbitrary.
        if !self.scene.arbitrary.is_empty() {
            self.memory = terms.fill(self.memory, start, object.size.unwrap_or(0), Kind::Unset);
        }
        start
    }

    /// The objects whose contents the caller can see after the original has ended. It is `None` if
    /// comparing those would not cover everything that the caller could go on to observe.
    fn observed(&self, edit: &Flat<'_>, ending: &Stop, terms: &Terms) -> Option<Vec<Object>> {
        let (pairing, module) = (self.scene.pairing, self.scene.pairing.modules[BEFORE]);
        let exported =
            module.globals.keys().filter(|&id| module.globals[id].linkage == Linkage::Exported);
        let exported = exported.map(|id| pairing.object(BEFORE, Symbol::Global(id)));
        let visible: Vec<Object> = exported.chain(self.scene.arbitrary.iter().copied()).collect();
        if self.scene.premises.caller != Caller::Any {
            return Some(visible);
        }
        // A global that is not shared must keep its declared contents.
        let is_stray = |object: &Object| !object.is_local() && !visible.contains(object);
        for (side, world) in [(BEFORE, self), (AFTER, edit)] {
            let count = terms.write_count(world.memory) as usize - world.declared_writes;
            let strays = |(targets, is_open): (Vec<Object>, bool)| {
                targets.iter().any(is_stray) || is_open && side == AFTER
            };
            let mut writes = terms.writes(world.memory).take(count);
            (!writes.any(|write| strays(roots(terms, write.start)))).then_some(())?;
        }
        let mut objects = escaped(pairing, terms, self.memory, ending.terms(), &visible);
        objects.retain(|object| object.role != Role::Heap || self.live_heap().contains(object));
        // The caller could call an internal function, or write a global that was taken never to change.
        let is_plain = |&object: &Object| match pairing.symbol(BEFORE, object) {
            Some(symbol @ Symbol::Function(_)) => module.linkage(symbol) == Linkage::Exported,
            Some(symbol) => {
                visible.contains(&object)
                    || module.notes(symbol).is_constant
                    || object.size == Some(0)
            }
            None => true,
        };
        objects.iter().all(is_plain).then_some(objects)
    }
}

/// Facts that together say that the edit leaves `object` as the original does.
fn agreement_on(object: Object, memories: [Term; 2], terms: &mut Terms) -> Vec<Term> {
    let agree_at = |address: Term, terms: &mut Terms| {
        let bytes = memories.map(|memory| {
            let memory = last_write(terms, memory, address, 1);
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
    vec![terms.implication(is_inside, agree)]
}

/// Strips from `memory` the latest writes that are sure to miss the `bytes` bytes at `address`.
fn last_write(terms: &Terms, memory: Term, address: Term, bytes: u32) -> Term {
    let missing = terms.writes(memory).take_while(|write| terms.misses(write, address, bytes));
    missing.last().map_or(memory, |write| write.older)
}
