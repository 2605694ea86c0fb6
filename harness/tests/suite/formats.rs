//! LLVM IR, Bril and Cranelift IR, in and out.

use std::sync::Arc;

use phizz_campaign::Plan;
use phizz_case::{Language, SsaStyle};
use phizz_formats::Reading;
use phizz_formats::bril::{self, Phis};
use phizz_generators::{Feature, Features};
use phizz_interpreter::{Ending, Interpreter, Observed};
use phizz_ir::Type;
use phizz_ir::runtime::float_text;
use phizz_subjects::TextPass;

use crate::binary::{Ran, phizz, phizz_on};

/// A function of `%x` and `%y`, both `i8`, whose `body` ends by returning an `i8`.
fn run_llvm(body: &str, x: i32, y: i32) -> Ran {
    let text =
        format!("@g = global [4 x i8] zeroinitializer\ndefine i8 @f(i8 %x, i8 %y) {{\n{body}\n}}");
    phizz_on(&format!("run - --format llvm -- {x} {y}"), text)
}

#[test]
fn a_broken_promise_is_poison_and_a_kept_one_is_not() {
    let rows = [
        ("add nsw i8 %x, %y", (100, 27), "127", (100, 28)),
        ("sub nuw i8 %x, %y", (3, 3), "0", (3, 4)),
        ("mul nuw nsw i8 %x, %y", (9, 14), "126", (16, 8)),
        ("shl i8 %x, %y", (1, 7), "-128", (1, 8)),
        ("shl nsw i8 %x, %y", (-1, 7), "-128", (1, 7)),
        ("lshr exact i8 %x, %y", (12, 2), "3", (12, 3)),
        ("sdiv exact i8 %x, %y", (-12, 4), "-3", (-13, 4)),
        ("or disjoint i8 %x, %y", (5, 2), "7", (5, 3)),
        ("call i8 @llvm.abs.i8(i8 %x, i1 true)", (-127, 0), "127", (-128, 0)),
        ("call i8 @llvm.cttz.i8(i8 %x, i1 true)", (8, 0), "3", (0, 0)),
        ("call range(i8 -2, 3) i8 @llvm.smax.i8(i8 %x, i8 %y)", (-2, -9), "-2", (3, 0)),
        ("call i8 @llvm.sshl.sat.i8(i8 %x, i8 %y)", (-3, 7), "-128", (0, 8)),
    ];
    for (instruction, kept, result, broken) in rows {
        let body = format!("%r = {instruction}\n%masked = and i8 %r, -1\nret i8 %masked");
        assert_eq!(
            run_llvm(&body, kept.0, kept.1).expect(0).stdout,
            format!("=> {result}\n"),
            "{instruction}"
        );
        assert_eq!(
            run_llvm(&body, broken.0, broken.1).expect(0).stdout,
            "=> unknown\n",
            "{instruction}"
        );
    }
}

#[test]
fn what_llvm_leaves_undefined_is_undefined() {
    let rows = [
        ("%r = srem i8 %x, %y\nret i8 %r", (-128, 2), (-128, -1)),
        (
            "%c = icmp samesign ult i8 %x, %y\nbr i1 %c, label %a, label %a\na:\nret i8 0",
            (1, 2),
            (1, -2),
        ),
        ("%c = icmp ne i8 %x, 0\ncall void @llvm.assume(i1 %c)\nret i8 0", (1, 0), (0, 0)),
        (
            "%r = add nuw i8 %x, %y\n%s = call i8 @llvm.umin.i8(i8 noundef %r, i8 0)\nret i8 0",
            (1, 1),
            (-1, 1),
        ),
        (
            "%p = getelementptr inbounds i8, ptr @g, i8 %x\n%q = getelementptr i8, ptr %p, i8 %y\n%r = load i8, ptr %q\nret i8 %r",
            (4, -1),
            (5, -2),
        ),
    ];
    for (body, defined, undefined) in rows {
        run_llvm(body, defined.0, defined.1).expect(0);
        run_llvm(body, undefined.0, undefined.1).expect(3).says("is undefined");
    }
}

