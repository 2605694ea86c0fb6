//! Replaces a call by a copy of the callee's body.
//!
//! The copy does what the call did, with two exceptions. The callee's promises are lost, and its slots outlive it.
//! Both only make a program more defined. So any call of the original's may be inlined, but one of the edit's only
//! if those promises are evident and those slots do not escape.

use cranelift_entity::EntityRef;
use phizz_ir::{
    Acts, Block, Constant, FiniteLoops, Foreign, Function, Inst, Op, Semantics, Slot, Type, Value,
};

use super::frames::{Frame, opening_markers};
use super::pointers::{END, Pointers, START};
use crate::edit::claims::catches;
use crate::edit::pairing::BEFORE;
use crate::edit::routine::Routine;

/// Whether the body of `callee` would mean the same in place of `call`.
pub(super) fn fits(caller: &Function, call: Inst, callee: &Function, semantics: Semantics) -> bool {
    let modes = [caller, callee].map(|it| (it.notes.denormals, it.notes.f32_denormals));
    is_movable(callee)
        && modes[0] == modes[1]
        && (semantics != Semantics::Cranelift || callee.slots().len() == 0)
        && !catches(caller, call)
}

/// Whether `function` has a body, and one that can run in the frame of another call.
pub(super) fn is_movable(function: &Function) -> bool {
    use Foreign::{Alloca, Exception, Resume, StackRestore, StackSave, StartScope, Unwound};
    let needs_its_frame = |inst: Inst| {
        matches!(
            function.op(inst),
            Op::Foreign(
                Alloca | StackSave | StackRestore | StartScope | Unwound | Exception | Resume
            )
        )
    };
    let notes = &function.notes;
    let is_a_builtin = notes.is_library && function.cfg().has_cycle(|_| true);
    let has_a_body = !(notes.is_declared || is_a_builtin || notes.heap_op.is_some());
    has_a_body && !function.insts().any(needs_its_frame)
}

pub(super) fn keeps_its_slots(callee: &Function) -> bool {
    let pointers = Pointers::of(callee);
    callee.slots().all(|(slot, _)| !pointers.escapes(slot))
}

