//! Defines the operations that LLVM and Cranelift have, and that could be written in basic operations.
//!
//! With them a program can be read, edited and written out again without changing its instructions. The
//! interpreter runs them directly, and every other engine [expands](crate::Module::expanded) them first.

use crate::{Binary, Conversion, Division, Op, Unary};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Derived {
    Smin,
    Smax,
    Umin,
    Umax,
    Abs,
    Bswap,
    Bitrev,
    Smulhi,
    Umulhi,
    Fshl,
    Fshr,
    Noundef,
    SaddSat,
    UaddSat,
    SsubSat,
    UsubSat,
    SaddOverflows,
    UaddOverflows,
    SsubOverflows,
    UsubOverflows,
    SmulOverflows,
    UmulOverflows,
}

impl Derived {
    /// For an overflow test, the operation that it tests and the promise that an overflow would break.
    pub fn overflow(self) -> Option<(Binary, Promise)> {
        Some(match self {
            Derived::SaddOverflows => (Binary::Add, Promise::Nsw),
            Derived::UaddOverflows => (Binary::Add, Promise::Nuw),
            Derived::SsubOverflows => (Binary::Sub, Promise::Nsw),
            Derived::UsubOverflows => (Binary::Sub, Promise::Nuw),
            Derived::SmulOverflows => (Binary::Mul, Promise::Nsw),
            Derived::UmulOverflows => (Binary::Mul, Promise::Nuw),
            _ => return None,
        })
    }
}

/// A claim about an operation's operands. Where it is false, the result is poison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Promise {
    /// No signed wrap.
    Nsw,
    /// No unsigned wrap.
    Nuw,
    Exact,
    Disjoint,
    /// Not negative.
    Nneg,
    Nonzero,
    /// The shift count is below the width.
    Bounded,
    Inbounds,
}

macro_rules! promised {
    ($($name:ident $plain:expr, [$($promise:ident),*];)*) => {
        /// A plain operation with one or more [`Promise`]s.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Promised {
            $($name,)*
        }

        impl Promised {
            pub const ALL: &[Promised] = &[$(Promised::$name),*];

            #[inline]
            pub fn plain(self) -> Op {
                match self {
                    $(Promised::$name => $plain,)*
                }
            }

            #[inline]
            pub fn promises(self) -> &'static [Promise] {
                match self {
                    $(Promised::$name => &[$(Promise::$promise),*],)*
                }
            }
        }
    };
}

promised! {
    AddNsw         Op::Binary(Binary::Add), [Nsw];
    AddNuw         Op::Binary(Binary::Add), [Nuw];
    AddNuwNsw      Op::Binary(Binary::Add), [Nuw, Nsw];
    SubNsw         Op::Binary(Binary::Sub), [Nsw];
    SubNuw         Op::Binary(Binary::Sub), [Nuw];
    SubNuwNsw      Op::Binary(Binary::Sub), [Nuw, Nsw];
    MulNsw         Op::Binary(Binary::Mul), [Nsw];
    MulNuw         Op::Binary(Binary::Mul), [Nuw];
    MulNuwNsw      Op::Binary(Binary::Mul), [Nuw, Nsw];
    ShlBounded     Op::Binary(Binary::Shl), [Bounded];
    ShlNsw         Op::Binary(Binary::Shl), [Bounded, Nsw];
    ShlNuw         Op::Binary(Binary::Shl), [Bounded, Nuw];
    ShlNuwNsw      Op::Binary(Binary::Shl), [Bounded, Nuw, Nsw];
    TruncNsw       Op::Convert(Conversion::Trunc), [Nsw];
    TruncNuw       Op::Convert(Conversion::Trunc), [Nuw];
    TruncNuwNsw    Op::Convert(Conversion::Trunc), [Nuw, Nsw];
    LshrBounded    Op::Binary(Binary::Lshr), [Bounded];
    LshrExact      Op::Binary(Binary::Lshr), [Bounded, Exact];
    AshrBounded    Op::Binary(Binary::Ashr), [Bounded];
    AshrExact      Op::Binary(Binary::Ashr), [Bounded, Exact];
    SdivExact      Op::DivideUnchecked(Division::Sdiv), [Exact];
    UdivExact      Op::DivideUnchecked(Division::Udiv), [Exact];
    OrDisjoint     Op::Binary(Binary::Or), [Disjoint];
    ZextNneg       Op::Convert(Conversion::Zext), [Nneg];
    AbsNsw         Op::Derived(Derived::Abs), [Nsw];
    ClzNonzero     Op::Unary(Unary::Clz), [Nonzero];
    CtzNonzero     Op::Unary(Unary::Ctz), [Nonzero];
    PtrAddInbounds Op::PtrAdd, [Inbounds];
}

impl Op {
    /// The operation without its promises.
    pub fn plain(self) -> Op {
        if let Op::Promised(promised) = self { promised.plain() } else { self }
    }

    pub fn promises(self) -> &'static [Promise] {
        if let Op::Promised(promised) = self { promised.promises() } else { &[] }
    }

    /// The same operation with exactly these promises, if the IR has one.
    pub fn promising(self, promises: &[Promise]) -> Option<Op> {
        let is_wanted = |op: &Op| {
            op.promises().len() == promises.len()
                && op.promises().iter().all(|promise| promises.contains(promise))
        };
        [self.plain()].into_iter().chain(self.promised_forms()).find(is_wanted)
    }

    /// Every variant of this operation that has at least one promise.
    pub fn promised_forms(self) -> impl Iterator<Item = Op> + Clone {
        let all = Promised::ALL.iter().copied().map(Op::Promised);
        all.filter(move |op| op.plain() == self.plain())
    }

    /// Whether every engine accepts this operation without expanding it.
    pub fn is_basic(self) -> bool {
        !matches!(self, Op::Derived(_) | Op::Promised(_))
    }
}
