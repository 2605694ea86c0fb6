//! Puts sums and products in a normal form, in which reordering and distributing them makes no difference.
//!
//! The integers of one width are a ring, so two terms with the same polynomial have the same bits.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use phizz_ir::{Binary, Derived, Division, Flags, Foreign, Op, Type, Unary};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::{SmallVec, smallvec};

use crate::edit::conditions::guard_of;
use crate::edit::term::{Kind, Node, Term, Terms};

/// A product with more monomials than this is left as a single factor.
const MOST_MONOMIALS: usize = 64;
const HIGHEST_DEGREE: usize = 12;

/// The coefficient of each product of factors. None is zero, and each product is sorted.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Polynomial(BTreeMap<SmallVec<[Factor; 2]>, u128>);

/// The number of a value that is not a sum or a product.
type Factor = u32;

#[derive(PartialEq, Eq, Hash)]
enum Source {
    Term(Term),
    Operation(Op, Type, Vec<(Type, Polynomial)>),
}

#[derive(Default)]
struct Forms {
    of: FxHashMap<Term, Polynomial>,
    factors: IndexSet<Source, FxBuildHasher>,
}

/// Succeeds if the two terms have the same bits, unless one of them is poison or one of the terms that are returned is
/// unknown. Those are the operands of each `freeze`.
pub(super) fn unless_frozen_poison(terms: &Terms, [a, b]: [Term; 2]) -> Option<Vec<Term>> {
    let all = terms
        .reachable([a, b], |term| terms.constant(term).is_none() && terms[term].ty != Type::Mem);
    let is_freeze = |&term: &Term| terms[term].kind == Kind::Freeze;
    let frozen =
        Vec::from_iter(all.iter().copied().filter(is_freeze).map(|term| terms[term].args[0]));
    let mut attempts = [false, true].into_iter().filter(|&thaws| !thaws || !frozen.is_empty());
    let thaws = attempts.find(|&thaws| {
        let mut forms = Forms::default();
        for &term in all.iter().filter(|&&term| terms[term].ty != Type::Mem) {
            let form = forms.find(terms, term, thaws);
            forms.of.insert(term, form);
        }
        forms.of[&a] == forms.of[&b]
    })?;
    Some(if thaws { frozen } else { Vec::new() })
}

impl Forms {
    fn find(&mut self, terms: &Terms, term: Term, thaws: bool) -> Polynomial {
        let (Node { kind, ty, args }, mask) = (&terms[term], terms[term].ty.mask());
        let op = match *kind {
            _ if let Some(bits) = terms.constant(term) => return Polynomial::constant(bits, mask),
            _ if let Some(form) = expanded(terms, term, &self.of, mask) => return form,
            Kind::Freeze if thaws => return self.of[&args[0]].clone(),
            Kind::Pure(..) if let Some((.., inner)) = guard_of(term, terms) => {
                return self.of[&inner].clone();
            }
            // What these give depends on more than the bits of their operands.
            Kind::Pure(Op::Foreign(Foreign::IsSame | Foreign::Overlaps), _) => None,
            Kind::Pure(Op::DivideUnchecked(op), _) => Some(Op::Divide(op)),
            Kind::Pure(op, _) => Some(op),
            _ => None,
        };
        let Some(op) = op else { return self.factor(Source::Term(term)) };
        let mut operands =
            Vec::from_iter(args.iter().map(|arg| (terms[*arg].ty, self.of[arg].clone())));
        if is_a_lattices(op) {
            operands = operands.into_iter().flat_map(|it| self.members(op, it)).collect();
            operands.sort_by(|a, b| a.1.cmp(&b.1));
            operands.dedup();
        } else if op.swapped() == Some(op) {
            operands.sort_by(|a, b| a.1.cmp(&b.1));
        }
        // A remainder is what the quotient leaves.
        let quotient = match op {
            Op::Divide(Division::Srem) => Division::Sdiv,
            Op::Divide(Division::Urem) => Division::Udiv,
            _ => return self.factor(Source::Operation(op, *ty, operands)),
        };
        let (dividend, divisor) = (operands[0].1.clone(), operands[1].1.clone());
        let quotient = self.factor(Source::Operation(Op::Divide(quotient), *ty, operands));
        match quotient.times(&divisor, mask) {
            Some(product) => dividend.plus(&product, mask, mask),
            None => self.factor(Source::Term(term)),
        }
    }

