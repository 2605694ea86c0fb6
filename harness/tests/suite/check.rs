//! `phizz check`, on passes made of `sed`.

use std::path::Path;

use serde_json::Value;
use tempfile::TempDir;

use crate::binary::{Ran, command, finish, phizz};

pub(crate) struct Checked {
    pub(crate) ran: Ran,
    pub(crate) out: TempDir,
}

pub(crate) fn check(pass: &str, flags: &str) -> Checked {
    let out = tempfile::tempdir().unwrap();
    let mut command =
        command(&format!("check --seed 1 --json {flags} --out {}", out.path().display()));
    command.args(["--cmd", pass]);
    Checked { ran: finish(command, ""), out }
}

/// The first finding, and its reduced text.
pub(crate) fn finding(ran: Ran) -> (Value, String) {
    let finding = ran.expect(1).json()["findings"][0].clone();
    let text = std::fs::read_to_string(finding["path"].as_str().unwrap()).unwrap();
    (finding, text)
}

pub(crate) fn beside(finding: &Value, name: &str) -> String {
    std::fs::read_to_string(Path::new(finding["path"].as_str().unwrap()).with_file_name(name))
        .unwrap()
}

#[test]
fn a_built_in_pass_gets_a_verdict() {
    let clean = phizz("check --pass gvn --seed 1 --cases 400 --json").expect(0).json();
    assert_eq!((&clean["verdict"], &clean["passes"]["gvn"]["ran"]), (&"clean".into(), &400.into()));
    assert!(
        clean["passes"]["gvn"]["changed"].as_u64() > Some(100)
            && clean["proofs"]["edits"]["proved"].as_u64() > Some(5)
    );

    let out = tempfile::tempdir().unwrap();
    let flags = format!("--seed 1 --max-findings 1 --json --out {}", out.path().display());
    let bug = phizz_passes::plant::Bug::ALL
        .iter()
        .find(|bug| bug.info().stage == "gvn")
        .unwrap()
        .info()
        .name;
    assert_eq!(finding(phizz(&format!("check --pass gvn --plant {bug} {flags}"))).0["pass"], "gvn");
}

#[test]
fn cranelift_is_built_in() {
    let verdict =
        phizz("check --pass cranelift --seed 1 --cases 200 --prove off --json").expect(0).json();
    assert!(verdict["passes"]["cranelift"]["changed"].as_u64() > Some(100), "{verdict}");
}

#[test]
fn reprinting_and_renaming_are_not_firing() {
    let passes = [
        ("cat", "ssa"),
        ("sed 's/%v/%renamed/g'", "ssa"),
        ("sed 's/%v/%renamed/g; s/%b/%block/g; s/^b/block/'", "llvm"),
        ("sed 's/\"k/\"renamed/g'", "bril --form ssa"),
        ("tr -d '\\n'", "bril --form phi"),
        ("sed -E 's/\\bv([1-9])/v100\\1/g'", "clif --size 20"),
    ];
    for (pass, format) in passes {
        let verdict = check(pass, &format!("--format {format} --cases 60")).ran.expect(3).json();
        assert_eq!(verdict["reason"], "the pass changed none of 60 cases", "{pass}");
        assert!(verdict["comparisons"].as_u64() > Some(600) && verdict["discarded"] == 0);
    }
}

#[test]
fn leaving_bril_ssa_is_firing_though_it_comes_to_the_same_ir() {
    let pass = r#"python3 -c '
import json, sys
program = json.load(sys.stdin)
for code in (function["instrs"] for function in program["functions"]):
    types = {i["dest"]: i["type"] for i in code if i.get("op") == "get"}
    for i in code:
        if i.get("op") == "get": i.update(op="id", args=[i["dest"] + "_"])
        if i.get("op") == "set": i.update(op="id", dest=i["args"][0] + "_", type=types[i["args"][0]], args=i["args"][1:])
json.dump(program, sys.stdout)'"#;
    let flags = "--format bril --form ssa --cases 60 --without memory,structured,variables,ssa,kernels,miniatures --prove off";
    assert_eq!(check(pass, flags).ran.expect(0).json()["verdict"], "clean");
}

