//! Encodes the [steps](Step) of operations on floats. A float is a bit-vector, so that it keeps a NaN's payload.

mod bits;
mod sketch;
#[cfg(test)]
mod tests;
mod theory;

use bits::{Float, makes_nan, nan_from};
use phizz_ir::{Flags, FloatConversion, FloatKind, FloatOp, Op, Operation, Type};
use theory::Theory;
use z3::ast::{Ast, BV, Bool};

use super::{apply, bit, number};
use crate::connectives::all_of;
use crate::edit::floats::{Doubt, Freedom, Step, is_arithmetic, plain_nan};
use crate::edit::term::{Kind, Term, Terms};

/// How a query takes the arithmetic that rounds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::edit) enum Rounding {
    /// As [uninterpreted](sketch). What follows then also follows exactly, but a model may be spurious.
    Sketched,
    Exact,
}

pub(super) struct Floats {
    /// This is `None` in a sketch.
    theory: Option<Theory>,
}

/// The bits of a step's result, and whether the step makes it poison.
type Outcome = (BV, Bool);

impl Floats {
    pub(super) fn new(rounding: Rounding) -> Floats {
        Floats { theory: (rounding == Rounding::Exact).then(Theory::default) }
    }

    /// Encodes `step` on `args`, of which the first has the type `from`.
    pub(super) fn encode(&mut self, step: Step, from: Type, to: Type, args: &[&BV]) -> Outcome {
        let never = || Bool::from_bool(false);
        let Some(kind) = from.float_kind() else { return self.of_integer(step, to, args[0]) };
        let floats = Vec::from_iter(args.iter().map(|&bits| Float { kind, bits: bits.clone() }));
        let (first, last) = (&floats[0], &floats[floats.len() - 1]);
        let anything =
            |aspect: &str, width| apply(format!("{step:?}.{from}.{to}.{aspect}"), args, width);
        let (bits, is_poison) = match step {
            Step::Exact(Operation { op: Op::FloatClass, .. }) => {
                (bit(&first.is_in(args[1])), never())
            }
            Step::Exact(Operation { op: Op::Float(op), .. }) if op.is_bitwise() => {
                return (with_sign(op, first, last), never());
            }
            Step::Exact(operation) => self.exact(operation, to, &floats),
            Step::Lax(op) => {
                let (strict, _) = self.exact(Op::Float(op).into(), to, &floats);
                let other = first.bits.bvxor(&last.bits).bvxor(&strict);
                let number = (first.is_zero() & last.is_zero()).ite(&other, &strict);
                let signals = first.is_signalling() | last.is_signalling();
                (signals.ite(&nan_from(&floats, kind), &number), never())
            }
            Step::Rewritten(_) => (anything("result", to.width()), never()),
            Step::Flushed { keeps_sign } => {
                let zero = if keeps_sign { first.sign() } else { first.constant(0) };
                (first.is_subnormal().ite(&zero, &first.bits), never())
            }
            Step::Excluding(classes) => {
                (first.bits.clone(), first.is_in(&number(classes.bits().into(), 16)))
            }
            Step::Choice(freedom) => return (chosen(freedom, &floats), never()),
        };
        if kind != FloatKind::F80 {
            return (bits, is_poison);
        }
        // Nothing is known of what becomes of an improper `f80`.
        let floats = floats.iter().filter(|float| float.bits.get_size() == kind.width());
        let is_proper = all_of(&Vec::from_iter(floats.map(Float::is_proper)));
        let may_break = Bool::from_bool(step.may_give_poison()) & anything("poison", 1).eq(1);
        (
            is_proper.ite(&bits, &anything("improper", to.width())),
            is_proper.ite(&is_poison, &may_break),
        )
    }

    fn of_integer(&mut self, step: Step, to: Type, bits: &BV) -> Outcome {
        let (Step::Exact(Operation { op, flags }), Some(kind)) = (step, to.float_kind()) else {
            unreachable!("only a conversion takes an integer");
        };
        let is_signed = op == Op::FloatConvert(FloatConversion::FromSigned);
        let result = match &mut self.theory {
            Some(theory) => theory.rounded_integer(bits, is_signed, kind),
            None => {
                let extra = 1 + u32::from(Type::MAX_WIDTH) - bits.get_size();
                let wide = if is_signed { bits.sign_ext(extra) } else { bits.zero_ext(extra) };
                sketch::some_number(&format!("integer.{to}"), kind, &[&wide])
            }
        };
        (result, Bool::from_bool(flags.contains(Flags::NNEG)) & bits.bvslt(0))
    }

