//! Spills by Belady's rule, after Braun and Hack ("Register Spilling and Live-Range Splitting for
//! SSA-Form Programs"): when the registers are full, the value whose next use is furthest away is
//! evicted.
//!
//! A value that is ever evicted is stored once, right after its definition, so an eviction needs no code.
//! Each reload defines a new name. A join gets a Φ for every value that enters it in a register. That
//! restores SSA, and also reloads the value on any edge where it is on the stack.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use phizz_ir::moves::Width;
use phizz_ir::{Block, side_table};
use phizz_passes::analysis::Loops;
use phizz_passes::plant::{Bug, planted};
use smallvec::{SmallVec, smallvec};

use super::next_use::{BlockUses, LOOP_EXIT, Mention, NEVER, NextUses};
use super::{repair, reserved_by};
use crate::machine::{
    Class, Inst, MachineFunction, Move, Moves, Phi, Place, Role, Source, VReg, read,
};
use crate::{Bank, RegSet};

/// A value in a register.
#[derive(Clone, Copy)]
struct Resident {
    value: VReg,
    /// The virtual register that holds it at present.
    name: VReg,
    next_use: u32,
}

type Residents = SmallVec<[Resident; 16]>;

/// How many registers of each bank may hold values.
type Room = [usize; Bank::ALL.len()];

fn name_in(residents: &[Resident], value: VReg) -> Option<VReg> {
    residents.iter().find(|resident| resident.value == value).map(|resident| resident.name)
}

/// Rewrites `function` so that no more values of a bank are in registers at once than `registers` has.
pub(super) fn spill(function: &mut MachineFunction<'_>, loops: &Loops, registers: RegSet) {
    let first_new_name = function.classes.next_key();
    let mut next_uses = NextUses::of(function, loops);
    let mut spiller = Spiller {
        registers,
        classes: std::mem::take(&mut function.classes),
        banks: std::mem::take(&mut function.banks),
        widths: function.widths.clone(),
        homes: side_table(first_new_name.index()),
        residents: Residents::new(),
        exits: side_table(function.cfg.block_capacity()),
    };
    let mut uses = BlockUses::default();
    for index in 0..function.order.len() {
        let block = function.order[index];
        next_uses.scan(function, block, &mut uses);
        spiller.enter(function, block, next_uses.live_in(block), &uses.phis);
        let insts = std::mem::take(&mut function.blocks[block].insts);
        let mut code = Vec::with_capacity(insts.len() * 3 / 2);
        for (position, inst) in insts.into_iter().enumerate() {
            spiller.inst(inst, uses.of_inst(position), &mut code);
        }
        function.blocks[block].insts = code;
        spiller.exits[block] = Some(std::mem::take(&mut spiller.residents));
    }
    spiller.rename_phi_inputs(function);
    (function.classes, function.banks, function.widths) =
        (spiller.classes, spiller.banks, spiller.widths);
    repair::store_after_definitions(function, &spiller.homes);
    repair::remove_trivial_phis(function, first_new_name);
}

struct Spiller {
    registers: RegSet,
    classes: PrimaryMap<VReg, Class>,
    banks: SecondaryMap<VReg, Bank>,
    widths: SecondaryMap<VReg, Width>,
    /// The name that each spilled value has on the stack.
    homes: SecondaryMap<VReg, PackedOption<VReg>>,
    residents: Residents,
    /// The residents at the end of each block done so far.
    exits: SecondaryMap<Block, Option<Residents>>,
}

impl Spiller {
    /// Chooses the values that start `block` in registers.
    fn enter(
        &mut self,
        function: &mut MachineFunction<'_>,
        block: Block,
        live_in: &[(VReg, u32)],
        phi_uses: &[u32],
    ) {
        let cfg = function.cfg;
        let done: SmallVec<[&Residents; 4]> = cfg
            .predecessors(block)
            .filter_map(|predecessor| self.exits[predecessor].as_ref())
            .collect();
        let is_header = done.len() < cfg.in_edges(block).len();
        let phis = &mut function.blocks[block].phis;

        // Each candidate is paired with whether some edge would have to reload it. At a loop header only
        // the distance counts.
        let mut candidates: SmallVec<[(bool, Resident); 32]> = SmallVec::new();
        for (phi, &next_use) in
            phis.iter().zip(phi_uses).filter(|&(_, &next_use)| next_use != NEVER)
        {
            self.classes[phi.result] = Class::Stack;
            candidates.push((false, Resident { value: phi.result, name: phi.result, next_use }));
        }
        for &(value, next_use) in live_in {
            let holders = done.iter().filter(|exit| name_in(exit, value).is_some()).count();
            if holders > 0 || is_header && next_use < LOOP_EXIT {
                let name = name_in(done[0], value).unwrap_or(value);
                candidates
                    .push((holders < done.len() && !is_header, Resident { value, name, next_use }));
            }
        }
        drop(done);
        candidates.sort_by_key(|&(reloads, resident)| (reloads, resident.next_use));
        let mut room = self.room(RegSet::EMPTY);
        let fits = |resident: &Resident| {
            let left = &mut room[self.banks[resident.value] as usize];
            left.checked_sub(1).map(|fewer| *left = fewer).is_some()
        };
        self.residents = candidates.iter().map(|&(_, resident)| resident).filter(fits).collect();

        let mut phi_uses = phi_uses.iter();
        phis.retain(|_| phi_uses.next() != Some(&NEVER));
        let own_phis = phis.len();
        for index in 0..self.residents.len() {
            let value = self.residents[index].value;
            if phis[..own_phis].iter().any(|phi| phi.result == value) {
                self.classes[value] = Class::Register;
            } else if cfg.in_edges(block).len() > 1 {
                let result = self.new_name(value, Class::Register);
                self.residents[index].name = result;
                let inputs = smallvec![Source::Location(value); cfg.in_edges(block).len()];
                phis.push(Phi { result, inputs });
            }
        }
    }

