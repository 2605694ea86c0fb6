//! Executes the operations on floats, whose results are not always one number.
//!
//! A run of an original joins every [allowed result](crate::freedom) into one value with chosen bits. A run
//! that makes choices picks one of them.

use phizz_ir::{
    Binary, Flags, FloatClasses, FloatConversion, FloatKind, FloatOp, Op, Semantics, Type,
};
use smallvec::SmallVec;

use super::Machine;
use crate::code::{Register, Step};
use crate::freedom::{Outcome, Rules, stand_ins};
use crate::unknown::{self, Val};
use crate::{Uncertainty, float};

impl<const TRACED: bool> Machine<'_, TRACED> {
    pub(super) fn float(&mut self, step: &Step, registers: [Register; 3]) -> Val {
        let values = registers.map(|register| *self.get(register));
        let operands = &values[..step.arity.into()];
        if step.is_plain_float && operands.iter().all(Val::is_known) {
            let bits =
                float::evaluate(step.op, step.ty, step.result_ty, values.map(|value| value.bits));
            if step.result_ty.float_kind().is_none_or(|kind| !kind.is(FloatClasses::NAN, bits)) {
                return Val::known(bits);
            }
        }
        self.open_float(step, operands)
    }

    /// `operands` of a `select` are just the value that it chose.
    pub(super) fn open_float(&mut self, step: &Step, operands: &[Val]) -> Val {
        let (rules, ty) = (self.rules(step), step.result_ty);
        let doubt = operands.iter().map(|value| value.uncertainty).max().unwrap_or_default();
        let (mut outcomes, mut is_loose) = (SmallVec::new(), false);
        let is_read = rules.each_reading(operands, |reading| {
            rules.outcomes(reading, operands.len(), &mut outcomes);
            is_loose |= rules.is_generous && rules.may_be_rewritten(reading);
        });
        if is_read.is_none() {
            return blindly(step, operands, doubt);
        }
        self.has_chosen |=
            !matches!(outcomes[..], [Outcome::Poison | Outcome::Bits { free: 0, .. }]);
        // Stand-ins do not show every open bit of a payload, and what only moves a float keeps them all.
        let kept = if rules.computes() || !ty.is_float() {
            0
        } else {
            operands[0].unknown & (ty.mask() / 2)
        };
        let joined = joined(ty, &outcomes, kept);
        self.has_passed_signal |= ty
            .float_kind()
            .is_some_and(|kind| joined.unknown & !kind.sign_bit() == kind.fraction_mask());
        match &mut self.choice {
            Some(choice) if doubt == Uncertainty::None => {
                match outcomes[choice.next(Type::I64) as u8 as usize % outcomes.len()] {
                    Outcome::Poison => Val::unknown(ty, Uncertainty::Poison),
                    Outcome::Bits { bits, .. } => Val::known(bits),
                }
            }
            _ if is_loose && joined.uncertainty != Uncertainty::Poison => {
                self.rewritten(step, operands, joined)
            }
            _ => joined,
        }
    }

    /// Whether `value` is a NaN whatever its unknown bits are.
    pub(super) fn is_nan(&self, kind: FloatKind, value: &Val) -> bool {
        let is_nan = |&bits: &u128| kind.is(FloatClasses::NAN, bits);
        stand_ins(kind, value, self.has_passed_signal).is_some_and(|all| all.iter().all(is_nan))
    }

    fn rules(&self, step: &Step) -> Rules {
        let notes = &self.code.module.functions[self.frame.function].notes;
        let denormals =
            |ty: Type| ty.float_kind().map(|kind| notes.denormals_of(kind)).unwrap_or_default();
        Rules {
            operation: step.op.with(step.flags),
            from: step.ty,
            to: step.result_ty,
            denormals: [step.ty, step.result_ty].map(denormals),
            may_stay_signalling: self.code.module.semantics != Semantics::Cranelift,
            has_passed_signal: self.has_passed_signal,
            is_generous: self.choice.is_none(),
        }
    }

    /// The result of an operation that a compiler may rewrite. It may be any number, with one exception: small
    /// whole numbers add up to the same sum in any order, so long as no partial sum needs rounding.
    fn rewritten(&mut self, step: &Step, operands: &[Val], plain: Val) -> Val {
        let (ty, kind) = (step.result_ty, step.result_ty.float_kind().expect("it gives a float"));
        if matches!(step.op, Op::Float(FloatOp::Add | FloatOp::Sub))
            && let [Some(a), Some(b)] = [0, 1].map(|index| whole_magnitude(kind, &operands[index]))
        {
            // One operand is usually a sum that has been counted already, and the other a new term.
            self.summed = self.summed.max(a).max(b).saturating_add(a.min(b));
            if self.summed < 1 << (kind.precision() - 2) {
                let sign = if plain.bits & !kind.sign_bit() == 0 { kind.sign_bit() } else { 0 };
                return Val::partial(ty, plain.bits, plain.unknown | sign, Uncertainty::Chosen);
            }
        }
        self.is_loose = true;
        let may_break = step.flags.intersects(Flags::NNAN | Flags::NINF);
        Val::unknown(ty, if may_break { Uncertainty::Suspect } else { Uncertainty::Chosen })
    }
}

