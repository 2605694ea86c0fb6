//! Allocates registers for code that has left SSA, by priority-based colouring (after Chow and Hennessy)
//! over live ranges with holes.
//!
//! The ranges that are used most densely choose first. A range that finds no free register lives on the
//! stack, and is reloaded for each instruction that cannot read it from there. Those reloads need
//! registers too, so colouring starts again, until nothing more is spilled.

use std::ops::Range;

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use phizz_ir::side_table;
use phizz_passes::analysis::{LiveRange, Liveness, Loops};
use phizz_passes::plant::{Bug, planted};
use smallvec::SmallVec;

use super::{Assignment, reserved_by};
use crate::RegSet;
use crate::machine::{
    Cell, Class, Inst, Location, MachineFunction, Place, Role, Source, VReg, read,
};

pub(super) fn allocate(
    function: &mut MachineFunction<'_>,
    loops: &Loops,
    registers: RegSet,
) -> Assignment {
    let first_reload = function.classes.next_key();
    loop {
        let survey = Survey::of(function, loops, first_reload);
        let mut colouring = Colouring {
            taken: survey.reserved.clone(),
            locations: vec![None; function.classes.len()],
        };
        let spilled = colouring.give_registers(function, &survey, registers);
        if spilled.is_empty() || !add_spill_code(function, &spilled) {
            return colouring.finish(function, &survey);
        }
    }
}

/// The weight of a virtual register that must not be spilled.
const UNSPILLABLE: u32 = u32::MAX;

/// What one round of colouring needs to know.
struct Survey {
    ranges: Vec<LiveRange>,
    /// How often each virtual register is used, weighted by loop depth, or else [`UNSPILLABLE`].
    weights: SecondaryMap<VReg, u32>,
    /// For each virtual register, the places that it is moved to or from.
    partners: SecondaryMap<VReg, SmallVec<[Place; 2]>>,
    /// At each point, the registers that no value may have.
    reserved: Vec<RegSet>,
    /// The point at which each parallel move writes, in order.
    move_points: Vec<u32>,
}

impl Survey {
    fn of(function: &MachineFunction<'_>, loops: &Loops, first_reload: VReg) -> Survey {
        let mut liveness = Liveness::new(function.cfg);
        let mut weights = side_table(function.classes.len());
        let mut partners: SecondaryMap<VReg, SmallVec<[Place; 2]>> =
            side_table(function.classes.len());
        let (mut reserved, mut move_points) = (Vec::new(), Vec::new());
        for &block in &function.order {
            liveness.enter(block);
            let weight = 8_u32.pow(loops.depth(block).min(5));
            for inst in &function.blocks[block].insts {
                liveness.advance();
                inst.visit(|&vreg, role| {
                    // A reload cannot spill again, and nothing can follow a switch to store its temporaries.
                    let is_unspillable = weights[vreg] == UNSPILLABLE
                        || vreg.index() >= first_reload.index()
                        || role == Role::Def && matches!(inst, Inst::Switch { .. });
                    let total = u32::saturating_add(weights[vreg], weight).min(UNSPILLABLE - 1);
                    weights[vreg] = if is_unspillable { UNSPILLABLE } else { total };
                    if role != Role::Def {
                        liveness.read(vreg.index());
                    }
                });
                let point = liveness.advance();
                inst.visit(|&vreg, role| match role {
                    Role::Def => liveness.write(vreg.index()),
                    Role::Use { late: true, .. } => liveness.read(vreg.index()),
                    Role::Use { .. } => {}
                });
                reserved.resize(point as usize, RegSet::EMPTY);
                reserved.push(if planted(Bug::LiveAcrossCall) {
                    RegSet::EMPTY
                } else {
                    reserved_by(inst)
                });
                let Inst::Moves(moves) = inst else { continue };
                move_points.push(point);
                for step in &moves.list {
                    let Source::Location(from) = step.from else { continue };
                    for (own, other) in [(step.to, from), (from, step.to)] {
                        if let Place::Virtual(own) = own {
                            partners[own].push(other);
                        }
                    }
                }
            }
        }
        Survey {
            ranges: liveness.ranges(function.classes.len()),
            weights,
            partners,
            reserved,
            move_points,
        }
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
        registers: RegSet,
    ) -> EntitySet<VReg> {
        let pieces = |vreg: VReg| survey.ranges[vreg.index()].pieces();
        let mut queue: Vec<(u64, u32, VReg)> = Vec::with_capacity(function.classes.len());
        for (vreg, &class) in function.classes.iter() {
            if let (Class::Register, Some(first)) = (class, pieces(vreg).first()) {
                let length: usize = pieces(vreg).iter().map(Range::len).sum();
                // Unspillable ranges are coloured first, in order of their start, so they always find a
                // register.
                let density = match survey.weights[vreg] {
                    UNSPILLABLE => u64::MAX,
                    weight => (u64::from(weight) << 16) / length as u64,
                };
                queue.push((u64::MAX - density, first.start, vreg));
            }
        }
        queue.sort_unstable_by_key(|&(rank, start, vreg)| (rank, start, vreg.index()));
        let mut spilled = EntitySet::new();
        for (.., vreg) in queue {
            let spans = pieces(vreg).iter().map(|piece| piece.start as usize..piece.end as usize);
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
        survey.partners[vreg].iter().filter_map(|&partner| match partner {
            Place::Virtual(other) => self.locations[other.index()],
            Place::Fixed(location) => Some(location),
        })
    }

    /// Gives out the spill cells, and tells each parallel move which registers are in use.
    fn finish(mut self, function: &mut MachineFunction<'_>, survey: &Survey) -> Assignment {
        let mut cells: Vec<LiveRange> = Vec::new();
        for (vreg, _) in function.classes.iter().filter(|&(_, &class)| class == Class::Stack) {
            let range = &survey.ranges[vreg.index()];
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
    for index in 0..function.order.len() {
        let block = function.order[index];
        let insts = std::mem::take(&mut function.blocks[block].insts);
        let mut code = Vec::with_capacity(insts.len() * 3 / 2);
        for mut inst in insts {
            let (is_move, mut store, mut last) = (matches!(inst, Inst::Moves(_)), None, None);
            inst.visit_mut(|vreg, role| {
                if is_move
                    || !spilled.contains(*vreg)
                    || matches!(role, Role::Use { in_register: false, .. })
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
                    Role::Def => store = Some(Inst::copy(home, read(stand_in))),
                    Role::Use { .. } => code.push(Inst::copy(stand_in, read(home))),
                }
            });
            code.push(inst);
            code.extend(store);
        }
        function.blocks[block].insts = code;
    }
    function.classes.len() > before
}
