//! Live ranges with holes, for variables that may be assigned many times. Coalescing and the
//! priority-based register allocator rely on them.
//!
//! The caller walks its own code and reports what is read and written at each point, so this serves
//! both the IR and the machine form. That settles each variable that no block reads before writing it.
//! The others are then followed backward from such reads to their writes.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use phizz_ir::{Block, Cfg, side_table};
use smallvec::SmallVec;

use super::{Groups, Worklist};

/// The points at which a variable is live, or is written.
#[derive(Clone, Debug, Default)]
pub struct LiveRange(SmallVec<[Range<u32>; 2]>);

impl LiveRange {
    /// The pieces of the range, which are sorted and disjoint.
    pub fn pieces(&self) -> &[Range<u32>] {
        &self.0
    }

    #[inline]
    pub fn overlaps(&self, other: &LiveRange) -> bool {
        let (short, long) =
            if self.0.len() < other.0.len() { (self, other) } else { (other, self) };
        short.0.iter().any(|piece| {
            let next = long.0.partition_point(|theirs| theirs.end <= piece.start);
            long.0.get(next).is_some_and(|theirs| theirs.start < piece.end)
        })
    }

    pub fn absorb(&mut self, other: &LiveRange) {
        self.merge(other.0.iter().cloned());
    }

    /// Adds `pieces`, which are sorted.
    fn merge(&mut self, pieces: impl Iterator<Item = Range<u32>>) {
        let old = std::mem::take(&mut self.0);
        let mut old = old.iter().cloned().peekable();
        for piece in pieces {
            while let Some(earlier) = old.next_if(|own| own.start < piece.start) {
                self.append(earlier);
            }
            self.append(piece);
        }
        old.for_each(|later| self.append(later));
    }

    /// Adds a piece that starts no earlier than any other.
    #[inline]
    fn append(&mut self, piece: Range<u32>) {
        match self.0.last_mut() {
            Some(last) if piece.start <= last.end => last.end = last.end.max(piece.end),
            _ => self.0.push(piece),
        }
    }
}

#[derive(Default)]
struct Variable {
    range: LiveRange,
    /// Whether some block reads it before writing it, and `range` does not yet cover the paths to there.
    is_exposed: bool,
}

/// What the search for paths needs to know of a variable.
#[derive(Clone, Copy)]
enum Event {
    /// The block reads it before writing it.
    Exposed(Block),
    /// The block with this rank writes it.
    Written { rank: u32, point: u32 },
}

/// Numbers the points of a function as the caller walks it, and records the reads and writes at each.
pub struct Liveness<'a> {
    cfg: &'a Cfg,
    block: Block,
    /// The first point of `block`.
    start: u32,
    point: u32,
    /// Where each block comes in the walk.
    ranks: SecondaryMap<Block, Option<usize>>,
    /// The points of each block, by rank.
    spans: Vec<Range<u32>>,
    variables: Vec<Variable>,
    events: Vec<(u32, Event)>,
    /// The variables that the present point writes. They wait here for the point's reads.
    writes: Vec<usize>,
}

