//! Lowers `getelementptr` into one addition for each index that is not zero.

use phizz_ir::{Binary, Cond, Conversion, Flags, Foreign, Omission, Op, Type, Value};

use super::body::Body;
use super::constants::is_crowded;
use super::numbers::signed;
use super::types::{Parts, Ty};
use crate::Parsed;

impl Body<'_, '_> {
    pub(super) fn element_address(
        &mut self,
        pointee: &Ty,
        mut address: Value,
        indices: &[Value],
        promises: Flags,
    ) -> Parsed<Value> {
        self.check_types(&[address], [Type::Ptr])?;
        let (mut within, mut steps): (Option<&Ty>, u32) = (None, 0);
        for &index in indices {
            let (offset, member) = match within.map(|ty| (ty, &ty.parts)) {
                None => (self.scale(index, pointee.size, promises)?, pointee),
                Some((ty, Parts::Array(_, element) | Parts::Vector { lane: element, .. }))
                    if !is_crowded(ty) =>
                {
                    (self.scale(index, element.size, promises)?, &**element)
                }
                Some((_, Parts::Opaque | Parts::Vector { .. })) => {
                    return Err(self.at.unsupported("an index into this type"));
                }
                Some((ty, _)) => {
                    let number = self.code.function.as_int(index).filter(|_| ty.is_aggregate());
                    let field = number.and_then(|index| ty.member(index as u64));
                    let (offset, field) =
                        field.ok_or_else(|| self.at.error("the type has no such member"))?;
                    (self.code.int(Type::I64, offset.into()), field)
                }
            };
            within = Some(member);
            if self.code.function.as_int(offset) != Some(0) {
                (address, steps) = (self.step(address, offset, promises)?, steps + 1);
            }
        }
        // `nusw` also forbids the sum of the offsets to wrap. Only `inbounds` already implies that.
        if steps > 1 && promises.contains(Flags::NSW) && !promises.contains(Flags::INBOUNDS) {
            self.scope.leave_out(self.at, Omission::Promise, "`nusw` with several indices");
        }
        Ok(address)
    }

    /// Multiplies `index` by `size`, in the width that the layout gives an index.
    fn scale(&mut self, index: Value, size: u64, promises: Flags) -> Parsed<Value> {
        let (own, ty) =
            (self.code.ty(index), Type::Int(self.scope.types.layout.pointer(0).index_width as u8));
        if !own.is_int() {
            return Err(self.at.error("an index must be an integer"));
        }
        let is_signed = promises.contains(Flags::INBOUNDS) || promises.contains(Flags::NSW);
        let is_unsigned = promises.contains(Flags::NUW) && self.scope.is_exact();
        let fits = |number: &i64| signed(ty, *number as u128 & ty.mask()) == *number;
        let number = self
            .code
            .function
            .as_int(index)
            .filter(|_| own.width() <= 64)
            .map(|bits| signed(own, bits));
        let number = number.filter(fits).filter(|&number| number >= 0 || !is_unsigned);
        if let Some(offset) = number.and_then(|number| number.checked_mul(size as i64)).filter(fits)
        {
            return Ok(self.code.int(Type::I64, offset.into()));
        }
        let mut kept = Flags::NONE;
        kept.set(Flags::NSW, is_signed);
        kept.set(Flags::NUW, is_unsigned);
        let mut offset = if own.width() > ty.width() {
            self.flagged(Op::Convert(Conversion::Trunc), kept, ty, &[index])?
        } else {
            self.code.resize(index, ty, true)
        };
        if size != 1 {
            let stride = self.code.int(ty, size.into());
            offset = self.flagged(Op::Binary(Binary::Mul), kept, ty, &[offset, stride])?;
        }
        Ok(self.code.resize(offset, Type::I64, true))
    }

    fn step(&mut self, base: Value, offset: Value, promises: Flags) -> Parsed<Value> {
        let (bytes, has) =
            (self.code.function.as_int(offset), |promise| promises.contains(promise));
        // A constant offset that stays inside a known object keeps every promise, so none is emitted.
        let room = self.spot(base).map(|spot| u128::from(spot.size - spot.offset));
        if bytes.zip(room).is_some_and(|(bytes, room)| bytes <= room) {
            return Ok(self.code.value(Op::PtrAdd, Type::Ptr, &[base, offset]));
        }
        if !has(Flags::INBOUNDS) {
            self.need_full_pointers("a `getelementptr` that is not `inbounds`")?;
        }
        let bounds = promises & Flags::INBOUNDS;
        let mut address = self.flagged(Op::PtrAdd, bounds, Type::Ptr, &[base, offset])?;
        let is_signed = has(Flags::INBOUNDS) || has(Flags::NSW);
        // If the sum wraps neither as signed nor as unsigned, the offset cannot be negative.
        if has(Flags::NUW) && is_signed && bytes.is_none_or(|bits| (bits as i64) < 0) {
            let is_negative = self.code.compare_with(Cond::Slt, offset, 0);
            address = self.code.poison_if(is_negative, address);
        }
        if self.scope.is_exact() && !has(Flags::INBOUNDS) && !promises.is_empty() {
            let test = if is_signed { Foreign::WrapsSigned } else { Foreign::WrapsUnsigned };
            let wraps = self.code.value(Op::Foreign(test), Type::I1, &[base, offset]);
            address = self.code.poison_if(wraps, address);
        }
        Ok(address)
    }
}
