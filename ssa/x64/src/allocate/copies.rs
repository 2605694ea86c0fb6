//! Inserts the reloads and stores of spilled values, for both allocators.

use crate::machine::{Inst, VReg, read};

/// A reload or a store, which goes before the instruction at `position`.
#[derive(Clone, Copy)]
pub(super) struct SpillCopy {
    pub(super) position: u32,
    pub(super) to: VReg,
    pub(super) from: VReg,
}

/// Inserts `copies`, which are in order of their positions. Working backward moves each instruction only once.
pub(super) fn insert_copies(insts: &mut Vec<Inst>, copies: &[SpillCopy]) {
    let mut end = insts.len();
    insts.resize_with(end + copies.len(), || Inst::Unreachable);
    for (earlier, &SpillCopy { position, to, from }) in copies.iter().enumerate().rev() {
        let position = position as usize;
        (position..end).rev().for_each(|index| insts.swap(index, index + earlier + 1));
        insts[position + earlier] = Inst::copy(to, read(from));
        end = position;
    }
}
