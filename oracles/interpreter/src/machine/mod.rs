//! Holds the state of one run, and defines what each operation does to it.

mod calls;
mod endless;
mod foreign;
mod notes;

use cranelift_entity::EntityRef;
use phizz_ir::runtime::{MAX_OUTPUT_BYTES, OBJECT_ALIGNMENT};
use phizz_ir::{
    Binary, Cond, Conversion, Derived, Division, Format, FuncId, Op, Promise, Promised, Semantics,
    TrapKind, Type,
};

use crate::address_space::AddressSpace;
use crate::choice::Choice;
use crate::code::{Code, Register, Step};
use crate::memory::{Kind, Memory};
use crate::trace::{Event, Point};
use crate::unknown::{self, Val};
use crate::vigil::Vigils;
use crate::{
    Argument, Behaviour, Coverage, Ending, Limit, Observed, Run, Stop, Uncertainty, World,
    arithmetic, derived,
};

/// A generous estimate of the machine stack that one register or one call needs.
const BYTES_PER_REGISTER: u64 = 128;

/// The message for a false π in LLVM IR, whose reader turns each of these constructs into a π.
const FALSE_CLAIM: &str =
    "breaks an `align`, an `assume`, a `noreturn` or a `memcpy`'s promise of no overlap";

#[derive(Clone, Copy, PartialEq, Eq)]
struct Frame {
    function: FuncId,
    /// The index of the next step.
    pc: usize,
    /// The index of this call's first register.
    base: usize,
    /// The object number of this call's first slot.
    first_slot: usize,
    /// A number that is unique to this call.
    serial: u64,
    /// Whether a trap was just caught, so that the next `try` goes to the handler.
    has_caught: bool,
}

pub(crate) struct Machine<'a, const TRACED: bool> {
    code: &'a Code<'a>,
    memory: Memory<'a>,
    output: Vec<u8>,
    registers: Vec<Val>,
    frame: Frame,
    callers: Vec<Frame>,
    calls: u64,
    /// The peak number of registers plus calls in progress.
    deepest: usize,
    /// Values on their way to Φs, parameters or results. All are read before any is written.
    in_flight: Vec<Val>,
    /// For the first step of each block, the call that last jumped to it.
    entered_by: Vec<u64>,
    coverage: Coverage,
    /// How `freeze` fills unknown bits. With `None` they stay unknown.
    choice: Option<Choice>,
    has_chosen: bool,
    /// Whether LLVM's rules apply. `chooses_undef` says that they do and that `choice` is set.
    is_llvm: bool,
    chooses_undef: bool,
    vigils: Vigils<'a>,
    /// The first object whose address became an integer, and whether it is a local.
    first_exposed: Option<(usize, bool)>,
    /// The object and address of each pointer that has left its object's region.
    strays: Vec<(Option<usize>, u64)>,
    pub(crate) events: Vec<Event>,
    pub(crate) wanted: &'a dyn Fn(FuncId, Point) -> bool,
}

impl<'a, const TRACED: bool> Machine<'a, TRACED> {
    pub(crate) fn new(code: &'a Code<'a>, space: AddressSpace, choice: Option<Choice>) -> Self {
        let (is_llvm, junk) = (
            code.module.semantics == Semantics::Llvm,
            choice.map(|mut choice| choice.next(Type::I8) as u8),
        );
        Machine {
            code,
            memory: Memory::new(code.module, space, code.memory, junk),
            output: Vec::new(),
            registers: Vec::new(),
            frame: Frame {
                function: FuncId::new(0),
                pc: 0,
                base: 0,
                first_slot: 0,
                serial: 0,
                has_caught: false,
            },
            callers: Vec::new(),
            calls: 0,
            deepest: 0,
            in_flight: Vec::with_capacity(16),
            entered_by: vec![0; code.steps.len()],
            coverage: Coverage::of(code),
            choice,
            has_chosen: false,
            is_llvm,
            chooses_undef: is_llvm && choice.is_some(),
            vigils: Vigils::new(choice.is_none()),
            first_exposed: None,
            strays: Vec::new(),
            events: Vec::new(),
            wanted: &|_, _| true,
        }
    }

