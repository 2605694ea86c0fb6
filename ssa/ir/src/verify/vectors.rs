//! Verifies the rules for vectors that the table of operations cannot state.

use super::{Checked, Verifier};
use crate::{Constant, Inst, Op, Type, Value, VectorOp};

impl Verifier<'_> {
    /// Checks that the operands of a lanewise operation have as many lanes as its result.
    pub(super) fn check_lane_counts(
        &self,
        inst: Inst,
        operands: &[Value],
        results: &[Value],
    ) -> Checked {
        let (function, op) = (self.function, self.function.op(inst));
        let (true, &[result]) = (op.is_lanewise(), results) else { return Ok(()) };
        let has_one_condition = op == Op::Select && function.ty(operands[0]) == Type::I1;
        operands[usize::from(has_one_condition)..].iter().try_for_each(|&operand| {
            self.expect(inst, operand, function.ty(result).with_lane(function.ty(operand).lane()))
        })
    }

    pub(super) fn check_vector_access(&self, inst: Inst, ty: Type) -> Checked {
        let rule = || self.blame(inst, format!("moves {ty}, whose lanes are not whole bytes"));
        ty.width().is_multiple_of(8).then_some(()).ok_or_else(rule)
    }

    pub(super) fn check_vector_op(&self, inst: Inst) -> Checked {
        let (function, result) = (self.function, self.function.result(inst));
        let (operands, ty) = (function.operands(inst), function.ty(result));
        let count_of = |value: Value| match function.ty(value) {
            vector @ Type::Vector(..) if vector.lane() == ty.lane() => Ok(vector.lane_count()),
            _ if value == result => Err(self.mismatch(inst, value, "a vector")),
            _ => Err(self.mismatch(inst, value, format_args!("a vector of {}", ty.lane()))),
        };
        match (function.op(inst), operands) {
            (Op::Bitcast, &[operand]) => self.check_bitcast(inst, function.ty(operand), ty),
            (Op::Reduce(_), &[.., vector]) => count_of(vector).map(drop),
            (Op::Vector(VectorOp::Extract), &[vector, index]) => {
                self.expect(inst, result, ty.lane())?;
                self.check_index(inst, index, count_of(vector)?)
            }
            (Op::Vector(VectorOp::Insert), &[_, lane, index]) => {
                self.expect(inst, lane, ty.lane())?;
                self.check_index(inst, index, count_of(result)?)
            }
            (Op::Vector(VectorOp::Splat), &[lane]) => {
                count_of(result).and_then(|_| self.expect(inst, lane, ty.lane()))
            }
            (Op::Vector(VectorOp::Build), lanes) if lanes.len() == count_of(result)? => {
                lanes.iter().try_for_each(|&lane| self.expect(inst, lane, ty.lane()))
            }
            (Op::Vector(VectorOp::Shuffle), &[a, b, ref indices @ ..])
                if indices.len() == count_of(result)? =>
            {
                let count = 2 * count_of(a)?;
                self.expect(inst, b, function.ty(a))?;
                indices.iter().try_for_each(|&index| match function.as_constant(index) {
                    Some(Constant::Poison) => self.expect(inst, index, Type::I32),
                    _ => self.check_index(inst, index, count),
                })
            }
            _ => Err(self.blame(inst, format!("needs an operand for each lane of {ty}"))),
        }
    }

    fn check_index(&self, inst: Inst, index: Value, count: usize) -> Checked {
        self.expect(inst, index, Type::I32)?;
        if self.function.as_int(index).is_some_and(|index| index < count as u128) {
            return Ok(());
        }
        let index = self.value(index);
        Err(self
            .blame(inst, format!("names the lane {index}, which is not a number below {count}")))
    }

    fn check_bitcast(&self, inst: Inst, from: Type, to: Type) -> Checked {
        let why = match (from, to) {
            (Type::Ptr, _) | (_, Type::Ptr) => "a pointer needs `ptrtoint` or `inttoptr`",
            _ if from.total_width() != to.total_width() => "their sizes differ",
            _ => return Ok(()),
        };
        Err(self.blame(inst, format!("casts {from} to {to}, but {why}")))
    }
}
