//! Operands and constants.

use crate::{Attribute, Metadata, Name, Op, Text, Type};

/// A value and its type. The type is kept even where the text leaves it out.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub ty: Type,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Local(Name),
    Global(Name),
    /// An integer, which LLVM cuts to the width of its type. `true` is 1.
    Int(i128),
    /// A float, or an integer that does not fit in `Int`, as it was written.
    Number(Text),
    Null,
    /// The token `none`.
    None,
    Undef,
    Poison,
    /// `zeroinitializer`
    Zero,
    /// `c"…"`
    Bytes(Text),
    Aggregate(Brackets, Vec<Operand>),
    Expression(Box<Expression>),
    /// A constant that is written like a call: `splat (…)` or `ptrauth (…)`.
    Applied(Text, Vec<Operand>),
    /// A symbol after `dso_local_equivalent` or `no_cfi`.
    Marked(Text, Name),
    BlockAddress {
        function: Name,
        block: Name,
    },
    Asm(Box<InlineAsm>),
    Metadata(Box<Metadata>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Brackets {
    Array,
    Vector,
    Struct,
    PackedStruct,
}

/// An operation on constants.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expression {
    pub flags: Vec<Attribute>,
    pub op: Op,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct InlineAsm {
    pub flags: Vec<Attribute>,
    pub code: Text,
    pub constraints: Text,
}

impl Operand {
    pub fn new(ty: Type, value: Value) -> Operand {
        Operand { ty, value }
    }
}
