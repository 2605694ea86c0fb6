//! Executes the operations that only imported programs use, and applies LLVM's stricter rules for
//! `undef`, pointers and attributes.

use phizz_ir::{Access, Binary, Conduct, Foreign, FuncId, Op, Type};
use smallvec::SmallVec;

use super::Machine;
use crate::code::{Register, SCRATCH_REGISTERS, Step};
use crate::memory::Kind;
use crate::unknown::{self, Val};
use crate::vigil::Call;
use crate::{Stop, Uncertainty, arithmetic, choice};

impl<'a, const TRACED: bool> Machine<'a, TRACED> {
    /// The registers that `step` should read. An `undef` operand whose effect cannot be tracked
    /// exactly is replaced by a scratch register that holds a chosen number.
    pub(super) fn chosen_operands(&mut self, step: &Step) -> [Register; 3] {
        let mut operands = step.operands;
        let first_scratch = self.registers.len() - SCRATCH_REGISTERS;
        let is_exact = |machine: &Self| {
            choice::is_exact(
                step.op,
                step.ty,
                [0, 1].map(|index| machine.get(step.operands[index])),
            )
        };
        let count = if step.op == Op::Select { 1 } else { step.arity.into() };
        for (index, operand) in operands.iter_mut().enumerate().take(count) {
            let value = *self.get(*operand);
            if value.uncertainty == Uncertainty::Undef && !is_exact(self) {
                self.registers[first_scratch + index] = self.freeze(step.ty, value);
                *operand = (first_scratch + index - self.frame.base) as Register;
            }
        }
        operands
    }

    /// Evaluates a foreign operation that does not take memory.
    pub(super) fn foreign(
        &mut self,
        op: Foreign,
        step: &Step,
        operands: [Register; 3],
    ) -> Result<Val, Stop> {
        let values = operands.map(|register| *self.get(register));
        let uncertainty = values[..step.arity.into()]
            .iter()
            .map(|value| value.uncertainty)
            .max()
            .unwrap_or_default();
        if uncertainty != Uncertainty::None {
            return Ok(Val::unknown(step.result_ty, uncertainty));
        }
        let [a, b, c] = values.map(|value| value.bits as u64);
        let is_placed = self.memory.object_at(a).is_some();
        let (holds, is_sure) = match op {
            Foreign::Cells => {
                return Ok(arithmetic::cell_bytes(a.into())
                    .map_or(Val::unknown(Type::I64, Uncertainty::Suspect), Val::known));
            }
            Foreign::Scmp | Foreign::Ucmp => {
                return Ok(Val::known(arithmetic::order(
                    op == Foreign::Scmp,
                    step.ty,
                    values[0].bits,
                    values[1].bits,
                )));
            }
            Foreign::IsAligned => {
                let sure = self.memory.alignment_at(a).unwrap_or(b).min(b);
                (a.is_multiple_of(b), sure == b || !a.is_multiple_of(sure))
            }
            Foreign::IsSame => (a == b, true),
            Foreign::Overlaps => (
                self.memory.object_at(a) == self.memory.object_at(b) && a != b && a.abs_diff(b) < c,
                true,
            ),
            _ => {
                let wraps = if op == Foreign::WrapsSigned {
                    a.checked_add_signed(b as i64)
                } else {
                    a.checked_add(b)
                };
                let is_inside = (op == Foreign::WrapsSigned || b as i64 >= 0)
                    && self.memory.stays_in_bounds(a, b as i64) == Some(true);
                (wraps.is_none(), !is_placed || is_inside)
            }
        };
        Ok(if is_sure { Val::known(holds.into()) } else { self.by_layout(holds) })
    }

    pub(super) fn foreign_effect(&mut self, op: Foreign, step: &Step) -> Result<(), Stop> {
        let [a, b, _] = step.operands;
        match op {
            Foreign::Dereferenceable => {
                let (address, size) = (self.address(a)?, self.get(b).bits as u32);
                self.memory.check_readable(address, size)
            }
            Foreign::Exit => {
                Err(Stop::Exit(step.ty.to_number(self.get(a).require("exits with {}")?)))
            }
            Foreign::Abort => Err(Stop::Abort),
            Foreign::LifetimeStart | Foreign::LifetimeEnd => self
                .address(a)
                .map(|slot| self.memory.mark_lifetime(slot, op == Foreign::LifetimeStart)),
            _ => Err(Stop::Undecided("reaches an instruction that is not modelled")),
        }
    }

    /// The result of a test that depends on where objects lie. A run that chooses for `undef` takes
    /// the current layout as its choice. In any other run the result is unknown.
    pub(super) fn by_layout(&mut self, holds: bool) -> Val {
        self.memory.saw_addresses |= self.chooses_undef;
        if self.chooses_undef {
            Val::known(holds.into())
        } else {
            Val::unknown(Type::I1, Uncertainty::Chosen)
        }
    }

