//! Instructions that make, find and access memory.

use phizz_ir::{Binary, Cond, Constant, Op, Promise, Symbol, Type, Value};

use super::body::{Body, Values};
use super::constants::signed;
use super::object_size;
use super::types::{Parts, Ty};
use crate::{Parsed, Reading};

impl Body<'_, '_> {
    pub(super) fn alloca(&mut self) -> Parsed<Value> {
        let (start, ty) =
            (self.at, self.flags().and_then(|_| self.scope.types.read(&mut self.at))?);
        let [count] =
            if self.at.eat_comma() { self.scalars()? } else { [self.code.int(Type::I64, 1)] };
        match self.code.function.as_int(count) {
            Some(count) if self.code.block == self.code.function.cfg().entry() => {
                Ok(self.code.slot(object_size(&ty, count.try_into().unwrap_or(u64::MAX), start)?))
            }
            // It may run many times, and each time make another object.
            _ => {
                let count = self.code.resize(count, Type::I64, false);
                let bytes = self.code.binary_with(Binary::Mul, count, ty.size.into());
                Ok(self.code.value(Op::Alloc, Type::Ptr, &[bytes]))
            }
        }
    }

    /// For a `byval` parameter.
    pub(super) fn copy_argument(&mut self, ty: &Ty, original: Value) -> Parsed<Value> {
        let size = object_size(ty, 1, self.at)?;
        let (copy, size) = (self.code.slot(size), self.code.int(Type::I64, size.into()));
        self.call_runtime("memcpy", &[copy, original, size]);
        Ok(copy)
    }

    pub(super) fn load(&mut self) -> Parsed<Values> {
        let ty = self.flags().and_then(|_| self.scope.types.read_value_type(&mut self.at))?;
        let [start] = self.at.expect(",").and_then(|()| self.scalars())?;
        let load = |(offset, ty): (u64, Type)| {
            let address = self.displace(start, offset);
            self.code.value(Op::Load, ty, &[address])
        };
        Ok(ty.scalars().into_iter().map(load).collect())
    }

    pub(super) fn store(&mut self) -> Parsed<()> {
        let (ty, values) = self.flags().and_then(|_| self.typed_operand())?;
        let [start] = self.at.expect(",").and_then(|()| self.scalars())?;
        for ((offset, _), value) in ty.scalars().into_iter().zip(values) {
            let (address, value) = (self.displace(start, offset), self.padded(value));
            self.code.effect(Op::Store, &[address, value]);
        }
        Ok(())
    }

    /// LLVM does not say what a store leaves in the rest of its last byte.
    fn padded(&mut self, value: Value) -> Value {
        let (ty, code) = (self.code.ty(value), &mut self.code);
        if ty.width().is_multiple_of(8) || self.scope.reading != Reading::Strict {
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

    /// `getelementptr`, as one addition for each index that is not zero.
    pub(super) fn element_address(&mut self) -> Parsed<Value> {
        let (promises, pointee) = (self.flags()?.promises, self.scope.types.read(&mut self.at)?);
        let [mut address] = self.at.expect(",").and_then(|()| self.scalars())?;
        let mut within: Option<&Ty> = None;
        while self.at.eat_comma() {
            let (place, [index]) = (self.at, self.scalars()?);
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
            (address, within) = (self.step(address, offset, &promises)?, Some(member));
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
        if let Some(offset) = number.and_then(|number| number.checked_mul(size as i64)) {
            return Ok(self.code.int(Type::I64, offset.into()));
        }
        let (index, stride) =
            (self.code.resize(index, Type::I64, true), self.code.int(Type::I64, size.into()));
        let is_signed = promises.contains(&Promise::Inbounds) || promises.contains(&Promise::Nsw);
        let promises: &[Promise] = if is_signed { &[Promise::Nsw] } else { &[] };
        if size == 1 {
            Ok(index)
        } else {
            self.promising(Op::Binary(Binary::Mul), promises, Type::I64, &[index, stride])
        }
    }

    fn step(&mut self, base: Value, offset: Value, promises: &[Promise]) -> Parsed<Value> {
        let function = &self.code.function;
        let size = match function.as_constant(base) {
            Some(Constant::Symbol(Symbol::Global(id))) => self.module.globals[id].size(),
            Some(Constant::Slot(slot)) => function.slot_size(slot) as usize,
            _ => 0,
        };
        match function.as_int(offset) {
            Some(0) => return Ok(base),
            // A promise that is plainly kept need not be made, and the prover could not follow it.
            Some(bytes) if bytes <= size as u128 => {
                return Ok(self.code.value(Op::PtrAdd, Type::Ptr, &[base, offset]));
            }
            _ => {}
        }
        let bounds: &[Promise] =
            if promises.contains(&Promise::Inbounds) { &[Promise::Inbounds] } else { &[] };
        let address = self.promising(Op::PtrAdd, bounds, Type::Ptr, &[base, offset])?;
        let may_be_negative =
            self.code.function.as_int(offset).is_none_or(|bits| (bits as i64) < 0);
        if !(promises.contains(&Promise::Nuw) && promises.len() > 1 && may_be_negative) {
            return Ok(address);
        }
        // With no wrap either way, the offset cannot be negative.
        let is_negative = self.code.compare_with(Cond::Slt, offset, 0);
        Ok(self.code.poison_if(is_negative, address))
    }
}
