//! Picks concrete values where a program leaves them open, as with `freeze` and `undef`.
//!
//! Without a choice, an unknown value stands for every number that it might be, and perhaps for more.
//! That is safe for the original, since it only allows the edit more. An edit in LLVM IR is instead run
//! with concrete choices, so that whatever it is seen to do is something that it really may do.

use phizz_ir::{Binary, Conversion, Derived, Flags, Op, Operation, Type, Unary};

use crate::Uncertainty;
use crate::unknown::Val;

#[derive(Clone, Copy)]
pub(crate) enum Choice {
    Bits(u128),
    SignedLeast,
    SignedMost,
    /// A new random value each time. The field is the generator's state.
    Random(u64),
    /// Zeros, and a null from the allocation that comes after this many others.
    FailedAllocation(u32),
}

/// Spells out the choices of one run of an original, as the bits of a number. Counting that number up
/// goes through all of them. Only `freeze` and allocations choose, so `undef` stays unknown.
#[derive(Clone, Copy)]
pub(crate) struct Script {
    bits: u128,
    /// How many of the bits the run has asked for.
    pub(crate) used: u32,
}

impl Script {
    pub(crate) fn new(bits: u128) -> Script {
        Script { bits, used: 0 }
    }

    pub(crate) fn next_bit(&mut self) -> bool {
        self.used = self.used.saturating_add(1);
        self.bits.unbounded_shr(self.used - 1) & 1 == 1
    }

    /// Fills the unknown bits of `value` with the next bits.
    pub(crate) fn settle(&mut self, value: &Val) -> Val {
        let unknown = (0..u128::BITS).map(|bit| 1 << bit).filter(|bit| value.unknown & bit != 0);
        Val::known(unknown.filter(|_| self.next_bit()).fold(value.bits, |bits, bit| bits | bit))
    }
}

impl Choice {
    /// How many of `ALL` are tried outside LLVM IR, where there is no `undef` to choose for.
    pub(crate) const FEW: usize = 3;
    pub(crate) const ALL: [Choice; 9] = [
        Choice::Bits(0),
        Choice::Bits(u128::MAX),
        Choice::Bits(u128::MAX / 3),
        Choice::SignedLeast,
        Choice::SignedMost,
        Choice::Random(1),
        Choice::Random(2),
        Choice::Random(3),
        Choice::Random(4),
    ];

    /// Fills the unknown bits of `value` with the next choice.
    pub(crate) fn settle(&mut self, ty: Type, value: &Val) -> Val {
        Val::known(value.bits | self.next(ty) & value.unknown)
    }

    pub(crate) fn next(&mut self, ty: Type) -> u128 {
        match self {
            Choice::Bits(bits) => *bits,
            Choice::FailedAllocation(_) => 0,
            Choice::SignedLeast => !(ty.mask() / 2),
            Choice::SignedMost => ty.mask() / 2,
            Choice::Random(state) => {
                let mut random = fastrand::Rng::with_seed(*state);
                let bits = if random.bool() { random.u128(..) } else { random.i128(-1..3) as u128 };
                *state = random.get_seed();
                bits
            }
        }
    }
}

/// Whether the rules for unknown bits give exactly the possible results of `op` on these operands,
/// some of which are `undef`.
pub(crate) fn is_exact(Operation { op, flags }: Operation, ty: Type, [a, b]: [&Val; 2]) -> bool {
    match op {
        Op::Binary(Binary::Shl | Binary::Lshr) if Flags::BOUNDED.contains(flags) => b.is_known(),
        _ if !flags.is_empty() => false,
        Op::Float(op) => op.is_bitwise(),
        Op::FloatCompare(_) | Op::FloatConvert(_) | Op::FloatClass => false,
        Op::Binary(Binary::And | Binary::Or | Binary::Xor) | Op::Unary(Unary::Not) => true,
        Op::Binary(Binary::Add | Binary::Sub) => a.unknown == ty.mask() || b.unknown == ty.mask(),
        Op::Convert(op) => op != Conversion::Sext,
        Op::Select => a.uncertainty != Uncertainty::Undef,
        Op::Derived(op) => matches!(op, Derived::Noundef | Derived::Bswap | Derived::Bitrev),
        Op::Binary(_) | Op::Unary(_) | Op::DivideUnchecked(_) | Op::PtrAdd => false,
        // The rest only move values, or need known ones.
        _ => !matches!(op, Op::Foreign(_)) || op.takes_memory(),
    }
}
