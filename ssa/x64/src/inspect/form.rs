//! Verifies the machine form before registers are allocated.
//!
//! Each block must end in its only terminator, and each instruction that needs fixed registers must be
//! next to the moves that fill and empty them. No packed instruction may read memory, since it would read
//! more than one float. If the IR was in SSA, each use must have one dominating definition.

use cranelift_entity::SecondaryMap;
use phizz_ir::{Block, Form, Module};
use phizz_passes::analysis::Dominators;

use super::listing::Printer;
use crate::machine::{Inst, Operand, Role, VReg};
use crate::{Lowered, Objection};

/// A block and a position in it. Its Φs are at 0, and its first instruction is at 1.
type Point = (Block, usize);

pub(super) fn check(module: &Module, lowered: &Lowered<'_>) -> Result<(), Objection> {
    let (machine, cfg) = (&lowered.machine, lowered.machine.cfg);
    let object = |site: &'static str, block: Block, vreg: Option<VReg>| {
        let printer = Printer::new(module, lowered);
        let subject = vreg.map(|vreg| format!(", for {}", printer.vreg(vreg))).unwrap_or_default();
        Err(Objection {
            site,
            message: format!(
                "{} of @{} breaks the rule of {site}{subject}",
                printer.names.block(block),
                lowered.source.name
            ),
        })
    };
    let (mut definitions, mut uses) =
        (SecondaryMap::<VReg, Vec<Point>>::new(), Vec::<(VReg, Point)>::new());
    for (block, contents) in machine.order.iter().map(|&block| (block, &machine.blocks[block])) {
        for phi in &contents.phis {
            definitions[phi.result].push((block, 0));
            uses.extend(
                phi.inputs
                    .iter()
                    .zip(cfg.predecessors(block))
                    .filter_map(|(input, from)| Some((input.location()?, (from, usize::MAX)))),
            );
        }
        for (index, inst) in contents.insts.iter().enumerate() {
            let (before, after) = (contents.insts[..index].last(), contents.insts.get(index + 1));
            if is_terminator(inst) != after.is_none() {
                return object("one terminator", block, None);
            }
            let is_filled = !needs_registers(inst) || before.is_some_and(Inst::fills_registers);
            let is_used = !inst.fills_registers()
                || after
                    .is_some_and(|after| needs_registers(after) || matches!(after, Inst::Return));
            let is_fresh =
                !inst.empties_registers() || before.map_or(block == cfg.entry(), needs_registers);
            if !(is_filled && is_used && is_fresh) {
                return object("fixed registers", block, None);
            }
            if matches!(inst, Inst::FloatBinary { op, rhs: Operand::Memory(_), .. } if op.is_packed())
            {
                return object("packed operands in registers", block, None);
            }
            inst.visit(|&vreg, role| {
                if role == Role::Def {
                    definitions[vreg].push((block, index + 1))
                } else {
                    uses.push((vreg, (block, index + 1)))
                }
            });
        }
    }
    let dominators = Dominators::of(cfg);
    let is_defined = |&(vreg, (block, index)): &(VReg, Point)| match definitions[vreg][..] {
        [(home, place)] => dominators.dominates(home, block) && (home != block || place < index),
        _ => false,
    };
    match uses.iter().find(|&read| lowered.source.form() == Form::Graph && !is_defined(read)) {
        Some(&(vreg, (block, _))) => object("one dominating definition", block, Some(vreg)),
        None => Ok(()),
    }
}

fn is_terminator(inst: &Inst) -> bool {
    matches!(
        inst,
        Inst::Jump
            | Inst::Branch(_)
            | Inst::Switch { .. }
            | Inst::Return
            | Inst::Trap(_)
            | Inst::Unreachable
    )
}

fn needs_registers(inst: &Inst) -> bool {
    matches!(inst, Inst::Call(_) | Inst::Divide { .. } | Inst::Shift { count: None, .. })
}
