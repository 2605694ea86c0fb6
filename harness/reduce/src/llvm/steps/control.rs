//! Steps that remove blocks and edges.

use phizz_llvm::Flow;
use phizz_llvm::rules::{is_rigid, plain_return, starts_a_block};
use phizz_llvm::{Block, Function, Instruction, Name, Op};
use rustc_hash::FxHashMap;

use super::edit_bodies;
use crate::llvm::mend::{StandIn, Substitution, delete_unreachable_blocks};
use crate::llvm::{Case, Sites};

/// Like [`edit_bodies`], and the blocks that an edit cuts off go too.
fn edit_edges(case: &mut Case, mut edit: impl FnMut(&mut Function) -> bool) {
    edit_bodies(case, StandIn::Parameter, |function| {
        let is_edited = edit(function);
        if is_edited {
            delete_unreachable_blocks(function);
        }
        is_edited
    });
}

/// Deletes a block. Its edges go on to the next block in the text, so any part of a function can go
/// while the rest stays reachable.
pub(super) fn blocks(case: &mut Case, sites: &mut Sites) {
    edit_edges(case, |function| delete_blocks(function, sites));
}

/// The same, for a failure that needs unreachable code.
pub(super) fn blocks_alone(case: &mut Case, sites: &mut Sites) {
    edit_bodies(case, StandIn::Parameter, |function| delete_blocks(function, sites));
}

/// Keeps only one block, which then returns. That takes it out of a loop. Of several chosen blocks in one
/// function, the first counts.
pub(super) fn lone_blocks(case: &mut Case, sites: &mut Sites) {
    edit_bodies(case, StandIn::Parameter, |function| {
        if function.blocks.len() == 1 || is_rigid(function) {
            return false;
        }
        let chosen = Vec::from_iter((0..function.blocks.len()).filter(|_| sites.next_is_chosen()));
        let Some(&block) = chosen.first() else { return false };
        if let Op::Invoke { .. } = terminator(&mut function.blocks[block]).op {
            jump(&mut function.blocks[block], 0);
        }
        let last = terminator(&mut function.blocks[block]);
        if !last.op.successors().is_empty() {
            *last = plain_return(&function.result);
        }
        keep_only(function, block);
        true
    });
}

/// Makes `block`, which must have no successors, the function's only one.
pub(super) fn keep_only(function: &mut Function, block: usize) {
    function.blocks = vec![function.blocks.swap_remove(block)];
    function.blocks[0].retain(|instruction| !starts_a_block(instruction));
}

fn is_landing_pad(block: &Block) -> bool {
    block.instructions.iter().any(|instruction| matches!(instruction.op, Op::LandingPad { .. }))
}

fn delete_blocks(function: &mut Function, sites: &mut Sites) -> bool {
    if function.blocks.len() == 1 || is_rigid(function) {
        return false;
    }
    let chosen = Vec::from_iter(function.blocks.iter().map(|_| sites.next_is_chosen()));
    if !chosen.contains(&true) {
        return false;
    }
    let exit = function.fresh_names().next().expect("there is no end to them");
    let (mut next, mut heirs) = (exit.clone(), FxHashMap::default());
    for (block, &is_chosen) in function.blocks.iter().zip(&chosen).rev() {
        if is_chosen {
            heirs.insert(block.name.clone(), next.clone());
        } else if !is_landing_pad(block) {
            next = block.name.clone();
        }
    }
    function.blocks.retain(|block| !heirs.contains_key(&block.name));
    let mut needs_exit = next == exit;
    for block in &mut function.blocks {
        if matches!(&terminator(block).op, Op::Invoke { unwind, .. } if heirs.contains_key(unwind))
        {
            jump(block, 0);
        }
        for target in terminator(block).op.successors_mut() {
            *target = heirs.get(target).unwrap_or(target).clone();
            needs_exit |= *target == exit;
        }
    }
    if needs_exit {
        function
            .blocks
            .push(Block { name: exit, instructions: vec![plain_return(&function.result)] });
    }
    let entry = function.blocks.iter().position(|block| block.name == next).expect("it remains");
    function.blocks[..=entry].rotate_right(1);
    true
}

fn terminator(block: &mut Block) -> &mut Instruction {
    block.instructions.last_mut().expect("a block has a terminator")
}

