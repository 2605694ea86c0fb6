//! Makes a call in the guest, and holds it to the calling convention.
//!
//! The code starts with junk in the registers, upper bits and stack bytes that it has no right to read. When it
//! returns, the callee-saved registers, the caller's frame and the bytes round each of its objects must be unchanged.

use std::ops::Range;
use std::rc::Rc;

use anyhow::Context;
use phizz_interpreter::{Ending, Limit};
use phizz_ir::{Convention, Extension, Target, Type};

use crate::abi::{Place, extended};
use crate::emulator::vector_bits_in;
use crate::errata::Erratum;
use crate::layout::{GUARD_BYTE, STACK};
use crate::library::Library;
use crate::link::Image;
use crate::memory::Memory;
use crate::process::{Clock, Process, Stop};
use crate::registers::Registers;
use crate::stub::Thunk;
use crate::{Call, End, Outcome, fault};

/// How much of the stack is filled with junk before each call.
const JUNK_BYTES: usize = 1 << 13;
/// The part of the caller's frame that is checked for stray writes.
const CALLERS_FRAME: Range<u64> = STACK.end - 256..STACK.end;
/// A call that keeps stopping has its time looked at once in so many stops.
const STOPS_PER_LOOK: u64 = 256;

/// Runs one image at a time, in a process that lives until a call hangs.
pub struct Guest {
    target: Target,
    /// The length of a vector register that the user has told the back end of.
    stated_vector_bits: Option<u32>,
    memory: Rc<Memory>,
    process: Option<Process>,
    /// The instructions that its emulator has been seen to run wrongly.
    errata: Vec<&'static Erratum>,
    image: Option<Image>,
    junk: Vec<u8>,
}

impl Guest {
    pub fn new(target: Target, stated_vector_bits: Option<u32>) -> anyhow::Result<Guest> {
        let mut junk = vec![0; JUNK_BYTES];
        fastrand::Rng::with_seed(0).fill(&mut junk);
        Ok(Guest {
            target,
            stated_vector_bits,
            memory: Rc::new(Memory::new(target)?),
            process: None,
            errata: Vec::new(),
            image: None,
            junk,
        })
    }

    pub fn load(&mut self, image: Image) -> anyhow::Result<()> {
        if self.image.as_ref().is_some_and(|old| self.vector_bits(old) != self.vector_bits(&image))
        {
            self.process = None;
        }
        self.memory.write(image.segments[0].0.start, &image.bytes);
        let image = self.image.insert(image);
        // The process may have been killed while it was idle.
        let is_mapped =
            self.process.as_mut().is_some_and(|it| it.map_image(&image.segments).is_ok());
        if is_mapped { Ok(()) } else { self.start() }
    }

    fn vector_bits(&self, image: &Image) -> Option<u32> {
        self.stated_vector_bits.max(vector_bits_in(&image.extensions))
    }

    pub fn image(&self) -> &Image {
        self.image.as_ref().expect("an image has been loaded")
    }

    /// The words that start qemu, if the guest runs under it.
    pub fn emulator(&self) -> &[String] {
        self.process.as_ref().map_or(&[], |process| &process.emulator)
    }

    /// Why a wrong run of the functions whose names start with `prefix` may be the emulator's fault, if it may.
    pub fn doubt(&self, prefix: &str) -> Option<String> {
        let image = self.image();
        let is_used = |erratum: &&&Erratum| {
            let code = |range: Range<u64>| image.code_at(range.start).get(..range.count());
            image.symbols(prefix).filter_map(|(_, at)| code(at)).any(|it| erratum.may_be_in(it))
        };
        let Erratum { mnemonic, .. } = self.errata.iter().find(is_used)?;
        Some(format!("a newer qemu is needed, since this one runs `{mnemonic}` wrongly"))
    }

    fn start(&mut self) -> anyhow::Result<()> {
        let mut process =
            Process::start(self.target, self.vector_bits(self.image()), &self.memory)?;
        process.map_image(&self.image().segments)?;
        self.errata = process.errata();
        self.process = Some(process);
        Ok(())
    }

    /// Makes the calls of `work` cheaper, by keeping the guest on this thread's processor.
    pub fn nearby<T>(&mut self, work: impl FnOnce(&mut Guest) -> T) -> T {
        match self.process.as_ref().map(Process::pid) {
            Some(pid) => phizz_process::on_one_processor(pid, || work(self)),
            None => work(self),
        }
    }

    /// What the last call has left in these bytes of the image.
    pub fn read(&self, range: Range<u64>) -> Vec<u8> {
        self.memory.read(range)
    }

