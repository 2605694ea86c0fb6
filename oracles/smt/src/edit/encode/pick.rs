//! Encodes one member of an LLVM [value](super::sets), and the operations on such members.

use phizz_ir::{Conversion, Derived, Flags, Foreign, Op, Operation, Type};
use z3::ast::{BV, Bool};

use super::arithmetic::{arithmetic, breaks, funnel};
use super::provenance::{self, Provenance};
use super::{bit, is_zero, number};
use crate::connectives::any_of;

/// One member of a set. For an arbitrary memory, `bits` selects the member at each address. For a
/// fresh memory, `bits` holds the bytes that are read.
#[derive(Clone, PartialEq)]
pub(super) struct Pick {
    pub(super) bits: BV,
    pub(super) is_poison: Bool,
    pub(super) origin: BV,
}

impl Pick {
    pub(super) fn number(bits: BV) -> Pick {
        Pick { bits, is_poison: Bool::from_bool(false), origin: provenance::none() }
    }

    pub(super) fn choose(condition: &Bool, then: &Pick, otherwise: &Pick) -> Pick {
        Pick {
            bits: condition.ite(&then.bits, &otherwise.bits),
            is_poison: condition.ite(&then.is_poison, &otherwise.is_poison),
            origin: condition.ite(&then.origin, &otherwise.origin),
        }
    }

    /// Whether this pick is not poison, and has the same bits and origin as `other`.
    pub(super) fn is(&self, other: &Pick) -> Bool {
        !&self.is_poison & self.bits.eq(&other.bits) & self.origin.eq(&other.origin)
    }

    /// Like [`is`](Pick::is), except that nothing can be reached at null, whatever its origin.
    pub(super) fn acts_as(&self, other: &Pick) -> Bool {
        !&self.is_poison
            & self.bits.eq(&other.bits)
            & (self.origin.eq(&other.origin) | is_zero(&self.bits))
    }

    /// Whether this pick of the edit may stand for the original's `old`. Null gives access to nothing,
    /// and nor does a byte of an integer, so those may gain an origin.
    pub(super) fn refines(&self, old: &Pick, ty: Type) -> Bool {
        let is_bare =
            is_zero(&old.origin) & (is_zero(&old.bits) | Bool::from_bool(ty != Type::Ptr));
        &old.is_poison
            | !&self.is_poison & self.bits.eq(&old.bits) & (self.origin.eq(&old.origin) | is_bare)
    }

    /// What `op` makes of one pick of each of its operands.
    pub(super) fn computed(
        Operation { op, flags }: Operation,
        width: u32,
        picks: &[Pick],
        provenance: &mut Provenance,
    ) -> Pick {
        let (a, b) = (&picks[0], &picks[picks.len().min(2) - 1]);
        if op == Op::Select {
            let chosen = Pick::choose(&is_zero(&a.bits), &picks[2], b);
            return Pick { is_poison: &a.is_poison | chosen.is_poison, ..chosen };
        }
        let bits = match op {
            Op::Derived(op @ (Derived::Fshl | Derived::Fshr)) => {
                funnel(op, [&a.bits, &b.bits, &picks[2].bits])
            }
            Op::Foreign(Foreign::IsSame) => bit(&(a.bits.eq(&b.bits) & a.origin.eq(&b.origin))),
            Op::Foreign(Foreign::Overlaps) => {
                let is_near = a.bits.bvsub(&b.bits).bvult(&picks[2].bits)
                    | b.bits.bvsub(&a.bits).bvult(&picks[2].bits);
                bit(&(is_near & a.bits.ne(&b.bits) & a.origin.eq(&b.origin)))
            }
            op => arithmetic(op, width, &a.bits, &b.bits),
        };
        let mut causes: Vec<Bool> = picks.iter().map(|pick| pick.is_poison.clone()).collect();
        for promise in flags {
            causes.push(if promise == Flags::INBOUNDS {
                let [from, to] = [&a.bits, &bits]
                    .map(|address| provenance.contains(&a.origin, address, &number(0, 64)));
                !(is_zero(&b.bits) | from & to)
            } else {
                breaks(op, promise, width, &a.bits, &b.bits)
            });
        }
        let origin = match op {
            Op::PtrAdd => a.origin.clone(),
            Op::Convert(Conversion::IntToPtr) => provenance::guessed(&bits),
            _ => provenance::none(),
        };
        Pick { bits, is_poison: any_of(&causes), origin }
    }
}
