//! Rewrites the derived operations on floats as sequences of basic ones.
//!
//! Where an operation allows several results, its expansion gives one of them.

use crate::{Binary, Builder, Cond, FloatCond, FloatOp, Type, Value};

impl Builder {
    pub(crate) fn expand_float(&mut self, op: FloatOp, operands: &[Value]) -> Value {
        let (a, ty) = (operands[0], self.ty(operands[0]));
        match op {
            FloatOp::MulAdd => {
                let product = self.float_op(FloatOp::Mul, &operands[..2]);
                self.float_op(FloatOp::Add, &[product, operands[2]])
            }
            FloatOp::Canonicalize => {
                let kind = ty.float_kind().expect("it is verified");
                let nan = self.function.int(ty, kind.nan());
                self.unless_nan(a, nan, a)
            }
            FloatOp::MinNum | FloatOp::MinimumNum => {
                self.pass_over_nans(FloatOp::Minimum, operands)
            }
            FloatOp::MaxNum | FloatOp::MaximumNum => {
                self.pass_over_nans(FloatOp::Maximum, operands)
            }
            FloatOp::Round => self.round_ties_away(a),
            _ => self.float_op(op, operands),
        }
    }

    /// Gives `otherwise`, unless `tested` is a NaN.
    fn unless_nan(&mut self, tested: Value, if_nan: Value, otherwise: Value) -> Value {
        let is_nan = self.float_compare(FloatCond::Uno, tested, tested);
        self.select(is_nan, if_nan, otherwise)
    }

    fn pass_over_nans(&mut self, op: FloatOp, operands: &[Value]) -> Value {
        let (a, b) = (operands[0], operands[1]);
        let numbers = [self.unless_nan(a, b, a), self.unless_nan(b, a, b)];
        self.float_op(op, &numbers)
    }

    fn round_ties_away(&mut self, value: Value) -> Value {
        let [half, one] = [0.5, 1.0].map(|number| self.float(self.ty(value), number));
        let whole = self.float_op(FloatOp::Trunc, &[value]);
        let rest = self.float_op(FloatOp::Sub, &[value, whole]);
        let distance = self.float_op(FloatOp::Abs, &[rest]);
        let step = self.float_op(FloatOp::Copysign, &[one, value]);
        let further = self.float_op(FloatOp::Add, &[whole, step]);
        let is_far = self.float_compare(FloatCond::Oge, distance, half);
        self.select(is_far, further, whole)
    }

    /// Tests whether `value` is in `classes`, by working out the number of its class from its bits.
    pub(crate) fn classify(&mut self, value: Value, classes: Value) -> Value {
        let (ty, index_type) = (self.ty(value), self.ty(classes));
        let kind = ty.float_kind().expect("it is verified");
        let bits = self.bitcast(value, ty.as_bits());
        let magnitude = self.binary_with(Binary::And, bits, (kind.sign_bit() - 1) as i128);
        let is_negative = self.compare_with(Cond::Slt, bits, 0);
        // Each row has the least magnitude of a class, and its number if it is negative and if not.
        let rows: [(u128, [i128; 2]); 4] =
            [(0, [5, 6]), (1, [4, 7]), (kind.least_normal(), [3, 8]), (kind.infinity(), [2, 9])];
        let mut index = self.int(index_type, 0);
        for (least, numbers) in rows {
            let [if_negative, otherwise] = numbers.map(|number| self.int(index_type, number));
            let own = self.select(is_negative, if_negative, otherwise);
            let is_reached = self.compare_with(Cond::Uge, magnitude, least as i128);
            index = self.select(is_reached, own, index);
        }
        let [signalling, quiet] = [0, 1].map(|number| self.int(index_type, number));
        let [of_number, of_signalling, of_quiet] = [index, signalling, quiet].map(|index| {
            let lowered = self.binary(Binary::Lshr, classes, index);
            self.resize(lowered, ty.with_lane(Type::I1), false)
        });
        // A NaN is tested apart, so that the answer stays known when its sign and payload are not.
        let quiet_bit = self.binary_with(Binary::And, bits, kind.quiet_bit() as i128);
        let is_quiet = self.compare_with(Cond::Ne, quiet_bit, 0);
        let of_nan = self.select(is_quiet, of_quiet, of_signalling);
        let is_nan = self.float_compare(FloatCond::Uno, value, value);
        self.select(is_nan, of_nan, of_number)
    }
}
