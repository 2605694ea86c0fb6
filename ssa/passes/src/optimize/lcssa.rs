//! `lcssa`: puts a function in loop-closed SSA form. A value that is used after its loop is passed
//! through a Φ at each exit on the way.
//!
//! The new Φs only forward the value, so behaviour does not change. The loop can then be copied without
//! searching for outside uses, because each copy's exits only add inputs to those Φs. Memory is closed
//! like any other value.

use cranelift_entity::SecondaryMap;
use phizz_ir::{Block, Function, Value};

use crate::analysis::{Analyses, Loop, Loops, reading_block};
use crate::meter::allow;
use crate::plant::{Bug, planted};
use crate::update::{Updater, home};

crate::rewrite_kinds! {
    LEAVES_ITS_LOOP "value that leaves its loop";
}

pub(super) fn run(function: &mut Function, analyses: &mut Analyses) {
    let loops = analyses.loops(function.cfg());
    if !loops.is_empty() {
        close(function, analyses, &loops, |_| allow(LEAVES_ITS_LOOP));
    }
}

/// Closes each value whose innermost loop `is_wanted` accepts. No block or edge changes.
pub(super) fn close(
    function: &mut Function,
    analyses: &mut Analyses,
    loops: &Loops,
    mut is_wanted: impl FnMut(Loop) -> bool,
) {
    let (dominators, cfg) = (analyses.dominators(function.cfg()), function.cfg().clone());
    // A new Φ may itself lie in another loop and need closing, so this repeats until nothing changes.
    loop {
        let mut updater = Updater::default();
        let mut homes: SecondaryMap<Value, Option<Block>> = SecondaryMap::new();
        for (value, reader) in
            dominators.preorder().iter().flat_map(|&block| reads(function, block))
        {
            if let Some((inst, home)) = function.definition(value).zip(home(function, value))
                && home != reader
                && homes[value].is_none()
                && dominators.is_reachable(reader)
                && loops
                    .innermost(home)
                    .is_some_and(|inner| !loops.contains(inner, reader) && is_wanted(inner))
            {
                homes[value] = Some(home);
                let is_like = |&other: &Value| {
                    planted(Bug::ResultsShareExit) && function.ty(other) == function.ty(value)
                };
                let variable = updater.variable(function, value);
                function
                    .results(inst)
                    .iter()
                    .copied()
                    .filter(is_like)
                    .for_each(|other| updater.add_version(function, variable, other));
            }
        }
        let revision = function.revision();
        updater.commit_with(function, analyses, |value, block| {
            let mut left = homes[value]
                .into_iter()
                .flat_map(|home| loops.around(home))
                .take_while(|&around| !loops.contains(around, block));
            left.any(|around| cfg.predecessors(block).any(|source| loops.contains(around, source)))
        });
        if function.revision() == revision {
            return;
        }
    }
}

/// Each operand in `block`, with the block where it is read. For a Φ input, that is the predecessor.
fn reads(function: &Function, block: Block) -> impl Iterator<Item = (Value, Block)> {
    function.block_insts(block).flat_map(move |inst| {
        let operands = function.operands(inst).iter().enumerate();
        operands.map(move |(index, &operand)| (operand, reading_block(function, inst, index)))
    })
}
