//! Finds the edit's term for one of the original's by its shape, where only a fact makes the two equal.
//!
//! Samples seldom meet every fact of a path, and so [they](super::align) miss such a match.
//!
//! ```text
//! original: sext x     edit: zext x       where x ≥ 0
//! original: y - 7      edit: 0 - 7        where y = 0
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

/// The edit's terms of each shape, the newest first.
pub(super) struct Kin(FxHashMap<Shape, Vec<Term>>);

impl Kin {
    pub(super) fn among(theirs: &[Term], terms: &Terms) -> Kin {
        let mut kin: FxHashMap<Shape, Vec<Term>> = FxHashMap::default();
        for &term in theirs.iter().rev() {
            shapes(term, terms).for_each(|shape| kin.entry(shape).or_default().push(term));
        }
        Kin(kin)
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
        let shapes = shapes(term, terms).take(if substitutions { usize::MAX } else { 1 });
        let alike =
            shapes.flat_map(|shape| self.0.get(&shape).into_iter().flatten().take(CANDIDATES));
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
