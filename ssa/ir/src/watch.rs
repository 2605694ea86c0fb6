//! Calls back whenever one chosen instruction is edited, so that a debugger can stop inside the pass that
//! edits it.

use crate::{Block, Function, Inst};

#[derive(Clone, Copy)]
pub(crate) struct Watch {
    pub(crate) inst: Inst,
    pub(crate) tell: fn(&Function, Inst),
}

impl Function {
    /// Calls `tell` just after `inst` is made, changed, moved or removed. It need not exist yet.
    pub fn watch(&mut self, inst: Inst, tell: fn(&Function, Inst)) {
        self.watch = Some(Watch { inst, tell });
    }

    /// The watch, and the block that its instruction is in.
    pub(crate) fn watched_in_place(&self) -> Option<(Watch, Block)> {
        let watch = self.watch?;
        Some((watch, self.insts.get(watch.inst)?.block.expand()?))
    }

    pub(crate) fn tell_if_gone(&self, watched: Option<(Watch, Block)>) {
        if let Some((Watch { inst, tell }, block)) = watched
            && self.block_of(inst) != Some(block)
        {
            tell(self, inst);
        }
    }
}
