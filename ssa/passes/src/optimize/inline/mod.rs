//! `inline`: replaces a direct call by a copy of the callee's body, if the callee is small or this is
//! the only call of an internal function.
//!
//! The copy is a single-entry region, and Φs after it merge the values of its returns, so the caller
//! stays in SSA. Each run inlines only one level, so it ends even on recursive functions.
//!
//! The callee's stack slots become slots of the caller. In a loop they may then hold what an earlier
//! trip left there. That is allowed, because a fresh slot is unset and so may hold anything.

mod handlers;

use cranelift_entity::SecondaryMap;
use phizz_ir::{Block, FuncId, Function, Inst, Linkage, Module, Op, Type};

use crate::analysis::{Analyses, ModuleAnalyses, Scheduler, unreachable_blocks};
use crate::meter::{RewriteKind, allow};
use crate::plant::{Bug, planted};
use crate::update::{Substitution, Updater};

crate::rewrite_kinds! {
    SMALL_CALLEE "small callee";
    ONLY_CALL "only call";
    CAUGHT_CALL "caught call";
}

/// The most instructions in a callee that counts as small. `LARGEST` is the limit for an only call.
const SMALL: usize = 60;
const LARGEST: usize = 400;
/// A caller may grow by its own size, plus this many instructions.
const HEADROOM: usize = 400;
/// The most slot bytes that a callee may have, since they enlarge every frame of a recursive caller.
const MOST_SLOT_BYTES: u64 = 256;

pub(super) fn run(module: &mut Module, _: &mut ModuleAnalyses) {
    let mut mentions: SecondaryMap<FuncId, usize> = SecondaryMap::new();
    for function in module.functions.values() {
        let operands = function.insts().flat_map(|inst| function.operands(inst));
        for id in operands.filter_map(|&operand| function.as_function(operand)) {
            mentions[id] += 1;
        }
    }
    let callee = |(id, function): (FuncId, &Function)| {
        let size = function.insts().count();
        let frame: u64 = function.slots().map(|(_, size)| u64::from(size)).sum();
        let kind = match size {
            _ if mentions[id] == 0 || frame > MOST_SLOT_BYTES => return None,
            ..=SMALL => SMALL_CALLEE,
            _ if size <= LARGEST && mentions[id] == 1 && function.linkage == Linkage::Internal => {
                ONLY_CALL
            }
            _ => return None,
        };
        Some(Callee { function: function.clone(), size, kind })
    };
    let callees: Vec<Option<Callee>> = module.functions.iter().map(callee).collect();
    for (id, function) in module.functions.iter_mut() {
        inline_calls(function, |callee| {
            callees[callee.as_u32() as usize].as_ref().filter(|_| callee != id)
        });
    }
}

struct Callee {
    function: Function,
    size: usize,
    kind: RewriteKind,
}

fn inline_calls<'a>(function: &mut Function, callees: impl Fn(FuncId) -> Option<&'a Callee>) {
    let callee_of = |function: &Function, inst: Inst| match function.op(inst) {
        Op::Call => callees(function.as_function(*function.operands(inst).first()?)?),
        _ => None,
    };
    let (mut room, mut scheduler) = (function.insts().count() + HEADROOM, Scheduler::default());
    let (mut calls, mut tails, mut caught) = (Vec::new(), Vec::new(), Vec::new());
    for block in function.cfg().reachable_blocks() {
        let body = function.body(block);
        // A block cannot be split while its memory is forked.
        if body.iter().all(|&inst| callee_of(function, inst).is_none())
            || function.forks_memory(block)
        {
            continue;
        }
        scheduler.sort_block(function, block);
        for (index, call) in function.body(block).to_vec().into_iter().enumerate().rev() {
            let is_caught = function.is_caught(call);
            let may_go_in = |callee: &&Callee| {
                callee.size <= room
                    && !(is_caught && callee.function.forks_memory_anywhere())
                    && allow(if is_caught { CAUGHT_CALL } else { callee.kind })
            };
            let Some(callee) = callee_of(function, call).filter(may_go_in) else { continue };
            room -= callee.size;
            calls.push(call);
            if is_caught {
                let (body, throws) = handlers::with_throws_as_returns(&callee.function);
                let (tail, blocks) = expand(function, block, index, &body);
                caught.push((tail, Vec::from_iter(throws.into_iter().map(|throw| blocks[throw]))));
            } else {
                tails.push(expand(function, block, index, &callee.function).0);
            }
        }
    }
    if !calls.is_empty() {
        calls.sort_unstable();
        function.remove_insts(|inst| calls.binary_search(&inst).is_ok());
        let mut updater = Updater::default();
        for (tail, throws) in caught {
            tails.push(tail);
            tails.extend(handlers::connect(function, &mut updater, tail, &throws));
        }
        updater.commit(function, &mut Analyses::default());
        function.remove_blocks(&unreachable_blocks(function.cfg()));
        let mut substitution = Substitution::default();
        tails.into_iter().for_each(|tail| substitution.dissolve_phis(function, tail));
        substitution.apply(function);
    }
}

/// Inserts a copy of `callee` after the call at `index`, and lets it define the call's results. Returns
/// the block that the copy returns to, and a map from the callee's blocks to their copies.
fn expand(
    function: &mut Function,
    block: Block,
    index: usize,
    callee: &Function,
) -> (Block, SecondaryMap<Block, Block>) {
    let call = function.body(block)[index];
    let (mut arguments, results) =
        (function.operands(call)[1..].to_vec(), function.results(call).to_vec());
    if planted(Bug::ArgumentsByType) {
        arguments = arguments
            .iter()
            .filter_map(|&own| {
                arguments.iter().copied().find(|&first| function.ty(first) == function.ty(own))
            })
            .collect();
    }
    let tail = function.split_block(block, index + 1);
    let blocks = function.graft(callee, (block, &arguments), (tail, &results));
    for phi in function.phis(tail).to_vec().into_iter().filter(|_| planted(Bug::OneReturnAssumed)) {
        let first = function
            .operands(phi)
            .first()
            .copied()
            .filter(|&first| function.ty(first) != Type::Mem);
        function.map_operands(phi, |own| first.unwrap_or(own));
    }
    (tail, blocks)
}
