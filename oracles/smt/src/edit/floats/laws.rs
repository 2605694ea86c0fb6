//! Recognizes the commonest edits of floats with no solver, by putting both sides in a normal form.
//!
//! ```text
//! x - -y       is the sum of x and y
//! -x / 4.0     is the negated product of x and 0.25
//! x * 1.0      is x
//! ```
//!
//! Two operations with one form give the same number, or both give a NaN. They also have the same operands, but
//! for signs and constants. So one may give a signalling NaN, unknown bits or poison just when the other may.

use phizz_ir::{
    FloatClasses, FloatCond, FloatConversion, FloatKind, FloatOp, Op, Operation, Semantics, Unary,
};

use super::{Freedom, Step};
use crate::edit::term::{Certainty, Kind, Term, Terms};

/// An operand, with its negations taken off.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Signed {
    size: Size,
    is_negated: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Size {
    Term(Term),
    /// The bits of a constant, without its sign.
    Constant(u128),
}

#[derive(PartialEq)]
enum Form {
    Operand(Signed),
    Sum([Signed; 2]),
    /// The sign of the whole is that of the second operand.
    Product(Size, Signed),
    Quotient(Size, Signed),
    Comparison(FloatCond, Size, Signed),
    Other(Op, Vec<Signed>),
}

/// Whether `goal`, a `Refines` or an `Attains`, holds by one of the laws.
pub(in crate::edit) fn is_lawful(goal: Term, terms: &Terms) -> bool {
    let (Kind::Refines | Kind::Attains, &[old, new, ref open @ ..]) =
        (terms[goal].kind, &terms[goal].args[..])
    else {
        return false;
    };
    let [ours, theirs] = [Some(open), None].map(|waived| Reader { terms, waived });
    match ours.nan_choice(old) {
        Some((core, may_signal, wish)) if open.contains(&wish) => {
            let form = ours.form(core);
            let is_same_operation = |(their_core, signals, _): (Term, bool, Term)| {
                let is_same_form = || form.is_some() && theirs.form(their_core) == form;
                may_signal >= signals && (ours.bare(core) == their_core || is_same_form())
            };
            may_signal && form == Some(Form::Operand(theirs.signed(new)))
                || theirs.nan_choice(new).is_some_and(is_same_operation)
        }
        _ if terms[old].ty.is_float() => chosen_arm(old, terms) == Some(new),
        _ => ours.form(old).is_some_and(|form| {
            form == Form::Operand(theirs.signed(new)) || Some(form) == theirs.form(new)
        }),
    }
}

/// What `term` selects, if that is plain. The solver would be shown all the arithmetic of the other arm.
fn chosen_arm(term: Term, terms: &Terms) -> Option<Term> {
    let (Kind::Pure(Op::Select, _), &[condition, then, otherwise]) =
        (terms[term].kind, &terms[term].args[..])
    else {
        return None;
    };
    Some(if then == otherwise || terms.constant(condition)? == 1 { then } else { otherwise })
}

struct Reader<'a> {
    terms: &'a Terms,
    /// For the original, its open choices. It need not use those freedoms, or the poison of its promises.
    waived: Option<&'a [Term]>,
}

