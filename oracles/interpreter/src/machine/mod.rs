//! Holds the state of one run, and defines what each operation does to it.

mod access;
mod calls;
mod ending;
mod endless;
mod floats;
mod foreign;
mod notes;
mod outside;
mod promised;
mod scouting;
mod sight;

use std::borrow::Cow;

use cranelift_entity::EntityRef;
use outside::Outside;
use phizz_ir::runtime::{MAX_OUTPUT_BYTES, float_text};
use phizz_ir::{
    Binary, Cond, Conversion, FloatKind, Format, FuncId, Op, Semantics, TrapKind, Type,
};
use promised::{divide, unchecked};
pub(crate) use scouting::Scout;

use crate::address_space::AddressSpace;
use crate::choice::{Choice, Script};
use crate::code::{Code, Register, Step};
use crate::memory::Memory;
use crate::trace::{Event, Point};
use crate::unknown::{self, Val};
use crate::vigil::{Tag, Vigils};
use crate::{Cell, Coverage, Dealings, Limit, Run, Stop, Uncertainty, World};

/// A generous estimate of the machine stack that one register or one call needs.
const BYTES_PER_REGISTER: u64 = 128;
/// How many bytes can be made or moved in the time of one step.
const BYTES_PER_STEP: u64 = 16;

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
    /// Whether a trap or an exception was just caught, so that the handler runs next.
    has_caught: bool,
}

/// How a run treats what its program leaves open. The default leaves it unknown, as an original needs.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mode<'a> {
    pub(crate) choice: Option<Choice>,
    pub(crate) script: Option<Script>,
    /// For a run of an edit, the dealings of its original.
    pub(crate) guide: Option<&'a Dealings>,
    /// Whether to look now and then for an endless loop.
    pub(crate) notices_spins: bool,
}

pub(crate) struct Machine<'a, const TRACED: bool> {
    code: &'a Code<'a>,
    /// Only a scouting run changes the world.
    world: Cow<'a, World>,
    outside: Outside<'a>,
    memory: Memory<'a>,
    /// The stack objects that are not slots, oldest first.
    allocas: Vec<usize>,
    /// The fuel that is owed for steps which did much work.
    toll: u64,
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
    script: Option<Script>,
    notices_spins: bool,
    has_chosen: bool,
    freedom: u32,
    allocations: u32,
    /// Whether a fast-math flag has left a result wholly open.
    is_loose: bool,
    has_passed_signal: bool,
    /// A bound on every partial sum of the terms that `reassoc` has added so far, in any order.
    summed: u128,
    /// Whether LLVM's rules apply. `chooses_undef` says that they do and that `choice` is set.
    is_llvm: bool,
    chooses_undef: bool,
    vigils: Vigils<'a>,
    /// The first object whose address became an integer, and whether it is a local.
    first_exposed: Option<(usize, bool)>,
    /// The object and address of each pointer that has left its object's region.
    strays: Vec<(Option<usize>, u64)>,
    pub(crate) scout: Option<Scout<'a>>,
    pub(crate) events: Vec<Event>,
    pub(crate) wanted: &'a dyn Fn(FuncId, Point) -> bool,
}

