//! Reads what a helper such as `__divti3` or `fmodf` does from its name, and does that with the interpreter's arithmetic.

use phizz_interpreter::{arithmetic, float};
use phizz_ir::{
    Binary, Division, FloatClasses, FloatConversion, FloatKind, FloatOp, Op, Target, Type, Unary,
};

/// GCC's names for types, which end the names of its helpers.
const MODES: [(&str, Type); 9] = [
    ("si", Type::I32),
    ("di", Type::I64),
    ("ti", Type::Int(128)),
    ("hf", Type::Float(FloatKind::F16)),
    ("bf", Type::Float(FloatKind::Bf16)),
    ("sf", Type::F32),
    ("df", Type::F64),
    ("xf", Type::Float(FloatKind::F80)),
    ("tf", Type::Float(FloatKind::F128)),
];

/// The functions of `math.h` that a single instruction may become, and how many operands each has.
const MATHEMATICS: [(&str, FloatOp, usize); 18] = [
    ("sqrt", FloatOp::Sqrt, 1),
    ("fabs", FloatOp::Abs, 1),
    ("floor", FloatOp::Floor, 1),
    ("ceil", FloatOp::Ceil, 1),
    ("trunc", FloatOp::Trunc, 1),
    ("rint", FloatOp::Nearest, 1),
    ("nearbyint", FloatOp::Nearest, 1),
    ("roundeven", FloatOp::Nearest, 1),
    ("round", FloatOp::Round, 1),
    ("fmod", FloatOp::Rem, 2),
    ("copysign", FloatOp::Copysign, 2),
    ("fmin", FloatOp::MinNum, 2),
    ("fmax", FloatOp::MaxNum, 2),
    ("fminimum", FloatOp::Minimum, 2),
    ("fmaximum", FloatOp::Maximum, 2),
    ("fminimum_num", FloatOp::MinimumNum, 2),
    ("fmaximum_num", FloatOp::MaximumNum, 2),
    ("fma", FloatOp::Fma, 3),
];

pub(super) struct Helper {
    pub(super) params: Vec<Type>,
    pub(super) result: Type,
    work: Work,
}

enum Work {
    Op(Op),
    /// Gives -1, 0 or 1 as the operands compare, and this number if one is a NaN.
    Compare(i128),
    IsUnordered,
    /// Converts a `half` that is passed as an integer.
    Half(FloatConversion),
}

fn split_mode(name: &str) -> Option<(&str, Type)> {
    MODES.iter().find_map(|&(mode, ty)| Some((name.strip_suffix(mode)?, ty)))
}

