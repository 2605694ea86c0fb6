//! Holds the diagrams to arithmetic on numbers, and the decisions to Z3.

use fastrand::Rng;
use phizz_ir::{
    Binary, Cond, Conversion, Derived, Division, Flags, FloatClasses, FloatCond, FloatKind,
    FloatOp, Foreign, Op, Semantics, Type, Unary,
};

use super::diagram::Diagrams;
use super::words::{constant, number};
use super::{Decision, decide};
use crate::Budget;
use crate::edit::encode::Choosing;
use crate::edit::floats::Step;
use crate::edit::object::{Object, Role};
use crate::edit::solver::{Answer, Question, Solver, in_fresh_context};
use crate::edit::term::{Certainty, Kind, Term, Terms, compute};

const CONDS: [Cond; 10] = {
    use Cond::*;
    [Eq, Ne, Slt, Sle, Sgt, Sge, Ult, Ule, Ugt, Uge]
};

/// The operations whose operands and result have one type.
fn arithmetic() -> Vec<Op> {
    use {Binary::*, Derived::*, Division::*, Unary::*};
    let binary = [Add, Sub, Mul, And, Or, Xor, Shl, Lshr, Ashr, Rotl, Rotr].map(Op::Binary);
    let derived = [
        Smin, Smax, Umin, Umax, Abs, Bswap, Bitrev, Fshl, Fshr, SaddSat, UaddSat, SsubSat, UsubSat,
    ];
    let others = [
        &[Neg, Not, Clz, Ctz, Popcnt].map(Op::Unary)[..],
        &[Sdiv, Udiv, Srem, Urem].map(Op::DivideUnchecked),
        &derived.map(Op::Derived),
    ];
    [&binary[..], &others.concat()].concat()
}

fn arity(op: Op) -> usize {
    match op {
        Op::Unary(_)
        | Op::Convert(_)
        | Op::Derived(Derived::Abs | Derived::Bswap | Derived::Bitrev) => 1,
        Op::Derived(Derived::Fshl | Derived::Fshr) => 3,
        _ => 2,
    }
}

fn boundary(random: &mut Rng, ty: Type) -> u128 {
    let power = 1_u128 << random.u32(..ty.width());
    let all = [random.u128(..), random.u128(..9), power, power - 1, power.wrapping_neg(), !power];
    all[random.usize(..all.len())] & ty.mask()
}

#[test]
fn words_compute_what_numbers_do() {
    use Derived::*;
    let (mut random, mut diagrams, mut checked) = (Rng::with_seed(1), Diagrams::new(), 0);
    for from in [3, 8, 16, 64].map(Type::Int) {
        let overflows = [
            SaddOverflows,
            UaddOverflows,
            SsubOverflows,
            UsubOverflows,
            SmulOverflows,
            UmulOverflows,
        ];
        let tests = CONDS.map(Op::Compare).into_iter().chain(overflows.map(Op::Derived));
        let of_addresses = [Foreign::WrapsSigned, Foreign::WrapsUnsigned].map(Op::Foreign);
        let tests = tests.chain(of_addresses.into_iter().filter(|_| from == Type::I64));
        let others = [
            (Op::Convert(Conversion::Zext), Type::Int(70)),
            (Op::Convert(Conversion::Sext), Type::Int(70)),
            (Op::Convert(Conversion::Trunc), Type::Int(2)),
            (Op::Foreign(Foreign::Scmp), Type::Int(2)),
            (Op::Foreign(Foreign::Ucmp), Type::Int(2)),
        ];
        let ops =
            arithmetic().into_iter().map(|op| (op, from)).chain(tests.map(|op| (op, Type::I1)));
        for (op, to) in ops.chain(others).flat_map(|it| [it; 200]) {
            let numbers = Vec::from_iter((0..arity(op)).map(|_| boundary(&mut random, from)));
            let words =
                Vec::from_iter(numbers.iter().map(|&bits| number(bits, from.width() as usize)));
            let width = to.width() as usize;
            if let Some(word) = diagrams.within(0, |it| it.arithmetic(op, width, &words)).unwrap() {
                assert_eq!(
                    constant(&word),
                    compute(op.into(), from, to, &numbers),
                    "{op:?} {from} {numbers:?}"
                );
                checked += 1;
            }
            // A count that is too large makes poison already, whatever the other flags say.
            let is_bounded =
                compute(op.with(op.allowed_flags() & Flags::BOUNDED), from, to, &numbers).is_some();
            for promise in
                op.allowed_flags().iter().filter(|&it| is_bounded || it == Flags::BOUNDED)
            {
                if let Some(bit) =
                    diagrams.within(0, |it| it.breaks((op, promise), width, &words)).unwrap()
                {
                    let is_broken = compute(op.with(promise), from, to, &numbers).is_none();
                    assert_eq!(
                        bit.constant(),
                        Some(is_broken),
                        "{op:?} {promise:?} {from} {numbers:?}"
                    );
                }
            }
        }
    }
    assert!(checked > 30_000, "only {checked} had a result");
}

