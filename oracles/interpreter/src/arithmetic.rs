//! Evaluates arithmetic on known values of any width. A value is the low `width` bits of a `u128`.

use phizz_ir::{Binary, Cond, Conversion, Division, TrapKind, Type, Unary};

#[inline]
pub(crate) fn signed(ty: Type, bits: u128) -> i128 {
    let spare = 128 - ty.width();
    (bits << spare) as i128 >> spare
}

#[inline]
fn shift_count(ty: Type, count: u128) -> u32 {
    let width = ty.width();
    if width.is_power_of_two() {
        count as u32 & (width - 1)
    } else {
        (count % u128::from(width)) as u32
    }
}

#[inline(always)]
pub fn binary(op: Binary, ty: Type, a: u128, b: u128) -> u128 {
    let rotate_left = |count: u32| a.unbounded_shl(count) | a.unbounded_shr(ty.width() - count);
    let bits = match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a << shift_count(ty, b),
        Binary::Lshr => a >> shift_count(ty, b),
        Binary::Ashr => (signed(ty, a) >> shift_count(ty, b)) as u128,
        Binary::Rotl => rotate_left(shift_count(ty, b)),
        Binary::Rotr => rotate_left(ty.width() - shift_count(ty, b)),
    };
    bits & ty.mask()
}

#[inline]
pub fn unary(op: Unary, ty: Type, a: u128) -> u128 {
    match op {
        Unary::Neg => binary(Binary::Sub, ty, 0, a),
        Unary::Not => a ^ ty.mask(),
        Unary::Clz => (a.leading_zeros() - (128 - ty.width())).into(),
        Unary::Ctz => a.trailing_zeros().min(ty.width()).into(),
        Unary::Popcnt => a.count_ones().into(),
    }
}

#[inline]
pub fn compare(cond: Cond, ty: Type, a: u128, b: u128) -> bool {
    match cond {
        Cond::Eq => a == b,
        Cond::Ne => a != b,
        Cond::Slt => signed(ty, a) < signed(ty, b),
        Cond::Sle => signed(ty, a) <= signed(ty, b),
        Cond::Sgt => signed(ty, a) > signed(ty, b),
        Cond::Sge => signed(ty, a) >= signed(ty, b),
        Cond::Ult => a < b,
        Cond::Ule => a <= b,
        Cond::Ugt => a > b,
        Cond::Uge => a >= b,
    }
}

/// The size in bytes of `cells` eight-byte cells, or `None` if the count does not fit in an `i32`.
pub fn cell_bytes(cells: u128) -> Option<u128> {
    i32::try_from(cells as i64).ok().map(|cells| ((8 * i64::from(cells)) as u64).into())
}

/// Compares `a` with `b`, and returns -1, 0 or 1 as a two-bit number.
pub fn order(is_signed: bool, ty: Type, a: u128, b: u128) -> u128 {
    let ordering = if is_signed { signed(ty, a).cmp(&signed(ty, b)) } else { a.cmp(&b) };
    ordering as u128 & 3
}

pub fn divide(op: Division, ty: Type, a: u128, b: u128) -> Result<u128, TrapKind> {
    if b == 0 {
        return Err(TrapKind::DivideByZero);
    }
    let (signed_a, signed_b) = (signed(ty, a), signed(ty, b));
    if op.is_signed() && signed_b == -1 && signed_a == i128::MIN >> (128 - ty.width()) {
        return Err(TrapKind::DivideOverflow);
    }
    Ok(match op {
        Division::Sdiv => (signed_a / signed_b) as u128 & ty.mask(),
        Division::Srem => (signed_a % signed_b) as u128 & ty.mask(),
        Division::Udiv => a / b,
        Division::Urem => a % b,
    })
}

#[inline]
pub fn convert(op: Conversion, from: Type, to: Type, a: u128) -> u128 {
    let wide = if op == Conversion::Sext { signed(from, a) as u128 } else { a };
    wide & to.mask()
}
