//! Gives Cranelift's JIT a plain buffer to link into. The buffer is never made executable, so it
//! needs no system call.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cranelift_jit::{BranchProtection, JITMemoryKind, JITMemoryProvider};
use cranelift_module::ModuleResult;
use phizz_ir::runtime::MAX_CODE_BYTES;

/// Holds one module's code. Calls within it are relative, so it can run at any address.
pub(super) struct CodeBuffer(Arc<Mutex<Vec<u8>>>);

impl CodeBuffer {
    /// The JIT keeps pointers into the buffer, so it gets all of its capacity now and never moves.
    pub(super) fn new() -> CodeBuffer {
        CodeBuffer(Arc::new(Mutex::new(Vec::with_capacity(MAX_CODE_BYTES))))
    }

    /// Forgets the last module, and returns a handle for the next JIT to own.
    pub(super) fn emptied(&self) -> CodeBuffer {
        self.bytes().clear();
        CodeBuffer(Arc::clone(&self.0))
    }

    pub(super) fn contents(&self) -> Vec<u8> {
        self.bytes().clone()
    }

    pub(super) fn offset_of(&self, pointer: *const u8) -> u32 {
        (pointer.addr() - self.bytes().as_ptr().addr()) as u32
    }

    fn bytes(&self) -> MutexGuard<'_, Vec<u8>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl JITMemoryProvider for CodeBuffer {
    fn allocate(&mut self, size: usize, align: u64, _: JITMemoryKind) -> io::Result<*mut u8> {
        let mut bytes = self.bytes();
        let start = bytes.len().next_multiple_of(align as usize);
        if start + size > bytes.capacity() {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        bytes.resize(start + size, 0);
        Ok(bytes.as_mut_ptr().wrapping_add(start))
    }

    #[expect(unsafe_code, reason = "the trait declares it so; there is nothing to free")]
    unsafe fn free_memory(&mut self) {}

    fn finalize(&mut self, _: BranchProtection) -> ModuleResult<()> {
        Ok(())
    }
}
