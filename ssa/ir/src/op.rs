//! Declares every operation once, with its name, types, effect and description.
//!
//! The parser, the printer, the verifier and the generators all read this table, and a test checks that
//! `docs/ir.md` names every row.

use crate::{Derived, FloatCond, FloatConversion, FloatOp, Reduction, Type, VectorOp};

/// What an instruction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Op {
    Binary(Binary),
    Unary(Unary),
    Compare(Cond),
    Divide(Division),
    DivideUnchecked(Division),
    Convert(Conversion),
    Derived(Derived),
    Float(FloatOp),
    FloatCompare(FloatCond),
    FloatConvert(FloatConversion),
    FloatClass,
    Bitcast,
    Vector(VectorOp),
    Reduce(Reduction),
    Foreign(Foreign),
    Select,
    Copy,
    Freeze,
    Pi(Cond),
    Phi,
    Sync,
    PtrAdd,
    Load,
    Store,
    Alloc,
    Free,
    CheckBounds,
    CheckNonNull,
    Output(Format),
    Call,
    CallIndirect,
    CallPure,
    Method,
    Jump,
    Branch,
    Switch,
    Try,
    Return,
    Trap(TrapKind),
    Unreachable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    Shl,
    Lshr,
    Ashr,
    Rotl,
    Rotr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Neg,
    Not,
    Clz,
    Ctz,
    Popcnt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cond {
    Eq,
    Ne,
    Slt,
    Sle,
    Sgt,
    Sge,
    Ult,
    Ule,
    Ugt,
    Uge,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Division {
    Sdiv,
    Udiv,
    Srem,
    Urem,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Conversion {
    Zext,
    Sext,
    Trunc,
    PtrToInt,
    IntToPtr,
}

/// An operation that only the oracles understand. Readers emit these when they read a program to judge an
/// edit. They cannot be written in `.ssa` text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Foreign {
    Cells,
    Scmp,
    Ucmp,
    IsAligned,
    IsSame,
    Overlaps,
    WrapsUnsigned,
    WrapsSigned,
    StartScope,
    Dereferenceable,
    LifetimeStart,
    LifetimeEnd,
    Exit,
    Abort,
    VolatileLoad,
    VolatileStore,
    Reallocate,
    Alloca,
    StackSave,
    StackRestore,
    Unwound,
    Exception,
    Resume,
    Unsupported,
}

/// How an output instruction writes its operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Line,
    Decimal,
    Byte,
    Float,
}

/// Why a program stopped itself. A trap is defined behaviour, and its kind is observed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum TrapKind {
    User,
    DivideByZero,
    DivideOverflow,
    Bounds,
    Null,
}

/// What an operation does besides computing its results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It has no effect, so it may be moved, repeated or dropped.
    None,
    /// It has no effect, but is undefined for some operands. It may be dropped, but not hoisted.
    Pinned,
    /// It reads memory.
    Reads,
    /// It may trap.
    Traps,
    /// It changes memory or the output, or leaves the function.
    Writes,
}

/// What the type of one operand or result may be. Where a [lanewise](Op::is_lanewise) operation is given
/// vectors, this is the type of each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// An integer type, the same wherever the instruction has this pattern.
    Int,
    /// An integer type or `ptr`, the same wherever the instruction has this pattern.
    Data,
    /// A float type, the same wherever the instruction has this pattern.
    Float,
    /// Any type but `mem`, the same wherever the instruction has this pattern.
    Any,
    /// Any integer type, independent of the other operands and results.
    OtherInt,
    OtherFloat,
    /// Any type but `mem`. The operation has a rule of its own for it.
    OtherAny,
    Is(Type),
}

/// An operation's operands and results, leaving out memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Fixed {
        operands: &'static [Pattern],
        results: &'static [Pattern],
    },
    /// The edges, the callee, the function or the lanes decide how many there are.
    Variadic,
}

/// One row of the operation table.
#[derive(Debug)]
pub struct OpInfo {
    pub name: &'static str,
    pub summary: &'static str,
}

