//! Two bugs in one pass are two findings, and one bug is one.

use std::collections::BTreeSet;
use std::path::Path;

use phizz::ir::{Binary, Function, Op};
use serde_json::Value;

use crate::binary::{Ran, command, finish, phizz, root};
use crate::check::{COMMUTE_MULTIPLICATIONS, check};
use crate::folder::contents;

const FLAGS: &str = "--format llvm --cases 64 --size 30 --prove off";
const SHIFT_BUG: &str = "sed 's/= ashr /= lshr /'";
const SUB_BUG: &str = "sed 's/= sub /= add /'";

fn groups(verdict: &Value, list: &str) -> Vec<String> {
    let findings = verdict[list].as_array().unwrap().iter();
    let groups = findings.map(|finding| finding["group"].as_str().unwrap().to_owned());
    BTreeSet::from_iter(groups).into_iter().collect()
}

fn check_in(out: &Path, pass: &str, flags: &str) -> Ran {
    let mut command = command(&format!("check --json {FLAGS} {flags} --out {}", out.display()));
    command.args(["--cmd", pass]);
    finish(command, "")
}

#[test]
fn two_bugs_are_two_findings_in_every_format() {
    let passes = [
        ("sed 's/= sub /= add /; s/= xor /= or /'", "llvm"),
        ("sed 's/= sub /= add /; s/= xor /= or /'", "ssa"),
        ("sed 's/= isub /= iadd /; s/= bxor /= bor /'", "clif"),
    ];
    for (pass, format) in passes {
        let flags = format!("--format {format} --cases 64 --size 30 --prove off");
        let verdict = check(pass, &flags).ran.expect(1).json();
        assert_eq!(groups(&verdict, "findings"), ["sed: sub to add", "sed: xor to or"], "{format}");
    }
}

#[test]
fn two_bugs_of_one_operation_stay_apart() {
    let pass = r"sed -E 's/= sub i8 /= add i8 /; s/= sub (i32|i64) ([^,]+), (.*)/= sub \1 \3, \2/'";
    assert_eq!(
        groups(&check(pass, FLAGS).ran.expect(1).json(), "findings"),
        ["sed: operands of sub swapped", "sed: sub to add"]
    );
}

#[test]
fn bugs_among_right_edits_are_sorted_alike_with_any_number_of_jobs() {
    let pass = format!("{COMMUTE_MULTIPLICATIONS} | {SUB_BUG} | sed 's/= xor /= or /'");
    let [one, two] = [1, 2].map(|jobs| {
        let verdict = check(&pass, &format!("{FLAGS} --jobs {jobs}")).ran.expect(1).json();
        assert_eq!(groups(&verdict, "findings"), ["sed: sub to add", "sed: xor to or"]);
        let findings = verdict["findings"].as_array().unwrap().iter();
        Vec::from_iter(findings.map(|finding| (finding["case"].clone(), finding["count"].clone())))
    });
    assert_eq!(one, two);
}

#[test]
fn repeats_are_not_reduced() {
    let folder = tempfile::tempdir().unwrap();
    let [(first, few), (last, many)] = [32, 232].map(|cases| {
        let log = folder.path().join(cases.to_string());
        let pass = format!("{SUB_BUG}; echo >> {}", log.display());
        let flags = format!("--format llvm --cases {cases} --size 30 --prove off --jobs 1");
        let verdict = check(&pass, &flags).ran.expect(1).json();
        (verdict["findings"][0]["count"].as_u64().unwrap(), log.metadata().unwrap().len())
    });
    assert!(last - first > 50 && many - few < 4 * (last - first), "{first} {last} {few} {many}");
}

#[test]
fn accepting_one_bug_holds_on_another_seed_and_hides_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let (out, known) = (|name: &str| folder.path().join(name), folder.path().join("known.txt"));
    check_in(&out("first"), SHIFT_BUG, "--seed 1").expect(1);
    phizz(&format!("accept {} --to {}", out("first").display(), known.display())).expect(0);

    let flags = format!("--seed 2 --accepted {}", known.display());
    let same = check_in(&out("same"), &format!("{SHIFT_BUG} | {COMMUTE_MULTIPLICATIONS}"), &flags);
    assert_eq!(groups(&same.expect(0).json(), "accepted"), ["sed: ashr to lshr"]);
    let both = check_in(&out("both"), &format!("{SHIFT_BUG} | {SUB_BUG}"), &flags);
    assert_eq!(groups(&both.expect(1).json(), "findings"), ["sed: sub to add"]);
}

/// A copy of what version 0.1 left after a check of [`SHIFT_BUG`] and `phizz accept`, whose entry is `sed:`.
fn stored_check() -> tempfile::TempDir {
    let (stored, out) = (root().join("harness/tests/stored-checks/check-1"), tempfile::tempdir());
    let out = out.unwrap();
    for (path, bytes) in contents(&stored) {
        let copy = out.path().join(path.strip_prefix(&stored).unwrap());
        std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
        std::fs::write(copy, bytes).unwrap();
    }
    out
}

