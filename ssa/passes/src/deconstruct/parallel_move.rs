//! Turns a parallel move, whose moves all happen at once, into a sequence of single steps.
//!
//! Each location is written at most once, so the location transfer graph consists of trees, and of
//! simple cycles with trees hanging from them. A move is safe once no other move still needs its
//! destination, which orders the trees. Only the cycles then remain, such as `a=b b=a`, and the
//! strategies differ in how they break them. Two stack slots are assumed to be either identical or
//! disjoint.
//!
//! Both classes of register are resolved together, because a slot that holds a float before the move may
//! hold an integer after it, and so one cycle can pass through both.

use std::borrow::Cow;

use phizz_ir::moves::{Location, Move, Sequence, Source, Step, Width};
use smallvec::SmallVec;

use super::spare::{Spare, Temporaries};
use crate::plant::{Bug, planted};

/// A way to order a parallel move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Every source goes to a temporary of its own, and from there to its destination.
    Temporaries,
    /// One temporary breaks each cycle, unless one of the cycle's values has already been copied
    /// elsewhere. This takes the fewest moves possible.
    OneTemporary,
    /// Like `OneTemporary`, but the temporary is on the stack even if a register is free.
    StackTemporary,
    Swaps,
    /// Each swap is three exclusive ors.
    XorSwaps,
}

impl Strategy {
    pub const ALL: [Strategy; 5] = {
        use Strategy::*;
        [Temporaries, OneTemporary, StackTemporary, Swaps, XorSwaps]
    };

    pub fn name(self) -> &'static str {
        ["temporaries", "one-temporary", "stack-temporary", "swaps", "xor-swaps"][self as usize]
    }

    /// The most spare slots that this many moves can need, including one for saving a borrowed
    /// register.
    pub fn slots_needed(self, moves: usize) -> usize {
        1 + if self == Strategy::Temporaries { moves } else { 1 }
    }
}

/// Returns steps that have the effect of doing all of `want` at once, where no move has more than
/// 64 bits. No step has two operands on the stack, stores a constant that does not fit in 32 bits, or
/// puts any constant but zero straight into a vector register.
pub fn resolve(want: &[Move], strategy: Strategy, spare: &Spare<'_>) -> Sequence {
    let is_idle = |wanted: &Move| wanted.from == wanted.to.into();
    let mut moves = Cow::Borrowed(want);
    if want.iter().any(is_idle) {
        moves.to_mut().retain(|wanted| !is_idle(wanted));
    }
    let mut resolver = Resolver {
        strategy,
        temporaries: Temporaries::new(spare, &moves),
        cycle_breaker: None,
        steps: Vec::with_capacity(2 * moves.len()),
    };
    if strategy == Strategy::Temporaries {
        resolver.through_temporaries(&moves);
    } else if let [only] = moves[..] {
        resolver.steps.push(Step::Mov(only));
    } else {
        resolver.in_post_order(&moves);
    }
    let steps = resolver.temporaries.legalize(resolver.steps);
    Sequence { want: want.to_vec(), scratch: spare.used_by(&steps), steps }
}

struct Resolver<'a> {
    strategy: Strategy,
    temporaries: Temporaries<'a>,
    /// The one temporary, once some cycle has needed it.
    cycle_breaker: Option<Location>,
    steps: Vec<Step>,
}

/// A move, as the node of its destination in the location transfer graph.
#[derive(Clone, Default)]
struct Node {
    /// The move that overwrites this one's source.
    parent: Option<usize>,
    /// How many moves still have to read this one's destination.
    readers: usize,
    /// The widest finished move that has read this one's destination, and so holds a copy of its old
    /// value.
    copy: Option<Move>,
    is_done: bool,
}

