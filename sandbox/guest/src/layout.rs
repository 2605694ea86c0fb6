//! Defines the guest's memory map. The addresses are fixed, so that a crash repeats exactly.
//!
//! The image lies below 2 GiB, where code that is not position-independent expects to be. The rest lies above 4 GiB, so
//! that a truncated address faults. All of it is one file, in which the low 32 bits of an address are its offset.

use std::ops::Range;

const MIB: u64 = 1 << 20;
/// A RISC-V kernel may have no more than 38 bits of address.
const HIGH: u64 = 1 << 37;

/// No target has a larger page.
pub(crate) const PAGE: u64 = 1 << 16;

/// The stub is the one exception: it is the start of the file, so that the file can be run.
pub(crate) const STUB: u64 = 256 * MIB;
/// Where the stub keeps the registers while the guest is stopped.
pub(crate) const CONTEXT: u64 = STUB + PAGE;
pub(crate) const IMAGE: Range<u64> = CONTEXT + PAGE..768 * MIB;
/// Where the stub [notes what is printed](crate::prints). The page after it is not mapped.
pub(crate) const PRINTS: Range<u64> = IMAGE.end + PAGE..1024 * MIB - PAGE;

pub(crate) const HEAP: Range<u64> = HIGH + 1024 * MIB..HIGH + 1280 * MIB;
pub(crate) const STACK: Range<u64> = HIGH + 2048 * MIB..HIGH + 2080 * MIB;
/// This is unmapped and wider than any frame, so a fault in it is a stack overflow.
pub(crate) const STACK_GUARD: Range<u64> = STACK.start - 256 * MIB..STACK.start;
/// Signals are handled here. While the guest is set up, it holds the arguments of system calls.
pub(crate) const SIGNAL_STACK: Range<u64> = HIGH + 2304 * MIB..HIGH + 2305 * MIB;

/// The file is also the process's standard error. What qemu writes there lands at these offsets, which are not mapped.
pub(crate) const MESSAGES: Range<u64> = MIB..MIB + 4096;

/// The byte that fills the gaps between objects, and how many bytes on each side of an object are watched.
pub(crate) const GUARD_BYTE: u8 = 0xD7;
pub(crate) const GUARD_BYTES: u64 = 16;

pub(crate) fn file_offset(address: u64) -> u64 {
    address & u64::from(u32::MAX)
}

pub(crate) fn length(range: &Range<u64>) -> u64 {
    range.end - range.start
}