    fn inst(&mut self, mut inst: Inst, mentions: &[Mention], code: &mut Vec<Inst>) {
        let has_role = |value: VReg, wanted: fn(Role) -> bool| {
            mentions.iter().any(|mention| mention.vreg == value && wanted(mention.role))
        };
        let in_register = |role| matches!(role, Role::Use { in_register: true, .. });
        let is_late = |role| matches!(role, Role::Use { late: true, .. });

        for mention in mentions.iter().filter(|mention| in_register(mention.role)) {
            if name_in(&self.residents, mention.vreg).is_none() {
                let mut room = self.room(RegSet::EMPTY);
                room[self.banks[mention.vreg] as usize] -= 1;
                self.limit(room, |value| has_role(value, in_register));
                let name = self.new_name(mention.vreg, Class::Register);
                code.push(Inst::copy(name, read(self.home(mention.vreg))));
                self.residents.push(Resident { value: mention.vreg, name, next_use: 0 });
            }
        }
        inst.visit_mut(|vreg, role| {
            if role != Role::Def {
                *vreg = name_in(&self.residents, *vreg).unwrap_or_else(|| self.home(*vreg));
            }
        });

        for mention in mentions {
            if let Some(resident) =
                self.residents.iter_mut().find(|resident| resident.value == mention.vreg)
            {
                resident.next_use = mention.next;
            }
        }
        self.residents
            .retain(|resident| resident.next_use != NEVER || has_role(resident.value, is_late));
        let reserved = reserved_by(&inst);
        let results = mentions.iter().filter(|mention| mention.role == Role::Def);
        let results = results.map(|&Mention { vreg, next, .. }| Resident {
            value: vreg,
            name: vreg,
            next_use: next,
        });
        if let Inst::Moves(moves) = &mut inst {
            self.moves(moves, results, reserved);
        } else {
            let mut room = self.room(reserved);
            results.clone().for_each(|result| room[self.banks[result.value] as usize] -= 1);
            self.limit(room, |value| has_role(value, is_late));
            self.residents.extend(results);
            self.residents.retain(|resident| resident.next_use != NEVER);
        }
        code.push(inst);
    }

    /// Handles a parallel move. It can write straight to the stack, so its results need no register.
    fn moves(
        &mut self,
        moves: &mut Moves,
        mut results: impl Iterator<Item = Resident>,
        reserved: RegSet,
    ) {
        moves.list.retain(|step| {
            let Place::Virtual(_) = step.to else { return true };
            let result = results.next().expect("each virtual destination is mentioned, in order");
            if result.next_use != NEVER {
                self.residents.push(result);
            }
            result.next_use != NEVER
        });
        self.limit(self.room(reserved), |_| false);
        for step in &moves.list {
            if let Place::Virtual(result) = step.to
                && name_in(&self.residents, result).is_none()
            {
                self.classes[result] = Class::Stack;
            }
        }
        // Rename every resident of a bank that has a reserved register, so that colouring can move it out.
        for index in 0..self.residents.len() {
            let value = self.residents[index].value;
            if (reserved & self.registers).within(self.banks[value]) != RegSet::EMPTY {
                let new = self.new_name(value, Class::Register);
                let old = std::mem::replace(&mut self.residents[index].name, new);
                moves.list.push(Move { to: Place::Virtual(new), from: read(old) });
            }
        }
    }

    fn room(&self, reserved: RegSet) -> Room {
        Bank::ALL.map(|bank| (self.registers - reserved).within(bank).count())
    }

    /// Evicts the values used furthest away, other than the `pinned` ones, until those of each bank fit.
    fn limit(&mut self, room: Room, pinned: impl Fn(VReg) -> bool) {
        for (bank, room) in Bank::ALL.into_iter().zip(room) {
            let competes = |resident: &Resident| self.banks[resident.value] == bank;
            while self.residents.len() > room
                && self.residents.iter().filter(|resident| competes(resident)).count() > room
            {
                let (victim, _) = (self.residents.iter().enumerate())
                    .filter(|(_, resident)| competes(resident) && !pinned(resident.value))
                    .max_by_key(|(_, resident)| resident.next_use)
                    .expect("an instruction needs no more than the least number of registers");
                self.residents.swap_remove(victim);
            }
        }
    }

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

    /// Makes each Φ read its inputs from wherever the predecessor left them.
    fn rename_phi_inputs(&mut self, function: &mut MachineFunction<'_>) {
        for &block in &function.order {
            for phi in &mut function.blocks[block].phis {
                for (input, predecessor) in
                    phi.inputs.iter_mut().zip(function.cfg.predecessors(block))
                {
                    if let Source::Location(value) = input {
                        let exit = self.exits[predecessor].as_ref().expect("every block is done");
                        *value = name_in(exit, *value).unwrap_or_else(|| self.home(*value));
                    }
                }
            }
        }
    }
}
