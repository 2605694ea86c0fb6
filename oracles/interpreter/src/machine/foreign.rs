//! Executes the operations that only imported programs use, and applies LLVM's stricter rules for
//! `undef`, pointers and attributes.

use phizz_ir::{Binary, Foreign, Op, Type};

use super::Machine;
use crate::code::{Register, SCRATCH_REGISTERS, Step};
use crate::memory::Kind;
use crate::unknown::{self, Val};
use crate::{Stop, Uncertainty, arithmetic, choice};

/// The address of every exception. It belongs to no object, since the world's exceptions are foreign.
const EXCEPTION: u128 = 0x1000;

impl<'a, const TRACED: bool> Machine<'a, TRACED> {
    /// The registers that `step` should read. An `undef` operand whose effect cannot be tracked
    /// exactly is replaced by a scratch register that holds a chosen number.
    pub(super) fn chosen_operands(&mut self, step: &Step) -> [Register; 3] {
        let mut operands = step.operands;
        let first_scratch = self.registers.len() - SCRATCH_REGISTERS;
        let is_exact = |machine: &Self| {
            choice::is_exact(
                step.op.with(step.flags),
                step.ty,
                [0, 1].map(|index| machine.get(step.operands[index])),
            )
        };
        let count =
            if step.op == Op::Select && step.flags.is_empty() { 1 } else { step.arity.into() };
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
        let is_placed = self.memory.object_at(a).is_some() && self.memory.lent_at(a).is_none();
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
            Foreign::StartScope => {
                self.vigils.scopes.start(self.frame.serial, a);
                return Ok(values[0]);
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

    /// Executes a foreign operation that takes memory, and returns its result if it has one.
    pub(super) fn foreign_effect(&mut self, op: Foreign, step: &Step) -> Result<Option<Val>, Stop> {
        let [a, b, _] = step.operands.map(|register| *self.get(register));
        let address = || super::access::address_of(&a);
        Ok(match op {
            Foreign::Dereferenceable => {
                let size = b.require("needs as many bytes as {}")? as u64;
                (size > 0).then(|| self.memory.check(address()?, size, false)).transpose()?;
                None
            }
            Foreign::Exit => {
                return Err(Stop::Exit(step.ty.to_number(a.require("exits with {}")?)));
            }
            Foreign::Abort => return Err(Stop::Abort),
            Foreign::Resume => return Err(Stop::Unwind),
            Foreign::Unsupported => {
                return Err(Stop::Undecided("reaches an instruction that is not modelled"));
            }
            Foreign::LifetimeStart | Foreign::LifetimeEnd => {
                self.memory.mark_lifetime(address()?, op == Foreign::LifetimeStart);
                None
            }
            Foreign::VolatileLoad => {
                let value = self.load(&a, step.result_ty, Some(step))?;
                self.observe_volatile(step.result_ty, &a, false)?;
                Some(value)
            }
            Foreign::VolatileStore => {
                self.store(&a, (step.ty, &b), Some(step))?;
                self.observe_volatile(step.ty, &a, true)?;
                None
            }
            Foreign::Reallocate => Some(self.reallocate(&a, &b)?),
            Foreign::Alloca => {
                let (size, object) =
                    (a.require("allocates as many bytes as {}")?, self.memory.object_count());
                let address = self.memory.create(Kind::Slot, size, b.bits as u64)?;
                self.allocas.push(object);
                Some(Val::known(address.into()))
            }
            Foreign::StackSave => Some(Val::known(self.memory.object_count() as u128)),
            Foreign::StackRestore => {
                self.release_stack(address()? as usize);
                None
            }
            Foreign::Unwound => Some(Val::known(std::mem::take(&mut self.frame.has_caught).into())),
            Foreign::Exception => Some(Val::known(EXCEPTION)),
            _ => unreachable!("`{}` takes no memory", step.op.name()),
        })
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
            return Val {
                tag: base.tag,
                ..unknown::binary(Binary::Add, Type::Ptr, &base, &offset)
            };
        };
        let (moved, lost) = (
            address.wrapping_add(offset.bits as u64),
            Val::unknown(Type::Ptr, Uncertainty::Suspect),
        );
        if owner(moved) == object {
            return Val { tag: base.tag, ..Val::known(moved.into()) };
        }
        let Ok(stray) = u16::try_from(self.strays.len() + 1) else { return lost };
        self.strays.push((object, moved));
        Val { stray, tag: base.tag, ..lost }
    }

    /// An original's undeclared scopes hold for a whole call, which can only ask less of its edit.
    #[inline]
    pub(super) fn note_address_test(&mut self) {
        if !self.vigils.is_cautious {
            self.vigils.scopes.start_undeclared();
        }
    }

    /// Records that the program converted `pointer` to an integer.
    pub(super) fn expose(&mut self, pointer: &Val) -> Result<(), Stop> {
        let address = pointer.bits as u64;
        let Some((object, kind)) = self.memory.object_at(address).filter(|_| pointer.is_known())
        else {
            return Ok(());
        };
        if self.memory.lent_at(address).is_none() {
            // A compiler chooses where locals lie, so a few sample layouts cannot cover its choices.
            let is_local = !matches!(kind, Kind::Symbol(_));
            let (first, was_local) = *self.first_exposed.get_or_insert((object, is_local));
            if first != object && (is_local || was_local) && self.vigils.is_cautious {
                return Err(Stop::Undecided(
                    "has the address of a local and of another object as numbers",
                ));
            }
        }
        self.vigils.escape(pointer, None, &self.memory)
    }

    /// Checks an allocation or a `free` against the attributes in force. Our stand-ins for the C
    /// library are exempt, because they may use the heap where the real functions do not.
    pub(super) fn watch_heap(&mut self, freed: Option<Val>) -> Result<(), Stop> {
        let is_null = freed.is_some_and(|pointer| pointer.bits == 0);
        if self.code.module.functions[self.frame.function].notes.is_library || is_null {
            return Ok(());
        }
        self.vigils.touch_hidden()?;
        freed.map_or(Ok(()), |pointer| self.vigils.free(&pointer, &self.memory))
    }
}
