//! Executes calls and returns, and unwinds a trap or an exception to its handler.

use cranelift_entity::EntityRef;
use phizz_ir::{
    Conduct, Constant, Familiarity, Foreign, FuncId, Function, Noted, Op, TrapKind, Type, Value,
};
use smallvec::SmallVec;

use super::outside::Request;
use super::{Frame, Machine};
use crate::code::{Register, Step};
use crate::memory::Kind;
use crate::unknown::Val;
use crate::vigil::{Call, ScopedCall};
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

    pub(super) fn call(&mut self, step: &'a Step) -> Result<(), Stop> {
        let notes: &'a Noted = &self.code.module.functions[self.frame.function].notes;
        let Some(tag) = notes.scope_tags.get(&step.inst) else { return self.start_call(step) };
        let (caller, depth) = (self.frame.serial, self.callers.len());
        self.vigils.scopes.enter(ScopedCall { caller, depth, tag })?;
        let outcome = self.start_call(step);
        // A call that needs no frame is already over, unless the run has ended inside it.
        if matches!(outcome, Ok(()) | Err(Stop::Unwind)) {
            self.vigils.scopes.leave(self.callers.len());
        }
        outcome
    }

    fn start_call(&mut self, step: &'a Step) -> Result<(), Stop> {
        let (code, address) = (self.code, self.address(step.operands[0])?);
        let (functions, id) = (&code.module.functions, self.memory.function_at(address));
        let promised =
            self.is_llvm.then(|| functions[self.frame.function].notes.calls.get(&step.inst));
        self.launch(&code.list(&step.all_operands)[1..]);
        if let Some(callee) = id.map(|id| &functions[id])
            && let Some(op) = callee.notes.heap_op
            && functions[self.frame.function].fits(step.inst, callee)
        {
            if TRACED && self.scout.is_some() {
                self.prepare_heap(
                    op,
                    [self.in_flight[0], self.in_flight.get(1).copied().unwrap_or_default()],
                )?;
            }
            return self.use_heap(op).map(|()| self.land(step));
        }
        let Some(id) = id.filter(|&id| !functions[id].notes.is_declared) else {
            return self.call_outside(step, (address, id), promised.flatten());
        };
        let callee = &functions[id];
        if step.op == Op::CallIndirect && !functions[self.frame.function].fits(step.inst, callee) {
            return Err(Stop::Undefined("calls a function with the wrong types"));
        } else if !callee.restricted.is_empty() {
            self.check_restricted(callee)?;
        }
        if let Some(bulk) = callee.notes.bulk {
            let conducts = SmallVec::<[_; 1]>::from_iter(promised.flatten());
            let types = SmallVec::<[Type; 4]>::from_iter(callee.param_types());
            return self.call_in_one_step(step, &conducts, (&types, &[]), |machine| {
                if TRACED {
                    machine.prepare_move(bulk)?;
                }
                machine.move_bytes(bulk, step).map(|()| machine.in_flight.clear())
            });
        }
        self.callers.push(self.frame);
        self.enter(id, promised.flatten())
    }

    /// Calls a declared function, or else the world's function at `address`.
    fn call_outside(
        &mut self,
        step: &'a Step,
        (address, declared): (u64, Option<FuncId>),
        promised: Option<&'a Conduct>,
    ) -> Result<(), Stop> {
        let (code, world) = (self.code, &self.world);
        let caller = &code.module.functions[self.frame.function];
        let notes: Option<&Noted> = declared.map(|id| &*code.module.functions[id].notes);
        let mut familiarity = notes.map(|notes| notes.familiarity).unwrap_or_default();
        let callee = match (declared, self.memory.lent_at(address)) {
            (Some(id), _) => format!("@{}", code.module.functions[id].name).into(),
            (_, Some(object))
                if object < world.objects.len() && address == self.memory.anchor(world, object) =>
            {
                // Only the other side declares this function, and may rely on what it says there.
                if world.objects[object].symbol.is_some() {
                    familiarity = Familiarity::Results;
                }
                world.name_of(object)
            }
            _ => return Err(Stop::Undefined("calls something that is not a function")),
        };
        let operands = caller.data_operands(step.inst);
        if let Some(id) = declared {
            self.coverage.steps[code.routines[id].entry as usize] = true;
            // Only a direct call enforces what the declaration says of its values, and an edit may make
            // this call direct.
            if caller.as_function(operands[0]).is_none() {
                familiarity = Familiarity::Results;
            }
        }
        let [types, results] = [&operands[1..], caller.data_results(step.inst)]
            .map(|values| SmallVec::<[Type; 8]>::from_iter(values.iter().map(|&it| caller.ty(it))));
        let conducts = promised.into_iter().chain(notes.map(|notes| &notes.conduct));
        // What passes infer from the name of a library function is taken to be true, and is not tested.
        let is_trusted = familiarity != Familiarity::None && self.outside.is_of_edit();
        let conducts = SmallVec::<[&Conduct; 2]>::from_iter(conducts.filter(|_| !is_trusted));
        let request = Request {
            step,
            callee,
            familiarity,
            conducts: &conducts,
            types: &types,
            results: &results,
        };
        self.call_in_one_step(step, &conducts, (&types, &results), |machine| machine.ask(&request))
    }

    /// Makes a call that needs no frame. `body` replaces the arguments in `in_flight` by the results.
    fn call_in_one_step(
        &mut self,
        step: &Step,
        conducts: &[&'a Conduct],
        (types, results): (&[Type], &[Type]),
        body: impl FnOnce(&mut Self) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let depth = self.callers.len() + 1;
        self.watch_call(conducts, None, (depth, types), Some(self.frame));
        match body(self) {
            Err(Stop::Unwind) => self.vigils.unwind(depth, &mut self.memory).and(Err(Stop::Unwind)),
            other => other,
        }?;
        self.vigils.end(depth, (results, &mut self.in_flight), &mut self.memory)?;
        self.land(step);
        Ok(())
    }

    /// Starts watching a call whose arguments are in `in_flight`.
    fn watch_call(
        &mut self,
        conducts: &[&'a Conduct],
        callee: Option<FuncId>,
        (depth, types): (usize, &[Type]),
        caller: Option<Frame>,
    ) {
        let slots = |frame: Frame| {
            frame.first_slot
                ..frame.first_slot + self.code.module.functions[frame.function].slots().len()
        };
        let call =
            Call { callee, depth, types, callers_slots: caller.map(slots).unwrap_or_default() };
        self.vigils.begin(conducts, &call, &mut self.in_flight, &self.memory);
    }

    /// Checks the results in `in_flight` against the attributes of the call that is returning.
    pub(super) fn watch_return(&mut self) -> Result<(), Stop> {
        if !self.vigils.is_watching() {
            return Ok(());
        }
        let types = self.code.module.functions[self.frame.function].result_types();
        self.vigils.end(self.callers.len(), (types, &mut self.in_flight), &mut self.memory)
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
        let callee = &self.code.module.functions[function];
        if self.is_llvm {
            self.vigils.check_entry(function)?;
            let own = Some(&callee.notes.conduct).filter(|&conduct| *conduct != Conduct::default());
            let conducts = SmallVec::<[&Conduct; 2]>::from_iter(promised.into_iter().chain(own));
            let types = SmallVec::<[Type; 8]>::from_iter(callee.param_types());
            let caller = self.callers.last().copied();
            self.watch_call(&conducts, Some(function), (self.callers.len(), &types), caller);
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
        self.land(self.current(&self.frame));
        Ok(())
    }

    /// Assigns the results in `in_flight` to the call `step`.
    fn land(&mut self, step: &Step) {
        let results = self.code.list(&step.all_results);
        for (&register, &value) in results.iter().zip(&self.in_flight) {
            self.registers[self.frame.base + register as usize] = value;
        }
        self.note_assigned(results.iter().copied());
    }

    /// Ends the life of each of this call's `alloca`s that is not among the first `count` objects.
    pub(super) fn release_stack(&mut self, count: usize) {
        let first = count.max(self.frame.first_slot);
        while let Some(object) = self.allocas.pop_if(|object| *object >= first) {
            self.memory.destroy(object);
        }
    }

    /// Ends the lives of the current call's objects and registers.
    pub(super) fn release_frame(&mut self) {
        for slot in 0..self.code.module.functions[self.frame.function].slots().len() {
            self.memory.destroy(self.frame.first_slot + slot);
        }
        self.release_stack(0);
        self.registers.truncate(self.frame.base);
    }

    fn pop_frame(&mut self) {
        self.release_frame();
        self.frame = self.callers.pop().expect("the first call ends the run");
        self.vigils.scopes.leave(self.callers.len());
    }

    pub(super) fn current(&self, frame: &Frame) -> &'a Step {
        &self.code.steps[frame.pc - 1]
    }

    /// Whether the call that `frame` is making is an `invoke`.
    pub(super) fn catches(&self, frame: &Frame) -> bool {
        self.code.steps.get(frame.pc).is_some_and(|next| next.op == Op::Foreign(Foreign::Unwound))
    }

    /// Takes an exception to the innermost `invoke`, or fails if it leaves the outermost call.
    pub(super) fn unwind(&mut self) -> Result<(), Stop> {
        while !self.catches(&self.frame) {
            self.vigils.unwind(self.callers.len(), &mut self.memory)?;
            if self.callers.is_empty() {
                return Err(Stop::Unwind);
            }
            self.pop_frame();
        }
        self.frame.has_caught = true;
        Ok(())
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
