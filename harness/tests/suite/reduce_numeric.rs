//! `phizz reduce`, and the grouping of findings, on floats and vectors.

use phizz_case::Diff;

use crate::scratch::Scratch;

const IR: &str = "; run: @f(1.25, 2.7, 3.1, 4.9, 77, 0.333)
export func @f(%v: f64x4, %n: i32, %x: f64) -> f64, i32 {
entry:
  %all: f64x4 = splat %x
  jump loop
loop:
  %sum: f64x4 = phi [entry: 0.1], [loop: %next]
  %i: i32 = phi [entry: 0], [loop: %j]
  %mixed: f64x4 = shuffle %v, %all, 3, 4, 1, 6
  %ratio: f64x4 = fdiv.nnan.nsz.arcp %mixed, 7.123
  %next: f64x4 = fadd %sum, %ratio
  %j: i32 = add %i, 1
  %more: i1 = slt %j, 3
  branch %more, loop, done
done:
  %whole: i32x4 = fptosi %next
  %changed: i32x4 = insert %whole, %n, 2
  %most: i32 = reduce.smax %changed
  %total: f64 = reduce.fadd %x, %next
  return %total, %most
}";

const LLVM: &str = "define <8 x i16> @f(<8 x double> %v, <8 x i32> %w, ptr %p, double %x) {
  %one = insertelement <8 x double> poison, double %x, i64 0
  %all = shufflevector <8 x double> %one, <8 x double> poison, <8 x i32> zeroinitializer
  %ratio = fdiv fast <8 x double> %v, <double 0.1, double 2.0, double 3.0, double 4.0, double 5.0, double 6.0, double 7.0, double 0x7FF0000000000000>
  %root = call <8 x double> @llvm.minnum.v8f64(<8 x double> %ratio, <8 x double> %all)
  %half = shufflevector <8 x double> %root, <8 x double> %v, <4 x i32> <i32 7, i32 9, i32 poison, i32 15>
  %less = call <4 x double> @llvm.minnum.v4f64(<4 x double> %half, <4 x double> splat (double 1.1))
  %short = fptrunc <4 x double> %less to <4 x float>
  %sum = call float @llvm.vector.reduce.fadd.v4f32(float 1.0, <4 x float> %short)
  %wide = fpext float %sum to fp128
  %more = fmul fp128 %wide, 0xL00000000000000004000900000000000
  store fp128 %more, ptr %p
  %low = trunc <8 x i32> %w to <8 x i16>
  %pairs = bitcast <8 x i16> %low to <2 x i64>
  %back = bitcast <2 x i64> %pairs to <8 x i16>
  ret <8 x i16> %back
}
declare <8 x double> @llvm.minnum.v8f64(<8 x double>, <8 x double>)
declare <4 x double> @llvm.minnum.v4f64(<4 x double>, <4 x double>)
declare float @llvm.vector.reduce.fadd.v4f32(float, <4 x float>)
";

/// Reduces `text` for as long as it has a line that matches `wanted`.
fn reduced(extension: &str, text: &str, wanted: &str) -> String {
    let name = format!("case.{extension}");
    let command = format!("phizz reduce {name} --jobs 1 -o - --test 'grep -Eq \"{wanted}\"'");
    Scratch::with(&[(&name, text)]).run(&command).expect(0).stdout
}

#[test]
fn a_vector_of_doubles_becomes_one_float_with_the_flag_that_matters() {
    let text = reduced("ssa", IR, "fdiv.*nsz");
    assert!(text.contains(": f32 = fdiv.nsz "), "{text}");
    assert!(!text.contains("f64") && !text.contains("7.123") && !text.contains("f32x"), "{text}");

    let text = reduced("ll", LLVM, "fdiv.*(fast|nsz)");
    assert!(text.contains("= fdiv nsz float ") && !text.contains(" x "), "{text}");
}

#[test]
fn a_vector_that_is_needed_keeps_few_lanes() {
    for wanted in ["shuffle", "insert", "reduce.smax"] {
        let text = reduced("ssa", IR, wanted);
        assert!(text.contains("x2") && !text.contains("x4"), "{text}");
    }
    let text = reduced("ll", LLVM, "call.*reduce.fadd");
    assert!(text.contains("@llvm.vector.reduce.fadd.v1f32(float, <1 x float>)"), "{text}");
}

#[test]
fn the_lane_that_goes_wrong_is_the_one_that_is_kept() {
    let program = "; run: @f(1, 2, 3, 4, 5, 6, 700, 8)
        export func @f(%v: i32x8) -> i32x8 {\n%r: i32x8 = add %v, %v\nreturn %r\n}";
    let scratch =
        Scratch::with(&[("case.ssa", program), ("script", "phizz run $1 | grep -q 1400")]);
    let text = scratch.run("phizz reduce case.ssa -o - --test 'sh script'").expect(0).stdout;
    assert!(text.contains("=> 1400\n") && !text.contains("i32x"), "{text}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn every_candidate_is_valid() {
    let script =
        "llvm-as-22 \"$2\" -o /dev/null 2> errors; [ -s errors ] && cat errors \"$2\" >> invalid
                  for word in $1; do grep -q \"= $word\" \"$2\" || exit 1; done";
    let scratch = Scratch::with(&[("case.ll", LLVM), ("script", script), ("invalid", "")]);
    for words in [
        "fdiv.*0x shufflevector.*%root call.*%half fp.*%less",
        "fmul.*%wide bitcast.*%low insertelement",
    ] {
        let command =
            format!("phizz reduce case.ll --jobs 1 --opt none --test 'sh script \"{words}\"'");
        scratch.run(&command).expect(0);
        assert_eq!(scratch.read("invalid"), "");
    }
}

#[test]
fn an_edit_of_floats_or_vectors_is_named_by_what_matters_in_it() {
    let module = |body: &str| {
        let text = format!("export func @f(%x: f32, %v: f32x4) -> f32 {{\n{body}\nreturn %r\n}}");
        phizz_ir::text::parse(&text).unwrap()
    };
    let rows = [
        ("%r: f32 = fmul %x, 2.0", "%r: f32 = fmul.nsz %x, 2.0", "flags of fmul.nsz added"),
        (
            "%n: f32 = fneg %x\n%r: f32 = fmul %n, %x",
            "%n: f32 = fneg %x\n%r: f32 = fdiv %n, %x",
            "fmul to fdiv, after fneg",
        ),
        (
            "%r: f32 = fmul %x, %x",
            "%s: f32x4 = splat %x\n%p: f32x4 = fadd %s, %s\n%r: f32 = extract %p, 0",
            "fmul to fadd",
        ),
        (
            "%s: f32x2 = shuffle %v, %v, 1, 2\n%r: f32 = extract %s, 0",
            "%s: f32x2 = shuffle %v, %v, 3, 2\n%r: f32 = extract %s, 0",
            "constant of shuffle changed",
        ),
    ];
    for (before, after, words) in rows {
        assert_eq!(Diff::between(&module(before), &module(after)).described(""), words);
    }
}
