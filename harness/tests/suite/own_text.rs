//! `phizz check --from`, on LLVM files that the pass gets as they are written.

use serde_json::Value;

use crate::scratch::Scratch;

/// phizz IR can say none of this: the call, the loaded pointer, the attributes or the metadata.
const OPEN: &str = "; my own words
declare i32 @outside(ptr)

define i32 @chase(ptr noalias noundef %p, i32 noundef %x) #0 {
  %q = load ptr, ptr %p, !noundef !0
  %seen = call i32 @outside(ptr %q)
  %spare = xor i32 %seen, %x
  %r = udiv i32 %spare, 3
  ret i32 %r
}

define i32 @other(i32 %x) {
  ret i32 %x
}

attributes #0 = { nounwind cold }
!0 = !{}
";

const CHECK: &str = "phizz check --cmd 'sh pass' --format llvm --seed 1 --size 5 --json --out out";

/// A pass that does `action` only to a module with the attribute `cold`.
fn with_pass(module: &str, action: &str) -> Scratch {
    let pass = format!(
        "text=$(cat); show() {{ printf '%s\\n' \"$text\"; }}
         case $text in *cold*) {action};; *) show;; esac"
    );
    Scratch::with(&[("own.ll", module), ("pass", &pass)])
}

/// Each function has its turn, and none is mutated.
fn findings(scratch: &Scratch, from: &str) -> Vec<Value> {
    let is_given = |path: &std::path::Path| path.iter().any(|part| part == from);
    let files = scratch.contents().into_iter().filter(|(path, _)| is_given(path));
    let text = String::from_iter(files.map(|(_, bytes)| String::from_utf8(bytes).unwrap()));
    let cases = 2 * text.matches("define ").count();
    let json = scratch.run(&format!("{CHECK} --cases {cases} --from {from}")).expect(1).json();
    json["findings"].as_array().unwrap().clone()
}

#[test]
fn the_pass_gets_the_very_text() {
    let scratch = with_pass(OPEN, "show | tee seen | sed 's/xor i32 %seen, %x/xor i32 %x, %seen/'");
    let json = scratch.run(&format!("{CHECK} --cases 4 --from own.ll")).expect(3).json();
    assert_eq!(scratch.read("seen"), OPEN);
    assert_eq!((&json["functions_run"], &json["cases"]), (&2.into(), &4.into()));
    assert_eq!(json["passes"]["pass"]["changed"], 1);
}

#[test]
fn a_bug_that_needs_an_attribute_is_found_reduced_and_shown_again() {
    let scratch = with_pass(OPEN, "show | sed s/udiv/sdiv/");
    let [finding] = &findings(&scratch, "own.ll")[..] else { panic!() };
    assert_eq!(
        (&finding["group"], &finding["function"]),
        (&"pass: udiv to sdiv".into(), &"chase".into())
    );
    assert_eq!(
        (&finding["instructions"], &finding["original_instructions"]),
        (&2.into(), &6.into())
    );
    let path = finding["path"].as_str().unwrap();
    let reduced = scratch.read(path);
    assert!(reduced.contains("cold") && !reduced.contains("nounwind"), "{reduced}");
    assert!(scratch.read(&path.replace("reduced", "original")).ends_with(OPEN));

    let reproduce = finding["reproduce"].as_str().unwrap();
    assert!(scratch.run(reproduce).expect(1).stdout.starts_with("refuted"));
    scratch.run("phizz report out").expect(1);
    scratch.run(&format!("phizz replay {path} && phizz corpus add {path} --to kept")).expect(0);
    assert_eq!(findings(&scratch, "kept")[0]["group"], finding["group"]);
    scratch.run(&format!("echo cat > pass; {reproduce}")).expect(0);
}

#[test]
fn a_wrong_call_and_a_false_attribute_are_findings() {
    for (script, group) in [
        ("s/%seen = call.*/%seen = add i32 0, 0/", "pass: call"),
        ("s/outside(ptr %/outside(ptr noundef nonnull %/", "pass: "),
    ] {
        let scratch = with_pass(OPEN, &format!("show | sed '{script}'"));
        let finding = &findings(&scratch, "own.ll")[0];
        assert!(finding["group"].as_str().unwrap().starts_with(group), "{finding}");
        scratch.run(&format!("phizz corpus add {} --to kept", finding["path"])).expect(0);
        scratch.run(finding["reproduce"].as_str().unwrap()).expect(1);
    }
}

