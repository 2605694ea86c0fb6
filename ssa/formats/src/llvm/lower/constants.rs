//! Turns the initializer of a global into bytes and addresses.

use std::ops::Range;

use phizz_ir::{Datum, Omission, SourceError, Symbol, Type};
use phizz_llvm::{BinaryOp, CastOp, Expression, Name, Op, Operand, Value};

use super::site::Site;
use super::types::{Parts, Ty};
use super::{Scope, numbers};
use crate::Parsed;

/// The value of a constant integer or pointer.
#[derive(Clone, Copy)]
pub(super) enum Folded {
    Int(u128),
    /// A symbol's address plus an offset. For an integer type, it stands for the bits of that address.
    Address(Symbol, i64),
}

/// The contents of a global, as far as they have been laid out.
#[derive(Default)]
pub(super) struct Contents {
    pub(super) data: Vec<Datum>,
    pub(super) poisoned: Vec<Range<usize>>,
    size: u64,
}

impl Contents {
    fn push(&mut self, datum: Datum) {
        self.size += datum.size() as u64;
        self.data.push(datum);
    }

    fn pad_to(&mut self, size: u64) {
        if size > self.size {
            self.push(Datum::Zero((size - self.size) as u32));
        }
    }
}

pub(super) fn mismatch(value: &Value, at: Site<'_>) -> SourceError {
    let shown = value.to_string();
    at.on(&shown).error(format!("expected a value of the type before it, found `{shown:.40}`"))
}

/// What `value` has in every lane, if it is a `splat`.
pub(super) fn splatted(value: &Value) -> Option<&Operand> {
    match value {
        Value::Applied(word, lanes) if word.as_str() == "splat" && lanes.len() == 1 => {
            lanes.first()
        }
        _ => None,
    }
}

/// Whether `ty` is a vector whose lanes lie closer together than the elements of an array would.
pub(super) fn is_crowded(ty: &Ty) -> bool {
    ty.is_vector() && ty.member(1).is_some_and(|(offset, lane)| offset != lane.size)
}

/// The bytes of a string, which must have the type `ty`.
pub(super) fn string(value: &Value, ty: &Ty, at: Site<'_>) -> Parsed<Vec<u8>> {
    match (value, &ty.parts) {
        (Value::Bytes(text), Parts::Array(length, byte)) if byte.as_scalar() == Some(Type::I8) => {
            let bytes = text.unescaped();
            if bytes.len() as u64 == *length {
                return Ok(bytes);
            }
            let message =
                format!("this string has {} bytes, and its type has {length}", bytes.len());
            Err(at.on(value).error(message))
        }
        _ => Err(mismatch(value, at)),
    }
}

