//! Represents a parallel move, and a sequence of steps that claims to carry it out.
//!
//! A parallel move such as `a=b b=a` reads all of its sources before it writes any destination. This
//! module is independent of the rest of the IR. `docs/proofs.md` describes the text format.
//!
//! General registers have 64 bits, and vector registers have 128. Both are written as on x86-64: a write of
//! 32 bits or more clears the bits above it, and a narrower one leaves them alone. The stack is
//! little-endian bytes, so slots may overlap.

mod names;
mod text;

use std::fmt;

pub use text::MoveFile;

/// Where a value can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    /// The whole general register with this number. Different numbers share no bits, so `rax` and `eax` are
    /// one number, and a move's [`Width`] tells them apart.
    Register(u32),
    /// The stack, from this byte offset up.
    Stack(i32),
    /// The vector register with this number, such as `xmm3`. It shares no bits with a general register.
    Vector(u32),
}

/// What a move reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Location(Location),
    /// A constant, of which the move uses as many low bits as its width. Any above the 64th are zeros.
    Constant(u64),
}

/// How many bits a move carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Width {
    W8 = 8,
    W16 = 16,
    W32 = 32,
    W64 = 64,
    /// A general register keeps only the low half of such a move, and gives zeros for the other.
    W128 = 128,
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
    /// Registers and 8-byte slots that may end as anything. Everything else must keep its value, but
    /// the upper halves of vector registers count only if some move or step has 128 bits.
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
    #[error("wanted move {0} has 128 bits, and a general register holds only 64")]
    TooWide(usize),
}

impl Width {
    pub const ALL: [Width; 5] = [Width::W8, Width::W16, Width::W32, Width::W64, Width::W128];
    /// The widths that a general register holds.
    pub const SCALAR: [Width; 4] = [Width::W8, Width::W16, Width::W32, Width::W64];

    pub fn bits(self) -> u32 {
        self as u32
    }

    pub fn bytes(self) -> u32 {
        self.bits() / 8
    }

    /// A mask of the low bits of a constant that a move of this width uses.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.min(Width::W64).bits())
    }
}

impl Location {
    /// How many bits a register holds, or `None` for the stack.
    pub fn capacity(self) -> Option<Width> {
        match self {
            Location::Register(_) => Some(Width::W64),
            Location::Vector(_) => Some(Width::W128),
            Location::Stack(_) => None,
        }
    }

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
    /// A move of 64 bits.
    pub fn new(to: Location, from: impl Into<Source>) -> Move {
        Move { to, from: from.into(), width: Width::W64 }
    }

    /// The destination, and then the source unless it is a constant.
    #[inline]
    pub fn locations(self) -> impl Iterator<Item = Location> {
        let from = if let Source::Location(from) = self.from { Some(from) } else { None };
        [self.to].into_iter().chain(from)
    }

    /// Whether it reads or writes a vector register.
    #[inline]
    pub fn is_vector(self) -> bool {
        self.locations().any(|location| matches!(location, Location::Vector(_)))
    }
}

impl Step {
    /// The destination, the other operand and the width.
    #[inline]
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
    /// The wanted moves, and then the operands of each step.
    pub fn moves(&self) -> impl Iterator<Item = Move> {
        self.want.iter().copied().chain(self.steps.iter().map(|step| step.operands()))
    }

    /// The width of the widest move or step, but at least 64 bits.
    pub fn widest(&self) -> Width {
        self.moves().map(|step| step.width).fold(Width::W64, Width::max)
    }

    /// Checks that each slot exists, that each wanted move fits its registers, and that no destination
    /// overlaps another or a scratch location.
    pub fn validate(&self) -> Result<(), Conflict> {
        let slot_bytes = self.widest().bytes();
        for location in self.moves().flat_map(Move::locations).chain(self.scratch.iter().copied()) {
            if let Location::Stack(offset) = location {
                offset.checked_add_unsigned(slot_bytes).ok_or(Conflict::SlotPastTheEnd(offset))?;
            }
        }
        let is_too_wide = |wanted: &Move| {
            wanted.locations().filter_map(Location::capacity).any(|most| most < wanted.width)
        };
        if let Some(index) = self.want.iter().position(is_too_wide) {
            return Err(Conflict::TooWide(index));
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

/// Writes a move file, in which general register 3 is `r3` and vector register 3 is `xmm3`.
impl fmt::Display for Sequence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        MoveFile::from(self.clone()).fmt(f)
    }
}