#[test]
fn a_crash_counts_once_for_its_file() {
    let scratch = with_pass(OPEN, "echo 'error: not yours' >&2; kill -ABRT $$");
    let [finding] = &findings(&scratch, "own.ll")[..] else { panic!() };
    assert_eq!((&finding["kind"], &finding["count"]), (&"crash".into(), &1.into()));
    assert!(finding["instructions"].as_u64() <= Some(1), "{finding}");
    assert!(finding["stderr"].as_str().unwrap().contains("not yours"));
    scratch.run(finding["reproduce"].as_str().unwrap()).expect(3).says("not yours");
}

#[test]
fn a_hang_is_not_reduced_to_what_is_only_slow() {
    let action = "case $text in *xor*udiv*) sleep 100;; *xor*) sleep 0.6;; esac; show";
    let scratch = with_pass(OPEN, action);
    scratch.run("phizz reduce own.ll --cmd 'sh pass' --timeout 3s -o small.ll").expect(0);
    let small = scratch.read("small.ll");
    assert!(small.contains("udiv") && !small.contains("@other"), "{small}");
}

#[test]
fn a_target_that_does_not_suit_the_pass_is_no_finding_unless_the_pass_then_crashes() {
    for (said, reason) in [
        ("knl is not a recognized processor for this target", "another target"),
        ("pass requires TargetMachine", "names no target"),
    ] {
        let warn = format!("echo '{said}' >&2");
        let refusing = with_pass(OPEN, &format!("{warn}; exit 1"));
        let json = refusing.run(&format!("{CHECK} --cases 4 --from own.ll")).expect(3).json();
        assert!(json["unsupported_examples"].to_string().contains(reason), "{json}");
        let crashing = format!("{warn}; echo 'PLEASE submit a bug report' >&2; kill -SEGV $$");
        assert_eq!(findings(&with_pass(OPEN, &crashing), "own.ll")[0]["kind"], "crash");
    }
}

#[test]
fn a_function_with_no_meaning_can_still_crash_the_pass() {
    let pair = "define ppc_fp128 @pair(ppc_fp128 %x) cold {\nret ppc_fp128 %x\n}";
    assert_eq!(findings(&with_pass(pair, "exit 9"), "own.ll")[0]["kind"], "crash");
    let json = with_pass(pair, "show").run(&format!("{CHECK} --cases 8 --from own.ll")).json();
    assert_eq!(json["not_run"][0]["reason"], "line 1 of the original: `ppc_fp128` is not modelled");
}

#[test]
fn one_bug_in_many_functions_is_one_finding() {
    let function = |index: u32| {
        format!("define i8 @f{index}(i8 %x) cold {{\n%y = udiv i8 %x, {index}\nret i8 %y\n}}\n")
    };
    let scratch = with_pass(&String::from_iter((2..12).map(function)), "show | sed s/udiv/urem/");
    let [finding] = &findings(&scratch, "own.ll")[..] else { panic!() };
    assert_eq!(finding["count"], 10);
}

#[test]
fn a_generated_program_may_gain_attributes_but_not_calls() {
    let check = |script: &str| {
        let scratch =
            Scratch::with(&[("pass", &format!("sed '{script}'; echo 'declare void @new()'"))]);
        scratch
            .run(&format!("{CHECK} --cases 40 --max-findings 1 --prove off --without mutations"))
            .json()
    };
    let harmless = check(r"s/^\(define .*\) {$/\1 nounwind nofree cold {/");
    assert_eq!(
        (&harmless["findings"], &harmless["unsupported"]),
        (&Value::Array(vec![]), &0.into())
    );
    let call = check(r"s/^  ret /  call void @new()\n&/");
    assert!(call["findings"][0]["message"].as_str().unwrap().contains("@new"), "{call}");
}

#[test]
fn a_pass_in_rust_gets_it_too() {
    let scratch = Scratch::with(&[("own.ll", OPEN)]);
    let pass = |text: &str| {
        let wrong = if text.contains("cold") { "sdiv" } else { "udiv" };
        Ok::<_, String>(text.replace("udiv", wrong))
    };
    let check = phizz::Check::text(phizz::TextFormat::Llvm, pass).cases(4).out(scratch.path("out"));
    let report = check.from(scratch.path("own.ll")).unwrap().run().unwrap();
    assert!(report.findings()[0].program().contains("cold"), "{report}");
}
