//! Keeps a per-thread cache of freed blocks in front of the system's allocator.
//!
//! A case makes thousands of small, short-lived allocations. The fast allocators that crates offer take
//! locks that a fork can leave held, and make system calls that the executor's filter forbids. This one
//! does neither.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr;

/// Cached blocks have sizes that are powers of two in this range. Larger ones go straight to the system.
const SMALLEST: usize = 16;
const LARGEST: usize = 64 << 10;
const CLASSES: usize = (LARGEST / SMALLEST).ilog2() as usize + 1;

/// How many bytes of each size a thread keeps, which is about what a batch of programs frees. They are lost when it ends.
const KEPT_BYTES: usize = 4 << 20;

/// A list of free blocks of one size. Each block starts with the address of the next.
struct Shelf {
    first: Cell<*mut u8>,
    bytes: Cell<usize>,
}

thread_local! {
    static SHELVES: [Shelf; CLASSES] = const { [const { Shelf { first: Cell::new(ptr::null_mut()), bytes: Cell::new(0) } }; CLASSES] };
}

pub struct CachingAllocator;

impl CachingAllocator {
    /// Asks the system's allocator to keep large freed blocks too, up to the limit that it would reach by
    /// itself. Otherwise every stage on a large function takes page faults on fresh tables.
    pub fn keep_large_blocks(&self) {
        crate::host::keep_large_blocks();
    }
}

/// The layout to request from the system, and the index of the shelf for such a block, if it has one.
#[inline]
fn block_for(layout: Layout) -> (Layout, Option<usize>) {
    if layout.size() > LARGEST || layout.align() > SMALLEST {
        return (layout, None);
    }
    let size = layout.size().max(SMALLEST).next_power_of_two();
    (
        Layout::from_size_align(size, SMALLEST).unwrap_or(layout),
        Some((size / SMALLEST).ilog2() as usize),
    )
}

// SAFETY: every block comes from `System` with the layout that `block_for` gives, which covers what was
// asked for, and goes back with the same. A block on a shelf is in use by nobody, and holds a pointer.
unsafe impl GlobalAlloc for CachingAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (block, class) = block_for(layout);
        let cached = class.and_then(|class| {
            SHELVES.with(|shelves| {
                let Shelf { first, bytes } = &shelves[class];
                let taken = ptr::NonNull::new(first.get())?;
                // SAFETY: `dealloc` wrote the link, and nothing has touched the block since.
                first.set(unsafe { taken.cast::<*mut u8>().read() });
                bytes.set(bytes.get() - block.size());
                Some(taken.as_ptr())
            })
        });
        // SAFETY: the block is no smaller than the caller's layout, which is not empty.
        cached.unwrap_or_else(|| unsafe { System.alloc(block) })
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        let (block, class) = block_for(layout);
        SHELVES.with(|shelves| match class.map(|class| &shelves[class]) {
            Some(Shelf { first, bytes }) if bytes.get() < KEPT_BYTES => {
                // SAFETY: the caller gives the block up, and it is large and aligned enough for a link.
                unsafe { pointer.cast::<*mut u8>().write(first.replace(pointer)) };
                bytes.set(bytes.get() + block.size());
            }
            // SAFETY: it came from the system with this layout.
            _ => unsafe { System.dealloc(pointer, block) },
        });
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as for `alloc`, and only the bytes asked for are written. The system's large blocks
        // are zero without being touched.
        unsafe {
            if block_for(layout).1.is_none() {
                return System.alloc_zeroed(layout);
            }
            let pointer = self.alloc(layout);
            if !pointer.is_null() {
                pointer.write_bytes(0, layout.size());
            }
            pointer
        }
    }

    #[inline]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller promises that the new size makes a layout, and that the block is live with
        // the old one. A new block does not overlap it.
        unsafe {
            let wanted = Layout::from_size_align_unchecked(size, layout.align());
            match (block_for(layout).1, block_for(wanted).1) {
                (None, None) => System.realloc(pointer, layout, size),
                (old, new) if old == new => pointer,
                _ => {
                    let moved = self.alloc(wanted);
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(pointer, layout.size().min(size));
                        self.dealloc(pointer, layout);
                    }
                    moved
                }
            }
        }
    }
}
