//! Stands in for the C library and the compiler's runtime, when the guest calls one of their functions.
//!
//! Each function checks that the stack is aligned, and leaves junk in every register that it is allowed to.

mod arithmetic;

use std::ops::Range;

use arithmetic::Helper;
use phizz_interpreter::{Ending, Limit};
use phizz_ir::{Extension, FloatKind, Target, Type};

use crate::End;
use crate::abi::{Place, extended};
use crate::heap::Heap;
use crate::layout::{HEAP, STACK};
use crate::link::Image;
use crate::memory::Memory;
use crate::prints::Log;
use crate::registers::Registers;
use crate::stub::{self, Thunk};

/// No format that phizz writes is longer.
const LONGEST_FORMAT: u64 = 8;

/// The state of the library during one call.
pub(crate) struct Library<'a> {
    image: &'a Image,
    memory: &'a Memory,
    pub(crate) heap: Heap,
    log: Log,
    pub(crate) output: Vec<u8>,
    max_output: usize,
    pub(crate) random: fastrand::Rng,
}

/// The error says how the call ends, if the function does not return.
type Served<T> = Result<T, End>;

fn depart<T>(ending: Ending) -> Served<T> {
    Err(End::Other(ending))
}

impl<'a> Library<'a> {
    pub(crate) fn new(
        image: &'a Image,
        memory: &'a Memory,
        max_output: usize,
        mut random: fastrand::Rng,
    ) -> Library<'a> {
        let mut addends = Registers::default();
        image.abi.destroy(&mut addends, Registers::junk(&mut random));
        let log = Log::new(memory, &addends, max_output);
        Library {
            image,
            memory,
            heap: Heap::default(),
            log,
            output: Vec::new(),
            max_output,
            random,
        }
    }

    /// Puts `bytes` in a new heap object, if there is room.
    pub(crate) fn lend(&mut self, bytes: &[u8]) -> Option<Range<u64>> {
        let size = bytes.len() as u64;
        let start = self.heap.allocate(size, self.memory)?;
        self.memory.write(start, bytes);
        Some(start..start + size)
    }

    /// Runs the printing functions that the code has called. Do this once, when the call has ended.
    pub(crate) fn catch_up(&mut self) -> Served<()> {
        let abi = &self.image.abi;
        for registers in self.log.calls(self.memory, abi) {
            self.run(Thunk::numbered(registers.general[abi.thunk_number]), &registers)?;
        }
        Ok(())
    }

    /// Runs an imported function, and changes `registers` to return from it.
    pub(crate) fn serve(&mut self, thunk: Thunk, registers: &mut Registers) -> Served<()> {
        let (abi, result) = (&self.image.abi, self.run(thunk, registers)?);
        abi.destroy(registers, Registers::junk(&mut self.random));
        registers.pc = stub::RETURN;
        if let Some((ty, bits)) = result {
            // Compilers differ on how wide the result of a comparison is, so an integer fills its register.
            let (place, junk) = (abi.result_place(ty), self.random.u128(..));
            let bits = if ty.is_float() {
                abi.passed(place, (ty, bits), None, junk)
            } else {
                extended(ty, bits, Extension::Sign)
            };
            place.set(registers, bits);
            match ty.float_kind() {
                Some(FloatKind::F80) => registers.pc = stub::RETURN_X87,
                // Before version 15, LLVM takes this from a general register.
                Some(FloatKind::F16) if abi.target == Target::X86_64 => {
                    abi.result_place(Type::I16).set(registers, bits)
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn run(&mut self, thunk: Thunk, registers: &Registers) -> Served<Option<(Type, u128)>> {
        let Image { abi, imports, .. } = self.image;
        let name = if let Thunk::Import(index) = thunk { imports.get(index) } else { None };
        let name = name.ok_or_else(|| End::crashed("a jump to no code of its own"))?.as_str();
        if !registers.general[abi.stack_pointer].wrapping_add(abi.pushed()).is_multiple_of(16) {
            return Err(End::corrupted("makes a call with the stack not aligned to 16 bytes"));
        }
        let [a, b, c] = std::array::from_fn(|index| registers.general[abi.arguments[index]]);
        let pointer = |address: u64| Some((Type::Ptr, address.into()));
        Ok(match name {
            "printf" => self.printf(a, b as i64).map(|()| None)?,
            "putchar" => self.print(&[a as u8]).map(|()| None)?,
            "exit" => depart(Ending::Exited((a as i32).into()))?,
            "abort" => depart(Ending::Aborted)?,
            "malloc" => pointer(self.allocate(a)?),
            "calloc" => {
                let size = a.saturating_mul(b);
                let start = self.allocate(size)?;
                self.memory.write(start, &vec![0; size as usize]);
                pointer(start)
            }
            "free" if a == 0 || self.heap.free(a) => None,
            "free" => depart(Ending::Corrupted(
                "frees something that is not a live heap object".to_owned(),
            ))?,
            "memset" | "memcpy" | "memmove" => {
                self.check(a, c, true)?;
                let bytes =
                    if name == "memset" { vec![b as u8; c as usize] } else { self.read(b, c)? };
                self.memory.write(a, &bytes);
                pointer(a)
            }
            "memcmp" | "bcmp" => Some((Type::I32, self.read(a, c)?.cmp(&self.read(b, c)?) as u128)),
            _ => {
                let unsupported = || {
                    End::Unsupported(format!(
                        "the code calls `{name}`, which phizz does not supply"
                    ))
                };
                let helper = Helper::named(name, abi.target).ok_or_else(unsupported)?;
                let arguments = self.arguments(&helper.params, registers)?;
                let Some(bits) = helper.evaluate(arguments) else {
                    return depart(Ending::Crashed(format!(
                        "a division in `{name}` that has no result"
                    )));
                };
                Some((helper.result, bits))
            }
        })
    }

    fn arguments(&self, types: &[Type], registers: &Registers) -> Served<[u128; 3]> {
        let (abi, mut arguments) = (&self.image.abi, [0; 3]);
        for ((argument, &ty), place) in
            arguments.iter_mut().zip(types).zip(abi.places(types.iter().copied()))
        {
            let bits = match place {
                Place::Stack(offset) => {
                    let address =
                        registers.general[abi.stack_pointer].wrapping_add(abi.pushed() + offset);
                    self.check(address, ty.bytes().into(), false)?;
                    self.memory.number(address, ty.bytes())
                }
                _ => place.get(registers).expect("it is in a register"),
            };
            // On RISC-V, a library in C counts on this for an `int` and an `unsigned` alike, and else gives nonsense.
            // That is no failure yet, since the argument may be poison.
            let is_misread = (abi.target, ty) == (Target::Riscv64, Type::I32)
                && bits as u64 != extended(ty, bits, Extension::Sign) as u64;
            *argument = if is_misread { !bits } else { bits } & ty.mask();
        }
        Ok(arguments)
    }

    fn allocate(&mut self, size: u64) -> Served<u64> {
        self.heap.allocate(size, self.memory).map_or(depart(Ending::Exhausted(Limit::Heap)), Ok)
    }

    /// Crashes as the library would, if these bytes are not mapped for the access.
    fn check(&self, start: u64, length: u64, is_write: bool) -> Served<()> {
        let [(text, _), _, (data, _)] = &self.image.segments;
        let image = if is_write { data.start } else { text.start }..data.end;
        let holds = |range: &Range<u64>| range.contains(&start) && length <= range.end - start;
        match length == 0 || [image, HEAP, STACK].iter().any(holds) {
            true => Ok(()),
            false => depart(Ending::Crashed("a bad memory access in the C library".to_owned())),
        }
    }

    fn read(&self, start: u64, length: u64) -> Served<Vec<u8>> {
        self.check(start, length, false)?;
        Ok(self.memory.read(start..start + length))
    }

    /// Takes the two formats that phizz writes. Code that passes any other has lost its format's address.
    fn printf(&mut self, format: u64, number: i64) -> Served<()> {
        match self.read(format, LONGEST_FORMAT)?.split(|&byte| byte == 0).next() {
            Some(b"%lld\n") => self.print(format!("{number}\n").as_bytes()),
            Some(b"%lld") => self.print(number.to_string().as_bytes()),
            _ => depart(Ending::Corrupted(
                "gives `printf` a format that the program does not have".to_owned(),
            )),
        }
    }

    fn print(&mut self, bytes: &[u8]) -> Served<()> {
        self.output.extend(bytes);
        if self.output.len() > self.max_output {
            depart(Ending::Exhausted(Limit::Output))
        } else {
            Ok(())
        }
    }
}
