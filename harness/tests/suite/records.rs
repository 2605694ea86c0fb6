//! One run's record is never taken for another's.

use crate::binary::root;
use crate::scratch::Scratch;

fn with_seeds() -> Scratch {
    let program =
        |op| format!("export func @f(%x: i8) -> i8 {{\n%y: i8 = {op} %x, 3\nreturn %y\n}}");
    Scratch::with(&[("a.ssa", &program("add")), ("b.ssa", &program("mul"))])
}

#[test]
fn what_a_campaign_starts_from_is_a_setting_and_goes_by_contents() {
    let scratch = with_seeds();
    let fuzz =
        |flags: &str| scratch.run(&format!("phizz fuzz --seed 1 --size 10 --cases 16 {flags}"));
    fuzz("--shard 0/2 --from a.ssa --out a").expect(0);
    fuzz("--shard 1/2 --from b.ssa --out b").expect(0);
    fuzz("--shard 1/2 --guided --out none").expect(0);
    fuzz("--shard 0/2 --from b.ssa --out a").expect(2).says("started with --from 1 file");
    fuzz("--shard 1/2 --from b.ssa --out none").expect(2).says("started with no --from");
    for other in ["b", "none"] {
        scratch.run(&format!("phizz merge a {other} --out merged")).expect(2).says("--from");
    }

    scratch.run("mkdir moved; mv a.ssa moved/renamed.ssa; cp b.ssa a.ssa").expect(0);
    fuzz("--shard 0/2 --from a.ssa --out a").expect(2).says("--from");
    fuzz("--shard 0/2 --from moved --out a").expect(0);
    fuzz("--shard 0/2 --guided --out a").expect(0);
    fuzz("--shard 1/2 --from moved --out same").expect(0);
    scratch.run("phizz merge a same --out merged").expect(0);
    scratch.run("phizz merge b --out merged").expect(2).says("--from");
}

#[test]
fn a_merge_keeps_a_finding_that_only_one_copy_of_a_shard_has() {
    let scratch = Scratch::with(&[]);
    let fuzz = "phizz fuzz --seed 1 --cases 60 --plant lost-copy --out";
    scratch.run(&format!("{fuzz} found")).expect(1);
    scratch.run("cp -r found without; phizz recheck without --close").expect(0);
    scratch.run("phizz merge found without --out one").expect(1);
    scratch.run("phizz merge without found --out other").expect(1);
    // On its own, the shard's later state closes the finding in the merge too.
    scratch.run("phizz merge without --out one").expect(0);
}

#[test]
fn a_check_loses_no_record_and_no_file_of_the_users() {
    let scratch = Scratch::with(&[]);
    let own = "out/.phizz-notes out/.phizz-config out/corpus/.phizz-a out/findings/mine/.phizz-b";
    let check = |flags: &str| scratch.run(&format!("phizz check --seed 1 --out out {flags}"));
    scratch.run(&format!("mkdir -p out/corpus out/findings/mine; touch {own}")).expect(0);
    scratch.run("touch out/.phizz-unfinished-0123456789ab.tmp").expect(0);
    let found = check("--pass gvn --max-findings 1 --plant load-across-store --json").expect(1);
    scratch.run(&format!("ls {own} && ! ls out/.phizz-unfinished-*")).expect(0);

    let before = scratch.contents();
    for other in ["--pass dce", "--cmd cat --format ssa"] {
        check(other).expect(2).says("holds a check of --pass gvn");
        assert_eq!(scratch.contents(), before);
    }
    check("--pass gvn --cases 100").expect(0);
    let earlier = scratch.run("phizz report out/earlier/1 --json").expect(1);
    assert!(!earlier.stderr.contains("warning"), "{}", earlier.stderr);
    assert_eq!(earlier.json()["findings"][0]["message"], found.json()["findings"][0]["message"]);

    scratch
        .run("mkdir new; touch new/.phizz-config; phizz fuzz --out new")
        .expect(2)
        .says("not empty");
}

/// The release that wrote these did not record `--from`. The stored files stay as they are.
#[test]
fn records_that_do_not_say_what_they_started_from_open_whole() {
    let scratch = with_seeds();
    scratch.run(&format!("cp -r '{}'/harness/tests/records/* .", root().display())).expect(0);
    for (folder, status) in [("from-a", 1), ("from-b", 0), ("check", 1)] {
        let stored: serde_json::Value =
            serde_json::from_str(&scratch.read(&format!("{folder}/campaign.json"))).unwrap();
        let ran = scratch.run(&format!("phizz report {folder} --json")).expect(status);
        assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
        let (shown, stored) = (ran.json(), &stored["shards"]["0"]);
        assert_eq!(shown["cases"], stored["counts"]["cases"]);
        for key in ["message", "count", "case"] {
            assert_eq!(shown["findings"][0][key], stored["findings"][0][key]);
        }
    }
    scratch.run("phizz replay from-a/findings check/findings").expect(0);
    scratch.run("phizz replay --plant lost-copy from-a/findings/*/reduced.ssa").expect(1);

    // They may be of two campaigns, so neither replaces the other's findings.
    scratch.run("phizz merge from-a from-b --out together").expect(1);
    scratch.run("phizz merge from-a --out in-turn; phizz merge from-b --out in-turn").expect(1);

    let resume = "phizz fuzz --size 10 --plant lost-copy --cases 12 --out from-a";
    for flag in ["--guided", "--from a.ssa"] {
        scratch.run(&format!("{resume} {flag}")).expect(1).says("resuming");
    }
    scratch.run("phizz check --pass gvn --cases 200 --out check").expect(0);
    scratch.run("phizz report check/earlier/1").expect(1);
}
