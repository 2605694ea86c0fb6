//! Puts the terms of a search into a normal form.
//!
//! The search needs no invariant, so it may fold what is constant on its path. That keeps terms short
//! in long loops, and lets the two sides often compute the very same term. Each rule gives a term that
//! is equal to the old one, for poison and `undef` too.

use phizz_ir::{Binary, Cond, Conversion, Flags, Op, Operation, Semantics, Type, Unary};

use crate::edit::floats::Step;
use crate::edit::object::Object;
use crate::edit::term::{Kind, Term, Terms};

pub(super) fn simplified(term: Term, terms: &mut Terms) -> Term {
    match (terms.constant(term), terms.place(term), terms[term].kind) {
        (Some(bits), ..) => terms.int(terms[term].ty, bits),
        (_, Some((object, offset)), _) => terms.address_in(object, offset),
        (.., Kind::Float(step))
            if step
                .operands(&terms[term].args)
                .iter()
                .any(|&it| terms[it].kind == Kind::Poison) =>
        {
            terms.make(Kind::Poison, terms[term].ty, &[])
        }
        (.., Kind::Float(Step::Exact(Operation { op, flags })))
            if let (Some(swapped), &[a, b]) = (op.swapped(), &terms[term].args[..])
                && rank(b, terms) < rank(a, terms) =>
        {
            terms.make(Kind::Float(Step::Exact(swapped.with(flags))), terms[term].ty, &[b, a])
        }
        (.., Kind::Pure(Op::Bitcast, _))
            if let inner = &terms[terms[term].args[0]]
                && inner.kind == terms[term].kind
                && terms[inner.args[0]].ty == terms[term].ty =>
        {
            inner.args[0]
        }
        (.., Kind::Pure(op, flags)) if terms.semantics == Semantics::Llvm => {
            rewritten(op, flags, term, terms).map_or(term, |new| simplified(new, terms))
        }
        _ => term,
    }
}

fn rewritten(op: Op, flags: Flags, term: Term, terms: &mut Terms) -> Option<Term> {
    let (ty, args) = (terms[term].ty, terms[term].args.clone());
    let last = terms.constant(args[args.len() - 1]);
    let spoils = if op == Op::Select { &args[..1] } else { &args[..] };
    if spoils.iter().any(|&arg| terms[arg].kind == Kind::Poison) {
        return Some(terms.make(Kind::Poison, ty, &[]));
    }
    Some(match (op, &args[..]) {
        (Op::Select, &[condition, then, otherwise]) => match terms.constant(condition) {
            Some(bit) => [otherwise, then][bit as usize],
            None => terms.make(
                Kind::Pure(op, flags),
                ty,
                &[negated(condition, terms)?, otherwise, then],
            ),
        },
        (Op::Unary(Unary::Not), &[a]) => negated(a, terms)?,
        (Op::Binary(Binary::Xor), &[a, _]) if last == Some(ty.mask()) => not(a, terms),
        (
            Op::PtrAdd | Op::Binary(Binary::Add | Binary::Sub | Binary::Or | Binary::Xor),
            &[a, _],
        ) if last == Some(0) => a,
        (
            Op::Binary(Binary::Add | Binary::Mul | Binary::And | Binary::Or | Binary::Xor),
            &[a, b],
        )
        | (Op::Compare(Cond::Eq), &[a, b])
            if rank(b, terms) < rank(a, terms) =>
        {
            terms.make(Kind::Pure(op, flags), ty, &[b, a])
        }
        (Op::Compare(Cond::Eq), &[a, b]) if terms[a].ty == Type::Ptr => {
            let is_same = are_equal(a, b, terms)?;
            terms.truth(is_same)
        }
        (Op::Compare(Cond::Eq), &[a, _])
            if last == Some(0)
                && terms[a].kind == Kind::Pure(Op::Convert(Conversion::PtrToInt), Flags::NONE) =>
        {
            let null = terms.int(Type::Ptr, 0);
            terms.compare(Cond::Eq, terms[a].args[0], null)
        }
        (Op::Compare(cond @ (Cond::Sgt | Cond::Ugt)), &[a, b]) => {
            terms.compare(cond.swapped(), b, a)
        }
        (
            Op::Compare(cond @ (Cond::Ne | Cond::Sle | Cond::Sge | Cond::Ule | Cond::Uge)),
            &[a, b],
        ) => {
            let opposite = terms.compare(cond.negated(), a, b);
            not(simplified(opposite, terms), terms)
        }
        (Op::Convert(Conversion::IntToPtr), &[address]) => {
            let (object, offset) = address_in(address, terms)?;
            object.holds(offset, 1).then_some(())?;
            terms.address_in(object, offset)
        }
        _ => return None,
    })
}

/// The order of the operands of a commutative operation, in which constants come last.
fn rank(term: Term, terms: &Terms) -> (bool, Term) {
    (terms.constant(term).is_some(), term)
}

fn not(term: Term, terms: &mut Terms) -> Term {
    terms.make(Kind::Pure(Op::Unary(Unary::Not), Flags::NONE), terms[term].ty, &[term])
}

/// What `term` is the `not` of, if it is one.
fn negated(term: Term, terms: &Terms) -> Option<Term> {
    (terms[term].kind == Kind::Pure(Op::Unary(Unary::Not), Flags::NONE))
        .then(|| terms[term].args[0])
}

/// Whether two pointers have one address, if that is plain.
fn are_equal(a: Term, b: Term, terms: &Terms) -> Option<bool> {
    let (first, start) = terms.place(a)?;
    match terms.place(b) {
        None => (terms.constant(b) == Some(0) && first.holds(start, 0)).then_some(false),
        Some((second, end)) if first == second => Some(start == end),
        Some((second, end)) => {
            let are_inside = first.holds(start, 1) && second.holds(end, 1);
            (are_inside && first.is_apart_from(second)).then_some(false)
        }
    }
}

/// The object and offset whose address an integer plainly is. The object must keep that address to
/// itself throughout.
fn address_in(mut integer: Term, terms: &Terms) -> Option<(Object, i64)> {
    let mut offset: i64 = 0;
    loop {
        match (terms[integer].kind, &terms[integer].args[..]) {
            (Kind::Pure(Op::Binary(Binary::Add), Flags::NONE), &[base, step]) => {
                (integer, offset) = (base, offset.wrapping_add(terms.constant(step)? as i64));
            }
            (Kind::Pure(Op::Convert(Conversion::PtrToInt), Flags::NONE), &[pointer]) => {
                let (object, start) = terms.place(pointer)?;
                return object.is_sole_owner().then_some((object, start.wrapping_add(offset)));
            }
            _ => return None,
        }
    }
}
