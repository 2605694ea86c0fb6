//! Checks the liveness that spilling and colouring on SSA rely on, against its definition.
//!
//! A value is live into a block if a path from there reaches a use without passing the value's definition.

use phizz_ir::{Form, Module};
use phizz_passes::analysis::Loops;
use rustc_hash::FxHashSet;

use super::listing::Printer;
use crate::allocate::NextUses;
use crate::machine::{Role, Source};
use crate::{Lowered, Objection};

pub(super) fn check(module: &Module, lowered: &Lowered<'_>) -> Result<(), Objection> {
    let (function, cfg) = (&lowered.machine, lowered.machine.cfg);
    if lowered.source.form() == Form::Ordered {
        return Ok(());
    }
    let (mut defined, mut pending, mut live) =
        (FxHashSet::default(), Vec::new(), FxHashSet::default());
    for &block in &function.order {
        for phi in &function.blocks[block].phis {
            defined.insert((block, phi.result));
            for (input, predecessor) in phi.inputs.iter().zip(cfg.predecessors(block)) {
                if let &Source::Location(value) = input {
                    pending.push((predecessor, value));
                }
            }
        }
        for inst in &function.blocks[block].insts {
            inst.visit(|&value, role| match role {
                Role::Def => _ = defined.insert((block, value)),
                Role::Use { .. } => pending.push((block, value)),
            });
        }
    }
    while let Some(read @ (block, value)) = pending.pop() {
        if !defined.contains(&read) && live.insert(read) {
            pending.extend(cfg.predecessors(block).map(|predecessor| (predecessor, value)));
        }
    }
    // Loops change only the distances, and not which values are live.
    let uses = NextUses::of(function, &Loops::default());
    let live_in = |&block| uses.live_in(block).iter().map(move |&(value, _)| (block, value));
    let claimed = FxHashSet::from_iter(function.order.iter().flat_map(live_in));
    let Some(&(block, value)) = live.symmetric_difference(&claimed).next() else { return Ok(()) };
    let printer = Printer::new(module, lowered);
    let (value, block, name) =
        (printer.vreg(value), printer.names.block(block), &lowered.source.name);
    let message =
        format!("the allocator is wrong about whether {value} is live into {block} of @{name}");
    Err(Objection { site: "SSA liveness", message })
}
