//! Finishes spilling once the whole function has been seen, by inserting the stores and reloads, and removing
//! the Φs that turned out to be unnecessary.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};
use phizz_ir::{Block, side_table};

use super::copies::{SpillCopy, insert_copies};
use super::mentions::Mentions;
use crate::machine::{Class, MachineFunction, Role, Source, VReg};

type Renaming = SecondaryMap<VReg, PackedOption<VReg>>;

/// Inserts `reloads`, which are in the order of the code. Each spilled value is stored right after its definition,
/// which dominates every reload.
pub(super) fn insert_spill_code(
    function: &mut MachineFunction<'_>,
    mentions: &Mentions,
    homes: &Renaming,
    reloads: &[(Block, SpillCopy)],
) {
    let store = |position: u32, from: VReg| homes[from].map(|to| SpillCopy { position, to, from });
    let (mut reloads, mut copies) = (reloads.iter().peekable(), Vec::new());
    for &block in &function.order {
        let contents = &mut function.blocks[block];
        copies.clear();
        copies.extend(contents.phis.iter().filter_map(|phi| store(0, phi.result)));
        for mention in mentions.in_block(block) {
            copies.extend(
                store(mention.position + 1, mention.vreg).filter(|_| mention.role == Role::Def),
            );
        }
        while let Some(&(_, reload)) = reloads.next_if(|&&(of, _)| of == block) {
            copies.push(reload);
        }
        copies.sort_by_key(|copy| copy.position);
        insert_copies(&mut contents.insts, &copies);
    }
}

/// Removes each Φ that the spiller added whose inputs are all the same register. The spiller's Φs are
/// those numbered from `first_added` on.
pub(super) fn remove_trivial_phis(function: &mut MachineFunction<'_>, first_added: VReg) {
    let mut renaming: Renaming = side_table(function.classes.len());
    let resolve = |renaming: &Renaming, mut vreg: VReg| {
        while let Some(next) = renaming[vreg].expand() {
            vreg = next;
        }
        vreg
    };
    let (mut changed, mut has_removed) = (true, false);
    while std::mem::take(&mut changed) {
        for &block in &function.order {
            function.blocks[block].phis.retain_mut(|phi| {
                for input in &mut phi.inputs {
                    if let Source::Location(vreg) = input {
                        *vreg = resolve(&renaming, *vreg);
                    }
                }
                let mut others =
                    phi.inputs.iter().filter(|&&input| input != Source::Location(phi.result));
                if phi.result.index() >= first_added.index()
                    && let Some(first @ &Source::Location(only)) = others.next()
                    && others.all(|other| other == first)
                    && function.classes[only] == Class::Register
                {
                    renaming[phi.result] = only.into();
                    (changed, has_removed) = (true, true);
                }
                renaming[phi.result].is_none()
            });
        }
    }
    if !has_removed {
        return;
    }
    for &block in &function.order {
        for inst in &mut function.blocks[block].insts {
            inst.visit_mut(|vreg, _| *vreg = resolve(&renaming, *vreg));
        }
    }
}
