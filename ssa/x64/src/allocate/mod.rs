//! Allocates registers, either on SSA or on code that has left it.
//!
//! On SSA, spilling and colouring are separate steps (Hack, "Register Allocation for Programs in SSA
//! Form"). The interference graph of SSA is chordal. So once spilling leaves no point with more live
//! values than registers, colouring in dominance order cannot fail. Other code gets the allocator in
//! `priority`.
//!
//! Values of different banks never compete for a register, but they share the spill cells.

mod colour;
mod copies;
mod mentions;
mod next_use;
mod priority;
mod repair;
mod residents;
mod spill;

use std::mem::{Discriminant, discriminant};

use cranelift_entity::EntityRef;
pub(crate) use next_use::NextUses;
use phizz_ir::Form;
use phizz_ir::moves::Width;
use phizz_passes::analysis::Loops;
use phizz_passes::plant::{Bug, planted};

use crate::RegSet;
use crate::machine::{Inst, Location, MachineFunction, Place, Role, VReg};

/// Summarizes which operands of an instruction live on the stack. Patterns are only compared with each
/// other, to tell whether a case reached a new one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SpillPattern {
    instruction: Discriminant<Inst>,
    /// One bit for each of the first operands, and one for the results, set if that is on the stack.
    spilled: u8,
    narrowest: Width,
}

/// Where every virtual register lives.
pub(crate) struct Assignment {
    locations: Vec<Option<Location>>,
    pub(crate) used_registers: RegSet,
    pub(crate) spill_cells: u32,
}

impl Assignment {
    pub(crate) fn location(&self, vreg: VReg) -> Location {
        self.locations[vreg.index()].expect("every virtual register in use has a location")
    }

    /// Adds to `patterns` that of each instruction which has an operand or a result on the stack.
    pub(crate) fn add_spill_patterns(
        &self,
        function: &MachineFunction<'_>,
        patterns: &mut Vec<SpillPattern>,
    ) {
        if self.spill_cells == 0 {
            return;
        }
        let pattern = |inst: &Inst| {
            let (mut spilled, mut narrowest, mut reads) = (0, Width::W64, 0);
            inst.visit(|&vreg, role| {
                if let Location::Stack(_) = self.location(vreg) {
                    spilled |= 1 << if role == Role::Def { 4 } else { reads.min(3) };
                    narrowest = narrowest.min(function.widths[vreg]);
                }
                reads += u32::from(role != Role::Def);
            });
            (spilled != 0).then_some(SpillPattern {
                instruction: discriminant(inst),
                spilled,
                narrowest,
            })
        };
        for &block in &function.order {
            patterns.extend(function.blocks[block].insts.iter().filter_map(pattern));
        }
    }

    pub(crate) fn locate(&self, place: Place) -> Location {
        match place {
            Place::Virtual(vreg) => self.location(vreg),
            Place::Fixed(location) => location,
        }
    }
}

/// Allocates registers. `form` is the form of the IR that `function` was selected from.
pub(crate) fn allocate(
    function: &mut MachineFunction<'_>,
    form: Form,
    loops: &Loops,
    registers: RegSet,
) -> Assignment {
    if form == Form::Ordered {
        return priority::allocate(function, loops, registers);
    }
    spill::spill(function, loops, registers);
    colour::colour(function, loops, registers)
}

/// The registers that no value may have just after `inst`.
fn reserved_by(inst: &Inst) -> RegSet {
    match inst.reserved() {
        RegSet::CALLER_SAVED if planted(Bug::FloatLiveAcrossCall) => {
            RegSet::CALLER_SAVED - RegSet::XMM
        }
        reserved => reserved,
    }
}

/// Whether loops nest so deeply that each block is allocated by itself. Only a Φ then carries a value
/// into a block in a register, and no spill cell is used twice. That needs no liveness analysis,
/// which takes quadratic memory and cubic time on nested loops.
fn allocates_by_block(function: &MachineFunction<'_>, loops: &Loops) -> bool {
    const MAX_DEPTH: u32 = 128;
    function.order.iter().any(|&block| loops.depth(block) > MAX_DEPTH)
}
