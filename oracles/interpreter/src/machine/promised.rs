//! Evaluates the operations that can go wrong: divisions, and those that make promises.

use phizz_ir::{Binary, Derived, Division, Flags, Op, TrapKind, Type};

use super::Machine;
use crate::code::{Register, Step};
use crate::unknown::{self, Val};
use crate::{Stop, Uncertainty, arithmetic, derived};

impl<const TRACED: bool> Machine<'_, TRACED> {
    pub(super) fn derived(
        &self,
        op: Derived,
        step: &Step,
        operands: [Register; 3],
    ) -> Result<Val, Stop> {
        let values = [0, 1, 2].map(|index| self.get(operands[index.min(step.arity - 1) as usize]));
        match (op, values[0].uncertainty) {
            (Derived::Noundef, Uncertainty::None | Uncertainty::Chosen) => Ok(*values[0]),
            (Derived::Noundef, uncertainty) => {
                Err(Stop::Unknown("has {} where a known value is required", uncertainty))
            }
            _ => Ok(unknown::derived(op, step.ty, step.result_ty, values)),
        }
    }

    pub(super) fn flagged(&mut self, step: &Step, operands: [Register; 3]) -> Result<Val, Stop> {
        Ok(match step.op {
            Op::Float(_) | Op::FloatCompare(_) | Op::FloatConvert(_) => self.float(step, operands),
            Op::Select => {
                let [condition, then, otherwise] = operands.map(|register| self.get(register));
                self.open_float(step, &[unknown::select(step.ty, condition, then, otherwise)])
            }
            _ => self.promised(step, operands)?,
        })
    }

    /// Evaluates an operation with promises, and gives poison if one is broken. Unset bits get the
    /// benefit of the doubt. Chosen bits or `undef` may break a promise, so they give `Suspect`.
    fn promised(&self, step: &Step, operands: [Register; 3]) -> Result<Val, Stop> {
        let (a, b) = (self.get(operands[0]), self.get(operands[1]));
        let (result, b) = match step.op {
            Op::Binary(op) => (unknown::binary(op, step.ty, a, b), b),
            Op::DivideUnchecked(op) => (divide(op, step.ty, a, b).map_err(unchecked)?, b),
            Op::PtrAdd => (Val { tag: a.tag, ..unknown::binary(Binary::Add, Type::Ptr, a, b) }, b),
            Op::Unary(op) => (unknown::unary(op, step.ty, a), a),
            Op::Convert(op) => (unknown::convert(op, step.ty, step.result_ty, a), a),
            Op::Derived(op) => (self.derived(op, step, operands)?, a),
            other => unreachable!("`{}` makes no promises", other.name()),
        };
        let mut uncertainty = Uncertainty::None;
        for promise in step.flags {
            let concerned = if promise == Flags::BOUNDED {
                b.uncertainty
            } else {
                a.uncertainty.max(b.uncertainty)
            };
            // `None` means that the promise is kept under some choices and not under others.
            let is_kept = match (promise, concerned) {
                (Flags::DISJOINT, _) if (a.bits | a.unknown) & (b.bits | b.unknown) == 0 => {
                    Some(true)
                }
                (Flags::INBOUNDS, Uncertainty::None) => {
                    let stays = self.memory.stays_in_bounds(a.bits as u64, b.bits as i64);
                    stays.or((!self.is_llvm).then_some(true))
                }
                (_, Uncertainty::None) => Some(derived::keeps(
                    step.op,
                    promise,
                    step.ty,
                    step.result_ty,
                    [a.bits, b.bits],
                )),
                (_, Uncertainty::Chosen | Uncertainty::Undef) => {
                    keeps_at_extremes(step.op, promise, step.ty, [a, b]).then_some(true)
                }
                _ => Some(true),
            };
            uncertainty = uncertainty.max(match is_kept {
                Some(true) => Uncertainty::None,
                Some(false) => Uncertainty::Poison,
                None => Uncertainty::Suspect,
            });
        }
        Ok(if uncertainty == Uncertainty::None {
            result
        } else {
            Val {
                tag: result.tag,
                ..Val::unknown(step.result_ty, uncertainty.max(result.uncertainty))
            }
        })
    }
}

/// Whether a sum, a difference or a product cannot wrap, since it does not for the least and the greatest
/// values that its operands may have.
fn keeps_at_extremes(op: Op, promise: Flags, ty: Type, [a, b]: [&Val; 2]) -> bool {
    let sign = u128::from(promise == Flags::NSW) << (ty.width() - 1);
    let extremes = |value: &Val| <[u128; 2]>::from(value.ends(sign)).map(|end| end ^ sign);
    let keeps =
        |a: u128| extremes(b).into_iter().all(|b| derived::keeps(op, promise, ty, ty, [a, b]));
    matches!(op, Op::Binary(Binary::Add | Binary::Sub | Binary::Mul))
        && extremes(a).into_iter().all(keeps)
}

pub(super) fn divide(op: Division, ty: Type, dividend: &Val, divisor: &Val) -> Result<Val, Stop> {
    let divisor = divisor.require("divides by {}")?;
    if op.is_signed() && divisor == ty.mask() {
        dividend.require("divides {}, which may be MIN, by -1")?;
    }
    let quotient = arithmetic::divide(op, ty, dividend.bits, divisor).map_err(Stop::Trap)?;
    Ok(if dividend.is_known() {
        Val::known(quotient)
    } else {
        Val::unknown(ty, dividend.uncertainty)
    })
}

pub(super) fn unchecked(stop: Stop) -> Stop {
    match stop {
        Stop::Trap(TrapKind::DivideByZero) => Stop::Undefined("divides by zero with no check"),
        Stop::Trap(_) => Stop::Undefined("divides MIN by -1 with no check"),
        other => other,
    }
}
