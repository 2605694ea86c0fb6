//! Applies an operation on scalars to each lane of its operands.
//!
//! A vector is held either as a list of lanes or [whole](super::types::Parts::Vector). These methods convert
//! between the two, so that the rest of the lowering need not know which it has.

use phizz_ir::{Op, Type, Value, VectorOp};
use phizz_llvm::Operand;
use smallvec::smallvec;

use super::body::{Body, Values};
use super::types::{Ty, WIDE};
use crate::Parsed;

impl<'a> Body<'a, '_> {
    /// Replaces each whole vector by its lanes.
    pub(super) fn spread(&mut self, values: &[Value]) -> Values {
        let mut lanes = Values::new();
        for &value in values {
            let (ty, function) = (self.code.ty(value), &mut self.code.function);
            let built = function
                .definition(value)
                .filter(|&inst| function.op(inst) == Op::Vector(VectorOp::Build));
            match (function.as_constant(value), built) {
                _ if !ty.is_vector() => lanes.push(value),
                (Some(constant), _) => {
                    lanes.extend(ty.lanes().map(|lane| function.constant(lane, constant)))
                }
                (_, Some(inst)) => lanes.extend_from_slice(function.operands(inst)),
                _ => lanes.extend((0..ty.lane_count()).map(|lane| self.code.extract(value, lane))),
            }
        }
        lanes
    }

    /// Makes one value of `lanes`, if `ty` is a vector that is held whole and they fit it.
    pub(super) fn pack(&mut self, lanes: Values, ty: &Ty) -> Values {
        let whole =
            ty.as_scalar().filter(|ty| ty.is_vector() && self.have_types(&lanes, ty.lanes()));
        let Some(whole) = whole else { return lanes };
        smallvec![match self.code.function.as_constant(lanes[0]) {
            Some(constant) if lanes.iter().all(|&lane| lane == lanes[0]) => {
                self.code.function.constant(whole, constant)
            }
            _ => self.code.vector(&lanes),
        }]
    }

    pub(super) fn lanes(&mut self, operand: &'a Operand) -> Parsed<Values> {
        let values = self.numeric(operand)?;
        Ok(self.spread(&values))
    }

    /// Lowers an operand that must be a scalar or a vector.
    pub(super) fn numeric(&mut self, operand: &'a Operand) -> Parsed<Values> {
        let ty = self.ty(&operand.ty)?;
        if ty.is_wide() {
            return Err(self.at.unsupported(format_args!("this use of {WIDE}")));
        } else if ty.is_aggregate() {
            let message =
                format!("expected a number, a pointer or a vector, found `{}`", operand.ty);
            return Err(self.at.on(&operand.ty).error(message));
        }
        self.operand(operand)
    }

    /// Computes a `result` by calling `each` for each lane, with that lane of the operands and its type. A
    /// scalar operand serves for every lane. Whole vectors are passed to `each` as they are.
    pub(super) fn lanewise(
        &mut self,
        operands: &[Values],
        result: &Ty,
        mut each: impl FnMut(&mut Self, &[Value], Type) -> Parsed<Value>,
    ) -> Parsed<Values> {
        if let Some(ty) = result.as_scalar()
            && operands.iter().all(|values| values.len() == 1)
            && operands.iter().all(|values| self.code.ty(values[0]) != Type::Ptr || !ty.is_vector())
        {
            let whole: Values = operands.iter().map(|values| values[0]).collect();
            return Ok(smallvec![each(self, &whole, ty)?]);
        }
        let (operands, types) = (
            Vec::from_iter(operands.iter().map(|values| self.spread(values))),
            result.lane_types(),
        );
        if operands.iter().any(|lanes| lanes.len() != 1 && lanes.len() != types.len()) {
            return Err(self.at.error("an operand does not have as many lanes as the result"));
        }
        let lane = |(index, ty): (usize, Type)| {
            each(
                self,
                &Values::from_iter(operands.iter().map(|lanes| lanes[index % lanes.len()])),
                ty,
            )
        };
        let lanes = types.into_iter().enumerate().map(lane).collect::<Parsed<Values>>()?;
        Ok(self.pack(lanes, result))
    }
}