#[test]
fn a_pass_that_hardly_fires_is_inconclusive() {
    let verdict = check(
        "sed -E '/@p0_f/,/^}/s/= mul (i[0-9]+) ([^,]+), (.*)/= mul \\1 \\3, \\2/'",
        "--format llvm --cases 600 --prove off",
    )
    .ran
    .expect(3)
    .json();
    assert!(verdict["reason"].as_str().unwrap().starts_with("the pass changed only"), "{verdict}");
}

pub(crate) const COMMUTE_MULTIPLICATIONS: &str =
    "sed -E 's/= mul (i[0-9]+) ([^,]+), (.*)/= mul \\1 \\3, \\2/'";

#[test]
fn a_right_pass_is_clean_and_partly_proved_with_any_number_of_jobs() {
    let [one, two] = [1, 2].map(|jobs| {
        check(
            COMMUTE_MULTIPLICATIONS,
            &format!("--format llvm --cases 300 --size 10 --jobs {jobs}"),
        )
        .ran
        .expect(0)
        .json()
    });
    assert!(one["proofs"]["edits"]["proved"].as_u64() > Some(0));
    for key in ["passes", "proofs", "comparisons", "instructions", "features"] {
        assert_eq!(one[key], two[key]);
    }
}

#[test]
fn generation_is_steered_toward_what_the_pass_changes() {
    let share = |cases: u64| {
        let pass = "sed -E 's/= srem (i16) ([^,]+), ([0-9]+)$/= srem \\1 \\2, -\\3/'";
        let verdict =
            check(pass, &format!("--format llvm --cases {cases} --prove off --size 40")).ran.json();
        verdict["passes"]["sed"]["changed"].as_f64().unwrap() / cases as f64
    };
    // Steering starts after the first 32.
    let (early, late) = (share(32), share(4096));
    assert!(late > 2.0 * early && late > 0.05, "{early} {late}");
}

#[test]
fn a_wrong_pass_is_reduced_in_its_own_format() {
    let passes = [
        ("sed 's/= sub /= add /'", "ssa", "; run: @main(", " = sub "),
        ("sed 's/= sub /= add /'", "llvm", "; RUN: sed 's/= sub /= add /' < %s | ", " = sub "),
        ("sed 's/\"op\":\"sub\"/\"op\":\"add\"/'", "bril", "@main", " = sub "),
        ("sed 's/= isub /= iadd /'", "clif", "; run: %", " = isub "),
    ];
    for (pass, format, mark, instruction) in passes {
        let Checked { ran, out } = check(
            pass,
            &format!(
                "--format {format} --max-findings 1 --without loops,unknown-values,promises,globals"
            ),
        );
        let (finding, text) = finding(ran);
        assert_eq!(
            (&finding["kind"], &finding["pass"]),
            (&"wrong-result".into(), &"sed".into()),
            "{finding}"
        );
        assert!(text.contains(mark) && text.contains(instruction), "{text}");
        assert!(
            finding["instructions"].as_u64() <= Some(6) && finding["expected"] != finding["actual"],
            "{finding}"
        );
        assert!(beside(&finding, "report.html").contains("Interpreter, after the pass"));

        let path = Path::new(finding["path"].as_str().unwrap());
        let after = path.with_file_name("after").with_extension(if format == "bril" {
            "json".as_ref()
        } else {
            path.extension().unwrap()
        });
        phizz(&format!("replay {}", path.display())).expect(0);
        phizz(&format!("prove edit {} {}", path.display(), after.display())).expect(1);
        phizz(&format!(
            "corpus add {} --to {}/corpus",
            path.parent().unwrap().display(),
            out.path().display()
        ))
        .expect(0);
        phizz(&format!("replay {}/corpus", out.path().display())).expect(0);
    }
}

#[test]
fn a_wrongly_added_flag_is_found_with_where_its_poison_arose() {
    let checked =
        check("sed -E 's/= mul (i[0-9])/= mul nsw \\1/'", "--format llvm --max-findings 1");
    let (finding, text) = finding(checked.ran);
    assert_eq!(finding["site"], "poison from mul.nsw");
    assert!(finding["message"].as_str().unwrap().contains("which arose at `%v"), "{finding}");
    assert!(text.contains("; CHECK-NOT: mul nsw i"), "{text}");
}