    /// The operands of `operand` if it is a result of `op`, and otherwise itself.
    fn members(&self, op: Op, operand: (Type, Polynomial)) -> Vec<(Type, Polynomial)> {
        let factor = operand.1.0.keys().next().and_then(|product| product.first());
        match factor.and_then(|&it| Some((it, self.factors.get_index(it as usize)?))) {
            Some((factor, Source::Operation(own, ty, members)))
                if (*own, *ty) == (op, operand.0) && operand.1 == Polynomial::of(factor) =>
            {
                members.clone()
            }
            _ => vec![operand],
        }
    }

    fn factor(&mut self, source: Source) -> Polynomial {
        Polynomial::of(self.factors.insert_full(source).0 as Factor)
    }
}

/// Whether the order, the grouping and any repeats of the operands make no difference to `op`.
fn is_a_lattices(op: Op) -> bool {
    use Derived::{Smax, Smin, Umax, Umin};
    matches!(op, Op::Binary(Binary::And | Binary::Or) | Op::Derived(Smin | Smax | Umin | Umax))
}

/// The operation of `term`, if it is one of the ring's. A shift by a constant counts as a product.
fn ring_operation(terms: &Terms, term: Term) -> Option<Op> {
    let Kind::Pure(op, flags) = terms[term].kind else { return None };
    match op {
        Op::Binary(Binary::Add | Binary::Sub | Binary::Mul) => Some(op),
        Op::Unary(Unary::Neg | Unary::Not) => Some(op),
        Op::PtrAdd => Some(Op::Binary(Binary::Add)),
        Op::Binary(Binary::Or) if flags.contains(Flags::DISJOINT) => Some(Op::Binary(Binary::Add)),
        Op::Binary(Binary::Shl) => terms.constant(terms[term].args[1]).map(|_| op),
        Op::Binary(Binary::Xor)
            if terms.constant(terms[term].args[1]) == Some(terms[term].ty.mask()) =>
        {
            Some(Op::Unary(Unary::Not))
        }
        _ => None,
    }
}

fn expanded(
    terms: &Terms,
    term: Term,
    forms: &FxHashMap<Term, Polynomial>,
    mask: u128,
) -> Option<Polynomial> {
    let (op, args) = (ring_operation(terms, term)?, &terms[term].args);
    let (a, b) = (&forms[&args[0]], &forms[&args[args.len() - 1]]);
    let constant = |bits: u128| Polynomial::constant(bits, mask);
    match op {
        Op::Binary(Binary::Add) => Some(a.clone().plus(b, 1, mask)),
        Op::Binary(Binary::Sub) => Some(a.clone().plus(b, mask, mask)),
        Op::Binary(Binary::Mul) => a.times(b, mask),
        Op::Unary(Unary::Neg) => Some(constant(0).plus(a, mask, mask)),
        Op::Unary(_) => Some(constant(mask).plus(a, mask, mask)),
        _ => {
            let count = terms.constant(args[1])? % u128::from(terms[term].ty.width());
            Some(constant(0).plus(a, 1 << count, mask))
        }
    }
}

impl Polynomial {
    fn of(factor: Factor) -> Polynomial {
        Polynomial([(smallvec![factor], 1)].into())
    }

    fn constant(bits: u128, mask: u128) -> Polynomial {
        let mut constant = Polynomial::default();
        constant.add(SmallVec::new(), bits, mask);
        constant
    }

    fn add(&mut self, factors: SmallVec<[Factor; 2]>, coefficient: u128, mask: u128) {
        let sum = self.0.remove(&factors).unwrap_or(0).wrapping_add(coefficient) & mask;
        self.0.extend((sum != 0).then_some((factors, sum)));
    }

    /// Adds `other`, so many `times`.
    fn plus(mut self, other: &Polynomial, times: u128, mask: u128) -> Polynomial {
        for (factors, coefficient) in &other.0 {
            self.add(factors.clone(), coefficient.wrapping_mul(times), mask);
        }
        self
    }

    fn times(&self, other: &Polynomial, mask: u128) -> Option<Polynomial> {
        let (fewer, more) = (self.0.len().min(other.0.len()), self.0.len().max(other.0.len()));
        (fewer <= 1 || fewer * more <= MOST_MONOMIALS).then_some(())?;
        let mut product = Polynomial::default();
        for (ours, a) in &self.0 {
            for (theirs, b) in &other.0 {
                let mut factors: SmallVec<[Factor; 2]> =
                    ours.iter().chain(theirs).copied().collect();
                (factors.len() <= HIGHEST_DEGREE).then_some(())?;
                factors.sort_unstable();
                product.add(factors, a.wrapping_mul(*b), mask);
            }
        }
        Some(product)
    }
}
