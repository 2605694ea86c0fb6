//! Hands out the guest's heap objects, with guard bytes round each. No memory is reused within a call.

use std::ops::Range;

use phizz_ir::runtime::OBJECT_ALIGNMENT;

use crate::layout::{GUARD_BYTE, GUARD_BYTES, HEAP};
use crate::memory::Memory;

/// How much of a new object is filled with junk. The rest is not touched, so it costs no memory.
const JUNK_BYTES: u64 = 1 << 12;
const JUNK_BYTE: u8 = 0xA9;

#[derive(Default)]
pub(crate) struct Heap {
    pub(crate) objects: Vec<Range<u64>>,
    is_freed: Vec<bool>,
}

/// The bytes between the object that ends here and the next.
fn guard_after(end: u64) -> Range<u64> {
    end..end.next_multiple_of(OBJECT_ALIGNMENT.into()) + GUARD_BYTES
}

impl Heap {
    /// Gives `None` if there is no room.
    pub(crate) fn allocate(&mut self, size: u64, memory: &Memory) -> Option<u64> {
        let before = guard_after(self.objects.last().map_or(HEAP.start, |last| last.end));
        let start = before.end;
        if size > (HEAP.end - 2 * GUARD_BYTES).saturating_sub(start) {
            return None;
        }
        for guard in
            self.objects.is_empty().then_some(before).into_iter().chain([guard_after(start + size)])
        {
            memory.write(guard.start, &vec![GUARD_BYTE; guard.count()]);
        }
        memory.write(start, &vec![JUNK_BYTE; size.min(JUNK_BYTES) as usize]);
        self.objects.push(start..start + size);
        self.is_freed.push(false);
        Some(start)
    }

    /// Says whether `address` was that of a live object.
    pub(crate) fn free(&mut self, address: u64) -> bool {
        let found = self.objects.binary_search_by_key(&address, |object| object.start);
        found.is_ok_and(|index| !std::mem::replace(&mut self.is_freed[index], true))
    }

    pub(crate) fn is_intact(&self, memory: &Memory) -> bool {
        let first = self.objects.first().map(|_| HEAP.start);
        let mut ends = first.into_iter().chain(self.objects.iter().map(|object| object.end));
        ends.all(|end| memory.is_guard(guard_after(end)))
    }
}
