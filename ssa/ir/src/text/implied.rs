//! Infers the type of a literal from its position in an instruction.
//!
//! In `add %x, 1` the literal has the type of `%x`, but `print i8 1` has to state its type. The printer
//! and the parser both use this module, so the printer omits exactly the types that the parser can infer.

use crate::{Op, Pattern, Shape, Type, VectorOp};

/// What is known of an instruction's types without looking at its bare literals.
pub(super) struct Context<'a> {
    pub(super) op: Op,
    pub(super) operands: &'a [Option<Type>],
    pub(super) result: Option<Type>,
    /// For `call`, the callee's parameters; for `return`, the function's results.
    pub(super) signature: &'a [Type],
}

impl Context<'_> {
    pub(super) fn type_of_operand(&self, index: usize) -> Option<Type> {
        let Shape::Fixed { operands, results } = self.op.shape() else {
            return match self.op {
                Op::Phi => self.result,
                Op::Switch if index > 0 => self.operands[0],
                Op::Return => self.signature.get(index).copied(),
                Op::Call | Op::CallPure if index > 0 => self.signature.get(index - 1).copied(),
                Op::Vector(VectorOp::Build) => self.result.map(Type::lane),
                Op::Vector(_) if index > 1 => Some(Type::I32),
                Op::Vector(_) => self.operands.iter().take(2).find_map(|&ty| ty),
                _ => None,
            };
        };
        match *operands.get(index)? {
            Pattern::Is(ty) if self.op == Op::FloatClass => Some(self.result?.with_lane(ty)),
            Pattern::Is(ty) => Some(ty),
            Pattern::OtherAny
                if matches!(self.op, Op::Vector(VectorOp::Splat | VectorOp::Insert)) =>
            {
                self.result.map(Type::lane)
            }
            Pattern::OtherInt | Pattern::OtherFloat | Pattern::OtherAny => None,
            shared => {
                let known =
                    results.iter().zip([&self.result]).chain(operands.iter().zip(self.operands));
                known.filter(|(pattern, _)| **pattern == shared).find_map(|(_, &ty)| ty)
            }
        }
    }
}
