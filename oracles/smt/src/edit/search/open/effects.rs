//! Performs the effects that need no code from outside the module: allocation, lifetimes, copies and
//! volatile accesses.

use phizz_ir::runtime::OBJECT_ALIGNMENT;
use phizz_ir::{Bulk, Cond, Foreign, Op, Type};

use super::agreement::Sight;
use super::{Open, history};
use crate::edit::claims::{access_claims, claims_of_inner_call};
use crate::edit::object::{FIRST_DYNAMIC_SLOT, FIRST_HEAP_OBJECT, Object, Role};
use crate::edit::pairing::{AFTER, BEFORE};
use crate::edit::search::run::{Halt, Meeting, Run, Step, World};
use crate::edit::search::simplify::simplified;
use crate::edit::term::{Certainty, Kind, Life, Quality, Term, Terms};
use crate::edit::walk::Effect;

/// The original may choose that an allocation of up to this size succeeds.
const MAX_TRUSTED_SIZE: u128 = 1 << 30;

pub(super) fn perform<'a>(run: &mut Run<'a, Open<'a>>, effect: &Effect, terms: &mut Terms) -> Step {
    let world = &mut run.world;
    match (effect.op, &effect.operands[..]) {
        (Op::Call, _) => call(run, effect, terms)?,
        (Op::Output(format), &[value]) => {
            world.epoch += 1;
            run.output.push((format, value));
        }
        (Op::Alloc, &[size]) => return Ok(vec![allocate(run, size, terms)?]),
        (Op::Free, &[pointer]) => free(run, pointer, terms)?,
        (Op::Foreign(Foreign::Alloca), &[size, alignment]) => {
            let alignment = terms.constant(alignment).ok_or(Halt::Lost)? as u64;
            run.requirements.push(terms.fact(Kind::Known, &[size]));
            return Ok(vec![create(run, size, alignment, Role::Slot, terms)]);
        }
        (Op::Foreign(Foreign::StackSave), _) => {
            let mark = terms.variable(Type::Ptr, Certainty::Known);
            world.marks.push((mark, world.stack.len()));
            return Ok(vec![mark]);
        }
        (Op::Foreign(Foreign::StackRestore), &[mark]) => {
            let &(_, height) = world.marks.iter().find(|pair| pair.0 == mark).ok_or(Halt::Lost)?;
            (Some(&height) >= world.frames.last()).then_some(()).ok_or(Halt::Lost)?;
            world.unwind_stack(height, terms);
        }
        (Op::Foreign(marker @ (Foreign::LifetimeStart | Foreign::LifetimeEnd)), &[pointer]) => {
            let is_slot = |(slot, _): &(Object, i64)| world.stack.contains(slot);
            let (slot, _) = terms.place(pointer).filter(is_slot).ok_or(Halt::Lost)?;
            mark_lifetime(world, slot, marker == Foreign::LifetimeStart, terms);
        }
        (Op::Foreign(Foreign::VolatileLoad | Foreign::VolatileStore), _) => return Err(Halt::Seen),
        _ => return Err(Halt::Lost),
    }
    Ok(Vec::new())
}

/// Calls a function of the module. One that only moves bytes takes a single step.
fn call<'a>(run: &mut Run<'a, Open<'a>>, effect: &Effect, terms: &mut Terms) -> Result<(), Halt> {
    let (scene, side) = (run.world.scene, run.side);
    let id = run.callee(scene, effect, terms).ok_or(Halt::Lost)?;
    let callee = &scene.pairing.modules[side].functions[id];
    let (Some(bulk), &[_, to, from, length]) = (callee.notes.bulk, &effect.operands[..]) else {
        run.world.is_partial |=
            side == AFTER && claims_of_inner_call(run.function(), effect.inst, callee);
        return Err(Halt::Enter(id));
    };
    run.requirements.push(terms.fact(Kind::Known, &[length]));
    if is_zero(run, length, terms)? {
        return Ok(());
    }
    let accesses = [(to, true), (from, false)];
    for &(address, writes) in &accesses[..if bulk == Bulk::Copy { 2 } else { 1 }] {
        run.requirements.push(terms.fact(Kind::Known, &[address]));
        run.requirements.push(run.world.access(address, length, writes, terms));
        run.requirements.extend(access_claims(
            scene.pairing,
            side,
            None,
            [address, length],
            writes,
            terms,
        ));
    }
    let world = &mut run.world;
    world.locate(to, terms);
    let (source, from, held) = if bulk == Bulk::Copy {
        let object = world.locate(from, terms);
        let held = object.map(|object| world.state(object, terms).holds.clone());
        (world.memory_of(object, terms), from, held.unwrap_or_default())
    } else {
        (terms.make(Kind::Uniform, Type::Mem, &[from]), to, Vec::new())
    };
    world.write(to, held, terms, |memory, terms| {
        terms.make(Kind::Copy, Type::Mem, &[memory, to, length, source, from])
    });
    Ok(())
}