    /// Adds an offset to a pointer under LLVM's rules, where a pointer belongs to the object that
    /// it was derived from. A value holds only an address, so a pointer that leaves its object's
    /// region is recorded in `strays`, and is `Suspect` until it is moved back.
    pub(super) fn displace_within_object(&mut self, base: Val, offset: Val) -> Val {
        let owner = |address: u64| self.memory.object_at(address).map(|(object, _)| object);
        let start = match base.stray.checked_sub(1) {
            _ if base.is_known() => Some((owner(base.bits as u64), base.bits as u64)),
            index => index.map(|index| self.strays[usize::from(index)]),
        };
        let Some((object, address)) = start.filter(|_| offset.is_known()) else {
            return unknown::binary(Binary::Add, Type::Ptr, &base, &offset);
        };
        let (moved, lost) = (
            address.wrapping_add(offset.bits as u64),
            Val::unknown(Type::Ptr, Uncertainty::Suspect),
        );
        if owner(moved) == object {
            return Val::known(moved.into());
        }
        let Ok(stray) = u16::try_from(self.strays.len() + 1) else { return lost };
        self.strays.push((object, moved));
        Val { stray, ..lost }
    }

    /// Records that the program converted `pointer` to an integer.
    pub(super) fn expose(&mut self, pointer: &Val) -> Result<(), Stop> {
        let Some((object, kind)) =
            self.memory.object_at(pointer.bits as u64).filter(|_| pointer.is_known())
        else {
            return Ok(());
        };
        // A compiler chooses where locals lie, so a few sample layouts cannot cover its choices.
        let is_local = !matches!(kind, Kind::Symbol(_));
        let (first, was_local) = *self.first_exposed.get_or_insert((object, is_local));
        if first != object && (is_local || was_local) && self.vigils.is_cautious {
            return Err(Stop::Undecided(
                "has the address of a local and of another object as numbers",
            ));
        }
        self.vigils.escape(pointer, None, &self.memory)
    }

    pub(super) fn watch_access(
        &mut self,
        address: u64,
        ty: Type,
        stored: Option<&Val>,
    ) -> Result<(), Stop> {
        if self.vigils.is_watching() {
            let access = if stored.is_some() { Access::WRITE } else { Access::READ };
            self.vigils.access(address..address + u64::from(ty.bytes()), access, &self.memory)?;
        }
        match stored.filter(|_| ty == Type::Ptr) {
            Some(pointer) => self.vigils.escape(pointer, Some(address), &self.memory),
            None => Ok(()),
        }
    }

    /// Checks an allocation or a `free` against the attributes in force. Our stand-ins for the C
    /// library are exempt, because they may use the heap where the real functions do not.
    pub(super) fn watch_heap(&mut self, freed: Option<u64>) -> Result<(), Stop> {
        if self.code.module.functions[self.frame.function].notes.is_library || freed == Some(0) {
            return Ok(());
        }
        self.vigils.touch_hidden()?;
        freed.map_or(Ok(()), |address| self.vigils.free(address, &self.memory))
    }

    /// Starts watching a call whose arguments are in `in_flight`. `promised` holds the call site's
    /// attributes.
    pub(super) fn watch_call(
        &mut self,
        callee: FuncId,
        promised: Option<&'a Conduct>,
    ) -> Result<(), Stop> {
        let functions = &self.code.module.functions;
        self.vigils.check_entry(callee)?;
        let arguments = self.typed_flight(functions[callee].param_types());
        let slots = self
            .callers
            .last()
            .map(|caller| (caller.first_slot, functions[caller.function].slots().len()));
        let (first, count) = slots.unwrap_or_default();
        let call = Call {
            callee,
            depth: self.callers.len(),
            arguments: &arguments,
            callers_slots: first..first + count,
        };
        let own = Some(&functions[callee].notes.conduct)
            .filter(|&conduct| *conduct != Conduct::default());
        promised
            .into_iter()
            .chain(own)
            .for_each(|conduct| self.vigils.begin(conduct, &call, &self.memory));
        Ok(())
    }

    /// Checks the results in `in_flight` against the attributes of the call that is returning.
    pub(super) fn watch_return(&mut self) -> Result<(), Stop> {
        if !self.vigils.is_watching() {
            return Ok(());
        }
        let types = self.code.module.functions[self.frame.function].result_types();
        let results = self.typed_flight(types.iter().copied());
        self.vigils.end(self.callers.len(), &results, &self.memory)
    }

    fn typed_flight(&self, types: impl Iterator<Item = Type>) -> SmallVec<[(Type, Val); 4]> {
        types.zip(self.in_flight.iter().copied()).collect()
    }
}
