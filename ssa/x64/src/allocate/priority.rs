//! Allocates registers for code that has left SSA, by priority-based colouring (after Chow and Hennessy)
//! over live ranges with holes.
//!
//! The ranges that are used most densely choose first. A range that finds no free register lives on the
//! stack, and is reloaded for each instruction that cannot read it from there. Those reloads need
//! registers too, so colouring starts again, until nothing more is spilled.

use std::ops::Range;

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use phizz_ir::side_table;
use phizz_passes::analysis::{Groups, LiveRange, LiveRanges, Liveness, Loops};
use phizz_passes::plant::{Bug, planted};

use super::copies::{SpillCopy, insert_copies};
use super::{Assignment, reserved_by};
use crate::RegSet;
use crate::machine::{Cell, Class, Inst, Location, MachineFunction, Place, Role, Source, VReg};

pub(super) fn allocate(
    function: &mut MachineFunction<'_>,
    loops: &Loops,
    registers: RegSet,
) -> Assignment {
    let first_reload = function.classes.next_key();
    loop {
        let (mut survey, mut ranges) = Survey::of(function, loops, first_reload);
        let mut colouring = Colouring {
            taken: std::mem::take(&mut survey.reserved),
            locations: vec![None; function.classes.len()],
        };
        let spilled = colouring.give_registers(function, &survey, &mut ranges, registers);
        if spilled.is_empty() || !add_spill_code(function, &spilled) {
            return colouring.finish(function, &survey, &mut ranges);
        }
    }
}

/// The weight of a virtual register that must not be spilled.
const UNSPILLABLE: u32 = u32::MAX;

/// What one round of colouring needs to know.
struct Survey {
    /// How often each virtual register is used, weighted by loop depth, or else [`UNSPILLABLE`].
    weights: SecondaryMap<VReg, u32>,
    /// For each virtual register, the places that it is moved to or from.
    partners: Groups<Place>,
    /// At each point, the registers that no value may have.
    reserved: Vec<RegSet>,
    /// The point at which each parallel move writes, in order.
    move_points: Vec<u32>,
}

impl Survey {
    fn of<'a>(
        function: &MachineFunction<'a>,
        loops: &Loops,
        first_reload: VReg,
    ) -> (Survey, LiveRanges<'a>) {
        let count = function.classes.len();
        let mut liveness = Liveness::with_capacity(function.cfg, count);
        let mut weights: SecondaryMap<VReg, u32> = side_table(count);
        let (mut partners, mut move_points) =
            (Vec::with_capacity(count), Vec::with_capacity(count));
        // Points count from 1. Entering a block takes one, and each instruction two.
        let points: usize =
            function.order.iter().map(|&block| 1 + 2 * function.blocks[block].insts.len()).sum();
        let (mut reserved, mut late) = (vec![RegSet::EMPTY; 1 + points], Vec::new());
        // A reload cannot spill again, and nothing can follow a switch to store its temporaries.
        let mut unspillable = Vec::from_iter((first_reload.index()..count).map(VReg::new));
        for &block in &function.order {
            liveness.enter(block);
            let weight = 8_u32.pow(loops.depth(block).min(5));
            for inst in &function.blocks[block].insts {
                liveness.advance();
                inst.visit(|&vreg, role| {
                    let total = &mut weights[vreg];
                    *total = total.saturating_add(weight).min(UNSPILLABLE - 1);
                    if role != Role::Def {
                        liveness.read(vreg.index());
                    }
                    if !matches!(role, Role::Use { late: false, .. }) {
                        late.push((vreg, role));
                    }
                });
                let point = liveness.advance();
                for (vreg, role) in late.drain(..) {
                    match role {
                        Role::Def => liveness.write(vreg.index()),
                        Role::Use { .. } => liveness.read(vreg.index()),
                    }
                }
                if let Inst::Switch { temporaries, .. } = inst {
                    unspillable.extend(temporaries);
                }
                if !planted(Bug::LiveAcrossCall) {
                    reserved[point as usize] = reserved_by(inst);
                }
                let Inst::Moves(moves) = inst else { continue };
                move_points.push(point);
                for step in &moves.list {
                    let Source::Location(from) = step.from else { continue };
                    for (own, other) in [(step.to, from), (from, step.to)] {
                        if let Place::Virtual(own) = own {
                            partners.push((own.as_u32(), other));
                        }
                    }
                }
            }
        }
        unspillable.into_iter().for_each(|vreg| weights[vreg] = UNSPILLABLE);
        let partners = Groups::of(count, &partners);
        (Survey { weights, partners, reserved, move_points }, liveness.finish(count))
    }
}

struct Colouring {
    /// At each point, the registers that are reserved or given out.
    taken: Vec<RegSet>,
    locations: Vec<Option<Location>>,
}