fn is_zero<'a>(run: &mut Run<'a, Open<'a>>, value: Term, terms: &mut Terms) -> Result<bool, Halt> {
    let zero = terms.int(terms[value].ty, 0);
    let subject = simplified(terms.compare(Cond::Eq, value, zero), terms);
    run.test(subject, terms)
}

fn allocate<'a>(run: &mut Run<'a, Open<'a>>, size: Term, terms: &mut Terms) -> Result<Term, Halt> {
    let is_trusted = run.side == BEFORE
        && run.world.scene.premises.trusts_malloc
        && terms.constant(size).is_some_and(|bytes| bytes <= MAX_TRUSTED_SIZE);
    let fails = terms.choice(size, *run.choices(size, Type::I1), Type::I1);
    let fails = !is_trusted && !run.function().notes.is_library && run.test(fails, terms)?;
    *run.choices(size, Type::I1) += 1;
    if fails {
        return Ok(terms.int(Type::Ptr, 0));
    }
    Ok(create(run, size, OBJECT_ALIGNMENT.into(), Role::Heap, terms))
}

/// Makes an object. The two sides make the same one the nth time that each asks for this size.
fn create<'a>(
    run: &mut Run<'a, Open<'a>>,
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

fn free<'a>(run: &mut Run<'a, Open<'a>>, pointer: Term, terms: &mut Terms) -> Result<(), Halt> {
    let is_own = terms.place(pointer).is_some_and(|(_, offset)| offset == 0);
    if !is_own && is_zero(run, pointer, terms)? {
        return Ok(());
    }
    let world = &mut run.world;
    match world.locate(pointer, terms) {
        Some(object) if object.role != Role::Heap => run.requirements.push(terms.truth(false)),
        Some(object) if !world.state(object, terms).is_exposed => {
            let (is_live, start) =
                (world.state(object, terms).life == Life::Live, terms.address(object));
            let is_start = simplified(terms.compare(Cond::Eq, pointer, start), terms);
            run.requirements.extend([terms.truth(is_live), is_start]);
            world.set_life(object, Life::Dead, terms);
        }
        _ => {
            let has = |quality| terms.fact(Kind::Has(quality), &[world.heap, pointer]);
            run.requirements.extend([Quality::Live, Quality::Freeable].map(has));
            world.heap = terms.make(Kind::Mark(Life::Dead), Type::Mem, &[world.heap, pointer]);
        }
    }
    Ok(())
}

fn mark_lifetime(world: &mut Open<'_>, slot: Object, starts: bool, terms: &mut Terms) {
    let contents = if starts {
        terms.make(Kind::Unset, Type::Mem, &[])
    } else {
        let poison = terms.make(Kind::Poison, Type::I8, &[]);
        terms.make(Kind::Uniform, Type::Mem, &[poison])
    };
    let state = world.state(slot, terms);
    if let Some(own) = &mut state.contents {
        *own = contents;
        state.holds.clear();
    } else {
        let start = terms.address(slot);
        world.shared = terms.make(Kind::Adopt, Type::Mem, &[world.shared, start, contents]);
    }
    world.set_life(slot, if starts { Life::Live } else { Life::Dormant }, terms);
}

/// Performs a volatile access on both sides. Its address may be a device's, so a load gives whatever
/// the world likes, and the access is not taken to be within an object.
pub(super) fn volatile<'a>(
    runs: &mut [Run<'a, Open<'a>>; 2],
    effects: [&Effect; 2],
    terms: &mut Terms,
) -> Meeting {
    for (run, effect) in runs.iter_mut().zip(effects) {
        effect.operands.iter().for_each(|&operand| run.world.reveal(operand, terms));
        run.world.epoch += 1;
    }
    let worlds = runs.each_ref().map(|run| &run.world);
    let views = worlds.map(|world| world.view(&[], terms));
    let mut goals = Sight::new(worlds, views, false).objects_of(&[], terms);
    let mut results = Vec::new();
    if let [ty] = effects[BEFORE].results[..] {
        let loaded = [BEFORE, AFTER].map(|side| {
            history::read(Kind::Load, ty, views[side].memory, effects[side].operands[0], terms)
        });
        goals.push(terms.fact(Kind::Refines, &loaded));
        results.push(terms.variable(ty, Certainty::Any));
    } else {
        for (run, effect) in runs.iter_mut().zip(effects) {
            run.world.store(effect.operands[0], effect.operands[1], terms);
        }
    }
    runs[AFTER].requirements.extend(goals);
    Meeting { results: [results.clone(), results], may_unwind: false, may_be_last: true }
}
