//! Hunts of a whole compiler, and the reports that are written for its maintainers.

use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::scratch::Scratch;

/// An `opt` that knows two pipelines. One is wrong, and the other only changes the order of operands.
const MOCK_OPT: &str = r#"#!/bin/sh
case "$*" in
  *-passes=instcombine*) sed 's/ = xor/ = or/' ;;
  *-O2*) sed -E 's/ = and (i[0-9]+) ([^,]+), ([^,]+)$/ = and \1 \3, \2/' ;;
  *) echo 'error: unknown pass' >&2; exit 1 ;;
esac
"#;

fn with_mock_opt() -> Scratch {
    let scratch = Scratch::with(&[("opt", MOCK_OPT)]);
    std::fs::set_permissions(scratch.path("opt"), PermissionsExt::from_mode(0o755)).unwrap();
    scratch
}

fn cases_of(hunt: &Value, option: &str) -> u64 {
    let trials = hunt["trials"].as_array().unwrap().iter();
    let chosen = trials.filter(|trial| trial["command"].as_str().unwrap().contains(option));
    chosen.map(|trial| trial["cases"].as_u64().unwrap()).sum()
}

#[test]
fn a_hunt_finds_a_bug_resumes_and_writes_one_page() {
    let (scratch, line) = (with_mock_opt(), "phizz hunt ./opt --seed 1 --time 3s --jobs 2 --json");
    let mut runs = std::iter::repeat_with(|| scratch.run(line).json()).take(40);
    let first = runs.find(|hunt| hunt["verdict"] == "findings").unwrap();
    let bug = &first["findings"][0];
    assert!(scratch.read(bug["path"].as_str().unwrap()).contains("xor"), "{bug}");
    assert!(bug["found_by"].as_str().unwrap().contains("-passes=instcombine"), "{bug}");
    assert!(runs.any(|later| later["cases"].as_u64() > first["cases"].as_u64()));

    let report = scratch.run("phizz report phizz-hunt --json").expect(1).json();
    assert!(cases_of(&report, "-passes=instcombine") >= cases_of(&first, "-passes=instcombine"));
    let page = scratch.read("phizz-hunt/report.html");
    assert!(page.contains("Miscompiles") && page.contains("/report.md\""), "{page}");
    scratch
        .run("phizz report phizz-hunt --junit phizz-hunt/hunt.json")
        .expect(2)
        .says("never overwritten");

    // What was found in another build is not held against this one.
    std::fs::write(scratch.path("opt"), "#!/bin/sh\nexit 1\n").unwrap();
    let broken = scratch.run(line).expect(3).json();
    assert_eq!((&broken["cases"], &broken["findings"]), (&0.into(), &Value::Array(Vec::new())));
    scratch.run("phizz hunt ./opt --seed 2").expect(2).says("is a hunt of ./opt, --seed 1");
}

#[test]
fn what_a_hunt_or_one_of_its_trials_has_accepted_stays_accepted_in_a_merge() {
    let (scratch, line) = (with_mock_opt(), "phizz hunt ./opt --seed 1 --time 3s --jobs 2 --json");
    let mut runs = std::iter::repeat_with(|| scratch.run(line).json()).take(40);
    let hunt = runs.find(|hunt| hunt["verdict"] == "findings").unwrap();
    let (bug, count) = (&hunt["findings"][0], hunt["findings"].as_array().unwrap().len());
    let accepted_in = |line: &str| scratch.run(line).json()["accepted"].as_array().unwrap().clone();

    scratch.run(&format!("phizz accept phizz-hunt {} --to known.txt", bug["path"])).expect(0);
    let accepted = accepted_in("phizz report phizz-hunt --accepted known.txt --json");
    assert!(accepted.iter().any(|it| it["path"] == bug["path"]));
    scratch.run("phizz accept phizz-hunt --to phizz-hunt/hunt.json").expect(2);

    let trial = format!("phizz-hunt/trials/{}", bug["trials"][0].as_str().unwrap());
    for (folder, least) in [(trial.as_str(), 1), ("phizz-hunt", count)] {
        assert!(accepted_in("phizz report phizz-hunt --json").is_empty());
        scratch.run(&format!("phizz accept {folder}")).expect(0);
        assert!(accepted_in("phizz report phizz-hunt --json").len() >= least);
        assert!(accepted_in("phizz merge phizz-hunt --out merged --json").len() >= least);
        std::fs::remove_file(scratch.path(&format!("{folder}/accepted.txt"))).unwrap();
        std::fs::remove_dir_all(scratch.path("merged")).unwrap();
    }
}

