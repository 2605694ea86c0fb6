//! Runs in the child process: sets up each call, makes it, and inspects the state afterwards.

use std::error::Error;
use std::os::fd::{AsRawFd, RawFd};

use phizz_ir::Type;
use phizz_ir::runtime::{RESULT_REGISTERS, Service};
use phizz_process::{Channel, signal_name};

use super::region::Region;
use super::runtime::Runtime;
use super::switch::{self, Fault, PLAIN_MXCSR, Registers};
use super::{Batch, Entry, filter};
use crate::layout::{self, CODE, DATA, GUARD_BYTE, STACK, STACK_GUARD, STUB_BYTES, TEXT};
use crate::{CallResult, Exit, Resource};

// The ABI is spelled out here again, by register number, so as to share nothing with the back end.
const RAX: usize = 0;
const RSP: usize = 4;
const ARGUMENTS: [usize; 6] = [7, 6, 2, 1, 8, 9];
const RESULTS: [usize; RESULT_REGISTERS] = [RAX, 2];
const PRESERVED: [(usize, &str); 7] =
    [(3, "rbx"), (RSP, "rsp"), (5, "rbp"), (12, "r12"), (13, "r13"), (14, "r14"), (15, "r15")];

const FLOAT_ARGUMENTS: usize = 8;

/// The bits of MXCSR that record exceptions. A function need not preserve those.
const MXCSR_STATUS: u32 = 0x3F;

const WORD: usize = 8;

/// How much of the stack is filled with junk before each call.
const JUNK_BYTES: usize = 1 << 13;

/// How many bytes of the caller's frame are checked for stray writes.
const CALLER_BYTES: usize = 256;

const BREAKPOINT: u8 = 0xCC;

pub(super) fn serve(mut channel: Channel) {
    let executor = Executor::new(channel.as_raw_fd()).map_err(|error| error.to_string());
    let (Ok(()), Ok(mut executor)) = (channel.send(&executor.as_ref().map(drop)), executor) else {
        return;
    };
    while let Ok(batch) = channel.receive() {
        if channel.send(&executor.run(&batch)).is_err() {
            return;
        }
    }
}

struct Executor {
    text: Region,
    code_bytes: usize,
    data: Region,
    stack: Region,
    junk: Vec<u8>,
    runtime: Runtime,
}

/// The stack offsets of the area for results returned in memory. Stack arguments lie below it, and
/// the rest of the caller's frame above.
type ResultArea = std::ops::Range<usize>;

impl Executor {
    fn new(channel: RawFd) -> Result<Executor, Box<dyn Error>> {
        let mut junk = vec![0; JUNK_BYTES];
        fastrand::Rng::with_seed(0).fill(&mut junk);
        let mut text = Region::map_text()?;
        text.bytes()[..(CODE - TEXT.start) as usize].fill(BREAKPOINT);
        for index in 0..Service::ALL.len() {
            let stub = switch::stub(index as u32);
            text.bytes()[index * STUB_BYTES as usize..][..stub.len()].copy_from_slice(&stub);
        }
        let (data, stack, runtime) = (Region::map(DATA)?, Region::map(STACK)?, Runtime::new()?);
        switch::catch_signals()?;
        filter::install(channel)?;
        Ok(Executor { text, code_bytes: 0, data, stack, junk, runtime })
    }

    fn run(&mut self, batch: &Batch) -> Vec<CallResult> {
        // Clear the last batch's code, so that a wild jump cannot land in it.
        let code = &mut self.text.bytes()[(CODE - TEXT.start) as usize..];
        code[..std::mem::replace(&mut self.code_bytes, batch.code.len())].fill(0);
        code[..batch.code.len()].copy_from_slice(&batch.code);

        let mut outcomes: Vec<CallResult> = Vec::with_capacity(batch.calls.len());
        for entry in &batch.calls {
            if outcomes.last().is_none_or(|outcome| outcome.exit.is_orderly()) {
                outcomes.push(self.call(batch, entry));
            }
        }
        outcomes
    }

    fn call(&mut self, batch: &Batch, entry: &Entry) -> CallResult {
        self.data.bytes()[..batch.data.len()].copy_from_slice(&batch.data);
        self.runtime.reset(batch.max_output);
        // The junk follows from the arguments alone, so a call behaves the same in any batch.
        let seed =
            entry.arguments.iter().fold(0, |seed: u64, &(_, bits)| seed.rotate_left(7) ^ bits);
        let mut random = fastrand::Rng::with_seed(seed);
        let (before, area) = self.pass_arguments(entry, &mut random);

        let mut exit = match switch::call(
            CODE + u64::from(entry.offset),
            before,
            random.u128(..),
            &mut self.runtime,
        ) {
            Ok(after) => self.collect_results(entry, &before, &after, &area),
            Err(Some(fault)) => describe(fault),
            Err(None) => self
                .runtime
                .exit
                .take()
                .unwrap_or(Exit::Crashed("it left by no known way".to_owned())),
        };
        if let Some(place) = self.stray_write(batch, &area).filter(|_| exit.is_orderly()) {
            exit = Exit::Corrupted(format!("writes {place}"));
        }
        let data = self.data.bytes();
        let exported = batch.globals.iter().filter(|&&(_, _, is_exported)| is_exported);
        CallResult {
            exit,
            output: self.runtime.output.clone(),
            globals: exported
                .map(|&(offset, size, _)| data[offset..offset + size].to_vec().into())
                .collect(),
            heap: self.runtime.heap_objects(),
        }
    }

