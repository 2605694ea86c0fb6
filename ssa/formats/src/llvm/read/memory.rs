//! Translates `alloca`, `load`, `store` and `getelementptr`.

use phizz_ir::{Binary, Cond, Constant, Foreign, Omission, Op, Promise, Type, Value};

use super::attributes::Attributes;
use super::body::{Body, Values};
use super::constants::signed;
use super::object_size;
use super::types::{Parts, Ty};
use crate::Parsed;

impl<'a> Body<'a, '_> {
    pub(super) fn alloca(&mut self) -> Parsed<Value> {
        let (start, ty) =
            (self.at, self.flags().and_then(|_| self.scope.types.read(&mut self.at))?);
        let [count] =
            if self.at.eat_comma() { self.scalars()? } else { [self.code.int(Type::I64, 1)] };
        let alignment = self.trailers()?.alignment;
        match self.code.function.as_int(count) {
            Some(count) if self.code.block == self.code.function.cfg().entry() => {
                let function = &mut self.code.function;
                let slot = function.add_slot(object_size(
                    &ty,
                    count.try_into().unwrap_or(u64::MAX),
                    start,
                )?);
                if self.scope.is_exact() {
                    let preferred = || self.scope.types.preferred_alignment(&ty);
                    function
                        .notes
                        .slot_alignments
                        .insert(slot, alignment.unwrap_or_else(preferred));
                }
                Ok(function.constant(Type::Ptr, Constant::Slot(slot)))
            }
            // It may run many times and make a new object each time, so it cannot be a slot.
            _ => {
                self.scope.leave_out(
                    start,
                    Omission::Meaning,
                    "the life of an `alloca` that is not static",
                );
                let count = self.code.resize(count, Type::I64, false);
                let bytes = self.code.binary_with(Binary::Mul, count, ty.size.into());
                Ok(self.code.value(Op::Alloc, Type::Ptr, &[bytes]))
            }
        }
    }

    fn trailers(&mut self) -> Parsed<Attributes<'a>> {
        let mut found = Attributes::default();
        self.scope.trailers(&mut self.at, &mut found).map(|()| found)
    }

    /// Reads the address of an access of `ty`, and what follows it.
    fn accessed(&mut self, ty: &Ty) -> Parsed<(Value, Attributes<'a>)> {
        let (start, [address]) = (self.at, self.at.expect(",").and_then(|()| self.scalars())?);
        if ty.is_wide {
            self.scope.leave_out(start, Omission::Meaning, "an integer of over 128 bits");
        } else if ty.has_padding() {
            self.scope.leave_out(start, Omission::Meaning, "the padding of an aggregate in memory");
        }
        let attributes = self.trailers()?;
        self.require_aligned(address, attributes.alignment.unwrap_or(ty.align));
        Ok((address, attributes))
    }

    /// Copies what a `byval` parameter points to into a new slot.
    pub(super) fn copy_argument(&mut self, ty: &Ty, original: Value) -> Parsed<Value> {
        let size = object_size(ty, 1, self.at)?;
        let (copy, size) = (self.code.slot(size), self.code.int(Type::I64, size.into()));
        self.call_runtime("memcpy", &[copy, original, size]);
        Ok(copy)
    }

    pub(super) fn load(&mut self) -> Parsed<(Values, Attributes<'a>)> {
        let ty = self.flags().and_then(|_| self.scope.types.read_value_type(&mut self.at))?;
        let (start, attributes) = self.accessed(&ty)?;
        let load = |(offset, ty): (u64, Type)| {
            let address = self.displace(start, offset);
            self.code.value(Op::Load, ty, &[address])
        };
        Ok((ty.scalars().into_iter().map(load).collect(), attributes))
    }

    pub(super) fn store(&mut self) -> Parsed<()> {
        let (ty, values) = self.flags().and_then(|_| self.typed_operand())?;
        let (start, _) = self.accessed(&ty)?;
        for ((offset, _), value) in ty.scalars().into_iter().zip(values) {
            let (address, value) = (self.displace(start, offset), self.padded(value));
            self.code.effect(Op::Store, &[address, value]);
        }
        Ok(())
    }

    /// Pads `value` to whole bytes with `undef`, since LLVM leaves the rest of the last byte unspecified.
    fn padded(&mut self, value: Value) -> Value {
        let (ty, code) = (self.code.ty(value), &mut self.code);
        if ty.width().is_multiple_of(8) || !self.scope.reading.checks() {
            return value;
        }
        let whole = Type::Int(8 * ty.bytes() as u8);
        let (wide, unset) =
            (code.resize(value, whole, false), code.function.constant(whole, Constant::Unset));
        let padding = code.binary_with(Binary::And, unset, !ty.mask() as i128);
        code.binary(Binary::Or, wide, padding)
    }

    fn displace(&mut self, start: Value, offset: u64) -> Value {
        if offset == 0 { start } else { self.code.offset(start, offset.into()) }
    }

    /// Translates `getelementptr` into one addition for each index that is not zero.
    pub(super) fn element_address(&mut self) -> Parsed<Value> {
        let start = self.at;
        let (promises, pointee) = (self.flags()?.promises, self.scope.types.read(&mut self.at)?);
        let [mut address] = self.at.expect(",").and_then(|()| self.scalars())?;
        let (mut within, mut steps): (Option<&Ty>, u32) = (None, 0);
        while self.at.eat_comma() {
            let (place, [index]) = (self.at, self.scalars()?);
            if self.code.ty(index).width() > 64 && !promises.is_empty() {
                self.scope.leave_out(place, Omission::Promise, "a flag, with so wide an index,");
            }
            let number =
                self.code.function.as_int(index).map(|bits| signed(self.code.ty(index), bits));
            let (offset, member) = match within.map(|ty| (ty, &ty.parts)) {
                None => (self.scale(index, number, pointee.size, &promises)?, &pointee),
                Some((_, Parts::Array(_, element))) => {
                    (self.scale(index, number, element.size, &promises)?, &**element)
                }
                Some((ty, _)) => {
                    let field = number.and_then(|index| ty.member(index as u64));
                    let (offset, field) =
                        field.ok_or_else(|| place.error("the type has no such member"))?;
                    (self.code.int(Type::I64, offset.into()), field)
                }
            };
            within = Some(member);
            if self.code.function.as_int(offset) != Some(0) {
                (address, steps) = (self.step(address, offset, &promises)?, steps + 1);
            }
        }
        // `nusw` also forbids the sum of the offsets to wrap. Only `inbounds` already implies that.
        if steps > 1 && promises.contains(&Promise::Nsw) && !promises.contains(&Promise::Inbounds) {
            self.scope.leave_out(start, Omission::Promise, "`nusw` with several indices");
        }
        Ok(address)
    }

    fn scale(
        &mut self,
        index: Value,
        number: Option<i64>,
        size: u64,
        promises: &[Promise],
    ) -> Parsed<Value> {
        let is_unsigned = promises.contains(&Promise::Nuw) && self.scope.is_exact();
        let number = number.filter(|&number| number >= 0 || !is_unsigned);
        if let Some(offset) = number.and_then(|number| number.checked_mul(size as i64)) {
            return Ok(self.code.int(Type::I64, offset.into()));
        }
        let (index, stride) =
            (self.code.resize(index, Type::I64, true), self.code.int(Type::I64, size.into()));
        if size == 1 {
            return Ok(index);
        }
        let is_signed = promises.contains(&Promise::Inbounds) || promises.contains(&Promise::Nsw);
        let kept = [is_signed.then_some(Promise::Nsw), is_unsigned.then_some(Promise::Nuw)];
        let kept: Vec<Promise> = kept.into_iter().flatten().collect();
        self.promising(Op::Binary(Binary::Mul), &kept, Type::I64, &[index, stride])
    }

    fn step(&mut self, base: Value, offset: Value, promises: &[Promise]) -> Parsed<Value> {
        let (bytes, has) =
            (self.code.function.as_int(offset), |promise| promises.contains(&promise));
        // A constant offset that stays inside a known object keeps every promise, so none is emitted.
        let room = self.spot(base).map(|spot| u128::from(spot.size - spot.offset));
        if bytes.zip(room).is_some_and(|(bytes, room)| bytes <= room) {
            return Ok(self.code.value(Op::PtrAdd, Type::Ptr, &[base, offset]));
        }
        let bounds: &[Promise] = if has(Promise::Inbounds) { &[Promise::Inbounds] } else { &[] };
        let mut address = self.promising(Op::PtrAdd, bounds, Type::Ptr, &[base, offset])?;
        let is_signed = has(Promise::Inbounds) || has(Promise::Nsw);
        // If the sum wraps neither as signed nor as unsigned, the offset cannot be negative.
        if has(Promise::Nuw) && is_signed && bytes.is_none_or(|bits| (bits as i64) < 0) {
            let is_negative = self.code.compare_with(Cond::Slt, offset, 0);
            address = self.code.poison_if(is_negative, address);
        }
        if self.scope.is_exact() && !has(Promise::Inbounds) && !promises.is_empty() {
            let test = if is_signed { Foreign::WrapsSigned } else { Foreign::WrapsUnsigned };
            let wraps = self.code.value(Op::Foreign(test), Type::I1, &[base, offset]);
            address = self.code.poison_if(wraps, address);
        }
        Ok(address)
    }
}
