//! `phizz check` in shards, resumed, guided, and started again.

use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::folder::essence;
use crate::scratch::Scratch;

/// It changes few programs, so the check is steered, and it has two bugs to tell apart.
const PASS: &str = "sed -e 's/= ashr i8 /= lshr i8 /' -e 's/= srem i16 /= urem i16 /'";

fn check(flags: &str) -> String {
    format!(
        "exec phizz check --cmd 'sh pass.sh' --format llvm --size 20 --without front-end,mutations --prove off --json {flags}"
    )
}

/// The verdict, without its times and without the name of its folder.
fn verdict(scratch: &Scratch, line: &str, out: &str) -> Value {
    essence(scratch.run(&format!("{line} --out {}", scratch.path(out).display())))
}

#[test]
fn merged_shards_of_a_check_are_one_run() {
    let scratch = Scratch::with(&[("pass.sh", PASS)]);
    let expected = verdict(&scratch, &check("--seed 1 --cases 800"), "whole");
    assert_eq!(expected["findings"].as_array().unwrap().len(), 2);
    for shard in 0..2 {
        let line = check(&format!("--seed 1 --cases 800 --shard {shard}/2"));
        assert!(verdict(&scratch, &line, &shard.to_string())["cases"].as_u64() < Some(800));
    }
    assert_eq!(verdict(&scratch, "phizz merge --json 0 1", "all"), expected);
    // The merged finding needs nothing from the shards.
    let name = expected["findings"][0]["reproduce"].as_str().unwrap().split('/').nth(1).unwrap();
    assert!(scratch.path(&format!("all/findings/{name}/Inputs/driver.ll")).is_file());
}

#[test]
fn a_check_that_is_killed_goes_on_to_the_same_verdict() {
    let (scratch, line) = (Scratch::with(&[("pass.sh", PASS)]), check("--seed 1 --cases 600"));
    let expected = verdict(&scratch, &line, "calm");
    let (mut random, out) = (fastrand::Rng::with_seed(1), scratch.path("disturbed"));
    for signal in [Signal::KILL, Signal::TERM].repeat(5) {
        let child = scratch.command(&format!("{line} --out {}", out.display())).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(random.u64(100..600)));
        let _ = kill_process(Pid::from_child(&child), signal);
        let said = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
        assert!(
            !said.contains("error")
                && !said.contains("no longer fails")
                && !said.contains("changed"),
            "{said}"
        );
    }
    assert_eq!(verdict(&scratch, &line, "disturbed"), expected);
}

#[test]
fn a_check_goes_on_only_while_its_pass_is_the_same() {
    let scratch = Scratch::with(&[("pass.sh", "sh inner.sh"), ("inner.sh", PASS)]);
    let run = |flags: &str| scratch.run(&check(&format!("{flags} --out out")));
    run("--seed 1 --cases 300").expect(1);
    assert_eq!(run("--cases 310").says("resuming out after 300").expect(1).json()["seed"], 1);
    run("--seed 1 --cases 310").says("again, since it had finished").expect(1);

    std::fs::write(scratch.path("inner.sh"), "cat").unwrap();
    run("--seed 1 --cases 320").says("starting out again").expect(3);
    std::fs::write(scratch.path("inner.sh"), "sed 's/= add /= sub /'").unwrap();
    run("--seed 1 --cases 321 --max-findings 1").says("may have changed").expect(1);
    std::fs::write(scratch.path("pass.sh"), PASS).unwrap();
    run("--seed 1 --cases 330").says("may have changed").expect(1);
    run("--seed 2 --cases 8").says("settings are different");
    scratch.run("phizz report out/earlier/1").expect(1);
    run("--seed 2 --cases 8 --shard 0/2").expect(2).says("2 shards");
}

#[test]
fn a_guided_check_breeds_and_is_the_same_on_any_number_of_jobs() {
    let scratch = Scratch::with(&[("pass.sh", "sed -E 's/ (nuw|nsw|exact)\\b//g'")]);
    let on = |jobs: &str| {
        verdict(&scratch, &check(&format!("--seed 1 --cases 512 --guided -j {jobs}")), jobs)
    };
    let one = on("1");
    assert!(one["corpus"].as_u64() > Some(5) && one["mutants"].as_u64() > Some(20), "{one}");
    assert_eq!((&one["verdict"], &one), (&"clean".into(), &on("3")));
}

#[test]
fn a_merge_never_mixes_two_builds_of_a_pass() {
    let scratch = Scratch::with(&[("pass.sh", "sed 's/ nuw / /; s/ nsw / /'")]);
    let shard = |index: u32, cases: u32| {
        scratch.run(&check(&format!("--seed 1 --cases {cases} --shard {index}/2 --out {index}")))
    };
    let merge = |sources: &str| scratch.run(&format!("phizz merge {sources} --out all"));
    (0..2).for_each(|index| drop(shard(index, 128)));
    merge("0 1").expect(0);

    std::fs::write(scratch.path("pass.sh"), "cat").unwrap();
    shard(0, 64).says("starting 0 again");
    merge("0 1").expect(3).says("different builds");
    merge("0 all").expect(3);
    shard(1, 64).says("starting 1 again");
    merge("1 all").expect(2).says("given twice");
    assert!(merge("0 1").expect(3).stdout.contains("changed none of 64 cases"));
}

#[test]
fn starting_again_keeps_each_earlier_finding_whole() {
    let scratch = Scratch::with(&[("pass.sh", "sed 's/= ashr /= lshr /'")]);
    let line = check("--seed 1 --cases 50 --out out");
    scratch.run(&line).expect(1);
    let first = scratch.run("cat out/findings/*/reduced.ll").stdout;
    std::fs::write(scratch.path("pass.sh"), "sed -E 's/= ashr (exact )?/= xor /'").unwrap();
    scratch.run(&line).expect(1);
    assert_eq!(scratch.run("cat out/earlier/1/findings/*/reduced.ll").stdout, first);
}
