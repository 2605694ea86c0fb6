//! Spills by Belady's rule, after Braun and Hack ("Register Spilling and Live-Range Splitting for
//! SSA-Form Programs"): when the registers are full, the value whose next use is furthest away is
//! evicted.
//!
//! A value that is ever evicted is stored once, right after its definition, so an eviction needs no code.
//! Each reload defines a new name. A join gets a Φ for every value that enters it in a register. That
//! restores SSA, and also reloads the value on any edge where it is on the stack.

use std::ops::Range;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap};
use phizz_ir::moves::Width;
use phizz_ir::{Block, Cfg, side_table};
use phizz_passes::analysis::Loops;
use phizz_passes::plant::{Bug, planted};
use smallvec::smallvec;

use super::copies::SpillCopy;
use super::mentions::Mention;
use super::next_use::{LOOP_EXIT, NEVER, NextUses};
use super::residents::{Residents, Room};
use super::{repair, reserved_by};
use crate::machine::{
    Class, Inst, MachineFunction, Move, Moves, Phi, Place, Role, Source, VReg, read,
};
use crate::{Bank, RegSet};

/// Rewrites `function` so that no more values of a bank are in registers at once than `registers` has.
pub(super) fn spill(function: &mut MachineFunction<'_>, loops: &Loops, registers: RegSet) {
    let (first_new_name, count) = (function.classes.next_key(), function.classes.len());
    let next_uses = NextUses::of(function, loops);
    let mut spiller = Spiller {
        registers,
        full_room: room(registers),
        names: Names {
            classes: std::mem::take(&mut function.classes),
            banks: std::mem::take(&mut function.banks),
            widths: function.widths.clone(),
            homes: side_table(count),
        },
        residents: Residents::new(count),
        exits: side_table(function.cfg.block_capacity()),
        held_at_exits: Vec::with_capacity(count),
        holders: side_table(count),
        candidates: Vec::new(),
        reloads: Vec::new(),
    };
    for index in 0..function.order.len() {
        let block = function.order[index];
        spiller.enter(function, block, &next_uses);
        for (inst, mentions) in
            function.blocks[block].insts.iter_mut().zip(next_uses.mentions.by_inst(block))
        {
            spiller.inst(block, inst, mentions);
        }
        spiller.leave(block);
    }
    spiller.rename_phi_inputs(function);
    let Names { classes, banks, widths, homes } = spiller.names;
    (function.classes, function.banks, function.widths) = (classes, banks, widths);
    repair::insert_spill_code(function, &next_uses.mentions, &homes, &spiller.reloads);
    repair::remove_trivial_phis(function, first_new_name);
}

fn room(registers: RegSet) -> Room {
    Bank::ALL.map(|bank| registers.within(bank).count())
}

/// A value that may start a block in a register.
struct Candidate {
    value: VReg,
    name: VReg,
    is_phi: bool,
    /// Whether some edge would have to reload it. At a loop header only the distance counts.
    is_reloaded: bool,
    next_use: u32,
}

struct Spiller {
    registers: RegSet,
    full_room: Room,
    names: Names,
    residents: Residents,
    /// For each block done so far, its part of `held_at_exits`.
    exits: SecondaryMap<Block, Option<Range<usize>>>,
    /// The residents at the ends of blocks, with their names.
    held_at_exits: Vec<(VReg, VReg)>,
    /// While a block is entered, how many of its predecessors hold each value, and one's name for it.
    holders: SecondaryMap<VReg, (u32, PackedOption<VReg>)>,
    /// This is kept only to reuse its memory.
    candidates: Vec<Candidate>,
    reloads: Vec<(Block, SpillCopy)>,
}