impl<'a> Liveness<'a> {
    pub fn new(cfg: &'a Cfg) -> Liveness<'a> {
        Liveness::with_capacity(cfg, 0)
    }

    /// Makes room for `count` variables.
    pub fn with_capacity(cfg: &'a Cfg, count: usize) -> Liveness<'a> {
        Liveness {
            cfg,
            block: cfg.entry(),
            start: 0,
            point: 0,
            ranks: side_table(cfg.block_capacity()),
            spans: Vec::with_capacity(cfg.blocks().len()),
            variables: std::iter::repeat_with(Variable::default).take(count).collect(),
            events: Vec::with_capacity(2 * count),
            writes: Vec::new(),
        }
    }

    /// Moves to the first point of `block`. Every block is entered once.
    pub fn enter(&mut self, block: Block) {
        self.leave();
        (self.block, self.start) = (block, self.point);
        self.ranks[block] = Some(self.spans.len());
        self.spans.push(self.start..self.start);
    }

    fn leave(&mut self) {
        let end = self.advance();
        if let Some(span) = self.spans.last_mut() {
            span.end = end;
        }
    }

    /// Moves to the next point, and returns it.
    #[inline]
    pub fn advance(&mut self) -> u32 {
        let point = self.point;
        while let Some(variable) = self.writes.pop() {
            self.variable(variable).range.append(point..point + 1);
            let rank = self.spans.len() as u32 - 1;
            self.events.push((variable as u32, Event::Written { rank, point }));
        }
        self.point += 1;
        self.point
    }

    /// Records a read at the current point. Reads come before the writes of the same point, and a
    /// variable that is read there overlaps one that is written there.
    #[inline]
    pub fn read(&mut self, variable: usize) {
        let (start, end) = (self.start, self.point + 1);
        let Variable { range, is_exposed } = self.variable(variable);
        match range.0.last_mut() {
            Some(last) if last.end > start => last.end = end,
            _ => {
                range.append(start..end);
                *is_exposed = true;
                self.events.push((variable as u32, Event::Exposed(self.block)));
            }
        }
    }

    #[inline]
    pub fn write(&mut self, variable: usize) {
        self.writes.push(variable);
    }

    #[inline]
    fn variable(&mut self, variable: usize) -> &mut Variable {
        if variable >= self.variables.len() {
            self.variables.resize_with(variable + 1, Variable::default);
        }
        &mut self.variables[variable]
    }

    /// Ends the walk, which has met only variables below `count`.
    pub fn finish(mut self, count: usize) -> LiveRanges<'a> {
        self.leave();
        self.variables.resize_with(count, Variable::default);
        LiveRanges {
            cfg: self.cfg,
            last_writes: vec![None; self.spans.len()],
            live_out: Worklist::new(self.spans.len()),
            pending: Vec::new(),
            ranks: self.ranks,
            spans: self.spans,
            variables: self.variables,
            events: Groups::of(count, &self.events),
        }
    }

    /// The range of each variable below `count`.
    pub fn ranges(self, count: usize) -> Vec<LiveRange> {
        let mut ranges = self.finish(count);
        (0..count).for_each(|variable| _ = ranges.of(variable));
        ranges.variables.into_iter().map(|variable| variable.range).collect()
    }
}

/// The live range of each variable, which is completed when it is first asked for.
pub struct LiveRanges<'a> {
    cfg: &'a Cfg,
    ranks: SecondaryMap<Block, Option<usize>>,
    spans: Vec<Range<u32>>,
    variables: Vec<Variable>,
    events: Groups<Event>,
    /// By rank, the point of a block's last write. It is stamped with its variable, so it never needs clearing.
    last_writes: Vec<Option<(u32, u32)>>,
    /// The ranks of the blocks at whose ends the present variable is live.
    live_out: Worklist,
    /// The blocks that it is live into, and whose predecessors are still to be seen.
    pending: Vec<Block>,
}

impl LiveRanges<'_> {
    #[inline]
    pub fn of(&mut self, variable: usize) -> &LiveRange {
        if std::mem::take(&mut self.variables[variable].is_exposed) {
            self.follow_paths(variable as u32);
        }
        &self.variables[variable].range
    }

    fn follow_paths(&mut self, variable: u32) {
        for &event in &self.events[variable as usize] {
            match event {
                Event::Exposed(block) => self.pending.push(block),
                Event::Written { rank, point } => {
                    self.last_writes[rank as usize] = Some((variable, point))
                }
            }
        }
        let last_write = |rank: usize| {
            self.last_writes[rank].filter(|&(of, _)| of == variable).map(|(_, point)| point)
        };
        while let Some(block) = self.pending.pop() {
            for predecessor in self.cfg.predecessors(block) {
                if let Some(rank) = self.ranks[predecessor]
                    && !self.live_out.contains(rank)
                {
                    self.live_out.insert(rank);
                    if last_write(rank).is_none() {
                        self.pending.push(predecessor);
                    }
                }
            }
        }
        let piece =
            |rank: usize| last_write(rank).unwrap_or(self.spans[rank].start)..self.spans[rank].end;
        let pieces = std::iter::from_fn(|| self.live_out.pop()).map(piece);
        self.variables[variable as usize].range.merge(pieces);
    }
}
