//! Assigns a register or a spill slot to each virtual register, visiting blocks in dominance order.
//!
//! In SSA, every value that is live at a definition was defined earlier in that order, so it already has
//! its colour, and any free colour is safe. Where there is a choice, a value takes the colour that saves
//! a move.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};
use phizz_ir::{Block, side_table};
use phizz_passes::analysis::Loops;
use phizz_passes::plant::{Bug, planted};

use super::mentions::Mention;
use super::next_use::{NEVER, NextUses};
use super::{Assignment, allocates_by_block, reserved_by};
use crate::machine::{
    Cell, Class, Inst, Location, MachineFunction, Move, Place, Role, Source, VReg,
};
use crate::{Bank, RegSet};

pub(super) fn colour(
    function: &mut MachineFunction<'_>,
    loops: &Loops,
    registers: RegSet,
) -> Assignment {
    let next_uses = NextUses::of(function, loops);
    let mut colourer = Colourer {
        registers,
        banks: function.banks.clone(),
        assignment: Assignment {
            locations: vec![None; function.classes.len()],
            used_registers: RegSet::EMPTY,
            spill_cells: 0,
        },
        busy_registers: RegSet::EMPTY,
        busy_cells: Vec::new(),
        reuses_cells: !allocates_by_block(function, loops),
        feeds: side_table(function.classes.len()),
    };
    for phi in function.order.iter().flat_map(|&block| &function.blocks[block].phis) {
        for input in &phi.inputs {
            if let &Source::Location(input) = input {
                colourer.feeds[input] = phi.result.into();
            }
        }
    }
    let mut requests = Vec::new();
    for index in 0..function.order.len() {
        let block = function.order[index];
        colourer.block(function, block, &next_uses, &mut requests);
    }
    colourer.assignment
}

/// A result, and a place whose location it would like to share.
type Request = (VReg, Option<Place>);

struct Colourer {
    registers: RegSet,
    banks: SecondaryMap<VReg, Bank>,
    assignment: Assignment,
    busy_registers: RegSet,
    busy_cells: Vec<bool>,
    reuses_cells: bool,
    /// For each value, a Φ that it is an input of, if there is one.
    feeds: SecondaryMap<VReg, PackedOption<VReg>>,
}

impl Colourer {
    fn block(
        &mut self,
        function: &mut MachineFunction<'_>,
        block: Block,
        next_uses: &NextUses,
        requests: &mut Vec<Request>,
    ) {
        let (contents, classes) =
            (&mut function.blocks[block], function.classes.values().as_slice());
        self.busy_registers = RegSet::EMPTY;
        if self.reuses_cells {
            self.busy_cells.fill(false);
        }
        for &(vreg, _) in next_uses.live_in(block) {
            self.mark(self.assignment.location(vreg), true);
        }
        contents.bystanders = self.busy_registers;

        let phis = contents.phis.iter().map(|phi| {
            let coloured = phi.inputs.iter().find_map(|&input| match input {
                Source::Location(input) => self.assignment.locations[input.index()],
                Source::Constant(_) => None,
            });
            (phi.result, coloured.map(Place::Fixed))
        });
        requests.clear();
        requests.extend(phis);
        self.assign(requests, RegSet::EMPTY, classes);
        for phi in contents.phis.iter().filter(|phi| next_uses.of_phi(phi.result) == NEVER) {
            self.mark(self.assignment.location(phi.result), false);
        }

        for (inst, mentions) in contents.insts.iter_mut().zip(next_uses.mentions.by_inst(block)) {
            requests.clear();
            self.inst(inst, mentions, classes, requests);
        }
    }

