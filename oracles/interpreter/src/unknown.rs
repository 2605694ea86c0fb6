//! Represents values that may be partly unknown, and propagates unknown bits through arithmetic.
//!
//! A result bit is known only if every choice of the unknown operand bits gives the same one. The
//! rules are exact for bitwise operations, conversions and shifts by a known count, which is what
//! bit-fields need. Elsewhere they are conservative:
//!
//! ```text
//! 01?0 and 0011 = 00?0
//! 01?0 add 0001 = ???1    a carry may reach any higher bit
//! ```
//!
//! These rules are the definition of `unset`. For LLVM's `undef` they are only an approximation, so
//! an edit is run with concrete [choices](crate::choice) instead.

use phizz_ir::{Binary, Cond, Conversion, Derived, Type, Unary};

use crate::scout::Origins;
use crate::vigil::Tag;
use crate::{Stop, Uncertainty, arithmetic};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Val {
    /// Zero wherever `unknown` is set.
    pub(crate) bits: u128,
    pub(crate) unknown: u128,
    pub(crate) uncertainty: Uncertainty,
    /// For a pointer that has left its object's region, its index in the machine's `strays`, from 1.
    pub(crate) stray: u16,
    /// The parameters that a pointer is based on.
    pub(crate) tag: Tag,
    /// Whether it is a pointer that was loaded whole, perhaps as an integer, and has only been moved since.
    pub(crate) is_address: bool,
    /// In a scouting run, the parts of the world that it was computed from.
    pub(crate) origins: Origins,
}

/// Values are equal whatever their histories.
impl PartialEq for Val {
    fn eq(&self, other: &Val) -> bool {
        let parts = |value: &Val| (value.bits, value.unknown, value.uncertainty, value.stray);
        parts(self) == parts(other)
    }
}

impl Val {
    #[inline]
    pub(crate) fn known(bits: u128) -> Val {
        Val { bits, ..Val::default() }
    }

    pub(crate) fn unknown(ty: Type, uncertainty: Uncertainty) -> Val {
        Val { unknown: ty.mask(), uncertainty, ..Val::default() }
    }

    pub(crate) fn partial(ty: Type, bits: u128, unknown: u128, uncertainty: Uncertainty) -> Val {
        match unknown & ty.mask() {
            _ if uncertainty >= Uncertainty::Suspect => Val::unknown(ty, uncertainty),
            0 => Val::known(bits),
            unknown => Val { bits: bits & !unknown, unknown, uncertainty, ..Val::default() },
        }
    }

    #[inline]
    pub(crate) fn is_known(&self) -> bool {
        self.uncertainty == Uncertainty::None
    }

    /// Returns the bits, or stops the run if any is unknown. `action` describes what the program is
    /// doing, with `{}` in place of the value.
    #[inline]
    pub(crate) fn require(&self, action: &'static str) -> Result<u128, Stop> {
        match self.uncertainty {
            Uncertainty::None => Ok(self.bits),
            uncertainty => Err(Stop::Unknown(action, uncertainty)),
        }
    }

    /// The least and greatest values possible, after flipping the bits in `sign`.
    pub(crate) fn ends(&self, sign: u128) -> (u128, u128) {
        let least = (self.bits ^ sign) & !self.unknown;
        (least, least | self.unknown)
    }
}

/// A carry takes uncertainty from the lowest unknown bit to every higher one.
fn carried(unknown: u128) -> u128 {
    unknown | unknown.wrapping_neg()
}

#[inline(always)]
pub(crate) fn binary(op: Binary, ty: Type, a: &Val, b: &Val) -> Val {
    let bits = arithmetic::binary(op, ty, a.bits, b.bits);
    if a.is_known() && b.is_known() {
        Val::known(bits)
    } else {
        doubtful_binary(op, ty, bits, a, b)
    }
}