#[test]
fn each_pass_gets_its_own_folder_of_tests() {
    let test = |pass: &str| {
        format!(
            "; RUN: opt -passes={pass} -S < %s\ndefine i8 @f(i8 %x, i8 %y) {{\n  %r = xor i8 %x, %y\n  ret i8 %r\n}}\n"
        )
    };
    let scratch = with_mock_opt();
    for (folder, pass) in [("combining", "instcombine"), ("numbering", "gvn"), ("rest", "dce")] {
        std::fs::create_dir_all(scratch.path(&format!("tests/{folder}"))).unwrap();
        std::fs::write(scratch.path(&format!("tests/{folder}/a.ll")), test(pass)).unwrap();
    }
    let line = "phizz hunt ./opt --from tests --seed 1 --time 3s --jobs 1 --json";
    let mut runs = std::iter::repeat_with(|| scratch.run(line).json()).take(40);
    let hunt = runs.find(|hunt| hunt["verdict"] == "findings").unwrap();
    let found_by = hunt["findings"][0]["found_by"].as_str().unwrap();
    assert!(found_by.contains("--guided --from=tests/combining --seed"), "{found_by}");
}

#[test]
fn the_shards_of_a_hunt_have_different_trials_and_merge_into_one() {
    let scratch = with_mock_opt();
    let shard = |index: u32| {
        let line = format!(
            "phizz hunt ./opt --seed 1 --time 2s -j1 --shard {index}/2 --out s{index} --json"
        );
        scratch.run(&line).json()
    };
    let (shards, names) = ([shard(0), shard(1)], |hunt: &Value| {
        Vec::from_iter(hunt["trials"].as_array().unwrap().iter().map(|it| it["name"].to_string()))
    });
    assert!(names(&shards[0]).iter().all(|name| !names(&shards[1]).contains(name)));
    for _ in 0..2 {
        let merged = scratch.run("phizz merge s0 s1 --out merged --json").json();
        assert_eq!(names(&merged).len(), names(&shards[0]).len() + names(&shards[1]).len());
        assert_eq!(cases_of(&merged, ""), shards.iter().map(|it| cases_of(it, "")).sum::<u64>());
    }
}

#[test]
fn a_hunt_refuses_what_it_cannot_use() {
    let scratch = with_mock_opt();
    scratch.run("phizz hunt gcc").expect(2).says("a hunt knows `opt`");
    scratch.run("phizz hunt ./opt-1").expect(2).says("./opt-1");
    scratch.run("phizz hunt ./opt --out .").expect(2).says("is not empty");
}

/// Only a mixture of passes gets to the bug: `sroa` makes the values, and `instcombine` loses the sign of a zero.
const NEGATIVE_ZERO: &str = "\
define double @clamp(float noundef %in) {
  %slot = alloca float
  store float %in, ptr %slot
  br label %next
next:
  %x = load float, ptr %slot
  %below = fcmp olt float %x, 0.0
  %wide = fpext float %x to double
  %result = select i1 %below, double 0.0, double %wide
  ret double %result
}
";

#[test]
#[ignore = "needs LLVM 19 and 22"]
fn a_report_names_one_pass_and_has_a_test_and_a_pair_that_show_the_bug() {
    for version in [19, 22] {
        let scratch = Scratch::with(&[("seed.ll", NEGATIVE_ZERO)]);
        let line = format!(
            "phizz check --cmd 'opt-{version} -S -O2' --format llvm --from seed.ll --seed 1 --cases 1 --json"
        );
        let finding = scratch.run(&line).expect(1).json()["findings"][0].take();
        let folder = finding["path"].as_str().unwrap().strip_suffix("reduced.ll").unwrap();
        let report = scratch.read(&format!("{folder}report.md"));
        let (run, other) = (format!("RUN: opt-{version} -S -passes=instcombine <"), 41 - version);
        for part in [&format!("LLVM version {version}."), &run, "%sel = select", "LangRef.html#"] {
            assert!(report.contains(part), "{part}\n{report}");
        }
        let row = report.lines().find(|line| line.starts_with(&format!("| `opt-{other}`")));
        assert!(row.unwrap().contains("has the bug"), "{report}");
        assert!(scratch.read(&format!("{folder}pipeline.ll")).contains("fcmp"));

        let shown = scratch.run(finding["reproduce"].as_str().unwrap()).expect(0);
        assert_eq!(shown.stdout.trim(), "0");
        let pair = report.rsplit("```llvm\n").next().unwrap().trim_end().trim_end_matches('`');
        std::fs::write(scratch.path("pair.ll"), pair).unwrap();
        scratch.run("phizz prove edit pair.ll").expect(1);
    }
}

#[test]
fn text_in_a_report_stays_in_its_block() {
    let scratch = Scratch::with(&[(
        "pass",
        "awk '/xor/ { print \"error: ``` <b>\" > \"/dev/stderr\"; exit 1 } 1'",
    )]);
    let line = "phizz check --cmd 'sh pass' --format llvm --seed 1 --max-findings 1 -j1 --json";
    let finding = scratch.run(line).expect(1).json()["findings"][0].take();
    let report =
        scratch.read(&finding["path"].as_str().unwrap().replace("reduced.ll", "report.md"));
    assert!(
        report.contains("````text\npass exits with status 1: error: ``` <b>\n````"),
        "{report}"
    );
}