/// Whatever changes, this has to go on passing, with the stored files as they are.
#[test]
fn a_stored_check_opens_whole() {
    let out = stored_check();
    let report = phizz(&format!("report --json {}", out.path().display())).expect(0);
    assert!(!report.stderr.contains("warning"), "{}", report.stderr);
    let (verdict, finding) = (report.json(), report.json()["accepted"][0].clone());
    assert_eq!((&verdict["cases"], &verdict["comparisons"]), (&64.into(), &1261.into()));
    assert_eq!((&finding["group"], &finding["count"]), (&"sed:".into(), &8.into()));
    let page = std::fs::read_to_string(out.path().join("report.html")).unwrap();
    assert!(page.contains("but after the pass it returns 127"), "{page}");
}

#[test]
fn an_entry_that_names_only_the_pass_stands_for_its_own_finding() {
    let (old, folder) = (stored_check(), tempfile::tempdir().unwrap());
    let (out, entries) = (|name: &str| folder.path().join(name), old.path().join("accepted.txt"));
    for _ in 0..2 {
        let again = check_in(old.path(), SHIFT_BUG, "--seed 1").expect(0);
        let again = again.says("`sed:` is taken to mean `sed: ashr to lshr`").json();
        assert_eq!(groups(&again, "accepted"), ["sed: ashr to lshr"]);
    }
    let flags = format!("--seed 1 --accepted {}", entries.display());
    let both = check_in(&out("both"), &format!("{SHIFT_BUG} | {SUB_BUG}"), &flags);
    assert_eq!(groups(&both.expect(1).json(), "findings"), ["sed: sub to add"]);

    std::fs::copy(entries, out("alone.txt")).unwrap();
    let flags = format!("--seed 1 --accepted {}", out("alone.txt").display());
    check_in(&out("alone"), SHIFT_BUG, &flags).expect(1).says("`sed:` does not say which bug");
    let stored = stored_check();
    let accept = format!("accept {} --to {}", stored.path().display(), out("alone.txt").display());
    phizz(&accept).expect(0);
    check_in(&out("alone"), SHIFT_BUG, &flags).expect(0);
}

#[test]
fn a_rare_bug_is_not_lost_among_the_repeats_of_an_accepted_one() {
    let folder = tempfile::tempdir().unwrap();
    let (own, known) = (folder.path().join("own.ll"), folder.path().join("known.txt"));
    // Every function meets the accepted bug, and only the last meets the other too.
    let function = |(index, op): (usize, &str)| {
        format!(
            "define i8 @f{index}(i8 %x, i1 %c) {{\n  br i1 %c, label %yes, label %no\nyes:\n  \
             %own = {op} i8 %x, 3\n  ret i8 %own\nno:\n  ret i8 1\n}}\n"
        )
    };
    let ops = std::iter::repeat_n("mul", 20).chain(["sub"]);
    std::fs::write(&own, String::from_iter(ops.enumerate().map(function))).unwrap();
    let swap = r"sed 's/label %yes, label %no/label %no, label %yes/'";
    let pass = format!(
        "{swap} | sed 's/%own = mul i8 %x, 3/%own = mul i8 3, %x/; s/%own = sub/%own = add/'"
    );
    std::fs::write(&known, "sed: targets of branch changed").unwrap();
    let flags = format!(
        "--format llvm --cases 42 --size 5 --prove off --from {} --accepted {}",
        own.display(),
        known.display()
    );
    let verdict = check(&pass, &flags).ran.expect(1).json();
    assert_eq!(groups(&verdict, "findings"), ["sed: sub to add"]);
}

#[test]
fn a_rust_pass_with_two_bugs_has_two_findings() {
    fn mistaken(function: &mut Function) {
        for inst in function.insts() {
            let wrong = match function.op(inst) {
                Op::Binary(Binary::Sub) => Binary::Add,
                Op::Binary(Binary::Ashr) => Binary::Lshr,
                _ => continue,
            };
            let operands = function.operands(inst).to_vec();
            function.rewrite(inst, Op::Binary(wrong), &operands);
        }
    }
    let out = tempfile::tempdir().unwrap();
    let report = phizz::Check::new(mistaken).cases(600).out(out.path()).run().unwrap();
    let titles = report.findings().iter().map(|finding| finding.to_string());
    let sites = titles.map(|title| title.split(['(', ')']).nth(1).unwrap().to_owned());
    assert_eq!(BTreeSet::from_iter(sites), ["ashr to lshr", "sub to add"].map(String::from).into());
    assert_eq!(report.findings().len(), 2, "{report}");
}
