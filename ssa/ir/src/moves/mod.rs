//! Represents a parallel move, and a sequence of steps that claims to carry it out.
//!
//! A parallel move such as `a=b b=a` reads all of its sources before it writes any destination. This
//! module is independent of the rest of the IR. `docs/proofs.md` describes the text format.
//!
//! Registers have 64 bits, and are written as on x86-64: a 32-bit write clears the upper half, and a
//! narrower one leaves the other bits alone. The stack is little-endian bytes, so slots may overlap.

mod names;
mod text;

use std::fmt;

pub use text::MoveFile;

/// Where a value can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    /// The whole register with this number. Different numbers share no bits, so `rax` and `eax` are
    /// one number, and a move's [`Width`] tells them apart.
    Register(u32),
    /// The stack, from this byte offset up.
    Stack(i32),
}

/// What a move reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Location(Location),
    /// A constant, of which the move uses as many low bits as its width.
    Constant(u64),
}

/// How many bits a move carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Width {
    W8 = 8,
    W16 = 16,
    W32 = 32,
    W64 = 64,
}

/// The low `width` bits of `from`, going to `to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Move {
    pub to: Location,
    pub from: Source,
    pub width: Width,
}

/// One instruction of a sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Mov(Move),
    /// `to ^= from`.
    Xor(Move),
    /// Exchanges two locations. If they overlap, the second is written last.
    Swap(Location, Location, Width),
}

/// A parallel move, and the steps that a resolver chose for it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sequence {
    /// The moves that should happen at once. A register's bits above a move's width may end as anything.
    pub want: Vec<Move>,
    /// Registers and 8-byte slots that may end as anything. Everything else must keep its value.
    pub scratch: Vec<Location>,
    pub steps: Vec<Step>,
}

/// Why a [`Sequence`] asks for something that makes no sense. The numbers are indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Conflict {
    #[error("wanted moves {0} and {1} write the same location")]
    TwoSources(usize, usize),
    #[error("scratch location {0} is also the destination of wanted move {1}")]
    ScratchIsDestination(usize, usize),
    #[error("the slot at offset {0} runs past the end of the stack")]
    SlotPastTheEnd(i32),
}

impl Width {
    pub const ALL: [Width; 4] = [Width::W8, Width::W16, Width::W32, Width::W64];

    pub fn bits(self) -> u32 {
        self as u32
    }

    pub fn bytes(self) -> u32 {
        self.bits() / 8
    }

    /// A mask of this many low bits.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }
}

impl Location {
    /// Whether `width` bits at this location overlap `other_width` bits at `other`.
    pub fn overlaps(self, width: Width, other: Location, other_width: Width) -> bool {
        match (self, other) {
            (Location::Stack(a), Location::Stack(b)) => {
                let distance = i64::from(b) - i64::from(a);
                -i64::from(other_width.bytes()) < distance && distance < width.bytes().into()
            }
            _ => self == other,
        }
    }
}

impl From<Location> for Source {
    fn from(location: Location) -> Source {
        Source::Location(location)
    }
}

impl Move {
    /// A move of all 64 bits.
    pub fn new(to: Location, from: impl Into<Source>) -> Move {
        Move { to, from: from.into(), width: Width::W64 }
    }
}

impl Step {
    /// The destination, the other operand and the width.
    pub fn operands(self) -> Move {
        match self {
            Step::Mov(operands) | Step::Xor(operands) => operands,
            Step::Swap(to, other, width) => Move { to, from: other.into(), width },
        }
    }
}

/// What a location is for: an index into [`Sequence::want`] or [`Sequence::scratch`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Job {
    Wanted(usize),
    Scratch(usize),
}

impl Sequence {
    /// Checks that each slot exists, and that no destination overlaps another or a scratch location.
    pub fn validate(&self) -> Result<(), Conflict> {
        let moves = self.want.iter().copied().chain(self.steps.iter().map(|step| step.operands()));
        let named = moves.flat_map(|step| [step.to.into(), step.from]);
        for source in named.chain(self.scratch.iter().map(|&scratch| scratch.into())) {
            if let Source::Location(Location::Stack(offset)) = source {
                offset.checked_add(8).ok_or(Conflict::SlotPastTheEnd(offset))?;
            }
        }
        // Once the locations are sorted, each can overlap only those right after it.
        let mut jobs: Vec<(Location, Width, Job)> = Vec::new();
        jobs.extend(
            self.want.iter().enumerate().map(|(i, step)| (step.to, step.width, Job::Wanted(i))),
        );
        jobs.extend(
            self.scratch.iter().enumerate().map(|(i, &at)| (at, Width::W64, Job::Scratch(i))),
        );
        jobs.sort_unstable();
        // An exact repeat is not a conflict.
        jobs.dedup_by_key(|&mut (at, width, job)| match job {
            Job::Wanted(index) => (at, width, Some(self.want[index])),
            Job::Scratch(_) => (at, width, None),
        });
        for (index, &(at, width, job)) in jobs.iter().enumerate() {
            let overlapping =
                |(other, other_width, _): &&_| at.overlaps(width, *other, *other_width);
            for &(.., other_job) in jobs[index + 1..].iter().take_while(overlapping) {
                match (job, other_job) {
                    (Job::Wanted(a), Job::Wanted(b)) => {
                        return Err(Conflict::TwoSources(a.min(b), a.max(b)));
                    }
                    (Job::Wanted(wanted), Job::Scratch(scratch))
                    | (Job::Scratch(scratch), Job::Wanted(wanted)) => {
                        return Err(Conflict::ScratchIsDestination(scratch, wanted));
                    }
                    (Job::Scratch(_), Job::Scratch(_)) => {}
                }
            }
        }
        Ok(())
    }
}

/// Writes a move file, in which register 3 is `r3`.
impl fmt::Display for Sequence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        MoveFile::from(self.clone()).fmt(f)
    }
}