#[test]
fn words_compare_and_classify_floats_as_numbers_do() {
    let (mut random, mut diagrams) = (Rng::with_seed(1), Diagrams::new());
    let signs = [FloatOp::Neg, FloatOp::Abs, FloatOp::Copysign].map(Op::Float);
    let ops = [&FloatCond::ALL.map(Op::FloatCompare)[..], &signs, &[Op::FloatClass]].concat();
    for kind in FloatKind::ALL.into_iter().filter(|&kind| kind != FloatKind::F80) {
        for op in ops.iter().flat_map(|&op| [op; 300]) {
            let ty = Type::Float(kind);
            let mut float = || {
                let all = [
                    0,
                    1,
                    kind.least_normal(),
                    kind.largest(),
                    kind.infinity(),
                    kind.infinity() | 1,
                    kind.nan(),
                    random.u128(..),
                ];
                (all[random.usize(..all.len())] | if random.bool() { kind.sign_bit() } else { 0 })
                    & ty.mask()
            };
            let mut numbers = vec![float(), float()];
            match op {
                Op::FloatClass => {
                    numbers[1] = random.u128(..=u128::from(FloatClasses::all().bits()))
                }
                Op::Float(FloatOp::Neg | FloatOp::Abs) => numbers.truncate(1),
                _ => {}
            }
            let (step, to) =
                (Step::Exact(op.into()), if signs.contains(&op) { ty } else { Type::I1 });
            let words =
                Vec::from_iter(numbers.iter().map(|&bits| number(bits, kind.width() as usize)));
            let word = diagrams.within(0, |it| it.float(step, kind, &words)).unwrap().unwrap();
            assert_eq!(
                constant(&word),
                step.some_result(ty, to, &numbers),
                "{op:?} {ty} {numbers:x?}"
            );
        }
    }
}

/// Makes small terms from a few variables, so that many are equal.
struct Maker {
    terms: Terms,
    random: Rng,
    leaves: Vec<Term>,
}

const SMALL: Type = Type::Int(4);

impl Maker {
    fn new(semantics: Semantics, seed: u64) -> Maker {
        let (mut terms, mut leaves) = (Terms::new(semantics), Vec::new());
        let vague = if semantics == Semantics::Llvm { Certainty::Steady } else { Certainty::Any };
        for (ty, certainty) in [SMALL, Type::Ptr]
            .into_iter()
            .flat_map(|ty| [Certainty::Known, vague, Certainty::Any].map(|it| (ty, it)))
        {
            leaves.push(terms.variable(ty, certainty));
        }
        leaves.push(terms.address(Object::new(0, Some(6), 4, Role::Variable)));
        Maker { terms, random: Rng::with_seed(seed), leaves }
    }

    fn term(&mut self, ty: Type, depth: u32) -> Term {
        let (is_llvm, choice) = (self.terms.semantics == Semantics::Llvm, self.random.u8(..16));
        let (op, types) = match (ty, choice) {
            (Type::I64, _) => (Op::Convert(Conversion::Sext), vec![SMALL]),
            (Type::I1, ..12) => (Op::Compare(CONDS[self.random.usize(..10)]), vec![SMALL; 2]),
            (Type::I1, _) => (Op::Compare(CONDS[self.random.usize(..10)]), vec![Type::Ptr; 2]),
            (_, 0) => {
                let kind = if self.random.bool() { Kind::Poison } else { Kind::Unset };
                return self.terms.make(kind, ty, &[]);
            }
            (_, 1..4) => {
                return self
                    .terms
                    .int(ty, if ty == SMALL { boundary(&mut self.random, ty) } else { 0 });
            }
            _ if depth == 0 || choice < 6 => {
                let leaves =
                    Vec::from_iter(self.leaves.iter().filter(|&&it| self.terms[it].ty == ty));
                return *leaves[self.random.usize(..leaves.len())];
            }
            (SMALL, 6) => {
                let args = [self.term(ty, depth - 1), self.terms.variable(ty, Certainty::Known)];
                return self.terms.make(Kind::Freeze, ty, &args);
            }
            (_, 7 | 8) => (Op::Select, vec![Type::I1, ty, ty]),
            (Type::Ptr, _) => (Op::PtrAdd, vec![ty, Type::I64]),
            _ => {
                let mut ops = arithmetic();
                ops.retain(|&op| (is_llvm || op.is_basic()) && op != Op::Derived(Derived::Bswap));
                let op = ops[self.random.usize(..ops.len())];
                (op, vec![ty; arity(op)])
            }
        };
        let args =
            Vec::from_iter(types.into_iter().map(|ty| self.term(ty, depth.saturating_sub(1))));
        self.pure(op, ty, &args)
    }

    /// `op`, with some of the flags that it may have.
    fn pure(&mut self, op: Op, ty: Type, args: &[Term]) -> Term {
        let mut flags = Flags::from_bits_truncate(self.random.u16(..))
            & (op.allowed_flags().promises() - Flags::FAST_MATH);
        flags |= op.allowed_flags() & Flags::BOUNDED;
        let flags = if self.terms.semantics == Semantics::Llvm { flags } else { Flags::NONE };
        self.terms.make(Kind::Pure(op, flags), ty, args)
    }

