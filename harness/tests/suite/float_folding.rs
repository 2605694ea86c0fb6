//! The constant folder has its own arithmetic on floats. Here it states the answers, and the engines are held to
//! them.

use std::fmt::Write;

use phizz_ir::{FloatConversion, FloatOp, Op, Type};
use phizz_passes::optimize::fold::fold;

use crate::arithmetic::boundaries;
use crate::binary::phizz_on;

fn edges(ty: Type) -> Vec<u128> {
    let Some(kind) = ty.float_kind() else {
        return [boundaries(ty), vec![0x4000_0040_0000_0001 & ty.mask()]].concat();
    };
    let numbers = [0.1, 1.0, 2.5, 2f64.powi(31), 2f64.powi(63)].map(|number| kind.nearest(number));
    let sizes = [0, 1, kind.largest(), kind.infinity(), kind.nan()].into_iter().chain(numbers);
    sizes.flat_map(|size| [size, size | kind.sign_bit()]).collect()
}

/// The types of the operands and of the result, for each way to use `op`.
fn signatures(op: Op) -> Vec<(Vec<Type>, Type)> {
    use FloatConversion::*;
    use FloatOp::*;
    let floats = [Type::F32, Type::F64];
    let mixed =
        floats.iter().flat_map(|&float| [Type::I8, Type::I32, Type::I64].map(|it| (float, it)));
    match op {
        _ if !op.is_basic() => Vec::new(),
        Op::Float(Fma) => floats.map(|ty| (vec![ty; 3], ty)).into(),
        Op::Float(Sqrt | Neg | Abs | Floor | Ceil | Trunc | Nearest) => {
            floats.map(|ty| (vec![ty], ty)).into()
        }
        Op::Float(_) => floats.map(|ty| (vec![ty; 2], ty)).into(),
        Op::FloatCompare(_) => floats.map(|ty| (vec![ty; 2], Type::I1)).into(),
        Op::FloatConvert(Extend) => vec![(vec![Type::F32], Type::F64)],
        Op::FloatConvert(Narrow) => vec![(vec![Type::F64], Type::F32)],
        Op::FloatConvert(ToSigned | ToUnsigned) => {
            mixed.map(|(float, int)| (vec![float], int)).collect()
        }
        Op::FloatConvert(_) => mixed.map(|(float, int)| (vec![int], float)).collect(),
        _ => Vec::new(),
    }
}

#[test]
fn the_engines_agree_with_each_folded_float() {
    let mut random = fastrand::Rng::with_seed(1);
    for &op in Op::ALL.iter().filter(|&&op| !signatures(op).is_empty()) {
        let mut file = String::new();
        for (index, (from, to)) in signatures(op).into_iter().enumerate() {
            let names = &["%a", "%b", "%c"][..from.len()];
            let params = Vec::from_iter(names.iter().map(|name| format!("{name}: {}", from[0])));
            let (name, params, names) = (op.name(), params.join(", "), names.join(", "));
            writeln!(file, "export func @f{index}({params}) -> {to} {{\n%r: {to} = {name} {names}\nreturn %r\n}}").unwrap();
            let edges = edges(from[0]);
            for _ in 0..100 * from.len() {
                let operands =
                    Vec::from_iter(from.iter().map(|_| edges[random.usize(..edges.len())]));
                if let Some(bits) = fold(op, from[0], to, &operands) {
                    let shown = Vec::from_iter(operands.iter().map(|&bits| from[0].format(bits)));
                    writeln!(file, "; run: @f{index}({}) => {}", shown.join(", "), to.format(bits))
                        .unwrap();
                }
            }
        }
        assert!(file.contains("; run:"), "`{}` is never folded", op.name());
        phizz_on("replay -", file).expect(0);
    }
}