impl Colouring {
    /// Assigns registers. Returns the virtual registers that got none, which now have the stack class.
    fn give_registers(
        &mut self,
        function: &mut MachineFunction<'_>,
        survey: &Survey,
        ranges: &mut LiveRanges<'_>,
        registers: RegSet,
    ) -> EntitySet<VReg> {
        // Each entry packs a rank, a start and a virtual register, since plain numbers sort much faster.
        let mut queue: Vec<u128> = Vec::with_capacity(function.classes.len());
        for (vreg, _) in function.classes.iter().filter(|&(_, &class)| class == Class::Register) {
            let pieces = ranges.of(vreg.index()).pieces();
            let Some(first) = pieces.first() else { continue };
            let length: usize = pieces.iter().map(Range::len).sum();
            // Unspillable ranges are coloured first, in order of their start, so they always find a
            // register.
            let density = match survey.weights[vreg] {
                UNSPILLABLE => u64::MAX,
                weight => (u64::from(weight) << 16) / length as u64,
            };
            queue.push(
                u128::from(!density) << 64
                    | u128::from(first.start) << 32
                    | u128::from(vreg.as_u32()),
            );
        }
        queue.sort_unstable();
        let mut spilled = EntitySet::with_capacity(function.classes.len());
        for vreg in queue.into_iter().map(|entry| VReg::from_u32(entry as u32)) {
            let pieces = ranges.of(vreg.index()).pieces();
            let spans = pieces.iter().map(|piece| piece.start as usize..piece.end as usize);
            let busy = spans.clone().flat_map(|span| &self.taken[span]);
            let free = registers.within(function.banks[vreg])
                - busy.fold(RegSet::EMPTY, |busy, &taken| busy | taken);
            let wish = self.wishes(survey, vreg).find_map(|wish| match wish {
                Location::Reg(reg) => Some(reg).filter(|&reg| free.contains(reg)),
                Location::Stack(_) => None,
            });
            if let Some(reg) = wish.or(free.first()) {
                spans.for_each(|span| {
                    self.taken[span].iter_mut().for_each(|taken| taken.insert(reg))
                });
                self.locations[vreg.index()] = Some(Location::Reg(reg));
            } else {
                assert!(
                    survey.weights[vreg] != UNSPILLABLE,
                    "an instruction needs no more than the least number of registers"
                );
                function.classes[vreg] = Class::Stack;
                spilled.insert(vreg);
            }
        }
        spilled
    }

    /// Locations that would save a move.
    fn wishes(&self, survey: &Survey, vreg: VReg) -> impl Iterator<Item = Location> {
        survey.partners[vreg.index()].iter().filter_map(|&partner| match partner {
            Place::Virtual(other) => self.locations[other.index()],
            Place::Fixed(location) => Some(location),
        })
    }

    /// Gives out the spill cells, and tells each parallel move which registers are in use.
    fn finish(
        mut self,
        function: &mut MachineFunction<'_>,
        survey: &Survey,
        ranges: &mut LiveRanges<'_>,
    ) -> Assignment {
        let mut cells: Vec<LiveRange> = Vec::new();
        for (vreg, _) in function.classes.iter().filter(|&(_, &class)| class == Class::Stack) {
            let range = ranges.of(vreg.index());
            let mut wishes = self.wishes(survey, vreg).filter_map(|wish| match wish {
                Location::Stack(Cell::Spill(cell)) => Some(cell as usize),
                _ => None,
            });
            let is_free = |&cell: &usize| !cells[cell].overlaps(range);
            let wish = wishes.find(|cell| is_free(cell) || planted(Bug::CellStillLive));
            let free = wish.or_else(|| (0..cells.len()).find(is_free));
            drop(wishes);
            let cell = free.unwrap_or(cells.len());
            cells.resize(cells.len().max(cell + 1), LiveRange::default());
            cells[cell].absorb(range);
            self.locations[vreg.index()] = Some(Location::Stack(Cell::Spill(cell as u32)));
        }
        let mut points = survey.move_points.iter().map(|&point| point as usize);
        for &block in &function.order {
            for inst in &mut function.blocks[block].insts {
                if let Inst::Moves(moves) = inst {
                    let point = points.next().expect("the code is as it was surveyed");
                    moves.bystanders = self.taken[point] - moves.reserved;
                }
            }
        }
        let used = self.locations.iter().filter_map(|location| match location {
            Some(Location::Reg(reg)) => Some(*reg),
            _ => None,
        });
        let used_registers = used.fold(RegSet::EMPTY, |set, reg| set | RegSet::of(&[reg]));
        Assignment { locations: self.locations, used_registers, spill_cells: cells.len() as u32 }
    }
}

/// Inserts reloads and stores for the `spilled` values, and returns whether any was needed.
fn add_spill_code(function: &mut MachineFunction<'_>, spilled: &EntitySet<VReg>) -> bool {
    let before = function.classes.len();
    let mut copies = Vec::new();
    for &block in &function.order {
        let insts = &mut function.blocks[block].insts;
        copies.clear();
        for (position, inst) in
            (0..).zip(insts.iter_mut()).filter(|(_, inst)| !matches!(inst, Inst::Moves(_)))
        {
            let (mut store, mut last) = (None, None);
            inst.visit_mut(|vreg, role| {
                if !spilled.contains(*vreg) || matches!(role, Role::Use { in_register: false, .. })
                {
                    return;
                }
                let shared = last.filter(|_| role != Role::Def && planted(Bug::OneReloadRegister));
                let home = *vreg;
                let stand_in = shared.unwrap_or_else(|| function.classes.push(Class::Register));
                last = Some(stand_in);
                function.banks[stand_in] = function.banks[home];
                function.widths[stand_in] = function.widths[home];
                *vreg = stand_in;
                match role {
                    Role::Def => {
                        store = Some(SpillCopy { position: position + 1, to: home, from: stand_in })
                    }
                    Role::Use { .. } => {
                        copies.push(SpillCopy { position, to: stand_in, from: home })
                    }
                }
            });
            copies.extend(store);
        }
        insert_copies(insts, &copies);
    }
    function.classes.len() > before
}
