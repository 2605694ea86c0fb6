//! Reads and writes the guest's memory, through the file that the guest maps.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use phizz_ir::Target;

use crate::layout::{SIGNAL_STACK, file_offset, length};
use crate::stub;

pub(crate) struct Memory {
    pub(crate) file: File,
}

impl Memory {
    /// The file is sparse, so only what is touched takes up room.
    pub(crate) fn new(target: Target) -> io::Result<Memory> {
        let file = phizz_process::scratch_file()?;
        file.set_len(file_offset(SIGNAL_STACK.end))?;
        file.write_all_at(&stub::executable(target), 0)?;
        Ok(Memory { file })
    }

    pub(crate) fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length(&range) as usize];
        self.file.read_exact_at(&mut bytes, file_offset(range.start)).map(|()| bytes)
    }

    /// The little-endian number in so many `bytes`.
    pub(crate) fn number(&self, address: u64, bytes: u32) -> io::Result<u128> {
        let mut number = [0; 16];
        self.file.read_exact_at(&mut number[..bytes as usize], file_offset(address))?;
        Ok(u128::from_le_bytes(number))
    }

    pub(crate) fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all_at(bytes, file_offset(address))
    }
}
