//! Executes calls and returns, and unwinds a trap to its handler.

use cranelift_entity::EntityRef;
use phizz_ir::{Conduct, Constant, FuncId, Function, Op, TrapKind, Type, Value};
use smallvec::SmallVec;

use super::{Frame, Machine};
use crate::code::{Register, Step};
use crate::memory::Kind;
use crate::unknown::Val;
use crate::{Limit, Stop, Uncertainty};

/// The most registers that all calls in progress may have together. Each call counts as one more.
const MAX_REGISTERS: usize = 1 << 23;

impl<'a, const TRACED: bool> Machine<'a, TRACED> {
    pub(super) fn launch(&mut self, registers: &[Register]) {
        self.in_flight.clear();
        self.in_flight.extend(
            registers.iter().map(|&register| self.registers[self.frame.base + register as usize]),
        );
    }

    pub(super) fn call(&mut self, step: &Step) -> Result<(), Stop> {
        let code = self.code;
        let arguments = &code.list(&step.all_operands)[1..];
        let callee = self.memory.function_at(self.address(step.operands[0])?);
        let callee = callee.ok_or(Stop::Undefined("calls something that is not a function"))?;
        let functions = &code.module.functions;
        if step.op == Op::CallIndirect
            && !functions[self.frame.function].fits(step.inst, &functions[callee])
        {
            return Err(Stop::Undefined("calls a function with the wrong types"));
        }
        self.launch(arguments);
        if !code.module.functions[callee].restricted.is_empty() {
            self.check_restricted(&code.module.functions[callee])?;
        }
        let promised =
            self.is_llvm.then(|| functions[self.frame.function].notes.calls.get(&step.inst));
        self.callers.push(self.frame);
        self.enter(callee, promised.flatten())
    }

    /// Checks the arguments in `in_flight` against the callee's `restrict` parameters.
    fn check_restricted(&self, callee: &Function) -> Result<(), Stop> {
        let mut objects: SmallVec<[(&Value, (usize, Kind)); 4]> = SmallVec::new();
        for (param, value) in callee
            .data_params()
            .iter()
            .zip(&self.in_flight)
            .filter(|&(&param, _)| callee.ty(param) == Type::Ptr)
        {
            // A transform may turn an unknown or dangling pointer into any address, so both are
            // undefined here.
            let address = value.require("passes {} where a pointer is `restrict`")?;
            match self.memory.object_at(address as u64) {
                Some((_, Kind::Dead)) => {
                    return Err(Stop::Undefined(
                        "passes a dangling pointer where one is `restrict`",
                    ));
                }
                object => objects.extend(object.map(|object| (param, object))),
            }
        }
        let objects = objects.iter().copied();
        for (param, (object, kind)) in
            objects.clone().filter(|(param, _)| callee.restricted.contains(param))
        {
            if matches!(kind, Kind::Symbol(_)) {
                return Err(Stop::Undefined("passes a global as a `restrict` argument"));
            } else if objects.clone().any(|(other, (shared, _))| other != param && shared == object)
            {
                return Err(Stop::Undefined(
                    "passes one object twice, once as a `restrict` argument",
                ));
            }
        }
        Ok(())
    }

    /// Starts a call with the arguments in `in_flight`. `promised` holds the call site's attributes.
    pub(super) fn enter(
        &mut self,
        function: FuncId,
        promised: Option<&'a Conduct>,
    ) -> Result<(), Stop> {
        if self.is_llvm {
            self.watch_call(function, promised)?;
        }
        let (routine, base) = (&self.code.routines[function], self.registers.len());
        self.deepest = self.deepest.max(base + routine.registers.len() + self.callers.len());
        if self.deepest > MAX_REGISTERS {
            return Err(Stop::Exhausted(Limit::Stack));
        }
        self.calls += 1;
        let first_slot = self.memory.object_count();
        self.frame = Frame {
            function,
            pc: routine.entry as usize,
            base,
            first_slot,
            serial: self.calls,
            has_caught: false,
        };
        self.registers.extend_from_slice(&routine.registers);
        self.registers[base..][..self.in_flight.len()].copy_from_slice(&self.in_flight);
        self.note_assigned(0..self.in_flight.len() as Register);
        let callee = &self.code.module.functions[function];
        let slots = callee.slots().map(|(slot, size)| {
            self.memory.create(Kind::Slot, size.into(), callee.notes.slot_alignment(slot))
        });
        let slots: SmallVec<[u64; 4]> = slots.collect::<Result<_, _>>()?;
        for &(register, constant) in &routine.addresses {
            let address = match constant {
                Constant::Symbol(symbol) => self.memory.address_of(symbol),
                Constant::Slot(slot) => slots[slot.index()],
                _ => unreachable!("only symbols and slots have addresses"),
            };
            self.registers[base + register as usize] = Val::known(address.into());
        }
        Ok(())
    }

    pub(super) fn leave(&mut self, step: &Step) -> Result<(), Stop> {
        let code = self.code;
        self.launch(code.list(&step.all_operands));
        self.watch_return()?;
        self.pop_frame();
        let results = code.list(&code.steps[self.frame.pc - 1].all_results);
        for (&register, &value) in results.iter().zip(&self.in_flight) {
            self.registers[self.frame.base + register as usize] = value;
        }
        self.note_assigned(results.iter().copied());
        Ok(())
    }

    fn pop_frame(&mut self) {
        for slot in 0..self.code.module.functions[self.frame.function].slots().len() {
            self.memory.destroy(self.frame.first_slot + slot);
        }
        self.registers.truncate(self.frame.base);
        self.frame = self.callers.pop().expect("the first call ends the run");
    }

    pub(super) fn current(&self, frame: &Frame) -> &'a Step {
        &self.code.steps[frame.pc - 1]
    }

    /// Unwinds to the innermost step that has a handler, and leaves that step's results unset.
    pub(super) fn catch(&mut self, kind: TrapKind) {
        if !self.coverage.traps.contains(&(self.frame.pc, kind)) {
            self.coverage.traps.push((self.frame.pc, kind));
        }
        while !self.current(&self.frame).is_caught {
            self.pop_frame();
        }
        let (step, function) =
            (self.current(&self.frame), &self.code.module.functions[self.frame.function]);
        let listed = self.code.list(&step.all_results);
        let registers = if listed.is_empty() { std::slice::from_ref(&step.result) } else { listed };
        for (&register, &result) in registers.iter().zip(function.data_results(step.inst)) {
            self.registers[self.frame.base + register as usize] =
                Val::unknown(function.ty(result), Uncertainty::Unset);
            self.note_assigned([register]);
        }
        self.frame.has_caught = true;
    }
}
