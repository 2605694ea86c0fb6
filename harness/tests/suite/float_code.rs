//! Machine code for floats. The interpreter computes in software, and the compiled code has to agree with it.

use std::fmt::Write;

use phizz_ir::{FloatConversion, FloatOp, Op, Shape, Type};

use crate::arithmetic::boundaries;
use crate::binary::phizz_on;

const FLOATS: [Type; 2] = [Type::F32, Type::F64];
const INTEGERS: [Type; 5] = [Type::I1, Type::I8, Type::I16, Type::I32, Type::I64];

/// Between them, these take every selector, both allocators, and the fewest registers that there can be.
const SETTINGS: [&str; 3] = [
    "passes=",
    "passes= select=plain deconstruct=early registers=rcx,r12,r13,xmm0,xmm9,xmm15 peephole=yes reschedule=yes moves=xor-swaps",
    "passes= select=pbqp schedule=random registers=rax,rbx,r8,xmm1,xmm8,xmm12 peephole=yes moves=temporaries",
];

fn check(program: &str) {
    for settings in SETTINGS {
        let ran = phizz_on("replay -", format!("; phizz: {settings}\n{program}")).expect(0);
        assert_eq!(ran.stderr, "");
    }
}

/// Zeros, ties, the ends of the format, and a quiet and a signalling NaN.
fn special(ty: Type) -> Vec<u128> {
    let kind = ty.float_kind().unwrap();
    let ends = [1, kind.largest(), kind.infinity(), kind.nan(), kind.infinity() + 1];
    let positive = [0.0, 0.5, 1.5, 2.5].map(|number| kind.nearest(number)).into_iter().chain(ends);
    positive.flat_map(|bits| [bits, bits | kind.sign_bit()]).collect()
}

/// Adds a function that does `op`, and a call of it for each list of arguments.
fn add(file: &mut String, op: Op, from: Type, to: Type, calls: &[Vec<u128>]) {
    let name = format!("@{}.{from}.{to}", op.name());
    let operands = &["%a", "%b", "%c"][..calls[0].len()];
    let params =
        Vec::from_iter(operands.iter().map(|operand| format!("{operand}: {from}"))).join(", ");
    let body = format!("%r: {to} = {} {}\nreturn %r", op.name(), operands.join(", "));
    writeln!(file, "export func {name}({params}) -> {to} {{\n{body}\n}}").unwrap();
    for call in calls {
        let arguments = Vec::from_iter(call.iter().map(|&bits| from.format(bits)));
        writeln!(file, "; run: {name}({})", arguments.join(", ")).unwrap();
    }
}

#[test]
fn arithmetic_and_comparisons_of_special_numbers() {
    for ty in FLOATS {
        let (numbers, mut file) = (special(ty), String::new());
        for &op in Op::ALL.iter().filter(|op| op.is_basic() && **op != Op::Float(FloatOp::Rem)) {
            let (Op::Float(_) | Op::FloatCompare(_), Shape::Fixed { operands, .. }) =
                (op, op.shape())
            else {
                continue;
            };
            let count = numbers.len();
            let call = |index: usize| {
                let picks = [index % count, index / count, index * 5 % (count - 1)];
                picks[..operands.len()].iter().map(|&pick| numbers[pick]).collect()
            };
            let calls = Vec::from_iter((0..count.pow(operands.len().min(2) as u32)).map(call));
            add(&mut file, op, ty, if let Op::Float(_) = op { ty } else { Type::I1 }, &calls);
        }
        check(&file);
    }
}

