//! A planted bug that no rule can state, because the right side of a rule may not divide.

use phizz_ir::{Division, Function, Inst, Op, Unary, Value};

use super::{Pattern, Rewriter};
use crate::meter::allow;
use crate::plant::{Bug, planted};

/// Turns `-(x / C)` into `x / -C`. That is wrong only for MIN, which is its own negation.
pub(super) struct NegatedQuotient;

impl Pattern for NegatedQuotient {
    fn match_and_rewrite(&self, inst: Inst, rewriter: &mut Rewriter<'_>) -> bool {
        let (function, bug) = (&mut *rewriter.function, Bug::LeastDivisorNegated);
        if planted(bug)
            && let Some(((dividend, divisor), block)) =
                negated_division(function, inst).zip(function.block_of(inst))
            && allow(bug.info().name)
        {
            let ty = function.ty(dividend);
            let operands = [dividend, function.int(ty, divisor.wrapping_neg() & ty.mask())];
            let quotient = function.add_version(function.result(inst));
            function.append(block, Op::DivideUnchecked(Division::Sdiv), &operands, &[quotient]);
            rewriter.replace(inst, quotient);
            return true;
        }
        false
    }
}

/// The `x` and `C` of `-(x / C)`, unless dividing by `C` or by `-C` may trap.
fn negated_division(function: &Function, negation: Inst) -> Option<(Value, u128)> {
    let (Op::Unary(Unary::Neg), &[quotient]) = (function.op(negation), function.operands(negation))
    else {
        return None;
    };
    let division = function.definition(quotient)?;
    let (Op::Divide(Division::Sdiv) | Op::DivideUnchecked(Division::Sdiv), &[dividend, divisor]) =
        (function.op(division), function.data_operands(division))
    else {
        return None;
    };
    let bits = function.as_int(divisor)?;
    (bits > 1 && bits != function.ty(divisor).mask()).then_some((dividend, bits))
}
