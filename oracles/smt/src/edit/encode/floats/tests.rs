//! Holds each encoding of each step to the interpreter's arithmetic.

use phizz_ir::{Flags, FloatClasses, FloatConversion, FloatKind, FloatOp, Op, Type};
use z3::SatResult;
use z3::ast::{Ast, Bool};

use super::{Floats, Rounding};
use crate::edit::encode::number;
use crate::edit::floats::Step;
use crate::edit::solver::with_z3;

/// Numbers at the edges of every class and of the integers' ranges, with random ones between.
fn sample(ty: Type, random: &mut fastrand::Rng) -> u128 {
    let Some(kind) = ty.float_kind() else {
        return (random.i128(..) >> random.u32(..128)) as u128 & ty.mask();
    };
    let numbers = [0.0, 0.25, 0.5, 1.0, 2.0, 2.5, 128.0, 256.0, 2f64.powi(31), 2f64.powi(63)];
    let greatest_power = kind.largest() & !kind.fraction_mask();
    let edges = [kind.least_normal(), greatest_power, kind.largest(), kind.infinity(), kind.nan()];
    let size = match random.u8(..5) {
        0 => kind.nearest(random.f64() * 300.0),
        1 => edges[random.usize(..edges.len())],
        _ => kind.nearest(numbers[random.usize(..numbers.len())]),
    };
    let nudged = size.wrapping_add_signed(random.i128(-1..2)) & (kind.sign_bit() - 1);
    let size = if random.u8(..3) == 0 && kind.is_proper(nudged) { nudged } else { size };
    if random.bool() { size | kind.sign_bit() } else { size }
}

/// Each step that takes or gives `kind`, with the types of its operands and of its result.
fn steps(kind: FloatKind) -> Vec<(Step, Vec<Type>, Type)> {
    use FloatConversion::*;
    use FloatOp::*;
    let ty = Type::Float(kind);
    let mut steps = vec![
        (Step::Lax(MinimumNum), vec![ty; 2], ty),
        (Step::Lax(MaximumNum), vec![ty; 2], ty),
        (Step::Flushed { keeps_sign: true }, vec![ty], ty),
        (Step::Flushed { keeps_sign: false }, vec![ty], ty),
        (Step::Excluding(FloatClasses::NAN), vec![ty], ty),
        (Step::Excluding(FloatClasses::INFINITY), vec![ty], ty),
    ];
    let integers = [1, 8, 32, 64, 128].map(Type::Int);
    for &op in Op::ALL {
        let types = match op {
            Op::Float(MulAdd | MinNum | MaxNum) => continue,
            Op::Float(Fma) => vec![(vec![ty; 3], ty)],
            Op::Float(Add | Sub | Mul | Div | Rem | Copysign)
            | Op::Float(Minimum | Maximum | MinimumNum | MaximumNum) => vec![(vec![ty; 2], ty)],
            Op::Float(_) => vec![(vec![ty], ty)],
            Op::FloatCompare(_) => vec![(vec![ty; 2], Type::I1)],
            Op::FloatClass => vec![(vec![ty, Type::I16], Type::I1)],
            Op::FloatConvert(ToSigned | ToUnsigned) => integers.map(|to| (vec![ty], to)).into(),
            Op::FloatConvert(FromSigned | FromUnsigned) => integers.map(|it| (vec![it], ty)).into(),
            Op::FloatConvert(Narrow) => FloatKind::ALL.map(|to| (vec![ty], Type::Float(to))).into(),
            _ => continue,
        };
        for flags in (op.allowed_flags() - Flags::FAST_MATH).subsets() {
            let step = Step::Exact(op.with(flags));
            steps.extend(types.iter().map(|(from, to)| (step, from.clone(), *to)));
        }
    }
    steps
}

/// For each step, that it gives what the interpreter does on `count` samples.
fn agreements(kind: FloatKind, rounding: Rounding, count: usize) -> Vec<(Step, Vec<u128>, Bool)> {
    let (mut floats, mut random) = (Floats::new(rounding), fastrand::Rng::with_seed(kind as u64));
    let mut all = Vec::new();
    for (step, from, to) in steps(kind) {
        for _ in 0..count {
            let operands = Vec::from_iter(from.iter().map(|&ty| sample(ty, &mut random)));
            let args = operands.iter().zip(&from).map(|(&bits, ty)| number(bits, ty.width()));
            let args = Vec::from_iter(args);
            let (bits, is_poison) = floats.encode(step, from[0], to, &Vec::from_iter(&args));
            let agrees = match step.some_result(from[0], to, &operands) {
                Some(expected) => !is_poison & bits.eq(number(expected, to.width())),
                None => is_poison,
            };
            all.push((step, operands, agrees.simplify()));
        }
    }
    all
}

#[test]
fn the_exact_encoding_gives_what_the_interpreter_does() {
    for kind in FloatKind::ALL {
        with_z3(|| {
            for (step, operands, agrees) in agreements(kind, Rounding::Exact, 40) {
                let is_unknown = step == Step::Exact(Op::Float(FloatOp::Rem).into());
                let is_right = agrees.as_bool().unwrap_or(is_unknown);
                assert!(is_right, "{step:?} of {kind:?} {operands:x?}: {agrees}");
            }
        });
    }
}

/// One meaning of the uninterpreted functions must fit all the samples at once.
#[test]
fn the_interpreter_obeys_the_laws_of_a_sketch() {
    for kind in FloatKind::ALL {
        with_z3(|| {
            let solver = z3::Solver::new();
            for (step, operands, agrees) in agreements(kind, Rounding::Sketched, 40) {
                assert_ne!(agrees.as_bool(), Some(false), "{step:?} of {kind:?} {operands:x?}");
                solver.assert(agrees);
            }
            assert_eq!(solver.check(), SatResult::Sat, "{kind:?}");
        });
    }
}