#[test]
fn main_gets_its_command_line() {
    let output = phizz("run harness/tests/formats/printf.ll -- one two").expect(0).stdout;
    assert!(output.ends_with("\n3\n=> 0\n"), "{output}");
}

#[test]
fn each_error_of_bril_is_undefined() {
    let start = "@main { one: int = const 1; zero: int = const 0; no: bool = const false;";
    let errors = [
        "x: int = div one zero;",
        "br no .set .use; .set: x: int = const 1; .use: y: int = id x;",
        "p: ptr<int> = alloc one;",
        "p: ptr<int> = alloc zero; free p;",
        "p: ptr<int> = alloc one; x: int = load p; free p;",
        "p: ptr<int> = alloc one; free p; free p;",
        "x: int = get;",
    ];
    for error in errors {
        phizz_on("run - --format bril", format!("{start} {error} }}"))
            .expect(3)
            .says("is undefined");
    }
    phizz_on("run - --format bril", format!("{start} x: int = undef; y: int = id x; }}")).expect(0);
}

#[test]
fn what_is_outside_the_subset_is_named_with_its_line() {
    let files = [
        (
            "llvm",
            "define void @main() {\n  %x = sitofp i8 1 to ppc_fp128\n  ret void\n}",
            "line 2: `ppc_fp128`",
        ),
        (
            "llvm",
            "@g = global i8 0\ndefine i8 @main() {\n  %x = load atomic i8, ptr @g seq_cst, align 1\n  ret i8 %x\n}",
            "line 3: an atomic `load`",
        ),
        (
            "llvm",
            "declare void @f()\ndefine void @main() {\n  call void @f()\n  ret void\n}",
            "line 3: this call of `@f`",
        ),
        ("bril", "@main {\n  x: any = const 1;\n}", "line 2: `any`"),
        (
            "json",
            "{\"functions\": [{\"name\": \"main\", \"instrs\": [\n{\"op\": \"speculate\"}]}]}",
            "line 2: `speculate`",
        ),
        ("clif", "function %f() {\nblock0:\n    fence\n    return\n}", "line 3: `fence`"),
    ];
    for (format, text, why) in files {
        let replayed =
            phizz_on(&format!("replay - --json --format {format}"), text).expect(3).says(why);
        assert_eq!(
            replayed.json(),
            serde_json::json!({"passed": 0, "failed": 0, "unsupported": 1})
        );
        phizz_on(&format!("run - --format {format}"), text).expect(2).says("is unsupported");
    }
}

#[test]
fn what_is_not_valid_is_refused_with_its_cause() {
    let files = [
        ("llvm", "define i8 @f() {\n  ret i8 %x\n}", "nothing defines `%x`"),
        (
            "llvm",
            "define i8 @f() {\n  %a = add i8 %b, 1\n  %b = add i8 1, 1\n  ret i8 %a\n}",
            "`%b` does not dominate",
        ),
        ("llvm", "define i8 @f(i16 %x) {\n  ret i8 %x\n}", "does not have the type"),
        (
            "llvm",
            "define i8 @f() {\na:\n  br label %b\nb:\n  %x = phi i8 [ 1, %a ], [ 2, %b ]\n  ret i8 %x\n}",
            "one entry for each edge",
        ),
        ("llvm", "define i8 @f() {\n  ret i8 0", "the file ends where an instruction should be"),
        (
            "llvm",
            "define void @f(i1 %c) {\na:\n  br i1 %c, label %b, label %a\nb:\n  ret void\n}",
            "goes to the entry block",
        ),
        ("clif", "function %f() {\nblock1005500000:\n    return\n}", "a number this high"),
        ("bril", "@main { jmp .nowhere; }", "no label `.nowhere`"),
        ("bril", "@main { t: bool = const true; x: int = add t t; }", "does not have the type"),
        ("bril", "# ARGS: 1 2\n@main(n: int) {}", "not arguments for `@main(int)`"),
        ("json", "{\"functions\": [{\"name\": 3}]}", "not Bril JSON"),
        ("clif", "function %f() -> i8 {\nblock0:\n    return\n}", "verifier"),
    ];
    for (format, text, cause) in files {
        phizz_on(&format!("run - --format {format}"), text).expect(2).says(cause);
    }
}

