//! Expresses the meaning of the instructions on floats in IR.

use phizz_ir::{Binary, FloatCond, FloatConversion, FloatOp, Op, Type, Value};

use super::{Lifter, convert};
use crate::encode::{Cc, Rounding, Size, SseOp};
use crate::machine::{Operand, VReg};

fn float(size: Size) -> Type {
    if size == Size::Qword { Type::F64 } else { Type::F32 }
}

impl Lifter<'_> {
    pub(super) fn float_binary(
        &mut self,
        op: SseOp,
        size: Size,
        dst: VReg,
        lhs: VReg,
        rhs: Operand,
    ) {
        let bits @ [lhs_bits, rhs_bits] = [self.tie(dst, lhs, size), self.operand(rhs, size)];
        let floats @ [lhs, rhs] = bits.map(|bits| self.code.bitcast(bits, float(size)));
        let result = match op {
            SseOp::Add => self.computed(Op::Float(FloatOp::Add), float(size), &floats),
            SseOp::Sub => self.computed(Op::Float(FloatOp::Sub), float(size), &floats),
            SseOp::Mul => self.computed(Op::Float(FloatOp::Mul), float(size), &floats),
            SseOp::Div => self.computed(Op::Float(FloatOp::Div), float(size), &floats),
            SseOp::And => self.code.binary(Binary::And, lhs_bits, rhs_bits),
            SseOp::Or => self.code.binary(Binary::Or, lhs_bits, rhs_bits),
            SseOp::Xor => self.code.binary(Binary::Xor, lhs_bits, rhs_bits),
            SseOp::Min | SseOp::Max => {
                let cond = if op == SseOp::Min { FloatCond::Olt } else { FloatCond::Ogt };
                let is_first = self.code.float_compare(cond, lhs, rhs);
                self.code.select(is_first, lhs, rhs)
            }
            _ => unreachable!("{op:?} does not combine two floats"),
        };
        let result = convert(&mut self.code, result, float(size), false);
        self.write(dst, result);
    }

    pub(super) fn float_unary(&mut self, op: SseOp, size: Size, dst: VReg, src: VReg) {
        let operand = self.read(src, if op == SseOp::FromInt { Type::I64 } else { float(size) });
        let (op, ty) = match op {
            SseOp::Sqrt => (Op::Float(FloatOp::Sqrt), float(size)),
            SseOp::Round(Rounding::ToEven) => (Op::Float(FloatOp::Nearest), float(size)),
            SseOp::Round(Rounding::Down) => (Op::Float(FloatOp::Floor), float(size)),
            SseOp::Round(Rounding::Up) => (Op::Float(FloatOp::Ceil), float(size)),
            SseOp::Round(Rounding::ToZero) => (Op::Float(FloatOp::Trunc), float(size)),
            SseOp::Resize if size == Size::Qword => {
                (Op::FloatConvert(FloatConversion::Narrow), Type::F32)
            }
            SseOp::Resize => (Op::FloatConvert(FloatConversion::Extend), Type::F64),
            SseOp::FromInt => (Op::FloatConvert(FloatConversion::FromSigned), float(size)),
            SseOp::ToInt => return self.truncate(dst, operand),
            _ => unreachable!("{op:?} has two operands"),
        };
        let result = self.computed(op, ty, &[operand]);
        self.write(dst, result);
    }

    /// The hardware gives the least integer for a NaN, and for a float that is too great.
    fn truncate(&mut self, dst: VReg, operand: Value) {
        let limit = self.code.float(self.code.ty(operand), -(i64::MIN as f64));
        let fits = self.code.float_compare(FloatCond::Olt, operand, limit);
        let saturated =
            self.code.value(Op::FloatConvert(FloatConversion::ToSigned), Type::I64, &[operand]);
        let least = self.code.int(Type::I64, i64::MIN.into());
        let result = self.code.select(fits, saturated, least);
        self.write(dst, result);
    }

    pub(super) fn fma(&mut self, size: Size, dst: VReg, factors: [VReg; 2], addend: VReg) {
        self.tie(dst, addend, size);
        let operands = [factors[0], factors[1], dst].map(|vreg| self.read(vreg, float(size)));
        let result = self.computed(Op::Float(FloatOp::Fma), float(size), &operands);
        self.write(dst, result);
    }

    pub(super) fn compare_floats(&mut self, cc: Cc, size: Size, lhs: Value, rhs: Value) -> Value {
        let cond = match cc {
            Cc::A => FloatCond::Ogt,
            Cc::Ae => FloatCond::Oge,
            Cc::B => FloatCond::Ult,
            Cc::Be => FloatCond::Ule,
            Cc::E => FloatCond::Ueq,
            Cc::Ne => FloatCond::One,
            Cc::P => FloatCond::Uno,
            Cc::Np => FloatCond::Ord,
            Cc::L | Cc::Le | Cc::G | Cc::Ge => unreachable!("floats do not set the sign flag"),
        };
        let [lhs, rhs] = [lhs, rhs].map(|bits| self.code.bitcast(bits, float(size)));
        self.code.float_compare(cond, lhs, rhs)
    }

    /// Does arithmetic, and makes any NaN that it gives the default one. The IR leaves a NaN's bits open, and
    /// open bits would be taken for junk.
    fn computed(&mut self, op: Op, ty: Type, operands: &[Value]) -> Value {
        let result = self.code.value(op, ty, operands);
        let is_nan = self.code.float_compare(FloatCond::Uno, result, result);
        let nan = self.code.float(ty, -f64::NAN);
        self.code.select(is_nan, nan, result)
    }
}