const INT: Pattern = Pattern::Int;
const DATA: Pattern = Pattern::Data;
const FLOAT: Pattern = Pattern::Float;
const ANY: Pattern = Pattern::Any;
const OTHER_FLOAT: Pattern = Pattern::OtherFloat;
const OTHER_ANY: Pattern = Pattern::OtherAny;
const CLASSES: Pattern = Pattern::Is(Type::I16);
const INDEX: Pattern = Pattern::Is(Type::I32);
const DOUBLE: Pattern = Pattern::Is(Type::F64);
const OTHER: Pattern = Pattern::OtherInt;
const BOOL: Pattern = Pattern::Is(Type::I1);
const SIGN: Pattern = Pattern::Is(Type::Int(2));
const BYTE: Pattern = Pattern::Is(Type::I8);
const WORD: Pattern = Pattern::Is(Type::I64);
const PTR: Pattern = Pattern::Is(Type::Ptr);

macro_rules! shape {
    (..) => { Shape::Variadic };
    ($($operand:ident),* -> $($result:ident)?) => {
        Shape::Fixed { operands: &[$($operand),*], results: &[$($result)?] }
    };
}

macro_rules! operations {
    ($($name:literal $op:ident $(($kind:path))? [$($shape:tt)*] $effect:ident $summary:literal;)*
     foreign { $($f_name:literal $foreign:ident [$($f_shape:tt)*] $f_effect:ident $f_summary:literal;)* }) => {
        impl Op {
            /// Every operation that can be written in text, in the table's order.
            pub const ALL: &[Op] = &[$(Op::$op $(($kind))?),*];

            #[inline]
            pub fn info(self) -> &'static OpInfo {
                match self {
                    $(Op::$op $(($kind))? => &OpInfo {
                        name: $name,
                        summary: $summary,
                    },)*
                    $(Op::Foreign(Foreign::$foreign) => &OpInfo {
                        name: $f_name,
                        summary: $f_summary,
                    },)*
                }
            }

            #[inline]
            pub fn effect(self) -> Effect {
                match self {
                    $(Op::$op $(($kind))? => Effect::$effect,)*
                    $(Op::Foreign(Foreign::$foreign) => Effect::$f_effect,)*
                }
            }

            #[inline]
            pub fn shape(self) -> Shape {
                match self {
                    $(Op::$op $(($kind))? => shape!($($shape)*),)*
                    $(Op::Foreign(Foreign::$foreign) => shape!($($f_shape)*),)*
                }
            }

            pub fn from_name(name: &str) -> Option<Op> {
                match name {
                    $($name => Some(Op::$op $(($kind))?),)*
                    _ => None,
                }
            }
        }
    };
}

