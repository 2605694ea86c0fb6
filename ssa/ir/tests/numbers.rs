//! Tests the text of floats, vectors and flags, and what the verifier says of them.

use phizz_ir::text::parse;
use phizz_ir::{Flags, FloatKind, Op, Operation, verify};

const EVERYTHING: &str = "\
version 1

export global @row = f32 1.5, f32 -inf, f64 1e-40, f16 nan, f32 0x7f800005

export func @main(%x: f32, %v: i32x4) -> f32, i64, i32x2 {
entry:
  %all: f32x4 = splat %x
  %row: f32x4 = load @row
  %sum: f32x4 = fadd.nnan.nsz %all, %row
  %low: i1x4 = fcmp.olt %sum, -0.0
  %odd: i1x4 = fclass %sum, 3
  %some: i32x4 = vector 1, 2, poison, 4
  %mixed: i32x4 = select %low, %v, 7
  %more: i32x4 = insert %mixed, 9, 3
  %pair: i32x2 = shuffle %more, %some, 5, poison
  %bits: i64 = bitcast %pair
  %total: f32 = reduce.fadd.reassoc 0.0, %sum
  %whole: i8 = fptosi.bounded %total
  %shifted: i8 = shl.nuw.nsw %whole, 1
  %part: i8 = sdiv.exact %shifted, 2
  return %total, %bits, %pair
}
";

fn complaint(body: &str) -> String {
    let text = format!("func @f(%x: f32, %n: i32, %v: i32x4) {{\n{body}\nreturn\n}}");
    parse(&text).err().unwrap_or_else(|| panic!("`{body}` is accepted")).message
}

#[test]
fn printed_text_reads_back_unchanged() {
    assert_eq!(parse(EVERYTHING).unwrap().to_string(), EVERYTHING);
}

#[test]
fn splitting_leaves_a_valid_module_with_no_vector() {
    let module = parse(EVERYTHING).unwrap();
    let split = module.without_vectors();
    verify(&split).unwrap();
    assert!(!split.has_type(phizz_ir::Type::is_vector));
    assert_eq!(split.functions.values().next().unwrap().params().len(), 5);
}

#[test]
fn every_float_is_written_so_that_it_reads_back() {
    let mut bits: u128 = 1;
    for kind in FloatKind::ALL.repeat(2000) {
        bits = bits.wrapping_mul(0x2360_ED05_1FC6_5DA4_4385_DF64_9FCC_F645).wrapping_add(1);
        let own = bits >> (128 - kind.width());
        assert_eq!(kind.parse(&kind.format(own)), Some(own), "{} {own:#x}", kind.name());
    }
}

#[test]
fn every_set_of_flags_has_a_name_that_reads_back() {
    for &op in Op::ALL {
        for operation in op.allowed_flags().subsets().map(|flags: Flags| op.with(flags)) {
            let read = Operation::from_name(&operation.to_string());
            assert!(!operation.is_valid() || read == Some(operation), "{operation}");
        }
    }
}

#[test]
fn a_struct_may_have_the_name_of_a_float() {
    let text = "type f32 = {a: i8, b: i8}\ntype two = [2: f32]\nglobal @g = i8 sizeof two";
    assert!(parse(text).unwrap().to_string().contains("i8 4"));
}

#[test]
fn mistakes_are_named() {
    for (body, words) in [
        ("%y: f32 = add %x, %x", "needs an integer"),
        ("%y: i32 = fadd %n, %n", "needs a float"),
        ("%y: i32 = add %n, 1.5", "`1.5` is not a number of type i32"),
        ("%y: f32 = fadd.nsw %x, %x", "may not have the flag `nsw`"),
        ("%y: i32 = select.nnan true, %n, %n", "may not have the flag `nnan`"),
        ("%y: i32x2 = add %v, %v", "needs i32x2"),
        ("%y: i32x4 = sdiv %v, %v", "needs an integer"),
        ("%y: i32 = extract %v, 4", "not a number below 4"),
        ("%y: i32 = extract %v, %n", "not a number below 4"),
        ("%y: i32x4 = vector 1, 2", "an operand for each lane"),
        ("%y: f64 = bitcast %x", "their sizes differ"),
        ("%y: f16 = fpext %x", "must widen"),
        ("%y: i1x8 = load null", "not whole bytes"),
        ("%y: i8x65 = splat 0", "1 to 64 lanes"),
    ] {
        assert!(complaint(body).contains(words), "`{body}`: {}", complaint(body));
    }
}
