//! Encodes operations on known bits as bit-vector formulas.

use phizz_ir::{Binary, Cond, Conversion, Derived, Division, Flags, Foreign, Op, Unary};
use z3::ast::{BV, Bool};

use super::{apply, bit, is_zero, number, ones};

/// Encodes `op`. For a unary operation, pass the operand as both `a` and `b`.
pub(super) fn arithmetic(op: Op, width: u32, a: &BV, b: &BV) -> BV {
    let whole = || number(width.into(), width);
    let count = || b.bvurem(whole());
    let is_set = |index: u32| is_zero(&a.extract(index, index)).not();
    match op {
        Op::Binary(Binary::Add) | Op::PtrAdd => a.bvadd(b),
        Op::Binary(Binary::Sub) => a.bvsub(b),
        Op::Binary(Binary::Mul) => a.bvmul(b),
        Op::Binary(Binary::And) => a.bvand(b),
        Op::Binary(Binary::Or) => a.bvor(b),
        Op::Binary(Binary::Xor) => a.bvxor(b),
        Op::Binary(Binary::Shl) => a.bvshl(count()),
        Op::Binary(Binary::Lshr) => a.bvlshr(count()),
        Op::Binary(Binary::Ashr) => a.bvashr(count()),
        Op::Binary(Binary::Rotl) => a.bvshl(count()).bvor(a.bvlshr(whole().bvsub(count()))),
        Op::Binary(Binary::Rotr) => a.bvlshr(count()).bvor(a.bvshl(whole().bvsub(count()))),
        Op::Unary(Unary::Neg) => a.bvneg(),
        Op::Unary(Unary::Not) => a.bvnot(),
        Op::Unary(Unary::Clz) => (0..width).fold(whole(), |lower, index| {
            is_set(index).ite(&number((width - 1 - index).into(), width), &lower)
        }),
        Op::Unary(Unary::Ctz) => (0..width).rev().fold(whole(), |higher, index| {
            is_set(index).ite(&number(index.into(), width), &higher)
        }),
        Op::Unary(Unary::Popcnt) => (0..width).fold(number(0, width), |sum, index| {
            sum.bvadd(a.extract(index, index).zero_ext(width - 1))
        }),
        Op::Bitcast => a.clone(),
        Op::Compare(cond) => bit(&compare(cond, a, b)),
        Op::DivideUnchecked(op) => arithmetic(Op::Divide(op), width, a, b),
        Op::Derived(op) => derived(op, a, b),
        Op::Foreign(op) => foreign(op, a, b),
        Op::Divide(Division::Sdiv) => a.bvsdiv(b),
        Op::Divide(Division::Udiv) => a.bvudiv(b),
        Op::Divide(Division::Srem) => a.bvsrem(b),
        Op::Divide(Division::Urem) => a.bvurem(b),
        Op::Convert(_) if width <= a.get_size() => a.extract(width - 1, 0),
        Op::Convert(Conversion::Sext) => a.sign_ext(width - a.get_size()),
        Op::Convert(_) => a.zero_ext(width - a.get_size()),
        _ => unreachable!("`{}` is not arithmetic", op.name()),
    }
}

fn compare(cond: Cond, a: &BV, b: &BV) -> Bool {
    match cond {
        Cond::Eq => a.eq(b),
        Cond::Ne => a.eq(b).not(),
        Cond::Slt => a.bvslt(b),
        Cond::Sle => a.bvsle(b),
        Cond::Sgt => a.bvsgt(b),
        Cond::Sge => a.bvsge(b),
        Cond::Ult => a.bvult(b),
        Cond::Ule => a.bvule(b),
        Cond::Ugt => a.bvugt(b),
        Cond::Uge => a.bvuge(b),
    }
}

/// Encodes the funnel shift `fshl` or `fshr`.
pub(super) fn funnel(op: Derived, [high, low, count]: [&BV; 3]) -> BV {
    let width = high.get_size();
    let (both, count) =
        (high.concat(low), count.bvurem(number(width.into(), width)).zero_ext(width));
    if op == Derived::Fshl {
        both.bvshl(count).extract(2 * width - 1, width)
    } else {
        both.bvlshr(count).extract(width - 1, 0)
    }
}

