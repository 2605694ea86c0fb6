//! Reads and writes Cranelift IR, with integers, floats, vectors of fixed length, stack slots and calls.

mod floats;
mod instructions;
pub mod numeric;
mod read;
mod screen;
mod types;
mod vectors;
mod write;

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{Opcode, TrapCode};
use phizz_ir::{
    Binary, Cond, Derived, Division, FloatCond, FloatConversion, FloatOp, Op, TrapKind, Unary,
};
pub use read::{parse, read};
pub use types::{clif_type, literals};
pub use write::{function_name, write};

/// The instructions that are exactly one operation of ours.
const SAME: [(Opcode, Op); 28] = [
    (Opcode::Iadd, Op::Binary(Binary::Add)),
    (Opcode::Isub, Op::Binary(Binary::Sub)),
    (Opcode::Imul, Op::Binary(Binary::Mul)),
    (Opcode::Band, Op::Binary(Binary::And)),
    (Opcode::Bor, Op::Binary(Binary::Or)),
    (Opcode::Bxor, Op::Binary(Binary::Xor)),
    (Opcode::Ishl, Op::Binary(Binary::Shl)),
    (Opcode::Ushr, Op::Binary(Binary::Lshr)),
    (Opcode::Sshr, Op::Binary(Binary::Ashr)),
    (Opcode::Rotl, Op::Binary(Binary::Rotl)),
    (Opcode::Rotr, Op::Binary(Binary::Rotr)),
    (Opcode::Ineg, Op::Unary(Unary::Neg)),
    (Opcode::Bnot, Op::Unary(Unary::Not)),
    (Opcode::Clz, Op::Unary(Unary::Clz)),
    (Opcode::Ctz, Op::Unary(Unary::Ctz)),
    (Opcode::Popcnt, Op::Unary(Unary::Popcnt)),
    (Opcode::Sdiv, Op::Divide(Division::Sdiv)),
    (Opcode::Udiv, Op::Divide(Division::Udiv)),
    (Opcode::Urem, Op::Divide(Division::Urem)),
    (Opcode::Smin, Op::Derived(Derived::Smin)),
    (Opcode::Smax, Op::Derived(Derived::Smax)),
    (Opcode::Umin, Op::Derived(Derived::Umin)),
    (Opcode::Umax, Op::Derived(Derived::Umax)),
    (Opcode::Iabs, Op::Derived(Derived::Abs)),
    (Opcode::Bswap, Op::Derived(Derived::Bswap)),
    (Opcode::Bitrev, Op::Derived(Derived::Bitrev)),
    (Opcode::Smulhi, Op::Derived(Derived::Smulhi)),
    (Opcode::Umulhi, Op::Derived(Derived::Umulhi)),
];

/// Likewise, but Cranelift has these only for vectors.
const SATURATING: [(Opcode, Op); 4] = [
    (Opcode::SaddSat, Op::Derived(Derived::SaddSat)),
    (Opcode::UaddSat, Op::Derived(Derived::UaddSat)),
    (Opcode::SsubSat, Op::Derived(Derived::SsubSat)),
    (Opcode::UsubSat, Op::Derived(Derived::UsubSat)),
];

const FLOAT_OPS: [(Opcode, FloatOp); 15] = [
    (Opcode::Fadd, FloatOp::Add),
    (Opcode::Fsub, FloatOp::Sub),
    (Opcode::Fmul, FloatOp::Mul),
    (Opcode::Fdiv, FloatOp::Div),
    (Opcode::Sqrt, FloatOp::Sqrt),
    (Opcode::Fma, FloatOp::Fma),
    (Opcode::Fneg, FloatOp::Neg),
    (Opcode::Fabs, FloatOp::Abs),
    (Opcode::Fcopysign, FloatOp::Copysign),
    (Opcode::Floor, FloatOp::Floor),
    (Opcode::Ceil, FloatOp::Ceil),
    (Opcode::Trunc, FloatOp::Trunc),
    (Opcode::Nearest, FloatOp::Nearest),
    (Opcode::Fmin, FloatOp::Minimum),
    (Opcode::Fmax, FloatOp::Maximum),
];

