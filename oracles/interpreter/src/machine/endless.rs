//! Tells a run that will never end from one that is only slow.
//!
//! A run is endless if no exit is reachable from its current block, or if it returns to a state
//! that it has already been in.

use cranelift_entity::EntitySet;
use phizz_ir::{Acts, Effect, FiniteLoops, Op};

use super::{Frame, Machine};
use crate::{Coverage, Limit, Stop};

/// The longest cycle of states that is looked for.
const MAX_PERIOD: u32 = 10_000;

impl<const TRACED: bool> Machine<'_, TRACED> {
    /// Whether a machine that has run out of fuel is sure never to end. This may run more steps.
    pub(crate) fn is_endless(&mut self) -> bool {
        self.has_no_way_out() || self.comes_round()
    }

    /// Whether a machine that has run out of fuel goes round for ever with no effect, and no promise
    /// forbids that. This runs more steps.
    pub(crate) fn spins_lawfully(&mut self) -> bool {
        let is_silent =
            self.comes_round() && self.output.is_empty() && self.outside.dealings.calls.is_empty();
        let may_spin = |frame: &Frame| {
            self.code.module.functions[frame.function].notes.conduct.finite_loops
                == FiniteLoops::None
        };
        is_silent
            && !self.vigils.forbid(Acts::SPIN | Acts::STAY)
            && self.callers.iter().chain([&self.frame]).all(may_spin)
    }

    fn has_no_way_out(&self) -> bool {
        let function = &self.code.module.functions[self.frame.function];
        let (cfg, mut seen) = (function.cfg(), EntitySet::new());
        let mut pending = vec![self.code.steps[self.frame.pc].block];
        while let Some(block) = pending.pop() {
            let may_leave = |op: Op| {
                op.is_call()
                    || op.effect() == Effect::Traps
                    || matches!(op, Op::Foreign(_)) && op.takes_memory()
            };
            if cfg.out_edges(block).is_empty()
                || function.body(block).iter().any(|&inst| may_leave(function.op(inst)))
            {
                return false;
            }
            pending.extend(
                cfg.out_edges(block)
                    .iter()
                    .map(|&edge| cfg.target(edge))
                    .filter(|&next| seen.insert(next)),
            );
        }
        true
    }

    /// Whether the machine returns to exactly its current state within `MAX_PERIOD` steps.
    fn comes_round(&mut self) -> bool {
        self.coverage = Coverage::of(self.code);
        let (frame, registers, memory) = (self.frame, self.registers.clone(), self.memory.clone());
        for _ in 0..MAX_PERIOD {
            if !matches!(self.execute(&mut 1), Err(Stop::Exhausted(Limit::Fuel))) {
                return false;
            } else if self.frame == frame
                && self.registers == registers
                && self.memory.repeats(&memory)
            {
                return true;
            }
        }
        false
    }
}
