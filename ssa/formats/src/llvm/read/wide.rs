//! Supports integers of over 128 bits, as far as clang's bit-fields need them.
//!
//! Such an integer is held as a list of 64-bit words, lowest first. It can be loaded, stored, masked,
//! shifted by a constant and resized.

use phizz_ir::{Binary, Builder, Omission, Op, Type, Value};

use super::body::{Body, Values};
use super::constants::Const;
use super::types::Ty;
use crate::Parsed;

/// Parses a decimal number into the words of the wide type `ty`.
pub(super) fn constant(text: &str, ty: &Ty) -> Option<Const> {
    let (digits, types) = (text.strip_prefix('-').unwrap_or(text), ty.scalar_types());
    let mut words = vec![0_u64; types.len()];
    let mut multiply_add = |factor: u64, flip: u64, mut carry: u64| {
        words
            .iter_mut()
            .for_each(|word| (*word, carry) = (*word ^ flip).carrying_mul(factor, carry));
    };
    for digit in Some(digits).filter(|digits| !digits.is_empty())?.chars() {
        multiply_add(10, 0, digit.to_digit(10)?.into());
    }
    if text.starts_with('-') {
        multiply_add(1, u64::MAX, 1);
    }
    Some(Const::Aggregate(
        words
            .into_iter()
            .zip(types)
            .map(|(word, ty)| Const::Int(u128::from(word) & ty.mask()))
            .collect(),
    ))
}

impl Body<'_, '_> {
    /// Translates the next instruction if it involves a wide integer. Otherwise it consumes nothing.
    pub(super) fn wide_instruction(&mut self, opcode: &str) -> Parsed<Option<Values>> {
        let (start, is_cast) = (self.at, matches!(opcode, "zext" | "sext" | "trunc"));
        let (flags, ty) = (self.flags()?, self.scope.types.read(&mut self.at)?);
        let mut ahead = self.at;
        let target = (is_cast && ahead.skip().is_ok() && ahead.eat("to"))
            .then(|| self.scope.types.read(&mut ahead))
            .transpose()?;
        if !ty.is_wide && !target.as_ref().is_some_and(|target| target.is_wide) {
            self.at = start;
            return Ok(None);
        }
        // This is inexact, because poison would spoil only one word and not the whole integer.
        self.scope.leave_out(start, Omission::Meaning, "an integer of over 128 bits");
        let unsupported = || start.unsupported(format_args!("this `{opcode}` of over 128 bits"));
        let first = self.operand(&ty)?;
        if let Some(target) = target.filter(|_| flags.promises.is_empty()) {
            self.at = ahead;
            return Ok(Some(slice(&mut self.code, &first, 0, opcode == "sext", &target)));
        }

        let second =
            self.at.expect(",").map_err(|_| unsupported()).and_then(|()| self.operand(&ty))?;
        let number = |index: usize| self.code.function.as_int(second[index]);
        let width: u32 = ty.scalar_types().into_iter().map(Type::width).sum();
        let count = number(0).filter(|&count| {
            count < width.into() && (1..second.len()).all(|index| number(index) == Some(0))
        });
        Ok(Some(match (Op::from_name(opcode).filter(|_| flags.promises.is_empty()), count) {
            (Some(Op::Binary(op @ (Binary::And | Binary::Or | Binary::Xor))), _) => {
                first.into_iter().zip(second).map(|(a, b)| self.code.binary(op, a, b)).collect()
            }
            (Some(Op::Binary(Binary::Shl)), Some(count)) => {
                slice(&mut self.code, &first, -(count as i64), false, &ty)
            }
            (Some(Op::Binary(op @ (Binary::Lshr | Binary::Ashr))), Some(count)) => {
                slice(&mut self.code, &first, count as i64, op == Binary::Ashr, &ty)
            }
            _ => return Err(unsupported()),
        }))
    }
}

/// Builds a `ty` from the bits of `source`, starting at bit `start`, which may be negative. `source` is
/// extended with zeros below, and with zeros or its sign above.
fn slice(code: &mut Builder, source: &[Value], start: i64, is_signed: bool, ty: &Ty) -> Values {
    let piece = |(offset, ty): (u64, Type)| {
        let mut gathered = code.int(ty, 0);
        for (index, &part) in source.iter().enumerate() {
            let (distance, is_last) =
                (64 * index as i64 - start - 8 * offset as i64, index + 1 == source.len());
            let (width, fills) = (i64::from(code.ty(part).width()), is_signed && is_last);
            if distance >= ty.width().into() || distance <= -width && !fills {
                continue;
            }
            let lowered = code.binary_with(
                if fills { Binary::Ashr } else { Binary::Lshr },
                part,
                (-distance).clamp(0, width - 1).into(),
            );
            let resized = code.resize(lowered, ty, fills);
            let placed = code.binary_with(Binary::Shl, resized, distance.max(0).into());
            gathered = code.binary(Binary::Or, gathered, placed);
        }
        gathered
    };
    ty.scalars().into_iter().map(piece).collect()
}