const FLOAT_CONVERSIONS: [(Opcode, FloatConversion); 6] = [
    (Opcode::Fpromote, FloatConversion::Extend),
    (Opcode::Fdemote, FloatConversion::Narrow),
    (Opcode::FcvtFromSint, FloatConversion::FromSigned),
    (Opcode::FcvtFromUint, FloatConversion::FromUnsigned),
    (Opcode::FcvtToSintSat, FloatConversion::ToSigned),
    (Opcode::FcvtToUintSat, FloatConversion::ToUnsigned),
];

/// The instructions that yield a wrapped result and an overflow flag.
const WITH_OVERFLOW: [(Opcode, Derived); 6] = [
    (Opcode::SaddOverflow, Derived::SaddOverflows),
    (Opcode::UaddOverflow, Derived::UaddOverflows),
    (Opcode::SsubOverflow, Derived::SsubOverflows),
    (Opcode::UsubOverflow, Derived::UsubOverflows),
    (Opcode::SmulOverflow, Derived::SmulOverflows),
    (Opcode::UmulOverflow, Derived::UmulOverflows),
];

const CONDITIONS: [(IntCC, Cond); 10] = [
    (IntCC::Equal, Cond::Eq),
    (IntCC::NotEqual, Cond::Ne),
    (IntCC::SignedLessThan, Cond::Slt),
    (IntCC::SignedLessThanOrEqual, Cond::Sle),
    (IntCC::SignedGreaterThan, Cond::Sgt),
    (IntCC::SignedGreaterThanOrEqual, Cond::Sge),
    (IntCC::UnsignedLessThan, Cond::Ult),
    (IntCC::UnsignedLessThanOrEqual, Cond::Ule),
    (IntCC::UnsignedGreaterThan, Cond::Ugt),
    (IntCC::UnsignedGreaterThanOrEqual, Cond::Uge),
];

const FLOAT_CONDITIONS: [(FloatCC, FloatCond); 14] = [
    (FloatCC::Ordered, FloatCond::Ord),
    (FloatCC::Unordered, FloatCond::Uno),
    (FloatCC::Equal, FloatCond::Oeq),
    (FloatCC::NotEqual, FloatCond::Une),
    (FloatCC::OrderedNotEqual, FloatCond::One),
    (FloatCC::UnorderedOrEqual, FloatCond::Ueq),
    (FloatCC::LessThan, FloatCond::Olt),
    (FloatCC::LessThanOrEqual, FloatCond::Ole),
    (FloatCC::GreaterThan, FloatCond::Ogt),
    (FloatCC::GreaterThanOrEqual, FloatCond::Oge),
    (FloatCC::UnorderedOrLessThan, FloatCond::Ult),
    (FloatCC::UnorderedOrLessThanOrEqual, FloatCond::Ule),
    (FloatCC::UnorderedOrGreaterThan, FloatCond::Ugt),
    (FloatCC::UnorderedOrGreaterThanOrEqual, FloatCond::Uge),
];

/// The trap codes that have a kind of their own. `Reader::trap` handles the others.
const TRAPS: [(TrapCode, TrapKind); 5] = [
    (TrapCode::unwrap_user(1), TrapKind::User),
    (TrapCode::INTEGER_DIVISION_BY_ZERO, TrapKind::DivideByZero),
    (TrapCode::INTEGER_OVERFLOW, TrapKind::DivideOverflow),
    (TrapCode::HEAP_OUT_OF_BOUNDS, TrapKind::Bounds),
    (TrapCode::unwrap_user(2), TrapKind::Null),
];

fn ours<T: PartialEq, O: Copy>(table: &[(T, O)], theirs: T) -> Option<O> {
    table.iter().find(|row| row.0 == theirs).map(|row| row.1)
}

fn theirs<T: Copy, O: PartialEq>(table: &[(T, O)], ours: O) -> Option<T> {
    table.iter().find(|row| row.1 == ours).map(|row| row.0)
}
