//! Against LLVM itself. These need its versions 14, 19 and 22, and `FileCheck-19`, so only CI runs them.

use std::path::Path;
use std::process::{Command, Output};

use crate::binary::{phizz, phizz_on};
use crate::check::{check, finding};
use crate::scratch::Scratch;

fn shell(script: &str) -> Output {
    let script = format!("phizz() {{ '{}' \"$@\"; }}; {script}", env!("CARGO_BIN_EXE_phizz"));
    Command::new("bash").args(["-o", "pipefail", "-c", &script]).output().unwrap()
}

/// The `RUN` line of a finding, as `lit` would run it.
fn lit_script(finding: &serde_json::Value, text: &str) -> String {
    let path = Path::new(finding["path"].as_str().unwrap());
    let line = text.lines().find_map(|line| line.strip_prefix("; RUN: ")).unwrap();
    line.replace("FileCheck", "FileCheck-19")
        .replace("%s", path.to_str().unwrap())
        .replace("%S", path.parent().unwrap().to_str().unwrap())
}

#[test]
#[ignore = "needs LLVM 19"]
fn lli_agrees_with_the_interpreter() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("case.ll");
    for seed in 0..40 {
        let flags = ["", "--form variables", "--without memory"][seed % 3];
        let text = phizz(&format!("gen --seed {seed} --emit llvm {flags}")).expect(0).stdout;
        std::fs::write(&path, &text).unwrap();
        let (ours, theirs) = (
            phizz_on("run - --format llvm --json", text).expect(0).json(),
            shell(&format!("lli-19 {}", path.display())),
        );
        assert_eq!(ours["output"], *String::from_utf8_lossy(&theirs.stdout), "seed {seed}");
        assert_eq!(ours["trap"].is_null(), theirs.status.success(), "seed {seed}");
    }
}

#[test]
#[ignore = "needs LLVM 19"]
fn the_whole_optimizer_gives_no_false_alarm() {
    // LLVM 19 does get fast-math flags wrong, as docs/found.md shows.
    let checked = check("opt-19 -S -O2", "--format llvm --cases 1000 --without floats");
    let verdict = checked.ran.json();
    assert_eq!(verdict["cases"], 1000);
    // Its `dse` also keeps `dereferenceable` on a `memset` that it shortens. That alarm is true.
    for finding in verdict["findings"].as_array().unwrap() {
        let text = std::fs::read_to_string(finding["path"].as_str().unwrap()).unwrap();
        assert_eq!(finding["pass"], "DSEPass", "{text}");
        assert!(text.contains("@llvm.memset") && text.contains("dereferenceable"), "{text}");
    }
    assert_eq!(verdict["unsupported"], 0);
    check("opt-19 -passes=sccp", "--format llvm").ran.expect(2).says("-S");
}

/// `llvm-reduce` writes every candidate like this.
#[test]
fn the_order_of_use_lists_is_ignored() {
    let text = "define i8 @f(i8 %x) {\n  %y = add i8 %x, %x\n  ret i8 %y\n\n; uselistorder directives\n  uselistorder i8 %x, { 1, 0 }\n}\n";
    let answer = phizz_on("run - --format llvm --json -- 3", text).expect(0).json();
    assert_eq!(answer["results"][0], "6");
}

/// Only `instcombine` makes `llvm.umax` here, and `sed` then spoils it.
#[test]
#[ignore = "needs LLVM 19"]
fn the_guilty_pass_is_named_and_the_finding_is_a_lit_test() {
    let opt = "opt-19 -S -passes='sccp,instcombine<no-verify-fixpoint>,simplifycfg'";
    let checked = check(
        &format!("{opt} | sed 's/llvm.umax/llvm.smax/'  | awk '!/^declare/ || !seen[$3]++'"),
        "--format llvm --max-findings 1 --without derived-operations,floats",
    );
    let (finding, text) = finding(checked.ran);
    assert_eq!(finding["pass"], "InstCombinePass");

    let script = lit_script(&finding, &text);
    assert!(!shell(&script).status.success());
    assert!(shell(&script.replace("llvm.smax", "llvm.umax")).status.success(), "{script}");
    let shown = shell(finding["reproduce"].as_str().unwrap()).stdout;
    assert_eq!(String::from_utf8_lossy(&shown).lines().next(), finding["actual"].as_str());
}