/// Makes the block always take the edge with this index. An `invoke` becomes a call.
fn jump(block: &mut Block, edge: usize) {
    let target = block.successors()[edge].clone();
    let old = std::mem::replace(terminator(block), Instruction::new(None, Op::Br(target)));
    if let Op::Invoke { call, .. } = old.op {
        let mut call = Instruction { op: Op::Call(call), ..old };
        call.attachments.retain(|attachment| &*attachment.kind != "prof");
        block.instructions.insert(block.instructions.len() - 1, call);
    } else {
        terminator(block).records = old.records;
    }
}

/// Turns a branch into a jump, along the edge with this index.
pub(super) fn branches(case: &mut Case, sites: &mut Sites, edge: usize) {
    edit_edges(case, |function| {
        let mut is_edited = false;
        for block in &mut function.blocks {
            let Instruction { op, result, .. } = terminator(block);
            let edges = match op {
                Op::CondBr(..) | Op::Switch { .. } | Op::IndirectBr(..) => op.successors().len(),
                Op::CallBr { .. } if result.is_none() => op.successors().len(),
                Op::Invoke { .. } => 1,
                _ => 0,
            };
            if edge < edges && sites.next_is_chosen() {
                jump(block, edge);
                is_edited = true;
            }
        }
        is_edited
    });
}

/// Removes a case of a `switch`, or a target of an `indirectbr`.
pub(super) fn cases(case: &mut Case, sites: &mut Sites) {
    edit_edges(case, |function| {
        let mut is_edited = false;
        for last in function.blocks.iter_mut().map(terminator) {
            let edges = last.op.successors().len();
            match &mut last.op {
                Op::Switch { cases, .. } => sites.thin(cases, |_| true),
                Op::IndirectBr(_, targets) => sites.thin(targets, |_| true),
                _ => {}
            }
            if last.op.successors().len() < edges {
                last.attachments.clear();
                is_edited = true;
            }
        }
        is_edited
    });
}

/// Joins a block to its only predecessor, if that jumps to it.
pub(super) fn merges(case: &mut Case, sites: &mut Sites) {
    edit_bodies(case, StandIn::Zero, |function| {
        let flow = Flow::of(function);
        let mut followers: Vec<Option<usize>> = vec![None; function.blocks.len()];
        let mut is_merged = vec![false; function.blocks.len()];
        for (block, edges) in flow.predecessors.iter().enumerate().skip(1) {
            if let [from] = edges[..]
                && flow.is_reachable(block)
                && matches!(terminator(&mut function.blocks[from]).op, Op::Br(_))
                && sites.next_is_chosen()
            {
                (followers[from], is_merged[block]) = (Some(block), true);
            }
        }
        is_merged.contains(&true) && join(function, &followers, &is_merged)
    });
}

fn join(function: &mut Function, followers: &[Option<usize>], is_merged: &[bool]) -> bool {
    let (mut phis, mut hosts) = (Substitution::default(), FxHashMap::<Name, Name>::default());
    for host in (0..followers.len()).filter(|&block| !is_merged[block]) {
        for guest in std::iter::successors(followers[host], |&block| followers[block]) {
            let instructions = std::mem::take(&mut function.blocks[guest].instructions);
            for instruction in &instructions {
                if let (Some(name), Op::Phi(_, inputs)) = (&instruction.result, &instruction.op)
                    && let Some((input, _)) = inputs.first()
                {
                    phis.add(name, &input.value);
                }
            }
            hosts.insert(function.blocks[guest].name.clone(), function.blocks[host].name.clone());
            function.blocks[host].instructions.extend(instructions);
        }
        // Each jump but the last now leads to the very next instruction.
        let mut left = function.blocks[host].instructions.len();
        function.blocks[host].retain(|instruction| {
            left -= 1;
            left == 0 || !instruction.op.is_terminator()
        });
    }
    function.blocks.retain(|block| !block.instructions.is_empty());
    phis.apply(function);
    for instruction in function.instructions_mut() {
        let Op::Phi(_, inputs) = &mut instruction.op else { continue };
        inputs.iter_mut().for_each(|(_, from)| *from = hosts.get(from).unwrap_or(from).clone());
    }
    true
}