    fn exact(&mut self, Operation { op, flags }: Operation, to: Type, floats: &[Float]) -> Outcome {
        let (first, never) = (&floats[0], Bool::from_bool(false));
        let (result, is_nan, kind) = match (op, to.float_kind()) {
            (Op::FloatCompare(cond), _) => return (bit(&first.compare(cond, &floats[1])), never),
            (_, None) => {
                let is_signed = op == Op::FloatConvert(FloatConversion::ToSigned);
                let (held, fits) = first.truncated(to.width(), is_signed);
                return (held, Bool::from_bool(flags.contains(Flags::BOUNDED)) & !fits);
            }
            (Op::Float(op), Some(kind)) => {
                (self.arithmetic(op, floats), makes_nan(op, floats), kind)
            }
            (_, Some(kind)) => (self.resized(first, kind), first.is_nan(), kind),
        };
        (is_nan.ite(&nan_from(floats, kind), &result), never)
    }

    fn arithmetic(&mut self, op: FloatOp, floats: &[Float]) -> BV {
        match &mut self.theory {
            _ if op == FloatOp::Canonicalize => floats[0].bits.clone(),
            _ if !rounds(Op::Float(op)) => floats[0].extreme(op, &floats[1]),
            Some(theory) => theory.arithmetic(op, floats),
            None => sketch::arithmetic(op, floats),
        }
    }

    fn resized(&mut self, float: &Float, to: FloatKind) -> BV {
        match &mut self.theory {
            Some(theory) => theory.resized(float, to),
            None => sketch::resized(float, to),
        }
    }
}

fn with_sign(op: FloatOp, a: &Float, b: &Float) -> BV {
    match op {
        FloatOp::Neg => a.negated().bits,
        FloatOp::Abs => a.magnitude(),
        _ => a.magnitude().bvor(b.sign()),
    }
}

fn chosen(freedom: Freedom, args: &[Float]) -> BV {
    let (plain, wish) = (&args[0], &args[args.len() - 1]);
    let is_given = |doubt: Option<Doubt>| {
        doubt.map_or(Bool::from_bool(true), |doubt| Bool::new_const(format!("{doubt:?}")))
    };
    match freedom {
        Freedom::Nan { may_signal } => {
            let may_signal = Bool::from_bool(may_signal) & plain.is_signalling();
            let is_allowed =
                wish.is_nan() & wish.is_proper() & (may_signal | !wish.is_signalling());
            let nan = is_allowed.ite(&wish.bits, &plain.constant(plain.kind.nan()));
            (plain.is_nan() & plain.is_proper()).ite(&nan, &plain.bits)
        }
        Freedom::Zero(doubt) => {
            (is_given(doubt) & plain.is_zero() & wish.is_zero()).ite(&wish.bits, &plain.bits)
        }
        Freedom::Other(doubt) => {
            let other = &args[1];
            let is_wished = other.bits.eq(&wish.bits) | other.is_nan() & wish.is_nan();
            (is_given(doubt) & is_wished).ite(&other.bits, &plain.bits)
        }
    }
}

/// Whether `holds` is true for some values of the open `choices`, each with the type of its float.
///
/// Solvers are slow at "there is", so only three guesses are tried. In two of them each choice wishes for the
/// edit's `result`, with either sign. In the last it wishes for a signalling NaN, which changes the least.
pub(super) fn for_some_wish(holds: &Bool, choices: &[(BV, Type)], result: &BV) -> Bool {
    if choices.is_empty() {
        return holds.clone();
    }
    let guess = |sign: Option<bool>| {
        let wish = |(_, ty): &(BV, Type)| {
            let kind = ty.float_kind().expect("a wish is a float");
            match sign.filter(|_| kind.width() == result.get_size()) {
                Some(false) => result.clone(),
                Some(true) => Float { kind, bits: result.clone() }.negated().bits,
                None => number(plain_nan(kind, true), kind.width()),
            }
        };
        let wishes = Vec::from_iter(choices.iter().map(wish));
        holds.substitute(&Vec::from_iter(choices.iter().map(|(choice, _)| choice).zip(&wishes)))
    };
    Bool::or(&[Some(false), Some(true), None].map(guess))
}

/// Whether a sketch takes `op` as uninterpreted.
fn rounds(op: Op) -> bool {
    use FloatConversion::{ToSigned, ToUnsigned};
    use FloatOp::*;
    is_arithmetic(op)
        && !matches!(
            op,
            Op::Float(Minimum | Maximum | MinimumNum | MaximumNum | Canonicalize)
                | Op::FloatConvert(ToSigned | ToUnsigned)
                | Op::FloatCompare(_)
        )
}

/// Estimates what it costs to set up `term` in Z3's theory. That is zero if a sketch is exact.
pub(in crate::edit) fn cost_of_rounding(terms: &Terms, term: Term) -> u32 {
    let (Kind::Float(Step::Exact(Operation { op, .. })), Some(kind)) =
        (terms[term].kind, terms[term].ty.float_kind())
    else {
        return 0;
    };
    let (precision, width) = (kind.precision(), terms[terms[term].args[0]].ty.width());
    match op {
        _ if !rounds(op) => 0,
        Op::Float(FloatOp::Div | FloatOp::Sqrt) => 100 * precision * precision,
        Op::Float(FloatOp::Mul | FloatOp::Fma) => 30 * precision * precision,
        _ => 200 * (precision + width),
    }
}
