//! Reads and writes the guest's memory, which is a file that both sides map.

use std::fs::File;
use std::ops::Range;

use phizz_ir::Target;
use vm_memory::{FileOffset, MmapRegion, VolatileMemory, VolatileSlice};

use crate::layout::{GUARD_BYTE, PAGE, SIGNAL_STACK, file_offset, length};
use crate::stub;

pub(crate) struct Memory {
    pub(crate) file: File,
    region: MmapRegion,
}

impl Memory {
    /// The file is sparse, so only what is touched takes up room.
    pub(crate) fn new(target: Target) -> anyhow::Result<Memory> {
        let (file, size) = (phizz_process::scratch_file()?, file_offset(SIGNAL_STACK.end) + PAGE);
        file.set_len(size)?;
        let region = MmapRegion::from_file(FileOffset::new(file.try_clone()?, 0), size as usize)?;
        let memory = Memory { file, region };
        memory.write(0, &stub::executable(target));
        Ok(memory)
    }

    fn slice(&self, address: u64, bytes: usize) -> VolatileSlice<'_> {
        let slice = self.region.get_slice(file_offset(address) as usize, bytes);
        slice.expect("the file covers the whole layout")
    }

    pub(crate) fn read(&self, range: Range<u64>) -> Vec<u8> {
        let mut bytes = vec![0; length(&range) as usize];
        self.slice(range.start, bytes.len()).copy_to(&mut bytes);
        bytes
    }

    /// The little-endian number in so many `bytes`.
    pub(crate) fn number(&self, address: u64, bytes: u32) -> u128 {
        let mut number = [0; 16];
        self.slice(address, bytes as usize).copy_to(&mut number);
        u128::from_le_bytes(number)
    }

    pub(crate) fn is_guard(&self, range: Range<u64>) -> bool {
        self.read(range).iter().all(|&byte| byte == GUARD_BYTE)
    }

    pub(crate) fn write(&self, address: u64, bytes: &[u8]) {
        self.slice(address, bytes.len()).copy_from(bytes);
    }
}
