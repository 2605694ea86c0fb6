//! Performs the effects that need no code from outside the module: the stack, lifetimes, copies and
//! volatile accesses.

use std::ops::Range;

use phizz_ir::{Bulk, Flags, Foreign, Op, Type, TypeTag};

use super::agreement::Sight;
use super::heap::{allocate, create, free, is_zero, reallocate};
use super::{Open, history};
use crate::edit::claims::{access_claims, has_indirect_claims, keeps_tags};
use crate::edit::object::{Object, Role};
use crate::edit::pairing::{AFTER, BEFORE};
use crate::edit::search::run::{Halt, Meeting, Run, Step, World};
use crate::edit::search::simplify::simplified;
use crate::edit::term::{Certainty, Kind, Life, Term, Terms};
use crate::edit::walk::Effect;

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
        (Op::Foreign(Foreign::Reallocate), &[pointer, size]) => {
            return Ok(vec![reallocate(run, pointer, size, terms)?]);
        }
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
        run.world.is_partial |= side == AFTER && has_indirect_claims(run.function(), effect.inst);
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
        let fields = run.function().notes.field_tags.get(&effect.inst).into_iter().flatten();
        let mut spans: Vec<(Option<&TypeTag>, [Term; 2])> = vec![(None, [address, length])];
        for (bytes, tag) in fields {
            // The original claims nothing of a field that it may not move.
            let is_moved = terms.constant(length).is_some_and(|length| length >= bytes.end.into());
            match bytes.end {
                u64::MAX if bytes.start == 0 => spans.push((Some(tag), [address, length])),
                _ if is_moved || side == AFTER => {
                    spans.push((Some(tag), field(address, bytes, terms)))
                }
                _ => {}
            }
        }
        for (tag, span) in spans {
            run.requirements.extend(access_claims(scene.pairing, side, tag, span, writes, terms));
        }
    }
    match bulk {
        Bulk::Copy => run.world.copy(to, from, length, terms),
        Bulk::Fill => {
            let source = terms.make(Kind::Uniform, Type::Mem, &[from]);
            run.world.write(to, Vec::new(), terms, |memory, terms| {
                terms.make(Kind::Copy, Type::Mem, &[memory, to, length, source, to])
            });
        }
    }
    Ok(())
}

/// The address and the length of these `bytes` from `start`.
fn field(start: Term, bytes: &Range<u64>, terms: &mut Terms) -> [Term; 2] {
    let [offset, length] =
        [bytes.start, bytes.end - bytes.start].map(|it| terms.int(Type::I64, it.into()));
    [
        simplified(
            terms.make(Kind::Pure(Op::PtrAdd, Flags::NONE), Type::Ptr, &[start, offset]),
            terms,
        ),
        length,
    ]
}

impl Open<'_> {
    pub(super) fn copy(&mut self, to: Term, from: Term, length: Term, terms: &mut Terms) {
        self.locate(to, terms);
        let object = self.locate(from, terms);
        let held = object.map(|object| self.state(object, terms).holds.clone());
        let source = self.memory_of(object, terms);
        self.write(to, held.unwrap_or_default(), terms, |memory, terms| {
            terms.make(Kind::Copy, Type::Mem, &[memory, to, length, source, from])
        });
    }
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
) -> Option<Meeting> {
    keeps_tags(runs.each_ref().map(Run::function), effects.map(|effect| effect.inst))
        .then_some(())?;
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
    Some(Meeting { results: [results.clone(), results], may_unwind: false, may_be_last: true })
}
