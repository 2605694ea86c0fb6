//! The rewrites of floats whose conditions a rule cannot state. They are tested, and proved edit by edit.

use phizz_ir::{FloatClasses, FloatConversion, FloatOp, Function, Inst, Op, Value};

use super::{EXACT_RECIPROCAL, EXACT_ROUND_TRIP, Pattern, Rewriter};
use crate::meter::allow;
use crate::optimize::fold_floats::{bits, number};
use crate::plant::{Bug, planted};

/// Turns a division by a power of two into a product. Both round the same real number.
pub(super) struct ExactReciprocal;

impl Pattern for ExactReciprocal {
    fn match_and_rewrite(&self, inst: Inst, rewriter: &mut Rewriter<'_>) -> bool {
        let function = &mut *rewriter.function;
        if let (Op::Float(FloatOp::Div), &[dividend, divisor]) =
            (function.op(inst), function.operands(inst))
            && let Some((factor, block)) =
                reciprocal(function, divisor).zip(function.block_of(inst))
            && allow(EXACT_RECIPROCAL)
        {
            let operands = [dividend, function.int(function.ty(divisor), factor)];
            let product = function.add_version(function.result(inst));
            function.append(block, Op::Float(FloatOp::Mul), &operands, &[product]);
            rewriter.replace(inst, product);
            return true;
        }
        false
    }
}

fn reciprocal(function: &Function, divisor: Value) -> Option<u128> {
    let (ty, divisor) = (function.ty(divisor), function.as_int(divisor)?);
    let (kind, reciprocal) = (ty.float_kind()?, bits(ty, 1.0 / number(ty, divisor)?)?);
    let is_exact = divisor & kind.fraction_mask() == 0 || planted(Bug::InexactReciprocal);
    let is_normal = |bits: u128| kind.is(FloatClasses::NORMAL, bits);
    (is_exact && is_normal(divisor) && is_normal(reciprocal)).then_some(reciprocal)
}

/// Drops the conversion of an integer to a float and back, if the float has room for all its bits.
pub(super) struct ExactRoundTrip;

impl Pattern for ExactRoundTrip {
    fn match_and_rewrite(&self, inst: Inst, rewriter: &mut Rewriter<'_>) -> bool {
        let integer = round_trip(rewriter.function, inst).filter(|_| allow(EXACT_ROUND_TRIP));
        integer.inspect(|&integer| rewriter.replace(inst, integer)).is_some()
    }
}

fn round_trip(function: &Function, back: Inst) -> Option<Value> {
    let conversion = match function.op(back) {
        Op::FloatConvert(FloatConversion::ToSigned) => FloatConversion::FromSigned,
        Op::FloatConvert(FloatConversion::ToUnsigned) => FloatConversion::FromUnsigned,
        _ => return None,
    };
    let float = function.operands(back)[0];
    let there =
        function.definition(float).filter(|&it| function.op(it) == Op::FloatConvert(conversion))?;
    let (integer, ty) = (function.operands(there)[0], function.ty(function.result(back)));
    let has_room = ty.width() <= function.ty(float).float_kind()?.precision();
    (function.ty(integer) == ty && (has_room || planted(Bug::LossyRoundTrip))).then_some(integer)
}