impl Scope<'_> {
    /// Checks that `members` are those of an aggregate of type `ty`.
    pub(super) fn check_members(&self, members: &[Operand], ty: &Ty, at: Site<'_>) -> Parsed<()> {
        let shape = |ty: &Ty| (ty.size, ty.scalar_count, ty.as_scalar());
        let mut fits =
            (ty.is_aggregate() || ty.is_vector()) && ty.member(members.len() as u64).is_none();
        for (member, index) in members.iter().zip(0..) {
            let own = shape(&self.types.of(&member.ty, at)?);
            fits &= ty.member(index).is_some_and(|(_, expected)| shape(expected) == own);
        }
        fits.then_some(()).ok_or_else(|| at.error("these are not the members that the type has"))
    }

    /// Appends the bytes of `value`, including padding.
    pub(super) fn lay_out(
        &self,
        value: &Value,
        ty: &Ty,
        out: &mut Contents,
        at: Site<'_>,
    ) -> Parsed<()> {
        let (start, layout) = (out.size, &self.types.layout);
        match (value, ty.as_scalar()) {
            (Value::Undef | Value::Poison, _) => {
                out.push(Datum::Unset(ty.size as u32));
                out.poisoned
                    .extend((*value == Value::Poison).then_some(start as usize..out.size as usize));
            }
            (Value::Zero, _) if ty.is_vector() => {}
            (Value::Zero, None) | (Value::Null, None) => {}
            (Value::Null | Value::Zero, Some(Type::Ptr)) if !layout.is_native() => {}
            _ if matches!(ty.parts, Parts::Opaque) || ty.is_packed() || is_crowded(ty) => {
                return Err(at.unsupported("this constant"));
            }
            _ if let Some(lane) = splatted(value) => {
                ty.members().try_for_each(|(_, ty)| self.lay_out(&lane.value, ty, out, at))?
            }
            (Value::Bytes(_), _) => {
                let bytes = string(value, ty, at)?.into_iter();
                bytes.for_each(|byte| out.push(Datum::Int(Type::I8, byte.into())));
            }
            (Value::Aggregate(_, members), _) => {
                self.check_members(members, ty, at)?;
                for (member, (offset, ty)) in members.iter().zip(ty.members()) {
                    out.pad_to(start + offset);
                    self.lay_out(&member.value, ty, out, at)?;
                }
            }
            (Value::Applied(word, _), _) => return Err(at.unsupported_word(word)),
            (_, Some(scalar)) if !scalar.is_vector() => {
                out.push(self.datum(self.fold(value, ty, at)?, scalar, at)?)
            }
            _ if ty.is_wide()
                && !layout.is_big_endian
                && !matches!(value, Value::Expression(_)) =>
            {
                let words = numbers::bits(value, ty).ok_or_else(|| mismatch(value, at))?;
                ty.scalar_types()
                    .into_iter()
                    .zip(words)
                    .for_each(|(ty, bits)| out.push(Datum::Int(ty, bits)));
            }
            _ if ty.is_wide() || matches!(value, Value::Expression(_)) => {
                return Err(at.unsupported("this constant"));
            }
            _ => return Err(mismatch(value, at)),
        }
        out.pad_to(start + ty.size);
        Ok(())
    }

    fn datum(&self, folded: Folded, ty: Type, at: Site<'_>) -> Parsed<Datum> {
        let layout = &self.types.layout;
        match (folded, ty) {
            (Folded::Address(..), _) | (_, Type::Ptr) if !layout.is_native() => {
                Err(at.unsupported("a pointer in memory, with this layout,"))
            }
            (Folded::Address(symbol, offset), Type::Ptr | Type::I64) => {
                Ok(Datum::Address(symbol, offset))
            }
            (Folded::Address(..), _) => Err(at.unsupported("part of an address, in a global,")),
            (Folded::Int(bits), Type::Ptr) => Ok(Datum::Int(Type::I64, bits)),
            (Folded::Int(bits), _) if layout.is_big_endian => {
                let width = 8 * ty.bytes();
                Ok(Datum::Int(Type::Int(width as u8), bits.swap_bytes() >> (128 - width)))
            }
            (Folded::Int(bits), _) => Ok(Datum::Int(ty, bits)),
        }
    }

    /// Folds a constant scalar to a number, or to an address plus an offset.
    pub(super) fn fold(&self, value: &Value, ty: &Ty, at: Site<'_>) -> Parsed<Folded> {
        let is_pointer = ty.as_scalar() == Some(Type::Ptr);
        match value {
            Value::Zero => Ok(Folded::Int(0)),
            Value::Null if is_pointer => Ok(Folded::Int(0)),
            Value::Global(name) if is_pointer => {
                self.taken_address(name, at).map(|(symbol, offset)| Folded::Address(symbol, offset))
            }
            Value::BlockAddress { function, block } if is_pointer => {
                self.leave_out(at, Omission::Instruction, "a `blockaddress` in memory");
                Ok(Folded::Address(self.label(function, block, at)?, 0))
            }
            Value::Expression(expression) if let Some(ty) = ty.as_scalar() => {
                let unsupported =
                    || at.unsupported(format_args!("this constant `{}`", expression.op.opcode()));
                self.fold_expression(expression, ty, at)?.ok_or_else(unsupported)
            }
            Value::Applied(word, _) | Value::Marked(word, _) => Err(at.unsupported_word(word)),
            Value::Undef | Value::Poison | Value::Expression(_) => {
                Err(at.unsupported("this constant"))
            }
            _ => match numbers::bits(value, ty).as_deref() {
                Some(&[bits]) => Ok(Folded::Int(bits)),
                _ => Err(unread(value, at)),
            },
        }
    }

    /// The symbol that stands for `blockaddress(@function, %block)`.
    pub(super) fn label(&self, function: &Name, block: &Name, at: Site<'_>) -> Parsed<Symbol> {
        let label = self.labels.get(&(function, block)).copied();
        label.map(Symbol::Global).ok_or_else(|| at.unsupported_word("blockaddress"))
    }

    fn fold_expression(
        &self,
        expression: &Expression,
        ty: Type,
        at: Site<'_>,
    ) -> Parsed<Option<Folded>> {
        let (op, mut operands) = (&expression.op, Vec::new());
        for operand in op.operands() {
            let ty = self.types.of_value(&operand.ty, at)?;
            let Parts::Scalar(scalar @ (Type::Int(_) | Type::Ptr)) = ty.parts else {
                return Ok(None);
            };
            operands.push((self.fold(&operand.value, &ty, at)?, scalar));
        }
        let number = |&(folded, ty): &(Folded, Type)| match folded {
            Folded::Int(bits) => Some(numbers::signed(ty, bits)),
            Folded::Address(..) => None,
        };
        let [(first, first_ty), ref rest @ ..] = operands[..] else { return Ok(None) };
        let Some(numbers) = rest.iter().map(number).collect::<Option<Vec<i64>>>() else {
            return Ok(None);
        };
        let step = match (op, &numbers[..]) {
            (Op::GetElementPtr { ty, .. }, _) => offset_of(&self.types.of(ty, at)?, &numbers),
            (Op::Binary(BinaryOp::Add, _), &[number]) => Some(number),
            (Op::Binary(BinaryOp::Sub, _), &[number]) => Some(number.wrapping_neg()),
            // The bits that are cut off an address are lost, so only a number may widen.
            (
                Op::Cast(CastOp::BitCast | CastOp::PtrToInt | CastOp::IntToPtr | CastOp::Trunc, ..),
                _,
            ) => (first_ty.width() >= ty.width() || matches!(first, Folded::Int(_))).then_some(0),
            _ => None,
        };
        let Some(step) = step.filter(|_| ty.width() <= 64 && !ty.is_vector()) else {
            return Ok(None);
        };
        let stays_inside = match (first, op) {
            (Folded::Address(Symbol::Global(id), from), Op::GetElementPtr { .. }) => {
                from >= 0
                    && numbers.iter().all(|&index| index >= 0)
                    && (from..=self.sizes[id] as i64).contains(&from.saturating_add(step))
            }
            _ => numbers.iter().all(|&index| index == 0) && !matches!(op, Op::Cast(..)),
        };
        let marked = matches!(op, Op::GetElementPtr { in_range: Some(_), .. }).then_some("inrange");
        for flag in expression.flags.iter().map(|flag| flag.keyword()).chain(marked) {
            let omission = match flag {
                "inbounds" | "nuw" | "nusw" | "nsw" if stays_inside => continue,
                "inbounds" | "nuw" | "nusw" | "nsw" | "inrange" => Omission::Promise,
                _ => Omission::Meaning,
            };
            self.leave_out(at, omission, format_args!("this constant's `{flag}`"));
        }
        Ok(Some(match first {
            Folded::Address(symbol, offset) => Folded::Address(symbol, offset.wrapping_add(step)),
            Folded::Int(bits) => Folded::Int(bits.wrapping_add(step as u128) & ty.mask()),
        }))
    }
}

/// The error for a value that is no number of its type.
pub(super) fn unread(value: &Value, at: Site<'_>) -> SourceError {
    match value {
        Value::Number(text) if text.starts_with("s0x") || text.starts_with("0xM") => {
            at.unsupported_word(text)
        }
        _ => mismatch(value, at),
    }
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