#[test]
fn a_wrong_stated_result_fails_the_replay() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("a.bril", "@main { x: int = const 1; print x; }"),
        ("a.out", "2\n"),
        (
            "b.ll",
            "declare i32 @putchar(i32)\ndefine i32 @main() {\n  call i32 @putchar(i32 65)\n  ret i32 0\n}",
        ),
        ("b.expected", "B"),
        (
            "c.clif",
            "function %f() -> i8 {\nblock0:\n    v0 = iconst.i8 1\n    return v0\n}\n; run: %f() != 1",
        ),
        ("package.json", "{}"),
    ];
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    let totals = phizz(&format!("replay --json {}", folder.path().display())).expect(1).json();
    assert_eq!(totals, serde_json::json!({"passed": 0, "failed": 3, "unsupported": 0}));
}

/// The stated results are those of the program before it was written out.
#[test]
fn generated_programs_mean_the_same_in_llvm_and_cranelift() {
    let folder = tempfile::tempdir().unwrap();
    for seed in 0..25 {
        for (format, extension) in [("llvm", "ll"), ("clif", "clif")] {
            let form = if seed % 4 == 0 { "variables" } else { "ssa" };
            let text =
                phizz(&format!("gen --seed {seed} --emit {format} --form {form}")).expect(0).stdout;
            std::fs::write(folder.path().join(format!("{seed}.{extension}")), text).unwrap();
        }
    }
    let totals = phizz(&format!("replay --json {}", folder.path().display())).json();
    // Cranelift cannot state a run that traps, so a file may have none.
    assert!(totals["failed"] == 0 && totals["passed"].as_u64().unwrap() >= 48, "{totals}");
}

#[test]
fn generated_programs_mean_the_same_in_bril() {
    let pass = TextPass::command("cat", Language::Bril, SsaStyle::Variables);
    let mut plan = Plan::with_only(1, Arc::new(pass), Features::all().without(Feature::Variables));
    plan.generator.size = 120;
    for program in 0..150 {
        let draft = plan.draft(program);
        let phis = [Phis::Copies, Phis::SetAndGet, Phis::Phi][program as usize % 3];
        let text =
            [bril::write_text, bril::write_json][program as usize % 2](&draft.program.module, phis)
                .unwrap();
        let module = bril::read(&text, Reading::Strict).unwrap().module;
        for sample in
            draft.reference().samples.iter().filter(|sample| &*sample.input.function == "main")
        {
            let Ending::Returned(results) = &sample.behaviour.ending else { continue };
            let run = Interpreter::new(&module, 0).run(
                module.function_named("main").unwrap(),
                &sample.input.bits(),
                1 << 24,
            );
            let printed = String::from_utf8(run.behaviour.output)
                .unwrap()
                .replace("true", "1")
                .replace("false", "0");
            let line = |result: &Observed| match result {
                Observed::Int(Type::F64, bits) => {
                    float_text(f64::from_bits((bits.value | bits.unknown) as u64)) + "\n"
                }
                _ => format!("{result}\n"),
            };
            let results: String = results.iter().map(line).collect();
            assert_eq!(run.behaviour.ending, Ending::Returned(Vec::new()), "{text}");
            assert_eq!(
                printed,
                String::from_utf8_lossy(&sample.behaviour.output).into_owned() + &results,
                "{text}"
            );
        }
    }
}

#[test]
fn a_file_goes_through_our_passes_and_out_again() {
    for (file, emit) in [
        ("core.bril", "bril --form ssa"),
        ("core.bril", "llvm"),
        ("printf.ll", "llvm"),
        ("opcodes.clif", "clif"),
        ("memory.ll", "llvm"),
    ] {
        let path = format!("harness/tests/formats/{file}");
        // Memory that holds anything but `int` cannot be written as Bril.
        let text = std::fs::read_to_string(crate::binary::root().join(&path))
            .unwrap()
            .replace("ptr<bool>", "ptr<int>")
            .replace("last flag", "last n")
            .replace("kept: bool", "kept: int");
        let own = ["bril", "llvm", "clif"]
            .into_iter()
            .find(|own| file.ends_with(own.trim_end_matches("vm")))
            .unwrap();
        let written = phizz_on(
            &format!("opt - --format {own} --passes copy-prop,gvn,dce --emit {emit}"),
            &text,
        )
        .expect(0)
        .stdout;
        let format = emit.split(' ').next().unwrap();
        phizz_on(&format!("replay - --format {format}"), &written).expect(0);
        assert_eq!(
            phizz_on(&format!("run - --format {format}"), written).stdout,
            phizz_on(&format!("run - --format {own}"), text).stdout
        );
    }
}

