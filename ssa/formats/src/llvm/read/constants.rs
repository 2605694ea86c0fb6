//! Reads constants, both as operands and as the initial contents of globals.

use std::ops::Range;

use phizz_ir::text::parse_number;
use phizz_ir::{Datum, Omission, Symbol, Type};

use super::tokens::{Cursor, Kind, unescape};
use super::types::{Parts, Ty};
use super::{Scope, wide};
use crate::Parsed;

/// The keywords that start a constant are these literals and the operators below.
const LITERALS: [&str; 7] = ["true", "false", "null", "undef", "poison", "zeroinitializer", "c"];
const OPERATORS: [&str; 22] = [
    "getelementptr",
    "bitcast",
    "ptrtoint",
    "inttoptr",
    "trunc",
    "add",
    "sub",
    "mul",
    "shl",
    "xor",
    "and",
    "or",
    "lshr",
    "ashr",
    "zext",
    "sext",
    "icmp",
    "select",
    "blockaddress",
    "addrspacecast",
    "dso_local_equivalent",
    "asm",
];

pub(super) fn starts_constant(word: &str) -> bool {
    LITERALS.contains(&word) || OPERATORS.contains(&word) || number(word).is_some()
}

/// Parses a number into a sign and a magnitude. LLVM writes hexadecimal as `u0x…`.
fn number(word: &str) -> Option<(bool, u128)> {
    parse_number(word.strip_prefix('u').filter(|rest| rest.starts_with("0x")).unwrap_or(word))
}

#[derive(Clone)]
pub(super) enum Const {
    /// A number. For an aggregate type it can only be 0, which stands for `zeroinitializer`.
    Int(u128),
    Undef,
    Poison,
    /// A symbol's address plus an offset. For an integer type, it stands for the bits of that address.
    Address(Symbol, i64),
    Aggregate(Vec<Const>),
}

impl<'a> Scope<'a> {
    pub(super) fn constant(&self, ty: &Ty, at: &mut Cursor<'a>) -> Parsed<Const> {
        let (start, word) = (*at, at.keyword());
        let token = at.next();
        match (word, &ty.parts) {
            ("undef", _) => Ok(Const::Undef),
            ("poison", _) => Ok(Const::Poison),
            ("zeroinitializer", _)
            | ("null", Parts::Scalar(Type::Ptr))
            | ("false", Parts::Scalar(Type::I1)) => Ok(Const::Int(0)),
            ("true", Parts::Scalar(Type::I1)) => Ok(Const::Int(1)),
            (_, Parts::Scalar(Type::Ptr)) if token.kind == Kind::Global => {
                let symbol = self.symbol(start)?;
                // An indirect call through this address would not be checked against the convention.
                if matches!(symbol, Symbol::Function(id) if self.conventions.contains_key(&id)) {
                    self.leave_out(start, Omission::Promise, "this function's calling convention");
                }
                Ok(Const::Address(symbol, 0))
            }
            // LLVM keeps the low bits of a number that does not fit.
            (_, &Parts::Scalar(ty @ Type::Int(_)))
                if let Some((is_negative, magnitude)) = number(word) =>
            {
                Ok(Const::Int(
                    if is_negative { magnitude.wrapping_neg() } else { magnitude } & ty.mask(),
                ))
            }
            _ if ty.is_wide
                && let Some(words) = wide::constant(word, ty) =>
            {
                Ok(words)
            }
            ("c", Parts::Array(length, element)) if element.parts == Parts::Scalar(Type::I8) => {
                let bytes = unescape(at.take(Kind::String, "a string")?);
                if bytes.len() as u64 != *length {
                    return Err(start.error(format!(
                        "this string has {} bytes, and its type has {length}",
                        bytes.len()
                    )));
                }
                Ok(Const::Aggregate(
                    bytes.into_iter().map(|byte| Const::Int(byte.into())).collect(),
                ))
            }
            ("[", Parts::Array(..)) => self.aggregate(ty, "]", at),
            ("{", Parts::Struct(_)) => self.aggregate(ty, "}", at),
            ("<", Parts::Struct(_)) => {
                at.expect("{")?;
                let fields = self.aggregate(ty, "}", at)?;
                at.expect(">").map(|()| fields)
            }
            (_, &Parts::Scalar(ty)) if OPERATORS.contains(&word) => {
                let folded = self.types.nested(start, || self.expression(word, ty, at))?;
                folded.ok_or_else(|| start.unsupported(format_args!("this constant `{word}`")))
            }
            _ => Err(start.expected("a value of the type before it")),
        }
    }

    fn typed_constant(&self, at: &mut Cursor<'a>) -> Parsed<(Ty, Const)> {
        let ty = self.types.read(at)?;
        self.constant(&ty, at).map(|constant| (ty, constant))
    }

    fn aggregate(&self, ty: &Ty, close: &str, at: &mut Cursor<'a>) -> Parsed<Const> {
        let start = *at;
        let members = self.types.nested(start, || at.list(close, |at| self.typed_constant(at)))?;
        if !ty.members().map(|(_, ty)| ty).eq(members.iter().map(|(ty, _)| ty)) {
            return Err(start.error("these are not the members that the type has"));
        }
        Ok(Const::Aggregate(members.into_iter().map(|(_, constant)| constant).collect()))
    }

