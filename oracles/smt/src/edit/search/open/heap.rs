//! Makes and frees the objects whose number is not fixed by a function's text.

use phizz_ir::runtime::OBJECT_ALIGNMENT;
use phizz_ir::{Cond, Type};

use super::Open;
use crate::edit::object::{FIRST_DYNAMIC_SLOT, FIRST_HEAP_OBJECT, Object, Role};
use crate::edit::pairing::BEFORE;
use crate::edit::search::run::{Halt, Run};
use crate::edit::search::simplify::simplified;
use crate::edit::term::{Kind, Life, Quality, Term, Terms};

/// The original may choose that an allocation of up to this size succeeds.
const MAX_TRUSTED_SIZE: u128 = 1 << 30;
/// No object is larger than this.
const MAX_SIZE: u128 = i64::MAX as u128;

type OpenRun<'a> = Run<'a, Open<'a>>;

pub(super) fn allocate(run: &mut OpenRun<'_>, size: Term, terms: &mut Terms) -> Result<Term, Halt> {
    let fails = fails(run, size, terms)?;
    Ok(attempt(run, size, fails, terms))
}

pub(super) fn reallocate(
    run: &mut OpenRun<'_>,
    old: Term,
    size: Term,
    terms: &mut Terms,
) -> Result<Term, Halt> {
    let (is_null, fails) = (is_null(run, old, terms)?, fails(run, size, terms)?);
    // C leaves open whether a request for no bytes that gives null has freed the object.
    let may_free = terms.choice(old, 0, Type::I1);
    let frees = !fails || is_zero(run, size, terms)? && run.test(may_free, terms)?;
    run.requirements.extend([old, size].map(|operand| terms.fact(Kind::Known, &[operand])));
    let new = attempt(run, size, fails, terms);
    if !is_null {
        require_freeable(run, old, terms);
        if !fails {
            // The bytes past the old object's end are never written, so they are as good as fresh ones.
            run.world.copy(new, old, size, terms);
        }
        if frees {
            run.world.release(old, terms);
        }
    }
    Ok(new)
}

pub(super) fn free(run: &mut OpenRun<'_>, pointer: Term, terms: &mut Terms) -> Result<(), Halt> {
    if !is_null(run, pointer, terms)? {
        require_freeable(run, pointer, terms);
        run.world.release(pointer, terms);
    }
    Ok(())
}

/// Makes an object. The two sides make the same one the nth time that each asks for this size.
pub(super) fn create(
    run: &mut OpenRun<'_>,
    size: Term,
    alignment: u64,
    role: Role,
    terms: &mut Terms,
) -> Term {
    let first = if role == Role::Heap { FIRST_HEAP_OBJECT } else { FIRST_DYNAMIC_SLOT };
    let nth = run.choices(size, Type::Ptr);
    *nth += 1;
    let bytes = terms.constant(size).and_then(|bytes| u32::try_from(bytes).ok());
    let object =
        Object::new(first + terms.allocation(*nth, size, alignment), bytes, alignment, role);
    let start = run.world.create(object, size, terms);
    run.givens.extend(bytes.is_none().then(|| terms.fact(Kind::Sized, &[start, size])));
    start
}

pub(super) fn is_zero(run: &mut OpenRun<'_>, value: Term, terms: &mut Terms) -> Result<bool, Halt> {
    let zero = terms.int(terms[value].ty, 0);
    let subject = simplified(terms.compare(Cond::Eq, value, zero), terms);
    run.test(subject, terms)
}

fn is_null(run: &mut OpenRun<'_>, pointer: Term, terms: &mut Terms) -> Result<bool, Halt> {
    let is_own = terms.place(pointer).is_some_and(|(_, offset)| offset == 0);
    Ok(!is_own && is_zero(run, pointer, terms)?)
}

/// Whether the next request for `size` bytes fails. The original is free to fail just when the edit does.
fn fails(run: &mut OpenRun<'_>, size: Term, terms: &mut Terms) -> Result<bool, Halt> {
    let is_trusting = run.side == BEFORE && run.world.scene.premises.trusts_malloc;
    match terms.constant(size) {
        Some(bytes) if bytes > MAX_SIZE => Ok(true),
        Some(..=MAX_TRUSTED_SIZE) if is_trusting => Ok(false),
        _ => {
            let fails = terms.choice(size, *run.choices(size, Type::I1), Type::I1);
            run.test(fails, terms)
        }
    }
}

fn attempt(run: &mut OpenRun<'_>, size: Term, fails: bool, terms: &mut Terms) -> Term {
    *run.choices(size, Type::I1) += 1;
    match fails {
        true => terms.int(Type::Ptr, 0),
        false => create(run, size, OBJECT_ALIGNMENT.into(), Role::Heap, terms),
    }
}

fn require_freeable(run: &mut OpenRun<'_>, pointer: Term, terms: &mut Terms) {
    let world = &mut run.world;
    match world.locate(pointer, terms) {
        Some(object) if object.role != Role::Heap => run.requirements.push(terms.truth(false)),
        Some(object) if !world.state(object, terms).is_exposed => {
            let (is_live, start) =
                (world.state(object, terms).life == Life::Live, terms.address(object));
            let is_start = simplified(terms.compare(Cond::Eq, pointer, start), terms);
            run.requirements.extend([terms.truth(is_live), is_start]);
        }
        _ => {
            let has = |quality| terms.fact(Kind::Has(quality), &[world.heap, pointer]);
            run.requirements.extend([Quality::Live, Quality::Freeable].map(has));
        }
    }
}

impl Open<'_> {
    fn release(&mut self, pointer: Term, terms: &mut Terms) {
        match self.locate(pointer, terms) {
            Some(object) if !self.state(object, terms).is_exposed => {
                self.set_life(object, Life::Dead, terms)
            }
            _ => self.heap = terms.make(Kind::Mark(Life::Dead), Type::Mem, &[self.heap, pointer]),
        }
    }
}
