//! Tells a run that will never end from one that is only slow.
//!
//! A run is endless if no exit is reachable from its current block, or if it returns to a state
//! that it has already been in.

use cranelift_entity::EntitySet;
use phizz_ir::{Acts, Effect, FiniteLoops, Op};

use super::{Frame, Machine};
use crate::{Coverage, Limit, Stop};

/// The longest cycle of states that is looked for.
const MAX_PERIOD: u64 = 10_000;
/// A run is first looked at after this many steps, which few runs reach.
const FIRST_LOOK: u64 = 2_048;
/// A look takes this part of the steps before it, so that a long run pays little.
const STEPS_PER_LOOK: u64 = 8;

impl<const TRACED: bool> Machine<'_, TRACED> {
    /// Whether a machine that has run out of fuel is sure never to end. This may run more steps.
    pub(crate) fn is_endless(&mut self) -> bool {
        self.has_no_way_out() || self.comes_round()
    }

    /// Whether a machine that has run out of fuel goes round for ever with no effect, and no promise
    /// forbids that. This runs more steps.
    pub(crate) fn spins_lawfully(&mut self) -> bool {
        self.comes_round()
            && self.output.is_empty()
            && self.outside.dealings.calls.is_empty()
            && self.may_spin()
    }

    /// Like `execute`, but ends with [`Stop::Endless`] if the run comes round with no effect, and is allowed to.
    pub(super) fn execute_unless_spinning(&mut self, fuel: &mut u64) -> Result<(), Stop> {
        let mut stretch = FIRST_LOOK;
        while *fuel > stretch {
            let mut share = stretch;
            let ended = self.execute(&mut share);
            *fuel -= stretch - share;
            let Err(Stop::Exhausted(Limit::Fuel)) = ended else { return ended };
            let effects =
                |machine: &Self| (machine.output.len(), machine.outside.dealings.calls.len());
            let (before, most) = (effects(self), (stretch / STEPS_PER_LOOK).min(*fuel));
            let mut share = most;
            let looked = self.look_for_cycle(&mut share);
            *fuel -= most - share;
            match looked {
                Err(Stop::Endless) if effects(self) == before && self.may_spin() => return looked,
                Err(Stop::Endless | Stop::Exhausted(Limit::Fuel)) => stretch *= 4,
                _ => return looked,
            }
        }
        self.execute(fuel)
    }

    fn may_spin(&self) -> bool {
        let may_spin = |frame: &Frame| {
            self.code.module.functions[frame.function].notes.conduct.finite_loops
                == FiniteLoops::None
        };
        !self.vigils.forbid(Acts::SPIN | Acts::STAY)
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
        matches!(self.look_for_cycle(&mut { MAX_PERIOD }), Err(Stop::Endless))
    }

    /// Runs one step at a time, and ends with [`Stop::Endless`] if the machine returns to exactly its current state.
    fn look_for_cycle(&mut self, fuel: &mut u64) -> Result<(), Stop> {
        let (frame, registers, memory) = (self.frame, self.registers.clone(), self.memory.clone());
        loop {
            *fuel = fuel.checked_sub(1).ok_or(Stop::Exhausted(Limit::Fuel))?;
            let ended = self.execute(&mut 1);
            let Err(Stop::Exhausted(Limit::Fuel)) = ended else { return ended };
            if self.frame == frame && self.registers == registers && self.memory.repeats(&memory) {
                return Err(Stop::Endless);
            }
        }
    }
}