    fn pass_arguments(
        &mut self,
        entry: &Entry,
        random: &mut fastrand::Rng,
    ) -> (Registers, ResultArea) {
        let stack = self.stack.bytes();
        let fields = if entry.results.len() > RESULT_REGISTERS { entry.results.len() } else { 0 };
        let results = stack.len() - CALLER_BYTES - fields * WORD..stack.len() - CALLER_BYTES;
        let hidden = (fields > 0).then_some((Type::Ptr, STACK.start + results.start as u64));
        let mut registers = Registers {
            general: std::array::from_fn(|_| random.u64(..)),
            xmm: std::array::from_fn(|_| random.u128(..)),
            mxcsr: PLAIN_MXCSR,
        };
        let (mut general, mut xmm) = (ARGUMENTS.into_iter(), 0..FLOAT_ARGUMENTS);
        let mut on_stack: Vec<u64> = Vec::new();
        for &(ty, bits) in hidden.iter().chain(&entry.arguments) {
            let with_junk = u128::from(bits) | random.u128(..) << (ty.bytes() * 8);
            match if ty.is_float() { xmm.next() } else { general.next() } {
                Some(register) if ty.is_float() => registers.xmm[register] = with_junk,
                Some(register) => registers.general[register] = with_junk as u64,
                None => on_stack.push(with_junk as u64),
            }
        }

        let pointer = (results.start - on_stack.len() * WORD) / 16 * 16;
        stack[pointer - JUNK_BYTES..pointer].copy_from_slice(&self.junk);
        stack[pointer..].fill(GUARD_BYTE);
        for (cell, argument) in stack[pointer..].chunks_exact_mut(WORD).zip(on_stack) {
            cell.copy_from_slice(&argument.to_le_bytes());
        }
        registers.general[RSP] = STACK.start + pointer as u64;
        (registers, results)
    }

    fn collect_results(
        &mut self,
        entry: &Entry,
        before: &Registers,
        after: &Registers,
        area: &ResultArea,
    ) -> Exit {
        if let Some((_, name)) = PRESERVED
            .iter()
            .find(|&&(register, _)| before.general[register] != after.general[register])
        {
            return Exit::Corrupted(format!("does not preserve {name}"));
        }
        if (before.mxcsr ^ after.mxcsr) & !MXCSR_STATUS != 0 {
            return Exit::Corrupted("does not preserve the control bits of MXCSR".to_owned());
        }
        if area.is_empty() {
            let mut integers = RESULTS.iter().map(|&register| after.general[register]);
            let mut floats = after.xmm.iter().map(|&bits| bits as u64);
            let result = |ty: &Type| if ty.is_float() { floats.next() } else { integers.next() };
            return Exit::Returned(entry.results.iter().filter_map(result).collect());
        }
        if after.general[RAX] != before.general[ARGUMENTS[0]] {
            return Exit::Corrupted("does not return the address of its results".to_owned());
        }
        let (fields, _) = self.stack.bytes()[area.clone()].as_chunks::<WORD>();
        Exit::Returned(fields.iter().copied().map(u64::from_le_bytes).collect())
    }

    fn stray_write(&mut self, batch: &Batch, area: &ResultArea) -> Option<&'static str> {
        let data = &self.data.bytes()[..batch.data.len()];
        let mut guards = batch
            .globals
            .iter()
            .map(|&(offset, size, _)| &data[offset + size..offset + layout::stride(size)]);
        if !(layout::is_intact(&data[..layout::GUARD_BYTES]) && guards.all(layout::is_intact)) {
            Some("outside a global")
        } else if !self.runtime.guards_are_intact() {
            Some("outside a heap object")
        } else if !layout::is_intact(&self.stack.bytes()[area.end..]) {
            Some("to its caller's frame")
        } else {
            None
        }
    }
}

fn describe(Fault { signal, address, instruction }: Fault) -> Exit {
    let what = match signal {
        libc::SIGALRM => return Exit::Exhausted(Resource::Time),
        libc::SIGSEGV if STACK_GUARD.contains(&address) => return Exit::Exhausted(Resource::Stack),
        libc::SIGSEGV | libc::SIGBUS => "a bad memory access",
        libc::SIGFPE => "a division fault",
        libc::SIGSYS => "a system call",
        _ => "an invalid instruction",
    };
    let place = match instruction.checked_sub(CODE) {
        Some(offset) if TEXT.contains(&instruction) => format!("at code offset {offset:#x}"),
        _ => "outside the code".to_owned(),
    };
    Exit::Crashed(format!("{} from {what} {place}", signal_name(signal)))
}
