//! `lcssa`: loop-closed SSA. A value that is used after its loop goes through a Φ at each exit that it takes.
//!
//! The loop can then be copied with no search for uses: each copy's exit only adds an input to those Φs.
//! Memory is closed like any other value.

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
    let loops = Loops::of(function.cfg(), &analyses.dominators(function.cfg()));
    if !loops.is_empty() {
        close(function, analyses, &loops, |_| allow(LEAVES_ITS_LOOP));
    }
}

/// Closes each value of which `is_wanted` says so, given its innermost loop. The blocks and edges stay as they are.
pub(super) fn close(
    function: &mut Function,
    analyses: &mut Analyses,
    loops: &Loops,
    mut is_wanted: impl FnMut(Loop) -> bool,
) {
    let (dominators, cfg) = (analyses.dominators(function.cfg()), function.cfg().clone());
    // A new Φ may be in a later loop, and have to be closed in its turn.
    loop {
        let mut updater = Updater::default();
        let mut homes: SecondaryMap<Value, Option<Block>> = SecondaryMap::new();
        for (value, reader) in
            dominators.preorder().iter().flat_map(|&block| reads(function, block))
        {
            if let Some((inst, home)) = function.definition(value).zip(home(function, value))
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

/// Each value that `block` reads, and where.
fn reads(function: &Function, block: Block) -> impl Iterator<Item = (Value, Block)> {
    function.block_insts(block).flat_map(move |inst| {
        let operands = function.operands(inst).iter().enumerate();
        operands.map(move |(index, &operand)| (operand, reading_block(function, inst, index)))
    })
}
