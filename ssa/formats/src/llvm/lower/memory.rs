//! Lowers `alloca`, loads, stores and atomic operations.
//!
//! An atomic operation does what it would do if there were only one thread. That is a run which can really
//! happen, but it does not show what other threads could see, so nothing is proved of it.

use phizz_ir::{
    Binary, Cond, Constant, Derived, FloatOp, Foreign, Omission, Op, Type, TypeTag, Unary, Value,
};
use phizz_llvm::{self as llvm, AddressSpace, Operand};
use smallvec::smallvec;

use super::arithmetic::Modifiers;
use super::attributes::{Attributes, alignment};
use super::body::{Body, Values};
use super::library::saturated_product;
use super::types::{Ty, WIDE};
use crate::Parsed;

/// The memory that one instruction loads or stores.
pub(super) struct Target {
    pub(super) start: Value,
    pub(super) ty: Ty,
    pub(super) is_volatile: bool,
    pub(super) tag: Option<TypeTag>,
}

impl<'a> Body<'a, '_> {
    pub(super) fn memory_operation(
        &mut self,
        op: &'a llvm::Op,
        modifiers: Modifiers,
        tag: Option<TypeTag>,
    ) -> Parsed<Values> {
        let target =
            |body: &mut Self, pointer: &'a Operand, ty: &llvm::Type, access: &llvm::Access| {
                let (start, ty) = body.accessed(pointer, ty, access, op.opcode())?;
                let is_volatile = modifiers.is_volatile && body.scope.is_exact();
                Parsed::Ok(Target { start, ty, is_volatile, tag: tag.clone() })
            };
        Ok(match op {
            llvm::Op::Alloca { space: Some(space), .. } if *space != AddressSpace::DEFAULT => {
                return Err(self.at.unsupported_word("addrspace"));
            }
            llvm::Op::Alloca { ty, count, align, .. } => {
                smallvec![self.alloca(ty, count.as_ref(), *align)?]
            }
            llvm::Op::Load { ty, pointer, access } => {
                let target = target(self, pointer, ty, access)?;
                self.load(&target)
            }
            llvm::Op::Store { value, pointer, access } => {
                let (values, target) =
                    (self.operand(value)?, target(self, pointer, &value.ty, access)?);
                self.store(&target, &values);
                Values::new()
            }
            llvm::Op::CmpXchg([pointer, expected, new], access) => {
                let target = target(self, pointer, &expected.ty, access)?;
                let (expected, new, old) =
                    (self.scalar(expected)?, self.scalar(new)?, self.load(&target)[0]);
                let is_same = self.code.compare(Cond::Eq, old, expected);
                let stored = self.code.select(is_same, new, old);
                self.store(&target, &[stored]);
                smallvec![old, is_same]
            }
            llvm::Op::AtomicRmw(name, [pointer, operand], access) => {
                let target = target(self, pointer, &operand.ty, access)?;
                let (&[operand], &[old]) = (&self.operand(operand)?[..], &self.load(&target)[..])
                else {
                    return Err(self.at.unsupported("an `atomicrmw` of this type"));
                };
                let stored = self.update(name, old, operand)?;
                self.store(&target, &[stored]);
                smallvec![old]
            }
            _ => self.note_threads(op.opcode()).map(|()| Values::new())?,
        })
    }

    fn note_threads(&self, opcode: &str) -> Parsed<()> {
        if !self.scope.is_exact() {
            return Err(self.at.on(opcode).unsupported(format_args!("an atomic `{opcode}`")));
        }
        let what = format_args!("what other threads see of this `{opcode}`");
        self.scope.leave_out(self.at, Omission::Instruction, what);
        Ok(())
    }

    /// What `atomicrmw` stores.
    fn update(&mut self, name: &str, old: Value, operand: Value) -> Parsed<Value> {
        let op = match name {
            "xchg" => return Ok(operand),
            "nand" => {
                let both = self.code.binary(Binary::And, old, operand);
                return Ok(self.code.unary(Unary::Not, both));
            }
            "fmax" => Some(Op::Float(FloatOp::MaxNum)),
            "fmin" => Some(Op::Float(FloatOp::MinNum)),
            "fmaximum" | "fminimum" => Op::from_name(&name[1..]),
            "fadd" | "fsub" => Op::from_name(name),
            "max" => Some(Op::Derived(Derived::Smax)),
            "min" => Some(Op::Derived(Derived::Smin)),
            "add" | "sub" | "and" | "or" | "xor" | "umax" | "umin" => Op::from_name(name),
            _ => None,
        };
        let op = op.ok_or_else(|| self.at.unsupported_word(name))?;
        Ok(self.code.value(op, self.code.ty(old), &[old, operand]))
    }

    fn alloca(
        &mut self,
        ty: &llvm::Type,
        count: Option<&'a Operand>,
        align: Option<u64>,
    ) -> Parsed<Value> {
        let ty = self.scope.types.of(ty, self.at)?;
        let alignment =
            self.scope.object_alignment(align.unwrap_or(ty.preferred_align), self.at)?;
        let count = match count {
            Some(count) => self.scalar(count)?,
            None => self.code.int(Type::I64, 1),
        };
        if let Some(count) = self.code.function.as_int(count)
            && self.code.block == self.code.function.cfg().entry()
        {
            let size = ty.object_size(count.try_into().unwrap_or(u64::MAX), self.at)?;
            return Ok(self.slot(size, alignment));
        }
        // It may run many times and make a new object each time, so it cannot be a slot.
        let (count, size) =
            (self.code.resize(count, Type::I64, false), self.code.int(Type::I64, ty.size.into()));
        if !self.scope.is_exact() {
            let bytes = self.code.binary(Binary::Mul, count, size);
            return Ok(self.code.value(Op::Alloc, Type::Ptr, &[bytes]));
        }
        let operands = [
            saturated_product(&mut self.code, count, size),
            self.code.int(Type::I64, alignment.into()),
        ];
        Ok(self.code.value(Op::Foreign(Foreign::Alloca), Type::Ptr, &operands))
    }

    fn slot(&mut self, size: u32, alignment: u64) -> Value {
        let function = &mut self.code.function;
        let slot = function.add_slot(size);
        if self.scope.is_exact() {
            function.notes.slot_alignments.insert(slot, alignment);
        }
        function.constant(Type::Ptr, Constant::Slot(slot))
    }

    /// Copies what a `byval` argument points to into a new slot. Any other argument is returned as it is.
    pub(super) fn pass_by_value(
        &mut self,
        attributes: &Attributes<'a>,
        argument: Value,
    ) -> Parsed<Value> {
        let Some(ty) = &attributes.by_value else { return Ok(argument) };
        let size = ty.object_size(1, self.at)?;
        let copy = self.slot(size, attributes.claims.alignment.unwrap_or(ty.align));
        let size = self.code.int(Type::I64, size.into());
        self.call_runtime("memcpy", &[copy, argument, size]);
        Ok(copy)
    }

    /// Checks an access, and returns its address and its type.
    fn accessed(
        &mut self,
        pointer: &'a Operand,
        ty: &llvm::Type,
        access: &llvm::Access,
        opcode: &str,
    ) -> Parsed<(Value, Ty)> {
        let (ty, start) = (self.ty(ty)?, self.scalar(pointer)?);
        self.check_storable(&ty)?;
        if ty.is_wide() {
            self.scope.leave_out(self.at, Omission::Instruction, WIDE);
        }
        if !access.ordering.is_empty() {
            self.note_threads(opcode)?;
        }
        let usual = if matches!(opcode, "load" | "store") { ty.align } else { ty.size };
        self.require_aligned(start, alignment(access.align.unwrap_or(usual), self.at)?);
        Ok((start, ty))
    }

    pub(super) fn check_storable(&self, ty: &Ty) -> Parsed<()> {
        let layout = &self.scope.types.layout;
        let what = match () {
            _ if ty.has_packed_member() => "an aggregate with a vector of bits",
            _ if !layout.is_native() && ty.scalar_types().contains(&Type::Ptr) => {
                "a pointer in memory"
            }
            _ if layout.is_big_endian && ty.is_wide() => WIDE,
            _ if layout.is_big_endian && ty.is_packed() => "a vector of bits",
            _ => return Ok(()),
        };
        Err(self.at.unsupported(format_args!("{what}, with this layout,")))
    }

    pub(super) fn load(&mut self, target: &Target) -> Values {
        let scalars = pieces(&target.ty);
        let end = scalars.last().map_or(0, |&(offset, ty)| offset + u64::from(ty.bytes()));
        if target.ty.is_aggregate() && end < target.ty.size && self.scope.is_exact() {
            self.require_dereferenceable(target.start, target.ty.size, false);
        }
        self.note_padded_vector(&target.ty);
        let op = if target.is_volatile { Op::Foreign(Foreign::VolatileLoad) } else { Op::Load };
        let load = |(offset, ty): (u64, Type)| {
            let is_swapped = self.scope.types.layout.is_big_endian;
            let whole = if is_swapped { whole_bytes(ty) } else { ty };
            let loaded = self.code.function.add_value(whole);
            self.access(target, op, offset, &[], &[loaded]);
            let ordered = self.in_byte_order(loaded);
            if is_swapped { self.code.regroup(&[ordered], &[ty])[0] } else { ordered }
        };
        let values: Values = scalars.into_iter().map(load).collect();
        if !target.ty.is_packed() {
            return values;
        }
        let lanes = self.code.regroup(&values, &target.ty.lane_types());
        self.pack(lanes.into(), &target.ty)
    }

    pub(super) fn store(&mut self, target: &Target, values: &[Value]) {
        let (scalars, mut values) = (pieces(&target.ty), Values::from(values));
        if target.ty.is_packed() {
            let (lanes, types) =
                (self.spread(&values), Vec::from_iter(scalars.iter().map(|piece| piece.1)));
            values = self.code.regroup(&lanes, &types).into();
        }
        self.note_padded_vector(&target.ty);
        let op = if target.is_volatile { Op::Foreign(Foreign::VolatileStore) } else { Op::Store };
        let mut written = 0;
        for ((offset, ty), value) in scalars.into_iter().zip(values) {
            self.store_padding(target, written, offset);
            let padded = self.padded(value);
            let ordered = self.in_byte_order(padded);
            self.access(target, op, offset, &[ordered], &[]);
            written = offset + u64::from(ty.bytes());
        }
        self.store_padding(target, written, target.ty.size);
    }

    /// Each target decides where the padding goes if a vector does not fill its last byte.
    fn note_padded_vector(&mut self, ty: &Ty) {
        let width = || ty.lane_types().iter().map(|lane| lane.width()).sum::<u32>();
        if ty.is_packed() && !width().is_multiple_of(8) {
            let what = "the layout of a vector that does not fill its last byte";
            self.scope.leave_out(self.at, Omission::Proof, what);
        }
    }

    /// A store of an aggregate makes its padding `undef`.
    fn store_padding(&mut self, target: &Target, start: u64, end: u64) {
        if start < end && target.ty.is_aggregate() && self.scope.is_exact() {
            for offset in (start..end).step_by(16) {
                let ty = Type::Int(8 * (end - offset).min(16) as u8);
                let unset = self.code.function.constant(ty, Constant::Unset);
                self.access(target, Op::Store, offset, &[unset], &[]);
            }
        }
    }

    fn access(
        &mut self,
        target: &Target,
        op: Op,
        offset: u64,
        stored: &[Value],
        results: &[Value],
    ) {
        let address =
            if offset == 0 { target.start } else { self.code.offset(target.start, offset.into()) };
        let operands: Values = std::iter::once(address).chain(stored.iter().copied()).collect();
        let inst = self.code.function.append(self.code.block, op, &operands, results);
        if let Some(tag) = target.tag.as_ref().filter(|_| self.scope.is_exact()) {
            self.code.function.notes.type_tags.insert(inst, tag.clone());
        }
    }

    /// Converts between a value and the little-endian number that has its bytes in memory.
    fn in_byte_order(&mut self, value: Value) -> Value {
        let ty = self.code.ty(value);
        if !self.scope.types.layout.is_big_endian || ty.bytes() == 1 {
            return value;
        }
        let bits = self.code.bitcast(value, ty.as_bits());
        self.code.value(Op::Derived(Derived::Bswap), ty.as_bits(), &[bits])
    }

    /// Pads `value` to whole bytes with `undef`, since LLVM leaves the rest of the last byte unspecified.
    fn padded(&mut self, value: Value) -> Value {
        let (ty, code) = (self.code.ty(value), &mut self.code);
        if ty.width().is_multiple_of(8) || !self.scope.reading.checks() {
            return value;
        }
        let whole = whole_bytes(ty);
        let (wide, unset) =
            (code.resize(value, whole, false), code.function.constant(whole, Constant::Unset));
        let padding = code.binary_with(Binary::And, unset, !ty.mask() as i128);
        code.binary(Binary::Or, wide, padding)
    }
}

/// The scalars that hold a `ty` in memory, and their offsets. Lanes that share bytes are moved by the byte.
fn pieces(ty: &Ty) -> Vec<(u64, Type)> {
    if !ty.is_packed() {
        return ty.scalars();
    }
    let width: u32 = ty.lane_types().into_iter().map(Type::width).sum();
    let byte = |low: u32| (u64::from(low / 8), Type::Int((width - low).min(8) as u8));
    (0..width).step_by(8).map(byte).collect()
}

fn whole_bytes(ty: Type) -> Type {
    Type::Int(8 * ty.bytes() as u8)
}