#[test]
fn conversions_at_the_ends_of_every_range() {
    use FloatConversion::*;
    let each = |numbers: Vec<u128>| Vec::from_iter(numbers.into_iter().map(|bits| vec![bits]));
    let mut file = String::new();
    for (float, other, resize) in [(Type::F32, Type::F64, Extend), (Type::F64, Type::F32, Narrow)] {
        let kind = float.float_kind().unwrap();
        add(&mut file, Op::FloatConvert(resize), float, other, &each(special(float)));
        add(&mut file, Op::Bitcast, float, float.as_bits(), &each(special(float)));
        add(&mut file, Op::Bitcast, float.as_bits(), float, &each(special(float)));
        for int in INTEGERS {
            let powers =
                [int.width() - 1, int.width()].map(|power| kind.nearest((1_u128 << power) as f64));
            let near = powers.into_iter().flat_map(|bits| [bits - 1, bits, bits + 1]);
            let floats = each(
                near.flat_map(|bits| [bits, bits | kind.sign_bit()])
                    .chain(special(float))
                    .collect(),
            );
            // Only its lowest bit keeps this one from being a tie.
            let just_over_a_tie = (1 << 63 | 1 << (63 - kind.precision()) | 1) & int.mask();
            let integers = each([boundaries(int), vec![just_over_a_tie]].concat());
            for (to_int, to_float) in [(ToSigned, FromSigned), (ToUnsigned, FromUnsigned)] {
                add(&mut file, Op::FloatConvert(to_int), float, int, &floats);
                add(&mut file, Op::FloatConvert(to_float), int, float, &integers);
            }
        }
    }
    check(&file);
}

/// Each trip passes every argument to the next parameter of its type, so both banks overflow onto the stack.
#[test]
fn arguments_of_both_banks_are_permuted_across_a_call() {
    let types = [Type::F64, Type::I32, Type::F32].repeat(7);
    let list = |item: &dyn Fn(usize, Type) -> String| {
        Vec::from_iter(types.iter().enumerate().map(|(index, &ty)| item(index, ty))).join(", ")
    };
    let number = |index: usize, ty: Type| {
        if ty.is_float() { format!("{index}.5") } else { index.to_string() }
    };
    let rotated = |index: usize, trips: usize| (index + 3 * trips) % types.len();
    let program = format!(
        "; run: @rotate(2, {}) => {}
         export func @rotate(%trips: i8, {}) -> {} {{
           %again: i1 = ne %trips, 0
           branch %again, more, done
         more:
           %fewer: i8 = sub %trips, 1
           {} = call @rotate(%fewer, {})
           return {}
         done:
           return {}
         }}",
        list(&number),
        list(&|index, ty| number(rotated(index, 2), ty)),
        list(&|index, ty| format!("%a{index}: {ty}")),
        list(&|_, ty| ty.to_string()),
        list(&|index, ty| format!("%r{index}: {ty}")),
        list(&|index, _| format!("%a{}", rotated(index, 1))),
        list(&|index, _| format!("%r{index}")),
        list(&|index, _| format!("%a{index}")),
    );
    check(&program);
}

#[test]
fn phis_of_one_width_and_two_banks_swap_in_a_loop() {
    check(
        "; run: @main(1.5, 2.5, 3, 4) => 2.5, 4 output \"1.500000000000000002.500000000000000001.50000000000000000\"
         export func @main(%x0: f64, %y0: f64, %i0: i64, %j0: i64) -> f64, i64 {
         entry:
           jump head
         head:
           %x: f64 = phi [entry: %x0], [head: %y]
           %i: i64 = phi [entry: %i0], [head: %j]
           %y: f64 = phi [entry: %y0], [head: %x]
           %j: i64 = phi [entry: %j0], [head: %i]
           %n: f32 = phi [entry: 0.0], [head: %next]
           putfloat %x
           %next: f32 = fadd %n, 1.0
           %more: i1 = fcmp.une %next, 3.0
           branch %more, head, done
         done:
           return %y, %j
         }",
    );
}

#[test]
fn a_list_of_registers_limits_only_the_banks_that_it_names() {
    let code = |registers: &str| {
        let program = "export func @main(%x: f64) -> f64 {\n%y: f64 = fmul %x, 3.0\nreturn %y\n}";
        phizz_on("opt - --emit asm", format!("; phizz: registers={registers}\n{program}"))
    };
    assert!(code("rax,rbx,r12").expect(0).stdout.contains("xmm1"));
    assert!(code("xmm7,xmm8,xmm9").expect(0).stdout.contains("xmm7"));
    code("rax,rbx,r12,xmm0").expect(2).says("at least 3 XMM registers");
}
