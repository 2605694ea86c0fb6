//! Finds the edit's term for one of the original's by its shape, where only a fact makes the two equal.
//!
//! Samples seldom meet every fact of a path, and so [they](super::align) miss such a match.
//!
//! ```text
//! original: sext x     edit: zext x       where x ≥ 0
//! original: y - 7      edit: 0 - 7        where y = 0
//! original: i + 4      edit: n            where i + 4 = n
//! ```

use phizz_ir::{Binary, Cond, Conversion, Division, Op};
use rustc_hash::FxHashMap;

use super::facts::Facts;
use super::lemma::{Lemmas, Reach};
use super::term::{Kind, Node, Term, Terms};

/// How many terms of each shape are tried.
const CANDIDATES: usize = 3;

/// An operation with its signs left out, and its operands. One of two may be left open.
type Shape = (Op, [Option<Term>; 2]);

pub(super) struct Kin {
    /// The edit's terms of each shape, the newest first.
    by_shape: FxHashMap<Shape, Vec<Term>>,
    /// For a term that a fact equates with one of the edit's, that one.
    equals: FxHashMap<Term, Term>,
}

impl Kin {
    pub(super) fn among(theirs: &[Term], facts: &Facts, terms: &Terms) -> Kin {
        let mut by_shape: FxHashMap<Shape, Vec<Term>> = FxHashMap::default();
        for &term in theirs.iter().rev() {
            shapes(term, terms).for_each(|shape| by_shape.entry(shape).or_default().push(term));
        }
        let truths = facts.all().iter().filter(|&&fact| terms[fact].kind == Kind::Is(1));
        let equations = truths
            .map(|&fact| &terms[terms[fact].args[0]])
            .filter(|node| matches!(node.kind, Kind::Pure(Op::Compare(Cond::Eq), _)))
            .flat_map(|Node { args, .. }| [(args[0], args[1]), (args[1], args[0])]);
        let is_useful = |&(_, other): &(Term, Term)| {
            theirs.binary_search(&other).is_ok() && terms.constant(other).is_none()
        };
        Kin { by_shape, equals: equations.filter(is_useful).collect() }
    }

    /// One that is shown to refine `term`. With `substitutions`, it may have a constant or a variable in place of an
    /// operand.
    pub(super) fn refinement(
        &self,
        term: Term,
        substitutions: bool,
        terms: &mut Terms,
        lemmas: &mut Lemmas,
        facts: &Facts,
    ) -> Option<Term> {
        if let Some(&other) = self.equals.get(&term) {
            let goal = terms.fact(Kind::Refines, &[term, other]);
            if lemmas.imply(terms, facts, goal, Reach::Glance) {
                return Some(other);
            }
        }
        let shapes = shapes(term, terms).take(if substitutions { usize::MAX } else { 1 });
        let alike = shapes
            .flat_map(|shape| self.by_shape.get(&shape).into_iter().flatten().take(CANDIDATES));
        let Node { kind, ty, args } = terms[term].clone();
        Vec::from_iter(alike.copied()).into_iter().find(|&other| {
            let theirs = terms[other].args.clone();
            let mut steps = Vec::from_iter(
                args.iter().zip(&theirs).map(|(&a, &b)| [a, b]).filter(|[a, b]| a != b),
            );
            let is_likely = |&[old, new]: &[Term; 2]| {
                terms[old].ty == terms[new].ty
                    && terms.constant(old).is_none()
                    && matches!(terms[new].kind, Kind::Int(_) | Kind::Variable { .. })
            };
            if terms[other].ty != ty || !steps.iter().all(is_likely) {
                return false;
            }
            steps.push([terms.make(kind, ty, &theirs), other]);
            steps.into_iter().all(|pair| {
                let goal = terms.fact(Kind::Refines, &pair);
                lemmas.imply(terms, facts, goal, Reach::Glance)
            })
        })
    }
}

/// The shapes that `term` has. The first leaves no operand open.
fn shapes(term: Term, terms: &Terms) -> impl Iterator<Item = Shape> + use<> {
    let shapes = match (terms[term].kind, &terms[term].args[..]) {
        (Kind::Pure(op, _), &[a]) => vec![(unsigned(op), [Some(a), None])],
        (Kind::Pure(op, _), &[a, b]) => [[Some(a), Some(b)], [None, Some(b)], [Some(a), None]]
            .map(|it| (unsigned(op), it))
            .into(),
        _ => Vec::new(),
    };
    shapes.into_iter()
}

fn unsigned(op: Op) -> Op {
    match op {
        Op::Convert(Conversion::Sext) => Op::Convert(Conversion::Zext),
        Op::Binary(Binary::Ashr) => Op::Binary(Binary::Lshr),
        Op::Divide(Division::Sdiv) => Op::Divide(Division::Udiv),
        Op::Divide(Division::Srem) => Op::Divide(Division::Urem),
        Op::Compare(Cond::Slt) => Op::Compare(Cond::Ult),
        Op::Compare(Cond::Sle) => Op::Compare(Cond::Ule),
        Op::Compare(Cond::Sgt) => Op::Compare(Cond::Ugt),
        Op::Compare(Cond::Sge) => Op::Compare(Cond::Uge),
        _ => op,
    }
}