#[test]
#[ignore = "needs LLVM 19"]
fn no_pass_is_blamed_for_the_rest_of_the_command() {
    let checked = check(
        "sed 's/ xor / or /' | opt-19 -S -passes=sccp",
        "--format llvm --cases 8 --max-findings 1",
    );
    assert_eq!(finding(checked.ran).0["pass"], "sed");
}

#[test]
#[ignore = "needs LLVM 19 and 22"]
fn instcombines_check_for_a_fixpoint_is_no_crash() {
    const FLAGS: &str = "--format llvm --cases 200 --prove off --without floats";
    let folder = tempfile::tempdir().unwrap();
    let script = |version: u32| {
        let path = folder.path().join(version.to_string());
        std::fs::write(&path, format!("opt-{version} -S -passes=instcombine")).unwrap();
        format!("sh {}", path.display())
    };
    let passes = [
        "opt-19 -S -passes=instcombine",
        "opt-19 -S --passes='function(instcombine),aggressive-instcombine'",
        "opt-19 -S -p \"sccp,instcombine<max-iterations=1>\"",
        "sh -c 'opt-19 -S -passes=instcombine'",
        "opt-22 -S -passes=instcombine",
        &script(22),
    ];
    for pass in passes {
        assert_eq!(check(pass, FLAGS).ran.expect(0).json()["command"], pass);
    }
    let beyond_reach = check(&script(19), FLAGS).ran.expect(3).json();
    assert!(beyond_reach["unsupported_examples"][0].to_string().contains("no-verify-fixpoint"));
    let asked = "opt-22 -S -passes='instcombine<verify-fixpoint>'";
    assert_eq!(finding(check(asked, &format!("{FLAGS} --max-findings 1")).ran).0["kind"], "crash");
}

#[test]
#[ignore = "needs LLVM 14"]
fn llvm_14_gets_typed_pointers() {
    for (pass, form) in [("early-cse,gvn", "ssa"), ("mem2reg", "variables")] {
        // `gvn` spreads the poison of a lane, as docs/found.md shows.
        let flags =
            format!("--format llvm --form {form} --cases 300 --prove off --without vectors");
        let verdict = check(&format!("opt-14 -S -passes={pass}"), &flags).ran.expect(0).json();
        assert!(verdict["features"]["memory"].as_u64() > Some(30), "{verdict}");
        assert!(verdict["passes"]["opt-14"]["changed"].as_u64() > Some(200), "{verdict}");
    }
    let pass = "opt-14 -S -passes=verify | sed '/^  store i[0-9]* .*@/d'";
    let checked = check(pass, "--format llvm --max-findings 1 --prove off");
    let (finding, text) = finding(checked.ran);
    let script = lit_script(&finding, &text);
    assert!(script.contains("lli-14") && !shell(&script).status.success(), "{script}");
    let mended = shell(&script.replace("^  store", "^  nothing"));
    assert!(mended.status.success(), "{text}{}", String::from_utf8_lossy(&mended.stderr));
}