impl<'a, const TRACED: bool> Machine<'a, TRACED> {
    pub(crate) fn new(
        (code, world): (&'a Code<'a>, &'a World),
        space: AddressSpace,
        Mode { choice, script, guide, notices_spins }: Mode<'a>,
    ) -> Self {
        let (is_llvm, junk) = (
            code.module.semantics == Semantics::Llvm,
            choice.map(|mut choice| choice.next(Type::I8) as u8),
        );
        Machine {
            code,
            world: Cow::Borrowed(world),
            outside: Outside { guide, ..Outside::default() },
            allocas: Vec::new(),
            toll: 0,
            scout: None,
            memory: Memory::new(&code.module, space, code.memory, junk),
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
            script,
            notices_spins,
            has_chosen: false,
            freedom: 0,
            allocations: 0,
            is_loose: false,
            has_passed_signal: false,
            summed: 0,
            is_llvm,
            chooses_undef: is_llvm && choice.is_some(),
            vigils: Vigils::new(choice.is_none() && guide.is_none()),
            first_exposed: None,
            strays: Vec::new(),
            events: Vec::new(),
            wanted: &|_, _| true,
        }
    }

    pub(crate) fn run(&mut self, function: FuncId, fuel: u64) -> Run {
        let (mut remaining, choice) = (fuel, self.choice);
        let stopped =
            self.start(function, &mut remaining).and_then(|()| match self.notices_spins {
                true => self.execute_unless_spinning(&mut remaining),
                false => self.execute(&mut remaining),
            });
        if let Err(Stop::Trap(kind)) = stopped {
            self.coverage.traps.push((self.frame.pc, kind));
        }
        let behaviour = self.conclude(stopped);
        let footprint = self.memory.total_bytes + self.deepest as u64 * BYTES_PER_REGISTER;
        Run {
            behaviour,
            steps: fuel - remaining,
            cost: fuel - remaining + self.memory.total_bytes / BYTES_PER_STEP,
            footprint,
            has_chosen: self.has_chosen,
            is_loose: self.is_loose,
            freedom: self.script.map_or(self.freedom, |script| script.used),
            saw_addresses: self.memory.saw_addresses,
            is_endless: false,
            coverage: std::mem::take(&mut self.coverage),
            choice,
        }
    }

    fn start(&mut self, function: FuncId, fuel: &mut u64) -> Result<(), Stop> {
        let spare = if self.scout.is_some() { scouting::SPARE_OBJECTS } else { 0 };
        self.memory.initialize(&self.world, spare)?;
        for call in self.world.earlier_calls.clone() {
            let callee = self.code.module.function_named(&call.function);
            self.pass(call.arguments)?;
            self.enter(
                callee.ok_or(Stop::Undecided("lacks a function that the world calls"))?,
                None,
            )?;
            self.execute(fuel)?;
            self.release_frame();
        }
        let types = self.code.module.functions[function].param_types();
        let cells = types.clone().zip(&self.world.arguments).map(|(ty, &value)| Cell { ty, value });
        self.pass(cells.collect())?;
        self.note_arguments(types);
        self.enter(function, None)
    }

    /// Puts the world's arguments in `in_flight`.
    fn pass(&mut self, arguments: Vec<Cell>) -> Result<(), Stop> {
        self.in_flight.clear();
        for cell in arguments {
            self.in_flight.push(self.memory.public(cell, &self.world)?);
        }
        Ok(())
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
                Err(Stop::Unwind) => self.unwind()?,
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
            if TRACED && self.scout.is_some() {
                self.scout_ahead(step)?;
            }
            let operands @ [a, b, c] =
                if self.chooses_undef { self.chosen_operands(step) } else { step.operands };
            let mut result = match step.op {
                _ if !step.flags.is_empty() => self.flagged(step, operands)?,
                Op::Binary(op) => unknown::binary(op, step.ty, self.get(a), self.get(b)),
                Op::Unary(op) => unknown::unary(op, step.ty, self.get(a)),
                Op::Compare(cond) => self.compare(cond, step.ty, a, b),
                Op::Divide(op) => divide(op, step.ty, self.get(a), self.get(b))?,
                Op::DivideUnchecked(op) => {
                    divide(op, step.ty, self.get(a), self.get(b)).map_err(unchecked)?
                }
                Op::Convert(op) => self.convert(op, step, a)?,
                Op::Select => unknown::select(step.ty, self.get(a), self.get(b), self.get(c)),
                Op::Derived(op) => self.derived(op, step, operands)?,
                Op::Float(_) | Op::FloatCompare(_) | Op::FloatConvert(_) | Op::FloatClass => {
                    self.float(step, operands)
                }
                Op::Foreign(op) if !step.op.takes_memory() => self.foreign(op, step, operands)?,
                Op::Foreign(op) => match self.foreign_effect(op, step)? {
                    Some(result) => result,
                    None => continue,
                },
                Op::Copy | Op::Bitcast => *self.get(a),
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
                Op::Load => self.load(&{ *self.get(a) }, step.result_ty, Some(step))?,
                Op::Method => {
                    let method =
                        self.code.module.functions[self.frame.function].method_of(step.inst);
                    Val::known(
                        self.memory
                            .method(self.address(a)?, method.expect("it is verified"))?
                            .into(),
                    )
                }
                Op::Alloc => self.allocate(&{ *self.get(a) })?,
                Op::Return if self.callers.is_empty() => {
                    self.launch(self.code.list(&step.all_operands));
                    return self.watch_return();
                }
                _ => {
                    self.act(step)?;
                    *fuel = fuel.saturating_sub(std::mem::take(&mut self.toll));
                    continue;
                }
            };
            if TRACED && self.scout.is_some() {
                result.origins = self.origins_of(step, &result);
            }
            self.registers[self.frame.base + step.result as usize] = result;
            self.note_assigned([step.result]);
        }
    }

