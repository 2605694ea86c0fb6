//! Chooses the instructions for arithmetic, comparisons and conversions of floats.

use cranelift_codegen::ir::{Opcode, types};
use phizz_ir::{FloatCond, FloatConversion, FloatOp, Type, Value};

use super::{Emitter, Instruction, Translator, held};
use crate::clif::{FLOAT_CONDITIONS, FLOAT_CONVERSIONS, FLOAT_OPS, theirs};

impl<E: Emitter> Translator<'_, E> {
    pub(super) fn float(&mut self, op: FloatOp, ty: Type, operands: &[Value]) -> Option<E::Value> {
        let (opcode, operands) = (theirs(&FLOAT_OPS, op)?, self.operands(operands));
        Some(self.plain(opcode, held(ty), &operands))
    }

    pub(super) fn float_compare(&mut self, cond: FloatCond, ty: Type, pair: &[Value]) -> E::Value {
        // The x86-64 back end has neither of these two conditions for vectors.
        let halves = match cond {
            FloatCond::One => Some([FloatCond::Olt, FloatCond::Ogt]),
            FloatCond::Ueq => Some([FloatCond::Uno, FloatCond::Oeq]),
            _ => None,
        };
        if let Some(halves) = halves.filter(|_| ty.is_vector()) {
            let masks = halves.map(|half| self.float_compare(half, ty, pair));
            return self.plain(Opcode::Bor, held(ty.as_bits()), &masks);
        }
        let cond = theirs(&FLOAT_CONDITIONS, cond).expect("the table has every condition");
        let operands = self.operands(pair);
        self.out.emit(Instruction::FloatCompare(cond), held(ty), &operands)
    }

    pub(super) fn float_convert(
        &mut self,
        op: FloatConversion,
        value: Value,
        to: Type,
    ) -> E::Value {
        let opcode = theirs(&FLOAT_CONVERSIONS, op).expect("the table has every conversion");
        let (from, mut value) = (self.function.ty(value), self.out.operand(value));
        if from == Type::I1 && op == FloatConversion::FromSigned {
            value = self.plain(Opcode::Ineg, types::I8, &[value]);
        }
        if !to.is_int() || to.width() >= 32 {
            return self.plain(opcode, held(to), &[value]);
        }
        // The x86-64 back end converts to nothing narrower than an `i32`, so that is held to the range.
        let (wide, most) = (self.plain(opcode, types::I32, &[value]), to.mask() as i128);
        let fitting = if op == FloatConversion::ToSigned {
            let raised = self.with(Opcode::Smax, Type::I32, wide, !(most / 2));
            self.with(Opcode::Smin, Type::I32, raised, most / 2)
        } else {
            self.with(Opcode::Umin, Type::I32, wide, most)
        };
        let narrow = self.plain(Opcode::Ireduce, held(to), &[fitting]);
        if to == Type::I1 { self.with(Opcode::Band, Type::I8, narrow, 1) } else { narrow }
    }
}
