//! Register allocation, on SSA or after it.
//!
//! On SSA it takes two separate steps (Hack, "Register Allocation for Programs in SSA Form").
//! Interference in SSA is chordal, so once spilling has brought the number of live values down to the
//! number of registers everywhere, colouring in dominance order cannot fail.

mod colour;
mod next_use;
mod priority;
mod repair;
mod spill;

use std::mem::{Discriminant, discriminant};

use cranelift_entity::EntityRef;
use phizz_ir::Form;
use phizz_ir::moves::Width;
use phizz_passes::analysis::Loops;

use crate::RegSet;
use crate::machine::{Inst, Location, MachineFunction, Place, Role, VReg};

/// How one instruction meets values that live on the stack. It is only for telling such ways apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SpillPattern {
    instruction: Discriminant<Inst>,
    /// A bit for each of its first operands, and then one for any result.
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

    pub(crate) fn spill_patterns(
        &self,
        function: &MachineFunction<'_>,
    ) -> impl Iterator<Item = SpillPattern> {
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
        function.order.iter().flat_map(|&block| &function.blocks[block].insts).filter_map(pattern)
    }

    pub(crate) fn locate(&self, place: Place) -> Location {
        match place {
            Place::Virtual(vreg) => self.location(vreg),
            Place::Fixed(location) => location,
        }
    }
}

/// `form` is that of the function that this one was selected from.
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
