//! Rewrites operations on floats with Bril's four kinds of arithmetic and its five comparisons.
//!
//! Bril does not keep the sign or the payload of a NaN, and nor do these rewrites.

use phizz_ir::{Binary, Builder, FloatCond, FloatConversion, FloatOp, Op, Type, Unary, Value};

/// Lowers one instruction by one step. Returns `None` if Bril has it, or if there is no rewrite.
pub(super) fn lower(code: &mut Builder, op: Op, [a, b]: [Value; 2], ty: Type) -> Option<Value> {
    use FloatCond::*;
    Some(match op {
        Op::FloatConvert(op) if code.ty(a) == Type::I1 => {
            let set = if op == FloatConversion::FromSigned { -1.0 } else { 1.0 };
            let [set, clear] = [set, 0.0].map(|number| code.float(ty, number));
            code.select(a, set, clear)
        }
        Op::FloatCompare(Oeq | Olt | Ole | Ogt | Oge) => return None,
        Op::FloatCompare(cond @ (One | Ord)) => {
            let below = code.float_compare(if cond == One { Olt } else { Ole }, a, b);
            let above = code.float_compare(Ogt, a, b);
            code.binary(Binary::Or, below, above)
        }
        Op::FloatCompare(cond) => {
            let fails = code.float_compare(cond.negated(), a, b);
            code.unary(Unary::Not, fails)
        }
        Op::Float(FloatOp::Neg) => {
            let minus_one = code.float(ty, -1.0);
            code.float_op(FloatOp::Mul, &[a, minus_one])
        }
        Op::Float(FloatOp::Abs) => {
            // Subtracting either zero from 0.0 gives 0.0.
            let zero = code.float(ty, 0.0);
            let is_positive = code.float_compare(Ogt, a, zero);
            let opposite = code.float_op(FloatOp::Sub, &[zero, a]);
            code.select(is_positive, a, opposite)
        }
        Op::Float(FloatOp::Maximum) => maximum(code, a, b),
        Op::Float(FloatOp::Minimum) => {
            let [a, b] = [a, b].map(|value| code.float_op(FloatOp::Neg, &[value]));
            let greater = maximum(code, a, b);
            code.float_op(FloatOp::Neg, &[greater])
        }
        _ => return None,
    })
}

fn maximum(code: &mut Builder, a: Value, b: Value) -> Value {
    // The sum is right where there is a NaN, and for two zeros.
    let (sum, zero) = (code.float_op(FloatOp::Add, &[a, b]), code.float(code.ty(a), 0.0));
    let is_first = code.float_compare(FloatCond::Oge, a, b);
    let is_second = code.float_compare(FloatCond::Olt, a, b);
    let [is_zero, is_too] = [a, b].map(|value| code.float_compare(FloatCond::Oeq, value, zero));
    let are_zeros = code.binary(Binary::And, is_zero, is_too);
    let unless_first = code.select(is_second, b, sum);
    let greater = code.select(is_first, a, unless_first);
    code.select(are_zeros, sum, greater)
}
