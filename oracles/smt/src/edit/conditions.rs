//! Tells, without a solver, what follows from a decision, from a check or from an access.

use phizz_ir::{Cond, Flags, Op, Semantics, Type, Unary};
use rustc_hash::FxHashSet;

use super::term::{Kind, Term, Terms};

/// Lists each outcome of a decision that `facts` do not plainly rule out, with the facts that it
/// implies. Unless the subject is an `i1`, the last outcome is the default.
pub(super) fn outcomes(
    subject: Term,
    cases: &[u128],
    facts: impl Iterator<Item = Term>,
    terms: &mut Terms,
) -> Vec<(Option<u128>, Vec<Term>)> {
    let (mut known, mut excluded) = (Vec::from_iter(terms.constant(subject)), FxHashSet::default());
    for fact in facts.filter(|&fact| terms[fact].args[..] == [subject]) {
        match terms[fact].kind {
            Kind::Is(bits) => known.push(bits),
            Kind::IsNot(bits) => _ = excluded.insert(bits),
            _ => {}
        }
    }
    let is_bit = terms[subject].ty == Type::I1;
    let cases = if is_bit { &[1, 0] } else { cases };
    let is_possible =
        |&&case: &&u128| known.iter().all(|&bits| bits == case) && !excluded.contains(&case);
    let mut outcomes: Vec<_> = cases
        .iter()
        .filter(is_possible)
        .map(|&case| (Some(case), vec![terms.fact(Kind::Is(case), &[subject])]))
        .collect();
    if !is_bit && !known.iter().any(|bits| cases.contains(bits)) {
        outcomes.push((
            None,
            cases.iter().map(|&case| terms.fact(Kind::IsNot(case), &[subject])).collect(),
        ));
    }
    outcomes
}

/// If `term` is another unless a condition makes it poison: the condition, the value that it must have,
/// and the other term.
pub(super) fn guard_of(term: Term, terms: &Terms) -> Option<(Term, u128, Term)> {
    let (Kind::Pure(Op::Select, Flags::NONE), Semantics::Llvm, &[condition, then, otherwise]) =
        (terms[term].kind, terms.semantics, &terms[term].args[..])
    else {
        return None;
    };
    match (terms[then].kind, terms[otherwise].kind) {
        (Kind::Poison, _) => Some((condition, 0, otherwise)),
        (_, Kind::Poison) => Some((condition, 1, then)),
        _ => None,
    }
}

/// States that the pointer from which an accessed address is an `inbounds` step is known and not null.
/// Passes often rely on that, and the solver is slow to see it.
pub(super) fn corollaries_of_access(mut pointer: Term, terms: &mut Terms) -> Vec<Term> {
    if terms[pointer].kind == Kind::Pure(Op::PtrAdd, Flags::INBOUNDS) {
        pointer = terms[pointer].args[0];
    }
    if terms.place(pointer).is_some() {
        return Vec::new();
    }
    let null = terms.int(Type::Ptr, 0);
    let is_null = terms.compare(Cond::Eq, pointer, null);
    vec![terms.fact(Kind::Known, &[pointer]), terms.fact(Kind::Is(0), &[is_null])]
}

/// Restates a fact about the `not` of a condition as one about the condition.
pub(super) fn about_the_operand(fact: Term, terms: &mut Terms) -> Term {
    match (terms[fact].kind, &terms[fact].args[..]) {
        (kind @ (Kind::Known | Kind::Is(_)), &[subject]) if terms[subject].ty == Type::I1 => {
            let (subject, is_odd) = without_negations(subject, terms);
            let kind =
                if let Kind::Is(bit) = kind { Kind::Is(bit ^ u128::from(is_odd)) } else { kind };
            terms.fact(kind, &[subject])
        }
        _ => fact,
    }
}

/// Strips leading `not`s, and returns whether their number was odd. This makes a branch on `c` and
/// a branch on `not c` the same decision.
pub(super) fn without_negations(mut term: Term, terms: &Terms) -> (Term, bool) {
    let mut is_odd = false;
    while terms[term].kind == Kind::Pure(Op::Unary(Unary::Not), Flags::NONE) {
        (term, is_odd) = (terms[term].args[0], !is_odd);
    }
    (term, is_odd)
}
