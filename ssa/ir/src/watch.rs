//! A callback from inside each edit of one instruction, so that a debugger can stop in the pass that makes it.

use crate::{Function, Inst};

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

    pub(crate) fn watched_in_place(&self) -> Option<Watch> {
        self.watch
            .filter(|watch| self.insts.get(watch.inst).is_some_and(|data| data.block.is_some()))
    }

    pub(crate) fn tell_if_removed(&self, watched: Option<Watch>) {
        if let Some(Watch { inst, tell }) = watched
            && self.block_of(inst).is_none()
        {
            tell(self, inst);
        }
    }
}