    /// An error says nothing about the code.
    pub fn call(&mut self, call: &Call<'_>) -> anyhow::Result<Outcome> {
        if self.process.is_none() {
            self.start()?;
        }
        let mut process = self.process.take().expect("it has been started");
        let (image, memory) = (self.image(), &self.memory);
        let data = image.data_of(call.prefix);
        data.reset(memory);
        // The junk follows from the arguments alone, so a call behaves the same in any batch.
        let seed = call
            .arguments
            .iter()
            .fold(0, |seed: u64, &(_, bits)| seed.rotate_left(7) ^ bits as u64);
        let mut library =
            Library::new(image, memory, call.max_output, fastrand::Rng::with_seed(seed));
        let buffer = call
            .buffer
            .as_ref()
            .map(|bytes| library.lend(bytes).context("the arguments do not fit the heap"))
            .transpose()?;
        let before = self.enter(call, buffer.as_ref().map(|it| it.start), &mut library.random)?;

        let (mut registers, mut clock) = (before.clone(), Clock::new(call.time));
        let (mut stops, mut is_alive) = (0, true);
        let mut end = loop {
            stops += 1;
            let is_late = stops % STOPS_PER_LOOK == 0 && clock.is_up(process.cpu_time());
            let stop =
                if is_late { Stop::OutOfTime } else { process.resume(&mut registers, &mut clock) };
            is_alive &= matches!(stop, Stop::At(_));
            match stop {
                Stop::At(thunk @ Thunk::Import(_)) => {
                    if let Err(end) = library.serve(thunk, &mut registers) {
                        break end;
                    }
                }
                Stop::At(Thunk::Returned) => break self.returned(call, &before, &registers),
                Stop::At(Thunk::Signalled) => break fault::diagnose(image, memory, &registers)?,
                Stop::OutOfTime => break End::Other(Ending::Exhausted(Limit::Fuel)),
                Stop::Died if process.emulator.is_empty() => {
                    break End::crashed(format!("its process {}", process.end()));
                }
                // Whatever the code does reaches a handler, so this is qemu's own fault.
                Stop::Died => {
                    break End::Unsupported(format!(
                        "a newer qemu is needed, since this one {}",
                        process.end()
                    ));
                }
            }
        };
        end = library.catch_up().err().unwrap_or(end);
        if matches!(end, End::Returned(_) | End::Trapped(_) | End::Other(Ending::Exited(_))) {
            let checks = [
                (data.is_confined(memory), "writes outside a global"),
                (library.heap.is_intact(memory), "writes outside a heap object"),
                (memory.is_guard(CALLERS_FRAME), "writes to its caller's frame"),
            ];
            end = checks
                .into_iter()
                .find(|(holds, _)| !holds)
                .map_or(end, |(_, what)| End::corrupted(what));
        }
        let buffer = buffer.map(|range| memory.read(range)).unwrap_or_default();
        let outcome = Outcome { end, output: library.output, buffer, heap: library.heap.objects };
        self.process = is_alive.then_some(process);
        Ok(outcome)
    }

    fn extension(&self, call: &Call<'_>, ty: Type) -> Option<Extension> {
        Convention { target: self.target, extension: call.extension }.extension_of(ty)
    }

    /// Prepares the stack, and gives the registers with which the function is entered.
    fn enter(
        &self,
        call: &Call<'_>,
        buffer: Option<u64>,
        random: &mut fastrand::Rng,
    ) -> anyhow::Result<Registers> {
        let (abi, back) = (&self.image().abi, Thunk::Returned.address());
        let function = self.image().symbol(call.function);
        let pc = function.with_context(|| format!("the object has no `{}`", call.function))?.start;
        let mut registers = Registers { pc, control: abi.control.0, ..Registers::junk(random) };
        let buffer = buffer.map(|address| (Type::Ptr, address.into()));
        let arguments = Vec::from_iter(call.arguments.iter().copied().chain(buffer));
        let mut on_stack = Vec::new();
        for (place, &argument) in
            abi.places(arguments.iter().map(|it| it.0)).into_iter().zip(&arguments)
        {
            let bits =
                abi.passed(place, argument, self.extension(call, argument.0), random.u128(..));
            match place {
                Place::Stack(_) => on_stack.extend((bits as u64).to_le_bytes()),
                _ => place.set(&mut registers, bits),
            }
        }
        on_stack.resize(on_stack.len().next_multiple_of(16) + CALLERS_FRAME.count(), GUARD_BYTE);
        registers.general[abi.stack_pointer] = STACK.end - on_stack.len() as u64 - abi.pushed();
        abi.link.iter().for_each(|&link| registers.general[link] = back);
        let mut address = STACK.end;
        for bytes in [&on_stack, &back.to_le_bytes()[..abi.pushed() as usize], &self.junk] {
            address -= bytes.len() as u64;
            self.memory.write(address, bytes);
        }
        Ok(registers)
    }

    fn returned(&self, call: &Call<'_>, before: &Registers, after: &Registers) -> End {
        let (abi, mut kept) = (&self.image().abi, before.clone());
        kept.general[abi.stack_pointer] += abi.pushed();
        if let Some(name) = abi.lost(&kept, after) {
            return End::corrupted(format!("does not preserve a register ({name})"));
        }
        let Some(ty) = call.result else { return End::Returned(None) };
        let place = abi.result_place(ty);
        let bits = place.get(after).expect("a result is in a register");
        let differs = |other: u128, width: u32| (bits ^ other) & Type::Int(width as u8).mask() != 0;
        match self.extension(call, ty) {
            _ if call.is_result_open => End::Returned(Some(bits & ty.mask())),
            Some(extension) if differs(extended(ty, bits, extension), abi.extended_bits.1) => {
                End::corrupted("does not extend its result")
            }
            // With no junk above it, a float has all that the convention asks for there.
            _ if ty.is_float() && differs(abi.passed(place, (ty, bits), None, bits), 64) => {
                End::corrupted("does not fill the rest of its result's register with ones")
            }
            _ => End::Returned(Some(bits & ty.mask())),
        }
    }
}
