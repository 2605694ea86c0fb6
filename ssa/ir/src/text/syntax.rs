//! Represents a parsed file before its names are resolved.

use crate::{Flags, Linkage, Op, Span, Type};

#[derive(Clone)]
pub(super) struct Name<'a> {
    pub(super) text: &'a str,
    pub(super) span: Span,
}

#[derive(Default)]
pub(super) struct File<'a> {
    pub(super) globals: Vec<Global<'a>>,
    pub(super) functions: Vec<Function<'a>>,
}

pub(super) struct Global<'a> {
    pub(super) name: Name<'a>,
    pub(super) linkage: Linkage,
    pub(super) data: Vec<Datum<'a>>,
    /// For a class, its parent and its methods.
    pub(super) class: Option<(Option<Name<'a>>, Vec<Name<'a>>)>,
}

pub(super) enum Datum<'a> {
    Plain(crate::Datum),
    Address(Name<'a>, i64),
}

pub(super) struct Function<'a> {
    pub(super) name: Name<'a>,
    pub(super) linkage: Linkage,
    pub(super) is_pure: bool,
    /// Each parameter's name, its type, and whether it is `restrict`.
    pub(super) params: Vec<(Name<'a>, Type, bool)>,
    pub(super) result_types: Vec<Type>,
    pub(super) slots: Vec<(Name<'a>, u32)>,
    pub(super) blocks: Vec<Block<'a>>,
}

pub(super) struct Block<'a> {
    /// Only the entry block may have no label.
    pub(super) label: Option<Name<'a>>,
    pub(super) insts: Vec<Inst<'a>>,
}

pub(super) struct Inst<'a> {
    pub(super) span: Span,
    /// A type may be left out where another assignment gives it.
    pub(super) results: Vec<(Name<'a>, Option<Type>)>,
    pub(super) op: Op,
    pub(super) flags: Flags,
    pub(super) operands: Vec<Operand<'a>>,
    /// A terminator's targets, or the block that each input of a Φ comes from.
    pub(super) labels: Vec<Name<'a>>,
}

pub(super) struct Operand<'a> {
    pub(super) span: Span,
    pub(super) ty: Option<Type>,
    pub(super) kind: OperandKind<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum OperandKind<'a> {
    Value(&'a str),
    Symbol(&'a str),
    Slot(&'a str),
    /// An integer, and its text unless it was computed.
    Number {
        negative: bool,
        magnitude: u128,
        text: Option<&'a str>,
    },
    /// A number that only a float can be.
    Float(&'a str),
    Unset,
    Poison,
}