impl Resolver<'_> {
    fn through_temporaries(&mut self, moves: &[Move]) {
        let mut onward: Vec<Step> = Vec::with_capacity(moves.len());
        for mut step in moves.iter().copied() {
            if let Source::Location(_) = step.from {
                let temporary = self.temporaries.take(step);
                self.steps.push(Step::Mov(Move { to: temporary, ..step }));
                step.from = temporary.into();
            }
            onward.push(Step::Mov(step));
        }
        self.steps.append(&mut onward);
    }

    fn in_post_order(&mut self, moves: &[Move]) {
        let mut nodes = transfer_graph(moves);
        for leaf in 0..moves.len() {
            let mut next = Some(leaf);
            while let Some(index) = next.filter(|&i| {
                !nodes[i].is_done && (nodes[i].readers == 0 || planted(Bug::MovesInOrder))
            }) {
                self.steps.push(Step::Mov(moves[index]));
                nodes[index].is_done = true;
                next = nodes[index].parent;
                if let Some(parent) = next.map(|parent| &mut nodes[parent]) {
                    parent.readers -= 1;
                    let copies = parent.copy.into_iter().chain([moves[index]]);
                    parent.copy = copies.max_by_key(|copy| copy.width);
                }
            }
        }
        let mut cycle: SmallVec<[(Move, Option<Move>); 8]> = SmallVec::new();
        for mut index in 0..moves.len() {
            cycle.clear();
            while !std::mem::replace(&mut nodes[index].is_done, true) {
                cycle.push((moves[index], nodes[index].copy));
                index = nodes[index].parent.expect("only cycles remain");
            }
            if !cycle.is_empty() && !self.try_swaps(&cycle) {
                self.rotate(&mut cycle);
            }
        }
    }

    /// Breaks a cycle with a temporary or an existing copy. Each move of `cycle` reads the next one's
    /// destination.
    fn rotate(&mut self, cycle: &mut [(Move, Option<Move>)]) {
        let last = cycle.len() - 1;
        let reader = |index: usize| cycle[index.checked_sub(1).unwrap_or(last)].0;
        let copied = (0..cycle.len()).find_map(|index| {
            let is_whole =
                |copy: &Move| copy.width >= reader(index).width || planted(Bug::NarrowStandIn);
            let copy = cycle[index].1.filter(is_whole)?;
            can_park(copy.to, reader(index)).then_some((index, copy.to))
        });
        let (first, parked) = copied.unwrap_or_else(|| {
            self.cycle_breaker.take_if(|&mut place| !can_park(place, reader(0)));
            let to = *self.cycle_breaker.get_or_insert_with(|| match self.strategy {
                Strategy::StackTemporary => self.temporaries.take_slot(),
                _ => self.temporaries.take(reader(0)),
            });
            self.steps.push(Step::Mov(Move { to, ..reader(0) }));
            (0, to)
        });
        cycle.rotate_left(first);
        cycle[last].0.from = parked.into();
        self.steps.extend(cycle.iter().map(|&(step, _)| Step::Mov(step)));
    }

    /// Resolves a cycle by swaps, if the strategy asks for them, and returns whether it did. Every swap
    /// is as wide as the widest value, so it gives up if that would overrun a narrower slot. A vector
    /// register has no exchange instruction, and its exclusive or takes only another such register.
    fn try_swaps(&mut self, cycle: &[(Move, Option<Move>)]) -> bool {
        let moves = cycle.iter().map(|&(step, _)| step);
        let width = moves.clone().map(|step| step.width).max().unwrap_or(Width::W64);
        let overruns = |step: Move| {
            matches!(step.to, Location::Stack(_))
                && step.width < width
                && !planted(Bug::SwapOverrun)
        };
        let vectors = moves.clone().filter(|step| matches!(step.to, Location::Vector(_))).count();
        let has_instructions = match self.strategy {
            Strategy::Swaps => vectors == 0,
            Strategy::XorSwaps => vectors == 0 || vectors == cycle.len(),
            _ => false,
        };
        if !has_instructions || moves.clone().any(overruns) {
            return false;
        }
        for (a, b) in moves.clone().map(|step| step.to).zip(moves.skip(1).map(|step| step.to)) {
            let xor =
                |(to, from): (Location, Location)| Step::Xor(Move { to, from: from.into(), width });
            if self.strategy == Strategy::Swaps {
                self.steps.push(Step::Swap(a, b, width));
            } else {
                self.steps.extend([(a, b), (b, a), (a, b)].map(xor));
            }
        }
        true
    }
}

/// Whether the value that `step` moves can wait in `place`. No move of a vector register is narrower than
/// 32 bits.
fn can_park(place: Location, step: Move) -> bool {
    step.width >= Width::W32 || !matches!(place, Location::Vector(_))
}

fn transfer_graph(moves: &[Move]) -> Vec<Node> {
    let mut writers: Vec<(Location, usize)> = moves.iter().map(|step| step.to).zip(0..).collect();
    writers.sort_unstable();
    let mut nodes = vec![Node::default(); moves.len()];
    for (index, step) in moves.iter().enumerate() {
        if let Source::Location(from) = step.from
            && let Ok(found) = writers.binary_search_by_key(&from, |&(to, _)| to)
            && !(planted(Bug::ClassesResolvedApart)
                && step.is_vector() != moves[writers[found].1].is_vector())
        {
            nodes[index].parent = Some(writers[found].1);
            nodes[writers[found].1].readers += 1;
        }
    }
    nodes
}