#[test]
fn a_wrong_choice_that_no_machine_makes_is_not_left_to_lli() {
    let pass = "sed -E 's/= fmul (float|double)/= fmul nsz \\1/'";
    let (_, text) = finding(check(pass, "--format llvm --max-findings 1 --prove off").ran);
    assert!(text.contains("RUN: phizz prove edit") && !text.contains("lli"), "{text}");
}

#[test]
fn generated_flags_catch_a_pass_that_keeps_a_stale_one() {
    let pass = "sed -E 's/= sub nuw (i[0-9]+) ([^,]+), ([0-9]+)$/= add nuw \\1 \\2, -\\3/'";
    assert_eq!(
        check(pass, "--format llvm --max-findings 1").ran.expect(1).json()["findings"][0]["site"],
        "poison from add.nuw"
    );
}

/// A pass that does `action` to a module with `xor` in it.
fn on_xor(action: &str) -> String {
    format!("text=$(cat); case $text in *xor*) {action};; *) printf '%s\\n' \"$text\";; esac")
}

#[test]
fn a_crash_a_hang_and_invalid_output_are_findings() {
    let actions = [
        (
            "echo 'error: no xor <here>' >&2; kill -SEGV $$",
            "crash",
            "signal 11: error: no xor <here>",
        ),
        ("sleep 100", "hang", "does not finish in 400ms"),
        ("echo 'define junk'", "invalid-ir", "is not valid, at line 1"),
        ("yes", "invalid-ir", "writes more than 8 MiB"),
    ];
    for (action, kind, message) in actions {
        let checked = check(
            &on_xor(action),
            "--format llvm --cases 8 --size 10 --timeout 400ms --max-findings 1",
        );
        let (finding, text) = finding(checked.ran);
        assert!(
            finding["kind"] == kind && finding["message"].as_str().unwrap().contains(message),
            "{finding}"
        );
        assert!(text.contains("xor") && finding["instructions"].as_u64() <= Some(3), "{text}");
        if kind == "crash" {
            assert!(
                finding["stderr"].as_str().unwrap().contains("no xor")
                    && beside(&finding, "stderr.txt").contains("no xor")
            );
            assert!(beside(&finding, "report.html").contains("no xor &lt;here&gt;"));
        }
    }
}

#[test]
fn a_fault_that_needs_other_functions_keeps_them() {
    let pass = "text=$(cat); [ $(echo \"$text\" | grep -c ^define) -lt 4 ] && printf %s \"$text\"";
    let checked = check(pass, "--format llvm --cases 8 --size 10 --without calls,structured");
    assert_eq!(finding(checked.ran).1.matches("\ndefine").count(), 4);
}

#[test]
fn unsupported_output_is_counted_and_is_no_finding() {
    let verdict = check(
        r#"sed 's/^  ret /  call void asm sideeffect "", ""()\n&/'"#,
        "--format llvm --cases 40",
    )
    .ran
    .expect(3)
    .json();
    assert_eq!(
        (&verdict["unsupported"], &verdict["findings"]),
        (&40.into(), &serde_json::json!([]))
    );
    assert!(
        verdict["unsupported_examples"][0]
            .as_str()
            .unwrap()
            .contains("is not modelled: `call void asm")
    );
}

#[test]
fn a_command_that_does_not_work_at_all_is_an_error() {
    check("no-such-program", "--format llvm").ran.expect(2).says("no-such-program: not found");
    check("echo 'its own words' >&2; exit 4", "--format bril").ran.expect(2).says("its own words");
    check("true", "--format clif").ran.expect(2).says("writes nothing");
    check("echo junk", "--format ssa").ran.expect(2).says("trivial module");
    check("! grep -q alloca /dev/stdin && cat /dev/stdin", "--format llvm")
        .ran
        .expect(2)
        .says("--without memory");
    phizz("check --cmd cat").expect(2).says("--format");
    phizz("check --pass gnv").expect(2).says("gvn");
}