    #[inline]
    fn convert(&mut self, op: Conversion, step: &Step, operand: Register) -> Result<Val, Stop> {
        let result = unknown::convert(op, step.ty, step.result_ty, self.get(operand));
        if op == Conversion::PtrToInt {
            let pointer = *self.get(operand);
            self.memory.saw_addresses |= self.memory.lent_at(pointer.bits as u64).is_none();
            if self.is_llvm {
                self.note_address_test();
                self.expose(&pointer)?;
            }
        }
        if op != Conversion::IntToPtr {
            return Ok(result);
        }
        self.memory.note_forged(result.bits as u64);
        Ok(Val { tag: Tag::WILD, ..result })
    }

    #[inline]
    fn freeze(&mut self, ty: Type, value: Val) -> Val {
        self.has_chosen |= !value.is_known();
        if self.is_llvm && value.uncertainty != Uncertainty::Chosen {
            self.freedom = self.freedom.saturating_add(value.unknown.count_ones());
        }
        match &mut self.choice {
            _ if value.is_known() => value,
            None if let Some(script) = &mut self.script
                && value.uncertainty != Uncertainty::Chosen =>
            {
                script.settle(&value)
            }
            None if let Some(scout) = self.scout.as_mut().filter(|_| self.is_llvm) => {
                scout.choose(&value)
            }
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
            Val { tag: base.tag, ..unknown::binary(Binary::Add, Type::Ptr, &base, &offset) }
        }
    }

    /// Executes an operation that does something other than yield one value.
    #[inline]
    fn act(&mut self, step: &'a Step) -> Result<(), Stop> {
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
            Op::Store => self.store(&{ *self.get(a) }, (step.ty, &{ *self.get(b) }), Some(step))?,
            Op::Free => self.free(&{ *self.get(a) })?,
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
                // Every NaN prints alike.
                let (value, nan) = (self.get(a), FloatKind::F64.nan());
                let is_nan = format == Format::Float && self.is_nan(FloatKind::F64, value);
                self.write(format, step.ty, if is_nan { nan } else { value.require("prints {}")? })?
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
        access::address_of(self.get(register))
    }

    #[inline]
    fn compare(&mut self, cond: Cond, ty: Type, a: Register, b: Register) -> Val {
        if ty == Type::Ptr {
            self.note_address_test();
        }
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
            Format::Float => self.output.extend(float_text(f64::from_bits(bits as u64)).as_bytes()),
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
}

fn check(passes: Val, otherwise: TrapKind) -> Result<(), Stop> {
    if passes.require("checks {}")? == 1 { Ok(()) } else { Err(Stop::Trap(otherwise)) }
}