impl Spiller {
    /// Chooses the values that start `block` in registers.
    fn enter(&mut self, function: &mut MachineFunction<'_>, block: Block, next_uses: &NextUses) {
        let edges = function.cfg.in_edges(block).len();
        let phis = &mut function.blocks[block].phis;
        phis.retain(|phi| next_uses.of_phi(phi.result) != NEVER);
        for &Phi { result: value, .. } in phis.iter() {
            self.names.classes[value] = Class::Stack;
            let next_use = next_uses.of_phi(value);
            self.candidates.push(Candidate {
                value,
                name: value,
                is_phi: true,
                is_reloaded: false,
                next_use,
            });
        }
        self.nominate_live_values(function.cfg, block, next_uses.live_in(block));
        self.candidates.sort_by_key(|candidate| (candidate.is_reloaded, candidate.next_use));

        let mut room = self.full_room;
        for Candidate { value, mut name, is_phi, next_use, .. } in self.candidates.drain(..) {
            let bank = self.names.banks[value];
            let Some(left) = room[bank as usize].checked_sub(1) else { continue };
            room[bank as usize] = left;
            if is_phi {
                self.names.classes[value] = Class::Register;
            } else if edges > 1 {
                name = self.names.new_name(value, Class::Register);
                phis.push(Phi { result: name, inputs: smallvec![Source::Location(value); edges] });
            }
            self.residents.admit(value, name, bank, next_use);
        }
    }

    /// Adds a candidate for each live value that a predecessor holds, or that the loop of a header uses.
    fn nominate_live_values(&mut self, cfg: &Cfg, block: Block, live_in: &[(VReg, u32)]) {
        let exits = || cfg.predecessors(block).filter_map(|source| self.exits[source].clone());
        let held = || exits().flat_map(|exit| &self.held_at_exits[exit]);
        let done = exits().count() as u32;
        let is_header = (done as usize) < cfg.in_edges(block).len();
        held().for_each(|&(value, name)| {
            self.holders[value] = (self.holders[value].0 + 1, name.into())
        });
        for &(value, next_use) in live_in {
            let (holders, name) = self.holders[value];
            if holders > 0 || is_header && next_use < LOOP_EXIT {
                let (name, is_reloaded) =
                    (name.expand().unwrap_or(value), holders < done && !is_header);
                self.candidates.push(Candidate {
                    value,
                    name,
                    is_phi: false,
                    is_reloaded,
                    next_use,
                });
            }
        }
        held().for_each(|&(value, _)| self.holders[value] = Default::default());
    }

    fn leave(&mut self, block: Block) {
        let start = self.held_at_exits.len();
        self.held_at_exits.extend(self.residents.drain());
        self.exits[block] = Some(start..self.held_at_exits.len());
    }

    fn inst(&mut self, block: Block, inst: &mut Inst, mentions: &[Mention]) {
        let has_role = |value: VReg, wanted: fn(Role) -> bool| {
            mentions.iter().any(|mention| mention.vreg == value && wanted(mention.role))
        };
        let in_register = |role| matches!(role, Role::Use { in_register: true, .. });
        let is_late = |role| matches!(role, Role::Use { late: true, .. });

        for &Mention { vreg, role, position, .. } in mentions {
            if in_register(role) && self.residents.name(vreg).is_none() {
                let (bank, mut room) = (self.names.banks[vreg], self.full_room);
                room[bank as usize] -= 1;
                self.residents.limit(room, |value| has_role(value, in_register));
                let name = self.names.new_name(vreg, Class::Register);
                self.reloads
                    .push((block, SpillCopy { position, to: name, from: self.names.home(vreg) }));
                self.residents.admit(vreg, name, bank, 0);
            }
        }
        inst.visit_mut(|vreg, role| {
            if role != Role::Def {
                *vreg = self.residents.name(*vreg).unwrap_or_else(|| self.names.home(*vreg));
            }
        });

        let (reserved, mut needed) = (reserved_by(inst), Room::default());
        for &Mention { vreg, role, next, .. } in mentions {
            self.residents.set_next_use(vreg, next);
            needed[self.names.banks[vreg] as usize] += usize::from(role == Role::Def);
            if next == NEVER && !has_role(vreg, is_late) {
                self.residents.release(vreg);
            }
        }
        let mut room = if reserved == RegSet::EMPTY {
            self.full_room
        } else {
            room(self.registers - reserved)
        };
        if let Inst::Moves(moves) = inst {
            return self.moves(moves, mentions, reserved, room);
        }
        room.iter_mut().zip(needed).for_each(|(room, needed)| *room -= needed);
        self.residents.limit(room, |value| has_role(value, is_late));
        for &Mention { vreg, role, next, .. } in mentions {
            if next == NEVER {
                self.residents.release(vreg);
            } else if role == Role::Def {
                self.residents.admit(vreg, vreg, self.names.banks[vreg], next);
            }
        }
    }

