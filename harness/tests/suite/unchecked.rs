//! Work that was not checked is never clean.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::binary::{command, phizz};
use crate::check::{COMMUTE_MULTIPLICATIONS, check};
use crate::folder::fuzz;

const RUNS: &str = "define i8 @runs(i8 %x) {\n  %y = mul i8 %x, 3\n  ret i8 %y\n}\n";
const NEVER_RUNS: &str = "define i8 @faults(i8 %x) {
  %y = mul i8 %x, 3
  store i8 %y, ptr null
  ret i8 %y
}
";

fn from(folder: &Path, text: &str) -> String {
    let path = folder.join("own.ll");
    std::fs::write(&path, text).unwrap();
    format!("--from {}", path.display())
}

fn not_run(verdict: &Value) -> Vec<&str> {
    let absentees = verdict["not_run"].as_array().unwrap().iter();
    absentees.map(|absentee| absentee["function"].as_str().unwrap()).collect()
}

#[test]
fn one_unsupported_output_is_inconclusive() {
    let folder = tempfile::tempdir().unwrap();
    let flags =
        format!("--format llvm --cases 100 --size 10 --prove off {}", from(folder.path(), RUNS));
    check(COMMUTE_MULTIPLICATIONS, &flags).ran.expect(0);
    let spoil = r#"sed '/@runs(/,/^}/s/^  ret /  call void asm sideeffect "", ""()\n&/'"#;
    let verdict =
        check(&format!("{COMMUTE_MULTIPLICATIONS} | {spoil}"), &flags).ran.expect(3).json();
    assert!(verdict["unsupported"].as_u64() < Some(10), "{verdict}");
    assert!(verdict["reason"].as_str().unwrap().contains("unsupported"), "{verdict}");
}

#[test]
fn one_changed_program_that_decides_nothing_is_inconclusive() {
    let folder = tempfile::tempdir().unwrap();
    let flags = format!("--format llvm --cases 2 --size 10 {}", from(folder.path(), RUNS));
    // The result now depends on where a slot lies.
    let spoil = r"sed '/@runs/,/^}/s/^  ret .*/  %s = alloca i8\n  %a = ptrtoint ptr %s to i64\n  %b = urem i64 %a, 251\n  %c = trunc i64 %b to i8\n  ret i8 %c/'";
    let verdict =
        check(&format!("{COMMUTE_MULTIPLICATIONS} | {spoil}"), &flags).ran.expect(3).json();
    assert_eq!((&verdict["first_unjudged"], not_run(&verdict)), (&0.into(), vec!["runs"]));
    assert!(verdict["reason"].as_str().unwrap().contains("no run was decided"), "{verdict}");
}

#[test]
fn a_function_that_never_runs_is_named_and_is_not_enough() {
    let folder = tempfile::tempdir().unwrap();
    let verdicts = |text: &str| {
        let flags = format!("--cases 200 --size 20 --prove off {}", from(folder.path(), text));
        [
            check(COMMUTE_MULTIPLICATIONS, &format!("--format llvm {flags}")).ran,
            phizz(&format!("check --pass gvn --seed 1 --json {flags}")),
            phizz(&format!("fuzz --seed 1 --json {flags}")),
        ]
    };
    for ran in verdicts(NEVER_RUNS) {
        let verdict = ran.expect(3).json();
        assert_eq!(verdict["reason"], "none of the functions of --from ran");
        assert_eq!(not_run(&verdict), ["faults"]);
    }
    for ran in verdicts(&format!(
        "{NEVER_RUNS}{RUNS}define ppc_fp128 @pair() {{\nret ppc_fp128 poison\n}}"
    )) {
        let verdict = ran.expect(0).json();
        let names = BTreeSet::from_iter(not_run(&verdict));
        assert_eq!((&verdict["functions_run"], names), (&1.into(), ["faults", "pair"].into()));
    }
    let flags = format!("--seed 1 --cases 8 {}", from(folder.path(), NEVER_RUNS));
    let text = phizz(&format!("check --pass gvn {flags}")).expect(3).stdout;
    assert!(text.contains("own.ll @faults: it is undefined"), "{text}");
}

#[test]
fn every_function_gets_its_turn_unless_the_cases_are_given() {
    let folder = tempfile::tempdir().unwrap();
    let text: String = (0..5100).map(|index| RUNS.replace("runs", &format!("f{index}"))).collect();
    let flags = format!("--format llvm --size 1 --prove off {}", from(folder.path(), &text));
    let pass = r"sed -E '/f5099\(/,/^}/s/= mul /= add /'";
    let verdict = check(pass, &flags).ran.expect(1).json();
    assert_eq!((&verdict["functions_run"], not_run(&verdict)), (&5100.into(), vec![]));

    let verdict =
        check(COMMUTE_MULTIPLICATIONS, &format!("{flags} --cases 100")).ran.expect(0).json();
    assert_eq!((not_run(&verdict).len(), not_run(&verdict)[0]), (5050, "f50"));
}

/// The exit status of a run that gets `signal` once it has reported some cases.
fn stopped(arguments: &str, signal: Signal) -> Option<i32> {
    let mut child = command(&format!("{arguments} --seed 1 --jobs 1 --prove off")).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("cases") && !line.contains(" 0 cases")));
    kill_process(Pid::from_child(&child), signal).unwrap();
    child.wait_with_output().unwrap().status.code()
}

#[test]
fn a_run_that_is_stopped_short_of_its_limit_does_not_pass() {
    let folder = tempfile::tempdir().unwrap();
    let junit = folder.path().join("junit.xml");
    for (index, run) in ["fuzz --cases 100000000", "fuzz --time 1h", "check --pass gvn --time 1h"]
        .iter()
        .enumerate()
    {
        let out = folder.path().join(index.to_string());
        let arguments = format!("{run} --junit {} --out {}", junit.display(), out.display());
        assert_eq!(stopped(&arguments, Signal::TERM), Some(3), "{run}");
        assert!(
            std::fs::read_to_string(&junit).unwrap().contains("message=\"its run is unfinished")
        );
        phizz(&format!("report {}", out.display())).expect(3);
    }
    // Its own time is a limit that it was given.
    fuzz("--cases 100000000 --time 1s --prove off", &folder.path().join("0")).expect(0);
}

#[test]
fn a_merge_with_a_killed_or_empty_shard_does_not_pass() {
    let folder = tempfile::tempdir().unwrap();
    let out = |name: &str| folder.path().join(name).display().to_string();
    let shard = |name: &str, flags: &str| {
        fuzz(&format!("--seed 1 --prove off {flags}"), Path::new(&out(name)))
    };
    shard("whole", "--shard 0/2 --time 1s").expect(0);
    shard("empty", "--shard 1/2 --time 0s").expect(3);
    stopped(&format!("fuzz --shard 1/2 --time 1h --out {}", out("killed")), Signal::KILL);
    stopped(&format!("fuzz --shard 1/2 --out {}", out("endless")), Signal::KILL);
    let merge = |name: &str| {
        phizz(&format!("merge --json {} {1} --out {1}-merged", out("whole"), out(name)))
    };
    for name in ["empty", "killed", "endless"] {
        assert_eq!(merge(name).expect(3).json()["reason"], "shard 1 is unfinished");
    }
    shard("killed", "--shard 1/2 --time 1s").expect(0);
    merge("killed").expect(0);
}
