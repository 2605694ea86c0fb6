//! Maps the executor's memory at the fixed addresses of the layout.

use std::io;
use std::ops::Range;

use rustix::mm::{self, MapFlags, ProtFlags};

use crate::layout::TEXT;

/// A mapping that generated code may write to, so Rust borrows it only while that code is not running.
pub(super) struct Region {
    start: *mut u8,
    length: usize,
}

impl Region {
    /// Pages are committed only when touched. The mapping is shared so that it does not count
    /// towards the worker's memory limit.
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

    /// Maps [`TEXT`] as executable, and returns a second, writable view of it at another address.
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
