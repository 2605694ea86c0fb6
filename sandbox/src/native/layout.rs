//! Where everything is in the child. The addresses are fixed, so that a crash repeats exactly, and
//! are above 4 GiB, so that one cut to 32 bits faults.

use std::io;
use std::ops::Range;

use phizz_ir::runtime::{MAX_CODE_BYTES, MAX_FRAME_BYTES, OBJECT_ALIGNMENT};
use rustix::mm::{self, MapFlags, ProtFlags};

const MIB: u64 = 1 << 20;
const BASE: u64 = 0x2000_0000_0000;

/// A stub for each service, and then the code.
pub(super) const TEXT: Range<u64> = BASE..CODE + MAX_CODE_BYTES as u64;
pub(super) const STUB_BYTES: u64 = 32;
pub(super) const CODE: u64 = BASE + 4096;
pub(super) const DATA: Range<u64> = BASE + 256 * MIB..BASE + 768 * MIB;
pub(super) const HEAP: Range<u64> = BASE + 4096 * MIB..BASE + 5120 * MIB;
pub(super) const STACK: Range<u64> = BASE + 8192 * MIB..BASE + 8704 * MIB;

/// Unmapped, and wider than any frame, so a fault here is a stack overflow.
pub(super) const STACK_GUARD: Range<u64> = STACK.start - 2 * MAX_FRAME_BYTES..STACK.start;

/// What lies between objects, and the least amount of it.
pub(super) const GUARD_BYTE: u8 = 0xD7;
pub(super) const GUARD_BYTES: usize = OBJECT_ALIGNMENT as usize;

/// How far an object of `size` bytes is from the next.
pub(super) fn stride(size: usize) -> usize {
    size.next_multiple_of(OBJECT_ALIGNMENT as usize) + GUARD_BYTES
}

pub(super) fn is_intact(guard: &[u8]) -> bool {
    guard.iter().all(|&byte| byte == GUARD_BYTE)
}

/// A mapping that generated code may write to at any time, so Rust looks at it only briefly.
pub(super) struct Region {
    start: *mut u8,
    length: usize,
}

impl Region {
    /// Pages are only committed when touched. Being shared keeps them out of the worker's limit.
    pub(super) fn map(range: Range<u64>) -> io::Result<Region> {
        let length = (range.end - range.start) as usize;
        let flags = MapFlags::SHARED | MapFlags::FIXED_NOREPLACE | MapFlags::NORESERVE;
        let address = std::ptr::without_provenance_mut(range.start as usize);
        // SAFETY: `FIXED_NOREPLACE` fails rather than replace anything.
        let start = unsafe {
            mm::mmap_anonymous(address, length, ProtFlags::READ | ProtFlags::WRITE, flags)
        }?;
        Ok(Region { start: start.cast(), length })
    }

    /// Maps [`TEXT`] to be run, and returns a second view of it, elsewhere, to be written.
    pub(super) fn map_text() -> io::Result<Region> {
        let length = (TEXT.end - TEXT.start) as usize;
        let file = rustix::fs::memfd_create("phizz-code", rustix::fs::MemfdFlags::CLOEXEC)?;
        rustix::fs::ftruncate(&file, length as u64)?;
        let (address, shared) =
            (std::ptr::without_provenance_mut(TEXT.start as usize), MapFlags::SHARED);
        // SAFETY: neither mapping can replace anything.
        let start = unsafe {
            mm::mmap(
                address,
                length,
                ProtFlags::READ | ProtFlags::EXEC,
                shared | MapFlags::FIXED_NOREPLACE,
                &file,
                0,
            )?;
            mm::mmap(
                std::ptr::null_mut(),
                length,
                ProtFlags::READ | ProtFlags::WRITE,
                shared,
                &file,
                0,
            )?
        };
        Ok(Region { start: start.cast(), length })
    }

    pub(super) fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is never removed, and generated code does not run while the
        // executor, which has one thread, holds this borrow.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.length) }
    }
}
