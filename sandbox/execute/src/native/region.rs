//! The executor's memory, mapped at the addresses that the layout gives.

use std::io;
use std::ops::Range;

use rustix::mm::{self, MapFlags, ProtFlags};

use crate::layout::TEXT;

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
        let file = phizz_process::scratch_file()?;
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
