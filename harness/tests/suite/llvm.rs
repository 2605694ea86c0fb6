//! Against LLVM 19 itself. These need `opt-19`, `lli-19` and `FileCheck-19`, so only CI runs them.

use std::path::Path;
use std::process::{Command, Output};

use crate::binary::{phizz, phizz_on};
use crate::check::{check, finding};

fn shell(script: &str) -> Output {
    Command::new("bash").args(["-o", "pipefail", "-c", script]).output().unwrap()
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
    let verdict = check(
        "opt-19 -S -O2 -vectorize-loops=false -vectorize-slp=false",
        "--format llvm --cases 1000",
    )
    .ran
    .expect(0)
    .json();
    assert!(verdict["unsupported"].as_u64() < Some(20), "{verdict}");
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
        "--format llvm --max-findings 1 --without derived-operations",
    );
    let (finding, text) = finding(checked.ran);
    assert_eq!(finding["pass"], "InstCombinePass");

    let path = Path::new(finding["path"].as_str().unwrap());
    let script = text
        .lines()
        .find_map(|line| line.strip_prefix("; RUN: "))
        .unwrap()
        .replace("FileCheck", "FileCheck-19");
    let script = script
        .replace("%s", path.to_str().unwrap())
        .replace("%S", path.parent().unwrap().to_str().unwrap());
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
