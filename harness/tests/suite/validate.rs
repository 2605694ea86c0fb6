//! `phizz validate`. Most of the passes here are `sed` scripts.

use serde_json::Value;

use crate::scratch::Scratch;

const MODULE: &str = "
define i32 @double(i32 noundef %x) {
  %r = mul i32 %x, 2
  ret i32 %r
}

define i32 @half(i32 noundef %x) {
  %spare = xor i32 %x, 77
  %r = udiv i32 %spare, 2
  ret i32 %r
}

define ppc_fp128 @pair(ppc_fp128 %x) {
  %r = fadd ppc_fp128 %x, %x
  ret ppc_fp128 %r
}
";

const RIGHT: &str = "sed 's/mul i32 %x, 2/shl i32 %x, 1/'";
const WRONG: &str = "sed s/udiv/sdiv/";

fn verdicts(json: &Value) -> Vec<&str> {
    json["functions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["verdict"].as_str().unwrap())
        .collect()
}

fn validated(module: &str, command: &str, status: i32) -> Value {
    let scratch = Scratch::with(&[("a.ll", module), ("pass", command)]);
    scratch.run("phizz validate a.ll --json --cmd 'sh pass'").expect(status).json()
}

#[test]
fn each_function_gets_a_row() {
    let json = validated(MODULE, RIGHT, 0);
    assert_eq!(
        (&json["verdict"], verdicts(&json)),
        (&"clean".into(), vec!["proved", "unchanged", "unchanged"])
    );
    let row = &json["functions"][0];
    assert_eq!((&row["file"], &row["name"]), (&"a.ll".into(), &"double".into()));
    assert!(
        row["tested"].as_u64() > Some(0) && row["blocks"] == 1 && row["blocks_run"] == 1,
        "{row}"
    );
}

#[test]
fn a_function_that_is_only_tested_says_how_well() {
    let scratch = Scratch::with(&[("a.ll", MODULE), ("pass", RIGHT)]);
    let lines = scratch
        .run("phizz validate a.ll --cmd 'sh pass' --budget 0 --function double")
        .expect(0)
        .stdout;
    assert!(
        lines.starts_with("tested      a.ll @double: on ") && lines.contains("100% of its blocks"),
        "{lines}"
    );
    assert!(lines.ends_with("clean: 1 function, 1 tested\n"), "{lines}");
}

#[test]
fn a_refutation_is_reduced_and_reported_everywhere() {
    let scratch = Scratch::with(&[("a<b>.ll", MODULE)]);
    let line =
        format!("phizz validate . --json --cmd '{WRONG}' --junit j.xml --page p.html --out out");
    let json = scratch.run(&line).expect(1).json();
    assert_eq!(
        (&json["verdict"], verdicts(&json)),
        (&"findings".into(), vec!["unchanged", "refuted", "unchanged"])
    );
    assert_eq!(json["functions"][1]["reduced"]["instructions"], 2);
    assert!(scratch.read("j.xml").contains("tests=\"3\" failures=\"1\" errors=\"0\""));
    let page = scratch.read("p.html");
    assert!(page.contains("a&lt;b&gt;.ll") && !page.contains("<b>") && page.contains("sdiv"));
    scratch.run("phizz prove edit out/*/reduced.ll out/*/after.ll").expect(1);
}

#[test]
fn a_change_that_cannot_be_judged_is_inconclusive() {
    let json = validated(MODULE, "sed s/fadd/fmul/", 3);
    assert_eq!((&json["verdict"], verdicts(&json)[2]), (&"inconclusive".into(), "unsupported"));
    assert_eq!(
        json["functions"][2]["reason"],
        "line 13 of the original: `ppc_fp128` is not modelled"
    );
    assert_eq!(verdicts(&validated(MODULE, "sed s/@half/@other/", 3))[1], "unknown");
}

#[test]
fn the_pass_gets_the_users_own_text() {
    let text = format!("; a comment\n{MODULE}");
    let scratch = Scratch::with(&[("a.ll", &text)]);
    scratch.run("phizz validate - --cmd 'tee seen' < a.ll").expect(0);
    assert_eq!(scratch.read("seen"), text);
}

#[test]
fn a_change_of_an_attribute_group_or_of_metadata_is_a_change() {
    let module = "define i8 @f(ptr noundef %p) #0 {\n%x = load i8, ptr %p, !range !0\nret i8 %x\n}
        attributes #0 = { nounwind }\n!0 = !{i8 0, i8 9}";
    let scratch = Scratch::with(&[("a.ll", module)]);
    let is_unchanged = |script: &str| {
        let json = scratch
            .run(&format!("phizz validate a.ll --json --reduce 0 --cmd \"sed '{script}'\""))
            .json();
        verdicts(&json) == ["unchanged"]
    };
    assert!(is_unchanged("s/#0/#4/; s/!0/!7/"));
    assert!(!is_unchanged("s/nounwind/noreturn/") && !is_unchanged("s/i8 9/i8 3/"));
}

const WITH_HELPER: &str = "
define internal i32 @helper(i32 noundef %x) {
  %r = sub i32 %x, 1
  ret i32 %r
}

define i32 @entry() {
  %r = call i32 @helper(i32 1)
  ret i32 %r
}
";

#[test]
fn an_internal_function_may_be_fitted_to_its_callers() {
    let json = validated(WITH_HELPER, "sed '/internal/,/}/s/sub i32 %x/sub i32 1/'", 0);
    assert_eq!(verdicts(&json), ["unchanged", "proved"]);
}

#[test]
fn an_internal_function_is_judged_on_a_copy() {
    let json = validated(WITH_HELPER, "sed s/sub/xor/", 1);
    assert_eq!(
        (verdicts(&json), &json["functions"][0]["on_copy"]),
        (vec!["refuted", "proved"], &true.into())
    );
}

#[test]
fn the_copy_differs_only_in_its_linkage() {
    let text = format!("; mine\n@count = private global i8 0\n{WITH_HELPER}");
    let scratch = Scratch::with(&[("a.ll", &text)]);
    scratch.run("phizz validate a.ll --cmd 'tee seen'").expect(0);
    assert_eq!(scratch.read("seen"), text.replace("private", "").replace("internal", ""));
}

#[test]
fn a_variable_that_another_function_writes_is_not_taken_for_a_constant() {
    let module = "@count = internal global i32 0
        define void @set(i32 noundef %x) {\nstore i32 %x, ptr @count\nret void\n}
        define i32 @get() {\n%x = load i32, ptr @count\nret i32 %x\n}";
    assert_eq!(
        verdicts(&validated(module, "sed 's/ret i32 %x/ret i32 0/'", 1)),
        ["unchanged", "refuted"]
    );
    assert_eq!(
        verdicts(&validated(module, "sed 's/store i32 %x/store i32 0/'", 1)),
        ["refuted", "unchanged"]
    );
}

#[test]
fn one_internal_constant_may_not_stand_for_another_that_the_module_can_tell_from_it() {
    let passed = "%r = call i1 @tell(ptr @first) ; here\n %q = select i1 %r, ptr @other, ptr null\n ret ptr %q";
    for (ending, status, verdict) in
        [("ret ptr @first ; here", 0, "unknown"), (passed, 1, "refuted")]
    {
        let module = format!(
            "@first = internal constant i32 5\n@second = internal constant i32 5\n@other = global i32 0
            define i1 @tell(ptr %p) {{\n %r = icmp eq ptr %p, @first\n %s = icmp eq ptr %p, @second\n ret i1 %r\n}}
            define ptr @f(i32 noundef %x) {{
              %mixed = mul i32 %x, 1234567891
              %high = lshr i32 %mixed, 13
              %hash = xor i32 %mixed, %high
              %rare = icmp eq i32 %hash, 918273645
              br i1 %rare, label %yes, label %no
            yes:\n {ending}\nno:\n ret ptr null\n}}"
        );
        assert_eq!(
            verdicts(&validated(&module, "sed '/; here/s/first/second/'", status))[1],
            verdict
        );
    }
}

#[test]
fn a_command_that_fails_is_shown() {
    let json = validated(MODULE, "echo 'Assertion failed: x' >&2; kill -ABRT $$", 3);
    let reason = json["errors"][0]["reason"].as_str().unwrap();
    assert!(reason.contains("signal 6") && reason.contains("Assertion failed"), "{reason}");
    for (command, why) in
        [("true", "writes nothing"), ("echo nonsense", "not valid"), ("grep -v xor", "not valid")]
    {
        let json = validated(MODULE, command, 3);
        assert!(json["functions"][0]["reason"].as_str().unwrap().contains(why), "{json}");
    }
}

#[test]
fn a_signal_ends_a_hanging_command_and_leaves_a_report() {
    let scratch = Scratch::with(&[("a.ll", MODULE), ("b.ll", &format!("; hang\n{MODULE}"))]);
    let pass = "text=$(cat); case $text in *hang*) touch started; sleep 100;; esac; echo \"$text\"";
    let line = format!(
        "phizz validate . --json --jobs 1 --junit j.xml --cmd '{pass}' &
         until [ -e started ]; do sleep 0.05; done; kill -TERM $!; wait $!"
    );
    let json = scratch.run(&line).expect(3).json();
    assert_eq!((&json["interrupted"], verdicts(&json).len()), (&true.into(), 3));
    assert!(scratch.read("j.xml").contains("errors=\"1\""));
    let json = scratch.run(&format!("phizz validate b.ll --json --timeout 200ms --cmd '{pass}'"));
    assert!(json.expect(3).json()["errors"][0].to_string().contains("does not finish in 200ms"));
}

#[test]
fn mistakes_are_errors() {
    let scratch = Scratch::with(&[("a.ll", MODULE), ("bad.ll", "define what"), ("a.ssa", "")]);
    for (arguments, why) in [
        ("a.ll", "give a command"),
        ("b.ll --cmd cat", "there is no b.ll"),
        ("a.ssa --cmd cat", "not LLVM IR"),
        ("bad.ll --cmd cat", "line 1"),
        ("a.ll --cmd ./missing", "cannot start"),
        ("a.ll --cmd cat --function triple", "no file defines"),
        ("a.ll --cmd cat --junit a.ll", "never overwritten"),
    ] {
        scratch.run(&format!("phizz validate {arguments}")).expect(2).says(why);
    }
    let json = scratch.run("phizz validate . --cmd cat --json").expect(3).json();
    assert_eq!((verdicts(&json).len(), &json["errors"][0]["file"]), (3, &"./bad.ll".into()));
}

/// Stands for `opt`. It has the passes `right` and `wrong`, and notes its arguments.
fn with_opt(files: &[(&str, &str)]) -> Scratch {
    let script = format!(
        "#!/bin/sh\necho \"$@\" >> calls\nfor word; do [ -f \"$word\" ] && exec < \"$word\"; done
         case \"$*\" in *wrong*) {WRONG};; *right*) {RIGHT};; *) exit 7;; esac"
    );
    let scratch = Scratch::with(&[files, &[("script", &script)]].concat());
    scratch.run("mkdir bin; mv script bin/opt; chmod +x bin/opt").expect(0);
    scratch
}

#[test]
fn run_lines_give_the_commands() {
    let lines = "; RUN: opt < %s -passes='right<a;b>' \\\n; RUN:   -S 2>&1|FileCheck %s; touch ran
        ; RUN: opt -passes=wrong %s -o %t
        ; RUN: not opt %s -passes=broken
        ; RUN: opt %s -passes=asan -S
        ; RUN: opt %s -passes=wrong -disable-output -debug-only=x -pass-remarks-output=%t
        ; RUN: opt %s -profile=%t -S\n";
    let scratch = with_opt(&[("a.ll", &format!("{lines}{MODULE}")), ("b.ll", MODULE)]);
    let json = scratch.run("phizz validate . --json --reduce 0").expect(1).json();
    assert_eq!(
        (verdicts(&json), &json["skipped"][0]["file"]),
        (vec!["proved", "refuted", "unchanged"], &"./b.ll".into())
    );
    let calls = scratch.read("calls");
    assert_eq!(
        Vec::from_iter(calls.lines().filter(|call| !call.contains("bisect"))),
        ["-S -passes=right<a;b>", "-S -passes=wrong"]
    );
    assert!(!scratch.path("ran").exists());
}

#[test]
fn it_stands_in_for_opt() {
    let scratch = with_opt(&[("a.ll", MODULE)]);
    for input in ["a.ll", "< a.ll"] {
        let ran = scratch
            .run(&format!("phizz validate --tally tally --as-opt opt -S -passes=right {input}"))
            .expect(0);
        assert!(ran.stdout.contains("shl i32") && ran.stderr.is_empty(), "{}", ran.stderr);
    }
    let tally = scratch.read("tally");
    assert_eq!(["proved", "a.ll @double"].map(|word| tally.matches(word).count()), [2, 2]);
    let ran = scratch
        .run("phizz validate --as-opt opt -passes=wrong a.ll")
        .expect(1)
        .says("refuted     a.ll @half");
    assert!(ran.stdout.contains("sdiv"));
    scratch.run("phizz validate --as-opt opt -passes=broken a.ll").expect(7);
}

#[test]
fn bitcode_needs_llvm_dis() {
    let scratch = Scratch::with(&[("a.ll", MODULE)]);
    scratch.run(r"printf 'BC\300\336' > a.bc; mkdir bin; ln -s $(command -v sh) $(command -v phizz) bin").expect(0);
    for command in
        ["validate a.bc --cmd cat", "run a.bc", "prove edit a.bc a.ll", "reduce a.bc --test true"]
    {
        scratch.run(&format!("PATH=$PWD/bin phizz {command}")).expect(2).says("through `llvm-dis`");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn bitcode_is_read_from_a_file_and_from_the_command() {
    let scratch = Scratch::with(&[("a.ll", MODULE)]);
    let line = "llvm-as-22 a.ll && phizz prove edit a.bc a.bc > /dev/null; phizz validate a.bc --json --cmd 'opt-22 -passes=instcombine'";
    assert_eq!(verdicts(&scratch.run(line).expect(0).json()), ["proved", "proved", "unchanged"]);
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_guilty_pass_of_a_pipeline_is_named() {
    let scratch = Scratch::with(&[("a.ll", MODULE)]);
    // Only `instcombine` makes the `lshr` that this command then gets wrong.
    let line = "phizz validate a.ll --json --cmd 'opt-22 -S -passes=sroa,gvn,instcombine,dce | sed s/lshr/ashr/'";
    let json = scratch.run(line).expect(1).json();
    assert_eq!(json["functions"][1]["pass"], "instcombine", "{json}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_pipeline_is_proved_pass_by_pass_up_to_the_first_that_resists() {
    // One poison byte spoils all eight once `instcombine` has made a load and a store of this.
    let module = "define void @f(ptr noundef %to, ptr noundef %from) {
      %slot = alloca ptr
      store ptr %to, ptr %slot
      %again = load ptr, ptr %slot
      call void @llvm.memcpy.p0.p0.i64(ptr %again, ptr %from, i64 8, i1 false)
      ret void
    }";
    let line = "phizz validate a.ll --json --cmd 'opt-22 -S -passes=sroa,instcombine'";
    let json = Scratch::with(&[("a.ll", module)]).run(line).expect(0).json();
    let reason = json["functions"][0]["reason"].as_str().unwrap();
    assert!(reason.contains("at InstCombinePass"), "{reason}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_suite_is_validated_under_lit() {
    let config = "import lit.formats\nconfig.name = 'mine'\nconfig.suffixes = ['.ll']
config.test_format = lit.formats.ShTest()
config.substitutions.append((r'\\bopt\\b', lit_config.params['opt']))\n";
    let test =
        format!("; RUN: opt < %s -passes=instcombine -S | FileCheck-22 %s\n; CHECK: shl\n{MODULE}");
    let scratch = Scratch::with(&[("lit.cfg", config), ("a.ll", &test)]);
    scratch
        .run("lit-22 -v . -Dopt=\"phizz validate --tally $PWD/tally --as-opt opt-22\"")
        .expect(0);
    assert_eq!(scratch.read("tally").matches("proved").count(), 2);
}
