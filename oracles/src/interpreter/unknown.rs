//! Values that may be partly unknown, and how that spreads through arithmetic.
//!
//! A result bit is known only if every choice of the unknown operand bits gives the same one. The
//! rules are exact for bitwise operations, shifts by a known count and conversions, which is what
//! bit-fields need, and cautious elsewhere.

use phizz_ir::{Binary, Cond, Conversion, Derived, Type, Unary};

use super::{Stop, arithmetic};

/// Why bits are unknown. Where two reasons meet, the later one here wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Doubt {
    #[default]
    None,
    Unset,
    /// Defined, but not by the program: by `freeze`, or by where objects happen to be.
    Chosen,
    /// Poison under some of those choices, so nothing can be held against it or for it.
    Suspect,
    Poison,
}

impl Doubt {
    pub(super) fn is_a_choice(self) -> bool {
        matches!(self, Doubt::Chosen | Doubt::Suspect)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Val {
    /// Zero wherever `unknown` is set.
    pub(super) bits: u128,
    pub(super) unknown: u128,
    pub(super) doubt: Doubt,
}

impl Val {
    #[inline]
    pub(super) fn known(bits: u128) -> Val {
        Val { bits, unknown: 0, doubt: Doubt::None }
    }

    pub(super) fn unknown(ty: Type, doubt: Doubt) -> Val {
        Val { bits: 0, unknown: ty.mask(), doubt }
    }

    pub(super) fn partial(ty: Type, bits: u128, unknown: u128, doubt: Doubt) -> Val {
        match unknown & ty.mask() {
            _ if doubt >= Doubt::Suspect => Val::unknown(ty, doubt),
            0 => Val::known(bits),
            unknown => Val { bits: bits & !unknown, unknown, doubt },
        }
    }

    #[inline]
    pub(super) fn is_known(&self) -> bool {
        self.doubt == Doubt::None
    }

    /// The bits of a value that has to be known. `action` says what the program is doing.
    #[inline]
    pub(super) fn require(&self, action: &'static str) -> Result<u128, Stop> {
        match self.doubt {
            Doubt::None => Ok(self.bits),
            Doubt::Chosen | Doubt::Suspect => Err(Stop::Undecided(action)),
            Doubt::Unset | Doubt::Poison => Err(Stop::Undefined(action)),
        }
    }

    /// `choice` gives the unknown bits, if they are not to be left open.
    pub(super) fn frozen(self, choice: Option<u128>) -> Val {
        match choice {
            _ if self.is_known() => self,
            Some(choice) => Val::known(self.bits | choice & self.unknown),
            None => Val { doubt: Doubt::Chosen, ..self },
        }
    }
}

/// A carry takes doubt from the lowest unknown bit to every higher one.
fn carried(unknown: u128) -> u128 {
    unknown | unknown.wrapping_neg()
}

#[inline(always)]
pub(super) fn binary(op: Binary, ty: Type, a: &Val, b: &Val) -> Val {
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
    let unknown = match op {
        Binary::Add | Binary::Sub | Binary::Mul => carried(either),
        Binary::And => either & (a.bits | a.unknown) & (b.bits | b.unknown),
        Binary::Or => either & !bits,
        Binary::Xor => either,
        _ if b.is_known() => arithmetic::binary(op, ty, a.unknown, b.bits),
        _ => ty.mask(),
    };
    Val::partial(ty, bits, unknown, a.doubt.max(b.doubt))
}

#[inline]
pub(super) fn unary(op: Unary, ty: Type, a: &Val) -> Val {
    let unknown = match op {
        _ if a.is_known() => 0,
        Unary::Not => a.unknown,
        Unary::Neg => carried(a.unknown),
        Unary::Clz | Unary::Ctz | Unary::Popcnt => ty.mask(),
    };
    Val::partial(ty, arithmetic::unary(op, ty, a.bits), unknown, a.doubt)
}

#[inline]
pub(super) fn compare(cond: Cond, ty: Type, a: &Val, b: &Val) -> Val {
    let holds = arithmetic::compare(cond, ty, a.bits, b.bits);
    if a.is_known() && b.is_known() {
        return Val::known(holds.into());
    }
    let surely_differ = (a.bits ^ b.bits) & !(a.unknown | b.unknown) != 0;
    let is_decided = surely_differ && matches!(cond, Cond::Eq | Cond::Ne);
    Val::partial(Type::I1, holds.into(), (!is_decided).into(), a.doubt.max(b.doubt))
}

#[inline]
pub(super) fn convert(op: Conversion, from: Type, to: Type, a: &Val) -> Val {
    let convert = |bits| arithmetic::convert(op, from, to, bits);
    if a.is_known() {
        Val::known(convert(a.bits))
    } else {
        Val::partial(to, convert(a.bits), convert(a.unknown), a.doubt)
    }
}

#[inline]
pub(super) fn select(ty: Type, condition: &Val, then: &Val, otherwise: &Val) -> Val {
    if condition.is_known() {
        return if condition.bits == 1 { *then } else { *otherwise };
    }
    if condition.doubt.is_a_choice()
        && (then.doubt == Doubt::Poison) != (otherwise.doubt == Doubt::Poison)
    {
        return Val::unknown(ty, Doubt::Suspect);
    }
    let unknown = then.unknown | otherwise.unknown | (then.bits ^ otherwise.bits);
    Val::partial(ty, then.bits, unknown, condition.doubt.max(then.doubt).max(otherwise.doubt))
}

pub(super) fn derived(op: Derived, ty: Type, result: Type, operands: [&Val; 3]) -> Val {
    let apply = |part: fn(&Val) -> u128| super::derived::derived(op, ty, operands.map(part));
    let [a, b, count] = operands;
    let unknown = match op {
        _ if operands.iter().all(|operand| operand.is_known()) => 0,
        Derived::Bswap | Derived::Bitrev => apply(|operand| operand.unknown),
        Derived::Fshl | Derived::Fshr if count.is_known() => {
            super::derived::derived(op, ty, [a.unknown, b.unknown, count.bits])
        }
        _ => result.mask(),
    };
    Val::partial(
        result,
        apply(|operand| operand.bits),
        unknown,
        a.doubt.max(b.doubt).max(count.doubt),
    )
}