/// The size of `value`, if it is a whole number that is known but for its sign.
fn whole_magnitude(kind: FloatKind, value: &Val) -> Option<u128> {
    let (op, ty) = (Op::FloatConvert(FloatConversion::ToUnsigned), Type::Float(kind));
    let magnitude = [value.bits & !kind.sign_bit(); 3];
    let is_whole = value.unknown & !kind.sign_bit() == 0
        && float::fits(FloatConversion::ToUnsigned, ty, Type::I64, magnitude[0])
        && float::is_exact(op, ty, Type::I64, magnitude);
    is_whole.then(|| float::evaluate(op, ty, Type::I64, magnitude))
}

/// One value that stands for all of `outcomes`, and has the bits of `open` open too.
fn joined(ty: Type, outcomes: &[Outcome], mut open: u128) -> Val {
    let mut first = None;
    for outcome in outcomes {
        let &Outcome::Bits { bits, free } = outcome else {
            let uncertainty =
                if outcomes.len() == 1 { Uncertainty::Poison } else { Uncertainty::Suspect };
            return Val::unknown(ty, uncertainty);
        };
        open |= free | bits ^ *first.get_or_insert(bits);
    }
    // An infinity or a NaN must not look like a NaN that may signal.
    if let Some(kind) = ty.float_kind()
        && open & kind.quiet_bit() != 0
        && outcomes.iter().any(|outcome| matches!(outcome, &Outcome::Bits { bits, .. } if kind.is(FloatClasses::INFINITY, bits)))
    {
        open = ty.mask();
    }
    Val::partial(ty, first.unwrap_or_default(), open, Uncertainty::Chosen)
}

/// The result of an operation on operands of which too little is known to try them.
fn blindly(step: &Step, operands: &[Val], doubt: Uncertainty) -> Val {
    let ty = step.result_ty;
    // An improper `f80` is known, but what arithmetic makes of it is not.
    let vague = if doubt == Uncertainty::None { Uncertainty::Chosen } else { doubt };
    if matches!(vague, Uncertainty::Chosen | Uncertainty::Undef)
        && !step.flags.promises().is_empty()
    {
        return Val::unknown(ty, Uncertainty::Suspect);
    }
    let [sign, rest] = [!(ty.mask() / 2), ty.mask() / 2].map(|bits| Val::known(bits & ty.mask()));
    let combine = |op: Binary, a: &Val, b: &Val| unknown::binary(op, ty, a, b);
    let (a, magnitude) = (&operands[0], combine(Binary::And, &operands[0], &rest));
    let result = match step.op {
        Op::Select => *a,
        Op::Float(FloatOp::Neg) => combine(Binary::Xor, a, &sign),
        Op::Float(FloatOp::Abs) => magnitude,
        Op::Float(FloatOp::Copysign) => {
            combine(Binary::Or, &magnitude, &combine(Binary::And, &operands[1], &sign))
        }
        _ => return Val::unknown(ty, vague),
    };
    let may_flip = step.flags.contains(Flags::NSZ) && result.bits & rest.bits == 0;
    let flipped = if may_flip { sign.bits } else { 0 };
    Val::partial(ty, result.bits, result.unknown | flipped, result.uncertainty.max(vague))
}
