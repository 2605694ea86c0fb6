//! Evaluates derived operations, such as `smin`, and checks promises, such as `nsw`.
//!
//! Both are computed from their definitions and not from the IR's expansions, so that a wrong
//! expansion shows up as a difference.

use phizz_ir::{Binary, Conversion, Derived, Division, Flags, Op, Type};

use crate::arithmetic::{self, signed};

/// Evaluates `op` on operands of type `ty`. Operands beyond its arity are ignored.
pub fn derived(op: Derived, ty: Type, [a, b, c]: [u128; 3]) -> u128 {
    let (width, highest) = (ty.width(), (ty.mask() / 2) as i128);
    let (signed_a, signed_b) = (signed(ty, a), signed(ty, b));
    let count = || (c % u128::from(width)) as u32;
    let bits = match op {
        Derived::Smin => signed_a.min(signed_b) as u128,
        Derived::Smax => signed_a.max(signed_b) as u128,
        Derived::Umin => a.min(b),
        Derived::Umax => a.max(b),
        Derived::Abs => signed_a.unsigned_abs(),
        Derived::Bswap => a.swap_bytes().unbounded_shr(128 - width / 8 * 8),
        Derived::Bitrev => a.reverse_bits() >> (128 - width),
        Derived::Smulhi => high_product(width, [signed_a as u128, signed_b as u128], true),
        Derived::Umulhi => high_product(width, [a, b], false),
        Derived::Fshl => a << count() | b.unbounded_shr(width - count()),
        Derived::Fshr => b >> count() | a.unbounded_shl(width - count()),
        Derived::Noundef => a,
        Derived::SaddSat => signed_a.saturating_add(signed_b).clamp(!highest, highest) as u128,
        Derived::SsubSat => signed_a.saturating_sub(signed_b).clamp(!highest, highest) as u128,
        Derived::UaddSat => a.saturating_add(b).min(ty.mask()),
        Derived::UsubSat => a.saturating_sub(b),
        _ => {
            let (op, promise) = op.overflow().expect("only tests of overflow are left");
            (!keeps(Op::Binary(op), promise, ty, ty, [a, b])).into()
        }
    };
    bits & ty.mask()
}

/// The high half of the product of two `width`-bit numbers, computed in 256 bits.
fn high_product(width: u32, [a, b]: [u128; 2], is_signed: bool) -> u128 {
    let (low, mut high) = a.carrying_mul(b, 0);
    for (one, other) in [(a, b), (b, a)] {
        high = high.wrapping_sub(if is_signed && one >> 127 == 1 { other } else { 0 });
    }
    high << (128 - width) | low.unbounded_shr(width)
}

/// Whether operands of type `ty` keep `promise` of the integer operation `op`. `inbounds` cannot be
/// checked without memory, so it counts as broken here.
pub fn keeps(op: Op, promise: Flags, ty: Type, result: Type, [a, b]: [u128; 2]) -> bool {
    let (signed_a, signed_b) = (signed(ty, a), signed(ty, b));
    let fits_signed = |number: Option<i128>| number.is_some_and(|n| signed(result, n as u128) == n);
    let fits = |number: Option<u128>| number.is_some_and(|n| n <= result.mask());
    let spare_bits = |bits: u128| u128::from(bits.leading_zeros() - (128 - ty.width()));
    match (promise, op) {
        (Flags::NSW, Op::Binary(Binary::Add)) => fits_signed(signed_a.checked_add(signed_b)),
        (Flags::NSW, Op::Binary(Binary::Sub)) => fits_signed(signed_a.checked_sub(signed_b)),
        (Flags::NSW, Op::Binary(Binary::Mul)) => fits_signed(signed_a.checked_mul(signed_b)),
        (Flags::NSW, Op::Binary(_)) => b < spare_bits((signed_a ^ signed_a >> 127) as u128),
        (Flags::NSW, Op::Convert(Conversion::Trunc)) => fits_signed(Some(signed_a)),
        (Flags::NSW, _) => fits_signed(signed_a.checked_abs()),
        (Flags::NUW, Op::Binary(Binary::Add)) => fits(a.checked_add(b)),
        (Flags::NUW, Op::Binary(Binary::Sub)) => a >= b,
        (Flags::NUW, Op::Binary(Binary::Mul)) => fits(a.checked_mul(b)),
        (Flags::NUW, Op::Binary(_)) => b <= spare_bits(a),
        (Flags::NUW, _) => fits(Some(a)),
        (Flags::EXACT, Op::DivideUnchecked(op)) => {
            let remainder = if op.is_signed() { Division::Srem } else { Division::Urem };
            arithmetic::divide(remainder, ty, a, b) == Ok(0)
        }
        (Flags::EXACT, _) => b <= a.trailing_zeros().into(),
        (Flags::DISJOINT, _) => a & b == 0,
        (Flags::NNEG, _) => signed_a >= 0,
        (Flags::NONZERO, _) => a != 0,
        (Flags::BOUNDED, _) => b < ty.width().into(),
        _ => false,
    }
}