/// Whether the operands break `promise` of the plain operation `op`, whose result has `width` bits.
pub(super) fn breaks(op: Op, promise: Flags, width: u32, a: &BV, b: &BV) -> Bool {
    let (result, is_signed) = (|| arithmetic(op, width, a, b), promise == Flags::NSW);
    match (promise, op) {
        (Flags::BOUNDED, _) => b.bvugt(number((width - 1).into(), width)),
        (Flags::NNEG, _) => is_negative(a),
        (Flags::NONZERO, _) => is_zero(a),
        (Flags::DISJOINT, _) => !is_zero(&a.bvand(b)),
        (Flags::EXACT, Op::DivideUnchecked(op)) => {
            !is_zero(&if op.is_signed() { a.bvsrem(b) } else { a.bvurem(b) })
        }
        (Flags::EXACT, _) => result().bvshl(b).ne(a),
        (_, Op::Binary(Binary::Shl)) => {
            if is_signed { result().bvashr(b) } else { result().bvlshr(b) }.ne(a)
        }
        (_, Op::Binary(op)) => overflows(op, is_signed, a, b),
        (_, Op::Convert(_)) => widened(&result(), is_signed, a.get_size() - width).ne(a),
        // Only `abs` is left, whose promise is broken by MIN.
        _ => is_negative(&result()),
    }
}

fn derived(op: Derived, a: &BV, b: &BV) -> BV {
    let width = a.get_size();
    let reversed = |group: u32| {
        let groups =
            (0..width / group).map(|index| a.extract(index * group + group - 1, index * group));
        groups
            .reduce(|high, low| high.concat(low))
            .map_or_else(|| number(0, width), |bits| bits.zero_ext(width % group))
    };
    let high_product = |is_signed| {
        widened(a, is_signed, width)
            .bvmul(widened(b, is_signed, width))
            .extract(2 * width - 1, width)
    };
    let saturated = |op: Binary, is_signed: bool, limit: BV| {
        overflows(op, is_signed, a, b).ite(&limit, &arithmetic(Op::Binary(op), width, a, b))
    };
    let most = || ones(width).bvlshr(number(1, width));
    let signed_limit = || is_negative(a).ite(&most().bvnot(), &most());
    match op {
        Derived::Smin => a.bvslt(b).ite(a, b),
        Derived::Smax => a.bvsgt(b).ite(a, b),
        Derived::Umin => a.bvult(b).ite(a, b),
        Derived::Umax => a.bvugt(b).ite(a, b),
        Derived::Abs => is_negative(a).ite(&a.bvneg(), a),
        Derived::Bswap => reversed(8),
        Derived::Bitrev => reversed(1),
        Derived::Smulhi => high_product(true),
        Derived::Umulhi => high_product(false),
        Derived::SaddSat => saturated(Binary::Add, true, signed_limit()),
        Derived::SsubSat => saturated(Binary::Sub, true, signed_limit()),
        Derived::UaddSat => saturated(Binary::Add, false, ones(width)),
        Derived::UsubSat => saturated(Binary::Sub, false, number(0, width)),
        _ => {
            let (op, promise) = op.overflow().expect("only tests of overflow are left");
            bit(&overflows(op, promise == Flags::NSW, a, b))
        }
    }
}

fn foreign(op: Foreign, a: &BV, b: &BV) -> BV {
    let order = |less: Bool| less.ite(&number(3, 2), &a.eq(b).ite(&number(0, 2), &number(1, 2)));
    match op {
        Foreign::Cells => a
            .extract(31, 0)
            .sign_ext(32)
            .eq(a)
            .ite(&a.bvshl(number(3, 64)), &apply("cells", &[a], 64)),
        Foreign::Scmp => order(a.bvslt(b)),
        Foreign::Ucmp => order(a.bvult(b)),
        Foreign::IsAligned => bit(&is_zero(&a.bvand(b.bvsub(number(1, 64))))),
        Foreign::WrapsUnsigned => bit(&a.bvadd(b).bvult(a)),
        Foreign::WrapsSigned => bit(&a.bvadd(b).bvult(a).xor(is_negative(b))),
        _ => unreachable!("{op:?} is not arithmetic"),
    }
}

fn overflows(op: Binary, is_signed: bool, a: &BV, b: &BV) -> Bool {
    let (width, extra) = (a.get_size(), if op == Binary::Mul { a.get_size() } else { 1 });
    let exact = arithmetic(
        Op::Binary(op),
        width + extra,
        &widened(a, is_signed, extra),
        &widened(b, is_signed, extra),
    );
    exact.ne(widened(&exact.extract(width - 1, 0), is_signed, extra))
}

fn widened(bits: &BV, is_signed: bool, extra: u32) -> BV {
    if is_signed { bits.sign_ext(extra) } else { bits.zero_ext(extra) }
}

fn is_negative(bits: &BV) -> Bool {
    bits.bvslt(number(0, bits.get_size()))
}
