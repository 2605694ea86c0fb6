//! Implements the services that generated code calls: output, the heap and traps.

use std::io;

use phizz_ir::runtime::{Service, float_text};
use phizz_ir::{Format, TrapKind};

use super::region::Region;
use crate::image::UNSET_BYTE;
use crate::layout::{GUARD_BYTE, GUARD_BYTES, HEAP, is_intact, stride};
use crate::{Exit, Resource};

/// How much of a new heap object is filled with junk. The rest is not touched, so it costs no memory.
const JUNK_BYTES: usize = 1 << 12;

const MAX_OBJECTS: usize = 1 << 24;

pub(super) struct Runtime {
    heap: Region,
    /// The offset and size of each heap object, in order. Memory is not reused within a call.
    objects: Vec<(usize, usize)>,
    freed: Vec<bool>,
    pub(super) output: Vec<u8>,
    max_output: usize,
    /// Why a service ended the call.
    pub(super) exit: Option<Exit>,
}

impl Runtime {
    pub(super) fn new() -> io::Result<Runtime> {
        let heap = Region::map(HEAP)?;
        Ok(Runtime {
            heap,
            objects: Vec::new(),
            freed: Vec::new(),
            output: Vec::new(),
            max_output: 0,
            exit: None,
        })
    }

    pub(super) fn reset(&mut self, max_output: usize) {
        self.objects.clear();
        self.freed.clear();
        self.output.clear();
        self.max_output = max_output;
        self.exit = None;
        self.heap.bytes()[..GUARD_BYTES].fill(GUARD_BYTE);
    }

    /// Runs the service with this index. `stack_pointer` points at the return address.
    pub(super) fn serve(
        &mut self,
        index: usize,
        argument: u64,
        stack_pointer: u64,
    ) -> Result<Option<u64>, Exit> {
        let corrupted = |what: &str| Exit::Corrupted(what.to_owned());
        if stack_pointer % 16 != 8 {
            return Err(corrupted("makes a call with the stack not aligned to 16 bytes"));
        }
        match Service::ALL
            .get(index)
            .ok_or_else(|| corrupted("jumps into the middle of a service"))?
        {
            Service::Output(format) => self.write(*format, argument).map(|()| None),
            Service::Alloc => {
                self.allocate(argument).map(Some).ok_or(Exit::Exhausted(Resource::Heap))
            }
            Service::Free if argument == 0 || self.free(argument) => Ok(None),
            Service::Free => Err(corrupted("frees something that is not a live heap object")),
            Service::Trap => Err(match TrapKind::ALL.get(argument as usize) {
                Some(&kind) => Exit::Trapped(kind),
                None => corrupted("traps with a kind that does not exist"),
            }),
        }
    }

    fn write(&mut self, format: Format, number: u64) -> Result<(), Exit> {
        match format {
            Format::Byte => self.output.push(number as u8),
            Format::Float => self.output.extend(float_text(f64::from_bits(number)).bytes()),
            Format::Line | Format::Decimal => {
                self.output.extend(itoa::Buffer::new().format(number as i64).bytes())
            }
        }
        if format == Format::Line {
            self.output.push(b'\n');
        }
        if self.output.len() <= self.max_output {
            Ok(())
        } else {
            Err(Exit::Exhausted(Resource::Output))
        }
    }

    fn allocate(&mut self, size: u64) -> Option<u64> {
        let start =
            self.objects.last().map_or(GUARD_BYTES, |&(offset, size)| offset + stride(size));
        let size = u32::try_from(size).ok().filter(|_| self.objects.len() < MAX_OBJECTS)? as usize;
        let (object, guard) =
            self.heap.bytes().get_mut(start..start + stride(size))?.split_at_mut(size);
        object[..size.min(JUNK_BYTES)].fill(UNSET_BYTE);
        guard.fill(GUARD_BYTE);
        self.objects.push((start, size));
        self.freed.push(false);
        Some(HEAP.start + start as u64)
    }

    fn free(&mut self, address: u64) -> bool {
        let offset = address.wrapping_sub(HEAP.start) as usize;
        let found = self.objects.binary_search_by_key(&offset, |&(start, _)| start);
        found.is_ok_and(|index| !std::mem::replace(&mut self.freed[index], true))
    }

    pub(super) fn heap_objects(&self) -> Vec<(u64, u64)> {
        self.objects
            .iter()
            .map(|&(offset, size)| (HEAP.start + offset as u64, size as u64))
            .collect()
    }

    pub(super) fn guards_are_intact(&mut self) -> bool {
        let heap = self.heap.bytes();
        let mut guards =
            self.objects.iter().map(|&(offset, size)| &heap[offset + size..offset + stride(size)]);
        is_intact(&heap[..GUARD_BYTES]) && guards.all(is_intact)
    }
}
