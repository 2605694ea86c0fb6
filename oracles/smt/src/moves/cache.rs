//! Caches proofs of move sequences by their shape.
//!
//! Moves and steps that have no location in common cannot affect each other, so a sequence is right
//! if each of its connected parts is. A proof also does not depend on which registers, slots and
//! constants are used, only on which of them are the same. So each part is proved with its operands
//! renamed in order of appearance. A constant is treated as one more register, which covers every
//! value that it could have.

use std::hash::{Hash, Hasher};

use phizz_ir::moves::{Conflict, Location, Move, Sequence, Source, Step, Width};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::{MoveVerdict, prove};
use crate::Budget;

/// How many shapes are kept, at about 150 bytes each.
const CAPACITY: usize = 100_000;
const SLOT: i32 = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    Want,
    Scratch,
    Mov,
    Xor,
    Swap,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Register,
    Slot,
    Vector,
}

/// A register, slot or constant: its number in order of appearance, and its kind.
type Name = (u8, Kind);

/// One wanted move, scratch location or step.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Item {
    role: Role,
    width: Width,
    operands: [Name; 2],
}

/// Hashes an item as one word, since hashing is most of the cost of a lookup.
impl Hash for Item {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let Item { role, width, operands: [(to, to_kind), (from, from_kind)] } = *self;
        state.write_u64(u64::from_le_bytes([
            role as u8,
            width as u8,
            to,
            to_kind as u8,
            from,
            from_kind as u8,
            0,
            0,
        ]));
    }
}

type Shape = SmallVec<[Item; 16]>;

/// Proves sequences with a cache. Its verdicts are the same as those of [`prove`].
#[derive(Default)]
pub struct MoveProver {
    proved: FxHashSet<Box<[Item]>>,
}

impl MoveProver {
    pub fn prove(&mut self, sequence: &Sequence) -> Result<MoveVerdict, Conflict> {
        // Most sequences are short and have one part, so look the whole shape up before splitting it.
        let is_proved = |shape: Shape| {
            self.proved.contains(&*shape) || parts(&shape).all(|part| self.is_proved(&part))
        };
        if shape_of(sequence).is_some_and(is_proved) {
            return Ok(MoveVerdict::Proved);
        }
        prove(sequence, Budget::DEFAULT)
    }

    fn is_proved(&mut self, shape: &[Item]) -> bool {
        if self.proved.contains(shape) {
            return true;
        }
        if self.proved.len() == CAPACITY {
            self.proved.clear();
        }
        prove(&sequence_of(shape), Budget::DEFAULT) == Ok(MoveVerdict::Proved)
            && self.proved.insert(shape.into())
    }
}

/// The position of `name` in `seen`, where it is added if it is new.
fn number<T: PartialEq>(seen: &mut SmallVec<[T; 32]>, name: T) -> usize {
    seen.iter().position(|other| *other == name).unwrap_or_else(|| {
        seen.push(name);
        seen.len() - 1
    })
}

/// The shape of `sequence`, or `None` if its slots might overlap, as those of 128-bit moves do, or if
/// it has too many names.
fn shape_of(sequence: &Sequence) -> Option<Shape> {
    let wanted = sequence.want.iter().map(|&wanted| (Role::Want, wanted));
    let scratch =
        sequence.scratch.iter().map(|&scratch| (Role::Scratch, Move::new(scratch, scratch)));
    let steps = sequence.steps.iter().map(|&step| match step {
        Step::Mov(operands) => (Role::Mov, operands),
        Step::Xor(operands) => (Role::Xor, operands),
        Step::Swap(..) => (Role::Swap, step.operands()),
    });
    let mut seen = SmallVec::new();
    let mut name = |source: Source| {
        let kind = match source {
            Source::Location(Location::Stack(offset)) => {
                (offset % SLOT == 0 && offset.checked_add(SLOT).is_some()).then_some(Kind::Slot)?
            }
            Source::Location(Location::Vector(_)) => Kind::Vector,
            _ => Kind::Register,
        };
        Some((u8::try_from(number(&mut seen, source)).ok()?, kind))
    };
    let item = |(role, Move { to, from, width })| {
        let operands = [name(to.into())?, name(from)?];
        (width < Width::W128).then_some(Item { role, width, operands })
    };
    let mut shape = Shape::new();
    wanted
        .chain(scratch)
        .chain(steps)
        .map(item)
        .try_for_each(|item| item.map(|item| shape.push(item)))?;
    Some(shape)
}

/// The connected parts of `shape`, each numbered afresh.
fn parts(shape: &[Item]) -> impl Iterator<Item = Shape> {
    // Each part is identified by the lowest name in it.
    let names =
        shape.iter().flat_map(|item| item.operands).map(|(number, _)| number).max().unwrap_or(0);
    let mut part_of: SmallVec<[u8; 32]> = (0..=names).collect();
    for item in shape {
        let [a, b] = item.operands.map(|(number, _)| part_of[usize::from(number)]);
        part_of.iter_mut().filter(|part| **part == a.max(b)).for_each(|part| *part = a.min(b));
    }
    (0..=names).filter_map(move |part| {
        (part_of[usize::from(part)] == part).then_some(())?;
        let mut seen = SmallVec::new();
        let members = shape.iter().filter(|item| part_of[usize::from(item.operands[0].0)] == part);
        Some(
            members
                .map(|&item| Item {
                    operands: item.operands.map(|(old, kind)| (number(&mut seen, old) as u8, kind)),
                    ..item
                })
                .collect(),
        )
    })
}

fn sequence_of(shape: &[Item]) -> Sequence {
    let mut sequence = Sequence::default();
    for &Item { role, width, operands } in shape {
        let [to, from] = operands.map(|(number, kind)| match kind {
            Kind::Register => Location::Register(number.into()),
            Kind::Slot => Location::Stack(i32::from(number) * SLOT),
            Kind::Vector => Location::Vector(number.into()),
        });
        let operands = Move { to, from: from.into(), width };
        match role {
            Role::Want => sequence.want.push(operands),
            Role::Scratch => sequence.scratch.push(to),
            Role::Mov => sequence.steps.push(Step::Mov(operands)),
            Role::Xor => sequence.steps.push(Step::Xor(operands)),
            Role::Swap => sequence.steps.push(Step::Swap(to, from, width)),
        }
    }
    sequence
}