    /// `term` with a few things changed, as a pass might change them, rightly or wrongly.
    fn varied(&mut self, term: Term) -> Term {
        let (kind, ty, mut args) =
            (self.terms[term].kind, self.terms[term].ty, self.terms[term].args.to_vec());
        let alike = args.iter().copied().rfind(|&arg| self.terms[arg].ty == ty);
        match (kind, self.random.u8(..12)) {
            (_, 0) => return alike.unwrap_or(term),
            (_, 1) => return self.term(ty, 1),
            (_, 2) if ty == SMALL => {
                let choice = self.terms.variable(ty, Certainty::Known);
                return self.terms.make(Kind::Freeze, ty, &[term, choice]);
            }
            (_, 3) if ty == SMALL => {
                let twice = self.terms.binary(Binary::Add, term, term);
                return self.terms.binary(Binary::Sub, twice, term);
            }
            (Kind::Pure(Op::Binary(_) | Op::Compare(_), _), 4) => args.reverse(),
            _ => {}
        }
        let Kind::Pure(op, _) = kind else { return term };
        let args = Vec::from_iter(args.into_iter().map(|arg| self.varied(arg)));
        self.pure(op, ty, &args)
    }

    fn question(&mut self) -> (Vec<Term>, Term) {
        let (mut facts, ty) =
            (Vec::new(), [SMALL, SMALL, Type::I1, Type::Ptr][self.random.usize(..4)]);
        let old = self.term(ty, 2);
        for _ in 0..self.random.usize(..3) {
            let subject =
                if ty == Type::I1 && self.random.bool() { old } else { self.term(Type::I1, 1) };
            facts.extend(
                [Kind::Known, Kind::Is(self.random.u128(..2))]
                    .map(|it| self.terms.fact(it, &[subject])),
            );
        }
        if self.random.bool() {
            let [least, span] = [(); 2].map(|()| self.terms.int(SMALL, self.random.u128(..)));
            facts.push(
                self.terms.fact(Kind::Within, &[self.leaves[self.random.usize(..3)], least, span]),
            );
        }
        let new = self.varied(old);
        let goal = match self.random.u8(..5) {
            0 => self.terms.fact(Kind::Known, &[new]),
            1 if ty == Type::I1 => self.terms.fact(Kind::Is(1), &[new]),
            _ => self.terms.fact(Kind::Refines, &[old, new]),
        };
        // Z3 holds a fact to one pick of an `undef` and lets a `freeze` make another, so it would refute some true lemmas.
        let has = |root: Term, is_sought: fn(Kind) -> bool| {
            let all = self.terms.reachable([root], |_| true);
            all.iter().any(|&term| is_sought(self.terms[term].kind))
        };
        if self.terms.semantics == Semantics::Llvm && has(goal, |kind| kind == Kind::Freeze) {
            let wavers = |kind| matches!(kind, Kind::Variable { certainty: Certainty::Any, .. });
            facts.retain(|&fact| !has(fact, wavers));
        }
        (facts, goal)
    }
}

fn shown(term: Term, terms: &Terms) -> String {
    let args = Vec::from_iter(terms[term].args.iter().map(|&arg| shown(arg, terms)));
    format!("{:?}({})", terms[term].kind, args.join(", "))
}

fn check_against_z3(semantics: Semantics) {
    let count = std::env::var("PHIZZ_LEMMAS").map_or(1_200, |count| count.parse().unwrap());
    let (mut held, mut failed) = (0, 0);
    for seed in 0..count {
        let mut maker = Maker::new(semantics, seed);
        let ((facts, goal), terms) = (maker.question(), &maker.terms);
        let all = terms.reachable(facts.iter().copied().chain([goal]), |_| true);
        match decide(terms, &all, &facts, goal).0 {
            Decision::Holds if !terms.is_evident(goal) => {
                let question = Question {
                    choosing: Choosing::Solved(&[]),
                    ..Question::new(&facts, Some(goal), 300_000)
                };
                let answer = Solver::new(Budget::DEFAULT, false).ask(terms, &question);
                assert!(
                    !matches!(answer, Answer::Fails(_)),
                    "with seed {seed}, Z3 refutes {} given {:#?}",
                    shown(goal, terms),
                    Vec::from_iter(facts.iter().map(|&fact| shown(fact, terms))),
                );
                held += 1;
            }
            Decision::Fails => failed += 1,
            _ => {}
        }
    }
    assert!(held > count / 5 && failed > count / 20, "{held} held, and {failed} failed");
}

#[test]
fn z3_refutes_no_lemma_about_unset_bits() {
    in_fresh_context(|| check_against_z3(Semantics::Phizz));
}

#[test]
fn z3_refutes_no_lemma_about_llvm_ir() {
    in_fresh_context(|| check_against_z3(Semantics::Llvm));
}