/// What became of a call.
pub(super) struct Inlined {
    /// Where the copy starts.
    pub(super) body: Block,
    /// The calls in the copy.
    pub(super) calls: Vec<Inst>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Manner {
    InEdit,
    InOriginal,
    /// The original still makes the call, and the copy is there for a proof to take instead.
    Beside,
}

/// Inlines `call`, which must [fit](fits).
pub(super) fn inline(
    caller: &mut Function,
    call: Inst,
    callee: &Function,
    manner: Manner,
    semantics: Semantics,
) -> Inlined {
    let loops_end =
        [&*caller, callee].map(|it| it.notes.conduct.loops_end() || !it.cfg().has_cycle(|_| true));
    let keeps_promises = manner != Manner::InEdit && semantics == Semantics::Llvm;
    // What a function promises of all its loops becomes a promise of each.
    if keeps_promises && caller.notes.conduct.loops_end() {
        let latches = Vec::from_iter(caller.cfg().blocks().iter().map(|&it| caller.terminator(it)));
        caller.notes.finite_latches.extend(latches);
    }
    let (arguments, results) = (caller.operands(call)[1..].to_vec(), caller.results(call).to_vec());
    let start = caller.block_of(call).expect("the call is in a block");
    let index =
        caller.body(start).iter().position(|&inst| inst == call).expect("it is in the body");
    let rest = caller.split_block(start, index + 1);
    let own = caller.split_block(start, index);
    if let Some(label) = caller.block_label(start).map(str::to_owned) {
        [own, rest].into_iter().for_each(|block| caller.name_block(block, &label));
    }
    let [body, end] = [(); 2].map(|()| caller.add_block());
    caller.terminate(end, Op::Jump, &[], &[rest]);
    caller.terminate(body, Op::Jump, &[], &[end]);
    if manner == Manner::Beside {
        let never = caller.int(Type::I1, 0);
        caller.terminate(start, Op::Branch, &[never], &[body, own]);
    } else {
        caller.terminate(start, Op::Jump, &[], &[body]);
        caller.terminate(own, Op::Unreachable, &[], &[]);
        caller.remove_blocks(&[own]);
    }

    let (first_slot, passed_on) = (caller.slots().len(), promised(caller, call, callee));
    let blocks = caller.graft(callee, (body, &arguments), (end, &results));
    let mut calls = Vec::new();
    for &old in callee.cfg().blocks() {
        // An obstacle names the block that it is in.
        let own = callee.block_label(old).map_or_else(|| old.to_string(), str::to_owned);
        caller.name_block(blocks[old], &format!("{}.{own}", callee.name));
        if callee.notes.finite_latches.contains(&callee.terminator(old))
            || keeps_promises && callee.notes.conduct.loops_end()
        {
            let latch = caller.terminator(blocks[old]);
            caller.notes.finite_latches.insert(latch);
        }
        for (old, new) in callee.body(old).iter().zip(caller.body(blocks[old]).to_vec()) {
            copy_notes(callee, *old, caller, new);
            calls.extend(caller.op(new).is_call().then_some(new));
        }
    }
    if !passed_on.is_empty() {
        calls
            .iter()
            .for_each(|&call| caller.notes.calls.entry(call).or_default().never |= passed_on);
    }
    let dormant = Vec::from_iter(opening_markers(caller, blocks[callee.cfg().entry()]));
    add_lifetimes(caller, callee, first_slot, &dormant, [body, end]);
    if manner == Manner::InEdit {
        if callee.notes.conduct.finite_loops != FiniteLoops::None {
            caller.notes.conduct.finite_loops = FiniteLoops::Some;
        }
        return Inlined { body, calls };
    }
    // The slots now start dormant in the caller, as they do in the edit.
    caller.remove_insts(|inst| dormant.contains(&inst));
    let conduct = &mut caller.notes.conduct;
    if semantics == Semantics::Llvm && !conduct.never.contains(Acts::STAY) {
        conduct.finite_loops = if loops_end == [true; 2] {
            FiniteLoops::All
        } else {
            // `mustprogress` says nothing of a callee's loops.
            conduct.never.remove(Acts::SPIN);
            conduct.finite_loops.max(callee.notes.conduct.finite_loops).min(FiniteLoops::Some)
        };
    }
    Inlined { body, calls }
}

/// What a call of `callee` promises, and so each call that it makes.
fn promised(caller: &Function, call: Inst, callee: &Function) -> Acts {
    let own = caller.notes.calls.get(&call).map_or(Acts::empty(), |claims| claims.never);
    (own | callee.notes.conduct.never) & (Acts::STAY | Acts::UNWIND)
}

fn copy_notes(callee: &Function, old: Inst, caller: &mut Function, new: Inst) {
    if let Some(tag) = callee.notes.type_tags.get(&old) {
        caller.notes.type_tags.insert(new, tag.clone());
    }
    if let Some(tags) = callee.notes.field_tags.get(&old) {
        caller.notes.field_tags.insert(new, tags.clone());
    }
    if let Some(claims) = callee.notes.calls.get(&old) {
        caller.notes.calls.insert(new, claims.clone());
    }
}

/// Gives each of the callee's slots a lifetime that is no shorter than the call, as LLVM does. One with a lifetime
/// of its own keeps that.
fn add_lifetimes(
    caller: &mut Function,
    callee: &Function,
    first_slot: usize,
    dormant: &[Inst],
    [start, end]: [Block; 2],
) {
    let marked = Vec::from_iter(dormant.iter().map(|&inst| caller.operands(inst)[0]));
    let first = caller.cfg().entry();
    for (old, _) in callee.slots() {
        let slot = Slot::new(first_slot + old.index());
        caller.notes.slot_alignments.insert(slot, callee.notes.slot_alignment(old));
        let address = caller.constant(Type::Ptr, Constant::Slot(slot));
        caller.append(first, END, &[address], &[]);
        if !marked.contains(&address) {
            caller.append(start, START, &[address], &[]);
            caller.append(end, END, &[address], &[]);
        }
    }
    caller.permute_body(first, |body| body.rotate_right(callee.slots().len()));
}

/// A copy of `function` in which no variable is read before it is assigned. In a copy that runs twice, such a read
/// would find the value from the first time.
pub(super) fn initialized(function: &Function, semantics: Semantics) -> Function {
    let mut copy = function.clone();
    let live = Routine::new(function, BEFORE, semantics, Frame::default()).live_at(0);
    let unassigned: Vec<Value> =
        live.into_iter().filter(|value| !function.params().contains(value)).collect();
    let entry = copy.cfg().entry();
    for &variable in &unassigned {
        let unset = copy.constant(copy.ty(variable), Constant::Unset);
        copy.append(entry, Op::Copy, &[unset], &[variable]);
    }
    copy.permute_body(entry, |body| body.rotate_right(unassigned.len()));
    copy
}
