//! Finishes spilling once the whole function has been seen, by inserting the stores and removing the Φs
//! that turned out to be unnecessary.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};
use phizz_ir::side_table;

use crate::machine::{Class, Inst, MachineFunction, Role, Source, VReg, read};

type Renaming = SecondaryMap<VReg, PackedOption<VReg>>;

/// Stores each spilled value right after its definition, which dominates every reload.
pub(super) fn store_after_definitions(function: &mut MachineFunction<'_>, homes: &Renaming) {
    let store = |value: VReg| homes[value].map(|home| Inst::copy(home, read(value)));
    for &block in &function.order {
        let block = &mut function.blocks[block];
        let mut stores: Vec<(usize, Inst)> =
            block.phis.iter().filter_map(|phi| Some((0, store(phi.result)?))).collect();
        for (position, inst) in block.insts.iter().enumerate() {
            inst.visit(|&vreg, role| {
                if role == Role::Def {
                    stores.extend(store(vreg).map(|store| (position + 1, store)));
                }
            });
        }
        if stores.is_empty() {
            continue;
        }
        let mut code = Vec::with_capacity(block.insts.len() + stores.len());
        let mut stores = stores.into_iter().peekable();
        for (position, inst) in block.insts.drain(..).enumerate() {
            code.extend(
                std::iter::from_fn(|| stores.next_if(|&(at, _)| at == position))
                    .map(|(_, store)| store),
            );
            code.push(inst);
        }
        block.insts = code;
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
    let mut changed = true;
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
                    changed = true;
                }
                renaming[phi.result].is_none()
            });
        }
    }
    for &block in &function.order {
        for inst in &mut function.blocks[block].insts {
            inst.visit_mut(|vreg, _| *vreg = resolve(&renaming, *vreg));
        }
    }
}