    /// Folds a constant expression to a number or to an address plus an offset, if that is possible.
    fn expression(&self, op: &str, ty: Type, at: &mut Cursor<'a>) -> Parsed<Option<Const>> {
        let (start, mut flags) = (*at, Vec::new());
        while at.peek().kind == Kind::Word {
            flags.push(at.next().text);
        }
        if flags.contains(&"inrange")
            || !matches!(
                op,
                "getelementptr" | "bitcast" | "ptrtoint" | "inttoptr" | "trunc" | "add" | "sub"
            )
        {
            return Ok(None);
        }
        at.expect("(")?;
        let pointee = (op == "getelementptr")
            .then(|| self.types.read(at).and_then(|ty| at.expect(",").map(|()| ty)))
            .transpose()?;
        let (first_ty, first) = self.typed_constant(at)?;
        let mut numbers: Vec<i64> = Vec::new();
        while at.eat(",") {
            let (Ty { parts: Parts::Scalar(ty), .. }, Const::Int(bits)) =
                self.typed_constant(at)?
            else {
                return Ok(None);
            };
            numbers.push(signed(ty, bits));
        }
        if at.eat("to") {
            self.types.read(at)?;
        }
        at.expect(")")?;

        let step = match (op, pointee, &numbers[..]) {
            (_, Some(pointee), _) => offset_of(&pointee, &numbers),
            ("add", _, &[number]) => Some(number),
            ("sub", _, &[number]) => Some(number.wrapping_neg()),
            // A cast is accepted only if it does not widen, since the bits cut off an address are lost.
            (_, _, []) if first_ty.size >= u64::from(ty.bytes()) => Some(0),
            _ => None,
        };
        let stays_inside = match (&first, step) {
            (&Const::Address(Symbol::Global(id), from), Some(step)) if op == "getelementptr" => {
                from >= 0
                    && numbers.iter().all(|&index| index >= 0)
                    && (from..=self.sizes[id] as i64).contains(&from.saturating_add(step))
            }
            _ => numbers.iter().all(|&index| index == 0) && op != "trunc",
        };
        let is_known = |flag: &&str| matches!(*flag, "inbounds" | "nuw" | "nusw" | "nsw");
        if let Some(flag) = flags.iter().find(|flag| !is_known(flag) || !stays_inside) {
            let omission = if is_known(flag) { Omission::Promise } else { Omission::Meaning };
            self.leave_out(start, omission, format_args!("this constant's `{flag}`"));
        }
        Ok(step.filter(|_| ty.width() <= 64).and_then(|step| match first {
            Const::Address(symbol, offset) => {
                Some(Const::Address(symbol, offset.wrapping_add(step)))
            }
            Const::Int(bits) => Some(Const::Int(bits.wrapping_add(step as u128) & ty.mask())),
            _ => None,
        }))
    }
}

pub(super) fn signed(ty: Type, bits: u128) -> i64 {
    if ty == Type::I1 { -(bits as i64) } else { ty.to_number(bits) as i64 }
}

/// The byte offset that `getelementptr` computes from constant indices.
fn offset_of(pointee: &Ty, indices: &[i64]) -> Option<i64> {
    let Some((first, rest)) = indices.split_first() else { return Some(0) };
    let (mut offset, mut ty) = (first.wrapping_mul(pointee.size as i64), pointee);
    for &index in rest {
        let (step, member) = match &ty.parts {
            Parts::Array(_, element) => ((index as u64).wrapping_mul(element.size), &**element),
            _ => ty.member(index as u64)?,
        };
        (offset, ty) = (offset.wrapping_add(step as i64), member);
    }
    Some(offset)
}

/// Appends the bytes of `constant`, including padding, which lie at offset `start` in their global.
/// Returns `None` if it contains a truncated address.
pub(super) fn lay_out(
    constant: &Const,
    ty: &Ty,
    start: u64,
    data: &mut Vec<Datum>,
    poisoned: &mut Vec<Range<usize>>,
) -> Option<()> {
    let pad = |data: &mut Vec<Datum>, bytes: u64| {
        data.extend((bytes > 0).then_some(Datum::Zero(bytes as u32)))
    };
    let mut written = 0;
    match (constant, &ty.parts) {
        (&Const::Int(bits), &Parts::Scalar(scalar)) => {
            data.push(Datum::Int(if scalar == Type::Ptr { Type::I64 } else { scalar }, bits));
            written = scalar.bytes().into();
        }
        (Const::Int(_), _) => {}
        (Const::Undef | Const::Poison, _) => {
            data.push(Datum::Unset(ty.size as u32));
            if matches!(constant, Const::Poison) {
                poisoned.push(start as usize..(start + ty.size) as usize);
            }
            written = ty.size;
        }
        (&Const::Address(symbol, offset), Parts::Scalar(Type::Ptr | Type::I64)) => {
            data.push(Datum::Address(symbol, offset));
            written = 8;
        }
        (Const::Address(..), _) => return None,
        (Const::Aggregate(members), _) => {
            for (member, (offset, ty)) in members.iter().zip(ty.members()) {
                pad(data, offset - written);
                lay_out(member, ty, start + offset, data, poisoned)?;
                written = offset + ty.size;
            }
        }
    }
    pad(data, ty.size - written);
    Some(())
}