#[test]
fn what_a_format_cannot_say_is_an_error() {
    phizz_on("opt - --emit bril", "func @main(%x: i8) {\nreturn\n}")
        .expect(2)
        .says("Bril cannot say i8");
    phizz_on("opt - --emit clif", "func @main() {\nprint i8 1\nreturn\n}")
        .expect(2)
        .says("cannot say `print`");
}

#[test]
fn a_foreign_file_is_reduced_in_its_own_format() {
    let text = phizz("gen --seed 5 --emit llvm").expect(0).stdout;
    let mut command = crate::binary::command("reduce - --format llvm --test");
    command.arg("grep -q ' = mul '");
    let reduced = crate::binary::finish(command, text).expect(0).stdout;
    assert!(reduced.contains(" = mul ") && reduced.lines().count() < 16, "{reduced}");
    phizz_on("replay - --format llvm", reduced).expect(0);
}

#[test]
fn a_promise_about_chosen_bits_may_be_broken() {
    let function = |body: &str| format!("define i8 @f() {{\n{body}\n}}");
    let before =
        "%any = freeze i8 poison\n%or = or disjoint i8 %any, 1\n%low = and i8 %or, 1\nret i8 %low";
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("before.ll");
    std::fs::write(&path, function(before)).unwrap();
    let ran = phizz_on(
        &format!("prove edit {} - --format llvm", path.display()),
        function("ret i8 poison"),
    );
    assert!(matches!(ran.status, 0 | 3), "{}", ran.stdout);
}

#[test]
fn llvm_ir_that_phizz_wrote_gains_nothing_by_being_read() {
    let program = "export func @f(%x: i8) -> i1 {
        check.bounds %x, 9
        print %x
        %wraps: i1 = sadd.overflows %x, 120
        return %wraps
    }";
    let written = phizz_on("opt - --emit llvm", program).expect(0).stdout;
    let again = phizz_on("opt - --format llvm --emit llvm", &written).expect(0).stdout;
    assert_eq!(again.lines().count(), written.lines().count(), "{again}");
    assert_eq!(phizz_on("run - --format llvm -- 9", again).expect(0).stdout, "=> trap bounds\n");
}

#[test]
fn bril_keeps_a_size_in_bytes_that_is_also_read() {
    let program = "export func @main(%n: i64) {\n%b: i64 = mul %n, 8\n%p: ptr = alloc %b\nprint %b\n%b: i64 = copy 0\nfree %p\nreturn\n}";
    let bril = phizz_on("opt - --emit bril", program).expect(0).stdout;
    assert!(bril.contains(" = mul "), "{bril}");
}

#[test]
fn a_name_that_the_c_library_has_is_refused_only_where_that_is_called() {
    phizz_on("opt - --emit llvm", "export func @exit() {\nreturn\n}").expect(0);
    phizz_on("opt - --emit llvm", "export func @exit() {\ntrap\n}")
        .expect(2)
        .says("@exit beside the C library's");
}

#[test]
fn a_program_joins_the_corpus_with_what_it_should_print() {
    let corpus = tempfile::tempdir().unwrap();
    let to = corpus.path().display();
    phizz(&format!(
        "corpus add harness/tests/formats/printf.ll harness/tests/formats/core.bril --to {to}"
    ))
    .expect(0);
    assert_eq!(phizz(&format!("replay {to} --json")).expect(0).json()["passed"], 2);
    for output in ["printf.expected", "core.out"] {
        assert!(corpus.path().join(output).is_file(), "{output}");
    }
}
