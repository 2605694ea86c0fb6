//! The constant folder, the interpreter, Cranelift and our back end each spell out the arithmetic.
//! Here the folder states the answers, and the three engines are held to them.

use std::fmt::Write;

use phizz_ir::{Conversion, Op, Type};
use phizz_passes::optimize::fold::fold;

use crate::binary::phizz_on;

fn arithmetic_ops() -> impl Iterator<Item = Op> {
    Op::ALL
        .iter()
        .copied()
        .filter(|op| matches!(op, Op::Binary(_) | Op::Unary(_) | Op::Compare(_) | Op::Divide(_)))
}

fn result_type(op: Op, ty: Type) -> Type {
    if matches!(op, Op::Compare(_)) { Type::I1 } else { ty }
}

fn arity(op: Op) -> usize {
    if matches!(op, Op::Unary(_) | Op::Convert(_)) { 1 } else { 2 }
}

#[test]
fn every_pair_of_bytes() {
    for op in arithmetic_ops() {
        let (name, to, operands) =
            (op.name(), result_type(op, Type::I8), ["%a", "%a, %b"][arity(op) - 1]);
        let skips = |condition: bool| u8::from(condition);
        let (by_zero, overflow) = (
            skips(matches!(op, Op::Divide(_))),
            skips(matches!(op, Op::Divide(op) if op.is_signed())),
        );
        let program = format!(
            "export func @main() {{
               %pair: i16 = copy 0
               jump test
             test:
               %high: i16 = lshr %pair, 8
               %a: i8 = trunc %high
               %b: i8 = trunc %pair
               %zero: i1 = eq %b, 0
               %zero = and %zero, {by_zero}
               %skip: i1 = eq %pair, 0x80FF
               %skip = and %skip, {overflow}
               %skip = or %skip, %zero
               branch %skip, next, compute
             compute:
               %result: {to} = {name} {operands}
               print %result
               jump next
             next:
               %pair = add %pair, 1
               %more: i1 = ne %pair, 0
               branch %more, test, done
             done:
               return
             }}"
        );
        let answers = (0..0x1_0000)
            .filter_map(|pair| fold(op, Type::I8, to, &[pair >> 8, pair & 0xFF][..arity(op)]));
        let expected: String = answers.map(|bits| format!("{}\n", to.to_number(bits))).collect();
        assert!(
            phizz_on("run -", program).expect(0).stdout == expected,
            "`{name}` differs from the folder"
        );
    }
}

pub(crate) fn boundaries(ty: Type) -> Vec<u128> {
    let (sign, width) = (ty.mask() / 2 + 1, u128::from(ty.width()));
    let mut all = [
        0,
        1,
        2,
        width - 1,
        width,
        width + 1,
        0x8000_0000,
        sign - 1,
        sign,
        sign + 1,
        !1,
        !0,
        0x9E37_79B9_7F4A_7C15_F39C_C060_5CED_C835,
    ]
    .map(|bits| bits & ty.mask())
    .to_vec();
    all.sort_unstable();
    all.dedup();
    all
}

/// A file with a function for each operation on `ty`, and the folder's answers as its `run:` lines.
fn boundary_file(ty: Type, others: &[Type]) -> String {
    let conversions = others.iter().flat_map(|&to| match to.width().cmp(&ty.width()) {
        std::cmp::Ordering::Less => vec![(Op::Convert(Conversion::Trunc), to)],
        std::cmp::Ordering::Equal => Vec::new(),
        std::cmp::Ordering::Greater => {
            vec![(Op::Convert(Conversion::Zext), to), (Op::Convert(Conversion::Sext), to)]
        }
    });
    let mut file = String::new();
    for (op, to) in arithmetic_ops().map(|op| (op, result_type(op, ty))).chain(conversions) {
        let (name, operands) = (op.name(), ["%a", "%a, %b"][arity(op) - 1]);
        writeln!(file, "export func @{name}.{to}(%a: {ty}, %b: {ty}) -> {to} {{\n%r: {to} = {name} {operands}\nreturn %r\n}}").unwrap();
        for (a, b) in
            boundaries(ty).into_iter().flat_map(|a| boundaries(ty).into_iter().map(move |b| (a, b)))
        {
            let trap = if b == 0 { "trap divide_by_zero" } else { "trap divide_overflow" };
            let answer = fold(op, ty, to, &[a, b][..arity(op)])
                .map_or(trap.to_owned(), |bits| bits.to_string());
            writeln!(file, "; run: @{name}.{to}({a}, {b}) => {answer}").unwrap();
        }
    }
    file
}

#[test]
fn boundaries_of_every_register_type() {
    let types = [Type::I1, Type::I8, Type::I16, Type::I32, Type::I64];
    for ty in types {
        assert_eq!(phizz_on("replay -", boundary_file(ty, &types)).expect(0).stderr, "");
    }
}

#[test]
fn boundaries_of_types_that_only_the_interpreter_has() {
    let types = [2, 9, 33, 65, 127, 128].map(Type::Int);
    for ty in types {
        phizz_on("replay -", boundary_file(ty, &types))
            .expect(0)
            .says("left out cranelift and native code");
    }
}