impl Reader<'_> {
    /// If `term` chooses a NaN: what it does that for, whether the NaN may be signalling, and the wish.
    fn nan_choice(&self, term: Term) -> Option<(Term, bool, Term)> {
        match (self.terms[term].kind, &self.terms[term].args[..]) {
            (Kind::Float(Step::Choice(Freedom::Nan { may_signal })), &[core, wish]) => {
                Some((core, may_signal, wish))
            }
            _ => None,
        }
    }

    fn is_waived(&self, wish: Term) -> bool {
        self.waived.is_some_and(|open| open.contains(&wish))
    }

    /// `term`, without the steps that are waived.
    fn bare(&self, mut term: Term) -> Term {
        loop {
            term = match (self.terms[term].kind, &self.terms[term].args[..]) {
                (Kind::Float(Step::Excluding(_)), &[inner]) if self.waived.is_some() => inner,
                (
                    Kind::Float(Step::Choice(Freedom::Zero(_) | Freedom::Other(_))),
                    &[inner, .., wish],
                ) if self.is_waived(wish) => inner,
                _ => return term,
            }
        }
    }

    fn exact(&self, term: Term) -> Option<(Operation, &[Term])> {
        let node = &self.terms[self.bare(term)];
        let Kind::Float(Step::Exact(operation)) = node.kind else { return None };
        Some((operation, &node.args))
    }

    fn signed(&self, mut term: Term) -> Signed {
        let mut is_negated = false;
        while let Some((Operation { op: Op::Float(FloatOp::Neg), .. }, &[inner])) = self.exact(term)
        {
            (term, is_negated) = (inner, !is_negated);
        }
        term = self.bare(term);
        match self.terms[term].ty.float_kind().zip(self.terms.constant(term)) {
            Some((kind, bits)) => Signed {
                size: Size::Constant(bits & !kind.sign_bit()),
                is_negated: is_negated ^ (bits & kind.sign_bit() != 0),
            },
            None => Signed { size: Size::Term(term), is_negated },
        }
    }

    /// Whether two uses of `operand` are sure to see one value.
    fn is_steady(&self, operand: Signed) -> bool {
        !matches!(operand.size, Size::Term(term)
            if self.terms.semantics == Semantics::Llvm && self.terms.certainty(term) == Certainty::Any)
    }

    fn form(&self, term: Term) -> Option<Form> {
        if let (Kind::Pure(Op::Unary(Unary::Not), _), &[test]) =
            (self.terms[term].kind, &self.terms[term].args[..])
        {
            let Form::Comparison(cond, a, b) = self.exact(test).and_then(|_| self.form(test))?
            else {
                return None;
            };
            return Some(Form::Comparison(cond.negated(), a, b));
        }
        let (Operation { op, .. }, args) = self.exact(term)?;
        // No law holds of an improper `f80`.
        let kind = self.terms[args[0]].ty.float_kind().filter(|&kind| kind != FloatKind::F80)?;
        if let Some(source) = self.undone(op, term, args[0]) {
            return Some(Form::Operand(self.signed(source)));
        }
        let operands = Vec::from_iter(args.iter().map(|&arg| self.signed(arg)));
        Some(match (op, &operands[..]) {
            (Op::Float(FloatOp::Add), &[a, b]) => self.sum(kind, a, b),
            (Op::Float(FloatOp::Sub), &[a, b]) => self.sum(kind, a, b.negated_if(true)),
            (Op::Float(FloatOp::Mul), &[a, b]) => product(kind, a, b),
            (Op::Float(FloatOp::Div), &[a, b]) => match reciprocal(kind, b) {
                Some(factor) => product(kind, a, factor),
                None => Form::Quotient(a.size, b.negated_if(a.is_negated)),
            },
            (Op::Float(FloatOp::Minimum | FloatOp::Maximum), &[a, b])
                if a == b && self.is_steady(a) =>
            {
                Form::Operand(a)
            }
            (Op::Float(FloatOp::Minimum | FloatOp::Maximum), &[a, b]) => {
                Form::Other(op, vec![a.min(b), a.max(b)])
            }
            (Op::Float(_), _) => Form::Other(op, operands),
            (Op::FloatCompare(cond), &[a, b]) => {
                let cond = if (a > b) != a.min(b).is_negated { cond.swapped() } else { cond };
                let (a, b) = (a.min(b), a.max(b));
                Form::Comparison(cond, a.size, b.negated_if(a.is_negated))
            }
            _ => return None,
        })
    }

    /// What `back`, an `op` of `there`, gives back, if it undoes a conversion that loses nothing.
    fn undone(&self, op: Op, back: Term, there: Term) -> Option<Term> {
        use FloatConversion::*;
        let (conversion, inner) = match op {
            Op::FloatConvert(ToSigned) => (FromSigned, there),
            Op::FloatConvert(ToUnsigned) => (FromUnsigned, there),
            Op::FloatConvert(Narrow) => match self.nan_choice(self.bare(there))? {
                (core, true, wish) if self.is_waived(wish) => (Extend, core),
                _ => return None,
            },
            _ => return None,
        };
        let (operation, &[source]) = self.exact(inner)? else { return None };
        let (ty, wide) = (self.terms[source].ty, self.terms[there].ty.float_kind()?);
        let has_room = ty.float_kind().map_or(ty.width() <= wide.precision(), |kind| {
            kind != FloatKind::F80
                && kind.precision() <= wide.precision()
                && kind.exponent_width() <= wide.exponent_width()
        });
        // The edit's conversion would spread an unknown bit.
        let is_undone = operation.op == Op::FloatConvert(conversion) && self.waived.is_some();
        (is_undone && has_room && ty == self.terms[back].ty).then_some(source)
    }

    fn sum(&self, kind: FloatKind, a: Signed, b: Signed) -> Form {
        let (low, high) = (a.min(b), a.max(b));
        match high {
            Signed { size: Size::Constant(0), is_negated: true } => Form::Operand(low),
            _ if a == b && self.is_steady(a) => product(
                kind,
                a,
                Signed { size: Size::Constant(kind.nearest(2.0)), is_negated: false },
            ),
            _ => Form::Sum([low, high]),
        }
    }
}

impl Signed {
    fn negated_if(self, condition: bool) -> Signed {
        Signed { is_negated: self.is_negated ^ condition, ..self }
    }
}

fn product(kind: FloatKind, a: Signed, b: Signed) -> Form {
    let (low, high) = (a.min(b), a.max(b));
    if high.size == Size::Constant(kind.nearest(1.0)) {
        return Form::Operand(low.negated_if(high.is_negated));
    }
    Form::Product(low.size, high.negated_if(low.is_negated))
}

/// The reciprocal of a power of two, if both are normal. Its exponent is the opposite one.
fn reciprocal(kind: FloatKind, divisor: Signed) -> Option<Signed> {
    let Size::Constant(bits) = divisor.size else { return None };
    let reciprocal = (2 * kind.nearest(1.0)).checked_sub(bits)?;
    let are_normal = [bits, reciprocal].iter().all(|&bits| kind.is(FloatClasses::NORMAL, bits));
    (bits & kind.fraction_mask() == 0 && are_normal)
        .then_some(Signed { size: Size::Constant(reciprocal), ..divisor })
}
