//! Encodes arithmetic that rounds in Z3's theory of floats. Each function here gives the result where that is
//! not a NaN.

use phizz_ir::{FloatKind, FloatOp};
use rustc_hash::FxHashMap;
use z3::ast::{self, Ast, BV, RoundingMode};
use z3::{FuncDecl, Sort};

use super::bits::Float;
use super::sketch;
use crate::edit::encode::{bit, is_zero};

/// The conversions from bit-vectors that one query has used, by the text of an application.
#[derive(Default)]
pub(super) struct Theory(FxHashMap<String, FuncDecl>);

impl Theory {
    pub(super) fn arithmetic(&mut self, op: FloatOp, operands: &[Float]) -> BV {
        let numbers = Vec::from_iter(operands.iter().map(|operand| self.number(operand)));
        let (a, even) = (&numbers[0], &RoundingMode::round_nearest_ties_to_even());
        let whole = |mode: RoundingMode| a.round_to_integral_with_rounding_mode(&mode);
        let result = match op {
            FloatOp::Add => a.add_with_rounding_mode(&numbers[1], even),
            FloatOp::Sub => a.add_with_rounding_mode(self.number(&operands[1].negated()), even),
            FloatOp::Mul => a.mul_with_rounding_mode(&numbers[1], even),
            FloatOp::Div => a.div_with_rounding_mode(&numbers[1], even),
            FloatOp::Sqrt => a.sqrt_with_rounding_mode(even),
            FloatOp::Fma => a.fma_with_rounding_mode(&numbers[1], &numbers[2], even),
            FloatOp::Floor => whole(RoundingMode::round_towards_negative()),
            FloatOp::Ceil => whole(RoundingMode::round_towards_positive()),
            FloatOp::Trunc => whole(RoundingMode::round_towards_zero()),
            FloatOp::Nearest => whole(even.clone()),
            FloatOp::Round => whole(RoundingMode::round_nearest_ties_to_away()),
            // Z3's remainder is not C's, and its circuit has thousands of stages.
            _ => return sketch::arithmetic(op, operands),
        };
        bits_of(&result, operands[0].kind)
    }

    pub(super) fn resized(&mut self, float: &Float, to: FloatKind) -> BV {
        let sort = Sort::float(to.exponent_width(), to.precision());
        let even = RoundingMode::round_nearest_ties_to_even();
        bits_of(&self.number(float).to_fp_with_rounding_mode(&even, &sort), to)
    }

    pub(super) fn rounded_integer(&mut self, bits: &BV, is_signed: bool, to: FloatKind) -> BV {
        let signed = if is_signed { bits.sign_ext(1) } else { bits.zero_ext(1) };
        let even = RoundingMode::round_nearest_ties_to_even();
        bits_of(&self.converted(to, Some(&even), &signed), to)
    }

    fn number(&mut self, float: &Float) -> ast::Float {
        let packed = match float.kind {
            FloatKind::F80 => float.bits.extract(79, 64).concat(float.fraction()),
            _ => float.bits.clone(),
        };
        self.converted(float.kind, None, &packed)
    }

    /// Applies SMT-LIB's `to_fp`, which rounds a signed integer if it has a `mode`, and otherwise takes the bits
    /// as they are. The `z3` crate has no safe way to name that function, but Z3's parser does.
    fn converted(&mut self, to: FloatKind, mode: Option<&RoundingMode>, bits: &BV) -> ast::Float {
        let text = format!(
            "(assert (fp.isNaN ((_ to_fp {} {}) {} (_ bv0 {}))))",
            to.exponent_width(),
            to.precision(),
            mode.map_or("", |_| "RNE"),
            bits.get_size()
        );
        let function = self.0.entry(text).or_insert_with_key(|text| {
            let parser = z3::Tactic::create_skip().solver();
            parser.from_string(text.as_str());
            parser.get_assertions()[0].nth_child(0).expect("the test has an operand").decl()
        });
        let arguments = mode.map(|mode| mode as &dyn Ast).into_iter().chain([bits as &dyn Ast]);
        function.apply(&Vec::from_iter(arguments)).as_float().expect("it gives a float")
    }
}

fn bits_of(number: &ast::Float, kind: FloatKind) -> BV {
    let packed = number.to_ieee_bv();
    if kind != FloatKind::F80 {
        return packed;
    }
    let leading_bit = bit(&!is_zero(&packed.extract(77, 63)));
    packed.extract(78, 63).concat(leading_bit).concat(packed.extract(62, 0))
}
