//! Lowers LLVM IR into phizz IR, and writes phizz IR as LLVM IR.

mod legalize;
mod lower;
mod write;

pub use lower::{lower, read, read_rescaled, set_command_line, symbol_name};
use phizz_ir::{Binary, Derived, Flags, FloatKind, FloatOp, Op, Reduction, TrapKind};
pub use write::{Pointers, header, printed_name, write, write_caller, write_with};

/// The exit status for a trap. Traps are written as calls of `exit`, because LLVM must assume that `exit`
/// can read every exported global.
pub fn exit_status(kind: TrapKind) -> i32 {
    101 + kind as i32
}

/// Each flag that is a word after the opcode, in the order that LLVM prints them.
const FLAGS: [(&str, Flags); 13] = [
    ("inbounds", Flags::INBOUNDS),
    ("nuw", Flags::NUW),
    ("nsw", Flags::NSW),
    ("exact", Flags::EXACT),
    ("disjoint", Flags::DISJOINT),
    ("nneg", Flags::NNEG),
    ("reassoc", Flags::REASSOC),
    ("nnan", Flags::NNAN),
    ("ninf", Flags::NINF),
    ("nsz", Flags::NSZ),
    ("arcp", Flags::ARCP),
    ("contract", Flags::CONTRACT),
    ("afn", Flags::AFN),
];

/// LLVM's name for each kind of float.
const FLOAT_TYPES: [(&str, FloatKind); 6] = [
    ("half", FloatKind::F16),
    ("bfloat", FloatKind::Bf16),
    ("float", FloatKind::F32),
    ("double", FloatKind::F64),
    ("x86_fp80", FloatKind::F80),
    ("fp128", FloatKind::F128),
];

/// The intrinsics that are exactly an operation on floats. Most are also in the C library.
const FLOAT_INTRINSICS: [(&str, FloatOp); 19] = [
    ("sqrt", FloatOp::Sqrt),
    ("fma", FloatOp::Fma),
    ("fmuladd", FloatOp::MulAdd),
    ("fabs", FloatOp::Abs),
    ("copysign", FloatOp::Copysign),
    ("floor", FloatOp::Floor),
    ("ceil", FloatOp::Ceil),
    ("trunc", FloatOp::Trunc),
    ("roundeven", FloatOp::Nearest),
    ("rint", FloatOp::Nearest),
    ("nearbyint", FloatOp::Nearest),
    ("round", FloatOp::Round),
    ("minimum", FloatOp::Minimum),
    ("maximum", FloatOp::Maximum),
    ("minnum", FloatOp::MinNum),
    ("maxnum", FloatOp::MaxNum),
    ("minimumnum", FloatOp::MinimumNum),
    ("maximumnum", FloatOp::MaximumNum),
    ("canonicalize", FloatOp::Canonicalize),
];

/// What follows `llvm.vector.reduce.` in the name of a reduction.
fn reduction_name(reduction: Reduction) -> &'static str {
    match reduction {
        Reduction::Minimum => "fminimum",
        Reduction::Maximum => "fmaximum",
        _ => &Op::Reduce(reduction).name()["reduce.".len()..],
    }
}

/// The intrinsics that are exactly a derived operation.
const INTRINSICS: [(&str, Derived); 12] = [
    ("smin", Derived::Smin),
    ("smax", Derived::Smax),
    ("umin", Derived::Umin),
    ("umax", Derived::Umax),
    ("bswap", Derived::Bswap),
    ("bitreverse", Derived::Bitrev),
    ("fshl", Derived::Fshl),
    ("fshr", Derived::Fshr),
    ("sadd.sat", Derived::SaddSat),
    ("uadd.sat", Derived::UaddSat),
    ("ssub.sat", Derived::SsubSat),
    ("usub.sat", Derived::UsubSat),
];

/// The intrinsics that yield a wrapped result and an overflow flag.
const WITH_OVERFLOW: [(&str, Binary, Derived); 6] = [
    ("sadd.with.overflow", Binary::Add, Derived::SaddOverflows),
    ("uadd.with.overflow", Binary::Add, Derived::UaddOverflows),
    ("ssub.with.overflow", Binary::Sub, Derived::SsubOverflows),
    ("usub.with.overflow", Binary::Sub, Derived::UsubOverflows),
    ("smul.with.overflow", Binary::Mul, Derived::SmulOverflows),
    ("umul.with.overflow", Binary::Mul, Derived::UmulOverflows),
];
