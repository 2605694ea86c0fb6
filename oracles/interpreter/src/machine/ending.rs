//! Turns the state in which a run stopped into its behaviour.

use phizz_ir::{Access, Type};

use super::Machine;
use crate::memory::Moment;
use crate::unknown::Val;
use crate::{Behaviour, Ending, GlobalState, Stop};

impl<const TRACED: bool> Machine<'_, TRACED> {
    /// If the run has returned, its results are in `in_flight`.
    pub(super) fn conclude(&mut self, stopped: Result<(), Stop>) -> Behaviour {
        let types: &[Type] = match stopped {
            Ok(()) => self.code.module.functions[self.frame.function].result_types(),
            Err(_) => &[],
        };
        let observe = |(&ty, value)| self.memory.observe(ty, value, Moment::End);
        let results = types.iter().zip(&self.in_flight).map(observe).collect();
        let ending = stopped.map_or_else(|stop| self.ending(stop), |()| Ending::Returned(results));
        self.forget_contested();
        let mut globals = Vec::new();
        if !matches!(ending, Ending::Aborted | Ending::Held(_) | Ending::Endless) {
            globals = self.memory.observe_globals();
        }
        if matches!(ending, Ending::Returned(_) | Ending::Unwound | Ending::Exited(_)) {
            self.outside.dealings.sight = self.last_look(types);
        }
        // At an exit, the calls that are still in progress may hide a global.
        if self.vigils.is_cautious && self.vigils.may_hide_memory() {
            globals.retain(|global| self.can_read(global));
        }
        let dealings = std::mem::take(&mut self.outside.dealings);
        Behaviour { ending, output: std::mem::take(&mut self.output), globals, dealings }
    }

    fn can_read(&self, global: &GlobalState) -> bool {
        self.memory.global_named(&global.name, &self.world).is_some_and(|address| {
            self.vigils.would_allow(&Val::known(address.into()), Access::READ, &self.memory)
        })
    }

    fn ending(&self, stop: Stop) -> Ending {
        match stop {
            Stop::Trap(_) | Stop::Exit(_) | Stop::Abort
                if let Err(breach) = self.vigils.depart() =>
            {
                self.ending(breach)
            }
            Stop::Trap(kind) => Ending::Trapped(kind),
            Stop::Exit(status) => Ending::Exited(status),
            Stop::Abort => Ending::Aborted,
            Stop::Unwind => Ending::Unwound,
            Stop::Held => Ending::Held(self.outside.holder.clone()),
            Stop::Endless => Ending::Endless,
            Stop::Undefined(what) => Ending::Undefined(self.locate(what)),
            Stop::Undecided(what) => Ending::Undecided(self.locate(what)),
            Stop::Unknown(action, uncertainty) => {
                let what = self.locate(&action.replace("{}", uncertainty.noun()));
                if uncertainty.is_a_choice() {
                    Ending::Undecided(what)
                } else {
                    Ending::Undefined(what)
                }
            }
            Stop::Exhausted(limit) => Ending::Exhausted(limit),
        }
    }

    /// Appends the current block and function to the message `what`.
    fn locate(&self, what: &str) -> String {
        let Some(last) = self.frame.pc.checked_sub(1) else { return what.to_owned() };
        let (id, block) = (self.frame.function, self.code.steps[last].block);
        let function = &self.code.module.functions[id].name;
        format!("{what}, in block {} of @{function}", self.code.block_name(id, block))
    }
}
