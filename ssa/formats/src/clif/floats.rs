//! Translates Cranelift's constants, and its instructions on floats.

use cranelift_codegen::ir::{self as clif, InstructionData, Opcode, TrapCode};
use phizz_ir::{Binary, FloatClasses, FloatCond, FloatConversion, FloatOp, Op, Type, Value};

use super::read::Reader;
use super::{FLOAT_CONVERSIONS, FLOAT_OPS, ours};

impl Reader<'_> {
    /// The value of `inst`, if it is a constant of type `ty`.
    pub(super) fn constant(&mut self, inst: clif::Inst, ty: Type) -> Option<Value> {
        let bits = match self.source.dfg.insts[inst] {
            InstructionData::UnaryImm { imm, .. } => imm.bits() as u128,
            InstructionData::UnaryIeee16 { imm, .. } => imm.bits().into(),
            InstructionData::UnaryIeee32 { imm, .. } => imm.bits().into(),
            InstructionData::UnaryIeee64 { imm, .. } => imm.bits().into(),
            InstructionData::UnaryConst { constant_handle, .. } => {
                let bytes = self.source.dfg.constants.get(constant_handle).as_slice();
                let lane = |bytes: &[u8]| {
                    bytes.iter().rev().fold(0, |bits: u128, &byte| bits << 8 | u128::from(byte))
                };
                let lanes = Vec::from_iter(bytes.chunks(ty.lane().bytes() as usize).map(lane));
                return Some(self.lanes_constant(ty, &lanes));
            }
            _ => return None,
        };
        Some(self.code.function.int(ty, bits))
    }

    /// Translates arithmetic on floats, or a conversion to or from them, whose result is a `ty`.
    pub(super) fn float(&mut self, opcode: Opcode, operands: &[Value], ty: Type) -> Option<Value> {
        if let Some(op) = ours(&FLOAT_OPS, opcode) {
            return Some(self.code.float_op(op, operands));
        }
        let &[a] = operands else { return None };
        // Cranelift's verifier does not compare the shapes.
        if self.code.ty(a).lane_count() != ty.lane_count() {
            return None;
        }
        let is_signed = opcode != Opcode::FcvtToUint;
        let to_int =
            if is_signed { FloatConversion::ToSigned } else { FloatConversion::ToUnsigned };
        Some(match opcode {
            Opcode::FcvtToSint | Opcode::FcvtToUint => {
                let is_nan = self.code.float_compare(FloatCond::Uno, a, a);
                self.trap_if(is_nan, TrapCode::BAD_CONVERSION_TO_INTEGER);
                let overflows = self.does_not_fit(a, ty, is_signed);
                self.trap_if(overflows, TrapCode::INTEGER_OVERFLOW);
                self.code.value(Op::FloatConvert(to_int), ty, &[a])
            }
            Opcode::X86Cvtt2dq => {
                let overflows = self.does_not_fit(a, ty, is_signed);
                let converted = self.code.value(Op::FloatConvert(to_int), ty, &[a]);
                let least = self.code.int(ty, -1 << (ty.width() - 1));
                self.code.select(overflows, least, converted)
            }
            _ => self.code.value(Op::FloatConvert(ours(&FLOAT_CONVERSIONS, opcode)?), ty, &[a]),
        })
    }

    /// Tests whether `value` is a NaN, or its whole part is outside the range of the integer type `to`.
    fn does_not_fit(&mut self, value: Value, to: Type, is_signed: bool) -> Value {
        let (ty, code) = (self.code.ty(value), &mut self.code);
        let kind = ty.float_kind().expect("Cranelift has verified it");
        let limit = kind.nearest(f64::from(to.width() - u32::from(is_signed)).exp2());
        let least = match is_signed {
            true if kind.is(FloatClasses::INFINITY, limit) => kind.sign_bit() | kind.largest(),
            true => kind.sign_bit() | limit,
            false => 0,
        };
        let [least, limit] = [least, limit].map(|bits| code.function.int(ty, bits));
        let whole = code.float_op(FloatOp::Trunc, &[value]);
        let is_below = code.float_compare(FloatCond::Ult, whole, least);
        let is_above = code.float_compare(FloatCond::Uge, whole, limit);
        code.binary(Binary::Or, is_below, is_above)
    }

    /// The bits of `value`, as an integer or a vector of integers.
    pub(super) fn bits(&mut self, value: Value) -> Value {
        self.code.bitcast(value, self.code.ty(value).as_bits())
    }
}
