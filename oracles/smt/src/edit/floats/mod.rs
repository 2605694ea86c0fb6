//! Represents an operation on floats as a few steps, each of which is a term.
//!
//! At the core is IEEE 754's operation, which has one result. Each freedom that the operation has is a step
//! of its own, with a variable that says what was chosen:
//!
//! ```text
//! fadd a, b         nan(fadd(a, b), c)
//! fmul.nnan a, b    nan(excluding(fmul(excluding(a), excluding(b))), c)
//! ```
//!
//! Each time that the edit runs an operation it gets new variables, and a proof covers all their values. The
//! original [chooses](choices) so as to match.

mod choices;
mod expand;
mod laws;
mod wishes;

pub(super) use choices::{OpenChoices, attainment};
pub(super) use expand::{is_on_floats, operate};
pub(super) use laws::is_lawful;
use phizz_interpreter::float;
use phizz_ir::{Flags, FloatClasses, FloatConversion, FloatKind, FloatOp, Op, Operation, Type};
pub(super) use wishes::{Namesakes, Wishes};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Step {
    /// An operation with one result. A NaN that it makes is [`plain_nan`]. Only a conversion has flags.
    Exact(Operation),
    /// `minimumnum` or `maximumnum`, but with a NaN for a signalling operand, and the other of two zeros.
    Lax(FloatOp),
    /// Whatever this flag lets a compiler make of the operation. Nothing is known of it.
    Rewritten(Operation),
    /// The argument, with a zero in place of a subnormal number.
    Flushed { keeps_sign: bool },
    /// The argument, or poison if it is in one of the classes.
    Excluding(FloatClasses),
    /// The last argument is the result that is wished for. If that is not allowed, the result is the first.
    Choice(Freedom),
}

/// Which results a [`Step::Choice`] allows. One with a [`Doubt`] may turn out to allow only the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Freedom {
    /// Any quiet NaN for a NaN, and with `may_signal` any NaN at all for a signalling one.
    Nan { may_signal: bool },
    /// Either zero for a zero.
    Zero(Option<Doubt>),
    /// The second argument.
    Other(Option<Doubt>),
}

/// A freedom that only some readings of the rules give. A proof must hold with it and without it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Doubt {
    /// `nsz` frees the sign of a result, and of the operands of a minimum or a maximum.
    SignOfZero,
    /// `minnum` and `maxnum` may be [lax](Step::Lax).
    LaxMinimum,
    /// An operand need not be flushed as the denormal mode says, and a dynamic mode may flush.
    Flushing,
}

/// The NaN of a [`Step::Exact`]. It is signalling if an operand is, so that a later step can tell.
pub(super) fn plain_nan(kind: FloatKind, is_signalling: bool) -> u128 {
    if is_signalling { kind.infinity() | 1 } else { kind.nan() }
}

/// Whether `op` treats its operands as numbers, and so may flush them and change a NaN.
pub(super) fn is_arithmetic(op: Op) -> bool {
    match op {
        Op::Float(op) => !op.is_bitwise(),
        _ => matches!(op, Op::FloatCompare(_) | Op::FloatConvert(_)),
    }
}

impl Step {
    /// Those of `args` that are values of the program, and not a wish.
    pub(super) fn operands<T>(self, args: &[T]) -> &[T] {
        &args[..args.len() - usize::from(matches!(self, Step::Choice(_)))]
    }

    pub(super) fn may_give_poison(self) -> bool {
        match self {
            Step::Exact(operation) => !operation.flags.is_empty(),
            _ => matches!(self, Step::Excluding(_)),
        }
    }

    /// Whether the step, with a result of type `to`, is never the last of an operation.
    pub(super) fn is_inner(self, from: Type, to: Type) -> bool {
        match self {
            Step::Exact(Operation { op, .. }) => {
                is_arithmetic(op) && from.is_float() && to.is_float()
            }
            Step::Choice(freedom) => matches!(freedom, Freedom::Zero(None) | Freedom::Other(_)),
            _ => true,
        }
    }

    /// The result on known [operands](Step::operands), if there is just one and it is not poison.
    pub(super) fn only_result(self, from: Type, to: Type, operands: &[u128]) -> Option<u128> {
        let is = |classes| from.float_kind().is_some_and(|kind| kind.is(classes, operands[0]));
        let is_free = match self {
            Step::Choice(Freedom::Nan { .. }) => is(FloatClasses::NAN),
            Step::Choice(Freedom::Zero(_)) => is(FloatClasses::ZERO),
            Step::Choice(Freedom::Other(_)) => operands[0] != operands[1],
            _ => matches!(self, Step::Rewritten(_)),
        };
        self.some_result(from, to, operands).filter(|_| !is_free)
    }

    /// One of the results on known [operands](Step::operands), unless it is poison or cannot be told.
    pub(super) fn some_result(self, from: Type, to: Type, operands: &[u128]) -> Option<u128> {
        let (kind, first) = (from.float_kind().or(to.float_kind())?, operands[0]);
        match self {
            Step::Exact(operation) | Step::Rewritten(operation) => {
                exact(operation, from, to, operands)
            }
            Step::Lax(op) => {
                let (strict, both) =
                    (exact(Op::Float(op).into(), from, to, operands)?, first | operands[1]);
                Some(match operands.iter().any(|&it| kind.is(FloatClasses::SIGNALLING_NAN, it)) {
                    true => plain_nan(kind, true),
                    false if kind.is(FloatClasses::ZERO, both) => first ^ operands[1] ^ strict,
                    false => strict,
                })
            }
            _ if !kind.is_proper(first) => None,
            Step::Flushed { keeps_sign } if kind.is(FloatClasses::SUBNORMAL, first) => {
                Some(if keeps_sign { first & kind.sign_bit() } else { 0 })
            }
            Step::Excluding(classes) if kind.is(classes, first) => None,
            _ => Some(first),
        }
    }
}

fn exact(Operation { op, flags }: Operation, from: Type, to: Type, given: &[u128]) -> Option<u128> {
    let floats = if op == Op::FloatClass { &given[..1] } else { given };
    let any = |test: fn(FloatKind, u128) -> bool| {
        from.float_kind().is_some_and(|kind| floats.iter().any(|&bits| test(kind, bits)))
    };
    let is_broken = match op {
        Op::FloatConvert(op) if flags.contains(Flags::BOUNDED) => {
            !float::fits(op, from, to, given[0])
        }
        Op::FloatConvert(FloatConversion::FromUnsigned) if flags.contains(Flags::NNEG) => {
            given[0] > from.mask() / 2
        }
        _ => false,
    };
    if is_broken || any(|kind, bits| !kind.is_proper(bits)) {
        return None;
    }
    let bits = float::evaluate(op, from, to, [0, 1, 2].map(|at| *given.get(at).unwrap_or(&0)));
    Some(match to.float_kind() {
        Some(kind) if is_arithmetic(op) && kind.is(FloatClasses::NAN, bits) => {
            plain_nan(kind, any(|kind, bits| kind.is(FloatClasses::SIGNALLING_NAN, bits)))
        }
        _ => bits,
    })
}
