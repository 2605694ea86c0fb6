//! Live ranges with holes, for variables that may be assigned many times. Coalescing and the
//! priority-based register allocator rely on them.
//!
//! The caller walks its own code and reports what is read and written at each point, so this serves
//! both the IR and the machine form. Each variable is then followed backward from its reads to its
//! writes.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use phizz_ir::{Block, Cfg, side_table};
use smallvec::SmallVec;

/// The points at which a variable is live, or is written.
#[derive(Clone, Debug, Default)]
pub struct LiveRange(SmallVec<[Range<u32>; 2]>);

impl LiveRange {
    /// The pieces of the range, which are sorted and disjoint.
    pub fn pieces(&self) -> &[Range<u32>] {
        &self.0
    }

    pub fn overlaps(&self, other: &LiveRange) -> bool {
        let (short, long) =
            if self.0.len() < other.0.len() { (self, other) } else { (other, self) };
        short.0.iter().any(|piece| {
            let next = long.0.partition_point(|theirs| theirs.end <= piece.start);
            long.0.get(next).is_some_and(|theirs| theirs.start < piece.end)
        })
    }

    pub fn absorb(&mut self, other: &LiveRange) {
        self.0.extend(other.0.iter().cloned());
        self.normalize();
    }

    fn normalize(&mut self) {
        self.0.sort_unstable_by_key(|piece| piece.start);
        self.0.dedup_by(|next, last| {
            let touches = next.start <= last.end;
            if touches {
                last.end = last.end.max(next.end);
            }
            touches
        });
    }
}

#[derive(Clone, Copy)]
struct Event {
    variable: u32,
    point: u32,
    is_write: bool,
    block: Block,
}

/// Numbers the points of a function as the caller walks it, and records the reads and writes at each.
pub struct Liveness<'a> {
    cfg: &'a Cfg,
    block: Block,
    point: u32,
    spans: SecondaryMap<Block, Range<u32>>,
    events: Vec<Event>,
    /// Where in `events` the writes of the present point start.
    first_write: usize,
}

impl<'a> Liveness<'a> {
    pub fn new(cfg: &'a Cfg) -> Liveness<'a> {
        let spans = side_table(cfg.block_capacity());
        Liveness {
            cfg,
            block: cfg.entry(),
            point: 0,
            spans,
            events: Vec::with_capacity(16 * cfg.blocks().len()),
            first_write: 0,
        }
    }

    /// Moves to the first point of `block`. Every block is entered once.
    pub fn enter(&mut self, block: Block) {
        self.block = block;
        self.spans[block].start = self.point + 1;
        self.advance();
    }

    /// Moves to the next point, and returns it.
    pub fn advance(&mut self) -> u32 {
        (self.point, self.first_write) = (self.point + 1, self.events.len());
        self.spans[self.block].end = self.point + 1;
        self.point
    }

    /// Records a read at the current point. Reads come before the writes of the same point, and a
    /// variable that is read there overlaps one that is written there.
    pub fn read(&mut self, variable: usize) {
        self.note(variable, false);
    }

    pub fn write(&mut self, variable: usize) {
        self.note(variable, true);
    }

    fn note(&mut self, variable: usize, is_write: bool) {
        let (point, block) = (self.point, self.block);
        self.events.push(Event { variable: variable as u32, point, is_write, block });
        // Swapping a read with the first write of its point keeps the reads first.
        if !is_write {
            let last = self.events.len() - 1;
            self.events.swap(self.first_write, last);
            self.first_write += 1;
        }
    }

    /// A counting sort, which keeps each variable's events in the order of the walk.
    fn events_by_variable(&self, count: usize) -> Vec<Event> {
        let (mut ends, mut sorted) = (vec![0; count], self.events.clone());
        self.events.iter().for_each(|event| ends[event.variable as usize] += 1);
        (1..count).for_each(|variable| ends[variable] += ends[variable - 1]);
        for &event in self.events.iter().rev() {
            ends[event.variable as usize] -= 1;
            sorted[ends[event.variable as usize]] = event;
        }
        sorted
    }

    /// The range of each variable below `count`.
    pub fn ranges(self, count: usize) -> Vec<LiveRange> {
        let mut ranges = vec![LiveRange::default(); count];
        // Entries in both tables are stamped with their variable, so neither needs clearing between
        // variables.
        let mut last_write: SecondaryMap<Block, Option<(u32, u32)>> =
            side_table(self.cfg.block_capacity());
        let mut live_in: SecondaryMap<Block, Option<u32>> = side_table(self.cfg.block_capacity());
        let mut pending = Vec::new();
        for events in self.events_by_variable(count).chunk_by(|a, b| a.variable == b.variable) {
            let variable = events[0].variable;
            let pieces = &mut ranges[variable as usize].0;
            let mut previous = None;
            for &Event { point, is_write, block, .. } in events {
                match pieces.last_mut() {
                    _ if is_write => {
                        pieces.push(point..point + 1);
                        last_write[block] = Some((variable, point));
                    }
                    Some(open) if previous == Some(block) => open.end = point + 1,
                    _ => {
                        pieces.push(self.spans[block].start..point + 1);
                        pending.push(block);
                    }
                }
                previous = Some(block);
            }
            while let Some(block) = pending.pop() {
                if live_in[block].replace(variable) == Some(variable) {
                    continue;
                }
                for predecessor in self.cfg.predecessors(block) {
                    let span = &self.spans[predecessor];
                    let write = last_write[predecessor].filter(|&(of, _)| of == variable);
                    let start = write.map_or(span.start, |(_, point)| point);
                    match pieces.last_mut() {
                        Some(next) if next.start == span.end => next.start = start,
                        _ => pieces.push(start..span.end),
                    }
                    pending.extend(write.is_none().then_some(predecessor));
                }
            }
            ranges[variable as usize].normalize();
        }
        ranges
    }
}
