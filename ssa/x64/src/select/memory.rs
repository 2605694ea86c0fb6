//! Selects loads, stores and addressing modes.

use phizz_ir::{self as ir, Binary, Constant, Op, Type, Value};
use phizz_passes::meter::allow;
use phizz_passes::plant::{Bug, planted};

use super::{ADDRESSING_MODE, FUSED_LOAD, Selector, exact_size};
use crate::encode::Size;
use crate::machine::{Address, Base, Inst, Operand};

/// The most additions that one address absorbs. Without a limit, a long chain would take quadratic time.
const LOOK_THROUGH: usize = 4;

/// The largest displacement that leaves room for the offset of a symbol or a stack slot.
const NEAR: u32 = 1 << 28;

impl Selector<'_> {
    pub(super) fn load(&mut self, result: Value, pointer: Value) {
        let (size, src) =
            (exact_size(self.ty(result)), Operand::Memory(self.address(pointer, None)));
        self.finish(result, |dst| Inst::Extend { signed: false, size, dst, src });
    }

    pub(super) fn store(&mut self, pointer: Value, value: Value) {
        let src = match self.ty(value) {
            Type::I1 => Operand::Value(self.extended(value, false, Size::Byte)),
            _ => self.operand(value),
        };
        let address = self.address(pointer, None);
        self.code.push(Inst::Store { size: exact_size(self.ty(value)), address, src });
    }

    pub(super) fn pointer_add(&mut self, result: Value, pointer: Value, offset: Value) {
        let address = self.address(pointer, Some(offset));
        self.finish(result, |dst| Inst::Lea { dst, address });
    }

    /// The load that defines `value`, if its only user can read the memory itself. No effect may come
    /// between the two, and the user must not read more bytes than the load. The user's `other` operand
    /// must not be a constant, since the user might then be absorbed in turn by something that needs the
    /// loaded value.
    pub(super) fn absorbable_load(&self, value: Value, other: Value) -> Option<ir::Inst> {
        let load =
            self.fusible_definition(value).filter(|&inst| self.function.op(inst) == Op::Load)?;
        let is_latest = self.last_effect == Some(load) || planted(Bug::LoadFusedPastStore);
        let is_absorbable = is_latest
            && self.use_counts[value] == 1
            && exact_size(self.ty(value)) >= Size::Dword
            && (!self.function.is_constant(other) || planted(Bug::AbsorbedLoadNeeded));
        is_absorbable.then_some(load)
    }

    pub(super) fn absorb_load(&mut self, value: Value, other: Value) -> Option<Operand> {
        let load = self.absorbable_load(value, other).filter(|_| allow(FUSED_LOAD))?;
        self.absorbed.insert(load);
        Some(Operand::Memory(self.address(self.function.operands(load)[0], None)))
    }

    pub(super) fn constant_address(&self, value: Value) -> Option<Address> {
        match self.function.as_constant(value)? {
            Constant::Symbol(symbol) => Some(Address::new(Base::Symbol(symbol), 0)),
            Constant::Slot(slot) => Some(Address::new(Base::Local(self.slot_offsets[slot]), 0)),
            _ => None,
        }
    }

    /// An addressing mode for `pointer`, plus `offset` if there is one.
    fn address(&mut self, mut pointer: Value, offset: Option<Value>) -> Address {
        let mut sum = offset.map_or(Sum::default(), |offset| {
            self.add_offset(Sum::default(), offset).expect("an empty sum has room for any offset")
        });
        for _ in 0..LOOK_THROUGH {
            let Some((Op::PtrAdd, &[base, offset])) = self.producer(pointer) else { break };
            let Some(larger) = self.add_offset(sum, offset).filter(|_| allow(ADDRESSING_MODE))
            else {
                break;
            };
            (pointer, sum) = (base, larger);
        }
        let index = sum.index.map(|(index, scale)| (self.vreg(index), scale));
        let base = match self.constant_address(pointer).map(|address| address.base) {
            // An address relative to the instruction pointer takes no index.
            Some(Base::Symbol(_)) if index.is_some() => None,
            base => base.filter(|_| sum.displacement.unsigned_abs() < NEAR),
        };
        let base = base.unwrap_or_else(|| Base::Value(self.vreg(pointer)));
        Address { base, index, displacement: sum.displacement }
    }

    /// `sum + offset`, if one addressing mode can hold that.
    fn add_offset(&self, sum: Sum, offset: Value) -> Option<Sum> {
        let displaced = |by: Value| {
            let (total, has_wrapped) = sum.displacement.overflowing_add(self.immediate(by)?);
            (!has_wrapped || planted(Bug::DisplacementWraps)).then_some(total)
        };
        if let Some(displacement) = displaced(offset) {
            return Some(Sum { displacement, ..sum });
        }
        if sum.index.is_some() {
            return None;
        }
        let (offset, displacement) = match self.producer(offset) {
            Some((Op::Binary(Binary::Add), &[rest, by])) if let Some(total) = displaced(by) => {
                (rest, total)
            }
            _ => (offset, sum.displacement),
        };
        let scaled = match self.producer(offset) {
            Some((Op::Binary(op), &[index, by])) => match (op, self.number(by)) {
                (Binary::Shl, Some(power @ 0..=3)) => Some((index, power as u8)),
                (Binary::Shl, Some(32..=63)) if planted(Bug::WideScaleDropped) => Some((index, 0)),
                (Binary::Mul, Some(factor @ (1 | 2 | 4 | 8))) => {
                    Some((index, factor.ilog2() as u8))
                }
                _ => None,
            },
            _ => None,
        };
        Some(Sum { index: scaled.or(Some((offset, 0))), displacement })
    }
}

/// The part of an address that is not its base.
#[derive(Clone, Copy, Default)]
struct Sum {
    index: Option<(Value, u8)>,
    displacement: i32,
}