    fn inst(
        &mut self,
        inst: &mut Inst,
        mentions: &[Mention],
        classes: &[Class],
        requests: &mut Vec<Request>,
    ) {
        // The operand that a two-address instruction overwrites is its last early one.
        let (mut tied, mut has_late_deaths) = (None, false);
        for &Mention { vreg, role, next, .. } in mentions {
            if let Role::Use { late: false, .. } = role {
                tied = Some(Place::Virtual(vreg));
                if next == NEVER {
                    self.mark(self.assignment.location(vreg), false);
                }
            } else {
                has_late_deaths |= next == NEVER;
                requests.extend((role == Role::Def).then_some((vreg, tied)));
            }
        }
        let is_late = |mention: &&Mention| matches!(mention.role, Role::Use { late: true, .. });
        let mentions = if has_late_deaths { mentions } else { &[] };
        let dying = mentions.iter().filter(|mention| mention.next == NEVER);
        self.mark_all(dying.clone().filter(is_late), !planted(Bug::LateOperandShared));

        if let Inst::Moves(moves) = inst {
            moves.bystanders = self.busy_registers;
            let request = |step: &Move| match step.to {
                Place::Virtual(result) => Some((result, step.from.location())),
                Place::Fixed(_) => None,
            };
            requests.clear();
            requests.extend(moves.list.iter().filter_map(request));
        }
        self.assign(requests, reserved_by(inst), classes);
        self.mark_all(dying.filter(|mention| is_late(mention) || mention.role == Role::Def), false);
    }

    /// Colours results that are defined together. Preferences are granted first, so that no other result
    /// takes a preferred location by chance.
    fn assign(&mut self, requests: &[Request], reserved: RegSet, classes: &[Class]) {
        let allowed = self.registers - reserved;
        for &(vreg, partner) in requests {
            let phi =
                self.feeds[vreg].expand().and_then(|phi| self.assignment.locations[phi.index()]);
            let mut wishes =
                phi.into_iter().chain(partner.map(|place| self.assignment.locate(place)));
            let granted = wishes.find(|&wish| match (wish, classes[vreg.index()]) {
                (Location::Reg(reg), Class::Register) => {
                    (allowed.within(self.banks[vreg]) - self.busy_registers).contains(reg)
                }
                (Location::Stack(Cell::Spill(cell)), Class::Stack) => {
                    self.reuses_cells && !self.busy_cells[cell as usize]
                }
                _ => false,
            });
            if let Some(location) = granted {
                self.give(vreg, location);
            }
        }
        for &(vreg, _) in requests {
            if self.assignment.locations[vreg.index()].is_none() {
                let location =
                    self.first_free(classes[vreg.index()], allowed.within(self.banks[vreg]));
                self.give(vreg, location);
            }
        }
    }

    fn first_free(&mut self, class: Class, allowed: RegSet) -> Location {
        if class == Class::Register {
            let free = (allowed - self.busy_registers).first();
            return Location::Reg(free.expect("spilling leaves a register for every result"));
        }
        let free = self.reuses_cells.then(|| self.busy_cells.iter().position(|&busy| !busy));
        let cell = free.flatten().unwrap_or_else(|| {
            self.busy_cells.push(false);
            self.assignment.spill_cells += 1;
            self.busy_cells.len() - 1
        });
        Location::Stack(Cell::Spill(cell as u32))
    }

    fn give(&mut self, vreg: VReg, location: Location) {
        self.assignment.locations[vreg.index()] = Some(location);
        self.mark(location, true);
        self.assignment.used_registers = self.assignment.used_registers | self.busy_registers;
    }

    fn mark_all<'m>(&mut self, mentions: impl Iterator<Item = &'m Mention>, busy: bool) {
        for mention in mentions {
            self.mark(self.assignment.location(mention.vreg), busy);
        }
    }

    fn mark(&mut self, location: Location, busy: bool) {
        match location {
            Location::Reg(reg) if busy => self.busy_registers.insert(reg),
            Location::Reg(reg) => self.busy_registers.remove(reg),
            Location::Stack(Cell::Spill(cell)) => self.busy_cells[cell as usize] = busy,
            Location::Stack(_) => unreachable!("virtual registers live only in spill cells"),
        }
    }
}