#[cold]
fn doubtful_binary(op: Binary, ty: Type, bits: u128, a: &Val, b: &Val) -> Val {
    let either = a.unknown | b.unknown;
    let (uncertainty, low_zeros) =
        (a.uncertainty.max(b.uncertainty), |v: &Val| (v.bits | v.unknown).trailing_zeros());
    let unknown = match op {
        Binary::Mul if uncertainty == Uncertainty::Undef => {
            carried(either) & u128::MAX.unbounded_shl(low_zeros(a) + low_zeros(b))
        }
        Binary::Add | Binary::Sub | Binary::Mul => carried(either),
        Binary::And => either & (a.bits | a.unknown) & (b.bits | b.unknown),
        Binary::Or => either & !bits,
        Binary::Xor => either,
        _ if b.is_known() => arithmetic::binary(op, ty, a.unknown, b.bits),
        _ => ty.mask(),
    };
    Val::partial(ty, bits, unknown, uncertainty)
}

#[inline]
pub(crate) fn unary(op: Unary, ty: Type, a: &Val) -> Val {
    let unknown = match op {
        _ if a.is_known() => 0,
        Unary::Not => a.unknown,
        Unary::Neg => carried(a.unknown),
        Unary::Clz | Unary::Ctz | Unary::Popcnt => ty.mask(),
    };
    Val::partial(ty, arithmetic::unary(op, ty, a.bits), unknown, a.uncertainty)
}

#[inline]
pub(crate) fn compare(cond: Cond, ty: Type, a: &Val, b: &Val) -> Val {
    let holds = arithmetic::compare(cond, ty, a.bits, b.bits);
    if a.is_known() && b.is_known() {
        return Val::known(holds.into());
    }
    let surely_differ = (a.bits ^ b.bits) & !(a.unknown | b.unknown) != 0;
    let uncertainty = a.uncertainty.max(b.uncertainty);
    let is_decided = if matches!(cond, Cond::Eq | Cond::Ne) {
        surely_differ
    } else {
        let sign = u128::from(cond.is_signed()) << (ty.width() - 1);
        let ((a_least, a_most), (b_least, b_most)) = (a.ends(sign), b.ends(sign));
        let holds_of = |a: u128, b: u128| arithmetic::compare(cond, ty, a ^ sign, b ^ sign);
        uncertainty == Uncertainty::Undef && holds_of(a_least, b_most) == holds_of(a_most, b_least)
    };
    Val::partial(Type::I1, holds.into(), (!is_decided).into(), uncertainty)
}

#[inline]
pub(crate) fn convert(op: Conversion, from: Type, to: Type, a: &Val) -> Val {
    let convert = |bits| arithmetic::convert(op, from, to, bits);
    if a.is_known() {
        Val::known(convert(a.bits))
    } else {
        Val::partial(to, convert(a.bits), convert(a.unknown), a.uncertainty)
    }
}

#[inline]
pub(crate) fn select(ty: Type, condition: &Val, then: &Val, otherwise: &Val) -> Val {
    if condition.is_known() {
        return if condition.bits == 1 { *then } else { *otherwise };
    }
    if condition.uncertainty.is_a_choice()
        && (then.uncertainty == Uncertainty::Poison)
            != (otherwise.uncertainty == Uncertainty::Poison)
    {
        return Val::unknown(ty, Uncertainty::Suspect);
    }
    let unknown = then.unknown | otherwise.unknown | (then.bits ^ otherwise.bits);
    Val::partial(
        ty,
        then.bits,
        unknown,
        condition.uncertainty.max(then.uncertainty).max(otherwise.uncertainty),
    )
}

pub(crate) fn derived(op: Derived, ty: Type, result: Type, operands: [&Val; 3]) -> Val {
    let apply = |part: fn(&Val) -> u128| crate::derived::derived(op, ty, operands.map(part));
    let [a, b, count] = operands;
    let unknown = match op {
        _ if operands.iter().all(|operand| operand.is_known()) => 0,
        Derived::Bswap | Derived::Bitrev => apply(|operand| operand.unknown),
        Derived::Fshl | Derived::Fshr if count.is_known() => {
            crate::derived::derived(op, ty, [a.unknown, b.unknown, count.bits])
        }
        _ => result.mask(),
    };
    Val::partial(
        result,
        apply(|operand| operand.bits),
        unknown,
        a.uncertainty.max(b.uncertainty).max(count.uncertainty),
    )
}
