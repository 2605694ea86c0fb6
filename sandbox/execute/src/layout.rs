//! Defines the child's memory map. The addresses are fixed so that a crash repeats exactly. They
//! are above 4 GiB so that an address truncated to 32 bits faults.

use std::ops::Range;

use phizz_ir::runtime::{MAX_CODE_BYTES, MAX_FRAME_BYTES, OBJECT_ALIGNMENT};

const MIB: u64 = 1 << 20;
const BASE: u64 = 0x2000_0000_0000;

/// The executable region, which holds a stub for each service and then the code.
pub(crate) const TEXT: Range<u64> = BASE..CODE + MAX_CODE_BYTES as u64;
pub(crate) const STUB_BYTES: u64 = 32;
pub(crate) const CODE: u64 = BASE + 4096;
pub(crate) const DATA: Range<u64> = BASE + 256 * MIB..BASE + 768 * MIB;
pub(crate) const HEAP: Range<u64> = BASE + 4096 * MIB..BASE + 5120 * MIB;
pub(crate) const STACK: Range<u64> = BASE + 8192 * MIB..BASE + 8704 * MIB;

/// This region is unmapped and wider than any frame, so a fault in it is a stack overflow.
pub(crate) const STACK_GUARD: Range<u64> = STACK.start - 2 * MAX_FRAME_BYTES..STACK.start;

/// The byte that fills the gaps between objects, and the minimum size of a gap.
pub(crate) const GUARD_BYTE: u8 = 0xD7;
pub(crate) const GUARD_BYTES: usize = OBJECT_ALIGNMENT as usize;

/// The distance from the start of an object of `size` bytes to the start of the next.
pub(crate) fn stride(size: usize) -> usize {
    size.next_multiple_of(OBJECT_ALIGNMENT as usize) + GUARD_BYTES
}

pub(crate) fn is_intact(guard: &[u8]) -> bool {
    guard.iter().all(|&byte| byte == GUARD_BYTE)
}
