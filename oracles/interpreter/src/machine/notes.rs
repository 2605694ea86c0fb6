//! Records the events of a traced run. In an untraced run this compiles to nothing.

use phizz_ir::Value;

use super::Machine;
use crate::code::{Register, Step};
use crate::memory::Moment;
use crate::trace::{Event, MAX_EVENTS, Point};

impl<const TRACED: bool> Machine<'_, TRACED> {
    #[inline]
    pub(super) fn note_reads(&mut self, step: &Step) {
        if TRACED && self.scout.is_none() {
            let listed = self.code.list(&step.all_operands);
            let count =
                self.code.module.functions[self.frame.function].data_operands(step.inst).len();
            let registers = if listed.is_empty() { &step.operands[..count] } else { listed };
            registers.iter().enumerate().for_each(|(index, &register)| {
                self.note(register, |_| Point::Read(step.inst, index))
            });
        }
    }

    #[inline]
    pub(super) fn note_assigned(&mut self, registers: impl IntoIterator<Item = Register>) {
        if TRACED && self.scout.is_none() {
            registers.into_iter().for_each(|register| self.note(register, Point::Assigned));
        }
    }

    fn note(&mut self, register: Register, point: impl FnOnce(Value) -> Point) {
        let function = self.frame.function;
        let value = self.code.routines[function].values[register as usize];
        let point = point(value);
        if self.events.len() < MAX_EVENTS && (self.wanted)(function, point) {
            let observed = self.memory.observe(
                self.code.module.functions[function].ty(value),
                self.get(register),
                Moment::End,
            );
            self.events.push(Event { function, point, value: observed });
        }
    }
}
