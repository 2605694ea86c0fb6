//! Provides shorthand for writing functions in ordered form.
//!
//! The builder emits exactly what it is told to and never folds, so generated code keeps the patterns
//! that a pass is meant to find.

use crate::{
    Binary, Block, Cond, Constant, Conversion, FloatCond, FloatOp, Function, Op, Operation, Symbol,
    Type, Unary, Value, VectorOp,
};

/// A function under construction, and the block that new instructions go to.
pub struct Builder {
    pub function: Function,
    pub block: Block,
}

impl Builder {
    /// Starts at the entry of `function`.
    pub fn new(function: Function) -> Builder {
        Builder { block: function.cfg().entry(), function }
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    /// The constant with the low bits of `number`.
    pub fn int(&mut self, ty: Type, number: i128) -> Value {
        self.function.int(ty, number as u128)
    }

    /// The constant of the float type `ty` that is nearest to `number`.
    pub fn float(&mut self, ty: Type, number: f64) -> Value {
        self.function.int(ty, ty.float_kind().expect("it is a float type").nearest(number))
    }

    pub fn address_of(&mut self, symbol: Symbol) -> Value {
        self.function.constant(Type::Ptr, Constant::Symbol(symbol))
    }

    /// The address of a new stack slot.
    pub fn slot(&mut self, size: u32) -> Value {
        let slot = self.function.add_slot(size);
        self.function.constant(Type::Ptr, Constant::Slot(slot))
    }

    /// Emits an instruction with one result, a fresh value of type `ty`.
    pub fn value(&mut self, op: impl Into<Operation>, ty: Type, operands: &[Value]) -> Value {
        let result = self.function.add_value(ty);
        self.assign(result, op, operands);
        result
    }

    /// Emits an instruction whose one result is `variable`.
    pub fn assign(&mut self, variable: Value, op: impl Into<Operation>, operands: &[Value]) {
        self.function.append(self.block, op, operands, &[variable]);
    }

    /// Emits an instruction with no result.
    pub fn effect(&mut self, op: Op, operands: &[Value]) {
        self.function.append(self.block, op, operands, &[]);
    }

    /// Emits an instruction with a fresh result of each of `types`.
    pub fn values(&mut self, op: Op, types: &[Type], operands: &[Value]) -> Vec<Value> {
        let results: Vec<Value> = types.iter().map(|&ty| self.function.add_value(ty)).collect();
        self.function.append(self.block, op, operands, &results);
        results
    }

    pub fn unary(&mut self, op: Unary, operand: Value) -> Value {
        self.value(Op::Unary(op), self.ty(operand), &[operand])
    }

    /// Converts `value` to `ty` by extending or truncating it. A pointer is converted through `i64`.
    pub fn resize(&mut self, value: Value, ty: Type, is_signed: bool) -> Value {
        let conversion = match (self.ty(value), ty) {
            (from, to) if from == to => return value,
            (Type::Ptr, Type::I64) => Conversion::PtrToInt,
            (Type::I64, Type::Ptr) => Conversion::IntToPtr,
            (Type::Ptr, _) | (_, Type::Ptr) => {
                let address = self.resize(value, Type::I64, is_signed);
                return self.resize(address, ty, is_signed);
            }
            (from, to) if from.width() > to.width() => Conversion::Trunc,
            _ if is_signed => Conversion::Sext,
            _ => Conversion::Zext,
        };
        self.value(Op::Convert(conversion), ty, &[value])
    }

    pub fn binary(&mut self, op: Binary, lhs: Value, rhs: Value) -> Value {
        self.value(Op::Binary(op), self.ty(lhs), &[lhs, rhs])
    }

    /// Like `binary`, with a constant right operand.
    pub fn binary_with(&mut self, op: Binary, lhs: Value, rhs: i128) -> Value {
        let rhs = self.int(self.ty(lhs), rhs);
        self.binary(op, lhs, rhs)
    }

    pub fn compare(&mut self, cond: Cond, lhs: Value, rhs: Value) -> Value {
        self.value(Op::Compare(cond), self.ty(lhs).with_lane(Type::I1), &[lhs, rhs])
    }

    /// Like `compare`, with a constant right operand.
    pub fn compare_with(&mut self, cond: Cond, lhs: Value, rhs: i128) -> Value {
        let rhs = self.int(self.ty(lhs), rhs);
        self.compare(cond, lhs, rhs)
    }

    pub fn float_op(&mut self, op: FloatOp, operands: &[Value]) -> Value {
        self.value(Op::Float(op), self.ty(operands[0]), operands)
    }

    pub fn float_compare(&mut self, cond: FloatCond, lhs: Value, rhs: Value) -> Value {
        self.value(Op::FloatCompare(cond), self.ty(lhs).with_lane(Type::I1), &[lhs, rhs])
    }

    /// The bits of `value` as a `ty`, which must have as many.
    pub fn bitcast(&mut self, value: Value, ty: Type) -> Value {
        if self.ty(value) == ty { value } else { self.value(Op::Bitcast, ty, &[value]) }
    }

    pub fn extract(&mut self, vector: Value, lane: usize) -> Value {
        let index = self.int(Type::I32, lane as i128);
        self.value(Op::Vector(VectorOp::Extract), self.ty(vector).lane(), &[vector, index])
    }

    /// The vector with these lanes, of which there must be a valid number.
    pub fn vector(&mut self, lanes: &[Value]) -> Value {
        let ty = self.ty(lanes[0]).times(lanes.len()).expect("the lanes make a vector");
        self.value(Op::Vector(VectorOp::Build), ty, lanes)
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.value(Op::Select, self.ty(then), &[condition, then, otherwise])
    }

    /// The address `bytes` past `base`.
    pub fn offset(&mut self, base: Value, bytes: i128) -> Value {
        let bytes = self.int(Type::I64, bytes);
        self.value(Op::PtrAdd, Type::Ptr, &[base, bytes])
    }

    pub fn terminate(&mut self, op: Op, operands: &[Value], targets: &[Block]) {
        self.function.terminate(self.block, op, operands, targets);
    }

    pub fn jump(&mut self, target: Block) {
        self.terminate(Op::Jump, &[], &[target]);
    }

    pub fn branch(&mut self, condition: Value, then: Block, otherwise: Block) {
        self.terminate(Op::Branch, &[condition], &[then, otherwise]);
    }
}