#[test]
fn the_users_own_files_are_run_and_mutated() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        (
            "$(touch injected).ll",
            "define i8 @f(i8 %x) {\n  %y = udiv exact i8 %x, 113\n  %z = add nuw i8 %y, 3\n  ret i8 %z\n}",
        ),
        (
            "pointer.ll",
            "declare void @use(i8)\ndefine void @f(ptr %p) {\n  %x = load i8, ptr %p\n  call void @use(i8 %x)\n  ret void\n}",
        ),
        ("float.ll", "define float @f() {\n  ret float 0.0\n}"),
    ];
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    // It is right on the file as it is, and nothing that is generated has this divisor.
    let pass = "sed '/udiv exact i8 .*, 113$/,/^}/s/= add nuw/= add nuw nsw/'";
    let checked = check(
        pass,
        &format!(
            "--format llvm --cases 3000 --max-findings 1 --prove off --size 5 --from {}",
            folder.path().display()
        ),
    );
    let ran = checked.ran.says("3 programs to start from");
    assert!(ran.json()["from_files"].as_u64() > Some(1));
    assert!(finding(ran).1.contains(", 113"));
}

#[test]
fn junit_has_a_test_for_each_finding() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("junit.xml");
    let flags =
        format!("--format llvm --cases 16 --size 10 --max-findings 1 --junit {}", path.display());
    check(&on_xor("printf 'error: <&\\033' >&2; false"), &flags).ran.expect(1);
    let xml = std::fs::read_to_string(&path).unwrap();
    assert!(
        xml.contains("failures=\"1\"") && xml.contains("error: &lt;&amp;") && !xml.contains('\x1b'),
        "{xml}"
    );
    check("cat", &flags).ran.expect(3);
    assert!(std::fs::read_to_string(&path).unwrap().contains("<error type=\"inconclusive\""));
}

#[test]
fn whatever_freeze_chooses_has_to_be_right() {
    let chooses = r"sed -E 's/^  ret (i[0-9]+) .*/  %any = freeze \1 poison\n  ret \1 %any/'";
    let drops = r"sed -E 's/= freeze (i[0-9]+) (.*)/= xor \1 \2, 0/'";
    for pass in [chooses, drops] {
        check(pass, "--format llvm --max-findings 1 --without structured,variables,ssa,kernels,sheets,miniatures")
            .ran
            .expect(1);
    }
}

#[test]
fn a_lost_global_is_named() {
    let checked =
        check("sed 's/= global/= internal global/'", "--format llvm --max-findings 1 --size 20");
    let (finding, text) = finding(checked.ran);
    assert!(finding["site"] == "lost export" && text.contains("; CHECK-DAG: @"), "{text}");
}

#[test]
fn a_pass_that_is_slow_only_where_it_is_wrong_is_reduced() {
    let slow = r#"t=$(cat); case "$t" in *" xor "*) sleep 0.3;; esac; printf '%s\n' "$t" | sed 's/ xor / or /'"#;
    let checked = check(slow, "--format llvm --cases 8 --size 10 --prove off --max-findings 1");
    assert_eq!(checked.ran.json()["command"], slow);
    let (finding, text) = finding(checked.ran);
    assert!(finding["flaky"] == false && finding["expected"].is_string(), "{text}");
}

#[test]
fn a_command_that_can_no_longer_start_is_no_finding() {
    let vanishing =
        r#"t=$(cat); case "$t" in *branch*) exec no-such-program;; esac; printf '%s\n' "$t""#;
    check(vanishing, "--format ssa --cases 40").ran.expect(2).says("cannot start");
}

#[test]
fn a_finding_says_what_each_side_leaves_in_a_global() {
    let drops_stores = "sed '/^  store /d'";
    let flags = "--format llvm --max-findings 1 --without structured,variables,ssa,snippets,kernels,miniatures,front-end";
    let Checked { ran, out: _out } = check(drops_stores, flags);
    let (finding, _) = finding(ran);
    let [expected, actual] = ["expected", "actual"].map(|side| finding[side].as_str().unwrap());
    assert!(expected.contains(" at @cells+") && expected != actual, "{finding}");
}