operations! {
    "add"  Binary(Binary::Add)  [INT, INT -> INT] None "The sum, wrapped.";
    "sub"  Binary(Binary::Sub)  [INT, INT -> INT] None "The difference, wrapped.";
    "mul"  Binary(Binary::Mul)  [INT, INT -> INT] None "The product, wrapped.";
    "and"  Binary(Binary::And)  [INT, INT -> INT] None "Bitwise and.";
    "or"   Binary(Binary::Or)   [INT, INT -> INT] None "Bitwise or.";
    "xor"  Binary(Binary::Xor)  [INT, INT -> INT] None "Bitwise exclusive or.";
    "shl"  Binary(Binary::Shl)  [INT, INT -> INT] None "Shift left, by the count modulo the width.";
    "lshr" Binary(Binary::Lshr) [INT, INT -> INT] None "Shift right, filling with zeros.";
    "ashr" Binary(Binary::Ashr) [INT, INT -> INT] None "Shift right, filling with the sign.";
    "rotl" Binary(Binary::Rotl) [INT, INT -> INT] None "Rotate left.";
    "rotr" Binary(Binary::Rotr) [INT, INT -> INT] None "Rotate right.";

    "neg"    Unary(Unary::Neg)    [INT -> INT] None "The negation, wrapped.";
    "not"    Unary(Unary::Not)    [INT -> INT] None "Every bit flipped.";
    "clz"    Unary(Unary::Clz)    [INT -> INT] None "The number of leading zeros; the width for 0.";
    "ctz"    Unary(Unary::Ctz)    [INT -> INT] None "The number of trailing zeros; the width for 0.";
    "popcnt" Unary(Unary::Popcnt) [INT -> INT] None "The number of set bits.";

    "eq"  Compare(Cond::Eq)  [DATA, DATA -> BOOL] None "Equal.";
    "ne"  Compare(Cond::Ne)  [DATA, DATA -> BOOL] None "Not equal.";
    "slt" Compare(Cond::Slt) [DATA, DATA -> BOOL] None "Less, signed.";
    "sle" Compare(Cond::Sle) [DATA, DATA -> BOOL] None "Less or equal, signed.";
    "sgt" Compare(Cond::Sgt) [DATA, DATA -> BOOL] None "Greater, signed.";
    "sge" Compare(Cond::Sge) [DATA, DATA -> BOOL] None "Greater or equal, signed.";
    "ult" Compare(Cond::Ult) [DATA, DATA -> BOOL] None "Less, unsigned.";
    "ule" Compare(Cond::Ule) [DATA, DATA -> BOOL] None "Less or equal, unsigned.";
    "ugt" Compare(Cond::Ugt) [DATA, DATA -> BOOL] None "Greater, unsigned.";
    "uge" Compare(Cond::Uge) [DATA, DATA -> BOOL] None "Greater or equal, unsigned.";

    "sdiv" Divide(Division::Sdiv) [INT, INT -> INT] Traps "The signed quotient, rounded toward zero. Traps on zero and on MIN / -1.";
    "udiv" Divide(Division::Udiv) [INT, INT -> INT] Traps "The unsigned quotient. Traps on zero.";
    "srem" Divide(Division::Srem) [INT, INT -> INT] Traps "The remainder, with the dividend's sign. Traps where `sdiv` does.";
    "urem" Divide(Division::Urem) [INT, INT -> INT] Traps "The unsigned remainder. Traps on zero.";
    "sdiv.unchecked" DivideUnchecked(Division::Sdiv) [INT, INT -> INT] Pinned "`sdiv`, undefined where that traps.";
    "udiv.unchecked" DivideUnchecked(Division::Udiv) [INT, INT -> INT] Pinned "`udiv`, undefined where that traps.";
    "srem.unchecked" DivideUnchecked(Division::Srem) [INT, INT -> INT] Pinned "`srem`, undefined where that traps.";
    "urem.unchecked" DivideUnchecked(Division::Urem) [INT, INT -> INT] Pinned "`urem`, undefined where that traps.";

    "zext"     Convert(Conversion::Zext)     [OTHER -> INT] None "Widen with zeros.";
    "sext"     Convert(Conversion::Sext)     [OTHER -> INT] None "Widen with the sign.";
    "trunc"    Convert(Conversion::Trunc)    [OTHER -> INT] None "Keep the low bits.";
    "ptrtoint" Convert(Conversion::PtrToInt) [PTR -> WORD]  None "The address, as an integer.";
    "inttoptr" Convert(Conversion::IntToPtr) [WORD -> PTR]  None "The integer, as an address.";

    "smin"    Derived(Derived::Smin)    [INT, INT -> INT] None "The lesser, signed.";
    "smax"    Derived(Derived::Smax)    [INT, INT -> INT] None "The greater, signed.";
    "umin"    Derived(Derived::Umin)    [INT, INT -> INT] None "The lesser, unsigned.";
    "umax"    Derived(Derived::Umax)    [INT, INT -> INT] None "The greater, unsigned.";
    "abs"     Derived(Derived::Abs)     [INT -> INT]      None "The magnitude; MIN for MIN.";
    "bswap"   Derived(Derived::Bswap)   [INT -> INT]      None "The whole bytes in reverse order.";
    "bitrev"  Derived(Derived::Bitrev)  [INT -> INT]      None "The bits in reverse order.";
    "smulhi"  Derived(Derived::Smulhi)  [INT, INT -> INT] None "The upper half of the signed product.";
    "umulhi"  Derived(Derived::Umulhi)  [INT, INT -> INT] None "The upper half of the unsigned product.";
    "fshl"    Derived(Derived::Fshl)    [INT, INT, INT -> INT] None "The first operand shifted left by the third, filled from the second.";
    "fshr"    Derived(Derived::Fshr)    [INT, INT, INT -> INT] None "The second operand shifted right by the third, filled from the first.";
    "noundef" Derived(Derived::Noundef) [ANY -> ANY] Pinned "The operand. Undefined if any of it is unset or poison.";

    "sadd.sat" Derived(Derived::SaddSat) [INT, INT -> INT] None "The sum, held to the signed range.";
    "uadd.sat" Derived(Derived::UaddSat) [INT, INT -> INT] None "The sum, held to the unsigned range.";
    "ssub.sat" Derived(Derived::SsubSat) [INT, INT -> INT] None "The difference, held to the signed range.";
    "usub.sat" Derived(Derived::UsubSat) [INT, INT -> INT] None "The difference, held to the unsigned range.";

    "sadd.overflows" Derived(Derived::SaddOverflows) [INT, INT -> BOOL] None "Whether the signed sum wraps.";
    "uadd.overflows" Derived(Derived::UaddOverflows) [INT, INT -> BOOL] None "Whether the unsigned sum wraps.";
    "ssub.overflows" Derived(Derived::SsubOverflows) [INT, INT -> BOOL] None "Whether the signed difference wraps.";
    "usub.overflows" Derived(Derived::UsubOverflows) [INT, INT -> BOOL] None "Whether the unsigned difference wraps.";
    "smul.overflows" Derived(Derived::SmulOverflows) [INT, INT -> BOOL] None "Whether the signed product wraps.";
    "umul.overflows" Derived(Derived::UmulOverflows) [INT, INT -> BOOL] None "Whether the unsigned product wraps.";

    "fadd"    Float(FloatOp::Add)    [FLOAT, FLOAT -> FLOAT]        None "The sum, rounded to the nearest float, with ties to even.";
    "fsub"    Float(FloatOp::Sub)    [FLOAT, FLOAT -> FLOAT]        None "The difference, rounded.";
    "fmul"    Float(FloatOp::Mul)    [FLOAT, FLOAT -> FLOAT]        None "The product, rounded.";
    "fdiv"    Float(FloatOp::Div)    [FLOAT, FLOAT -> FLOAT]        None "The quotient, rounded.";
    "frem"    Float(FloatOp::Rem)    [FLOAT, FLOAT -> FLOAT]        None "The remainder, with the dividend's sign, as C's `fmod`.";
    "sqrt"    Float(FloatOp::Sqrt)   [FLOAT -> FLOAT]               None "The square root, rounded.";
    "fma"     Float(FloatOp::Fma)    [FLOAT, FLOAT, FLOAT -> FLOAT] None "The product of the first two plus the third, rounded once.";
    "fmuladd" Float(FloatOp::MulAdd) [FLOAT, FLOAT, FLOAT -> FLOAT] None "Either `fma`, or `fmul` and then `fadd`.";

    "fneg"         Float(FloatOp::Neg)          [FLOAT -> FLOAT]        None "The operand with its sign bit flipped.";
    "fabs"         Float(FloatOp::Abs)          [FLOAT -> FLOAT]        None "The operand with its sign bit cleared.";
    "copysign"     Float(FloatOp::Copysign)     [FLOAT, FLOAT -> FLOAT] None "The first operand with the sign bit of the second.";
    "floor"        Float(FloatOp::Floor)        [FLOAT -> FLOAT]        None "Rounded down to a whole number.";
    "ceil"         Float(FloatOp::Ceil)         [FLOAT -> FLOAT]        None "Rounded up to a whole number.";
    "ftrunc"       Float(FloatOp::Trunc)        [FLOAT -> FLOAT]        None "Rounded toward zero to a whole number.";
    "nearest"      Float(FloatOp::Nearest)      [FLOAT -> FLOAT]        None "The nearest whole number, with ties to even.";
    "round"        Float(FloatOp::Round)        [FLOAT -> FLOAT]        None "The nearest whole number, with ties away from zero.";
    "canonicalize" Float(FloatOp::Canonicalize) [FLOAT -> FLOAT]        None "The operand, but a signalling NaN becomes quiet.";

    "minimum"    Float(FloatOp::Minimum)    [FLOAT, FLOAT -> FLOAT] None "The lesser, where -0.0 is below 0.0. A NaN if either is one.";
    "maximum"    Float(FloatOp::Maximum)    [FLOAT, FLOAT -> FLOAT] None "Likewise, the greater.";
    "minimumnum" Float(FloatOp::MinimumNum) [FLOAT, FLOAT -> FLOAT] None "`minimum`, but a NaN is passed over.";
    "maximumnum" Float(FloatOp::MaximumNum) [FLOAT, FLOAT -> FLOAT] None "`maximum`, but a NaN is passed over.";
    "minnum"     Float(FloatOp::MinNum)     [FLOAT, FLOAT -> FLOAT] None "`minimumnum`, but it may give either of two zeros, and a NaN for a signalling one.";
    "maxnum"     Float(FloatOp::MaxNum)     [FLOAT, FLOAT -> FLOAT] None "Likewise, the greater.";

    "fcmp.oeq" FloatCompare(FloatCond::Oeq) [FLOAT, FLOAT -> BOOL] None "Equal, and neither is a NaN.";
    "fcmp.one" FloatCompare(FloatCond::One) [FLOAT, FLOAT -> BOOL] None "Not equal, and neither is a NaN.";
    "fcmp.olt" FloatCompare(FloatCond::Olt) [FLOAT, FLOAT -> BOOL] None "Less, and neither is a NaN.";
    "fcmp.ole" FloatCompare(FloatCond::Ole) [FLOAT, FLOAT -> BOOL] None "Less or equal, and neither is a NaN.";
    "fcmp.ogt" FloatCompare(FloatCond::Ogt) [FLOAT, FLOAT -> BOOL] None "Greater, and neither is a NaN.";
    "fcmp.oge" FloatCompare(FloatCond::Oge) [FLOAT, FLOAT -> BOOL] None "Greater or equal, and neither is a NaN.";
    "fcmp.ord" FloatCompare(FloatCond::Ord) [FLOAT, FLOAT -> BOOL] None "Neither is a NaN.";
    "fcmp.uno" FloatCompare(FloatCond::Uno) [FLOAT, FLOAT -> BOOL] None "Either is a NaN.";
    "fcmp.ueq" FloatCompare(FloatCond::Ueq) [FLOAT, FLOAT -> BOOL] None "Equal, or either is a NaN.";
    "fcmp.une" FloatCompare(FloatCond::Une) [FLOAT, FLOAT -> BOOL] None "Not equal, or either is a NaN.";
    "fcmp.ult" FloatCompare(FloatCond::Ult) [FLOAT, FLOAT -> BOOL] None "Less, or either is a NaN.";
    "fcmp.ule" FloatCompare(FloatCond::Ule) [FLOAT, FLOAT -> BOOL] None "Less or equal, or either is a NaN.";
    "fcmp.ugt" FloatCompare(FloatCond::Ugt) [FLOAT, FLOAT -> BOOL] None "Greater, or either is a NaN.";
    "fcmp.uge" FloatCompare(FloatCond::Uge) [FLOAT, FLOAT -> BOOL] None "Greater or equal, or either is a NaN.";
    "fclass" FloatClass [FLOAT, CLASSES -> BOOL] None "Whether the float is in one of the classes, which are numbered as for `llvm.is.fpclass`.";

    "fpext"   FloatConvert(FloatConversion::Extend)       [OTHER_FLOAT -> FLOAT] None "The same number in a wider format.";
    "fptrunc" FloatConvert(FloatConversion::Narrow)       [OTHER_FLOAT -> FLOAT] None "The number in a narrower format, rounded.";
    "sitofp"  FloatConvert(FloatConversion::FromSigned)   [OTHER -> FLOAT]       None "The signed integer as a float, rounded.";
    "uitofp"  FloatConvert(FloatConversion::FromUnsigned) [OTHER -> FLOAT]       None "The unsigned integer as a float, rounded.";
    "fptosi"  FloatConvert(FloatConversion::ToSigned)     [OTHER_FLOAT -> INT]   None "Rounded toward zero and held to the signed range; 0 for a NaN.";
    "fptoui"  FloatConvert(FloatConversion::ToUnsigned)   [OTHER_FLOAT -> INT]   None "Likewise, for the unsigned range.";
    "bitcast" Bitcast                                     [OTHER_ANY -> ANY]     None "The same bits as another type. Lane 0 has the lowest bits.";

    "vector"  Vector(VectorOp::Build)   [..]                           None "The vector that has the operands as its lanes.";
    "splat"   Vector(VectorOp::Splat)   [OTHER_ANY -> ANY]             None "The vector that has the operand in every lane.";
    "extract" Vector(VectorOp::Extract) [OTHER_ANY, INDEX -> ANY]      None "The lane with this constant number.";
    "insert"  Vector(VectorOp::Insert)  [ANY, OTHER_ANY, INDEX -> ANY] None "The vector with the second operand in the lane with this constant number.";
    "shuffle" Vector(VectorOp::Shuffle) [..]                           None "Picks a lane of two vectors, numbered in a row, for each further operand, which is a constant or poison.";

    "reduce.add"     Reduce(Reduction::Add)     [OTHER_ANY -> INT]          None "The sum of the lanes.";
    "reduce.mul"     Reduce(Reduction::Mul)     [OTHER_ANY -> INT]          None "Their product.";
    "reduce.and"     Reduce(Reduction::And)     [OTHER_ANY -> INT]          None "Their `and`.";
    "reduce.or"      Reduce(Reduction::Or)      [OTHER_ANY -> INT]          None "Their `or`.";
    "reduce.xor"     Reduce(Reduction::Xor)     [OTHER_ANY -> INT]          None "Their `xor`.";
    "reduce.smin"    Reduce(Reduction::Smin)    [OTHER_ANY -> INT]          None "Their `smin`.";
    "reduce.smax"    Reduce(Reduction::Smax)    [OTHER_ANY -> INT]          None "Their `smax`.";
    "reduce.umin"    Reduce(Reduction::Umin)    [OTHER_ANY -> INT]          None "Their `umin`.";
    "reduce.umax"    Reduce(Reduction::Umax)    [OTHER_ANY -> INT]          None "Their `umax`.";
    "reduce.fadd"    Reduce(Reduction::Fadd)    [FLOAT, OTHER_ANY -> FLOAT] None "The first operand plus each lane in turn.";
    "reduce.fmul"    Reduce(Reduction::Fmul)    [FLOAT, OTHER_ANY -> FLOAT] None "The first operand times each lane in turn.";
    "reduce.minimum" Reduce(Reduction::Minimum) [OTHER_ANY -> FLOAT]        None "The `minimum` of the lanes.";
    "reduce.maximum" Reduce(Reduction::Maximum) [OTHER_ANY -> FLOAT]        None "The `maximum` of the lanes.";

    "select" Select [BOOL, ANY, ANY -> ANY] None "The second operand if the first is 1, or else the third.";
    "copy"   Copy   [ANY -> ANY] None "The operand.";
    "freeze" Freeze [ANY -> ANY] None "The operand, with some fixed choice for each unknown bit.";
    "phi"    Phi    [..] None "The input of the edge taken. A block's Φs all read before any writes.";
    "sync"   Sync   [..] None "The memory state after all of the operands. Graph form only.";

    "pi.eq"  Pi(Cond::Eq)  [DATA, DATA -> DATA] Pinned "The first operand, with the claim that `eq` holds of the two.";
    "pi.ne"  Pi(Cond::Ne)  [DATA, DATA -> DATA] Pinned "Likewise, for `ne`.";
    "pi.slt" Pi(Cond::Slt) [DATA, DATA -> DATA] Pinned "Likewise, for `slt`.";
    "pi.sle" Pi(Cond::Sle) [DATA, DATA -> DATA] Pinned "Likewise, for `sle`.";
    "pi.sgt" Pi(Cond::Sgt) [DATA, DATA -> DATA] Pinned "Likewise, for `sgt`.";
    "pi.sge" Pi(Cond::Sge) [DATA, DATA -> DATA] Pinned "Likewise, for `sge`.";
    "pi.ult" Pi(Cond::Ult) [DATA, DATA -> DATA] Pinned "Likewise, for `ult`.";
    "pi.ule" Pi(Cond::Ule) [DATA, DATA -> DATA] Pinned "Likewise, for `ule`.";
    "pi.ugt" Pi(Cond::Ugt) [DATA, DATA -> DATA] Pinned "Likewise, for `ugt`.";
    "pi.uge" Pi(Cond::Uge) [DATA, DATA -> DATA] Pinned "Likewise, for `uge`.";

    "ptradd" PtrAdd [PTR, WORD -> PTR] None   "The address plus a number of bytes, wrapped.";
    "load"   Load   [PTR -> ANY]       Reads  "The value at the address: little-endian, at any alignment.";
    "store"  Store  [PTR, ANY ->]      Writes "Writes the value at the address, padded with zeros to whole bytes.";
    "alloc"  Alloc  [WORD -> PTR]      Writes "A new heap object of that many bytes, all unset.";
    "free"   Free   [PTR ->]           Writes "Ends the life of a heap object. Does nothing to `null`.";

    "check.bounds"  CheckBounds  [INT, INT ->] Traps "Traps unless the first operand is below the second, unsigned.";
    "check.nonnull" CheckNonNull [PTR ->]      Traps "Traps if the address is `null`.";

    "print"   Output(Format::Line)    [INT ->]  Writes "Outputs the number in signed decimal (`i1` as 0 or 1) and a newline.";
    "putint"  Output(Format::Decimal) [INT ->]  Writes "`print` without the newline.";
    "putchar" Output(Format::Byte)    [BYTE ->] Writes "Outputs one byte.";
    "putfloat" Output(Format::Float)  [DOUBLE ->] Writes "Outputs the number as Bril does, with 17 digits after the point and no newline.";

    "call"          Call         [..] Writes "Calls the function named.";
    "call.indirect" CallIndirect [..] Writes "Calls the function at the address. Undefined unless the types match.";
    "call.pure"     CallPure     [..] Pinned "Calls the pure function named, with no memory.";
    "method"        Method       [PTR, PTR, WORD -> PTR] Reads "The method with this number, for an object of the class named or of a subclass.";

    "jump"        Jump        [->]      None   "Goes to the block.";
    "branch"      Branch      [BOOL ->] None   "Goes to the first block if the operand is 1, or else to the second.";
    "switch"      Switch      [..]      None   "Goes to the block of the equal case, or else to the default.";
    "try"         Try         [->]      None   "Goes to the second block if its own block's fragile operation trapped, or else to the first.";
    "return"      Return      [..]      Writes "Returns the operands.";
    "unreachable" Unreachable [->]      Writes "Undefined if reached.";
    "trap"                 Trap(TrapKind::User)           [->] Writes "Traps with the kind `user`.";
    "trap.divide_by_zero"  Trap(TrapKind::DivideByZero)   [->] Writes "Traps as a division by zero does.";
    "trap.divide_overflow" Trap(TrapKind::DivideOverflow) [->] Writes "Traps as MIN / -1 does.";
    "trap.bounds"          Trap(TrapKind::Bounds)         [->] Writes "Traps as `check.bounds` does.";
    "trap.null"            Trap(TrapKind::Null)           [->] Writes "Traps as `check.nonnull` does.";

    foreign {
        "cells"           Cells           [WORD -> WORD]           None   "The bytes in so many of Bril's cells. Nothing is said of 2^31 or more, either way.";
        "scmp"            Scmp            [INT, INT -> SIGN]       None   "-1, 0 or 1, as the first operand is less, equal or greater, signed.";
        "ucmp"            Ucmp            [INT, INT -> SIGN]       None   "Likewise, unsigned.";
        "is.aligned"      IsAligned       [PTR, WORD -> BOOL]      None   "Whether the address is a multiple of the power of two.";
        "is.same"         IsSame          [PTR, PTR -> BOOL]       None   "Whether the pointers are one. Unlike a comparison, it lets neither escape.";
        "overlaps"        Overlaps        [PTR, PTR, WORD -> BOOL] None   "Whether the addresses are in one object, and differ by less than the length but not by 0.";
        "wraps.unsigned"  WrapsUnsigned   [PTR, WORD -> BOOL]      None   "Whether the address plus the unsigned offset leaves the address space.";
        "wraps.signed"    WrapsSigned     [PTR, WORD -> BOOL]      None   "Likewise, for a signed offset.";
        "scope.start"     StartScope      [WORD -> WORD]           None   "Starts the alias scope with this number anew, and gives the number.";
        "dereferenceable" Dereferenceable [PTR, WORD ->]           Reads  "Undefined unless so many bytes, a constant, could be loaded.";
        "lifetime.start"  LifetimeStart   [PTR ->]                 Writes "Makes a stack slot unset, and free to be written.";
        "lifetime.end"    LifetimeEnd     [PTR ->]                 Writes "Makes a stack slot poison, and undefined to write.";
        "exit"            Exit            [INT ->]                 Writes "Ends the program with a status that is no trap's.";
        "abort"           Abort           [INT ->]                 Writes "Ends the program, so that nothing sees its memory. The operand says by what means.";
        "load.volatile"   VolatileLoad    [PTR -> ANY]             Writes "A `load` that the world sees.";
        "store.volatile"  VolatileStore   [PTR, ANY ->]            Writes "A `store` that the world sees.";
        "reallocate"      Reallocate      [PTR, WORD -> PTR]       Writes "A new heap object of that size, which starts with the bytes of the old one. That is freed, unless it is `null`.";
        "alloca"          Alloca          [WORD, WORD -> PTR]      Writes "A new stack object of that size and alignment, which lives until the function returns.";
        "stack.save"      StackSave       [-> PTR]                 Writes "A mark for `stack.restore`.";
        "stack.restore"   StackRestore    [PTR ->]                 Writes "Ends the life of each `alloca` that was made since the mark.";
        "unwound"         Unwound         [-> BOOL]                Reads  "Whether the call just before it unwound. A call that this does not follow unwinds its caller too.";
        "exception"       Exception       [-> PTR]                 Reads  "The exception that is being unwound.";
        "resume"          Resume          [PTR ->]                 Writes "Unwinds the function.";
        "unsupported"     Unsupported     [->]                     Writes "Stands for an instruction that is not modelled. A run that gets here decides nothing.";
    }
}

