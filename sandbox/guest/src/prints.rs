//! Lets the code print without stopping the guest, since a stop costs more than most whole calls do.
//!
//! The stub only notes a call of a printing function in a log, and the library does the printing afterwards. The stub
//! also adds a number to each word of the registers. That is zero if the call has to preserve the word, and else junk.

use crate::abi::Abi;
use crate::layout::{PAGE, PRINTS};
use crate::memory::Memory;
use crate::registers::Registers;

/// These are the first imports of every image.
pub(crate) const PRINTERS: [&str; 2] = ["printf", "putchar"];

/// The numbers that are added, laid out as registers are.
pub(crate) const ADDENDS: u64 = PRINTS.start;
/// The word that has the address of the next entry.
pub(crate) const CURSOR: u64 = ADDENDS + Registers::BYTES as u64;
pub(crate) const ENTRY_BYTES: u64 = 8 * NOTED as u64;
const NOTED: usize = 4;

/// The registers that an entry holds.
pub(crate) fn noted(abi: &Abi) -> [usize; NOTED] {
    [abi.thunk_number, abi.stack_pointer, abi.arguments[0], abi.arguments[1]]
}

/// Whether a fault at `address` means that the log is full.
pub(crate) fn is_overflow(address: u64) -> bool {
    address == PRINTS.end
}

#[derive(Clone, Copy)]
pub(crate) struct Log {
    start: u64,
}

impl Log {
    /// Each entry prints something, so the log needs no more room than this for `max_output` bytes.
    pub(crate) fn new(memory: &Memory, addends: &Registers, max_output: usize) -> Log {
        let room = (max_output as u64 * ENTRY_BYTES).min(PRINTS.end - PRINTS.start - PAGE);
        let start = PRINTS.end - room;
        memory.write(ADDENDS, &addends.to_bytes());
        memory.write(CURSOR, &start.to_le_bytes());
        Log { start }
    }

    /// The registers of each call, as far as they were noted.
    pub(crate) fn calls(self, memory: &Memory, abi: &Abi) -> impl Iterator<Item = Registers> {
        // Wrong code may have written anything there.
        let end = (memory.number(CURSOR, 8) as u64).min(PRINTS.end);
        (self.start..end).step_by(ENTRY_BYTES as usize).map(move |entry| {
            let mut registers = Registers::default();
            for (register, address) in noted(abi).into_iter().zip((entry..).step_by(8)) {
                registers.general[register] = memory.number(address, 8) as u64;
            }
            registers
        })
    }
}