#[test]
#[ignore = "needs LLVM 14"]
fn a_lost_address_is_not_left_to_lli_which_cannot_print_it() {
    let pass = "opt-14 -S -passes=verify | sed '/^  store .*@.*cell/d'";
    let program = "global @object = zero 8\nexport global @cell = zero 8\nexport func @f() {\nstore @cell, @object\nreturn\n}";
    let scratch = Scratch::with(&[("f.ssa", program)]);
    let from = scratch.path("f.ssa");
    let checked =
        check(pass, &format!("--format llvm --cases 1 --prove off --from {}", from.display()));
    let (finding, text) = finding(checked.ran);
    assert!(finding["message"].as_str().unwrap().contains("leaves an object's"), "{finding}");
    assert!(text.contains("RUN: phizz prove edit") && !text.contains("lli"), "{text}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_spoilt_vector_operation_is_caught() {
    let pass = "opt-22 -S -passes=loop-vectorize -force-vector-width=4 | sed -E 's/= add( nuw| nsw)* </= sub </'";
    let flags = "--format llvm --max-findings 1 --prove off --without floats,vectors";
    assert_eq!(finding(check(pass, flags).ran).0["kind"], "wrong-result");
}

#[test]
fn a_name_that_is_no_identifier_is_quoted() {
    let source =
        "global @1g = i8 1\nexport func @größe() -> i8 {\n%x: i8 = load @1g\nreturn %x\n}\n";
    let text = phizz_on("opt - --emit llvm", source).expect(0).stdout;
    assert!(text.contains(r#"define i8 @"größe"()"#) && text.contains(r#"@"1g" ="#), "{text}");

    let mut module = phizz_ir::text::parse(source).unwrap();
    let spellings = [
        ("größe", r#"@"größe""#, r#"@"gr\C3\B6\C3\9Fe""#),
        (r"a \22b\5C\FF", r#"@"a \22b\5C\FF""#, r#"@"a \22b\\\FF""#),
        (r"\", r#"@"""#, r#"@"""#),
        ("a-b.c", "@a-b.c", "@a-b.c"),
    ];
    for (name, written, printed) in spellings {
        module.globals.values_mut().for_each(|global| global.name = name.into());
        let text = phizz_formats::llvm::write(&module).unwrap();
        assert!(text.contains(&format!("\n{written} = ")), "{text}");
        assert!(text.contains(&format!("ptr {written}, ")), "{text}");
        assert_eq!(phizz_formats::llvm::printed_name(name), printed);
    }
}

#[test]
#[ignore = "needs LLVM 19"]
fn functions_with_unusual_names_go_through_opt_and_are_told_apart() {
    let names = ["größe", "grüße", r"a \22b\\", r"\FF\0A", "1st", "$x"];
    let function =
        |name| format!("define i8 @\"{name}\"(i8 %x) {{\n  %y = mul i8 %x, 2\n  ret i8 %y\n}}\n");
    let folder = tempfile::tempdir().unwrap();
    let own = folder.path().join("own.ll");
    std::fs::write(&own, names.map(function).concat()).unwrap();
    let flags = format!("--format llvm --cases 40 --size 10 --prove off --from {}", own.display());
    let verdict = check("opt-19 -S -passes=instcombine", &flags).ran.expect(0).json();
    assert_eq!(verdict["functions_run"], names.len(), "{verdict}");

    let pass = r"opt-19 -S -passes=verify | sed '/^define.*22b/,/^}/s/= mul /= add /'";
    let checked = check(pass, &flags);
    let (finding, text) = finding(checked.ran);
    assert!(text.contains(r#"define i8 @"a \22b\\"("#), "{text}");
    let script = lit_script(&finding, &text);
    assert!(!shell(&script).status.success(), "{script}");
    let mended = shell(&script.replace("= add ", "= mul "));
    assert!(mended.status.success(), "{text}{}", String::from_utf8_lossy(&mended.stderr));
}

/// Machine code need not show these, so each finding's test asks the prover.
#[test]
fn a_false_attribute_and_poison_for_undef_are_findings() {
    let spoilers = [
        (r"s/^\(define .*\) {$/\1 memory(none) {/", "attributes"),
        (r"s/\bundef\b/poison/g", "poison"),
        (r"s/= select i1 \(%[^,]*\), i1 \(%[^,]*\), i1 \(false\|0\)$/= and i1 \1, \2/", "poison"),
    ];
    let folder = tempfile::tempdir().unwrap();
    let own = folder.path().join("own.ll");
    let both =
        "define i1 @both(i1 %a, i1 %b) {\n  %r = select i1 %a, i1 %b, i1 false\n  ret i1 %r\n}\n";
    std::fs::write(&own, both).unwrap();
    for (index, (spoiler, word)) in spoilers.into_iter().enumerate() {
        let from = if index == 2 { format!("--from {}", own.display()) } else { String::new() };
        let flags = format!("--format llvm --max-findings 1 --prove off {from}");
        let checked = check(&format!("sed '{spoiler}'"), &flags);
        let (finding, _) = finding(checked.ran);
        assert!(finding["message"].as_str().unwrap().contains(word), "{finding}");
        let command = finding["reproduce"].as_str().unwrap();
        assert!(shell(command).stdout.starts_with(b"refuted"), "{command}");
    }
}

/// No program of this check has a vector of its own, so only the vectorizer can write what `sed` spoils.
#[test]
#[ignore = "needs LLVM 22"]
fn a_vectorizer_is_given_what_it_wants_and_its_mistakes_are_caught() {
    for pass in ["loop-vectorize", "slp-vectorizer"] {
        let (opt, flags) = (
            format!("opt-22 -S -passes={pass} -mattr=+avx2"),
            "--format llvm --cases 200 --without vectors",
        );
        assert_eq!(check(&opt, flags).ran.expect(0).json()["unsupported"], 0);
        let spoiled = check(
            &format!("{opt} | sed 's/= xor </= or </'"),
            &format!("{flags} --max-findings 1"),
        );
        assert_eq!(spoiled.ran.expect(1).json()["findings"][0]["kind"], "wrong-result");
    }
}