impl Helper {
    pub(super) fn named(name: &str, target: Target) -> Option<Helper> {
        let helper = |params: &[Type], result: Type, work: Work| {
            Some(Helper { params: params.to_vec(), result, work })
        };
        let half = if target == Target::X86_64 { Type::I16 } else { Type::Float(FloatKind::F16) };
        match name {
            "__gnu_h2f_ieee" => {
                return helper(&[half], Type::F32, Work::Half(FloatConversion::Extend));
            }
            "__gnu_f2h_ieee" => {
                return helper(&[Type::F32], half, Work::Half(FloatConversion::Narrow));
            }
            _ => {}
        }
        let Some(name) = name.strip_prefix("__") else {
            return Helper::of_mathematics(name, target);
        };
        let (stem, ty) = split_mode(name.trim_end_matches(|c: char| c.is_ascii_digit()))?;
        if let Some((stem, from)) = split_mode(stem) {
            let conversion = match stem {
                "extend" => FloatConversion::Extend,
                "trunc" => FloatConversion::Narrow,
                "fix" => FloatConversion::ToSigned,
                "fixuns" => FloatConversion::ToUnsigned,
                "float" => FloatConversion::FromSigned,
                "floatun" => FloatConversion::FromUnsigned,
                _ => return None,
            };
            return helper(&[from], ty, Work::Op(Op::FloatConvert(conversion)));
        }
        let binary = |op: Op| helper(&[ty, ty], ty, Work::Op(op));
        let shift = |op: Binary| helper(&[ty, Type::I32], ty, Work::Op(Op::Binary(op)));
        let count = |op: Unary| helper(&[ty], Type::I32, Work::Op(Op::Unary(op)));
        match (stem, ty.is_float()) {
            ("add", true) => binary(Op::Float(FloatOp::Add)),
            ("sub", true) => binary(Op::Float(FloatOp::Sub)),
            ("mul", true) => binary(Op::Float(FloatOp::Mul)),
            ("div", true) => binary(Op::Float(FloatOp::Div)),
            ("eq" | "ne" | "lt" | "le", true) => helper(&[ty, ty], Type::I32, Work::Compare(1)),
            ("gt" | "ge", true) => helper(&[ty, ty], Type::I32, Work::Compare(-1)),
            ("unord", true) => helper(&[ty, ty], Type::I32, Work::IsUnordered),
            ("mul", false) => binary(Op::Binary(Binary::Mul)),
            ("div", false) => binary(Op::Divide(Division::Sdiv)),
            ("udiv", false) => binary(Op::Divide(Division::Udiv)),
            ("mod", false) => binary(Op::Divide(Division::Srem)),
            ("umod", false) => binary(Op::Divide(Division::Urem)),
            ("ashl", false) => shift(Binary::Shl),
            ("ashr", false) => shift(Binary::Ashr),
            ("lshr", false) => shift(Binary::Lshr),
            ("clz", false) => count(Unary::Clz),
            ("ctz", false) => count(Unary::Ctz),
            ("popcount", false) => count(Unary::Popcnt),
            _ => None,
        }
    }

    fn of_mathematics(name: &str, target: Target) -> Option<Helper> {
        MATHEMATICS.into_iter().find_map(|(stem, op, count)| {
            let ty = Type::Float(match name.strip_prefix(stem)? {
                "f" => FloatKind::F32,
                "" => FloatKind::F64,
                "l" if target == Target::X86_64 => FloatKind::F80,
                "l" | "f128" => FloatKind::F128,
                _ => return None,
            });
            Some(Helper { params: vec![ty; count], result: ty, work: Work::Op(Op::Float(op)) })
        })
    }

    /// Gives `None` for a division that has no result.
    pub(super) fn evaluate(&self, operands @ [a, b, _]: [u128; 3]) -> Option<u128> {
        let (ty, half) = (self.params[0], Type::Float(FloatKind::F16));
        let order = || float::order(ty.float_kind()?, a, b);
        Some(match self.work {
            Work::Op(Op::Binary(op)) => arithmetic::binary(op, ty, a, b),
            Work::Op(Op::Unary(op)) => arithmetic::unary(op, ty, a),
            Work::Op(Op::Divide(op)) => arithmetic::divide(op, ty, a, b).ok()?,
            Work::Op(Op::FloatConvert(op)) => convert(op, ty, self.result, a),
            Work::Op(op) => float::evaluate(op, ty, self.result, operands),
            Work::Compare(unordered) => order().map_or(unordered, |order| order as i128) as u128,
            Work::IsUnordered => order().is_none().into(),
            Work::Half(op @ FloatConversion::Extend) => convert(op, half, Type::F32, a),
            Work::Half(op) => convert(op, Type::F32, half, a),
        })
    }
}

/// Real helpers keep a NaN's sign and the top of its payload. A back end counts on that when it holds a narrow float in a
/// wider one.
fn convert(op: FloatConversion, from: Type, to: Type, bits: u128) -> u128 {
    match from.float_kind().zip(to.float_kind()) {
        Some((from, to)) if from.is(FloatClasses::NAN, bits) => {
            let [old, new] = [from, to].map(|kind| (kind.nan() ^ kind.infinity()).ilog2());
            let payload = bits << (u128::BITS - old) >> (u128::BITS - new);
            to.nan() | payload | if bits & from.sign_bit() == 0 { 0 } else { to.sign_bit() }
        }
        _ => float::evaluate(Op::FloatConvert(op), from, to, [bits; 3]),
    }
}