impl Op {
    pub fn name(self) -> &'static str {
        self.info().name
    }

    #[inline]
    pub fn is_terminator(self) -> bool {
        use Op::*;
        matches!(self, Jump | Branch | Switch | Try | Return | Trap(_) | Unreachable)
    }

    /// Whether, in graph form, the last operand is the memory state. Unless the operation is a
    /// terminator, its last result is then the next state.
    #[inline]
    pub fn takes_memory(self) -> bool {
        !matches!(self.effect(), Effect::None | Effect::Pinned)
    }

    /// Whether it may trap, itself or in a callee. An [uncaught](crate::Function::is_caught) trap skips
    /// the rest of the block, and a later pinned operation may rely on that to be safe.
    #[inline]
    pub fn is_fragile(self) -> bool {
        self.effect() == Effect::Traps || matches!(self, Op::Call | Op::CallIndirect)
    }

    /// Whether its first operand is a function, and the others are arguments.
    pub fn is_call(self) -> bool {
        matches!(self, Op::Call | Op::CallIndirect | Op::CallPure)
    }

    /// The operation that gives the same result from the two operands in the other order.
    #[inline]
    pub fn swapped(self) -> Option<Op> {
        use Binary::*;
        match self {
            Op::Binary(Add | Mul | And | Or | Xor) => Some(self),
            Op::Compare(cond) => Some(Op::Compare(cond.swapped())),
            Op::Float(FloatOp::Add | FloatOp::Mul | FloatOp::Minimum | FloatOp::Maximum) => {
                Some(self)
            }
            Op::FloatCompare(cond) => Some(Op::FloatCompare(cond.swapped())),
            _ => None,
        }
    }
}

