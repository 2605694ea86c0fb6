//! Lowers LLVM IR into phizz IR, and writes phizz IR as LLVM IR.

mod legalize;
mod lower;
mod write;

pub use lower::{lower, read, set_command_line, symbol_name};
use phizz_ir::{Binary, Derived, Promise, TrapKind};
pub use write::{Pointers, printed_name, write, write_caller, write_with};

/// The exit status for a trap. Traps are written as calls of `exit`, because LLVM must assume that `exit`
/// can read every exported global.
fn exit_status(kind: TrapKind) -> i32 {
    101 + kind as i32
}

/// Each word that makes a promise, in the order that LLVM prints them.
const FLAGS: [(&str, Promise); 6] = [
    ("inbounds", Promise::Inbounds),
    ("nuw", Promise::Nuw),
    ("nsw", Promise::Nsw),
    ("exact", Promise::Exact),
    ("disjoint", Promise::Disjoint),
    ("nneg", Promise::Nneg),
];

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