    /// Handles a parallel move. It can write straight to the stack, so its results need no register.
    fn moves(&mut self, moves: &mut Moves, mentions: &[Mention], reserved: RegSet, room: Room) {
        let results = mentions.iter().filter(|mention| mention.role == Role::Def);
        let mut has_dead_result = false;
        for &Mention { vreg, next, .. } in results.clone() {
            if next == NEVER {
                has_dead_result = true;
            } else {
                self.residents.admit(vreg, vreg, self.names.banks[vreg], next);
            }
        }
        if has_dead_result {
            let is_dead = |to: VReg| self.residents.name(to).is_none();
            moves.list.retain(|step| !matches!(step.to, Place::Virtual(to) if is_dead(to)));
        }
        self.residents.limit(room, |_| false);
        for result in results {
            if result.next != NEVER && self.residents.name(result.vreg).is_none() {
                self.names.classes[result.vreg] = Class::Stack;
            }
        }
        // Rename every resident of a bank that has a reserved register, so that colouring can move it out.
        let contested = reserved & self.registers;
        if contested != RegSet::EMPTY {
            self.residents.rename(|value, old| {
                if contested.within(self.names.banks[value]) == RegSet::EMPTY {
                    return old;
                }
                let new = self.names.new_name(value, Class::Register);
                moves.list.push(Move { to: Place::Virtual(new), from: read(old) });
                new
            });
        }
    }

    /// Makes each Φ read its inputs from wherever the predecessor left them.
    fn rename_phi_inputs(&mut self, function: &mut MachineFunction<'_>) {
        for &block in &function.order {
            for phi in &mut function.blocks[block].phis {
                for (input, predecessor) in
                    phi.inputs.iter_mut().zip(function.cfg.predecessors(block))
                {
                    if let Source::Location(value) = input {
                        let exit = self.exits[predecessor].clone().expect("every block is done");
                        let held = self.held_at_exits[exit].iter().find(|(held, _)| held == value);
                        *value = held.map_or_else(|| self.names.home(*value), |&(_, name)| name);
                    }
                }
            }
        }
    }
}

/// The function's virtual registers, to which spilling adds.
struct Names {
    classes: PrimaryMap<VReg, Class>,
    banks: SecondaryMap<VReg, Bank>,
    widths: SecondaryMap<VReg, Width>,
    /// The name that each spilled value has on the stack.
    homes: SecondaryMap<VReg, PackedOption<VReg>>,
}

impl Names {
    fn new_name(&mut self, value: VReg, class: Class) -> VReg {
        let name = self.classes.push(class);
        let widest = if class == Class::Stack && planted(Bug::NarrowSpill) {
            Width::W32
        } else {
            Width::W64
        };
        self.banks[name] = self.banks[value];
        self.widths[name] = self.widths[value].min(widest);
        name
    }

    fn home(&mut self, value: VReg) -> VReg {
        if self.classes[value] == Class::Stack {
            return value;
        }
        if self.homes[value].is_none() {
            self.homes[value] = self.new_name(value, Class::Stack).into();
        }
        self.homes[value].unwrap()
    }
}