    pub(crate) fn run(&mut self, function: FuncId, world: &World, fuel: u64) -> Run {
        let types = self.code.module.functions[function].param_types();
        self.in_flight.extend(types.zip(&world.arguments).map(|(ty, argument)| match *argument {
            Argument::Number(bits) => Val::known(bits),
            Argument::Poison => Val::unknown(ty, Uncertainty::Poison),
            Argument::Undef => Val::unknown(ty, Uncertainty::Undef),
        }));
        let mut remaining = fuel;
        let started = self.memory.initialize(world).and_then(|()| self.enter(function, None));
        let stopped = started.and_then(|()| self.execute(&mut remaining));
        if let Err(Stop::Trap(kind)) = stopped {
            self.coverage.traps.push((self.frame.pc, kind));
        }
        let ending = stopped
            .map_or_else(|stop| self.ending(stop), |()| Ending::Returned(self.observe_results()));
        let globals =
            if ending == Ending::Aborted { Vec::new() } else { self.memory.observe_globals() };
        let behaviour = Behaviour { ending, output: std::mem::take(&mut self.output), globals };
        let footprint = self.memory.total_bytes + self.deepest as u64 * BYTES_PER_REGISTER;
        Run {
            behaviour,
            steps: fuel - remaining,
            footprint,
            has_chosen: self.has_chosen,
            saw_addresses: self.memory.saw_addresses,
            is_endless: false,
            coverage: std::mem::take(&mut self.coverage),
        }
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

    /// Runs until the outermost call returns, and leaves its results in `in_flight`.
    fn execute(&mut self, fuel: &mut u64) -> Result<(), Stop> {
        loop {
            match self.run_steps(fuel) {
                Err(Stop::Trap(kind))
                    if [&self.frame]
                        .into_iter()
                        .chain(self.callers.iter().rev())
                        .any(|frame| self.current(frame).is_caught) =>
                {
                    self.catch(kind)
                }
                ended => return ended,
            }
        }
    }

    fn run_steps(&mut self, fuel: &mut u64) -> Result<(), Stop> {
        loop {
            *fuel = fuel.checked_sub(1).ok_or(Stop::Exhausted(Limit::Fuel))?;
            let step = &self.code.steps[self.frame.pc];
            self.coverage.steps[self.frame.pc] = true;
            self.frame.pc += 1;
            self.note_reads(step);
            let operands @ [a, b, c] =
                if self.chooses_undef { self.chosen_operands(step) } else { step.operands };
            let result = match step.op {
                Op::Binary(op) => unknown::binary(op, step.ty, self.get(a), self.get(b)),
                Op::Unary(op) => unknown::unary(op, step.ty, self.get(a)),
                Op::Compare(cond) => self.compare(cond, step.ty, a, b),
                Op::Divide(op) => divide(op, step.ty, self.get(a), self.get(b))?,
                Op::DivideUnchecked(op) => {
                    divide(op, step.ty, self.get(a), self.get(b)).map_err(unchecked)?
                }
                Op::Convert(op) => {
                    if op == Conversion::PtrToInt {
                        self.memory.saw_addresses = true;
                        if self.is_llvm {
                            self.expose(&{ *self.get(a) })?;
                        }
                    }
                    unknown::convert(op, step.ty, step.result_ty, self.get(a))
                }
                Op::Select => unknown::select(step.ty, self.get(a), self.get(b), self.get(c)),
                Op::Derived(op) => self.derived(op, step, operands)?,
                Op::Promised(op) => self.promised(op, step, operands)?,
                Op::Foreign(op) if !step.op.takes_memory() => self.foreign(op, step, operands)?,
                Op::Copy => *self.get(a),
                Op::Freeze => self.freeze(step.ty, *self.get(a)),
                Op::Pi(cond) => {
                    match self.compare(cond, step.ty, a, b).require(if self.is_llvm {
                        "claims something of {}"
                    } else {
                        "makes a π claim of {}"
                    })? {
                        0 if self.is_llvm => return Err(Stop::Undefined(FALSE_CLAIM)),
                        0 => return Err(Stop::Undefined("makes a false π claim")),
                        _ => *self.get(a),
                    }
                }
                Op::PtrAdd => self.displace(*self.get(a), *self.get(b)),
                Op::Load => self.load(a, step.result_ty)?,
                Op::Method => {
                    let method =
                        self.code.module.functions[self.frame.function].method_of(step.inst);
                    Val::known(
                        self.memory
                            .method(self.address(a)?, method.expect("it is verified"))?
                            .into(),
                    )
                }
                Op::Alloc => {
                    let size = self.get(a).require("allocates as many bytes as {}")?;
                    self.watch_heap(None)?;
                    Val::known(
                        self.memory.create(Kind::Heap, size, OBJECT_ALIGNMENT.into())?.into(),
                    )
                }
                Op::Return if self.callers.is_empty() => {
                    self.launch(self.code.list(&step.all_operands));
                    return self.watch_return();
                }
                _ => {
                    self.act(step)?;
                    continue;
                }
            };
            self.registers[self.frame.base + step.result as usize] = result;
            self.note_assigned([step.result]);
        }
    }

    #[inline]
    fn freeze(&mut self, ty: Type, value: Val) -> Val {
        self.has_chosen |= !value.is_known();
        match &mut self.choice {
            _ if value.is_known() => value,
            // In LLVM, a value that depends on an earlier choice may already be fixed, so it cannot
            // be chosen freely.
            Some(choice) if !(self.is_llvm && value.uncertainty.is_a_choice()) => {
                choice.settle(ty, &value)
            }
            _ => Val { uncertainty: Uncertainty::Chosen, ..value },
        }
    }

    #[inline]
    fn displace(&mut self, base: Val, offset: Val) -> Val {
        if self.is_llvm {
            self.displace_within_object(base, offset)
        } else {
            unknown::binary(Binary::Add, Type::Ptr, &base, &offset)
        }
    }

    #[inline]
    fn load(&mut self, register: Register, ty: Type) -> Result<Val, Stop> {
        let address = self.address(register)?;
        let value = self.memory.load(address, ty)?;
        self.has_chosen |= value.uncertainty == Uncertainty::Chosen;
        if self.is_llvm {
            self.watch_access(address, ty, None)?;
        }
        Ok(value)
    }

    fn derived(&self, op: Derived, step: &Step, operands: [Register; 3]) -> Result<Val, Stop> {
        let values = [0, 1, 2].map(|index| self.get(operands[index.min(step.arity - 1) as usize]));
        match (op, values[0].uncertainty) {
            (Derived::Noundef, Uncertainty::None | Uncertainty::Chosen) => Ok(*values[0]),
            (Derived::Noundef, uncertainty) => {
                Err(Stop::Unknown("has {} where a known value is required", uncertainty))
            }
            _ => Ok(unknown::derived(op, step.ty, step.result_ty, values)),
        }
    }

    /// Evaluates an operation with promises, and gives poison if one is broken. Unset bits get the
    /// benefit of the doubt. Chosen bits or `undef` may break a promise, so they give `Suspect`.
    fn promised(&self, op: Promised, step: &Step, operands: [Register; 3]) -> Result<Val, Stop> {
        let (a, b) = (self.get(operands[0]), self.get(operands[1]));
        let (result, b) = match op.plain() {
            Op::Binary(op) => (unknown::binary(op, step.ty, a, b), b),
            Op::DivideUnchecked(op) => (divide(op, step.ty, a, b).map_err(unchecked)?, b),
            Op::PtrAdd => (unknown::binary(Binary::Add, Type::Ptr, a, b), b),
            Op::Unary(op) => (unknown::unary(op, step.ty, a), a),
            Op::Convert(op) => (unknown::convert(op, step.ty, step.result_ty, a), a),
            Op::Derived(op) => (self.derived(op, step, operands)?, a),
            other => unreachable!("`{}` makes no promises", other.name()),
        };
        let mut uncertainty = Uncertainty::None;
        for &promise in op.promises() {
            let concerned = if promise == Promise::Bounded {
                b.uncertainty
            } else {
                a.uncertainty.max(b.uncertainty)
            };
            // `None` means that the promise is kept under some choices and not under others.
            let is_kept = match (promise, concerned) {
                (Promise::Disjoint, _) if (a.bits | a.unknown) & (b.bits | b.unknown) == 0 => {
                    Some(true)
                }
                (Promise::Inbounds, Uncertainty::None) => {
                    let stays = self.memory.stays_in_bounds(a.bits as u64, b.bits as i64);
                    stays.or((!self.is_llvm).then_some(true))
                }
                (_, Uncertainty::None) => Some(derived::keeps(
                    op.plain(),
                    promise,
                    step.ty,
                    step.result_ty,
                    [a.bits, b.bits],
                )),
                (_, Uncertainty::Chosen | Uncertainty::Undef) => None,
                _ => Some(true),
            };
            uncertainty = uncertainty.max(match is_kept {
                Some(true) => Uncertainty::None,
                Some(false) => Uncertainty::Poison,
                None => Uncertainty::Suspect,
            });
        }
        Ok(if uncertainty == Uncertainty::None {
            result
        } else {
            Val::unknown(step.result_ty, uncertainty.max(result.uncertainty))
        })
    }

    /// Executes an operation that does something other than yield one value.
    #[inline]
    fn act(&mut self, step: &Step) -> Result<(), Stop> {
        const BRANCHES: &str = "branches on {}";
        let [a, b, _] = step.operands;
        match step.op {
            Op::Jump => self.jump(step.first_edge),
            Op::Branch => {
                self.jump(step.first_edge + u32::from(self.get(a).require(BRANCHES)? == 0))
            }
            Op::Switch => {
                let selector = self.get(a).require(BRANCHES)?;
                let mut cases = self.code.list(&step.all_operands)[1..].iter();
                let taken = cases.position(|&case| self.get(case).bits == selector);
                self.jump(step.first_edge + taken.map_or(0, |case| case as u32 + 1));
            }
            Op::Try => {
                let has_caught = std::mem::take(&mut self.frame.has_caught);
                self.jump(step.first_edge + u32::from(has_caught));
            }
            Op::Store => {
                let (address, value) = (self.address(a)?, *self.get(b));
                self.memory.store(address, step.ty, &value)?;
                if self.is_llvm {
                    self.watch_access(address, step.ty, Some(&value))?;
                }
            }
            Op::Free => {
                let address = self.address(a)?;
                self.watch_heap(Some(address))?;
                self.memory.free(address)?;
            }
            Op::Foreign(op) => self.foreign_effect(op, step)?,
            Op::CheckBounds => check(
                unknown::compare(Cond::Ult, step.ty, self.get(a), self.get(b)),
                TrapKind::Bounds,
            )?,
            Op::CheckNonNull => check(
                unknown::compare(Cond::Ne, step.ty, self.get(a), &Val::known(0)),
                TrapKind::Null,
            )?,
            Op::Output(format) => {
                self.vigils.touch_hidden()?;
                self.write(format, step.ty, self.get(a).require("prints {}")?)?
            }
            Op::Call | Op::CallIndirect | Op::CallPure => self.call(step)?,
            Op::Return => self.leave(step)?,
            Op::Trap(kind) => return Err(Stop::Trap(kind)),
            Op::Unreachable => return Err(Stop::Undefined("reaches `unreachable`")),
            Op::Sync => {}
            op => unreachable!("`{}` is not a step with only an effect", op.name()),
        }
        Ok(())
    }

    #[inline]
    fn get(&self, register: Register) -> &Val {
        &self.registers[self.frame.base + register as usize]
    }

    #[inline]
    fn address(&self, register: Register) -> Result<u64, Stop> {
        Ok(self.get(register).require("uses {} as an address")? as u64)
    }

    #[inline]
    fn compare(&mut self, cond: Cond, ty: Type, a: Register, b: Register) -> Val {
        let (a, b) = (self.get(a), self.get(b));
        let answer = unknown::compare(cond, ty, a, b);
        if ty == Type::Ptr
            && answer.is_known()
            && !self.memory.can_compare(cond, a.bits as u64, b.bits as u64)
        {
            return self.by_layout(answer.bits == 1);
        }
        answer
    }

    fn write(&mut self, format: Format, ty: Type, bits: u128) -> Result<(), Stop> {
        match format {
            Format::Byte => self.output.push(bits as u8),
            _ => self.output.extend(itoa::Buffer::new().format(ty.to_number(bits)).as_bytes()),
        }
        self.output.extend((format == Format::Line).then_some(b'\n'));
        if self.output.len() > MAX_OUTPUT_BYTES {
            Err(Stop::Exhausted(Limit::Output))
        } else {
            Ok(())
        }
    }

    #[inline]
    fn jump(&mut self, edge: u32) {
        self.coverage.edges[edge as usize] = true;
        let jump = &self.code.edges[edge as usize];
        let copies = &self.code.copies[jump.copies.start as usize..jump.copies.end as usize];
        let registers = &mut self.registers[self.frame.base..];
        if jump.reads_a_phi {
            self.in_flight.clear();
            self.in_flight.extend(copies.iter().map(|&(_, input)| registers[input as usize]));
            for (&(phi, _), &value) in copies.iter().zip(&self.in_flight) {
                registers[phi as usize] = value;
            }
        } else {
            copies
                .iter()
                .for_each(|&(phi, input)| registers[phi as usize] = registers[input as usize]);
        }
        self.note_assigned(copies.iter().map(|&(phi, _)| phi));
        self.frame.pc = jump.target as usize;
        let last_visitor =
            std::mem::replace(&mut self.entered_by[self.frame.pc], self.frame.serial);
        self.coverage.iterated |= last_visitor == self.frame.serial;
    }

    fn observe_results(&self) -> Vec<Observed> {
        let types = self.code.module.functions[self.frame.function].result_types();
        types
            .iter()
            .zip(&self.in_flight)
            .map(|(&ty, value)| self.memory.observe(ty, value))
            .collect()
    }

    /// Appends the current block and function to the message `what`.
    fn locate(&self, what: &str) -> String {
        let (id, block) = (self.frame.function, self.code.steps[self.frame.pc - 1].block);
        let function = &self.code.module.functions[id].name;
        format!("{what}, in block {} of @{function}", self.code.block_name(id, block))
    }
}

fn check(passes: Val, otherwise: TrapKind) -> Result<(), Stop> {
    if passes.require("checks {}")? == 1 { Ok(()) } else { Err(Stop::Trap(otherwise)) }
}

fn divide(op: Division, ty: Type, dividend: &Val, divisor: &Val) -> Result<Val, Stop> {
    let divisor = divisor.require("divides by {}")?;
    if op.is_signed() && divisor == ty.mask() {
        dividend.require("divides {}, which may be MIN, by -1")?;
    }
    let quotient = arithmetic::divide(op, ty, dividend.bits, divisor).map_err(Stop::Trap)?;
    Ok(if dividend.is_known() {
        Val::known(quotient)
    } else {
        Val::unknown(ty, dividend.uncertainty)
    })
}

fn unchecked(stop: Stop) -> Stop {
    match stop {
        Stop::Trap(TrapKind::DivideByZero) => Stop::Undefined("divides by zero with no check"),
        Stop::Trap(_) => Stop::Undefined("divides MIN by -1 with no check"),
        other => other,
    }
}