impl Cond {
    /// The condition that holds of `(b, a)` when this one holds of `(a, b)`.
    pub fn swapped(self) -> Cond {
        use Cond::*;
        match self {
            Eq | Ne => self,
            Slt => Sgt,
            Sle => Sge,
            Sgt => Slt,
            Sge => Sle,
            Ult => Ugt,
            Ule => Uge,
            Ugt => Ult,
            Uge => Ule,
        }
    }

    /// The condition that holds exactly when this one does not.
    pub fn negated(self) -> Cond {
        use Cond::*;
        match self {
            Eq => Ne,
            Ne => Eq,
            Slt => Sge,
            Sle => Sgt,
            Sgt => Sle,
            Sge => Slt,
            Ult => Uge,
            Ule => Ugt,
            Ugt => Ule,
            Uge => Ult,
        }
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Cond::Slt | Cond::Sle | Cond::Sgt | Cond::Sge)
    }
}

impl Division {
    pub fn is_signed(self) -> bool {
        matches!(self, Division::Sdiv | Division::Srem)
    }
}

impl TrapKind {
    pub const ALL: [TrapKind; 5] = {
        use TrapKind::*;
        [User, DivideByZero, DivideOverflow, Bounds, Null]
    };

    /// The name that results and reports use.
    pub fn name(self) -> &'static str {
        Op::Trap(self).name().strip_prefix("trap.").unwrap_or("user")
    }
}
